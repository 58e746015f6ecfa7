//! Converts rows given in memory. Column j of a matrix is the feature that an array has at j,
//! and that LIBSVM data has at the index j + `first_index`.

use hashbrown::HashMap;

use super::block::{Fields, Records, Value, Values};
use super::cells::{ColumnUse, take_plain_text};
use super::names::Matched;
use super::namespaces::{Crossing, cross};
use super::numbers::{self, MAX_VALUE};
use super::rows::{DIRECT, NamePart, Rows};
use super::schema::{Role, Schema};
use super::syntax::{Syntax, put_indexed, put_named};
use crate::model::error::{Error, Result, counted};
use crate::model::options::RowFormat;
use crate::model::params::Feature;

/// Converts rows in memory for one schema.
pub(crate) struct RowConverter {
    pub syntax: Syntax,
    /// A table's columns, with the label's last, and the index of each by name.
    columns: Vec<ColumnUse>,
    places: HashMap<String, usize>,
}

impl RowConverter {
    pub fn new(schema: &Schema, labelled: bool, normalize: bool) -> Self {
        let mut columns = ColumnUse::all(schema);
        columns.sort_by_key(|column| column.role == Role::Label);
        let places =
            columns.iter().zip(0..).map(|(column, at)| (column.name.clone(), at)).collect();
        Self { syntax: Syntax::new(schema.clone(), labelled, normalize), columns, places }
    }

    /// The columns of the schema's table.
    pub fn columns(&self) -> &[ColumnUse] {
        &self.columns
    }

