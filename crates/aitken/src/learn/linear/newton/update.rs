//! Learns from a block: solves it, adds it to the summary, and empties it.

use super::block::Block;
use super::curvature::Curvature;
use super::folds::Folding;
use super::held_out::HeldOut;
use super::limits::Limits;
use super::loss::RowLoss;
use super::noise::Noise;
use super::penalty::{Charge, Penalty};
use super::problem::{Chosen, Problem};
use super::quantile::{FIRST_WIDENING, NARROWING, Pinball, spread_of};
use super::sampling::{Sampling, draw};
use super::secant::Secant;
use super::solver::{Effort, Point, Solver};
use super::summary::Summary;
use crate::learn::linear::sample::weighted_median;
use crate::learn::report::{Event, Observer, Progress};
use crate::model::error::Result;
use crate::model::linear::tracked::Tracked;
use crate::model::options::{Loss, Settings, Stop};

/// The effort for most blocks, for the later blocks of a long stream, and for a subset. What a
/// later block leaves undone stays in the summary's gradient, for the next to finish.
const MAIN_EFFORT: Effort = Effort { tolerance: 2e-4, iterations: 300 };
const LATER_EFFORT: Effort = Effort { tolerance: 1e-2, iterations: 25 };
const SUBSET_EFFORT: Effort = Effort { tolerance: 0.3, iterations: 30 };

/// A classifier's first steps take one row in this many, as long as that leaves so many rows for
/// each class and for each weight.
const SUBSET_STRIDE: f64 = 12.0;
const SUBSET_ROWS_PER_CLASS: f64 = 300.0;
const SUBSET_ROWS_PER_WEIGHT: f64 = 5.0;

/// The most times that a block is solved again, for a new penalty, δ or secant.
pub(super) const MAX_ROUNDS: u32 = 12;

/// Huber's δ is settled once the median residual changes by less than this share.
const SETTLED: f64 = 0.05;

/// The rows of a block that the median residual is taken on.
const SAMPLE_ROWS: usize = 2048;

/// The effort for a quantile loss whose corner is still to be narrowed, and the most such solves.
const WIDE_EFFORT: Effort = Effort { tolerance: 0.03, iterations: 30 };
const MAX_NARROWINGS: u32 = 20;

/// The fewest and the most rows that the share of flipped labels is fitted on.
const NOISE_ROWS: (usize, usize) = (4096, 16384);

/// What a solve depends on, besides the rows and the summary.
pub(super) struct Update<'a> {
    pub settings: &'a Settings,
    pub penalty: &'a Penalty,
    pub tracked: &'a mut Tracked,
    pub stop: &'a Stop,
    /// See [`Solver::parts`].
    pub parts: &'a [&'a Curvature],
    /// If present, this gets the block's held-out scores.
    pub held_out: Option<(&'a mut HeldOut, Folding)>,
    /// Whether labels may be taken for flipped. Where trees explain them, they are not.
    pub allows_noise: bool,
}

