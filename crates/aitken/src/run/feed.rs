//! The loop of a run: take a parcel, push it to the engine, and print or save if it is time.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use super::checkpoint::{Finished, Saver};
use super::checkpoint_header::Position;
use super::predictions::Predictions;
use super::source::{AnyReader, Source};
use crate::io::input::Input;
use crate::io::parcel::{Parcel, Reader, Unended};
use crate::io::pipeline::{Arrival, Pipeline};
use crate::learn::batch::{Batch, Skipped};
use crate::learn::engine::Engine;
use crate::learn::linear::table_crosses;
use crate::learn::report::{Event, Observer};
use crate::learn::saved_state::State;
use crate::learn::threads::thread_count;
use crate::model::any::ModelRef;
use crate::model::error::{Error, Result, quoted};
use crate::model::options::Share;

/// Predictions are printed after about this many examples at the latest.
const PREDICTIONS_HELD: u64 = 8192;

/// After a request to stop, what a pipe has delivered is still learned from, for this long at most.
const GRACE: Duration = Duration::from_secs(1);

/// Parsing is several times the work of what follows it, and more threads would only wait.
const MAX_PARSERS: usize = 8;
const PARCELS_PER_PARSER: usize = 8;

/// While a block is solved, the parsers may run this far ahead. That is 8 MB of text.
const PARCELS_DURING_SOLVE: usize = 64;

/// About the most that a parcel of rows takes, once it is parsed.
const PARCEL_BYTES: usize = 768 << 10;

#[derive(Default)]
struct Job<P> {
    parcel: P,
    is_filled: bool,
    fraction: Option<f64>,
}

/// An engine, and where the results of its learning go.
pub(crate) struct Feed<'a, 'b> {
    pub engine: &'a mut dyn Engine,
    pub observe: Observer<'a>,
    pub predictions: Option<&'a mut Predictions<'b>>,
    pub saver: Option<&'a mut Saver>,
    /// Whether the run reads a live pipe, whose data cannot be read again after an error.
    pub is_live: bool,
    /// Whether somebody waits for each answer, which every further thread on the way would delay.
    pub is_prompt: bool,
    /// The current position in the source.
    pub position: Position,
    pub skipped: Skipped,
    /// The rows that were left out for being empty or repeating the header.
    pub blank: u64,
    fraction: Option<f64>,
    /// Whether the source is a live pipe, and when a request to stop was first seen.
    reads_pipe: bool,
    stopping_since: Option<Instant>,
}

impl<'a, 'b> Feed<'a, 'b> {
    pub fn new(
        engine: &'a mut dyn Engine,
        observe: Observer<'a>,
        predictions: Option<&'a mut Predictions<'b>>,
    ) -> Self {
        Self {
            engine,
            observe,
            predictions,
            saver: None,
            is_live: false,
            is_prompt: false,
            position: Position::default(),
            skipped: Skipped::default(),
            blank: 0,
            fraction: None,
            reads_pipe: false,
            stopping_since: None,
        }
    }

    /// Learns from a source, starting at `from`. Stops early if a stop is requested.
    pub fn read(&mut self, source: Source, from: Position) -> Result<ControlFlow<()>> {
        let inputs = &source.inputs;
        (self.position, self.reads_pipe) = (Position::default(), inputs.iter().any(Input::is_live));
        let flow = match source.reader {
            AnyReader::Rows(reader) => self.read_with(*reader, inputs, from),
            AnyReader::Sentences(reader) => self.read_with(*reader, inputs, from),
            AnyReader::Images(reader) => self.read_with(*reader, inputs, from),
        };
        self.warn(Input::take_all_warnings(inputs));
        let flow = flow?;
        if self.position.parcels < from.parcels {
            return Err(changed_data(&inputs[0]));
        }
        self.print().map(|()| flow)
    }

    /// Learns from the examples in the shuffle buffer, at the end of all data.
    pub fn drain(&mut self) -> Result<ControlFlow<()>> {
        let flow = self.push(&mut Batch { fraction: self.fraction, ..Batch::last() })?;
        self.print().map(|()| flow)
    }

