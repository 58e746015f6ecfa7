//! CRFsuite's data format: a label, then `attribute` or `attribute:value`, separated by tabs.

use crate::model::error::{Error, Result, quoted};
use crate::model::records::sentence::{Sentence, Span};
use crate::model::records::tokens::Tokens;

const ESCAPE_IT: &str = "write a colon that belongs to a name as \\:";

/// Whether a field looks like `name=text` or `name:value`.
pub(crate) fn looks_like_attribute(field: &str) -> bool {
    field.bytes().skip(1).any(|byte| byte == b'=' || byte == b':')
}

/// Reads the field at `start`: its name, the text of its value, and where the field ends.
#[inline]
fn field(sentence: &mut Sentence, start: usize) -> (Span, Option<Span>, usize) {
    let bytes = sentence.text.as_bytes();
    let (mut at, mut escaped) = (start, false);
    // Every line ends in LF, so these searches stop.
    loop {
        match bytes[at] {
            b'\\' if matches!(bytes[at + 1], b':' | b'\\') => (at, escaped) = (at + 2, true),
            b':' | b'\t' | b'\n' => break,
            _ => at += 1,
        }
    }
    let end = (at..).find(|&end| matches!(bytes[end], b'\t' | b'\n')).unwrap_or(at);
    let value = (end > at).then_some([at as u32 + 1, end as u32]);
    if !escaped {
        return ([start as u32, at as u32], value, end);
    }
    let parts = sentence.text[start..at].split("\\\\").map(|part| part.replace("\\:", ":"));
    let name = parts.collect::<Vec<_>>().join("\\");
    (sentence.append(&name), value, end)
}

fn number(text: &str) -> Option<f32> {
    match text.trim_ascii() {
        "" => Some(1.0),
        text => fast_float2::parse(text).ok(),
    }
}

/// `labelled` says whether the first field of a line must be a label, and is absent if the lines
/// start with their attributes.
pub(crate) fn parse(sentence: &mut Sentence, labelled: Option<bool>) -> Result<()> {
    let (mut at, mut number_in_sentence) = (0, 0);
    while at < sentence.raw_len {
        let line = sentence.line + u64::from(number_in_sentence);
        let first = sentence.cells.len() as u32;
        let (is_token, end) =
            parse_line(sentence, at, labelled).map_err(|error| error.at_line(line))?;
        if is_token {
            sentence.tokens.push([first, number_in_sentence]);
        }
        (at, number_in_sentence) = (end + 1, number_in_sentence + 1);
    }
    Ok(())
}

/// Returns whether the line is a token, and where it ends.
fn parse_line(
    sentence: &mut Sentence,
    start: usize,
    labelled: Option<bool>,
) -> Result<(bool, usize)> {
    let (label, value, mut end) = field(sentence, start);
    let written = &sentence.text[start..end];
    if let Some(weight) = written.strip_prefix("@weight:") {
        let weight = number(weight).filter(|weight| (0.0..=Tokens::MAX_VALUE).contains(weight));
        let alone = sentence.text[end..].split('\n').next().filter(|rest| rest.trim().is_empty());
        let (Some(weight), Some(rest)) = (weight, alone) else {
            return Err(Error::data(format!("{} is not a weight", quoted(written)))
                .remedy("give a number of 0 or more on a line of its own, as in @weight:2.5"));
        };
        end += rest.len();
        sentence.weight = weight;
        return Ok((false, end));
    }
    if labelled == Some(true) && value.is_some() {
        return Err(
            Error::data(format!("the label {} holds a colon", quoted(written))).remedy(ESCAPE_IT)
        );
    }
    if labelled == Some(true) && written.len() > 1 && written.starts_with('@') {
        return Err(Error::data(format!("{} is not a known declaration", quoted(written)))
            .remedy("only @weight:X may start a line with @"));
    }
    let first = sentence.cells.len();
    sentence.cells.push(label);
    sentence.values.push(1.0);
    let after =
        |sentence: &Sentence, end| (sentence.text.as_bytes()[end] == b'\t').then(|| end + 1);
    let mut next = if labelled.is_some() { after(sentence, end) } else { Some(start) };
    while let Some(start) = next {
        let (name, value, stop) = field(sentence, start);
        (end, next) = (stop, after(sentence, stop));
        let value = value
            .map_or(Some(1.0), |[from, to]| number(&sentence.text[from as usize..to as usize]));
        match value {
            Some(_) if start == end => {}
            Some(value) if value.abs() <= Tokens::MAX_VALUE => {
                sentence.cells.push(name);
                sentence.values.push(value);
            }
            _ => {
                let field = quoted(&sentence.text[start..end]);
                let cause = format!("the value of {field} is not a number between -1e12 and 1e12");
                return Err(Error::data(cause).remedy(ESCAPE_IT));
            }
        }
    }
    if sentence.text[start..end].trim_end_matches('\t').ends_with(' ') {
        trim_line(sentence, first);
    }
    Ok((true, end))
}

/// Takes the spaces at the end of a line off its fields, of which `label` is the first.
#[cold]
fn trim_line(Sentence { text, cells, values, .. }: &mut Sentence, label: usize) {
    for at in (label..cells.len()).rev() {
        let [from, to] = &mut cells[at];
        *to = *from + text[*from as usize..*to as usize].trim_end_matches(' ').len() as u32;
        if from < to || at == label {
            return;
        }
        cells.pop();
        values.pop();
    }
}
