//! A linear model's coefficients and its cut-off, as `inspect` and the summary show them.

use std::io::{self, Write};

use aitken::{Coefficient, ColumnCross, CurvePoint, CutOff, Equation, Link, Term};
use indicatif::HumanCount;
use serde_json::Value;

use crate::show::{figure, safe, with_digits};

/// Unless `--top` asks for more, the table has this many categories or words of each column.
const LISTED_VALUES: usize = 50;

/// The cut-off, in a sentence.
pub fn cut_off(CutOff { label, probability, precision, recall, .. }: &CutOff) -> String {
    let measured = precision.zip(*recall).map(|(precision, recall)| {
        format!("; on rows not yet learned, precision {precision:.3} and recall {recall:.3}")
    });
    let (label, measured) = (safe(label), measured.unwrap_or_default());
    format!("Cut-off: predicts {label} from a probability of {probability}{measured}.")
}

/// A number to seven digits, which is as many as a weight has.
fn digits(value: f64) -> String {
    format!("{:?}", with_digits(value, 7))
}

fn describe(own: &Coefficient) -> String {
    let Coefficient { column, value, unit, .. } = own;
    let if_missing = own.if_missing.map(|value| format!("({} if missing)", digits(value)));
    let if_missing = if_missing.unwrap_or_default();
    safe(&match own.term {
        Term::Number if unit.is_empty() => format!("× {column} {if_missing}"),
        Term::Number => format!("× {column} in {unit} {if_missing}"),
        Term::Time => format!("× {column} in days since 1970 {if_missing}"),
        Term::Cross => format!("if {value}"),
        Term::Missing => format!("if {column} is missing"),
        Term::Word | Term::Calendar => format!("if {column} has {value}"),
        Term::Category | Term::Code => format!("if {column} = {value}"),
        _ => format!("× {column}"),
    })
}

/// What the outputs of a model stand for.
pub fn heading(equation: &Equation) -> String {
    match equation.link {
        Link::Identity => "the prediction".to_owned(),
        Link::Log => "the natural logarithm of the prediction".to_owned(),
        Link::Logistic => format!("the log odds of {}", safe(&equation.outputs[0])),
        Link::OneAgainstRest => "each class's log odds against the rest".to_owned(),
        _ => "each class's score, whose softmax is its probability".to_owned(),
    }
}

pub fn table(equation: &Equation, top: usize, out: &mut impl Write) -> io::Result<()> {
    let trees = if equation.curves.is_empty() { "" } else { "with the trees " };
    writeln!(out, "\nCoefficients, which {trees}add up to {}", heading(equation))?;
    let mut line = |cells: Vec<String>, text: &str| {
        let cells: String = cells.iter().map(|cell| format!(" {cell:>14}")).collect();
        writeln!(out, "{}", format!("{cells}  {text}").trim_end())
    };
    let numbers = |weights: &[f64]| weights.iter().copied().map(digits).collect();
    if equation.outputs.len() > 1 {
        line(equation.outputs.iter().map(|label| safe(label)).collect(), "")?;
    }
    line(numbers(&equation.intercept), "intercept")?;
    if let Some(length) = &equation.row_length {
        line(numbers(&length.intercept), "intercept, ÷ length")?;
    }
    let (mut omitted, most) = (equation.omitted, top.max(LISTED_VALUES));
    let is_alike = |a: &Coefficient, b: &Coefficient| {
        a.if_missing.or(b.if_missing).is_none() && (a.column == b.column || a.term == Term::Feature)
    };
    for group in equation.coefficients.chunk_by(is_alike) {
        for own in group.iter().take(most) {
            let divided = if own.scale.is_some() { ", ÷ length" } else { "" };
            line(numbers(&own.weights), &(describe(own) + divided))?;
        }
        omitted += group.len().saturating_sub(most);
    }
    if omitted > 0 {
        let omitted = HumanCount(omitted as u64);
        writeln!(out, "  Weaker features left out: {omitted}. A larger --top lists them.")?;
    }
    if equation.row_length.is_some() {
        writeln!(out, "  The length of a row follows from the scales that --json gives.")?;
    }
    if equation.label_noise > 0.0 {
        let noise = digits(equation.label_noise);
        writeln!(
            out,
            "  For flipped labels, a probability p becomes e + (1 - 2e) p, with e = {noise}."
        )?;
    }
    curves(equation, out)
}

/// The value of a column at one point of its curve.
pub fn point_value(point: &CurvePoint) -> String {
    match &point.value {
        Value::Null => "missing".to_owned(),
        Value::String(text) => safe(text),
        number => number.to_string(),
    }
}

fn curves(equation: &Equation, out: &mut impl Write) -> io::Result<()> {
    for curve in &equation.curves {
        let (column, strength) = (safe(&curve.column), figure(curve.strength));
        writeln!(out, "\nCurve of {column}, with a strength of {strength}")?;
        if equation.outputs.len() > 1 {
            let labels = equation.outputs.iter().map(|label| format!(" {:>14}", safe(label)));
            writeln!(out, "{}", labels.collect::<String>())?;
        }
        for point in &curve.points {
            let effects = point.effects.iter().map(|&own| format!(" {:>14}", figure(own)));
            writeln!(out, "{}  at {}", effects.collect::<String>(), point_value(point))?;
        }
    }
    if !equation.crosses.is_empty() {
        writeln!(out, "\nStrongest crosses, by what a pair adds beyond its two curves")?;
    }
    for ColumnCross { columns: [first, second], strength, .. } in &equation.crosses {
        writeln!(out, " {:>14}  {} × {}", figure(*strength), safe(first), safe(second))?;
    }
    Ok(())
}