    fn read_with<R: Reader>(
        &mut self,
        mut reader: R,
        inputs: &[Input],
        from: Position,
    ) -> Result<ControlFlow<()>> {
        let settings = self.engine.model().settings();
        let crosses = match self.engine.model() {
            ModelRef::Linear(linear) => table_crosses::chunk_bytes(&linear.schema),
            ModelRef::Crf(_) | ModelRef::Cnn(_) => 0,
        };
        let affordable = settings.memory_for(Share::Parsing) / (PARCEL_BYTES + crosses);
        let is_parsed_apart = R::IS_PARSED_APART && !self.is_prompt;
        let parsers = if is_parsed_apart {
            thread_count(settings.threads).min(MAX_PARSERS).min(affordable)
        } else {
            1
        };
        let reads_ahead = self.engine.solves_blocks() && !self.reads_pipe;
        let parcels =
            (PARCELS_PER_PARSER * parsers).max(if reads_ahead { PARCELS_DURING_SOLVE } else { 0 });
        let pipeline = Pipeline {
            workers: parsers.saturating_sub(1),
            batches: affordable.min(parcels).max(2),
            is_live: self.reads_pipe,
        };
        let produce = move |job: &mut Job<R::Parcel>| {
            job.is_filled = false;
            job.is_filled = reader.read(&mut job.parcel)?;
            job.fraction = reader.fraction();
            Ok(job.is_filled)
        };
        let parse = |job: &mut Job<R::Parcel>| {
            if job.is_filled {
                job.parcel.parse();
            }
        };
        let mut has_failed_to_learn = false;
        let flow = pipeline.run(produce, || parse, &mut |arrival| {
            let flow = match arrival {
                Arrival::Batch(job) if job.is_filled => {
                    self.fraction = job.fraction;
                    self.take(&mut job.parcel, inputs, from)
                }
                Arrival::Pause if self.predictions.is_some() => self.print().map(Continue),
                Arrival::Batch(_) | Arrival::Pause => Ok(Continue(())),
                Arrival::Idle => self.idle(inputs),
            };
            flow.inspect_err(|_| has_failed_to_learn = true)
        });
        flow.map_err(|error| if has_failed_to_learn { error } else { self.salvage(error) })
    }

    fn take(
        &mut self,
        parcel: &mut dyn Parcel,
        inputs: &[Input],
        from: Position,
    ) -> Result<ControlFlow<()>> {
        parcel.leave_out_totals();
        parcel.check_read()?;
        let is_tracked = (self.saver.is_some() && !self.reads_pipe) || from.parcels > 0;
        let digest = if is_tracked { parcel.digest(self.position.digest) } else { 0 };
        self.position = Position { parcels: self.position.parcels + 1, digest, records: 0 };
        let (parcel, examples) = (&*parcel, parcel.examples());
        if self.position.parcels > from.parcels {
            self.blank += parcel.blank();
        } else {
            self.position.records = from.records.min(examples.len());
            if self.position.parcels < from.parcels {
                if self.saver.as_deref().is_some_and(Saver::is_stopping) {
                    // Nothing new has been learned, so the run stops where its checkpoint did.
                    self.position = from;
                    return Ok(Break(()));
                }
                return self.engine.check_stop().map(Continue);
            } else if self.position != from {
                return Err(changed_data(&inputs[0]));
            }
        }
        let locate = |error, index| parcel.locate(error, index);
        let mut batch = Batch { fraction: self.fraction, ..Batch::new(examples, &locate) };
        batch.left.start = self.position.records;
        // Whether a last line has been cut short depends on the labels that came before it.
        let unended = parcel.unended().filter(|_| !batch.left.is_empty());
        batch.left.end -= usize::from(unended.is_some());
        let flow = self.push(&mut batch)?;
        let Some(unended) = unended.filter(|_| flow.is_continue()) else { return Ok(flow) };
        (batch.left.end, batch.is_new) = (examples.len(), true);
        if !self.accepts_unended(&unended, |error| locate(error, examples.len() - 1)) {
            batch.advance();
        }
        self.push(&mut batch)
    }

    fn push(&mut self, batch: &mut Batch) -> Result<ControlFlow<()>> {
        loop {
            let before = self.engine.examples();
            let most = self.saver.as_ref().and_then(|saver| saver.schedule.examples_left(before));
            let has_more = self.engine.learn(batch, most.unwrap_or(u64::MAX), self.observe)?;
            if !batch.is_last {
                self.position.records = batch.left.start;
            }
            let learned = self.engine.examples() - before;
            if self
                .predictions
                .as_ref()
                .is_some_and(|own| self.engine.examples() > own.printed + PREDICTIONS_HELD)
            {
                self.print()?;
            }
            // A net that has yet to learn anything may not have been chosen, and cannot be saved.
            if self.is_stopping() && (self.engine.examples() > 0 || self.reads_pipe) {
                let since = *self.stopping_since.get_or_insert_with(Instant::now);
                if !self.reads_pipe || since.elapsed() > GRACE {
                    return Ok(Break(()));
                }
            } else if learned >= most.unwrap_or(1) {
                // A pipe's producer resumes from the model's count, which must cover all data read.
                self.save_if_due(self.reads_pipe)?;
            }
            if !has_more && batch.left.is_empty() {
                return Ok(Continue(()));
            } else if !has_more {
                let passed = self.skipped.pass_bad_example(
                    batch,
                    self.engine.model().settings(),
                    self.observe,
                );
                passed.map_err(|error| self.salvage(error))?;
            }
        }
    }

