//! Warnings about labels that are probably not what the user intended.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::class_weights::ClassWeights;
use crate::model::classes::number;
use crate::model::error::{Error, quoted};
use crate::model::linear::example::INTERCEPT;
use crate::model::linear::model::Linear;
use crate::model::params::RowId;
use crate::model::records::levels::folded;
use crate::model::records::missing::is_basic_mark;
use crate::model::totals::Totals;

pub(crate) fn empty_data_error() -> Error {
    Error::data("there are no good rows to learn from")
        .remedy("give one example a line, with its label, and fix any errors above")
}

/// The warnings that can be given only once all the data has been read.
pub(crate) fn final_warnings(
    model: &Linear,
    totals: &Totals,
    weights: &ClassWeights,
) -> Vec<String> {
    let unused = weights.unused(&model.targets).map(|label| {
        format!("--class-weight names {}, which is no class of the data", quoted(label))
    });
    let others = [cross_warning(model), label_warning(model, totals), spelling_warning(model)];
    unused.into_iter().chain(others.into_iter().flatten()).chain(model.cut_off_warning()).collect()
}

/// Warns of two classes that differ only in letter case, blanks, leading zeros or a closing full stop.
fn spelling_warning(model: &Linear) -> Option<String> {
    let mut seen = HashMap::new();
    model.labels().iter().find_map(|label| {
        let bare = label.trim_end_matches(['.', ',', ';']).split_whitespace().collect::<String>();
        let other = seen.insert(
            number(&bare).map_or_else(|| folded(&bare).into_owned(), |own| own.to_string()),
            label,
        )?;
        Some(format!(
            "{} and {} are two classes; if they mean the same, spell them alike",
            quoted(other),
            quoted(label)
        ))
    })
}

/// Warns if `--cross` names namespaces of Vowpal Wabbit text that the data does not have.
fn cross_warning(model: &Linear) -> Option<String> {
    let (schema, vocabulary) = (&model.schema, &model.names.vocabulary);
    let is_present = |letter: char| {
        let sparse = (INTERCEPT + 1..vocabulary.len() as RowId).map(|row| vocabulary.name(row));
        let mut names = schema.dense.iter().map(String::as_bytes).chain(sparse);
        names.any(|name| match name.contains(&b'^') {
            true => name.starts_with(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            false => letter == ' ',
        })
    };
    let letters: BTreeSet<char> = schema.crosses.iter().flatten().copied().collect();
    let absent = letters.into_iter().filter(|&letter| letter != ':' && !is_present(letter));
    let absent: Vec<_> = absent.map(|letter| quoted(&letter.to_string())).collect();
    (!absent.is_empty()).then(|| {
        format!(
            "no namespace starts with {}, so that part of --cross does nothing: give the first \
             letters of the names that touch a bar",
            absent.join(" or ")
        )
    })
}

fn label_warning(model: &Linear, totals: &Totals) -> Option<String> {
    let (classes, rows, schema) = (model.labels().len() as u64, totals.learned(), &model.schema);
    let numbers: Option<Vec<f64>> = model.labels().iter().map(|label| number(label)).collect();
    let is_amount = |value: &f64| value.fract() != 0.0 || value.abs() > 10.0 * classes as f64;
    let amounts =
        numbers.is_some_and(|all| 2 * all.iter().filter(|&v| is_amount(v)).count() > all.len());
    match (classes, model.labels().iter().find(|label| is_basic_mark(label))) {
        _ if totals.extra_weight <= -(totals.labels as f64) => {
            Some("every row has the weight 0, so nothing was learned".into())
        }
        (1, _) if !schema.multi_label => {
            Some(format!("every row has the same label; the data was read as {schema}"))
        }
        _ if ["B-", "I-"]
            .iter()
            .all(|tag| model.labels().iter().any(|own| own.starts_with(tag))) =>
        {
            Some("the labels are tags of spans: for sequences, use `aitken train crf`".into())
        }
        (10.., _) if !schema.multi_label && (amounts || (classes >= 20 && 5 * classes > rows)) => {
            Some(format!(
                "there are {classes} classes for {rows} rows; the data was read as {schema}. \
             To predict numbers, train a regressor: --task regression"
            ))
        }
        (_, Some(label)) => Some(format!(
            "{} is one of the classes; if it means that a label is missing, leave those rows out",
            quoted(label)
        )),
        _ => None,
    }
}
