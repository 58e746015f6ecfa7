//! What the stochastic optimisers share: the sparse update, the penalty and the average.
//!
//! ```text
//! θ ← θ − η ∘ g                    on the rows that the gradient touches
//! θ̄ ← θ̄ + (θ − θ̄) (p + 1)/(n + p)   on those rows, at their nth update
//! ```
//!
//! η is a rate that all weights share, times a step of each weight's own where the row has a plane
//! of those. θ̄ weighs a row's nth value by about nᵖ (Shamir and Zhang 2013), so it needs no length
//! of stream.
//!
//! Once only noise is left, the power p costs a factor of (p + 1)² / (2p + 1) in excess loss, which
//! is 2.8 at a CRF's p = 4. Linear models often get that far, so they take p = 1, where it is 1.3.

use super::Step;
use super::penalty::Penalty;
use super::row_gradients::RowGradients;
use crate::model::kernels::{self, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Cell, Feature, Gradient, MAX_STAMP, Params, RowId, RowMut, Slot};

pub(super) struct Descent {
    /// Whether a row's first plane is its steps, and whether θ̄ follows the optimiser's planes.
    own_steps: bool,
    pub average: bool,
    /// The exponent p of the average.
    power: f32,
    planes: usize,
    pub penalty: Penalty,
    /// The number of this step, never 0, as stamped on the rows that it touches.
    stamp: u32,
    /// The slot of each input of this step's gradient, and the distinct ones.
    slots: Vec<Slot>,
    pub touched: Vec<Slot>,
    due: Vec<RowId>,
    by_row: RowGradients,
}

/// A step prefetches the state of the row that it will move this much later.
const STATES_AHEAD: usize = 12;

/// A smaller share of a difference would be lost in the rounding of an average.
const LEAST_SHARE: f32 = 1.0 / (1 << 16) as f32;

/// No step falls below this share of the first, or it would be lost in the rounding of its weight.
pub(super) const LEAST_STEP: f32 = 1e-5;

/// The weight of a row's newest value in its average. One that is too small is paid out in lumps,
/// at updates that the golden ratio spreads evenly.
#[inline(always)]
pub(super) fn share(updates: u64, power: f32) -> f32 {
    let share = (power + 1.0) / (updates as i64 as f32 + power);
    let draw = ((updates as u32).wrapping_mul(0x9E37_79B9) >> 1) as i32 as f32;
    let lump = if share > LEAST_SHARE { share } else { LEAST_SHARE };
    if share > draw * (LEAST_SHARE / (1_u32 << 31) as f32) { lump } else { 0.0 }
}

/// Updates cells up to the first that does not exist yet, and returns the features from there on.
/// `own_steps` and the plane of any average are constants where this is inlined for the default.
#[inline(always)]
fn update_cells<'a>(
    cells: &mut [Cell],
    (features, upcoming): (&'a [Feature], &[Feature]),
    (factor, power): (f32, f32),
    (own_steps, average): (bool, Option<usize>),
    is_due: impl Fn(u64) -> bool,
    due: &mut Vec<RowId>,
) -> &'a [Feature] {
    for (done, feature) in features.iter().enumerate() {
        if let Some(next) = upcoming.get(done).and_then(|next| cells.get(next.row as usize)) {
            kernels::prefetch(next);
        }
        let Some(cell) = cells.get_mut(feature.row as usize) else { return &features[done..] };
        cell.weight += factor * feature.value * if own_steps { cell.state[0] } else { 1.0 };
        cell.updates += 1;
        // A cell without state has room for it, and what is written there is never read.
        if let Some(plane) = average {
            cell.state[plane] += share(cell.updates, power) * (cell.weight - cell.state[plane]);
        }
        if is_due(cell.updates) {
            due.push(feature.row);
        }
    }
    &[]
}

impl Descent {
    /// Lays out the optimiser's `planes` in `params`, with θ̄ after them if it is kept.
    pub fn new(settings: &Settings, params: &mut Params, planes: Vec<f32>) -> Self {
        let (own_steps, count) = (!planes.is_empty(), planes.len());
        params.set_planes(planes, settings.average);
        Self {
            own_steps,
            average: settings.average,
            power: settings.average_power as f32,
            planes: count,
            penalty: Penalty::new(settings, params, own_steps),
            stamp: 0,
            slots: Vec::new(),
            touched: Vec::new(),
            due: Vec::new(),
            by_row: RowGradients::default(),
        }
    }

