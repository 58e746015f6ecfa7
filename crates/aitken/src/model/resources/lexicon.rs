//! A list of phrases, and the search for them in a sentence.
//!
//! Phrases and tokens are folded, which removes letter case and blanks. A phrase matches any run of
//! whole tokens that has its folded characters, so it does not matter how the text was cut.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::model::error::{Error, Result, quoted};
use crate::model::key::Key;
use crate::model::unicode::UnicodeNormalization;

/// The longest folded phrase. It bounds the work at each token.
const MAX_PHRASE_BYTES: usize = 512;

/// The most bytes of folded phrases in one list.
const MAX_LEXICON_BYTES: usize = 64 << 20;

const MAX_NAME_BYTES: usize = 64;

/// The table also holds each phrase's prefixes of this length, of twice that, and so on. A search
/// ends at the first such prefix that no phrase has.
const FIRST_PREFIX_BYTES: usize = 4;

/// A named list of phrases, whose matches are features of a CRF.
///
/// ```
/// let cities = aitken::Lexicon::new("cities", ["New York", "Oslo"])?;
/// aitken::Options::default().add_lexicon(cities)?;
/// # Ok::<(), aitken::Error>(())
/// ```
#[derive(Clone)]
pub struct Lexicon(Arc<Phrases>);

struct Phrases {
    /// The name, and then the distinct folded phrases in ascending order, each on a line.
    text: String,
    count: usize,
    /// By the hash of some folded text, whether it is a phrase and not just the prefix of one.
    table: HashMap<u64, bool>,
}

/// Appends a text without its blanks and its letter case.
pub(crate) fn fold(text: &str, out: &mut String) {
    if text.is_ascii() {
        let kept = text.chars().filter(|c| !c.is_whitespace());
        return out.extend(kept.map(|c| c.to_ascii_lowercase()));
    }
    // Going through upper case joins ß with ss, ς with σ, and ı with i.
    let lower = text.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    let mut previous = ' ';
    for c in lower.flat_map(char::to_lowercase) {
        match (std::mem::replace(&mut previous, c), c) {
            // The dot of İ, a soft hyphen, a zero-width space and a byte-order mark.
            ('i', '\u{307}') | (_, '\u{ad}' | '\u{200b}' | '\u{feff}') => {}
            (_, '’' | '‘') => out.push('\''),
            _ => out.extend((!c.is_whitespace()).then_some(c)),
        }
    }
}

/// Collects the phrases of a new lexicon.
pub(crate) struct LexiconBuilder {
    name: String,
    /// The folded phrases, each on a line.
    lines: String,
}