    /// Whether a column has exactly this name.
    pub fn has_column(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    /// Adds at most `limit` rows. One that does not fit the schema holds its error.
    /// `before` rows of the same data came before these.
    pub fn convert(&self, records: &Records, limit: usize, before: u64, rows: &mut Rows) {
        let columns = self.columns_of(records);
        for row in 0..records.len().min(limit) {
            rows.begin(row);
            let columns = columns.as_ref().map_err(Error::clone);
            let filled =
                columns.and_then(|columns| self.fill(columns.as_ref(), records, row, rows));
            self.syntax.end_row(rows, filled.err(), || before + row as u64);
        }
    }

    /// The schema's columns that these records have to fill.
    fn wanted(&self, records: &Records) -> &[ColumnUse] {
        let has_label_column = self.syntax.labelled && records.labels.is_none();
        &self.columns[..self.columns.len().saturating_sub(usize::from(!has_label_column))]
    }

    /// The use of each column, if the schema is a table's and the values have columns.
    pub fn columns_of(&self, records: &Records) -> Result<Option<Matched>> {
        let schema = &self.syntax.schema;
        let is_needed = |column: &ColumnUse| column.role.is_feature() || column.role == Role::Label;
        let count = match &records.values {
            _ if !schema.is_table() => return Ok(None),
            Values::Fields(_) => return Ok(None),
            Values::Texts(_) => {
                let features = self.columns.iter().filter(|column| column.role.is_feature());
                let matched = schema
                    .reads_plain_text()
                    .then(|| Matched::in_order(features.cloned().collect()));
                return matched.map(Some).ok_or_else(|| schema.mismatch("plain text"));
            }
            Values::Sparse { .. } => return Err(schema.mismatch("a sparse matrix")),
            Values::Table(names, _) if schema.header => {
                let found = Matched::by_name(self.wanted(records), names, is_needed)?;
                return found.map(Some).ok_or_else(|| schema.mismatch("a table of other columns"));
            }
            Values::Table(names, _) => names.len(),
            Values::Dense { shape, .. } => shape.iter().product(),
        };
        // Without names, the columns come in order, with or without those that are not needed.
        let mut columns = ColumnUse::all(schema);
        let has_label_column =
            records.labels.is_none() && (self.syntax.labelled || count == columns.len());
        columns.retain(|column| column.role != Role::Label || has_label_column);
        if count != columns.len() {
            columns.retain(is_needed);
        }
        if count != columns.len() {
            return Err(schema.mismatch(&format!("data of {}", counted(count, "column"))));
        }
        Ok(Some(Matched::in_order(columns)))
    }

    fn fill(
        &self,
        columns: Option<&Matched>,
        records: &Records,
        row: usize,
        rows: &mut Rows,
    ) -> Result<()> {
        let syntax = &self.syntax;
        if syntax.labelled && (records.labels.is_some() || !syntax.schema.is_table()) {
            syntax.label(&records.label(row), rows)?;
        }
        match (&records.values, columns) {
            (Values::Table(_, all), Some(columns)) => {
                for (column, cells) in columns.uses.iter().zip(all) {
                    column.take(syntax, cells.value(row), rows)?;
                }
                columns.take_absent(syntax, rows)?;
            }
            (Values::Texts(cells), Some(text)) => {
                text.uses[0].take(syntax, cells.value(row), rows)?
            }
            (Values::Texts(cells), None) if syntax.schema.format == RowFormat::Fasttext => {
                take_plain_text(syntax, &syntax.composed(&cells.spell(row)), rows)
            }
            (Values::Texts(_), None) => return Err(syntax.schema.mismatch("plain text")),
            (Values::Table(..), None) => return Err(syntax.schema.mismatch("a table")),
            (Values::Dense { shape, values }, _) => {
                let width = shape.iter().product();
                let columns = columns.map(|matched| &matched.uses[..]);
                dense(syntax, columns, &values[row * width..][..width], records.first_index, rows)?
            }
            (Values::Sparse { starts, columns, values }, _) => {
                let own = starts[row]..starts[row + 1];
                sparse(syntax, &columns[own.clone()], &values[own], records.first_index, rows)?
            }
            (Values::Fields(all), _) => self.fields(self.wanted(records), &all[row], rows)?,
        }
        if let Some(weights) = &records.weights {
            rows.head.weight *= numbers::checked_weight(weights[row], || weights[row].to_string())?;
        }
        Ok(())
    }

    fn has_ignored_parent(&self, name: &str) -> bool {
        let mut parents =
            name.match_indices('.').filter_map(|(end, _)| self.places.get(&name[..end]));
        parents.any(|&at| self.columns[at].role == Role::Ignored)
    }

    /// A field that is a column of the schema is read as its cell, and a column that the row lacks
    /// is missing. Any other field is a sparse feature: `name` for a number, and else `name=text`.
    fn fields(&self, columns: &[ColumnUse], fields: &Fields, rows: &mut Rows) -> Result<()> {
        let (syntax, schema) = (&self.syntax, &self.syntax.schema);
        if schema.format == RowFormat::Fasttext
            && let Some((_, Value::Text(text))) = fields.iter().find(|field| field.0 == "text")
        {
            take_plain_text(syntax, &syntax.composed(text), rows);
            return Ok(());
        } else if matches!(
            schema.format,
            RowFormat::Array | RowFormat::Libsvm | RowFormat::Fasttext
        ) {
            return Err(schema.mismatch("a row of named features"));
        }
        rows.dense_mut().copy_from_slice(&syntax.absent);
        let mut cells = vec![Value::Number(f64::NAN); columns.len()];
        let mut crossing = Crossing::default();
        let mut put = |name: &[NamePart], value: f64, rows: &mut Rows| {
            if !schema.crosses.is_empty() {
                crossing.push_in_namespace(name, value);
            }
            put_named(syntax, name, value, rows)
        };
        for (name, value) in fields.iter() {
            let name = syntax.composed(name);
            match (self.places.get(&*name), value) {
                (Some(&at), _) if at < cells.len() => cells[at] = value,
                (Some(_), _) => {}
                (None, _) if self.has_ignored_parent(&name) => {}
                (None, Value::Number(number) | Value::Time(number)) if number.is_nan() => {}
                (None, Value::Number(number) | Value::Time(number)) => {
                    put(&[NamePart::of(name.as_bytes())], number, rows)?
                }
                (None, Value::Text(text)) => {
                    let text = syntax.composed(text);
                    let parts = [name.as_bytes(), b"=", text.as_bytes()].map(NamePart::of);
                    put(&parts, 1.0, rows)?;
                }
            }
        }
        cross(syntax, &crossing, rows)?;
        columns.iter().zip(cells).try_for_each(|(column, cell)| column.take(syntax, cell, rows))
    }
}

fn all_fit(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() <= MAX_VALUE))
}

fn dense(
    syntax: &Syntax,
    columns: Option<&[ColumnUse]>,
    values: &[f64],
    first_index: u32,
    rows: &mut Rows,
) -> Result<()> {
    let schema = &syntax.schema;
    if let Some(columns) = columns {
        let mut cells = columns.iter().zip(values);
        return cells
            .try_for_each(|(column, &value)| column.take(syntax, Value::Number(value), rows));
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
        if schema.allows_nan && value.is_nan() && schema.format == RowFormat::Array {
            rows.dense_mut().get_mut(column as usize).into_iter().for_each(|out| *out = f32::NAN);
            continue;
        }
        let (at, value) =
            (column as usize, numbers::checked(value, || format!("{value:?} in column {column}"))?);
        match schema.origins.get(at) {
            _ if schema.format == RowFormat::Libsvm => {
                put_indexed(u64::from(column) + u64::from(first_index), value, syntax, rows)
            }
            Some(origin) => rows.dense_mut()[at] = (value - origin) as f32,
            None => return Err(schema.mismatch(&format!("a matrix with a column {column}"))),
        }
    }
    Ok(())
}
