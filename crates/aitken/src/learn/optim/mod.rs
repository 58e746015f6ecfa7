//! Optimisers. Each knows rows of weights and gradients, and nothing of any model.
//!
//! A model has one or more tables of weights, each with an optimiser of its own. A row is the unit
//! that has a clock. The rows that an example will read pay any penalty first.
//!
//! | Table | A row holds |
//! |---|---|
//! | CRF | One attribute's weights for all states |
//! | CRF with a large tag set | A block of 16 of an attribute's weights. Only the objective has the index of the blocks |
//! | Linear, sparse | One feature's weights for all classes |
//! | Linear, dense | One class's weights for all features, so that vectors run along the features |
//! | Net | Part of one layer |
//!
//! A gradient comes as outer products, input × error, which need not be written out. An optimiser
//! that needs more asks the objective for a `Curvature`: a Hessian-vector product, factors of the
//! Hessian, or its diagonal.

mod adagrad;
pub(crate) mod batch;
mod descent;
mod muon;
mod orthogonal;
mod penalty;
mod psa;
mod row_gradients;
mod row_sums;
mod second_order;
mod sgd;
mod smd;
#[cfg(test)]
mod tests;
mod tonga;

use descent::Descent;

use crate::model::error::Result;
use crate::model::options::{Method, Settings};
use crate::model::params::{Feature, Gradient, Params, RowId, Slot};
use crate::model::state_stream::StateStream;

/// What a step on one table needs to know besides the gradient.
#[derive(Clone, Copy, Default)]
pub(crate) struct Step<'a> {
    /// The examples learned from before this step, by this run and by any that it resumes.
    pub examples: u64,
    /// λ₂ and λ₁ of the penalty ½λ₂‖θ‖² + λ₁‖θ‖₁, summed over this step's examples.
    pub l2: f64,
    pub l1: f64,
    /// A factor on all step sizes, for the size of the inputs.
    pub scale: f64,
    /// What the examples' weights and a regressor's labels multiply the loss by.
    pub unit: f64,
    /// The taps and the maps of a convolution's filters, which start its single row.
    pub filters: Option<[usize; 2]>,
    /// A factor on the gradient.
    pub damping: f64,
    /// The largest decrease in loss that a damped step may predict, to first order.
    pub max_decrease: f64,
    /// If given, no weight moves further than a gradient of this size would at its first step.
    pub clip: Option<f64>,
    /// Rows that will be read soon. Loading them during the step hides the wait.
    pub upcoming: &'a [Feature],
    /// What the optimiser [needs](Method::needs) of the Hessian.
    pub curvature: Option<&'a Gradient>,
}

/// An optimiser of one table, which takes one step for each gradient.
trait Optimizer: Send + Sync {
    /// Brings rows up to date before a model reads them.
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]) {
        self.descent_mut().penalty.catch_up(params, features);
    }

    /// The first-order decrease in loss that an undamped step would give: Σ η g².
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64;

    /// The η of one weight.
    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64;

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step);

    /// The part that all online optimisers share: the penalty and the average.
    fn descent(&self) -> &Descent;

    fn descent_mut(&mut self) -> &mut Descent;

    /// Saves or loads all state that changes between steps, except what is stored in the table.
    fn save_or_load(&mut self, stream: &mut StateStream) {
        self.descent_mut().penalty.save_or_load(stream);
    }
}

/// The online optimiser of a whole model. Its methods are those of [`Optimizer`], by table.
pub(crate) struct Online(Scope);

enum Scope {
    EachTable(Vec<Box<dyn Optimizer>>),
    /// One optimiser for all tables, since it needs the curvature between them too.
    Joint(Box<second_order::SecondOrder>),
}

impl Default for Online {
    fn default() -> Self {
        Self(Scope::EachTable(Vec::new()))
    }
}

