//! The lazy, sparse optimisers against dense ones in 64 bits that touch every weight at every step.

use super::{Step, build};
use crate::model::kernels::{LANES, vectorised};
use crate::model::options::{Method, Settings};
use crate::model::params::{Feature, Gradient, Params};
use crate::testing::{Random, assert_close, settings};

const ROWS: usize = 12;
const WIDTH: usize = 2 * LANES;

#[derive(Clone, Default)]
struct Weight {
    value: f64,
    eta: f64,
    start: f64,
    middle: f64,
    average: f64,
    /// What the penalty has done since the last update.
    shrunk: f64,
}

#[derive(Clone, Default)]
struct Row {
    weights: Vec<Weight>,
    updates: u64,
    /// Steps into the period, its b, and whether the row moved in its first half.
    clock: u64,
    half: u64,
    moved: bool,
    averaging: bool,
}

impl Row {
    fn new(s: &Settings) -> Self {
        let weight = Weight { eta: s.eta0, shrunk: 1.0, ..Weight::default() };
        Self { weights: vec![weight; WIDTH], half: s.period.into(), ..Self::default() }
    }

    fn step(&mut self, s: &Settings, gradient: Option<&[f64]>, step: Step) {
        if s.optimizer == Method::Sgd {
            let eta = s.eta0 / (1.0 + s.lambda * s.eta0 * step.examples as f64);
            self.weights.iter_mut().for_each(|w| w.eta = eta);
        }
        if let Some(gradient) = gradient {
            self.descend(s, gradient, step.clip.map_or(f64::INFINITY, |clip| clip * s.eta0));
        }
        // The published rule's α acts from the next step on; the rest of its factor acts at once.
        let mut alpha = 1.0;
        if s.optimizer == Method::Psa
            && (s.is_paper() || gradient.is_some())
            && self.tick(s)
            && s.is_paper()
        {
            alpha = s.alpha;
        }
        for w in &mut self.weights {
            let factor = (-w.eta / alpha * step.l2).exp();
            (w.value, w.shrunk) = (w.value * factor, w.shrunk * factor);
        }
    }

    fn descend(&mut self, s: &Settings, gradient: &[f64], limit: f64) {
        self.updates += 1;
        self.moved |= self.clock < self.half;
        let power = s.average_power;
        let share =
            if self.averaging { (power + 1.0) / (self.updates as f64 + power) } else { 1.0 };
        for (w, g) in self.weights.iter_mut().zip(gradient) {
            w.value -= (w.eta * g).clamp(-limit, limit);
            (w.average, w.shrunk) = (w.average + share * (w.value - w.average), 1.0);
        }
        self.averaging = self.updates
            >= match s.optimizer {
                Method::Psa if s.is_paper() => 1,
                Method::Psa => s.period.into(),
                _ => 8,
            };
    }

    /// Returns whether a period ended.
    fn tick(&mut self, s: &Settings) -> bool {
        self.clock += 1;
        if self.clock == self.half {
            self.weights.iter_mut().for_each(|w| w.middle = w.value);
        }
        if self.clock < 2 * self.half {
            return false;
        }
        for w in &mut self.weights {
            let gamma = (w.value - w.middle) / (w.middle - w.start);
            let u = if w.middle == w.start || !self.moved {
                s.kappa
            } else {
                gamma.clamp(-s.kappa, s.kappa)
            };
            let factor = s.beta + (s.alpha - s.beta) * (u + s.kappa) / (2.0 * s.kappa);
            let moved = (w.value - w.middle).powi(2) + (w.middle - w.start).powi(2);
            let still = if s.is_paper() { 0.0 } else { (s.least_move * w.eta).powi(2) };
            w.eta *=
                if still > 0.0 { 1.0 + (factor - 1.0) * moved / (moved + still) } else { factor };
            w.start = w.value;
        }
        (self.clock, self.moved) = (0, false);
        self.half *= if s.is_paper() { 1 } else { 2 };
        true
    }
}

fn compare(options: &str, penalty: impl Fn(u64) -> f64) {
    for (narrow_until, products) in [(0, 2), (0, 1), (400, 1), (400, 2), (9, 1)] {
        compare_shape(options, (&penalty, None), narrow_until, products);
    }
}

