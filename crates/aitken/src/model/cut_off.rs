//! The cut-off that a classifier may store. The module `decision` applies it.

use serde::{Deserialize, Serialize};

/// The probability from which a classifier predicts one of its classes. Below it, the classifier
/// predicts the likeliest of the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CutOff {
    /// The positive class.
    pub label: String,
    /// The least probability at which that class is predicted.
    pub probability: f32,
    /// If training chose the cut-off, its precision on rows that had not been learned yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<f64>,
    /// If training chose the cut-off, its recall on those rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
}
