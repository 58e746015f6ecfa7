//! Reads the spans of a record, and turns their offsets into places in the text's bytes.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::sentence::Span;
use crate::model::records::tokenizer::is_word_part;

const START_KEYS: [&str; 5] = ["start", "start_offset", "start_char", "startOffset", "begin"];
const END_KEYS: [&str; 4] = ["end", "end_offset", "end_char", "endOffset"];
const LABEL_KEYS: [&str; 6] = ["label", "labels", "type", "entity", "entity_group", "tag"];

/// A span as it was written.
struct Written<'a> {
    offsets: [usize; 2],
    labels: Vec<Cow<'a, str>>,
    /// The text that it says it covers.
    text: Option<&'a str>,
}

/// What offsets count.
#[derive(Clone, Copy)]
enum Unit {
    CodePoints,
    /// As JavaScript and Java count, where an emoji is two.
    Utf16,
    Bytes,
    /// Code points, as a browser shows them: CRLF is one.
    Shown,
}

impl Unit {
    /// For each offset, the byte at which it lies, unless that is inside a character.
    fn places(self, text: &str) -> Vec<Option<u32>> {
        let mut places = Vec::with_capacity(text.len() + 1);
        for (at, character) in text.char_indices() {
            let units = match self {
                Self::CodePoints => 1,
                Self::Utf16 => character.len_utf16(),
                Self::Bytes => character.len_utf8(),
                Self::Shown => usize::from(character != '\n' || !text[..at].ends_with('\r')),
            };
            places.extend((0..units).map(|unit| (unit == 0).then_some(at as u32)));
        }
        places.push(Some(text.len() as u32));
        places
    }
}

/// The text of a label, which is a string or a whole number.
fn label(value: &Value) -> Option<Cow<'_, str>> {
    let number = || value.as_i64().map(|number| number.to_string().into());
    value
        .as_str()
        .map(|text| text.trim().into())
        .or_else(number)
        .filter(|own: &Cow<str>| !own.is_empty())
}

/// A whole number, which a frame with missing values may have turned into `3.0`, or into text.
fn offset(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}

fn read(span: &Value) -> Result<Written<'_>> {
    let member = |place: usize, keys: &[&str]| match span {
        Value::Array(items) => items.get(place),
        Value::Object(members) => keys.iter().find_map(|key| {
            members.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|pair| pair.1)
        }),
        _ => None,
    };
    let labels = member(2, &LABEL_KEYS).and_then(|own| match own {
        Value::Array(labels) if !labels.is_empty() => labels.iter().map(label).collect(),
        own => label(own).map(|label| vec![label]),
    });
    let [start, end] =
        [member(0, &START_KEYS), member(1, &END_KEYS)].map(|own| own.and_then(offset));
    let shown = || quoted(&span.to_string().replace('"', "'"));
    match (start, end, labels) {
        (Some(start), Some(end), Some(labels)) if start <= end => {
            Ok(Written { offsets: [start, end], labels, text: span["text"].as_str() })
        }
        (Some(_), Some(_), Some(_)) => {
            Err(Error::data(format!("the span {} ends before it starts", shown()))
                .remedy("give the offset of its end, and not its length"))
        }
        _ => {
            Err(Error::data(format!("{} is not a span with a start, an end and a label", shown()))
                .remedy(r#"write {"start": 0, "end": 3, "label": "PER"} or [0, 3, "PER"]"#))
        }
    }
}

/// The bytes and the label of each span that has not been rejected.
pub(super) fn locate<'a>(text: &str, spans: &'a [Value]) -> Result<Vec<(Span, Cow<'a, str>)>> {
    let spans = spans.iter().filter(|span| span["answer"] != "reject");
    let spans = spans.map(read).collect::<Result<Vec<_>>>()?;
    if spans.is_empty() {
        return Ok(Vec::new());
    }
    let in_unit = |unit: Unit, is_same: fn(&str, &str) -> bool| {
        let places = unit.places(text);
        let bytes = |span: &Written| {
            let [start, end] = span.offsets.map(|offset| places.get(offset).copied().flatten());
            let (start, end) = start.zip(end).ok_or_else(|| beyond_end(text, span))?;
            let covered = &text[start as usize..end as usize];
            match span.text {
                Some(own) if !is_same(own, covered) => Err(mismatch(span, own, covered)),
                _ => Ok([start, end]),
            }
        };
        spans.iter().map(bytes).collect::<Result<Vec<_>>>()
    };
    let exactly = |unit| in_unit(unit, |a, b| a == b).ok();
    let is_whole = |all: &Vec<Span>| !all.as_flattened().iter().any(|&at| is_inside_word(text, at));
    let mut bytes = exactly(Unit::CodePoints);
    if spans.iter().all(|span| span.text.is_some()) {
        bytes =
            bytes.or_else(|| [Unit::Utf16, Unit::Bytes, Unit::Shown].into_iter().find_map(exactly));
    } else if !bytes.as_ref().is_some_and(is_whole) {
        // After an emoji, the offsets of a tool that runs in a browser cut words unless read so.
        let is_trimmed = |&[start, end]: &Span| {
            text[start as usize..end as usize].trim().len() as u32 == end - start
        };
        bytes = exactly(Unit::Utf16)
            .filter(|all| is_whole(all) && all.iter().all(is_trimmed))
            .or(bytes);
    }
    let bytes = bytes.map_or_else(|| in_unit(Unit::CodePoints, is_alike), Ok)?;
    let labelled = spans
        .into_iter()
        .zip(bytes)
        .flat_map(|(span, bytes)| span.labels.into_iter().map(move |label| (bytes, label)));
    Ok(labelled.collect())
}

/// Whether a byte lies between two letters or digits of a script that has spaces between its words.
fn is_inside_word(text: &str, at: u32) -> bool {
    let (before, after) = text.split_at(at as usize);
    before.ends_with(is_word_part) && after.starts_with(is_word_part)
}

/// Whether two texts differ only in blanks, in letter case, or in line ends that are spelled `\n`.
fn is_alike(a: &str, b: &str) -> bool {
    let bare = |text: &str| text.replace("\\n", "").replace(char::is_whitespace, "").to_lowercase();
    bare(a) == bare(b)
}

const HOW_TO_COUNT: &str =
    "count code points from 0, and leave out the end, as text[start:end] does in Python";

fn beyond_end(text: &str, span: &Written) -> Error {
    let ([start, end], length) = (span.offsets, counted(text.chars().count(), "character"));
    Error::data(format!("the span from {start} to {end} does not fit its text of {length}"))
        .remedy(HOW_TO_COUNT)
}

fn mismatch(span: &Written, own: &str, covered: &str) -> Error {
    let ([start, end], own, covered) = (span.offsets, quoted(own), quoted(covered));
    Error::data(format!(
        "the span from {start} to {end} should be {own}, but the text has {covered}"
    ))
    .remedy(HOW_TO_COUNT)
}
