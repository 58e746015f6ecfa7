//! Results as tables for people, and as JSON.

use std::fmt::Arguments;
use std::io::{self, Write};

use aitken::{Evaluation, Inspection, Kind, Scores};
use indicatif::HumanCount;
use serde::Serialize;

/// A line on standard error. Unlike `eprintln!`, it does not panic if nobody is listening.
pub fn note(text: Arguments) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// What a kind of model's examples are called.
pub fn examples(kind: Kind) -> &'static str {
    match kind {
        Kind::Crf => "sentences",
        Kind::Cnn => "images",
        _ => "rows",
    }
}

pub fn json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// The user's text with control characters spelled out, so that it cannot steer the terminal.
fn safe(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

pub fn evaluation(evaluation: &Evaluation, out: &mut impl Write) -> io::Result<()> {
    let (heading, unit, overall) = match evaluation.spans {
        true => ("type", "spans", "all spans"),
        false => ("label", "tokens", "mean"),
    };
    let mut rows: Vec<(String, &Scores)> =
        evaluation.labels.iter().map(|(name, scores)| (safe(name), scores)).collect();
    rows.push((overall.to_owned(), &evaluation.overall));
    let width = rows.iter().map(|row| row.0.chars().count()).fold(heading.len(), usize::max);
    writeln!(out, "{heading:width$}  precision  recall      F1  {unit:>9}")?;
    for (name, scores) in rows {
        let [precision, recall, f1] =
            [scores.precision, scores.recall, scores.f1].map(|score| 100.0 * score);
        let support = HumanCount(scores.support).to_string();
        writeln!(out, "{name:width$}  {precision:9.2}  {recall:6.2}  {f1:6.2}  {support:>9}")?;
    }
    let (tokens, sentences) = (HumanCount(evaluation.tokens), HumanCount(evaluation.examples));
    writeln!(
        out,
        "Token accuracy {:.2}% on {tokens} tokens in {sentences} sentences.",
        100.0 * evaluation.accuracy
    )
}

pub fn inspection(model: &Inspection, top: usize, out: &mut impl Write) -> io::Result<()> {
    let (weights, examples) = (HumanCount(model.weights), HumanCount(model.examples));
    writeln!(out, "A CRF with {weights} weights, learned from {examples} sentences.")?;
    writeln!(out, "It reads {}.\n\nSettings", model.input)?;
    for (name, value) in &model.settings {
        let value = match value.as_bool() {
            Some(on) => if on { "on" } else { "off" }.to_owned(),
            None => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
        };
        writeln!(out, "  {:12} {value}", name.replace('_', "-"))?;
    }
    writeln!(out, "\nLabels ({})\n  {}", model.labels.len(), safe(&model.labels.join(" ")))?;
    writeln!(out, "\nTransitions, strongest and weakest")?;
    let weakest = model.transitions.len().saturating_sub(top);
    for (rank, step) in model.transitions.iter().enumerate() {
        if rank < top || rank >= weakest {
            writeln!(out, "  {:8.3}  {} -> {}", step.weight, safe(&step.from), safe(&step.to))?;
        } else if rank == top {
            writeln!(out, "       ...")?;
        }
    }
    for features in model.features.chunk_by(|a, b| a.label == b.label) {
        writeln!(out, "\nStrongest features of {}", safe(&features[0].label))?;
        for feature in features {
            let after = feature.after.as_ref().map(|label| format!("  (after {})", safe(label)));
            writeln!(
                out,
                "  {:8.3}  {}{}",
                feature.weight,
                safe(&feature.name),
                after.unwrap_or_default()
            )?;
        }
    }
    Ok(())
}
