//! Dense arrays, as IDX or `.npy`, in chunks of rows with their labels.

mod header;
mod labels;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

pub(crate) use header::{Header, is_array};
use labels::Labels;

use super::Opening;
use super::blocks::{BLOCK_RECORDS, BlockOrder};
use super::input::{Bytes, Stream, unreadable};
use crate::error::{Error, Result};

/// Rows as they lie in the file. Any thread can decode them.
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

    /// One value, as text.
    pub fn spell(&self, row: usize, column: usize) -> String {
        let (Header { element, .. }, bytes) = self.row(row);
        element.spell(&bytes[column * element.size..][..element.size])
    }

    /// Each row's label; none if the input has no file of labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.split_terminator('\n')
    }

    /// Gives an error the number of a row, from 1.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        error.at_row(self.first + row as u64 + 1)
    }
}

pub(crate) struct ArrayFile {
    header: Arc<Header>,
    opening: Opening,
    /// Absent where the file is read by position.
    stream: Option<Stream>,
    labels: Option<Labels>,
    blocks: BlockOrder,
    block_rows: usize,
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

    fn of_any_type(mut bytes: Bytes, opening: &Opening) -> Result<Self> {
        let header = Header::read(&mut bytes.stream)?;
        let size = opening.input.size().filter(|_| !bytes.compressed);
        let claimed = u128::from(header.rows) * header.row_bytes() as u128;
        match size.map(|size| u128::from(size.saturating_sub(header.offset))) {
            Some(held) if held != claimed => return Err(wrong_length(&header, held < claimed)),
            None if header.fortran => {
                return Err(Error::data("an array in Fortran order cannot be read as a stream")
                    .remedy("give an uncompressed file, or save numpy.ascontiguousarray of it"));
            }
            _ => {}
        }
        let seed = size.and(opening.seed);
        let block_rows = (opening.block_bytes / header.row_bytes()).clamp(1, BLOCK_RECORDS);
        // Each column of a Fortran block takes a read of its own, which must not be tiny.
        let block_rows = if header.fortran { block_rows.max(128) } else { block_rows };
        Ok(Self {
            stream: (seed.is_none() && !header.fortran).then_some(bytes.stream),
            blocks: BlockOrder::new(header.rows.div_ceil(block_rows as u64), seed),
            header: Arc::new(header),
            opening: opening.clone(),
            labels: None,
            block_rows,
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
        let (header, block) = (&*self.header, self.blocks.next());
        let first = block.map_or(header.rows, |block| block * self.block_rows as u64);
        let rows = (header.rows - first).min(self.block_rows as u64) as usize;
        let length = rows * header.row_bytes();
        (chunk.header, chunk.first, chunk.rows) = (Some(self.header.clone()), first, 0);
        match &mut self.stream {
            // At the end, one more byte shows surplus data, and makes a decompressor check its sum.
            Some(stream) => {
                chunk.bytes.clear();
                let read = stream.take(length.max(1) as u64).read_to_end(&mut chunk.bytes);
                if read.map_err(|error| unreadable(&error))? != length {
                    return Err(wrong_length(header, length > 0));
                }
            }
            None if header.fortran => self.gather(first, rows, &mut chunk.bytes)?,
            None => {
                chunk.bytes.resize(length, 0);
                let offset = header.offset + first * header.row_bytes() as u64;
                self.opening.input.positional()?.read(offset, &mut chunk.bytes)?;
            }
        }
        if self.stream.is_none() {
            self.opening.count.add(length as u64);
        }
        match (&mut self.labels, block) {
            (Some(labels), Some(block)) => labels.read(block, rows, &mut chunk.labels)?,
            _ => chunk.labels.clear(),
        }
        chunk.rows = rows;
        Ok(rows > 0)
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

fn wrong_length(header: &Header, short: bool) -> Error {
    let claim = format!("{} rows of {} bytes", header.rows, header.row_bytes());
    match short {
        true => Error::data(format!("the file is cut short: its header claims {claim}"))
            .remedy("copy or write the file again"),
        false => {
            Error::data(format!("the file holds more than the {claim} that its header claims"))
                .remedy("give one array in each file")
        }
    }
}
