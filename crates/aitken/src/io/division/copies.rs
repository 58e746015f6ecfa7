//! Temporary copies of the inputs that cannot be read twice, or not from the middle.

use std::io::Write;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::io::arrays::{ArrayChunk, ArrayFile, Header, is_array, npy_header};
use crate::io::input::{ByteCount, Input};
use crate::io::interleaver::Opening;
use crate::io::recording::Stream;
use crate::io::seekable::{copy_failed, temporary_copy};
use crate::model::error::{Error, Result};

const REMEDY: &str =
    "to hold data out, give an uncompressed file, or point TMPDIR at a folder with more room";

/// Applies a change to an input and to any file of its labels.
fn with_labels(input: &Input, change: fn(&Input) -> Result<Input>) -> Result<Input> {
    let located = |input: &Input| change(input).map_err(|error| error.in_file(input));
    let (data, labels) = (located(input)?, input.labels().map(located).transpose()?);
    Ok(labels.into_iter().fold(data, Input::with_labels))
}

/// The input, or a copy of its bytes if it is a pipe.
pub(crate) fn repeatable(input: &Input) -> Result<Input> {
    with_labels(input, |input| {
        if !input.is_pipe() {
            return Ok(input.clone());
        }
        let stream = input.open_raw().map_err(|error| Error::io("open it", &error))?;
        temporary_copy(input, stream, REMEDY)
    })
}

/// A repeatable input, or a copy of it in which each record is one run of bytes. That is needed
/// for compressed data, for UTF-16 and for an array in Fortran order.
pub(crate) fn plain(input: &Input) -> Result<Input> {
    with_labels(input, |input| {
        if input.folder().is_some() {
            return Ok(input.clone());
        }
        let mut bytes = input.open(&ByteCount::default())?;
        if let Some(wide) = bytes.wide_encoding(input) {
            let mut decoder = DecodeReaderBytesBuilder::new();
            let text: Stream = Box::new(decoder.encoding(Some(wide)).build(bytes.stream));
            let mut copy = temporary_copy(input, text, REMEDY)?;
            copy.encoding = None;
            Ok(copy)
        } else if bytes.compressed {
            let is_array = is_array(&bytes.magic);
            let copy = temporary_copy(input, bytes.stream, REMEDY)?;
            if is_array { plain(&copy) } else { Ok(copy) }
        } else if is_array(&bytes.magic) && Header::read(&mut bytes.stream)?.fortran {
            in_row_order(input)
        } else {
            Ok(input.clone())
        }
    })
}

fn in_row_order(input: &Input) -> Result<Input> {
    let opening = Opening::of(input);
    let mut array = ArrayFile::of_any_type(opening.bytes()?, &opening)?;
    let failed = |error| copy_failed(&error, REMEDY);
    let header = npy_header(&array.header().form(), array.header().rows);
    let (mut file, mut size) = (tempfile::tempfile().map_err(failed)?, header.len());
    file.write_all(&header).map_err(failed)?;
    let mut chunk = ArrayChunk::default();
    while array.read(&mut chunk)? {
        let (rows, _) = chunk.contents();
        file.write_all(rows).map_err(failed)?;
        size += rows.len();
    }
    Ok(input.copied_to_file(file.into(), size as u64))
}
