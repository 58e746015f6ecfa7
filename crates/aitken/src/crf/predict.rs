//! Applies a model to a stream of sentences: to label them, or to score it.

use std::io::Write;

use super::decoder::{Decoded, Decoder, LabelId, Wanted};
use super::model::Crf;
use super::output::Printer;
use super::states::States;
use crate::data::{Gold, Input, Sentence, SentenceReader, check_inputs};
use crate::error::{Error, Result, quoted};
use crate::features::Key;
use crate::metrics::{Evaluation, SequenceScorer};
use crate::options::Format;
use crate::params::NO_ROW;
use crate::{PredictOptions, parallel};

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
    /// Those from `len` on are spare.
    items: Vec<Item>,
    len: usize,
    text: Vec<u8>,
}

impl Crf {
    pub(super) fn reader(&self, inputs: &[Input], gold: Gold, seed: Option<u64>) -> SentenceReader {
        let (layout, normalize) = (self.layout.clone(), self.settings.normalize);
        let reader = SentenceReader::new(inputs, layout, gold, self.labels(), normalize, seed);
        if self.knows_space_token() { reader.with_space_tokens() } else { reader }
    }

    /// Whether it has learned from a token that is one space, as a tagger of characters does.
    fn knows_space_token(&self) -> bool {
        let is_known = |name: String| self.vocabulary.find(Key::of(name.as_bytes()).hash) != NO_ROW;
        self.template.iter().flat_map(|template| template.attributes_of(" ")).any(is_known)
    }

    /// The cells of a token's line, as training prints it with its prediction.
    pub(crate) fn printed_columns(&self) -> usize {
        if self.layout.format == Format::Crfsuite { 1 } else { self.layout.columns + 1 }
    }

    fn batcher(&self, inputs: &[Input], gold: Gold) -> Batcher {
        let given = (gold == Gold::Partial).then(|| self.states.clone());
        Batcher { reader: self.reader(inputs, gold, None), given }
    }

    /// Labels the inputs, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        check_inputs(inputs)?;
        let mut batcher =
            self.batcher(inputs, if options.given { Gold::Partial } else { Gold::Optional });
        let wanted = Wanted { marginals: options.probabilities, nbest: options.nbest };
        let printer = &Printer::new(self, options);
        let new_worker = || {
            let (mut decoder, mut decoded) = (Decoder::new(self), Decoded::default());
            move |batch: &mut Batch| {
                batch.text.clear();
                for item in &batch.items[..batch.len] {
                    decoder.decode(self, &item.sentence, &item.given, wanted, &mut decoded);
                    printer.print(&item.sentence, &decoded, &mut batch.text);
                }
            }
        };
        let write = |batch: &mut Batch| {
            let written = out.write_all(&batch.text).and_then(|()| out.flush());
            written.map_err(|error| Error::io("write the predictions", &error))
        };
        parallel::in_order(options.threads, move |batch| batcher.fill(batch), new_worker, write)
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        check_inputs(inputs)?;
        let mut batcher = self.batcher(inputs, Gold::Required);
        let mut scorer = SequenceScorer::new(self.labels());
        let new_worker = || {
            let mut decoder = Decoder::new(self);
            move |batch: &mut Batch| {
                for item in &mut batch.items[..batch.len] {
                    decoder.decode(self, &item.sentence, &[], Wanted::default(), &mut item.decoded);
                }
            }
        };
        let score = |batch: &mut Batch| {
            for Item { sentence, decoded, .. } in
                batch.items[..batch.len].iter().filter(|item| item.sentence.len() > 0)
            {
                let actual: Vec<_> = (0..sentence.len())
                    .map(|token| sentence.cell(token, self.layout.label))
                    .collect();
                let predicted: Vec<_> =
                    decoded.labels.iter().map(|&id| &*self.labels()[usize::from(id)]).collect();
                scorer.add(&actual, &predicted);
            }
            Ok(())
        };
        parallel::in_order(threads, move |batch| batcher.fill(batch), new_worker, score)?;
        Ok(scorer.finish())
    }
}

/// Reads sentences into batches.
struct Batcher {
    reader: SentenceReader,
    /// The model's labels, if the data gives some of them.
    given: Option<States>,
}

impl Batcher {
    /// Returns whether more may follow. A batch does not wait for a pipe that has gone quiet.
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
                let layout = reader.layout();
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
