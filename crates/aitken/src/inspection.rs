//! What a model has learned, by name.

use serde::Serialize;

use crate::Kind;

/// A readable account of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The kind of model.
    pub kind: Kind,
    /// The labels, in the order that training met them.
    pub labels: Vec<String>,
    /// The number of weights, zeros included.
    pub weights: u64,
    /// Examples that it has learned from.
    pub examples: u64,
    /// The training options, by name.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// How it reads data, in words.
    pub input: String,
    /// A CRF's feature template, unless its data comes as attributes.
    pub template: Option<String>,
    /// A CRF's weights of steps between labels that hold at every token, strongest first.
    pub transitions: Vec<Transition>,
    /// Each label's strongest features, in the order of the labels.
    pub features: Vec<FeatureWeight>,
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
    /// What the step adds to a path's score.
    pub weight: f32,
}

/// The weight of a feature for a label. In a CRF it is the largest among the label's states.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FeatureWeight {
    /// The label that it speaks for; empty in regression.
    pub label: String,
    /// The feature, as the template or the data spells it.
    pub name: String,
    /// For an attribute of a `B` line with macros, the label before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// What a value of 1 adds to the score.
    pub weight: f32,
}

/// Leaves the `top` strongest of a list, strongest first.
pub(crate) fn keep_top<T>(list: &mut Vec<(f32, T)>, top: usize) {
    list.sort_by(|a, b| b.0.total_cmp(&a.0));
    list.truncate(top);
}
