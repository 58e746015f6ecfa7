//! Shortens the steps where labels come in runs, as those of a series in time order do.
//!
//! Long steps fit each run with the intercept, and leave the features only the changes between
//! runs to explain, which can give them the wrong sign. If neighbouring labels have the
//! correlation ρ, then τ = (1 + ρ) / (1 − ρ) rows tell as much as one independent row. Steps are
//! divided by τ.

use serde::{Deserialize, Serialize};

use crate::learn::order::OrderCheck;
use crate::model::linear::example::Example;

/// The correlation is lowered by this many standard errors, so that chance shortens no step.
const STANDARD_ERRORS: f64 = 4.0;

/// Steps that are shorter than by this factor learn rare features too slowly.
const MAX_RUN_LENGTH: f64 = 16.0;

/// τ is computed anew after this many rows, since that takes time for each class.
const INTERVAL: u8 = 16;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LabelRuns {
    order: OrderCheck,
    rows_since_update: u8,
    correlation: f64,
}

impl LabelRuns {
    pub fn see(&mut self, example: &Example) {
        match example.classes {
            0 => self.order.see_number(example.target.into()),
            _ => self.order.see_class(example.target as u32),
        }
        self.rows_since_update = self.rows_since_update.wrapping_add(1) % INTERVAL;
        if self.rows_since_update == 0 {
            let (likeness, evidence) = self.order.likeness();
            let correlation = likeness - STANDARD_ERRORS / evidence.sqrt();
            self.correlation = if correlation > 0.0 { correlation } else { 0.0 };
        }
    }

    /// τ, which is 1 for independent rows.
    pub fn run_length(&self) -> f64 {
        ((1.0 + self.correlation) / (1.0 - self.correlation)).clamp(1.0, MAX_RUN_LENGTH)
    }
}
