//! Whether a column of words is free text or categories.
//!
//! A category teaches nothing about a cell that has not been seen. So a column is text where new
//! cells keep coming, but their words have been seen in other cells.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::codes::Outcome;
use super::names::Hint;
use super::profile::Profile;
use crate::model::records::block::Value;
use crate::model::records::ngrams::words;

/// With fewer words to a cell than this, the words would be the categories again.
const LEAST_WORDS: f64 = 1.5;

/// Cells with this many words are sentences, unless they are as few as the answers of a survey.
const SENTENCE_WORDS: f64 = 4.0;
const FEW_ANSWERS: usize = 20;

/// The share of cells that occur once estimates how many will be new (Good 1953).
const NEW_CELLS: f64 = 0.1;
const MOSTLY_NEW: f64 = 0.5;

/// This share of the words must occur in several cells, but not in nearly all, as a prefix does.
const SHARED_WORDS: f64 = 0.15;
const NEARLY_ALL: f64 = 0.9;

/// The words of so long a start of each cell are counted.
const STUDIED_LETTERS: usize = 512;

/// A whole text is a feature too if the sample has it this many times, as with the name of a product.
const FREQUENT: usize = 10;

/// A word is tested if this many cells have it.
const TESTED_CELLS: f64 = 5.0;

/// Words tell of the labels if their effects together, or the strongest alone, lie this many
/// deviations beyond chance.
const SIGNIFICANT: f64 = 5.0;

fn studied(cell: &str) -> String {
    cell.chars().take(STUDIED_LETTERS).collect::<String>().to_lowercase()
}

pub(super) fn is_text(profile: &Profile, hint: Hint) -> bool {
    let cells = profile.counts();
    let (mut total, mut cells_with_word) = (0, HashMap::<String, usize>::new());
    for (cell, count) in &cells {
        let start = studied(cell);
        // Without blanks, only a script such as Chinese has words. `a-b-c` is one name.
        let is_one = start.is_ascii() && !start.contains(char::is_whitespace);
        let own: Vec<_> = if is_one { vec![&start[..]] } else { words(&start).collect() };
        total += count * own.len();
        for word in HashSet::<_>::from_iter(own) {
            *cells_with_word.entry_ref(word).or_default() += 1;
        }
    }
    let length = total as f64 / profile.present.max(1) as f64;
    let new = cells.values().filter(|&&count| count == 1).count() as f64 / profile.present as f64;
    let is_shared = |&&count: &&usize| count > 1 && count as f64 <= NEARLY_ALL * cells.len() as f64;
    let shared: usize = cells_with_word.values().filter(is_shared).sum();
    let has_shared_words =
        shared as f64 >= SHARED_WORDS * cells_with_word.values().sum::<usize>() as f64;
    let are_sentences =
        length >= SENTENCE_WORDS && (cells.len() > FEW_ANSWERS || new >= MOSTLY_NEW);
    let are_phrases = new >= NEW_CELLS && has_shared_words && cells.len() > FEW_ANSWERS;
    length >= LEAST_WORDS && (hint == Hint::Text || are_sentences || are_phrases)
}

/// The texts of several words that keep coming.
pub(super) fn frequent_cells(profile: &Profile) -> Vec<String> {
    let counts = profile.counts().into_iter();
    let frequent = counts.filter(|(cell, count)| *count >= FREQUENT && cell.trim().contains(' '));
    let mut cells: Vec<_> = frequent.map(|(cell, _)| cell.trim().to_owned()).collect();
    cells.sort();
    cells.dedup();
    cells
}

/// Whether the labels differ by more than chance between the cells that have a word and the others.
pub(super) fn tells_of(profile: &Profile, outcome: &Outcome) -> bool {
    let mut rows_with_word = BTreeMap::<String, Vec<usize>>::new();
    for (row, value) in profile.sample.values.iter().enumerate() {
        let Value::Text(cell) = value else { continue };
        for word in HashSet::<_>::from_iter(words(&studied(cell))) {
            rows_with_word.entry(word.to_owned()).or_default().push(row);
        }
    }
    outcome.lists.iter().filter(|list| list.len() == profile.cells.len()).any(|list| {
        let known = || list.iter().filter(|label| label.is_finite());
        let count = known().count() as f64;
        let mean = known().sum::<f64>() / count;
        let variance = known().map(|label| (label - mean).powi(2)).sum::<f64>() / count;
        // By chance, each of these is χ² with one degree of freedom.
        let square = |rows: &Vec<usize>| {
            let sum: f64 =
                rows.iter().map(|&row| list[row] - mean).filter(|own| own.is_finite()).sum();
            let size = rows.len() as f64 * (1.0 - rows.len() as f64 / list.len() as f64);
            (size >= TESTED_CELLS).then(|| sum * sum / (size * variance))
        };
        let squares: Vec<_> = rows_with_word.values().filter_map(square).collect();
        let words = squares.len() as f64;
        // With too few rows or one label, nothing speaks against the words.
        squares.is_empty()
            || variance == 0.0
            || squares.iter().any(|&own| own > SIGNIFICANT * SIGNIFICANT)
            || squares.iter().sum::<f64>() > words + SIGNIFICANT * (2.0 * words).sqrt()
    })
}
