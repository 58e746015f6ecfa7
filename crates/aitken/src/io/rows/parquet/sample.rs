//! The first rows of a list of Parquet files, from which a new model takes the roles of its columns.

use super::{Decoder, ParquetFile};
use crate::io::input::Input;
use crate::model::error::Result;
use crate::model::options::Settings;
use crate::model::records::block::{Records, Values};

/// The sample of a table of very long rows ends at about this many bytes.
const MAX_SAMPLE_BYTES: usize = 16 << 20;

/// The sample is held in several forms at once, so it gets one of this many shares of `--max-memory`.
const SHARES_OF_BOUND: u64 = 16;

/// Up to `count` rows with all their columns, from the first files that have the same ones. The
/// files must have sizes.
pub(crate) fn first_rows(
    inputs: &[Input],
    count: usize,
    settings: &Settings,
    label_list: Option<&str>,
) -> Result<Vec<Records>> {
    let share = |bound: u64| (bound / SHARES_OF_BOUND).min(MAX_SAMPLE_BYTES as u64) as usize;
    let most_bytes = settings.max_memory.map_or(MAX_SAMPLE_BYTES, |size| share(size.0));
    let (mut blocks, mut rows, mut bytes) = (Vec::new(), 0, 0);
    for input in inputs {
        if rows == count || bytes >= most_bytes {
            break;
        }
        let own = ParquetFile::open(input)
            .and_then(|file| {
                Decoder::first_rows(file, count - rows, most_bytes - bytes, label_list)
            })
            .map_err(|error| error.in_file(input))?;
        if blocks.first().zip(own.first()).is_some_and(|(first, own)| names(first) != names(own)) {
            break;
        }
        rows += own.iter().map(Records::len).sum::<usize>();
        bytes += own.iter().map(Records::bytes).sum::<usize>();
        blocks.extend(own);
    }
    Ok(blocks)
}

/// The name of the list that holds the labels, if any. `given` is `--label`.
pub(crate) fn label_list(input: &Input, given: Option<&str>) -> Option<String> {
    ParquetFile::open(input).ok()?.label_list(given)
}

fn names(records: &Records) -> &[String] {
    if let Values::Table(names, _) = &records.values { names } else { &[] }
}

/// The names of a file's columns, from its footer alone. A list shows only its first place.
pub(crate) fn column_names(input: &Input) -> Result<Vec<String>> {
    ParquetFile::open(input)?.column_names()
}
