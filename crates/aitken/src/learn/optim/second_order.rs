//! Second-order SGD: each step is a Newton step with the Hessian of all the examples so far.
//!
//! ```text
//! A = (εI + Σ u uᵀ)⁻¹        A ← A − Au (Au)ᵀ / (1 + u·Au)        θ ← θ − A g
//! ```
//!
//! An example's Hessian is Σ u uᵀ; with two classes that is one u = √ℓ″ x. A is kept in 64 bits, and
//! falls as 1/t by itself. ε is 1/η₀. In a single pass a penalty c₂‖θ‖² takes its place, as ε = 2c₂,
//! which for least squares gives the exact optimum after every example. With other losses it does
//! so only where it is the larger.
//!
//! Only the squared loss is a parabola. Any other needs two more rules, whose effect dies away:
//!
//! - A confidently wrong example has a full gradient but almost no curvature. So the step is
//!   multiplied by 2ℓ / (2ℓ + g·Ag), and cannot promise much more than the example's loss ℓ.
//! - The curvature at the earliest weights is far from that at the optimum. So it fades: of the
//!   first T examples, the tth counts t/T. A penalty must not fade, and so turns this rule off.
//!
//! L. Bottou and Y. LeCun, "Large Scale Online Learning", NIPS 2004.

use hashbrown::HashMap;

use super::Step;
use crate::model::error::{Error, Result};
use crate::model::kernels::vectorised;
use crate::model::options::{Loss, Settings};
use crate::model::params::{Feature, Gradient, Params, RowId};
use crate::model::state_stream::StateStream;

/// The most weights allowed. At this size A takes 32 MB, and an example some milliseconds.
const MAX_WEIGHTS: usize = 2048;

/// T above. Fading costs about T / 3n of the efficiency of n examples, so it must end early.
const FADING_EXAMPLES: u64 = 2000;

/// εI fades like the curvature of the example with this number. A lower one leaves too little of it.
const FADING_OFFSET: u64 = 16;

/// Marks a weight that has not been numbered yet.
const NONE: u32 = u32::MAX;

pub(super) struct SecondOrder {
    /// 1/ε, and whether that stands for the penalty.
    first_step: f64,
    holds_penalty: bool,
    is_parabola: bool,
    batch_size: u64,
    /// By table and row, each column's number; and by number, its table, row and column.
    numbers: HashMap<(usize, RowId), Vec<u32>>,
    weights: Vec<(usize, RowId, usize)>,
    /// A, by rows.
    inverse: Vec<Vec<f64>>,
    /// A sparse vector, and A times that.
    vector: Vec<(u32, f64)>,
    product: Vec<f64>,
}

impl SecondOrder {
    pub fn new(settings: &Settings) -> Self {
        let holds_penalty = settings.l2 > 0.0 && !settings.is_cached();
        let is_parabola = settings.loss == Some(Loss::Squared);
        // Any other loss is far from its parabola after a longer first step.
        let longest = if holds_penalty && is_parabola { f64::MAX } else { settings.eta0 };
        Self {
            first_step: if holds_penalty { longest.min(0.5 / settings.l2) } else { longest },
            holds_penalty,
            is_parabola,
            batch_size: settings.batch_size.into(),
            numbers: HashMap::new(),
            weights: Vec::new(),
            inverse: Vec::new(),
            vector: Vec::new(),
            product: Vec::new(),
        }
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        let mut numbers = Vec::from_iter(self.numbers.drain());
        numbers.sort_unstable();
        stream.json(&mut numbers);
        self.numbers.extend(numbers);
        stream.json(&mut self.weights);
        stream.each(&mut self.inverse, |row, stream| stream.list(row));
    }

    /// The step size of one weight, which is its entry on A's diagonal.
    pub fn step_size(&self, table: usize, (row, column): (RowId, usize)) -> f64 {
        let number = self.numbers.get(&(table, row)).and_then(|numbers| numbers.get(column));
        let diagonal = |&at: &u32| Some(self.inverse.get(at as usize)?[at as usize]);
        number.and_then(diagonal).unwrap_or(self.first_step)
    }

