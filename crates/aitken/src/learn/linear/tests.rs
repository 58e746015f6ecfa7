//! The linear model against finite differences, and against optima that are known in closed form.

use super::objective::LinearObjective;
use crate::io::input::Input;
use crate::learn::objective::Objective;
use crate::model::kernels::LANES;
use crate::model::kind::Kind;
use crate::model::linear::example::{DENSE, Example, SPARSE, outputs};
use crate::model::linear::model::Linear;
use crate::model::linear::tracked::Tracked;
use crate::model::options::Curvature;
use crate::model::params::{DIRECTION, Feature, Gradient, Params};
use crate::run::trainer::Trainer;
use crate::testing::{Random, STEP, assert_close, give_direction, go_along, options, written_out};

fn train(text: &str, settings: &str) -> Linear {
    let trained =
        Trainer::new(Kind::Linear, options(settings)).train(&[Input::memory("data", text)], |_| {});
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

/// A loss, an example, and random weights with the rows and columns of each table.
struct Case {
    loss: &'static str,
    objective: LinearObjective,
    example: Example,
    tables: [Params; 2],
    shapes: [(usize, usize); 2],
}

/// The table, row and column of every weight.
fn places(shapes: [(usize, usize); 2]) -> impl Iterator<Item = (usize, u32, usize)> {
    (0..2).flat_map(move |table| {
        let (rows, columns) = shapes[table];
        (0..rows * columns).map(move |at| (table, (at / columns) as u32, at % columns))
    })
}

fn cases() -> impl Iterator<Item = Case> {
    let mut random = Random::new(6);
    let losses = ["logistic", "smooth-hinge", "hinge", "squared-hinge"];
    let classifiers = losses.into_iter().flat_map(|loss| [2, 3, 19].map(|classes| (loss, classes)));
    classifiers.chain([("squared", 0), ("huber", 0)]).cycle().take(140).map(
        move |(loss, classes)| {
            let settings = options(&format!("loss={loss} delta=1.5 preset=paper"));
            let settings = settings.resolve(Kind::Linear, None).unwrap();
            let example = Example {
                sparse: [0, 2, 3].map(|row| Feature { row, value: random.signed() }).to_vec(),
                dense: (0..2 * LANES).map(|_| random.signed()).collect(),
                target: if classes == 0 { random.signed() } else { random.below(classes) as f32 },
                classes,
                weight: 1.5,
                factor: 0.5,
                ..Example::default()
            };
            let (mut objective, mut tables) = (
                LinearObjective::new(&settings, Tracked::default()),
                [1, 2 * LANES].map(Params::new),
            );
            objective.prepare(&example, &mut tables);
            let shapes = [(4, outputs(classes)), (outputs(classes), 2 * LANES)];
            for (table, row, column) in places(shapes) {
                let slot = tables[table].claim(row);
                tables[table].row_mut(slot).weights[column] = random.signed();
            }
            Case { loss, objective, example, tables, shapes }
        },
    )
}

#[test]
fn gradients_equal_finite_differences() {
    for Case { loss, mut objective, example, tables, shapes } in cases() {
        let classes = example.classes;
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
        for place @ (table, row, column) in places(shapes) {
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

impl Case {
    /// The gradient, or else what is wanted of the Hessian.
    fn sinks(&mut self, wanted: Option<Curvature>) -> Vec<Gradient> {
        let mut sinks = Gradient::for_each(&self.tables);
        self.objective.gradient(&self.example, &self.tables, &mut sinks);
        if let Some(wanted) = wanted {
            sinks.iter_mut().for_each(Gradient::clear);
            self.objective.curvature(wanted, &self.example, &self.tables, &mut sinks);
        }
        sinks
    }

    /// In the order of [`places`].
    fn listed(&self, sinks: &[Gradient]) -> Vec<f64> {
        let width = |table: usize| self.tables[table].width();
        let all =
            [0, 1].map(|table| written_out(&sinks[table], self.shapes[table].0, width(table)));
        places(self.shapes)
            .map(|(table, row, at)| all[table][row as usize * width(table) + at])
            .collect()
    }

    fn derivative(&mut self, wanted: Option<Curvature>) -> Vec<f64> {
        let sinks = self.sinks(wanted);
        self.listed(&sinks)
    }

    /// The vectors u of the Hessian Σ u uᵀ.
    fn factors(&mut self) -> Vec<Vec<f64>> {
        let sinks = self.sinks(Some(Curvature::Factors));
        let alone = |(inputs, error): (&[Feature], &[f32])| {
            let mut sink = Gradient::default();
            sink.push(inputs, error.len()).copy_from_slice(error);
            sink
        };
        let pairs = sinks[SPARSE].products().zip(sinks[DENSE].products());
        pairs.map(|(sparse, dense)| self.listed(&[alone(sparse), alone(dense)])).collect()
    }
}

#[test]
fn each_form_of_the_hessian_agrees_with_finite_differences() {
    let (mut random, mut smooth) = (Random::new(2), 0);
    for mut case in cases().filter(|case| case.loss != "hinge") {
        for (table, shape) in case.tables.iter_mut().zip(case.shapes) {
            give_direction(table, shape.1, &mut random);
        }
        let [ahead, behind] = [STEP, -STEP].map(|by| {
            case.tables.iter_mut().for_each(|table| go_along(table, by));
            let found = (case.derivative(None), case.factors().len());
            case.tables.iter_mut().for_each(|table| go_along(table, -by));
            found
        });
        // The step has crossed a place where the second derivative jumps.
        if ahead.1 != behind.1 {
            continue;
        }
        smooth += 1;
        let way = |(table, row, at): (usize, u32, usize)| {
            case.tables[table].plane(row, DIRECTION).unwrap()[at]
        };
        let direction: Vec<f64> = places(case.shapes).map(|place| way(place).into()).collect();
        let along = |u: &[f64]| u.iter().zip(&direction).map(|(u, v)| u * v).sum::<f64>();
        let [product, diagonal] =
            [Curvature::Product, Curvature::Diagonal].map(|form| case.derivative(Some(form)));
        let factors = case.factors();
        let lengths: Vec<f64> = factors.iter().map(|u| along(u)).collect();
        for at in 0..direction.len() {
            let expected = (ahead.0[at] - behind.0[at]) / f64::from(2.0 * STEP);
            assert_close(product[at], expected, 5e-3);
            assert_close(
                factors.iter().zip(&lengths).map(|(u, l)| u[at] * l).sum::<f64>(),
                product[at],
                1e-4,
            );
            assert_close(diagonal[at], factors.iter().map(|u| u[at] * u[at]).sum(), 1e-4);
        }
    }
    assert!(smooth > 90);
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
    let (truth, rows) = ([2.0, -1.0, 0.5, 0.03, 0.0, -0.02], 1 << 13);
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
            assert_close(model.sparse_table().row(0)[0], 7.0, 0.01);
        }
    }
}

#[test]
fn batch_and_newton_steps_reach_the_optimum_of_penalised_least_squares() {
    let (truth, rows) = ([2.0, -1.0, 0.5, 0.03, 0.0, -0.02], 1 << 10);
    let penalties = [(0.0, 0.25), (0.1, 0.0), (0.1, 0.25)];
    let runs = ["gd", "lbfgs", "lbfgs precondition=off"]
        .into_iter()
        .flat_map(|name| penalties.map(|pair| (name, pair)));
    for (optimizer, (l1, l2)) in
        runs.chain([("2sgd", penalties[0]), ("2sgd passes=30", penalties[0])])
    {
        for sparse in [true, false] {
            let (c1, c2) = (l1 * rows as f64, l2 * rows as f64);
            let flags = format!("loss=squared scaling=off optimizer={optimizer} l1={c1} l2={c2}");
            let model = train(&orthogonal(&truth, rows, sparse), &flags);
            for (actual, truth) in weights(&model, truth.len()).into_iter().zip(truth) {
                let optimum = (f64::abs(truth) - l1).max(0.0).copysign(truth) / (1.0 + 2.0 * l2);
                assert_close(actual, optimum, if l1 > 0.0 && optimum == 0.0 { 0.0 } else { 2e-3 });
            }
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
        match crate::Model::from_bytes(&changed) {
            Ok(model) => drop((model.inspect(3), model.evaluate(&data, 1))),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > end);
}

impl Linear {
    /// Makes it as if it had seen its data so many times over.
    pub(crate) fn age(&mut self, times: u64) {
        let totals = &mut self.totals;
        [&mut totals.examples, &mut totals.steps].into_iter().for_each(|count| *count *= times);
        for table in &mut self.tables {
            table.claimed().for_each(|slot| *table.row_mut(slot).updates *= times);
        }
    }
}
