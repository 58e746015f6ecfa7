//! Prints one line for each row or image.

use std::io::Write;

use serde::Serialize;

use super::{Distribution, PredictOptions};
use crate::model::classes::argmax;
use crate::model::error::on_one_line;

#[derive(Serialize)]
struct Line<'a, L> {
    label: L,
    #[serde(skip_serializing_if = "str::is_empty")]
    tag: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Distribution<'a>>,
}

// Writing to a `Vec` cannot fail, so those results are dropped.

/// Prints a class. With `--probabilities`, text shows the best label's and JSON shows all. Any tag
/// of the example goes in the JSON.
pub(crate) fn print_class(
    labels: &[String],
    probabilities: &[f32],
    tag: &str,
    options: PredictOptions,
    out: &mut Vec<u8>,
) {
    let best = argmax(probabilities);
    if options.json {
        let probabilities = options.probabilities.then_some(Distribution(labels, probabilities));
        let _ =
            serde_json::to_writer(&mut *out, &Line { label: &labels[best], tag, probabilities });
    } else {
        out.extend_from_slice(on_one_line(&labels[best]).as_bytes());
        if options.probabilities {
            let _ = write!(out, "\t{:.6}", probabilities[best]);
        }
    }
    out.push(b'\n');
}

/// Prints a regressor's prediction, rounded to the precision of its weights.
pub(crate) fn print_number(
    origin: f64,
    score: f32,
    tag: &str,
    options: PredictOptions,
    out: &mut Vec<u8>,
) {
    let value = origin + f64::from(score);
    let digits = 6.0 + (value.abs() / f64::from(score.abs())).log10().max(0.0);
    let label = format!("{value:.*e}", digits.min(16.0) as usize).parse().unwrap_or(value);
    if options.json {
        let _ = serde_json::to_writer(&mut *out, &Line { label, tag, probabilities: None });
    } else {
        let _ = write!(out, "{label:?}");
    }
    out.push(b'\n');
}
