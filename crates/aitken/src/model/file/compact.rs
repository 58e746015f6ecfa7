//! The compact model: an ordinary model file with few digits, compressed inside a second container.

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
