//! The envelope of every model: a safetensors file with a JSON description and a checksum.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::trailer::{StateSource, TRAILER, model_length, without_state};
use crate::model::error::{Error, Result, damaged, quoted};
use crate::model::exchange::{crfpp, foreign_kind};
use crate::model::kind::Kind;
use crate::model::options::Settings;
use serde_json::{Map, Value};

/// The format version. Add one whenever an older release would misread a new file, and keep
/// reading the earlier ones. A file is written with the lowest version that can hold it.
#[derive(Clone, Copy)]
pub(crate) enum Version {
    First = 1,
    /// Adds rows in 32 bits, and compact models.
    Second = 2,
    /// Adds the linear models of Newton's method, attributes of a CRF that are scaled up or
    /// centred, and the roles of a CRF's columns.
    Third = 3,
}

const VERSION: u32 = Version::Third as u32;

/// The only metadata key. Several keys would be written in no fixed order.
const KEY: &str = "aitken";

/// Tensors of one type are laid out by name, so this one is the last 8 bytes of the file.
const CHECKSUM: &str = "~checksum";

#[derive(Serialize, Deserialize)]
struct Description<T> {
    version: u32,
    kind: String,
    model: T,
}

/// A stored model's settings, checked.
pub(crate) fn settings(kind: Kind, stored: &Map<String, Value>) -> Result<Settings> {
    Settings::restore(kind, stored).ok_or_else(|| damaged("one of its settings is out of range"))
}

