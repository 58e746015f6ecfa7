//! The features of lexicons. `lexicon[+0]:cities` says that a token lies in a phrase of that list,
//! and `lexicon[-1]:cities:last` that the token before it ends a phrase of several tokens.

use super::prefix::{Prefix, RowOfName};
use crate::model::params::Feature;
use crate::model::resources::Lexicon;
use crate::model::resources::lexicon::fold;

/// The places that a token can have in a phrase, which end the names of the features.
const PLACES: [&str; 4] = [":whole", ":first", ":inside", ":last"];
const WHOLE: u8 = 1;
const FIRST: u8 = 2;
const INSIDE: u8 = 4;
const LAST: u8 = 8;

/// Ends the name for a match with a capital letter. Matching ignores case, and many names are also
/// common words.
const CAPITAL: &str = ":capital";

/// The tokens whose matches a token sees.
const OFFSETS: [isize; 3] = [-1, 0, 1];

/// The name of the feature for any match at this offset.
pub(crate) fn match_name(lexicon: &Lexicon, offset: isize) -> String {
    format!("lexicon[{offset:+}]:{}", lexicon.name())
}

struct Matches {
    lexicon: Lexicon,
    prefixes: [Prefix; OFFSETS.len()],
    /// For each token of the sentence, a bit for each place that it has in some phrase.
    places: Vec<u8>,
}

pub(super) struct LexiconFeatures {
    all: Vec<Matches>,
    /// The folded tokens of the sentence, their bounds, and whether each has a capital letter.
    folded: String,
    bounds: Vec<usize>,
    capitals: Vec<bool>,
}

impl LexiconFeatures {
    pub fn new(lexicons: &[Lexicon]) -> Self {
        let matches = |lexicon: &Lexicon| Matches {
            lexicon: lexicon.clone(),
            prefixes: OFFSETS.map(|offset| Prefix::new(match_name(lexicon, offset))),
            places: Vec::new(),
        };
        let (folded, bounds, capitals) = Default::default();
        Self { all: lexicons.iter().map(matches).collect(), folded, bounds, capitals }
    }

    /// Finds the phrases in a sentence.
    pub fn prepare<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        self.folded.clear();
        self.capitals.clear();
        self.bounds.clear();
        self.bounds.push(0);
        for word in words {
            fold(word, &mut self.folded);
            self.bounds.push(self.folded.len());
            self.capitals.push(word.contains(char::is_uppercase));
        }
        for Matches { lexicon, places, .. } in &mut self.all {
            places.clear();
            places.resize(self.capitals.len(), 0);
            lexicon.find(&self.folded, &self.bounds, |run| match &mut places[run] {
                [first, inside @ .., last] => {
                    *first |= FIRST;
                    inside.iter_mut().for_each(|place| *place |= INSIDE);
                    *last |= LAST;
                }
                only => only[0] |= WHOLE,
            });
        }
    }

    /// Appends the features of a token.
    pub fn add(&self, token: usize, rows: &mut impl RowOfName, out: &mut Vec<Feature>) {
        for Matches { prefixes, places, .. } in &self.all {
            for (offset, prefix) in OFFSETS.into_iter().zip(prefixes) {
                let seen = token.checked_add_signed(offset).and_then(|at| places.get(at));
                let Some(&bits) = seen.filter(|&&bits| bits != 0) else { continue };
                let own = (0..PLACES.len()).filter(|place| bits >> place & 1 == 1);
                out.extend(own.map(|place| prefix.indicator(PLACES[place], rows)));
                if offset == 0 {
                    out.push(prefix.indicator("", rows));
                    out.extend(self.capitals[token].then(|| prefix.indicator(CAPITAL, rows)));
                }
            }
        }
    }
}