/// Rows are one weight wide for the first `narrow_until` steps.
fn compare_shape(
    options: &str,
    (penalty, clip): (impl Fn(u64) -> f64, Option<f64>),
    narrow_until: u64,
    products: usize,
) {
    let settings = settings(options);
    let (mut params, mut gradient) = (Params::new(1), Gradient::new(0.0));
    let mut optimizer = build(&settings, &mut params);
    let mut dense = vec![Row::new(&settings); ROWS];
    let mut random = Random::new(3);
    for examples in 0..400_u64 {
        // New labels arrive in the middle of a period.
        match examples {
            _ if examples < narrow_until => {}
            0..7 => params.widen(LANES),
            _ => params.widen(WIDTH),
        }
        let mut sums: Vec<Option<Vec<f64>>> = vec![None; ROWS];
        gradient.clear();
        for _ in 0..products {
            // Low rows are frequent and high ones rare, and a row may come twice.
            let mut feature = || Feature {
                row: (random.below(ROWS).pow(3) / 111) as u32,
                value: 1.0 + random.signed() / 2.0,
            };
            let mut features = [feature(), feature()];
            // The one product of a row of cells names no row twice.
            features[1].row += u32::from(products == 1 && features[0].row == features[1].row);
            features[1].row %= ROWS as u32;
            let error: Vec<f32> = (0..params.width()).map(|_| 0.3 + random.signed()).collect();
            optimizer.catch_up(&mut params, &features);
            vectorised!(simd => gradient.add(simd, &features, &error, 1.0));
            for Feature { row, value } in features {
                let expected = dense[row as usize].weights.iter().map(|w| w.value);
                params.row(row).iter().zip(expected).for_each(|(&a, e)| assert_close(a, e, 1e-3));
                let sum = sums[row as usize].get_or_insert_with(|| vec![0.0; WIDTH]);
                sum.iter_mut().zip(&error).for_each(|(sum, e)| *sum += f64::from(value * e));
            }
        }
        let step = Step {
            examples,
            l2: penalty(examples),
            l1: 0.0,
            scale: 1.0,
            unit: 1.0,
            damping: 1.0,
            // Two equal limits could cancel exactly, and rounding would then decide Aitken's ratio.
            clip: clip.map(|clip| clip * (1.0 + f64::from(random.signed()) / 4.0)),
            ..Step::default()
        };
        if products == 1 && settings.optimizer == Method::Psa {
            let squares = |(row, sum): (&Row, &Vec<f64>)| -> f64 {
                row.weights.iter().zip(sum).map(|(w, g)| w.eta * g * g).sum()
            };
            let rows = dense.iter().zip(&sums).filter_map(|(row, sum)| Some((row, sum.as_ref()?)));
            assert_close(
                optimizer.predicted_decrease(&params, &gradient, step),
                rows.map(squares).sum(),
                1e-2,
            );
        }
        optimizer.step(&mut params, &gradient, step);
        dense
            .iter_mut()
            .zip(&sums)
            .for_each(|(row, sum)| row.step(&settings, sum.as_deref(), step));
    }
    optimizer.descent_mut().finish(&mut params);
    for (id, row) in (0..).zip(&dense) {
        assert_eq!(params.updates(id), row.updates);
        for (&actual, w) in params.row(id).iter().zip(&row.weights) {
            assert_close(
                actual,
                if settings.average { w.average * w.shrunk } else { w.value },
                1e-3,
            );
        }
    }
}

#[test]
fn published_psa_equals_the_dense_rule() {
    compare("preset=paper", |_| 0.0);
    compare("preset=paper alpha=0.98 beta=0.7 period=3", |_| 0.0);
    compare("preset=paper alpha=0.98 beta=0.7 period=3 l2=1", |t| 2.0 / (t + 20) as f64);
}

#[test]
fn row_clocks_equal_the_dense_rule() {
    for options in
        ["", "least-move=0", "least-move=3", "average=off", "period=5 alpha=1.1 beta=0.3"]
    {
        compare(options, |_| 0.0);
        compare(&format!("{options} l2=1"), |t| 2.0 / (t + 20) as f64);
    }
}

#[test]
fn clipped_steps_equal_the_dense_rule() {
    for (narrow_until, products) in [(0, 2), (0, 5), (9, 3)] {
        compare_shape("", (|_| 0.0, Some(0.5)), narrow_until, products);
        compare_shape("l2=1", (|t| 2.0 / (t + 20) as f64, Some(1.0)), narrow_until, products);
    }
}

#[test]
fn sgd_equals_the_dense_rule() {
    compare("optimizer=sgd preset=paper", |_| 0.0);
    compare("optimizer=sgd lambda=0.05", |_| 0.05);
}

#[test]
fn an_average_in_32_bits_keeps_moving_past_four_billion_updates() {
    let (mut average, mut exact) = (1.0_f32, 1.0_f64);
    for updates in (1 << 32) - (1 << 23)..(1 << 32) + (1 << 23) {
        average += super::descent::share(updates, 1.0) * (2.0 - average);
        exact += 2.0 / (updates as f64 + 1.0) * (2.0 - exact);
    }
    assert_close((f64::from(average) - 1.0) / (exact - 1.0), 1.0, 0.02);
}
