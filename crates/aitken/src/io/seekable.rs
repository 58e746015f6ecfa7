//! Recognises Parquet, and makes sure that it can be read from its end, where its footer is.

use std::io::{self, Cursor, Read, Write};

use super::input::{ByteCount, Bytes, Input, unreadable};
use super::recording::Stream;
use super::spool::temporary_room;
use crate::model::error::{Error, Result};

/// The size of one read of a pipe.
const READ_BYTES: usize = 256 << 10;

/// Whether an open input is Parquet. It still holds all its bytes afterwards.
pub(crate) fn is_parquet(bytes: &mut Bytes) -> Result<bool> {
    // The second is the mark of a file with an encrypted footer.
    if !matches!(&bytes.magic[..], b"PAR1" | b"PARE") {
        return Ok(false);
    }
    // A table's header may start with the same letters, but no control character follows them.
    let mut start = Vec::new();
    bytes.stream.by_ref().take(5).read_to_end(&mut start).map_err(|error| unreadable(&error))?;
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let is_parquet = start.get(4).is_none_or(is_binary);
    let rest = std::mem::replace(&mut bytes.stream, Box::new(io::empty()));
    bytes.stream = Box::new(Cursor::new(start).chain(rest));
    Ok(is_parquet)
}

/// Whether an input is Parquet that can be read at any offset as it is.
pub(crate) fn is_parquet_file(input: &Input) -> bool {
    let test = |mut bytes: Bytes| Ok(!bytes.compressed && is_parquet(&mut bytes)?);
    input.size().is_some()
        && !input.is_open()
        && input.open(&ByteCount::default()).and_then(test).unwrap_or(false)
}

/// The input, or a temporary copy of its bytes if it is a pipe or compressed as a whole.
pub(crate) fn seekable(input: &Input, bytes: Bytes) -> Result<Input> {
    if input.size().is_some() && !bytes.compressed {
        return Ok(input.clone());
    }
    let remedy = "Parquet is read from its end, so give a file, or point TMPDIR at more room";
    temporary_copy(input, bytes.stream, remedy)
}

pub(crate) fn copy_failed(error: &io::Error, remedy: &str) -> Error {
    Error::io(&format!("copy it to {}", std::env::temp_dir().display()), error).remedy(remedy)
}

/// The input, read from a temporary file that holds all of a stream. `remedy` is for a full disk.
pub(crate) fn temporary_copy(input: &Input, mut stream: Stream, remedy: &str) -> Result<Input> {
    let no_room = |error: io::Error| copy_failed(&error, remedy);
    let (mut file, room) = (tempfile::tempfile().map_err(no_room)?, temporary_room());
    let (mut buffer, mut size) = (Vec::new(), 0);
    loop {
        input.stop.check()?;
        buffer.clear();
        let read = stream.by_ref().take(READ_BYTES as u64).read_to_end(&mut buffer);
        size += read.map_err(|error| unreadable(&error))? as u64;
        if size > room {
            return Err(no_room(io::ErrorKind::StorageFull.into()));
        }
        file.write_all(&buffer).map_err(no_room)?;
        if buffer.len() < READ_BYTES {
            return Ok(input.copied_to_file(file.into(), size));
        }
    }
}
