use std::slice;

use super::reference::{Case, all_paths, cases, encode, log_sum_exp, score};
use super::{sentences, train};
use crate::learn::crf::objective::CrfObjective;
use crate::learn::objective::Objective;
use crate::model::crf::states::UNKNOWN;
use crate::model::params::{Gradient, RowId};
use crate::testing::{Random, assert_close, settings, written_out};

fn check(size: f32, margin: f32, tolerance: f64) {
    let mut random = Random::new(9);
    for Case { crf, sentences } in cases(size) {
        let mut objective =
            CrfObjective::new(&settings(&format!("preset=paper margin={margin}")), 1.0);
        for sentence in &sentences[..4] {
            let label =
                |token| (random.below(2) == 0).then(|| sentence.cell(token, crf.layout.label));
            let given: Vec<_> = (0..sentence.len()).map(label).collect();
            let (mut sequence, mut states) = (encode(&crf, sentence), crf.states.clone());
            states.encode_partial(given.iter().copied(), &mut sequence.gold).unwrap();
            assert_eq!(states.list().len(), crf.chain.states);

            let paths = all_paths(&crf, sequence.len());
            let agrees = |labels: &[u16]| {
                let names = labels.iter().map(|&id| crf.labels()[usize::from(id)].as_str());
                names.zip(&given).all(|(name, given)| given.is_none_or(|given| given == name))
            };
            let gold: Vec<_> = paths.iter().filter(|path| agrees(&path.0)).collect();
            // A labelled token is wrong in a state that it has on no path which agrees with the
            // given labels of the token and its two neighbours.
            let is_wrong = |token: usize, state: u16| {
                let near = token.saturating_sub(1)..given.len().min(token + 2);
                let is_like = |labels: &[u16]| {
                    let id = |at: usize| given[at].and_then(|name| crf.states.label_id(name));
                    near.clone().all(|at| id(at).is_none_or(|id| id == labels[at]))
                };
                given[token].is_some()
                    && !paths.iter().any(|(labels, path)| path[token] == state && is_like(labels))
            };
            let wrong: Vec<Vec<bool>> = (0..given.len())
                .map(|token| (0..crf.chain.states as u16).map(|s| is_wrong(token, s)).collect())
                .collect();
            let loss = |moved: (RowId, usize), by: f64| {
                let weight = |row, state| {
                    let shift = if (row, state) == moved { by } else { 0.0 };
                    f64::from(crf.params.row(row)[state]) + shift
                };
                let with_cost = |(_, path): &(Vec<u16>, Vec<u16>)| {
                    let count = path.iter().zip(&wrong).filter(|(s, own)| own[usize::from(**s)]);
                    score(&sequence, path, weight) + f64::from(margin) * count.count() as f64
                };
                log_sum_exp(&Vec::from_iter(paths.iter().map(with_cost)))
                    - log_sum_exp(&Vec::from_iter(gold.iter().copied().map(with_cost)))
            };
            let mut sink = Gradient::new(0.0);
            let tables = slice::from_ref(&crf.params);
            let outcome = objective.gradient(&sequence, tables, slice::from_mut(&mut sink));
            assert_close(outcome.loss, loss((0, 0), 0.0), tolerance);

            let width = crf.params.width();
            let dense = written_out(&sink, crf.vocabulary.len(), width);
            for (at, &actual) in dense.iter().enumerate() {
                let moved = ((at / width) as RowId, at % width);
                if actual.abs() > 0.05 || (at % 11 == 0 && moved.1 < crf.chain.states) {
                    let slope = (loss(moved, 1e-4) - loss(moved, -1e-4)) / 2e-4;
                    assert_close(actual, slope, tolerance);
                }
            }
        }
    }
}

#[test]
fn loss_and_gradient_equal_enumeration_and_finite_differences() {
    check(1.0, 0.0, 1e-4);
    check(1.0, 2.0, 1e-4);
    check(100.0, 0.0, 1e-3);
}

#[test]
fn labels_that_cannot_fill_a_gap_add_nothing_to_the_loss() {
    let text = "a B-Y\nb O\n\na ?\nb I-X\n\n";
    let crf = train(text, Some("U:%x[0,0]\nB"), "unknown-label=? eta0=1e-12");
    let mut sequence = encode(&crf, &sentences(&crf, "a O\nb O\n")[0]);
    crf.states.clone().encode_partial([None, Some("I-X")].into_iter(), &mut sequence.gold).unwrap();
    assert_eq!(sequence.gold[0], UNKNOWN);
    let (mut objective, mut sinks) = (CrfObjective::default(), [Gradient::default()]);
    let loss = objective.gradient(&sequence, slice::from_ref(&crf.params), &mut sinks).loss;
    assert!(loss.abs() < 5.0, "{loss}");
}
