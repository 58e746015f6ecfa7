//! Finds the text, tokens, tags and spans in one line of JSON, under the keys that the usual
//! annotation tools give them.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::syntax::{malformed, without_python_words};
use crate::model::error::{Error, Result, quoted};
use crate::model::records::layout::{Corpus, TextLayout};

/// Of each list of keys, the first that a record has in a fitting form counts.
const TEXT_KEYS: [&str; 4] = ["text", "data", "content", "sentence"];
const TOKEN_KEYS: [&str; 2] = ["tokens", "words"];
const TAG_KEYS: [&str; 5] = ["ner_tags", "tags", "labels", "label", "ner"];
const SPAN_KEYS: [&str; 6] = ["spans", "entities", "ents", "label", "labels", "annotations"];

/// Under the other keys of spans, a record may also have tags or a class.
const SPANS_ONLY_KEYS: [&str; 3] = ["spans", "entities", "ents"];

/// What a record holds.
pub(crate) enum Content {
    /// Tokens, and any tags with their key.
    Tokens(Vec<Value>, Option<(Vec<Value>, String)>),
    /// A text, and its spans if it has been annotated.
    Text(String, Option<Vec<Value>>),
}

pub(crate) struct Record {
    pub content: Content,
    /// If its tool has marked it as no example: why, in the words of a warning.
    pub rejection: Option<&'static str>,
}

/// The members of an object, which are parsed only when they are asked for.
struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    /// The member that has this key in any letter case, if it starts with one of these characters.
    fn get(&self, key: &str, starts: &[char]) -> Option<&'a str> {
        let in_any_case = || self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(key));
        let value = self.0.get(key).or_else(|| Some(in_any_case()?.1))?;
        Some(value.get()).filter(|text| text.starts_with(starts))
    }

    /// The first list under these keys whose first item starts with a byte that `fits`, or else the
    /// first that is empty. It comes with its key.
    fn list<'k>(&self, keys: &[&'k str], fits: impl Fn(u8) -> bool) -> Option<(&'a str, &'k str)> {
        let lists = || keys.iter().filter_map(|&key| Some((self.get(key, &['['])?, key)));
        let first = |list: &str| list[1..].trim_ascii_start().as_bytes()[0];
        let filled = lists().find(|(list, _)| first(list) != b']' && fits(first(list)));
        filled.or_else(|| lists().find(|(list, _)| first(list) == b']'))
    }

    fn describe_keys(&self) -> String {
        let keys = Vec::from_iter(self.0.keys().take(12).map(|key| quoted(key)));
        if keys.is_empty() {
            "it has no keys".into()
        } else {
            format!("its keys are {}", keys.join(", "))
        }
    }
}

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => Error::data("this line is JSON, but no object")
            .remedy(r#"write each record as {"text": "...", "spans": [...]}"#),
        false => malformed(&error),
    })
}

