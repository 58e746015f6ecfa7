//! Decides when a run grows its trees, and gives them all other rows to learn from.

use std::mem::take;

use crate::learn::linear::newton::block::Block;
use bytemuck::{Pod, Zeroable};
use rayon::ThreadPool;

use super::examples::{Examples, Learned, Part, ScoredRows, extend_hashes};
use super::refine::{Room, refine};
use super::rounds::Gain;
use super::sample::Sample;
use super::search::{Found, Losses, search};
use super::slopes::Scored;
use super::task::{Budget, LEAST_ROWS, Tick};
use super::trial::SURE;
use crate::learn::linear::newton::folds::{Folding, random_order};
use crate::learn::linear::newton::held_out::{HeldOut, can_overfit, scores_of};
use crate::learn::linear::newton::limits::Limits;
use crate::learn::linear::newton::summary::{IN_TAIL, Summary};
use crate::learn::report::Nonlinear;
use crate::learn::threads::{pool, thread_count};
use crate::model::error::Result;
use crate::model::linear::model::Linear;
use crate::model::linear::trees::bins::Binner;
use crate::model::linear::trees::tree::{NODES, Node};
use crate::model::linear::trees::{Ensemble, Trees};
use crate::model::state_stream::StateStream;

/// The most trees of a model, which then take 10 MB, and the most that one run adds.
pub(super) const MAX_TREES: usize = 8192;
const MAX_NEW_TREES: usize = 4096;

/// Trees are reviewed once the run's rows have grown by this factor, and at its end.
const GROWTH: u64 = 2;

/// A learner starts again for each of its first 256 rows, so trees wait until those are past.
const FIRST_REVIEW: f64 = 300.0;

/// A resumed run adds trees only if it has this share of all rows, or the model has none.
const LEAST_SHARE: f64 = 0.125;

/// Trees are out of date if their loss on so many rows of the sample exceeds the expected one by
/// this share. That happens if the later rows are unlike the first.
const CHECKED_ROWS: u32 = 8192;
const OUTDATED: f64 = 0.1;

/// What is known of the run's last search for trees.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct LastSearch {
    /// The rows that the run had had when its trees were last grown or checked.
    checked_rows: u64,
    /// 1 if the sample had all the run's rows by then, and room for more.
    had_room: u64,
    outputs: u64,
    /// The mean held-out loss without and with the run's trees.
    before: f64,
    after: f64,
}

impl LastSearch {
    /// Whether the model now does clearly worse on some examples than the search had found.
    fn is_outdated(&self, examples: Examples, trees: &Trees) -> bool {
        let rows = examples.block.len() as u32;
        let rows = Vec::from_iter((0..rows).step_by(rows.div_ceil(CHECKED_ROWS) as usize));
        let part = Part::new(examples, &rows, &Binner::default(), &trees.ensembles);
        let expected = Vec::from_iter(part.weights.iter().map(|&own| self.after * f64::from(own)));
        let excess =
            Gain::between(&part.losses(examples.loss, &part.scores, 0..rows.len()), &expected);
        self.outputs != examples.outputs as u64
            || excess.sum > OUTDATED * expected.iter().sum::<f64>() && excess.sureness() > SURE
    }
}

pub(in super::super) struct Booster {
    sample: Sample,
    last: LastSearch,
    /// The ensembles that earlier runs left, and their rows.
    inherited: usize,
    inherited_rows: f64,
    /// Whether the rows come one by one.
    is_online: bool,
    /// The loss that the last such row had with the trees, until it is taken.
    pub row_loss: Option<f64>,
    /// The hash of each name in the vocabulary.
    hashes: Vec<u64>,
    limits: Limits,
    pool: Option<ThreadPool>,
}

/// What `--nonlinear` has made of a model. It is taken out of the model while it learns.
struct Additions {
    trees: Trees,
    /// See [`Summary::set_aside`].
    set_aside: Vec<f64>,
}

impl Booster {
    /// The model has learned from so many `earlier_rows`, which no sample can have.
    pub fn new(model: &Linear, earlier_rows: f64, is_online: bool) -> Self {
        Self {
            sample: Sample::new(model.schema.width() + 1),
            last: LastSearch::default(),
            inherited: model.trees.ensembles.len(),
            inherited_rows: earlier_rows,
            is_online,
            row_loss: None,
            hashes: Vec::new(),
            limits: Limits::of(&model.settings),
            pool: None,
        }
    }

