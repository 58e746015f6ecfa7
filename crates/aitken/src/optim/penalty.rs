//! The penalties ½λ₂‖θ‖² and λ₁‖θ‖₁, which a row pays when it is next used.
//!
//! ```text
//! θ ← θ ∘ exp(−η Σλ₂)
//! u ← shrink(u, η Σλ₁),    θ = shrink(u, η c)        shrink(x, a) = sign(x) max(|x| − a, 0)
//! ```
//!
//! Shrinking alone (Langford, Li and Zhang 2009) leaves few zeros, since the next gradient moves a
//! weight off zero again. So gradients move a hidden u, and θ stays zero until they add up to more
//! than c, the penalty on the summed loss. That is the condition for a zero at the optimum.

use super::Step;
use crate::kernels::{self, Matrix, Simd, vectorised};
use crate::options::Settings;
use crate::params::{Feature, NO_ROW, Params, RowId, Slot, retain_rows};
use crate::tape::Tape;

pub(super) struct Penalty {
    active: bool,
    /// Whether a row's first plane is its steps.
    own_steps: bool,
    /// Σ rate · λ₂ and Σ rate · λ₁ so far, and their values when each slot last paid.
    due: [f64; 2],
    paid: Vec<[f64; 2]>,
    /// c, the last rate, and for each slot (u − θ) / η.
    l1: f32,
    rate: f32,
    slack: Matrix,
}

fn shrink(value: f32, by: f32) -> f32 {
    value - value.max(-by).min(by)
}

impl Penalty {
    pub fn new(settings: &Settings, params: &Params, own_steps: bool) -> Self {
        let mut penalty = Self {
            active: settings.is_penalised(),
            own_steps,
            due: [0.0; 2],
            paid: Vec::new(),
            l1: settings.l1 as f32,
            rate: 0.0,
            slack: Matrix::default(),
        };
        penalty.cover(params);
        for slot in params.claimed().filter(|_| settings.l1 > 0.0) {
            let moved = penalty.slack[slot.index()].iter_mut().zip(params.weights(slot));
            for (slack, weight) in moved.filter(|pair| *pair.1 != 0.0) {
                *slack = penalty.l1.copysign(*weight);
            }
        }
        penalty
    }

    pub fn keep(&mut self, tape: &mut Tape) {
        tape.value(&mut self.due);
        tape.list(&mut self.paid);
        tape.value(&mut self.rate);
        if tape.is_reading() {
            self.slack = Matrix::default();
        }
        tape.matrix(&mut self.slack);
    }

    pub fn retain(&mut self, slots: &[RowId]) {
        retain_rows(&mut self.paid, slots);
        let (rows, width, mut kept) = (self.slack.rows(), self.slack.width(), 0);
        for slot in (0..rows).filter(|&slot| slots[slot] != NO_ROW) {
            self.slack.values_mut().copy_within(slot * width..(slot + 1) * width, kept * width);
            kept += 1;
        }
        self.slack.values_mut()[kept * width..].fill(0.0);
        self.slack.reshape(kept, width);
    }

    pub fn is_active(&self) -> bool {
        self.active
    }

    pub fn has_l1(&self) -> bool {
        self.l1 > 0.0
    }

    pub fn l2_due(&self) -> f64 {
        self.due[0]
    }

    /// Opens an account for each new slot.
    #[inline(always)]
    pub fn cover(&mut self, params: &Params) {
        if self.active {
            self.paid.resize(params.slot_count(), self.due);
        }
        if self.has_l1() {
            self.slack.widen(params.width());
            self.slack.reshape(params.slot_count(), params.width());
        }
    }

    /// Adds one step's penalty to what every row owes.
    pub fn charge(&mut self, rate: f64, step: Step) {
        // A penalty that was not damped with the gradient would count for more than it should.
        let rate = rate * step.damping;
        self.due = [self.due[0] + rate * step.l2, self.due[1] + rate * step.l1];
    }

    /// Brings θ into line with u, after a gradient at this rate has been added to θ.
    #[inline(always)]
    pub fn absorb(&mut self, params: &mut Params, slot: Slot, rate: f64) {
        self.rate = rate as f32;
        self.shrink_row(params, slot, 0.0);
    }

    #[inline(always)]
    fn shrink_row(&mut self, params: &mut Params, slot: Slot, owed: f32) {
        if self.rate == 0.0 || params.intercept.is_some_and(|row| params.slot(row) == slot) {
            return;
        }
        self.slack.widen(params.width());
        let row = params.row_mut(slot);
        let steps = row.state.get(..row.weights.len()).filter(|_| self.own_steps);
        for (at, (weight, slack)) in
            row.weights.iter_mut().zip(&mut self.slack[slot.index()]).enumerate()
        {
            let step = steps.map_or(1.0, |steps| steps[at]);
            let eta = (self.rate * step).max(f32::MIN_POSITIVE);
            // In units of η, a weight that is far from zero would round its slack away.
            let total = *slack + *weight / eta;
            let inner = shrink(total, owed / self.rate).clamp(-self.l1, self.l1);
            *weight = match inner.abs() < self.l1 {
                true => 0.0,
                false => *weight + eta * (*slack - inner) - (step * owed).copysign(inner),
            };
            *slack = inner;
        }
    }

    /// Makes a claimed slot pay what it owes.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, params: &mut Params, slot: Slot) {
        let Some(paid) = self.paid.get_mut(slot.index()) else { return };
        let paid = std::mem::replace(paid, self.due);
        let [l2, l1] = [(self.due[0] - paid[0]) as f32, (self.due[1] - paid[1]) as f32];
        if l2 > 0.0 && params.intercept.is_none_or(|row| params.slot(row) != slot) {
            let row = params.row_mut(slot);
            match row.state.get(..row.weights.len()).filter(|_| self.own_steps) {
                Some(steps) => kernels::decay(simd, row.weights, steps, l2),
                None => {
                    let factor = (-l2).exp();
                    row.weights.iter_mut().for_each(|weight| *weight *= factor);
                }
            }
        }
        if l1 > 0.0 {
            self.shrink_row(params, slot, l1);
        }
    }

    pub fn catch_up(&mut self, params: &mut Params, features: &[Feature]) {
        vectorised!(simd => for feature in features {
            let slot = params.slot(feature.row);
            if slot != Slot::default() {
                self.settle(simd, params, slot);
            }
        });
    }
}
