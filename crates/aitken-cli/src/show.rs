//! Results as tables for people, and as JSON.

use std::fmt::Arguments;
use std::io::{self, Write};

use aitken::{Evaluation, Input, Inspection, Kind, Report, Scores};
use indicatif::HumanCount;
use serde::Serialize;

use crate::scores::{self, Score};
use crate::{equation, roles};

/// A line on standard error. Unlike `eprintln!`, it does not panic if nobody is listening.
pub fn note(text: Arguments) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warnings(texts: &[String]) {
    for warning in texts {
        note(format_args!("warning: {warning}"));
    }
}

/// A writer that prints the warnings of pipes whenever it is flushed, as after each batch of answers.
pub struct WithWarnings<'a, W> {
    pub out: W,
    pub inputs: &'a [Input],
}

impl<W: Write> Write for WithWarnings<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inputs.iter().for_each(|input| warnings(&input.take_early_warnings()));
        self.out.flush()
    }
}

/// The sentence on the rows that hold nothing to learn from.
pub fn blank_rows(count: u64) -> String {
    let count = HumanCount(count);
    format!("Rows skipped as wild, as empty, as unlabelled or as repeats of the header: {count}.")
}

/// The sentence on what `--nonlinear` has added, or would add.
pub fn nonlinear(report: &Report) -> Option<String> {
    let Some(added) = report.nonlinear else {
        let gain = 100.0 * report.nonlinear_gain?;
        return Some(format!(
            "Try --nonlinear: on a sample, it takes at least {gain:.0}% off the loss."
        ));
    };
    let parts = [(added.trees, "trees"), (added.crossed_levels, "crossed levels")];
    let parts = parts.iter().filter(|own| own.0 > 0).map(|own| counted(own.0 as u64, own.1));
    let parts = Vec::from_iter(parts).join(" and ");
    Some(match (added.held_out_gain, parts.is_empty()) {
        (None, true) => "The rows are too few for bins and crosses, so the model is linear.".into(),
        (_, true) => {
            "Bins and crosses did not help on held-out rows, so the model is linear.".into()
        }
        (Some(gain), _) if gain > 0.0 => {
            format!(
                "Bins and crosses took {:.1}% off the loss of held-out rows: {parts}.",
                100.0 * gain
            )
        }
        _ => format!("Bins and crosses: {parts}."),
    })
}

/// What a kind of model's examples are called.
pub fn examples(kind: Kind) -> &'static str {
    match kind {
        Kind::Crf => "sentences",
        Kind::Cnn => "images",
        _ => "rows",
    }
}

/// "1 pass", "1,200 rows".
pub fn counted(count: u64, plural: &str) -> String {
    match (count, plural) {
        (1, "passes") => "1 pass".to_owned(),
        (1, _) => format!("1 {}", plural.trim_end_matches('s')),
        _ => format!("{} {plural}", HumanCount(count)),
    }
}

pub fn json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// The user's text with control characters spelled out, so that it cannot steer the terminal.
pub fn safe(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

pub fn evaluation(evaluation: &Evaluation, out: &mut impl Write) -> io::Result<()> {
    if let Some(overall) = &evaluation.overall {
        scores(evaluation, overall, out)?;
    }
    if !evaluation.confusion.is_empty() && evaluation.tokens.is_none() {
        confusion(evaluation, out)?;
    }
    if evaluation.malformed > 0 {
        writeln!(out, "Bad records skipped: {}.", HumanCount(evaluation.malformed))?;
    }
    if evaluation.skipped > evaluation.malformed {
        writeln!(out, "{}", blank_rows(evaluation.skipped - evaluation.malformed))?;
    }
    if let Some(share) = evaluation.sequence_accuracy {
        writeln!(out, "Every label is right in {} of the sentences.", scores::percent(share))?;
    }
    for column in &evaluation.columns {
        let (name, accuracy) = (safe(&column.name), scores::percent(column.accuracy));
        let f1 = column.f1.map(|f1| format!(", span F1 {}", scores::percent(f1)));
        writeln!(out, "Column {name}: accuracy {accuracy}{}.", f1.unwrap_or_default())?;
    }
    writeln!(out, "{}", headline(evaluation))
}

/// The overall scores, in a sentence.
fn headline(evaluation: &Evaluation) -> String {
    let noun = if evaluation.tokens.is_some() { "sentences" } else { "examples" };
    let examples = counted(evaluation.examples, noun);
    let first = match (evaluation.accuracy.map(|accuracy| 100.0 * accuracy), evaluation.tokens) {
        (Some(accuracy), Some(tokens)) => {
            let name = if evaluation.columns.is_empty() { "Token" } else { "Joint token" };
            format!("{name} accuracy {accuracy:.2}% on {} in {examples}", counted(tokens, "tokens"))
        }
        (Some(_), None) if evaluation.micro_f1.is_some() => {
            let [first, f1, whole] =
                [evaluation.precision_at_1, evaluation.micro_f1, evaluation.accuracy]
                    .map(|share| scores::percent(share.unwrap_or_default()));
            format!("Precision at 1 {first} on {examples}, micro F1 {f1}, whole sets right {whole}")
        }
        (Some(accuracy), None) => format!("Accuracy {accuracy:.2}% on {examples}"),
        (None, _) => format!("Scored {examples}"),
    };
    // The percentages have been printed by now.
    let others = scores::overall(evaluation).filter(|score| !score.is_percentage());
    let spell = |score: Score| {
        let class = evaluation.positive_class.as_ref().filter(|_| score.key == "average_precision");
        let class = class.map(|class| format!(" for {}", safe(class))).unwrap_or_default();
        format!(", {} {}{class}", score.name, figure(score.value))
    };
    format!("{first}{}.", others.map(spell).collect::<String>())
}

/// What a table of scores calls its rows, the things that it counts, and its last row.
pub fn score_names(evaluation: &Evaluation) -> [&'static str; 3] {
    match evaluation.spans {
        Some(true) => ["type", "spans", "all spans"],
        Some(false) => ["label", "tokens", "mean"],
        None if evaluation.micro_f1.is_some() => ["label", "examples", "mean"],
        None => ["class", "examples", "mean"],
    }
}

/// A model's settings, as its flags spell them.
pub fn settings(model: &Inspection) -> impl Iterator<Item = (String, String)> {
    model.settings.iter().map(|(name, value)| {
        let value = match value.as_bool() {
            Some(on) => if on { "on" } else { "off" }.to_owned(),
            None => value.as_str().map_or_else(|| value.to_string().replace("null", "auto"), safe),
        };
        (name.replace('_', "-"), value)
    })
}

/// The nearest number that has so many significant digits.
pub fn with_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A number of any size, to about four digits.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 | 0.01..1e4 => format!("{value:.4}"),
        _ => format!("{value:.3e}"),
    }
}

