//! Multiplies by the head's Hessian, and by its inverse.
//!
//! A vector holds each feature's values for all outputs side by side. Where the classes share the
//! covariance C, class k has the Hessian aₖ C + sₖ μₖ μₖᵀ. There sₖ is its total curvature, aₖ its
//! share of all classes' totals, and μₖ its mean row.

use super::curvature::{Curvature, Layout, pairs};
use super::symmetric::{Cholesky, Symmetric};
use crate::model::kernels::double::{Product, Strided, add_scaled};

/// A class counts as having at least this much curvature for each row.
const LEAST_TOTAL: f64 = 1e-10;

pub(super) enum Hessian<'a> {
    /// One that has a matrix for each pair of classes, or for each class.
    Own { curvature: &'a Curvature, outputs: usize },
    /// C by rows, each class's aₖ, and √sₖ μₖ as a vector.
    Shared { covariance: Vec<f64>, shares: Vec<f64>, means: Vec<f64> },
}

/// The parts of a shared Hessian, with C as a triangle.
fn shared_parts(curvature: &Curvature) -> (Symmetric, Vec<f64>, Vec<f64>) {
    let (size, classes) = (curvature.size(), &curvature.sums);
    // Where a base has been taken away, a class may be left with nothing but rounding errors.
    let least = (LEAST_TOTAL * curvature.weight()).max(f64::MIN_POSITIVE);
    let totals = || curvature.totals.iter().map(|total| total.max(least));
    let mut by_class = vec![0.0; classes.len() * size];
    for ((out, sums), total) in by_class.chunks_mut(size).zip(classes).zip(totals()) {
        add_scaled(out, total.sqrt().recip(), sums);
    }
    let mut covariance = curvature.scatters[0].matrix.clone();
    covariance.add_squares(-1.0, &by_class, size);
    let sum: f64 = totals().sum();
    let mean = |at: usize| by_class[at % classes.len() * size + at / classes.len()];
    (
        covariance,
        totals().map(|total| total / sum).collect(),
        (0..by_class.len()).map(mean).collect(),
    )
}

/// One class's values in a vector.
fn of_class(vector: &[f64], class: usize, outputs: usize) -> Vec<f64> {
    vector[class..].iter().step_by(outputs).copied().collect()
}

/// The dot product of two vectors, for each output by itself.
fn dots(a: &[f64], b: &[f64], outputs: usize) -> Vec<f64> {
    let mut sums = vec![0.0; outputs];
    for (a, b) in a.chunks(outputs).zip(b.chunks(outputs)) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
    sums
}

/// out += vector, with a factor for each output.
fn add_by_output(out: &mut [f64], factors: &[f64], vector: &[f64]) {
    for (out, vector) in out.chunks_mut(factors.len()).zip(vector.chunks(factors.len())) {
        out.iter_mut().zip(factors).zip(vector).for_each(|((out, a), b)| *out += a * b);
    }
}

impl<'a> Hessian<'a> {
    pub fn new(curvature: &'a Curvature, outputs: usize) -> Self {
        if !curvature.is_shared() {
            return Self::Own { curvature, outputs };
        }
        let (covariance, shares, means) = shared_parts(curvature);
        Self::Shared { covariance: covariance.mirrored(), shares, means }
    }

    /// out += Hessian · vector. Values beyond the head are ignored.
    pub fn multiply(&self, vector: &[f64], out: &mut [f64]) {
        match self {
            Self::Own { curvature, outputs: 1 } => {
                curvature.scatters[0].matrix.multiply(vector, out)
            }
            &Self::Own { curvature, outputs } if curvature.layout == Layout::Classes => {
                let mut product = vec![0.0; curvature.size()];
                for (class, scatter) in curvature.scatters.iter().enumerate() {
                    let own = of_class(&vector[..product.len() * outputs], class, outputs);
                    product.fill(0.0);
                    scatter.matrix.multiply(&own, &mut product);
                    out[class..]
                        .iter_mut()
                        .step_by(outputs)
                        .zip(&product)
                        .for_each(|(out, value)| *out += value);
                }
            }
            &Self::Own { curvature, outputs } => {
                let (mut gaps, mut product) = (Vec::new(), vec![0.0; curvature.size()]);
                for (scatter, (first, second)) in curvature.scatters.iter().zip(pairs(outputs)) {
                    let head = vector.chunks(outputs).take(product.len());
                    gaps.clear();
                    gaps.extend(head.map(|own| own[first] - own[second]));
                    product.fill(0.0);
                    scatter.matrix.multiply(&gaps, &mut product);
                    for (out, value) in out.chunks_mut(outputs).zip(&product) {
                        out[first] += value;
                        out[second] -= value;
                    }
                }
            }
            Self::Shared { covariance, shares, means } => {
                let (outputs, size) = (shares.len(), means.len() / shares.len());
                let (left, right) =
                    (Strided::rows(covariance, size), Strided::rows(vector, outputs));
                let mut product = vec![0.0; means.len()];
                Product::new(size, size, outputs).add((&mut product, outputs), 1.0, left, right);
                add_by_output(out, shares, &product);
                add_by_output(out, &dots(means, vector, outputs), means);
            }
        }
    }
}

/// The inverse of a Hessian with a diagonal added. Beyond the head, the diagonal is all there is.
pub(super) struct Inverse {
    head: HeadInverse,
    /// The inverse of the diagonal beyond the head.
    tail: Vec<f64>,
}

enum HeadInverse {
    Whole(Cholesky),
    Classes(Vec<Cholesky>),
    Shared(Cholesky, SharedInverse),
}

