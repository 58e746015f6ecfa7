//! PSA as published: one clock for all weights, and a fixed period.
//!
//! A row with no gradient in the first half of a period has a zero denominator, so its steps are
//! multiplied by α. That factor is applied to all rows at once, in the shared rate. Only the other
//! rows are visited, and their own steps take the rule's factor divided by α. Shrinking by a penalty
//! does not by itself count as movement.

use hashbrown::HashSet;

use super::Rule;
use crate::kernels::{Matrix, Simd, vectorised};
use crate::optim::descent::Descent;
use crate::optim::{Optimizer, Step};
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params, Slot};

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
    /// The rows that moved in the first half, with two rows of snapshots each.
    moved: Vec<Slot>,
    is_moved: HashSet<usize>,
    snapshots: Matrix,
}

impl Published {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        let published = Self {
            descent: Descent::new(settings, params, vec![1.0]),
            rule: Rule::new(1.0, settings.beta / settings.alpha, settings.kappa),
            eta0: settings.eta0,
            alpha: settings.alpha,
            half: u64::from(settings.period),
            batch_size: u64::from(settings.batch_size),
            clock: 0,
            due_at_start: 0.0,
            moved: Vec::new(),
            is_moved: HashSet::new(),
            snapshots: Matrix::default(),
        };
        // A resumed model has only counts. Take it that every 2b updates cost a factor at γ = 0.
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
        for &slot in &self.descent.touched {
            if self.is_moved.insert(slot.index()) {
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
            let (mark, first) = self.snapshots.with_previous(2 * index + 1);
            match self.clock == self.half {
                true => Rule::halve(simd, row.weights, mark, first),
                false => self.rule.adapt(
                    simd,
                    row.weights,
                    &mut row.state[..row.weights.len()],
                    mark,
                    first,
                ),
            }
        }
        if self.clock == 2 * self.half {
            (self.clock, self.due_at_start) = (0, self.descent.penalty.l2_due());
            self.moved.clear();
            self.is_moved.clear();
        }
    }
}

impl Optimizer for Published {
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]) {
        self.descent.catch_up(params, features);
    }

    fn reach(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.reach(params, gradient)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let rate = self.rate(step);
        self.snapshots.widen(params.width());
        self.descent.gather(params, gradient);
        for &slot in &self.descent.touched {
            if params.row_mut(slot).state.is_empty() {
                params.add_state(slot);
            }
        }
        if self.clock < self.half {
            self.note_movers(params);
        }
        vectorised!(simd => {
            self.descent.descend(simd, params, gradient, rate, step);
            self.tick(simd, params);
        });
        self.descent.penalty.charge(rate, step);
    }

    fn finish(mut self: Box<Self>, params: &mut Params) {
        self.descent.finish(params);
    }
}
