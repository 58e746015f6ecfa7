//! The [`Engine`] of Newton's method: it numbers and counts each row, and holds it or learns it.

use super::block::{Block, Row, held};
use super::boosting::{Booster, hint};
use super::eviction::{evict, feature_bytes};
use super::folds::Folding;
use super::held_out::HeldOut;
use super::limits::Limits;
use super::loss::RowLoss;
use super::online::{FirstRun, Online, Schedule};
use super::publish::Fit;
use super::summary::{IN_TAIL, Summary};
use super::update::Update;
use crate::learn::batch::Batch;
use crate::learn::drift::{Detector, HORIZON};
use crate::learn::encoder::{Mode, SourceFacts};
use crate::learn::engine::Engine;
use crate::learn::eviction::eviction_warning;
use crate::learn::linear::class_weights::ClassWeights;
use crate::learn::linear::warnings::{empty_data_error, final_warnings};
use crate::learn::objective::Outcome;
use crate::learn::order::OrderCheck;
use crate::learn::previews::{ClassPreviews, Previews};
use crate::learn::report::{Event, Observer, Progress};
use crate::learn::tally::Tally;
use crate::model::any::ModelRef;
use crate::model::classes::{MAX_UNREPEATED, unrepeated};
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::kernels::vectorised;
use crate::model::linear::example::outputs;
use crate::model::linear::model::Linear;
use crate::model::linear::trees::{TreeScorer, Trees};
use crate::model::options::{Loss, Settings, Stop};
use crate::model::params::{Feature, NO_ROW, RowId};
use crate::model::records::examples::Examples;
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::state_stream::StateStream;
use crate::model::view::View;

/// The engine returns to its caller after this many rows.
const BUNDLE: u64 = 512;

/// The sparse features that enter the head however rare they are. Row by row a classifier takes
/// fewer, since it must solve often; a regressor is exact only in those that enter at once.
const FREE_PLACES: usize = 256;
const FREE_PLACES_ROW_BY_ROW: usize = 32;

/// Rows fade until there are about this many for each weight, since the curvature of the first
/// ones was taken far from the optimum.
const FADING_ROWS_PER_WEIGHT: f64 = 100.0;

/// What `--drift` keeps of the rows before a change, in rows.
const ROWS_KEPT_AT_CHANGE: f64 = 16.0;

pub(crate) struct Newton {
    model: Linear,
    fit: Fit,
    limits: Limits,
    class_weights: ClassWeights,
    block: Block,
    booster: Option<Booster>,
    /// The held-out scores of the last block, where they are needed.
    held_out: HeldOut,
    /// Whether each row is learned as it comes, and not held in the block.
    is_online: bool,
    online: Online,
    schedule: Schedule,
    first_run: FirstRun,
    detector: Detector,
    /// The weight row of each named feature in the current batch, unless these are outdated.
    named: Vec<RowId>,
    is_renumbered: bool,
    /// The values of the present row.
    dense: Vec<f32>,
    sparse: Vec<Feature>,
    previews: Option<ClassPreviews>,
    order: OrderCheck,
    /// Whether the order of the rows has mattered, and whether features have been dropped.
    has_summarised: bool,
    has_evicted: bool,
    /// See [`Mode::is_open_ended`].
    is_open_ended: bool,
    /// The label of a row of weight 0. A model needs a class, so it takes this one if it has none.
    spare_label: Option<String>,
    tally: Tally,
    /// The share of the data that has been read, where that is known.
    fraction: Option<f64>,
    stop: Stop,
}

/// Fails unless Newton's method can train a model with this many columns of numbers.
pub(crate) fn check_fit(settings: &Settings, columns: usize) -> Result<()> {
    let most = Limits::of(settings).columns();
    if columns <= most {
        return Ok(());
    }
    let cause = format!(
        "--optimizer newton cannot take more than {most} columns of numbers, and this data has \
         {columns}: it keeps a number for each pair of them"
    );
    Err(Error::usage(cause).remedy("give --optimizer psa, or more --max-memory if you gave that"))
}

