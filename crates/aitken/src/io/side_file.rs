//! Reads the lines of a file that goes with the data, such as a lexicon.

use std::ops::ControlFlow;

use super::encoding::{Charset, not_utf8};
use super::input::Input;
use super::interleaver::Opening;
use super::lines::Lines;
use crate::model::error::Result;

/// Calls `see` with each line that is not blank, until it breaks off. An error of its own gets the
/// line's number. An encoding that the input names may be meant for the data alone, so it applies
/// only to lines that are not UTF-8.
pub(crate) fn for_each_line(
    input: &Input,
    mut see: impl FnMut(&str) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut unnamed = input.clone();
    let named = Charset::named(unnamed.encoding.take());
    let opening = Opening::of(&unnamed);
    let (mut lines, mut decoded) = (Lines::new(opening.bytes()?, &opening), Vec::new());
    for number in 1.. {
        let Some(line) = lines.next()? else { break };
        let line = str::from_utf8(line).or_else(|_| {
            line.clone_into(&mut decoded);
            named.decode(&mut decoded);
            str::from_utf8(&decoded).map_err(|_| not_utf8(number))
        })?;
        let is_blank = line.trim_ascii().is_empty();
        if !is_blank && see(line).map_err(|error| error.at_line(number))?.is_break() {
            break;
        }
    }
    Ok(())
}
