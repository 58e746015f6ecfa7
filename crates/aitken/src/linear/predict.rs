//! Applies a model to a stream of rows: to label them, or to score it.

use std::io::Write;

use serde::Serialize;

use super::example::Example;
use super::model::Linear;
use super::targets::number;
use crate::binding::{Answer, Reading, extend};
use crate::classes::argmax;
use crate::data::{Chunk, Input, Parcel, Reader, Row, RowReader, check_inputs};
use crate::error::{Error, Result};
use crate::kernels::{Simd, vectorised};
use crate::metrics::{ClassScorer, Evaluation, NumberScorer, Verdict};
use crate::options::RowFormat;
use crate::params::RowId;
use crate::{PredictOptions, parallel};

#[derive(Default)]
struct Batch<T> {
    chunk: Chunk,
    /// What is kept of the answers to the rows before any bad one.
    kept: T,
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

    /// Hands `keep` each row before any bad one, with its classes' probabilities or a regressor's
    /// one score. With `raw`, scores do not become probabilities.
    #[inline(always)]
    fn answer<S: Simd>(
        &self,
        simd: S,
        chunk: &Chunk,
        raw: bool,
        scratch: &mut Scratch,
        mut keep: impl FnMut(Row, &[f32]),
    ) {
        let (Scratch { named, example, scores, probabilities }, rows) = (scratch, &chunk.rows);
        self.names.vocabulary.find_all(&rows.hashes, named);
        example.classes = self.labels().len();
        for index in 0..rows.leading_good() {
            self.names.find(rows, index, named, &self.scaling.sparse, &mut example.sparse);
            self.scaling.complete(simd, rows.row(index).dense, example);
            example.score::<_, false>(simd, &self.tables, scores);
            scores.resize(example.classes.max(1), 0.0);
            // Values near the limit of 32 bits can overflow.
            scores
                .iter_mut()
                .for_each(|s| *s = if s.is_nan() { 0.0 } else { s.clamp(-1e35, 1e35) });
            if raw || example.classes == 0 {
                keep(rows.row(index), scores);
            } else {
                self.probabilities(scores, probabilities);
                keep(rows.row(index), probabilities);
            }
        }
    }

    /// Answers every row, lets `keep` note each answer in its thread, and then hands the notes of
    /// each chunk to `consume` in order. The first bad row ends it.
    fn apply<T: Send + 'static>(
        &self,
        mut reader: RowReader,
        threads: usize,
        raw: bool,
        keep: impl Fn(Row, &[f32], &mut Vec<T>) + Sync,
        mut consume: impl FnMut(&Chunk, &[T]) -> Result<()>,
    ) -> Result<()> {
        let new_worker = || {
            let (mut scratch, keep) = (Scratch::default(), &keep);
            move |Batch { chunk, kept }: &mut Batch<Vec<T>>| {
                chunk.parse();
                kept.clear();
                let keep = |row: Row, answer: &[f32]| keep(row, answer, kept);
                vectorised!(simd => self.answer(simd, chunk, raw, &mut scratch, keep));
            }
        };
        let read = move |batch: &mut Batch<_>| reader.read(&mut batch.chunk);
        parallel::in_order(threads, read, new_worker, |Batch { chunk, kept }| {
            chunk.check_read()?;
            consume(chunk, kept)?;
            (0..chunk.rows.len()).try_for_each(|row| chunk.check(row))
        })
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
        // Writing to a `Vec` cannot fail.
        let print = |Row { tag, .. }: Row, answer: &[f32], text: &mut Vec<u8>| match self
            .targets
            .origin
            .map(|origin| Self::value(origin, answer[0]))
        {
            None => self.targets.classes.print_tagged(answer, tag, options, text),
            Some(label) if options.json => {
                let _ = serde_json::to_writer(&mut *text, &Record { label, tag });
                text.push(b'\n');
            }
            Some(label) => drop(writeln!(text, "{label:?}")),
        };
        self.apply(self.reader(inputs, false, None), options.threads, false, print, |_, text| {
            let written = out.write_all(text).and_then(|()| out.flush());
            written.map_err(|error| Error::io("write the predictions", &error))
        })
    }

    /// See [`crate::binding::answers`].
    pub(crate) fn answers(
        &self,
        inputs: &[Input],
        wanted: Answer,
        threads: usize,
    ) -> Result<Vec<f64>> {
        check_inputs(inputs)?;
        let (mut all, origin) = (Vec::new(), self.targets.origin);
        let keep = |_: Row, answer: &[f32], kept: &mut Vec<f32>| match (wanted, origin) {
            (Answer::Best, None) => kept.push(argmax(answer) as f32),
            _ => kept.extend_from_slice(answer),
        };
        let (reader, raw) = (self.reader(inputs, false, None), wanted != Answer::Probabilities);
        self.apply(reader, threads, raw, keep, |_, kept| {
            extend(&mut all, kept, origin.unwrap_or(0.0))
        })?;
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
        let (reader, mut skipped) = (self.reader(inputs, true, None), 0);
        let Some(origin) = self.targets.origin else {
            let classes = &self.targets.classes;
            let mut scorer = ClassScorer::new(classes);
            let keep = |row: Row, answer: &[f32], kept: &mut Vec<_>| {
                kept.push(Verdict::new(classes, row.label, answer))
            };
            self.apply(reader, threads, false, keep, |chunk, verdicts| {
                skipped += chunk.blank();
                verdicts.iter().enumerate().try_for_each(|(index, &verdict)| {
                    let added = scorer.add(chunk.rows.row(index).label, verdict);
                    added.map_err(|error| chunk.locate(error, index))
                })
            })?;
            return Ok(Evaluation { skipped, ..scorer.finish() });
        };
        let mut scorer = NumberScorer::default();
        let keep = |_: Row, answer: &[f32], kept: &mut Vec<_>| kept.push(answer[0]);
        self.apply(reader, threads, true, keep, |chunk, scores| {
            skipped += chunk.blank();
            for (index, &score) in scores.iter().enumerate() {
                let label = number(chunk.rows.row(index).label);
                scorer
                    .add(label.map_err(|error| chunk.locate(error, index))? - origin, score.into());
            }
            Ok(())
        })?;
        Ok(Evaluation { skipped, ..scorer.finish() })
    }
}
