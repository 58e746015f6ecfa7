//! Training that goes on over many calls, exactly as if their data had come in one.

use std::io::Cursor;

use super::journal::{RestorePoint, SharedJournal};
use super::legs::{self, Outlet};
use super::stage::Stage;
use super::{Parts, Run, Setup};
use crate::error::{Error, Result};
use crate::features::Template;
use crate::store::State;
use crate::train::Position;
use crate::{Event, Input, Kind, Model, ModelFile, Options, Report, Stop};

/// A run that can take more data.
pub struct Session {
    setup: Setup,
    run: Option<Box<dyn Run>>,
    /// Present once a restore point has been asked for.
    journal: Option<SharedJournal>,
}

impl Session {
    /// It starts afresh, or goes on from a model of this kind as `--resume` does.
    pub fn new(
        kind: Kind,
        mut options: Options,
        template: Option<Template>,
        model: Option<Model>,
    ) -> Result<Self> {
        options.watch.is_session = true;
        let setup = Setup { kind, options, template };
        Ok(Self { run: model.map(|model| setup.resume(model)).transpose()?, setup, journal: None })
    }

    /// Whether a CRF's tokens are words. `None` if nothing has been learned, or a call failed halfway.
    pub fn reads_words(&self) -> Option<bool> {
        self.run.as_ref().map(|run| run.reads_words())
    }

    /// Learns from more data. After a failure the session is empty, until it is restored.
    pub fn learn(
        &mut self,
        inputs: &[Input],
        stop: Stop,
        mut observe: impl FnMut(Event),
    ) -> Result<Report> {
        self.setup.check_inputs(inputs)?;
        let inputs =
            &self.journal.as_ref().map_or_else(|| inputs.to_vec(), |own| own.record(inputs));
        let mut before = 0;
        let mut run = match self.run.take() {
            Some(mut run) => {
                let Parts { settings, course, totals, held, .. } = run.parts();
                (settings.watch.stop, course.tally) = (stop, Default::default());
                before = totals.examples + held as u64;
                run.open(inputs, Position::default()).map(|()| run)?
            }
            None => {
                let mut setup = self.setup.clone();
                setup.options.stop_on(stop);
                setup.start(None, inputs, &mut observe)?
            }
        };
        legs::to_the_end(&mut *run, &mut Outlet::of(&mut observe))?;
        let warnings = inputs.iter().flat_map(Input::take_warnings).chain(run.doubts(false));
        warnings.map(Event::Warning).for_each(observe);
        let input = run.input();
        let Parts { settings, course, totals, flow, held } = run.parts();
        settings.watch.stop = Stop::default();
        let examples = totals.examples + held as u64;
        let (skipped, blank) = (flow.skipped + flow.blank, flow.blank);
        let report = course.tally.report(settings);
        if examples == 0 {
            return Err(run.starved().in_file(&inputs[0]));
        }
        self.run = Some(run);
        Ok(Report { examples: examples - before, skipped, blank, input, ..report })
    }

    /// The present moment. Most calls cost nothing, and a few as much as a snapshot.
    pub fn restore_point(&mut self) -> Result<RestorePoint> {
        if let Some(point) = self.journal.as_ref().and_then(SharedJournal::now) {
            return Ok(point);
        }
        self.journal = None;
        let (file, state) = self.rehearse()?;
        let journal = self.journal.insert(SharedJournal::new(file, state)).clone();
        Ok(RestorePoint { journal, batches: 0 })
    }

    /// Becomes exactly what a session of the same options was at that moment.
    pub fn restore(&mut self, point: &RestorePoint) -> Result<()> {
        (self.run, self.journal) = (None, None);
        let mut journal = point.journal.lock();
        let mut run = self.setup.resume(Model::from_bytes(journal.file.bytes())?)?;
        legs::thaw(&mut *run, &mut journal.state)?;
        self.run = Some(run);
        let mut batches = journal.replay(point.batches);
        batches.try_for_each(|batch| self.learn(&[batch], Stop::default(), drop).map(drop))
    }

    fn run(&mut self) -> Result<&mut (dyn Run + 'static)> {
        self.run.as_deref_mut().ok_or_else(|| Error::usage("nothing has been learned"))
    }

    fn rehearse(&mut self) -> Result<(ModelFile, State)> {
        let run = self.run()?;
        let mut state = legs::freeze(run, &std::env::temp_dir())?;
        Ok((legs::rehearse(run, &mut state, true, None)?.file, state))
    }

    /// The model that would be saved if training ended now.
    pub fn snapshot(&mut self) -> Result<ModelFile> {
        self.rehearse().map(|(file, _)| file)
    }

    /// The snapshot, and the state that would follow it in a checkpoint. That state holds no
    /// example: it has learned from any that wait for the rest of their mini-batch.
    pub fn freeze(&mut self) -> Result<(ModelFile, Vec<u8>)> {
        let run = self.run()?;
        let Parts { course, held, .. } = run.parts();
        let (file, mut state) = if held > 0 || course.has_pending() {
            let mut exact = legs::freeze(run, &std::env::temp_dir())?;
            let flushed = legs::flush(run).and_then(|()| self.rehearse());
            legs::thaw(self.run()?, &mut exact).and(flushed)?
        } else {
            self.rehearse()?
        };
        let mut bytes = Vec::new();
        let copied = state.copy_to(&mut bytes, |tape| Stage::default().keep(tape));
        copied.map_err(|error| Error::io("read the training state", &error))?;
        Ok((file, bytes))
    }

    /// Takes up what [`Self::freeze`] gave, in a new session of the same options. A damaged state
    /// is left out, and training goes on from the file alone. Returns whether it was taken.
    pub fn thaw(&mut self, file: &[u8], state: &[u8]) -> Result<bool> {
        let fresh = || self.setup.resume(Model::from_bytes(file)?);
        let mut run = fresh()?;
        let thawed = State::open(Box::new(Cursor::new(state.to_vec()))).and_then(|mut state| {
            Stage::read(&mut state)?;
            legs::thaw(&mut *run, &mut state)
        });
        self.run = Some(if thawed.is_ok() { run } else { fresh()? });
        Ok(thawed.is_ok())
    }
}
