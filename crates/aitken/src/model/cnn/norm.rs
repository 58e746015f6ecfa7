//! Batch normalisation (Ioffe and Szegedy 2015), with a bias and no learned scale.
//!
//! In training each group of images is normalised by its own mean and variance, so threads never
//! wait for each other within a batch. A saved net has fixed statistics.

use super::operation::{Backward, Group, Operation, Scratch};
use crate::model::kernels::net::{Channels, Gate, Rows, moments, normalise, normalise_back};
use crate::model::kernels::{LANES, padded, vectorised};
use crate::model::records::shape::Shape;

/// This is added to each variance.
pub(crate) const EPSILON: f32 = 1e-5;

/// The mean and the variance of each channel that one layer normalises.
#[derive(Clone, Default)]
pub(crate) struct Statistics {
    pub means: Vec<f32>,
    pub variances: Vec<f32>,
}

impl Statistics {
    /// Statistics that leave their input as it is.
    pub fn neutral(channels: usize) -> Self {
        Self { means: vec![0.0; channels], variances: vec![1.0; channels] }
    }

    pub fn is_valid(&self) -> bool {
        self.means.iter().all(|mean| mean.is_finite())
            && self.variances.iter().all(|variance| (0.0..=f32::MAX).contains(variance))
    }

    /// Becomes the statistics of a mixture, of which `other` has this share.
    pub fn mix(&mut self, other: &Self, share: f32) {
        let own = self.means.iter_mut().zip(&mut self.variances);
        for ((mean, variance), (new, spread)) in own.zip(other.means.iter().zip(&other.variances)) {
            let shift = new - *mean;
            *mean += share * shift;
            *variance = (1.0 - share) * (*variance + share * shift * shift) + share * spread;
        }
    }
}

/// The statistics of the last forward pass, padded to whole vectors.
#[derive(Default)]
pub(crate) struct NormScratch {
    pub statistics: Statistics,
    factors: Vec<f32>,
}

pub(crate) struct Norm {
    pub table: usize,
    pub gradient_at: usize,
    /// Its number among the net's normalisations.
    pub index: usize,
    pub shape: Shape,
    pub gate: Gate,
}

impl Norm {
    /// The width of the layer's single row of biases.
    pub fn width(channels: usize) -> usize {
        padded(channels) + LANES
    }

    fn pixels<'a>(&self, group: &Group, values: &'a [f32]) -> Rows<'a> {
        Rows::packed(values, group.images() * self.shape.pixels(), self.shape.channels)
    }

    fn channels<'a>(&self, group: &Group<'a>, scratch: &'a NormScratch) -> Channels<'a> {
        let (means, biases) = (&scratch.statistics.means, group.tables[self.table].row(0));
        Channels { means, factors: &scratch.factors, biases, gate: self.gate }
    }
}

impl Operation for Norm {
    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        let (x, channels) = (self.pixels(group, input), self.shape.channels);
        let NormScratch { statistics: Statistics { means, variances }, factors } =
            &mut scratch.norm;
        means.resize(padded(channels), 0.0);
        variances.resize(padded(channels), 0.0);
        match group.statistics {
            Some(stored) => {
                means[..channels].copy_from_slice(&stored[self.index].means);
                variances[..channels].copy_from_slice(&stored[self.index].variances);
            }
            None => vectorised!(simd => moments(simd, x, means, variances)),
        }
        factors.clear();
        factors.extend(variances.iter().map(|variance| (variance + EPSILON).sqrt().recip()));
        vectorised!(simd => normalise(simd, x, self.channels(group, &scratch.norm), out));
    }

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward) {
        let gradient = &mut pass.sums[self.gradient_at..][..Self::width(self.shape.channels)];
        if pass.fresh {
            gradient.fill(0.0);
        }
        let forward = (self.pixels(group, pass.input), self.channels(group, &scratch.norm));
        let (are_fixed, out) = (group.statistics.is_some(), pass.lower_error);
        vectorised!(simd => normalise_back(simd, forward, are_fixed, pass.error, gradient, out));
    }
}
