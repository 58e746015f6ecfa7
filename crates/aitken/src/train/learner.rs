//! One example at a time: catch up, take the gradient, step.

use super::{Model, Progress, Report, Totals};
use crate::error::{Error, Result};
use crate::optim::{self, Optimizer, Step};
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params};

pub(super) struct Learner<'a, M> {
    model: &'a mut M,
    tables: &'a mut [Params],
    settings: &'a Settings,
    totals: &'a mut Totals,
    /// One of each for each table.
    optimizers: Vec<Box<dyn Optimizer>>,
    sinks: Vec<Gradient>,
    steps: Vec<Step<'static>>,
    /// The examples in `sinks`, and their loss.
    pending: u32,
    pending_loss: f64,
    report: Report,
    /// The loss of the first pass, and the examples of all passes.
    loss: f64,
    seen: u64,
}

impl<'a, M: Model> Learner<'a, M> {
    pub fn new(
        model: &'a mut M,
        tables: &'a mut [Params],
        settings: &'a Settings,
        totals: &'a mut Totals,
    ) -> Self {
        Self {
            optimizers: tables.iter_mut().map(|table| optim::build(settings, table)).collect(),
            sinks: tables.iter().map(|_| Gradient::new(model.tolerance())).collect(),
            report: Report { optimizer: settings.optimizer.to_string(), ..Report::default() },
            model,
            tables,
            settings,
            totals,
            steps: Vec::new(),
            pending: 0,
            pending_loss: 0.0,
            loss: 0.0,
            seen: 0,
        }
    }

    pub fn learn(&mut self, example: &M::Example, upcoming: &[M::Example]) -> Result<()> {
        self.model.prepare(example, self.tables);
        if self.settings.is_penalised() {
            for (index, optimizer) in self.optimizers.iter_mut().enumerate() {
                let rows = self.model.rows(example, index);
                rows.for_each(|rows| optimizer.catch_up(&mut self.tables[index], rows));
            }
        }
        if self.report.passes == 0 {
            self.model.preview(example, self.tables);
        }
        let outcome = self.model.gradient(example, self.tables, &mut self.sinks);
        if !outcome.loss.is_finite() {
            return Err(Error::data(format!("training diverged at example {}", self.seen + 1))
                .remedy("give a smaller --eta0, or an --alpha of at most 1"));
        }
        let examples = u64::from(outcome.examples);
        self.seen += examples;
        self.totals.labels += outcome.labels;
        self.totals.input_norm += outcome.input_norm;
        self.totals.extra_weight += (f64::from(outcome.weight) - 1.0) * outcome.labels as f64;
        if self.report.passes == 0 {
            self.totals.examples += examples;
            self.report.examples += examples;
            self.report.tokens += outcome.labels;
            self.loss += outcome.loss;
        }
        self.pending += outcome.examples;
        self.pending_loss += outcome.loss;
        if self.pending >= self.settings.batch_size {
            self.step(self.model.anticipate(upcoming));
        }
        Ok(())
    }

    /// What the step on one table needs to know.
    fn plan(&self, table: usize) -> Step<'static> {
        let (settings, totals) = (self.settings, &*self.totals);
        let mut scale = self.model.step_scale(table, totals);
        if !settings.is_paper() {
            // Steps do not depend on the unit of the examples' weights, and a sum of many
            // gradients moves the weights about as noisily as one.
            scale /= totals.mean_weight() * f64::from(settings.batch_size).sqrt();
        }
        // A penalty c‖θ‖² on the sum of N losses is λ = 2c/N on each. N is unknown in the first
        // pass, so the count so far stands in for it, raised where need be to keep ηλ below 1.
        let (pending, count) = (f64::from(self.pending), totals.examples as f64);
        let spread = |c: f64| c / count.max(c * settings.eta0 * scale);
        let (l2, l1) = (settings.lambda + spread(2.0 * settings.l2), settings.l1 / count);
        Step {
            examples: totals.steps,
            l2: pending * l2,
            l1: pending * l1,
            scale,
            damping: 1.0,
            upcoming: &[],
        }
    }

    fn step(&mut self, mut upcoming: &[Feature]) {
        let mut reach = 0.0;
        self.steps.clear();
        for index in 0..self.tables.len() {
            let step = self.plan(index);
            let (table, sink) = (&self.tables[index], &mut self.sinks[index]);
            sink.widen(table.width());
            if self.model.damps() && !sink.inputs().is_empty() {
                reach += self.optimizers[index].reach(table, sink, step);
            }
            self.steps.push(step);
        }
        // The Gauss-Newton step on √loss (Orvieto and Xiao 2024), which cannot overshoot by much.
        let most = self.model.allowance(std::mem::take(&mut self.pending_loss), self.pending);
        let damping = if reach > 0.0 { most / (most + reach) } else { 1.0 };
        for (index, &step) in self.steps.iter().enumerate() {
            let (table, sink) = (&mut self.tables[index], &mut self.sinks[index]);
            self.optimizers[index].step(
                table,
                sink,
                Step { damping, upcoming: std::mem::take(&mut upcoming), ..step },
            );
            sink.clear();
        }
        self.totals.steps += u64::from(std::mem::take(&mut self.pending));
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
            self.step(&[]);
        }
        self.report.progressive_loss = self.progress(None).loss;
        let tables = self.optimizers.into_iter().zip(self.tables);
        tables.for_each(|(optimizer, table)| optimizer.finish(table));
        self.report
    }
}
