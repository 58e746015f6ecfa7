//! One example at a time: catch up, take the gradient, step.

use super::trace::Trace;
use super::{Event, Feed, Model, Pause, Progress, Report, Totals};
use crate::error::{Error, Result};
use crate::optim::{Online, Step};
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params, RowId};

pub(super) struct Learner<'a, M> {
    model: &'a mut M,
    tables: &'a mut [Params],
    pub settings: &'a Settings,
    totals: &'a mut Totals,
    optimizer: Online,
    /// One of each for each table; of `curvatures` none, unless the optimiser needs them.
    sinks: Vec<Gradient>,
    curvatures: Vec<Gradient>,
    steps: Vec<Step<'static>>,
    /// The examples in `sinks`, and their loss.
    pending: u32,
    pending_loss: f64,
    /// Whether the examples that come are new to the weights.
    pub fresh: bool,
    /// How many there will be in all, where that is known.
    expected: u64,
    report: Report,
    trace: Trace,
    /// The loss of the new examples, and the examples of all passes.
    loss: f64,
    seen: u64,
}

impl<'a, M: Model> Learner<'a, M> {
    pub fn new(
        model: &'a mut M,
        tables: &'a mut [Params],
        settings: &'a Settings,
        totals: &'a mut Totals,
        paused: Option<Online>,
    ) -> Self {
        Self {
            optimizer: paused.unwrap_or_else(|| Online::new(settings, tables)),
            curvatures: settings
                .optimizer
                .needs()
                .map_or(Vec::new(), |_| Gradient::for_each(tables)),
            sinks: tables.iter().map(|_| Gradient::new(model.tolerance())).collect(),
            report: Report { optimizer: settings.optimizer.to_string(), ..Report::default() },
            model,
            tables,
            settings,
            totals,
            steps: Vec::new(),
            pending: 0,
            pending_loss: 0.0,
            fresh: true,
            expected: 0,
            trace: Trace::default(),
            loss: 0.0,
            seen: 0,
        }
    }

    /// Tells it how many new examples will come, so that a penalty is spread evenly over them.
    pub fn expect(&mut self, examples: u64) {
        self.expected = self.totals.examples + examples;
    }

    pub fn learn(&mut self, example: &M::Example, upcoming: &[M::Example]) -> Result<()> {
        self.model.prepare(example, self.tables);
        if self.settings.is_penalised() {
            for (index, table) in self.tables.iter_mut().enumerate() {
                let rows = self.model.rows(example, index);
                rows.for_each(|rows| self.optimizer.catch_up(index, table, rows));
            }
        }
        match self.fresh {
            true => self.model.preview(example, self.tables),
            false => self.model.review(example, self.tables),
        }
        let outcome = self.model.gradient(example, self.tables, &mut self.sinks);
        if !outcome.loss.is_finite() {
            return Err(Error::data(format!("training diverged at example {}", self.seen + 1))
                .remedy("give a smaller --eta0, or an --alpha of at most 1"));
        }
        if let Some(wanted) = self.settings.optimizer.needs() {
            self.model.curvature(wanted, example, self.tables, &mut self.curvatures);
        }
        let examples = u64::from(outcome.examples);
        self.seen += examples;
        self.totals.add(outcome);
        self.trace.loss += outcome.loss;
        self.trace.labels += outcome.labels;
        if self.fresh {
            self.totals.examples += examples;
            self.report.examples += examples;
            self.report.tokens += outcome.labels;
            self.loss += outcome.loss;
        }
        self.pending += outcome.examples;
        self.pending_loss += outcome.loss;
        if self.pending >= self.settings.batch_size {
            self.step(self.model.anticipate(upcoming))?;
        }
        Ok(())
    }

