//! Detects whether the first line of a file of tokens names its columns, and what the names mean.

use crate::model::metrics::is_tag;
use crate::model::records::layout::Separator;
use crate::model::records::names::same_name;

/// What headers call a column of words.
const WORD_NAMES: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];

/// What headers call the labels, and what they call annotations that may be labels or inputs.
const LABEL_NAMES: [&str; 11] = [
    "label", "labels", "tag", "tags", "class", "target", "ner", "ner_tag", "ner_tags", "ne",
    "entity",
];
const ANNOTATION_NAMES: [&str; 3] = ["pos", "upos", "chunk"];

/// Above this many lines, a first line that has a name for words is a header if its last cell is new.
const MANY_LINES: usize = 100;

/// Above this many tags, a first line is a header if it has none.
const MANY_TAGS: usize = 20;

fn is_among(names: &[&str], cell: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(cell))
}

pub(super) fn is_word_name(cell: &str) -> bool {
    is_among(&WORD_NAMES, cell)
}

pub(super) fn is_label_name(cell: &str) -> bool {
    is_among(&LABEL_NAMES, cell)
}

/// Whether a name is one such as `Sentence #`, `sentence_id` or `sent-no`.
pub(super) fn is_sentence_name(cell: &str) -> bool {
    let letters = String::from_iter(cell.chars().filter(char::is_ascii_alphabetic)).to_lowercase();
    let rest = ["sentence", "sent"].iter().find_map(|start| letters.strip_prefix(start));
    rest.is_some_and(|rest| {
        is_among(&["", "id", "idx", "index", "no", "nr", "num", "number"], rest)
    })
}

/// The names of the columns, if the first of these lines is a header. The `expected` names are
/// those that the model or the options know.
pub(super) fn names(
    lines: &[&str],
    separator: Separator,
    expected: &[&str],
) -> Option<Vec<String>> {
    let (&first, rest) = lines.split_first()?;
    let names = separator.cells(first);
    let last = names.last().filter(|&last| names.len() > 1 && !is_tag(last))?;
    let is_expected = |cell: &&String| expected.iter().any(|name| same_name(name, cell));
    let expected_count = names.iter().filter(is_expected).count();
    if expected_count == names.len() {
        return Some(names);
    }
    let has = |test: fn(&str) -> bool| names.iter().any(|name| test(name));
    let has_label_name = has(|name| is_label_name(name) || is_among(&ANNOTATION_NAMES, name));
    let others = || rest.iter().filter(|&&line| line != first);
    let count = others().count();
    // One name among several may be a token that happens to be spelled so.
    let is_named = expected_count >= expected.len().clamp(1, 2)
        || (has(is_word_name) && (has_label_name || count >= MANY_LINES))
        || (has(is_sentence_name) && (has_label_name || has(is_word_name)));
    let is_over_tags = || {
        let rows: Vec<_> = others().map(|line| separator.cells(line)).collect();
        let has_tags =
            |at: usize| rows.iter().all(|row| row.get(at).is_some_and(|own| is_tag(own)));
        // Spaces within other cells may shift the last one.
        let ends_in_tags = || rows.iter().all(|row| row.last().is_some_and(|own| is_tag(own)));
        count >= MANY_TAGS
            && !has(is_tag)
            && ((last.len() > 1 && ends_in_tags())
                || (0..names.len()).any(|at| names[at].len() > 1 && has_tags(at)))
    };
    let is_new =
        || last.is_empty() || others().all(|line| separator.cells(line).last() != Some(last));
    ((is_named && is_new()) || is_over_tags()).then_some(names)
}
