//! Sizes of memory, and how `--max-memory` is shared out.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::value::Value;

/// The program itself, its stacks and the buffers of one open file.
const FIXED_BYTES: u64 = 10 << 20;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Size(pub u64);

impl Value for Size {
    /// `M` and `MiB` are 2²⁰, and `MB` is 10⁶.
    fn parse(text: &str) -> Option<Self> {
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = text[number.len()..].to_ascii_lowercase();
        let power = 1 + "kmgt".find(unit.get(..1).unwrap_or("b")).map_or(-1, |at| at as i32);
        let base: f64 = match (power, unit.get(1..).unwrap_or_default()) {
            (0, _) if !matches!(&*unit, "" | "b") => return None,
            (_, "" | "ib") => 1024.0,
            (_, "b") => 1000.0,
            _ => return None,
        };
        Some(Self((number.trim().parse::<f64>().ok()? * base.powi(power)) as u64))
    }
}

/// What memory goes to.
#[derive(Clone, Copy)]
pub(crate) enum Share {
    /// Names, weights and state, and what it takes to save them.
    Model,
    Shuffle,
    /// Records and examples on their way between threads.
    Parsing,
    Queue,
    /// A CRF's functions of words, or a checkpoint on its way to the disk.
    Cache,
    /// One allocation of weights.
    Chunk,
}

impl Settings {
    /// In bytes. Without a bound it is more than any machine has.
    pub fn memory_for(&self, share: Share) -> usize {
        let bound = self.max_memory.map_or(1 << 60, |size| size.0) - FIXED_BYTES;
        let bytes = match share {
            Share::Model => bound / 100 * 80,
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
