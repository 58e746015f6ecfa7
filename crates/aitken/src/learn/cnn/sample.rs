//! The facts that a new net takes from the start of the training data.

use super::held::OVERHEAD_BYTES;
use crate::learn::encoder::SourceFacts;
use crate::learn::shuffle::buffer_bytes;
use crate::learn::small_data::passes_for_examples;
use crate::model::kind::Kind;
use crate::model::options::{Method, Settings};
use crate::model::records::shape::Shape;

pub(crate) struct ImageSample {
    pub shape: Shape,
    pub source: SourceFacts,
    /// The number of images, if they lie in folders or a live pipe announces it.
    pub count: Option<usize>,
    /// For folders or files of arrays: the number of images, and the bytes that a value is held in.
    pub extent: Option<(usize, usize)>,
    /// Whether the net may be chosen once the shuffle buffer has filled, by the classes in that.
    pub may_wait: bool,
}

impl ImageSample {
    /// Prepares the further passes of few images. Those come from the shuffle buffer if it can hold
    /// all the images. Otherwise this returns the passes that are to come from the cache.
    pub fn prepare_passes(&mut self, settings: &Settings) -> Option<u32> {
        let (count, value_bytes) = self.extent?;
        let passes = Some(passes_for_examples(Kind::Cnn, settings.optimizer, count))
            .filter(|&passes| passes > 1)?;
        let image_bytes =
            self.shape.values().saturating_mul(value_bytes).saturating_add(OVERHEAD_BYTES);
        let is_too_large = count.saturating_mul(image_bytes) >= buffer_bytes(settings);
        if is_too_large && settings.optimizer == Method::Muon && settings.max_memory.is_none() {
            (self.count, self.may_wait) = (Some(count), false);
            return Some(passes);
        }
        if self.source.is_shuffled {
            // A folder's pictures would otherwise need no shuffle buffer.
            (self.source.is_shuffled, self.may_wait) = (false, false);
        }
        None
    }
}
