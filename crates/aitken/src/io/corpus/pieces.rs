//! Cuts a long text into pieces for training. Each example is one step, so a hundred documents
//! would give far too few steps, each far too long.

use std::ops::Range;

use crate::model::records::layout::Layout;
use crate::model::records::sentence::Sentence;
use crate::model::records::texts::OUTSIDE;

/// A text of up to this many tokens stays whole. On held-out names, texts of 300 tokens were learned as
/// well as their sentences, and texts of 1,000 lost three points.
const WHOLE_TOKENS: usize = 700;

/// A piece ends with the first sentence that gives it the lower number of tokens, or else at the
/// higher number. It never ends inside a span.
const PIECE_TOKENS: Range<usize> = 30..100;

/// The pieces of a sentence, if it is a long raw text.
pub(crate) fn pieces(sentence: &Sentence, layout: &Layout) -> Vec<Sentence> {
    let long = sentence.passage().filter(|_| sentence.len() > WHOLE_TOKENS);
    let Some((text, passage)) = long else { return Vec::new() };
    let (word, mut pieces, mut start) = (layout.inputs()[0], Vec::new(), 0);
    for next in 1..sentence.len() {
        let [before, after] = [next - 1, next].map(|token| sentence.cell(token, layout.label));
        let is_free = before == OUTSIDE || after == OUTSIDE || after.starts_with("B-");
        let gap = &text[passage.tokens[next - 1][1] as usize..passage.tokens[next][0] as usize];
        let last = sentence.cell(next - 1, word);
        let ends_sentence = gap.contains('\n')
            || last.ends_with(['\n', '。', '！', '？'])
            || (!gap.is_empty() && last.ends_with(['.', '!', '?']));
        let least = if ends_sentence { PIECE_TOKENS.start } else { PIECE_TOKENS.end };
        if is_free && next - start >= least {
            pieces.push(piece(sentence, start..next, layout.columns));
            start = next;
        }
    }
    pieces.push(piece(sentence, start..sentence.len(), layout.columns));
    pieces
}

fn piece(whole: &Sentence, tokens: Range<usize>, columns: usize) -> Sentence {
    let mut piece = Sentence { line: whole.line, weight: whole.weight, ..Sentence::default() };
    for token in tokens {
        piece.tokens.push([piece.cells.len() as u32, 0]);
        for column in 0..columns {
            let cell = piece.append(whole.cell(token, column));
            piece.cells.push(cell);
        }
    }
    piece
}
