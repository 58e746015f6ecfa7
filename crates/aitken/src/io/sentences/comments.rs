//! Distinguishes a comment in a file of columns from a token that starts with `#`.
//!
//! Both `# sent_id = 7` and `# s7` are comments, while `# O` and `#rust B-LANG` are tokens. The
//! difference is that a token has the file's number of columns, and a label among them.

use hashbrown::{HashMap, HashSet};

use super::outline::{Outline, nearly_all};
use super::sample::Sample;
use crate::model::metrics::is_tag;
use crate::model::records::layout::Separator;

/// What the start of a file shows about its labels and its comments.
#[derive(Default)]
pub(super) struct Comments {
    separator: Separator,
    columns: usize,
    /// The column of labels or, in a file without labels, the last one.
    judged: usize,
    /// The values that tokens have in that column.
    values: HashSet<String>,
    /// The first cells of the comments that have as many cells as a token.
    marks: HashSet<String>,
    /// Whether the sample has a comment.
    pub are_used: bool,
}

impl Comments {
    /// `label` is the file's column of labels, and `known` are the model's. `are_expected` says
    /// whether its training data had comments.
    pub fn detect(
        (sample, outline): (&Sample, &Outline),
        label: Option<usize>,
        known: &[String],
        are_expected: bool,
    ) -> Self {
        let (separator, columns) = (outline.separator, outline.columns);
        let judged = label.unwrap_or(columns.saturating_sub(1));
        let (mut values, mut lines, mut tags) = (HashMap::<_, usize>::new(), 0, 0);
        for value in outline.rows().filter_map(|row| row.into_iter().nth(judged)) {
            (lines, tags) = (lines + 1, tags + usize::from(is_tag(&value)));
            *values.entry(value).or_default() += 1;
        }
        // A label with a space that occurs only once may be a line with a column too many.
        let values = values.into_iter().filter(|(value, count)| *count > 1 || !value.contains(' '));
        let values = values.map(|(value, _)| value).chain(known.iter().cloned()).collect();
        let mut comments = Self { separator, columns, judged, values, ..Self::default() };
        let has_tags = label.is_some() && nearly_all(tags, lines);
        if has_tags || are_expected {
            comments.marks.insert("#".into());
        }
        if label.is_some() {
            comments.marks.extend(comments.marks_in(sample, has_tags));
        }
        comments.are_used = sample.marked_lines().any(|line| comments.is_comment(line, true));
        comments
    }

    /// The first cells of the lines that would be tokens with a label that no other token has.
    /// Among span tags, one such line is a comment. Other labels may be rare, so it takes two lines
    /// with different labels, as the numbers of sentences are.
    fn marks_in(&self, sample: &Sample, has_tags: bool) -> Vec<String> {
        let mut odd: HashMap<String, HashSet<String>> = HashMap::new();
        for row in sample.marked_lines().filter_map(|line| self.separator.row(line, self.columns)) {
            if !self.has_label(&row) {
                odd.entry(row[0].clone()).or_default().insert(row[self.judged].clone());
            }
        }
        let marks = odd.into_iter().filter(|(_, labels)| has_tags || labels.len() > 1);
        marks.map(|(mark, _)| mark).collect()
    }

    /// Whether a token of the sample or the model has this label.
    pub fn is_known(&self, label: &str) -> bool {
        self.values.contains(label)
    }

    fn is_label(&self, cell: &str) -> bool {
        self.is_known(cell) || is_tag(cell)
    }

    /// In the Penn Treebank, the part of speech of `#` is `#`.
    fn has_label(&self, row: &[String]) -> bool {
        self.is_label(&row[self.judged]) || (self.judged > 0 && row[self.judged] == row[0])
    }

    /// Whether a line that starts with `#` is a comment. `is_first` says that no token of its
    /// sentence comes before it.
    #[cold]
    pub fn is_comment(&self, line: &str, is_first: bool) -> bool {
        let words: Vec<_> = line.split_ascii_whitespace().collect();
        match self.separator.row(line, self.columns) {
            // In a list of bare tokens, only a space shows that a line is more than a token.
            Some(_) if self.columns == 1 => {
                is_first && words.len() > 1 && self.marks.contains(words[0])
            }
            Some(row) => is_first && self.marks.contains(&row[0]) && !self.has_label(&row),
            // A token that has lost or gained a cell must remain an error.
            None if words.len() > 1 => {
                let cells = self.separator.cells(line);
                let is_token = cells.len().abs_diff(self.columns) == 1
                    && self.columns > 1
                    && cells.last().is_some_and(|last| self.is_label(last));
                !is_token
            }
            None => is_first && (words == ["#"] || self.are_used || line.contains('=')),
        }
    }
}
