//! Makes a sentence of a record's list of tokens, which are words, columns or attributes.

use serde::Deserialize;
use serde_json::Value;

use super::syntax::malformed;
use crate::model::error::{Error, Result, quoted};
use crate::model::records::block::LONE;
use crate::model::records::sentence::Sentence;
use crate::model::records::texts::SentenceBuilder;
use crate::model::records::tokenizer::check_length;
use crate::model::records::tokens::Tokens;

/// The cells of a token, which is a word or a list of a word and further columns.
pub(crate) fn cells(token: &Value) -> &[Value] {
    token.as_array().map_or(std::slice::from_ref(token), Vec::as_slice)
}

/// Overwrites the sentence with these tokens.
pub(crate) fn read_tokens(
    builder: &SentenceBuilder,
    tokens: &[Value],
    sentence: &mut Sentence,
) -> Result<()> {
    check_length(tokens.len())?;
    sentence.start_record("");
    let mut places = Vec::new();
    for (number, token) in (1..).zip(tokens) {
        builder.check_width(cells(token).len())?;
        for cell in cells(token) {
            places.push(match cell {
                Value::String(text) => sentence.append(text),
                Value::Number(_) | Value::Bool(_) => sentence.append(&cell.to_string()),
                Value::Null | Value::Array(_) | Value::Object(_) => {
                    return Err(Error::data(format!("token {number} is not a string")).remedy(
                        "write it in quotes; pandas reads words such as NA and null as missing",
                    ));
                }
            });
        }
        builder.push_token(sentence, places.drain(..));
    }
    Ok(())
}

/// Overwrites `out` with the tokens of a record, each a list or an object of attributes.
pub(super) fn read_attributes(record: &str, out: &mut Tokens) -> Result<()> {
    #[derive(Deserialize)]
    struct Record {
        tokens: Vec<Value>,
    }
    let Record { tokens } =
        serde_json::from_str(record).map_err(|error| match error.is_data() {
            true => Error::data("this record has no list of tokens"),
            false => malformed(&error),
        })?;
    check_length(tokens.len())?;
    out.reset(LONE, 1.0);
    for (number, token) in (1..).zip(&tokens) {
        if !(token.is_array() || token.is_object()) {
            return Err(Error::data(format!("token {number} is no list or object of attributes")));
        }
        out.token("");
        add_attributes(None, token, out)?;
    }
    Ok(())
}

/// Names the attributes as python-crfsuite does: `{"k": "v"}` is `k:v`, and `{"k": 3}` is `k` with
/// the value 3. `name` joins the keys that lead to the value.
fn add_attributes(name: Option<&str>, value: &Value, out: &mut Tokens) -> Result<()> {
    let below = |part: &str| name.map_or_else(|| part.to_owned(), |name| format!("{name}:{part}"));
    let number = match value {
        Value::Null => return Ok(()),
        Value::Bool(truth) => f32::from(*truth),
        Value::Number(number) => number.as_f64().unwrap_or(f64::NAN) as f32,
        Value::String(text) => return add_attribute(&below(text), 1.0, out),
        Value::Array(items) => {
            return items.iter().enumerate().try_for_each(|(index, item)| match item {
                Value::String(_) => add_attributes(name, item, out),
                _ => add_attributes(Some(&below(&index.to_string())), item, out),
            });
        }
        Value::Object(members) => {
            let add = |(key, member): (&String, _)| add_attributes(Some(&below(key)), member, out);
            return members.iter().try_for_each(add);
        }
    };
    if number == 0.0 { Ok(()) } else { add_attribute(name.unwrap_or_default(), number, out) }
}

fn add_attribute(name: &str, value: f32, out: &mut Tokens) -> Result<()> {
    if !(-Tokens::MAX_VALUE..=Tokens::MAX_VALUE).contains(&value) {
        let cause = format!("the value of {} is not between -1e12 and 1e12", quoted(name));
        return Err(Error::data(cause));
    } else if out.bytes() + name.len() > Tokens::MAX_BYTES {
        return Err(Error::data("this sentence has more than 1 GiB of text"));
    }
    out.attribute(&[name], value);
    Ok(())
}
