//! When checkpoints are due.

use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::model::error::{Error, quoted};

/// How often to save a checkpoint. It parses from `5000`, `30s`, `5m` or `1h`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Interval {
    /// Whenever the model's examples reach a multiple of this.
    Examples(u64),
    /// This long after the last save, or as soon after that as there is something new.
    Time(Duration),
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let interval = match text.parse::<f64>() {
            Ok(count) => ((1.0..1e15).contains(&count) && count.fract() == 0.0)
                .then_some(Self::Examples(count as u64)),
            Err(_) => {
                humantime::parse_duration(text).ok().filter(|time| !time.is_zero()).map(Self::Time)
            }
        };
        // To humantime, `5M` is five months, and to a user five million examples.
        let interval = interval.filter(|_| !text.ends_with('M'));
        interval.ok_or_else(|| {
            Error::usage(format!("{} is not a value for --checkpoint-every", quoted(text)))
                .remedy("give a number of examples in full, or a time such as 30s, 5m or 1h")
        })
    }
}

pub(crate) struct Schedule {
    interval: Interval,
    /// The example count at the last save, and the time at which that save ended.
    examples: u64,
    time: Instant,
}

impl Schedule {
    pub fn new(interval: Interval) -> Self {
        Self { interval, examples: 0, time: Instant::now() }
    }

    pub fn restart(&mut self, examples: u64) {
        (self.examples, self.time) = (examples, Instant::now());
    }

    /// How many more examples may be learned, after `examples`, before a checkpoint is due.
    pub fn examples_left(&self, examples: u64) -> Option<u64> {
        let Interval::Examples(every) = self.interval else { return None };
        Some(every.max(1) - examples % every.max(1))
    }

    pub fn is_due(&self, examples: u64) -> bool {
        match self.interval {
            Interval::Examples(every) => examples / every.max(1) > self.examples / every.max(1),
            Interval::Time(time) => examples > self.examples && self.time.elapsed() >= time,
        }
    }
}
