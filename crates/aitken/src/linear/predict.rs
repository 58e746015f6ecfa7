//! Applies a model to a stream of rows: to label them, or to score it.

use std::io::Write;

use serde::Serialize;

use super::example::Example;
use super::model::Linear;
use super::targets::number;
use crate::binding::Reading;
use crate::data::{Chunk, Input, Parcel, Reader, RowReader, check_inputs};
use crate::error::{Error, Result};
use crate::kernels::{Simd, vectorised};
use crate::metrics::{ClassScorer, Evaluation, NumberScorer};
use crate::options::RowFormat;
use crate::params::RowId;
use crate::{PredictOptions, parallel};

#[derive(Default)]
struct Batch {
    chunk: Chunk,
    /// For each row, its classes' probabilities or scores, or a regressor's one score.
    answers: Vec<f32>,
    /// What is printed for the rows before any bad one.
    text: Vec<u8>,
}

/// What one thread needs to answer rows.
#[derive(Default)]
struct Scratch {
    named: Vec<RowId>,
    example: Example,
    scores: Vec<f32>,
    probabilities: Vec<f32>,
}

#[derive(Serialize)]
struct Record<'a> {
    label: f64,
    #[serde(skip_serializing_if = "str::is_empty")]
    tag: &'a str,
}

impl Linear {
    pub(super) fn reader(&self, inputs: &[Input], labelled: bool, seed: Option<u64>) -> RowReader {
        RowReader::new(inputs, &self.schema, labelled, self.settings.normalize, seed)
    }

    #[inline(always)]
    fn answer<S: Simd>(&self, simd: S, batch: &mut Batch, raw: bool, scratch: &mut Scratch) {
        let Scratch { named, example, scores, probabilities } = scratch;
        let rows = &batch.chunk.rows;
        self.names.vocabulary.find_all(&rows.hashes, named);
        example.classes = self.labels().len();
        batch.answers.clear();
        for index in 0..rows.len() {
            self.names.find(rows, index, named, &self.scaling.sparse, &mut example.sparse);
            self.scaling.complete(simd, rows.row(index).dense, example);
            example.score::<_, false>(simd, &self.tables, scores);
            scores.resize(example.classes.max(1), 0.0);
            // Values near the limit of 32 bits can overflow.
            scores
                .iter_mut()
                .for_each(|s| *s = if s.is_nan() { 0.0 } else { s.clamp(-1e35, 1e35) });
            match example.classes {
                0 => batch.answers.push(scores[0]),
                _ if raw => batch.answers.extend_from_slice(scores),
                _ => {
                    self.probabilities(scores, probabilities);
                    batch.answers.extend_from_slice(probabilities);
                }
            }
        }
    }

    /// Answers every row, lets `finish` work on each batch in its thread, and then hands the
    /// batches to `consume` in order. With `raw`, scores do not become probabilities.
    fn apply(
        &self,
        mut reader: RowReader,
        threads: usize,
        raw: bool,
        finish: impl Fn(&mut Batch) + Sync,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let new_worker = || {
            let (mut scratch, finish) = (Scratch::default(), &finish);
            move |batch: &mut Batch| {
                batch.chunk.parse();
                vectorised!(simd => self.answer(simd, batch, raw, &mut scratch));
                finish(batch);
            }
        };
        parallel::in_order(
            threads,
            |batch: &mut Batch| reader.read(&mut batch.chunk),
            new_worker,
            consume,
        )
    }

    /// A regressor's prediction, rounded to the digits that its weights can tell.
    pub(super) fn value(origin: f64, score: f32) -> f64 {
        let value = origin + f64::from(score);
        let digits = 6.0 + (value.abs() / f64::from(score.abs())).log10().max(0.0);
        format!("{value:.*e}", digits.min(16.0) as usize).parse().unwrap_or(value)
    }

    /// Predicts a label for each row, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        options.refuse_sequences()?;
        if options.probabilities && self.targets.origin.is_some() {
            return Err(Error::usage("a regressor has no probabilities")
                .remedy("leave --probabilities out"));
        }
        check_inputs(inputs)?;
        let print = |Batch { chunk, answers, text }: &mut Batch| {
            text.clear();
            let answers =
                answers.chunks(self.labels().len().max(1)).take(chunk.rows.leading_good());
            for (index, answer) in answers.enumerate() {
                let tag = chunk.rows.row(index).tag;
                // Writing to a `Vec` cannot fail.
                match self.targets.origin.map(|origin| Self::value(origin, answer[0])) {
                    None => self.targets.classes.print_tagged(answer, tag, options, text),
                    Some(label) if options.json => {
                        let _ = serde_json::to_writer(&mut *text, &Record { label, tag });
                        text.push(b'\n');
                    }
                    Some(label) => drop(writeln!(text, "{label:?}")),
                }
            }
        };
        self.apply(self.reader(inputs, false, None), options.threads, false, print, |batch| {
            let written = out.write_all(&batch.text).and_then(|()| out.flush());
            written.map_err(|error| Error::io("write the predictions", &error))?;
            (0..batch.chunk.rows.len()).try_for_each(|row| batch.chunk.check(row))
        })
    }

    /// See [`crate::binding::answers`].
    pub(crate) fn answers(
        &self,
        inputs: &[Input],
        probabilities: bool,
        threads: usize,
    ) -> Result<Vec<f64>> {
        check_inputs(inputs)?;
        let (mut all, origin) = (Vec::new(), self.targets.origin.unwrap_or(0.0));
        let keep = |batch: &mut Batch| {
            all.extend(batch.answers.iter().map(|&answer| origin + f64::from(answer)));
            (0..batch.chunk.rows.len()).try_for_each(|row| batch.chunk.check(row))
        };
        self.apply(self.reader(inputs, false, None), threads, !probabilities, |_| {}, keep)?;
        Ok(all)
    }

    pub(crate) fn reading(&self) -> Reading {
        let (schema, names) = (&self.schema, &self.names.vocabulary);
        let sparse = (0..names.len() as RowId).map(|row| names.name(row));
        let mut all = schema.dense.iter().map(String::as_bytes).chain(sparse);
        Reading {
            columns: schema.input_columns(),
            width: (schema.format == RowFormat::Array).then(|| schema.width()),
            zero_based: schema.format == RowFormat::Libsvm && all.any(|name| name == b"0"),
        }
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        check_inputs(inputs)?;
        let (mut classes, mut numbers) =
            (ClassScorer::new(&self.targets.classes), NumberScorer::default());
        self.apply(
            self.reader(inputs, true, None),
            threads,
            false,
            |_| {},
            |Batch { chunk, answers, .. }| {
                for (index, answer) in answers.chunks(self.labels().len().max(1)).enumerate() {
                    chunk.check(index)?;
                    let label = chunk.rows.row(index).label;
                    let added = match self.targets.origin {
                        None => classes.add(label, answer),
                        Some(origin) => {
                            number(label).map(|y| numbers.add(y - origin, answer[0].into()))
                        }
                    };
                    added.map_err(|error| chunk.locate(error, index))?;
                }
                Ok(())
            },
        )?;
        Ok(if self.targets.origin.is_some() { numbers.finish() } else { classes.finish() })
    }
}
