//! Optimisers. Each knows rows of weights and gradients, and nothing of any model.

mod adagrad;
pub(crate) mod batch;
mod descent;
mod penalty;
mod psa;
mod row_sums;
mod second_order;
mod sgd;
mod smd;
#[cfg(test)]
mod tests;
mod tonga;

use penalty::Penalty;

use crate::error::Result;
use crate::options::{Method, Settings};
use crate::params::{Feature, Gradient, Params, RowId};
use crate::tape::Tape;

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
    /// A factor on the gradient.
    pub damping: f64,
    /// Rows that will be read next. Loading them during the step hides the wait.
    pub upcoming: &'a [Feature],
    /// What the optimiser [needs](Method::needs) of the Hessian.
    pub curvature: Option<&'a Gradient>,
}

/// An optimiser of one table, which takes one step for each gradient.
trait Optimizer: Send {
    /// Brings rows up to date before a model reads them.
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]);

    /// How far an undamped step would lower the loss, were that linear: Σ η g².
    fn reach(&self, params: &Params, gradient: &Gradient, step: Step) -> f64;

    /// The η of one weight.
    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64;

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step);

    fn penalty(&mut self) -> &mut Penalty;

    /// Lists all that changes from step to step, but for what lies in the table.
    fn keep(&mut self, tape: &mut Tape) {
        self.penalty().keep(tape);
    }

    /// Leaves the final weights in `params`. No step may follow.
    fn finish(self: Box<Self>, params: &mut Params);
}

/// The online optimiser of a whole model. Its methods are those of [`Optimizer`], by table.
pub(crate) struct Online(Scope);

enum Scope {
    EachTable(Vec<Box<dyn Optimizer>>),
    /// It needs the curvature between the tables too.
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
        Method::Tonga => Box::new(tonga::Tonga::new(settings, params)),
        Method::SecondOrder | Method::Gd | Method::Lbfgs => unreachable!("these span all tables"),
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
    pub fn reach(&self, table: usize, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        match &self.0 {
            Scope::EachTable(each) => each[table].reach(params, gradient, step),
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

    /// `plan` gives each table's step.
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

    /// Follows [`Params::retain`], with the numbers that it gave.
    pub fn retain(&mut self, table: usize, slots: &[RowId]) {
        if let Scope::EachTable(each) = &mut self.0 {
            each.get_mut(table).into_iter().for_each(|own| own.penalty().retain(slots));
        }
    }

    pub fn keep(&mut self, tape: &mut Tape) {
        match &mut self.0 {
            Scope::EachTable(each) => each.iter_mut().for_each(|optimizer| optimizer.keep(tape)),
            Scope::Joint(joint) => joint.keep(tape),
        }
    }

    pub fn finish(self, tables: &mut [Params]) {
        if let Scope::EachTable(each) = self.0 {
            each.into_iter().zip(tables).for_each(|(optimizer, table)| optimizer.finish(table));
        }
    }
}
