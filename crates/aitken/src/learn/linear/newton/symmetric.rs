//! Symmetric matrices, and their Cholesky factors.
//!
//! These are built on the library's own product. nalgebra's factorisation is not blocked, and a
//! wide table needs one for each block of rows.

use crate::model::kernels::double::{Product, Strided, add_scaled, dot};
use crate::model::kernels::vectorised;
use crate::model::state_stream::StateStream;

/// The rows that a factorisation or a solve finishes before it updates all the others.
const PANEL: usize = 48;

/// Each pivot is raised by this share of its diagonal entry, which rounding could otherwise undo.
const JITTER: f64 = 1e-13;

/// A square matrix by rows, of which only the upper triangle counts.
#[derive(Clone, Default)]
pub(super) struct Symmetric {
    size: usize,
    values: Vec<f64>,
}

impl Symmetric {
    pub fn zeros(size: usize) -> Self {
        Self { size, values: vec![0.0; size * size] }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.values[i.min(j) * self.size + i.max(j)]
    }

    #[inline(always)]
    pub fn entry(&mut self, i: usize, j: usize) -> &mut f64 {
        &mut self.values[i.min(j) * self.size + i.max(j)]
    }

    /// A row from its diagonal entry on.
    #[inline(always)]
    pub fn upper(&self, row: usize) -> &[f64] {
        &self.values[row * self.size + row..(row + 1) * self.size]
    }

    #[inline(always)]
    pub fn upper_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.size + row..(row + 1) * self.size]
    }

    /// The matrix of the chosen rows and columns, with zeros for each `None`.
    pub fn select(&self, chosen: &[Option<usize>]) -> Self {
        let mut selected = Self::zeros(chosen.len());
        for (row, i) in chosen.iter().enumerate().filter_map(|(row, &i)| Some((row, i?))) {
            for (out, j) in selected.upper_mut(row).iter_mut().zip(&chosen[row..]) {
                *out = j.map_or(0.0, |j| self.get(i, j));
            }
        }
        selected
    }

    /// Adds rows and columns of zeros.
    pub fn grow(&mut self, size: usize) {
        let old = std::mem::replace(self, Self::zeros(size));
        for row in 0..old.size {
            self.upper_mut(row)[..old.size - row].copy_from_slice(old.upper(row));
        }
    }

    pub fn scale(&mut self, factor: f64) {
        (0..self.size).for_each(|row| self.upper_mut(row).iter_mut().for_each(|x| *x *= factor));
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        (0..self.size).for_each(|row| add_scaled(self.upper_mut(row), factor, other.upper(row)));
    }

    /// Adds factor · u uᵀ for each u in `vectors`, which have `length` values and then zeros.
    pub fn add_squares(&mut self, factor: f64, vectors: &[f64], length: usize) {
        let product = Product::new(length, vectors.len() / length, length);
        let (out, vectors) = ((&mut self.values[..], self.size), Strided::rows(vectors, length));
        Product { is_upper: true, ..product }.add(out, factor, vectors.transposed(), vectors);
    }

    /// Turns Σ x xᵀ into what it would be, had each x had `x[to] += factor · x[from]`.
    pub fn shear(&mut self, to: usize, factor: f64, from: usize) {
        let gain = factor * (2.0 * self.get(to, from) + factor * self.get(from, from));
        for other in (0..self.size).filter(|&other| other != to) {
            *self.entry(to, other) += factor * self.get(from, other);
        }
        *self.entry(to, to) += gain;
    }

    /// out += self · vector.
    pub fn multiply(&self, vector: &[f64], out: &mut [f64]) {
        vectorised!(_simd => for row in 0..self.size {
            let upper = self.upper(row);
            out[row] += dot(upper, &vector[row..]);
            add_scaled(&mut out[row + 1..], vector[row], &upper[1..]);
        });
    }

    /// All entries by rows, with the lower triangle filled in.
    pub fn mirrored(mut self) -> Vec<f64> {
        for row in 0..self.size {
            (0..row).for_each(|at| self.values[row * self.size + at] = self.get(at, row));
        }
        self.values
    }

    pub fn save_or_load(&mut self, size: usize, stream: &mut StateStream) {
        if stream.is_reading() {
            let is_there = stream.require(stream.unread() / 4 >= size as u64 * size as u64);
            *self = Self::zeros(if is_there { size } else { 0 });
        }
        (0..self.size).for_each(|row| stream.finite(self.upper_mut(row)));
    }

    /// The factor U with Uᵀ U = self. A pivot that is not positive is replaced, so a matrix that is
    /// not quite positive definite gives a factor of one that is.
    pub fn cholesky(mut self) -> Cholesky {
        let size = self.size;
        let diagonal: Vec<f64> = (0..size).map(|row| self.get(row, row).abs()).collect();
        for start in (0..size).step_by(PANEL) {
            let end = size.min(start + PANEL);
            vectorised!(_simd => for (row, &own) in (start..end).zip(&diagonal[start..]) {
                let (above, rest) = self.values.split_at_mut(row * size);
                let upper = &mut rest[row..size];
                for earlier in above[start * size..].chunks(size) {
                    add_scaled(upper, -earlier[row], &earlier[row..]);
                }
                let pivot = upper[0] + JITTER * own;
                upper[0] = if pivot > 0.0 { pivot } else { own.max(f64::MIN_POSITIVE) };
                let factor = upper[0].sqrt().recip();
                upper.iter_mut().for_each(|value| *value *= factor);
            });
            if end < size {
                let (above, rest) = self.values.split_at_mut(end * size);
                let panel = Strided::rows(&above[start * size + end..], size);
                let product = Product::new(size - end, end - start, size - end);
                let product = Product { is_upper: true, ..product };
                product.add((&mut rest[end..], size), -1.0, panel.transposed(), panel);
            }
        }
        Cholesky(self)
    }
}

