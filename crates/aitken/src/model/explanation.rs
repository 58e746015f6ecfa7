//! The reasons for one prediction of a linear model.

use serde::Serialize;

/// A row's score, as that of an average training row plus a share for each column or word.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The class whose score is explained. A regressor has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// A regressor's prediction, or under the Poisson loss its natural logarithm. Of two classes,
    /// the log odds of `label`; of more, its log probability less the mean of all the classes' log
    /// probabilities. With sets of labels, the label's score, for which training aims at 1 or 0.
    pub score: f64,
    /// Under the Poisson loss, the prediction, which is the exponential of the score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<f64>,
    /// The score of an average training row. Under row-adagrad, it has no words or categories.
    pub base: f64,
    /// The parts of `score − base`, the largest in size first.
    pub shares: Vec<Share>,
}

/// What one column, word or feature adds to a score, beyond what it adds to an average row's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The name of the column, or of the feature if the data is not a table. A cross has a name
    /// such as `shop × temp`.
    pub column: String,
    /// The number, category, time or word that the model has read; null if it is missing.
    pub value: serde_json::Value,
    /// Whether the share stands for all the words that the column lacks in this row, and for the
    /// row's length. With an empty `column`, it stands for the features that the row lacks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// The amount that it adds.
    pub share: f64,
}
