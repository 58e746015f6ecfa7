//! Optimisers. Each knows rows of weights and gradients, and nothing of any model.

mod descent;
mod penalty;
mod psa;
mod sgd;
#[cfg(test)]
mod tests;

use crate::options::{Method, Settings};
use crate::params::{Feature, Gradient, Params};

/// What a step needs to know besides the gradient.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    /// The examples learned from before this step, by this run and by any that it resumes.
    pub examples: u64,
    /// λ₂ and λ₁ of the penalty ½λ₂‖θ‖² + λ₁‖θ‖₁, summed over this step's examples.
    pub l2: f64,
    pub l1: f64,
    /// A factor on all step sizes, for the size of the inputs.
    pub scale: f64,
    /// A factor on the gradient.
    pub damping: f64,
    /// Rows that will be read next. Loading them during the step hides the wait.
    pub upcoming: &'a [Feature],
}

/// An optimiser that takes one step for each gradient.
pub(crate) trait Optimizer {
    /// Brings rows up to date before a model reads them.
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]);

    /// How far an undamped step would lower the loss, were that linear: Σ η g².
    fn reach(&self, params: &Params, gradient: &Gradient, step: Step) -> f64;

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
