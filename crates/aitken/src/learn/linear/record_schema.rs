//! The format and the columns of typed records, which come from a program, Parquet or JSON lines.

use hashbrown::HashMap;

use super::inference::{ColumnSample, ROLE_ROWS, TableSample, role_rows};
use super::roles::{is_part, named, role_options, table_schema};
use crate::model::error::{Error, Result, quoted};
use crate::model::options::{RowFormat, Settings};
use crate::model::records::block::{Cells, Fields, Records, Value, Values};
use crate::model::records::notation::Notation;
use crate::model::records::schema::{Column, Role, Schema, Spelling};
use crate::model::records::syntax::Syntax;

/// Named fields are a table if those that nearly every row has make up this share of all. In
/// documents they are a few common words.
const TABLE_SHARE: f64 = 0.125;
const NEARLY_ALL: f64 = 0.9;

/// A file's fields are all columns, however rare, if they are at most this many.
const FEW_FIELDS: usize = 1024;

/// How the first records of some data are studied.
#[derive(Clone, Copy)]
pub(crate) struct Study {
    /// The most rows to look at. If there are fewer, they are all of the data.
    pub rows: usize,
    pub spelling: Spelling,
}

/// How many rows the roles are inferred from, if these are the first records of a table.
pub(crate) fn sample_rows(first: &Records) -> Option<usize> {
    match &first.values {
        Values::Table(names, _) => {
            Some(role_rows(names.len().saturating_sub(usize::from(first.labels.is_none()))))
        }
        Values::Fields(_) => Some(ROLE_ROWS),
        Values::Texts(_) => Some(ROLE_ROWS),
        Values::Dense { .. } | Values::Sparse { .. } => None,
    }
}

/// The schema of the first rows of at least one block, with no origins or screen yet.
pub(super) fn schema_of(
    blocks: &[&Records],
    Study { rows: count, spelling }: Study,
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
    let table = Table { blocks, count, spelling, settings };
    match &first.values {
        Values::Texts(_) => Ok(Schema::new(RowFormat::Fasttext)),
        Values::Sparse { .. } => Ok(Schema::new(RowFormat::Libsvm)),
        Values::Dense { shape, .. } => Ok(Schema {
            origins: vec![0.0; shape.iter().product()],
            allows_nan: settings.nonlinear,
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
        Values::Fields(_) => {
            let rows = blocks.iter().flat_map(|records| match &records.values {
                Values::Fields(rows) => &rows[..],
                _ => &[],
            });
            let rows: Vec<_> = rows.take(count).collect();
            let Some(names) = field_names(&rows, first.labels.is_none(), settings) else {
                if settings.cross.is_some() {
                    return Err(Error::usage(
                        "--cross needs columns, and these rows share few keys",
                    )
                    .remedy("give every row the same keys, or leave it out"));
                }
                return Ok(Schema::new(RowFormat::Vw));
            };
            if names.len() < 2 && first.labels.is_none() {
                return Err(Error::data("the first lines have fewer than two keys")
                    .remedy("give each line its label and at least one feature"));
            }
            let features = names.len().saturating_sub(usize::from(first.labels.is_none()));
            let table = Table { count: count.min(role_rows(features)), ..table };
            let columns = field_columns(&rows[..rows.len().min(table.count)], &names);
            let column =
                |at: usize| ColumnSample { values: columns[at].clone(), ..Default::default() };
            let is_file = first.labels.is_none();
            let (late, ignore) =
                ignored_keys(&names, settings.ignore.as_deref().filter(|_| is_file), warnings);
            let settings =
                &if is_file { Settings { ignore, ..settings.clone() } } else { settings.clone() };
            let mut schema =
                Table { settings, ..table }.schema(names.iter().copied(), &column, warnings)?;
            let ignored = |name| Column { is_optional: true, ..Column::new(name, Role::Ignored) };
            schema.columns.extend(late.into_iter().map(ignored));
            Ok(schema)
        }
    }
}

/// The first `count` rows of a table.
struct Table<'a> {
    blocks: &'a [&'a Records],
    count: usize,
    spelling: Spelling,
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
            column: &|at| ColumnSample {
                notation: self.spelling.decimal_commas.map(Notation::of),
                day_first: self.spelling.day_first,
                ..column(at)
            },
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
    // Many programs leave a null out of their JSON lines. A key that the first row lacks must not
    // become the last column for that, so it goes before the next known key of its row.
    let (mut before, mut waiting) = (HashMap::<&str, Vec<&str>>::new(), Vec::new());
    for row in rows {
        for (name, _) in row.iter() {
            let count = counts.entry(name).or_default();
            if *count == 0 {
                waiting.push(name);
            } else if is_file && !waiting.is_empty() && !waiting.contains(&name) {
                before.entry(name).or_default().append(&mut waiting);
            }
            *count += 1;
        }
        names.append(&mut waiting);
    }
    let mut stack: Vec<_> = names.drain(..).rev().collect();
    while let Some(name) = stack.pop() {
        match before.remove(name) {
            Some(earlier) => stack.extend([name].into_iter().chain(earlier.into_iter().rev())),
            None => names.push(name),
        }
    }
    let presences = || counts.values().map(|&count| count as f64);
    let common: f64 = presences().filter(|&own| own >= NEARLY_ALL * rows.len() as f64).sum();
    let is_table = common > 0.0 && common >= TABLE_SHARE * presences().sum::<f64>();
    let are_all_columns = is_file && names.len() <= FEW_FIELDS;
    names.retain(|name| are_all_columns || 2 * counts[name] > rows.len());
    (is_table || is_file || role_options(settings).next().is_some()).then_some(names)
}

/// Keys may come later than the first lines, which have these `names`. Returns the entries of
/// `--ignore` that such keys may match, and the list of those that match one already.
fn ignored_keys<'a>(
    names: &[&str],
    list: Option<&'a str>,
    warnings: &mut Vec<String>,
) -> (Vec<&'a str>, Option<String>) {
    let columns: Vec<_> = names.iter().map(|name| Column::new(name, Role::Mixed)).collect();
    let (mut late, mut present) = (Vec::new(), Vec::new());
    let list = list
        .into_iter()
        .flat_map(|list| list.split(if names.contains(&list) { '\n' } else { ',' }));
    for entry in list.map(str::trim) {
        match named(&columns, "--ignore", entry) {
            Ok(places) => {
                present.push(entry);
                late.extend(is_part(names[places[0]], entry).then_some(entry));
            }
            Err(_) => {
                late.push(entry);
                warnings.push(format!(
                    "--ignore names {}, which is no key of the first lines",
                    quoted(entry)
                ));
            }
        }
    }
    (late, (!present.is_empty()).then(|| present.join(",")))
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
