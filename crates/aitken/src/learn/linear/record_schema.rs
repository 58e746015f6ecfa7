//! The format and the columns of typed records, which come from a program, Parquet or JSON lines.

use hashbrown::HashMap;

use super::inference::{ColumnSample, ROLE_ROWS, TableSample, role_rows};
use super::roles::{role_options, table_schema};
use crate::model::error::{Error, Result};
use crate::model::options::{RowFormat, Settings};
use crate::model::records::block::{Cells, Fields, Records, Value, Values};
use crate::model::records::schema::{Column, Role, Schema};
use crate::model::records::syntax::Syntax;

/// Named fields are a table if those that nearly every row has make up this share of all. In
/// documents they are a few common words.
const TABLE_SHARE: f64 = 0.125;
const NEARLY_ALL: f64 = 0.9;

/// A file's fields are all columns, however rare, if they are at most this many.
const FEW_FIELDS: usize = 1024;

/// How many rows the roles are inferred from, if these are the first records of a table.
pub(crate) fn sample_rows(first: &Records) -> Option<usize> {
    match &first.values {
        Values::Table(names, _) => {
            Some(role_rows(names.len().saturating_sub(usize::from(first.labels.is_none()))))
        }
        Values::Fields(_) => Some(ROLE_ROWS),
        Values::Dense { .. } | Values::Sparse { .. } => None,
    }
}

/// The schema of the first `count` rows of at least one block, with no origins or screen yet.
pub(super) fn schema_of(
    blocks: &[&Records],
    count: usize,
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<Schema> {
    let first = blocks[0];
    let has_file_options = settings.row_format.is_some()
        || settings.header.is_some()
        || settings.label_column.is_some();
    if has_file_options && first.labels.is_some() {
        return Err(Error::usage("--format, --header and --label apply only to files")
            .remedy("leave them out"));
    }
    let table = Table { blocks, count, settings };
    match &first.values {
        Values::Sparse { .. } => Ok(Schema::new(RowFormat::Libsvm)),
        Values::Dense { shape, .. } => Ok(Schema {
            origins: vec![0.0; shape.iter().product()],
            ..Schema::new(RowFormat::Array)
        }),
        Values::Table(names, _) => {
            let column = |at: usize| {
                table.gather(|records| match &records.values {
                    Values::Table(_, all) => all.get(at),
                    _ => None,
                })
            };
            table.schema(names.iter().map(|name| &**name), &column, warnings)
        }
        Values::Fields(_) if settings.cross.is_some() => {
            Err(Error::usage("--cross applies only to Vowpal Wabbit text").remedy("leave it out"))
        }
        Values::Fields(_) => {
            let rows = blocks.iter().flat_map(|records| match &records.values {
                Values::Fields(rows) => &rows[..],
                _ => &[],
            });
            let rows: Vec<_> = rows.take(count).collect();
            let Some(names) = field_names(&rows, first.labels.is_none(), settings) else {
                return Ok(Schema::new(RowFormat::Vw));
            };
            let features = names.len().saturating_sub(usize::from(first.labels.is_none()));
            let table = Table { count: count.min(role_rows(features)), ..table };
            let columns = field_columns(&rows[..rows.len().min(table.count)], &names);
            let column =
                |at: usize| ColumnSample { values: columns[at].clone(), ..Default::default() };
            table.schema(names.iter().copied(), &column, warnings)
        }
    }
}

/// The first `count` rows of a table.
struct Table<'a> {
    blocks: &'a [&'a Records],
    count: usize,
    settings: &'a Settings,
}

impl<'a> Table<'a> {
    /// The first cells of the column that `cells` finds in each block.
    fn gather(&self, cells: impl Fn(&'a Records) -> Option<&'a Cells>) -> ColumnSample<'a> {
        let parts =
            || self.blocks.iter().filter_map(|records| Some((cells(records)?, records.len())));
        let values = parts().flat_map(|(cells, rows)| (0..rows).map(|row| cells.value(row)));
        ColumnSample {
            values: values.take(self.count).collect(),
            is_categorical: parts()
                .next()
                .is_some_and(|part| matches!(part.0, Cells::Categories(..))),
            ..ColumnSample::default()
        }
    }

    fn schema<'b>(
        &self,
        names: impl Iterator<Item = &'a str>,
        column: &'b dyn Fn(usize) -> ColumnSample<'b>,
        warnings: &mut Vec<String>,
    ) -> Result<Schema>
    where
        'a: 'b,
    {
        let syntax = Syntax::new(Schema::new(RowFormat::Vw), false, self.settings.normalize);
        let given = self.blocks[0].labels.as_ref();
        let sample = TableSample {
            columns: names.map(|name| Column::new(&syntax.composed(name), Role::Mixed)).collect(),
            column,
            labels: given.map(|_| self.gather(|records| Some(&records.labels.as_ref()?.0))),
            is_whole: self.blocks.iter().map(|records| records.len()).sum::<usize>() < self.count,
        };
        let mut columns = sample.infer(self.settings, warnings)?;
        if let Some((_, name)) = given {
            let mut name = name.to_string();
            while columns.iter().any(|column| column.name == name) {
                name.push('_');
            }
            columns.push(Column::new(&name, Role::Label));
        }
        table_schema(columns, true, b',')
    }
}

/// The fields that are columns, in the order seen, if the rows are like a table's. Those of a file are.
fn field_names<'a>(
    rows: &[&'a Fields],
    is_file: bool,
    settings: &Settings,
) -> Option<Vec<&'a str>> {
    let (mut counts, mut names) = (HashMap::<&str, usize>::new(), Vec::new());
    for (name, _) in rows.iter().flat_map(|row| row.iter()) {
        let count = counts.entry(name).or_default();
        names.extend((*count == 0).then_some(name));
        *count += 1;
    }
    let presences = || counts.values().map(|&count| count as f64);
    let common: f64 = presences().filter(|&own| own >= NEARLY_ALL * rows.len() as f64).sum();
    let is_table = common > 0.0 && common >= TABLE_SHARE * presences().sum::<f64>();
    // Many programs leave a null out of their JSON lines.
    let are_all_columns = is_file && names.len() <= FEW_FIELDS;
    names.retain(|name| are_all_columns || 2 * counts[name] > rows.len());
    (is_table || is_file || role_options(settings).next().is_some()).then_some(names)
}

/// The values of each named field, with a missing one where a row lacks it.
fn field_columns<'a>(rows: &[&'a Fields], names: &[&str]) -> Vec<Vec<Value<'a>>> {
    let places: HashMap<_, usize> = names.iter().copied().zip(0..).collect();
    let mut columns = vec![vec![Value::Number(f64::NAN); rows.len()]; names.len()];
    for (row, fields) in rows.iter().enumerate() {
        for (name, value) in fields.iter() {
            places.get(name).into_iter().for_each(|&at| columns[at][row] = value);
        }
    }
    columns
}
