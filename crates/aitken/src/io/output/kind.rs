//! The kinds of output, and how a file of each kind is recognised.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::origin::Origin;

use crate::io::export::onnx;
use crate::model::exchange::foreign_kind;
use crate::model::file::{is_checkpoint_trailer, is_own_model};

/// A file is recognised by this much of its start.
const START_BYTES: u64 = 64 << 10;

/// What an [`Output`](super::Output) holds, which decides the files that it may replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputKind {
    /// A model or checkpoint of ours. It replaces any model.
    Model,
    /// A model in another tool's format. It replaces any such model, but none of ours.
    Export,
    /// The predictions that are made in training.
    Predictions,
    /// The log of a training run.
    Log,
    /// Text that always starts the same way.
    Text {
        /// What messages call it, such as "report".
        noun: &'static str,
        /// Its first characters.
        start: &'static str,
    },
}

impl OutputKind {
    /// The kind of a model file that has these bytes.
    pub fn of_model(bytes: &[u8]) -> Self {
        if is_own_model(bytes) { Self::Model } else { Self::Export }
    }

    pub(super) fn is_lines(self) -> bool {
        matches!(self, Self::Predictions | Self::Log)
    }

    pub(super) fn may_be_stream(self) -> bool {
        !matches!(self, Self::Model | Self::Export)
    }

    /// Whether an output of this kind may replace a file that starts with these bytes.
    pub(super) fn may_replace(self, start: &[u8], origin: Origin) -> bool {
        let is_export = || foreign_kind(start).is_some() || onnx::is_ours(start);
        match self {
            Self::Model => is_own_model(start) || is_export(),
            Self::Export => is_export(),
            Self::Predictions => {
                let lines = whole_lines(start);
                starts_with_unknown_label(&lines)
                    || (origin != Origin::Foreign && are_predicted_numbers(&lines))
            }
            Self::Log => whole_lines(start).first().is_some_and(|line| is_log_line(line)),
            Self::Text { start: own, .. } => start.starts_with(own.as_bytes()),
        }
    }

    /// Completes "this file ...", for a file that it may not replace.
    pub(super) fn other_file(self) -> String {
        match self {
            Self::Model => "is not a model".into(),
            Self::Export => "is not a model of another tool, or an ONNX export".into(),
            Self::Predictions => "does not look like the predictions of an earlier run".into(),
            Self::Log | Self::Text { .. } => format!("is not an earlier {self}"),
        }
    }
}

impl fmt::Display for OutputKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Model | Self::Export => "model",
            Self::Predictions => "predictions",
            Self::Log => "log",
            Self::Text { noun, .. } => noun,
        })
    }
}

/// What is known of a file that is not empty.
pub(super) struct Found {
    pub start: Vec<u8>,
    pub is_checkpoint: bool,
}

impl Found {
    /// Inspects the file at `path`. Returns `None` if it is missing or empty.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let (mut start, mut end) = (Vec::new(), Vec::new());
        (&mut file).take(START_BYTES).read_to_end(&mut start)?;
        if is_own_model(&start) {
            file.seek(SeekFrom::End(-32))?;
            file.read_to_end(&mut end)?;
        }
        let is_checkpoint = is_checkpoint_trailer(&end);
        Ok((!start.is_empty()).then_some(Self { start, is_checkpoint }))
    }
}

/// The lines that end within these bytes. There are none unless they are UTF-8.
pub(super) fn whole_lines(start: &[u8]) -> Vec<&str> {
    let end = memchr::memrchr(b'\n', start).map_or(0, |last| last + 1);
    str::from_utf8(&start[..end]).unwrap_or_default().split_terminator('\n').collect()
}

fn is_log_line(line: &str) -> bool {
    let Ok(line) = serde_json::from_str::<serde_json::Value>(line) else { return false };
    let is_event =
        matches!(line["event"].as_str(), Some("progress" | "checkpoint" | "warning" | "iteration"));
    is_event && line["seconds"].is_number()
}

/// A new classifier or CRF has no label to give its first example, and prints `?`.
fn starts_with_unknown_label(lines: &[&str]) -> bool {
    let first_example: Vec<_> = lines.iter().take_while(|line| !line.is_empty()).collect();
    let is_unknown = |line: &&&str| line.ends_with(" ?") || line.ends_with("\t?");
    // In CoNLL-U the answer is one of ten fields, and comments and ranges of words have none.
    let is_unknown_field = |line: &&&str| line.split('\t').count() == 10 && line.contains("\t?\t");
    let is_sentence = (1..lines.len()).contains(&first_example.len());
    lines.first() == Some(&"?")
        || (is_sentence && first_example.iter().all(is_unknown))
        || (is_sentence && first_example.iter().any(is_unknown_field))
}

/// The usual digit count of a prediction. True values mostly have fewer, or all of a double's.
const PREDICTED_DIGITS: std::ops::RangeInclusive<usize> = 6..=14;

/// Whether a line is a number, spelled as a regressor prints it.
pub(crate) fn is_printed_number(line: &str) -> bool {
    line.parse::<f64>().is_ok_and(|value| format!("{value:?}") == line)
}

fn are_predicted_numbers(lines: &[&str]) -> bool {
    let has_usual_digits = |line: &&&str| {
        let digits = line.split('e').next().unwrap_or_default().replace(['-', '.'], "");
        PREDICTED_DIGITS.contains(&digits.trim_matches('0').len())
    };
    lines.iter().all(|line| is_printed_number(line))
        && 2 * lines.iter().filter(has_usual_digits).count() >= lines.len().max(1)
}
