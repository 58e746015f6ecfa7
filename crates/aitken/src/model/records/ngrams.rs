//! The n-grams of texts: words, runs of words, and runs of characters.
//!
//! A parser prepares each text once: it lowers the case and finds the words. That is many times
//! smaller than the n-grams, so it is what parsed rows and the shuffle buffer hold. [`Expansion`]
//! then hashes the n-grams in place, and spells the name of one only when asked.
//!
//! In a column `text`, the names are such as `text:card`, `text:my card` and `text:[ car]`. A blank
//! inside the brackets is the start or the end of a word.

use std::ops::Range;
use std::str::SplitTerminator;

use serde::{Deserialize, Serialize};
use unicode_properties::UnicodeEmoji;
use unicode_segmentation::UnicodeSegmentation;

use crate::model::key::Key;
use crate::model::options::{CharNgrams, MAX_NGRAM, Settings};

/// Ends each of the three parts of a prepared text: the prefix of its names, its words, and the text
/// for its characters. UTF-8 never has this byte.
const END: u8 = 0xff;

/// Character n-grams come from about this many bytes at the start of a text. They make up for the few
/// and misspelled words of a short text, and in a long one they would be nearly all of the work.
const CHARACTER_BYTES: usize = 1000;

/// Which n-grams a model takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ngrams {
    /// The longest run of words.
    pub words: u32,
    pub characters: CharNgrams,
}

/// The words and the emoji of a text.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let counts = |c: char| c.is_alphanumeric() || !c.is_ascii() && c.is_emoji_char();
    text.split_word_bounds().filter(move |word| word.contains(counts))
}

impl Ngrams {
    pub const WORDS: Self = Self { words: 1, characters: CharNgrams::Off };

    /// These n-grams, with any changes that the options ask for.
    pub fn with_options(self, settings: &Settings) -> Self {
        Self {
            words: settings.ngrams.unwrap_or(self.words),
            characters: settings.char_ngrams.unwrap_or(self.characters),
        }
    }

    pub fn is_valid(self) -> bool {
        (1..=MAX_NGRAM).contains(&self.words) && self.characters.is_valid()
    }

    /// Appends a prepared text. Each of its words is followed by a blank.
    pub fn prepare(self, prefix: &[u8], text: &str, out: &mut Vec<u8>) {
        let text = text.to_lowercase();
        out.extend_from_slice(prefix);
        out.push(END);
        // A mark that follows a blank makes one word with it.
        let mut add = |word: &str| {
            out.extend_from_slice(word.trim_ascii_start().as_bytes());
            out.push(b' ');
        };
        if text.is_ascii() {
            text.unicode_words().for_each(&mut add);
        } else {
            words(&text).for_each(&mut add);
        }
        out.push(END);
        if self.characters != CharNgrams::Off {
            let end = (CHARACTER_BYTES..text.len()).find(|&end| text.is_char_boundary(end));
            out.push(b' ');
            for token in text[..end.unwrap_or(text.len())].split_whitespace() {
                out.extend_from_slice(token.as_bytes());
                out.push(b' ');
            }
        }
        out.push(END);
    }
}

/// Where the parts of one text lie among some prepared texts.
struct Parts {
    prefix: Range<usize>,
    words: Range<usize>,
    characters: Range<usize>,
}

fn parts(prepared: &[u8]) -> impl Iterator<Item = Parts> {
    let (mut ends, mut start) = (memchr::memchr_iter(END, prepared), 0);
    let mut next = move || ends.next().map(|end| std::mem::replace(&mut start, end + 1)..end);
    std::iter::from_fn(move || Some(Parts { prefix: next()?, words: next()?, characters: next()? }))
}

/// For each of some prepared texts, the prefix of its names and its words.
pub(crate) fn prepared_texts(
    prepared: &[u8],
) -> impl Iterator<Item = (&[u8], SplitTerminator<'_, char>)> {
    parts(prepared).map(|Parts { prefix, words, .. }| {
        let words = str::from_utf8(&prepared[words]).unwrap_or_default();
        (&prepared[prefix], words.split_terminator(' '))
    })
}

/// The words of some prepared texts, each with the prefix of its name.
pub(crate) fn prepared_words(prepared: &[u8]) -> impl Iterator<Item = [&[u8]; 2]> {
    parts(prepared).flat_map(move |Parts { prefix, words, .. }| {
        let words = prepared[words].split(|&byte| byte == b' ').filter(|word| !word.is_empty());
        words.map(move |word| [&prepared[prefix.clone()], word])
    })
}

