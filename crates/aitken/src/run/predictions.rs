//! The predictions that are printed in training.

use hashbrown::HashSet;

use crate::Model;
use crate::error::{Error, Result, on_one_line};
use crate::output::{LineOutput, Mark, is_printed_number};

pub(super) struct Predictions<'a> {
    out: LineOutput<'a>,
    /// The model's examples that have had theirs. A rehearsal comes to some of them early.
    pub printed: u64,
    has_failed: bool,
}

fn write_error(error: std::io::Error) -> Error {
    // Even a closed pipe is a failure here, since it cuts the training short.
    Error::io("write the predictions", &std::io::Error::other(error))
        .remedy("check the free space, or what reads them")
}

impl<'a> Predictions<'a> {
    pub fn new(out: LineOutput<'a>) -> Self {
        Self { out, printed: 0, has_failed: false }
    }

    /// After a failure nothing more is written, so that the run can still save a checkpoint.
    pub fn write(&mut self, lines: &[u8]) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        self.out.write(lines).map_err(write_error).inspect_err(|_| self.has_failed = true)
    }

    /// Makes the lines so far last, as a checkpoint or the final model is about to.
    pub fn commit(&mut self) -> Result<Option<Mark>> {
        match self.out.commit() {
            Err(_) if self.has_failed => Ok(None),
            committed => committed.map_err(write_error),
        }
    }
}

/// What tells whether training could have printed a line as one of the model's predictions.
pub(super) fn line_test(model: &Model) -> impl Fn(&str) -> bool {
    let labels: HashSet<_> = model.labels().iter().map(|label| on_one_line(label)).collect();
    let columns = model.as_crf().map_or(1, |crf| crf.printed_columns());
    move |line| match columns {
        1 if labels.is_empty() => is_printed_number(line),
        1 => line.is_empty() || labels.contains(line),
        _ => {
            let cells = line.split(if line.contains('\t') { '\t' } else { ' ' });
            let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
            line.is_empty() || (cells.len() == columns && labels.contains(cells[columns - 1]))
        }
    }
}
