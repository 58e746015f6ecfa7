//! Scores many rows or images, and gives the answers as numbers.

use crate::io::apply::{Keep, Scoring};
use crate::io::input::Input;
use crate::io::pipeline::in_order;
use crate::model::error::{Error, Result};
use crate::model::evaluator::Evaluator;
use crate::model::records::block::Block;
use crate::model::view::{AnswerKind, Scratch, View};

/// Rows or images in memory, which any thread can copy a block of.
pub struct Blocks<'a> {
    /// The number of blocks.
    pub count: usize,
    /// Gives the block with a number.
    pub get: &'a (dyn Fn(usize) -> Result<Block> + Sync),
    /// Ends the work early.
    pub stop: &'a mut dyn FnMut() -> Result<()>,
}

impl Blocks<'_> {
    /// Lets `work` overwrite a result for each block, and hands the results to `consume` in order.
    pub(super) fn map<T: Default + Send + 'static>(
        self,
        threads: usize,
        work: impl Fn(&Block, &mut Scratch, &mut T) -> Result<()> + Sync,
        mut consume: impl FnMut(&T) -> Result<()>,
    ) -> Result<()> {
        let (mut numbers, get, work) = (0..self.count, self.get, &work);
        let produce = move |job: &mut (Option<usize>, T, Option<Error>)| {
            job.0 = numbers.next();
            Ok(!numbers.is_empty())
        };
        let new_worker = || {
            let mut scratch = Scratch::default();
            move |(number, out, failure): &mut (Option<usize>, T, Option<Error>)| {
                *failure = number
                    .and_then(|at| get(at).and_then(|block| work(&block, &mut scratch, out)).err());
            }
        };
        in_order(
            if self.count > 1 { threads } else { 1 },
            produce,
            new_worker,
            |(_, out, failure)| {
                failure.take().map_or_else(|| consume(out), Err).and_then(|()| (self.stop)())
            },
        )
    }

    /// Appends the answers for all rows or images to `all`.
    pub fn answers(
        self,
        view: View,
        kind: AnswerKind,
        threads: usize,
        all: &mut Vec<f64>,
    ) -> Result<()> {
        let work = |block: &Block, scratch: &mut Scratch, out: &mut Vec<f64>| {
            out.clear();
            view.answers(block, kind, scratch, out)
        };
        self.map(threads, work, |answers| extend(all, answers))
    }

    /// Lets the evaluator count all rows or images.
    pub fn evaluate(self, evaluator: &mut Evaluator, threads: usize) -> Result<()> {
        let view = evaluator.view;
        self.map(
            threads,
            |block, scratch, out| view.judge_block(block, scratch, out),
            |judged: &Vec<_>| {
                let mut judged = judged.iter().enumerate();
                judged.try_for_each(|(at, (label, judgement))| evaluator.add(at, label, judgement))
            },
        )
    }
}

/// The answers for all rows or images of some files, one after another.
pub fn answers(view: View, inputs: &[Input], kind: AnswerKind, threads: usize) -> Result<Vec<f64>> {
    let mut all = Vec::new();
    let keep: Keep<f64> = &|_, _, scores, spare, out| view.push_answer(scores, kind, spare, out);
    let scoring = Scoring { view, inputs, labelled: false, threads, keep, keep_bad: None };
    scoring.run(&mut |_, answers| extend(&mut all, answers))?;
    Ok(all)
}

/// Adds to the answers. Where memory runs out, that is an error and not the end of the process.
fn extend(all: &mut Vec<f64>, values: &[f64]) -> Result<()> {
    all.try_reserve(values.len()).or_else(|_| all.try_reserve_exact(values.len())).map_err(
        |_| {
            Error::io("hold the answers", &std::io::ErrorKind::OutOfMemory.into())
                .remedy("ask for fewer rows at a time")
        },
    )?;
    all.extend_from_slice(values);
    Ok(())
}
