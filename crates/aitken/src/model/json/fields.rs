//! Reads one JSON object as the named fields of a row.

use std::fmt::{self, Write};

use hashbrown::HashMap;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::syntax::{NESTED_LABEL, malformed, without_python_words};
use crate::model::error::{Error, Result};
use crate::model::records::block::{Fields, Value};
use crate::model::records::label_sets::set_of;
use crate::model::records::names::same_name;
use crate::model::records::nested::{MAX_EXACT_INTEGER, MAX_PLACES, SEPARATOR};

/// For each key that spells a column's name in another way: the name.
pub(crate) type Renames = HashMap<String, String>;

/// Turns the nested values of one line into flat fields.
#[derive(Default)]
pub(crate) struct Flattener {
    renames: Renames,
    label_list: Option<String>,
    fields: Fields,
    count: usize,
    /// The name of the value being read.
    name: String,
}

impl Flattener {
    /// A list under the key `label_list` is a set of labels.
    pub fn new(renames: Renames, label_list: Option<&str>) -> Self {
        Self { renames, label_list: label_list.map(str::to_owned), ..Self::default() }
    }

    pub fn parse(&mut self, line: &str) -> Result<Fields> {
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
