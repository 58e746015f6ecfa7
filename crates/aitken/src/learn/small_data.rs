//! The default number of passes. One pass needs many examples, so data that has few, and that fits
//! in the shuffle buffer, is learned from several times.

use crate::model::kind::Kind;
use crate::model::options::{Method, Settings};

/// Sentences that are very short count for little, so a CRF also needs about this many tokens.
const ENOUGH_TOKENS: usize = 250_000;

/// The most passes of a CRF.
const MOST_CRF_PASSES: usize = 10;

/// Under Muon a net sees up to this many images, which takes seconds, in up to this many passes.
const ENOUGH_AUGMENTED: usize = 48_000;
const MOST_AUGMENTED_PASSES: usize = 40;

/// The tokens of all of a CRF's data.
#[derive(Default)]
pub(crate) struct HeldTokens {
    pub all: usize,
    pub labelled: usize,
}

/// How many whole passes it takes a CRF to see nearly enough sentences and tokens. Partly labelled
/// data counts by the share of it that has labels.
pub(crate) fn passes_for_sentences(sentences: usize, tokens: HeldTokens) -> u32 {
    let for_tokens = (ENOUGH_TOKENS / tokens.labelled.max(1)).clamp(1, MOST_CRF_PASSES) as u32;
    let sentences = sentences * tokens.labelled / tokens.all.max(1);
    passes_for_small_data(Kind::Crf, sentences).max(for_tokens)
}

/// How many whole passes it takes to see nearly enough examples.
pub fn passes_for_small_data(kind: Kind, examples: usize) -> u32 {
    // The limits come from held-out data. After three passes, a linear model mostly fits noise.
    let (enough_examples, most_passes) = match kind {
        Kind::Crf => (15_000, MOST_CRF_PASSES),
        Kind::Linear => (10_000, 3),
        Kind::Cnn => (20_000, 10),
    };
    (enough_examples / examples.max(1)).clamp(1, most_passes) as u32
}

/// Like [`passes_for_small_data`]. Muon's images are augmented, so they bear many more passes.
pub(crate) fn default_passes(kind: Kind, settings: &Settings, examples: usize) -> u32 {
    match settings.optimizer {
        Method::Muon => (ENOUGH_AUGMENTED / examples.max(1)).clamp(1, MOST_AUGMENTED_PASSES) as u32,
        _ => passes_for_small_data(kind, examples),
    }
}

/// Whether these settings allow further passes. The paper's method makes one, and so does a stream
/// that is learned in its order or with an eye on change.
pub(crate) fn may_repeat(settings: &Settings) -> bool {
    settings.is_one_pass()
        && settings.shuffle_seed().is_some()
        && !settings.is_paper()
        && !settings.drift
}
