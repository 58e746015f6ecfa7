//! Limited-memory BFGS. From the last m moves s = x′ − x and changes of gradient y = g′ − g:
//!
//! ```text
//! d = −H g        H ← (I − ρ s yᵀ) H (I − ρ y sᵀ) + ρ s sᵀ        ρ = 1 / s·y
//! ```
//!
//! H is never written out; two loops over the pairs apply it. It starts as γD, where γ = s·y / y·Dy
//! for the latest pair. D is I in the textbook. With `--precondition` it follows the inverse of the
//! Hessian's diagonal, since raw features may differ in curvature by many powers of ten.
//!
//! D. Liu and J. Nocedal, "On the Limited Memory BFGS Method for Large Scale Optimization", 1989.

use std::collections::VecDeque;

use super::Direction;
use super::search::{Point, Search};
use super::vectors::{add_and_dot, dot, set};
use crate::model::error::Result;
use crate::model::options::Settings;

/// D is the diagonal to minus this power. Measurements in many units do best at 1, and words at ½.
const POWER: f32 = 0.75;

#[derive(Default)]
struct Pair {
    s: Vec<f32>,
    y: Vec<f32>,
    rho: f64,
}

pub(super) struct Lbfgs {
    memories: usize,
    /// The latest pairs (s, y), oldest first.
    pairs: VecDeque<Pair>,
    /// D's diagonal, and the number of moves at which it is worked out again.
    scales: Vec<f32>,
    rescale_at: Option<u32>,
    moves: u32,
}

impl Lbfgs {
    pub fn new(settings: &Settings) -> Self {
        let (memories, rescale_at) = (settings.memories, settings.precondition.then_some(0));
        Self { memories, pairs: VecDeque::new(), scales: Vec::new(), rescale_at, moves: 0 }
    }

    fn rescale(&mut self, search: &mut Search) -> Result<()> {
        self.rescale_at = Some(3 * self.moves + 5);
        if search.diagonal(&mut self.scales)? {
            self.scales.iter_mut().for_each(|scale| *scale = scale.powf(-POWER));
        }
        Ok(())
    }
}

impl Direction for Lbfgs {
    fn choose(&mut self, search: &mut Search, at: &Point, out: &mut [f32]) -> Result<f64> {
        self.scales.resize(out.len(), 1.0);
        if self.rescale_at == Some(self.moves) {
            self.rescale(search)?;
        }
        let (pairs, scales) = (&self.pairs, &self.scales[..]);
        let Some(latest) = pairs.back() else {
            set(out, at.slope(), scales, |slope, scale| -slope * scale);
            // F is never negative, so a longer step would promise more than there is.
            let promised = -dot(out, at.slope());
            return Ok((at.objective / promised).min(1.0 / dot(out, out).sqrt()));
        };
        set(out, &latest.y, scales, |y, scale| y * scale);
        let gamma = (1.0 / (latest.rho * dot(out, &latest.y))) as f32;
        out.iter_mut().zip(at.slope()).for_each(|(out, slope)| *out = -slope);
        // Each sweep also takes the product that the next one needs.
        let (mut alphas, mut product) = (vec![0.0; pairs.len()], dot(&latest.s, out));
        for (at, pair) in pairs.iter().enumerate().rev() {
            alphas[at] = pair.rho * product;
            let next = pairs.get(at.wrapping_sub(1)).map_or(&pair.y, |older| &older.s);
            product = add_and_dot(out, -alphas[at], &pair.y, next);
        }
        out.iter_mut().zip(scales).for_each(|(out, scale)| *out *= gamma * scale);
        product = dot(&pairs[0].y, out);
        for (at, pair) in pairs.iter().enumerate() {
            let next = pairs.get(at + 1).map_or(&pair.s, |newer| &newer.y);
            product = add_and_dot(out, alphas[at] - pair.rho * product, &pair.s, next);
        }
        Ok(1.0)
    }

    fn moved(&mut self, from: &Point, to: &Point, _: f64) {
        self.moves += 1;
        let oldest = (self.pairs.len() == self.memories).then(|| self.pairs.pop_front()).flatten();
        let Pair { mut s, mut y, .. } = oldest.unwrap_or_default();
        s.resize(to.weights.len(), 0.0);
        y.resize(to.weights.len(), 0.0);
        set(&mut s, &to.weights, &from.weights, |new, old| new - old);
        set(&mut y, &to.gradient, &from.gradient, |new, old| new - old);
        // A pair along which F does not curve up would spoil H.
        let rho = 1.0 / dot(&s, &y);
        if rho > 0.0 && rho.is_finite() {
            self.pairs.push_back(Pair { s, y, rho });
        }
    }

    fn forget(&mut self) -> bool {
        !std::mem::take(&mut self.pairs).is_empty()
    }
}
