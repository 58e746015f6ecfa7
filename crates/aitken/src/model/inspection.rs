//! What a model has learned, by name.

use serde::Serialize;

use super::cut_off::CutOff;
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
    /// The cut-off of a linear classifier that was trained with `threshold`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<CutOff>,
    /// A linear model's weights. In JSON, its keys stand beside the others.
    #[serde(flatten)]
    pub equation: Option<Equation>,
}

/// A linear model in the user's own units. Each output is its intercept plus the terms of a row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Equation {
    /// How the outputs become a prediction.
    pub link: Link,
    /// The class of each output. Two classes have one output, and a regressor's has no class.
    pub outputs: Vec<String>,
    /// The constant of each output.
    pub intercept: Vec<f64>,
    /// The terms, column by column. A column's number comes first, and then its strongest features.
    pub coefficients: Vec<Coefficient>,
    /// How many weaker categories, words or sparse features are not listed.
    pub omitted: usize,
    /// The share ε of labels that are taken to be flipped. A probability p becomes ε + (1 − 2ε) p.
    pub label_noise: f64,
    /// Present if the model reads documents, whose length does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_length: Option<RowLength>,
    /// If `nonlinear` has added trees to the terms, the whole effect of each column, strongest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
    /// The pairs of columns whose effects depend most on each other in those trees.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crosses: Vec<ColumnCross>,
}

/// How the outputs of a model with trees depend on one column, on average over the others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The name of the column, or of a part of a time such as `date:hour`.
    pub column: String,
    /// The standard deviation of the effects.
    pub strength: f64,
    /// A column's deciles, or all its values if they are few, or its commonest categories.
    pub points: Vec<CurvePoint>,
}

/// One point of a [`Curve`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The number, category or time; null for a missing value.
    pub value: serde_json::Value,
    /// What it adds to each output, beyond the mean of the curve.
    pub effects: Vec<f64>,
}

/// Two columns that matter together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnCross {
    /// The names of the two, as in their curves.
    pub columns: [String; 2],
    /// The standard deviation of what the pair adds to an output beyond its two curves.
    pub strength: f64,
}

/// How the outputs of a linear model become a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Link {
    /// The output is the prediction.
    Identity,
    /// The output is the natural logarithm of the prediction, as under the Poisson loss.
    Log,
    /// The output is the log odds of its class.
    Logistic,
    /// The softmax of the outputs gives the probabilities.
    Softmax,
    /// A probability is its output's logistic function, over the sum of all, as in LIBLINEAR.
    OneAgainstRest,
}

/// One term of an [`Equation`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// The name of the column, or of the feature if the data is not a table. A cross has a name
    /// such as `shop × temp`.
    pub column: String,
    /// What the weights are multiplied by.
    pub term: Term,
    /// The category, code, word, part of the calendar or combination, if the term has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// The unit that the column's numbers are written with, if any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unit: String,
    /// The weight for each output.
    pub weights: Vec<f64>,
    /// For a number or a time, the value that is used where the cell has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_missing: Option<f64>,
    /// Present if the term is divided by the [length of the row](RowLength).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
}

/// What the weights of a [`Coefficient`] are multiplied by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Term {
    /// The number in the cell.
    Number,
    /// The time in the cell, in days since the start of 1970.
    Time,
    /// 1 if the cell is this category. In a column of numbers, that is a word or a sentinel.
    Category,
    /// 1 if the cell is this number, in a column that is both a number and a category.
    Code,
    /// 1 if the cell's time is in this month, weekday or hour.
    Calendar,
    /// 1 if the cell is missing.
    Missing,
    /// The count of the word in the cell. Under Newton's method a word counts once.
    Word,
    /// The value of a sparse feature that belongs to no column.
    Feature,
    /// 1 if the row has this combination of values, in the columns of one cross of `--cross`.
    Cross,
}

/// The length of a document is the Euclidean norm of `intercept_scale` and of each sparse feature's
/// value times its [`Coefficient::scale`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowLength {
    /// A further constant for each output, which is divided by the length.
    pub intercept: Vec<f64>,
    /// What that constant counts for in the length.
    pub intercept_scale: f64,
    /// The scale of a feature that the model does not have.
    pub unknown_scale: f64,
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
