//! The filters of a `whiten` layer.
//!
//! They start as the lowest frequencies of the discrete cosine transform, over the window and over
//! the channels. For photographs those are close to the principal components. Gram–Schmidt under
//! the patches' second moments then makes their outputs uncorrelated, with a variance of 1. Unlike
//! eigenvectors, the result changes smoothly as images come, so the net can learn meanwhile.

use std::f64::consts::PI;

use super::mini_batch::MiniBatch;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::spec::Item;
use crate::model::params::Params;
use crate::model::records::shape::Shape;
use crate::model::state_stream::StateStream;

/// The filters are fixed after this many images, each of which gives at most so many patches.
const SETTLED: usize = 512;
const PATCHES_EACH: usize = 48;

/// Differences between colours have less fine detail than brightness has, so their frequencies
/// count as this much higher.
const COLOUR_COST: f64 = 2.5;

/// This is added to each variance, so that a component that hardly varies is not blown up.
const RIDGE: f64 = 5e-4;

pub(crate) struct Whitening {
    input: Shape,
    window: Shape,
    /// Half the layer's maps. A window with fewer values leaves the last filters at zero.
    filters: usize,
    /// The cosine filters, and the sums over the patches of each product of two of their outputs.
    basis: Vec<Vec<f64>>,
    sums: Vec<f64>,
    patches: usize,
    images: usize,
}

impl Whitening {
    /// The state of the plan's whitening layer, if it has one. That of a trained net is settled.
    pub fn of(plan: &Plan, is_trained: bool) -> Option<Self> {
        let Item::Whiten { maps, window } = plan.tables[0].item else { return None };
        let window = Shape::new(window.size, plan.input.channels);
        let basis = cosines(window, maps / 2);
        let (sums, images) = (vec![0.0; basis.len().pow(2)], if is_trained { SETTLED } else { 0 });
        Some(Self { input: plan.input, window, filters: maps / 2, basis, sums, patches: 0, images })
    }

    /// Fits the layer's `table` to one more batch, unless it has settled.
    pub fn see(&mut self, batch: &MiniBatch, table: &mut Params) {
        if self.images >= SETTLED {
            return;
        }
        let images = batch.pixels.chunks(self.input.values()).take(batch.len());
        images.take(SETTLED - self.images).for_each(|image| self.add_patches(image));
        let slot = table.claim(0);
        let weights = table.row_mut(slot).weights;
        for (map, filter) in self.whitened().iter().enumerate() {
            for (row, &value) in weights.chunks_mut(2 * self.filters).zip(filter) {
                (row[map], row[self.filters + map]) = (value as f32, -value as f32);
            }
        }
    }

    fn add_patches(&mut self, image: &[f32]) {
        let Self { input, window, .. } = *self;
        let [down, across] =
            [0, 1].map(|axis| input.sides()[axis].saturating_sub(window.sides()[axis]) + 1);
        for _ in 0..PATCHES_EACH.min(down * across) {
            // Multiples of the golden ratio spread evenly over the places.
            let share = (self.patches as f64 * 0.618_033_988_749_895).fract();
            let place = (share * (down * across) as f64) as usize;
            let value = |tap: usize| {
                let (pixel, channel) = (tap / window.channels, tap % window.channels);
                let (y, x) =
                    (place / across + pixel / window.width, place % across + pixel % window.width);
                let is_inside = y < input.height && x < input.width;
                if is_inside {
                    image[(y * input.width + x) * input.channels + channel].into()
                } else {
                    0.0
                }
            };
            let patch: Vec<f64> = (0..window.values()).map(value).collect();
            let outputs: Vec<f64> = self.basis.iter().map(|filter| dot(filter, &patch)).collect();
            for (sums, first) in self.sums.chunks_mut(outputs.len()).zip(&outputs) {
                sums.iter_mut().zip(&outputs).for_each(|(sum, second)| *sum += first * second);
            }
            self.patches += 1;
        }
        self.images += 1;
    }

