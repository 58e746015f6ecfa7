//! Minimises the loss of a block, plus the summary, plus the penalty.
//!
//! The method is L-BFGS that starts from the inverse of the Hessian. Where that inverse is fresh
//! and exact, a step is Newton's. It is renewed once the steps have cost as much as it does. With
//! an L1 penalty a step stays within an orthant (Andrew and Gao 2007).

use std::collections::VecDeque;

use super::curvature::{Curvature, Layout};
use super::hessian::{Hessian, Inverse};
use super::loss::RowLoss;
use super::penalty::Charge;
use super::problem::Problem;
use super::sampling::Sampling;
use super::summary::Summary;
use crate::learn::report::{Event, Iteration, Observer};
use crate::model::error::{Error, Result};
use crate::model::kernels::double::{add_scaled, dot};
use crate::model::options::Stop;

/// The steps that L-BFGS remembers.
const MEMORIES: usize = 8;

/// A step must give this share of the decrease that its slope predicts.
const ENOUGH: f64 = 1e-4;
const MAX_TRIALS: u32 = 40;

/// A decrease below this share of the objective is lost in rounding.
const ROUNDING: f64 = 1e-12;

/// The curvature is stale once the objective has fallen by this share.
const STALE: f64 = 0.02;

/// Newton's steps are slow if one predicts more than this share of the gain of the one before.
const SLOW: f64 = 0.25;

/// Work of fewer multiply-adds than this is not worth saving.
const NEGLIGIBLE: f64 = 3e5;

/// A curvature that stands for an infinite one, over the weight's ridge and the rows' weight.
const RIGID: f64 = 1e14;

/// When to stop.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// What is left to gain, over the loss that the noise in the weights costs anyway.
    pub tolerance: f64,
    pub iterations: u32,
}

/// Weights, with the loss and its gradient. The penalty is in `objective` alone.
#[derive(Clone)]
pub(super) struct Point {
    pub weights: Vec<f64>,
    pub gradient: Vec<f64>,
    pub loss: f64,
    /// The part of the loss that is the block's.
    pub block_loss: f64,
    pub objective: f64,
}

pub(super) struct Solver<'a, 'b> {
    pub summary: &'a Summary,
    pub problem: &'a mut Problem<'b>,
    /// The penalty of each of the problem's features.
    pub charges: &'a [Charge],
    pub stop: &'a Stop,
    /// If there are any, the summary's Hessian is the sum of theirs, and its own curvature serves
    /// only for the inverse.
    pub parts: &'a [&'a Curvature],
}

/// The summary's parabola, over the problem's features.
struct Parabola<'a> {
    centre: Vec<f64>,
    gradient: Vec<f64>,
    diagonal: Vec<f64>,
    /// The head's Hessian is the sum of these. There is none while the summary has no rows.
    hessians: Vec<Hessian<'a>>,
}

/// A step, the change of the gradient along it, and their product.
struct Memory(Vec<f64>, Vec<f64>, f64);

