//! The linear model against finite differences, and against optima that are known in closed form.

use super::example::{DENSE, Example, SPARSE, outputs};
use super::objective::{Objective, Tracked};
use super::{Linear, Trainer};
use crate::kernels::LANES;
use crate::params::{Feature, Gradient, Params};
use crate::testing::{Random, assert_close, options};
use crate::train::Model;
use crate::{Input, Kind};

fn train(text: &str, settings: &str) -> Linear {
    let trained = Trainer::new(options(settings)).train(&[Input::memory("data", text)], |_| {});
    Linear::from_bytes(trained.unwrap().0.bytes()).unwrap()
}

/// The definition of each loss. Two classes have the scores (s, 0).
fn naive_loss(loss: &str, scores: &[f64], target: f64) -> f64 {
    let gaps = |margin: f64| {
        let rivals = (0..scores.len()).filter(|&class| class != target as usize);
        rivals.map(move |class| margin + scores[class] - scores[target as usize])
    };
    let residual = (scores[0] - target).abs();
    match loss {
        "logistic" => gaps(0.0).map(f64::exp).sum::<f64>().ln_1p(),
        "smooth-hinge" => gaps(6.0).map(f64::exp).sum::<f64>().ln_1p(),
        "hinge" => gaps(1.0).fold(0.0, f64::max),
        "squared-hinge" => gaps(1.0).map(|gap| gap.max(0.0).powi(2)).sum(),
        "huber" if residual > 1.5 => 1.5 * (residual - 0.75),
        _ => residual * residual / 2.0,
    }
}

#[test]
fn gradients_equal_finite_differences() {
    let mut random = Random::new(6);
    let losses = ["logistic", "smooth-hinge", "hinge", "squared-hinge"];
    let classifiers = losses.into_iter().flat_map(|loss| [2, 3, 19].map(|classes| (loss, classes)));
    for (loss, classes) in classifiers.chain([("squared", 0), ("huber", 0)]).cycle().take(140) {
        let settings = options(&format!("loss={loss} delta=1.5 preset=paper"))
            .resolve(Kind::Linear, None)
            .unwrap();
        let example = Example {
            sparse: [0, 2, 3].map(|row| Feature { row, value: random.signed() }).to_vec(),
            dense: (0..2 * LANES).map(|_| random.signed()).collect(),
            target: if classes == 0 { random.signed() } else { random.below(classes) as f32 },
            classes,
            weight: 1.5,
            factor: 0.5,
            ..Example::default()
        };
        let (mut objective, mut tables) =
            (Objective::new(&settings, Tracked::default()), [1, 2 * LANES].map(Params::new));
        objective.prepare(&example, &mut tables);
        let shapes = [(4, outputs(classes)), (outputs(classes), 2 * LANES)];
        let places = || {
            (0..2).flat_map(|t| {
                (0..shapes[t].0 * shapes[t].1)
                    .map(move |at| (t, (at / shapes[t].1) as u32, at % shapes[t].1))
            })
        };
        for (table, row, column) in places() {
            let slot = tables[table].claim(row);
            tables[table].row_mut(slot).weights[column] = random.signed();
        }
        let expected = |moved, by: f64| {
            let weight = |t: usize, row, at: usize| {
                f64::from(tables[t].row(row)[at]) + if (t, row, at) == moved { by } else { 0.0 }
            };
            let score = |k: usize| {
                let sparse = example
                    .sparse
                    .iter()
                    .map(|f| 0.5 * f64::from(f.value) * weight(SPARSE, f.row, k));
                let dense = example
                    .dense
                    .iter()
                    .enumerate()
                    .map(|(at, &x)| f64::from(x) * weight(DENSE, k as u32, at));
                sparse.chain(dense).sum()
            };
            let mut scores: Vec<f64> = (0..outputs(classes)).map(score).collect();
            scores.resize(classes.max(1), 0.0);
            1.5 * naive_loss(loss, &scores, example.target.into())
        };
        let mut sinks = [Gradient::new(0.0), Gradient::new(0.0)];
        assert_close(
            objective.gradient(&example, &tables, &mut sinks).loss,
            expected((0, 0, 0), 0.0),
            1e-4,
        );
        for place @ (table, row, column) in places() {
            let products = sinks[table].products();
            let terms = products.flat_map(|(inputs, error)| {
                inputs.iter().filter(|f| f.row == row).map(|f| f.value * error[column])
            });
            assert_close(
                terms.sum::<f32>(),
                (expected(place, 1e-6) - expected(place, -1e-6)) / 2e-6,
                1e-3,
            );
        }
    }
}

