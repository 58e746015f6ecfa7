//! One example at a time: catch up, take the gradient, step.

use super::{Example, Model, Progress, Report, Totals};
use crate::error::{Error, Result};
use crate::optim::{self, Optimizer, Step};
use crate::options::Settings;
use crate::params::{Gradient, Params};

/// Outside the paper preset, an error this small is not worth an update. Most tokens are soon
/// predicted that well, so their rare attributes never need a row. Held-out scores do not move.
const TOLERANCE: f32 = 0.03;

/// The squared length of an input for which the first step is `--eta0` itself.
const USUAL_NORM: f64 = 20.0;

pub(super) struct Learner<'a, M> {
    model: &'a mut M,
    params: &'a mut Params,
    settings: &'a Settings,
    totals: &'a mut Totals,
    optimizer: Box<dyn Optimizer>,
    gradient: Gradient,
    /// The examples in `gradient`, and the sum of their λ.
    pending: u32,
    penalty: f64,
    report: Report,
    /// The loss of the first pass, and the examples of all passes.
    loss: f64,
    seen: u64,
}

impl<'a, M: Model> Learner<'a, M> {
    pub fn new(
        model: &'a mut M,
        params: &'a mut Params,
        settings: &'a Settings,
        totals: &'a mut Totals,
    ) -> Self {
        Self {
            optimizer: optim::build(settings, params),
            gradient: Gradient::new(if settings.is_paper() { 0.0 } else { TOLERANCE }),
            report: Report { optimizer: settings.optimizer.to_string(), ..Report::default() },
            model,
            params,
            settings,
            totals,
            pending: 0,
            penalty: 0.0,
            loss: 0.0,
            seen: 0,
        }
    }

    pub fn learn(&mut self, example: &M::Example) -> Result<()> {
        self.params.widen(example.width());
        example.rows().for_each(|rows| self.optimizer.catch_up(self.params, rows));
        if self.report.passes == 0 {
            self.model.preview(example, self.params);
        }
        let outcome = self.model.gradient(example, self.params, &mut self.gradient);
        if !outcome.loss.is_finite() {
            return Err(Error::data(format!("training diverged at example {}", self.seen + 1))
                .remedy("give a smaller --eta0, or an --alpha of at most 1"));
        }
        self.seen += 1;
        self.totals.labels += outcome.labels;
        self.totals.input_norm += outcome.input_norm;
        if self.report.passes == 0 {
            self.totals.examples += 1;
            self.report.examples += 1;
            self.report.tokens += outcome.labels;
            self.loss += outcome.loss;
        }
        self.penalty += self.settings.lambda + self.spread_penalty();
        self.pending += 1;
        if self.pending == self.settings.batch_size {
            self.step();
        }
        Ok(())
    }

    /// A penalty c‖θ‖² on the sum of N losses is λ = 2c/N on each. N is unknown in the first pass,
    /// so the count so far stands in for it, raised where need be to keep ηλ below 1.
    fn spread_penalty(&self) -> f64 {
        let twice = 2.0 * self.settings.l2;
        twice / (self.totals.examples as f64).max(twice * self.settings.eta0 * self.scale())
    }

    /// A step moves a score in proportion to the number of inputs, so more inputs need smaller steps.
    fn scale(&self) -> f64 {
        let mean_norm = self.totals.input_norm / self.totals.labels.max(1) as f64;
        if self.settings.is_paper() { 1.0 } else { (USUAL_NORM / mean_norm.max(1.0)).sqrt() }
    }

    fn step(&mut self) {
        let step = Step { examples: self.totals.steps, penalty: self.penalty, scale: self.scale() };
        self.gradient.widen(self.params.width());
        self.optimizer.step(self.params, &self.gradient, step);
        self.gradient.clear();
        self.totals.steps += u64::from(self.pending);
        (self.pending, self.penalty) = (0, 0.0);
    }

    pub fn end_pass(&mut self) {
        self.report.passes += 1;
    }

    pub fn progress(&self, fraction: Option<f64>) -> Progress {
        let (done, passes) = (f64::from(self.report.passes), f64::from(self.settings.passes));
        Progress {
            pass: self.report.passes + 1,
            examples: self.seen,
            fraction: fraction.map(|fraction| (done + fraction.min(1.0)) / passes),
            loss: self.loss / self.report.tokens.max(1) as f64,
        }
    }

    pub fn finish(mut self) -> Report {
        if self.pending > 0 {
            self.step();
        }
        self.report.progressive_loss = self.progress(None).loss;
        self.optimizer.finish(self.params);
        self.report
    }
}
