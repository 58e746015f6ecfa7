//! Finds the text, tokens, tags and spans in one line of JSON, under the keys that the usual
//! annotation tools give them.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::io::rows::json::{malformed, without_python_words};
use crate::model::error::{Error, Result, quoted};
use crate::model::records::layout::{Corpus, TextLayout};

/// Of each list of keys, the first that a record has in a fitting form counts.
const TEXT_KEYS: [&str; 4] = ["text", "data", "content", "sentence"];
const TOKEN_KEYS: [&str; 2] = ["tokens", "words"];
const TAG_KEYS: [&str; 5] = ["ner_tags", "tags", "labels", "label", "ner"];
const SPAN_KEYS: [&str; 6] = ["spans", "entities", "ents", "label", "labels", "annotations"];

/// What a record holds.
pub(super) enum Content {
    /// Tokens, and any tags with their key.
    Tokens(Vec<Value>, Option<(Vec<Value>, String)>),
    /// A text, and its spans if it has been annotated.
    Text(String, Option<Vec<Value>>),
}

pub(super) struct Record {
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

    /// The lists under these keys whose first items start with one of these characters, and then
    /// those that are empty.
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
            let spans = find_spans(&Members(parse(annotations.get())?), layout)?;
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
        // Prodigy leaves the key out of an answered text that has no spans.
        let is_answered = answer.is_some() && tokens.is_none();
        let spans = if is_labelled { find_spans(members, layout)? } else { None };
        let spans = spans.or(is_answered.then(Vec::new));
        let has_one_form = is_labelled && has_tags != spans.is_some();
        let prefers_text = if has_one_form { !has_tags } else { layout.corpus.has_text() };
        let content = match (text, tokens) {
            (Some(text), _) if prefers_text || tokens.is_none() => {
                if is_labelled && has_tags && spans.is_none() {
                    return Err(Error::data(
                        "this record has a list of tags or classes, but no tokens",
                    )
                    .remedy("give tokens or spans; classes of whole texts go to `train linear`"));
                }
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
        let all: Vec<Value> =
            task.get("annotations", &['[']).map(parse).transpose()?.unwrap_or_default();
        let made = all.iter().filter(|annotation| annotation["was_cancelled"] != true);
        let chosen = made.max_by_key(|annotation| annotation["ground_truth"] == true);
        let results = chosen.and_then(|annotation| annotation["result"].as_array());
        let values = results.into_iter().flatten().map(|result| &result["value"]);
        let spans = values.filter(|value| value.get("labels").is_some()).cloned().collect();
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

/// A record's list of spans. Hugging Face stores one as an object of lists.
fn find_spans(members: &Members, layout: &TextLayout) -> Result<Option<Vec<Value>>> {
    let keys = keys(&layout.label_key, &SPAN_KEYS);
    if let Some((list, _)) = members.list(&keys, |first| matches!(first, b'[' | b'{')) {
        return parse(list).map(Some);
    }
    let Some(object) = keys.iter().find_map(|key| members.get(key, &['{'])) else {
        return Ok(None);
    };
    let columns: serde_json::Map<String, Value> = parse(object)?;
    let count = columns.values().filter_map(Value::as_array).map(Vec::len).max();
    let span = |at| columns.iter().map(|(key, list)| (key.clone(), list[at].clone())).collect();
    Ok(count.map(|count| (0..count).map(span).collect()))
}

fn no_text(keys: &str) -> Error {
    Error::data(format!("this record has no text and no list of tokens: {keys}"))
        .remedy("call them text or tokens, or name their key with --word in training")
}

/// The error for data in which no record has labels. `line` is one of them.
pub(super) fn no_labels(line: &str, layout: &TextLayout) -> Error {
    let keys = parse(line).map(|members| format!(": {}", Members(members).describe_keys()));
    let wanted = layout.label_key.as_ref().map(|key| format!(" under {}", quoted(key)));
    let (keys, wanted) = (keys.unwrap_or_default(), wanted.unwrap_or_default());
    Error::data(format!("this record has no list of tags or spans{wanted}{keys}")).remedy(
        "call the list tags or spans, or name its key with --label in training; \
         classes of whole texts go to `train linear`",
    )
}
