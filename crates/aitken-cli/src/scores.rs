//! The names of the scores, their spread over folds, and the list of mistakes.

use std::io::{self, Write};

use aitken::{CrossValidation, Evaluation, Mistake};
use indicatif::HumanCount;
use serde_json::Value;

use crate::show::{self, figure, safe};

/// One overall score of an evaluation.
pub struct Score {
    /// Its key in JSON.
    pub key: &'static str,
    pub name: &'static str,
    pub value: f64,
}

impl Score {
    /// Whether it is written as a percentage, as the tables of labels are.
    pub fn is_percentage(&self) -> bool {
        matches!(self.key, "accuracy" | "sequence_accuracy" | "f1" | "precision_at_1" | "micro_f1")
    }

    /// Whether a lower value is the better one.
    pub fn is_loss(&self) -> bool {
        matches!(
            self.key,
            "log_loss" | "poisson_deviance" | "pinball_loss" | "rmse" | "mse" | "mae"
        )
    }

    /// A value on the scale of this score, in a form that is easy to compare with others.
    pub fn spell(&self, value: f64) -> String {
        match value.abs() {
            _ if self.is_percentage() => percent(value),
            ..10.0 if matches!(self.key, "auc" | "average_precision" | "log_loss" | "r2") => {
                format!("{value:.4}")
            }
            10.0..1e3 => format!("{value:.2}"),
            1e3..1e12 if value > 0.0 => HumanCount(value.round() as u64).to_string(),
            _ => figure(value),
        }
    }

    /// Its standard deviation over the folds, if two or more of them have it.
    pub fn spread(&self, folds: &CrossValidation) -> Option<String> {
        folds.std.get(self.key).map(|&deviation| self.spell(deviation))
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// The overall scores that an evaluation has.
pub fn overall(own: &Evaluation) -> impl Iterator<Item = Score> {
    let f1 = if own.spans == Some(true) { "span F1" } else { "macro F1" };
    let accuracy = match (own.tokens, own.micro_f1) {
        (Some(_), _) => "token accuracy",
        (None, Some(_)) => "accuracy of whole sets",
        (None, None) => "accuracy",
    };
    let all = [
        ("precision_at_1", "precision at 1", own.precision_at_1),
        ("micro_f1", "micro F1", own.micro_f1),
        ("f1", f1, own.overall.as_ref().map(|scores| scores.f1)),
        ("accuracy", accuracy, own.accuracy),
        ("sequence_accuracy", "sentence accuracy", own.sequence_accuracy),
        ("auc", "AUC", own.auc),
        ("average_precision", "average precision", own.average_precision),
        ("log_loss", "log loss", own.log_loss),
        ("poisson_deviance", "Poisson deviance", own.poisson_deviance),
        ("pinball_loss", "pinball loss", own.pinball_loss),
        ("coverage", "coverage", own.coverage),
        ("rmse", "RMSE", own.rmse),
        ("mse", "MSE", own.mse),
        ("mae", "MAE", own.mae),
        ("r2", "R²", own.r2),
    ];
    all.into_iter().filter_map(|(key, name, value)| Some(Score { key, name, value: value? }))
}

pub fn cross_validation(folds: &CrossValidation, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Cross-validation, as the mean of {} folds", folds.count)?;
    show::evaluation(&folds.mean, out)?;
    let spread = |score: Score| Some(format!("{} {}", score.name, score.spread(folds)?));
    let spreads: Vec<_> = overall(&folds.mean).filter_map(spread).collect();
    writeln!(out, "Standard deviation over the folds: {}.", spreads.join(", "))
}

/// Where a mistake is, in the form that error messages use.
pub fn place(mistake: &Mistake) -> String {
    let mut place = safe(&mistake.file);
    place.extend(mistake.line.map(|line| format!(":{line}")));
    place.extend(mistake.row.map(|row| format!(": row {row}")));
    let token = mistake.sentence.zip(mistake.token);
    place.extend(token.map(|(sentence, token)| format!(": sentence {sentence}, token {token}")));
    place
}

/// A mistake's true label, the answer with its probability or its error, and any words around it.
pub fn description(mistake: &Mistake) -> String {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), safe);
    let spell = |value: &Value| match value.as_array() {
        Some(set) => format!("{{{}}}", Vec::from_iter(set.iter().map(spell)).join(", ")),
        None => spell(value),
    };
    let answer = match (mistake.error, mistake.predicted.as_f64()) {
        _ if mistake.predicted.is_array() => spell(&mistake.predicted),
        (Some(error), Some(predicted)) => {
            // The answer gets the decimals that show three digits of its error.
            let decimals = (2.0 - error.abs().log10().floor()).max(0.0) as usize;
            format!("{predicted:.decimals$} (off by {error:+.decimals$})")
        }
        _ => {
            let probability = mistake.probability.unwrap_or_default();
            format!("{} (probability {probability:.3})", spell(&mistake.predicted))
        }
    };
    let context = mistake.context.as_ref().map(|words| format!(": {}", safe(words)));
    format!("true {}, predicted {answer}{}", spell(&mistake.label), context.unwrap_or_default())
}

/// Lists the mistakes, if they were asked for.
pub fn mistakes(evaluation: &Evaluation, out: &mut impl Write) -> io::Result<()> {
    let Some(mistakes) = &evaluation.errors else { return Ok(()) };
    let heading = if mistakes.is_empty() { "There are no mistakes." } else { "Worst mistakes" };
    writeln!(out, "{heading}")?;
    for mistake in mistakes {
        writeln!(out, "{}: {}", place(mistake), description(mistake))?;
    }
    writeln!(out)
}
