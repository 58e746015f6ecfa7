//! The compact model: an ordinary model file with few digits, compressed inside a second container.
//!
//! The outer container has the model's kind. Its description has the one key `compact`, which is
//! the length of the inner file, and its one section is a Zstandard frame. The inner file differs
//! from the original only in ways that help compression:
//!
//! - Weights of rows are dropped if they are at most a share of the typical weight, which is the
//!   mean over rows of a row's largest. Each kind of model has its own share.
//! - A row's exponent is raised until its largest weight has 7 bits, or until its unit is the
//!   largest power of two within the bound for dropping, whichever is coarser.
//! - Rows are sorted by name, except for row 0, and their counts of updates are rounded down to a
//!   power of two.
//! - A linear model's dense weights, and the sums in its tallies, keep 8 significant bits.

use std::borrow::Cow;
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::container;
use super::trailer::without_state;
use crate::model::error::{Result, damaged};
use crate::model::kind::Kind;

const SECTION: &str = "zstd";
const LEVEL: i32 = 19;

/// The largest compression ratio accepted, so that a small file cannot demand much memory.
const MAX_RATIO: usize = 64;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The uncompressed size of the inner file, in bytes.
    compact: usize,
}

/// Compresses a model file, unless it would shrink by more than a reader accepts.
#[cfg(feature = "io")]
pub(crate) fn compress(kind: Kind, file: super::ModelFile) -> Result<super::ModelFile> {
    let packed = zstd::bulk::compress(&file.bytes, LEVEL)
        .map_err(|error| crate::model::error::Error::io("compress the model", &error))?;
    if file.bytes.len() / MAX_RATIO > packed.len() {
        return Ok(file);
    }
    let header = Header { compact: file.bytes.len() };
    let bytes =
        container::pack_as(container::Version::Second, kind, &header, &[(SECTION, &packed)]);
    Ok(super::ModelFile { bytes, ..file })
}

/// The file inside a compact model or a checkpoint, and any other model as it is.
pub(crate) fn expanded(bytes: &[u8], kind: Kind) -> Result<Cow<'_, [u8]>> {
    let bytes = without_state(bytes);
    if container::description(bytes, kind)?.get("compact").is_none() {
        return Ok(Cow::Borrowed(bytes));
    }
    let (Header { compact: size }, [packed]) = container::unpack(bytes, kind, [SECTION])?;
    let inner = (size / MAX_RATIO <= packed.len()).then(|| decompress(packed, size)).flatten();
    inner.map(Cow::Owned).ok_or_else(|| damaged("its compressed part is malformed"))
}

fn decompress(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
    let mut bytes = Vec::with_capacity(size);
    decoder.take(size as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() == size).then_some(bytes)
}

/// The nearest number with 8 binary digits, for a float that is to be compressed.
pub(crate) fn shortened(value: f32) -> f32 {
    let rounded = f32::from_bits(value.to_bits().saturating_add(1 << 15) >> 16 << 16);
    if rounded.is_finite() { rounded } else { value }
}
