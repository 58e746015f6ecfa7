//! A net's tables of weights, and their bytes in a file.

use super::norm::Statistics;
use super::plan::{Plan, Table};
use super::spec::Item;
use crate::model::params::{Params, RowId};
use crate::model::state_stream::MAX_COUNT;

/// A table of one row takes memory in chunks of this size. The usual ones would each fill a huge page.
const SINGLE_ROW_CHUNK: usize = 1 << 12;

pub(crate) fn empty(plan: &Plan) -> Vec<Params> {
    let empty = |table: &Table| {
        let mut params = Params::new(table.width);
        if !matches!(table.item, Item::Dense(_) | Item::Output) {
            params.limit_chunks(SINGLE_ROW_CHUNK);
        }
        params
    };
    plan.tables.iter().map(empty).collect()
}

/// Overwrites `copies` with the weights that would be saved now.
pub(crate) fn copy_averages(plan: &Plan, tables: &[Params], copies: &mut Vec<Params>) {
    if copies.is_empty() {
        *copies = empty(plan);
    }
    for ((table, params), copy) in plan.tables.iter().zip(tables).zip(copies) {
        for row in 0..table.rows as RowId {
            let slot = copy.claim(row);
            copy.row_mut(slot).weights.copy_from_slice(params.averaged_row(row));
        }
    }
}

/// A copy for a compact model. Each table's weights become multiples of a power of two that is
/// from a 16th to an 8th of their root mean square, so the smallest become 0. Biases stay.
pub(crate) fn rounded(plan: &Plan, tables: &[Params]) -> Vec<Params> {
    let mut copies = empty(plan);
    for ((table, params), copy) in plan.tables.iter().zip(tables).zip(&mut copies) {
        let rows = 0..table.rows as RowId;
        let weights = rows.clone().flat_map(|row| &params.row(row)[..table.weights]);
        let squares: f64 = weights.map(|&weight| f64::from(weight).powi(2)).sum();
        let size = (squares / (table.rows * table.weights) as f64).sqrt().max(1e-30);
        let step = (size / 8.0).log2().floor().exp2() as f32;
        for row in rows {
            let slot = copy.claim(row);
            let to = copy.row_mut(slot);
            to.weights.copy_from_slice(params.row(row));
            to.weights[..table.weights]
                .iter_mut()
                .for_each(|w| *w = (*w / step).round() * step + 0.0);
            *to.updates = params.updates(row);
        }
    }
    copies
}

/// The weights as bytes. `None` if a weight is not finite.
pub(crate) fn pack(plan: &Plan, tables: &[Params]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4 * plan.weights());
    for (table, params) in plan.tables.iter().zip(tables) {
        for weight in (0..table.rows).flat_map(|row| &params.row(row as RowId)[..table.used()]) {
            bytes.extend(weight.is_finite().then(|| weight.to_le_bytes())?);
        }
    }
    Some(bytes)
}

/// Reverses [`pack`], and sets each table's update count. `None` if the data does not fit the plan.
pub(crate) fn unpack(plan: &Plan, bytes: &[u8], updates: &[u64]) -> Option<Vec<Params>> {
    let mut values = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let fits = bytes.len() == 4 * plan.weights()
        && values.clone().all(f32::is_finite)
        && updates.len() == plan.tables.len()
        && updates.iter().all(|&count| count < MAX_COUNT);
    let mut tables = fits.then(|| empty(plan))?;
    for ((table, params), &updates) in plan.tables.iter().zip(&mut tables).zip(updates) {
        for row in 0..table.rows {
            let slot = params.claim(row as RowId);
            let row = params.row_mut(slot);
            row.weights[..table.used()].fill_with(|| values.next().unwrap_or(0.0));
            *row.updates = updates;
        }
    }
    Some(tables)
}

/// Each normalisation's means and then its variances, as bytes. `None` if one is out of range.
pub(crate) fn pack_statistics(all: &[Statistics]) -> Option<Vec<u8>> {
    let values = all.iter().flat_map(|own| own.means.iter().chain(&own.variances));
    all.iter()
        .all(Statistics::is_valid)
        .then(|| values.flat_map(|value| value.to_le_bytes()).collect())
}

/// Reverses [`pack_statistics`]. `None` if the data does not fit the plan.
pub(crate) fn unpack_statistics(plan: &Plan, bytes: &[u8]) -> Option<Vec<Statistics>> {
    let mut values = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let mut take = |count| values.by_ref().take(count).collect();
    let own = |channels| Statistics { means: take(channels), variances: take(channels) };
    let all: Vec<_> = plan.normalised_channels().map(own).collect();
    let fits = bytes.len() == 8 * plan.normalised_channels().sum::<usize>();
    (fits && all.iter().all(Statistics::is_valid)).then_some(all)
}
