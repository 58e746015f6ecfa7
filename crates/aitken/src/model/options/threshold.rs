//! The value of `--threshold`: a cut-off, or the goal that one is chosen for.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) enum Threshold {
    /// The likeliest class is predicted.
    Off,
    Given(f64),
    F1,
    Precision(f64),
    Recall(f64),
}

impl Threshold {
    pub fn is_off(&self) -> bool {
        *self == Self::Off
    }

    /// Whether training has to find the cut-off.
    pub fn is_chosen(self) -> bool {
        !matches!(self, Self::Off | Self::Given(_))
    }
}

/// The range of the option: the thresholds whose number makes sense.
pub(super) struct ValidThresholds;

impl ValidThresholds {
    pub fn contains(&self, threshold: &Threshold) -> bool {
        match *threshold {
            Threshold::Off | Threshold::F1 => true,
            Threshold::Given(probability) => (0.0..=1.0).contains(&probability),
            Threshold::Precision(goal) | Threshold::Recall(goal) => goal > 0.0 && goal <= 1.0,
        }
    }
}

impl Value for Threshold {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once('=') {
            Some(("precision", goal)) => goal.parse().ok().map(Self::Precision),
            Some(("recall", goal)) => goal.parse().ok().map(Self::Recall),
            _ if text == "off" => Some(Self::Off),
            _ if text.eq_ignore_ascii_case("f1") => Some(Self::F1),
            _ => text.parse().ok().map(Self::Given),
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Given(probability) => write!(f, "{probability}"),
            Self::F1 => f.write_str("f1"),
            Self::Precision(goal) => write!(f, "precision={goal}"),
            Self::Recall(goal) => write!(f, "recall={goal}"),
        }
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        threshold.to_string()
    }
}

impl TryFrom<String> for Threshold {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("this is not a threshold")
    }
}