impl Update<'_> {
    pub fn loss(&self) -> RowLoss {
        RowLoss::new(self.settings, self.tracked)
    }

    /// Moves the summary to its own minimum. The tail stays where it is.
    pub fn solve_summary(&mut self, summary: &mut Summary) -> Result<()> {
        self.learn(summary, &Block::new(summary.dense()), &[], (&mut drop, Progress::default()))
            .map(drop)
    }

    /// Returns the block's loss, and the objective of all rows so far. `class_weights` is empty for a regressor. The observer gets the
    /// first block's iterations, and `progress` for every other, so that it can stop a long solve.
    pub fn learn(
        &mut self,
        summary: &mut Summary,
        block: &Block,
        class_weights: &[f32],
        watch: (Observer, Progress),
    ) -> Result<(f64, f64)> {
        summary.curvature.flush();
        let class_weight = |target: &f32| *class_weights.get(*target as usize).unwrap_or(&1.0);
        let weights =
            block.weights.iter().zip(&block.targets).map(|(own, of)| own * class_weight(of));
        let rows = (0..).zip(weights).collect();
        let mut problem = Problem::new(summary, (block, rows), self.loss(), self.settings.threads)?;
        let point = self.solve(summary, &mut problem, block, watch)?;
        if let Some((out, folding)) = self.held_out.as_mut().filter(|_| block.len() > 0) {
            let control = (self.settings, self.stop);
            **out = HeldOut::of_block(
                (summary, self.penalty),
                (&mut problem, block, *folding),
                &point,
                control,
            )?;
        }
        if let RowLoss::Quantile(loss) = problem.loss {
            // This leaves the bends that the summary takes.
            problem.loss = RowLoss::Quantile(loss.for_summary(f64::INFINITY));
            problem.evaluate(&point.weights, &mut vec![0.0; point.weights.len()]);
        }
        let mut diagonal = summary.gather(&summary.diagonal, &problem.features);
        problem.add_diagonal(&mut diagonal);
        let sampling = match is_main(summary, block) {
            true => Sampling::for_summary(summary, problem.head_length, problem.loss),
            false => Sampling::for_later_block(summary, problem.head_length, problem.loss),
        };
        let seed = summary.sums.rows as u64 + self.settings.seed % (1 << 32);
        problem.add_curvature(&mut summary.curvature, &summary.moments, (sampling, seed));
        for (place, &feature) in (0..).zip(&problem.features) {
            let (from, to) = (summary.span(place), summary.span(feature));
            summary.weights[to.clone()].copy_from_slice(&point.weights[from.clone()]);
            summary.gradient[to.clone()].copy_from_slice(&point.gradient[from.clone()]);
            summary.diagonal[to].copy_from_slice(&diagonal[from]);
        }
        summary.sums.loss = point.loss;
        Ok((point.block_loss, point.objective))
    }

    /// The optimum, after any changes to the default penalty and to Huber's δ.
    fn solve(
        &mut self,
        summary: &mut Summary,
        problem: &mut Problem,
        block: &Block,
        (observe, progress): (Observer, Progress),
    ) -> Result<Point> {
        let is_main = is_main(summary, block);
        let is_long = block.bytes(summary.outputs) >= Limits::of(self.settings).block_bytes;
        let effort = if is_long && !is_main { LATER_EFFORT } else { MAIN_EFFORT };
        let tunes_penalty = self.penalty.begin_tuning(summary);
        let tunes_delta =
            is_main && self.settings.loss == Some(Loss::Huber) && self.settings.delta.is_none();
        if summary.curvature.weight() > 0.0
            && (tunes_penalty || self.tracked.calibration.noise > 0.0)
        {
            self.follow_noise(summary, problem);
        }
        let mut start = summary.gather(&summary.weights, &problem.features);
        match problem.loss {
            RowLoss::Poisson { .. } => self.start_counts(summary, problem, block, &mut start),
            RowLoss::Quantile(_) if block.len() > 0 && (is_main || self.tracked.spread == 0.0) => {
                start = self.narrow_corner(summary, problem, start, (observe, progress))?;
            }
            RowLoss::Quantile(_) => {
                for (score, target, _) in problem.sample_scores(&start, SAMPLE_ROWS) {
                    self.tracked.follow_spread(score - f64::from(target), summary.sums.rows);
                }
                problem.loss = self.loss();
            }
            _ => {}
        }
        let mut subset = subset(summary, problem, block).filter(|_| is_main);
        let passes = if block.len() > 0 { self.settings.passes.unwrap_or(1) } else { 1 };
        let mut secant = Secant::new(earlier_counts(summary, problem, block));
        for round in 1.. {
            let charges = self.charges(summary, problem);
            let mut solver =
                Solver { summary, problem, charges: &charges, stop: self.stop, parts: self.parts };
            if let Some(rows) = subset.take() {
                let all = std::mem::replace(&mut solver.problem.rows, rows);
                start = solver.minimise(start, SUBSET_EFFORT, &mut drop)?.0.weights;
                solver.problem.rows = all;
            }
            self.stop.check()?;
            observe(Event::Progress(progress));
            let is_shown = round == 1 && summary.curvature.weight() == 0.0;
            let mut show =
                |event| observe(if is_shown { event } else { Event::Progress(progress) });
            let (point, inverse) = solver.minimise(start, effort, &mut show)?;
            let has_rounds = round < MAX_ROUNDS;
            let has_changed = has_rounds && tunes_delta && self.follow_residuals(problem, &point);
            let has_changed =
                has_changed || (has_rounds && secant.stiffen(summary, &point.weights));
            let strengths = (has_rounds && tunes_penalty && !has_changed)
                .then(|| {
                    self.penalty.tune(
                        summary,
                        (&point.weights, point.loss, problem.loss),
                        (&problem.features, &charges),
                        &inverse,
                    )
                })
                .flatten();
            if !has_changed && strengths.is_none() && round >= passes {
                return Ok(point);
            }
            if let Some(strengths) = strengths {
                summary.strengths = strengths;
                summary.solve_tail(self.penalty);
            }
            start = point.weights;
        }
        unreachable!("the rounds are endless")
    }

    fn charges(&self, summary: &Summary, problem: &Problem) -> Vec<Charge> {
        problem.features.iter().map(|&feature| self.penalty.charge(summary, feature)).collect()
    }

    /// Notes a block's counts. The first block starts from their mean, whatever their scale.
    fn start_counts(
        &mut self,
        summary: &Summary,
        problem: &Problem,
        block: &Block,
        start: &mut [f64],
    ) {
        block.targets.iter().for_each(|&count| self.tracked.follow_count(count));
        let (sums, is_first) = (summary.sums, summary.curvature.weight() == 0.0);
        if is_first
            && self.settings.intercept
            && !problem.rows.is_empty()
            && sums.label_squares > 0.0
        {
            start[summary.dense() - 1] = (sums.label_squares / sums.weight).ln();
        }
    }

    /// Solves the quantile loss with an ever narrower corner, each time from the last minimum, until
    /// the corner suits the residuals. Returns the weights, and leaves the problem with that loss.
    fn narrow_corner(
        &mut self,
        summary: &Summary,
        problem: &mut Problem,
        mut weights: Vec<f64>,
        (observe, progress): (Observer, Progress),
    ) -> Result<Vec<f64>> {
        let charges = self.charges(summary, problem);
        let measure = |problem: &Problem, weights: &[f64]| {
            spread_of(&problem.sample_scores(weights, SAMPLE_ROWS))
        };
        let mut spread = measure(problem, &weights);
        let mut wide = FIRST_WIDENING * spread;
        for _ in 0..MAX_NARROWINGS {
            if wide <= 2.0 * spread {
                break;
            }
            observe(Event::Progress(progress));
            problem.loss = RowLoss::Quantile(Pinball::new(self.settings.quantile, wide));
            let mut solver =
                Solver { summary, problem, charges: &charges, stop: self.stop, parts: self.parts };
            weights = solver.minimise(weights, WIDE_EFFORT, &mut drop)?.0.weights;
            spread = measure(problem, &weights);
            wide = (wide / NARROWING).min(FIRST_WIDENING * spread);
        }
        self.tracked.spread = spread;
        problem.loss = self.loss();
        Ok(weights)
    }

    /// Fits the share of flipped labels on a block that has yet to be learned.
    fn follow_noise(&mut self, summary: &mut Summary, problem: &mut Problem) {
        if !self.allows_noise
            || !problem.loss.is_logistic()
            || summary.outputs > 1
            || problem.rows.len() < NOISE_ROWS.0
        {
            return;
        }
        let weights = summary.gather(&summary.weights, &problem.features);
        let margin = |(score, target, weight): (f64, f32, f64)| {
            (if target == 0.0 { score } else { -score }, weight)
        };
        let margins =
            Vec::from_iter(problem.sample_scores(&weights, NOISE_ROWS.1).into_iter().map(margin));
        if let Some(Noise { rate, factor }) = Noise::of(&margins, self.tracked.calibration.noise) {
            summary.sharpen(factor);
            self.tracked.calibration.noise = rate;
            problem.loss = self.loss();
        }
    }

    /// Sets Huber's δ by the residuals, and returns whether that changed it.
    fn follow_residuals(&mut self, problem: &mut Problem, point: &Point) -> bool {
        let sample = problem.sample_scores(&point.weights, SAMPLE_ROWS);
        let size = |(score, target, weight): &(f64, f32, f64)| {
            ((score - f64::from(*target)).abs(), *weight)
        };
        let median = weighted_median(sample.iter().map(size).collect());
        let old = f64::from(self.tracked.residual);
        let has_changed = median > 0.0 && (median - old).abs() > SETTLED * old;
        if has_changed {
            self.tracked.residual = median as f32;
            problem.loss = self.loss();
        }
        has_changed
    }
}

