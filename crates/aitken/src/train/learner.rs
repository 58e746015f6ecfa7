//! One example at a time: catch up, take the gradient, step.

use super::{Course, Event, Feed, Model, Progress, Totals};
use crate::error::{Error, Result};
use crate::optim::{Online, Step};
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params, RowId};

pub(super) struct Learner<'a, M> {
    model: &'a mut M,
    tables: &'a mut [Params],
    pub settings: &'a Settings,
    totals: &'a mut Totals,
    pub course: &'a mut Course,
    /// Whether the examples that come are new to the weights.
    pub fresh: bool,
    /// How many there will be in all, where that is known.
    expected: u64,
    /// The examples at which `--drift` last saw a change, until that has been told.
    changed: Option<u64>,
}

impl<'a, M: Model> Learner<'a, M> {
    pub fn new(
        model: &'a mut M,
        tables: &'a mut [Params],
        settings: &'a Settings,
        totals: &'a mut Totals,
        course: &'a mut Course,
    ) -> Self {
        if !std::mem::replace(&mut course.is_started, true) {
            course.optimizer = Online::new(settings, tables);
            course.sinks = tables.iter().map(|_| Gradient::new(model.tolerance())).collect();
            course.curvatures =
                settings.optimizer.needs().map_or(Vec::new(), |_| Gradient::for_each(tables));
            course.tally.report.passes = 0;
        }
        Self { model, tables, settings, totals, course, fresh: true, expected: 0, changed: None }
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
                rows.for_each(|rows| self.course.optimizer.catch_up(index, table, rows));
            }
        }
        match self.fresh {
            true => self.model.preview(example, self.tables),
            false => self.model.review(example, self.tables),
        }
        let outcome = self.model.gradient(example, self.tables, &mut self.course.sinks);
        if !outcome.loss.is_finite() {
            return Err(Error::data(format!(
                "training diverged at example {}",
                self.course.tally.seen + 1
            ))
            .remedy("give a smaller --eta0, or an --alpha of at most 1"));
        }
        if let Some(wanted) = self.settings.optimizer.needs() {
            self.model.curvature(wanted, example, self.tables, &mut self.course.curvatures);
        }
        let examples = u64::from(outcome.examples);
        self.course.tally.seen += examples;
        self.totals.add(outcome);
        self.course.tally.trace.loss += outcome.loss;
        self.course.tally.trace.labels += outcome.labels;
        if self.fresh {
            self.totals.examples += examples;
            self.course.tally.report.examples += examples;
            self.course.tally.report.tokens += outcome.labels;
            self.course.tally.loss += outcome.loss;
        }
        if self.settings.drift {
            let error = self.model.error(example, self.tables, self.totals);
            self.course.detector.see(outcome, error.unwrap_or(outcome.loss));
        }
        self.course.pending += outcome.examples;
        self.course.pending_loss += outcome.loss;
        if self.course.pending >= self.settings.batch_size {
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
        let (pending, count) =
            (f64::from(self.course.pending), totals.examples.max(self.expected) as f64);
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
        self.course.steps.clear();
        for index in 0..self.tables.len() {
            let step = self.plan(index);
            let (table, sink) = (&self.tables[index], &mut self.course.sinks[index]);
            sink.widen(table.width());
            self.course
                .curvatures
                .get_mut(index)
                .into_iter()
                .for_each(|sink| sink.widen(table.width()));
            if self.model.damps() && !sink.inputs().is_empty() {
                reach += self.course.optimizer.reach(index, table, sink, step);
            }
            self.course.steps.push(step);
        }
        // The Gauss-Newton step on √loss (Orvieto and Xiao 2024), which cannot overshoot by much.
        let most = self
            .model
            .allowance(std::mem::take(&mut self.course.pending_loss), self.course.pending);
        let damping = if reach > 0.0 { most / (most + reach) } else { 1.0 };
        self.course.optimizer.step(self.tables, &self.course.sinks, |index| Step {
            damping,
            upcoming: if index == 0 { upcoming } else { &[] },
            curvature: self.course.curvatures.get(index),
            ..self.course.steps[index]
        })?;
        if self.course.tally.trace.is_due(self.course.tally.seen) {
            self.sample();
        }
        if self.settings.chooses_weights() {
            let rows = self.course.sinks[0].inputs().iter().map(|feature| feature.row);
            rows.for_each(|row| clear_unchosen(self.model, &mut self.tables[0], row));
        }
        self.course.sinks.iter_mut().chain(&mut self.course.curvatures).for_each(Gradient::clear);
        self.totals.steps += u64::from(std::mem::take(&mut self.course.pending));
        if self.settings.drift
            && let Some(most) = self.course.detector.verdict()
        {
            self.set_clocks_back(most);
        }
        Ok(())
    }

    /// Goes on from the averages, as if from a model none of whose rows had more than `most` updates.
    #[cold]
    fn set_clocks_back(&mut self, most: u64) {
        std::mem::take(&mut self.course.optimizer).finish(self.tables);
        for table in self.tables.iter_mut() {
            for slot in table.claimed() {
                let updates = table.row_mut(slot).updates;
                *updates = most.min(*updates);
            }
        }
        self.totals.steps = self.totals.steps.min(most);
        self.course.optimizer = Online::new(self.settings, self.tables);
        self.changed = (most == 0).then_some(self.totals.examples).or(self.changed);
    }

    #[cold]
    fn sample(&mut self) {
        for (index, (table, sink)) in self.tables.iter().zip(&self.course.sinks).enumerate() {
            let step = self.course.steps[index];
            self.course.tally.trace.sample(sink, |row, column| {
                self.course.optimizer.step_size(index, table, (row, column), step)
            });
        }
        self.course.tally.trace.end_step(self.course.tally.seen);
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
        self.course.tally.report.passes
    }

    pub fn end_pass(&mut self) {
        (self.course.tally.report.passes, self.fresh) =
            (self.course.tally.report.passes + 1, false);
    }

    /// Passes on the news. `fraction` is the share of this pass that is done.
    pub fn tell(&mut self, fraction: Option<f64>, observe: &mut dyn FnMut(Event)) {
        self.course
            .tally
            .trace
            .taken
            .drain(..)
            .for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        let (done, known) =
            (f64::from(self.course.tally.report.passes), fraction.zip(self.settings.passes));
        observe(Event::Progress(Progress {
            pass: self.course.tally.report.passes + 1,
            examples: self.course.tally.seen,
            fraction: known
                .map(|(fraction, passes)| (done + fraction.min(1.0)) / f64::from(passes)),
            loss: self.course.tally.progressive_loss(),
            tokens: self.course.tally.report.tokens,
        }));
        if let Some(examples) = self.changed.take() {
            observe(Event::Warning(format!(
                "the error has risen after {examples} examples, so the step sizes start anew"
            )));
        }
    }

    /// Steps on any unfinished mini-batch.
    pub fn flush(&mut self) -> Result<()> {
        if self.course.has_pending() { self.step(&[]) } else { Ok(()) }
    }

    pub fn finish(mut self, observe: &mut dyn FnMut(Event)) -> Result<()> {
        self.flush()?;
        let Course { is_started, optimizer, tally, .. } = self.course;
        tally.trace.take(tally.seen);
        tally.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        std::mem::take(optimizer).finish(self.tables);
        *is_started = false;
        Ok(())
    }
}

/// Takes back what a step gave the weights of a row that are to stay zero, and their averages.
fn clear_unchosen(model: &impl Model, params: &mut Params, row: RowId) {
    for column in (0..params.width()).filter(|&column| !model.is_free(row, column)) {
        params.clear(row, column);
    }
}
