//! The two languages of templates, and how their comments and their edges of a sentence differ.

use serde::{Deserialize, Serialize};

use super::wapiti;

/// The language of a template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dialect {
    #[default]
    Crfpp,
    Wapiti,
}

impl Dialect {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// A line without any comment, and without the blanks around it.
    pub fn content(self, line: &str) -> &str {
        match self {
            Self::Crfpp if line.trim().starts_with('#') => "",
            Self::Crfpp => line.trim(),
            Self::Wapiti => wapiti::content(line),
        }
    }

    /// The cell of a token this far before (`-`) or after (`+`) the sentence.
    pub(super) fn outside_name(self, sign: char, distance: usize) -> String {
        match self {
            Self::Crfpp => format!("_B{sign}{distance}"),
            Self::Wapiti => wapiti::outside_name(sign, distance),
        }
    }
}
