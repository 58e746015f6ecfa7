//! The labels of an array's rows, from a file of their own.

use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;
use unicode_normalization::UnicodeNormalization;

use super::header::is_array;
use super::{ArrayChunk, ArrayFile};
use crate::io::encoding::not_utf8;
use crate::io::input::Input;
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::model::error::{Error, Result};

const SPOOL_IN_MEMORY: usize = 4 << 20;

enum LabelSource {
    /// An array of labels, its current chunk, and how many rows of that chunk have been read.
    Array(Box<(ArrayFile, ArrayChunk, usize)>),
    /// A text file of labels, and its current line.
    Text(Box<(Lines, Vec<u8>)>),
    /// Every block's labels, and where each block starts, to be read in any order.
    Spool(SpooledTempFile, Vec<u64>),
}

/// Labels from a one-column array, or from text with one a line. They come out as lines.
pub(crate) struct Labels {
    source: LabelSource,
    input: Input,
    data: String,
    /// The number of labels expected, and the number read so far.
    rows: u64,
    read: u64,
}

impl Labels {
    pub fn open(input: &Input, data: &Input, rows: u64) -> Result<Self> {
        let opening = Opening::of(input);
        let open = || {
            let bytes = opening.bytes()?;
            if !is_array(&bytes.magic) {
                return Ok((
                    LabelSource::Text(Box::new((Lines::new(bytes, &opening), Vec::new()))),
                    rows,
                ));
            }
            let file = ArrayFile::of_any_type(bytes, &opening)?;
            let (count, width) = (file.header.rows, file.header.width());
            if width > 1 {
                return Err(Error::data(format!(
                    "this array has {width} values a row, not a label"
                ))
                .remedy("give one label for each row; for one-hot rows, save argmax(axis=1)"));
            }
            Ok((LabelSource::Array(Box::new((file, ArrayChunk::default(), 0))), count))
        };
        let (source, count) = open().map_err(|error| error.in_file(input))?;
        let labels = Self { source, input: input.clone(), data: data.to_string(), rows, read: 0 };
        if count == rows { Ok(labels) } else { Err(labels.miscount(&count.to_string())) }
    }

    fn miscount(&self, count: &str) -> Error {
        miscount(count, &self.data, self.rows).in_file(&self.input)
    }

    fn next(&mut self, out: &mut String) -> Result<bool> {
        match &mut self.source {
            LabelSource::Array(array) => {
                let (file, chunk, given) = &mut **array;
                if *given == chunk.len() {
                    *given = 0;
                    if !file.read(chunk)? {
                        return Ok(false);
                    }
                }
                // A label is spelled as it would be in Python, or in a file of text.
                match (chunk.spell(*given, 0).as_str(), file.header.element.is_bool()) {
                    ("0", true) => out.push_str("False"),
                    (_, true) => out.push_str("True"),
                    (label, false) => out.extend(label.replace('\n', " ").nfc()),
                }
                *given += 1;
            }
            LabelSource::Text(text) => loop {
                let (lines, line) = &mut **text;
                let Some(read) = lines.next()? else { return Ok(false) };
                read.clone_into(line);
                lines.charset.decode(line);
                let line = str::from_utf8(line).map_err(|_| not_utf8(lines.number()))?.trim();
                if !line.is_empty() {
                    break if line.is_ascii() {
                        out.push_str(line)
                    } else {
                        out.extend(line.nfc())
                    };
                }
            },
            LabelSource::Spool(..) => return Ok(false),
        }
        out.push('\n');
        Ok(true)
    }

    /// Overwrites `out` with the labels of a block of `rows` rows.
    pub fn read(&mut self, block: u64, rows: usize, out: &mut String) -> Result<()> {
        out.clear();
        if let LabelSource::Spool(file, starts) = &mut self.source {
            let (start, end) = (starts[block as usize], starts[block as usize + 1]);
            let read = file.seek(SeekFrom::Start(start));
            return read
                .and_then(|_| file.take(end - start).read_to_string(out))
                .map(drop)
                .map_err(spool_error);
        }
        for _ in 0..rows {
            if !self.next(out).map_err(|error| error.in_file(&self.input))? {
                return Err(self.miscount(&self.read.to_string()));
            }
            self.read += 1;
        }
        let done = self.read == self.rows;
        if done && self.next(&mut String::new()).map_err(|error| error.in_file(&self.input))? {
            return Err(self.miscount(&format!("more than {}", self.rows)));
        }
        Ok(())
    }

    /// Reads all the labels now, so that blocks of `block_rows` can be asked for in any order.
    pub fn spool(&mut self, block_rows: usize) -> Result<()> {
        let (mut file, mut starts) = (SpooledTempFile::new(SPOOL_IN_MEMORY), vec![0]);
        let (mut text, mut end) = (String::new(), 0);
        while self.read < self.rows {
            self.read(0, (self.rows - self.read).min(block_rows as u64) as usize, &mut text)?;
            file.write_all(text.as_bytes()).map_err(spool_error)?;
            end += text.len() as u64;
            starts.push(end);
        }
        self.source = LabelSource::Spool(file, starts);
        Ok(())
    }
}

/// The error for a file of `count` labels, whose data has another number of rows.
pub(crate) fn miscount(count: &str, data: impl std::fmt::Display, rows: u64) -> Error {
    Error::data(format!("it has {count} labels, but {data} has {rows} rows"))
        .remedy("give the labels that belong to this data, one for each row and no header")
}

fn spool_error(error: io::Error) -> Error {
    Error::io("keep a temporary copy of the labels", &error)
        .remedy("point TMPDIR at a folder with room for them")
}
