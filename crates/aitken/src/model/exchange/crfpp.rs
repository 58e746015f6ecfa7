//! Reads CRF++'s text model. Empty lines separate its five blocks: the header, the labels, the
//! template, each attribute after the index of its first weight, and all the weights.

use super::text_model::{Attribute, Lines, TextModel, Tool, number, split_at};
use crate::model::error::Result;

/// Whether a file that starts with these bytes is a text model.
pub(super) fn is_text_model(bytes: &[u8]) -> bool {
    let rest = bytes.strip_prefix(b"version: 100");
    rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"cost-factor:"))
}

/// The binary model starts with its version, 100, and a cost factor as a double.
pub(crate) fn is_binary_model(bytes: &[u8]) -> bool {
    let cost =
        bytes.get(8..).and_then(|rest| rest.first_chunk()).map(|&own| f64::from_le_bytes(own));
    bytes.starts_with(&[100, 0, 0, 0]) && cost.is_some_and(|cost| cost > 0.0)
}

pub(crate) fn read(bytes: &[u8]) -> Result<TextModel<'_>> {
    let mut lines = Lines::new(Tool::Crfpp, bytes);
    field::<u64>(&mut lines, "version")?;
    let cost_factor: f64 = field(&mut lines, "cost-factor")?;
    let weight_count: u64 = field(&mut lines, "maxid")?;
    field::<u64>(&mut lines, "xsize")?;
    block(&mut lines, |lines, line| Err::<(), _>(lines.unexpected(line, "an empty line")))?;
    let labels = block(&mut lines, Lines::text)?;
    let template_line = lines.number + 1;
    let template = block(&mut lines, Lines::text)?;
    let label_count = labels.len() as u64;
    let mut attributes = block(&mut lines, |lines, line| {
        let (start, name) = split_at(line, b' ')
            .and_then(|(start, name)| Some((number::<u64>(start)?, name)))
            .filter(|(_, name)| matches!(name.first(), Some(b'U' | b'B')))
            .ok_or_else(|| lines.unexpected(line, "an attribute with its index"))?;
        let singles = if name[0] == b'U' { label_count } else { 0 };
        let pairs_start = start.saturating_add(singles);
        Ok(Attribute { name, line: lines.number, start, pairs_start })
    })?;
    attributes.sort_by_key(|attribute| attribute.start);
    let mut end = 0;
    for Attribute { name, line, start, pairs_start } in &attributes {
        if *start != end {
            let detail = format!("the index {start} should be {end}, to follow the weights before");
            return Err(lines.damaged(detail).at_line(*line));
        }
        let pairs = if name[0] == b'B' { label_count.saturating_mul(label_count) } else { 0 };
        end = pairs_start.saturating_add(pairs);
    }
    if end != weight_count {
        let detail =
            format!("its attributes have {end} weights, and its header says {weight_count}");
        return Err(lines.damaged(detail));
    }
    let mut weights = Vec::new();
    for index in 0..weight_count {
        let line = lines.next()?;
        let value: f64 =
            fast_float2::parse(line).map_err(|_| lines.unexpected(line, "a weight"))?;
        let value = lines.weight(cost_factor * value)?;
        weights.extend((value != 0.0).then_some((index, value)));
    }
    lines.finish()?;
    Ok(TextModel { tool: Tool::Crfpp, labels, template, template_line, attributes, weights })
}

/// The value in a line of the header, such as `maxid: 24`.
fn field<T: std::str::FromStr>(lines: &mut Lines, name: &str) -> Result<T> {
    let line = lines.next()?;
    split_at(line, b':')
        .filter(|(own, _)| *own == name.as_bytes())
        .and_then(|(_, value)| number(value.trim_ascii()))
        .ok_or_else(|| lines.unexpected(line, &format!("the {name} line")))
}

/// Parses the lines up to an empty one. CRF++ keeps any blanks at the end of a template's line, in
/// the line and in its attributes alike. Our templates drop them, so they are dropped from both.
fn block<'a, T>(
    lines: &mut Lines<'a>,
    parse: impl Fn(&Lines<'a>, &'a [u8]) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    loop {
        match lines.next()?.trim_ascii_end() {
            [] => return Ok(items),
            line => items.push(parse(lines, line)?),
        }
    }
}
