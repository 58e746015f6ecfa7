//! Applies a CRF to a stream of sentences: to print their labels, or to evaluate it.

use super::evaluate_options::EvaluateOptions;
use super::input::{Input, check_inputs};
use super::pipeline::in_order;
use super::print::sentences::Printer;
use super::print::{PredictOptions, print_error};
use super::sentences::file::{Gold, Next};
use super::sentences::reader::{SentencePlace, SentenceReader};
use crate::model::crf::decoder::{Decoded, Decoder, LabelId, Wanted};
use crate::model::crf::model::Crf;
use crate::model::crf::spans::given_by_blanks;
use crate::model::crf::states::States;
use crate::model::error::{Error, Result, quoted};
use crate::model::evaluator::Evaluator;
use crate::model::options::Format;
use crate::model::records::joint_label::{self, UNKNOWN};
use crate::model::records::layout::Layout;
use crate::model::records::sentence::{Form, Sentence};

const BATCH_TOKENS: usize = 2048;
const BATCH_SENTENCES: usize = 256;

#[derive(Default)]
struct Item {
    sentence: Sentence,
    place: SentencePlace,
    given: Vec<Option<LabelId>>,
    decoded: Decoded,
    /// The error of a malformed sentence that is skipped. The other fields then mean nothing.
    error: Option<Error>,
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
    let gold = if options.given { Gold::Partial } else { Gold::Optional };
    let mut batcher = Batcher::new(crf, inputs, gold, options.skip_bad_lines)?;
    batcher.reader.is_raw = options.raw;
    let printer = &Printer::new(crf, options);
    let for_tokens =
        Wanted { marginals: options.probabilities, nbest: options.nbest, spans: false };
    let for_texts = Wanted { spans: !printer.prints_words(), ..Wanted::default() };
    let new_worker = || {
        let (mut decoder, mut decoded) = (Decoder::new(crf), Decoded::default());
        move |batch: &mut Batch| {
            batch.text.clear();
            for item in &mut batch.items[..batch.len] {
                if let Some(error) = &item.error {
                    let is_record = !matches!(item.sentence.form, Form::Lines);
                    let json = options.json || (is_record && !printer.prints_words());
                    print_error(
                        || error.clone(),
                        PredictOptions { json, ..options },
                        &mut batch.text,
                    );
                    // A blank line ends each sentence of one token a line.
                    batch.text.extend((!json && !is_record).then_some(b'\n'));
                    continue;
                }
                let mut wanted = for_tokens;
                if item.sentence.passage().is_some() {
                    given_by_blanks(crf, &item.sentence, &mut item.given);
                    wanted = for_texts;
                }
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

/// Labels the inputs, and lets the evaluator compare that with their own labels. Returns the number
/// of malformed sentences that were skipped.
pub(crate) fn evaluate(
    crf: &Crf,
    inputs: &[Input],
    options: EvaluateOptions,
    evaluator: &mut Evaluator,
) -> Result<u64> {
    let mut batcher = Batcher::new(crf, inputs, Gold::Required, options.skip_bad_lines)?;
    let mut skipped = 0;
    let wanted = Wanted { marginals: options.errors > 0, nbest: 0, spans: options.errors > 0 };
    let new_worker = || {
        let mut decoder = Decoder::new(crf);
        move |batch: &mut Batch| {
            for item in batch.items[..batch.len].iter_mut().filter(|item| item.error.is_none()) {
                given_by_blanks(crf, &item.sentence, &mut item.given);
                decoder.decode((crf, None), &item.sentence, &item.given, wanted, &mut item.decoded);
            }
        }
    };
    in_order(
        options.threads,
        move |batch| batcher.fill(batch),
        new_worker,
        |batch| {
            for item in &batch.items[..batch.len] {
                match item.error {
                    Some(_) => skipped += 1,
                    None => {
                        evaluator.add_sentence(&item.sentence, &item.decoded);
                        evaluator.mistakes.settle(|error, token| {
                            item.place.locate(error.at_line(item.sentence.line_of(token)))
                        });
                    }
                }
            }
            Ok(())
        },
    )?;
    Ok(skipped)
}

/// Reads sentences into batches.
struct Batcher {
    reader: SentenceReader,
    /// The model's labels, if the data gives some of them.
    given: Option<States>,
    /// The input that takes the warnings, if malformed sentences are skipped.
    skipping: Option<Input>,
}

impl Batcher {
    fn new(crf: &Crf, inputs: &[Input], gold: Gold, skip_bad_lines: bool) -> Result<Self> {
        check_inputs(inputs)?;
        let given = (gold == Gold::Partial).then(|| crf.states.clone());
        let skipping = skip_bad_lines.then(|| inputs[0].clone());
        Ok(Self { reader: SentenceReader::for_model(crf, inputs, gold, None), given, skipping })
    }

    /// Fills a batch, without waiting for an idle pipe. Returns whether more may follow.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let mut tokens = 0;
        batch.len = 0;
        loop {
            if batch.len == batch.items.len() {
                batch.items.push(Item::default());
            }
            let item = &mut batch.items[batch.len];
            let error = match self.reader.next(&mut item.sentence)? {
                Next::Sentence => self.read_given(item).err(),
                Next::Bad(error) => Some(error),
                Next::End => return Ok(false),
            };
            item.place = self.reader.place();
            item.error = error.map(|error| self.reader.locate(error));
            if let Some(error) = &item.error {
                let input = self.skipping.as_ref().ok_or_else(|| error.clone())?;
                input.warn_of_skipped("sentence", || error.clone());
            }
            (batch.len, tokens) = (batch.len + 1, tokens + item.sentence.len());
            if tokens >= BATCH_TOKENS || batch.len == BATCH_SENTENCES || self.reader.is_drained() {
                return Ok(true);
            }
        }
    }

    /// Looks up the labels that a sentence gives, if the data has some.
    fn read_given(&self, item: &mut Item) -> Result<()> {
        let (Item { sentence, given, .. }, layout) = (item, &self.reader.layout);
        given.clear();
        let Some(states) = &self.given else { return Ok(()) };
        for (token, text) in layout.labels(sentence).enumerate() {
            let label = text.map_or(Ok(None), |text| given_label(states, layout, text));
            given.push(label.map_err(|error| error.at_line(sentence.line_of(token)))?);
        }
        Ok(())
    }
}

fn given_label(states: &States, layout: &Layout, text: &str) -> Result<Option<LabelId>> {
    let parts = joint_label::split(text, layout.label_count());
    let is_blank =
        |part: &String| part == UNKNOWN || (part == "_" && layout.format == Format::Conllu);
    match states.label_id(text) {
        _ if parts.iter().all(|part| part == UNKNOWN) => Ok(None),
        None if parts.iter().all(is_blank) => Ok(None),
        None if parts.iter().any(is_blank) => {
            Err(Error::data(format!("the label {} is given only in part", quoted(text)))
                .remedy("give a token's labels in all of their columns, or in none"))
        }
        None => Err(Error::data(format!("the model has no label {}", quoted(text)))
            .remedy("write ? where the label is unknown; `aitken inspect` lists the labels")),
        known => Ok(known),
    }
}
