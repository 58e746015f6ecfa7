//! Batch optimisers. They see only a loss and its gradient over one vector x, and minimise
//!
//! ```text
//! F(x) = loss(x) + c₂‖x‖² + c₁‖x‖₁
//! ```
//!
//! Each gives a direction. The search along it, the handling of c₁ and the rule for stopping are
//! shared. The rule is CRFsuite's.

mod gd;
mod lbfgs;
mod search;
mod units;
mod vectors;

use search::{Point, Search};
pub(crate) use units::Units;
use vectors::norm;

use crate::learn::report::{Event, Iteration};
use crate::model::error::{Error, Result};
use crate::model::options::{Method, Settings};

/// A search has stalled if it ends where moving one weight would take this share off F.
const FAR: f64 = 1e-3;

/// A loss function of one vector. Its vectors are padded with zeros.
pub(crate) trait Function {
    /// Returns the loss, and overwrites `gradient`.
    fn evaluate(&mut self, weights: &[f32], gradient: &mut [f32]) -> Result<f64>;

    /// The diagonal of its Hessian where it was last evaluated.
    fn diagonal(&mut self, out: &mut [f32]) -> Result<()>;
}

/// The penalties, which apply to the first `penalised` weights, and the units of all weights.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub l1: f64,
    pub l2: f64,
    pub penalised: usize,
    pub units: Units<'a>,
}

pub(crate) struct Minimum {
    pub weights: Vec<f32>,
    pub objective: f64,
    /// The number of passes made over the data.
    pub passes: u32,
}

trait Direction {
    /// Overwrites `out` with a direction of descent from `at`, and returns the first step to try.
    fn choose(&mut self, search: &mut Search, at: &Point, out: &mut [f32]) -> Result<f64>;

    /// Learns from a move that took this step.
    fn moved(&mut self, from: &Point, to: &Point, step: f64);

    /// Resets the method after a failed search. Returns whether there is anything else to try.
    fn forget(&mut self) -> bool;
}

pub(crate) fn minimise(
    function: &mut dyn Function,
    problem: Problem,
    mut weights: Vec<f32>,
    settings: &Settings,
    observe: &mut dyn FnMut(Event),
) -> Result<Minimum> {
    let mut method: Box<dyn Direction> = match settings.optimizer {
        Method::Gd => Box::new(gd::Gd::default()),
        Method::Lbfgs => Box::new(lbfgs::Lbfgs::new(settings)),
        online => unreachable!("{online} is not a batch optimiser"),
    };
    problem.units.divide(&mut weights);
    let mut search = Search::new(function, problem, settings);
    let (mut at, mut next) = (Point::new(weights.clone(), problem), Point::new(weights, problem));
    search.evaluate(&mut at)?;
    if !(at.objective + norm(&at.gradient)).is_finite() {
        return Err(Error::data("the loss is too large to work out")
            .remedy("give --scaling on, or the features and labels in larger units"));
    }
    let (mut direction, mut objectives) = (vec![0.0; at.weights.len()], vec![at.objective]);
    let mut iteration = Iteration {
        gradient_norm: norm(at.slope()),
        weight_norm: norm(&at.weights),
        ..Iteration::default()
    };
    while iteration.gradient_norm > settings.epsilon * iteration.weight_norm.max(1.0)
        && settings.iterations.is_none_or(|most| iteration.number < most)
        && !search.is_spent()
    {
        let first = method.choose(&mut search, &at, &mut direction)?;
        let Some((step, trials)) = search.along(&at, &mut direction, first, &mut next)? else {
            // Rounding hides any further fall.
            if method.forget() { continue } else { break }
        };
        method.moved(&at, &next, step);
        std::mem::swap(&mut at, &mut next);
        iteration = Iteration {
            number: iteration.number + 1,
            objective: at.objective,
            weight_norm: norm(&at.weights),
            gradient_norm: norm(at.slope()),
            active_weights: at.weights.iter().filter(|&&weight| weight != 0.0).count() as u64,
            trials,
            step,
        };
        observe(Event::Iteration(iteration));
        objectives.push(at.objective);
        let earlier = objectives.iter().rev().nth(settings.window);
        if earlier
            .is_some_and(|earlier| earlier - at.objective <= settings.tolerance * at.objective)
        {
            break;
        }
    }
    let was_limited = search.is_spent() || settings.iterations == Some(iteration.number);
    let doubt = match was_limited {
        true if iteration.number == 0 => Some("--passes allowed no step, so nothing was learned"),
        false if settings.precondition && search.promise(&at)? > FAR * at.objective => Some(
            "the search stalled far from the optimum, as it does where columns differ widely in \
             size: give --scaling on",
        ),
        _ => None,
    };
    doubt.into_iter().for_each(|doubt| observe(Event::Warning(doubt.into())));
    problem.units.multiply(&mut at.weights);
    Ok(Minimum { weights: at.weights, objective: at.objective, passes: search.passes })
}
