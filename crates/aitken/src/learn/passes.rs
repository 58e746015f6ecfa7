//! Several passes of an online optimiser: as many as were asked for, or as many as help.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::cache_record::Unpack;
use super::copies::splits_heavy_examples;
use super::objective::Objective;
use super::queue::Queue;
use super::replay::{Data, Replay, Subset};
use super::report::{Event, Observer};
use crate::model::error::Result;

/// Held-out loss is taken after this many examples at the least, or its noise hides its fall.
const ROUND_EXAMPLES: u64 = 1000;
const MAX_ROUND_PASSES: u64 = 20;

/// A round must lower the held-out loss by this fraction for another round to follow.
const LEAST_GAIN: f64 = 0.02;
const MAX_ROUNDS: u32 = 50;

pub(crate) fn run<O: Objective>(
    data: Data<impl Unpack<Example = O::Example>>,
    queue: &mut Queue<O>,
    observe: Observer,
) -> Result<()> {
    let stepper = queue.stepper();
    stepper.start();
    stepper.expect(data.0.len());
    let (passes, seed) = (stepper.settings.passes, stepper.settings.shuffle_seed());
    let splits = splits_heavy_examples(&stepper.settings);
    let learn = |subset, number: u32, queue: &mut Queue<O>, observe: Observer| {
        let seed = seed.map(|seed| xxh3_64_with_seed(&number.to_le_bytes(), seed));
        let mut replay = Replay::new(data, subset, seed);
        if splits {
            replay.split_heavy();
        }
        while replay.next(queue.next_place())? {
            queue.fraction = replay.fraction();
            queue.push(observe)?;
        }
        queue.sync(observe).map(drop)
    };
    let repeat = |subset, count: u64, queue: &mut Queue<O>, observe: Observer| {
        (0..count).try_for_each(|_| {
            learn(subset, queue.stepper().passes(), queue, observe)
                .map(|()| queue.stepper().end_pass())
        })
    };
    if let Some(passes) = passes {
        repeat(Subset::All, passes.into(), queue, observe)?;
        return queue.stepper().finish(observe);
    }
    let round = ROUND_EXAMPLES.div_ceil(data.0.len()).min(MAX_ROUND_PASSES);
    let mut least = f64::INFINITY;
    for _ in 0..MAX_ROUNDS {
        repeat(Subset::Learned, round, queue, observe)?;
        let (stepper, mut held) = (queue.stepper(), Replay::new(data, Subset::Held, None));
        let Some(loss) = stepper.validation_loss(|example| held.next(example))? else { break };
        observe(Event::HeldOut(stepper.passes(), loss));
        if loss >= (1.0 - LEAST_GAIN) * least {
            break;
        }
        least = loss;
    }
    // The held-out examples are new to the weights. Later passes mix them with the rest.
    queue.stepper().fresh = true;
    learn(Subset::Held, 0, queue, observe)?;
    queue.stepper().fresh = false;
    repeat(Subset::All, round, queue, observe)?;
    queue.stepper().finish(observe)
}
