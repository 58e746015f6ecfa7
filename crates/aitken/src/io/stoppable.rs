//! Reads a file or a named pipe until a stop is requested, even while the pipe is quiet.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::model::options::Stop;

pub(crate) struct Stoppable {
    file: File,
    stop: Stop,
    /// Whether the file is a pipe that has been opened so that no read waits.
    is_polled: bool,
}

impl Stoppable {
    pub fn open(path: &Path, stop: Stop) -> io::Result<Self> {
        Ok(match pipe::open(path)? {
            Some(file) => Self { file, stop, is_polled: true },
            None => Self { file: File::open(path)?, stop, is_polled: false },
        })
    }
}

impl Read for Stoppable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.stop.check().map_err(io::Error::other)?;
            if !self.is_polled || pipe::wait(&self.file)? {
                match self.file.read(buffer) {
                    Err(error) if self.is_polled && error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                }
            }
        }
    }
}

/// Only Linux is known to let `poll` wait for the first writer of a named pipe.
#[cfg(target_os = "linux")]
mod pipe {
    use std::os::unix::fs::FileTypeExt;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{Mode, OFlags};

    use super::{File, Path, io};

    /// A stop is noticed within this time.
    const LONGEST_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

    /// Opens a named pipe without waiting for a writer. Any other path gives `None`.
    pub fn open(path: &Path) -> io::Result<Option<File>> {
        if !path.metadata()?.file_type().is_fifo() {
            return Ok(None);
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Some(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    /// Waits a short while. Returns whether the pipe has data, or has ended.
    pub fn wait(file: &File) -> io::Result<bool> {
        match poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&LONGEST_WAIT)) {
            Err(rustix::io::Errno::INTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod pipe {
    use super::{File, Path, io};

    pub fn open(_: &Path) -> io::Result<Option<File>> {
        Ok(None)
    }

    pub fn wait(_: &File) -> io::Result<bool> {
        Ok(true)
    }
}