impl LexiconBuilder {
    pub fn new(name: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(Error::usage(format!("{} is not a name for a lexicon", quoted(name)))
                .remedy(format!("give 1 to {MAX_NAME_BYTES} letters, digits, dots or dashes")));
        }
        Ok(Self { name: name.to_owned(), lines: String::new() })
    }

    /// Adds a phrase, unless it is blank.
    pub fn add(&mut self, phrase: &str) -> Result<()> {
        let start = self.lines.len();
        fold(phrase, &mut self.lines);
        if self.lines.len() - start > MAX_PHRASE_BYTES {
            let cause = format!("{} is longer than {MAX_PHRASE_BYTES} bytes", quoted(phrase));
            return Err(Error::data(cause).remedy("give each phrase by itself, one a line"));
        } else if self.lines.len() > MAX_LEXICON_BYTES {
            let cause = format!("the phrases take more than {} MiB", MAX_LEXICON_BYTES >> 20);
            return Err(Error::data(cause).remedy("leave out the rarest"));
        } else if self.lines.len() > start {
            self.lines.push('\n');
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Lexicon> {
        let mut phrases: Vec<_> = self.lines.split_terminator('\n').collect();
        if phrases.is_empty() {
            return Err(Error::data(format!("the lexicon {} has no phrase", self.name))
                .remedy("give at least one, or leave the lexicon out"));
        }
        phrases.sort_unstable();
        phrases.dedup();
        Ok(Lexicon::indexed(format!("{}\n{}\n", self.name, phrases.join("\n"))))
    }
}

impl Lexicon {
    /// A lexicon of these phrases. Their order, their letter case and their blanks do not matter.
    pub fn new(name: &str, phrases: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut builder = LexiconBuilder::new(name)?;
        phrases.into_iter().try_for_each(|phrase| builder.add(phrase.as_ref()))?;
        builder.finish()
    }

    fn indexed(text: String) -> Self {
        let (mut table, mut count) = (HashMap::new(), 0);
        for phrase in text.split_terminator('\n').skip(1).map(str::as_bytes) {
            let mut length = FIRST_PREFIX_BYTES;
            while length < phrase.len() {
                table.entry(Key::extended(0, &phrase[..length])).or_insert(false);
                length *= 2;
            }
            table.insert(Key::extended(0, phrase), true);
            count += 1;
        }
        Self(Arc::new(Phrases { text, count, table }))
    }

    /// The inverse of [`Self::text`], which may have lost its last line end. `None` if it is malformed.
    pub(super) fn from_text(text: &str) -> Option<Self> {
        let text = text.strip_suffix('\n').unwrap_or(text);
        let (name, phrases) = text.split_once('\n')?;
        let fits = |phrase: &str| (1..=MAX_PHRASE_BYTES).contains(&phrase.len());
        (LexiconBuilder::new(name).is_ok() && phrases.split('\n').all(fits))
            .then(|| Self::indexed(format!("{text}\n")))
    }

    pub(super) fn text(&self) -> &str {
        &self.0.text
    }

    pub(crate) fn name(&self) -> &str {
        self.text().split('\n').next().unwrap_or_default()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.count
    }

    /// Its memory at most. Making a file takes two more copies of its text.
    pub(super) fn footprint(&self) -> usize {
        3 * self.text().len() + self.0.table.allocation_size()
    }

    /// Calls `found` with each run of tokens that is a phrase. `folded` holds the folded tokens, and
    /// `bounds` says where each starts and where the last ends.
    pub(crate) fn find(&self, folded: &str, bounds: &[usize], mut found: impl FnMut(Range<usize>)) {
        let (table, tokens) = (&self.0.table, bounds.len() - 1);
        let token = |at: usize| &folded.as_bytes()[bounds[at]..bounds[at + 1]];
        'starts: for first in (0..tokens).filter(|&at| !token(at).is_empty()) {
            let (mut hash, mut length, mut next_prefix) = (0, 0, FIRST_PREFIX_BYTES);
            for last in (first..tokens).filter(|&at| !token(at).is_empty()) {
                for &byte in token(last) {
                    (hash, length) = (Key::extended(hash, &[byte]), length + 1);
                    if length == next_prefix {
                        if !table.contains_key(&hash) {
                            continue 'starts;
                        }
                        next_prefix *= 2;
                    }
                }
                if table.get(&hash) == Some(&true) {
                    found(first..last + 1);
                }
            }
        }
    }
}

impl PartialEq for Lexicon {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Lexicon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lexicon({:?})", self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(lexicon: &Lexicon, tokens: &[impl AsRef<str>]) -> Vec<Range<usize>> {
        let (mut folded, mut bounds, mut all) = (String::new(), vec![0], Vec::new());
        for token in tokens {
            fold(token.as_ref(), &mut folded);
            bounds.push(folded.len());
        }
        lexicon.find(&folded, &bounds, |run| all.push(run));
        all
    }

    #[test]
    fn a_phrase_matches_in_any_letter_case_and_however_it_is_cut() {
        for (phrase, tokens) in [
            ("Levi's 501", &["LEVI", "’", "S", "501"][..]),
            ("Große Straße", &["GROSSE", "STRASSE"]),
            ("İzmir", &["izmir"]),
            ("ΟΔΟΣ", &["ο", "δ", "ο", "ς"]),
            ("Café\u{a0}Nero", &["cafe\u{301} nero"]),
            ("東京ＮＨＫ", &["東", "京", "n", "h", "k"]),
        ] {
            let lexicon = Lexicon::new("x", [phrase]).unwrap();
            assert_eq!(matches(&lexicon, tokens), vec![0..tokens.len(); 1], "{phrase}");
        }
        assert!(
            matches(&Lexicon::new("x", ["york"]).unwrap(), &["Yorkshire", "NewYork"]).is_empty()
        );
    }

    proptest::proptest! {
        #[test]
        fn matches_equal_those_of_a_naive_search(
            phrases in proptest::collection::vec("[aA ]{0,9}[aé][aA ]{0,9}", 1..9),
            tokens in proptest::collection::vec("a{1,5}|A|É", 0..20),
        ) {
            let plain = |text: &String| text.to_lowercase().replace(' ', "");
            let is_phrase = |run: &Range<usize>| {
                phrases.iter().any(|own| plain(own) == plain(&tokens[run.clone()].concat()))
            };
            let runs = (0..tokens.len()).flat_map(|at| (at + 1..=tokens.len()).map(move |end| at..end));
            let stored = Lexicon::from_text(Lexicon::new("x", &phrases).unwrap().text()).unwrap();
            assert_eq!(matches(&stored, &tokens), Vec::from_iter(runs.filter(is_phrase)));
        }
    }
}
