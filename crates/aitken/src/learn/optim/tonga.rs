//! TONGA, the topmoumoute online natural gradient: SGD that holds back along the directions in
//! which recent gradients have varied most.
//!
//! ```text
//! C ← γC + g gᵀ        θ ← θ − η λ (C + λI)⁻¹ g
//! ```
//!
//! λ is `--ridge`. C has a block for each row: a unit of a dense layer, or a whole convolution. A
//! block is kept as X Xᵀ, where X gains each gradient as a column. Then (C + λI)⁻¹ g = Xα, where
//! (XᵀX + λI) α is the last unit vector. Every few steps X is cut back to its leading eigenvectors.
//!
//! N. Le Roux, P.-A. Manzagol and Y. Bengio, "Topmoumoute Online Natural Gradient Algorithm",
//! NIPS 2007.

use nalgebra::{DMatrix, DVector};

use super::descent::Descent;
use super::row_sums::RowSums;
use super::sgd::Sgd;
use super::{Optimizer, Step};
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId};
use crate::model::state_stream::StateStream;

/// The eigenvectors that are kept, and the gradients that join them between two cuts.
const RANK: usize = 5;
const BETWEEN_CUTS: usize = 5;
/// The decay γ of the covariance C.
const MEMORY: f64 = 0.995;

#[derive(Default)]
struct Block {
    /// X's columns, each still to be multiplied by its factor.
    columns: Matrix,
    factors: Vec<f64>,
    /// The Gram matrix XᵀX.
    gram: DMatrix<f64>,
}

impl Block {
    /// Takes in g, and overwrites `out` with λ (C + λI)⁻¹ g.
    #[inline(always)]
    fn precondition<S: Simd>(&mut self, simd: S, g: &[f32], ridge: f64, out: &mut [f32]) {
        let last = self.factors.len();
        self.factors.iter_mut().for_each(|factor| *factor *= MEMORY.sqrt());
        self.factors.push(1.0);
        self.columns.reshape(last + 1, g.len());
        self.columns[last].copy_from_slice(g);
        self.gram *= MEMORY;
        self.gram.resize_mut(last + 1, last + 1, 0.0);
        for (at, (column, factor)) in self.columns.iter().zip(&self.factors).enumerate() {
            let product = factor * f64::from(kernels::dot::<_, false>(simd, column, g));
            (self.gram[(at, last)], self.gram[(last, at)]) = (product, product);
        }
        let (mut matrix, mut alpha) = (self.gram.clone(), DVector::zeros(last + 1));
        // The second term outweighs the rounding of the products.
        (0..=last).for_each(|at| matrix[(at, at)] += ridge + 1e-6 * self.gram[(at, at)]);
        alpha[last] = ridge;
        match matrix.cholesky() {
            Some(factored) => factored.solve_mut(&mut alpha),
            None => alpha.fill(f64::NAN),
        }
        self.combine(simd, alpha.as_slice(), out);
    }

    /// out = X · shares.
    #[inline(always)]
    fn combine<S: Simd>(&self, simd: S, shares: &[f64], out: &mut [f32]) {
        let shares =
            shares.iter().zip(&self.factors).map(|(share, factor)| (share * factor) as f32);
        kernels::weighted_sum(simd, self.columns.iter().zip(shares), out);
    }

    #[inline(always)]
    fn cut<S: Simd>(&mut self, simd: S, spare: &mut Matrix) {
        // Only a gradient that is not finite keeps this from converging, and that ends the run.
        let Some(eigen) = self.gram.clone().try_symmetric_eigen(1e-9, 1000) else {
            return *self = Self::default();
        };
        let mut order: Vec<usize> = (0..self.factors.len()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        spare.reshape(RANK, self.columns.width());
        self.gram = DMatrix::zeros(RANK, RANK);
        for (to, &from) in order[..RANK].iter().enumerate() {
            self.combine(simd, eigen.eigenvectors.column(from).as_slice(), &mut spare[to]);
            self.gram[(to, to)] = eigen.eigenvalues[from].max(0.0);
        }
        std::mem::swap(&mut self.columns, spare);
        self.factors = vec![1.0; RANK];
    }
}

pub(super) struct Tonga {
    sgd: Sgd,
    ridge: f64,
    /// The block of C for each row.
    blocks: Vec<Block>,
    sums: RowSums,
    natural: Gradient,
    spare: Matrix,
}

impl Tonga {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        Self {
            sgd: Sgd::new(settings, params),
            ridge: settings.ridge,
            blocks: Vec::new(),
            sums: RowSums::default(),
            natural: Gradient::default(),
            spare: Matrix::default(),
        }
    }
}

impl Optimizer for Tonga {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.sgd.predicted_decrease(params, gradient, step)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.sgd.step_size(params, place, step)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        self.natural.clear();
        vectorised!(simd => {
            self.sums.take(simd, gradient, params.width());
            for (row, g) in self.sums.iter() {
                self.blocks.resize_with(self.blocks.len().max(row as usize + 1), Block::default);
                let block = &mut self.blocks[row as usize];
                block.precondition(simd, g, self.ridge, self.natural.add_row(row, g.len()));
                if block.factors.len() == RANK + BETWEEN_CUTS {
                    block.cut(simd, &mut self.spare);
                }
            }
        });
        self.sgd.step(params, &self.natural, step);
    }

    fn descent(&self) -> &Descent {
        self.sgd.descent()
    }

    fn descent_mut(&mut self) -> &mut Descent {
        self.sgd.descent_mut()
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        self.sgd.save_or_load(stream);
        stream.each(&mut self.blocks, |block, stream| {
            stream.matrix(&mut block.columns);
            stream.list(&mut block.factors);
            let side = block.factors.len().min(RANK + BETWEEN_CUTS);
            block.gram.resize_mut(side, side, 0.0);
            stream.slice(block.gram.as_mut_slice());
        });
    }
}
