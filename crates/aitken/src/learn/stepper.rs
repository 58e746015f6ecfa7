//! Learns from one encoded example at a time: catch up, take the gradient, step.

use std::sync::OnceLock;

use rayon::ThreadPool;

use super::copies::HEAVY_RATIO;
use super::drift::Detector;
use super::objective::{Example, Objective};
use super::optim::{Online, Step};
use super::report::{Event, Observer, Progress};
use super::tally::Tally;
use super::threads::pool;
use crate::model::error::{Error, Result};
use crate::model::file::Leads;
use crate::model::live::LiveWeights;
use crate::model::options::{Settings, Share};
use crate::model::params::{Feature, Gradient, Params, RowId};
use crate::model::state_stream::StateStream;
use crate::model::totals::Totals;

/// The weights and the state that updates them, for any kind of model and optimiser.
pub(crate) struct Stepper<O> {
    pub objective: O,
    pub tables: Vec<Params>,
    pub settings: Settings,
    pub totals: Totals,
    pub tally: Tally,
    /// Whether the examples that come are new to the weights.
    pub fresh: bool,
    /// Whether stepping has started. The tables then hold optimiser state, not the final weights.
    is_started: bool,
    pub optimizer: Online,
    /// Each table's gradient and curvature. `curvatures` is empty unless the optimiser needs it.
    pub sinks: Vec<Gradient>,
    pub curvatures: Vec<Gradient>,
    steps: Vec<Step<'static>>,
    /// The examples in `sinks`, and their loss.
    pending: u32,
    pending_loss: f64,
    /// The sum of their weights, and how many of them are repeats of a heavy example.
    pending_weight: f64,
    pending_repeats: u32,
    detector: Detector,
    /// How many examples there will be in all, where that is known.
    expected: u64,
    /// The example count at which `--drift` last detected a change, until that is reported.
    changed: Option<u64>,
    /// The threads of an objective that uses several, while examples keep coming.
    pool: Option<ThreadPool>,
    typical_weight: OnceLock<f32>,
    /// Whether the model's file is to have leads, and each table's once training has finished.
    keeps_leads: bool,
    pub leads: Vec<Leads>,
}

impl<O: Objective> Stepper<O> {
    pub fn new(objective: O, mut tables: Vec<Params>, settings: Settings, totals: Totals) -> Self {
        tables.iter_mut().for_each(|table| table.limit_chunks(settings.memory_for(Share::Chunk)));
        Self {
            objective,
            tables,
            settings,
            totals,
            tally: Tally::default(),
            fresh: true,
            is_started: false,
            optimizer: Online::default(),
            sinks: Vec::new(),
            curvatures: Vec::new(),
            steps: Vec::new(),
            pending: 0,
            pending_loss: 0.0,
            pending_weight: 0.0,
            pending_repeats: 0,
            detector: Detector::default(),
            expected: 0,
            changed: None,
            pool: None,
            typical_weight: OnceLock::new(),
            keeps_leads: false,
            leads: Vec::new(),
        }
    }

    /// Goes on from the `stored` leads of a resumed model, if it has any, and keeps new ones.
    pub fn resume_leads(&mut self, mut stored: &[u8]) {
        // With L1 a lead would move a weight off zero.
        let settings = &self.settings;
        self.keeps_leads = self.totals.examples > 0
            && settings.average
            && settings.l1 == 0.0
            && !settings.is_exact();
        if !self.keeps_leads || stored.is_empty() {
            return;
        }
        self.start();
        for table in &mut self.tables {
            let Some(leads) = Leads::unpack(table, &mut stored) else { return };
            for slot in table.claimed() {
                let row = table.row_mut(slot);
                if !row.state.is_empty() {
                    leads.add_to(slot, row.weights);
                }
            }
        }
    }

    /// Lays out the optimiser's state, unless that has been done.
    pub fn start(&mut self) {
        if std::mem::replace(&mut self.is_started, true) {
            return;
        }
        self.optimizer = Online::new(&self.settings, &mut self.tables);
        self.sinks =
            self.tables.iter().map(|_| Gradient::new(self.objective.tolerance())).collect();
        let needs = self.settings.optimizer.needs();
        self.curvatures = needs.map_or(Vec::new(), |_| Gradient::for_each(&self.tables));
        self.tally.report.passes = 0;
    }

    /// Sets how many new examples will come, so that a penalty is spread evenly over them.
    pub fn expect(&mut self, examples: u64) {
        self.expected = self.totals.learned() + examples;
        self.objective.plan_passes(self.settings.passes, examples);
    }

    /// Whether some examples' gradients wait for the rest of their mini-batch.
    pub fn has_pending(&self) -> bool {
        self.pending > 0
    }