    /// Whether to stop now. A pipe that is not live cannot be reread, so it is learned to its end.
    fn is_stopping(&self) -> bool {
        // A live pipe may never end, so it ends with the reader of its predictions.
        if self.reads_pipe && self.predictions.as_ref().is_some_and(|own| own.is_closed) {
            return true;
        }
        let can_stop = |saver: &Saver| self.reads_pipe || !saver.header.files.is_empty();
        self.saver.as_deref().is_some_and(|saver| can_stop(saver) && saver.is_stopping())
    }

    /// Catches up while a live pipe is quiet.
    fn idle(&mut self, inputs: &[Input]) -> Result<ControlFlow<()>> {
        self.warn(inputs.iter().flat_map(Input::take_early_warnings));
        self.print()?;
        if self.is_stopping() {
            return Ok(Break(()));
        }
        self.engine.check_stop()?;
        self.save_if_due(true)?;
        if self.predictions.as_ref().is_some_and(|own| own.printed < self.engine.taken()) {
            let mut state = self.engine.save_state(&std::env::temp_dir())?;
            self.snapshot(&mut state, true)?;
        }
        Ok(Continue(()))
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().map(Event::Warning).for_each(&mut *self.observe);
    }

    /// Waits for the engine, and prints its predictions.
    fn print(&mut self) -> Result<()> {
        self.engine.sync(self.observe)?;
        let Some(predictions) = &mut self.predictions else { return Ok(()) };
        predictions.print(self.engine).or_else(|error| self.save(true).and(Err(error)))
    }

    /// Saves what a live pipe delivered before an error, and returns that error.
    fn salvage(&mut self, fault: Error) -> Error {
        if !self.is_live || self.engine.taken() == 0 {
            return fault;
        }
        self.print().and_then(|()| self.save(true)).err().unwrap_or(fault)
    }

    /// Saves a checkpoint if one is due. With `drain`, its model also learns the held examples.
    fn save_if_due(&mut self, drain: bool) -> Result<()> {
        let examples = if drain { self.engine.taken() } else { self.engine.examples() };
        if self.saver.as_ref().is_some_and(|saver| saver.schedule.is_due(examples)) {
            self.print()?;
            self.save(drain)?;
        }
        Ok(())
    }

    fn save(&mut self, drain: bool) -> Result<()> {
        let Some(saver) = &mut self.saver else { return Ok(()) };
        saver.header.position = Some(self.position);
        let taken = match self.engine.save_state(saver.lock.folder()) {
            Ok(mut state) => Ok((self.snapshot(&mut state, drain)?, state)),
            Err(error) => Err(error),
        };
        let Some(saver) = &mut self.saver else { return Ok(()) };
        let examples = taken.as_ref().map_or(self.engine.taken(), |(model, _)| model.examples);
        let saved = taken.and_then(|(model, mut state)| {
            saver.save(&model, &mut state, self.predictions.as_deref_mut(), self.observe)
        });
        saver.go_on_after(saved, examples, self.observe);
        Ok(())
    }

    /// The model as it would be if the run ended now. `state` is the engine's present one.
    fn snapshot(&mut self, state: &mut State, drain: bool) -> Result<Finished> {
        let predictions = self.predictions.as_deref_mut();
        self.engine.temporarily(state, |engine| finish(engine, drain, predictions, &mut drop))
    }

    /// Decides whether to learn from an example whose last line has no line end. A new label that
    /// is the start of a known one has been cut short.
    #[cold]
    fn accepts_unended(&mut self, unended: &Unended, locate: impl FnOnce(Error) -> Error) -> bool {
        let (model, label) = (self.engine.model(), unended.label);
        // Another spelling of a known number is no new label.
        let is_known = model.labels().iter().any(|known| known == label)
            || model.classes().is_some_and(|classes| classes.find(label).is_some());
        let whole = model.labels().iter().find(|known| !is_known && known.starts_with(label));
        let cause = match whole {
            Some(whole) => format!(
                "the last line has no line end, and its label {} seems to be {} cut short, so its \
                 example is left out",
                quoted(label),
                quoted(whole)
            ),
            None if unended.is_piped => {
                "the last line has no line end, so it may have been cut short".into()
            }
            None => return true,
        };
        let warning = Error::data(cause).remedy("check the program that wrote it, or end the line");
        (self.observe)(Event::Warning(locate(warning.at_line(unended.line)).on_one_line()));
        self.skipped.0 += u64::from(whole.is_some());
        whole.is_none()
    }
}

/// Ends an engine's training. With `drain`, it first learns from the examples that it holds back.
pub(crate) fn finish(
    engine: &mut dyn Engine,
    drain: bool,
    predictions: Option<&mut Predictions>,
    observe: Observer,
) -> Result<Finished> {
    if drain {
        engine.drain(observe)?;
        predictions.map_or(Ok(()), |predictions| predictions.print(engine))?;
    }
    let file = engine.finish(observe)?;
    Ok(Finished { file, examples: engine.examples() })
}

fn changed_data(input: &Input) -> Error {
    Error::data("the data has changed since the checkpoint read it")
        .in_file(input)
        .remedy("give the same files again, or pipe in the data to go on with")
}
