//! The mistakes in a raw text: the true spans that were missed, and the found ones that are wrong.

use super::model::Crf;
use crate::model::metrics::{Mistake, WorstMistakes};
use crate::model::records::sentence::Sentence;
use crate::model::records::texts::OUTSIDE;

/// A mistake is shown with this many tokens on either side.
const CONTEXT_TOKENS: usize = 3;

/// Offers each span that only one of the two sorted lists has. A span is its bytes and its label.
/// The marginals are those of the tokens, and the probabilities those of the found spans.
pub(crate) fn offer_wrong_spans(
    crf: &Crf,
    sentence: &Sentence,
    (marginals, probabilities): (&[f32], &[f32]),
    [truth, found]: [&[(usize, usize, &str)]; 2],
    mistakes: &mut WorstMistakes,
) {
    let Some((text, passage)) = sentence.passage().filter(|_| sentence.len() > 0) else { return };
    let places = &passage.tokens;
    let mut offer = |(start, end), [label, predicted]: [&str; 2], mistake| {
        let tokens = passage.tokens_of(&(start..end));
        mistakes.offer(0, mistake, |mistake| {
            let from = places[tokens.start.saturating_sub(CONTEXT_TOKENS)][0] as usize;
            let to = places[(tokens.end + CONTEXT_TOKENS).min(places.len()) - 1][1] as usize;
            let (before, after) = (&text[from.min(start)..start], &text[end..to.max(end)]);
            mistake.context = Some(format!("{before}[{}]{after}", &text[start..end]));
            mistake.token = Some(tokens.start as u64 + 1);
            (mistake.label, mistake.predicted) = (label.into(), predicted.into());
        });
    };
    for &(start, end, label) in truth.iter().filter(|span| found.binary_search(span).is_err()) {
        // A span is no likelier than the least likely of its tags.
        let marginal = |token: usize| {
            let tag = crf.states.label_id(sentence.cell(token, crf.layout.label));
            tag.map_or(0.0, |tag| marginals[token * crf.labels().len() + usize::from(tag)])
        };
        let label_probability =
            Some(passage.tokens_of(&(start..end)).map(marginal).fold(1.0, f32::min));
        offer((start, end), [label, OUTSIDE], Mistake { label_probability, ..Mistake::default() });
    }
    for (span, &probability) in found.iter().zip(probabilities) {
        if truth.binary_search(span).is_err() {
            let (label_probability, probability) = (Some(1.0 - probability), Some(probability));
            let mistake = Mistake { probability, label_probability, ..Mistake::default() };
            offer((span.0, span.1), [OUTSIDE, span.2], mistake);
        }
    }
}
