//! A model in training, of any kind. Callers push batches to it, and may stop between any two.

use super::batch::Batch;
use super::encoder::SourceFacts;
use super::previews::Previews;
use super::report::{Observer, Report};
use super::saved_state::State;
use super::tally::Tally;
use crate::model::any::ModelRef;
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::options::{Share, Stop};
use crate::model::state_stream::StateStream;
use crate::model::view::View;

/// A state larger than this goes through the disk.
const STATE_IN_MEMORY: usize = 256 << 20;

pub(crate) trait Engine: Send {
    fn model(&self) -> ModelRef<'_>;

    /// The examples that the model has learned from, or that are on their way to its weights.
    fn examples(&self) -> u64;

    /// The examples that are held back, for a shuffle, a full mini-batch or several passes.
    fn held(&self) -> u64;

    /// Whether it takes many examples quickly, and then takes none for a while to solve them.
    fn solves_blocks(&self) -> bool {
        false
    }

    /// Lets `stop` end the work with an error.
    fn stop_on(&mut self, stop: Stop);

    /// Fails if a stop has been requested.
    fn check_stop(&self) -> Result<()>;

    fn begin_source(&mut self, facts: SourceFacts) -> Result<()>;

    /// Takes examples from the batch, and learns from at most `most`. It returns after each bundle,
    /// so that the caller can look at the clock. Returns false once it has come to a bad example or
    /// to the end of the batch.
    fn learn(&mut self, batch: &mut Batch, most: u64, observe: Observer) -> Result<bool>;

    /// Waits until the weights have seen all of [`Self::examples`]. The methods below need that.
    fn sync(&mut self, observe: Observer) -> Result<()>;

    fn tally(&mut self) -> &mut Tally;

    fn take_previews(&mut self) -> Previews;

    /// Whether the gradients of some examples wait for the rest of their mini-batch.
    fn has_pending(&mut self) -> bool;

    /// Steps on those gradients.
    fn flush(&mut self) -> Result<()>;

    /// Drops any examples that have been learned from and are still kept.
    fn drop_sample(&mut self) {}

    /// Whether a net keeps some images that it has learned from.
    fn has_sample(&mut self) -> bool {
        false
    }

    /// A view of the model as it would be saved now, if it can be scored without a copy.
    fn view(&mut self) -> Option<View<'_>>;

    /// Saves or loads the whole training state.
    fn save_or_load(&mut self, stream: &mut StateStream);

    /// Makes any further passes, and gives the model's file. Only a saved state can go on after this.
    fn finish(&mut self, observe: Observer) -> Result<ModelFile>;

    /// Warnings that the data may not be what the user intended.
    fn warnings(&mut self, is_complete: bool) -> Vec<String>;

    /// The error for data with no good example.
    fn empty_data_error(&self) -> Error;
}

impl dyn Engine + '_ {
    /// The number of examples taken so far, including those held back.
    pub fn taken(&self) -> u64 {
        self.examples() + self.held()
    }

    /// Learns from the examples that are held back.
    pub fn drain(&mut self, observe: Observer) -> Result<()> {
        let mut last = Batch { closes_mini_batch: true, ..Batch::last() };
        while self.learn(&mut last, u64::MAX, observe)? {}
        self.sync(observe)
    }

    /// Saves the training state. A large one goes to a temporary file in `folder`.
    pub fn save_state(&mut self, folder: &std::path::Path) -> Result<State> {
        let in_memory = self.model().settings().memory_for(Share::Cache).min(STATE_IN_MEMORY);
        State::write(folder, in_memory, |stream| self.save_or_load(stream))
    }

    pub fn load_state(&mut self, state: &mut State) -> Result<()> {
        state.read(|stream| self.save_or_load(stream)).map(drop)
    }

    /// Does some `work` that changes the engine, and then takes it back to its present `state`.
    /// Snapshots use this, since a copy of the final weights would not fit `--max-memory`.
    pub fn temporarily<T>(
        &mut self,
        state: &mut State,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let tally = self.tally().clone();
        let result = work(self);
        self.sync(&mut drop)?;
        self.load_state(state)?;
        *self.tally() = tally;
        result
    }

    /// The summary of what has been learned since the tally was reset.
    pub fn report(&mut self) -> Report {
        let tally = self.tally().clone();
        Report {
            input: self.model().describe_input(),
            columns: self.model().roles(),
            cut_off: self.model().cut_off().cloned(),
            ..tally.report(self.model().settings())
        }
    }
}
