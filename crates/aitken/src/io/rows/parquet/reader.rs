//! Hands out the batches of a Parquet file, which any thread can then decode.

use std::ops::Range;
use std::sync::Arc;

use super::stretch::{Stretch, within};
use super::{Decoder, ParquetFile};
use crate::io::blocks::BlockOrder;
use crate::io::input::{ByteCount, Input};
use crate::io::interleaver::Opening;
use crate::io::selection::Selection;
use crate::model::error::Result;
use crate::model::records::block::Records;
use crate::model::records::convert::RowConverter;

/// A batch of a narrow table has this many rows, over which its fixed costs are spread.
pub(crate) const BATCH_ROWS: usize = 2048;

/// A file that is read in shares has this many blocks. With more, every share would have to
/// decompress most pages of the file.
const SHARED_BLOCKS: usize = 512;

/// A batch that has yet to be decoded.
pub(crate) struct EncodedBatch {
    decoder: Arc<Decoder>,
    index: usize,
}

impl EncodedBatch {
    pub fn decode(self) -> Result<Records> {
        self.decode_with_kept_cells().map(|(records, _)| records)
    }

    /// The records, and for each of them the cells that the input keeps.
    pub fn decode_with_kept_cells(self) -> Result<(Records, Vec<Vec<String>>)> {
        self.decoder.decode(self.index)
    }
}

pub(crate) struct ParquetReader {
    file: Arc<ParquetFile>,
    selection: Option<Arc<Selection>>,
    /// The stretches that have not been begun, in reverse order.
    waiting: Vec<Stretch>,
    /// The decoder of the stretch being read, and the batches that it has left.
    current: Option<(Arc<Decoder>, Range<usize>)>,
    batch_rows: usize,
    /// The count of bytes read, the bytes of the file, and those that stand for one batch.
    count: ByteCount,
    size: u64,
    batch_bytes: u64,
}

/// The number of rows that are read from a Parquet file that has a size.
pub(crate) fn count_rows(input: &Input) -> Result<usize> {
    ParquetFile::open(input).map(|file| rows_of(&file, input.selection.as_deref()))
}

fn rows_of(file: &ParquetFile, selection: Option<&Selection>) -> usize {
    let all = || file.groups().last().map_or(0, |last| last.ranges[0].end);
    selection.map_or_else(all, |own| own.records.len() as usize)
}

impl ParquetReader {
    /// Opens a file that has a size. With the opening's seed, its row groups come out of order.
    pub fn open(opening: &Opening, converter: &RowConverter, batch_rows: usize) -> Result<Self> {
        let file = ParquetFile::open(&opening.input)?.read_for(converter)?;
        let selection = opening.input.selection.clone();
        let rows = rows_of(&file, selection.as_deref());
        let wanted = match opening.input.share {
            Some(share) => blocks_of_share(rows, share),
            None => std::iter::once(0..rows).collect(),
        };
        let stretches = within(file.groups(), selection.as_deref(), wanted);
        let order = BlockOrder::new(stretches.len() as u64, opening.seed);
        let mut waiting: Vec<_> = order.map(|at| stretches[at as usize].clone()).collect();
        waiting.reverse();
        let (count, size) = (opening.count.clone(), opening.input.size().unwrap_or(0));
        Ok(Self {
            file: file.into(),
            selection,
            waiting,
            current: None,
            batch_rows,
            count,
            size,
            batch_bytes: 0,
        })
    }

    /// Makes it read only these rows of its file. The ranges must not overlap.
    pub fn only(mut self, ranges: Vec<Range<usize>>) -> Self {
        self.waiting = within(self.file.groups(), self.selection.as_deref(), ranges);
        self
    }

    /// Whether it is in the middle of a row group, and so holds a page of each column.
    pub fn is_in_row_group(&self) -> bool {
        self.current.is_some()
    }
}

impl Iterator for ParquetReader {
    type Item = EncodedBatch;

    fn next(&mut self) -> Option<EncodedBatch> {
        let (decoder, mut left) = self.current.take().or_else(|| {
            let stretch = self.waiting.pop()?;
            let share = stretch.rows() as f64 / rows_of(&self.file, None) as f64;
            let decoder = Decoder::new(&self.file, stretch, self.batch_rows);
            let batches = decoder.batches();
            self.batch_bytes = (share * self.size as f64 / batches as f64) as u64;
            Some((Arc::new(decoder), 0..batches))
        })?;
        let index = left.next()?;
        self.count.add(self.batch_bytes);
        self.current = (!left.is_empty()).then(|| (decoder.clone(), left));
        Some(EncodedBatch { decoder, index })
    }
}

/// The rows that a share of a file has. They are blocks from all over it.
fn blocks_of_share(rows: usize, share: [f64; 2]) -> Vec<Range<usize>> {
    let block_rows = rows.div_ceil(SHARED_BLOCKS).max(1);
    let order = BlockOrder::new(rows.div_ceil(block_rows) as u64, Some(rows as u64));
    let starts = order.share(Some(share)).map(|block| block as usize * block_rows);
    starts.map(|start| start..start + block_rows.min(rows - start)).collect()
}
