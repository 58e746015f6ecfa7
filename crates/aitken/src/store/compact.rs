//! The compact model: an ordinary model file with few digits, compressed inside a second container.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::container::{self, Version};
use super::{ModelFile, damaged};
use crate::Kind;
use crate::error::{Error, Result};

const SECTION: &str = "zstd";
const LEVEL: i32 = 19;

/// A file may grow this many times, so that a small one cannot ask for much memory.
const MAX_RATIO: usize = 64;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The bytes of the file inside.
    compact: usize,
}

/// A model that would shrink by more than a reader accepts is left as it is.
pub(crate) fn compress(kind: Kind, file: ModelFile) -> Result<ModelFile> {
    let packed = zstd::bulk::compress(&file.bytes, LEVEL)
        .map_err(|error| Error::io("compress the model", &error))?;
    if file.bytes.len() / MAX_RATIO > packed.len() {
        return Ok(file);
    }
    let header = Header { compact: file.bytes.len() };
    let bytes = container::pack_as(Version::Second, kind, &header, &[(SECTION, &packed)]);
    Ok(ModelFile { bytes, ..file })
}

/// The file inside a compact model or a checkpoint, and any other model as it is.
pub(crate) fn expanded(bytes: &[u8], kind: Kind) -> Result<Cow<'_, [u8]>> {
    let bytes = super::state::without_state(bytes);
    if container::description(bytes, kind)?.get("compact").is_none() {
        return Ok(Cow::Borrowed(bytes));
    }
    let (Header { compact: size }, [packed]) = container::unpack(bytes, kind, [SECTION])?;
    let inner = (size / MAX_RATIO <= packed.len()).then(|| zstd::bulk::decompress(packed, size));
    let inner = inner.and_then(std::io::Result::ok).filter(|inner| inner.len() == size);
    inner.map(Cow::Owned).ok_or_else(|| damaged("its compressed part is malformed"))
}

/// The nearest number with 8 binary digits, for a float that is to be compressed.
pub(crate) fn shortened(value: f32) -> f32 {
    let rounded = f32::from_bits(value.to_bits().saturating_add(1 << 15) >> 16 << 16);
    if rounded.is_finite() { rounded } else { value }
}
