//! A CRF's answer as the line that `predict --json` prints, without its line end. Writing to a `Vec`
//! cannot fail, so those results are dropped.

use serde::Serialize;
use serde_json::{Map, Value};

use super::row_line::Distribution;
use crate::model::crf::decoder::{Decoded, LabelId};
use crate::model::crf::model::Crf;
use crate::model::crf::spans::TextSpan;
use crate::model::records::joint_label;
use crate::model::records::layout::Layout;

#[derive(Serialize)]
struct TokensLine<'a> {
    labels: Vec<&'a str>,
    /// The parts of joint labels, by the names of their columns.
    #[serde(skip_serializing_if = "Map::is_empty")]
    columns: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    probabilities: Vec<Distribution<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nbest: Vec<Ranked<'a>>,
}

#[derive(Serialize)]
struct Ranked<'a> {
    labels: Vec<&'a str>,
    probability: f64,
}

#[derive(Serialize)]
struct TextLine<'a> {
    text: &'a str,
    spans: Vec<Span<'a>>,
}

#[derive(Serialize)]
struct Span<'a> {
    start: usize,
    end: usize,
    label: &'a str,
    text: &'a str,
    /// Predictions in training have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<f32>,
}

/// Writes the labels of a list of tokens.
pub(crate) fn write_labels(crf: &Crf, decoded: &Decoded, out: &mut Vec<u8>) {
    let names = crf.labels();
    let spell = |labels: &[LabelId]| labels.iter().map(|&id| &*names[usize::from(id)]).collect();
    let ranked = |(labels, probability): &(Vec<_>, f64)| Ranked {
        labels: spell(labels),
        probability: *probability,
    };
    let labels: Vec<_> = spell(&decoded.labels);
    let marginals = decoded.marginals.chunks(names.len());
    let line = TokensLine {
        columns: columns(&crf.layout, &labels),
        labels,
        probabilities: marginals.map(|row| Distribution(names, row)).collect(),
        nbest: decoded.nbest.iter().map(ranked).collect(),
    };
    let _ = serde_json::to_writer(out, &line);
}

fn columns(layout: &Layout, labels: &[&str]) -> Map<String, Value> {
    if !layout.has_joint_labels() {
        return Map::new();
    }
    let count = layout.label_count();
    let rows: Vec<_> = labels.iter().map(|label| joint_label::split(label, count)).collect();
    let values = |at: usize| Value::from_iter(rows.iter().map(|parts| &*parts[at]));
    layout.label_columns().enumerate().map(|(at, own)| (layout.name_of(own), values(at))).collect()
}

/// Writes a text and its spans.
pub(crate) fn write_spans<'a>(
    text: &'a str,
    spans: impl IntoIterator<Item = TextSpan<'a>>,
    out: &mut Vec<u8>,
) {
    let spans = spans.into_iter().map(|span| Span {
        start: span.characters.start,
        end: span.characters.end,
        label: span.label,
        text: &text[span.bytes],
        probability: Some(span.probability).filter(|probability| !probability.is_nan()),
    });
    let _ = serde_json::to_writer(out, &TextLine { text, spans: spans.collect() });
}