impl<'a> Solver<'a, '_> {
    /// Each weight's penalty.
    fn each_charge(&self) -> impl Iterator<Item = &'a Charge> + use<'a> {
        let outputs = self.summary.outputs;
        self.charges.iter().flat_map(move |charge| std::iter::repeat_n(charge, outputs))
    }

    fn evaluate(&mut self, parabola: &Parabola, weights: Vec<f64>) -> Point {
        let mut shift = weights.clone();
        add_scaled(&mut shift, -1.0, &parabola.centre);
        let mut gradient: Vec<_> =
            shift.iter().zip(&parabola.diagonal).map(|(a, b)| a * b).collect();
        parabola.hessians.iter().for_each(|hessian| hessian.multiply(&shift, &mut gradient));
        let rise = dot(&shift, &parabola.gradient) + dot(&shift, &gradient) / 2.0;
        add_scaled(&mut gradient, 1.0, &parabola.gradient);
        let block_loss = self.problem.evaluate(&weights, &mut gradient);
        let loss = self.summary.sums.loss + rise + block_loss;
        let penalty = |(weight, charge): (&f64, &Charge)| {
            weight.abs() * (charge.ridge * weight.abs() / 2.0 + charge.l1)
        };
        let objective = loss + weights.iter().zip(self.each_charge()).map(penalty).sum::<f64>();
        Point { weights, gradient, loss, block_loss, objective }
    }

    /// The gradient of the loss and the ridge.
    fn smooth_gradient(&self, point: &Point) -> Vec<f64> {
        let parts = point.gradient.iter().zip(&point.weights).zip(self.each_charge());
        parts.map(|((gradient, weight), charge)| gradient + charge.ridge * weight).collect()
    }

    /// The objective's slope in each weight, on the side where it falls. It is 0 for a weight that
    /// the L1 penalty holds at zero.
    fn slopes(&self, point: &Point) -> Vec<f64> {
        let mut slopes = self.smooth_gradient(point);
        for ((slope, &weight), charge) in
            slopes.iter_mut().zip(&point.weights).zip(self.each_charge())
        {
            *slope = match weight {
                0.0 => *slope - slope.clamp(-charge.l1, charge.l1),
                _ => *slope + charge.l1.copysign(weight),
            };
        }
        slopes
    }

    /// For each weight, whether the L1 penalty holds it at zero.
    fn held(&self, point: &Point, slopes: &[f64]) -> Vec<bool> {
        let parts = point.weights.iter().zip(slopes).zip(self.each_charge());
        parts
            .map(|((&weight, &slope), own)| own.l1 > 0.0 && weight == 0.0 && slope == 0.0)
            .collect()
    }

    /// The rows whose curvature the inverse takes, unless the summary's own will do.
    fn sampling(&self) -> Option<Sampling> {
        let (summary, problem) = (self.summary, &*self.problem);
        let rows = problem.rows.len() as f64;
        let is_minor = summary.curvature.weight() > 4.0 * rows * summary.mean_weight();
        let budget = problem.row_cost().max(8.0 * NEGLIGIBLE / rows);
        (rows > 0.0 && !is_minor).then(|| Sampling::new(summary, problem.head_length, budget))
    }

    /// The multiply-adds of an iteration, and of an inverse.
    fn costs(&self) -> (f64, f64) {
        let (summary, rows) = (self.summary, self.problem.rows.len() as f64);
        let (size, outputs) = (summary.head.len() as f64, summary.outputs as f64);
        let matrices =
            if summary.curvature.layout == Layout::Pairs { outputs * outputs } else { outputs };
        let vectors = (4 * MEMORIES * self.charges.len()) as f64 * outputs;
        let iteration = rows * self.problem.row_cost() + 4.0 * size * size * matrices + vectors;
        let row = Sampling::row_cost(summary, self.problem.head_length);
        let curvature = self.sampling().map_or(0.0, |sampling| rows * sampling.share() * row);
        (iteration, curvature + Inverse::cost(&summary.curvature, summary.outputs))
    }

    /// The inverse Hessian at the weights of the last evaluation.
    fn invert(&self, parabola: &Parabola, held: &[bool]) -> Inverse {
        let (summary, mut diagonal) = (self.summary, parabola.diagonal.clone());
        self.problem.add_diagonal(&mut diagonal);
        for ((value, charge), &is_held) in diagonal.iter_mut().zip(self.each_charge()).zip(held) {
            *value +=
                charge.ridge * if is_held { RIGID * (1.0 + summary.sums.weight) } else { 1.0 };
        }
        let with_block = self.sampling().map(|sampling| {
            let mut curvature = summary.curvature.clone();
            self.problem.add_curvature(&mut curvature, &summary.moments, (sampling, 0));
            curvature
        });
        Inverse::new(with_block.as_ref().unwrap_or(&summary.curvature), summary.outputs, &diagonal)
    }

    /// Goes from `start` to the minimum, which is also the problem's last evaluation. Returns it,
    /// with the last inverse.
    pub fn minimise(
        &mut self,
        start: Vec<f64>,
        effort: Effort,
        observe: Observer,
    ) -> Result<(Point, Inverse)> {
        let (summary, features) = (self.summary, &self.problem.features);
        let own = self.parts.is_empty().then_some(&summary.curvature);
        let parts = self.parts.iter().copied().chain(own).filter(|own| own.weight() > 0.0);
        let parabola = Parabola {
            centre: summary.gather(&summary.weights, features),
            gradient: summary.gather(&summary.gradient, features),
            diagonal: summary.gather(&summary.diagonal, features),
            hessians: parts.map(|own| Hessian::new(own, summary.outputs)).collect(),
        };
        let mut point = self.evaluate(&parabola, start);
        if !point.objective.is_finite() {
            return Err(Error::diverged());
        }
        let mut slopes = self.slopes(&point);
        let mut held = self.held(&point, &slopes);
        let mut inverse = self.invert(&parabola, &held);
        let (iteration_cost, inverse_cost) = self.costs();
        let has_rows = !self.problem.rows.is_empty();
        let is_small = has_rows && iteration_cost + inverse_cost < 2.0 * NEGLIGIBLE;
        let is_curved = self.sampling().is_some() && !self.problem.loss.is_quadratic();
        let (mut memories, mut spent, mut inverted_at) = (VecDeque::new(), 0.0, point.objective);
        let mut last_gain = f64::INFINITY;
        for number in 1..=effort.iterations {
            self.stop.check()?;
            let direction = direction(&inverse, &memories, &point, &slopes, self.each_charge());
            let gain = -dot(&slopes, &direction) / 2.0;
            let size = match self.problem.loss {
                // One wild label may make up nearly all of this objective, and leave the weights alone.
                RowLoss::Quantile(loss) => {
                    point.objective.abs().min(loss.dispersion() * summary.sums.weight)
                }
                _ => point.objective.abs().max(ROUNDING * summary.sums.label_squares),
            };
            let noise = size * (slopes.len() as f64 / summary.sums.rows).min(1.0);
            if gain.is_nan()
                || gain <= if is_small || number == 1 { 0.0 } else { effort.tolerance * noise }
            {
                break;
            }
            let is_last = gain <= ROUNDING * size;
            let Some((next, trials, step)) =
                self.search(&parabola, &point, (&direction, &slopes), is_last)
            else {
                point = self.evaluate(&parabola, point.weights);
                break;
            };
            memories.extend(self.memory(&point, &next));
            memories.drain(..memories.len().saturating_sub(MEMORIES));
            (slopes, point) = (self.slopes(&next), next);
            observe(Event::Iteration(Iteration {
                number,
                objective: point.objective,
                weight_norm: dot(&point.weights, &point.weights).sqrt(),
                gradient_norm: dot(&slopes, &slopes).sqrt(),
                active_weights: point.weights.iter().filter(|&&weight| weight != 0.0).count()
                    as u64,
                trials,
                step,
            }));
            if is_last {
                break;
            }
            spent += f64::from(trials) * iteration_cost;
            let now_held = self.held(&point, &slopes);
            // An exact inverse that needed a shorter step, or left much to gain, is stale too.
            let is_slow = inverse.is_exact() && (trials > 1 || gain > SLOW * last_gain);
            let has_moved = is_small || is_slow || inverted_at - point.objective > STALE * size;
            last_gain = gain;
            if (is_small || spent >= inverse_cost) && ((is_curved && has_moved) || now_held != held)
            {
                if inverse.is_exact() || now_held != held {
                    memories.clear();
                }
                drop(inverse);
                inverse = self.invert(&parabola, &now_held);
                (held, spent, inverted_at) = (now_held, 0.0, point.objective);
            }
        }
        Ok((point, inverse))
    }

    /// What a step shows of the curvature. Weights that stayed at zero show nothing.
    fn memory(&self, before: &Point, after: &Point) -> Option<Memory> {
        let (mut step, mut change) = (after.weights.clone(), self.smooth_gradient(after));
        add_scaled(&mut step, -1.0, &before.weights);
        add_scaled(&mut change, -1.0, &self.smooth_gradient(before));
        change.iter_mut().zip(&step).filter(|pair| *pair.1 == 0.0).for_each(|pair| *pair.0 = 0.0);
        let product = dot(&step, &change);
        (product > 0.0).then_some(Memory(step, change, product))
    }

    /// Shortens a step until it lowers the objective enough. Returns the new point, the number of
    /// trials and the step's length. A step that `is_last` is too small to be checked.
    fn search(
        &mut self,
        parabola: &Parabola,
        from: &Point,
        (direction, slopes): (&[f64], &[f64]),
        is_last: bool,
    ) -> Option<(Point, u32, f64)> {
        let (slope, mut step) = (dot(slopes, direction), 1.0);
        for trial in 1..=MAX_TRIALS {
            let mut free = from.weights.clone();
            add_scaled(&mut free, step, direction);
            let parts = free.iter().zip(&from.weights).zip(self.each_charge());
            let stopped = |((&new, old), own): ((&f64, &f64), &Charge)| {
                if own.l1 > 0.0 && new * old < 0.0 { 0.0 } else { new }
            };
            let within: Vec<f64> = parts.map(stopped).collect();
            // Under a weak penalty, weights that change their signs do better not to stop at zero.
            if within != free {
                let point = self.evaluate(parabola, free);
                if point.objective - from.objective <= 0.4 * step * slope {
                    return Some((point, trial, step));
                }
            }
            let point = self.evaluate(parabola, within);
            let rise = point.objective - from.objective;
            if is_last || rise <= ENOUGH * step * slope {
                return Some((point, trial, step));
            }
            // This is the minimum of the parabola through what is known.
            let share = -step * slope / (2.0 * (rise - step * slope));
            step *= if share.is_nan() { 0.1 } else { share.clamp(0.1, 0.5) };
        }
        None
    }
}

