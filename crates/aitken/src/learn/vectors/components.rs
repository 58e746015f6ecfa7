//! Principal components, by orthogonal iteration on the covariance matrix.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::model::kernels::double::{Product, Strided, add_scaled, dot};

/// Axes of nearly equal variance are still mixed after this many rounds, which does no harm.
const ROUNDS: usize = 16;

/// An axis is dropped if its variance is below this share of the total.
const LEAST_VARIANCE: f64 = 1e-9;

/// This many vectors at a time are copied into double precision.
const BLOCK_VECTORS: usize = 512;

pub(super) struct Components {
    mean: Vec<f64>,
    /// The axes one after another, by falling variance. Each is divided by its deviation.
    axes: Vec<f64>,
    /// The deviation along each axis, on a scale in which their squares add up to 1.
    pub deviations: Vec<f32>,
}

/// Calls `see` with blocks of the vectors, less their mean.
fn for_each_block(vectors: &[f32], mean: &[f64], mut see: impl FnMut(&[f64])) {
    let mut centred = Vec::new();
    for block in vectors.chunks(BLOCK_VECTORS * mean.len()) {
        centred.clear();
        for vector in block.chunks(mean.len()) {
            centred.extend(vector.iter().zip(mean).map(|(&value, mean)| f64::from(value) - mean));
        }
        see(&centred);
    }
}

fn covariance(vectors: &[f32], mean: &[f64]) -> Vec<f64> {
    let size = mean.len();
    let (mut matrix, share) = (vec![0.0; size * size], size as f64 / vectors.len() as f64);
    for_each_block(vectors, mean, |block| {
        let product = Product { is_upper: true, ..Product::new(size, block.len() / size, size) };
        let block = Strided::rows(block, size);
        product.add((&mut matrix, size), share, block.transposed(), block);
    });
    for row in 0..size {
        (0..row).for_each(|column| matrix[row * size + column] = matrix[column * size + row]);
    }
    matrix
}

/// Gram and Schmidt's method. Returns the rows that keep more than `least` of their length, as
/// orthonormal rows, and those lengths.
fn orthonormal(rows: &mut [f64], size: usize, least: f64) -> (Vec<f64>, Vec<f64>) {
    let (mut axes, mut lengths) = (Vec::<f64>::new(), Vec::new());
    for row in rows.chunks_mut(size) {
        axes.chunks(size).for_each(|axis| add_scaled(row, -dot(axis, row), axis));
        let length = dot(row, row).sqrt();
        if length > least {
            axes.extend(row.iter().map(|value| value / length));
            lengths.push(length);
        }
    }
    (axes, lengths)
}

impl Components {
    /// Up to `most` components of some vectors of this size. `None` if the vectors are all equal.
    pub fn of(vectors: &[f32], size: usize, most: usize) -> Option<Self> {
        let mut mean = vec![0.0; size];
        vectors.chunks(size).for_each(|vector| add_scaled(&mut mean, 1.0, vector));
        mean.iter_mut().for_each(|sum| *sum /= (vectors.len() / size) as f64);
        let covariance = covariance(vectors, &mean);
        let least = LEAST_VARIANCE * covariance.iter().step_by(size + 1).sum::<f64>();
        let mut random = Pcg64Mcg::seed_from_u64(0);
        let start = (0..most.min(size) * size).map(|_| f64::from(random.next_u32() as i32));
        let (mut axes, mut variances) = orthonormal(&mut Vec::from_iter(start), size, 0.0);
        for _ in 0..ROUNDS {
            let (mut next, product) =
                (vec![0.0; axes.len()], Product::new(variances.len(), size, size));
            let factors = (Strided::rows(&axes, size), Strided::rows(&covariance, size));
            product.add((&mut next, size), 1.0, factors.0, factors.1);
            (axes, variances) = orthonormal(&mut next, size, least);
            variances.first()?;
        }
        for (axis, variance) in axes.chunks_mut(size).zip(&variances) {
            axis.iter_mut().for_each(|value| *value /= variance.sqrt());
        }
        let total: f64 = variances.iter().sum();
        let deviations = variances.iter().map(|own| (own / total).sqrt() as f32).collect();
        Some(Self { mean, axes, deviations })
    }

    /// The components of some vectors, one after another. In the sample, each has the variance 1.
    pub fn project(&self, vectors: &[f32]) -> Vec<f32> {
        let (size, count) = (self.mean.len(), self.deviations.len());
        let (mut all, axes) = (Vec::new(), Strided::rows(&self.axes, size).transposed());
        for_each_block(vectors, &self.mean, |block| {
            let rows = block.len() / size;
            let (mut out, block) = (vec![0.0; rows * count], Strided::rows(block, size));
            Product::new(rows, size, count).add((&mut out, count), 1.0, block, axes);
            // A vector after the sample may be far longer than any in it.
            all.extend(
                out.iter().map(|value| value.clamp(f32::MIN.into(), f32::MAX.into()) as f32),
            );
        });
        all
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    #[test]
    fn components_have_the_variances_of_the_largest_eigenvalues() {
        let (count, size, mut random) = (700, 9, Pcg64Mcg::seed_from_u64(1));
        let mut draw = |rows, columns| {
            DMatrix::from_fn(rows, columns, |_, _| f64::from(random.next_u32() as i32) / 2e9)
        };
        let spreads =
            DMatrix::from_fn(size, size, |a, b| f64::from(a == b) * 0.6_f64.powi(a as i32));
        let centred = draw(size, size).qr().q() * spreads * draw(size, count);
        let vectors = Vec::from_iter(centred.iter().map(|value| (value + 5.0) as f32));
        let mean = centred.column_mean();
        let covariance = &centred * centred.transpose() / count as f64 - &mean * mean.transpose();
        let mut expected = Vec::from_iter(covariance.symmetric_eigenvalues().iter().copied());
        expected.sort_by(|a, b| b.total_cmp(a));

        let components = Components::of(&vectors, size, 3).unwrap();
        let projected = components.project(&vectors);
        for at in 0..3 {
            let squares: f32 = projected.iter().skip(at).step_by(3).map(|own| own * own).sum();
            let share = expected[at] / expected[..3].iter().sum::<f64>();
            assert!((f64::from(components.deviations[at]).powi(2) - share).abs() < 1e-4);
            assert!((squares / count as f32 - 1.0).abs() < 1e-3);
        }
    }

    #[test]
    fn directions_without_variance_are_dropped() {
        assert_eq!(
            Components::of(&[1.0, 2.0, 3.0, 2.0, 4.0, 6.0], 3, 3).unwrap().deviations,
            [1.0]
        );
        assert!(Components::of(&[0.1, 0.7, 0.1, 0.7, 0.1, 0.7], 2, 2).is_none());
    }
}
