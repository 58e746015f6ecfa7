//! What a model has learned, by name.

use serde::Serialize;

use super::kind::Kind;

/// A readable account of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The kind of model.
    pub kind: Kind,
    /// The labels, in the order in which training first saw them.
    pub labels: Vec<String>,
    /// The number of weights, zeros included.
    pub weights: u64,
    /// The number of examples that the model has learned from.
    pub examples: u64,
    /// The training options, by name.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// A description of how the model reads data.
    pub input: String,
    /// The columns of a linear model's table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnRole>,
    /// A CRF's feature template, unless its data comes as attributes.
    pub template: Option<String>,
    /// A CRF's transition weights that apply at every token, strongest first.
    pub transitions: Vec<Transition>,
    /// Each label's strongest features, in the order of the labels.
    pub features: Vec<FeatureWeight>,
}

/// A column of a table, and what a model takes it for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnRole {
    /// The name from the header, or else the column's number.
    pub name: String,
    /// One of `label`, `weight`, `number`, `category`, `number and category`, `text`, `time`,
    /// `identifier` and `ignored`.
    pub role: String,
}

/// The weight of one label following another. Where a label has several states, it is the largest
/// among the steps that can be taken.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Transition {
    /// The label of a token.
    pub from: String,
    /// The label of the next token.
    pub to: String,
    /// The amount that the transition adds to a path's score.
    pub weight: f32,
}

/// The weight of a feature for a label. In a CRF it is the largest among the label's states.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FeatureWeight {
    /// The label that the weight scores; empty in regression.
    pub label: String,
    /// The feature, as the template or the data spells it.
    pub name: String,
    /// For an attribute of a `B` line with macros, the previous label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The amount that a feature value of 1 adds to the score.
    pub weight: f32,
}

/// Keeps the `top` strongest items of a list, strongest first.
pub(crate) fn keep_top<T>(list: &mut Vec<(f32, T)>, top: usize) {
    list.sort_by(|a, b| b.0.total_cmp(&a.0));
    list.truncate(top);
}
