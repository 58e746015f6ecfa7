//! The predictions that are printed in training.

use hashbrown::HashSet;

use crate::io::output::{LineOutput, Mark, is_printed_number};
use crate::io::print::PredictOptions;
use crate::io::print::sentences::{Printer, could_be_printed};
use crate::learn::engine::Engine;
use crate::learn::previews::Previews;
use crate::model::any::{Model, ModelRef};
use crate::model::crf::decoder::{Decoded, LabelId};
use crate::model::crf::model::Crf;
use crate::model::error::{Error, Result, on_one_line};
use crate::model::json::row_line::rounded;
use crate::model::linear::targets::Origin;
use crate::model::options::Format;
use crate::model::records::joint_label::values_by_column;
use crate::model::records::sentence::Sentence;

pub(crate) struct Predictions<'a> {
    out: LineOutput<'a>,
    /// How many examples have had a prediction printed. Some may be learned twice: first for a
    /// provisional model, and then for the final one.
    pub printed: u64,
    has_failed: bool,
    /// Whether the program that read the predictions has closed its pipe, as `head` does.
    pub is_closed: bool,
}

fn write_error(error: std::io::Error) -> Error {
    Error::io("write the predictions", &error).remedy("check the free space")
}

impl<'a> Predictions<'a> {
    pub fn new(out: LineOutput<'a>) -> Self {
        Self { out, printed: 0, has_failed: false, is_closed: false }
    }

    /// Prints the previews of an engine that is in sync, except for those that have been printed.
    pub fn print(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let (previews, mut text) = (engine.take_previews(), Vec::new());
        let new = engine.examples().saturating_sub(self.printed) as usize;
        self.printed = self.printed.max(engine.examples());
        match (previews, engine.model()) {
            (Previews::Sentences(mut all), ModelRef::Crf(crf)) => {
                for (sentence, labels) in all.drain(all.len().saturating_sub(new)..) {
                    print_sentence(crf, sentence, labels, &mut text);
                }
            }
            (Previews::Values(all), model) => {
                all[all.len().saturating_sub(new)..]
                    .iter()
                    .for_each(|&value| print_value(model, value, &mut text));
            }
            (Previews::Sentences(_), _) => unreachable!("only a CRF has sentences"),
        }
        self.write(&text)
    }

    /// Writes lines. After a failure it writes no more, so the run can still save a checkpoint.
    fn write(&mut self, lines: &[u8]) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let Err(error) = self.out.write(lines) else { return Ok(()) };
        self.has_failed = true;
        self.is_closed = error.kind() == std::io::ErrorKind::BrokenPipe;
        if self.is_closed { Ok(()) } else { Err(write_error(error)) }
    }

    /// Ends the output of a run that has succeeded.
    pub fn finish(&mut self) -> Result<()> {
        self.commit().map(|_| self.out.finish())
    }

    /// Commits the lines so far to disk, just before a checkpoint or the final model is saved.
    pub fn commit(&mut self) -> Result<Option<Mark>> {
        match self.out.commit() {
            Err(_) if self.has_failed => Ok(None),
            committed => committed.map_err(write_error),
        }
    }
}

/// The label that is printed while the model knows no labels.
const UNKNOWN: &str = "?";

fn print_value(model: ModelRef, value: f32, out: &mut Vec<u8>) {
    if let Some(origin) = model.origin() {
        let (origin, value) =
            if value.is_nan() { (Origin::Plain(0.0), 0.0) } else { (origin, value) };
        return out.extend(format!("{:?}\n", rounded(origin, value)).bytes());
    }
    let label = if value < 0.0 { UNKNOWN } else { &model.labels()[value as usize] };
    out.extend(on_one_line(label).bytes().chain([b'\n']));
}

fn print_sentence(crf: &Crf, mut sentence: Sentence, mut labels: Vec<LabelId>, out: &mut Vec<u8>) {
    let (mut printer, unknown) =
        (Printer::new(crf, PredictOptions::default()), [UNKNOWN.to_owned()]);
    if labels.is_empty() {
        (printer.labels, labels) = (&unknown, vec![0; sentence.len()]);
    }
    sentence.closed = true;
    printer.print(&sentence, &Decoded { labels, ..Decoded::default() }, out);
}

/// Returns a test of whether a line could be one of the model's predictions in training.
pub(crate) fn line_test(model: &Model) -> impl Fn(&str) -> bool {
    let count = model.as_crf().map_or(1, |crf| crf.layout.label_count());
    let parts = values_by_column(model.labels(), count).concat();
    let labels: HashSet<_> = parts.iter().map(|part| on_one_line(part).into_owned()).collect();
    let layout = model.as_crf().map(|crf| &crf.layout).filter(|own| own.format != Format::Crfsuite);
    move |line| match layout {
        Some(layout) => could_be_printed(layout, line, |cell| labels.contains(cell)),
        None if labels.is_empty() => is_printed_number(line),
        None => line.is_empty() || labels.contains(line),
    }
}
