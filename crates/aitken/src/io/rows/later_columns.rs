//! Columns that the first file of training lacks, and a later one has.

use super::later_rows::corrected;
use super::reader::RowReader;
use crate::io::input::Input;
use crate::learn::linear::sample::RowSample;
use crate::model::error::{Result, quoted};
use crate::model::options::Settings;
use crate::model::records::names::NameSet;
use crate::model::records::schema::{Column, Role, Schema};
use crate::model::records::sentinels::Fence;

/// A file that brings new columns.
struct Wider<'a> {
    input: &'a Input,
    names: NameSet,
}

/// The files whose header has most of the `known` names and some that no file before has had, and
/// all those further names.
fn wider_files<'a>(inputs: &'a [Input], known: &[String]) -> (Vec<Wider<'a>>, Vec<String>) {
    let (mut files, mut new, mut seen) = (Vec::new(), Vec::new(), NameSet::new(known));
    for input in inputs {
        let Some(names) = RowReader::column_names(input).filter(|names| names != known) else {
            continue;
        };
        let own = NameSet::new(&names);
        if 2 * known.iter().filter(|name| own.contains(name)).count() > known.len() {
            let before = new.len();
            new.extend(names.into_iter().filter(|name| !name.is_empty() && seen.insert(name)));
            files.extend((new.len() > before).then_some(Wider { input, names: own }));
        }
    }
    (files, new)
}

/// The settings without the mentions of some columns.
fn without(settings: &Settings, is_absent: impl Fn(&str) -> bool) -> Settings {
    let mut settings = settings.clone();
    let Settings { ignore, text, categories, numbers, times, .. } = &mut settings;
    for option in [ignore, text, categories, numbers, times] {
        *option = option.take().and_then(|list| {
            let is_kept =
                |name: &&str| name.trim().parse::<usize>().is_ok() || !is_absent(name.trim());
            Some(list.split(',').filter(is_kept).collect::<Vec<_>>().join(","))
                .filter(|own| !own.is_empty())
        });
    }
    settings
}

/// The sample of the `head` of the inputs, with the columns that only later inputs have. Each of
/// those gets its role from the first rows of the first file that has it.
pub(crate) fn sample_with_later_columns(
    head: &[Input],
    inputs: &[Input],
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<RowSample> {
    let first = inputs.get(1).and_then(|_| RowReader::column_names(&head[0])).unwrap_or_default();
    let (files, late) = wider_files(if first.is_empty() { &[] } else { &inputs[1..] }, &first);
    let late = NameSet::new(&late);
    let mut sample =
        sample_of_first(head, inputs, &without(settings, |name| late.contains(name)), warnings)?;
    let label = sample.schema.columns.iter().find(|column| column.role == Role::Label);
    let label_column = label.map(|column| column.name.clone());
    for Wider { input, names } in
        files.into_iter().filter(|_| sample.schema.header).collect::<Vec<_>>()
    {
        let settings = without(settings, |name| late.contains(name) && !names.contains(name));
        let settings =
            Settings { label_column: label_column.clone(), header: Some(true), ..settings };
        let mut doubts = Vec::new();
        extend(
            &mut sample.schema,
            &RowReader::sample(std::slice::from_ref(input), &settings, &mut doubts)?.schema,
        );
        doubts.retain(|doubt| !warnings.contains(doubt));
        warnings.extend(doubts);
    }
    Ok(sample)
}

/// The sample of the head, corrected by later rows where it cannot tell.
fn sample_of_first(
    head: &[Input],
    inputs: &[Input],
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<RowSample> {
    let sample = RowReader::sample(head, settings, warnings)?;
    match corrected(&sample, inputs, settings) {
        Some(settings) => RowReader::sample(head, &settings, &mut Vec::new()),
        None => Ok(sample),
    }
}

/// Adds the columns of `wider` that the schema lacks.
fn extend(schema: &mut Schema, wider: &Schema) {
    let known = NameSet::new(schema.columns.iter().map(|column| &column.name));
    let mut dense = 0..wider.width();
    for column in &wider.columns {
        let place = column.role.is_dense().then(|| dense.next()).flatten();
        if column.name.is_empty() || known.contains(&column.name) {
            continue;
        }
        schema.columns.push(Column { is_optional: true, ..column.clone() });
        if let Some(at) = place {
            schema.dense.push(column.name.clone());
            schema.origins.push(wider.origins[at]);
            let fence =
                wider.screen.as_ref().map_or_else(Fence::open, |own| own.fences[at].clone());
            schema.screen.iter_mut().for_each(|screen| screen.fences.push(fence.clone()));
        }
    }
}

/// Warns if further training data has columns that a model cannot take on any more.
pub(crate) fn unknown_columns(schema: &Schema, inputs: &[Input]) -> Option<String> {
    let known: Vec<_> = schema.columns.iter().map(|column| column.name.clone()).collect();
    let (files, new) = wider_files(if schema.header { inputs } else { &[] }, &known);
    let more = if new.len() > 1 { format!(" and {} more", new.len() - 1) } else { String::new() };
    Some(format!(
        "{}: the model does not learn from column {}{more}, which it was started without; to learn \
         from it, train a new model on all the files",
        files.first()?.input,
        quoted(&new[0])
    ))
}
