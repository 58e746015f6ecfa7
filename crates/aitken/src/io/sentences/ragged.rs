//! Reads columns as Wapiti and CRF++ do, for a model of theirs.
//!
//! Such a model knows only the columns that its template reads. A line may have any number more,
//! and its label is the last. There is no header, and there are no comments.

use super::sample::is_document_mark;
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::layout::{Layout, Separator};
use crate::model::records::sentence::{Sentence, split_lines};

/// Finds the tokens in a sentence's text. Unless it `has_labels`, they get empty ones.
pub(super) fn parse(sentence: &mut Sentence, layout: &Layout, has_labels: bool) -> Result<()> {
    let Sentence { text, cells, tokens, line: first_line, .. } = sentence;
    if is_document_mark(text.as_bytes()) {
        return Ok(());
    }
    let inputs = layout.label;
    for (number, (offset, line)) in (0..).zip(split_lines(text)) {
        let first = cells.len();
        Separator::Blanks.split(line, offset, cells, (0, &mut String::new()))?;
        let found = cells.len() - first;
        if found < inputs + usize::from(has_labels) {
            let (line, found) = (quoted(line), counted(found, "column"));
            let label = if has_labels { ", and a label must follow" } else { "" };
            return Err(Error::data(format!(
                "{line} has {found}, but the model reads {inputs}{label}"
            ))
            .at_line(*first_line + u64::from(number))
            .remedy("give every token the columns that the model was trained on"));
        }
        let label = if has_labels { cells[cells.len() - 1] } else { [0, 0] };
        cells.truncate(first + inputs);
        cells.push(label);
        tokens.push([first as u32, number]);
    }
    Ok(())
}
