//! Gradient boosting: each round adds a tree for each output, on what the earlier ones left.

use std::ops::Range;

use rayon::prelude::*;

use super::examples::Part;
use super::grow::{Grower, Grown};
use super::slopes::{Scored, Slope};
use super::split::{Shape, Sums};
use super::task::Task;
use crate::learn::linear::newton::folds::fold;
use crate::learn::linear::newton::loss::RowLoss;
use crate::learn::linear::newton::sampling::draw;
use crate::learn::linear::sample::weighted_quantile;
use crate::model::linear::trees::tree::Tree;

/// The share of the rows that one tree sees, unless they are so many that the parts take turns.
const ROW_SHARE: f64 = 0.8;

/// The fewest rows in a leaf, and the same for classes and quantiles, whose rows each say less.
const LEAF_ROWS: (f32, f32) = (5.0, 20.0);

/// A classifier's row with a smaller slope than this is sampled in proportion to its slope.
const SMALL_SLOPE: f32 = 0.03;

/// The least chance that a row is sampled, so that the shares of the nodes stay about right.
const LEAST_CHANCE: f32 = 1.0 / 32.0;

/// What trees have taken off the loss of held-out rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Gain {
    pub sum: f64,
    /// The variance of the sum.
    pub variance: f64,
}

impl Gain {
    /// The gain between two lists of the rows' weighted losses.
    pub fn between(before: &[f64], after: &[f64]) -> Self {
        let gains = before.iter().zip(after).map(|(before, after)| before - after);
        let (sum, squares) = gains.fold((0.0, 0.0), |all, own| (all.0 + own, all.1 + own * own));
        Self { sum, variance: (squares - sum * sum / before.len().max(1) as f64).max(0.0) }
    }

    pub fn add(&mut self, other: Self) {
        self.sum += other.sum;
        self.variance += other.variance;
    }

    /// The gain in standard errors.
    pub fn sureness(self) -> f64 {
        self.sum / self.variance.sqrt().max(f64::MIN_POSITIVE)
    }
}

/// One run of boosting.
pub(super) struct Run<'a> {
    task: &'a Task,
    /// The rows of the first part that no tree learns from, and their loss without any tree.
    pub held_out: Range<usize>,
    first_losses: Vec<f64>,
    pub linear_share: f64,
    /// The present scores of each part.
    scores: Vec<Vec<f32>>,
    pub trees: Vec<Tree>,
    /// After each round: the number of trees, and their gain.
    pub history: Vec<(usize, Gain)>,
    /// The gain of each column's splits so far.
    importance: Vec<f32>,
    slopes: Vec<Slope>,
}

impl<'a> Run<'a> {
    /// A run that holds out this fold of the first part, if any. It starts from scores which are
    /// drawn toward their mean by `linear_share`.
    pub fn new(task: &'a Task, number: Option<usize>, linear_share: f64) -> Self {
        let first = &task.parts[0];
        let held_out = number.map_or(0..0, |number| fold(first.len(), number));
        let shrunk = |part: &Part| {
            let shifts = number.and_then(|number| part.shifts.get(number));
            let shift = |at: usize| shifts.map_or(0.0, |all| all[at]);
            let scores = part.scores.iter().enumerate();
            scores.map(|(at, score)| linear_share as f32 * (score + shift(at))).collect()
        };
        let mut run = Self {
            task,
            first_losses: task.losses(&first.scores, held_out.clone()),
            held_out,
            linear_share,
            scores: task.parts.iter().map(shrunk).collect(),
            trees: Vec::new(),
            history: Vec::new(),
            importance: vec![0.0; task.shapes.len()],
            slopes: Vec::new(),
        };
        if linear_share < 1.0 {
            let constant = |(output, scores): (usize, &[f32])| {
                let mean = scores.iter().copied().map(f64::from).sum::<f64>() / scores.len() as f64;
                Tree::constant(output, ((1.0 - linear_share) * mean) as f32)
            };
            run.add(first.scores.chunks(first.len()).enumerate().map(constant).collect());
        }
        run
    }

    /// The weighted loss of the held-out rows without any tree.
    pub fn first_loss(&self) -> f64 {
        self.first_losses.iter().sum()
    }

    /// The scores that the first part has after so many rounds.
    pub fn scores_after(&self, rounds: usize) -> Vec<f32> {
        let (first, mut scores) = (&self.task.parts[0], self.scores[0].clone());
        let kept = self.history[..rounds.min(self.history.len())].last().map_or(0, |own| own.0);
        for tree in &self.trees[kept..] {
            let mut undone = tree.clone();
            undone.nodes.iter_mut().for_each(|node| node.value = -node.value);
            undone
                .add_values(first.bins(), &mut scores[tree.output * first.len()..][..first.len()]);
        }
        scores
    }

    fn add(&mut self, trees: Vec<Tree>) {
        self.scores.par_iter_mut().zip(&self.task.parts).for_each(|(scores, part)| {
            for tree in &trees {
                tree.add_values(part.bins(), &mut scores[tree.output * part.len()..][..part.len()]);
            }
        });
        self.trees.extend(trees);
    }

