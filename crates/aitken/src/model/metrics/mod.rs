//! Scores of predictions against the truth.

mod classes;
mod diagnostics;
mod folds;
mod label_columns;
mod label_sets;
mod mistakes;
mod order;
mod ranking;
mod regression_loss;
mod sequences;
mod tags;

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub(crate) use classes::{ClassScorer, NumberScorer, Verdict};
pub use diagnostics::{Diagnostics, ProbabilityBin};
pub use folds::CrossValidation;
use hashbrown::HashSet;
pub(crate) use label_columns::ColumnScorer;
pub use label_columns::ColumnScores;
pub(crate) use label_sets::{SetScorer, SetVerdict};
pub use mistakes::Mistake;
pub(crate) use mistakes::WorstMistakes;
pub(crate) use regression_loss::LossScorer;
pub(crate) use sequences::SequenceScorer;
use serde::Serialize;
pub(crate) use tags::{SpanTag, is_prefix_tag, is_tag, joins, span_kind};

use crate::model::error::{Error, quoted};

/// Precision, recall and F1, as fractions. One that is undefined is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The share of predictions that are right.
    pub precision: f64,
    /// The share of true spans or labels that were predicted.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The number of spans or tokens in the true labels.
    pub support: u64,
}

type Confusion = BTreeMap<String, BTreeMap<String, u64>>;

