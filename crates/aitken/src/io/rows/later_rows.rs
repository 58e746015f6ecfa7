//! What the first rows of a sorted table cannot show: that its labels are amounts, or that what looks
//! like an identifier comes again. Rows from all over its files settle both.

use hashbrown::HashSet;

use super::chunk::Chunk;
use super::reader::RowReader;
use crate::io::input::Input;
use crate::io::parcel::{Parcel, Reader};
use crate::learn::linear::inference::ROLE_ROWS;
use crate::learn::linear::inference::task::{Labels, judge};
use crate::learn::linear::sample::RowSample;
use crate::model::options::{Settings, Task};
use crate::model::records::rows::{DIRECT, Row, Rows};
use crate::model::records::schema::{Role, Schema};

/// This many chunks are read. They lie all over a file that can be shuffled.
const CHUNKS: usize = 64;

/// So many numbers of a row are kept to judge its label by.
const NUMBERS: usize = 64;

/// A column is categories if one cell in this many repeats another. At most this many are compared.
const REPEATING: usize = 20;
const COMPARED_CELLS: usize = 1 << 17;

/// Hands `visit` the rows of some chunks. Any fault in them is left to training.
fn probe(inputs: &[Input], schema: &Schema, settings: &Settings, mut visit: impl FnMut(&Rows)) {
    let files = inputs.iter().filter(|input| input.is_repeatable());
    let files: Vec<_> = files.map(|input| input.without_warnings().whole()).collect();
    let mut reader = RowReader::new(&files, schema, true, settings.normalize, Some(0));
    let mut chunk = Chunk::default();
    for _ in 0..CHUNKS {
        if files.is_empty() || !reader.read(&mut chunk).unwrap_or(false) {
            break;
        }
        chunk.parse();
        visit(&chunk.rows);
    }
}

fn has_amounts(inputs: &[Input], schema: &Schema, settings: &Settings) -> bool {
    let mut kept = Vec::new();
    probe(inputs, schema, settings, |rows| {
        let spread = (0..rows.leading_good()).step_by((rows.len() * CHUNKS / ROLE_ROWS).max(1));
        let copy =
            |row: Row| (row.label.to_owned(), row.dense[..row.dense.len().min(NUMBERS)].to_vec());
        kept.extend(spread.map(|at| copy(rows.row(at))));
    });
    let rows =
        kept.iter().map(|(label, dense)| Row { label, tag: "", weight: 1.0, sparse: &[], dense });
    matches!(
        judge(&Rows::default(), &rows.collect::<Vec<_>>()),
        Labels::Fractions | Labels::Ordered
    )
}

/// Whether the values of the column at this place come again.
fn has_repeats(inputs: &[Input], schema: &Schema, settings: &Settings, place: usize) -> bool {
    let mut alone =
        Schema { dense: Vec::new(), origins: Vec::new(), screen: None, ..schema.clone() };
    let features = alone.columns.iter_mut().filter(|column| column.role.is_feature());
    features.for_each(|column| column.role = Role::Ignored);
    alone.columns[place].role = Role::Category;
    let gap = format!("{}=", schema.columns[place].name);
    let (mut seen, mut count) = (HashSet::new(), 0);
    probe(inputs, &alone, settings, |rows| {
        let named = rows.features.iter().filter_map(|own| own.row.checked_sub(DIRECT));
        let present = named.map(|at| at as usize).filter(|&at| rows.name(at) != gap.as_bytes());
        for at in present.take(COMPARED_CELLS - count) {
            seen.insert(rows.hashes[at]);
            count += 1;
        }
    });
    REPEATING * (count - seen.len()) > count
}

/// The settings with which the sample should be taken again, if later rows contradict it.
pub(super) fn corrected(
    sample: &RowSample,
    inputs: &[Input],
    settings: &Settings,
) -> Option<Settings> {
    let (schema, mut corrected) = (&sample.schema, None);
    let is_open = sample.has_sorted_labels && settings.task.is_none() && settings.loss.is_none();
    if is_open && has_amounts(inputs, schema, settings) {
        corrected.get_or_insert_with(|| settings.clone()).task = Some(Task::Regression);
    }
    for (place, column) in schema.columns.iter().enumerate().filter(|own| own.1.may_come_again) {
        if !column.name.contains(',') && has_repeats(inputs, schema, settings, place) {
            let list = &mut corrected.get_or_insert_with(|| settings.clone()).categories;
            *list = Some(
                list.take()
                    .map_or_else(|| column.name.clone(), |old| format!("{old},{}", column.name)),
            );
        }
    }
    corrected
}
