//! Gradient descent with backtracking.
//!
//! ```text
//! x ← x − t g
//! ```
//!
//! g is the gradient of all the data. The search for t starts at twice the last one, so that it can
//! grow. L. Armijo, "Minimization of Functions Having Lipschitz Continuous First Partial
//! Derivatives", 1966.

use super::Direction;
use super::search::{Point, Search};
use super::vectors::norm;
use crate::model::error::Result;

#[derive(Default)]
pub(super) struct Gd {
    last_step: Option<f64>,
}

impl Direction for Gd {
    fn choose(&mut self, _: &mut Search, at: &Point, out: &mut [f32]) -> Result<f64> {
        out.iter_mut().zip(at.slope()).for_each(|(out, slope)| *out = -slope);
        Ok(self.last_step.map_or_else(|| 1.0 / norm(out), |last| 2.0 * last))
    }

    fn moved(&mut self, _: &Point, _: &Point, step: f64) {
        self.last_step = Some(step);
    }

    fn forget(&mut self) -> bool {
        self.last_step.take().is_some()
    }
}
