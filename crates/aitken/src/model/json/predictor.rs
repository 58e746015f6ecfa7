//! Prediction in JSON: a record goes in, and the line of `predict --json` comes out.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::corpus_record::{Content, Record};
use super::description::{Description, what_model_reads};
use super::row_line::LineMaker;
use super::row_record::{RowReader, read_image};
use super::sentence_line::{write_labels, write_spans};
use super::tokens::{read_attributes, read_tokens};
use crate::model::any::{Model, ModelRef};
use crate::model::crf::decoder::{Decoded, Wanted};
use crate::model::crf::model::Crf;
use crate::model::error::{Error, Result};
use crate::model::records::block::Block;
use crate::model::records::examples::Examples;
use crate::model::records::texts::SentenceBuilder;
use crate::model::records::tokens::Tokens;
use crate::model::view::{Scratch, View};

/// A longer record would not fit the offsets of a sentence's cells.
const MAX_RECORD_BYTES: usize = Tokens::MAX_BYTES;

/// Most answers fit in this many bytes, and so are allocated once.
const USUAL_ANSWER_BYTES: usize = 256;

/// A model that answers JSON records with the lines that `aitken predict --json` prints. Any number
/// of threads can share one.
///
/// | Model | Record |
/// |---|---|
/// | A table | `{"plan": "monthly", "months": 3}` |
/// | Texts, or a CRF of spans or of words | `{"text": "Ada wrote"}` |
/// | A CRF | `{"tokens": […]}`, each a word, a list of columns, or a list or an object of attributes |
/// | LIBSVM rows, or LIBLINEAR's | `{"3": 0.5, "17": 1}` |
/// | Vowpal Wabbit text | `{"user^age": 31}` |
/// | An array, or a net | `[0.5, 1]`, or nested arrays of pixels |
pub struct JsonPredictor {
    model: Model,
    /// The memory of the calls that have ended. There is as much as threads have used at once.
    idle: Mutex<Vec<Box<Memory>>>,
}

/// The memory that one call uses, and a later one reuses.
#[derive(Default)]
struct Memory {
    scratch: Scratch,
    rows: Option<RowReader>,
    tokens: Tokens,
    decoded: Decoded,
}

impl JsonPredictor {
    /// A predictor that owns the model.
    pub fn new(model: Model) -> Self {
        Self { model, idle: Mutex::default() }
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The line that `predict --json` prints for a record, without its line end.
    pub fn predict(&self, record: &str) -> Result<String> {
        self.answer(record, false)
    }

    /// The line that `predict --json --probabilities` prints. A regressor's has no probabilities.
    pub fn predict_with_probabilities(&self, record: &str) -> Result<String> {
        self.answer(record, true)
    }

    /// A JSON object with the model's `kind`, its `labels`, and the form of record that it `reads`.
    pub fn describe(&self) -> String {
        let description = Description::of(self.model.kind(), self.model.borrowed());
        serde_json::to_string(&description).expect("a description is plain data")
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Box<Memory>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, record: &str, probabilities: bool) -> Result<String> {
        let (view, mut out) = (self.model.view(), Vec::with_capacity(USUAL_ANSWER_BYTES));
        let record = record.trim_start_matches('\u{feff}').trim_ascii();
        if record.len() > MAX_RECORD_BYTES {
            return Err(Error::data("this record has more than 1 GiB").remedy("split it"));
        }
        // A panic drops the memory, so no later call sees it half written.
        let idle = self.idle().pop();
        let mut memory = idle.unwrap_or_default();
        let answered = memory.answer(view, record, probabilities, &mut out);
        self.idle().push(memory);
        // The readers' own remedies speak of files and flags.
        answered.map_err(|error| error.map_line(|_| None).remedy(what_model_reads(view.model)))?;
        Ok(String::from_utf8(out).expect("JSON is UTF-8"))
    }
}

impl Memory {
    fn answer(
        &mut self,
        view: View,
        record: &str,
        probabilities: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Scratch { converter, scorer, probabilities: spare, .. } = &mut self.scratch;
        let examples = match view.model {
            ModelRef::Crf(crf) => return self.label((view, crf), record, probabilities, out),
            ModelRef::Linear(linear) => {
                let reader = self.rows.get_or_insert_with(|| RowReader::new(linear));
                Examples::Rows(reader.read(linear, record)?)
            }
            ModelRef::Cnn(net) => {
                let image = Block::Records(read_image(record, net.plan.input)?);
                converter.convert(view.model, &image, false)?
            }
        };
        let lines = LineMaker::new(view, probabilities);
        let mut write = |_, scores: &mut [f32]| {
            // Writing to a `Vec` cannot fail.
            let _ = serde_json::to_writer(&mut *out, &lines.line(scores, spare).0);
        };
        view.score(examples, scorer, &mut write).map_err(|(_, error)| error)
    }

    fn label(
        &mut self,
        (view, crf): (View, &Crf),
        record: &str,
        marginals: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Self { scratch, tokens, decoded, .. } = self;
        let wanted = Wanted { marginals, ..Wanted::default() };
        if !view.reads_words() {
            read_attributes(record, tokens)?;
            view.label(tokens, (&[], wanted), scratch, decoded)?;
            write_labels(crf, decoded, out);
            return Ok(());
        }
        match Record::parse(record, &crf.layout.text, false)?.content {
            Content::Text(text, _) => write_spans(&text, view.spans(&text, scratch)?, out),
            Content::Tokens(tokens, _) => {
                let Scratch { scorer, sentence, builder, .. } = scratch;
                let builder = match builder {
                    Some(builder) => builder,
                    None => builder.insert(SentenceBuilder::new(&crf.layout, &[])?),
                };
                read_tokens(builder, &tokens, sentence)?;
                if crf.settings.normalize {
                    sentence.normalize();
                }
                view.decode(sentence, (&[], wanted), scorer, decoded);
                write_labels(crf, decoded, out);
            }
        }
        Ok(())
    }
}
