//! Sentences that come from raw text or from a list of tokens, and not from one token a line.

use std::cmp::Reverse;

use super::layout::{Corpus, Layout};
use super::sentence::{Annotation, Form, Passage, Sentence, Span};
use super::tokenizer::{Tokenizer, is_blank};
use super::tokens::Tokens;
use crate::model::error::{Error, Result, counted};
use crate::model::options::Format;

/// The type of the spans that a segmenter finds.
pub(crate) const WORD: &str = "word";

/// The label of a token that is in no span.
pub(crate) const OUTSIDE: &str = "O";

/// The numbers of spans that the tags of a text do not spell exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Misalignments {
    /// They start or end inside a token, and have been widened to whole tokens.
    pub widened: usize,
    /// They share a token with a longer span, and have been left out.
    pub overlapping: usize,
    /// They hold no token, and have been left out.
    pub empty: usize,
}

/// Builds sentences whose cells lie where a file of a model's layout has them.
pub(crate) struct SentenceBuilder {
    columns: usize,
    label: usize,
    inputs: Vec<usize>,
    tokenizer: Tokenizer,
    is_segmenter: bool,
    /// The model's labels, if they may spell spans in another scheme than IOB2.
    known: Vec<String>,
    /// The label of spans in which the tags are not given.
    unknown: Option<String>,
}

impl SentenceBuilder {
    pub fn new(layout: &Layout, known: &[String]) -> Result<Self> {
        if layout.format == Format::Crfsuite {
            return Err(Error::data("the model reads attributes, and no words")
                .remedy("give the attributes of each token, as in training"));
        }
        Ok(Self {
            columns: layout.columns,
            label: layout.label,
            inputs: layout.inputs(),
            tokenizer: layout.text.tokenizer.clone().unwrap_or_default(),
            is_segmenter: layout.text.corpus == Corpus::Segmented,
            known: if layout.text.corpus.has_text() { Vec::new() } else { known.to_vec() },
            unknown: layout.unknown_label.clone(),
        })
    }

    /// Refuses tokens that have another number of columns than the model reads.
    pub fn check_width(&self, width: usize) -> Result<()> {
        if width == self.inputs.len() {
            return Ok(());
        }
        let wanted = counted(self.inputs.len(), "column");
        Err(Error::data(format!("the model reads {wanted} for each token, and this has {width}"))
            .remedy("give each token the columns that it had in training, or train on words alone"))
    }

    /// Appends a token without a label. Its cells must have passed [`Self::check_width`].
    #[inline]
    pub fn push_token(&self, sentence: &mut Sentence, cells: impl IntoIterator<Item = Span>) {
        let first = sentence.cells.len();
        sentence.tokens.push([first as u32, 0]);
        sentence.cells.resize(first + self.columns, [0, 0]);
        for (column, cell) in self.inputs.iter().zip(cells) {
            sentence.cells[first + column] = cell;
        }
    }

    pub fn set_label(&self, sentence: &mut Sentence, token: usize, label: Span) {
        sentence.cells[token * self.columns + self.label] = label;
    }

    /// Overwrites the sentence with the tokens of a text.
    pub fn read_text(&self, text: &str, sentence: &mut Sentence) -> Result<()> {
        self.check_width(1)?;
        if text.len() > Tokens::MAX_BYTES {
            return Err(Error::data("this text has more than 1 GiB").remedy("split it"));
        }
        let mut passage = match std::mem::replace(&mut sentence.form, Form::List) {
            Form::Text(passage) => passage,
            Form::Lines | Form::List => Box::<Passage>::default(),
        };
        sentence.start_record(text);
        passage.spans.clear();
        self.tokenizer.split(text, &mut passage.tokens)?;
        if self.is_segmenter {
            passage.tokens.retain(|&[start, _]| !text[start as usize..].starts_with(is_blank));
        }
        passage.tokens.iter().for_each(|&place| self.push_token(sentence, [place]));
        sentence.form = Form::Text(passage);
        Ok(())
    }

    /// Overwrites the sentence with a line of words. Its text is the words with `gap` after each.
    pub fn read_segmented(
        &self,
        line: &str,
        gap: &str,
        sentence: &mut Sentence,
    ) -> Result<Misalignments> {
        let (mut text, mut words) = (String::with_capacity(line.len()), Vec::new());
        for word in line.split(is_blank).filter(|word| !word.is_empty()) {
            let start = text.len() as u32;
            text.push_str(word);
            words.push(([start, text.len() as u32], WORD));
            text.push_str(gap);
        }
        self.read_text(&text, sentence)?;
        Ok(self.annotate(sentence, words))
    }

