//! Finds the entries of a table of vectors that make up a word.
//!
//! A word that the table lacks is cut at its punctuation. In a vocabulary of WordPiece, each part is
//! then cut into the longest pieces from its start, as BERT's tokeniser does it.

use hashbrown::HashMap;
use unicode_normalization::char::is_combining_mark;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

use crate::model::key::Key;
use crate::model::unicode::UnicodeNormalization;

/// Marks a piece that continues a word.
const CONTINUATION: &str = "##";

/// A longer word has no vector, as in BERT.
pub(crate) const MAX_WORD_CHARACTERS: usize = 100;

pub(super) struct WordIndex {
    /// The entry of each word, by its hash. A word in lower case that has no entry of its own gets
    /// that of the first word that differs from it only in case.
    entries: HashMap<u64, u32>,
    has_pieces: bool,
    /// Whether any entry has a capital letter, and whether any has an accented Latin letter.
    has_capitals: bool,
    has_accents: bool,
}

fn without_accents(word: &str) -> String {
    word.nfd().filter(|c| c.general_category() != GeneralCategory::NonspacingMark).collect()
}

/// Runs of letters and digits, and single other characters. A Chinese character stands alone.
fn parts(mut word: &str) -> impl Iterator<Item = &str> {
    let joins = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric(),
        false => (c.is_alphanumeric() || is_combining_mark(c)) && c.script() != Script::Han,
    };
    std::iter::from_fn(move || {
        word = word.trim_start();
        let first = word.chars().next()?.len_utf8();
        let part;
        (part, word) = word.split_at(word.find(|c| !joins(c)).unwrap_or(word.len()).max(first));
        Some(part)
    })
}

impl WordIndex {
    /// `may_have_pieces` says whether `##` marks a piece.
    pub fn new<'a>(words: impl Iterator<Item = &'a str> + Clone, may_have_pieces: bool) -> Self {
        let hash = |word: &str| Key::extended(0, word.as_bytes());
        let (mut entries, mut has_capitals) = (HashMap::new(), false);
        for (entry, word) in (0..).zip(words.clone()) {
            entries.entry(hash(word)).or_insert(entry);
        }
        let is_capital = |c: char| c.to_lowercase().next() != Some(c);
        for (entry, word) in (0..).zip(words.clone()).filter(|own| own.1.contains(is_capital)) {
            entries.entry(hash(&word.to_lowercase())).or_insert(entry);
            has_capitals = true;
        }
        let is_accented = |c: char| ('À'..='ſ').contains(&c) && c.nfd().nth(1).is_some();
        let has_accents = words.clone().any(|word| word.contains(is_accented));
        let has_pieces = may_have_pieces && { words }.any(|word| word.starts_with(CONTINUATION));
        Self { entries, has_pieces, has_capitals, has_accents }
    }

    pub fn bytes(&self) -> usize {
        self.entries.allocation_size()
    }

    fn find(&self, prefix: &str, word: &str) -> Option<u32> {
        let hash = Key::extended(Key::extended(0, prefix.as_bytes()), word.as_bytes());
        self.entries.get(&hash).copied()
    }

    fn find_in_any_case(&self, word: &str) -> Option<u32> {
        let lower = || self.has_capitals.then(|| self.find("", &word.to_lowercase()))?;
        self.find("", word).or_else(lower)
    }

    /// Overwrites `out` with the entries of a word. There are none if it is unknown.
    pub fn split(&self, word: &str, out: &mut Vec<u32>) {
        out.clear();
        if word.len() > MAX_WORD_CHARACTERS && word.chars().nth(MAX_WORD_CHARACTERS).is_some() {
            return;
        }
        let mut word = std::borrow::Cow::from(word);
        if !self.has_capitals && (!word.is_ascii() || word.contains(char::is_uppercase)) {
            word = word.to_lowercase().into();
        }
        if let Some(entry) = self.find_in_any_case(&word).filter(|_| !word.starts_with('#')) {
            return out.push(entry);
        } else if !self.has_accents && !word.is_ascii() {
            word = without_accents(&word).into();
        }
        // Beside whole words, such marks as that of a hashtag would only blur the meaning.
        let skips_marks = !self.has_pieces && word.contains(char::is_alphanumeric);
        for part in parts(&word).filter(|own| !skips_marks || own.contains(char::is_alphanumeric)) {
            let before = out.len();
            if let Some(entry) = self.find_in_any_case(part) {
                out.push(entry);
            } else if self.has_pieces && self.add_pieces(part, out).is_none() {
                out.truncate(before);
            }
        }
    }

    /// `None` if some rest of the word starts with no piece.
    fn add_pieces(&self, mut rest: &str, out: &mut Vec<u32>) -> Option<()> {
        let mut prefix = "";
        while !rest.is_empty() {
            let mut ends = (1..=rest.len()).rev().filter(|&end| rest.is_char_boundary(end));
            let (entry, end) =
                ends.find_map(|end| Some((self.find(prefix, &rest[..end])?, end)))?;
            out.push(entry);
            (prefix, rest) = (CONTINUATION, &rest[end..]);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(vocabulary: &str, may_have_pieces: bool, word: &str) -> String {
        let (words, mut entries) = (Vec::from_iter(vocabulary.split(' ')), Vec::new());
        WordIndex::new(words.iter().copied(), may_have_pieces).split(word, &mut entries);
        Vec::from_iter(entries.iter().map(|&entry| words[entry as usize])).join(" ")
    }

    #[test]
    fn a_word_is_cut_into_the_longest_pieces() {
        let vocabulary = "un una ##ff ##ffa ##ble ##able cafe ##s 東 京 ##京";
        for (word, pieces) in [
            ("Unaffable", "una ##ffa ##ble"),
            ("CAFÉS", "cafe ##s"),
            ("東京", "東 京"),
            ("unaffx cafe", "cafe"),
            ("##s", ""),
            (&format!("un{}", "s".repeat(99)), ""),
        ] {
            assert_eq!(split(vocabulary, true, word), pieces);
        }
    }

    #[test]
    fn whole_words_are_found_by_their_case_and_then_in_any() {
        let vocabulary = "apple Apple Paris é e # new-york new ##s";
        for (word, found) in [
            ("Apple", "Apple"),
            ("APPLE", "apple"),
            ("paris", "Paris"),
            ("É", "é"),
            ("New-York", "new-york"),
            ("#new-Paris", "new Paris"),
            ("apples", ""),
        ] {
            assert_eq!(split(vocabulary, false, word), found);
        }
    }
}
