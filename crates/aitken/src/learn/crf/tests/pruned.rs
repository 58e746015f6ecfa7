//! The pruned path against the exact one. The weights are so small that the beam keeps every path.

use super::reference::{Case, cases, encode};
use super::train;
use crate::learn::crf::objective::CrfObjective;
use crate::learn::crf::pruned::Pruned;
use crate::learn::objective::Objective;
use crate::model::crf::beam::BEAM_WIDTH;
use crate::model::crf::decoder::{Decoded, Decoder, Wanted};
use crate::model::crf::encoder::split_name;
use crate::model::crf::model::Crf;
use crate::model::crf::parts::FIRST_STATE;
use crate::model::crf::states::UNKNOWN;
use crate::model::kernels::{LANES, vectorised};
use crate::model::params::{Gradient, Params, RowId, SparseRow, SparseRows};
use crate::model::records::sentence::Form;
use crate::testing::{Random, assert_close, options, settings, written_out};
use crate::{Kind, Learner, Model, Record, Target};

const SIZE: f32 = 0.2;

/// Pairs of models with the same scores. The second has sparse rows, with weights for parts.
fn twins() -> Vec<(Case, Crf)> {
    let mut random = Random::new(9);
    let twin = |(exact, Case { mut crf, .. }): (Case, Case)| {
        let (mut rows, mut table) = (SparseRows::default(), Params::new(LANES));
        let parts = crf.states.parts();
        for row in 0..crf.vocabulary.len() as RowId {
            let is_edge = split_name(crf.vocabulary.name(row)).1.is_some();
            let weight = |_| if is_edge { 0.0 } else { random.signed() };
            let shared = Vec::from_iter(parts.names().iter().map(weight));
            let own = (0..crf.chain.states).map(|state| {
                let sum: f32 = parts.of(state).iter().map(|&part| shared[usize::from(part)]).sum();
                ((FIRST_STATE + state) as u16, crf.params.row(row)[state] - sum)
            });
            let weights =
                (0..).zip(shared.iter().copied()).filter(|_| !is_edge).chain(own).collect();
            rows.write(&mut table, row, &SparseRow { weights, updates: 1 });
        }
        (crf.params, crf.sparse) = (table, Some(rows));
        (exact, crf)
    };
    let pairs = cases(SIZE).into_iter().zip(cases(SIZE));
    pairs.filter(|(case, _)| case.crf.chain.states <= BEAM_WIDTH).map(twin).collect()
}

#[test]
fn a_beam_that_drops_nothing_decodes_as_the_exact_lattice_does() {
    for (Case { crf, sentences }, pruned) in twins() {
        for (number, mut sentence) in sentences.into_iter().enumerate() {
            let gold = |token| crf.states.label_id(sentence.cell(token, crf.layout.label));
            let given = Vec::from_iter(
                (0..sentence.len()).map(|t| gold(t).filter(|_| (t + number) % 4 == 1)),
            );
            sentence.form = Form::Text(Box::default());
            let [exact, found] = [&crf, &pruned].map(|crf| {
                let (wanted, mut out) =
                    (Wanted { marginals: true, nbest: 9, spans: true }, Decoded::default());
                Decoder::new(crf).decode((crf, None), &sentence, &given, wanted, &mut out);
                let nbest = out.nbest.iter().map(|entry| entry.1 as f32);
                let numbers = [
                    out.marginals,
                    out.span_probabilities,
                    nbest.collect(),
                    vec![out.log_z as f32],
                ];
                (out.labels, numbers.concat())
            });
            assert_eq!((&found.0, found.1.len()), (&exact.0, exact.1.len()));
            found
                .1
                .iter()
                .zip(exact.1)
                .for_each(|(&own, exact)| assert_close(own, exact.into(), 1e-4));
        }
    }
}

#[test]
fn sparse_rows_become_the_dense_rows_of_the_same_scores() {
    for (Case { crf, .. }, mut pruned) in twins() {
        pruned.make_dense();
        for row in 0..crf.vocabulary.len() as RowId {
            let pairs = pruned.params.row(row).iter().zip(crf.params.row(row));
            pairs.for_each(|(&own, &exact)| assert_close(own, exact.into(), 1e-5));
        }
    }
}