    /// Adds a tree for each output that has something to split.
    pub fn round(&mut self) {
        let (task, round) = (self.task, self.history.len());
        let number = round % task.parts.len();
        let (part, seed) = (&task.parts[number], task.seed.wrapping_add((round as u64) << 24));
        Scored { scores: &self.scores[number], targets: &part.targets, loss: task.loss }
            .slopes(&mut self.slopes);
        let is_used = |row: &usize| {
            (number > 0 || !self.held_out.contains(row))
                && (task.parts.len() > 1 || draw(seed ^ *row as u64) < ROW_SHARE)
        };
        let rows = Vec::from_iter((0..part.len()).filter(is_used).map(|row| row as u16));
        let columns = self.columns(seed);
        let grow = |(output, slopes): (usize, &[Slope])| {
            let seed = seed ^ (output as u64) << 44;
            let (mut rows, sums) = self.sampled_sums(&rows, (slopes, &part.weights), seed);
            let least_rows = match task.loss {
                RowLoss::Residual { .. } | RowLoss::Poisson { .. } => LEAF_ROWS.0,
                _ => LEAF_ROWS.1,
            };
            let grower =
                Grower { bins: part.bins(), sums: &sums, columns: &columns, least_rows, seed };
            let mut grown = grower.grow(&mut rows);
            grown.tree.output = output;
            self.set_values(&mut grown);
            if let RowLoss::Quantile(loss) = task.loss {
                self.set_quantiles(&mut grown.tree, (number, &rows), loss.quantile);
            }
            Some(grown).filter(|own| own.tree.nodes.len() > 1)
        };
        let outputs = Vec::from_iter(self.slopes.chunks(part.len()).enumerate());
        let side_by_side =
            |outputs: &[_]| outputs.par_iter().copied().filter_map(grow).collect::<Vec<_>>();
        let grown = Vec::from_iter(outputs.chunks(task.trees_at_once).flat_map(side_by_side));
        for (node, gain) in grown.iter().flat_map(|own| own.tree.nodes.iter().zip(&own.gains)) {
            self.importance[usize::from(node.column)] += gain;
        }
        self.add(grown.into_iter().map(|own| own.tree).collect());
        let losses = task.losses(&self.scores[0], self.held_out.clone());
        self.history.push((self.trees.len(), Gain::between(&self.first_losses, &losses)));
    }

    /// The rows that a tree is grown on, and the derivatives of all rows. Under the logistic loss
    /// most rows are soon nearly right, and a few of those stand for all.
    fn sampled_sums(
        &self,
        rows: &[u16],
        (slopes, weights): (&[Slope], &[f32]),
        seed: u64,
    ) -> (Vec<u16>, Vec<Sums>) {
        let [per_slope, per_bend] = self.task.units.map(f64::recip);
        let small = if self.task.loss.is_logistic() { SMALL_SLOPE } else { 0.0 };
        let (mut rows, mut sums) = (rows.to_vec(), vec![Sums::default(); slopes.len()]);
        rows.retain(|&row| {
            let ([slope, bend], weight) =
                (slopes[usize::from(row)], f64::from(weights[usize::from(row)]));
            let chance =
                if slope.abs() < small { (slope.abs() / small).max(LEAST_CHANCE) } else { 1.0 };
            let slope = (weight * f64::from(slope) * per_slope) as f32;
            let bend = (weight * f64::from(bend) * per_bend) as f32;
            let rows = chance.recip();
            sums[usize::from(row)] = Sums {
                slope: rows * slope,
                bend: rows * bend,
                rows,
                squares: rows * slope * slope,
            };
            chance == 1.0 || draw(!seed ^ u64::from(row)) < chance.into()
        });
        (rows, sums)
    }

    /// The columns that the next trees try. Of too many, half are the best so far, and half random.
    fn columns(&self, seed: u64) -> Vec<(usize, Shape)> {
        let mut columns = Vec::from_iter(self.task.shapes.iter().copied().enumerate());
        let most = self.task.most_columns;
        if columns.len() > most {
            columns.sort_by(|a, b| self.importance[b.0].total_cmp(&self.importance[a.0]));
            let best =
                columns[..most / 2].iter().take_while(|own| self.importance[own.0] > 0.0).count();
            columns[best..].sort_by_cached_key(|own| draw(!seed ^ own.0 as u64).to_bits());
            columns.truncate(most);
        }
        columns
    }

    /// A quantile's slopes show only the direction. So a leaf steps toward the quantile of the
    /// residuals of its rows, among some `rows` of the part of this `number`.
    fn set_quantiles(&self, tree: &mut Tree, (number, rows): (usize, &[u16]), quantile: f64) {
        let (part, mut residuals) = (&self.task.parts[number], vec![Vec::new(); tree.nodes.len()]);
        let mut leaves = vec![0; part.len()];
        tree.find_leaves(part.bins(), &mut leaves);
        for row in rows.iter().map(|&row| usize::from(row)) {
            let residual = part.targets[row] - self.scores[number][row];
            residuals[usize::from(leaves[row])].push((residual.into(), part.weights[row].into()));
        }
        for (node, mut own) in tree.nodes.iter_mut().zip(residuals).filter(|own| !own.1.is_empty())
        {
            node.value = (self.task.rate * weighted_quantile(&mut own, quantile)) as f32;
        }
    }

    fn set_values(&self, Grown { tree, sums, .. }: &mut Grown) {
        let Task { units: [slope_unit, bend_unit], rate, .. } = *self.task;
        // The rows that the tree has seen stand for all.
        let all =
            self.task.parts.iter().map(Part::len).sum::<usize>() as f64 / f64::from(sums[0].rows);
        let most = self.task.longest_step();
        for (node, own) in tree.nodes.iter_mut().zip(&*sums) {
            node.value =
                (rate * (f64::from(own.step()) * slope_unit / bend_unit).clamp(-most, most)) as f32;
            node.curvature = (all * bend_unit * f64::from(own.bend.max(0.0))) as f32;
            node.share = (own.rows / sums[0].rows).clamp(0.0, 1.0);
        }
    }
}
