//! The spelling of a category, so that the ways of writing one value give one feature.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::block::Value;
use super::missing::{is_basic_mark, is_null};
use super::numbers::{exact, is_padded, truth};
use super::schema::Column;
use crate::model::key::Key;
use crate::model::unicode::UnicodeNormalization;

/// Letter case may be all that separates shorter codes, such as the genotypes `Aa` and `aa`.
const LEAST_FOLDED_LETTERS: usize = 3;

/// A category with single spaces, a point for a decimal comma, and no fraction of zeros.
pub(crate) fn tidy(cell: &str) -> Cow<'_, str> {
    if cell.bytes().all(|byte| byte.is_ascii_graphic() && !b".,".contains(&byte)) {
        return cell.into();
    }
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    if let Some((whole, fraction)) = cell.split_once(['.', ','])
        && is_digits(whole.strip_prefix('-').unwrap_or(whole))
        && is_digits(fraction)
    {
        // pandas writes integers with `.0` if their column has a missing value. `1,000` is not 1.
        let is_whole = matches!(fraction, "0" | "00");
        return if is_whole { whole.into() } else { format!("{whole}.{fraction}").into() };
    }
    let is_odd_space = |c: char| c.is_whitespace() && c != ' ';
    if cell.contains(is_odd_space) || cell.contains("  ") {
        return cell.split_whitespace().collect::<Vec<_>>().join(" ").into();
    }
    cell.into()
}

/// Text in lower case, with plain letters for full-width ones and ligatures.
fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

/// What the tidy spellings of one category have in common.
pub(crate) fn folded(level: &str) -> Cow<'_, str> {
    if level.chars().count() >= LEAST_FOLDED_LETTERS {
        lower_case(level).into()
    } else {
        level.into()
    }
}

/// How a typed cell spells the boolean or the number that a category stands for. Leading zeros make
/// a code.
pub(crate) fn typed_value(level: &str) -> Option<String> {
    let is_decimal = level.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    match truth(level) {
        Some(_) => Some(level.to_ascii_lowercase()),
        None if is_decimal && !is_padded(level) => {
            exact(level.as_bytes()).map(|own| Value::Number(own).spell().into_owned())
        }
        None => None,
    }
}

/// The categories that a column had in the first rows of training.
pub(crate) struct Levels {
    /// The name of each one's feature, and the hash of that name. Looking a cell up here is twice
    /// as quick as hashing it as a name.
    features: HashMap<Box<str>, (Box<[u8]>, u64)>,
    by_folded: HashMap<String, String>,
    by_typed_value: HashMap<String, String>,
}

impl Levels {
    /// `prefix` starts the name of each feature.
    pub fn new(column: &Column, prefix: &[u8]) -> Self {
        let Column { levels, typed_levels, .. } = column;
        let mut by_folded = HashMap::new();
        // A short code is matched in another case only if that leaves no doubt.
        let mut counts = HashMap::<String, usize>::new();
        levels.iter().for_each(|level| *counts.entry(lower_case(level)).or_default() += 1);
        for level in levels.iter().filter(|level| counts[&lower_case(level)] == 1) {
            by_folded.insert(lower_case(level), level.clone());
        }
        let feature = |level: &String| {
            let name = [prefix, level.as_bytes()].concat();
            let hash = Key::of(&name).hash;
            (level.as_str().into(), (name.into(), hash))
        };
        let typed = |level: &String| Some((typed_value(level)?, level.clone()));
        // A long integer stands for its neighbours only if it has been rounded itself.
        let is_alias = |(value, level): &(String, String)| {
            value == level || level.contains(|c: char| !c.is_ascii_digit() && c != '-')
        };
        Self {
            features: levels.iter().chain(typed_levels).map(feature).collect(),
            by_folded,
            by_typed_value: typed_levels.iter().filter_map(typed).filter(is_alias).collect(),
        }
    }

    /// The name and the hash of a cell's feature, if the cell is one of the levels as it stands.
    #[inline(always)]
    pub fn feature(&self, cell: &str) -> Option<(&[u8], u64)> {
        self.features.get(cell).map(|(name, hash)| (&name[..], *hash))
    }

    /// The category of any other cell in a model without tidy cells.
    pub fn spell_untidy<'a>(&'a self, cell: &'a str) -> &'a str {
        if is_basic_mark(cell) && cell != "None" {
            return "";
        }
        // pandas writes integers with `.0` if their column has a missing value.
        let cell = cell.strip_suffix(".0").filter(|own| own.parse::<i64>().is_ok()).unwrap_or(cell);
        if self.by_typed_value.is_empty() || self.features.contains_key(cell) {
            return cell;
        }
        typed_value(cell)
            .and_then(|value| self.by_typed_value.get(&value))
            .map_or(cell, |level| level)
    }

    /// The category of any other cell. It is empty if the value is missing.
    pub fn spell<'a>(&'a self, cell: &'a str) -> Cow<'a, str> {
        let cell = tidy(cell);
        if self.features.contains_key(&*cell) {
            return cell;
        } else if is_null(&cell) {
            return "".into();
        } else if self.by_folded.is_empty() {
            return cell;
        }
        // A boolean is a word in most files, and a number in pandas.
        let folded = lower_case(&cell);
        let twin = match &*folded {
            "true" => "1",
            "false" => "0",
            "1" => "true",
            "0" => "false",
            _ => "",
        };
        let is_boolean = self.by_folded.len() <= 2;
        let level =
            self.by_folded.get(&folded).or_else(|| self.by_folded.get(twin).filter(|_| is_boolean));
        level.map_or(cell, |level| level.into())
    }
}
