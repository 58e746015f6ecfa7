//! Detects the layout of sentences from the first lines of their file.

use hashbrown::HashSet;

use super::columns::ROWS_HINT;
use super::{conllu, crfsuite};
use crate::model::error::{Error, Result};
use crate::model::options::Format;
use crate::model::records::layout::{CONLLU_NAMES, CONLLU_UPOS, Layout, Separator};

/// The format that these lines are most likely in.
pub(crate) fn detect_format(lines: &[&str]) -> Format {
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
    pub(crate) fn detect(lines: &[&str], format: Option<Format>) -> Result<Self> {
        let format = format.unwrap_or_else(|| detect_format(lines));
        let separator =
            if format == Format::Columns { Separator::detect(lines) } else { Separator::Tabs };
        let (columns, label) = match format {
            Format::Conllu => (CONLLU_NAMES.len(), CONLLU_UPOS),
            Format::Crfsuite => (1, 0),
            Format::Columns => match separator.usual_count(lines).0 {
                0 | 1 => {
                    return Err(Error::data("the lines have one column, so there are no labels")
                        .remedy(format!(
                            "put a token and its label on each line, separated by a tab or a space{ROWS_HINT}"
                        )));
                }
                columns => (columns, columns - 1),
            },
        };
        Ok(Self { format, columns, label, separator })
    }
}
