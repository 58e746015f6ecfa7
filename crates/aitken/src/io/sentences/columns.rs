//! CoNLL columns: one token a line, with the same number of cells on every line.

use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::layout::Separator;
use crate::model::records::sentence::{Sentence, Span, split_lines};

/// Whether a line only marks the start of a document.
#[inline]
pub(crate) fn is_document_mark(line: &[u8]) -> bool {
    line.starts_with(b"-DOCSTART-") || line.starts_with(b"###MEDLINE:")
}

pub(crate) const ROWS_HINT: &str = "; tables and LIBSVM rows go to `aitken train linear`";

/// What headers call a column of words, and one of labels.
const WORD_NAMES: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];
const LABEL_NAMES: [&str; 14] = [
    "label", "labels", "tag", "tags", "class", "target", "pos", "upos", "chunk", "ner", "ner_tag",
    "ner_tags", "ne", "entity",
];

/// The first line, if it names the columns: it has no label of the others, and either its names
/// are usual ones, or all the others have span tags. Above many lines, the words' name is enough.
pub(crate) fn header(lines: &[&str]) -> Option<String> {
    let (&first, rest) = lines.split_first()?;
    let last = |line| str::split_ascii_whitespace(line).skip(1).last().unwrap_or_default();
    let labels = || rest.iter().filter(|&&line| line != first).map(|line| last(line));
    let is_among = |names: &[&str], cell: &str| names.iter().any(|n| n.eq_ignore_ascii_case(cell));
    let is_named = (is_among(&LABEL_NAMES, last(first)) || labels().count() >= 100)
        && first.split_ascii_whitespace().any(|cell| is_among(&WORD_NAMES, cell));
    let is_tag = |label: &str| matches!(label.as_bytes(), [b'O'] | [b'A'..=b'Z', b'-', _, ..]);
    let is_odd = labels().count() >= 20 && last(first).len() > 1 && !is_tag(last(first));
    let is_new = labels().all(|label| label != last(first));
    (is_new && (is_named || (is_odd && labels().all(is_tag)))).then(|| first.to_owned())
}

impl Separator {
    pub(crate) fn detect(lines: &[&str]) -> Self {
        let count = |separator: Self, line: &str| separator.cells(line).len();
        let tabbed = || lines.iter().filter(|line| line.trim_matches([' ', '\t']).contains('\t'));
        if tabbed().all(|line| count(Self::Tabs, line) == count(Self::Blanks, line)) {
            return Self::Either;
        }
        let (by_blanks, by_tabs) = (Self::Blanks.usual_count(lines), Self::Tabs.usual_count(lines));
        if by_blanks != by_tabs && by_blanks.1 >= by_tabs.1 { Self::Blanks } else { Self::Tabs }
    }

    /// The commonest number of cells, and how many lines have it. The earliest wins a tie.
    pub(crate) fn usual_count(self, lines: &[&str]) -> (usize, usize) {
        let mut tally: Vec<(usize, usize)> = Vec::new();
        for count in lines.iter().map(|line| self.cells(line).len()) {
            match tally.iter_mut().find(|entry| entry.0 == count) {
                Some(entry) => entry.1 += 1,
                None => tally.push((count, 1)),
            }
        }
        tally.into_iter().rev().max_by_key(|entry| entry.1).unwrap_or_default()
    }

    fn cells(self, line: &str) -> Vec<Span> {
        let mut cells = Vec::new();
        self.split(line.as_bytes(), 0, &mut cells);
        cells
    }

    #[inline]
    fn split(self, line: &[u8], offset: usize, cells: &mut Vec<Span>) {
        let before = cells.len();
        let (mut start, mut spaces, mut tabs) = (0, false, false);
        let mut push = |start: usize, end: usize| {
            if start < end {
                cells.push([(offset + start) as u32, (offset + end) as u32]);
            }
        };
        for (at, &byte) in line.iter().enumerate() {
            if byte == b' ' || byte == b'\t' {
                (spaces, tabs) = (spaces | (byte == b' '), tabs | (byte == b'\t'));
                push(start, at);
                start = at + 1;
            }
        }
        push(start, line.len());
        let inner_tab = || tabs && line.trim_ascii_end().contains(&b'\t');
        if spaces && (self == Self::Tabs || (self == Self::Either && inner_tab())) {
            cells.truncate(before);
            split_at_tabs(line.trim_ascii_end(), offset, cells);
        }
    }
}

/// Spaces around a cell are dropped, unless they are the whole cell.
fn split_at_tabs(line: &[u8], mut offset: usize, cells: &mut Vec<Span>) {
    for cell in line.split(|&byte| byte == b'\t') {
        let lead = cell.iter().position(|&byte| byte != b' ').unwrap_or(0);
        let end = cell.iter().rposition(|&byte| byte != b' ').map_or(cell.len(), |last| last + 1);
        if lead < end {
            cells.push([(offset + lead) as u32, (offset + end) as u32]);
        }
        offset += cell.len() + 1;
    }
}

/// Finds `columns` cells on every line but a header. With `missing`, an empty cell is then put in at that
/// column, for the label that the file leaves out.
pub(crate) fn parse(
    sentence: &mut Sentence,
    (separator, header): (Separator, Option<&str>),
    columns: usize,
    missing: Option<usize>,
) -> Result<()> {
    let tabbed = sentence.separator == b'\t' && separator == Separator::Either;
    let Sentence { text, cells, tokens, line: first_line, .. } = sentence;
    if is_document_mark(text.as_bytes()) {
        return Ok(());
    }
    for (number, (offset, line)) in (0..).zip(split_lines(text)) {
        if header == Some(line) {
            continue;
        }
        let first = cells.len();
        // In tab-separated lines a trailing tab means an empty cell; spaces must not fill it.
        let gap = tabbed && line.trim_end_matches(' ').ends_with('\t');
        (if gap { Separator::Tabs } else { separator }).split(line.as_bytes(), offset, cells);
        if cells.len() == first && columns == 1 {
            // A line of spaces that has not ended the sentence is a token.
            cells.push([offset as u32, (offset + line.len()) as u32]);
        }
        let found = cells.len() - first;
        if found != columns {
            let cause = format!(
                "{} has {}, but the other lines have {columns}",
                quoted(line),
                counted(found, "column")
            );
            let hint = if *first_line == 1 { ROWS_HINT } else { "" };
            return Err(Error::data(cause).at_line(*first_line + u64::from(number)).remedy(format!(
                "give every token the same columns, and part them with tabs if a token holds a space{hint}"
            )));
        }
        if let Some(column) = missing {
            cells.insert(first + column, [0, 0]);
        }
        tokens.push([first as u32, number]);
    }
    Ok(())
}
