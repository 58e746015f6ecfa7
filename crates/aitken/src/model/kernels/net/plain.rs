//! Scalar twins of the net's kernels, in 64 bits and with no tricks.

use super::{Activation, Gathered, Lists, Onto, Rows, Span};

fn at(rows: Rows, row: usize, column: usize) -> f64 {
    rows.values[row * rows.stride + column].into()
}

pub fn matrix_product(a: Gathered, b: Rows, (c, targets): (&mut [f64], Span), onto: Onto) {
    for (row, target) in a.rows.offsets().iter().zip(targets.offsets()) {
        for j in 0..b.width {
            let terms = a.columns.offsets().iter().enumerate();
            let sum: f64 =
                terms.map(|(k, column)| f64::from(a.values[row + column]) * at(b, k, j)).sum();
            c[target + j] = match onto {
                Onto::Itself => c[target + j] + sum,
                Onto::Zeros => sum,
                Onto::Row(row) => f64::from(row[j]) + sum,
            };
        }
    }
}

pub fn sparse_product(a: &Lists, b: &[f32], width: usize, (c, targets): (&mut [f64], Span)) {
    for (list, target) in targets.offsets().iter().enumerate() {
        for &(start, value) in a.get(list) {
            (0..width)
                .for_each(|j| c[target + j] += f64::from(value) * f64::from(b[start as usize + j]));
        }
    }
}

pub fn dots(a: Rows, b: Rows) -> Vec<f64> {
    let dot = |i, j| (0..a.width).map(|k| at(a, i, k) * at(b, j, k)).sum();
    (0..a.count * b.count).map(|pair| dot(pair / b.count, pair % b.count)).collect()
}

pub fn add_rows(rows: Rows, out: &mut [f64]) {
    (0..rows.count).for_each(|i| (0..rows.width).for_each(|j| out[j] += at(rows, i, j)));
}

pub fn column(rows: Rows, column: usize) -> Vec<f64> {
    (0..rows.count).map(|row| at(rows, row, column)).collect()
}

/// The activation's value and derivative at `x`.
pub fn activate(activation: Activation, x: f64) -> (f64, f64) {
    match activation {
        Activation::Relu => (x.max(0.0), f64::from(x > 0.0)),
        Activation::Tanh => {
            let inner = 2.0 * x / 3.0;
            (1.7159 * inner.tanh(), 1.7159 * 2.0 / 3.0 / inner.cosh().powi(2))
        }
    }
}

/// For each window and channel, where its first largest value lies.
pub fn pool((windows, taps, channels): (Span, Span, usize), input: &[f32]) -> Vec<usize> {
    let best = |start: usize| {
        let places = taps.offsets().iter().map(|tap| start + tap);
        places.fold(start, |best, place| if input[place] > input[best] { place } else { best })
    };
    windows.offsets().iter().flat_map(|&window| window..window + channels).map(best).collect()
}
