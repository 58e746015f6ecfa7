//! Detects the format of rows from the first lines of training data.

use std::borrow::Cow;

use super::{libsvm, vw};
use crate::io::breaks::{Breaks, records};
use crate::model::error::{Error, Result};
use crate::model::options::RowFormat;
use crate::model::records::numbers::exact;

/// The format is detected from this many lines.
const SAMPLE_LINES: usize = 1000;

/// Refuses data whose first line is not text.
pub(crate) fn refuse_binary(line: &[u8]) -> Result<()> {
    if line.contains(&0) {
        return Err(Error::data("this is neither text nor an IDX or .npy array").remedy(
            "save a spreadsheet as CSV; for UTF-16 with no byte-order mark, give --encoding utf-16le",
        ));
    }
    Ok(())
}

/// The first lines that are neither blank nor comments.
fn sample(text: &[u8]) -> Vec<Cow<'_, str>> {
    let lines = records(text, Breaks::Lines).take(SAMPLE_LINES);
    let lines = lines.map(|line| String::from_utf8_lossy(&text[line]));
    lines.filter(|line| !line.trim_start().starts_with('#')).collect()
}

/// The format that the user has given, or else any that is detected.
pub(crate) fn format_unless_given(
    given: Option<RowFormat>,
    text: &[u8],
) -> Result<Option<RowFormat>> {
    if given.is_none() {
        return sparse_format(text);
    }
    sample(text).first().map_or(Ok(()), |line| refuse_binary(line.as_bytes()))?;
    Ok(given)
}

/// Detects LIBSVM or Vowpal Wabbit format, if most of these lines are in one of them.
pub(crate) fn sparse_format(text: &[u8]) -> Result<Option<RowFormat>> {
    let lines = sample(text);
    lines.first().map_or(Ok(()), |line| refuse_binary(line.as_bytes()))?;
    let count = |fits: fn(&str) -> bool| lines.iter().filter(|line| fits(line)).count();
    // In both formats, a row that has no features is just its label.
    let bare = count(|line| is_number(line.trim()));
    let prevails = |fits: usize| fits > 0 && 2 * (fits + bare) > lines.len();
    let lacks_space = count(|line| namespace_after_touching_label(line).is_some());
    let is_vw = match count(vw::fits) {
        0 => most_agree(&lines, namespace_after_touching_label),
        fits => prevails(fits + lacks_space),
    };
    if is_vw && !most_agree(&lines, padded_cells) {
        return Ok(Some(RowFormat::Vw));
    } else if prevails(count(libsvm::fits)) {
        return Ok(Some(RowFormat::Libsvm));
    }
    match UNREAD_FORMATS.iter().find(|(fits, ..)| 2 * count(*fits) > lines.len()) {
        Some((_, cause, remedy)) => Err(Error::data(*cause).remedy(*remedy)),
        None => Ok(None),
    }
}

fn is_number(word: &str) -> bool {
    exact(word.as_bytes()).is_some()
}

/// Whether most lines give one and the same value.
fn most_agree<'a, T: PartialEq>(lines: &'a [Cow<str>], of: fn(&'a str) -> Option<T>) -> bool {
    let values: Vec<_> = lines.iter().filter_map(|line| of(line)).collect();
    let usual = values.get(values.len() / 2);
    2 * values.iter().filter(|&value| Some(value) == usual).count() > lines.len()
}

/// The number of cells in a line such as `3 | red | yes`. Vowpal Wabbit text has no use for a
/// second bar that starts no namespace.
fn padded_cells(line: &str) -> Option<usize> {
    let is_padded = |cell: &str| cell.is_empty() || cell.starts_with(' ');
    let has_value = |word: &str| word.starts_with(char::is_alphabetic) && word.contains(':');
    let is_row = line.split('|').skip(1).all(is_padded) && !line.split(' ').any(has_value);
    Some(line.split('|').count()).filter(|&cells| is_row && cells > 2)
}

/// The namespace in a line such as `1|f a b`, which is Vowpal Wabbit text but for a missing space.
fn namespace_after_touching_label(line: &str) -> Option<&str> {
    let (_, body) = line.split_once('|').filter(|(label, _)| is_number(label))?;
    Some(body.split_once(' ')?.0).filter(|_| body.split('|').all(|section| section.contains(' ')))
}

/// Whether a line has a label, and then only words of `parts` parts that end in a number.
fn has_valued_words(line: &str, parts: usize) -> bool {
    let is_clock = |word: &str| word.split(':').all(|part| part.len() == 2 && is_number(part));
    let is_valued = |word: &str| {
        !is_clock(word)
            && word.split(':').count() == parts
            && word.rsplit(':').next().is_some_and(is_number)
    };
    let words = libsvm::first_words(line).skip(1);
    !line.contains([',', ';', '\t']) && words.clone().count() > 1 && words.clone().all(is_valued)
}

/// A test for the lines of a format, the error for it, and the remedy.
type UnreadFormat = (fn(&str) -> bool, &'static str, &'static str);

/// Formats of rows that would otherwise pass for tables with blanks between their cells.
const UNREAD_FORMATS: [UnreadFormat; 2] = [
    (
        |line| has_valued_words(line, 2),
        "these rows are like LIBSVM's, but their features have names and no indices",
        "write ` | ` after each label, which makes them Vowpal Wabbit text",
    ),
    (
        |line| has_valued_words(line, 3) && line.split(' ').next().is_some_and(is_number),
        "these are rows of LIBFFM, with field:index:value",
        "leave the fields out, which makes them LIBSVM rows",
    ),
];
