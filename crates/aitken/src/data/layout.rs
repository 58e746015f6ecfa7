//! How sentences are written in a file, and how that is told from its first lines.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::columns::{ROWS_HINT, Separator};
use super::{conllu, crfsuite};
use crate::error::{Error, Result, counted, quoted};
use crate::options::Format;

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

/// The format that these lines are most likely in.
pub(super) fn detect_format(lines: &[&str]) -> Format {
    let most = |count: usize, of: usize| 2 * count > of;
    let uncommented = || lines.iter().filter(|line| !line.starts_with('#'));
    if most(uncommented().filter(|line| conllu::fits(line)).count(), uncommented().count()) {
        return Format::Conllu;
    }
    if lines.iter().any(|line| line.starts_with("@weight:")) {
        return Format::Crfsuite;
    }
    let split: Vec<_> =
        lines.iter().filter_map(|line| line.trim_ascii_end().split_once('\t')).collect();
    if !most(split.len(), lines.len()) {
        return Format::Columns;
    }
    // Both formats may use tabs. Labels repeat, so the side with fewer distinct values has them.
    let firsts = split.iter().map(|pair| pair.0).collect::<HashSet<_>>().len();
    let rests = split.iter().map(|pair| pair.1).collect::<HashSet<_>>().len();
    let fields = || split.iter().flat_map(|pair| pair.1.split('\t'));
    let marked = fields().filter(|field| crfsuite::looks_like_attribute(field)).count();
    let varied = 5 * Separator::Tabs.usual_count(lines).1 < 4 * lines.len() && firsts < rests;
    let edges = fields().any(|field| field == "__BOS__");
    let named = 2 * marked >= fields().count() && firsts <= rests;
    if edges || named || (varied && 2 * firsts <= lines.len()) {
        Format::Crfsuite
    } else {
        Format::Columns
    }
}

impl Layout {
    /// The layout of training data that starts with these lines.
    pub(super) fn detect(lines: &[&str], format: Option<Format>) -> Result<Self> {
        let format = format.unwrap_or_else(|| detect_format(lines));
        let separator =
            if format == Format::Columns { Separator::detect(lines) } else { Separator::Tabs };
        let (columns, label) = match format {
            Format::Conllu => (conllu::NAMES.len(), conllu::UPOS),
            Format::Crfsuite => (1, 0),
            Format::Columns => match separator.usual_count(lines).0 {
                0 | 1 => {
                    return Err(Error::data("the lines have one column, so there are no labels")
                        .remedy(format!(
                            "put a token and its label on each line, parted by a tab or a space{ROWS_HINT}"
                        )));
                }
                columns => (columns, columns - 1),
            },
        };
        Ok(Self { format, columns, label, separator })
    }

    /// That of CRFsuite's data.
    pub fn attributes() -> Self {
        Self { format: Format::Crfsuite, columns: 1, label: 0, separator: Separator::Tabs }
    }

    /// The column that `--label` names.
    pub fn column(&self, name: &str) -> Result<usize> {
        let names = if self.format == Format::Conllu { &conllu::NAMES[..] } else { &[] };
        let named = names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let numbered = name.parse::<usize>().ok().filter(|n| (1..=self.columns).contains(n));
        let column = named.or(numbered.map(|number| number - 1));
        column.filter(|&column| names.is_empty() || column > conllu::FORM).ok_or_else(|| {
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
            Format::Conllu => vec![conllu::FORM],
            _ => (0..self.columns).filter(|&column| column != self.label).collect(),
        }
    }

    /// Whether the numbers make sense together, as a stored model's must.
    pub fn is_valid(&self) -> bool {
        self.label < self.columns
            && match self.format {
                Format::Columns => self.columns >= 2,
                Format::Conllu => self.columns == conllu::NAMES.len(),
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
                write!(f, "CoNLL-U, labels in {}", conllu::NAMES[self.label].to_uppercase())
            }
            Format::Crfsuite => f.write_str("CRFsuite attributes"),
        }
    }
}