    /// Gives the sentence of a text its true spans, and its tokens the tags that spell them.
    ///
    /// A span takes every token that it touches. Of spans that share a token, the one with the most
    /// tokens gets it, then the one that starts first, and then the first label in the alphabet.
    /// A span of the unknown label takes only the tokens that no other has, and is no true span.
    pub fn annotate(&self, sentence: &mut Sentence, mut spans: Vec<(Span, &str)>) -> Misalignments {
        let mut misalignments = Misalignments::default();
        let Form::Text(mut passage) = std::mem::take(&mut sentence.form) else {
            return misalignments;
        };
        spans.sort_unstable();
        spans.dedup();
        let (places, mut covers, mut first) = (&passage.tokens, Vec::new(), 0);
        let mut unknown = Vec::new();
        for &([start, end], label) in &spans {
            first += places[first..].iter().take_while(|place| place[1] <= start).count();
            let count = places[first..].partition_point(|place| place[0] < end);
            if count == 0 || start == end {
                misalignments.empty += 1;
                continue;
            }
            if self.is_unknown(label) {
                unknown.push((first..first + count, label));
                continue;
            }
            let last = first + count - 1;
            misalignments.widened += usize::from(places[first][0] < start || places[last][1] > end);
            covers.push((Reverse(count), first, label));
        }
        covers.sort_unstable();

        let (outside, mut texts) = (sentence.append(OUTSIDE), CellTexts::default());
        let mut tags = vec![outside; places.len()];
        for (Reverse(count), first, label) in covers {
            let own = &mut tags[first..first + count];
            // An earlier span is no shorter, so it cannot lie strictly inside this one.
            if own[0] != outside || own[count - 1] != outside {
                misalignments.overlapping += 1;
                continue;
            }
            for (at, tag) in own.iter_mut().enumerate() {
                let ends = (at == 0, at + 1 == count);
                *tag = texts.get((label, Some(ends)), sentence, || self.spell(label, ends));
            }
        }
        let mut next = 0;
        for (tokens, label) in unknown {
            let mark = texts.get((label, None), sentence, || label.to_owned());
            let own = &mut tags[next.clamp(tokens.start, tokens.end)..tokens.end];
            own.iter_mut().filter(|tag| **tag == outside).for_each(|tag| *tag = mark);
            next = next.max(tokens.end);
        }
        tags.iter().enumerate().for_each(|(token, &tag)| self.set_label(sentence, token, tag));
        for (bytes, label) in spans.into_iter().filter(|span| !self.is_unknown(span.1)) {
            let label = texts.get((label, None), sentence, || label.to_owned());
            passage.spans.push(Annotation { bytes, label });
        }
        sentence.form = Form::Text(passage);
        misalignments
    }

    fn is_unknown(&self, label: &str) -> bool {
        self.unknown.as_deref() == Some(label)
    }

    /// The tag of a token in a span: in the model's own scheme if that has one, and else in IOB2.
    fn spell(&self, label: &str, (is_first, is_last): (bool, bool)) -> String {
        let letters = match (is_first, is_last) {
            (true, true) => "SUBI",
            (true, false) => "BI",
            (false, true) => "ELI",
            (false, false) => "MI",
        };
        let spellings = letters.chars().flat_map(|letter| {
            ['-', '_'].into_iter().flat_map(move |dash| {
                [format!("{letter}{dash}{label}"), format!("{label}{dash}{letter}")]
            })
        });
        // In GROBID's scheme, only the first token of a field has a prefix.
        let is_field = label.starts_with('<') && !is_first;
        let mut spellings = spellings.filter(|_| !is_field).chain([label.to_owned()]);
        let own = (!self.known.is_empty()).then(|| spellings.find(|tag| self.known.contains(tag)));
        own.flatten().unwrap_or_else(|| format!("{}-{label}", if is_first { 'B' } else { 'I' }))
    }
}

/// A label, and for a tag whether its token is the first and the last of its span.
type CellKey<'a> = (&'a str, Option<(bool, bool)>);

/// The labels and tags that have been appended to a sentence, so that each is stored once.
#[derive(Default)]
struct CellTexts<'a>(hashbrown::HashMap<CellKey<'a>, Span>);

impl<'a> CellTexts<'a> {
    fn get(
        &mut self,
        key: CellKey<'a>,
        sentence: &mut Sentence,
        text: impl FnOnce() -> String,
    ) -> Span {
        *self.0.entry(key).or_insert_with(|| sentence.append(&text()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::records::layout::Separator;

    fn tags(known: &str, text: &str, spans: &[(Span, &str)]) -> (String, Misalignments) {
        let layout = Layout::new(Format::Columns, 2, 1, Separator::Tabs);
        let known = Vec::from_iter(known.split_whitespace().map(String::from));
        let builder = SentenceBuilder::new(&layout, &known).unwrap();
        let mut sentence = Sentence::default();
        builder.read_text(text, &mut sentence).unwrap();
        let misalignments = builder.annotate(&mut sentence, spans.to_vec());
        (
            Vec::from_iter((0..sentence.len()).map(|token| sentence.cell(token, 1))).join(" "),
            misalignments,
        )
    }

    #[test]
    fn spans_grow_to_whole_tokens_and_the_longest_wins() {
        let spans = [
            ([11, 13], "time"),
            ([0, 13], "date"),
            ([0, 13], "date"),
            ([13, 14], "gap"),
            ([15, 17], "z"),
            ([14, 18], "a"),
        ];
        let misalignments = Misalignments { widened: 1, overlapping: 2, empty: 1 };
        let expected = ("B-date I-date I-date B-a O".into(), misalignments);
        assert_eq!(tags("", "Tuesday at 12 noon !", &spans), expected);
    }

    #[test]
    fn spans_are_spelled_in_the_scheme_of_the_model() {
        for (known, label, expected) in [
            ("O B-X I-X E-X S-X", "X", "B-X I-X E-X S-X"),
            ("O X-B X-I", "X", "X-B X-I X-I X-B"),
            ("O X", "X", "X X X X"),
            ("I-<x> <x>", "<x>", "I-<x> <x> <x> I-<x>"),
            ("O B-Y", "X", "B-X I-X I-X B-X"),
        ] {
            assert_eq!(tags(known, "a b c d", &[([0, 5], label), ([6, 7], label)]).0, expected);
        }
    }
}
