//! The scores of each column, for a CRF that learns several.

use serde::Serialize;

use super::sequences::SequenceScorer;
use crate::model::options::TagScheme;
use crate::model::records::joint_label::{split, values_by_column};
use crate::model::records::layout::Layout;

/// How well a CRF predicts one of its several columns of labels.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnScores {
    /// The column's name, or else its number from 1.
    pub name: String,
    /// The share of tokens that are right in this column.
    pub accuracy: f64,
    /// The F1 of its spans, if its tags mark spans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub f1: Option<f64>,
}

impl ColumnScores {
    /// The mean of each column's scores over some folds.
    pub(super) fn means(folds: &[&[Self]]) -> Vec<Self> {
        let mean = |at: usize, score: fn(&Self) -> Option<f64>| {
            let values: Vec<_> = folds.iter().filter_map(|fold| score(fold.get(at)?)).collect();
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        let column = |(at, first): (usize, &Self)| Self {
            name: first.name.clone(),
            accuracy: mean(at, |own| Some(own.accuracy)).unwrap_or_default(),
            f1: mean(at, |own| own.f1),
        };
        folds[0].iter().enumerate().map(column).collect()
    }
}

/// A name and a scorer for each column of labels. A model of one such column has none.
#[derive(Default)]
pub(crate) struct ColumnScorer(Vec<(String, SequenceScorer)>);

impl ColumnScorer {
    pub fn new(layout: &Layout, labels: &[String]) -> Self {
        if !layout.has_joint_labels() {
            return Self::default();
        }
        let scorer = |(column, values): (usize, Vec<String>)| {
            let scheme = match layout.tags {
                None => TagScheme::detect(&values),
                Some(scheme) => scheme.fits(&values).then_some(scheme),
            };
            (layout.name_of(column), SequenceScorer::new(scheme))
        };
        let values = values_by_column(labels, layout.label_count());
        Self(layout.label_columns().zip(values).map(scorer).collect())
    }

    /// Counts a sentence, from its joint labels.
    pub fn add(&mut self, actual: &[&str], predicted: &[&str]) {
        let count = self.0.len();
        if count == 0 {
            return;
        }
        let parts = [actual, predicted]
            .map(|labels| Vec::from_iter(labels.iter().map(|label| split(label, count))));
        for (at, (_, scorer)) in self.0.iter_mut().enumerate() {
            let [actual, predicted] =
                parts.each_ref().map(|rows| Vec::from_iter(rows.iter().map(|row| &*row[at])));
            scorer.add(&actual, &predicted);
        }
    }

    pub fn finish(self) -> Vec<ColumnScores> {
        let scores = |(name, scorer): (String, SequenceScorer)| {
            let own = scorer.finish();
            let f1 = own.overall.filter(|_| own.spans == Some(true)).map(|spans| spans.f1);
            ColumnScores { name, accuracy: own.accuracy.unwrap_or_default(), f1 }
        };
        self.0.into_iter().map(scores).collect()
    }
}