    /// One weight's step, as a share of the rate.
    pub fn own_step(&self, params: &Params, (row, column): (RowId, usize)) -> f64 {
        params.plane(row, 0).filter(|_| self.own_steps).map_or(1.0, |steps| steps[column].into())
    }

    /// The first-order decrease in loss, Σ step · g², with each product taken by itself.
    pub fn predicted_decrease(&self, params: &Params, gradient: &Gradient) -> f64 {
        let mut predicted_decrease = 0.0;
        vectorised!(simd => for (features, error) in gradient.products() {
            if let Some(cells) = params.cells() {
                let mut sums = [0.0_f32; 2];
                for feature in features {
                    let cell = cells.get(feature.row as usize).filter(|_| self.own_steps);
                    let step = cell.map_or(1.0, |cell| cell.state[0]);
                    sums = [sums[1], sums[0] + step * feature.value * feature.value];
                }
                predicted_decrease += f64::from(sums[0] + sums[1]) * f64::from(error[0]).powi(2);
                continue;
            }
            let mut plain = 0.0;
            for feature in features {
                let (state, square) = (params.state(params.slot(feature.row)), f64::from(feature.value).powi(2));
                match state.get(..error.len()).filter(|_| self.own_steps) {
                    Some(steps) => predicted_decrease += square * f64::from(kernels::dot::<_, true>(simd, steps, error)),
                    None => plain += square,
                }
            }
            if plain > 0.0 {
                predicted_decrease += plain * f64::from(kernels::dot::<_, false>(simd, error, error));
            }
        });
        predicted_decrease
    }

