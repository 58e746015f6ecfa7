//! What the stochastic optimisers share: the sparse update, the lazy penalty and the average.
//!
//! ```text
//! θ ← θ − η ∘ g                    on the rows that the gradient touches
//! θ̄ ← θ̄ + (θ − θ̄) (p + 1)/(n + p)   on those rows, at their nth update
//! θ ← θ ∘ exp(−η λ)                on every row, paid when the row is next used
//! ```
//!
//! η is a rate that all weights share, times a step of each weight's own where the row has a plane
//! of those. θ̄ weighs a row's nth value by about nᵖ (Shamir and Zhang 2013), so it needs no length
//! of stream.

use crate::kernels::{self, Simd, vectorised};
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params, RowMut, Slot};

/// p of the average.
pub(super) const AVERAGE_POWER: f32 = 4.0;

pub(super) struct Descent {
    /// Whether a row's first plane is its steps, and whether its last is θ̄.
    own_steps: bool,
    pub average: bool,
    penalised: bool,
    /// Σ rate · λ so far, and its value when each slot last paid.
    pub due: f64,
    paid: Vec<f64>,
    /// The number of this step, never 0, as stamped on the rows that it touches.
    stamp: u32,
    /// The slot of each input of this step's gradient, and the distinct ones.
    slots: Vec<Slot>,
    pub touched: Vec<Slot>,
}

impl Descent {
    /// Lays out the optimiser's `planes` in `params`, with θ̄ after them if it is kept.
    pub fn new(settings: &Settings, params: &mut Params, mut planes: Vec<f32>) -> Self {
        let own_steps = !planes.is_empty();
        planes.extend(settings.average.then_some(0.0));
        params.set_planes(planes);
        let penalised = settings.is_penalised();
        Self {
            own_steps,
            average: settings.average,
            penalised,
            due: 0.0,
            paid: vec![0.0; if penalised { params.slot_count() } else { 0 }],
            stamp: 0,
            slots: Vec::new(),
            touched: Vec::new(),
        }
    }

    /// Makes a claimed slot pay what it owes to the penalty.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, params: &mut Params, slot: Slot) {
        if let Some(paid) = self.paid.get_mut(slot.index()).filter(|paid| **paid < self.due) {
            let row = params.row_mut(slot);
            let owed = (self.due - std::mem::replace(paid, self.due)) as f32;
            match row.state.get(..row.weights.len()).filter(|_| self.own_steps) {
                Some(steps) => kernels::decay(simd, row.weights, steps, owed),
                None => {
                    let factor = (-owed).exp();
                    row.weights.iter_mut().for_each(|weight| *weight *= factor);
                }
            }
        }
    }

    pub fn catch_up(&mut self, params: &mut Params, features: &[Feature]) {
        if self.penalised {
            vectorised!(simd => for feature in features {
                let slot = params.slot(feature.row);
                if slot != Slot::default() {
                    self.settle(simd, params, slot);
                }
            });
        }
    }

    /// Gives every row of the gradient a slot, and lists the distinct ones in `touched`.
    #[inline(always)]
    pub fn gather(&mut self, params: &mut Params, gradient: &Gradient) {
        self.slots.clear();
        self.slots.extend(gradient.inputs().iter().map(|feature| {
            let slot = params.claim(feature.row);
            params.prefetch(slot);
            slot
        }));
        if self.penalised {
            self.paid.resize(params.slot_count(), self.due);
        }
        self.stamp = self.stamp.checked_add(1).unwrap_or(1);
        self.touched.clear();
        for &slot in &self.slots {
            let row = params.row_mut(slot);
            if std::mem::replace(row.stamp, self.stamp) != self.stamp {
                kernels::prefetch_row(row.state);
                self.touched.push(slot);
            }
        }
    }

    /// Steps against the gradient last gathered.
    #[inline(always)]
    pub fn descend<S: Simd>(&self, simd: S, params: &mut Params, gradient: &Gradient, rate: f64) {
        let mut slots = self.slots.iter();
        for (features, error) in gradient.products() {
            for (feature, &slot) in features.iter().zip(&mut slots) {
                let (row, factor) = (params.row_mut(slot), -rate as f32 * feature.value);
                match row.state.get(..error.len()).filter(|_| self.own_steps) {
                    Some(steps) => kernels::add_product(simd, row.weights, steps, error, factor),
                    None => kernels::blend(simd, row.weights, 1.0, error, factor),
                }
            }
        }
    }

    /// Gives a row its planes. Its average starts from its weights.
    pub fn add_state<'a>(&self, params: &'a mut Params, slot: Slot) -> RowMut<'a> {
        let row = params.add_state(slot);
        if self.average {
            let at = row.state.len() - row.weights.len();
            row.state[at..].copy_from_slice(row.weights);
        }
        row
    }

    /// Counts an update of the row, and takes the new weights into its average.
    #[inline(always)]
    pub fn count<S: Simd>(&self, simd: S, row: &mut RowMut) {
        *row.updates += 1;
        if self.average && !row.state.is_empty() {
            let share = (AVERAGE_POWER + 1.0) / (*row.updates as f32 + AVERAGE_POWER);
            let at = row.state.len() - row.weights.len();
            kernels::blend(simd, &mut row.state[at..], 1.0 - share, row.weights, share);
        }
    }

    pub fn finish(&mut self, params: &mut Params) {
        vectorised!(simd => for slot in params.claimed() {
            let row = params.row_mut(slot);
            if self.average && !row.state.is_empty() {
                let at = row.state.len() - row.weights.len();
                row.weights.copy_from_slice(&row.state[at..]);
            }
            self.settle(simd, params, slot);
        });
        params.set_planes(Vec::new());
    }
}
