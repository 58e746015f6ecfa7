//! The report's tables: scores, confusion, features and settings.

use std::cmp::Reverse;

use aitken::{Evaluation, Inspection, Scores};
use indicatif::HumanCount;

use super::text;
use crate::show::{self, figure};

/// Only the commonest labels get a row in the confusion matrix.
const MAX_CONFUSION: usize = 40;

/// Headings, each with its body.
pub(super) fn sections(
    model: &Inspection,
    test: Option<&Evaluation>,
) -> [(&'static str, String); 4] {
    let untested =
        || "<p>Give <code>--test FILE</code> for scores and a confusion matrix.</p>".into();
    [
        ("Test scores", test.map_or_else(untested, scores)),
        ("Confusion", test.map(confusion).unwrap_or_default()),
        ("Strongest features", features(model)),
        ("Settings", settings(model)),
    ]
}

/// Each row is the user's text for its heading, and then cells of HTML. No rows give no table.
fn table<'a>(
    class: &str,
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = (&'a str, String)>,
) -> String {
    let heading = |name| format!("<th>{}</th>", text(name));
    let rows: String =
        rows.map(|(name, cells)| format!("<tr>{}{cells}</tr>\n", heading(name))).collect();
    if rows.is_empty() {
        return rows;
    }
    let headings: String = headings.into_iter().map(heading).collect();
    format!(
        "<div class=\"table\"><table class=\"{class}\">\n\
         <thead><tr>{headings}</tr></thead>\n{rows}</table></div>"
    )
}

fn scores(test: &Evaluation) -> String {
    let cells = |scores: &Scores| {
        let shares = [scores.precision, scores.recall, scores.f1];
        let shares = shares.map(|share| format!("<td>{:.2}</td>", 100.0 * share)).concat();
        format!("{shares}<td>{}</td>", HumanCount(scores.support))
    };
    let [heading, unit, total] = show::score_names(test);
    let rows = test.labels_in_order().chain(test.overall.as_ref().map(|scores| (total, scores)));
    let headings = [heading, "precision", "recall", "F1", unit];
    let table = table("scores", headings, rows.map(|(name, scores)| (name, cells(scores))));
    format!("<p>{}</p>\n{table}", show::headline(test))
}

fn confusion(test: &Evaluation) -> String {
    let rows = &test.confusion;
    let total = |label: &str| rows.get(label).map_or(0, |row| row.values().sum::<u64>());
    let predicted = rows.values().flat_map(|row| row.keys());
    let mut labels: Vec<&str> = rows.keys().chain(predicted).map(String::as_str).collect();
    labels.sort_by_cached_key(|&label| (Reverse(total(label)), label));
    labels.dedup();
    let note = match labels.len() {
        0 => return String::new(),
        1..=MAX_CONFUSION => String::new(),
        all => format!(" These are the {MAX_CONFUSION} commonest of {all} labels."),
    };
    labels.truncate(MAX_CONFUSION);
    labels.sort_by(|a, b| Evaluation::compare_labels(a, b));
    let cell =
        |actual: &str, predicted: &str| match rows.get(actual).and_then(|row| row.get(predicted)) {
            None => "<td></td>".to_owned(),
            Some(&count) => {
                let colour = if actual == predicted { "31 95 168" } else { "214 69 48" };
                let shade = 0.5 * (count as f64 / total(actual) as f64).sqrt();
                format!("<td style=\"background: rgb({colour} / {shade:.2})\">{count}</td>")
            }
        };
    let row = |&actual| (actual, labels.iter().map(|predicted| cell(actual, predicted)).collect());
    let table =
        table("matrix", [""].into_iter().chain(labels.iter().copied()), labels.iter().map(row));
    format!("<p>A row for each true label, and a column for each predicted one.{note}</p>\n{table}")
}

fn features(model: &Inspection) -> String {
    let rows = model.features.chunk_by(|a, b| a.label == b.label).map(|features| {
        let named = features.iter().map(|feature| {
            format!(
                "<bdi><code>{}</code></bdi> {}",
                text(&feature.name),
                figure(feature.weight.into())
            )
        });
        (features[0].label.as_str(), format!("<td>{}</td>", named.collect::<Vec<_>>().join(", ")))
    });
    table("words", ["label", "features and their weights"], rows)
}

fn settings(model: &Inspection) -> String {
    let flags =
        show::settings(model).map(|(name, value)| format!("--{name}&nbsp;{}", text(&value)));
    let flags: Vec<_> =
        flags.map(|flag| format!("<code style=\"white-space: nowrap\">{flag}</code>")).collect();
    format!("<p>{}</p>", flags.join(", "))
}
