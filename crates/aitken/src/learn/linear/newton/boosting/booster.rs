//! Decides when a run grows its trees, and gives them all other rows to learn from.

use bytemuck::{Pod, Zeroable};
use rayon::ThreadPool;

use super::examples::{Examples, Learned, Part, ScoredRow, extend_hashes};
use super::refine::{Room, refine};
use super::rounds::Gain;
use super::sample::Sample;
use super::search::{Found, Losses, search};
use super::task::{LEAST_ROWS, Means, Tick};
use super::trial::SURE;
use crate::learn::linear::newton::held_out::{HeldOut, can_overfit, random_order, scores_of};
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

/// A resumed run adds trees only if it has this share of all the rows that trees have learned from.
const LEAST_SHARE: f64 = 0.125;

/// Trees are out of date if their loss on so many rows of the sample exceeds the expected one by
/// this share. That happens if the later rows are unlike the first.
const CHECKED_ROWS: u32 = 8192;
const OUTDATED: f64 = 0.1;

/// What is known of the run's last search for trees.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct LastSearch {
    /// The rows that the run had had by then, and when its trees were last checked.
    rows: u64,
    checked_rows: u64,
    /// 1 if the sample had all of those rows and room for more.
    was_early: u64,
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
        let part =
            Part::new(examples, &rows, &Binner::default(), (trees.linear_share, &trees.ensembles));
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
    /// The ensembles that earlier runs left, and the rows that those had learned from.
    inherited: usize,
    inherited_rows: f64,
    /// The hash of each name in the vocabulary.
    hashes: Vec<u64>,
    limits: Limits,
    pool: Option<ThreadPool>,
}

impl Booster {
    pub fn new(model: &Linear) -> Self {
        Self {
            sample: Sample::new(model.schema.width() + 1),
            last: LastSearch::default(),
            inherited: model.trees.ensembles.len(),
            inherited_rows: model.trees.rows,
            hashes: Vec::new(),
            limits: Limits::of(&model.settings),
            pool: None,
        }
    }

    /// Learns from a block, or from one row. `is_last` says that the run ends with it. Where a
    /// cut-off is to be chosen, this returns rows with their held-out scores.
    pub fn learn(
        &mut self,
        model: &mut Linear,
        learned: Learned,
        is_last: bool,
        tick: Tick,
    ) -> Result<Vec<ScoredRow>> {
        extend_hashes(&mut self.hashes, model);
        if self.pool.is_none() && self.sample.offered as usize + learned.block.len() >= LEAST_ROWS {
            self.pool = Some(pool(thread_count(model.settings.threads))?);
        }
        let mut trees = std::mem::take(&mut model.trees);
        let scored = self.update(&mut trees, model, (learned, is_last), tick);
        model.trees = trees;
        scored
    }

    fn update(
        &mut self,
        trees: &mut Trees,
        model: &Linear,
        (learned, is_last): (Learned, bool),
        tick: Tick,
    ) -> Result<Vec<ScoredRow>> {
        let Learned { block, held_out, summary, .. } = learned;
        let is_first = self.sample.offered == 0 && block.len() >= LEAST_ROWS;
        let mut scored = model.watched_class().map(|_| Vec::new());
        if is_first {
            self.grow(trees, model, (learned, 0, block.len() as u64), (tick, scored.as_mut()))?;
            self.last.was_early = u64::from(block.bytes(summary.outputs) < self.limits.block_bytes);
        }
        if !is_first || self.inherited > 0 {
            let order = random_order(0..block.len(), model.settings.seed ^ self.sample.offered);
            let rows = (Examples::new(model, &self.hashes, learned), &order[..]);
            // A search has given held-out scores already.
            refine(trees, rows, self.room(), scored.as_mut().filter(|own| own.is_empty()));
            if is_first {
                trees.rows = self.inherited_rows + block.len() as f64;
            }
        }
        if !is_first || !is_last {
            for (row, scores) in held_out.scores.chunks(summary.outputs).enumerate() {
                self.sample.offer(block.row(row), scores, self.limits.sample_bytes);
            }
            let (rows, checked) = (self.sample.offered, self.last.checked_rows);
            let is_due = rows >= GROWTH * checked || is_last && rows > checked;
            if is_due && self.sample.block.len() >= LEAST_ROWS {
                self.review(trees, model, learned, tick)?;
            }
        }
        Ok(scored.unwrap_or_default())
    }

