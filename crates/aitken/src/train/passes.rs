//! Several passes of an online optimiser: as many as were asked for, or as many as help.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::replay::{Data, Part, Replay};
use super::{Event, Learner, Model, Unpack, stream};
use crate::error::Result;

/// Held-out loss is taken after this many examples at the least, or its noise hides its fall.
const ROUND_EXAMPLES: u64 = 1000;
const MAX_ROUND_PASSES: u64 = 20;

/// A round must take this share off the held-out loss for another to follow.
const LEAST_GAIN: f64 = 0.02;
const MAX_ROUNDS: u32 = 50;

pub(super) fn run<M: Model>(
    data: Data<impl Unpack<Example = M::Example>>,
    mut learner: Learner<M>,
    observe: &mut dyn FnMut(Event),
) -> Result<()> {
    let settings = learner.settings;
    learner.expect(data.0.len());
    let replay = |part, pass: u32| {
        let seed = settings.shuffle_seed().map(|seed| xxh3_64_with_seed(&pass.to_le_bytes(), seed));
        Replay::new(data, part, seed)
    };
    let pass = |part, learner: &mut Learner<M>, observe: &mut dyn FnMut(Event)| {
        stream::learn(&mut replay(part, learner.passes()), learner, observe)?;
        learner.end_pass();
        Ok(())
    };
    if let Some(passes) = settings.passes {
        (0..passes).try_for_each(|_| pass(Part::All, &mut learner, observe))?;
        return learner.finish(observe);
    }
    let round = ROUND_EXAMPLES.div_ceil(data.0.len()).min(MAX_ROUND_PASSES);
    let mut least = f64::INFINITY;
    for _ in 0..MAX_ROUNDS {
        (0..round).try_for_each(|_| pass(Part::Learned, &mut learner, observe))?;
        let Some(loss) = learner.judge(&mut Replay::new(data, Part::Held, None))? else { break };
        observe(Event::HeldOut(learner.passes(), loss));
        if loss >= (1.0 - LEAST_GAIN) * least {
            break;
        }
        least = loss;
    }
    // What was held out is new to the weights, and then takes its place among the rest.
    learner.fresh = true;
    stream::learn(&mut replay(Part::Held, 0), &mut learner, observe)?;
    learner.fresh = false;
    (0..round).try_for_each(|_| pass(Part::All, &mut learner, observe))?;
    learner.finish(observe)
}
