//! The part of training that is particular to a kind of model.

use super::batch::Batch;
use super::cache_record::{RecordWriter, Unpack};
use super::eviction::Evictor;
use super::objective::Objective;
use super::previews::Previews;
use super::report::Observer;
use super::shuffle::Rewind;
use super::small_data::HeldTokens;
use super::stepper::Stepper;
use crate::model::any::ModelRef;
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::state_stream::StateStream;

/// The examples that an encoder gives to its objective.
pub(crate) type ExampleOf<E> = <<E as Encoder>::Objective as Objective>::Example;

/// The result of an attempt to encode an example.
pub(crate) enum Encoded {
    /// An example has been written.
    Example,
    /// An example of weight 0 has been passed over, and is not in the cache.
    Weightless,
    /// The batch has no more good examples at its front.
    Nothing,
    /// The next example makes every row wider, and `--max-memory` must find room for that first.
    NeedsRoom,
    /// The shape of the model has been chosen, so it needs a new stepper.
    Reshaped,
}

/// What an engine needs to know of its caller. No model stores it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    /// Whether each example is predicted before it is learned.
    pub previews: bool,
    /// Whether more data may always follow, as for `partial_fit`.
    pub is_open_ended: bool,
}

/// What is known of a new source of data before it is read.
#[derive(Default)]
pub(crate) struct SourceFacts {
    /// The labels that it is known to have.
    pub labels: Vec<String>,
    /// Whether it comes in a random order already.
    pub is_shuffled: bool,
}

/// Turns typed examples into numbers: it numbers labels and features, scales values and shuffles.
/// It owns the model, except for the weights, which the stepper has.
pub(crate) trait Encoder: Send + 'static {
    type Objective: Objective;

    fn model(&self) -> ModelRef<'_>;

    /// Makes the stepper, and hands the model's weights over to it.
    fn stepper(&mut self) -> Result<Stepper<Self::Objective>>;

    fn begin_source(&mut self, _: SourceFacts) -> Result<()> {
        Ok(())
    }

    /// The number of examples that the encoder has emitted, and the number that it holds back.
    fn counts(&self) -> (usize, usize);

    /// The tokens that the encoder holds back, if its examples are sentences.
    fn held_tokens(&mut self) -> Option<HeldTokens> {
        None
    }

    /// The shuffle buffer, if there is one.
    fn buffer(&mut self) -> Option<&mut dyn Rewind>;

    /// Takes examples from the batch until it has one to give out, which it writes to `out`.
    fn encode(
        &mut self,
        batch: &mut Batch,
        out: &mut ExampleOf<Self>,
        observe: Observer,
    ) -> Result<Encoded>;

    /// Like [`Self::encode`], but writes the example to the cache, unscaled.
    fn pack(&mut self, batch: &mut Batch, out: RecordWriter, observe: Observer) -> Result<Encoded>;

    /// Returns the reader of cached records. Call it after the last example has been packed.
    fn unpacker(&mut self) -> impl Unpack<Example = ExampleOf<Self>>;

    /// The memory that the names of its features count for.
    fn name_bytes(&self) -> usize {
        0
    }

    /// Makes room within `--max-memory`. Returns whether features were dropped.
    fn make_room(
        &mut self,
        stepper: &mut Stepper<Self::Objective>,
        evictor: &mut Evictor,
    ) -> Result<bool>;

    fn take_previews(&mut self, objective: &mut Self::Objective) -> Previews;

    /// Copies what prediction needs from the objective to the model. Returns whether the model can
    /// then be scored with the stepper's live weights.
    fn prepare_view(&mut self, objective: &Self::Objective) -> bool;

    /// Whether the objective keeps some examples that it has learned from.
    fn has_sample(&self, _: &Self::Objective) -> bool {
        false
    }

    /// Takes what the model needs from those examples, and drops them.
    fn drop_sample(&mut self, _: &mut Stepper<Self::Objective>) {}

    /// Saves or loads all that changes in training, except for the labels, which the model's file has.
    fn save_or_load(
        &mut self,
        stepper: &mut Stepper<Self::Objective>,
        evictor: &mut Evictor,
        stream: &mut StateStream,
    );

    /// The model's file, once the stepper has finished.
    fn file(&mut self, stepper: &mut Stepper<Self::Objective>) -> Result<ModelFile>;

    /// Warnings that the data may not be what the user intended. Some are given only if the data
    /// `is_complete`.
    fn warnings(&self, stepper: &Stepper<Self::Objective>, is_complete: bool) -> Vec<String>;

    /// The error for data with no good example.
    fn empty_data_error(&self) -> Error;
}