/// The optimiser that the settings name, with its state laid out in `params`.
fn build(settings: &Settings, params: &mut Params) -> Box<dyn Optimizer> {
    match settings.optimizer {
        Method::Psa => psa::build(settings, params),
        Method::Sgd => Box::new(sgd::Sgd::new(settings, params)),
        Method::Adagrad => Box::new(adagrad::Adagrad::new(settings, params)),
        Method::Smd => Box::new(smd::Smd::new(settings, params)),
        Method::Muon => Box::new(muon::Muon::new(settings, params)),
        Method::Tonga => Box::new(tonga::Tonga::new(settings, params)),
        Method::SecondOrder | Method::Newton | Method::RowAdagrad | Method::Gd | Method::Lbfgs => {
            unreachable!("these span all tables")
        }
    }
}

impl Online {
    pub fn new(settings: &Settings, tables: &mut [Params]) -> Self {
        Self(match settings.optimizer {
            Method::SecondOrder => Scope::Joint(Box::new(second_order::SecondOrder::new(settings))),
            _ => Scope::EachTable(tables.iter_mut().map(|table| build(settings, table)).collect()),
        })
    }

    #[inline]
    pub fn catch_up(&mut self, table: usize, params: &mut Params, features: &[Feature]) {
        if let Scope::EachTable(each) = &mut self.0 {
            each[table].catch_up(params, features);
        }
    }

    #[inline]
    pub fn predicted_decrease(
        &self,
        table: usize,
        params: &Params,
        gradient: &Gradient,
        step: Step,
    ) -> f64 {
        match &self.0 {
            Scope::EachTable(each) => each[table].predicted_decrease(params, gradient, step),
            Scope::Joint(_) => 0.0,
        }
    }

    pub fn step_size(
        &self,
        table: usize,
        params: &Params,
        place: (RowId, usize),
        step: Step,
    ) -> f64 {
        match &self.0 {
            Scope::EachTable(each) => each[table].step_size(params, place, step),
            Scope::Joint(joint) => joint.step_size(table, place),
        }
    }

    /// Takes one step on every table. `plan` gives each table's step.
    #[inline]
    pub fn step<'a>(
        &mut self,
        tables: &mut [Params],
        gradients: &[Gradient],
        plan: impl Fn(usize) -> Step<'a>,
    ) -> Result<()> {
        match &mut self.0 {
            Scope::EachTable(each) => {
                for (table, optimizer) in each.iter_mut().enumerate() {
                    optimizer.step(&mut tables[table], &gradients[table], plan(table));
                }
                Ok(())
            }
            Scope::Joint(joint) => {
                let steps: Vec<_> = (0..tables.len()).map(plan).collect();
                joint.step(tables, gradients, &steps)
            }
        }
    }

    /// Renumbers the optimiser's state after [`Params::retain`], by the slots that it returned.
    pub fn retain(&mut self, table: usize, slots: &[RowId]) {
        if let Scope::EachTable(each) = &mut self.0 {
            each.get_mut(table).into_iter().for_each(|own| own.descent_mut().penalty.retain(slots));
        }
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        match &mut self.0 {
            Scope::EachTable(each) => {
                each.iter_mut().for_each(|optimizer| optimizer.save_or_load(stream))
            }
            Scope::Joint(joint) => joint.save_or_load(stream),
        }
    }

    /// Writes the weights that [`Self::finish`] would leave in a slot, and changes nothing.
    pub fn final_weights(&self, table: usize, params: &Params, slot: Slot, out: &mut [f32]) {
        out.copy_from_slice(params.weights(slot));
        if let Scope::EachTable(each) = &self.0
            && let Some(optimizer) = each.get(table).filter(|_| slot != Slot::default())
        {
            optimizer.descent().finish_copy(params, slot, out);
        }
    }

    /// Leaves the final weights in the tables.
    pub fn finish(self, tables: &mut [Params]) {
        if let Scope::EachTable(each) = self.0 {
            each.into_iter()
                .zip(tables)
                .for_each(|(mut optimizer, table)| optimizer.descent_mut().finish(table));
        }
    }
}
