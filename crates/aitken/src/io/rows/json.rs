//! JSON lines: one object a line, whose keys name the columns of a table.

use std::fmt::{self, Write};

use hashbrown::{HashMap, HashSet};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::io::breaks::{Breaks, records};
use crate::io::encoding::not_utf8;
use crate::io::line_ends::count_lines;
use crate::io::nested::{MAX_EXACT_INTEGER, MAX_PLACES, SEPARATOR, label_list};
use crate::model::error::{Error, Result};
use crate::model::records::block::{Fields, Value};
use crate::model::records::label_sets::set_of;
use crate::model::records::names::same_name;

/// The format is detected from this many lines.
const DETECTION_LINES: usize = 100;

/// Python writes these words, which JSON lacks. Each comes with the JSON that is read in its place.
const PYTHON_WORDS: [(&str, &str); 3] =
    [("NaN", "null"), ("Infinity", "\"inf\""), ("-Infinity", "\"-inf\"")];

const NESTED_LABEL: &str = "the list of labels holds a list or an object";

/// Whether the first line, or at least half of the first lines, look like JSON objects.
pub(crate) fn is_json_lines(text: &[u8]) -> bool {
    let lines = records(text, Breaks::Lines).take(DETECTION_LINES);
    let lines: Vec<_> = lines.map(|line| text[line].trim_ascii()).collect();
    let is_object = |line: &&&[u8]| {
        let inside = line.strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}"));
        inside.is_some_and(|inside| inside.trim_ascii().first().is_none_or(|&first| first == b'"'))
    };
    let are_most = 2 * lines.iter().filter(is_object).count() >= lines.len();
    lines.first().is_some_and(|first| is_object(&first) || are_most)
}

/// Refuses text that starts as one JSON document, and not as JSON lines.
pub(crate) fn refuse_document(text: &[u8]) -> Result<()> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let Some((&first, rest)) = text.split_first() else { return Ok(()) };
    let next = rest.trim_ascii_start();
    let has_line_end = rest[..rest.len() - next.len()].iter().any(|byte| b"\r\n".contains(byte));
    match (first, next.first()) {
        (b'[', Some(b'{')) => Err(Error::data("this is one JSON array, and not JSON lines").remedy(
            "write one object a line, as `jq -c '.[]'` does, or pandas' to_json(orient=\"records\", lines=True)",
        )),
        (b'[', Some(b'[')) => Err(Error::data("this is a JSON array of arrays, and not JSON lines")
            .remedy("write one object a line, with the names of the columns as its keys")),
        (b'{', Some(b'"')) if has_line_end => {
            Err(Error::data("this is JSON with objects of several lines, and not JSON lines")
                .remedy("write one object a line, as `jq -c .` does"))
        }
        _ => Ok(()),
    }
}

/// Refuses a file of one object that holds whole columns or a list of rows, as pandas writes by
/// default. It would be learned as one very wide row.
pub(crate) fn refuse_single_object(text: &[u8]) -> Result<()> {
    let mut lines = records(text, Breaks::Lines);
    let (Some(line), None) = (lines.next(), lines.next()) else { return Ok(()) };
    let object = serde_json::from_slice::<serde_json::Map<_, _>>(&text[line]).unwrap_or_default();
    if object.is_empty() || !object.values().all(|value| value.is_object() || value.is_array()) {
        return Ok(());
    }
    Err(Error::data("this is one JSON object that holds a whole table, and not JSON lines")
        .remedy("write one object a line, as pandas' to_json(orient=\"records\", lines=True) does"))
}

/// For each key that spells a column's name in another way: the name.
pub(crate) type Renames = HashMap<String, String>;

/// The rows of some whole lines of UTF-8.
pub(crate) struct JsonRows {
    /// A row for each line that is not blank, and the offset of that line in the text.
    pub rows: Vec<Fields>,
    pub offsets: Vec<usize>,
    /// The index and the error of each malformed row, which has no fields.
    pub faults: Vec<(usize, Error)>,
}

