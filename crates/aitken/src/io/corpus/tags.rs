//! Gives a sentence the tags of a record's list.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::error::{Error, Result, counted, quoted};
use crate::model::records::sentence::Sentence;
use crate::model::records::texts::SentenceBuilder;

/// How the items of a list of tags are read.
#[derive(Clone, Default)]
pub(super) struct TagReader {
    /// The tags that the whole numbers from 0 stand for.
    pub names: Vec<String>,
    /// Whether the model's labels are words, which no unnamed number can be one of.
    pub needs_names: bool,
    /// The label of a token whose tag is null, if tags may be missing.
    pub unknown: Option<String>,
}

impl TagReader {
    /// Gives the sentence's tokens these tags.
    pub fn read(
        &self,
        builder: &SentenceBuilder,
        tags: &[Value],
        sentence: &mut Sentence,
    ) -> Result<()> {
        if tags.len() != sentence.len() {
            let (tokens, tags) = (counted(sentence.len(), "token"), counted(tags.len(), "tag"));
            return Err(Error::data(format!("this record has {tokens} and {tags}"))
                .remedy("give one tag for each token"));
        }
        for (token, tag) in tags.iter().enumerate() {
            let label = sentence.append(&self.label(token + 1, tag)?);
            builder.set_label(sentence, token, label);
        }
        Ok(())
    }

    /// Whether a string is a whole number that stands for a tag, and not itself a tag.
    fn is_named_number(&self, text: &String) -> bool {
        !self.names.is_empty() && text.parse::<i64>().is_ok() && !self.names.contains(text)
    }

    fn label<'a>(&'a self, token: usize, tag: &'a Value) -> Result<Cow<'a, str>> {
        let text: Cow<str> = match (tag, tag.as_f64().filter(|number| number.fract() == 0.0)) {
            (Value::String(text), _) if self.is_named_number(text) => text.into(),
            (Value::String(text), _) if !text.trim().is_empty() => return Ok(text.trim().into()),
            (Value::Bool(_), _) => return Ok(tag.to_string().into()),
            (_, Some(number)) => number.to_string().into(),
            (Value::Null | Value::String(_), _) => {
                let missing = || Error::data(format!("token {token} has no tag"));
                let remedy = "give every token a tag, or train with --unknown-label";
                return self
                    .unknown
                    .as_deref()
                    .map(Cow::from)
                    .ok_or_else(|| missing().remedy(remedy));
            }
            _ => {
                let cause = format!("{} is not a tag", quoted(&tag.to_string()));
                return Err(Error::data(cause).remedy("give a string or a whole number"));
            }
        };
        let name = text.parse().ok().and_then(|number: usize| self.names.get(number));
        match name {
            _ if self.unknown.as_deref() == Some(&text) => Ok(text),
            Some(name) => Ok(name.into()),
            // Hugging Face marks a token without a class by -1, and PyTorch by -100.
            None if ["-1", "-100"].contains(&&*text) => Err(Error::data(format!(
                "token {token} has the tag {text}, which marks a missing one"
            ))
            .remedy(format!("give every token a tag, or train with --unknown-label {text}"))),
            None if self.names.is_empty() && !self.needs_names => Ok(text),
            None => {
                Err(Error::data(format!("token {token} has the tag {text}, which has no name"))
                    .remedy(
                        "write the tags as strings, or name them all with --tag-names in training",
                    ))
            }
        }
    }
}
