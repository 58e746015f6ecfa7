//! The charts of an evaluation: precision against recall, calibration and residuals.

use aitken::{Evaluation, ProbabilityBin};
use indicatif::HumanCount;

use super::charts::{Axis, Chart};
use super::html::{cells, name, side_by_side, table};
use crate::scores::percent;

/// The numbers of examples and of hits in each bin and all before it.
fn running<'a>(bins: impl Iterator<Item = &'a ProbabilityBin>) -> Vec<(f64, f64)> {
    let add = |sums: &mut (f64, f64), bin: &ProbabilityBin| {
        *sums = (sums.0 + bin.examples as f64, sums.1 + bin.hits as f64);
        Some(*sums)
    };
    bins.scan((0.0, 0.0), add).collect()
}

pub(super) fn precision_and_recall(scores: &Evaluation, cut_off: f32) -> String {
    let above = running(scores.diagnostics.ranking.iter());
    let totals = above.last().filter(|totals| totals.1 > 0.0);
    let Some((positive, &(examples, hits))) = scores.positive_class.as_ref().zip(totals) else {
        return String::new();
    };
    let own = scores.labels.get(positive).cloned().unwrap_or_default();
    let line = above.iter().map(|&(flagged, right)| (right / hits, right / flagged)).collect();
    let chart = Chart {
        reference: vec![(0.0, hits / examples), (1.0, hits / examples)],
        mark: Some((own.recall, own.precision)),
        ..Chart::new(Axis::Share("recall"), Axis::Share("precision"), line)
    };
    let caption = format!(
        "The red mark is the model's cut-off: it answers {} from a probability of {}, with \
         precision {} and recall {}. The grey line is ranking at random.",
        name(positive),
        cut_off,
        percent(own.precision),
        percent(own.recall),
    );

    let bins = &scores.diagnostics.calibration;
    let row = |(tenths, (flagged, right)): (usize, (f64, f64))| {
        let precision = if flagged > 0.0 { percent(right / flagged) } else { "–".to_owned() };
        let columns = [precision, percent(right / hits), percent(flagged / examples)];
        ((tenths as f64 / bins.len() as f64).to_string(), cells(columns))
    };
    let rows = (1..bins.len()).rev().zip(running(bins.iter().rev())).rev().map(row);
    let table = table("scores", ["cut-off", "precision", "recall", "flagged"], rows);
    side_by_side([chart.figure(&caption), table])
}

pub(super) fn calibration(scores: &Evaluation) -> String {
    let bins = || scores.diagnostics.calibration.iter().filter(|bin| bin.examples > 0);
    let observed = |bin: &ProbabilityBin| bin.hits as f64 / bin.examples as f64;
    let caption = match &scores.positive_class {
        Some(positive) => format!("How often the label is {}, by its probability.", name(positive)),
        None => "How often the answer is right, by its probability.".to_owned(),
    };
    let line = bins().map(|bin| (bin.mean(), observed(bin))).collect();
    let chart = Chart {
        reference: vec![(0.0, 0.0), (1.0, 1.0)],
        ..Chart::new(Axis::Share("predicted probability"), Axis::Share("observed share"), line)
    };
    let row = |bin: &ProbabilityBin| {
        (percent(bin.mean()), cells([percent(observed(bin)), HumanCount(bin.examples).to_string()]))
    };
    let unit = if scores.tokens.is_some() { "tokens" } else { "examples" };
    side_by_side([
        chart.figure(&format!("{caption} On the grey line, probabilities mean what they say.")),
        table("scores", ["predicted", "observed", unit], bins().map(row)),
    ])
}

pub(super) fn residuals(scores: &Evaluation) -> String {
    let sample = &scores.diagnostics.predictions;
    let predictions = || sample.iter().map(|point| point[0]);
    let ends = [predictions().fold(f64::MAX, f64::min), predictions().fold(f64::MIN, f64::max)];
    let scatter = |y, of: fn(f64, f64) -> f64| Chart {
        dots: sample.iter().map(|&[predicted, label]| (predicted, of(predicted, label))).collect(),
        reference: ends.map(|end| (end, of(end, end))).into(),
        ..Chart::new(Axis::Plain("predicted"), Axis::Plain(y), Vec::new())
    };
    let plain = |caption: &str| {
        scatter("label − predicted", |predicted, label| label - predicted).figure(caption)
    };
    let missed = "A curve or a funnel in the residuals is a pattern that the model has missed.";
    let errors = match scores.diagnostics.quantile {
        Some(quantile) => plain(&format!(
            "At every prediction, {} of the rows should lie on or below the grey line.",
            percent(quantile)
        )),
        None if scores.poisson_deviance.is_some() => {
            let pearson = |predicted: f64, label: f64| {
                (label - predicted) / predicted.max(f64::MIN_POSITIVE).sqrt()
            };
            scatter("(label − predicted) / √predicted", pearson)
                .figure(&format!("Larger counts vary more, so each residual is scaled. {missed}"))
        }
        None => plain(missed),
    };
    let shown = HumanCount(sample.len() as u64);
    side_by_side([
        scatter("label", |_, label| label).figure(&format!(
            "{shown} of the {} rows. On the grey line, the prediction is exact.",
            HumanCount(scores.examples)
        )),
        errors,
    ])
}