    /// Takes a whole step, and leaves in `touched` the rows whose count of updates is `due`.
    /// Every wide row goes to `prepare` before it moves. On cells, a gradient of one product must
    /// name no row twice.
    #[inline(always)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        params: &mut Params,
        gradient: &Gradient,
        (rate, step): (f64, Step),
        prepare: impl Fn(&mut Params, Slot),
        due: impl Fn(u64) -> bool,
    ) {
        let is_simple = !self.penalty.has_l1() && step.clip.is_none();
        if let Some((mut features, &[error])) = gradient.single().filter(|_| is_simple) {
            let factor = (-rate * step.damping) as f32 * error;
            self.due.clear();
            while let Some(first) = features.first() {
                params.claim(first.row);
                let cells = params.cells_mut().expect("rows of one weight are cells");
                features = match (self.own_steps, self.average.then_some(self.planes)) {
                    (true, Some(3)) => update_cells(
                        cells,
                        (features, step.upcoming),
                        (factor, self.power),
                        (true, Some(3)),
                        &due,
                        &mut self.due,
                    ),
                    layout => update_cells(
                        cells,
                        (features, step.upcoming),
                        (factor, self.power),
                        layout,
                        &due,
                        &mut self.due,
                    ),
                };
            }
            self.penalty.cover(params);
            self.touched.clear();
            self.touched.extend(self.due.iter().map(|&row| params.slot(row)));
        } else {
            let cells = params.cells().unwrap_or_default();
            let upcoming = step.upcoming.iter().filter_map(|next| cells.get(next.row as usize));
            upcoming.for_each(kernels::prefetch);
            if let Some(clip) = step.clip {
                self.descend_clipped(simd, params, gradient, (rate, step.damping, clip), prepare);
            } else {
                self.gather(params, gradient);
                for &slot in &self.touched {
                    prepare(params, slot);
                }
                self.descend(simd, params, gradient, rate, step);
            }
            // Unlike `retain`, this avoids a branch that would be hard to predict.
            let mut kept = 0;
            for at in 0..self.touched.len() {
                self.touched[kept] = self.touched[at];
                kept += usize::from(due(*params.row_mut(self.touched[at]).updates));
            }
            self.touched.truncate(kept);
        }
        self.penalty.charge(rate, step);
    }

    /// Like `gather` and `descend`, but no weight moves by more than `clip` times the rate.
    #[inline(always)]
    fn descend_clipped<S: Simd>(
        &mut self,
        simd: S,
        params: &mut Params,
        gradient: &Gradient,
        (rate, damping, clip): (f64, f64, f64),
        prepare: impl Fn(&mut Params, Slot),
    ) {
        self.by_row.take(simd, params, gradient, &mut self.touched);
        self.penalty.cover(params);
        let (damped, limit) = ((-rate * damping) as f32, (rate * clip) as f32);
        for (place, &slot) in self.touched.iter().enumerate() {
            if let Some(&later) = self.touched.get(place + STATES_AHEAD) {
                params.prefetch_state(later);
            }
            prepare(params, slot);
            let (mut row, (error, value)) =
                (params.row_mut(slot), self.by_row.get(place, gradient));
            let steps = row.state.get(..error.len()).filter(|_| self.own_steps);
            kernels::add_clipped(simd, row.weights, (steps, error, damped * value), limit);
            if self.penalty.has_l1() {
                self.penalty.absorb(params, slot, rate);
                row = params.row_mut(slot);
            }
            self.count(simd, &mut row);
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
        self.penalty.cover(params);
        self.stamp = self.stamp % MAX_STAMP + 1;
        self.touched.clear();
        for &slot in &self.slots {
            if params.stamp(slot, self.stamp) {
                kernels::prefetch_row(params.state(slot));
                self.touched.push(slot);
            }
        }
    }

    /// Like `gather`, and also allocates optimiser state for each row.
    #[inline(always)]
    pub fn gather_with_state(&mut self, params: &mut Params, gradient: &Gradient) {
        self.gather(params, gradient);
        for &slot in &self.touched {
            if params.state(slot).is_empty() {
                params.add_state(slot);
            }
        }
    }

    /// Steps against the gradient last gathered, and counts and averages the rows.
    #[inline(never)]
    pub fn descend<S: Simd>(
        &mut self,
        simd: S,
        params: &mut Params,
        gradient: &Gradient,
        rate: f64,
        step: Step,
    ) {
        vectorised!(@ simd, {
            // Where no row comes twice, each is done in one sweep.
            let once = self.touched.len() == self.slots.len() && !self.penalty.has_l1();
            let (mut slots, damped) = (self.slots.iter(), (-rate * step.damping) as f32);
            for (features, error) in gradient.products() {
                for (feature, &slot) in features.iter().zip(&mut slots) {
                    let (mut row, factor) = (params.row_mut(slot), damped * feature.value);
                    match row.state.split_at_mut_checked(error.len()).filter(|_| self.own_steps) {
                        Some((steps, rest)) if once && self.average => {
                            *row.updates += 1;
                            let (at, share) =
                                (rest.len() - error.len(), share(*row.updates, self.power));
                            let (product, average) = ((&*steps, error, factor), &mut rest[at..]);
                            kernels::add_product_and_average(
                                simd,
                                row.weights,
                                product,
                                average,
                                share,
                            );
                            continue;
                        }
                        Some((steps, _)) => {
                            kernels::add_product(simd, row.weights, steps, error, factor)
                        }
                        None => kernels::blend(simd, row.weights, 1.0, error, factor),
                    }
                    if once {
                        self.count(simd, &mut row);
                    }
                }
            }
            for &slot in if once { &[][..] } else { &self.touched } {
                if self.penalty.has_l1() {
                    self.penalty.absorb(params, slot, rate);
                }
                self.count(simd, &mut params.row_mut(slot));
            }
        })
    }

    /// Counts an update of the row, and takes the new weights into its average.
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, row: &mut RowMut) {
        *row.updates += 1;
        if self.average && !row.state.is_empty() {
            let (at, share) =
                (row.state.len() - row.weights.len(), share(*row.updates, self.power));
            kernels::blend(simd, &mut row.state[at..], 1.0 - share, row.weights, share);
        }
    }

    /// Replaces a row's weights with their averages, if it has those.
    #[inline(always)]
    fn take_average(&self, weights: &mut [f32], state: &[f32]) {
        let Some(average) = state.rchunks(weights.len()).next().filter(|_| self.average) else {
            return;
        };
        // An average is never quite zero, so with L1 the last weights choose the zeros.
        let l1 = self.penalty.has_l1();
        for (weight, &average) in weights.iter_mut().zip(average) {
            *weight = if l1 && *weight * average <= 0.0 { *weight } else { average };
        }
    }

    /// Does to a copy of a slot's weights what [`Self::finish`] does to all.
    pub fn finish_copy(&self, params: &Params, slot: Slot, weights: &mut [f32]) {
        self.take_average(weights, params.state(slot));
        self.penalty.settle_copy(params, slot, weights);
    }

    /// Leaves the final weights in `params`. No step may follow.
    pub fn finish(&mut self, params: &mut Params) {
        let mut ahead = params.claimed().skip(4 * STATES_AHEAD);
        vectorised!(simd => for slot in params.claimed() {
            if let Some(later) = ahead.next().filter(|&later| !params.state(later).is_empty()) {
                params.prefetch(later);
                params.prefetch_state(later);
            }
            let row = params.row_mut(slot);
            self.take_average(row.weights, row.state);
            self.penalty.settle(simd, params, slot);
        });
        params.set_planes(Vec::new(), false);
    }
}
