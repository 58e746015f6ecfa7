//! The progress bar. It draws only on a terminal.

use std::time::{Duration, Instant};

use aitken::{Event, Progress};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::show;

const STEPS: u64 = 1000;
const REDRAW: Duration = Duration::from_millis(50);

pub struct Display {
    bar: ProgressBar,
    /// What the examples are called.
    noun: &'static str,
    start: Instant,
    next_draw: Duration,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}

impl Display {
    pub fn new(quiet: bool, noun: &'static str) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(STEPS) };
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            noun,
            start: Instant::now(),
            next_draw: Duration::ZERO,
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Progress(progress) if !self.bar.is_hidden() => self.draw(progress),
            Event::Warning(warning) => {
                self.bar.suspend(|| show::note(format_args!("warning: {warning}")))
            }
            _ => {}
        }
    }

    fn draw(&mut self, progress: Progress) {
        let elapsed = self.start.elapsed();
        if elapsed < self.next_draw {
            return;
        }
        if std::mem::replace(&mut self.next_draw, elapsed + REDRAW).is_zero() {
            self.bar.set_style(style(match progress.fraction {
                Some(_) => "[{bar:20}] {percent:>3}% {wide_msg}",
                None => "{spinner} {wide_msg}",
            }));
        }
        let pass =
            if progress.pass > 1 { format!("pass {}, ", progress.pass) } else { String::new() };
        let rate = HumanCount((progress.examples as f64 / elapsed.as_secs_f64()) as u64);
        let (examples, noun, loss) = (HumanCount(progress.examples), self.noun, progress.loss);
        self.bar.set_message(format!("{pass}{examples} {noun}, {rate}/s, loss {loss:.4}"));
        match progress.fraction {
            Some(fraction) => self.bar.set_position((fraction * STEPS as f64) as u64),
            None => self.bar.tick(),
        }
    }
}
