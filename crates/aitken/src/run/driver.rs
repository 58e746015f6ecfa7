//! Takes a run from its start to its end, and saves its checkpoints on the way.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use super::legs::{self, End, Ending, Outlet};
use super::predictions::Predictions;
use super::schedule::Schedule;
use super::stage::{Stage, Young};
use super::{Observer, Parts, Run, Setup};
use crate::data::{Head, SharedHead};
use crate::error::{Error, Result};
use crate::features::Template;
use crate::output::OutputLock;
use crate::store::State;
use crate::train::{Limits, Position};
use crate::{Event, Input, Kind, Model, ModelFile, Report};

/// How often a head that fills slowly is looked at.
const GLANCE: Duration = Duration::from_millis(20);

/// A fault in fewer lines of a head may come from a wrong guess at their format.
const TELLING_LINES: u64 = 20;

/// After a request to stop, what a pipe has delivered is still learned from, for this long at most.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Resumed {
    pub model: Model,
    pub checkpoint: Option<Checkpoint>,
}

/// What a checkpoint holds besides its model.
pub(super) struct Checkpoint {
    pub path: PathBuf,
    pub stage: Stage,
    pub state: State,
}

pub(super) struct Driver<'a, 'b> {
    pub setup: Setup,
    /// The inputs as they were given, whose warnings are passed on.
    pub inputs: Vec<Input>,
    pub tests: Vec<Input>,
    pub saver: Option<(OutputLock, Schedule)>,
    pub predictions: Option<Predictions<'b>>,
    pub observe: Observer<'a>,
    /// What has ended the wait for a live pipe's head.
    pub fault: Option<Error>,
}

enum Origin {
    /// A new model, with the data that an earlier run has left for it.
    Head(Head),
    Run(Box<dyn Run>),
}