/// The key that the user has named, or else the usual ones.
fn keys<'a>(given: &'a Option<String>, usual: &[&'a str]) -> Vec<&'a str> {
    given.as_ref().map_or_else(|| usual.to_vec(), |key| vec![key.as_str()])
}

impl Record {
    /// Reads a line. With `is_labelled`, a form that has labels goes before the model's own form.
    pub fn parse(line: &str, layout: &TextLayout, is_labelled: bool) -> Result<Self> {
        // spaCy's examples are pairs of a text and an object.
        if let Ok((text, annotations)) = serde_json::from_str::<(String, &RawValue)>(line) {
            let spans = find_spans(&Members(parse(annotations.get())?), &SPAN_KEYS)?;
            return Ok(Self { content: Content::Text(text, spans), rejection: None });
        }
        match parse(line) {
            Ok(members) => Self::of(&Members(members), layout, is_labelled),
            Err(error) => {
                let line = without_python_words(line).ok_or(error)?;
                Self::of(&Members(parse(&line)?), layout, is_labelled)
            }
        }
    }

    fn of(members: &Members, layout: &TextLayout, is_labelled: bool) -> Result<Self> {
        let named = |usual: &[&'static str]| [&keys(&layout.word_key, &[])[..], usual].concat();
        let text = named(&TEXT_KEYS).into_iter().find_map(|key| members.get(key, &['"']));
        if text.is_none()
            && let Some(data) = members.get("data", &['{'])
        {
            return Self::of_label_studio(members, &parse(data)?, layout);
        }
        // Prodigy's tokens are objects, which only say where it has cut the text.
        let tokens = members.list(&named(&TOKEN_KEYS), |first| first != b'{');
        let is_scalar = |first| !matches!(first, b'[' | b'{');
        let tags = members.list(&keys(&layout.label_key, &TAG_KEYS), is_scalar);
        let answer = members.get("answer", &['"']).map(str::to_ascii_lowercase);
        let rejection = match answer.as_deref() {
            Some(r#""reject""#) => Some("left out an example whose answer is reject"),
            Some(r#""ignore""#) => Some("left out an example whose answer is ignore"),
            _ => None,
        };
        let has_tags = tags.is_some_and(|(list, _)| !list[1..].trim_ascii_start().starts_with(']'));
        // Prodigy and Label Studio leave the key out of an annotated text that has no spans.
        let is_annotated = answer.is_some() || members.0.contains_key("annotation_id");
        let span_keys = if is_labelled { keys(&layout.label_key, &SPAN_KEYS) } else { Vec::new() };
        let spans = match find_spans(members, &span_keys) {
            Err(_) if has_tags && tokens.is_some() => None,
            spans => spans?,
        };
        let spans = spans.or((is_annotated && tokens.is_none()).then(Vec::new));
        let has_one_form = is_labelled && has_tags != spans.is_some();
        let prefers_text = if has_one_form { !has_tags } else { layout.corpus.has_text() };
        let content = match (text, tokens) {
            (Some(text), _) if prefers_text || tokens.is_none() => {
                Content::Text(parse(text)?, spans)
            }
            (_, Some(_)) if tags.is_none() && spans.is_some_and(|spans| !spans.is_empty()) => {
                return Err(Error::data("this record has spans, but no text that they count in")
                    .remedy("give the text, or a tag for each token"));
            }
            (_, Some((tokens, _))) => {
                let tags = tags.filter(|_| is_labelled);
                let tags = tags.map(|(list, key)| parse(list).map(|list| (list, key.to_owned())));
                Content::Tokens(parse(tokens)?, tags.transpose()?)
            }
            (_, None) => return Err(no_text(&members.describe_keys())),
        };
        Ok(Self { content, rejection })
    }

    /// A task of Label Studio's full export. Of its annotations, that which is marked as the ground
    /// truth counts, or else the last that was not cancelled.
    fn of_label_studio(task: &Members, data: &Value, layout: &TextLayout) -> Result<Self> {
        let strings = data.as_object().into_iter().flatten().filter_map(|(_, own)| own.as_str());
        let only = Some(Vec::from_iter(strings)).filter(|all| all.len() == 1).map(|all| all[0]);
        let text =
            keys(&layout.word_key, &TEXT_KEYS).into_iter().find_map(|key| data[key].as_str());
        let text = text.or(only).ok_or_else(|| no_text("its data has none under the key text"))?;
        let all: Vec<Value> = ["annotations", "completions"]
            .into_iter()
            .find_map(|key| task.get(key, &['[']))
            .map(parse)
            .transpose()?
            .unwrap_or_default();
        let made = all.iter().filter(|annotation| annotation["was_cancelled"] != true);
        let chosen = made.max_by_key(|annotation| annotation["ground_truth"] == true);
        let results = chosen.and_then(|annotation| annotation["result"].as_array());
        let values = results.into_iter().flatten().map(|result| &result["value"]);
        // The other results are classes, relations and comments.
        let has_labels = |value: &&Value| {
            value.as_object().is_some_and(|own| own.keys().any(|key| key.ends_with("labels")))
        };
        let spans = values.filter(has_labels).cloned().collect();
        Ok(Self {
            content: Content::Text(text.to_owned(), Some(spans)),
            rejection: chosen
                .is_none()
                .then_some("left out a task that has no finished annotation"),
        })
    }

    /// The kind of corpus that this record is of, if it has labels.
    pub fn corpus(&self) -> Option<Corpus> {
        match &self.content {
            Content::Tokens(_, tags) => tags.as_ref().map(|_| Corpus::Tags),
            Content::Text(_, spans) => spans.as_ref().map(|_| Corpus::Spans),
        }
    }
}

/// A record's spans: those under the first key that has any.
fn find_spans(members: &Members, keys: &[&str]) -> Result<Option<Vec<Value>>> {
    let (mut empty, mut unreadable) = (None, None);
    for &key in keys {
        let Some(json) = members.get(key, &['[', '{', '"']) else { continue };
        match as_spans(parse(json)?) {
            Some(spans) if spans.is_empty() => empty = Some(spans),
            Some(spans) => return Ok(Some(spans)),
            None if SPANS_ONLY_KEYS.contains(&key) => unreadable = Some(key),
            None => {}
        }
    }
    match unreadable {
        Some(key) => {
            Err(Error::data(format!("the value of {} is not a list of spans", quoted(key))).remedy(
                r#"write it as [{"start": 0, "end": 3, "label": "PER"}] or [[0, 3, "PER"]]"#,
            ))
        }
        None => Ok(empty),
    }
}

/// The spans that a value holds, unless it holds something else, such as tags.
fn as_spans(value: Value) -> Option<Vec<Value>> {
    let is_nested = |item: &Value| item.is_array() || item.is_object();
    match value {
        // A list that has passed through a CSV file is text.
        Value::String(text) => as_spans(serde_json::from_str(&text).ok().filter(is_nested)?),
        Value::Array(items) if items.first().is_none_or(is_nested) => Some(items),
        Value::Array(ref items) => {
            matches!(items[..], [Value::Number(_), Value::Number(_), Value::String(_)])
                .then(|| vec![value])
        }
        Value::Object(members) if members.values().all(Value::is_array) => {
            let lists = || members.values().filter_map(Value::as_array);
            // spaCy has named groups of spans, and Hugging Face a list for each member of a span.
            if lists().flatten().all(Value::is_object) {
                return Some(lists().flatten().cloned().collect());
            }
            let span =
                |at| members.iter().map(|(key, list)| (key.clone(), list[at].clone())).collect();
            Some((0..lists().map(Vec::len).max()?).map(span).collect())
        }
        Value::Object(_) => Some(vec![value]),
        _ => None,
    }
}

fn no_text(keys: &str) -> Error {
    Error::data(format!("this record has no text and no list of tokens: {keys}"))
        .remedy("call them text or tokens, or name their key with --word in training")
}

/// The error for data in which no record has labels. `line` is one of them.
pub(crate) fn no_labels(line: &str, layout: &TextLayout) -> Error {
    let keys = parse(line).map(|members| format!(": {}", Members(members).describe_keys()));
    let wanted = layout.label_key.as_ref().map(|key| format!(" under {}", quoted(key)));
    let (keys, wanted) = (keys.unwrap_or_default(), wanted.unwrap_or_default());
    let error = Error::data(format!("this record has no list of tags or spans{wanted}{keys}"));
    if layout.label_key.as_ref().is_some_and(|key| key.contains(',')) {
        return error.remedy("name one key; several labels a token need a file of columns");
    }
    error.remedy(
        "call the list tags or spans, or name its key with --label in training; \
         classes of whole texts go to `train linear`",
    )
}
