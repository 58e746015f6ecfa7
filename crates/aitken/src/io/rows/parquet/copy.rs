//! A temporary copy of the decoded rows of Parquet files, in blocks that can be read in any order.
//!
//! The pages of a Parquet file are compressed, and hold up to a hundred thousand rows each. Reading
//! short blocks from all over the file itself would decompress each page hundreds of times.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use super::reader::{EncodedBatch, ParquetReader};
use crate::io::blocks::BLOCK_RECORDS;
use crate::io::input::{Input, Positional};
use crate::io::interleaver::Opening;
use crate::io::pipeline::in_order;
use crate::model::error::{Error, Result};
use crate::model::records::block::{Cells, Records, Values};
use crate::model::records::convert::RowConverter;

/// The kinds of cells in a block. Each column starts with one of these, as a word.
const NUMBERS: u64 = 0;
const TIMES: u64 = 1;
const TEXTS: u64 = 2;

/// Blocks are written this many bytes at a time.
const WRITE_BYTES: usize = 1 << 20;

pub(crate) struct DecodedCopy {
    file: Positional<'static>,
    blocks: Vec<Block>,
}

struct Block {
    /// The index of the input that the rows are from, and the names of their columns.
    input: usize,
    names: Arc<[String]>,
    bytes: Range<u64>,
}

/// One batch on its way from its Parquet file to the copy.
#[derive(Default)]
struct Job {
    input: usize,
    batch: Option<EncodedBatch>,
    /// The names of the columns, once the batch has been decoded into `words`.
    names: Option<Result<Arc<[String]>>>,
    words: Vec<u64>,
}

impl Job {
    fn decode(&mut self) {
        let records = self.batch.take().map(EncodedBatch::decode);
        self.names = records.map(|records| Ok(pack(&records?, &mut self.words)));
    }
}

impl DecodedCopy {
    /// Copies the columns that a model reads. The inner error says why the temporary folder cannot
    /// take the copy. `on_block` is called after each block, and can end the run.
    pub fn write(
        inputs: &[Input],
        converter: Arc<RowConverter>,
        (threads, room): (usize, u64),
        on_block: &mut dyn FnMut() -> Result<()>,
    ) -> Result<io::Result<Self>> {
        let file = match tempfile::tempfile() {
            Ok(file) => Arc::new(file),
            Err(error) => return Ok(Err(error)),
        };
        let mut out = BufWriter::<&File>::with_capacity(WRITE_BYTES, &file);
        let (mut blocks, mut size, mut refusal) = (Vec::new(), 0, None);
        let consume = |job: &mut Job| {
            let Some(names) = job.names.take() else { return Ok(()) };
            let names = names.map_err(|error| error.in_file(&inputs[job.input]))?;
            let bytes: &[u8] = bytemuck::cast_slice(&job.words);
            let start = size;
            size += bytes.len() as u64;
            let written = match size <= room {
                true => out.write_all(bytes),
                false => Err(io::Error::other(format!("the data is over {} MB", room / 1_000_000))),
            };
            refusal = written.err();
            blocks.push(Block { input: job.input, names, bytes: start..size });
            if refusal.is_some() { Err(Error::interrupted()) } else { on_block() }
        };
        let copied =
            in_order(threads, batches(inputs.to_vec(), converter), || Job::decode, consume);
        if let Some(error) = refusal.or_else(|| out.flush().err()) {
            return Ok(Err(error));
        }
        copied.map(|()| Ok(Self { file: Positional::File(file.clone()), blocks }))
    }

    /// The number of blocks.
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// The index of the input that a block is from.
    pub fn input_of(&self, block: usize) -> usize {
        self.blocks[block].input
    }

    pub fn read(&self, block: usize) -> Result<Records> {
        let Block { names, bytes, .. } = &self.blocks[block];
        let mut words = vec![0_u64; (bytes.end - bytes.start) as usize / size_of::<u64>()];
        self.file.read(bytes.start, bytemuck::cast_slice_mut(&mut words))?;
        let changed = || Error::data("its temporary copy has changed").remedy("run this again");
        unpack(&words, names).ok_or_else(changed)
    }
}

/// A producer that gives each job the next batch of the inputs.
fn batches(
    inputs: Vec<Input>,
    converter: Arc<RowConverter>,
) -> impl FnMut(&mut Job) -> Result<bool> {
    let (mut inputs, mut current) = (inputs.into_iter().enumerate(), None::<(_, ParquetReader)>);
    move |job| {
        loop {
            if let Some((index, reader)) = &mut current
                && let Some(batch) = reader.next()
            {
                (job.input, job.batch) = (*index, Some(batch));
                return Ok(true);
            }
            let Some((index, input)) = inputs.next() else { return Ok(false) };
            let reader = ParquetReader::open(&Opening::of(&input), &converter, BLOCK_RECORDS);
            current = Some((index, reader.map_err(|error| error.in_file(&input))?));
        }
    }
}

/// Overwrites `words` with the number of rows, their numbers, and each column. Returns the names
/// of the columns.
fn pack(records: &Records, words: &mut Vec<u64>) -> Arc<[String]> {
    let Values::Table(names, columns) = &records.values else {
        unreachable!("Parquet gives tables")
    };
    words.clear();
    words.push(records.len() as u64);
    words.extend(records.numbers.iter().map(|&number| number as u64));
    let mut text = Vec::new();
    for cells in columns {
        if let Cells::Numbers(values) | Cells::Times(values) = cells {
            words.push(if matches!(cells, Cells::Times(_)) { TIMES } else { NUMBERS });
            words.extend_from_slice(bytemuck::cast_slice(values));
            continue;
        }
        words.push(TEXTS);
        text.clear();
        for row in 0..records.len() {
            text.extend_from_slice(cells.spell(row).as_bytes());
            words.push(text.len() as u64);
        }
        let start = words.len();
        words.resize(start + text.len().div_ceil(size_of::<u64>()), 0);
        bytemuck::cast_slice_mut(&mut words[start..])[..text.len()].copy_from_slice(&text);
    }
    names.clone()
}

fn unpack(mut words: &[u64], names: &Arc<[String]>) -> Option<Records> {
    let mut take = |count: usize| words.split_off(..count);
    let indices = |words: &[u64]| Vec::from_iter(words.iter().map(|&word| word as usize));
    let rows = take(1)?[0] as usize;
    let numbers = indices(take(rows)?);
    let column = |_| {
        let (kind, values) = (take(1)?[0], take(rows)?);
        Some(match kind {
            NUMBERS => Cells::Numbers(bytemuck::cast_slice(values).to_vec()),
            TIMES => Cells::Times(bytemuck::cast_slice(values).to_vec()),
            _ => {
                let length = *values.last()? as usize;
                let text: &[u8] = bytemuck::cast_slice(take(length.div_ceil(size_of::<u64>()))?);
                Cells::Texts(str::from_utf8(&text[..length]).ok()?.into(), indices(values))
            }
        })
    };
    let columns = (0..names.len()).map(column).collect::<Option<_>>()?;
    Some(Records { numbers, values: Values::Table(names.clone(), columns), ..Records::default() })
}
