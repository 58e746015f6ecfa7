use super::reference::{Case, all_paths, cases, encode, log_sum_exp, score};
use crate::crf::objective::Objective;
use crate::params::{Gradient, NO_ROW, RowId};
use crate::testing::{assert_close, settings};
use crate::train::Model;

fn check(size: f32, margin: f32, tolerance: f64) {
    for Case { crf, sentences } in cases(size) {
        let mut objective =
            Objective::new(&settings(&format!("preset=paper margin={margin}")), 1.0);
        for sentence in &sentences[..4] {
            let mut sequence = encode(&crf, sentence);
            sequence.weight = 1.5;
            let paths = all_paths(&crf, sequence.len());
            // The loss with one weight moved.
            let loss = |moved: (RowId, usize), by: f64| {
                let weight = |row, state| {
                    f64::from(crf.params.row(row)[state])
                        + if (row, state) == moved { by } else { 0.0 }
                };
                let with_cost = |path: &[u16]| {
                    let wrong = path.iter().zip(&sequence.gold).filter(|(a, b)| a != b).count();
                    score(&sequence, path, weight) + f64::from(margin) * wrong as f64
                };
                let scores: Vec<f64> = paths.iter().map(|(_, path)| with_cost(path)).collect();
                1.5 * (log_sum_exp(&scores) - with_cost(&sequence.gold))
            };
            let mut sink = Gradient::new(0.0);
            let outcome = objective.gradient(
                &sequence,
                std::slice::from_ref(&crf.params),
                std::slice::from_mut(&mut sink),
            );
            assert_close(outcome.loss, loss((0, 0), 0.0), tolerance);

            let states = crf.chain.states;
            let mut dense = vec![0.0; crf.vocabulary.len() * states];
            for (features, error) in sink.products() {
                assert!(error[states..].iter().all(|&padding| padding == 0.0));
                for feature in features.iter().filter(|feature| feature.row != NO_ROW) {
                    let row = &mut dense[feature.row as usize * states..][..states];
                    row.iter_mut().zip(error).for_each(|(sum, e)| *sum += feature.value * e);
                }
            }
            for (at, &actual) in
                dense.iter().enumerate().filter(|(at, g)| g.abs() > 0.05 || at % 7 == 0)
            {
                let moved = ((at / states) as RowId, at % states);
                assert_close(actual, (loss(moved, 1e-4) - loss(moved, -1e-4)) / 2e-4, tolerance);
            }
        }
    }
}

#[test]
fn gradients_equal_finite_differences() {
    check(1.0, 0.0, 1e-4);
}

#[test]
fn gradients_with_a_margin_equal_finite_differences() {
    check(1.0, 2.0, 1e-4);
}

#[test]
fn gradients_hold_where_probabilities_underflow() {
    check(100.0, 0.0, 1e-3);
}
