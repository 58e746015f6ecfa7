//! Where bytes come from, and their decompression.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result};

pub(crate) type Stream = Box<dyn Read + Send>;

/// A source of data. Compression (gzip, zstd, bzip2) is recognised by its first bytes.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf),
    Stdin,
    Memory(Arc<[u8]>),
    /// A pipe's bytes, kept for further passes.
    Spool(Arc<File>),
}

/// How many bytes have been taken from the inputs, before decompression.
#[derive(Clone, Default)]
pub(crate) struct ByteCount(Arc<AtomicU64>);

impl ByteCount {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

struct Counted(Stream, ByteCount);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.0.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl Input {
    /// A file, or a named pipe.
    pub fn file(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { name: path.display().to_string(), origin: Origin::File(path.to_owned()) }
    }

    /// The standard input of the process.
    pub fn stdin() -> Self {
        Self { name: "standard input".to_owned(), origin: Origin::Stdin }
    }

    /// Bytes in memory. `name` stands for them in messages.
    pub fn memory(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.to_owned(), origin: Origin::Memory(bytes.into().into()) }
    }

    /// The size in bytes, unless this is a pipe.
    pub(crate) fn size(&self) -> Option<u64> {
        let metadata = match &self.origin {
            Origin::File(path) => path.metadata(),
            Origin::Spool(file) => file.metadata(),
            Origin::Memory(bytes) => return Some(bytes.len() as u64),
            Origin::Stdin => return None,
        };
        metadata.ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// The same bytes in a form that can be read again: a pipe is copied to a temporary file.
    pub(crate) fn repeatable(&self) -> Result<Self> {
        if self.size().is_some() {
            return Ok(self.clone());
        }
        let copy = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut self.open_raw()?, &mut file).map(|_| file)
        };
        let file = copy().map_err(|error| {
            Error::io("keep a temporary copy for the next pass", &error)
                .in_file(self)
                .remedy("give a file, or point TMPDIR at a folder with room for the data")
        })?;
        Ok(Self { name: self.name.clone(), origin: Origin::Spool(Arc::new(file)) })
    }

    fn open_raw(&self) -> io::Result<Stream> {
        Ok(match &self.origin {
            Origin::File(path) => Box::new(File::open(path)?),
            Origin::Stdin => Box::new(io::stdin()),
            Origin::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Origin::Spool(file) => {
                io::Seek::rewind(&mut &**file)?;
                Box::new(file.clone())
            }
        })
    }

    /// The decompressed bytes. A compressed file is read to its last member.
    pub(crate) fn open(&self, count: &ByteCount) -> Result<Stream> {
        let open = || -> io::Result<Stream> {
            let (magic, raw) = peek(Box::new(Counted(self.open_raw()?, count.clone())), 4)?;
            Ok(match magic[..] {
                [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(raw)),
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                    Box::new(zstd::Decoder::new(raw)?)
                }
                [b'B', b'Z', b'h', b'1'..=b'9'] => Box::new(bzip2::read::MultiBzDecoder::new(raw)),
                _ => raw,
            })
        };
        open().map_err(|error| Error::io("open it", &error).in_file(self))
    }
}

/// The first bytes of a stream, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, count: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(count).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// Fails now on what would fail later: no input, a missing file, a folder, one pipe used twice.
pub(crate) fn check_inputs<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
    let (mut any, mut stdin) = (false, false);
    for input in inputs {
        any = true;
        match &input.origin {
            Origin::Stdin if std::mem::replace(&mut stdin, true) => {
                return Err(Error::usage("standard input can be read only once")
                    .remedy("give `-` once, and files for the rest"));
            }
            Origin::File(path) if path.is_dir() => {
                let error = Error::data("this is a folder, not a file").in_file(input);
                return Err(error.remedy("name the files in it"));
            }
            Origin::File(path) => {
                // Opening a named pipe would use it up.
                let found = path.metadata().and_then(|metadata| match metadata.is_file() {
                    true => File::open(path).map(drop),
                    false => Ok(()),
                });
                found.map_err(|error| {
                    Error::io("open it", &error).in_file(input).remedy("check the path")
                })?;
            }
            _ => {}
        }
    }
    if any { Ok(()) } else { Err(Error::usage("no data was given")) }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