/// L-BFGS's two loops. A weight at zero may only leave it against its slope.
fn direction<'a>(
    inverse: &Inverse,
    memories: &VecDeque<Memory>,
    point: &Point,
    slopes: &[f64],
    charges: impl Iterator<Item = &'a Charge>,
) -> Vec<f64> {
    let mut direction: Vec<f64> = slopes.iter().map(|slope| -slope).collect();
    let mut shares = Vec::new();
    for Memory(step, change, product) in memories.iter().rev() {
        let share = dot(step, &direction) / product;
        add_scaled(&mut direction, -share, change);
        shares.push(share);
    }
    inverse.apply(&mut direction);
    // The last step shows by what factor an approximate inverse is off.
    if let Some(Memory(_, change, product)) = memories.back().filter(|_| !inverse.is_exact()) {
        let mut solved = change.clone();
        inverse.apply(&mut solved);
        let factor = product / dot(change, &solved);
        direction.iter_mut().for_each(|value| *value *= factor);
    }
    for (Memory(step, change, product), share) in memories.iter().zip(shares.iter().rev()) {
        let factor = share - dot(change, &direction) / product;
        add_scaled(&mut direction, factor, step);
    }
    let parts = direction.iter_mut().zip(&point.weights).zip(slopes).zip(charges);
    for (((direction, &weight), slope), charge) in parts {
        if charge.l1 > 0.0 && weight == 0.0 && *direction * slope >= 0.0 {
            *direction = 0.0;
        }
    }
    direction
}
