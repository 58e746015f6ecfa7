//! PSA as published: one clock for all weights, and a fixed period.
//!
//! A row with no gradient in the first half of a period has a zero denominator, so its steps are
//! multiplied by α. That factor is applied to all rows at once, in the shared rate. Only the other
//! rows are visited, and their own steps take the rule's factor divided by α. Shrinking by a penalty
//! does not by itself count as movement.

use super::Rule;
use crate::learn::optim::descent::Descent;
use crate::learn::optim::{Optimizer, Step};
use crate::model::kernels::{Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId, Slot};
use crate::model::state_stream::StateStream;

pub(super) struct Published {
    descent: Descent,
    rule: Rule,
    eta0: f64,
    alpha: f64,
    half: u64,
    batch_size: u64,
    /// Steps since this period began, and the penalty that was due then.
    clock: u64,
    due_at_start: f64,
    /// The rows that moved in the first half, with θ⁰ and θᵇ of each.
    moved: Vec<Slot>,
    /// For each slot, whether it is in `moved`.
    is_moved: Vec<bool>,
    snapshots: Matrix,
    scratch: Matrix,
}

impl Published {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        let published = Self {
            descent: Descent::new(settings, params, vec![1.0]),
            rule: Rule::new(1.0, settings.beta / settings.alpha, settings),
            eta0: settings.eta0,
            alpha: settings.alpha,
            half: u64::from(settings.period),
            batch_size: u64::from(settings.batch_size),
            clock: 0,
            due_at_start: 0.0,
            moved: Vec::new(),
            is_moved: Vec::new(),
            scratch: Matrix::default(),
            snapshots: Matrix::default(),
        };
        // A resumed model has only counts. Assume that every 2b updates cost a factor at γ = 0.
        for slot in params.claimed() {
            let row = params.add_state(slot);
            let periods = (*row.updates / (2 * published.half)) as f32;
            row.state[..row.weights.len()].fill(published.rule.middle.powf(periods));
        }
        published
    }

    fn rate(&self, step: Step) -> f64 {
        let periods = step.examples / self.batch_size / (2 * self.half);
        self.eta0 * step.scale * self.alpha.powf(periods as f64)
    }

    /// Keeps θ⁰ of each row that is about to move for the first time in this period.
    fn note_movers(&mut self, params: &mut Params) {
        self.is_moved.resize(params.slot_count(), false);
        for &slot in &self.descent.touched {
            if !std::mem::replace(&mut self.is_moved[slot.index()], true) {
                self.moved.push(slot);
                self.snapshots.reshape(2 * self.moved.len(), params.width());
                let (row, mark) =
                    (params.row_mut(slot), &mut self.snapshots[2 * self.moved.len() - 2]);
                mark.copy_from_slice(row.weights);
                if self.descent.penalty.l2_due() > self.due_at_start {
                    // The row has had no gradient since then, so undoing the penalty gives θ⁰.
                    let since = (self.descent.penalty.l2_due() - self.due_at_start) as f32;
                    let undone = mark.iter_mut().zip(row.state.iter());
                    undone.for_each(|(mark, step)| *mark *= (step * since).min(40.0).exp());
                }
            }
        }
    }

    #[inline(always)]
    fn tick<S: Simd>(&mut self, simd: S, params: &mut Params) {
        self.clock += 1;
        if !self.clock.is_multiple_of(self.half) {
            return;
        }
        for (index, &slot) in self.moved.iter().enumerate() {
            self.descent.penalty.settle(simd, params, slot);
            let row = params.row_mut(slot);
            let (start, middle) = self.snapshots.with_previous(2 * index + 1);
            if self.clock == self.half {
                middle.copy_from_slice(row.weights);
                continue;
            }
            // The snapshots outgrow the cache, so each is written once and read once.
            self.scratch.reshape(2, row.weights.len());
            let (first, second) = self.scratch.with_previous(1);
            let (moves, marks) = (first.iter_mut().zip(&mut *second), start.iter().zip(&*middle));
            for (((first, second), (start, middle)), end) in moves.zip(marks).zip(&*row.weights) {
                (*first, *second) = (middle - start, end - middle);
            }
            self.rule.adapt(simd, &mut row.state[..first.len()], first, second);
        }
        if self.clock == 2 * self.half {
            (self.clock, self.due_at_start) = (0, self.descent.penalty.l2_due());
            self.moved.drain(..).for_each(|slot| self.is_moved[slot.index()] = false);
        }
    }
}

impl Optimizer for Published {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.predicted_decrease(params, gradient)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.rate(step) * self.descent.own_step(params, place)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let rate = self.rate(step);
        self.snapshots.widen(params.width());
        self.descent.gather_with_state(params, gradient);
        if self.clock < self.half {
            self.note_movers(params);
        }
        vectorised!(simd => {
            self.descent.descend(simd, params, gradient, rate, step);
            self.tick(simd, params);
        });
        self.descent.penalty.charge(rate, step);
    }

    fn descent(&self) -> &Descent {
        &self.descent
    }

    fn descent_mut(&mut self) -> &mut Descent {
        &mut self.descent
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        self.descent.penalty.save_or_load(stream);
        stream.counter(&mut self.clock);
        stream.value(&mut self.due_at_start);
        stream.list(&mut self.moved);
        stream.each(&mut self.is_moved, |moved, stream| stream.flag(moved));
        stream.matrix(&mut self.snapshots);
    }
}
