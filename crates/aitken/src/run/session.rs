//! Training that goes on over many calls, exactly as if their data had come in one.

use std::io::Cursor;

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
        Ok(Self { run: model.map(|model| setup.resume(model)).transpose()?, setup })
    }

    /// Whether a CRF's tokens are words. `None` if nothing has been learned, or a call failed halfway.
    pub fn reads_words(&self) -> Option<bool> {
        self.run.as_ref().map(|run| run.reads_words())
    }

    /// Learns from more data. If that can be read twice, a fault in it leaves the session as it was.
    pub fn learn(
        &mut self,
        inputs: &[Input],
        stop: Stop,
        mut observe: impl FnMut(Event),
    ) -> Result<Report> {
        self.setup.check_inputs(inputs)?;
        let mut before = 0;
        if let Some(run) = &mut self.run {
            let Parts { settings, course, totals, held, .. } = run.parts();
            (settings.watch.stop, course.tally) = (stop.clone(), Default::default());
            let checks = !settings.skip_bad_lines;
            before = totals.examples + held as u64;
            let mut repeatable = inputs.iter().filter(|input| checks && input.is_repeatable());
            repeatable.try_for_each(|input| run.check(input, true))?;
        }
        self.setup.options.stop_on(stop);
        let mut run = match self.run.take() {
            Some(mut run) => run.open(inputs, Position::default()).map(|()| run)?,
            None => self.setup.start(None, inputs, &mut observe)?,
        };
        legs::to_the_end(&mut *run, &mut Outlet::of(&mut observe))?;
        run.doubts(false).into_iter().map(Event::Warning).for_each(observe);
        let input = run.input();
        let Parts { settings, course, totals, flow, held } = run.parts();
        settings.watch.stop = Stop::default();
        let examples = totals.examples + held as u64;
        let (skipped, report) = (flow.skipped, course.tally.report(settings));
        if examples == 0 {
            return Err(run.starved().in_file(&inputs[0]));
        }
        self.run = Some(run);
        Ok(Report { examples: examples - before, skipped, input, ..report })
    }

    fn rehearse(&mut self) -> Result<(ModelFile, State)> {
        let run =
            self.run.as_deref_mut().ok_or_else(|| Error::usage("nothing has been learned"))?;
        let mut state = legs::freeze(run, &mut Stage::default(), &std::env::temp_dir())?;
        Ok((legs::rehearse(run, &mut state, true, None)?.file, state))
    }

    /// The model that would be saved if training ended now.
    pub fn snapshot(&mut self) -> Result<ModelFile> {
        self.rehearse().map(|(file, _)| file)
    }

    /// The snapshot, and the state that would follow it in a checkpoint.
    pub fn freeze(&mut self) -> Result<(ModelFile, Vec<u8>)> {
        let ((file, mut state), mut bytes) = (self.rehearse()?, Vec::new());
        state.copy_to(&mut bytes).map_err(|error| Error::io("read the training state", &error))?;
        Ok((file, bytes))
    }

    /// Takes up what [`Self::freeze`] gave, in a new session of the same options. A damaged state
    /// is left out, and training goes on from the file alone. Returns whether it was taken.
    pub fn thaw(&mut self, file: &[u8], state: &[u8]) -> Result<bool> {
        let fresh = || self.setup.resume(Model::from_bytes(file)?);
        let mut run = fresh()?;
        let state = State::open(Box::new(Cursor::new(state.to_vec())));
        let is_taken = state.and_then(|mut state| legs::thaw(&mut *run, &mut state)).is_ok();
        self.run = Some(if is_taken { run } else { fresh()? });
        Ok(is_taken)
    }
}
