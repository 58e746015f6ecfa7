//! The kinds of model.

use std::fmt;

use crate::model::error::{Error, Result};

/// The kinds of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A linear-chain conditional random field.
    Crf,
    /// A linear classifier or regressor.
    Linear,
    /// A convolutional net.
    Cnn,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Crf, Self::Linear, Self::Cnn];

    /// Returns an error unless this is the `wanted` kind.
    pub(crate) fn expect(self, wanted: Self) -> Result<()> {
        (self == wanted).then_some(()).ok_or_else(|| {
            Error::usage(format!("this is a {self} model, and not a {wanted} model"))
                .remedy(format!("give a model that `aitken train {wanted}` wrote"))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}
