//! The counts that are reported of a run. No weight depends on them.

use super::report::Report;
use super::trace::Trace;
use crate::model::options::Settings;

#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub report: Report,
    pub trace: Trace,
    /// The loss of the new examples.
    pub loss: f64,
    /// The examples of all passes.
    pub seen: u64,
}

impl Tally {
    pub fn progressive_loss(&self) -> f64 {
        self.loss / self.report.tokens.max(1) as f64
    }

    pub fn report(&self, settings: &Settings) -> Report {
        Report {
            passes: self.report.passes.max(1),
            progressive_loss: self.progressive_loss(),
            optimizer: settings.optimizer.to_string(),
            ..self.report.clone()
        }
    }
}
