//! The report's tables: scores, confusion, mistakes, features and settings.

use std::cmp::Reverse;

use aitken::{Evaluation, FeatureWeight, Inspection, Link, Mistake, Scores};
use base64::prelude::{BASE64_STANDARD, Engine};
use indicatif::HumanCount;

use super::Scored;
use super::html::{cells, folded, name, side_by_side, table, text};
use crate::scores::{self, Score, percent};
use crate::show::{self, figure};

/// With more labels than this, a table of all of them is folded, and its worst rows are shown.
const MAX_OPEN_LABELS: usize = 20;
const WORST_ROWS: usize = 10;

/// Only the commonest labels get a row in the confusion matrix.
const MAX_CONFUSION: usize = 40;

/// Up to this many labels each get a table of their features. More get a line of a few.
const MAX_FEATURE_TABLES: usize = 4;
const FEATURES_IN_LINE: usize = 6;

/// Every overall score, with a column for each kind of held-out data.
pub(super) fn overall(scored: &[Scored]) -> String {
    let Some(first) = scored.first() else { return String::new() };
    let cell = |scored: &Scored, key| {
        let score = scores::overall(scored.scores).find(|score| score.key == key)?;
        let spread = scored.folds.and_then(|folds| score.spread(folds));
        Some(score.spell(score.value) + &spread.map(|own| format!(" ± {own}")).unwrap_or_default())
    };
    let row = |score: Score| {
        (score.name, cells(scored.iter().map(|own| cell(own, score.key).unwrap_or_default())))
    };
    let counts = cells(scored.iter().map(|own| HumanCount(own.scores.examples).to_string()));
    let noun = if first.scores.tokens.is_some() { "sentences" } else { "examples" };
    let rows = scores::overall(first.scores).map(row).chain([(noun, counts)]);
    table("scores", [""].into_iter().chain(scored.iter().map(|own| own.heading)), rows)
}

pub(super) fn labels(test: &Evaluation) -> String {
    let [heading, unit, total] = show::score_names(test);
    let table_of = |rows: &[(&str, &Scores)]| {
        let row = |&(name, own): &(&str, &Scores)| {
            let shares = [own.precision, own.recall, own.f1].map(percent);
            (name.to_owned(), cells(shares) + &cells([HumanCount(own.support).to_string()]))
        };
        table("scores", [heading, "precision", "recall", "F1", unit], rows.iter().map(row))
    };
    let mut rows: Vec<_> = test.labels_in_order().collect();
    let all =
        table_of(&[&rows[..], test.overall.as_ref().map(|own| (total, own)).as_slice()].concat());
    if rows.len() <= MAX_OPEN_LABELS {
        return all;
    }
    rows.sort_by(|a, b| a.1.f1.total_cmp(&b.1.f1).then(b.1.support.cmp(&a.1.support)));
    let (weakest, all) =
        (table_of(&rows[..WORST_ROWS]), folded(&format!("All {}", rows.len()), &all));
    format!("<p>The {WORST_ROWS} with the lowest F1.</p>\n{weakest}\n{all}")
}

pub(super) fn confusion(test: &Evaluation) -> String {
    let rows = &test.confusion;
    if rows.is_empty() {
        return String::new();
    }
    let total = |label: &str| rows.get(label).map_or(0, |row| row.values().sum::<u64>());
    let predicted = rows.values().flat_map(|row| row.keys());
    let mut labels: Vec<&str> = rows.keys().chain(predicted).map(String::as_str).collect();
    labels.sort_by_cached_key(|&label| (Reverse(total(label)), label));
    labels.dedup();
    let count = labels.len();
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
    let class = if count > 2 { "matrix upright" } else { "matrix" };
    let matrix =
        table(class, [""].into_iter().chain(labels.iter().copied()), labels.iter().map(row));
    let matrix =
        format!("<p>A row for each true label, and a column for each predicted one.</p>\n{matrix}");
    match count {
        0 => String::new(),
        1..=MAX_OPEN_LABELS => matrix,
        _ => {
            let summary = format!("The matrix of the {} commonest of {count} labels", labels.len());
            commonest_confusions(test) + &folded(&summary, &matrix)
        }
    }
}

fn commonest_confusions(test: &Evaluation) -> String {
    let mut pairs = Vec::new();
    for (actual, row) in &test.confusion {
        let wrong = row.iter().filter(|(predicted, _)| *predicted != actual);
        pairs.extend(wrong.map(|(predicted, &count)| (Reverse(count), actual, predicted)));
    }
    pairs.sort();
    let rows = pairs.into_iter().take(WORST_ROWS).map(|(Reverse(count), actual, predicted)| {
        (actual, cells([predicted.clone(), HumanCount(count).to_string()]))
    });
    table("words", ["true", "predicted", "times"], rows)
}

pub(super) fn mistakes(test: &Evaluation) -> String {
    let item = |mistake: &Mistake| {
        let (description, place) = (scores::description(mistake), scores::place(mistake));
        let image = |png| {
            format!("<img alt=\"\" src=\"data:image/png;base64,{}\">", BASE64_STANDARD.encode(png))
        };
        let picture = mistake.picture.as_ref().map(image).unwrap_or_default();
        format!("<li>{picture}{} <small>{}</small></li>\n", text(&description), text(&place))
    };
    let all = || test.errors.iter().flatten();
    let class =
        if all().any(|own| own.picture.is_some()) { "mistakes pictures" } else { "mistakes" };
    let items: String = all().map(item).collect();
    if items.is_empty() { items } else { format!("<ol class=\"{class}\">\n{items}</ol>") }
}

pub(super) fn features(model: &Inspection) -> String {
    let groups: Vec<_> = model.features.chunk_by(|a, b| a.label == b.label).collect();
    let weight = |feature: &FeatureWeight| figure(feature.weight.into());
    let table_of = |features: &&[FeatureWeight]| {
        let heading = match features[0].label.as_str() {
            "" => "feature".to_owned(),
            label => format!("points to {label}"),
        };
        let rows = features.iter().map(|own| (&own.name, cells([weight(own)])));
        table("scores", [heading.as_str(), "weight"], rows)
    };
    let line_of = |features: &&[FeatureWeight]| {
        let first = features.iter().take(FEATURES_IN_LINE);
        let named: Vec<_> =
            first.map(|own| format!("{} {}", name(&own.name), weight(own))).collect();
        (features[0].label.clone(), format!("<td>{}</td>", named.join(", ")))
    };
    let lines =
        || table("words", ["label", "features and their weights"], groups.iter().map(line_of));
    let body = match groups.len() {
        0 => return String::new(),
        1..=MAX_FEATURE_TABLES => side_by_side(groups.iter().map(table_of)),
        count if count <= MAX_OPEN_LABELS => lines(),
        count => folded(&format!("The features of {count} labels"), &lines()),
    };
    let is_log = model.equation.as_ref().is_some_and(|own| own.link == Link::Log);
    let score = if is_log { "the logarithm of the prediction" } else { "the score" };
    format!(
        "<p>The features with the most effect come first. A weight is what a value of 1 adds to \
         {score}.</p>\n{body}"
    )
}

pub(super) fn settings(model: &Inspection) -> String {
    let flag = |(name, value): (String, String)| {
        format!("<code class=\"flag\">--{name} {}</code>", text(&value))
    };
    format!("<p>{}</p>", show::settings(model).map(flag).collect::<Vec<_>>().join(" "))
}
