//! Sizes of memory, and how `--max-memory` is shared out.

use serde::{Deserialize, Serialize};

use super::list::Settings;
use super::value::Value;

/// The memory reserved for the program itself, its stacks and the buffers of one open file.
const FIXED_BYTES: u64 = 14 << 20;

/// The model's share of the rest.
const MODEL_PERCENT: u64 = 80;

/// The code that only some runs need. It comes out of the model's share, unless that is small.
const CODE_BYTES: u64 = 3 << 20;
const SMALL_MODEL_BYTES: u64 = 5 << 20;

/// A size of memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Size(pub u64);

impl Value for Size {
    /// `M` and `MiB` are 2²⁰, and `MB` is 10⁶.
    fn parse(text: &str) -> Option<Self> {
        let is_decimal = text.ends_with(['b', 'B']);
        let config = parse_size::Config::new();
        let config = if is_decimal { config.with_decimal() } else { config.with_binary() };
        config.parse_size(text).ok().map(Self)
    }
}

/// The uses among which the memory budget is divided.
#[derive(Clone, Copy)]
pub(crate) enum Share {
    /// Names, weights and state, and what it takes to save them.
    Model,
    Shuffle,
    /// Records and examples on their way between threads.
    Parsing,
    Queue,
    /// A CRF's cached word functions, or the write buffer of a checkpoint.
    Cache,
    /// One allocation of weights.
    Chunk,
}

impl Settings {
    /// The least `--max-memory` that leaves the model this many bytes.
    pub fn bound_for_model(bytes: usize) -> u64 {
        FIXED_BYTES + (bytes as u64 + CODE_BYTES).div_ceil(MODEL_PERCENT) * 100
    }

    /// The budget for one use, in bytes. Without `--max-memory` it is more than any machine has.
    pub fn memory_for(&self, share: Share) -> usize {
        let bound = self.max_memory.map_or(1 << 60, |size| size.0) - FIXED_BYTES;
        let model = bound / 100 * MODEL_PERCENT;
        let bytes = match share {
            Share::Model => model.saturating_sub(CODE_BYTES).max(model.min(SMALL_MODEL_BYTES)),
            Share::Shuffle | Share::Parsing | Share::Queue => bound / 32,
            Share::Cache => bound / 64,
            Share::Chunk => bound / 128,
        };
        bytes.min(isize::MAX as u64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_any_usual_spelling() {
        for (text, bytes) in [
            ("256M", 1 << 28),
            ("1.5g", 3 << 29),
            ("2 MiB", 2 << 20),
            ("3MB", 3_000_000),
            ("77", 77),
        ] {
            assert_eq!(Size::parse(text), Some(Size(bytes)), "{text}");
        }
        assert!(
            ["", "M", "5x", "5Mé", "5é", "5 megs"].iter().all(|text| Size::parse(text).is_none())
        );
    }
}