fn scores(evaluation: &Evaluation, overall: &Scores, out: &mut impl Write) -> io::Result<()> {
    let [heading, unit, total] = score_names(evaluation);
    let mut rows: Vec<(String, &Scores)> =
        evaluation.labels_in_order().map(|(name, scores)| (safe(name), scores)).collect();
    rows.push((total.to_owned(), overall));
    let width = rows.iter().map(|row| row.0.chars().count()).fold(heading.len(), usize::max);
    writeln!(out, "{heading:width$}  precision  recall      F1  {unit:>9}")?;
    for (name, scores) in rows {
        let [precision, recall, f1] =
            [scores.precision, scores.recall, scores.f1].map(|score| 100.0 * score);
        let support = HumanCount(scores.support).to_string();
        writeln!(out, "{name:width$}  {precision:9.2}  {recall:6.2}  {f1:6.2}  {support:>9}")?;
    }
    Ok(())
}

/// A matrix of more classes than this is left to the JSON.
const MAX_CONFUSION: usize = 20;

fn confusion(evaluation: &Evaluation, out: &mut impl Write) -> io::Result<()> {
    let labels = || evaluation.labels_in_order().map(|(label, _)| label);
    if evaluation.labels.len() > MAX_CONFUSION {
        return Ok(());
    }
    let mut rows = vec![vec!["true \\ predicted".to_owned()]];
    rows[0].extend(labels().map(safe));
    for actual in labels() {
        let Some(counts) = evaluation.confusion.get(actual) else { continue };
        let counts = labels().map(|label| counts.get(label).unwrap_or(&0).to_string());
        rows.push(std::iter::once(safe(actual)).chain(counts).collect());
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        write!(out, "\n{:1$}", row[0], width(0))?;
        (1..row.len()).try_for_each(|at| write!(out, "  {:>1$}", row[at], width(at)))?;
    }
    writeln!(out, "\n")
}

pub fn inspection(model: &Inspection, top: usize, out: &mut impl Write) -> io::Result<()> {
    let (weights, examples) =
        (counted(model.weights, "weights"), counted(model.examples, examples(model.kind)));
    let name = match model.kind {
        Kind::Crf => "A CRF",
        Kind::Cnn => "A convolutional net",
        _ => "A linear model",
    };
    writeln!(out, "{name} with {weights}, learned from {examples}.")?;
    writeln!(out, "It reads {}.", safe(&model.input))?;
    roles::lines(&model.columns, usize::MAX).try_for_each(|line| writeln!(out, "{line}"))?;
    model.cut_off.iter().try_for_each(|own| writeln!(out, "{}", equation::cut_off(own)))?;
    writeln!(out, "\nSettings")?;
    settings(model).try_for_each(|(name, value)| writeln!(out, "  {name:18} {value}"))?;
    if !model.labels.is_empty() {
        writeln!(out, "\nLabels ({})\n  {}", model.labels.len(), safe(&model.labels.join(" ")))?;
    }
    if !model.transitions.is_empty() {
        writeln!(out, "\nTransitions, strongest and weakest")?;
    }
    let weakest = model.transitions.len().saturating_sub(top);
    for (rank, step) in model.transitions.iter().enumerate() {
        if rank < top || rank >= weakest {
            writeln!(out, "  {:8.3}  {} -> {}", step.weight, safe(&step.from), safe(&step.to))?;
        } else if rank == top {
            writeln!(out, "       ...")?;
        }
    }
    model.equation.iter().try_for_each(|own| equation::table(own, top, out))?;
    for features in model.features.chunk_by(|a, b| a.label == b.label) {
        match features[0].label.as_str() {
            "" => writeln!(out, "\nStrongest features")?,
            label => writeln!(out, "\nStrongest features of {}", safe(label))?,
        }
        for feature in features {
            let after = feature.after.as_ref().map(|label| format!("  (after {})", safe(label)));
            writeln!(
                out,
                "  {:>10}  {}{}",
                figure(feature.weight.into()),
                safe(&feature.name),
                after.unwrap_or_default()
            )?;
        }
    }
    Ok(())
}
