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
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Feature, NO_ROW, Params, RowId, Slot, retain_rows};
use crate::model::state_stream::StateStream;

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

fn is_intercept(params: &Params, slot: Slot) -> bool {
    params.intercept.is_some_and(|row| params.slot(row) == slot)
}

/// Makes a row pay `owed` of the L2 penalty. `steps` are those of its weights, if they have their own.
#[inline(always)]
fn decay<S: Simd>(simd: S, weights: &mut [f32], steps: Option<&[f32]>, owed: f32) {
    match steps {
        Some(steps) => kernels::decay(simd, weights, steps, owed),
        None => {
            let factor = (-owed).exp();
            weights.iter_mut().for_each(|weight| *weight *= factor);
        }
    }
}

/// Makes a row pay `owed` of the L1 penalty, whose c is `l1`.
#[inline(always)]
fn shrink_weights(
    weights: &mut [f32],
    slack: &mut [f32],
    steps: Option<&[f32]>,
    [l1, rate, owed]: [f32; 3],
) {
    for (at, (weight, slack)) in weights.iter_mut().zip(slack).enumerate() {
        let step = steps.map_or(1.0, |steps| steps[at]);
        let eta = (rate * step).max(f32::MIN_POSITIVE);
        // In units of η, a weight that is far from zero would round its slack away.
        let total = *slack + *weight / eta;
        let inner = shrink(total, owed / rate).clamp(-l1, l1);
        *weight = match inner.abs() < l1 {
            true => 0.0,
            false => *weight + eta * (*slack - inner) - (step * owed).copysign(inner),
        };
        *slack = inner;
    }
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

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.value(&mut self.due);
        stream.list(&mut self.paid);
        stream.value(&mut self.rate);
        if stream.is_reading() {
            self.slack = Matrix::default();
        }
        stream.matrix(&mut self.slack);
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

    /// Extends the per-slot penalty records to any new slots.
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
        if self.rate == 0.0 || is_intercept(params, slot) {
            return;
        }
        self.slack.widen(params.width());
        let row = params.row_mut(slot);
        let steps = row.state.get(..row.weights.len()).filter(|_| self.own_steps);
        shrink_weights(
            row.weights,
            &mut self.slack[slot.index()],
            steps,
            [self.l1, self.rate, owed],
        );
    }

    /// Makes a claimed slot pay what it owes.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, params: &mut Params, slot: Slot) {
        let Some(paid) = self.paid.get_mut(slot.index()) else { return };
        let paid = std::mem::replace(paid, self.due);
        let [l2, l1] = [(self.due[0] - paid[0]) as f32, (self.due[1] - paid[1]) as f32];
        if l2 > 0.0 && !is_intercept(params, slot) {
            let row = params.row_mut(slot);
            let steps = row.state.get(..row.weights.len()).filter(|_| self.own_steps);
            decay(simd, row.weights, steps, l2);
        }
        if l1 > 0.0 {
            self.shrink_row(params, slot, l1);
        }
    }

    /// Makes a copy of a slot's weights pay what the slot owes.
    pub fn settle_copy(&self, params: &Params, slot: Slot, weights: &mut [f32]) {
        let Some(paid) = self.paid.get(slot.index()).filter(|_| !is_intercept(params, slot)) else {
            return;
        };
        let [l2, l1] = [(self.due[0] - paid[0]) as f32, (self.due[1] - paid[1]) as f32];
        let steps = params.state(slot).get(..weights.len()).filter(|_| self.own_steps);
        if l2 > 0.0 {
            vectorised!(simd => decay(simd, weights, steps, l2));
        }
        if l1 > 0.0 && self.rate != 0.0 {
            let mut slack = self.slack[slot.index()].to_vec();
            slack.resize(weights.len(), 0.0);
            shrink_weights(weights, &mut slack, steps, [self.l1, self.rate, l1]);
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