/// An upper triangular factor U.
pub(super) struct Cholesky(Symmetric);

impl Cholesky {
    /// Overwrites b with the x that solves Uᵀ U x = b.
    pub fn solve(&self, b: &mut [f64]) {
        let factor = &self.0;
        vectorised!(_simd => {
            for row in 0..factor.size {
                let upper = factor.upper(row);
                let value = b[row] / upper[0];
                b[row] = value;
                add_scaled(&mut b[row + 1..], -value, &upper[1..]);
            }
            for row in (0..factor.size).rev() {
                let upper = factor.upper(row);
                b[row] = (b[row] - dot(&upper[1..], &b[row + 1..])) / upper[0];
            }
        });
    }

    /// Like [`Self::solve`], for each column of a matrix of this width.
    pub fn solve_columns(&self, b: &mut [f64], width: usize) {
        let (factor, size) = (&self.0, self.0.size);
        let panels = (0..size).step_by(PANEL).map(|start| (start, size.min(start + PANEL)));
        let beyond = |start: usize, end: usize| {
            Strided::rows(factor.values.get(start * size + end..).unwrap_or_default(), size)
        };
        for (start, end) in panels.clone() {
            let (panel, rest) = b[start * width..].split_at_mut((end - start) * width);
            for row in start..end {
                let (solved, own) = panel.split_at_mut((row - start) * width);
                factor.substitute(row, &mut own[..width], start, solved);
            }
            let (left, right) = (beyond(start, end).transposed(), Strided::rows(panel, width));
            Product::new(size - end, end - start, width).add((rest, width), -1.0, left, right);
        }
        for (start, end) in panels.rev() {
            let (panel, rest) = b[start * width..].split_at_mut((end - start) * width);
            let (left, right) = (beyond(start, end), Strided::rows(rest, width));
            Product::new(end - start, size - end, width).add((panel, width), -1.0, left, right);
            for row in (start..end).rev() {
                let (own, solved) = panel[(row - start) * width..].split_at_mut(width);
                factor.substitute(row, own, row + 1, solved);
            }
        }
    }
}

impl Symmetric {
    /// Solves one row of a triangular system, given the `solved` rows from number `first` on.
    fn substitute(&self, row: usize, own: &mut [f64], first: usize, solved: &[f64]) {
        for (other, solved) in (first..).zip(solved.chunks(own.len())) {
            add_scaled(own, -self.get(row, other), solved);
        }
        own.iter_mut().for_each(|value| *value /= self.get(row, row));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn a_factor_undoes_the_product_with_its_matrix() {
        let mut random = Random::new(2);
        for size in [1, 5, PANEL, 2 * PANEL + 7] {
            let mut values = |count| Vec::from_iter((0..count).map(|_| f64::from(random.signed())));
            let (mut matrix, wanted) = (Symmetric::zeros(size), values(3 * size));
            matrix.add_squares(1.0, &values(3 * size * size), size);
            let product = |at: usize| -> f64 {
                (0..size).map(|k| matrix.get(at / 3, k) * wanted[3 * k + at % 3]).sum()
            };
            let mut all: Vec<_> = (0..3 * size).map(product).collect();
            let mut first = vec![0.0; size];
            matrix.multiply(&Vec::from_iter(wanted.iter().copied().step_by(3)), &mut first);
            let factor = matrix.cholesky();
            factor.solve_columns(&mut all, 3);
            factor.solve(&mut first);
            let pairs = all.iter().zip(&wanted).chain(first.iter().zip(wanted.iter().step_by(3)));
            pairs.for_each(|(found, wanted)| assert!((found - wanted).abs() < 1e-9, "{size}"));
        }
    }
}