    pub fn learn_all(&mut self, examples: &mut [O::Example]) -> Result<()> {
        self.start();
        self.typical_weight.take();
        let threads = self.objective.threads();
        let own = self
            .pool
            .take()
            .map(Ok)
            .or_else(|| (threads > 1).then(|| pool(threads)))
            .transpose()?;
        let stepper = &mut *self;
        let mut learn = move || {
            let examples = &mut *examples;
            (0..examples.len()).try_for_each(|at| stepper.learn(&examples[at], &examples[at + 1..]))
        };
        let learned = match &own {
            Some(pool) => pool.install(learn),
            None => learn(),
        };
        self.pool = own;
        learned
    }

    /// Ends any threads, which a forked process would lack.
    pub fn pause(&mut self) {
        self.pool = None;
    }

    /// Counts an example of weight 0 among the records that have been read.
    pub fn count_weightless(&mut self) {
        self.totals.examples += 1;
        self.totals.weightless += 1;
        self.tally.report.examples += 1;
    }

    fn learn(&mut self, example: &O::Example, upcoming: &[O::Example]) -> Result<()> {
        if example.is_weightless() {
            self.objective.preview(example, &self.tables);
            self.count_weightless();
            return Ok(());
        }
        self.objective.prepare(example, &mut self.tables);
        if self.settings.is_penalised() {
            for (index, table) in self.tables.iter_mut().enumerate() {
                let rows = self.objective.rows(example, index);
                rows.for_each(|rows| self.optimizer.catch_up(index, table, rows));
            }
        }
        match self.fresh {
            true => self.objective.on_first_visit(example, &self.tables, &self.totals),
            false => self.objective.on_later_visit(example, &self.tables),
        }
        let outcome = self.objective.gradient(example, &self.tables, &mut self.sinks);
        if !outcome.loss.is_finite() {
            return Err(Error::data(format!(
                "training diverged at example {}",
                self.tally.seen + 1
            ))
            .remedy("give a smaller --eta0, or an --alpha of at most 1"));
        }
        if let Some(wanted) = self.settings.optimizer.needs() {
            self.objective.curvature(wanted, example, &self.tables, &mut self.curvatures);
        }
        let examples = example.count();
        self.tally.seen += examples;
        self.totals.add(outcome);
        self.tally.trace.loss += outcome.loss;
        self.tally.trace.labels += outcome.labels;
        if self.fresh {
            self.totals.examples += examples;
            self.tally.report.examples += examples;
            // A repeat adds no tokens. In a net's mini-batch, each image that counts is one.
            let has_repeats = examples < u64::from(outcome.examples);
            self.tally.report.tokens += if has_repeats { examples } else { outcome.labels };
            self.tally.loss += outcome.loss;
        }
        if self.settings.drift {
            let error = self.objective.error(example, &self.tables, &self.totals);
            self.detector.see(outcome, error.unwrap_or(outcome.loss));
        }
        self.pending += outcome.examples;
        self.pending_loss += outcome.loss;
        self.pending_weight += f64::from(outcome.weight) * f64::from(outcome.examples);
        self.pending_repeats += outcome.examples - examples as u32;
        if self.pending >= self.settings.batch_size {
            self.step(self.objective.anticipate(upcoming))?;
        }
        Ok(())
    }

    /// The weight at which the pending examples would take a full step. Lighter ones take their
    /// share of it. It depends on their own weight only where they would overshoot otherwise, since
    /// any such dependence moves the optimum.
    fn full_step_weight(&self) -> f64 {
        self.totals.usual_weight().max(self.mean_pending_weight() / HEAVY_RATIO)
    }

    fn mean_pending_weight(&self) -> f64 {
        self.pending_weight / f64::from(self.pending)
    }

    /// The factor on a step that is predicted to lower the loss by this much: the Gauss-Newton step
    /// on √loss (Orvieto and Xiao 2024), which cannot overshoot by much. It is that of an example
    /// with the same loss per weight and the [`Self::full_step_weight`].
    fn damping(&self, predicted_decrease: f64) -> f64 {
        if predicted_decrease <= 0.0 {
            return 1.0;
        }
        let weight = self.mean_pending_weight();
        let most = self.objective.max_decrease(self.pending_loss / weight, self.pending);
        most / (most + predicted_decrease * self.full_step_weight() / (weight * weight))
    }