    /// Appends a product to the vector, and numbers the weights that are new.
    fn append(&mut self, table: usize, (features, error): (&[Feature], &[f32])) -> Result<()> {
        for feature in features {
            let numbers = self.numbers.entry((table, feature.row)).or_default();
            numbers.resize(error.len(), NONE);
            for (column, (number, &error)) in numbers.iter_mut().zip(error).enumerate() {
                if error == 0.0 {
                    continue;
                } else if *number == NONE {
                    *number = self.weights.len() as u32;
                    self.weights.push((table, feature.row, column));
                }
                self.vector.push((*number, f64::from(feature.value) * f64::from(error)));
            }
            if self.weights.len() > MAX_WEIGHTS {
                return Err(Error::usage(format!(
                    "--optimizer 2sgd cannot train more than {MAX_WEIGHTS} weights, and this data \
                     has more: it keeps a number for each pair of them"
                ))
                .remedy("give --optimizer psa, or lbfgs"));
            }
        }
        Ok(())
    }

    /// Sets `product` to A · vector, and clears the vector. Returns vector · product.
    #[inline(always)]
    fn multiply(&mut self) -> f64 {
        let count = self.weights.len();
        if self.inverse.len() < count {
            self.inverse.iter_mut().for_each(|row| row.resize(count, 0.0));
            for new in self.inverse.len()..count {
                self.inverse.push(vec![0.0; count]);
                self.inverse[new][new] = self.first_step;
            }
        }
        self.product.clear();
        self.product.resize(count, 0.0);
        for &(at, value) in &self.vector {
            add(&mut self.product, value, &self.inverse[at as usize]);
        }
        self.vector.drain(..).map(|(at, value)| value * self.product[at as usize]).sum()
    }

    /// Lowers the weight of the curvature so far, for a step that follows this many examples.
    fn fade(&mut self, examples: u64) {
        if examples < FADING_EXAMPLES && !self.is_parabola && !self.holds_penalty {
            let weight = |examples: u64| (examples.min(FADING_EXAMPLES) + FADING_OFFSET) as f64;
            let growth = weight(examples + self.batch_size) / weight(examples);
            self.inverse.iter_mut().flatten().for_each(|entry| *entry *= growth);
        }
    }

    /// Subtracts `factor` times the product from the weights.
    fn descend(&self, tables: &mut [Params], factor: f64) {
        for (&(table, row, column), &change) in self.weights.iter().zip(&self.product) {
            let slot = tables[table].claim(row);
            tables[table].row_mut(slot).weights[column] -= (factor * change) as f32;
        }
    }

    pub fn step(
        &mut self,
        tables: &mut [Params],
        gradients: &[Gradient],
        steps: &[Step],
    ) -> Result<()> {
        self.fade(steps[0].examples);
        let factors = steps.iter().filter_map(|step| step.curvature);
        let mut factors: Vec<_> = factors.map(Gradient::products).collect();
        while let Some(first) = factors[0].next() {
            self.append(0, first)?;
            for (table, part) in factors.iter_mut().enumerate().skip(1) {
                part.next().map_or(Ok(()), |part| self.append(table, part))?;
            }
            vectorised!(_simd => {
                // Splitting the factor between the two sides keeps A exactly symmetric.
                let root = (1.0 + self.multiply()).sqrt().recip();
                self.product.iter_mut().for_each(|value| *value *= root);
                for (row, &value) in self.inverse.iter_mut().zip(&self.product) {
                    add(row, -value, &self.product);
                }
            });
        }
        for (table, gradient) in gradients.iter().enumerate() {
            gradient.products().try_for_each(|product| self.append(table, product))?;
            for feature in gradient.inputs() {
                let slot = tables[table].claim(feature.row);
                *tables[table].row_mut(slot).updates += 1;
            }
        }
        let (predicted, most) = (vectorised!(_simd => self.multiply()), steps[0].max_decrease);
        let is_damped = !self.is_parabola && predicted > 0.0;
        self.descend(tables, if is_damped { most / (most + predicted) } else { 1.0 });
        for (at, &(table, row, column)) in (0..).zip(&self.weights) {
            if steps[table].l2 > 0.0 && !self.holds_penalty && tables[table].intercept != Some(row)
            {
                self.vector.push((at, steps[table].l2 * f64::from(tables[table].row(row)[column])));
            }
        }
        if !self.vector.is_empty() {
            vectorised!(_simd => self.multiply());
            self.descend(tables, 1.0);
        }
        Ok(())
    }
}

/// row += factor · other.
#[inline(always)]
fn add(row: &mut [f64], factor: f64, other: &[f64]) {
    row.iter_mut().zip(other).for_each(|(value, other)| *value += factor * other);
}
