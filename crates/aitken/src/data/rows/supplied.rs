//! Rows that another program supplies. Column j of a matrix is the feature that an array has at j,
//! and that LIBSVM data has at the index j + `first_index`.

use super::cells::{Dialect, Quotes};
use super::chunk::Syntax;
use super::numbers::{self, MAX_VALUE};
use super::parsed::{DIRECT, Rows};
use super::schema::{Column, Role, Schema};
use super::table::Table;
use super::{columns, libsvm};
use crate::data::memory::{Cells, HEAD_EXAMPLES, Records, Values};
use crate::error::{Error, Result, counted};
use crate::options::{RowFormat, Settings};
use crate::params::Feature;

/// The schema of training data that starts with these rows, before any origins.
pub(super) fn schema(records: &Records, settings: &Settings) -> Result<Schema> {
    if settings.row_format.is_some() || settings.header.is_some() || settings.label_column.is_some()
    {
        return Err(Error::usage("--format, --header and --label apply only to files")
            .remedy("leave them out"));
    }
    let (names, cells) = match &records.values {
        Values::Sparse { .. } => return Ok(Schema::new(RowFormat::Libsvm)),
        Values::Dense { shape, .. } => {
            let origins = vec![0.0; shape.iter().product()];
            return Ok(Schema { origins, ..Schema::new(RowFormat::Array) });
        }
        Values::Table(names, cells) => (names, cells),
    };
    let column = |(name, cells): (&String, &Cells)| Column {
        name: name.clone(),
        role: if matches!(cells, Cells::Numbers(_)) { Role::Number } else { Role::Category },
    };
    let mut all: Vec<_> = names.iter().zip(cells).map(column).collect();
    columns::choose(&mut all, settings)?;
    let label = records.labels.as_ref().map_or("label", |labels| &labels.1);
    all.push(Column { name: label.to_owned(), role: Role::Label });
    columns::schema(all, true, b',')
}

/// The rows that a schema is drawn from. They do not depend on where the blocks end.
pub(super) fn head<'a>(syntax: &Syntax, blocks: impl IntoIterator<Item = &'a Records>) -> Rows {
    let mut rows = Rows::default();
    rows.clear(syntax.schema.width());
    for records in blocks {
        convert(syntax, records, HEAD_EXAMPLES - rows.len(), &mut rows);
    }
    rows
}

/// Adds at most `limit` rows. One that does not fit the schema holds its error.
pub(super) fn convert(syntax: &Syntax, records: &Records, limit: usize, rows: &mut Rows) {
    let table = syntax.schema.is_table().then(|| table(syntax, &records.values));
    let (table, mut misfit) = match table.transpose() {
        Ok(table) => (table, None),
        Err(error) => (None, Some(error)),
    };
    for row in 0..records.len().min(limit) {
        rows.begin(row);
        let error =
            misfit.take().or_else(|| fill(syntax, table.as_ref(), records, row, rows).err());
        rows.end(error);
    }
}

fn table(syntax: &Syntax, values: &Values) -> Result<Table> {
    let dialect = Dialect { delimiter: b',', quotes: Quotes::Quote, columns: 0 };
    let table = Table::new(&syntax.schema, dialect);
    match values {
        Values::Table(names, _) => table.supplied(syntax, Some(names), names.len()),
        Values::Dense { shape, .. } => table.supplied(syntax, None, shape.iter().product()),
        Values::Sparse { .. } => Err(syntax.schema.mismatch("a sparse matrix")),
    }
}

fn fill(
    syntax: &Syntax,
    table: Option<&Table>,
    records: &Records,
    row: usize,
    rows: &mut Rows,
) -> Result<()> {
    let schema = &syntax.schema;
    syntax.label(&records.label(row), rows)?;
    match (&records.values, table) {
        (Values::Table(_, cells), Some(table)) => {
            cells.iter().enumerate().try_for_each(|(at, cells)| match cells {
                Cells::Numbers(values) => table.take_number(syntax, at, values[row], rows),
                words => table.take_word(syntax, at, &words.spell(row), rows),
            })?
        }
        (Values::Table(..), None) => return Err(schema.mismatch("a table")),
        (Values::Dense { shape, values }, _) => {
            let width = shape.iter().product();
            dense(syntax, table, &values[row * width..][..width], records.first_index, rows)?
        }
        (Values::Sparse { starts, columns, values }, _) => {
            let own = starts[row]..starts[row + 1];
            sparse(syntax, &columns[own.clone()], &values[own], records.first_index, rows)?
        }
    }
    if let Some(weights) = &records.weights {
        rows.head.weight *= numbers::checked_weight(weights[row], || weights[row].to_string())?;
    }
    Ok(())
}

fn all_fit(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() <= MAX_VALUE))
}

fn dense(
    syntax: &Syntax,
    table: Option<&Table>,
    values: &[f64],
    first_index: u32,
    rows: &mut Rows,
) -> Result<()> {
    let schema = &syntax.schema;
    if let Some(table) = table {
        let mut cells = values.iter().enumerate();
        return cells.try_for_each(|(at, &value)| table.take_number(syntax, at, value, rows));
    } else if schema.format == RowFormat::Array && values.len() != schema.width() {
        return Err(schema.mismatch(&format!("an array of {}", counted(values.len(), "column"))));
    } else if schema.format != RowFormat::Array || !all_fit(values) {
        return one_by_one(syntax, (0..).zip(values), first_index, rows);
    }
    for ((out, value), origin) in rows.dense_mut().iter_mut().zip(values).zip(&schema.origins) {
        *out = (value - origin) as f32;
    }
    Ok(())
}

fn sparse(
    syntax: &Syntax,
    columns: &[u32],
    values: &[f64],
    first_index: u32,
    rows: &mut Rows,
) -> Result<()> {
    let usual = |value: &f64| (1e-30..=MAX_VALUE).contains(&value.abs());
    let plain = syntax.schema.format == RowFormat::Libsvm
        && syntax.schema.width() == 0
        && columns.iter().fold(0, |most, &column| most.max(column)) < DIRECT - first_index
        && values.iter().fold(true, |all, value| all & usual(value));
    let pairs = columns.iter().copied().zip(values);
    if !plain {
        return one_by_one(syntax, pairs, first_index, rows);
    }
    let feature = |(column, &value)| Feature { row: column + first_index, value: value as f32 };
    rows.features.extend(pairs.map(feature));
    Ok(())
}

fn one_by_one<'a>(
    syntax: &Syntax,
    pairs: impl Iterator<Item = (u32, &'a f64)>,
    first_index: u32,
    rows: &mut Rows,
) -> Result<()> {
    let schema = &syntax.schema;
    if !matches!(schema.format, RowFormat::Array | RowFormat::Libsvm) {
        return Err(schema.mismatch("a matrix"));
    }
    rows.dense_mut().copy_from_slice(&syntax.absent);
    for (column, &value) in pairs {
        let (at, value) =
            (column as usize, numbers::checked(value, || format!("{value:?} in column {column}"))?);
        match schema.origins.get(at) {
            _ if schema.format == RowFormat::Libsvm => {
                libsvm::put(u64::from(column) + u64::from(first_index), value, syntax, rows)
            }
            Some(origin) => rows.dense_mut()[at] = (value - origin) as f32,
            None => return Err(schema.mismatch(&format!("a matrix with a column {column}"))),
        }
    }
    Ok(())
}
