//! The search along a direction d, for a step t at which F has fallen enough:
//!
//! ```text
//! F(x′) ≤ F(x) + 10⁻⁴ g · (x′ − x)        and for L-BFGS, g′ · d ≥ 0.9 g · d
//! ```
//!
//! With c₁ it keeps to one orthant, where ‖x‖₁ is linear. g is then the pseudo-gradient, the
//! shortest of F's slopes; d loses the parts that do not go against g; and a weight that would
//! cross zero stops there. With L-BFGS's direction that is OWL-QN. G. Andrew and J. Gao, "Scalable
//! Training of L1-Regularized Log-Linear Models", ICML 2007.

use super::vectors::{dot, set};
use super::{Function, Problem};
use crate::model::error::Result;
use crate::model::options::{Method, Settings};

const ENOUGH_FALL: f64 = 1e-4;
const ENOUGH_FLATTENING: f64 = 0.9;
const MAX_TRIALS: u32 = 30;

/// A fall of less than this share of F is lost in rounding.
const NOISE: f64 = 1e-10;

/// A weight counts as having at least this curvature, so that its step stays finite.
const LEAST_CURVATURE: f32 = 1e-3;

pub(super) struct Point {
    pub weights: Vec<f32>,
    /// F, and the gradient of its smooth part.
    pub objective: f64,
    pub gradient: Vec<f32>,
    /// The pseudo-gradient of F. It is empty without an L1 penalty.
    pseudo_gradient: Vec<f32>,
}

impl Point {
    pub fn new(weights: Vec<f32>, problem: Problem) -> Self {
        let gradient = vec![0.0; weights.len()];
        let pseudo_gradient = if problem.l1 > 0.0 { gradient.clone() } else { Vec::new() };
        Self { weights, objective: 0.0, gradient, pseudo_gradient }
    }

    /// The g of the formula above: the pseudo-gradient with an L1 penalty, or else the gradient.
    pub fn slope(&self) -> &[f32] {
        if self.pseudo_gradient.is_empty() { &self.gradient } else { &self.pseudo_gradient }
    }
}

pub(super) struct Search<'a> {
    function: &'a mut dyn Function,
    problem: Problem<'a>,
    /// Whether the second (curvature) condition applies.
    flattens: bool,
    pub passes: u32,
    most_passes: u32,
}

impl<'a> Search<'a> {
    pub fn new(function: &'a mut dyn Function, problem: Problem<'a>, settings: &Settings) -> Self {
        let flattens = settings.optimizer == Method::Lbfgs && problem.l1 == 0.0;
        // The pass that finds the first gradient cannot move the weights.
        let most_passes = settings.passes.map_or(u32::MAX, |passes| passes.max(2));
        Self { function, problem, flattens, passes: 0, most_passes }
    }

    pub fn is_spent(&self) -> bool {
        self.passes >= self.most_passes
    }

    /// Overwrites `out` with the diagonal of F's Hessian, unless that would be the last pass.
    pub fn diagonal(&mut self, out: &mut [f32]) -> Result<bool> {
        let affordable = self.most_passes - self.passes > 1;
        self.passes += u32::from(affordable);
        if affordable { self.curvatures(out).map(|()| true) } else { Ok(false) }
    }

    fn curvatures(&mut self, out: &mut [f32]) -> Result<()> {
        let Problem { l2, units, .. } = self.problem;
        self.function.diagonal(out)?;
        units.convert_diagonal(out);
        for (at, entry) in out.iter_mut().enumerate() {
            *entry += ((2.0 * l2 * f64::from(units.of(at)).powi(2)) as f32).max(LEAST_CURVATURE);
        }
        Ok(())
    }

