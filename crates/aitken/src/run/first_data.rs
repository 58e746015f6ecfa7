//! The wait for the head of a live pipe, from which a new model infers how to read all of it.
//!
//! A slow pipe must not go without predictions and checkpoints until then. They come from a
//! provisional model of what has arrived, which is made anew whenever that has doubled.

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use super::checkpoint::Saver;
use super::checkpoint_header::{Position, Restart};
use super::feed::{Feed, finish};
use super::predictions::Predictions;
use super::source::Source;
use crate::io::head::{Head, SharedHead};
use crate::io::input::Input;
use crate::learn::channel::channel;
use crate::learn::engine::Engine;
use crate::learn::report::{Event, Observer, Progress};
use crate::learn::saved_state::State;
use crate::learn::setup::Setup;
use crate::model::error::{Error, Result};
use crate::model::kind::Kind;

/// How often the head is polled. A head that fills within one interval gets no provisional model.
const GLANCE: Duration = Duration::from_millis(20);

/// With fewer lines than this, a new line may change the detected format. So an error in them
/// may come from a wrong guess.
const TELLING_LINES: u64 = 20;

/// How the wait has ended.
pub(crate) enum Waited {
    /// The head is full or the data has ended. The inputs can be read from their start.
    Filled(Vec<Input>),
    Stopped,
    Failed(Error),
}

struct Provisional {
    engine: Box<dyn Engine>,
    /// The bytes of the head when the engine was made, and whether that had few lines.
    sample_bytes: usize,
    is_doubtful: bool,
    /// The position in the head up to which the engine has learned.
    end: (usize, usize),
}

pub(crate) struct FirstData<'a, 'b> {
    pub setup: &'a Setup,
    pub head: Arc<SharedHead>,
    pub saver: Option<&'a mut Saver>,
    pub predictions: Option<&'a mut Predictions<'b>>,
    pub observe: Observer<'a>,
}

impl FirstData<'_, '_> {
    pub fn wait(&mut self, inputs: Vec<Input>) -> Result<Waited> {
        let ((send, news), filling) = (channel(), self.head.clone());
        let mut bytes = self.head.get().bytes();
        std::thread::spawn(move || send.send(Some(filling.fill(inputs, &|| _ = send.send(None)))));
        let (mut provisional, mut has_model, mut looked) = (None, false, None);
        loop {
            match news.recv_timeout(GLANCE) {
                Ok(Some(inputs)) => return inputs.map(Waited::Filled),
                Ok(None) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => panic!("the reader has panicked"),
            }
            if self.saver.as_ref().is_some_and(|saver| saver.is_stopping())
                || self.predictions.as_ref().is_some_and(|own| own.is_closed)
            {
                return Ok(Waited::Stopped);
            }
            self.setup.options.stop.check()?;
            let now = self.head.get().bytes();
            let is_awaited = self.predictions.is_some() && provisional.is_some();
            let is_time = |looked: &mut Option<Instant>| {
                looked.get_or_insert_with(Instant::now).elapsed() >= GLANCE
            };
            if now != bytes && self.setup.kind != Kind::Cnn && (is_awaited || is_time(&mut looked))
            {
                (bytes, looked) = (now, Some(Instant::now()));
                match self.catch_up(provisional.take()) {
                    Ok(new) => provisional = new,
                    Err(fault) if has_model || self.head.get().lines() >= TELLING_LINES => {
                        return Ok(Waited::Failed(fault));
                    }
                    Err(_) => {}
                }
            }
            let examples = provisional.as_ref().map_or(0, |own| own.engine.taken());
            has_model |= examples > 0;
            if self.saver.as_ref().is_some_and(|saver| saver.schedule.is_due(examples)) {
                self.save();
            }
        }
    }

    /// Lets the provisional model learn the new records, or else makes another.
    fn catch_up(&mut self, old: Option<Provisional>) -> Result<Option<Provisional>> {
        let bytes = self.head.get().bytes();
        if let Some(mut old) = old.filter(|old| !old.is_doubtful && bytes < 2 * old.sample_bytes) {
            let new = self.head.get().records_after(&mut old.end);
            // A record that does not fit may only show that the sample was too small.
            if new.is_some_and(|inputs| matches!(self.learn_more(&mut *old.engine, &inputs), Ok(0)))
            {
                return Ok(Some(old));
            }
        }
        let (head, end) = {
            let head = self.head.get();
            (head.so_far(), head.end())
        };
        let is_doubtful = head.lines() < TELLING_LINES;
        let engine = self.learn_all(&head)?;
        Ok(engine.map(|engine| Provisional { engine, sample_bytes: bytes, is_doubtful, end }))
    }

    /// Learns new records. Returns the number of bad ones; if there are any, nothing is printed.
    fn learn_more(&mut self, engine: &mut dyn Engine, inputs: &[Input]) -> Result<u64> {
        if inputs.is_empty() {
            return Ok(0);
        }
        let source = Source::open(engine, inputs, &mut drop)?;
        let skipped = self.learn(engine, source)?;
        if let Some(predictions) = self.predictions.as_mut().filter(|_| skipped == 0) {
            predictions.print(engine)?;
        }
        Ok(skipped)
    }

    fn learn_all(&mut self, head: &Head) -> Result<Option<Box<dyn Engine>>> {
        if head.bytes() == 0 {
            return Ok(None);
        }
        let (mut engine, source) = Source::start(self.setup, head, &head.inputs(), &mut drop)?;
        let learned = self.learn(&mut *engine, source);
        engine.sync(&mut drop)?;
        self.predictions.as_mut().map_or(Ok(()), |own| own.print(&mut *engine))?;
        learned.map(|_| Some(engine))
    }

    /// Learns a source, and returns the number of bad records. Warnings wait for the final model.
    fn learn(&mut self, engine: &mut dyn Engine, source: Source) -> Result<u64> {
        let mut observe = |event| {
            if let Event::Progress(progress) = event {
                (self.observe)(Event::Progress(Progress { fraction: None, ..progress }));
            }
        };
        let mut feed = Feed::new(engine, &mut observe, None);
        feed.is_prompt = true;
        feed.read(source, Position::default()).map(|_| feed.skipped.0)
    }

    /// Saves a model of the whole head so far, with that head in place of a state.
    fn save(&mut self) {
        let head = self.head.get().so_far();
        // A fault in the newest records is reported when the provisional model comes to them.
        let Ok(Some(mut engine)) = self.learn_all(&head) else { return };
        let Some(saver) = &mut self.saver else { return };
        let saved = finish(&mut *engine, true, None, &mut drop).and_then(|model| {
            let mut state = head_state(self.setup, head, saver)?;
            saver.save(&model, &mut state, self.predictions.as_deref_mut(), self.observe)
        });
        saver.header.restart = None;
        saver.go_on_after(saved, engine.taken(), self.observe);
    }
}

/// The state of a checkpoint that holds the head, so that a resumed run can start over with it.
pub(crate) fn head_state(setup: &Setup, mut head: Head, saver: &mut Saver) -> Result<State> {
    let template = setup.template.as_ref().map(|template| template.text().to_owned());
    saver.header.restart = Some(Restart { options: setup.options.lasting(), template });
    saver.header.position = None;
    State::write(saver.lock.folder(), usize::MAX, |stream| head.save_or_load(stream))
}
