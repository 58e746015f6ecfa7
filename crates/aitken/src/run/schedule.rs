//! When checkpoints are due.

use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::error::{Error, quoted};
use crate::train::Limits;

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
        let number = text.trim_end_matches(char::is_alphabetic);
        let value = number.parse().ok().filter(|value: &f64| *value > 0.0 && *value < 1e15);
        let time = |unit: f64| Some(Self::Time(Duration::from_secs_f64((value? * unit).min(1e9))));
        let interval = match &text[number.len()..] {
            "" => value.filter(|value| value.fract() == 0.0).map(|n| Self::Examples(n as u64)),
            "ms" => time(1e-3),
            "s" => time(1.0),
            "m" | "min" => time(60.0),
            "h" => time(3600.0),
            _ => None,
        };
        interval.ok_or_else(|| {
            Error::usage(format!("{} is not a value for --checkpoint-every", quoted(text)))
                .remedy("give a number of examples in full, or a time such as 30s, 5m or 1h")
        })
    }
}

pub(super) struct Schedule {
    interval: Interval,
    /// The examples at the last save, and when that ended.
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

    /// Where the next leg must end, for a model of so many examples.
    pub fn limits(&self, examples: u64) -> Limits {
        match self.interval {
            Interval::Examples(every) => {
                Limits { examples: every.max(1) - examples % every.max(1), ..Limits::default() }
            }
            Interval::Time(time) => {
                Limits { until: self.time.checked_add(time), ..Limits::default() }
            }
        }
    }

    pub fn is_due(&self, examples: u64) -> bool {
        match self.interval {
            Interval::Examples(every) => examples / every.max(1) > self.examples / every.max(1),
            Interval::Time(time) => examples > self.examples && self.time.elapsed() >= time,
        }
    }
}
