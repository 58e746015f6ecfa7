//! Keeps the features within `--max-memory`, by dropping those of the tail that matter least.

use super::summary::{IN_TAIL, Summary};
use crate::learn::eviction::too_small;
use crate::model::error::Result;
use crate::model::linear::example::row_width;
use crate::model::linear::model::Linear;
use crate::model::params::{NO_ROW, numbered};

/// The share of the features' memory that is in use after an eviction.
const KEPT: f64 = 0.7;

/// The memory of a feature besides its name: its part of the summary, twice more while that is
/// saved, and its row in the model.
fn bytes_of_feature(model: &Linear, summary: &Summary) -> usize {
    3 * (24 * summary.outputs + 28) + 4 * row_width(model.labels().len()) + 64
}

pub(super) fn feature_bytes(model: &Linear, summary: &Summary) -> usize {
    let (each, names) = (bytes_of_feature(model, summary), &model.names);
    names.vocabulary.footprint(each) + each * summary.dense()
}

/// Drops features until they take well under `limit` bytes. A feature matters by how much the loss
/// would rise without its weights. Returns the features' new numbers.
pub(super) fn evict(model: &mut Linear, summary: &mut Summary, limit: usize) -> Result<Vec<u32>> {
    let (first, each) = (summary.dense() - 1, bytes_of_feature(model, summary));
    let worth = |feature: usize| match summary.places[feature] {
        IN_TAIL => {
            let span = summary.span(feature as u32);
            span.map(|at| summary.diagonal[at] * summary.weights[at].powi(2)).sum::<f64>()
        }
        _ => f64::INFINITY,
    };
    let mut ranked: Vec<_> = (0..).zip((first..summary.features()).map(worth)).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    let (mut stays, mut used) = (vec![false; ranked.len()], each * summary.dense());
    for (row, worth) in ranked {
        used += model.names.vocabulary.footprint_of(row, each);
        stays[row as usize] = worth == f64::INFINITY || used as f64 <= KEPT * limit as f64;
    }
    let numbers = numbered(&stays);
    model.names.vocabulary.retain(&numbers);
    model.names.renumber(&numbers);
    let sparse =
        numbers.iter().map(|&row| if row == NO_ROW { IN_TAIL } else { first as u32 + row });
    let features: Vec<u32> = (0..first as u32).chain(sparse).collect();
    summary.renumber_features(&features, first + model.names.vocabulary.len(), first + 1);
    match feature_bytes(model, summary) {
        bytes if bytes > limit => Err(too_small(5 * bytes)),
        _ => Ok(features),
    }
}
