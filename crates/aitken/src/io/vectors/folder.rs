//! The input embeddings of a model such as BERT: a WordPiece vocabulary in `vocab.txt`, and a table
//! in `model.safetensors` with a row for each of its lines. No other tensor is read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

use crate::io::foreign::refuse_foreign;
use crate::learn::vectors::VectorsBuilder;
use crate::model::error::{Error, Result, quoted};
use crate::model::resources::Vectors;

const VOCABULARY: &str = "vocab.txt";
const TENSORS: &str = "model.safetensors";

/// The most bytes of the vocabulary, and of the list of tensors.
const MAX_TEXT_BYTES: u64 = 32 << 20;

/// How the name of the table may end, from the likeliest on.
const TABLE_NAMES: [&str; 4] =
    ["word_embeddings.weight", "tok_embeddings.weight", "embedding.weight", "embeddings"];

const FETCH_AGAIN: &str = "fetch the file again";

#[derive(Deserialize)]
struct Tensor {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: [u64; 2],
}

/// Converts the little-endian bytes of one value.
type Decode = fn(&[u8]) -> f32;

impl Tensor {
    /// The bytes of a value, and their decoder.
    fn value_type(&self) -> Result<(usize, Decode)> {
        Ok(match &*self.dtype {
            "F32" => (4, |own| f32::from_le_bytes([own[0], own[1], own[2], own[3]])),
            "BF16" => (2, |own| f32::from_le_bytes([0, 0, own[0], own[1]])),
            "F16" => (2, |own| from_half(u16::from_le_bytes([own[0], own[1]]))),
            other => {
                return Err(Error::data(format!("the embeddings have the type {}", quoted(other)))
                    .remedy("save the model in F32, F16 or BF16"));
            }
        })
    }
}

/// The value of IEEE's binary16.
fn from_half(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f32::from(bits & 0x3ff));
    let size = match exponent {
        0 => fraction * 2_f32.powi(-24),
        0x1f => f32::NAN,
        _ => (1024.0 + fraction) * 2_f32.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| {
        Error::io("open it", &error).remedy(format!(
            "a folder of vectors needs {VOCABULARY} and {TENSORS}, as BERT and its kin have them"
        ))
    })
}

fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::data("the file is cut short").remedy(FETCH_AGAIN),
        _ => Error::io("read it", &error),
    }
}

fn read_up_to(file: &mut File, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn read_vocabulary(path: &Path) -> Result<String> {
    let bytes = read_up_to(&mut open(path)?, MAX_TEXT_BYTES + 1)?;
    refuse_foreign(&bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        let cause = format!("the vocabulary is larger than {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(Error::data(cause).remedy("check that it has one piece on each line"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', before).count() as u64;
        Error::data("this line is not UTF-8").at_line(line).remedy(FETCH_AGAIN)
    })
}

/// Finds the table of embeddings, and moves to its start.
fn find_table(file: &mut File) -> Result<Tensor> {
    let malformed = || Error::data("this is not a safetensors file").remedy(FETCH_AGAIN);
    let start = read_up_to(file, 256)?;
    let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
    let Some(length) = length.filter(|&length| length <= MAX_TEXT_BYTES) else {
        return Err(refuse_foreign(&start).err().unwrap_or_else(malformed));
    };
    file.seek(SeekFrom::Start(8)).map_err(unreadable)?;
    let entries: BTreeMap<String, Box<serde_json::value::RawValue>> =
        serde_json::from_slice(&read_up_to(file, length)?).map_err(|_| malformed())?;
    let named = |ending| entries.iter().find(|entry| entry.0.ends_with(ending));
    let (_, entry) = TABLE_NAMES.into_iter().find_map(named).ok_or_else(|| {
        Error::data("no tensor is named as input embeddings are")
            .remedy(format!("give a model with a tensor {}", TABLE_NAMES[0]))
    })?;
    let tensor: Tensor = serde_json::from_str(entry.get()).map_err(|_| malformed())?;
    let ([first, end], (width, _)) = (tensor.data_offsets, tensor.value_type()?);
    let bytes = tensor.shape.iter().try_fold(width as u64, |all, &side| all.checked_mul(side));
    if tensor.shape.len() != 2 || bytes.is_none() || end.checked_sub(first) != bytes {
        return Err(malformed());
    } else if end.saturating_add(8 + length) > file.metadata().map_err(unreadable)?.len() {
        return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
    }
    file.seek(SeekFrom::Start(8 + length + first)).map_err(unreadable)?;
    Ok(tensor)
}

/// Whether a piece is one such as `[CLS]`, `[unused7]` or `<pad>`, which stands for no text.
fn is_special(piece: &str) -> bool {
    matches!(piece.as_bytes(), [b'[', _, .., b']'] | [b'<', _, .., b'>'])
}

/// A table may be padded with this many rows beyond the vocabulary, or have them for added tokens.
const SPARE_ROWS: u64 = 1024;

fn read_table(path: &Path, pieces: std::str::Lines) -> Result<Vectors> {
    let mut file = open(path)?;
    let tensor = find_table(&mut file)?;
    let (rows, lines) = (tensor.shape[0], pieces.clone().count() as u64);
    if !(lines..=lines + SPARE_ROWS).contains(&rows) {
        let cause = format!("the embeddings have {rows} rows, and {VOCABULARY} has {lines} lines");
        return Err(Error::data(cause).remedy("take both files from the same model"));
    }
    let dimensions = usize::try_from(tensor.shape[1]).unwrap_or(usize::MAX);
    let mut builder = VectorsBuilder::new(dimensions, true)
        .map_err(|error| error.remedy("give the folder of another model"))?;
    let (width, decode) = tensor.value_type()?;
    let (mut file, mut bytes) = (BufReader::new(file), vec![0; width * dimensions]);
    let mut vector = Vec::new();
    for (row, piece) in (1..).zip(pieces) {
        file.read_exact(&mut bytes).map_err(unreadable)?;
        vector.clear();
        vector.extend(bytes.chunks(width).map(decode));
        if builder.is_full() {
            break;
        } else if is_special(piece) {
            continue;
        } else if !vector.iter().all(|value| value.is_finite()) {
            let cause = format!("the vector of {} has a value that is not finite", quoted(piece));
            return Err(Error::data(cause).at_row(row).remedy(FETCH_AGAIN));
        }
        builder.add(piece, &vector)?;
    }
    builder.finish()
}

pub(super) fn read(folder: &Path) -> Result<Vectors> {
    let [vocabulary, tensors] = [VOCABULARY, TENSORS].map(|name| folder.join(name));
    let text = read_vocabulary(&vocabulary).map_err(|error| error.in_file(vocabulary.display()))?;
    let pieces = text.strip_prefix('\u{feff}').unwrap_or(&text).lines();
    read_table(&tensors, pieces).map_err(|error| error.in_file(tensors.display()))
}