    /// What the step on one table needs to know.
    fn plan(&self, table: usize) -> Step<'static> {
        let (settings, totals) = (self.settings, &*self.totals);
        let (mut scale, mut unit) = (self.model.step_scale(table, totals), 1.0);
        if !settings.is_paper() {
            // Steps do not depend on the unit of the examples' weights, and a sum of many
            // gradients moves the weights about as noisily as one.
            scale /= totals.mean_weight() * f64::from(settings.batch_size).sqrt();
            unit = totals.mean_weight() * self.model.loss_unit(totals);
        }
        // A penalty c‖θ‖² on the sum of N losses is λ = 2c/N on each. N is unknown in a single
        // pass, so the count so far stands in for it, raised where need be to keep ηλ below 1.
        let (pending, count) = (f64::from(self.pending), totals.examples.max(self.expected) as f64);
        let spread = |c: f64| c / count.max(c * settings.eta0 * scale);
        let (l2, l1) = (settings.lambda + spread(2.0 * settings.l2), settings.l1 / count);
        Step {
            examples: totals.steps,
            l2: pending * l2,
            l1: pending * l1,
            scale,
            unit,
            ..Step::default()
        }
    }

    fn step(&mut self, upcoming: &[Feature]) -> Result<()> {
        let mut reach = 0.0;
        self.steps.clear();
        for index in 0..self.tables.len() {
            let step = self.plan(index);
            let (table, sink) = (&self.tables[index], &mut self.sinks[index]);
            sink.widen(table.width());
            self.curvatures.get_mut(index).into_iter().for_each(|sink| sink.widen(table.width()));
            if self.model.damps() && !sink.inputs().is_empty() {
                reach += self.optimizer.reach(index, table, sink, step);
            }
            self.steps.push(step);
        }
        // The Gauss-Newton step on √loss (Orvieto and Xiao 2024), which cannot overshoot by much.
        let most = self.model.allowance(std::mem::take(&mut self.pending_loss), self.pending);
        let damping = if reach > 0.0 { most / (most + reach) } else { 1.0 };
        self.optimizer.step(self.tables, &self.sinks, |index| Step {
            damping,
            upcoming: if index == 0 { upcoming } else { &[] },
            curvature: self.curvatures.get(index),
            ..self.steps[index]
        })?;
        if self.trace.is_due(self.seen) {
            self.sample();
        }
        if self.settings.chooses_weights() {
            let rows = self.sinks[0].inputs().iter().map(|feature| feature.row);
            rows.for_each(|row| clear_unchosen(self.model, &mut self.tables[0], row));
        }
        self.sinks.iter_mut().chain(&mut self.curvatures).for_each(Gradient::clear);
        self.totals.steps += u64::from(std::mem::take(&mut self.pending));
        Ok(())
    }

    #[cold]
    fn sample(&mut self) {
        for (index, (table, sink)) in self.tables.iter().zip(&self.sinks).enumerate() {
            let step = self.steps[index];
            self.trace.sample(sink, |row, column| {
                self.optimizer.step_size(index, table, (row, column), step)
            });
        }
        self.trace.end_step(self.seen);
    }

    /// The mean loss per label of the weights that would be saved now, unless the feed is empty.
    pub fn judge(&mut self, feed: &mut impl Feed<Example = M::Example>) -> Result<Option<f64>> {
        let (mut judge, mut example) = (self.model.fork(), M::Example::default());
        let (mut sinks, mut loss, mut labels) = (Gradient::for_each(self.tables), 0.0, 0);
        self.tables.iter_mut().for_each(Params::swap_averages);
        while feed.next(&mut example, &mut Vec::new())? {
            judge.prepare(&example, self.tables);
            let outcome = judge.gradient(&example, self.tables, &mut sinks);
            (loss, labels) = (loss + outcome.loss, labels + outcome.labels);
            sinks.iter_mut().for_each(Gradient::clear);
        }
        self.tables.iter_mut().for_each(Params::swap_averages);
        Ok((labels > 0).then(|| loss / labels as f64))
    }

    pub fn passes(&self) -> u32 {
        self.report.passes
    }

    pub fn end_pass(&mut self) {
        (self.report.passes, self.fresh) = (self.report.passes + 1, false);
    }

    fn progressive_loss(&self) -> f64 {
        self.loss / self.report.tokens.max(1) as f64
    }

    /// Passes on the news. `fraction` is the share of this pass that is done.
    pub fn tell(&mut self, fraction: Option<f64>, observe: &mut dyn FnMut(Event)) {
        self.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        let (done, known) = (f64::from(self.report.passes), fraction.zip(self.settings.passes));
        observe(Event::Progress(Progress {
            pass: self.report.passes + 1,
            examples: self.seen,
            fraction: known
                .map(|(fraction, passes)| (done + fraction.min(1.0)) / f64::from(passes)),
            loss: self.progressive_loss(),
        }));
    }

    pub fn finish(
        mut self,
        pause: Option<&mut Pause>,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Report> {
        if self.pending > 0 {
            self.step(&[])?;
        }
        self.trace.take(self.seen);
        self.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        self.report.progressive_loss = self.progressive_loss();
        match pause {
            Some(pause) => pause.optimizer = Some(self.optimizer),
            None => self.optimizer.finish(self.tables),
        }
        Ok(self.report)
    }
}

/// Takes back what a step gave the weights of a row that are to stay zero, and their averages.
fn clear_unchosen(model: &impl Model, params: &mut Params, row: RowId) {
    for column in (0..params.width()).filter(|&column| !model.is_free(row, column)) {
        params.clear(row, column);
    }
}
