//! The values of a line of JSON as its file has them, for `predict --keep`.

use hashbrown::HashSet;
use serde_json::value::RawValue;

use super::json::JsonRows;
use crate::io::kept_columns::KeptColumns;
use crate::model::error::Result;
use crate::model::json::fields::Renames;
use crate::model::json::syntax::without_python_words;
use crate::model::records::block::Fields;
use crate::model::records::names::same_name;
use crate::model::records::nested::SEPARATOR;
use crate::model::records::schema::Schema;

/// Chooses the kept keys of JSON lines that start with `text`. Any line may lack any key, so a key
/// needs only to be in one of these lines, or to be a column of the model.
pub(super) fn choose_keys(kept: &KeptColumns, text: &[u8], schema: &Schema) -> Result<()> {
    let rows = JsonRows::parse(text, usize::MAX, &Renames::new(), schema.label_list()).rows;
    let keys = rows.iter().flat_map(Fields::iter).map(|(key, _)| key);
    let mut seen = HashSet::new();
    let all = keys.chain(schema.columns.iter().map(|column| column.name.as_str()));
    kept.places(&Vec::from_iter(all.filter(|&key| seen.insert(key)).map(String::from))).map(drop)
}

/// The values that a line of JSON has for some keys. Numbers keep their digits.
pub(super) fn of_json(line: &str, keys: &[&str]) -> Vec<String> {
    let parse = |line: &str| {
        let object: &RawValue = serde_json::from_str(line).ok()?;
        Some(keys.iter().map(|key| part(object, key).map(spell).unwrap_or_default()).collect())
    };
    let cells = parse(line).or_else(|| parse(&without_python_words(line)?));
    cells.unwrap_or_else(|| vec![String::new(); keys.len()])
}

/// The part of an object or a list that has a name such as `id`, `user.id` or `sizes.0`.
fn part<'a>(whole: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    let members: Vec<(String, &RawValue)> = if whole.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(whole.get()).ok()?;
        items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()
    } else {
        let object: std::collections::BTreeMap<_, _> = serde_json::from_str(whole.get()).ok()?;
        object.into_iter().collect()
    };
    let member = |key: &str| {
        let exact = members.iter().find(|member| member.0 == key);
        exact.or_else(|| members.iter().find(|member| same_name(&member.0, key))).map(|own| own.1)
    };
    let nested = |(at, _)| part(member(&name[..at])?, &name[at + 1..]);
    member(name).or_else(|| name.match_indices(SEPARATOR).find_map(nested))
}

/// A string without its quotes, null as an empty cell, and any other value as it is written.
fn spell(value: &RawValue) -> String {
    let text = serde_json::from_str::<Option<String>>(value.get());
    text.map_or_else(|_| value.get().to_owned(), Option::unwrap_or_default)
}