/// One factor serves all classes, so this inverse is only approximate.
struct SharedInverse {
    outputs: usize,
    /// For each weight, the factor on both sides that gives its class the right diagonal.
    scales: Vec<f64>,
    /// v = B⁻¹ u and 1 + u · v, for the Sherman–Morrison formula on B + u uᵀ.
    solved_means: Vec<f64>,
    denominators: Vec<f64>,
}

impl SharedInverse {
    fn solve_without_means(&self, factor: &Cholesky, vector: &mut [f64]) {
        vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        factor.solve_columns(vector, self.outputs);
        vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
    }
}

impl Inverse {
    /// The multiply-adds that it takes to make one.
    pub fn cost(curvature: &Curvature, outputs: usize) -> f64 {
        let (size, outputs) = (curvature.size() as f64, outputs as f64);
        let factoring = |size: f64| size * size * (size / 6.0 + 20.0);
        match curvature.layout {
            Layout::Pairs => factoring(size * outputs),
            Layout::Classes => factoring(size) * outputs,
            Layout::Shared => factoring(size) + 2.0 * size * size * outputs,
        }
    }

    pub fn new(curvature: &Curvature, outputs: usize, diagonal: &[f64]) -> Self {
        let (head, tail) = diagonal.split_at(curvature.size() * outputs);
        let tail = tail.iter().map(|value| value.recip()).collect();
        let factor = |mut matrix: Symmetric, diagonal: &[f64]| {
            diagonal.iter().enumerate().for_each(|(at, value)| *matrix.entry(at, at) += value);
            matrix.cholesky()
        };
        let own = |class: usize| {
            factor(curvature.scatters[class].matrix.clone(), &of_class(head, class, outputs))
        };
        let head = match curvature.layout {
            Layout::Pairs if outputs == 1 => HeadInverse::Whole(own(0)),
            Layout::Pairs => HeadInverse::Whole(factor(Self::assemble(curvature, outputs), head)),
            Layout::Classes => HeadInverse::Classes((0..outputs).map(own).collect()),
            Layout::Shared => {
                let (factor, shared) = Self::factor_shared(curvature, outputs, head);
                HeadInverse::Shared(factor, shared)
            }
        };
        Self { head, tail }
    }

    /// The Hessian of all weights in the head, from the matrices of the pairs of classes.
    fn assemble(curvature: &Curvature, outputs: usize) -> Symmetric {
        let size = curvature.size();
        let mut matrix = Symmetric::zeros(size * outputs);
        for (scatter, (first, second)) in curvature.scatters.iter().zip(pairs(outputs)) {
            for i in 0..size {
                for (j, &value) in (i..).zip(scatter.matrix.upper(i)) {
                    let (row, column) = (i * outputs, j * outputs);
                    *matrix.entry(row + first, column + first) += value;
                    *matrix.entry(row + second, column + second) += value;
                    *matrix.entry(row + first, column + second) = -value;
                    *matrix.entry(row + second, column + first) = -value;
                }
            }
        }
        matrix
    }

    fn factor_shared(
        curvature: &Curvature,
        outputs: usize,
        diagonal: &[f64],
    ) -> (Cholesky, SharedInverse) {
        let (mut matrix, shares, means) = shared_parts(curvature);
        matrix.scale((outputs as f64).recip());
        let mut scales = Vec::with_capacity(diagonal.len());
        for (place, own) in diagonal.chunks(outputs).enumerate() {
            let variance = matrix.get(place, place).max(0.0);
            let common = variance + own.iter().copied().fold(f64::INFINITY, f64::min);
            *matrix.entry(place, place) = common;
            let wanted = shares.iter().zip(own).map(|(a, own)| a * outputs as f64 * variance + own);
            scales.extend(wanted.map(|wanted| (common / wanted).sqrt()));
        }
        let factor = matrix.cholesky();
        let (solved_means, denominators) = Default::default();
        let mut shared = SharedInverse { outputs, scales, solved_means, denominators };
        let mut solved = means.clone();
        shared.solve_without_means(&factor, &mut solved);
        shared.denominators = dots(&means, &solved, outputs).iter().map(|dot| 1.0 + dot).collect();
        shared.solved_means = solved;
        (factor, shared)
    }

    /// Whether it has the curvature between any two weights.
    pub fn is_exact(&self) -> bool {
        matches!(self.head, HeadInverse::Whole(_)) && self.tail.is_empty()
    }

    /// Overwrites a vector with its product with the inverse.
    pub fn apply(&self, vector: &mut [f64]) {
        let (head, tail) = vector.split_at_mut(vector.len() - self.tail.len());
        tail.iter_mut().zip(&self.tail).for_each(|(value, inverse)| *value *= inverse);
        let (factor, shared) = match &self.head {
            HeadInverse::Whole(factor) => return factor.solve(head),
            HeadInverse::Classes(factors) => {
                for (class, factor) in factors.iter().enumerate() {
                    let mut own = of_class(head, class, factors.len());
                    factor.solve(&mut own);
                    head[class..]
                        .iter_mut()
                        .step_by(factors.len())
                        .zip(own)
                        .for_each(|(to, from)| *to = from);
                }
                return;
            }
            HeadInverse::Shared(factor, shared) => (factor, shared),
        };
        let mut factors = dots(&shared.solved_means, head, shared.outputs);
        factors.iter_mut().zip(&shared.denominators).for_each(|(factor, by)| *factor /= -by);
        shared.solve_without_means(factor, head);
        add_by_output(head, &factors, &shared.solved_means);
    }
}
