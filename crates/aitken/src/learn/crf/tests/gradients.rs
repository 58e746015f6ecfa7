use super::reference::{Case, all_paths, cases, encode, log_sum_exp, score};
use crate::learn::crf::objective::CrfObjective;
use crate::learn::objective::Objective;
use crate::model::crf::model::Crf;
use crate::model::crf::sequence::Sequence;
use crate::model::options::Curvature;
use crate::model::params::{Gradient, RowId};
use crate::testing::{Random, STEP, assert_close, give_direction, go_along, settings, written_out};

fn check(size: f32, margin: f32, tolerance: f64) {
    for Case { crf, sentences } in cases(size) {
        let mut objective =
            CrfObjective::new(&settings(&format!("preset=paper margin={margin}")), 1.0);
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
            assert!(sink.products().all(|(_, error)| error[states..].iter().all(|&e| e == 0.0)));
            let dense = written_out(&sink, crf.vocabulary.len(), crf.params.width());
            let dense: Vec<_> =
                dense.chunks(crf.params.width()).flat_map(|row| &row[..states]).copied().collect();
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

/// The gradient of a sentence, with what the optimiser asked for, as numbers by row and state.
fn derivatives(crf: &Crf, sequence: &Sequence, wanted: Option<Curvature>) -> Vec<f64> {
    let mut objective = CrfObjective::new(&settings("optimizer=smd margin=1"), 1.0);
    let (tables, mut sinks) = (std::slice::from_ref(&crf.params), [Gradient::default()]);
    objective.gradient(sequence, tables, &mut sinks);
    if let Some(wanted) = wanted {
        sinks[0].clear();
        objective.curvature(wanted, sequence, tables, &mut sinks);
    }
    written_out(&sinks[0], crf.vocabulary.len(), crf.params.width())
}

#[test]
fn hessian_products_equal_finite_differences() {
    let mut random = Random::new(8);
    for Case { mut crf, sentences } in cases(1.0) {
        give_direction(&mut crf.params, crf.chain.states, &mut random);
        for sentence in &sentences {
            let sequence = Sequence { weight: 1.5, ..encode(&crf, sentence) };
            let product = derivatives(&crf, &sequence, Some(Curvature::Product));
            let [ahead, behind] = [STEP, -STEP].map(|by| {
                go_along(&mut crf.params, by);
                let gradient = derivatives(&crf, &sequence, None);
                go_along(&mut crf.params, -by);
                gradient
            });
            assert!(product.iter().any(|value| value.abs() > 1e-4));
            for (at, &actual) in product.iter().enumerate() {
                assert_close(actual, (ahead[at] - behind[at]) / f64::from(2.0 * STEP), 3e-3);
            }
        }
    }
}
