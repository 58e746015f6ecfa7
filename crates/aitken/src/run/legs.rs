//! The steps of a run: one leg, the end, and a rehearsal of the end that leaves the run as it was.

use std::path::Path;

use super::predictions::Predictions;
use super::{Observer, Parts, Run};
use crate::error::{Error, Result};
use crate::options::Share;
use crate::store::{ModelFile, State};
use crate::train::{Event, Halt, Limits};

/// Predictions are printed after at most this many examples.
const PREDICTIONS_HELD: u64 = 8192;

/// A larger state goes through the disk.
const STATE_IN_MEMORY: usize = 256 << 20;

/// Where the news of a run goes.
pub(super) struct Outlet<'a, 'b> {
    pub observe: Observer<'a>,
    pub predictions: Option<&'a mut Predictions<'b>>,
}

impl<'a> Outlet<'a, 'static> {
    pub fn of(observe: Observer<'a>) -> Self {
        Self { observe, predictions: None }
    }
}

/// Why a leg ended.
pub(super) enum End {
    Gate,
    Idle,
    Failed(Error),
    /// The inputs are used up.
    Done,
}

/// A model's file, with the examples that it has learned from.
pub(super) struct Ending {
    pub file: ModelFile,
    pub examples: u64,
}

pub(super) fn leg(run: &mut dyn Run, mut limits: Limits, outlet: &mut Outlet) -> Result<End> {
    let Parts { course, totals, .. } = run.parts();
    if outlet.predictions.is_some() {
        limits.examples = limits.examples.min(PREDICTIONS_HELD);
    }
    course.gate.open(limits);
    let mut number = totals.examples;
    run.learn(outlet.observe)?;
    if let Some(predictions) = outlet.predictions.as_deref_mut() {
        let mut text = Vec::new();
        run.take_predictions(&mut |prediction| {
            number += 1;
            text.extend_from_slice(if number > predictions.printed { prediction } else { b"" });
        });
        predictions.printed = number.max(predictions.printed);
        if let Err(error) = predictions.write(&text) {
            return Ok(End::Failed(error));
        }
    }
    let Parts { course, flow, .. } = run.parts();
    let must_trim = course.gate.is_full() || matches!(flow.halt, Some(Halt::Wider));
    let end = match flow.halt.take() {
        Some(Halt::Idle) => End::Idle,
        Some(Halt::Failed(error)) => End::Failed(error),
        None if course.gate.is_dry => End::Done,
        _ => End::Gate,
    };
    if must_trim && run.trim()? && run.parts().course.gate.note_eviction() {
        let examples = run.parts().totals.examples;
        (outlet.observe)(Event::Warning(format!(
            "after {examples} examples the model fills --max-memory: from now on, the features \
             that matter least make room for new ones"
        )));
    }
    Ok(end)
}

/// Learns until the inputs end, or give way to others.
pub(super) fn to_the_end(run: &mut dyn Run, outlet: &mut Outlet) -> Result<()> {
    loop {
        match leg(run, Limits::default(), outlet)? {
            End::Gate => {}
            End::Failed(error) => return Err(error),
            End::Idle | End::Done => return Ok(()),
        }
    }
}

/// Ends the run. With `drain`, it first learns from the examples that it holds.
pub(super) fn conclude(run: &mut dyn Run, drain: bool, outlet: &mut Outlet) -> Result<Ending> {
    let Parts { flow, held, .. } = run.parts();
    flow.is_draining = true;
    if drain && held > 0 {
        to_the_end(run, outlet)?;
    }
    run.parts().course.is_closing = true;
    run.learn(outlet.observe)?;
    let Parts { course, flow, totals, .. } = run.parts();
    (course.is_closing, flow.is_draining) = (false, false);
    Ok(Ending { examples: totals.examples, file: run.file()? })
}

/// The run's state. If it is large, it waits in `folder`.
pub(super) fn freeze(run: &mut dyn Run, folder: &Path) -> Result<State> {
    let in_memory = run.parts().settings.memory_for(Share::Cache).min(STATE_IN_MEMORY);
    State::write(folder, in_memory, |tape| run.keep(tape))
}

pub(super) fn thaw(run: &mut dyn Run, state: &mut State) -> Result<()> {
    state.read(|tape| run.keep(tape)).map(drop)
}

/// Learns from the examples that wait for a full batch, so that the state holds none of them.
pub(super) fn flush(run: &mut dyn Run) -> Result<()> {
    run.parts().flow.is_draining = true;
    let drained = to_the_end(run, &mut Outlet::of(&mut drop));
    run.parts().course.is_flushing = true;
    let stepped = drained.and_then(|()| run.learn(&mut drop));
    let Parts { course, flow, .. } = run.parts();
    (course.is_flushing, flow.is_draining) = (false, false);
    stepped
}

/// Ends the run in silence, and then takes it back to `state`.
pub(super) fn rehearse(
    run: &mut dyn Run,
    state: &mut State,
    drain: bool,
    predictions: Option<&mut Predictions>,
) -> Result<Ending> {
    let tally = run.parts().course.tally.clone();
    let ending = conclude(run, drain, &mut Outlet { observe: &mut drop, predictions });
    thaw(run, state)?;
    run.parts().course.tally = tally;
    ending
}
