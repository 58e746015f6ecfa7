//! Warns if the rows of some inputs cannot be what their model has learned from.

use super::input::Input;
use crate::model::any::ModelRef;
use crate::model::error::Error;
use crate::model::linear::mismatch::MismatchCheck;
use crate::model::records::examples::Examples;

/// A pipe may never end, so it is also judged after this many rows.
const EARLY_ROWS: usize = 1000;

pub(crate) struct MismatchWatch<'a> {
    inputs: &'a [Input],
    /// It is absent once it has warned, and for a model that reads no rows.
    check: Option<MismatchCheck<'a>>,
    rows: usize,
}

impl<'a> MismatchWatch<'a> {
    pub fn new(model: ModelRef<'a>, inputs: &'a [Input]) -> Self {
        let check = match model {
            ModelRef::Linear(linear) => Some(MismatchCheck::new(linear)),
            ModelRef::Crf(_) | ModelRef::Cnn(_) => None,
        };
        Self { inputs, check, rows: 0 }
    }

    pub fn add(&mut self, examples: Examples) {
        let (Some(check), Examples::Rows(rows)) = (&mut self.check, examples) else { return };
        check.add(rows);
        let before = self.rows;
        self.rows = before.saturating_add(rows.len());
        if before < EARLY_ROWS && self.rows >= EARLY_ROWS && self.inputs.iter().any(Input::is_pipe)
        {
            self.judge();
        }
    }

    /// Gives the inputs any warnings for the rows so far.
    pub fn judge(&mut self) {
        for warning in self.check.iter().flat_map(MismatchCheck::warnings).collect::<Vec<_>>() {
            warn_of_all(self.inputs, warning);
            self.check = None;
        }
    }
}

/// Records a warning that concerns the data of all the inputs together.
pub(crate) fn warn_of_all(inputs: &[Input], warning: Error) {
    let [first, rest @ ..] = inputs else { return };
    let others = if rest.is_empty() { "" } else { " and the other inputs" };
    first.warn(|| warning.in_file(format_args!("{first}{others}")));
}
