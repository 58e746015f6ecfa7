//! All that the learner keeps from one leg of a run to the next.

use super::drift::Detector;
use super::eviction::Heat;
use super::gate::Gate;
use super::trace::Trace;
use super::{Report, Totals};
use crate::optim::{Online, Step};
use crate::options::Settings;
use crate::params::{Gradient, Params};
use crate::tape::Tape;

/// What is reported of a run. No weight depends on it.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(super) report: Report,
    pub(super) trace: Trace,
    /// The loss of the new examples, and the examples of all passes.
    pub(super) loss: f64,
    pub(super) seen: u64,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.seen == 0
    }

    pub(super) fn progressive_loss(&self) -> f64 {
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

#[derive(Default)]
pub(crate) struct Course {
    /// Once it has started, the tables hold the optimiser's state and not the final weights.
    pub(super) is_started: bool,
    pub(super) optimizer: Online,
    /// One of each for each table; of `curvatures` none, unless the optimiser needs them.
    pub(super) sinks: Vec<Gradient>,
    pub(super) curvatures: Vec<Gradient>,
    pub(super) steps: Vec<Step<'static>>,
    /// The examples in `sinks`, and their loss.
    pub(super) pending: u32,
    pub(super) pending_loss: f64,
    pub(super) detector: Detector,
    pub(super) heat: Heat,
    pub gate: Gate,
    pub tally: Tally,
    /// Whether the next leg is to take no example, and leave the final weights in the tables.
    pub is_closing: bool,
    /// Whether the next leg is to take no example, and only step on an unfinished mini-batch.
    pub is_flushing: bool,
}

impl Course {
    pub fn new(settings: &Settings) -> Self {
        Self { gate: Gate::new(settings), ..Self::default() }
    }

    /// Whether some examples' gradients wait for the rest of their mini-batch.
    pub fn has_pending(&self) -> bool {
        self.pending > 0
    }

    /// Keeps the tables too. None has more than `rows` rows.
    pub fn keep(
        &mut self,
        settings: &Settings,
        (tables, rows): (&mut [Params], usize),
        totals: &mut Totals,
        tape: &mut Tape,
    ) {
        tape.json(totals);
        tape.flag(&mut self.is_started);
        tables.iter_mut().for_each(|table| table.keep_width(tape));
        if tape.is_reading() {
            self.optimizer =
                if self.is_started { Online::new(settings, tables) } else { Online::default() };
        }
        tables.iter_mut().for_each(|table| table.keep_rows(rows, tape));
        self.optimizer.keep(tape);
        tape.each(&mut self.sinks, Gradient::keep);
        tape.each(&mut self.curvatures, Gradient::keep);
        let mut inputs = self.sinks.iter().chain(&self.curvatures).flat_map(Gradient::inputs);
        tape.require(inputs.all(|feature| (feature.row as usize) < rows));
        tape.require(totals.is_valid() && (!self.is_started || self.sinks.len() == tables.len()));
        tape.value(&mut self.pending);
        tape.require(self.pending < 1 << 30);
        tape.value(&mut self.pending_loss);
        tape.value(&mut self.detector);
        self.heat.keep(tape);
        self.gate.keep(settings, tape);
    }
}
