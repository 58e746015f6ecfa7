//! Keeps the study of a file's first rows within `--max-memory`.
//!
//! The costs are measured ones, rounded up. `tests/test_memory.py` checks them from outside.

use crate::io::breaks::{Breaks, records};
use crate::model::error::{Error, Result};
use crate::model::options::Settings;

/// The program itself.
const FIXED_BYTES: usize = 15 << 20;

/// The text is held as it was read, decoded and split, and as the values of its rows.
const BYTES_PER_BYTE: usize = 11;

/// A column has a name, statistics and a fence, and each word in the text becomes a named feature.
const BYTES_PER_COLUMN: usize = 1600;
const BYTES_PER_WORD: usize = 50;

fn is_separator(byte: &u8) -> bool {
    b",;|\t \"".contains(byte)
}

/// Refuses a sample that would not fit in `--max-memory`, and names a bound that is large enough.
pub(super) fn check(sample: &[u8], settings: &Settings) -> Result<()> {
    let Some(bound) = settings.max_memory else { return Ok(()) };
    let first = records(sample, Breaks::Lines).next().unwrap_or_default();
    let columns = sample[first].split(is_separator).filter(|cell| !cell.is_empty()).count();
    let is_word = |cell: &&[u8]| cell.first().is_some_and(|byte| !b"+-.0123456789".contains(byte));
    let words = sample.split(is_separator).filter(is_word).count();
    let needed = FIXED_BYTES
        + BYTES_PER_BYTE * sample.len()
        + BYTES_PER_COLUMN * columns
        + BYTES_PER_WORD * words;
    if needed as u64 > bound.0 {
        return Err(Error::usage(
            "--max-memory is too small to study the first rows, which are very long",
        )
        .remedy(format!("give {}M or more", needed.div_ceil(1 << 20))));
    }
    Ok(())
}