impl JsonRows {
    /// Parses at most `limit` rows. A list under the key `label_list` is a set of labels.
    pub fn parse(text: &[u8], limit: usize, renames: &Renames, label_list: Option<&str>) -> Self {
        let (mut rows, mut offsets, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        let mut flattener = Flattener {
            renames: renames.clone(),
            label_list: label_list.map(str::to_owned),
            ..Flattener::default()
        };
        for line in records(text, Breaks::Lines).take(limit) {
            offsets.push(line.start);
            let line = str::from_utf8(&text[line]).map_err(|_| not_utf8(0));
            let fields = line.and_then(|line| flattener.parse(line));
            rows.push(fields.unwrap_or_else(|error| {
                faults.push((rows.len(), error));
                Fields::default()
            }));
        }
        Self { rows, offsets, faults }
    }
}

/// The key whose lists hold the labels in the first `limit` lines, if any. `given` is `--label`.
pub(crate) fn find_label_list(text: &[u8], limit: usize, given: Option<&str>) -> Option<String> {
    let mut fields = serde_json::Map::new();
    for line in records(text, Breaks::Lines).take(limit).map(|line| &text[line]) {
        let line = String::from_utf8_lossy(line);
        if !fields.is_empty() && !line.contains('[') {
            continue;
        }
        let line = without_python_words(&line).map_or(line, Into::into);
        for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(&line).unwrap_or_default()
        {
            // A key's first list decides, since a later bad one is reported as such.
            let kept = fields.entry(key).or_insert(serde_json::Value::Null);
            if kept.as_array().is_none_or(Vec::is_empty) && value.is_array() {
                *kept = value;
            }
        }
    }
    let is_plain =
        |list: &Vec<serde_json::Value>| !list.iter().any(|own| own.is_array() || own.is_object());
    let fields =
        fields.iter().map(|(key, value)| (key.trim(), value.as_array().is_some_and(is_plain)));
    label_list(&Vec::from_iter(fields), given)
}

/// The number of the line that starts at an offset.
pub(crate) fn line_of(text: &[u8], offset: usize) -> u64 {
    count_lines(&text[..offset]) + 1
}

/// The rows without each null that stands for a whole object or list, which must not become a
/// column beside the parts that other rows have.
pub(crate) fn without_null_parents(rows: &[Fields]) -> Vec<Fields> {
    let names: HashSet<_> = rows.iter().flat_map(Fields::iter).map(|(name, _)| name).collect();
    let parents =
        names.iter().flat_map(|name| name.match_indices(SEPARATOR).map(|(at, _)| &name[..at]));
    let parents: HashSet<_> = parents.collect();
    let without = |row: &Fields| {
        let mut kept = Fields::default();
        for (name, value) in row.iter() {
            if !(parents.contains(name) && matches!(value, Value::Number(own) if own.is_nan())) {
                kept.push(name, value);
            }
        }
        kept
    };
    rows.iter().map(without).collect()
}

/// Turns the nested values of one line into flat fields.
#[derive(Default)]
struct Flattener {
    renames: Renames,
    label_list: Option<String>,
    fields: Fields,
    count: usize,
    /// The name of the value being read.
    name: String,
}

impl Flattener {
    fn parse(&mut self, line: &str) -> Result<Fields> {
        if !line.trim_ascii_start().starts_with('{') {
            return Err(Error::data("this line is not a JSON object")
                .remedy("give one object a line, as in {\"size\": 2, \"label\": \"yes\"}"));
        }
        let Err(error) = self.parse_strictly(line) else {
            return Ok(std::mem::take(&mut self.fields));
        };
        let error = match without_python_words(line) {
            Some(line) => self.parse_strictly(&line).err(),
            None => Some(error),
        };
        error.map_or_else(|| Ok(std::mem::take(&mut self.fields)), |error| Err(malformed(&error)))
    }

    fn parse_strictly(&mut self, line: &str) -> serde_json::Result<()> {
        // Most lines have as many fields as the one before.
        self.fields = Fields::with_capacity(std::mem::take(&mut self.count));
        self.name.clear();
        let mut parser = serde_json::Deserializer::from_str(line);
        Part { flattener: self, is_row: true, words: None }.deserialize(&mut parser)?;
        parser.end()
    }

    fn push(&mut self, value: Value) {
        self.fields.push(self.renames.get(&self.name).unwrap_or(&self.name), value);
        self.count += 1;
    }
}

/// The visitor of one value, whose name the flattener holds.
struct Part<'a> {
    flattener: &'a mut Flattener,
    /// Whether the value is the object of the whole line.
    is_row: bool,
    /// For an item of a list: the list's strings so far, which make one cell.
    words: Option<&'a mut String>,
}

