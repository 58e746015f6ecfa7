//! Turns the probabilities of the classes into one class: the likeliest, or as a cut-off decides.

use super::classes::{Classes, argmax, number};
use super::cut_off::CutOff;
use super::error::{Error, Result, quoted};
use super::records::numbers::truth;

/// A class with less than this share of the rows is the rare one of two. Closer to a half, chance
/// would decide which class is rarer.
const RARE_SHARE: f64 = 0.45;

/// A message lists at most this many classes.
const LISTED_CLASSES: usize = 8;

/// How a class is picked.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Likeliest,
    CutOff { class: usize, probability: f32 },
}

impl Rule {
    pub fn of(cut_off: Option<&CutOff>, classes: &Classes) -> Self {
        let rule = |own: &CutOff| {
            let class = classes.find(&own.label)? as usize;
            Some(Self::CutOff { class, probability: own.probability })
        };
        cut_off.and_then(rule).unwrap_or(Self::Likeliest)
    }

    /// The index of the class to predict.
    pub fn pick(self, probabilities: &[f32]) -> usize {
        match self {
            Self::Likeliest => argmax(probabilities),
            Self::CutOff { class, probability } if probabilities[class] >= probability => class,
            Self::CutOff { class, .. } => {
                let others = (0..probabilities.len()).rev().filter(|&other| other != class);
                others
                    .max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]))
                    .unwrap_or(class)
            }
        }
    }
}

/// The labels that have at least this probability, the likeliest first.
pub(crate) fn pick_set(probabilities: &[f32], threshold: f32) -> Vec<usize> {
    let mut set: Vec<_> =
        (0..probabilities.len()).filter(|&at| probabilities[at] >= threshold).collect();
    set.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    set
}

/// Whether a label says yes or no, as `1`, `-1`, `true` and `no` do.
fn affirms(label: &str) -> Option<bool> {
    match number(label).or_else(|| truth(label)) {
        Some(1.0) => Some(true),
        Some(0.0 | -1.0) => Some(false),
        Some(_) => None,
        None => match &*label.to_ascii_lowercase() {
            "yes" | "y" | "positive" | "pos" => Some(true),
            "no" | "n" | "negative" | "neg" => Some(false),
            _ => None,
        },
    }
}

/// The positive one of two classes, unless the user names it: the one that says yes, or else the
/// rare one, or else the last in order. `counts` has each class's training rows, or is empty.
pub(crate) fn usual_positive_class(labels: &[String], counts: &[u64]) -> Option<usize> {
    let [first, second] = labels else { return None };
    let by_meaning = match [affirms(first), affirms(second)] {
        [Some(true), Some(false)] => Some(0),
        [Some(false), Some(true)] => Some(1),
        _ => None,
    };
    let rows = counts.iter().sum::<u64>() as f64;
    let rare = counts.iter().position(|&count| (count as f64) < RARE_SHARE * rows);
    let is_rising = number(first).zip(number(second)).map_or(first < second, |(a, b)| a < b);
    by_meaning.or(rare).or(Some(usize::from(is_rising)))
}

/// The first few classes, for a message.
pub(crate) fn list_classes(labels: &[String]) -> String {
    let listed: Vec<_> = labels.iter().take(LISTED_CLASSES).map(|label| quoted(label)).collect();
    listed.join(", ") + if labels.len() > LISTED_CLASSES { ", ..." } else { "" }
}

/// The index of a class that the user has named.
pub(crate) fn named_class(classes: &Classes, name: &str) -> Result<usize> {
    classes.find_for_scoring(name).map(|class| class as usize).ok_or_else(|| {
        Error::usage(format!("the model has no class {}", quoted(name)))
            .remedy(format!("give one of {}", list_classes(classes.names())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_positive_class_says_yes_or_is_rare_or_comes_last() {
        for (labels, counts, expected) in [
            (["+1", "-1"], &[90, 10][..], 0),
            (["No", "Yes"], &[10, 90], 1),
            (["left", "stayed"], &[20, 80], 0),
            (["spam", "ham"], &[51, 49], 0),
            (["9", "10"], &[], 1),
        ] {
            assert_eq!(usual_positive_class(&labels.map(String::from), counts), Some(expected));
        }
    }
}
