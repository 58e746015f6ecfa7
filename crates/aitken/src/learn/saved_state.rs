//! The training state that follows the model in a checkpoint.
//!
//! A snapshot uses it too: it saves the state, finishes the training to get its model, and loads the
//! state back, since a copy of all the final weights would not fit within `--max-memory`.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::model::error::{Error, Result, damaged};
use crate::model::file::{CHECKPOINT_MAGIC, StateSource, TRAILER};
use crate::model::state_stream::{STATE_VERSION, StateStream};

const BUFFER_BYTES: usize = 128 << 10;

struct Hashed<W>(W, Xxh3);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn save_or_load_header(header: &mut (impl Serialize + DeserializeOwned), stream: &mut StateStream) {
    let version = stream.pass(stream.version);
    stream.require((1..=STATE_VERSION).contains(&version));
    stream.json(header);
}

fn trailer(length: u64, hash: &Xxh3) -> [[u8; 8]; 3] {
    [length.to_le_bytes(), hash.digest().to_le_bytes(), CHECKPOINT_MAGIC]
}

/// A saved training state. It can stay on disk, since it may be as large as a run's whole memory.
pub(crate) struct State {
    source: Box<dyn StateSource>,
    start: u64,
    length: u64,
    version: u32,
}

impl State {
    /// Writes a state. Beyond `in_memory` bytes, it goes to an unnamed file in `folder`.
    pub fn write(
        folder: &Path,
        in_memory: usize,
        visit: impl FnOnce(&mut StateStream),
    ) -> Result<Self> {
        let write = || {
            let file = tempfile::spooled_tempfile_in(in_memory, folder);
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            let mut stream = StateStream::writing(&mut out);
            visit(&mut stream);
            stream.finish()?;
            let mut file = out.into_inner()?;
            let length = file.stream_position()?;
            Ok(Self { source: Box::new(file), start: 0, length, version: STATE_VERSION })
        };
        write().map_err(|error| {
            Error::io("write the training state", &error)
                .in_file(folder.display())
                .remedy("check the free space; any checkpoint that was there is unchanged")
        })
    }

    /// The state that runs from the source's position to its end.
    pub fn open(mut source: Box<dyn StateSource>) -> Result<Self> {
        let mut check = || {
            let start = source.stream_position()?;
            let length = source.seek(SeekFrom::End(0))?.saturating_sub(start + TRAILER as u64);
            let (mut hashed, mut end) = (Hashed(io::sink(), Xxh3::new()), Vec::new());
            source.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&mut source).take(length), &mut hashed)?;
            source.read_to_end(&mut end)?;
            Ok((end == trailer(length, &hashed.1).as_flattened()).then_some((start, length)))
        };
        let found = check().map_err(|error| Error::io("read it", &error))?;
        let (start, length) = found.ok_or_else(|| damaged("the checksum of its state is wrong"))?;
        Ok(Self { source, start, length, version: STATE_VERSION })
    }

    /// The size of the state in bytes.
    pub fn len(&self) -> u64 {
        self.length
    }

    /// Reads from the start, and returns the number of bytes that `visit` left unread.
    pub fn read(&mut self, visit: impl FnOnce(&mut StateStream)) -> Result<u64> {
        let read = self.source.seek(SeekFrom::Start(self.start)).and_then(|_| {
            let mut input = BufReader::with_capacity(BUFFER_BYTES, &mut self.source);
            let mut stream = StateStream::reading(&mut input, self.length, self.version);
            visit(&mut stream);
            let left = stream.unread();
            stream.finish().map(|()| left)
        });
        read.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => damaged("its training state is malformed"),
            _ => Error::io("read the training state", &error),
        })
    }

    /// Takes the version and the header off the start of a stored state.
    pub fn take_header<T: Default + Serialize + DeserializeOwned>(&mut self) -> Result<T> {
        let (mut version, mut header) = (0, T::default());
        self.read(|stream| stream.value(&mut version))?;
        if version > STATE_VERSION {
            let cause = format!("this version cannot go on from a checkpoint of format {version}");
            return Err(Error::data(cause).remedy("upgrade aitken"));
        }
        self.version = version;
        let left = self.read(|stream| save_or_load_header(&mut header, stream))?;
        (self.start, self.length) = (self.start + self.length - left, left);
        Ok(header)
    }

    /// Writes the version and a header, then the state, and then the trailer of both.
    pub fn copy_to(
        &mut self,
        out: impl Write,
        header: &mut (impl Serialize + DeserializeOwned),
    ) -> io::Result<()> {
        let (mut start, mut out) = (Vec::new(), Hashed(out, Xxh3::new()));
        let mut stream = StateStream::writing(&mut start);
        stream.version = self.version;
        save_or_load_header(header, &mut stream);
        stream.finish()?;
        out.write_all(&start)?;
        self.source.seek(SeekFrom::Start(self.start))?;
        let source = (&mut self.source).take(self.length);
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, source), &mut out)?;
        let Hashed(mut out, hash) = out;
        out.write_all(trailer(start.len() as u64 + self.length, &hash).as_flattened())
    }
}