impl<'b> Driver<'_, 'b> {
    pub fn train(
        mut self,
        resumed: Option<Resumed>,
        inputs: Vec<Input>,
    ) -> Result<(ModelFile, Report)> {
        let before = resumed.as_ref().map_or(0, |resumed| resumed.model.examples());
        self.predictions.iter_mut().for_each(|predictions| predictions.printed = before);
        self.saver.iter_mut().for_each(|saver| saver.1.restart(before));
        let (origin, old) = self.origin(resumed)?;
        let is_tracked = self.saver.is_some() || old.is_some();
        let is_share = inputs.iter().any(Input::is_share);
        let (may_gain_nothing, old) = (old.is_some() || is_share, old.unwrap_or_default());
        let (inputs, files) =
            if is_tracked { old.recognise(inputs)? } else { (inputs, Vec::new()) };
        let from = old.start_in(&inputs, &files, self.observe)?;
        let (name, inputs) =
            (inputs[0].to_string(), if from.is_some() { inputs } else { Vec::new() });

        let (mut run, head) = match origin {
            Origin::Head(head) => self.start(head, inputs)?,
            Origin::Run(mut run) => {
                from.map_or(Ok(()), |from| run.open(&inputs, from))?;
                (run, None)
            }
        };
        for test in self.tests.iter().filter(|test| test.is_repeatable()) {
            run.check(test)?;
        }
        let mut stage = old.followed_by(files);
        let is_cut_short = self.learn(&mut *run, &mut stage)?;
        let Parts { flow, totals, held, .. } = run.parts();
        let drain = !is_cut_short || flow.is_live;
        let (skipped, blank) = (flow.skipped + flow.blank, flow.blank);
        stage.position = is_cut_short.then_some(flow.position);
        let stopped = self.is_stopping();
        let gained = (totals.examples + held as u64).saturating_sub(before);
        if gained == 0 && (before == 0 || !(may_gain_nothing || stopped)) {
            return Err(if stopped { Error::interrupted() } else { run.starved().in_file(name) });
        }
        let state = self.saver.as_ref().map(|(lock, _)| match head.filter(|_| !is_cut_short) {
            Some(head) => self.freeze_head(head, &mut stage, lock),
            None => legs::freeze(&mut *run, lock.folder()),
        });
        let state = state.transpose()?;
        let ending = legs::conclude(&mut *run, drain, &mut self.outlet())?;
        state.map_or(Ok(()), |mut state| self.save(&ending, &mut stage, &mut state))?;
        self.fault.take().map_or(Ok(()), Err)?;
        self.predictions.as_mut().map(Predictions::commit).transpose()?;
        run.doubts(!stopped && !is_share).into_iter().map(Event::Warning).for_each(self.observe);
        let Parts { course, settings, .. } = run.parts();
        let (report, examples) =
            (course.tally.report(settings), ending.examples.saturating_sub(before));
        Ok((
            ending.file,
            Report { examples, skipped, blank, stopped, input: run.input(), ..report },
        ))
    }

    fn outlet(&mut self) -> Outlet<'_, 'b> {
        Outlet { observe: self.observe, predictions: self.predictions.as_mut() }
    }

    fn is_stopping(&self) -> bool {
        self.saver.is_some() && self.setup.options.watch.stop.check().is_err()
    }

    /// Where the run starts from, and the stage of any checkpoint.
    fn origin(&mut self, resumed: Option<Resumed>) -> Result<(Origin, Option<Stage>)> {
        let mut head = Head::new(self.setup.kind);
        let Some(Resumed { model, checkpoint }) = resumed else {
            return Ok((Origin::Head(head), None));
        };
        let old = model.settings().clone();
        let mut run = self.setup.resume(model)?;
        let Some(Checkpoint { path, mut stage, mut state }) = checkpoint else {
            return Ok((Origin::Run(run), None));
        };
        let located = |error: Error| error.in_file(path.display());
        if let Some(flag) = run.parts().settings.differs_from(&old, self.setup.kind) {
            let cause = format!("--{flag} differs from that of the checkpoint");
            if stage.position.is_some() && !stage.files.is_empty() {
                let error =
                    Error::usage(format!("{cause}, which stopped in the middle of its files"));
                return Err(located(error).remedy("finish those with the same options first"));
            }
            let text = format!("{cause}, so training goes on from its model alone");
            (self.observe)(Event::Warning(text));
            return Ok((Origin::Run(run), Some(stage.followed_by(Vec::new()))));
        }
        let Some(Young { options, template }) = stage.young.take() else {
            legs::thaw(&mut *run, &mut state).map_err(located)?;
            return Ok((Origin::Run(run), Some(stage)));
        };
        state.read(|tape| head.keep(tape)).map_err(located)?;
        self.setup.options.lay_over(options);
        let template = template.map(|text| Template::parse("the model's template", &text));
        self.setup.template = template.transpose()?;
        Ok((Origin::Head(head), Some(stage)))
    }

    /// A new run with the inputs open. Returns the head too, if a checkpoint must hold that.
    fn start(&mut self, old: Head, inputs: Vec<Input>) -> Result<(Box<dyn Run>, Option<Head>)> {
        let is_live = inputs.iter().any(Input::is_live);
        self.setup.options.watch.is_live = is_live;
        let needs_head = match self.setup.kind {
            // A net needs no sample, only a first image that is there when it asks.
            Kind::Cnn => is_live && inputs[0].folder().is_none(),
            _ => inputs.iter().all(|input| input.supply().is_none()),
        };
        if !needs_head {
            return Ok((self.setup.start(None, &inputs, self.observe)?, None));
        }
        let (earlier, shared) = (old.inputs(), Arc::new(SharedHead::new(old)));
        let filled =
            if is_live { self.wait_for(&shared, inputs)? } else { Some(shared.fill(inputs)?) };
        let mut head = shared.get().clone();
        let is_young = filled.is_none() || !head.is_full();
        let inputs = match filled {
            Some(inputs) => inputs,
            None => {
                head = head.so_far();
                Some(head.inputs().split_off(earlier.len()))
                    .filter(|new| !new.is_empty() || !earlier.is_empty())
                    .ok_or_else(Error::interrupted)?
            }
        };
        let settings = self.setup.settings()?;
        let first = if earlier.is_empty() { &inputs } else { &earlier };
        let mut run = self.setup.start(head.sample(&settings), first, self.observe)?;
        if !earlier.is_empty() {
            run.parts().flow.continues = !inputs.is_empty();
            let mut outlet = Outlet { observe: &mut drop, predictions: self.predictions.as_mut() };
            legs::to_the_end(&mut *run, &mut outlet)?;
            run.parts().course.tally = Default::default();
            if !inputs.is_empty() {
                run.open(&inputs, Position::default())?;
            }
        }
        // A shuffled run is not promised to be the same wherever it is cut.
        let holds = is_young && self.setup.kind != Kind::Cnn && settings.shuffle_seed().is_none();
        Ok((run, holds.then(|| head.so_far())))
    }

    /// Fills the head from a live pipe, unless a stop or a fault comes first. Meanwhile, a model of what has
    /// arrived gives the predictions and the checkpoints.
    fn wait_for(
        &mut self,
        head: &Arc<SharedHead>,
        inputs: Vec<Input>,
    ) -> Result<Option<Vec<Input>>> {
        let ((send, filled), filling) = (channel(), head.clone());
        let (mut bytes, mut latest) = (head.get().bytes(), None);
        std::thread::spawn(move || send.send(filling.fill(inputs)));
        loop {
            match filled.recv_timeout(GLANCE) {
                Ok(inputs) => return inputs.map(Some),
                Err(RecvTimeoutError::Disconnected) => panic!("the reader has panicked"),
                Err(RecvTimeoutError::Timeout) if self.is_stopping() => return Ok(None),
                Err(RecvTimeoutError::Timeout) => self.setup.options.watch.check()?,
            }
            let so_far = head.get().so_far();
            if std::mem::replace(&mut bytes, so_far.bytes()) != bytes
                && self.setup.kind != Kind::Cnn
            {
                match self.provisional(&so_far) {
                    Ok(Some(ending)) => latest = Some((ending, so_far)),
                    Err(error) if latest.is_some() || so_far.lines() >= TELLING_LINES => {
                        self.fault = Some(error);
                        return Ok(None);
                    }
                    _ => {}
                }
            }
            if let Some(((ending, so_far), (lock, schedule))) =
                latest.as_ref().zip(self.saver.as_ref())
                && schedule.is_due(ending.examples)
            {
                let mut stage = Stage::default();
                let state = self.freeze_head(so_far.clone(), &mut stage, lock);
                let saved = state.and_then(|mut state| self.save(ending, &mut stage, &mut state));
                self.go_on_after(saved, ending.examples);
            }
        }
    }

    fn provisional(&mut self, head: &Head) -> Result<Option<Ending>> {
        let sample @ Some(_) = head.sample(&self.setup.settings()?) else { return Ok(None) };
        let mut run = self.setup.start(sample, &head.inputs(), &mut drop)?;
        let mut observe = |event| {
            if let Event::Progress(progress) = event {
                (self.observe)(Event::Progress(crate::Progress { fraction: None, ..progress }));
            }
        };
        let mut outlet = Outlet { observe: &mut observe, predictions: self.predictions.as_mut() };
        legs::to_the_end(&mut *run, &mut outlet)?;
        let ending = legs::conclude(&mut *run, true, &mut outlet)?;
        Ok((ending.examples > 0).then_some(ending))
    }

    fn freeze_head(&self, mut head: Head, stage: &mut Stage, lock: &OutputLock) -> Result<State> {
        let template = self.setup.template.as_ref().map(|template| template.text().to_owned());
        stage.young = Some(Young { options: self.setup.options.lasting(), template });
        stage.position = None;
        State::write(lock.folder(), usize::MAX, |tape| head.keep(tape))
    }

    /// Learns until the inputs end or a stop comes, and returns whether it was the stop.
    fn learn(&mut self, run: &mut dyn Run, stage: &mut Stage) -> Result<bool> {
        let mut stopping = None;
        loop {
            let mut limits = Limits::default();
            if let Some((_, schedule)) = &self.saver {
                let Parts { totals, flow, .. } = run.parts();
                let stop = self.setup.options.watch.stop.clone();
                // What a stop finds in the head is in memory, and is learned to its end.
                let stop = (flow.is_live || !stage.files.is_empty()).then_some(stop);
                limits = Limits { stop, ..schedule.limits(totals.examples) };
            }
            let can_stop = limits.stop.is_some();
            let end = legs::leg(run, limits, &mut self.outlet());
            let warnings = self.inputs.iter().flat_map(Input::take_warnings);
            warnings.map(Event::Warning).for_each(&mut *self.observe);
            let end = end?;
            let Parts { totals, flow, held, .. } = run.parts();
            let is_idle = !matches!(end, End::Gate);
            // A pipe's producer goes on from the model's count, so that must cover all that was read.
            let drain = is_idle || flow.is_live;
            let examples = totals.examples + if drain { held as u64 } else { 0 };
            let is_due = self.saver.as_ref().is_some_and(|saver| saver.1.is_due(examples));
            let is_awaited =
                is_idle && self.predictions.as_ref().is_some_and(|own| own.printed < examples);
            match end {
                End::Done => return Ok(false),
                End::Failed(error) if examples == 0 => return Err(error),
                End::Failed(error) => {
                    return self.interlude(run, stage, true, true).and(Err(error));
                }
                _ if can_stop && self.is_stopping() => {
                    let since = *stopping.get_or_insert_with(Instant::now);
                    if !flow.is_live || is_idle || since.elapsed() > GRACE {
                        return Ok(true);
                    }
                }
                _ if is_due || is_awaited => self.interlude(run, stage, drain, is_due)?,
                _ => {}
            }
        }
    }

    /// Works out the model as it would be if the run ended now, and perhaps saves it.
    fn interlude(
        &mut self,
        run: &mut dyn Run,
        stage: &mut Stage,
        drain: bool,
        saves: bool,
    ) -> Result<()> {
        let Parts { flow, totals, .. } = run.parts();
        let examples = totals.examples;
        stage.position = Some(flow.position);
        let folder =
            self.saver.as_ref().map_or_else(std::env::temp_dir, |own| own.0.folder().into());
        let (saved, examples) = match legs::freeze(run, &folder) {
            Ok(mut state) => {
                let ending = legs::rehearse(run, &mut state, drain, self.predictions.as_mut())?;
                if !saves {
                    return Ok(());
                }
                (self.save(&ending, stage, &mut state), ending.examples)
            }
            Err(error) if saves => (Err(error), examples + run.parts().held as u64),
            Err(error) => return Err(error),
        };
        self.go_on_after(saved, examples);
        Ok(())
    }

    fn save(&mut self, ending: &Ending, stage: &mut Stage, state: &mut State) -> Result<()> {
        if let Some((lock, _)) = &self.saver {
            stage.predictions = self.predictions.as_mut().map_or(Ok(None), Predictions::commit)?;
            lock.replace(|mut file| {
                file.write_all(ending.file.bytes())?;
                state.copy_to(file, |tape| stage.keep(tape))
            })?;
            (self.observe)(Event::Checkpoint(ending.examples));
        }
        Ok(())
    }

    /// A checkpoint that fails does not end a run, since the next may find room.
    fn go_on_after(&mut self, saved: Result<()>, examples: u64) {
        if let Err(error) = saved {
            (self.observe)(Event::Warning(format!("a checkpoint was left out: {error}")));
        }
        self.saver.iter_mut().for_each(|saver| saver.1.restart(examples));
    }
}
