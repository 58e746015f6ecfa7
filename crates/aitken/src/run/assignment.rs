//! Decides which records are held out at the end, and which fold each of the others is in.

use std::ops::Range;

use crate::io::division::Division;
use crate::learn::shuffle::shuffled;

/// Folds are made of about this many runs of neighbouring records, or of single records if there
/// are fewer than twice as many. That bounds the memory of the lists.
const RUNS: u64 = 8192;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// Without cross-validation, all training data is fold 0.
    Fold(usize),
    Test,
}

/// Neighbouring records of one input.
pub(super) struct Run {
    pub records: Range<u64>,
    pub owner: Owner,
}

/// How many of some records stay for training. At least one does.
fn kept(records: u64, share: f64) -> u64 {
    (records - (records as f64 * share).round() as u64).max(1).min(records)
}

/// The runs of each input, with the last `share` of the data held out. A folder of pictures is in
/// the order of its classes, so it gives the end of each class.
pub(super) fn hold_out_last(inputs: &[Division], share: f64) -> Vec<Vec<Run>> {
    let files = inputs.iter().filter(|input| input.class_sizes().is_none());
    let mut left = kept(files.map(Division::records).sum(), share);
    let runs_of = |input: &Division| {
        let groups = match input.class_sizes() {
            Some(sizes) => sizes.iter().map(|&size| (size, kept(size, share))).collect(),
            None => {
                let own = left.min(input.records());
                left -= own;
                vec![(input.records(), own)]
            }
        };
        let (mut runs, mut start) = (Vec::new(), 0);
        for (size, kept) in groups {
            runs.push(Run { records: start..start + kept, owner: Owner::Fold(0) });
            runs.push(Run { records: start + kept..start + size, owner: Owner::Test });
            start += size;
        }
        runs.retain(|run| !run.records.is_empty());
        runs
    };
    inputs.iter().map(runs_of).collect()
}

/// The number of records that are not held out at the end.
pub(super) fn training_records(inputs: &[Vec<Run>]) -> u64 {
    let runs = inputs.iter().flatten().filter(|run| run.owner != Owner::Test);
    runs.map(|run| run.records.end - run.records.start).sum()
}

/// Deals the training data to the folds. Each round gives one run to every fold, in a new random
/// order. So sorted data is spread evenly, and no period in the data falls in step with the folds.
pub(super) fn deal(inputs: &mut [Vec<Run>], folds: usize) {
    let length = (training_records(inputs) / RUNS).max(1);
    let mut turns = (0..).flat_map(|round| shuffled(0..folds, round));
    for runs in inputs {
        for run in std::mem::take(runs) {
            if run.owner == Owner::Test {
                runs.push(run);
                continue;
            }
            let end = run.records.end;
            runs.extend(run.records.step_by(length as usize).zip(&mut turns).map(
                |(start, fold)| Run {
                    records: start..end.min(start + length),
                    owner: Owner::Fold(fold),
                },
            ));
        }
    }
}
