//! Reads a lexicon from a file.

use std::ops::ControlFlow;

use super::input::{Input, check_inputs};
use super::side_file::for_each_line;
use crate::model::error::{Error, Result};
use crate::model::resources::Lexicon;
use crate::model::resources::lexicon::LexiconBuilder;

impl Lexicon {
    /// Reads a text file with one phrase a line.
    pub fn read(name: &str, input: &Input) -> Result<Self> {
        let mut builder = LexiconBuilder::new(name)?;
        check_inputs([input])?;
        let read = for_each_line(input, |line| {
            if line.trim().contains('\t') {
                return Err(Error::data("this line has several columns, and would never match")
                    .remedy("keep only the column of the phrases, as `cut -f 1` does"));
            }
            builder.add(&unquoted(line.trim())).map(ControlFlow::Continue)
        });
        read.and_then(|()| builder.finish()).map_err(|error| error.in_file(input))
    }
}

/// A spreadsheet puts a phrase in quotes if it has a comma or a quote.
fn unquoted(line: &str) -> std::borrow::Cow<'_, str> {
    let inner = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let is_cell = |inner: &&str| !inner.replace("\"\"", "").contains('"');
    inner.filter(is_cell).map_or(line.into(), |inner| inner.replace("\"\"", "\"").into())
}
