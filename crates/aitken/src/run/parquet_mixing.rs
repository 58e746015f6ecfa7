//! Decides whether the rows of Parquet files are copied to a temporary file, so that they can be
//! mixed in short blocks as those of a CSV file are.
//!
//! Without a copy, only whole row groups change places. That is enough if the rows fit in the
//! shuffle buffer, or are shuffled already. Unlike a stream, a file can be tested all over.

use std::ops::Range;
use std::sync::Arc;

use super::mixing::{FIELD_BYTES, Mixing};
use super::row_order::Anova;
use crate::io::blocks::BLOCK_RECORDS;
use crate::io::input::Input;
use crate::io::interleaver::Opening;
use crate::io::rows::parquet::copy::DecodedCopy;
use crate::io::rows::parquet::reader::{ParquetReader, count_rows};
use crate::io::rows::parquet::rows::BatchConverter;
use crate::io::seekable::is_parquet_file;
use crate::io::spool::temporary_room;
use crate::learn::shuffle::buffer_bytes;
use crate::learn::threads::thread_count;
use crate::model::error::Result;
use crate::model::options::Share;
use crate::model::records::convert::RowConverter;
use crate::model::records::rows::Rows;

/// The order is tested on this many blocks, and on the last. Each costs a page of every column.
const TESTED_BLOCKS: usize = 24;

/// Steps of this share of the rows spread evenly, and fall in step with no size of part.
const GOLDEN_STEP: f64 = 0.618_033_988_749_895;

/// A thread of the copy has about this many bytes of blocks in hand. More threads than these would
/// only wait for the one that writes.
const THREAD_BYTES: usize = 2 << 20;
const MAX_THREADS: usize = 8;

impl Mixing<'_> {
    /// The copy to read in place of the inputs, if they are all Parquet and need one.
    pub fn copy_of_parquet(&mut self, inputs: &[Input]) -> Result<Option<DecodedCopy>> {
        let settings = self.settings;
        let is_mixed = settings.shuffle_seed().is_some() && !settings.is_cached();
        let Some(linear) = self.linear.filter(|_| is_mixed && inputs.iter().all(is_parquet_file))
        else {
            return Ok(None);
        };
        let count = |input| count_rows(input).map_err(|error| error.in_file(input));
        let counts = inputs.iter().map(count).collect::<Result<Vec<_>>>()?;
        let share = |input: &Input| input.share.map_or(1.0, |[from, to]| to - from);
        let rows: f64 = inputs.iter().zip(&counts).map(|(own, &n)| share(own) * n as f64).sum();
        let row_bytes = FIELD_BYTES * (linear.schema.columns.len() + 2) as f64;
        let schema = linear.schema.spelled(inputs[0].spelling());
        let converter = Arc::new(RowConverter::new(&schema, true, settings.normalize));
        if rows * row_bytes <= buffer_bytes(settings) as f64
            || are_shuffled(inputs, &counts, &converter)?
        {
            return Ok(None);
        }
        let affordable = (settings.memory_for(Share::Parsing) / THREAD_BYTES).clamp(1, MAX_THREADS);
        let limits = (thread_count(settings.threads).min(affordable), temporary_room());
        let copy = DecodedCopy::write(inputs, converter, limits, &mut || self.on_read())?;
        Ok(copy.inspect_err(|reason| self.warn_of_no_room(&inputs[0], reason)).ok())
    }
}

/// Whether blocks from all over the files seem alike. `counts` has the rows of each file.
fn are_shuffled(inputs: &[Input], counts: &[usize], converter: &Arc<RowConverter>) -> Result<bool> {
    let (mut test, mut rows) = (Anova::default(), Rows::default());
    let batch_converter = BatchConverter::new(converter.clone());
    let total: f64 = counts.iter().map(|&count| count as f64).sum();
    let shares = (0..TESTED_BLOCKS).map(|step| (step as f64 * GOLDEN_STEP).fract());
    let places: Vec<_> = shares.map(|share| share * total).chain([total - 1.0]).collect();
    let mut start = 0.0;
    for (input, &count) in inputs.iter().zip(counts) {
        let own = start..start + count as f64;
        let inside = places.iter().filter(|place| own.contains(place));
        let blocks = blocks_at(inside.map(|place| (place - start) as usize), count);
        start = own.end;
        if blocks.is_empty() {
            continue;
        }
        let add_blocks = || {
            let opening = Opening::of(&input.whole().without_warnings());
            for batch in ParquetReader::open(&opening, converter, BLOCK_RECORDS)?.only(blocks) {
                rows.clear(converter.syntax.schema.width());
                batch_converter.convert(&batch.decode()?, &mut rows)?;
                test.add(&rows);
            }
            Ok(())
        };
        Result::map_err(add_blocks(), |error| error.in_file(input))?;
    }
    Ok(test.finds_no_order())
}

/// The distinct blocks that hold these rows, in a file of `count` rows.
fn blocks_at(rows: impl Iterator<Item = usize>, count: usize) -> Vec<Range<usize>> {
    let mut starts: Vec<_> = rows.map(|row| row - row % BLOCK_RECORDS).collect();
    starts.sort_unstable();
    starts.dedup();
    starts.into_iter().map(|start| start..count.min(start.saturating_add(BLOCK_RECORDS))).collect()
}