pub(crate) fn pack_as(
    version: Version,
    kind: Kind,
    model: &impl Serialize,
    sections: &[(&str, &[u8])],
) -> Vec<u8> {
    let description = Description { version: version as u32, kind: kind.to_string(), model };
    let json = serde_json::to_string(&description).expect("a description is plain data");
    let tensors = sections.iter().copied().chain([(CHECKSUM, &[0; 8][..])]).map(|(name, bytes)| {
        (
            name,
            TensorView::new(Dtype::U8, vec![bytes.len()], bytes).expect("the shape is the length"),
        )
    });
    let metadata = [(KEY.to_owned(), json)].into_iter().collect();
    let mut bytes = safetensors::serialize(tensors, Some(metadata)).expect("the tensors are valid");
    let end = bytes.len() - 8;
    let checksum = xxh3_64(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// How a model starts, after the 8 bytes that give the length of its header.
const MAGIC: &[u8] = br#"{"__metadata__":{"aitken":"#;

/// Whether a file that starts with these bytes is a model or a checkpoint of ours.
pub(crate) fn is_own_model(bytes: &[u8]) -> bool {
    bytes.get(8..).is_some_and(|rest| rest.starts_with(MAGIC))
}

fn check_magic(bytes: &[u8]) -> Result<()> {
    if is_own_model(bytes) {
        return Ok(());
    } else if crfpp::is_binary_model(bytes) {
        return Err(Error::data("this is a binary model of CRF++, which aitken cannot read")
            .remedy("give the text model, which `crf_learn -t` writes beside it as MODEL.txt"));
    }
    let cause = match bytes {
        [] => "the file is empty, so it is not a model",
        [0x1f, 0x8b, 0x08, ..] => {
            let cause = "this file is compressed with gzip, and a model must not be";
            return Err(Error::data(cause)
                .remedy("unpack it; in a command, the model comes before the data"));
        }
        _ => "this is not an aitken model, or its start is damaged",
    };
    Err(Error::data(cause)
        .remedy("give a model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR; in a command, the model comes before the data"))
}

/// Reads a model file, and hands its bytes to `parse`. Any error names the file. Returns the
/// training state too, if the file is a checkpoint.
pub(crate) fn open<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<(T, Option<Box<dyn StateSource>>)> {
    let opened = read(path).and_then(|(bytes, state)| Ok((parse(&bytes)?, state)));
    opened.map_err(|error| error.in_file(path.display()))
}

type Contents = (Vec<u8>, Option<Box<dyn StateSource>>);

/// Reads a model's bytes and locates any training state. Refuses other files by their first bytes.
fn read(path: &Path) -> Result<Contents> {
    if path.is_dir() {
        return Err(Error::data("this is a folder, not a file").remedy("name the model's file"));
    }
    let opened = File::open(path);
    let mut file = opened.map_err(|error| Error::io("open it", &error).remedy("check the path"))?;
    let failed = |error| Error::io("read it", &error);
    let mut bytes = Vec::new();
    (&mut file).take(64).read_to_end(&mut bytes).map_err(failed)?;
    if foreign_kind(&bytes).is_none() {
        check_magic(&bytes)?;
    }
    read_rest(file, bytes).map_err(failed)
}

fn read_rest(mut file: File, mut bytes: Vec<u8>) -> io::Result<Contents> {
    let (metadata, mut end) = (file.metadata()?, [0; TRAILER]);
    if !metadata.is_file() || metadata.len() < TRAILER as u64 {
        file.read_to_end(&mut bytes)?;
        let state = bytes.split_off(without_state(&bytes).len());
        return Ok((bytes, (!state.is_empty()).then(|| Box::new(Cursor::new(state)) as _)));
    }
    file.seek(SeekFrom::End(-(TRAILER as i64)))?;
    file.read_exact(&mut end)?;
    file.rewind()?;
    let length = model_length(&end, metadata.len());
    bytes = vec![0; length.unwrap_or(metadata.len()) as usize];
    file.read_exact(&mut bytes)?;
    Ok((bytes, length.map(|_| Box::new(file) as _)))
}

fn malformed(error: &dyn std::fmt::Display) -> Error {
    damaged(&error.to_string())
}

fn describe(bytes: &[u8]) -> Result<(Kind, Value)> {
    let bytes = without_state(bytes);
    check_magic(bytes)?;
    let (body, checksum) = bytes.split_at(bytes.len() - 8);
    if xxh3_64(body).to_le_bytes() != checksum {
        return Err(damaged("its checksum is wrong, so it was changed or cut short"));
    }
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| malformed(&error))?;
    let json = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
    let Description { version, kind, model } =
        serde_json::from_str(json.map_or("", String::as_str)).map_err(|error| malformed(&error))?;
    let known = Kind::ALL.into_iter().find(|known| known.to_string() == kind);
    known.filter(|_| version <= VERSION).map(|kind| (kind, model)).ok_or_else(|| {
        let kind = quoted(&kind);
        Error::data(format!(
            "this is a {kind} model of format {version}, which this version cannot read"
        ))
        .remedy("upgrade aitken")
    })
}

/// The kind of model that these bytes hold.
pub(crate) fn kind(bytes: &[u8]) -> Result<Kind> {
    foreign_kind(bytes).map_or_else(|| describe(bytes).map(|description| description.0), Ok)
}

/// The description of a model of this kind.
pub(crate) fn description(bytes: &[u8], kind: Kind) -> Result<Value> {
    let (found, model) = match foreign_kind(bytes) {
        Some(found) if found != kind => (found, Value::Null),
        _ => describe(bytes)?,
    };
    found.expect(kind).map(|()| model)
}

/// A section that a model may lack, or else no bytes. Call this after [`unpack`] has checked them.
pub(crate) fn optional_section<'a>(bytes: &'a [u8], name: &str) -> &'a [u8] {
    let tensors = SafeTensors::deserialize(bytes).ok();
    tensors.and_then(|all| all.tensor(name).ok()).map_or(&[], |tensor| tensor.data())
}

/// The description and the named sections of a model of this kind.
pub(crate) fn unpack<'a, T: DeserializeOwned, const N: usize>(
    bytes: &'a [u8],
    kind: Kind,
    names: [&str; N],
) -> Result<(T, [&'a [u8]; N])> {
    let model =
        serde_json::from_value(description(bytes, kind)?).map_err(|error| malformed(&error))?;
    let tensors = SafeTensors::deserialize(bytes).map_err(|error| malformed(&error))?;
    let mut sections = [&[][..]; N];
    for (section, name) in sections.iter_mut().zip(names) {
        *section = tensors.tensor(name).map_err(|error| malformed(&error))?.data();
    }
    Ok((model, sections))
}