impl Part<'_> {
    fn number<E>(self, number: f64) -> std::result::Result<(), E> {
        self.flattener.push(Value::Number(number));
        Ok(())
    }

    fn text<E>(self, text: &str) -> std::result::Result<(), E> {
        self.flattener.push(Value::Text(text));
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> std::result::Result<(), E> {
        // A null in a list only keeps its place.
        if self.words.is_some() { Ok(()) } else { self.number(f64::NAN) }
    }

    fn visit_bool<E>(self, truth: bool) -> std::result::Result<(), E> {
        self.text(if truth { "true" } else { "false" })
    }

    fn visit_f64<E>(self, number: f64) -> std::result::Result<(), E> {
        self.number(number)
    }

    fn visit_i64<E>(self, number: i64) -> std::result::Result<(), E> {
        match number.unsigned_abs() <= MAX_EXACT_INTEGER {
            true => self.number(number as f64),
            false => self.text(itoa::Buffer::new().format(number)),
        }
    }

    fn visit_u64<E>(self, number: u64) -> std::result::Result<(), E> {
        match number <= MAX_EXACT_INTEGER {
            true => self.number(number as f64),
            false => self.text(itoa::Buffer::new().format(number)),
        }
    }

    fn visit_str<E>(self, text: &str) -> std::result::Result<(), E> {
        let Some(words) = self.words else { return self.text(text) };
        words.extend((!words.is_empty() && !text.is_empty()).then_some(' '));
        words.push_str(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        let (flattener, mut words) = (self.flattener, String::new());
        if flattener.label_list.as_ref().is_some_and(|own| same_name(own, &flattener.name)) {
            let mut labels = Vec::new();
            while let Some(item) = items.next_element()? {
                labels.push(match item {
                    serde_json::Value::Null => continue,
                    serde_json::Value::String(label) => label,
                    serde_json::Value::Array(_) | serde_json::Value::Object(_) => {
                        return Err(de::Error::custom(NESTED_LABEL));
                    }
                    scalar => scalar.to_string(),
                });
            }
            flattener.push(Value::Text(&set_of(labels)));
            return Ok(());
        }
        let length = flattener.name.len();
        for place in 0.. {
            flattener.name.truncate(length);
            _ = write!(flattener.name, "{SEPARATOR}{place}");
            let (count, item) = (flattener.count, Some(&mut words));
            if items.next_element_seed(Part { flattener, is_row: false, words: item })?.is_none() {
                break;
            } else if place >= MAX_PLACES && flattener.count > count {
                return Err(de::Error::custom(format!("a list has more than {MAX_PLACES} values")));
            }
        }
        flattener.name.truncate(length);
        if !words.is_empty() {
            flattener.push(Value::Text(&words));
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> std::result::Result<(), A::Error> {
        let flattener = self.flattener;
        flattener.name.extend((!self.is_row).then_some(SEPARATOR));
        let length = flattener.name.len();
        while members.next_key_seed(Key(&mut flattener.name))?.is_some() {
            members.next_value_seed(Part { flattener, is_row: false, words: None })?;
            flattener.name.truncate(length);
        }
        Ok(())
    }
}

/// The visitor of an object's key, which it appends to a name.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<(), D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> std::result::Result<(), E> {
        self.0.push_str(key.trim());
        Ok(())
    }
}

/// The line with JSON in place of Python's words, if it has any outside its strings.
pub(crate) fn without_python_words(line: &str) -> Option<String> {
    let (mut fixed, mut rest) = (String::new(), line);
    let (mut is_in_string, mut is_escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        let word = PYTHON_WORDS.iter().find(|(word, _)| !is_in_string && rest.starts_with(word));
        let own = &rest[..next.len_utf8()];
        let (read, written) = word.copied().unwrap_or((own, own));
        fixed.push_str(written);
        rest = &rest[read.len()..];
        is_in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
    }
    (fixed != line).then_some(fixed)
}

pub(crate) fn malformed(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if error.is_eof() {
        Error::data("this line ends in the middle of its JSON object")
            .remedy("check that the file is complete, and that each object has one line")
    } else if cause == NESTED_LABEL {
        Error::data(cause).remedy("give the labels as strings or numbers")
    } else if error.is_data() {
        Error::data(cause).remedy("shorten the list, since each place in it is a column")
    } else {
        Error::data(format!("this line is not valid JSON: {cause}, at byte {}", error.column()))
            .remedy("fix the line, or leave it out with --skip-bad-lines")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each field as `name=value`, with text in quotes.
    fn fields(line: &str) -> Result<String> {
        let spell = |(name, value)| match value {
            Value::Text(text) => format!("{name}={text:?}"),
            Value::Number(number) | Value::Time(number) => format!("{name}={number}"),
        };
        Ok(Flattener::default().parse(line)?.iter().map(spell).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn nested_values_become_named_fields() {
        for (line, expected) in [
            (r#"{"a": 1.5, "b": "x\u00e9", "c": null}"#, r#"a=1.5 b="xé" c=NaN"#),
            (r#"{"a": {"b": {"c": true}, "d": {}}, "e": -2}"#, r#"a.b.c="true" e=-2"#),
            (
                r#"{"v": [1, null, 3], "w": [], "x": [[4], [{"y": 5}]]}"#,
                "v.0=1 v.2=3 x.0.0=4 x.1.0.y=5",
            ),
            (r#"{"tags": ["red", "", null, "big"]}"#, r#"tags="red big""#),
            (r#"{"id": 9007199254740993}"#, r#"id="9007199254740993""#),
            (r#"{"a": NaN, "b": "\" NaN", "c": -Infinity}"#, r#"a=NaN b="\" NaN" c="-inf""#),
        ] {
            assert_eq!(fields(line).unwrap(), expected);
        }
    }

    #[test]
    fn a_malformed_line_gets_its_cause() {
        let deep = format!("{{\"a\": {}", "[".repeat(1000));
        let long = format!("{{\"a\": [{}0]}}", "0,".repeat(MAX_PLACES));
        for (line, cause) in [
            ("[1, 2]", "not a JSON object"),
            (r#"{"a": 1"#, "ends in the middle"),
            (r#"{"a": 1}{"a": 2}"#, "trailing characters, at byte 9"),
            ("{'a': 1}", "key must be a string"),
            (&deep, "recursion limit"),
            (&long, "more than 65536 values"),
        ] {
            let error = fields(line).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