    /// What the step on one table needs to know.
    fn plan(&self, table: usize) -> Step<'static> {
        let (settings, totals) = (&self.settings, &self.totals);
        let (mut scale, mut unit) = (self.objective.step_scale(table, totals), 1.0);
        if !settings.is_paper() {
            // Steps do not depend on the unit of the examples' weights, and a sum of many
            // gradients moves the weights about as noisily as one.
            let weight =
                if settings.is_exact() { totals.mean_weight() } else { self.full_step_weight() };
            scale /= weight * f64::from(settings.batch_size).sqrt();
            unit = weight * self.objective.loss_unit(totals);
        }
        // A penalty c‖θ‖² on the sum of N losses is λ = 2c/N on each. N is unknown in a single
        // pass, so the count so far stands in for it, raised where need be to keep ηλ below 1.
        let pending = f64::from(self.pending - self.pending_repeats);
        let count = totals.learned().max(self.expected).max(1) as f64;
        let spread = |c: f64| c / count.max(c * settings.eta0 * scale);
        let (l2, l1) = (settings.lambda + spread(2.0 * settings.l2), settings.l1 / count);
        let clip = |clip| clip * self.mean_pending_weight() * f64::from(self.pending).sqrt();
        Step {
            examples: totals.steps,
            clip: self.objective.clip().map(clip),
            l2: pending * l2,
            l1: pending * l1,
            scale,
            unit,
            filters: self.objective.filter_shape(table),
            ..Step::default()
        }
    }

    fn step(&mut self, upcoming: &[Feature]) -> Result<()> {
        let mut predicted_decrease = 0.0;
        self.steps.clear();
        for index in 0..self.tables.len() {
            let step = self.plan(index);
            let (table, sink) = (&self.tables[index], &mut self.sinks[index]);
            sink.widen(table.width());
            self.curvatures.get_mut(index).into_iter().for_each(|sink| sink.widen(table.width()));
            if self.objective.damps() && !sink.inputs().is_empty() {
                predicted_decrease += self.optimizer.predicted_decrease(index, table, sink, step);
            }
            self.steps.push(step);
        }
        let damping = self.damping(predicted_decrease);
        let max_decrease = self.objective.max_decrease(self.pending_loss, self.pending);
        (self.pending_loss, self.pending_weight, self.pending_repeats) = (0.0, 0.0, 0);
        self.optimizer.step(&mut self.tables, &self.sinks, |index| Step {
            damping,
            max_decrease,
            upcoming: if index == 0 { upcoming } else { &[] },
            curvature: self.curvatures.get(index),
            ..self.steps[index]
        })?;
        if self.tally.trace.is_due(self.tally.seen) {
            self.sample();
        }
        if self.settings.chooses_weights() {
            let rows = self.sinks[0].inputs().iter().map(|feature| feature.row);
            rows.for_each(|row| clear_unchosen(&self.objective, &mut self.tables[0], row));
        }
        self.sinks.iter_mut().chain(&mut self.curvatures).for_each(Gradient::clear);
        self.totals.steps += u64::from(std::mem::take(&mut self.pending));
        if self.settings.drift
            && let Some(most) = self.detector.verdict()
        {
            self.set_clocks_back(most);
        }
        Ok(())
    }

    /// Restarts from the averaged weights, with each row's count of updates capped at `most`.
    #[cold]
    fn set_clocks_back(&mut self, most: u64) {
        std::mem::take(&mut self.optimizer).finish(&mut self.tables);
        for table in self.tables.iter_mut() {
            for slot in table.claimed() {
                let updates = table.row_mut(slot).updates;
                *updates = most.min(*updates);
            }
        }
        self.totals.steps = self.totals.steps.min(most);
        self.optimizer = Online::new(&self.settings, &mut self.tables);
        if most == 0 {
            self.changed = Some(self.totals.examples);
            self.objective.forget();
        }
    }

    #[cold]
    fn sample(&mut self) {
        for (index, (table, sink)) in self.tables.iter().zip(&self.sinks).enumerate() {
            let step = self.steps[index];
            self.tally.trace.sample(sink, |row, column| {
                self.optimizer.step_size(index, table, (row, column), step)
            });
        }
        self.tally.trace.end_step(self.tally.seen);
    }

    /// The mean loss per label of the weights that would be saved now, unless there is no example.
    /// `next` overwrites its argument with the next example, and returns whether there was one.
    pub fn validation_loss(
        &mut self,
        mut next: impl FnMut(&mut O::Example) -> Result<bool>,
    ) -> Result<Option<f64>> {
        let (mut objective, mut example) = (self.objective.fork(), O::Example::default());
        let (mut sinks, mut loss, mut labels) = (Gradient::for_each(&self.tables), 0.0, 0);
        self.tables.iter_mut().for_each(Params::swap_averages);
        while next(&mut example)? {
            objective.prepare(&example, &mut self.tables);
            let outcome = objective.gradient(&example, &self.tables, &mut sinks);
            (loss, labels) = (loss + outcome.loss, labels + outcome.labels);
            sinks.iter_mut().for_each(Gradient::clear);
        }
        self.tables.iter_mut().for_each(Params::swap_averages);
        Ok((labels > 0).then(|| loss / labels as f64))
    }

    pub fn passes(&self) -> u32 {
        self.tally.report.passes
    }

    pub fn end_pass(&mut self) {
        (self.tally.report.passes, self.fresh) = (self.tally.report.passes + 1, false);
        self.objective.end_pass(&self.tables);
    }

    /// Reports events to the observer. `fraction` is the share of this pass that is done.
    pub fn report_progress(&mut self, fraction: Option<f64>, observe: Observer) {
        self.tally.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        let (done, known) =
            (f64::from(self.tally.report.passes), fraction.zip(self.settings.passes));
        observe(Event::Progress(Progress {
            pass: self.tally.report.passes + 1,
            examples: self.tally.seen,
            fraction: known
                .map(|(fraction, passes)| (done + fraction.min(1.0)) / f64::from(passes)),
            loss: self.tally.progressive_loss(),
            tokens: self.tally.report.tokens,
        }));
        if let Some(examples) = self.changed.take() {
            observe(Event::Warning(format!(
                "the error has risen after {examples} examples, so the step sizes start anew"
            )));
        }
    }

    /// Steps on any unfinished mini-batch.
    pub fn flush(&mut self) -> Result<()> {
        self.typical_weight.take();
        if self.has_pending() { self.step(&[]) } else { Ok(()) }
    }

    /// Leaves the final weights in the tables. A later example starts the optimiser anew.
    pub fn finish(&mut self, observe: Observer) -> Result<()> {
        self.flush()?;
        self.tally.trace.take(self.tally.seen);
        self.tally.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        self.leads = self.tables.iter().filter(|_| self.keeps_leads).map(leads_of).collect();
        std::mem::take(&mut self.optimizer).finish(&mut self.tables);
        (self.is_started, self.fresh, self.expected) = (false, true, 0);
        Ok(())
    }

    /// Saves or loads the stepper's state. No table has more than `rows` rows.
    pub fn save_or_load(&mut self, rows: usize, stream: &mut StateStream) {
        self.typical_weight.take();
        stream.json(&mut self.totals);
        stream.flag(&mut self.is_started);
        self.tables.iter_mut().for_each(|table| table.save_or_load_width(stream));
        if stream.is_reading() {
            self.optimizer = match self.is_started {
                true => Online::new(&self.settings, &mut self.tables),
                false => Online::default(),
            };
        }
        self.tables.iter_mut().for_each(|table| table.save_or_load_rows(rows, stream));
        self.optimizer.save_or_load(stream);
        stream.each(&mut self.sinks, Gradient::save_or_load);
        stream.each(&mut self.curvatures, Gradient::save_or_load);
        let mut inputs = self.sinks.iter().chain(&self.curvatures).flat_map(Gradient::inputs);
        stream.require(inputs.all(|feature| (feature.row as usize) < rows));
        stream.require(
            self.totals.is_valid() && (!self.is_started || self.sinks.len() == self.tables.len()),
        );
        stream.value(&mut self.pending);
        stream.require(self.pending < 1 << 30);
        stream.value(&mut self.pending_loss);
        stream.value(&mut self.detector);
        if stream.version >= 2 {
            stream.value(&mut self.pending_weight);
            stream.value(&mut self.pending_repeats);
            stream.require(self.pending_repeats <= self.pending);
            stream.flag(&mut self.keeps_leads);
        } else {
            self.keeps_leads = false;
            self.pending_weight = f64::from(self.pending) * self.totals.mean_weight();
        }
    }
}