    /// Grows the run's trees anew on the sample, if that is still growing or they are out of date.
    fn review(
        &mut self,
        trees: &mut Trees,
        model: &Linear,
        learned: Learned,
        tick: Tick,
    ) -> Result<()> {
        let (sample, summary) =
            (std::mem::replace(&mut self.sample, Sample::new(0)), learned.summary);
        let mut held_out =
            HeldOut { scores: scores_of(summary, &sample.block), shifts: Vec::new() };
        let present = Learned { block: &sample.block, held_out: &held_out, ..learned };
        let mut result = Ok(());
        if self.last.was_early == 1
            || self.last.is_outdated(Examples::new(model, &self.hashes, present), trees)
        {
            // The present weights are the ones that the trees must suit, unless they have overfitted.
            let mut first = 0;
            if can_overfit(summary, summary.sums.loss) && sample.has_scores(summary.outputs) {
                held_out.scores.clone_from(&sample.scores);
                // Row by row, the first rows were scored by weights that had learned little.
                first = if learned.block.len() > 1 { 0 } else { sample.block.len() / 3 };
            }
            let learned = Learned { block: &sample.block, held_out: &held_out, ..learned };
            result = self.grow(trees, model, (learned, first, sample.offered), (tick, None));
            self.last.was_early = u64::from(sample.chance == 1.0);
        }
        self.last.checked_rows = sample.offered;
        self.sample = sample;
        result
    }

    /// Replaces the run's trees with ones that are grown on some of its `rows` rows: those of
    /// a block from the `first` on.
    fn grow(
        &mut self,
        trees: &mut Trees,
        model: &Linear,
        (learned, first, rows): (Learned, usize, u64),
        (tick, scored): (Tick, Option<&mut Vec<ScoredRow>>),
    ) -> Result<()> {
        let outputs = learned.summary.outputs as u64;
        self.last = LastSearch { rows, checked_rows: rows, outputs, ..LastSearch::default() };
        let (earlier, share) =
            (&trees.ensembles[..self.inherited], rows as f64 / (rows as f64 + self.inherited_rows));
        let (Some(pool), true) = (&self.pool, share >= LEAST_SHARE) else { return Ok(()) };
        let room = self.room().trees.saturating_sub(earlier.iter().map(Ensemble::size).sum());
        let (bytes, seed) = (self.limits.tree_bytes, model.settings.seed);
        let mut means = Means { bytes, trees: room.min(MAX_NEW_TREES), seed, pool, tick };
        let linear_share = if earlier.is_empty() { 1.0 } else { trees.linear_share };
        let (found, Losses { before, after }) = search(
            (Examples::new(model, &self.hashes, learned), first),
            (linear_share, earlier),
            &mut means,
            scored,
        )?;
        (self.last.before, self.last.after) = (before, after);
        trees.ensembles.truncate(self.inherited);
        trees.linear_share = linear_share;
        if let Some(Found { mut ensemble, linear_share, rest }) = found {
            // New trees know nothing of the earlier runs' rows, so they count for this run's share.
            let growth = (rows as f64 / (learned.block.len() - first) as f64 / share) as f32;
            ensemble.change(|value, _| *value *= share as f32);
            ensemble
                .trees
                .iter_mut()
                .flat_map(|tree| &mut tree.nodes)
                .for_each(|node| node.curvature *= growth);
            trees.ensembles.push(ensemble);
            trees.linear_share *= linear_share;
            trees.rows = self.inherited_rows + (rows - rest.len() as u64) as f64;
            refine(trees, (Examples::new(model, &self.hashes, learned), &rest), self.room(), None);
        } else if trees.is_empty() {
            trees.rows = 0.0;
        }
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

    pub fn report(&self, trees: &Trees) -> Nonlinear {
        let has_searched = self.last.before > 0.0;
        Nonlinear {
            trees: trees.all().count(),
            leaves: trees.leaves(),
            crossed_levels: trees.cells(),
            held_out_gain: has_searched.then(|| 1.0 - self.last.after / self.last.before),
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