    /// L⁻¹ times the basis, where L Lᵀ is the matrix of second moments.
    fn whitened(&self) -> Vec<Vec<f64>> {
        let count = self.basis.len();
        let (mut lower, mut filters) = (Vec::<Vec<f64>>::new(), Vec::<Vec<f64>>::new());
        for (i, mut filter) in self.basis.iter().cloned().enumerate() {
            let moment = |j: usize| self.sums[i * count + j] / self.patches as f64;
            let mut row = Vec::new();
            for j in 0..i {
                row.push((moment(j) - dot(&row, &lower[j])) / lower[j][j]);
                filter
                    .iter_mut()
                    .zip(&filters[j])
                    .for_each(|(own, earlier)| *own -= row[j] * earlier);
            }
            row.push(((moment(i) - dot(&row, &row)).max(0.0) + RIDGE).sqrt());
            filter.iter_mut().for_each(|value| *value /= row[i]);
            lower.push(row);
            filters.push(filter);
        }
        filters
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.finite(&mut self.sums);
        stream.number(&mut self.patches);
        stream.number(&mut self.images);
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// At most `count` cosine filters of length 1, from the lowest frequency up.
fn cosines(window: Shape, count: usize) -> Vec<Vec<f64>> {
    let sizes = [window.height, window.width, window.channels];
    let place = |tap: usize| [tap / sizes[2] / sizes[1], tap / sizes[2] % sizes[1], tap % sizes[2]];
    let cost = |&[down, across, colour]: &[usize; 3]| {
        (down as f64).hypot(across as f64) * if colour == 0 { 1.0 } else { COLOUR_COST }
    };
    let mut frequencies: Vec<_> = (0..window.values()).map(place).collect();
    frequencies.sort_by(|a, b| cost(a).total_cmp(&cost(b)).then(a[2].cmp(&b[2])));
    let filter = |frequency: &[usize; 3]| {
        let along = |at: [usize; 3], axis: usize| {
            let (frequency, size) = (frequency[axis] as f64, sizes[axis] as f64);
            let gain = if frequency == 0.0 { 1.0 } else { 2.0 };
            (gain / size).sqrt() * (PI * frequency * (at[axis] as f64 + 0.5) / size).cos()
        };
        (0..window.values())
            .map(|tap| (0..3).map(|axis| along(place(tap), axis)).product())
            .collect()
    };
    frequencies.iter().take(count).map(filter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cnn::spec::Spec;
    use crate::model::cnn::weights;
    use crate::testing::Random;

    #[test]
    fn the_outputs_are_uncorrelated_with_a_variance_of_one_and_come_in_both_signs() {
        let (shape, random) = (Shape::new([2, 2], 3), &mut Random::new(1));
        let plan = Plan::new(&Spec::parse("whiten 16 2").unwrap(), shape, 2).unwrap();
        // Each image is one patch, whose values are a random walk.
        let mut batch = MiniBatch { labels: vec![0; SETTLED], ..MiniBatch::default() };
        for at in 0..SETTLED * shape.values() {
            let last = if at % shape.values() == 0 { 0.0 } else { batch.pixels[at - 1] };
            batch.pixels.push(last + 3.0 * random.signed());
        }
        let mut tables = weights::empty(&plan);
        Whitening::of(&plan, false).unwrap().see(&batch, &mut tables[0]);
        let output = |image: &[f32], map: usize| -> f32 {
            image.iter().zip(tables[0].row(0).chunks(16)).map(|(x, row)| x * row[map]).sum()
        };
        for (i, j) in (0..8).flat_map(|i| (0..16).map(move |j| (i, j))) {
            let images = batch.pixels.chunks(shape.values());
            let sum: f32 = images.map(|image| output(image, i) * output(image, j)).sum();
            let expected = f32::from(j == i) - f32::from(j == i + 8);
            assert!((sum / SETTLED as f32 - expected).abs() < 0.01, "{i} {j} {sum}");
        }
    }
}
