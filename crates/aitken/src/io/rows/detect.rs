//! Detects the format of rows from the first lines of training data.

use super::{libsvm, vw};
use crate::io::breaks::{Breaks, records};
use crate::model::error::{Error, Result};
use crate::model::options::RowFormat;
use crate::model::records::numbers::exact;

/// Refuses data whose first line is not text.
pub(crate) fn refuse_binary(line: &[u8]) -> Result<()> {
    if line.contains(&0) {
        return Err(Error::data("this is neither text nor an IDX or .npy array").remedy(
            "save a spreadsheet or Parquet as CSV; for UTF-16 with no byte-order mark, give --encoding utf-16le",
        ));
    }
    Ok(())
}

/// Detects LIBSVM or Vowpal Wabbit format, if most of these lines are in one of them.
pub(crate) fn sparse_format(text: &[u8]) -> Result<Option<RowFormat>> {
    let lines =
        records(text, Breaks::Lines).take(1000).map(|line| String::from_utf8_lossy(&text[line]));
    let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
    lines.first().map_or(Ok(()), |line| refuse_binary(line.as_bytes()))?;
    let count = |fits: fn(&str) -> bool| lines.iter().filter(|line| fits(line)).count();
    if 2 * count(|line| line.starts_with("{\"") && line.trim_end().ends_with('}')) > lines.len() {
        return Err(Error::data("these are JSON lines").remedy("convert them to CSV"));
    }
    let pairs = count(libsvm::fits);
    let bare = count(|line| exact(line.trim().as_bytes()).is_some());
    Ok(match () {
        _ if 2 * count(vw::fits) > lines.len() => Some(RowFormat::Vw),
        _ if pairs > 0 && 2 * (pairs + bare) > lines.len() => Some(RowFormat::Libsvm),
        _ => None,
    })
}