/// Whether a block has half of all rows so far, or more.
fn is_main(summary: &Summary, block: &Block) -> bool {
    2.0 * block.len() as f64 >= summary.sums.rows
}

/// The weight of each class in the rows before a block, if the block can move them far.
fn earlier_counts(summary: &Summary, problem: &Problem, block: &Block) -> Vec<f64> {
    if block.len() == 0 || !matches!(problem.loss, RowLoss::Logistic) {
        return Vec::new();
    }
    let mut counts = summary.class_totals.clone();
    for (&class, &weight) in block.targets.iter().zip(&block.weights) {
        counts[class as usize] -= f64::from(weight);
    }
    counts
}

/// Some of a classifier's rows, weighted to stand for all, if there are enough to gain from that.
fn subset(summary: &Summary, problem: &Problem, block: &Block) -> Option<Vec<Chosen>> {
    let RowLoss::Logistic = problem.loss else { return None };
    let weights = (problem.features.len() * summary.outputs) as f64;
    let stride = SUBSET_STRIDE.min(block.len() as f64 / (SUBSET_ROWS_PER_WEIGHT * weights));
    let mut counts = vec![0.0; summary.outputs.max(2)];
    block.targets.iter().for_each(|&class| counts[class as usize] += 1.0);
    let choose = |&(row, weight): &Chosen| {
        let own = counts[block.targets[row as usize] as usize] / SUBSET_ROWS_PER_CLASS;
        let stride = own.min(stride).max(1.0);
        (draw(!u64::from(row)) * stride < 1.0).then_some((row, weight * stride as f32))
    };
    Some(Vec::from_iter(problem.rows.iter().filter_map(choose)))
        .filter(|rows| 3 * rows.len() < block.len())
}