/// How well a model predicts some data. What does not apply to the model is absent or empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// Sentences, rows or images scored.
    pub examples: u64,
    /// Records that were left out: empty rows, repeats of a table's header, and the malformed.
    #[serde(skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// How many of the skipped records are malformed.
    #[serde(skip_serializing_if = "is_zero")]
    pub malformed: u64,
    /// A CRF's tokens scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// With sets of labels, the share of rows whose likeliest label is right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision_at_1: Option<f64>,
    /// With sets of labels, the F1 of all predicted labels together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub micro_f1: Option<f64>,
    /// The share of labels that are right, or of whole sets of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// For a CRF, the share of sentences in which every label is right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence_accuracy: Option<f64>,
    /// For a CRF with several columns of labels, the scores of each. All others are of joint labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnScores>,
    /// Whether a CRF's tags mark spans, so that the scores below count spans and not tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spans: Option<bool>,
    /// The scores over all spans together, or else the mean over the labels.
    #[serde(flatten)]
    pub overall: Option<Scores>,
    /// The scores for each type of span, or else for each label.
    #[serde(serialize_with = "order::serialize")]
    pub labels: BTreeMap<String, Scores>,
    /// Counts, by true label and then by predicted label.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(serialize_with = "order::serialize_confusion")]
    pub confusion: BTreeMap<String, BTreeMap<String, u64>>,
    /// With two classes, the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// With two classes, the area under the curve of the positive one's precision against its recall.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_precision: Option<f64>,
    /// With two classes, the one that is looked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive_class: Option<String>,
    /// The mean of −ln of the probability of the right class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
    /// For a model of counts, the mean Poisson deviance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poisson_deviance: Option<f64>,
    /// For a model of a quantile, the mean pinball loss at that quantile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinball_loss: Option<f64>,
    /// For a model of a quantile, the share of the labels that are at most their predictions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The mean squared error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mse: Option<f64>,
    /// The root mean squared error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The mean absolute error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// One less the ratio of the mean squared error to the variance of the labels. It takes two
    /// examples. For constant labels, it is 1 if every prediction is exact, and else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    /// The worst mistakes, worst first, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<Mistake>>,
    /// The data for charts, which JSON leaves out.
    #[serde(skip)]
    pub diagnostics: Diagnostics,
    /// The counts from which `labels` follows.
    #[serde(skip)]
    pub(crate) counts: BTreeMap<String, Counts>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Evaluation {
    /// The order in which labels are shown: numbers by their values, and then words, in which runs
    /// of digits count as numbers too.
    pub fn compare_labels(a: &str, b: &str) -> Ordering {
        order::compare(a, b)
    }

    /// The entries of [`Self::labels`], in the order of [`Self::compare_labels`].
    pub fn labels_in_order(&self) -> impl Iterator<Item = (&str, &Scores)> {
        order::entries(&self.labels)
    }

    /// A warning if most of the true labels are not among those that a model knows. The tag `O` is
    /// in any corpus of spans, so it does not count.
    pub(crate) fn unknown_labels(&self, known: &[String]) -> Option<Error> {
        let is_known: HashSet<_> = known.iter().collect();
        let (mut all, mut unknown, mut commonest) = (0, 0, (0, ""));
        let of_rows = self.confusion.iter().map(|(label, row)| (label, row.values().sum()));
        let of_sets = self.labels.iter().filter(|_| self.micro_f1.is_some());
        for (label, count) in of_rows.chain(of_sets.map(|(label, own)| (label, own.support))) {
            all += if label == "O" && self.spans == Some(true) { 0 } else { count };
            if !is_known.contains(label) {
                unknown += count;
                commonest = commonest.max((count, label));
            }
        }
        let share = match unknown {
            _ if 2 * unknown <= all => return None,
            _ if unknown >= all => "no label of this data is known to the model".to_owned(),
            _ => format!(
                "{}% of the labels of this data are unknown to the model",
                100 * unknown / all
            ),
        };
        let examples: Vec<_> = known.iter().take(3).map(|label| quoted(label)).collect();
        let (found, examples) = (quoted(commonest.1), examples.join(", "));
        let cause =
            format!("{share}: the data has {found}, and the model has labels such as {examples}");
        Some(Error::data(cause).remedy("spell the labels as they were in training"))
    }

    /// The scores that follow from a confusion matrix.
    fn of_labels(examples: u64, confusion: Confusion) -> Self {
        let mut counts = BTreeMap::<&str, Counts>::new();
        for (actual, row) in &confusion {
            for (predicted, &count) in row {
                counts.entry(predicted).or_default().predicted += count;
                let counts = counts.entry(actual).or_default();
                counts.actual += count;
                counts.right += if actual == predicted { count } else { 0 };
            }
        }
        let counts = counts.into_iter().map(|(name, own)| (name.to_owned(), own)).collect();
        Self { confusion, ..Self::of_counts(examples, counts) }
    }

    /// The scores that follow from the counts of each label.
    fn of_counts(examples: u64, counts: BTreeMap<String, Counts>) -> Self {
        let all = Counts::total(counts.values());
        let labels = Counts::scores_of(&counts);
        let mean = |of: fn(&Scores) -> f64| {
            labels.values().map(of).sum::<f64>() / labels.len().max(1) as f64
        };
        let overall = Scores {
            precision: mean(|scores| scores.precision),
            recall: mean(|scores| scores.recall),
            f1: mean(|scores| scores.f1),
            support: all.actual,
        };
        let accuracy = Some(ratio(all.right, all.actual));
        Self { examples, accuracy, overall: Some(overall), labels, counts, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    right: u64,
    predicted: u64,
    actual: u64,
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Counts {
    fn total<'a>(counts: impl Iterator<Item = &'a Self>) -> Self {
        counts.fold(Self::default(), |sum, counts| Self {
            right: sum.right + counts.right,
            predicted: sum.predicted + counts.predicted,
            actual: sum.actual + counts.actual,
        })
    }

    fn scores_of(counts: &BTreeMap<String, Self>) -> BTreeMap<String, Scores> {
        counts.iter().map(|(name, counts)| (name.clone(), counts.scores())).collect()
    }

    fn scores(self) -> Scores {
        Scores {
            precision: ratio(self.right, self.predicted),
            recall: ratio(self.right, self.actual),
            f1: ratio(2 * self.right, self.predicted + self.actual),
            support: self.actual,
        }
    }
}
