//! fastText's format: a text on each line, with its labels anywhere in it as words that start with
//! `__label__`. The labels are taken without that prefix.

use crate::io::breaks::{Breaks, records};
use crate::model::error::{Error, Result};
use crate::model::records::cells::take_plain_text;
use crate::model::records::label_sets::set_of;
use crate::model::records::rows::Rows;
use crate::model::records::syntax::Syntax;

const PREFIX: &str = "__label__";

/// The format is detected from this many lines.
const DETECTION_LINES: usize = 1000;

/// The labels in a word: none, one, or several as in `__label__a,__label__b`.
fn labels_in(word: &str) -> impl Iterator<Item = &str> {
    word.strip_prefix(PREFIX).into_iter().flat_map(|names| names.split(",__label__"))
}

fn labels(line: &str) -> impl Iterator<Item = &str> {
    line.split_ascii_whitespace().flat_map(labels_in)
}

/// Whether most of the first lines have a label. In a table, a label would touch a delimiter. Cells
/// with tabs between them are a table if they have a header, or if `names_columns`.
pub(crate) fn is_fasttext(text: &[u8], names_columns: bool) -> bool {
    let lines = records(text, Breaks::Lines).take(DETECTION_LINES);
    let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(&text[line])).collect();
    let is_clear = |word: &str| labels_in(word).all(|own| !own.contains([',', ';', '"', '|']));
    let fits = |line: &str| {
        line.split_ascii_whitespace().any(|own| own.starts_with(PREFIX) && is_clear(own))
    };
    let is_table = |first: &str| first.contains('\t') && (names_columns || !fits(first));
    2 * lines.iter().filter(|line| fits(line)).count() > lines.len() && !is_table(&lines[0])
}

/// Whether a line has no label. Training and evaluation pass over it, as fastText does.
pub(crate) fn is_unlabelled(line: &[u8]) -> bool {
    !line.split(u8::is_ascii_whitespace).any(|word| word.starts_with(PREFIX.as_bytes()))
}

/// `text` is overwritten.
pub(crate) fn parse(syntax: &Syntax, line: &str, text: &mut String, rows: &mut Rows) -> Result<()> {
    let (mut first, mut has_several) = (None, false);
    text.clear();
    for word in line.split_ascii_whitespace() {
        if !word.starts_with(PREFIX) {
            text.extend([word, " "]);
            continue;
        }
        for label in labels_in(word) {
            if label.is_empty() && syntax.labelled {
                return Err(Error::data(format!("{PREFIX} has no name after it"))
                    .remedy(format!("write a label as in {PREFIX}sport, with no blank")));
            }
            has_several |= *first.get_or_insert(label) != label;
        }
    }
    if syntax.labelled && (has_several || syntax.schema.multi_label) {
        syntax.label(&set_of(labels(line)), rows)?;
    } else {
        syntax.label(first.unwrap_or_default(), rows)?;
    }
    take_plain_text(syntax, text, rows);
    Ok(())
}
