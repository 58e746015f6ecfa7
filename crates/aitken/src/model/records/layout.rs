//! How sentences are written in a file.

use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result, counted, quoted};
use crate::model::options::Format;

/// The shape of a model's training data. The model stores it, and reads later data the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: Format,
    /// The number of columns, the label's included. CRFsuite data has 1, for its label.
    pub columns: usize,
    /// The label's column, from 0.
    pub label: usize,
    pub separator: Separator,
}

/// The separator of a file's cells. Only ASCII blanks separate: a no-break space is a token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Separator {
    /// Runs of spaces and tabs.
    Blanks,
    /// Tabs on a line that has one, and spaces on any other.
    #[default]
    Either,
    /// Tabs alone, since cells hold spaces.
    Tabs,
}

/// The fields of CoNLL-U, and the places of two of them.
pub(crate) const CONLLU_NAMES: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
pub(crate) const CONLLU_FORM: usize = 1;
pub(crate) const CONLLU_UPOS: usize = 3;

impl Layout {
    /// The layout of CRFsuite's data.
    pub fn attributes() -> Self {
        Self { format: Format::Crfsuite, columns: 1, label: 0, separator: Separator::Tabs }
    }

    /// The column that `--label` names.
    pub fn column(&self, name: &str) -> Result<usize> {
        let names = if self.format == Format::Conllu { &CONLLU_NAMES[..] } else { &[] };
        let named = names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let numbered = name.parse::<usize>().ok().filter(|n| (1..=self.columns).contains(n));
        let column = named.or(numbered.map(|number| number - 1));
        column.filter(|&column| names.is_empty() || column > CONLLU_FORM).ok_or_else(|| {
            Error::usage(format!("--label {} is not a column of labels", quoted(name))).remedy(
                match self.format {
                    Format::Conllu => format!("give one of {}", names[2..].join(", ")),
                    Format::Columns => format!("give a number from 1 to {}", self.columns),
                    Format::Crfsuite => {
                        "CRFsuite data has its label first: leave --label out".into()
                    }
                },
            )
        })
    }

    /// The columns that the built-in features read, words first. The other fields of CoNLL-U are
    /// annotations, which give the label away in training and are absent afterwards.
    pub fn inputs(&self) -> Vec<usize> {
        match self.format {
            Format::Conllu => vec![CONLLU_FORM],
            _ => (0..self.columns).filter(|&column| column != self.label).collect(),
        }
    }

    /// Whether the fields are consistent. A stored model's layout must be.
    pub fn is_valid(&self) -> bool {
        self.label < self.columns
            && match self.format {
                Format::Columns => self.columns >= 2,
                Format::Conllu => self.columns == CONLLU_NAMES.len(),
                Format::Crfsuite => self.columns == 1,
            }
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.format {
            Format::Columns => {
                write!(
                    f,
                    "{}, labels in column {}",
                    counted(self.columns, "column"),
                    self.label + 1
                )
            }
            Format::Conllu => {
                write!(f, "CoNLL-U, labels in {}", CONLLU_NAMES[self.label].to_uppercase())
            }
            Format::Crfsuite => f.write_str("CRFsuite attributes"),
        }
    }
}
