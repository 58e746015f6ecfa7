//! Writes the events of a run as lines of JSON.

use std::io;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::io::output::LineOutput;
use crate::learn::report::{Event, Progress};

/// Progress is logged when the example count has doubled, or this long after the last entry.
const GAP: Duration = Duration::from_secs(1);

pub(crate) struct Log<'a> {
    out: LineOutput<'a>,
    start: Instant,
    /// The last progress that was logged, with its time, and the latest progress seen.
    logged: Option<(Progress, Instant)>,
    latest: Option<Progress>,
    outcome: io::Result<()>,
}

impl<'a> Log<'a> {
    pub fn new(out: LineOutput<'a>) -> Self {
        Self { out, start: Instant::now(), logged: None, latest: None, outcome: Ok(()) }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Progress(progress) if progress.pass > 0 => {
                self.latest = Some(*progress);
                let is_due = |(last, time): (Progress, Instant)| {
                    progress.examples >= 2 * last.examples || time.elapsed() >= GAP
                };
                if self.logged.is_none_or(is_due) {
                    self.progress();
                }
            }
            Event::Iteration(iteration) => self.line(
                json!({"event": "iteration", "iteration": iteration.number, "objective": iteration.objective}),
            ),
            Event::Checkpoint(examples) => {
                self.progress();
                self.line(json!({"event": "checkpoint", "examples": examples}));
                self.commit();
            }
            Event::Warning(text) => self.line(json!({"event": "warning", "text": text})),
            _ => {}
        }
    }

    fn progress(&mut self) {
        let before = self.logged.map(|logged| logged.0);
        let (examples, tokens, loss) =
            before.map_or((0, 0, 0.0), |last| (last.examples, last.tokens, last.loss));
        let Some(now) = self.latest.filter(|now| now.examples > examples) else { return };
        // Newton's method knows no loss until it has solved its first block.
        let overall = (now.tokens > 0).then_some(now.loss);
        let gained = now.loss * now.tokens as f64 - loss * tokens as f64;
        let recent = (now.tokens > tokens).then(|| gained.max(0.0) / (now.tokens - tokens) as f64);
        self.logged = Some((now, Instant::now()));
        self.line(json!({
            "event": "progress", "examples": now.examples, "loss": recent, "progressive_loss": overall
        }));
    }

    fn line(&mut self, mut line: Value) {
        line["seconds"] = (self.start.elapsed().as_millis() as f64 / 1e3).into();
        if let Err(error) = self.out.write(format!("{line}\n").as_bytes()) {
            self.outcome = Err(error);
        }
    }

    fn commit(&mut self) {
        if let Err(error) = self.out.commit() {
            self.outcome = Err(error);
        }
    }

    /// Ends the log, and reports any earlier write error, which did not stop the run. The log of a
    /// run that has failed does not replace an earlier one.
    pub fn finish(mut self, has_succeeded: bool) -> io::Result<()> {
        self.progress();
        if has_succeeded {
            self.commit();
        }
        self.outcome
    }
}
