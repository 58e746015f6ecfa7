//! Reads a feature template from a file.

use super::encoding::{Charset, not_utf8};
use super::input::{Input, check_inputs};
use super::interleaver::Opening;
use super::lines::Lines;
use crate::model::error::Result;
use crate::model::features::{MAX_TEMPLATE_BYTES, Template};

impl Template {
    /// Reads a template file. An encoding that the input names may be meant for the data alone, so
    /// it applies only if the template is not UTF-8.
    pub fn read(input: &Input) -> Result<Self> {
        check_inputs([input])?;
        Self::parse(&input.to_string(), &read_text(input).map_err(|error| error.in_file(input))?)
    }
}

/// The text with LF line ends: all of it, or else more than a template may have.
fn read_text(input: &Input) -> Result<String> {
    let mut unnamed = input.clone();
    let named = Charset::named(unnamed.encoding.take());
    let opening = Opening::of(&unnamed);
    let (mut lines, mut text) = (Lines::new(opening.bytes()?, &opening), String::new());
    let is_utf8 = str::from_utf8(lines.peek(MAX_TEMPLATE_BYTES)?).is_ok();
    while text.len() <= MAX_TEMPLATE_BYTES
        && let Some(line) = lines.next()?
    {
        let mut line = [line, b"\n"].concat();
        if !is_utf8 {
            named.decode(&mut line);
        }
        text.push_str(str::from_utf8(&line).map_err(|_| not_utf8(lines.number()))?);
    }
    Ok(text)
}
