//! Names the files that users give to a CRF, but that do not have one token a line.

use super::outline::Outline;
use super::sample::Sample;
use crate::model::error::{Error, Result};
use crate::model::exchange::text_model_tool;

pub(super) const ONE_A_LINE: &str = "give one token a line, and a blank line after each sentence";

/// Fewer lines than this cannot show that their number of words varies as that of sentences does.
const ENOUGH_LINES: usize = 5;

/// Refuses a file that is in a known format of another kind.
pub(super) fn check_format(sample: &Sample) -> Result<()> {
    let lines: Vec<_> = sample.paragraphs.iter().flatten().map(String::as_str).collect();
    let Some(first) = lines.first().map(|line| line.trim_start()) else { return Ok(()) };
    let format = if lines.iter().any(|line| is_brat_span(line)) && has_brat_id(first) {
        "brat's standoff annotations, which hold offsets into a text and no tokens"
    } else if first.starts_with("<?xml") {
        "XML, which a CRF does not read"
    } else if let Some(tool) = text_model_tool(lines.join("\n").as_bytes()) {
        let error = Error::data(format!("this is a model of {}, and not data", tool.name()));
        return Err(error.at_line(sample.first).remedy(ONE_A_LINE));
    } else {
        return Ok(());
    };
    let error = Error::data(format!("this file holds {format}")).at_line(sample.first);
    Err(error.remedy(format!("convert it to columns: {ONE_A_LINE}")))
}

/// Whether a line starts with an ID such as `T1` or `R12`, and a tab.
fn has_brat_id(line: &str) -> bool {
    let id = line.split_once('\t').map_or("", |(id, _)| id);
    let number = id.strip_prefix(['T', 'R', 'E', 'A', 'M', 'N', '#']);
    id == "*" || number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether a line is one such as `T1<tab>PER 0 11<tab>Ada Lovelace`.
fn is_brat_span(line: &str) -> bool {
    let span = line.split('\t').nth(1).unwrap_or_default();
    let offsets: Vec<_> = span.split([' ', ';']).skip(1).collect();
    line.starts_with('T')
        && has_brat_id(line)
        && offsets.len() >= 2
        && offsets.iter().all(|offset| offset.parse::<u64>().is_ok())
}

/// Refuses lines that have all kinds of numbers of words, as sentences do.
pub(super) fn check_columns(outline: &Outline) -> Result<()> {
    let lines = outline.sentences.iter().map(Vec::len).sum::<usize>();
    if lines < ENOUGH_LINES || 3 * outline.agreeing > lines {
        return Ok(());
    }
    Err(Error::data("the lines have no common number of columns, so this looks like running text")
        .remedy(format!(
            "{ONE_A_LINE}, or --format segmented for lines of words{}",
            super::columns::ROWS_HINT
        )))
}

pub(super) fn json_in_place_of_lines() -> Error {
    Error::usage("this is JSON or Parquet, and --format says otherwise")
        .remedy("leave --format out")
}

pub(super) fn no_tokens() -> Error {
    Error::data("there are no tokens in it").remedy(ONE_A_LINE)
}