/// Whether the name of an n-gram, without its prefix, is that of one word.
pub(crate) fn is_word(name: &[u8]) -> bool {
    !name.starts_with(b"[") && !name.contains(&b' ')
}

/// The distinct n-grams of some prepared texts. Its memory is reused from one row to the next.
#[derive(Default)]
pub(crate) struct Expansion {
    /// The hash of each n-gram's name, and where the n-gram lies in the prepared texts.
    pub hashes: Vec<u64>,
    places: Vec<Range<usize>>,
    /// For each text: its parts, and the number of n-grams up to its end.
    texts: Vec<(Parts, usize)>,
    /// The hashes of the present text, in a table with linear probing. A free place holds 0.
    seen: Vec<u64>,
    /// Where each word or character starts, and for a character the hash of the text before it.
    starts: Vec<usize>,
    sums: Vec<u64>,
}

impl Expansion {
    pub fn expand(&mut self, ngrams: Ngrams, prepared: &[u8]) {
        self.hashes.clear();
        self.places.clear();
        self.texts.clear();
        for parts in parts(prepared) {
            let prefix = Key::of(&prepared[parts.prefix.clone()]).hash;
            self.add_words(ngrams.words as usize, prefix, prepared, parts.words.clone());
            if let CharNgrams::Lengths(least, most) = ngrams.characters {
                let lengths = least as usize..most as usize + 1;
                self.add_characters(lengths, prefix, prepared, parts.characters.clone());
            }
            self.texts.push((parts, self.hashes.len()));
        }
    }

    fn add_words(&mut self, longest: usize, prefix: u64, prepared: &[u8], part: Range<usize>) {
        self.starts.clear();
        self.starts.push(part.start);
        self.starts.extend(part.filter(|&at| prepared[at] == b' ').map(|blank| blank + 1));
        let count = self.starts.len() - 1;
        self.forget_seen(count * longest);
        for first in 0..count {
            let (start, mut hash) = (self.starts[first], prefix);
            let mut done = start;
            for next in first + 1..=count.min(first + longest) {
                let end = self.starts[next] - 1;
                (hash, done) = (Key::extended(hash, &prepared[done..end]), end);
                self.add(hash, start..end);
            }
        }
    }

    /// An n-gram may start or end with a blank, and has none within.
    fn add_characters(
        &mut self,
        lengths: Range<usize>,
        prefix: u64,
        prepared: &[u8],
        part: Range<usize>,
    ) {
        self.starts.clear();
        self.sums.clear();
        let mut sum = 0;
        for (at, &byte) in (part.start..).zip(&prepared[part.start..=part.end]) {
            if byte & 0xc0 != 0x80 {
                self.starts.push(at);
                self.sums.push(sum);
            }
            sum = Key::extended(sum, &[byte]);
        }
        let (count, opening) = (self.starts.len() - 1, Key::extended(prefix, b"["));
        self.forget_seen(count * lengths.len());
        // The number of characters up to and with the next blank.
        let mut end = 0;
        for first in 0..count {
            let start = self.starts[first];
            if end <= first + 1 {
                let blank = (first + 1..count).find(|&at| prepared[self.starts[at]] == b' ');
                end = blank.map_or(count, |at| at + 1);
            }
            let least = if prepared[start] == b' ' { lengths.start.max(2) } else { lengths.start };
            for next in first + least..(first + lengths.end).min(end + 1) {
                let place = start..self.starts[next];
                let hash = Key::spliced(opening, [self.sums[first], self.sums[next]], place.len());
                self.add(Key::extended(hash, b"]"), place);
            }
        }
    }

    /// Empties the table of hashes, and gives it room for this many.
    fn forget_seen(&mut self, most: usize) {
        self.seen.clear();
        self.seen.resize((3 * most + 2).next_power_of_two(), 0);
    }

    #[inline(always)]
    fn add(&mut self, hash: u64, place: Range<usize>) {
        let mask = self.seen.len() - 1;
        let mut at = (hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize & mask;
        while self.seen[at] != 0 {
            if self.seen[at] == hash {
                return;
            }
            at = (at + 1) & mask;
        }
        self.seen[at] = hash;
        self.hashes.push(hash);
        self.places.push(place);
    }

    /// The number of n-grams of each text.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        let mut start = 0;
        self.texts.iter().map(move |&(_, end)| end - std::mem::replace(&mut start, end))
    }

