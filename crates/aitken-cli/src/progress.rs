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
            Event::Iteration(iteration) if !self.bar.is_hidden() => {
                let (number, objective) = (iteration.number, iteration.objective);
                self.spin(format!("iteration {number}, objective {objective:.4}"));
            }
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
        self.next_draw = elapsed + REDRAW;
        let rate = HumanCount((progress.examples as f64 / elapsed.as_secs_f64()) as u64);
        let (examples, noun, loss) = (HumanCount(progress.examples), self.noun, progress.loss);
        let message = match progress.pass {
            0 if progress.examples == 0 => "reading".to_owned(),
            0 => format!("reading, {examples} {noun}, {rate}/s"),
            1 => format!("{examples} {noun}, {rate}/s, loss {loss:.4}"),
            pass => format!("pass {pass}, {examples} {noun}, {rate}/s, loss {loss:.4}"),
        };
        let Some(fraction) = progress.fraction else { return self.spin(message) };
        self.bar.set_style(style("[{bar:20}] {percent:>3}% {wide_msg}"));
        self.bar.set_message(message);
        self.bar.set_position((fraction * STEPS as f64) as u64);
    }

    /// Shows work of no known length.
    fn spin(&self, message: String) {
        self.bar.set_style(style("{spinner} {wide_msg}"));
        self.bar.set_message(message);
        self.bar.tick();
    }
}
