//! CoNLL-U, the format of Universal Dependencies.

use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::layout::CONLLU_NAMES;
use crate::model::records::sentence::{Sentence, split_lines};

/// Whether an ID is a word's, and not a range such as `3-4` or an empty node such as `5.1`.
fn is_word(id: &str) -> Option<bool> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match id.split_once(['-', '.']) {
        Some((from, to)) => (is_number(from) && is_number(to)).then_some(false),
        None => is_number(id).then_some(true),
    }
}

/// Whether a line has an ID and ten fields.
pub(crate) fn fits(line: &str) -> bool {
    let mut fields = line.trim_ascii_end().split('\t');
    fields.next().and_then(is_word).is_some() && fields.count() == CONLLU_NAMES.len() - 1
}

pub(crate) fn parse(sentence: &mut Sentence) -> Result<()> {
    let Sentence { text, cells, tokens, line: first_line, .. } = sentence;
    for (number, (mut offset, line)) in (0..).zip(split_lines(text)) {
        if line.starts_with('#') {
            continue;
        }
        let bad = |cause: String, remedy: &str| {
            Err(Error::data(cause).at_line(*first_line + u64::from(number)).remedy(remedy))
        };
        let (first, line) = (cells.len(), line.trim_ascii_end());
        for field in line.split('\t') {
            cells.push([offset as u32, (offset + field.len()) as u32]);
            offset += field.len() + 1;
        }
        if cells.len() - first != CONLLU_NAMES.len() {
            let found = counted(cells.len() - first, "field");
            let cause = format!("{} has {found}, but CoNLL-U has 10", quoted(line));
            return bad(cause, "part the fields with tabs, and write _ for an empty one");
        }
        let id = line.split('\t').next().unwrap_or_default();
        match is_word(id) {
            Some(true) if id == "1" && !tokens.is_empty() => {
                return bad(
                    "the word IDs start again at 1".into(),
                    "put a blank line between sentences",
                );
            }
            Some(true) => tokens.push([first as u32, number]),
            Some(false) => cells.truncate(first),
            None => {
                return bad(
                    format!("{} is not a CoNLL-U ID", quoted(id)),
                    "IDs look like 3, 3-4 or 5.1",
                );
            }
        }
    }
    Ok(())
}
