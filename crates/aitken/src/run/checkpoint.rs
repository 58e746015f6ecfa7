//! Writes the checkpoints of a run.

use std::io::Write;

use super::checkpoint_header::CheckpointHeader;
use super::predictions::Predictions;
use super::schedule::Schedule;
use crate::io::output::OutputLock;
use crate::learn::report::{Event, Observer};
use crate::learn::saved_state::State;
use crate::model::error::Result;
use crate::model::file::ModelFile;
use crate::model::options::Stop;

pub(crate) struct Saver {
    pub lock: OutputLock,
    pub schedule: Schedule,
    /// What the next checkpoint will say of the inputs.
    pub header: CheckpointHeader,
    /// A request to stop makes the run save and end, where it would otherwise fail.
    pub stop: Stop,
}

/// A model's file, with the number of examples that it has learned from.
pub(crate) struct Finished {
    pub file: ModelFile,
    pub examples: u64,
}

impl Saver {
    pub fn is_stopping(&self) -> bool {
        self.stop.check().is_err()
    }

    /// Writes a checkpoint, and commits the predictions made up to it.
    pub fn save(
        &mut self,
        model: &Finished,
        state: &mut State,
        predictions: Option<&mut Predictions>,
        observe: Observer,
    ) -> Result<()> {
        self.header.predictions = predictions.map_or(Ok(None), Predictions::commit)?;
        self.lock.replace(|mut file| {
            file.write_all(model.file.bytes())?;
            state.copy_to(file, &mut self.header)
        })?;
        observe(Event::Checkpoint(model.examples));
        Ok(())
    }

    /// Reports the result of a save. A failed one does not end the run, since the next may succeed.
    pub fn go_on_after(&mut self, saved: Result<()>, examples: u64, observe: Observer) {
        if let Err(error) = saved {
            observe(Event::Warning(format!("a checkpoint was left out: {error}")));
        }
        self.schedule.restart(examples);
    }
}
