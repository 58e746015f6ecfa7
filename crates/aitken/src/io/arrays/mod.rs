//! Dense arrays, as IDX or `.npy`, in chunks of rows with their labels.

mod header;
mod labels;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

pub(crate) use header::{Header, is_array, npy_header};
use labels::Labels;
pub(crate) use labels::miscount;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::io::blocks::{BLOCK_BYTES, BLOCK_RECORDS, BlockOrder};
use crate::io::input::{Bytes, unreadable};
use crate::io::interleaver::Opening;
use crate::io::recording::Stream;
use crate::model::error::{Error, Result};

/// Rows as raw bytes from the file. Any thread can decode them.
#[derive(Default)]
pub(crate) struct ArrayChunk {
    header: Option<Arc<Header>>,
    bytes: Vec<u8>,
    labels: String,
    rows: usize,
    /// The number of its first row in the file, from 0.
    first: u64,
}

impl ArrayChunk {
    pub fn len(&self) -> usize {
        self.rows
    }

    fn row(&self, row: usize) -> (&Header, &[u8]) {
        let header = self.header.as_deref().expect("a chunk with rows has been read");
        (header, &self.bytes[row * header.row_bytes()..][..header.row_bytes()])
    }

    /// Writes a row's values, less `origins`, to `out`. They may be NaN or infinite.
    pub fn decode(&self, row: usize, origins: &[f64], out: &mut [f32]) {
        let (header, bytes) = self.row(row);
        header.element.decode(bytes, origins, out);
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.header.as_ref().map_or(0, |header| header.width())
    }

    /// One value, as text.
    pub fn spell(&self, row: usize, column: usize) -> String {
        let (Header { element, .. }, bytes) = self.row(row);
        element.spell(&bytes[column * element.size..][..element.size])
    }

    /// Each row's label; none if the input has no file of labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.split_terminator('\n')
    }

    /// The raw bytes of the rows, and their labels as lines.
    pub(crate) fn contents(&self) -> (&[u8], &str) {
        let length = self.header.as_ref().map_or(0, |header| self.rows * header.row_bytes());
        (&self.bytes[..length], &self.labels)
    }

    pub(crate) fn digest(&self, seed: u64) -> u64 {
        let (bytes, labels) = self.contents();
        xxh3_64_with_seed(bytes, xxh3_64_with_seed(labels.as_bytes(), seed))
    }

    /// The number of rows that precede one of the chunk's in its file.
    pub fn rows_before(&self, row: usize) -> u64 {
        self.first + row as u64
    }

    /// Adds a row's number, counted from 1, to an error.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        error.at_row(self.rows_before(row) + 1)
    }
}

pub(crate) struct ArrayFile {
    header: Arc<Header>,
    opening: Opening,
    /// The input stream, or `None` if the file is read by offset.
    stream: Option<Stream>,
    labels: Option<Labels>,
    blocks: BlockOrder,
    block_rows: usize,
    /// When streaming: the number of rows returned so far, and the first bytes of the next row.
    given: u64,
    rest: Vec<u8>,
}

impl ArrayFile {
    /// Opens an array of numbers, with the labels that its input names. With the opening's seed,
    /// the chunks of an uncompressed file come from all over it.
    pub fn open(bytes: Bytes, opening: &Opening) -> Result<Self> {
        let mut file = Self::of_any_type(bytes, opening)?;
        if file.header.element.is_text() {
            return Err(Error::data("this array holds text, not numbers")
                .remedy("give the features as the data, and the labels with --labels"));
        }
        if let Some(input) = opening.input.labels() {
            let labels = file.labels.insert(Labels::open(input, &opening.input, file.header.rows)?);
            if file.stream.is_none() && opening.seed.is_some() {
                labels.spool(file.block_rows)?;
            }
        }
        Ok(file)
    }

