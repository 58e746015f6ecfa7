//! Joins the typed records of files to a schema, as if a program had passed them: the sample of
//! JSON lines or Parquet for a new model, and the rows of JSON lines for a known one.

use super::json::{self, JsonRows};
use super::parquet;
use crate::io::input::Input;
use crate::learn::linear::inference::ROLE_ROWS;
use crate::learn::linear::record_schema::Study;
use crate::learn::linear::sample::RowSample;
use crate::model::error::{Error, Result};
use crate::model::json::fields::Renames;
use crate::model::json::keys::KeyMatch;
use crate::model::options::{Loss, RowFormat, Settings, Task};
use crate::model::records::block::{Fields, Records, Value, Values};
use crate::model::records::cells::ColumnUse;
use crate::model::records::convert::RowConverter;
use crate::model::records::label_sets::members;
use crate::model::records::names::same_name;
use crate::model::records::numbers::exact;
use crate::model::records::rows::Rows;
use crate::model::records::syntax::Syntax;

/// The keys of this many lines are matched to a model's columns.
const MATCHED_LINES: usize = 256;

/// Infers a schema from the first lines of JSON lines, which may be all of them.
pub(crate) fn sample_json(
    text: &[u8],
    (input, is_whole): (&Input, bool),
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<RowSample> {
    json::refuse_single_object(text)?;
    let list = json::find_label_list(text, ROLE_ROWS, settings.label_column.as_deref());
    let parse = |list: Option<&str>| JsonRows::parse(text, ROLE_ROWS, &Renames::new(), list);
    let list = list.filter(|name| {
        let JsonRows { rows, offsets, .. } = parse(Some(name));
        holds_labels(name, &[records(rows, offsets)], settings)
    });
    let JsonRows { rows, offsets, mut faults } = parse(list.as_deref());
    if faults.len() == rows.len() {
        let line = json::line_of(text, offsets[0]);
        return Err(faults.swap_remove(0).1.at_line(line));
    }
    let study =
        Study { rows: if is_whole { ROLE_ROWS } else { rows.len() }, spelling: input.spelling() };
    let blocks = [records(json::without_null_parents(&rows), offsets)];
    sample(&blocks, (RowFormat::Jsonl, study), (settings, list), warnings)
}

/// Infers a schema from the first rows of some Parquet files, which must have sizes.
pub(crate) fn sample_parquet(
    inputs: &[Input],
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<RowSample> {
    let mut list = parquet::sample::label_list(&inputs[0], settings.label_column.as_deref());
    let mut blocks = parquet::sample::first_rows(inputs, ROLE_ROWS, settings, list.as_deref())?;
    if list.take_if(|name| !holds_labels(name, &blocks, settings)).is_some() {
        blocks = parquet::sample::first_rows(inputs, ROLE_ROWS, settings, None)?;
    }
    let study = Study { rows: ROLE_ROWS, spelling: inputs[0].spelling() };
    sample(&blocks, (RowFormat::Parquet, study), (settings, list), warnings)
}

/// Whether a list, which the blocks have as sets, holds labels. It holds amounts if regression is asked
/// for, or if its items are numbers and some have fractions.
fn holds_labels(name: &str, blocks: &[Records], settings: &Settings) -> bool {
    let (mut are_numbers, mut has_fractions) = (true, false);
    let mut see = |value: Value| {
        let Value::Text(set) = value else { return };
        for number in members(set).map(|member| exact(member.as_bytes())) {
            are_numbers &= number.is_some();
            has_fractions |= number.is_some_and(|own| own.fract() != 0.0);
        }
    };
    for block in blocks {
        match &block.values {
            Values::Table(names, columns) => {
                for (_, cells) in names.iter().zip(columns).filter(|own| same_name(own.0, name)) {
                    (0..block.numbers.len()).for_each(|row| see(cells.value(row)));
                }
            }
            Values::Fields(rows) => {
                let fields = rows.iter().flat_map(Fields::iter);
                fields.filter(|own| same_name(own.0, name)).for_each(|own| see(own.1));
            }
            _ => {}
        }
    }
    let is_regression =
        settings.task == Some(Task::Regression) || settings.loss.is_some_and(Loss::is_regression);
    settings.multi_label || !(is_regression || are_numbers && has_fractions)
}

fn sample(
    blocks: &[Records],
    (format, study): (RowFormat, Study),
    (settings, label_list): (&Settings, Option<String>),
    warnings: &mut Vec<String>,
) -> Result<RowSample> {
    let name = if format == RowFormat::Parquet { "Parquet" } else { "JSON lines" };
    if settings.row_format.is_some_and(|given| given != format) {
        return Err(Error::data(format!("this is {name}, and not what --format says"))
            .remedy("leave --format out"));
    } else if settings.header == Some(false) {
        return Err(Error::usage(format!("--header off does not apply to {name}"))
            .remedy("leave it out, since the columns always have names"));
    }
    let mut settings = Settings { row_format: None, ..settings.clone() };
    if label_list.is_some() {
        (settings.label_column, settings.multi_label) = (label_list, true);
    }
    let mut sample = RowSample::of_records(&Vec::from_iter(blocks), study, &settings)?;
    warnings.append(&mut sample.warnings);
    Ok(sample)
}

/// Matches the keys of JSON lines that start with `text` to a model's columns. Any key may be absent
/// from a row, so without this, other data would pass as rows whose values are all missing.
pub(crate) fn match_keys(text: &[u8], syntax: &Syntax, input: &Input) -> Result<Renames> {
    let (schema, renames) = (&syntax.schema, Renames::new());
    if !schema.is_table() {
        let fits = matches!(schema.format, RowFormat::Vw | RowFormat::Fasttext) && !syntax.labelled;
        return if fits { Ok(renames) } else { Err(schema.mismatch("JSON lines")) };
    }
    let rows = json::without_null_parents(
        &JsonRows::parse(text, MATCHED_LINES, &renames, schema.label_list()).rows,
    );
    let KeyMatch { renames, doubt, is_foreign } =
        KeyMatch::new(&rows, syntax, &ColumnUse::all(schema))?;
    match doubt {
        Some(doubt) if is_foreign => return json::refuse_single_object(text).and(Err(doubt)),
        Some(doubt) => input.warn(|| doubt),
        None => {}
    }
    Ok(renames)
}

/// Fills in the rows of some whole lines of JSON. The place of each is its offset in the text.
pub(crate) fn convert_json(
    converter: &RowConverter,
    text: &[u8],
    renames: &Renames,
    before: u64,
    rows: &mut Rows,
) {
    let JsonRows { rows: fields, offsets, faults } =
        JsonRows::parse(text, usize::MAX, renames, converter.syntax.schema.label_list());
    let records = records(fields, offsets);
    converter.convert(&records, usize::MAX, before, rows);
    for (index, error) in faults {
        let row = rows.heads.partition_point(|head| head.at < index);
        rows.heads[row].error = Some(error);
    }
    let findings = rows.findings.iter_mut().map(|(at, _)| at);
    for at in rows.heads.iter_mut().map(|head| &mut head.at).chain(findings) {
        *at = records.numbers[*at];
    }
}

fn records(rows: Vec<Fields>, numbers: Vec<usize>) -> Records {
    Records { numbers, values: Values::Fields(rows), ..Records::default() }
}
