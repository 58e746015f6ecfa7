//! Turns Parquet, and JSON that does not have one record a line, into a temporary file of JSON lines.

use std::fmt;
use std::io::{self, BufReader, BufWriter, Cursor, Read, Seek, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::io::breaks::MAX_LINE_BYTES;
use crate::io::input::{Bytes, ClassNames, Input, unreadable};
use crate::io::seekable::{copy_failed, is_parquet, seekable};
use crate::io::spool::temporary_room;
use crate::model::error::{Error, Result};

const NO_ROOM: &str = "give JSON lines, or point TMPDIR at a folder with more room";

/// The first string of a JSON document starts within this many bytes.
const OPENING_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Document {
    Parquet,
    /// One JSON array of records, as Label Studio exports.
    Array,
    /// JSON objects of several lines each.
    Objects,
}

/// The kind of document that an open input is, if it is one. It still holds all its bytes afterwards.
/// No more is read than it takes to tell, since a pipe may wait for an answer to its first line.
pub(crate) fn detect(bytes: &mut Bytes) -> Result<Option<Document>> {
    if is_parquet(bytes)? {
        return Ok(Some(Document::Parquet));
    }
    let (mut start, mut failure) = (Vec::new(), None);
    let taken = std::iter::from_fn(|| {
        let read = bytes.stream.by_ref().take(1).read_to_end(&mut start);
        read.map_err(|error| failure = Some(error)).ok().filter(|&count| count > 0)?;
        start.last().copied()
    });
    // UTF-16 has a zero beside each ASCII character.
    let document = json_document(taken.take(MAX_LINE_BYTES).filter(|&byte| byte != 0));
    failure.map_or(Ok(()), |error| Err(unreadable(&error)))?;
    let rest = std::mem::replace(&mut bytes.stream, Box::new(io::empty()));
    bytes.stream = Box::new(Cursor::new(start).chain(rest));
    Ok(document)
}

/// The JSON document that starts with these bytes. Its brackets must be followed by a whole key or
/// text, since a file of one token a line may start with brackets and quotes too.
fn json_document(mut bytes: impl Iterator<Item = u8>) -> Option<Document> {
    let mut opening = Vec::new();
    let (document, separator) = bytes.by_ref().take(OPENING_BYTES).find_map(|byte| {
        match byte {
            b'\r' | b'\n' if opening == b"{" => opening.push(b'\n'),
            // These are blanks, and the bytes of byte-order marks.
            b' ' | b'\t' | b'\r' | b'\n' | 0xbb | 0xbf | 0xef | 0xfe | 0xff => {}
            byte => opening.push(byte),
        }
        match &opening[..] {
            b"[{\"" => Some(Some((Document::Array, b':'))),
            b"[[\"" => Some(Some((Document::Array, b','))),
            b"{\n\"" => Some(Some((Document::Objects, b':'))),
            b"" | b"[" | b"[{" | b"[[" | b"{" | b"{\n" => None,
            _ => Some(None),
        }
    })??;
    loop {
        match bytes.next()? {
            b'\\' => _ = bytes.next(),
            b'\r' | b'\n' | b'\t' => return None,
            b'"' => return (bytes.find(|&byte| byte != b' ')? == separator).then_some(document),
            _ => {}
        }
    }
}

/// The inputs, with JSON lines in place of each file that is a document. Pipes are left unopened.
pub(crate) fn files_as_lines(inputs: &[Input]) -> Result<Vec<Input>> {
    let convert = |input: &Input| {
        if input.size().is_none() || input.is_open() {
            return Ok(input.clone());
        }
        let mut bytes = input.open(&input.byte_count())?;
        detect(&mut bytes)?.map_or(Ok(input.clone()), |document| as_lines(input, bytes, document))
    };
    inputs.iter().map(|input| convert(input).map_err(|error| error.in_file(input))).collect()
}

/// The input, read from JSON lines that have one line for each of the document's records.
pub(crate) fn as_lines(input: &Input, bytes: Bytes, document: Document) -> Result<Input> {
    let file = tempfile::tempfile().map_err(|error| copy_failed(&error, NO_ROOM))?;
    let mut out = LineWriter { file: BufWriter::new(file), room: temporary_room(), input };
    let names = match document {
        Document::Parquet => copy_parquet(&seekable(input, bytes)?, &mut out)?,
        Document::Array | Document::Objects => {
            copy_json(bytes, document, &mut out).map(|()| ClassNames::default())?
        }
    };
    let finish = || {
        let mut file = out.file.into_inner()?;
        Ok((file.stream_position()?, file))
    };
    let (size, file) = finish().map_err(|error| copy_failed(&error, NO_ROOM))?;
    Ok(input.converted(file.into(), size, names))
}

#[cfg(feature = "parquet")]
fn copy_parquet(input: &Input, out: &mut LineWriter) -> Result<ClassNames> {
    super::parquet::copy(input, &mut |line| out.write(line))
}

#[cfg(not(feature = "parquet"))]
fn copy_parquet(input: &Input, _: &mut LineWriter) -> Result<ClassNames> {
    crate::io::rows::parquet::reader::count_rows(input).map(|_| ClassNames::default())
}

struct LineWriter<'a> {
    file: BufWriter<std::fs::File>,
    room: u64,
    input: &'a Input,
}

impl LineWriter<'_> {
    fn write(&mut self, line: &[u8]) -> Result<()> {
        self.input.stop.check()?;
        let room = self.room.checked_sub(line.len() as u64 + 1);
        let written = room.ok_or(io::ErrorKind::StorageFull.into()).and_then(|room| {
            self.room = room;
            self.file.write_all(line).and_then(|()| self.file.write_all(b"\n"))
        });
        written.map_err(|error| copy_failed(&error, NO_ROOM))
    }
}

fn copy_json(bytes: Bytes, document: Document, out: &mut LineWriter) -> Result<()> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(bytes.encoding(out.input)).utf8_passthru(true).strip_bom(true);
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::new(decoder.build(bytes.stream)));
    // A JSON string cannot hold a line end, so each one is white space.
    let mut write =
        |record: &RawValue| out.write(record.get().replace(['\r', '\n'], " ").as_bytes());
    if document == Document::Objects {
        let mut records = json.into_iter::<Box<RawValue>>();
        return records.try_for_each(|record| write(&record.map_err(malformed)?));
    }
    let mut failure = None;
    let copied = json.deserialize_seq(Elements(&mut |record| {
        failure = write(record).err();
        failure.is_none()
    }));
    failure.map_or_else(|| copied.and_then(|()| json.end()).map_err(malformed), Err)
}

/// Hands each element of an array to a function, until that returns false.
struct Elements<'a>(&'a mut dyn FnMut(&RawValue) -> bool);

impl<'de> Visitor<'de> for Elements<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> std::result::Result<(), A::Error> {
        while let Some(element) = elements.next_element::<Box<RawValue>>()? {
            if !self.0(&element) {
                return Err(de::Error::custom("the copy has failed"));
            }
        }
        Ok(())
    }
}

fn malformed(error: serde_json::Error) -> Error {
    if error.is_io() {
        return unreadable(&error.into());
    }
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Error::data(format!("this is not valid JSON: {cause}, at byte {}", error.column()))
        .at_line(error.line() as u64)
        .remedy("export the file again, and give --encoding if it is not UTF-8")
}