/// The weight of a raw value of each of the first features, for the first class.
fn weights(model: &Linear, count: usize) -> Vec<f64> {
    let features = model.inspect(usize::MAX).features;
    let of =
        |name: String| features.iter().find(|f| f.name == name).map_or(0.0, |f| f.weight.into());
    (1..=count).map(|index| of(index.to_string())).collect()
}

/// Rows in which features of ±1 are uncorrelated, so that penalised least squares has a closed form.
fn orthogonal(truth: &[f64], rows: usize, sparse: bool) -> String {
    let row = |n: usize| {
        let sign =
            |at: usize| if (n & (at + 1)).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
        let y = 7.0 + (0..truth.len()).map(|at| truth[at] * sign(at)).sum::<f64>() + 0.5 * sign(30);
        let word = |at| {
            if sparse { format!(" {}:{}", at + 1, sign(at)) } else { format!("{},", sign(at)) }
        };
        let words: String = (0..truth.len()).map(word).collect();
        if sparse { format!("{y}{words}\n") } else { format!("{words}{y}\n") }
    };
    (0..rows).map(row).collect()
}

#[test]
fn penalised_least_squares_nears_its_optimum_and_l1_leaves_zeros() {
    let (truth, rows) = ([2.0, -1.0, 0.5, 0.03, 0.0, -0.02], 1 << 15);
    for sparse in [true, false] {
        let text = orthogonal(&truth, rows, sparse);
        for (l1, l2, passes) in [(0.0, 0.0, 1), (0.0, 0.25, 4), (0.1, 0.0, 4), (0.1, 0.25, 4)] {
            let (c1, c2) = (l1 * rows as f64, l2 * rows as f64);
            let model =
                train(&text, &format!("loss=squared scaling=off passes={passes} l1={c1} l2={c2}"));
            assert_eq!(model.schema.width(), if sparse { 0 } else { truth.len() });
            for (actual, truth) in weights(&model, truth.len()).into_iter().zip(truth) {
                let optimum = (f64::abs(truth) - l1).max(0.0).copysign(truth) / (1.0 + 2.0 * l2);
                assert_close(actual, optimum, if l1 > 0.0 && optimum == 0.0 { 0.0 } else { 0.02 });
            }
            assert_close(model.tables[SPARSE].row(0)[0], 7.0, 0.01);
        }
    }
}

#[test]
fn huber_ignores_the_outliers_that_mislead_least_squares() {
    let mut random = Random::new(7);
    let row = |n: usize| {
        let x = 1e3 * f64::from(random.signed());
        let noise = if n % 20 == 7 { 1e3 * x } else { f64::from(random.signed()) };
        format!("{x},{}\n", 5e6 + 3.0 * x + noise)
    };
    let text: String = (0..5000).map(row).collect();
    assert_close(weights(&train(&text, "loss=huber"), 1)[0], 3.0, 0.01);
    assert!(weights(&train(&text, ""), 1)[0] > 20.0);
}

#[test]
fn no_change_to_a_model_with_a_valid_checksum_makes_it_panic() {
    let text = "n,t,c,y\n".to_owned() + &"1,a b,u,p\n2,b,v,q\n,c,u,r\n".repeat(3);
    let bytes = train(&text, "text=t").to_file().unwrap().bytes().to_vec();
    let (data, end, mut refused) = ([Input::memory("data", text)], bytes.len() - 8, 0);
    for (at, flip) in (0..end).flat_map(|at| [1, 0x80].map(|flip| (at, flip))) {
        let mut changed = bytes.clone();
        changed[at] ^= flip;
        let checksum = xxhash_rust::xxh3::xxh3_64(&changed[..end]);
        changed[end..].copy_from_slice(&checksum.to_le_bytes());
        match Linear::from_bytes(&changed) {
            Ok(model) => drop((model.inspect(3), model.evaluate(&data, 1))),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > end);
}
