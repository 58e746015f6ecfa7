//! Reads Wapiti's model. A string is written with its length, as in `5:B-PER,`.
//!
//! | Line | Then |
//! |---|---|
//! | `#mdl#TYPE#WEIGHTS` | |
//! | `#rdr#PATTERNS/COLUMN/0` | The patterns |
//! | `#qrk#LABELS` | The labels |
//! | `#qrk#ATTRIBUTES` | The attributes, and then `INDEX=VALUE` for each weight that is not zero |

use super::text_model::{Attribute, Lines, TextModel, Tool, number, split_at};
use crate::model::error::{Error, Result};

pub(super) const MAGIC: &[u8] = b"#mdl#";

/// The types of model, as the first line numbers them.
const MAXENT: u64 = 0;
const MEMM: u64 = 1;
const CRF: u64 = 2;

pub(crate) fn read(bytes: &[u8]) -> Result<TextModel<'_>> {
    let mut lines = Lines::new(Tool::Wapiti, bytes);
    // Old versions write neither the type nor the reader's last number.
    let weight_count = match header(&mut lines, "#mdl#", b'#')?[..] {
        [CRF, count] | [count] => count,
        [MAXENT, _] => return Err(unsupported(&lines, "is of the type maxent")),
        [MEMM, _] => return Err(unsupported(&lines, "is of the type memm")),
        _ => return Err(lines.damaged("its type is unknown")),
    };
    let pattern_count = match header(&mut lines, "#rdr#", b'/')?[..] {
        [0, ..] => return Err(unsupported(&lines, "has no patterns")),
        [count, _] | [count, _, 0] => count,
        [_, _, _] => return Err(unsupported(&lines, "was trained with --me")),
        _ => return Err(lines.damaged("its second line is malformed")),
    };
    let template_line = lines.number + 1;
    let template = texts(&mut lines, pattern_count)?;
    let label_count = table_length(&mut lines)?;
    let labels = texts(&mut lines, label_count)?;
    let (mut attributes, mut end) = (Vec::new(), 0_u64);
    for _ in 0..table_length(&mut lines)? {
        let (name, start) = (string(&mut lines)?, end);
        let (singles, pairs) = match name.first() {
            Some(b'u') => (label_count, 0),
            Some(b'b') => (0, label_count.saturating_mul(label_count)),
            Some(b'*') => (label_count, label_count.saturating_mul(label_count)),
            _ => return Err(lines.unexpected(name, "an attribute that starts with u, b or *")),
        };
        let pairs_start = start.saturating_add(singles);
        attributes.push(Attribute { name, line: lines.number, start, pairs_start });
        end = pairs_start.saturating_add(pairs);
    }
    let (mut weights, mut first_free) = (Vec::new(), 0);
    for _ in 0..weight_count {
        let line = lines.next()?;
        let (index, value) = split_at(line, b'=')
            .and_then(|(index, value)| number::<u64>(index).zip(float(value)))
            .ok_or_else(|| lines.unexpected(line, "a weight"))?;
        if !(first_free..end).contains(&index) {
            return Err(lines.damaged(format!("the index {index} is out of order or too large")));
        }
        weights.push((index, lines.weight(value)?));
        first_free = index + 1;
    }
    lines.finish()?;
    Ok(TextModel { tool: Tool::Wapiti, labels, template, template_line, attributes, weights })
}

fn unsupported(lines: &Lines, trait_of_model: &str) -> Error {
    let cause =
        format!("this Wapiti model {trait_of_model}, and aitken reads only CRFs with patterns");
    Error::data(cause)
        .at_line(lines.number)
        .remedy("train again on its data, with `aitken train crf`")
}

/// The numbers of a line that starts with `mark`.
fn header(lines: &mut Lines, mark: &str, separator: u8) -> Result<Vec<u64>> {
    let line = lines.next()?;
    line.strip_prefix(mark.as_bytes())
        .and_then(|rest| rest.split(|&byte| byte == separator).map(number).collect())
        .ok_or_else(|| lines.unexpected(line, &format!("a {mark} line")))
}

fn table_length(lines: &mut Lines) -> Result<u64> {
    let line = lines.next()?;
    let length = line.strip_prefix(b"#qrk#").and_then(number);
    length.ok_or_else(|| lines.unexpected(line, "a #qrk# line"))
}

fn string<'a>(lines: &mut Lines<'a>) -> Result<&'a [u8]> {
    let line = lines.next()?;
    let parts = line.strip_suffix(b",").and_then(|line| split_at(line, b':'));
    match parts {
        Some((length, text)) if number(length) == Some(text.len()) => Ok(text),
        _ => Err(lines.unexpected(line, "a string with its length")),
    }
}

fn texts<'a>(lines: &mut Lines<'a>, count: u64) -> Result<Vec<&'a str>> {
    (0..count).map(|_| string(lines).and_then(|bytes| lines.text(bytes))).collect()
}

/// A number in decimal, or in C's hexadecimal form, in which `-0x1.8p-2` is −0.375.
fn float(bytes: &[u8]) -> Option<f64> {
    let text = str::from_utf8(bytes).ok()?;
    let (sign, unsigned) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let Some(hexadecimal) = unsigned.strip_prefix("0x") else { return text.parse().ok() };
    let (digits, exponent) = hexadecimal.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u64::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(sign * mantissa as f64 * exponent.exp2())
}

#[cfg(test)]
mod tests {
    #[test]
    fn weights_are_hexadecimal_or_decimal() {
        let cases = [
            ("-0x1.8p-2", Some(-0.375)),
            ("0x1p+3", Some(8.0)),
            ("0x1.921fb54442d18p+1", Some(std::f64::consts::PI)),
            ("0x0.0000000000001p-1022", Some(5e-324)),
            ("1.25e-02", Some(0.0125)),
            ("0x1.8", None),
            ("0x1,8p-2", None),
            ("0xp0", None),
        ];
        for (text, expected) in cases {
            assert_eq!(super::float(text.as_bytes()), expected, "{text}");
        }
    }
}
