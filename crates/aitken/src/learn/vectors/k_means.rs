//! Spherical k-means, by Lloyd's method.

use crate::model::resources::clusters::Centres;
use crate::model::resources::vectors::set_length;

/// Few vectors change their cluster after this many rounds.
const ROUNDS: usize = 5;

/// The centres of `count` clusters of some vectors of length 1, one after another. They start from
/// vectors at equal distances in the list, which has at least that many.
pub(super) fn centres(vectors: &[f32], dimensions: usize, count: usize) -> Vec<f32> {
    let starts = vectors.chunks(dimensions).step_by(vectors.len() / dimensions / count);
    let mut centres = Vec::from_iter(starts.take(count).flatten().copied());
    let mut scores = Vec::new();
    for _ in 0..ROUNDS {
        // Each centre counts as a member of its own cluster, so that none is ever empty.
        let old = Centres::new(&centres, dimensions);
        for vector in vectors.chunks(dimensions) {
            let sum = &mut centres[old.nearest(vector, &mut scores) * dimensions..];
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
        }
        centres.chunks_mut(dimensions).for_each(|centre| _ = set_length(centre, 1.0));
    }
    centres
}