    /// Opens an array of numbers or of text, without any labels.
    pub fn of_any_type(mut bytes: Bytes, opening: &Opening) -> Result<Self> {
        let header = Header::read(&mut bytes.stream)?;
        let size = opening.input.size().filter(|_| !bytes.compressed);
        match size {
            Some(size) => header.check_size(size)?,
            None if header.fortran => {
                return Err(Error::data("an array in Fortran order cannot be read as a stream")
                    .remedy("give an uncompressed file, or save numpy.ascontiguousarray of it"));
            }
            None => {}
        }
        let seed = size.and(opening.seed);
        let block_rows = (opening.block_bytes / header.row_bytes()).clamp(1, BLOCK_RECORDS);
        // Each column of a Fortran block takes a read of its own, which must not be tiny.
        let block_rows = if header.fortran { block_rows.max(128) } else { block_rows };
        Ok(Self {
            stream: (seed.is_none() && !header.fortran).then_some(bytes.stream),
            blocks: BlockOrder::new(header.rows.div_ceil(block_rows as u64), seed)
                .share(opening.input.share),
            header: Arc::new(header),
            opening: opening.clone(),
            labels: None,
            block_rows,
            given: 0,
            rest: Vec::new(),
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Overwrites the chunk with the next rows, if there are any.
    pub fn read(&mut self, chunk: &mut ArrayChunk) -> Result<bool> {
        self.read_block(chunk).map_err(|error| error.in_file(&self.opening.input))
    }

    fn read_block(&mut self, chunk: &mut ArrayChunk) -> Result<bool> {
        (chunk.header, chunk.rows) = (Some(self.header.clone()), 0);
        let (header, block) = (self.header.clone(), self.blocks.next());
        let first = block.map_or(header.rows, |block| block * self.block_rows as u64);
        chunk.first = if self.stream.is_some() { self.given } else { first };
        let mut rows = (header.rows - chunk.first).min(self.block_rows as u64) as usize;
        if self.stream.is_some() {
            rows = self.read_stream(rows, &mut chunk.bytes)?;
        } else {
            if header.fortran {
                self.gather(first, rows, &mut chunk.bytes)?;
            } else {
                chunk.bytes.resize(rows * header.row_bytes(), 0);
                let offset = header.offset + first * header.row_bytes() as u64;
                self.opening.input.positional()?.read(offset, &mut chunk.bytes)?;
            }
            self.opening.count.add(chunk.bytes.len() as u64);
        }
        match &mut self.labels {
            Some(labels) if rows > 0 => labels.read(block.unwrap_or(0), rows, &mut chunk.labels)?,
            _ => chunk.labels.clear(),
        }
        chunk.rows = rows;
        Ok(rows > 0)
    }

    /// Overwrites `out` with `most` rows, or from a pipe with those that have arrived, and returns
    /// their number.
    fn read_stream(&mut self, most: usize, out: &mut Vec<u8>) -> Result<usize> {
        let (row_bytes, Some(stream)) = (self.header.row_bytes(), &mut self.stream) else {
            return Ok(0);
        };
        let least = if self.opening.input.is_repeatable() { most } else { 1 };
        let mut have = self.rest.len();
        // At the end, one more byte shows surplus data, and makes a decompressor check its sum.
        while have < (least.min(most) * row_bytes).max(1) {
            // The buffer grows with the data, so a header alone cannot cause a huge allocation.
            out.resize((most * row_bytes).clamp(1, 2 * have + BLOCK_BYTES).max(have), 0);
            match stream.read(&mut out[have..]) {
                Ok(0) if most == 0 => return Ok(0),
                Ok(count) if count == 0 || most == 0 => {
                    return Err(self.header.wrong_length(most > 0));
                }
                Ok(count) => have += count,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(&error)),
            }
        }
        let rows = have / row_bytes;
        out[..self.rest.len()].copy_from_slice(&self.rest);
        self.rest = out[rows * row_bytes..have].to_vec();
        out.truncate(rows * row_bytes);
        self.given += rows as u64;
        Ok(rows)
    }

    /// Puts together rows of an array whose first index varies fastest.
    fn gather(&self, first: u64, rows: usize, out: &mut Vec<u8>) -> Result<()> {
        let (header, file) = (&*self.header, self.opening.input.positional()?);
        let (size, width) = (header.element.size, header.width());
        let mut column = vec![0; rows * size];
        out.resize(rows * width * size, 0);
        for stored in 0..width {
            let at = (stored as u64 * header.rows + first) * size as u64;
            file.read(header.offset + at, &mut column)?;
            let digits = |(place, rest), &count| (place * count + rest % count, rest / count);
            let (place, _) = header.shape.iter().fold((0, stored), digits);
            for (row, value) in column.chunks_exact(size).enumerate() {
                out[(row * width + place) * size..][..size].copy_from_slice(value);
            }
        }
        Ok(())
    }
}
