//! The top of the page: the one score that suits the task, beside that of a trivial rule.

use aitken::{Diagnostics, Evaluation};

use super::Scored;
use super::html::{name, text};
use crate::scores::{self, percent};

/// A class with less than this part of an even share is rare, and accuracy would hardly see it.
const RARE_PART: f64 = 0.5;

/// Any set of tags has rare ones. Token accuracy misleads only if one label has more than this share.
const DOMINANT_SHARE: f64 = 0.75;

/// Differences below this part of the baseline are rounding.
const ROUNDING: f64 = 1e-9;

struct Choice {
    /// The score's key in JSON.
    key: &'static str,
    baseline: f64,
    /// As HTML: the trivial rule, and what the score means.
    rule: String,
    meaning: String,
}

/// A regressor is judged by the loss that it has learned. `None` for any other model.
fn choose_for_numbers(scores: &Evaluation) -> Option<Choice> {
    let Diagnostics { label_deviation, constant_loss, quantile, .. } = scores.diagnostics;
    let mean = "Always predicting the mean of these labels".to_owned();
    let (key, rule, meaning) = match (quantile.zip(scores.coverage), scores.poisson_deviance) {
        (Some((quantile, coverage)), _) => (
            "pinball_loss",
            format!("Always predicting the {quantile} quantile of these labels"),
            format!(
                "The pinball loss is the error of a quantile. {} of the labels are at most their \
                 predictions, and {} should be.",
                percent(coverage),
                percent(quantile)
            ),
        ),
        (None, Some(_)) => (
            "poisson_deviance",
            mean,
            "The deviance measures each error against the noise of a count of that size.".into(),
        ),
        (None, None) => {
            ("rmse", mean, "RMSE is the typical error, in the units of the label.".into())
        }
    };
    let baseline = constant_loss.or(label_deviation)?;
    Some(Choice { key, baseline, rule, meaning: format!("{meaning} Lower is better.") })
}

fn choose(scores: &Evaluation) -> Choice {
    if let Some(choice) = choose_for_numbers(scores) {
        return choice;
    } else if scores.spans == Some(true) {
        let meaning = "A span is right only if its start, its end and its type all are.";
        let rule = "Marking no spans".into();
        return Choice { key: "f1", baseline: 0.0, rule, meaning: meaning.into() };
    }
    let total = scores.labels.values().map(|own| own.support).sum::<u64>() as f64;
    let present = scores.labels_in_order().filter(|(_, own)| own.support > 0);
    let mut shares: Vec<_> =
        present.map(|(label, own)| (label, own.support as f64 / total)).collect();
    shares.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (rarest, least) = shares.first().copied().unwrap_or_default();
    let (commonest, most) = shares.last().copied().unwrap_or_default();
    let always = format!("Always answering {}", name(commonest));
    if scores.micro_f1.is_some() {
        let baseline = 2.0 * most * total / (scores.examples as f64 + total);
        let meaning = "Micro F1 weighs the wrong labels and the missed ones of all rows against the right ones.";
        return Choice { key: "micro_f1", baseline, rule: always, meaning: meaning.into() };
    }
    let is_skewed = match scores.tokens {
        Some(_) => most > DOMINANT_SHARE && shares.len() > 1,
        None => least < RARE_PART / shares.len() as f64,
    };
    if !is_skewed {
        let meaning = "Accuracy is the share of the answers that are right.".into();
        return Choice { key: "accuracy", baseline: most, rule: always, meaning };
    }
    let why = format!(
        "Only {} of the labels are {}, so accuracy would hide the mistakes on them.",
        percent(least),
        name(rarest)
    );
    let at_random = "Ranking at random".to_owned();
    let (key, baseline, rule, meaning) = match scores.positive_class.as_deref() {
        Some(positive) if positive == rarest && scores.average_precision.is_some() => {
            ("average_precision", least, at_random, "This is their precision over all cut-offs.")
        }
        Some(_) if scores.auc.is_some() => (
            "auc",
            0.5,
            at_random,
            "AUC is the chance that a pair of the two classes is ranked rightly.",
        ),
        _ => {
            let baseline = 2.0 * most / (1.0 + most) / shares.len() as f64;
            ("f1", baseline, always, "Macro F1 gives every label the same weight.")
        }
    };
    Choice { key, baseline, rule, meaning: format!("{why} {meaning}") }
}

pub(super) fn section(scored: Option<&Scored>) -> String {
    scored.and_then(with_score).unwrap_or_else(|| {
        "<section id=\"lead\"><p class=\"score\">No held-out scores</p>\n\
         <p>Nothing on this page says how well the model does on new data. Train with \
         <code>--folds 5</code>, <code>--test-last 0.2</code> or <code>--test FILE</code> \
         to find out.</p></section>"
            .to_owned()
    })
}

/// `None` if nothing has been scored.
fn with_score(scored: &Scored) -> Option<String> {
    let Choice { key, baseline, rule, meaning } = choose(scored.scores);
    let score = scores::overall(scored.scores).find(|score| score.key == key);
    let score = score.filter(|_| scored.scores.examples > 0)?;
    let gain = if score.is_loss() { baseline - score.value } else { score.value - baseline };
    let verdict = match gain > ROUNDING * baseline {
        true => "",
        false => " <strong class=\"bad\">The model does no better than that.</strong>",
    };
    let spread = scored.folds.and_then(|folds| score.spread(folds));
    let (initial, rest) = score.name.split_at(1);
    Some(format!(
        "<section id=\"lead\"><p class=\"score\">{}{rest} <strong>{}</strong>{}</p>\n\
         <p class=\"baseline\">Baseline: <strong>{}</strong>. {rule} scores that.{verdict}</p>\n\
         <p>{meaning}</p>\n<p>{}</p></section>",
        initial.to_uppercase(),
        score.spell(score.value),
        spread.map(|spread| format!(" <small>± {spread}</small>")).unwrap_or_default(),
        score.spell(baseline),
        text(&scored.source),
    ))
}
