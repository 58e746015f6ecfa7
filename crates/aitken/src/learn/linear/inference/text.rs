//! Whether a column of words is free text or categories.
//!
//! A category teaches nothing about a cell that has not been seen. So a column is text where new
//! cells keep coming, but their words have been seen in other cells.

use hashbrown::{HashMap, HashSet};

use super::names::Hint;
use super::profile::Profile;
use crate::model::records::cells::words;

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

pub(super) fn is_text(profile: &Profile, hint: Hint) -> bool {
    let cells = profile.counts();
    let (mut total, mut cells_with_word) = (0, HashMap::<String, usize>::new());
    for (cell, count) in &cells {
        let start = cell.chars().take(STUDIED_LETTERS).collect::<String>().to_lowercase();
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
