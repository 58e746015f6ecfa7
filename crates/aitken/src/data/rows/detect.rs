//! Tells from the first rows of training data how to read all of it.

use hashbrown::HashMap;

use super::chunk::records;
use super::numbers::{MAX_VALUE, exact};
use super::{DIRECT, Rows, Schema, libsvm, vw};
use crate::data::breaks::Breaks;
use crate::error::{Error, Result};
use crate::options::RowFormat;

/// This many features may take the dense path however few of them a row has.
const FEW_FEATURES: usize = 512;

/// A feature is out of scale if its values are this many times larger or smaller than most.
const DISPARITY: f32 = 30.0;

/// LIBSVM or Vowpal Wabbit's, if most of these lines are in one of them.
pub(super) fn sparse_format(text: &[u8]) -> Result<Option<RowFormat>> {
    let lines =
        records(text, Breaks::Lines).take(1000).map(|line| String::from_utf8_lossy(&text[line]));
    let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
    if lines.first().is_some_and(|line| line.contains('\0')) {
        return Err(Error::data("this is neither text nor an IDX or .npy array").remedy(
            "give text or an array, plain or compressed; save a spreadsheet or Parquet as CSV",
        ));
    }
    let count = |fits: fn(&str) -> bool| lines.iter().filter(|line| fits(line)).count();
    if 2 * count(|line| line.starts_with("{\"") && line.trim_end().ends_with('}')) > lines.len() {
        return Err(Error::data("these are JSON lines").remedy("convert them to CSV"));
    }
    let pairs = count(libsvm::fits);
    let bare = count(|line| exact(line.trim().as_bytes()).is_some());
    Ok(match () {
        _ if 2 * count(vw::fits) > lines.len() => Some(RowFormat::Vw),
        _ if pairs > 0 && 2 * (pairs + bare) > lines.len() => Some(RowFormat::Libsvm),
        _ => None,
    })
}

fn good_rows(rows: &Rows) -> impl Iterator<Item = super::Row<'_>> {
    (0..rows.len()).filter(|&row| rows.heads[row].error.is_none()).map(|row| rows.row(row))
}

fn median<T: Copy + PartialOrd + Default>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// The features of a sparse format that are really the columns of a table of measurements, and so
/// should be centred and scaled one by one.
pub(super) fn dense_features(rows: &Rows) -> Vec<String> {
    let (mut order, mut sizes) = (Vec::new(), HashMap::<Vec<u8>, Vec<f32>>::new());
    for feature in good_rows(rows).flat_map(|row| row.sparse) {
        let name = match feature.row.checked_sub(DIRECT) {
            Some(named) => rows.name(named as usize).to_vec(),
            None => feature.row.to_string().into_bytes(),
        };
        let values = sizes.entry(name).or_insert_with_key(|name| {
            order.push(name.clone());
            Vec::new()
        });
        values.push(feature.value.abs());
    }
    let count = good_rows(rows).count();
    let total: usize = sizes.values().map(Vec::len).sum();
    let once = sizes.values().filter(|values| values.len() == 1).count();
    order.retain(|name| sizes[name].iter().any(|&size| size != 1.0));
    let valued: usize = order.iter().map(|name| sizes[name].len()).sum();
    // Few features that came only once means that few are still to come (Good 1953).
    let narrow = 50 * once <= total && order.len() <= FEW_FEATURES.max(8 * valued / count.max(1));
    if !narrow {
        let usual = median(sizes.values().flatten().copied().collect());
        order.retain(|name| {
            let ratio = || median(sizes[name].clone()) / usual;
            2 * sizes[name].len() > count.max(8)
                && !(1.0 / DISPARITY..=DISPARITY).contains(&ratio())
        });
    }
    order.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

/// The median of each dense feature in the first rows, which were read with origins of zero.
pub(super) fn origins(rows: &Rows, schema: &Schema) -> Vec<f64> {
    let first: Vec<_> = good_rows(rows).take(255).map(|row| row.dense).collect();
    let values = |at: usize| first.iter().map(move |row| row[at]).filter(|value| !value.is_nan());
    // The largest value is a little larger once it is held in 32 bits.
    let origin = |at| f64::from(median(values(at).collect())).clamp(-MAX_VALUE, MAX_VALUE);
    (0..schema.width()).map(origin).collect()
}

/// What the first rows say besides the schema.
#[derive(Default)]
pub(crate) struct FirstRows {
    pub doubts: Vec<String>,
    /// Whether most labels are numbers, and whether those look like measurements and not like classes.
    pub numeric: bool,
    pub continuous: bool,
    pub median: f64,
}

pub(super) fn summarise(rows: &Rows, doubts: Vec<String>) -> FirstRows {
    let number = |row: super::Row| exact(row.label.as_bytes());
    let numbers: Vec<f64> = good_rows(rows).filter_map(number).collect();
    let numeric = 2 * numbers.len() > good_rows(rows).count();
    let mut distinct = numbers.clone();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    let fractions = distinct.iter().filter(|value| value.fract() != 0.0).count();
    FirstRows { doubts, numeric, continuous: numeric && fractions > 10, median: median(numbers) }
}
