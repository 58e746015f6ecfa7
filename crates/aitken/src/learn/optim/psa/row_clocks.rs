//! The default PSA: each row counts its own updates, and its period doubles each time.
//!
//! Steps then fall as a power of the row's age and not geometrically, so no length of stream is
//! needed and learning never stops. Rare attributes keep large steps. A row needs no state until
//! it moves on from the middle of its first period, since θ⁰ is zero, and most never get that far.
//!
//! A row's clock also runs for the labels that its updates hardly concern, and would use up their
//! steps before they are needed. So a weight that moved by d in the period takes only the share
//! d² / (d² + (τη)²) of the rule's change, where τ is `--least-move`. AdaGrad spares them likewise.

use super::Rule;
use crate::learn::optim::descent::{Descent, LEAST_STEP};
use crate::learn::optim::{Optimizer, Step};
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId, Slot, planes};

pub(super) struct RowClocks {
    descent: Descent,
    rule: Rule,
    eta0: f64,
    /// The half-length b of a row's first period.
    half: u64,
    /// τ in the formula above, set by `--least-move`.
    least_move: f64,
    /// A row's steps before a change, and the share of it that each takes.
    scratch: Matrix,
}

impl RowClocks {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        let clocks = Self {
            // The steps, as shares of η₀; the last snapshot; the first half's difference.
            descent: Descent::new(settings, params, vec![1.0, 0.0, 0.0]),
            rule: Rule::new(settings.alpha, settings.beta, settings),
            eta0: settings.eta0,
            half: u64::from(settings.period),
            least_move: settings.least_move,
            scratch: Matrix::default(),
        };
        // A resumed model has only counts. Assume that each period so far ended with γ = 0.
        for slot in params.claimed() {
            let updates = *params.row_mut(slot).updates;
            if updates >= clocks.half {
                let row = params.add_state(slot);
                let [steps, mark] = planes(row.state, row.weights.len());
                steps.fill(
                    clocks.rule.middle.powi(clocks.period(updates) as i32).clamp(LEAST_STEP, 1.0),
                );
                mark.copy_from_slice(row.weights);
            }
        }
        clocks
    }

    /// Period k runs from update 2b(2ᵏ − 1) to update 2b(2ᵏ⁺¹ − 1).
    fn period(&self, updates: u64) -> u32 {
        (updates / (2 * self.half) + 1).ilog2()
    }

    fn rate(&self, step: Step) -> f64 {
        self.eta0 * step.scale
    }

    /// Ends a period, and spares the weights that hardly moved in it.
    #[inline(always)]
    fn adapt_movers<S: Simd>(
        &mut self,
        simd: S,
        weights: &[f32],
        [steps, mark, first]: [&mut [f32]; 3],
        rate: f64,
    ) {
        self.scratch.reshape(2, weights.len());
        let (old, shares) = self.scratch.with_previous(1);
        old.copy_from_slice(steps);
        let least = (self.least_move * rate) as f32;
        let moves = weights
            .iter()
            .zip(&*mark)
            .zip(&*first)
            .map(|((now, mark), first)| (now - mark).powi(2) + first * first);
        for ((share, moved), step) in shares.iter_mut().zip(moves).zip(&*old) {
            *share = moved / (moved + (least * step).powi(2)).max(f32::MIN_POSITIVE);
        }
        close(simd, &mut self.rule, weights, [steps, mark, first]);
        for ((step, old), share) in steps.iter_mut().zip(&*old).zip(&*shares) {
            *step = old + share * (*step - old);
        }
    }
}

/// Periods end where n + 2b is 2b · 2ᵏ, and are half over where it is 3b · 2ᵏ.
#[inline(always)]
fn odd_part(n: u64) -> u64 {
    n >> n.trailing_zeros()
}

/// At the middle of a period. `mark` goes from θ⁰ to θᵇ, and `first` becomes their difference.
#[inline(always)]
fn halve<S: Simd>(simd: S, weights: &[f32], mark: &mut [f32], first: &mut [f32]) {
    first.copy_from_slice(mark);
    kernels::blend(simd, first, -1.0, weights, 1.0);
    mark.copy_from_slice(weights);
}

/// At the end of a period: adapts the steps, and leaves θ²ᵇ in `mark` as the next θ⁰.
#[inline(always)]
fn close<S: Simd>(
    simd: S,
    rule: &mut Rule,
    weights: &[f32],
    [steps, mark, first]: [&mut [f32]; 3],
) {
    kernels::blend(simd, mark, -1.0, weights, 1.0);
    rule.adapt(simd, steps, first, mark);
    mark.copy_from_slice(weights);
}

/// Gives state to a row that has waited at the middle of its first period, and is about to move.
#[inline(always)]
fn leave_middle(params: &mut Params, slot: Slot, half: u64) {
    let row = params.row_mut(slot);
    if *row.updates == half && row.state.is_empty() {
        let row = params.add_state(slot);
        let [_, mark, first] = planes(row.state, row.weights.len());
        mark.copy_from_slice(row.weights);
        first.copy_from_slice(row.weights);
    }
}

impl Optimizer for RowClocks {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.predicted_decrease(params, gradient)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.rate(step) * self.descent.own_step(params, place)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let (rate, half) = (self.rate(step), self.half);
        let (end, middle) = (odd_part(half), odd_part(3 * half));
        let phase = move |updates: u64| odd_part(updates + 2 * half);
        let due = move |updates| (phase(updates) == end) | (phase(updates) == middle);
        // A penalty would shrink θᵇ while the row waits.
        let waits = params.cells().is_none() && !self.descent.penalty.is_active();
        vectorised!(simd => {
            self.descent.update(
                simd,
                params,
                gradient,
                (rate, step),
                #[inline(always)]
                |params, slot| leave_middle(params, slot, half),
                due,
            );
            for at in 0..self.descent.touched.len() {
                let slot = self.descent.touched[at];
                let new = params.state(slot).is_empty();
                if new && waits && *params.row_mut(slot).updates == half {
                    continue;
                }
                let row = if new { params.add_state(slot) } else { params.row_mut(slot) };
                let [steps, mark, first] = planes(row.state, row.weights.len());
                match phase(*row.updates) == end {
                    true if self.least_move > 0.0 => {
                        self.adapt_movers(simd, row.weights, [steps, mark, first], rate * step.unit);
                    }
                    true => close(simd, &mut self.rule, row.weights, [steps, mark, first]),
                    false => halve(simd, row.weights, mark, first),
                }
                steps.iter_mut().for_each(|step| *step = step.max(LEAST_STEP));
            }
        });
    }

    fn descent(&self) -> &Descent {
        &self.descent
    }

    fn descent_mut(&mut self) -> &mut Descent {
        &mut self.descent
    }
}
