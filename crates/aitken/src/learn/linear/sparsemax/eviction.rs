//! Keeps a model within `--max-memory`, by dropping the features that matter least.

use super::step::table;
use crate::learn::eviction::too_small;
use crate::model::error::Result;
use crate::model::linear::model::Linear;
use crate::model::params::{RowId, numbered};
use crate::model::resources::Vectors;

/// A row's memory counts this many times, for the free blocks and for the file that is made of it.
const COPIES: usize = 2;

/// What eviction itself takes for each feature, and what a class takes besides its weights.
const FEATURE_BYTES: usize = 16;
const CLASS_BYTES: usize = 400;

/// The share of the budget that is in use after an eviction.
const KEPT_SHARE: f64 = 0.7;

pub(super) fn footprint(model: &mut Linear) -> usize {
    let names = model.names.vocabulary.footprint(FEATURE_BYTES);
    let vectors = model.schema.vectors.as_ref().map_or(0, Vectors::footprint);
    names + vectors + COPIES * table(model).bytes() + CLASS_BYTES * model.labels().len()
}

/// A feature matters by its largest weight, times the gradient that it has seen.
pub(super) fn evict(model: &mut Linear, budget: usize) -> Result<()> {
    let (mut bytes, fixed) = (footprint(model), model.fixed_rows());
    let (Some(weights), vocabulary) = (&mut model.sparse_weights, &mut model.names.vocabulary)
    else {
        return Ok(());
    };
    let table = &mut weights.rows;
    let worth = |row| {
        let largest = table.weights(row).fold(0.0, |most: f32, own| most.max(own.weight.abs()));
        (largest * table.state(row).sqrt(), row)
    };
    let mut ranked: Vec<_> = (fixed..vocabulary.len() as RowId).map(worth).collect();
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (mut stays, target) = (vec![true; vocabulary.len()], (KEPT_SHARE * budget as f64) as usize);
    let mut weakest = ranked.into_iter();
    while bytes > target {
        let (_, row) = weakest.next().ok_or_else(|| too_small(2 * bytes))?;
        bytes -= vocabulary.footprint_of(row, FEATURE_BYTES) + COPIES * table.bytes_of(row);
        stays[row as usize] = false;
    }
    drop(weakest);
    let numbers = numbered(&stays);
    table.retain(&numbers);
    vocabulary.retain(&numbers);
    model.names.renumber(&numbers);
    Ok(())
}