    /// Learns from a block that the summary has learned from, or from one row. `is_last` says that
    /// the run ends with it. Where a cut-off is to be chosen, this returns held-out scores.
    pub fn learn(
        &mut self,
        (model, summary): (&mut Linear, &mut Summary),
        (block, held_out, class_weights): (&Block, &HeldOut, &[f32]),
        is_last: bool,
        tick: Tick,
    ) -> Result<ScoredRows> {
        extend_hashes(&mut self.hashes, model);
        if self.pool.is_none() && self.sample.offered as usize + block.len() >= LEAST_ROWS {
            self.pool = Some(pool(thread_count(model.settings.threads))?);
        }
        let mut added =
            Additions { trees: take(&mut model.trees), set_aside: take(&mut summary.set_aside) };
        let learned = Learned { block, held_out, summary, class_weights };
        let scored = self.update(&mut added, model, (learned, is_last), tick);
        (model.trees, summary.set_aside) = (added.trees, added.set_aside);
        scored
    }

    fn update(
        &mut self,
        added: &mut Additions,
        model: &Linear,
        (learned, is_last): (Learned, bool),
        tick: Tick,
    ) -> Result<ScoredRows> {
        let Learned { block, held_out, summary, .. } = learned;
        let is_first = self.sample.offered == 0 && block.len() >= LEAST_ROWS;
        let is_scored =
            model.watched_class().is_some() || self.is_online && !added.trees.is_empty();
        let mut scored = is_scored.then(ScoredRows::default);
        if is_first {
            self.grow(added, model, (learned, 0, block.len() as u64), (tick, scored.as_mut()))?;
            self.last.had_room = u64::from(block.bytes(summary.outputs) < self.limits.block_bytes);
        }
        // A search has given held-out scores already.
        let unscored = scored.as_mut().filter(|own| own.rows.is_empty());
        if (!is_first || self.inherited > 0) && (!added.trees.is_empty() || unscored.is_some()) {
            let order = random_order(0..block.len(), model.settings.seed ^ self.sample.offered);
            let examples = Examples::new(model, (&self.hashes, &added.set_aside), learned);
            refine(&mut added.trees, (examples, &order), self.room(), unscored);
            if let (Some(ScoredRows { scores, .. }), targets @ [_]) = (&scored, &block.targets[..])
            {
                self.row_loss = Scored { scores, targets, loss: examples.loss }.losses(0..1).pop();
            }
            if is_first {
                added.trees.rows = self.inherited_rows + block.len() as f64;
            }
        }
        if !is_first || !is_last {
            for (row, scores) in held_out.scores.chunks(summary.outputs).enumerate() {
                self.sample.offer(block.row(row), scores, self.limits.sample_bytes);
            }
            let (rows, checked) = (self.sample.offered, self.last.checked_rows);
            let is_young = self.inherited_rows + (rows as f64) < FIRST_REVIEW;
            let is_due = rows >= GROWTH * checked && !is_young || is_last && rows > checked;
            if is_due && self.sample.block.len() >= LEAST_ROWS {
                self.review(added, model, learned, tick)?;
            }
        }
        Ok(scored.unwrap_or_default())
    }

    /// Grows the run's trees anew on the sample, if that is still growing or they are out of date.
    fn review(
        &mut self,
        added: &mut Additions,
        model: &Linear,
        learned: Learned,
        tick: Tick,
    ) -> Result<()> {
        let (sample, summary) =
            (std::mem::replace(&mut self.sample, Sample::new(0)), learned.summary);
        let mut held_out =
            HeldOut { scores: scores_of(summary, &sample.block), shifts: Vec::new() };
        let present = Learned { block: &sample.block, held_out: &held_out, ..learned };
        let present = Examples::new(model, (&self.hashes, &added.set_aside), present);
        let mut result = Ok(());
        if self.last.had_room == 1 || self.last.is_outdated(present, &added.trees) {
            // The present weights are the ones that the trees must suit, unless they have overfitted.
            let mut first = 0;
            if can_overfit(summary, summary.sums.loss) && sample.has_scores(summary.outputs) {
                held_out.scores.clone_from(&sample.scores);
                // Row by row, the first rows were scored by weights that had learned little.
                first = if self.is_online { sample.block.len() / 3 } else { 0 };
            }
            let learned = Learned { block: &sample.block, held_out: &held_out, ..learned };
            result = self.grow(added, model, (learned, first, sample.offered), (tick, None));
            self.last.had_room = u64::from(sample.chance == 1.0);
        }
        self.last.checked_rows = sample.offered;
        self.sample = sample;
        result
    }

