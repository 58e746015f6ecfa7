//! The scores of all folds of a cross-validation, taken together.

use std::collections::BTreeMap;

use serde::Serialize;

use super::diagnostics::Diagnostics;
use super::label_columns::ColumnScores;
use super::mistakes::Mistake;
use super::{Counts, Evaluation};

/// The result of cross-validation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// Each score is the mean over the folds that have it, and each count is their sum. A label may
    /// be too rare for one fold to score, so its scores come from the counts of all folds.
    #[serde(flatten)]
    pub mean: Evaluation,
    /// The number of folds.
    pub count: usize,
    /// The sample standard deviation of each score over the folds, by its key in JSON.
    pub std: BTreeMap<&'static str, f64>,
    /// The scores of each fold, by the same keys.
    pub each: Vec<BTreeMap<&'static str, f64>>,
}

impl Evaluation {
    /// Each overall score, with its key in JSON.
    fn scores_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut f64)> {
        let overall = self.overall.iter_mut().flat_map(|own| {
            [("precision", &mut own.precision), ("recall", &mut own.recall), ("f1", &mut own.f1)]
        });
        let optional = [
            ("precision_at_1", &mut self.precision_at_1),
            ("micro_f1", &mut self.micro_f1),
            ("accuracy", &mut self.accuracy),
            ("sequence_accuracy", &mut self.sequence_accuracy),
            ("auc", &mut self.auc),
            ("average_precision", &mut self.average_precision),
            ("log_loss", &mut self.log_loss),
            ("poisson_deviance", &mut self.poisson_deviance),
            ("pinball_loss", &mut self.pinball_loss),
            ("coverage", &mut self.coverage),
            ("mse", &mut self.mse),
            ("rmse", &mut self.rmse),
            ("mae", &mut self.mae),
            ("r2", &mut self.r2),
        ];
        overall.chain(optional.into_iter().filter_map(|(key, own)| Some((key, own.as_mut()?))))
    }

    /// Adds the counts of another fold, and takes on any score that only that fold has.
    fn absorb(&mut self, fold: &Self) {
        self.examples += fold.examples;
        self.skipped += fold.skipped;
        self.malformed += fold.malformed;
        self.tokens = self.tokens.zip(fold.tokens).map(|(own, other)| own + other);
        if let Some((own, other)) = self.overall.as_mut().zip(fold.overall.as_ref()) {
            own.support += other.support;
        }
        for (label, row) in &fold.confusion {
            let own = self.confusion.entry(label.clone()).or_default();
            row.iter().for_each(|(answer, count)| *own.entry(answer.clone()).or_default() += count);
        }
        for (label, counts) in &fold.counts {
            let own = self.counts.entry(label.clone()).or_default();
            *own = Counts::total([&*own, counts].into_iter());
        }
        self.auc = self.auc.or(fold.auc);
        self.average_precision = self.average_precision.or(fold.average_precision);
        self.r2 = self.r2.or(fold.r2);
        self.positive_class = self.positive_class.take().or(fold.positive_class.clone());
    }
}

impl CrossValidation {
    /// Combines two folds or more, and keeps the worst `errors` of their mistakes.
    pub(crate) fn new(mut folds: Vec<Evaluation>, errors: usize) -> Self {
        let scores = |fold: &mut Evaluation| fold.scores_mut().map(|(k, own)| (k, *own)).collect();
        let each: Vec<BTreeMap<_, _>> = folds.iter_mut().map(scores).collect();
        let (mut mean, mut std) = (folds[0].clone(), BTreeMap::new());
        folds[1..].iter().for_each(|fold| mean.absorb(fold));
        for (key, score) in mean.scores_mut() {
            let values: Vec<f64> = each.iter().filter_map(|fold| fold.get(key).copied()).collect();
            *score = values.iter().sum::<f64>() / values.len() as f64;
            let squares: f64 = values.iter().map(|value| (value - *score).powi(2)).sum();
            if values.len() > 1 {
                std.insert(key, (squares / (values.len() - 1) as f64).sqrt());
            }
        }
        mean.labels = Counts::scores_of(&mean.counts);
        mean.columns =
            ColumnScores::means(&Vec::from_iter(folds.iter().map(|fold| &*fold.columns)));
        let diagnostics: Vec<_> = folds.iter().map(|fold| &fold.diagnostics).collect();
        mean.diagnostics = Diagnostics::pooled(&diagnostics);
        let mistakes = folds.into_iter().flat_map(|fold| fold.errors).flatten();
        mean.errors = (errors > 0).then(|| Mistake::worst(mistakes, errors));
        Self { mean, count: each.len(), std, each }
    }
}