#[test]
fn a_beam_that_drops_nothing_has_the_exact_gradient() {
    for (Case { crf, sentences }, twin) in twins() {
        let mut exact = CrfObjective::new(&settings("preset=paper margin=1"), 1.0);
        let (mut pruned, parts) = (Pruned::new(twin.sparse.unwrap()), crf.states.parts());
        for (number, sentence) in sentences.iter().enumerate() {
            let mut sequence = encode(&crf, sentence);
            sequence.weight = 1.5;
            if number % 2 == 1 && sequence.len() > 2 {
                sequence.gold[1] = UNKNOWN;
            }
            let (mut sinks, mut sink) = ([Gradient::default()], Gradient::default());
            let outcome = exact.gradient(&sequence, std::slice::from_ref(&crf.params), &mut sinks);
            let loss = vectorised!(simd => {
                pruned.add_gradient(simd, (&sequence, &twin.params), (1.0, true), &mut sink)
            });
            assert_close(1.5 * loss, outcome.loss, 1e-3);

            let expected = written_out(&sinks[0], crf.vocabulary.len(), LANES);
            let (blocks, mut found) =
                (written_out(&sink, pruned.rows.block_count(), LANES), Vec::new());
            for (row, by_state) in (0..).zip(expected.chunks(LANES)) {
                let copy = |block: RowId, out: &mut [f32]| {
                    out.iter_mut()
                        .zip(&blocks[block as usize * LANES..])
                        .for_each(|(out, &own)| *out = own as f32);
                };
                pruned.rows.read_with(row, copy, &mut found);
                let is_edge = split_name(crf.vocabulary.name(row)).1.is_some();
                for (column, states) in parts.states_by_column().into_iter().enumerate() {
                    let own = found
                        .iter()
                        .find(|own| usize::from(own.0) == column)
                        .map_or(0.0, |own| own.1);
                    let states = states.iter().filter(|_| column >= FIRST_STATE || !is_edge);
                    assert_close(own, states.map(|&state| by_state[state]).sum(), 1e-3);
                }
            }
        }
    }
}

#[test]
fn only_large_tag_sets_get_sparse_rows_and_only_where_the_gradient_need_not_be_exact() {
    let is_sparse = |prefix: &str, count: usize, settings: &str| {
        let text = String::from_iter((0..2 * count).map(|n| format!("w {prefix}{}\n\n", n / 2)));
        train(&text, Some("U:%x[0,0]"), &format!("passes=1 {settings}")).sparse.is_some()
    };
    assert!(!is_sparse("t", 128, "") && is_sparse("t", 129, ""));
    assert!(!is_sparse("B-t", 400, "") && is_sparse("B-t", 513, ""));
    for exact in ["preset=paper", "optimizer=lbfgs iterations=1", "state-weights=seen"] {
        assert!(!is_sparse("t", 129, exact), "{exact}");
    }
}

#[test]
fn a_learner_answers_as_its_file_would_while_its_tag_set_grows() {
    let (mut learner, mut random) =
        (Learner::new(Kind::Crf, options("shuffle=off")).unwrap(), Random::new(1));
    for number in 1..=600 {
        let numbers = [(); 3].map(|()| random.below(number / 2 + 1));
        let words = numbers.map(|n| format!("w{}x{}", n % 20, n / 20));
        let tags = numbers.map(|n| format!("A{}|B{}", n % 20, n / 20));
        let [words, tags] = [&words, &tags].map(|all| all.each_ref().map(String::as_str));
        if number % 150 == 0 {
            let saved = Model::from_bytes(learner.snapshot().unwrap().bytes()).unwrap();
            assert_eq!(saved.as_crf().unwrap().sparse.is_some(), saved.labels().len() > 128);
            let live = learner.answer(Record::Words(&words)).unwrap().unwrap();
            assert_eq!(live, saved.answer(Record::Words(&words)).unwrap());
        }
        learner.learn(Record::Words(&words), Target::Labels(&tags)).unwrap();
    }
}