    /// Replaces the run's trees with ones that are grown on some of its `rows` rows: those of
    /// a block from the `first` on.
    fn grow(
        &mut self,
        Additions { trees, set_aside }: &mut Additions,
        model: &Linear,
        (learned, first, rows): (Learned, usize, u64),
        (tick, scored): (Tick, Option<&mut ScoredRows>),
    ) -> Result<()> {
        let outputs = learned.summary.outputs as u64;
        self.last = LastSearch { checked_rows: rows, outputs, ..LastSearch::default() };
        let earlier = &trees.ensembles[..self.inherited];
        // New trees know nothing of the earlier runs' rows, so they count for this run's share.
        let share = rows as f64 / (rows as f64 + self.inherited_rows);
        let is_worthwhile = share >= LEAST_SHARE || earlier.is_empty();
        let Some(pool) = self.pool.as_ref().filter(|_| is_worthwhile) else { return Ok(()) };
        let room = self.room().trees.saturating_sub(earlier.iter().map(Ensemble::size).sum());
        let (bytes, seed) = (self.limits.tree_bytes, model.settings.seed);
        let mut budget = Budget { bytes, trees: room.min(MAX_NEW_TREES), seed, pool, tick };
        // Only a model's first trees set weights aside.
        let lasting = if earlier.is_empty() { &[][..] } else { &set_aside[..] };
        let examples = Examples::new(model, (&self.hashes, lasting), learned);
        let order = Folding::of(model).order(learned.block, learned.summary, first);
        let (found, Losses { before, after }) =
            search((examples, &order), earlier, &mut budget, scored)?;
        (self.last.before, self.last.after) = (before, after);
        trees.ensembles.truncate(self.inherited);
        if trees.is_empty() {
            (trees.rows, *set_aside) = (0.0, Vec::new());
        }
        let Some(Found { mut ensemble, linear_share, rest }) = found else { return Ok(()) };
        if linear_share < 1.0 {
            let weights = learned.summary.weights.iter();
            set_aside.extend(weights.map(|weight| share * (1.0 - linear_share) * weight));
        }
        ensemble.change(|value, _| *value *= share as f32);
        let growth = (rows as f64 / (learned.block.len() - first) as f64 / share) as f32;
        let nodes = ensemble.trees.iter_mut().flat_map(|tree| &mut tree.nodes);
        nodes.for_each(|node| node.curvature *= growth);
        trees.ensembles.push(ensemble);
        trees.rows = self.inherited_rows + (rows - rest.len() as u64) as f64;
        refine(
            trees,
            (Examples::new(model, (&self.hashes, set_aside), learned), &rest),
            self.room(),
            None,
        );
        Ok(())
    }

    fn room(&self) -> Room<'_> {
        let bytes = self.limits.tree_bytes / 4;
        Room {
            bytes,
            trees: MAX_TREES.min(bytes / (NODES * size_of::<Node>())),
            pool: self.pool.as_ref(),
        }
    }

    /// Makes the earlier rows count for less.
    pub fn fade(&mut self, trees: &mut Trees, factor: f64) {
        trees
            .ensembles
            .iter_mut()
            .for_each(|own| own.change(|_, curvature| *curvature *= factor as f32));
        trees.rows *= factor;
        self.inherited_rows *= factor;
    }

    /// Follows a change in the features' numbers. See [`Summary::renumber_features`].
    pub fn renumber(&mut self, numbers: &[u32]) {
        self.sample
            .block
            .retain(|_| true, |old| Some(numbers[old as usize]).filter(|&new| new != IN_TAIL));
        self.hashes.clear();
    }

    /// The mean loss of held-out rows in the run's last search, if it has made one.
    pub fn held_out_loss(&self) -> Option<f64> {
        (self.last.before > 0.0).then_some(self.last.after)
    }

    pub fn report(&self, trees: &Trees) -> Nonlinear {
        Nonlinear {
            trees: trees.all().count(),
            leaves: trees.leaves(),
            crossed_levels: trees.cells(),
            held_out_gain: self.held_out_loss().map(|after| 1.0 - after / self.last.before),
        }
    }

    pub fn save_or_load(
        &mut self,
        model: &mut Linear,
        summary: &Summary,
        stream: &mut StateStream,
    ) {
        model.trees.save_or_load(&model.schema, summary.outputs, stream);
        self.sample.save_or_load(summary.features(), model.labels().len(), stream);
        stream.value(&mut self.last);
        stream.number(&mut self.inherited);
        stream.finite(std::slice::from_mut(&mut self.inherited_rows));
        stream.require(self.inherited <= model.trees.ensembles.len() && self.inherited_rows >= 0.0);
        self.hashes.clear();
    }
}