    /// The most that moving one weight would lower F by, were that a parabola. Falls that are
    /// small beside one example's loss count for nothing.
    pub fn promise(&mut self, at: &Point) -> Result<f64> {
        let (mut diagonal, mut weights) = (vec![0.0; at.weights.len()], at.weights.clone());
        self.problem.units.multiply(&mut weights);
        self.function.evaluate(&weights, &mut diagonal)?;
        self.curvatures(&mut diagonal)?;
        let fall =
            |(&slope, &bend): (&f32, &f32)| f64::from(slope).powi(2) / (2.0 * f64::from(bend));
        Ok(at
            .slope()
            .iter()
            .zip(&diagonal)
            .map(fall)
            .filter(|&fall| fall > 0.1)
            .fold(0.0, f64::max))
    }

    pub fn evaluate(&mut self, point: &mut Point) -> Result<()> {
        let Problem { l1, l2, penalised, units } = self.problem;
        self.passes += 1;
        // The units are powers of two, so the weights come back from this unchanged.
        units.multiply(&mut point.weights);
        let loss = self.function.evaluate(&point.weights, &mut point.gradient)?;
        let (weights, pull) = (&point.weights[..penalised], 2.0 * l2 as f32);
        let mut penalty = 0.0;
        for (weights, gradient) in weights.chunks(8).zip(point.gradient.chunks_mut(8)) {
            gradient.iter_mut().zip(weights).for_each(|(slope, weight)| *slope += pull * weight);
            let cost = |weight: &f32| (l2 * f64::from(weight.abs()) + l1) * f64::from(weight.abs());
            penalty += weights.iter().map(cost).sum::<f64>();
        }
        point.objective = loss + penalty;
        if l1 > 0.0 {
            let l1 = l1 as f32;
            point.pseudo_gradient[penalised..].copy_from_slice(&point.gradient[penalised..]);
            set(&mut point.pseudo_gradient, weights, &point.gradient, |weight, slope| {
                slope + if weight == 0.0 { -slope.clamp(-l1, l1) } else { l1.copysign(weight) }
            });
        }
        units.divide(&mut point.weights);
        units.multiply(&mut point.gradient);
        units.multiply(&mut point.pseudo_gradient);
        Ok(())
    }

    /// Makes `to` the point a step away, and returns g · (x′ − x).
    fn place(&self, from: &Point, direction: &[f32], step: f64, to: &mut Point) -> f64 {
        set(&mut to.weights, &from.weights, direction, |weight, way| weight + step as f32 * way);
        if self.problem.l1 > 0.0 {
            let pairs = to.weights[..self.problem.penalised].iter_mut().zip(&from.weights);
            pairs.for_each(|(new, old)| *new = if *new * old < 0.0 { 0.0 } else { *new });
        }
        set(&mut to.gradient, &to.weights, &from.weights, |new, old| new - old);
        dot(from.slope(), &to.gradient)
    }

    /// Leaves the point found in `to`, and returns its step and the number of trials.
    pub fn along(
        &mut self,
        from: &Point,
        direction: &mut [f32],
        mut step: f64,
        to: &mut Point,
    ) -> Result<Option<(f64, u32)>> {
        let constrained = direction[..self.problem.penalised].iter_mut().zip(&from.pseudo_gradient);
        constrained.for_each(|(way, slope)| *way = if *way * slope < 0.0 { *way } else { 0.0 });
        let (slope, mut has_shrunk) = (dot(from.slope(), direction), false);
        for trial in 1..=MAX_TRIALS {
            let expected = self.place(from, direction, step, to);
            if self.is_spent() || -expected <= NOISE * from.objective {
                break;
            }
            self.evaluate(to)?;
            let rise = to.objective - from.objective;
            if rise <= ENOUGH_FALL * expected {
                let is_short = self.flattens
                    && !(has_shrunk || self.is_spent() || trial == MAX_TRIALS)
                    && dot(&to.gradient, direction) < ENOUGH_FLATTENING * slope;
                if !is_short {
                    return Ok(Some((step, trial)));
                }
                step *= 4.0;
            } else {
                // The lowest point of the parabola through what is known, within bounds.
                let share = -expected / (2.0 * (rise - expected));
                step *= if share > 0.1 { share.min(0.5) } else { 0.1 };
                has_shrunk = true;
            }
        }
        Ok(None)
    }
}
