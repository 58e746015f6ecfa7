//! An explanation as one line of text.

use serde_json::Value;

use crate::model::explanation::{Explanation, Share};

/// The line names this many shares, and sums up the rest.
const LISTED_SHARES: usize = 5;

/// An amount with its sign, to at least three decimals or three digits.
fn signed(amount: f64) -> String {
    match amount.abs() {
        0.0 => "+0".to_owned(),
        0.1.. => format!("{amount:+.3}"),
        1e-4.. => format!("{amount:+.*}", (2.0 - amount.abs().log10().floor()) as usize),
        _ => format!("{amount:+.2e}"),
    }
}

fn subject(Share { column, value, absent, .. }: &Share) -> String {
    match value {
        _ if *absent && column.is_empty() => "absent features".to_owned(),
        _ if *absent => format!("{column}: absent words"),
        Value::Null => format!("{column} is missing"),
        _ => format!("{column} = {value}"),
    }
}

/// As in `score of left +1.250: average row -0.750; plan = "monthly" +1.500; 3 others +0.500`.
pub(super) fn line(Explanation { label, score, prediction, base, shares }: &Explanation) -> String {
    // A single further share takes no more room than its summary would.
    let count = if shares.len() > LISTED_SHARES + 1 { LISTED_SHARES } else { shares.len() };
    let (listed, rest) = shares.split_at(count);
    let name = match (label, prediction) {
        (Some(label), _) => format!("score of {label}"),
        (None, Some(count)) => {
            format!("logarithm of {} is", signed(*count).trim_start_matches('+'))
        }
        (None, None) => "score".to_owned(),
    };
    let mut parts = vec![format!("{name} {}: average row {}", signed(*score), signed(*base))];
    parts.extend(listed.iter().map(|own| format!("{} {}", subject(own), signed(own.share))));
    if !rest.is_empty() {
        let sum = rest.iter().map(|own| own.share).sum();
        parts.push(format!("{} others {}", rest.len(), signed(sum)));
    }
    parts.join("; ")
}
