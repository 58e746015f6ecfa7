//! Applies a model to a stream of sentences: to label them, or to score it.

use std::io::Write;

use super::decoder::{Decoded, Decoder, LabelId, Wanted};
use super::model::Crf;
use super::output::Printer;
use crate::data::{Gold, Input, Sentence, SentenceReader, check_inputs};
use crate::error::{Error, Result, quoted};
use crate::metrics::{Evaluation, SequenceScorer};
use crate::options::Format;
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
        SentenceReader::new(inputs, layout, gold, self.labels(), normalize, seed)
    }

    /// Labels the inputs, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        check_inputs(inputs)?;
        let mut reader =
            self.reader(inputs, if options.given { Gold::Partial } else { Gold::Optional }, None);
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
        parallel::in_order(
            options.threads,
            |batch| self.fill(batch, &mut reader, options.given),
            new_worker,
            write,
        )
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        check_inputs(inputs)?;
        let mut reader = self.reader(inputs, Gold::Required, None);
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
        parallel::in_order(
            threads,
            |batch| self.fill(batch, &mut reader, false),
            new_worker,
            score,
        )?;
        Ok(scorer.finish())
    }

    /// Returns whether more may follow. A batch does not wait for a pipe that has gone quiet.
    fn fill(&self, batch: &mut Batch, reader: &mut SentenceReader, given: bool) -> Result<bool> {
        let mut tokens = 0;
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
            for token in (0..item.sentence.len()).take_while(|_| given) {
                let label = self.given_label(item.sentence.cell(token, self.layout.label));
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

    fn given_label(&self, text: &str) -> Result<Option<LabelId>> {
        match self.states.label_id(text) {
            _ if text == "?" => Ok(None),
            None if text == "_" && self.layout.format == Format::Conllu => Ok(None),
            None => Err(Error::data(format!("the model has no label {}", quoted(text)))
                .remedy("write ? where the label is unknown; `aitken inspect` lists the labels")),
            known => Ok(known),
        }
    }
}
