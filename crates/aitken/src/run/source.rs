//! Opens training data with the reader for its kind of model.

use super::mixing::Mixing;
use crate::io::corpus::documents::files_as_lines;
use crate::io::head::Head;
use crate::io::images::chunk::ImageChunk;
use crate::io::images::reader::{ImageReader, check_images};
use crate::io::input::{Input, check_inputs};
use crate::io::parcel::{Parcel, Reader};
use crate::io::parts::with_parts;
use crate::io::rows::later_columns::{sample_with_later_columns, unknown_columns};
use crate::io::rows::reader::RowReader;
use crate::io::sentences::file::Gold;
use crate::io::sentences::reader::SentenceReader;
use crate::learn::encoder::SourceFacts;
use crate::learn::engine::Engine;
use crate::learn::report::{Event, Observer};
use crate::learn::setup::{Sample, Setup};
use crate::model::any::ModelRef;
use crate::model::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::warning_groups::grouped;

/// Chunks of a linear model's test data checked up front. Checking all could rival training time.
const CHECKED_TEST_CHUNKS: usize = 16;

pub(crate) enum AnyReader {
    Rows(Box<RowReader>),
    Sentences(Box<SentenceReader>),
    Images(Box<ImageReader>),
}

/// Inputs that are ready to be read.
pub(crate) struct Source {
    pub reader: AnyReader,
    pub inputs: Vec<Input>,
}

/// Checks the inputs before training, for errors such as a missing file. Returns those to read, in
/// which a folder of Parquet files has given way to its parts.
pub(crate) fn check_paths(kind: Kind, inputs: &[Input]) -> Result<Vec<Input>> {
    match kind {
        Kind::Cnn => check_images(inputs).map(|()| inputs.to_vec()),
        Kind::Crf => check_inputs(inputs).map(|()| inputs.to_vec()),
        Kind::Linear => with_parts(inputs),
    }
}

impl Source {
    /// Opens further data for an engine.
    pub fn open(engine: &mut dyn Engine, inputs: &[Input], observe: Observer) -> Result<Self> {
        let settings = engine.model().settings();
        let linear = match engine.model() {
            ModelRef::Linear(linear) => Some(linear),
            ModelRef::Crf(_) | ModelRef::Cnn(_) => None,
        };
        let unknown = linear.and_then(|linear| unknown_columns(&linear.schema, inputs));
        unknown.into_iter().map(Event::Warning).for_each(&mut *observe);
        if !linear.is_some_and(|linear| linear.schema.is_table()) {
            inputs.iter().for_each(Input::warn_of_table_options);
        }
        let check_stop = &|| engine.check_stop();
        let mut mixing = Mixing { settings, linear, check_stop, observe };
        let inputs = &match engine.model() {
            ModelRef::Crf(_) => mixing.prepare(&files_as_lines(inputs)?)?,
            ModelRef::Linear(_) | ModelRef::Cnn(_) => mixing.prepare(inputs)?,
        };
        let (seed, mut facts) = (settings.shuffle_seed(), SourceFacts::default());
        let reader = match engine.model() {
            ModelRef::Linear(linear) => {
                let reader = RowReader::for_model(linear, inputs, true, seed);
                AnyReader::Rows(Box::new(match mixing.copy_of_parquet(inputs)? {
                    Some(copy) => reader.with_copy(copy, inputs, seed),
                    None => reader,
                }))
            }
            ModelRef::Crf(crf) => {
                AnyReader::Sentences(SentenceReader::for_training(crf, inputs).into())
            }
            ModelRef::Cnn(net) => {
                let reader;
                (reader, facts) =
                    ImageReader::for_training(inputs, Some(net.plan.input), &net.settings)?;
                AnyReader::Images(Box::new(reader))
            }
        };
        engine.begin_source(facts).map_err(|error| error.in_file(&inputs[0]))?;
        Ok(Self { reader, inputs: inputs.to_vec() })
    }

    /// Makes the engine of a new model from the head of its data, and opens the inputs for it.
    pub fn start(
        setup: &Setup,
        head: &Head,
        inputs: &[Input],
        observe: Observer,
    ) -> Result<(Box<dyn Engine>, Self)> {
        if setup.kind == Kind::Cnn {
            let (settings, check_stop) = (&setup.settings(None)?, &|| setup.options.stop.check());
            let inputs = Mixing { settings, linear: None, check_stop, observe }.prepare(inputs)?;
            let (reader, sample) = ImageReader::sample(&inputs, settings)?;
            let source = Self { reader: AnyReader::Images(Box::new(reader)), inputs };
            return Ok((setup.start(Sample::Images(sample))?, source));
        }
        let mut engine = setup.start(sample_of_text(setup, head, inputs, observe)?)?;
        let source = Self::open(&mut *engine, inputs, observe)?;
        Ok((engine, source))
    }
}

/// What a new CRF or linear model infers from the head of its inputs.
pub(crate) fn sample_of_text(
    setup: &Setup,
    head: &Head,
    inputs: &[Input],
    observe: Observer,
) -> Result<Sample> {
    let (settings, mut warnings) = (setup.settings(None)?, Vec::new());
    let text = || head.sample(&settings).ok_or_else(Error::interrupted);
    if setup.kind == Kind::Crf {
        let has_template = setup.template.is_some();
        let mut text = text()?;
        text.class_names = inputs.first().and_then(|first| first.class_names.clone());
        let sample = SentenceReader::sample(&text, &settings, has_template, &mut warnings)?;
        warnings.into_iter().map(Event::Warning).for_each(observe);
        return Ok(Sample::Sentences(Box::new(sample)));
    }
    let head = match head.parquet_files() {
        [] => &[text()?],
        files => files,
    };
    let sample = sample_with_later_columns(head, inputs, &settings, &mut warnings)?;
    grouped(warnings).into_iter().map(Event::Warning).for_each(observe);
    Ok(Sample::Rows(sample.into()))
}

/// Checks labelled test data for the errors that are quick to find.
pub(crate) fn check_test(model: ModelRef, input: &Input) -> Result<()> {
    let inputs = std::slice::from_ref(input);
    match model {
        ModelRef::Linear(linear) => {
            let reader = RowReader::for_model(linear, &with_parts(inputs)?, true, None);
            count_examples(reader, CHECKED_TEST_CHUNKS).map(drop)
        }
        ModelRef::Crf(crf) => {
            let inputs = &[input.without_warnings()];
            count_examples(SentenceReader::for_model(crf, inputs, Gold::Required, None), usize::MAX)
                .map(drop)
        }
        ModelRef::Cnn(net) => {
            // Decoding the pixels would be slow.
            let mut reader = ImageReader::new(inputs, Some(net.plan.input), true, None)?;
            let mut chunk = ImageChunk::default();
            while reader.read(&mut chunk)? {}
            Ok(())
        }
    }
}

/// Counts the examples in up to `most_parcels` parcels, and fails on the first bad one.
pub(crate) fn count_examples<R: Reader>(mut reader: R, most_parcels: usize) -> Result<usize> {
    let (mut parcel, mut parcels, mut count) = (R::Parcel::default(), 0..most_parcels, 0);
    while parcels.next().is_some() && reader.read(&mut parcel)? {
        parcel.parse();
        let examples = parcel.examples();
        if let Some((index, error)) = examples.first_error() {
            return Err(parcel.locate(error, index));
        }
        count += examples.len();
    }
    Ok(count)
}
