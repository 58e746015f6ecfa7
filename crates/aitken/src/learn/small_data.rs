//! The default number of passes. One pass needs many examples, so data that has few, and that fits
//! in the shuffle buffer, is learned from several times.

use crate::model::kind::Kind;
use crate::model::options::{Method, Settings};

/// Sentences that are very short count for little, so a CRF also needs about this many tokens.
const ENOUGH_TOKENS: usize = 250_000;

/// The most passes of a CRF.
const MOST_CRF_PASSES: usize = 10;

/// A token with a large tag set takes about this many times as long, and counts as so many.
const LARGE_TAG_SET_COST: usize = 3;

/// The tokens of all of a CRF's data.
#[derive(Default)]
pub(crate) struct HeldTokens {
    pub all: usize,
    pub labelled: usize,
    pub has_large_tag_set: bool,
}

/// How many whole passes it takes a CRF to see nearly enough sentences and tokens. Partly labelled
/// data counts by the share of it that has labels.
pub(crate) fn passes_for_sentences(sentences: usize, tokens: HeldTokens) -> u32 {
    let labelled = tokens.labelled * if tokens.has_large_tag_set { LARGE_TAG_SET_COST } else { 1 };
    let for_tokens = (ENOUGH_TOKENS / labelled.max(1)).clamp(1, MOST_CRF_PASSES) as u32;
    let sentences = sentences * labelled / tokens.all.max(1);
    passes_for_examples(Kind::Crf, Method::Psa, sentences).max(for_tokens)
}

/// How many whole passes it takes to see nearly enough examples. A CRF whose tokens have been
/// counted takes [`passes_for_sentences`] instead.
pub(crate) fn passes_for_examples(kind: Kind, optimizer: Method, examples: usize) -> u32 {
    // The limits come from held-out data.
    let (enough_examples, most_passes) = match kind {
        Kind::Crf => (15_000, MOST_CRF_PASSES),
        // After three passes, a linear model mostly fits noise.
        Kind::Linear => (10_000, 3),
        // Muon's images are augmented, so they bear many more passes, which still take seconds.
        Kind::Cnn if optimizer == Method::Muon => (48_000, 40),
        Kind::Cnn => (20_000, 10),
    };
    (enough_examples / examples.max(1)).clamp(1, most_passes) as u32
}

/// Whether these settings allow further passes. The paper's method makes one, and so does a stream
/// that is learned in its order or with an eye on change.
pub(crate) fn may_repeat(settings: &Settings) -> bool {
    settings.is_one_pass()
        && settings.shuffle_seed().is_some()
        && !settings.is_paper()
        && !settings.drift
}
