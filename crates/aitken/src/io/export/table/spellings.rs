//! Looks up the strings of a column.
//!
//! Operator set 13 cannot trim a string, and its change of letter case needs a locale that many
//! machines lack. So the graph lists the usual spellings of each category. Each is put through the
//! code that reads cells, so a listed spelling gives just the feature that prediction would give it.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::lookup::{FIRST, OneHot, UNKNOWN, find_texts};
use crate::io::export::onnx::{Graph, Value};
use crate::model::records::block;
use crate::model::records::cells::ColumnUse;
use crate::model::records::missing::MARKS;
use crate::model::records::rows::Rows;
use crate::model::records::syntax::Syntax;

/// With more categories than this, only the spellings of numbers are listed besides their own, since
/// each category would take dozens of entries.
const MAX_RESPELLED: usize = 4096;

/// These may stand for a category that is spelled quite differently, as the marks of a gap do.
const SYNONYMS: [&str; 6] = ["NaN", "NaT", "true", "false", "1", "0"];

/// The group of a column's features `column=word`, for an input of strings.
pub(super) fn group(
    graph: &mut Graph,
    input: &Value,
    syntax: &Syntax,
    column: &ColumnUse,
    words: &[&str],
) -> OneHot {
    let names = Vec::from_iter(words.iter().map(|word| format!("{}={word}", column.name)));
    let indices: BTreeMap<_, _> =
        names.iter().map(String::as_bytes).zip(FIRST as usize..).collect();
    // A lookup table must not be empty.
    let mut map = BTreeMap::from([(String::new(), UNKNOWN as usize)]);
    let mut rows = Rows::default();
    let own = words.iter().map(|word| (word, words.len() <= MAX_RESPELLED));
    for (word, is_respelled) in own.chain(MARKS.iter().chain(&SYNONYMS).map(|word| (word, true))) {
        let mut cells = number_spellings(word);
        if is_respelled {
            cells.extend(word_spellings(word));
            cells = cells
                .iter()
                .flat_map(|cell| {
                    [cell.clone(), format!(" {cell}"), format!("{cell} "), format!(" {cell} ")]
                })
                .collect();
        }
        for cell in cells {
            rows.clear(syntax.schema.width());
            rows.begin(0);
            if column.take(syntax, block::Value::Text(&cell), &mut rows).is_ok()
                && rows.hashes.len() == 1
                && let Some(&index) = indices.get(rows.name(0))
            {
                map.insert(cell, index);
            }
        }
    }
    OneHot { index: find_texts(graph, input, &map), names }
}

/// A word as it stands, and if it is a number, as programs print that.
fn number_spellings(word: &str) -> Vec<String> {
    let mut spellings = vec![word.to_owned()];
    if word.parse::<i128>().is_ok() {
        spellings.extend([".0", ".00", ",0", ",00"].map(|zeros| format!("{word}{zeros}")));
    } else if let Ok(number) = word.parse::<f64>() {
        spellings.extend([word.replace('.', ","), number.to_string()]);
    }
    spellings
}

/// A word in lower case, in capitals, with capital initials, and with its accents apart.
fn word_spellings(word: &str) -> [String; 5] {
    let capitalised = |text: &str| {
        let mut letters = text.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let lower = word.to_lowercase();
    let title = lower.split_inclusive(|c: char| !c.is_alphabetic()).map(capitalised).collect();
    [capitalised(&lower), title, lower, word.to_uppercase(), word.nfd().collect()]
}