impl Newton {
    /// The engine of a new model, or of one that has a summary.
    pub fn boxed(mut model: Linear, mode: Mode) -> Result<Box<dyn Engine>> {
        let dense = model.schema.width() + 1;
        let summary = match model.summary.take() {
            Some(bytes) => Summary::of_model(&model, &bytes)?,
            None => Summary::new(dense),
        };
        model.drop_weights();
        let settings = &model.settings;
        let is_online = settings.shuffle_seed().is_none() && !settings.is_cached();
        let known = model.labels().len().max(usize::from(model.totals.learned() > 0));
        Ok(Box::new(Self {
            limits: Limits::of(settings),
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), &model.targets)?,
            block: Block::new(dense),
            booster: settings.nonlinear.then(|| Booster::new(&model, summary.sums.rows, is_online)),
            held_out: HeldOut::default(),
            is_online,
            online: Online::default(),
            schedule: Schedule::default(),
            first_run: FirstRun::default(),
            detector: Detector::default(),
            named: Vec::new(),
            is_renumbered: false,
            dense: vec![f32::from(settings.intercept); dense],
            sparse: Vec::new(),
            previews: mode.previews.then(|| ClassPreviews::new(known)),
            order: OrderCheck::default(),
            has_summarised: is_online,
            has_evicted: false,
            is_open_ended: mode.is_open_ended,
            spare_label: None,
            tally: Tally::default(),
            fraction: None,
            stop: Stop::default(),
            fit: Fit::new(&model, summary),
            model,
        }))
    }

    /// Numbers a row's label and features, counts them, and leaves its values in `dense` and
    /// `sparse`. Returns its target.
    #[inline(always)]
    fn encode(&mut self, rows: &Rows, index: usize) -> Result<f32> {
        let (row, summary) = (rows.row(index), &mut self.fit.summary);
        let Linear { names, targets, schema, .. } = &mut self.model;
        let (target, weight) =
            (targets.take(row.label, schema.labels_are_counts)?, f64::from(row.weight));
        if (self.is_online && !self.is_open_ended)
            && targets.counts.len() == MAX_UNREPEATED
            && targets.counts.iter().all(|&count| count == 1)
        {
            return Err(unrepeated());
        }
        let values = self.dense.iter_mut().zip(row.dense).zip(&mut summary.has_missing);
        for ((out, &value), has_missing) in values {
            *out = held(value);
            *has_missing |= u8::from(value.is_nan());
        }
        summary.moments.add_dense(&self.dense, weight);
        self.sparse.clear();
        if !row.sparse.is_empty() {
            self.sparse.extend(row.sparse.iter().map(|&Feature { row: parsed, value }| Feature {
                row: row.dense.len() as u32 + names.intern_unscaled(rows, parsed, &self.named),
                value,
            }));
            let features = row.dense.len() + names.vocabulary.len();
            if features > summary.features() {
                summary.resize(features);
            }
            summary.moments.add_sparse(&self.sparse, weight);
        }
        summary.sums.rows += 1.0;
        summary.sums.weight += weight;
        if targets.origin.is_some() {
            let factor = if schema.labels_are_counts { 1.0 } else { f64::from(target) };
            summary.sums.label_squares += weight * (factor * f64::from(target));
        } else {
            summary.class_totals.resize(targets.classes.len(), 0.0);
            summary.class_totals[target as usize] += weight;
            self.order.see_class(target as u32);
        }
        Ok(target)
    }

    /// Takes one row. One of weight 0 is counted and answered, and changes nothing else.
    #[inline(always)]
    fn take(&mut self, batch: &Batch, rows: &Rows, index: usize, observe: Observer) -> Result<()> {
        let weight = rows.row(index).weight;
        if self.previews.is_some() {
            self.preview(rows, index);
        }
        if weight == 0.0 {
            self.spare_label.get_or_insert_with(|| rows.row(index).label.to_owned());
            self.model.totals.weightless += 1;
            self.model.totals.examples += 1;
            self.tally.report.examples += 1;
            return Ok(());
        }
        let target = self.encode(rows, index).map_err(|error| (batch.locate)(error, index))?;
        let totals = &mut self.model.totals;
        (totals.examples, totals.steps) = (totals.examples + 1, totals.steps + 1);
        totals.add(Outcome { labels: 1, weight, ..Outcome::default() });
        self.tally.seen += 1;
        self.tally.report.examples += 1;
        self.tally.report.tokens += 1;
        if self.is_online {
            self.learn_row(target, weight, observe)?;
        } else {
            self.block.push(Row { dense: &self.dense, sparse: &self.sparse, target, weight });
            if self.block.bytes(outputs(self.model.labels().len())) >= self.limits.block_bytes {
                self.learn_block(false, observe)?;
                self.has_summarised = true;
            }
        }
        if self.model.settings.max_memory.is_some() {
            self.make_room(observe)?;
        }
        Ok(())
    }

    /// Notes what the model predicts for a row that it has yet to learn.
    #[inline(never)]
    fn preview(&mut self, rows: &Rows, index: usize) {
        self.note_unsolved_rows();
        let Linear { names, scaling, settings, .. } = &self.model;
        let (row, summary) = (rows.row(index), &self.fit.summary);
        // An earlier row of this batch may have added one of this row's names.
        for named in row.sparse.iter().filter_map(|feature| feature.row.checked_sub(DIRECT)) {
            self.named[named as usize] = names.vocabulary.find(rows.hashes[named as usize]);
        }
        names.find(rows, index, &self.named, &scaling.sparse, &mut self.sparse);
        self.sparse.retain(|feature| feature.row != NO_ROW);
        let dense = (0..).zip(row.dense.iter().copied().chain([f32::from(settings.intercept)]));
        let first = row.dense.len() as u32;
        let sparse = self.sparse.iter().map(|feature| (first + feature.row, feature.value));
        let mut scores = vec![0.0; self.model.labels().len().max(1)];
        for (feature, value) in dense.chain(sparse).filter(|pair| !pair.1.is_nan()) {
            let weights = self.fit.weights(feature);
            scores
                .iter_mut()
                .zip(weights)
                .for_each(|(score, own)| *score += own * f64::from(value));
        }
        if !self.model.trees.is_empty() {
            let mut own = vec![0.0; summary.outputs];
            TreeScorer::default().add(&self.model.trees, (rows, index + 1), index, &mut own);
            scores.iter_mut().zip(own).for_each(|(score, own)| *score += f64::from(own));
        }
        let Some(previews) = &mut self.previews else { return };
        previews.known = self.model.targets.classes.len();
        match self.model.targets.origin {
            Some(_) if summary.sums.rows == 0.0 => previews.values.push(f32::NAN),
            Some(_) => previews.values.push(scores[0] as f32),
            None => {
                let scores = Vec::from_iter(scores.iter().map(|&score| score as f32));
                let cut_off = (self.model.settings.threshold, self.model.cut_off_class());
                previews.add_by_cut_off(&scores, cut_off, &mut self.model.tracked);
            }
        }
    }

    fn class_weight(&mut self, class: usize) -> f32 {
        let summary = &self.fit.summary;
        match self.class_weights {
            ClassWeights::Balanced { .. } => {
                let totals = &summary.class_totals;
                (summary.sums.weight / (totals.len() as f64 * totals[class])) as f32
            }
            ClassWeights::Listed { .. } => self.class_weights.of(class, &self.model.targets),
        }
    }

    #[inline(always)]
    fn add_classes(&mut self) {
        let classes = self.model.labels().len();
        if outputs(classes) > self.fit.summary.outputs {
            self.fit.summary.add_classes(classes, self.limits);
            self.model.tracked.calibration.noise = 0.0;
        }
    }

    fn update(&mut self) -> (Update<'_>, &mut Summary, &Block) {
        let needs_scores = self.needs_held_out_scores();
        let folding = Folding::of(&self.model);
        let (settings, tracked) = (&self.model.settings, &mut self.model.tracked);
        let update = Update {
            settings,
            penalty: &self.fit.penalty,
            tracked,
            stop: &self.stop,
            parts: &[],
            held_out: needs_scores.then_some((&mut self.held_out, folding)),
            allows_noise: settings.label_noise && self.model.trees.is_empty(),
        };
        (update, &mut self.fit.summary, &self.block)
    }

    fn all_class_weights(&mut self) -> Vec<f32> {
        (0..self.model.labels().len()).map(|class| self.class_weight(class)).collect()
    }

    fn needs_held_out_scores(&self) -> bool {
        self.booster.is_some() || self.model.watched_class().is_some()
    }

    /// Gives the block, which the linear weights have learned from, to the trees and to the choice
    /// of a cut-off, and empties it.
    fn use_held_out_scores(&mut self, is_last: bool, observe: Observer) -> Result<()> {
        let (class_weights, progress) = (&self.all_class_weights(), self.progress());
        let (block, summary, held_out) = (&self.block, &mut self.fit.summary, &self.held_out);
        let count = |model: &mut Linear, row: usize, scores: &[f32]| {
            model.count_for_cut_off(scores, block.targets[row], block.weights[row]);
        };
        if let Some(booster) = &mut self.booster {
            let (model, learned) =
                ((&mut self.model, &mut *summary), (block, held_out, &class_weights[..]));
            let scored = booster.learn(model, learned, is_last, &mut || {
                observe(Event::Progress(progress));
                self.stop.check()
            })?;
            let rows = scored.rows.iter().zip(scored.scores.chunks(summary.outputs));
            rows.for_each(|(&row, scores)| count(&mut self.model, row as usize, scores));
        } else if self.model.watched_class().is_some() {
            let rows = held_out.scores.chunks(summary.outputs).enumerate();
            rows.for_each(|(row, scores)| count(&mut self.model, row, scores));
        }
        self.block.clear();
        Ok(())
    }

    /// `is_last` says that the run ends with this block.
    fn learn_block(&mut self, is_last: bool, observe: Observer) -> Result<()> {
        let rows = self.block.len();
        if rows == 0 {
            return Ok(());
        }
        let class_weights = self.all_class_weights();
        self.add_classes();
        self.fit.summary.promote(self.block.features.clone(), FREE_PLACES, self.limits);
        let progress = self.progress();
        let (mut update, summary, block) = self.update();
        let (loss, objective) =
            update.learn(summary, block, &class_weights, (observe, progress))?;
        self.tally.report.objective = Some(objective);
        if self.has_summarised {
            self.count_loss(loss, rows as u64);
        } else {
            // The iterations are the first block's learning curve.
            self.tally.loss += loss;
        }
        if self.booster.is_none() && self.fit.summary.sums.rows == rows as f64 {
            let gain = hint(&self.model, &self.block, &self.fit.summary, &class_weights)?;
            self.tally.report.nonlinear_gain = gain;
        }
        self.use_held_out_scores(is_last, observe)
    }

    /// Lets the rows before the last solve count for less, as long as there are few. The nth row
    /// ends with a share of n / (n + few).
    fn fade(&mut self) {
        let summary = &mut self.fit.summary;
        let few = FADING_ROWS_PER_WEIGHT * (summary.head.len() * summary.outputs) as f64;
        let trust = |rows: f64| rows / (rows + few);
        let (now, before) = (summary.sums.rows, summary.sums.rows - self.schedule.rows);
        if before > 0.0 && self.model.settings.loss != Some(Loss::Squared) {
            summary.fade_head(trust(before) / trust(now));
        }
    }

    fn count_loss(&mut self, loss: f64, rows: u64) {
        self.tally.loss += loss;
        self.tally.trace.loss += loss;
        self.tally.trace.labels += rows;
        if self.tally.trace.is_due(self.tally.seen) {
            self.tally.trace.take(self.tally.seen);
        }
    }

    /// Adds the present row to the summary, and solves that if it is time.
    #[inline(always)]
    fn learn_row(&mut self, target: f32, weight: f32, observe: Observer) -> Result<()> {
        let (classes, row_weight) = (self.model.labels().len(), weight);
        let weight = weight * if classes > 0 { self.class_weight(target as usize) } else { 1.0 };
        self.add_classes();
        let needs_scores = self.needs_held_out_scores();
        let (summary, tracked) = (&mut self.fit.summary, &mut self.model.tracked);
        if classes > 2 {
            self.first_run.see(
                summary,
                target as u64,
                self.model.targets.counts[target as usize] == 1,
            );
        }
        let free = if classes > 0 { FREE_PLACES_ROW_BY_ROW } else { FREE_PLACES };
        let most = summary.head_limit(self.limits).min(summary.dense() + free);
        // Each new place copies the matrices, which in a wide table is left to the next solve.
        if summary.head.len() < most && summary.dense() <= FREE_PLACES {
            let features = self.sparse.iter().map(|feature| feature.row);
            let new = features.filter(|&feature| summary.places[feature as usize] == IN_TAIL);
            summary.promote(new.collect(), free, self.limits);
        }
        let row = Row { dense: &self.dense, sparse: &self.sparse, target, weight };
        self.online.score(summary, row);
        if classes == 0 {
            let seen = (self.online.scores[0], target);
            RowLoss::follow(&self.model.settings, tracked, seen, summary.sums.rows);
        }
        if needs_scores {
            self.block.push(Row { weight: row_weight, ..row });
            self.held_out.scores.clear();
            self.held_out.scores.extend(self.online.scores.iter().map(|&score| score as f32));
        }
        let loss = RowLoss::new(&self.model.settings, tracked).row_by_row(tracked, summary);
        let number = self.model.totals.steps;
        let value = self.online.step(summary, (row, number), loss, &self.fit.penalty);
        let mut with_trees = None;
        if needs_scores {
            self.use_held_out_scores(false, observe)?;
            with_trees = self.booster.as_mut().and_then(|own| own.row_loss.take());
        }
        self.count_loss(f64::from(weight) * with_trees.unwrap_or(value), 1);
        let has_changed = self.model.settings.drift && self.detects_change(value, observe);
        if self
            .schedule
            .count(self.sparse.len(), f64::from(weight) / self.fit.summary.mean_weight())
            || has_changed
        {
            self.solve_summary()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn solve_summary(&mut self) -> Result<()> {
        let (summary, limits) = (&mut self.fit.summary, self.limits);
        self.first_run.catch_up(summary);
        let size = summary.head.len();
        if size < summary.head_limit(limits) {
            let tail = (0..).zip(&summary.places).filter(|pair| *pair.1 == IN_TAIL);
            let due = tail.map(|pair| pair.0).filter(|&own| summary.deserves_head(own, size, 0));
            summary.promote(due.collect(), 0, limits);
        }
        if self.model.settings.drift && summary.sums.rows > 1.1 * HORIZON as f64 {
            let factor = HORIZON as f64 / summary.sums.rows;
            summary.forget(factor);
            self.booster.iter_mut().for_each(|own| own.fade(&mut self.model.trees, factor));
        }
        let (mut update, summary, _) = self.update();
        update.solve_summary(summary)?;
        self.fade();
        self.schedule = Schedule::after_solve(&self.fit.summary);
        Ok(())
    }

    /// Shows the last row's error to `--drift`, and forgets nearly all rows if that finds a change.
    ///
    /// A classifier's error is its loss beyond what its own probabilities expect. That stays near
    /// zero when only the features move, as they do in any series.
    #[inline(never)]
    fn detects_change(&mut self, loss: f64, observe: Observer) -> bool {
        let summary = &mut self.fit.summary;
        let error = match self.model.targets.origin {
            Some(_) => (loss * summary.sums.weight / summary.sums.loss.max(1e-30)).sqrt(),
            None => self.online.surprise(),
        };
        self.detector.see(Outcome { examples: 1, labels: 1, ..Outcome::default() }, error);
        let has_changed = self.detector.verdict() == Some(0);
        if has_changed {
            summary.forget((ROWS_KEPT_AT_CHANGE / summary.sums.rows).min(1.0));
            if let Some(booster) = &mut self.booster {
                (self.model.trees, summary.set_aside) = (Trees::default(), Vec::new());
                *booster = Booster::new(&self.model, 0.0, true);
            }
            self.model.tracked.honest_scores.clear();
            self.schedule = Schedule::default();
            observe(Event::Warning(format!(
                "the error has risen after {} examples, so the earlier ones are forgotten",
                self.model.totals.examples
            )));
        }
        has_changed
    }

    #[inline(never)]
    fn make_room(&mut self, observe: Observer) -> Result<()> {
        if feature_bytes(&self.model, &self.fit.summary) > self.limits.feature_bytes {
            self.learn_block(false, observe)?;
            let numbers = evict(&mut self.model, &mut self.fit.summary, self.limits.feature_bytes)?;
            self.booster.iter_mut().for_each(|booster| booster.renumber(&numbers));
            self.is_renumbered = true;
            if !std::mem::replace(&mut self.has_evicted, true) {
                observe(eviction_warning(self.model.totals.examples));
            }
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        let tokens = self.tally.report.tokens.saturating_sub(self.block.len() as u64);
        let loss = self.tally.loss / tokens.max(1) as f64;
        Progress { pass: 1, examples: self.tally.seen, fraction: self.fraction, loss, tokens }
    }

    fn report_progress(&mut self, observe: Observer) {
        self.tally.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        observe(Event::Progress(self.progress()));
    }

    /// Tells the fit whether rows have come since the last solve.
    fn note_unsolved_rows(&mut self) {
        let length = self.dense.len() + self.schedule.longest as usize;
        self.fit.unsolved_length = (self.schedule.rows > 0.0).then_some(length as f64);
    }
}

impl Engine for Newton {
    fn model(&self) -> ModelRef<'_> {
        ModelRef::Linear(&self.model)
    }

    fn examples(&self) -> u64 {
        self.model.totals.examples
    }

    /// The block's rows count as learned, since every model that is given out has learned them.
    fn held(&self) -> u64 {
        0
    }

    fn solves_blocks(&self) -> bool {
        !self.is_online && self.booster.is_none()
    }

    fn stop_on(&mut self, stop: Stop) {
        self.stop = stop;
    }

    fn check_stop(&self) -> Result<()> {
        self.stop.check()
    }

    fn begin_source(&mut self, _: SourceFacts) -> Result<()> {
        self.order = OrderCheck::default();
        Ok(())
    }

    fn learn(&mut self, batch: &mut Batch, most: u64, observe: Observer) -> Result<bool> {
        self.stop.check()?;
        let Examples::Rows(rows) = batch.examples else { return Ok(false) };
        self.is_renumbered |= std::mem::take(&mut batch.is_new);
        let before = self.tally.seen;
        let has_more = vectorised!(_simd => {
            for _ in 0..most.min(BUNDLE) {
                let Some(index) = batch.peek() else { return Ok::<_, Error>(false) };
                if std::mem::take(&mut self.is_renumbered) {
                    self.model.names.vocabulary.find_all(&rows.hashes, &mut self.named);
                }
                self.take(batch, rows, index, observe)?;
                batch.advance();
            }
            Ok(true)
        })?;
        if self.tally.seen > before {
            self.fraction = batch.fraction;
            self.report_progress(observe);
        }
        Ok(has_more)
    }

    fn sync(&mut self, _: Observer) -> Result<()> {
        Ok(())
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.tally
    }

    fn take_previews(&mut self) -> Previews {
        ClassPreviews::take(&mut self.previews)
    }

    fn has_pending(&mut self) -> bool {
        self.block.len() > 0
    }

    fn flush(&mut self) -> Result<()> {
        self.learn_block(true, &mut drop)
    }

    fn drop_sample(&mut self) {
        if let Some(booster) = &mut self.booster {
            *booster = Booster::new(&self.model, self.fit.summary.sums.rows, self.is_online);
        }
    }

    fn view(&mut self) -> Option<View<'_>> {
        if self.has_pending() {
            return None;
        }
        self.note_unsolved_rows();
        self.fit.publish_scales(&mut self.model);
        self.model.update_cut_off();
        Some(View { model: ModelRef::Linear(&self.model), live: Some(&self.fit) })
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        self.model.names.save_or_load(stream);
        stream.json(&mut self.model.totals);
        stream.json(&mut self.model.tracked);
        stream.require(self.model.totals.is_valid() && self.model.tracked.is_valid());
        self.fit.summary.save_or_load(&self.model, stream);
        self.block.save_or_load(self.fit.summary.features(), self.model.labels().len(), stream);
        stream.value(&mut self.schedule);
        stream.value(&mut self.first_run);
        stream.value(&mut self.detector);
        if let Some(booster) = &mut self.booster {
            booster.save_or_load(&mut self.model, &self.fit.summary, stream);
        }
    }

    fn finish(&mut self, observe: Observer) -> Result<ModelFile> {
        if self.has_pending() {
            self.learn_block(true, observe)?;
        } else if self.booster.is_some() && !self.is_open_ended {
            // The trees may be due to be grown anew.
            self.held_out = HeldOut::default();
            self.use_held_out_scores(true, observe)?;
        }
        if !self.model.trees.is_empty() && !self.is_online {
            // The blocks' losses are those of the linear weights alone.
            let loss = self.booster.as_ref().and_then(Booster::held_out_loss);
            self.tally.loss =
                loss.map_or(self.tally.loss, |loss| loss * self.tally.report.tokens as f64);
            self.tally.report.objective = None;
        }
        self.tally.report.nonlinear =
            self.booster.as_ref().map(|own| own.report(&self.model.trees));
        let targets = &mut self.model.targets;
        if targets.origin.is_none() && targets.counts.is_empty() {
            self.spare_label.as_deref().map(|label| targets.admit(label)).transpose()?;
        }
        self.tally.report.passes = self.model.settings.passes.unwrap_or(1);
        self.tally.trace.take(self.tally.seen);
        self.report_progress(observe);
        self.note_unsolved_rows();
        self.fit.publish(&mut self.model);
        self.model.update_cut_off();
        self.model.summary = Some(self.fit.summary.save(&self.model));
        let file = self.model.to_file();
        self.model.drop_weights();
        file
    }

    fn warnings(&mut self, is_complete: bool) -> Vec<String> {
        let is_order_lost = self.has_summarised && self.order.is_sorted_by_class();
        let order = self.order.warning(&self.model.settings).filter(|_| is_order_lost);
        let last = is_complete
            .then(|| final_warnings(&self.model, &self.model.totals, &self.class_weights));
        order.into_iter().chain(last.unwrap_or_default()).collect()
    }

    fn empty_data_error(&self) -> Error {
        empty_data_error()
    }
}
