//! Brings the singular values of a tall matrix near 1, by Newton–Schulz steps.
//!
//! A step is X ← X Q, with Q = a I + b G + c G² and G = XᵀX. The next G is Q G Q, so the steps run
//! on small square matrices, and only two products involve X itself.

use crate::model::kernels::net::{Gathered, Offsets, Onto, Rows, Scattered, matrix_product};
use crate::model::kernels::{LANES, Matrix, Simd, blend, padded, vectorised};

/// Jordan's a, b and c. They raise small values fast, and leave the rest between about 0.7 and 1.2.
const COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];

/// Each step raises a small singular value by the factor a, so three raise it about 40 times.
const STEPS: usize = 3;

/// A wider matrix is taken in bands of this many columns, since the work grows with their cube.
const MAX_COLUMNS: usize = 256;

/// A matrix whose squares sum to less is taken for zero.
const LEAST_SQUARES: f32 = 1e-20;

#[derive(Default)]
pub(super) struct Orthogonaliser {
    /// G, Q, the product of all Q so far, and room for a result.
    gram: Matrix,
    factor: Matrix,
    product: Matrix,
    spare: Matrix,
    result: Matrix,
}

impl Orthogonaliser {
    /// Replaces the packed matrix at the start of `x`, which has slack at its end.
    pub fn apply<S: Simd>(&mut self, simd: S, x: &mut [f32], [rows, width]: [usize; 2]) {
        let starts = Offsets::grid(&[(rows, width)]);
        self.result.reshape(1, padded(rows * width) + LANES);
        for first in (0..width).step_by(MAX_COLUMNS) {
            let count = MAX_COLUMNS.min(width - first);
            let (values, columns) = (&x[first..], Offsets::grid(&[(count, 1)]));
            let square_rows = Offsets::grid(&[(count, padded(count))]);
            self.gram.reset(count, padded(count), 0.0);
            matrix_product(
                simd,
                Gathered { values, rows: columns.all(), columns: starts.all() },
                Rows { values, count: rows, width: count, stride: width },
                Scattered { values: self.gram.values_mut(), rows: square_rows.all() },
                Onto::Zeros,
            );
            self.invert_root(simd, &square_rows, &columns);
            matrix_product(
                simd,
                Gathered { values, rows: starts.all(), columns: columns.all() },
                Rows { width: count, ..Rows::packed(self.product.values(), count, padded(count)) },
                Scattered { values: &mut self.result.values_mut()[first..], rows: starts.all() },
                Onto::Zeros,
            );
        }
        x[..rows * width].copy_from_slice(&self.result[0][..rows * width]);
    }

    /// Leaves about G^(−1/2) in `product`.
    fn invert_root<S: Simd>(&mut self, simd: S, rows: &Offsets, columns: &Offsets) {
        let Self { gram, factor, product, spare, .. } = self;
        let ([a, b, c], count, width) = (COEFFICIENTS, gram.rows(), gram.width());
        let multiply = |left: &Matrix, right: &Matrix, out: &mut Matrix| {
            out.reshape(count, width);
            matrix_product(
                simd,
                Gathered { values: left.values(), rows: rows.all(), columns: columns.all() },
                Rows::packed(right.values(), count, width),
                Scattered { values: out.values_mut(), rows: rows.all() },
                Onto::Zeros,
            );
        };
        // Dividing by the trace brings every singular value of X below 1.
        let trace = (0..count).map(|at| gram[at][at]).sum::<f32>().max(LEAST_SQUARES);
        let share = trace.recip();
        vectorised!(@ simd, gram.values_mut().iter_mut().for_each(|value| *value *= share));
        for step in 0..STEPS {
            multiply(gram, gram, factor);
            vectorised!(@ simd, blend(simd, factor.values_mut(), c, gram.values(), b));
            (0..count).for_each(|at| factor[at][at] += a);
            if step == 0 {
                product.reset(count, width, 0.0);
                vectorised!(@ simd, blend(simd, product.values_mut(), 0.0, factor.values(), share.sqrt()));
            } else {
                multiply(product, factor, spare);
                std::mem::swap(product, spare);
            }
            if step + 1 < STEPS {
                multiply(gram, factor, spare);
                multiply(factor, spare, gram);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::testing::{Random, assert_close};

    #[test]
    fn the_singular_vectors_stay_and_each_value_goes_through_the_polynomial() {
        let (random, mut orthogonaliser) = (&mut Random::new(1), Orthogonaliser::default());
        for [rows, width] in [[40, 19], [27, 32], [9, 1]] {
            let mut x: Vec<f32> = (0..rows * width + LANES).map(|_| random.signed()).collect();
            let matrix = DMatrix::from_fn(rows, width, |i, j| f64::from(x[i * width + j]));
            let mut factors = matrix.normalize().svd(true, true);
            let [a, b, c] = COEFFICIENTS.map(f64::from);
            for _ in 0..STEPS {
                factors.singular_values.apply(|s| *s *= a + b * s.powi(2) + c * s.powi(4));
            }
            let expected = factors.recompose().unwrap().transpose();
            vectorised!(simd => orthogonaliser.apply(simd, &mut x, [rows, width]));
            x.iter().zip(&expected).for_each(|(&own, &other)| assert_close(own, other, 1e-3));
        }
    }
}
