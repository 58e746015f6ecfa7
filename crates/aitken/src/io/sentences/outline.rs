//! The outline of a file of columns: its separator, its header and the number of its columns.

use super::header;
use super::sample::Sample;
use super::separator::has_inner_tab;
use crate::io::sentence_column::is_empty_row;
use crate::model::metrics::is_tag;
use crate::model::records::layout::Separator;

pub(super) struct Outline<'a> {
    pub separator: Separator,
    /// The line that names the columns, and those names.
    pub header: Option<&'a str>,
    pub names: Vec<String>,
    /// The lines that are surely tokens, by sentence.
    pub sentences: Vec<Vec<&'a str>>,
    /// The usual number of columns, and how many lines have it.
    pub columns: usize,
    pub agreeing: usize,
}

impl<'a> Outline<'a> {
    /// Reads a sample as a `table` of that kind, or else as columns with blanks between them. A
    /// header may have the `expected` names.
    pub fn new(sample: &'a Sample, table: Option<Separator>, expected: &[&str]) -> Self {
        let delimiter = table.and_then(Separator::delimiter);
        let is_break =
            |line: &&str| delimiter.is_some_and(|own| is_empty_row(line.as_bytes(), own));
        let lines: Vec<_> = sample.lines().into_iter().filter(|line| !is_break(line)).collect();
        let names = header::names(&lines, table.unwrap_or_default(), expected);
        let header = names.as_ref().map(|_| lines[0]);
        let mut sentences = Vec::new();
        for paragraph in sample.sentences() {
            let lines = paragraph.iter().map(String::as_str).filter(|&line| Some(line) != header);
            let lines: Vec<_> = lines.collect();
            let parts = lines.split(is_break).filter(|lines| !lines.is_empty());
            sentences.extend(parts.map(<[_]>::to_vec));
        }
        let lines = sentences.concat();
        let separator = table.unwrap_or_else(|| Separator::detect(&lines));
        let names = names.unwrap_or_default();
        let (columns, agreeing) =
            if lines.is_empty() { (names.len(), 0) } else { separator.usual_columns(&lines) };
        let names = if names.len() == columns { names } else { Vec::new() };
        Self { separator, header, names, sentences, columns, agreeing }
    }

    pub fn lines(&self) -> Vec<&'a str> {
        self.sentences.concat()
    }

    /// The cells of each line that has the usual number of them.
    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.sentences.iter().flatten().filter_map(|line| self.separator.row(line, self.columns))
    }
}

/// Whether a count is at least nine in ten, which allows for a few malformed lines.
pub(super) fn nearly_all(count: usize, of: usize) -> bool {
    of > 0 && 10 * count >= 9 * of
}

/// The kind of table that these lines are, if they are not columns with blanks between them.
pub(super) fn detect_table(lines: &[&str]) -> Option<Separator> {
    let count = |test: &dyn Fn(&str) -> bool| lines.iter().filter(|line| test(line)).count();
    let first = lines.first()?;
    if 2 * count(&has_inner_tab) > lines.len() {
        // Only a table names its sentences in a header, leaves cells empty, or quotes its labels.
        let names_sentences = first.split('\t').any(header::is_sentence_name)
            && header::names(lines, Separator::Tsv, &[]).is_some();
        let has_gaps =
            2 * count(&|line| line.starts_with('\t')) > lines.len() && !first.starts_with('\t');
        let ends_in_quotes = |line: &str| {
            let last = line.trim_ascii_end().rsplit('\t').next().unwrap_or_default();
            matches!(last.as_bytes(), [b'"', _, .., b'"'])
        };
        let is_table =
            names_sentences || has_gaps || nearly_all(count(&ends_in_quotes), lines.len());
        return (is_table && is_even(Separator::Tsv, lines)).then_some(Separator::Tsv);
    }
    [(Separator::Csv, ','), (Separator::SemicolonCsv, ';')].into_iter().find_map(|(table, mark)| {
        if !nearly_all(count(&|line| line.contains(mark)), lines.len()) || !is_even(table, lines) {
            return None;
        }
        // Blanks may cut the lines evenly too, as in `Sentence: 1,Ada,O` and in `Ada NOUN,PROPER`.
        let ends_in_tag = |line: &str| table.cells(line).last().is_some_and(|last| is_tag(last));
        let is_table = !is_even(Separator::Blanks, lines)
            || header::names(lines, table, &[]).is_some()
            || nearly_all(count(&ends_in_tag), lines.len());
        is_table.then_some(table)
    })
}

/// Whether a separator cuts nearly all lines into the same number of cells, and into several.
pub(super) fn is_even(separator: Separator, lines: &[&str]) -> bool {
    let (columns, agreeing) = separator.usual_count(lines);
    columns > 1 && nearly_all(agreeing, lines.len())
}