impl<O: Objective> LiveWeights for Stepper<O> {
    fn copy_row(&self, table: usize, row: RowId, out: &mut [f32]) {
        let params = &self.tables[table];
        self.optimizer.final_weights(table, params, params.slot(row), &mut out[..params.width()]);
    }

    fn prefetch(&self, rows: &[RowId]) {
        let params = &self.tables[0];
        rows.iter().for_each(|&row| params.prefetch(params.slot(row)));
    }

    fn typical_weight(&self) -> f32 {
        let params = &self.tables[0];
        let copy = |slot, out: &mut [f32]| self.optimizer.final_weights(0, params, slot, out);
        *self.typical_weight.get_or_init(|| params.typical_weight_of(copy))
    }
}

/// How far each weight of a table in training is ahead of its average.
fn leads_of(params: &Params) -> Leads {
    let (mut leads, mut row) = (Leads::zeros(params), Vec::new());
    for slot in params.claimed() {
        let Some(averages) = params.state(slot).rchunks(params.width()).next() else { continue };
        row.clear();
        row.extend(params.weights(slot).iter().zip(averages).map(|(now, average)| now - average));
        leads.set(slot, &row);
    }
    leads
}

/// Resets a row's unchosen weights, and their averages, to zero after a step.
fn clear_unchosen(objective: &impl Objective, params: &mut Params, row: RowId) {
    for column in (0..params.width()).filter(|&column| !objective.is_free(row, column)) {
        params.clear(row, column);
    }
}
