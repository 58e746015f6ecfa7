//! Applies a CRF to a stream of sentences: to print their labels, or to evaluate it.

use super::input::{Input, check_inputs};
use super::pipeline::in_order;
use super::print::PredictOptions;
use super::print::sentences::Printer;
use super::sentences::file::Gold;
use super::sentences::reader::SentenceReader;
use crate::model::crf::decoder::{Decoded, Decoder, LabelId, Wanted};
use crate::model::crf::model::Crf;
use crate::model::crf::states::States;
use crate::model::error::{Error, Result, quoted};
use crate::model::evaluator::Evaluator;
use crate::model::options::Format;
use crate::model::records::sentence::Sentence;

const BATCH_TOKENS: usize = 2048;
const BATCH_SENTENCES: usize = 256;

#[derive(Default)]
struct Item {
    sentence: Sentence,
    given: Vec<Option<LabelId>>,
    decoded: Decoded,
}

#[derive(Default)]
struct Batch {
    /// The batch's sentences. Items from `len` on are unused.
    items: Vec<Item>,
    len: usize,
    text: Vec<u8>,
}

/// Labels the inputs, and hands `write` the text of each batch.
pub(crate) fn print_labels(
    crf: &Crf,
    inputs: &[Input],
    options: PredictOptions,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut batcher =
        Batcher::new(crf, inputs, if options.given { Gold::Partial } else { Gold::Optional })?;
    let wanted = Wanted { marginals: options.probabilities, nbest: options.nbest };
    let printer = &Printer::new(crf, options);
    let new_worker = || {
        let (mut decoder, mut decoded) = (Decoder::new(crf), Decoded::default());
        move |batch: &mut Batch| {
            batch.text.clear();
            for item in &batch.items[..batch.len] {
                decoder.decode((crf, None), &item.sentence, &item.given, wanted, &mut decoded);
                printer.print(&item.sentence, &decoded, &mut batch.text);
            }
        }
    };
    in_order(
        options.threads,
        move |batch| batcher.fill(batch),
        new_worker,
        |batch| write(&batch.text),
    )
}

/// Labels the inputs, and lets the evaluator compare that with their own labels.
pub(crate) fn evaluate(
    crf: &Crf,
    inputs: &[Input],
    threads: usize,
    evaluator: &mut Evaluator,
) -> Result<()> {
    let mut batcher = Batcher::new(crf, inputs, Gold::Required)?;
    let new_worker = || {
        let mut decoder = Decoder::new(crf);
        move |batch: &mut Batch| {
            for item in &mut batch.items[..batch.len] {
                decoder.decode(
                    (crf, None),
                    &item.sentence,
                    &[],
                    Wanted::default(),
                    &mut item.decoded,
                );
            }
        }
    };
    in_order(
        threads,
        move |batch| batcher.fill(batch),
        new_worker,
        |batch| {
            for item in &batch.items[..batch.len] {
                evaluator.add_sentence(&item.sentence, &item.decoded.labels);
            }
            Ok(())
        },
    )
}

/// Reads sentences into batches.
struct Batcher {
    reader: SentenceReader,
    /// The model's labels, if the data gives some of them.
    given: Option<States>,
}

impl Batcher {
    fn new(crf: &Crf, inputs: &[Input], gold: Gold) -> Result<Self> {
        check_inputs(inputs)?;
        let given = (gold == Gold::Partial).then(|| crf.states.clone());
        Ok(Self { reader: SentenceReader::for_model(crf, inputs, gold, None), given })
    }

    /// Fills a batch, without waiting for an idle pipe. Returns whether more may follow.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let (reader, mut tokens) = (&mut self.reader, 0);
        batch.len = 0;
        loop {
            if batch.len == batch.items.len() {
                batch.items.push(Item::default());
            }
            let item = &mut batch.items[batch.len];
            if !reader.read_strictly(&mut item.sentence)? {
                return Ok(false);
            }
            item.given.clear();
            for token in 0..item.sentence.len() {
                let Some(states) = &self.given else { break };
                let layout = &reader.layout;
                let label =
                    given_label(states, layout.format, item.sentence.cell(token, layout.label));
                item.given.push(
                    label.map_err(|error| {
                        reader.locate(error.at_line(item.sentence.line_of(token)))
                    })?,
                );
            }
            (batch.len, tokens) = (batch.len + 1, tokens + item.sentence.len());
            if tokens >= BATCH_TOKENS || batch.len == BATCH_SENTENCES || reader.is_drained() {
                return Ok(true);
            }
        }
    }
}

fn given_label(states: &States, format: Format, text: &str) -> Result<Option<LabelId>> {
    match states.label_id(text) {
        _ if text == "?" => Ok(None),
        None if text == "_" && format == Format::Conllu => Ok(None),
        None => Err(Error::data(format!("the model has no label {}", quoted(text)))
            .remedy("write ? where the label is unknown; `aitken inspect` lists the labels")),
        known => Ok(known),
    }
}
