//! Decodes some rows of a row group in batches, with one page of each column in memory at a time.
//!
//! A column's pages can only be decoded in order. So that several threads can work on one row group,
//! its columns are divided into lanes, and the threads start with different lanes. A thread that
//! needs a later batch of a lane decodes the earlier ones too, and leaves them for their owners.

use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};

use super::bytes::{damaged, guarded};
use super::file::ParquetFile;
use super::stretch::{Stretch, within};
use crate::io::arrow::Batch;
use crate::io::nested::ListWidths;
use crate::model::error::{Error, Result};
use crate::model::records::block::Records;

/// A batch has about this many values or bytes at most, so that it stays in a core's cache.
const BATCH_VALUES: u128 = 1 << 15;
const BATCH_BYTES: u128 = 512 << 10;

/// There are at most this many parser threads. Even two share the work more evenly with many lanes.
const MAX_LANES: usize = 8;

pub(crate) struct Decoder {
    file: Arc<ParquetFile>,
    stretch: Stretch,
    batch_rows: usize,
    lanes: Vec<Mutex<Lane>>,
}

/// Some neighbouring fields, which are decoded together.
#[derive(Default)]
struct Lane {
    fields: Vec<usize>,
    /// The library's reader, from the first batch on.
    reader: Option<ParquetRecordBatchReader>,
    /// The number of batches that have been decoded, and those that nobody has taken yet.
    decoded: usize,
    waiting: HashMap<usize, Batch>,
    /// The error of the first batch that could not be decoded, which all later ones get too.
    failure: Option<Error>,
}

impl Decoder {
    /// A decoder whose batches have at most `most_rows` rows. It reads nothing yet.
    pub fn new(file: &Arc<ParquetFile>, stretch: Stretch, most_rows: usize) -> Self {
        let (stored, footer) = (file.metadata.parquet_schema(), file.metadata.metadata());
        let footer = footer.row_group(stretch.group);
        let (mut values, mut bytes) = (1, 1);
        for (leaf, chunk) in footer.columns().iter().enumerate() {
            if file.fields.binary_search(&stored.get_column_root_idx(leaf)).is_ok() {
                values += u128::from(chunk.num_values().unsigned_abs());
                bytes += u128::from(chunk.uncompressed_size().unsigned_abs());
            }
        }
        let rows = u128::from(footer.num_rows().unsigned_abs());
        let fitting = (BATCH_VALUES * rows / values).min(BATCH_BYTES * rows / bytes);
        let lanes = file.fields.chunks(file.fields.len().div_ceil(MAX_LANES).max(1));
        let lane = |fields: &[usize]| Lane { fields: fields.to_vec(), ..Lane::default() }.into();
        let batch_rows = fitting.clamp(1, most_rows as u128) as usize;
        Self { file: file.clone(), stretch, batch_rows, lanes: lanes.map(lane).collect() }
    }

    /// All columns of a file's first rows: `most_rows` of them, or as many as fill `most_bytes`.
    pub fn first_rows(
        file: ParquetFile,
        most_rows: usize,
        most_bytes: usize,
        label_list: Option<&str>,
    ) -> Result<Vec<Records>> {
        let (file, mut batches, mut numbers) = (Arc::new(file), Vec::new(), Vec::new());
        let (mut bytes, first) = (0, 0..most_rows);
        'groups: for stretch in
            within(file.groups(), file.bytes.input.selection.as_deref(), vec![first])
        {
            let decoder = Self::new(&file, stretch, most_rows);
            for index in 0..decoder.batches() {
                let batch = decoder.arrays(index)?;
                let sizes = batch.iter().map(|array| array.to_data().get_slice_memory_size());
                bytes += sizes.flatten().sum::<usize>();
                batches.push(batch);
                numbers.push(decoder.numbers(index).collect());
                if bytes >= most_bytes {
                    break 'groups;
                }
            }
        }
        let mut file = Arc::into_inner(file).expect("the decoders have been dropped");
        guarded(|| {
            file.choose_all(
                &batches,
                &ListWidths::from_iter(label_list.map(|name| (name.to_owned(), 0))),
            )?;
            let records = |(batch, numbers)| file.records(batch, numbers, true);
            Ok(batches.into_iter().zip(numbers).map(records).collect())
        })
    }

    pub fn batches(&self) -> usize {
        self.stretch.rows().div_ceil(self.batch_rows)
    }

    /// The records of a batch, and any kept cells of each. A batch can be asked for once, by any thread.
    pub fn decode(&self, index: usize) -> Result<(Records, Vec<Vec<String>>)> {
        let batch = self.arrays(index)?;
        guarded(|| {
            self.file.warn_of_long_lists(&batch);
            let numbers = Vec::from_iter(self.numbers(index));
            let kept = self.file.kept_cells(&batch, numbers.len())?;
            Ok((self.file.records(batch, numbers, false), kept))
        })
    }

    /// The numbers that a batch's rows have in their file.
    fn numbers(&self, index: usize) -> impl Iterator<Item = usize> {
        self.stretch
            .ranges
            .iter()
            .cloned()
            .flatten()
            .skip(index * self.batch_rows)
            .take(self.batch_rows)
    }

    fn arrays(&self, index: usize) -> Result<Batch> {
        let count = self.lanes.len();
        let mut parts = vec![Ok(Batch::new()); count];
        // A lane is busy for long when it starts its pages, so the free ones come first.
        let mut busy = Vec::new();
        for at in (index..index + count).map(|turn| turn % count) {
            match self.lanes[at].try_lock() {
                Ok(mut lane) => parts[at] = self.take(&mut lane, index),
                Err(_) => busy.push(at),
            }
        }
        for at in busy {
            let mut lane = self.lanes[at].lock().unwrap_or_else(PoisonError::into_inner);
            parts[at] = self.take(&mut lane, index);
        }
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn take(&self, lane: &mut Lane, index: usize) -> Result<Batch> {
        while lane.decoded <= index && lane.failure.is_none() {
            match guarded(|| self.next_batch(lane)) {
                Ok(batch) => {
                    lane.waiting.insert(lane.decoded, batch);
                    lane.decoded += 1;
                }
                Err(error) => lane.failure = Some(error),
            }
        }
        let failure = || lane.failure.clone().expect("each batch is asked for once");
        lane.waiting.remove(&index).ok_or_else(failure)
    }

    fn next_batch(&self, lane: &mut Lane) -> Result<Batch> {
        let reader = match &mut lane.reader {
            Some(reader) => reader,
            None => lane.reader.insert(self.reader(&lane.fields).map_err(damaged)?),
        };
        let rows = self.batch_rows.min(self.stretch.rows() - lane.decoded * self.batch_rows);
        match reader.next().transpose().map_err(damaged)? {
            Some(batch) if batch.num_rows() == rows && batch.num_columns() == lane.fields.len() => {
                Ok(batch.into_parts().1)
            }
            _ => Err(damaged("a row group does not have the rows that the footer claims")),
        }
    }

    fn reader(&self, fields: &[usize]) -> parquet::errors::Result<ParquetRecordBatchReader> {
        let ParquetFile { bytes, metadata, .. } = &*self.file;
        let groups = self.file.groups();
        let at = groups.partition_point(|own| own.group < self.stretch.group);
        let all = &groups[at].ranges[0];
        let ranges =
            self.stretch.ranges.iter().map(|own| own.start - all.start..own.end - all.start);
        ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), fields.to_vec()))
            .with_row_groups(vec![self.stretch.group])
            .with_row_selection(RowSelection::from_consecutive_ranges(ranges, all.len()))
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .with_batch_size(self.batch_rows)
            .build()
    }
}
