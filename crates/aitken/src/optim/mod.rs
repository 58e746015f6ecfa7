//! Optimisers. Each knows rows of weights and gradients, and nothing of any model.

mod descent;
mod psa;
mod sgd;
#[cfg(test)]
mod tests;

use crate::options::{Method, Settings};
use crate::params::{Feature, Gradient, Params};

/// What a step needs to know besides the gradient.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The examples learned from before this step, by this run and by any that it resumes.
    pub examples: u64,
    /// λ of the penalty ½λ‖θ‖², summed over this step's examples.
    pub penalty: f64,
    /// A factor on all step sizes, for the size of the inputs.
    pub scale: f64,
}

/// An optimiser that takes one step for each gradient.
pub(crate) trait Optimizer {
    /// Brings rows up to date before a model reads them.
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]);

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step);

    /// Leaves the final weights in `params`. No step may follow.
    fn finish(self: Box<Self>, params: &mut Params);
}

/// The optimiser that the settings name, with its state laid out in `params`.
pub(crate) fn build(settings: &Settings, params: &mut Params) -> Box<dyn Optimizer> {
    match settings.optimizer {
        Method::Psa => psa::build(settings, params),
        Method::Sgd => Box::new(sgd::Sgd::new(settings, params)),
    }
}