    /// The parts of an n-gram's text, where the n-gram lies, and whether it is a run of characters.
    fn locate(&self, index: usize) -> (&Parts, Range<usize>, bool) {
        let (parts, _) = &self.texts[self.texts.partition_point(|text| text.1 <= index)];
        let place = self.places[index].clone();
        (parts, place.clone(), place.start >= parts.characters.start)
    }

    pub fn is_word(&self, index: usize, prepared: &[u8]) -> bool {
        let (_, place, is_characters) = self.locate(index);
        !is_characters && !prepared[place].contains(&b' ')
    }

    /// Appends the name of an n-gram.
    pub fn spell(&self, index: usize, prepared: &[u8], out: &mut Vec<u8>) {
        let (parts, place, is_characters) = self.locate(index);
        out.extend_from_slice(&prepared[parts.prefix.clone()]);
        if is_characters {
            out.push(b'[');
            out.extend_from_slice(&prepared[place]);
            out.push(b']');
        } else {
            out.extend_from_slice(&prepared[place]);
        }
    }

    /// The prefix of an n-gram's name, and the rest. If it is a run of characters and there is just
    /// one word between the blanks around it, the rest is that word.
    pub fn owner<'a>(&self, index: usize, prepared: &'a [u8]) -> (&'a [u8], String) {
        let (parts, place, is_characters) = self.locate(index);
        let mut name = Vec::new();
        self.spell(index, prepared, &mut name);
        let mut rest = String::from_utf8_lossy(&name[parts.prefix.len()..]).into_owned();
        if is_characters {
            let start = memchr::memrchr(b' ', &prepared[..=place.start]).map_or(0, |at| at + 1);
            let token = prepared[start..].split(|&byte| byte == b' ').next().unwrap_or_default();
            if let [word] = Vec::from_iter(words(&String::from_utf8_lossy(token)))[..] {
                word.clone_into(&mut rest);
            }
        }
        (&prepared[parts.prefix.clone()], rest)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn names(ngrams: Ngrams, texts: &[(&str, &str)]) -> Vec<String> {
        let (mut prepared, mut expansion) = (Vec::new(), Expansion::default());
        for (prefix, text) in texts {
            ngrams.prepare(prefix.as_bytes(), text, &mut prepared);
        }
        expansion.expand(ngrams, &prepared);
        let name = |(index, &hash): (usize, &u64)| {
            let mut name = Vec::new();
            expansion.spell(index, &prepared, &mut name);
            assert_eq!(Key::of(&name).hash, hash);
            String::from_utf8(name).unwrap()
        };
        expansion.hashes.iter().enumerate().map(name).collect()
    }

    #[test]
    fn each_text_gives_its_distinct_ngrams_under_its_own_prefix() {
        let ngrams = Ngrams { words: 2, characters: CharNgrams::Lengths(3, 3) };
        assert_eq!(
            names(ngrams, &[("a:", "Go, go!"), ("b:", ""), ("c:", "東京 🙂")]).join("|"),
            "a:go|a:go go|a:[ go]|a:[go,]|a:[o, ]|a:[go!]|a:[o! ]|\
             c:東|c:東 京|c:京|c:京 🙂|c:🙂|c:[ 東京]|c:[東京 ]|c:[ 🙂 ]"
        );
    }

    proptest::proptest! {
        #[test]
        fn ngrams_equal_those_of_a_naive_version(
            text in "[abé東, \n]{0,30}", longest in 1..4_u32, least in 1..4_u32, more in 0..3_u32
        ) {
            let mut expected = BTreeSet::new();
            let all: Vec<_> = words(&text).collect();
            for length in 1..=longest as usize {
                expected.extend(all.windows(length).map(|run| run.join(" ")));
            }
            for token in text.split_whitespace() {
                let padded: Vec<_> = format!(" {token} ").chars().collect();
                for run in (least..=least + more).flat_map(|n| padded.windows(n as usize)) {
                    expected.extend((run != [' ']).then(|| format!("[{}]", String::from_iter(run))));
                }
            }
            let characters = CharNgrams::Lengths(least, least + more);
            let mut found = names(Ngrams { words: longest, characters }, &[("", &text)]);
            found.sort();
            assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
