//! Labels the sentences that another program hands over, one at a time.

use super::decoder::{Decoded, Decoder, LabelId, Wanted};
use super::model::Crf;
use crate::data::memory::Tokens;
use crate::error::Result;
use crate::options::Format;

/// The memory that labelling reuses. It serves only the model that it was made for.
pub struct Labeller(Decoder);

impl Labeller {
    /// A labeller for this model.
    pub fn new(crf: &Crf) -> Self {
        Self(Decoder::new(crf))
    }

    /// Whether the model's tokens are words in columns, and not attributes.
    pub fn reads_words(crf: &Crf) -> bool {
        crf.layout.format != Format::Crfsuite
    }

    /// Readies a finished sentence for [`Self::label`]. Call it once for each.
    pub fn prepare(crf: &Crf, tokens: &mut Tokens) -> Result<()> {
        tokens.arrange(&crf.layout, crf.settings.normalize)
    }

    /// `given` holds any known labels, by their places in [`Crf::labels`], and may be empty.
    pub fn label(
        &mut self,
        crf: &Crf,
        tokens: &Tokens,
        given: &[Option<LabelId>],
        wanted: Wanted,
        out: &mut Decoded,
    ) {
        self.0.decode(crf, &tokens.sentence, given, wanted, out);
    }
}
