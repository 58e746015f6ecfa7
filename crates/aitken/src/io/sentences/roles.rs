//! Chooses the role of each column of tokens: the label, the word, the sentence, or none.
//!
//! An option decides first, then a name in the header, and then what the column holds.

use hashbrown::HashSet;

use super::columns::ROWS_HINT;
use super::header::{is_label_name, is_sentence_name, is_word_name};
use super::outline::{Outline, nearly_all};
use crate::learn::crf::roles::GivenRoles;
use crate::model::error::{Error, Result};
use crate::model::metrics::{is_tag, span_kind};
use crate::model::records::layout::Layout;

/// A column must have this many different values to be taken for words against the usual order,
/// and this many times as many as the column that would then be the labels.
const MANY_WORDS: usize = 20;
const WORDS_PER_LABEL: usize = 3;

/// More single characters than this are an alphabet, and fewer may be tags such as `B`, `I` and `O`.
const MAX_LETTER_TAGS: usize = 8;

/// It takes this many pairs of neighbours to show that a column never changes within a sentence.
const ENOUGH_PAIRS: usize = 20;

/// It takes this many runs of one value, and this many tokens, to show that a column without a name
/// numbers sentences. In less data, words may happen to repeat in that way.
const ENOUGH_RUNS: usize = 3;
const ENOUGH_TOKENS: usize = 12;

/// The cells of the first tokens.
pub(super) struct Tokens {
    rows: Vec<Vec<String>>,
    /// For each token, whether it starts a sentence.
    starts: Vec<bool>,
    unknown_label: Option<String>,
}

impl Tokens {
    pub fn of(outline: &Outline, unknown_label: Option<String>) -> Self {
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for lines in &outline.sentences {
            let first = rows.len();
            rows.extend(
                lines.iter().filter_map(|line| outline.separator.row(line, outline.columns)),
            );
            starts.extend((first..rows.len()).map(|token| token == first));
        }
        Self { rows, starts, unknown_label }
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row[column].as_str())
    }

    fn values(&self, column: usize) -> HashSet<&str> {
        self.column(column).collect()
    }

    fn sentence_count(&self) -> usize {
        self.starts.iter().filter(|&&is_start| is_start).count()
    }

    /// The cells of each two neighbours within a sentence.
    fn pairs(&self, column: usize) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.column(column).zip(self.column(column).skip(1));
        pairs.zip(self.starts.iter().skip(1)).filter(|(_, is_start)| !**is_start).map(|pair| pair.0)
    }

    /// For each token, whether its cell is neither empty nor the last one that was not.
    fn changes(&self, column: usize) -> impl Iterator<Item = bool> {
        let mut last = "";
        self.column(column).map(move |id| !id.is_empty() && std::mem::replace(&mut last, id) != id)
    }

    /// The number of sentences that a column would give, if each has several tokens on average.
    fn runs(&self, column: usize) -> Option<usize> {
        let runs = self.changes(column).filter(|&is_change| is_change).count();
        (2 * runs <= self.rows.len()).then_some(runs)
    }

    /// Whether a column's runs have values that never come back, or that count up and start again, as
    /// the numbers of sentences do in each document.
    fn holds_ids(&self, column: usize) -> bool {
        let firsts = self.column(column).zip(self.changes(column)).filter(|pair| pair.1);
        let ids: Vec<_> = firsts.map(|(id, _)| id).collect();
        let distinct = HashSet::<_>::from_iter(&ids).len();
        let follows = |pair: &[&str]| {
            let [last, next] = [pair[0], pair[1]].map(|id| id.parse::<u64>().ok());
            pair[1] == ids[0] || last.zip(next).is_some_and(|(last, next)| last < next)
        };
        distinct == ids.len() || (distinct >= ENOUGH_RUNS && ids.windows(2).all(follows))
    }

    /// Whether a column's numbers rise within each sentence, as those of tokens and offsets do.
    /// Such a number may have parts, as in `3-14`.
    fn is_counter(&self, column: usize) -> bool {
        let number = |cell: &str| -> Option<Vec<f64>> {
            let parts = || cell.split(['-', ':']).map(|part| part.parse().ok()).collect();
            cell.parse().ok().map(|whole| vec![whole]).or_else(parts)
        };
        let rises = |&(left, right): &(&str, &str)| {
            number(left).zip(number(right)).is_some_and(|(left, right)| left < right)
        };
        let rising = self.pairs(column).filter(rises).count();
        // Where no blank line marks a sentence, the numbers still start again.
        let first = self.column(column).next();
        let restarts = self.pairs(column).filter(|&(_, right)| Some(right) == first).count();
        rising > restarts && nearly_all(rising + restarts, self.pairs(column).count())
    }

    /// Whether a column has one value for a whole sentence, as the name of a document has.
    fn is_constant(&self, column: usize) -> bool {
        self.pairs(column).all(|(left, right)| left == right || right.is_empty())
            && self.pairs(column).count() >= ENOUGH_PAIRS
    }

    fn is_empty(&self, column: usize) -> bool {
        self.column(column).all(str::is_empty)
    }

    /// Whether a column has nothing that could be a word or a label.
    fn is_filler(&self, column: usize) -> bool {
        self.is_counter(column) || self.column(column).all(|cell| matches!(cell, "" | "_" | "-"))
    }

    /// Whether a column holds span tags. They may all be `O`.
    fn holds_tags(&self, column: usize) -> bool {
        let is_unknown = |cell| self.unknown_label.as_deref().is_some_and(|own| own == cell);
        let given = || self.column(column).filter(|&cell| !is_unknown(cell));
        given().next().is_some()
            && nearly_all(given().filter(|cell| is_tag(cell)).count(), given().count())
    }

    /// The types of the spans in a column.
    fn kinds(&self, column: usize) -> HashSet<&str> {
        self.column(column).filter_map(span_kind).collect()
    }

    /// Whether two columns of tags could be levels of one annotation: they share a type, or one has
    /// no spans.
    fn are_alike(&self, one: usize, other: usize) -> bool {
        let (one, other) = (self.kinds(one), self.kinds(other));
        one.is_empty() || other.is_empty() || !one.is_disjoint(&other)
    }

    /// The number of tokens that have the same tag of a span in both columns.
    fn agreeing(&self, one: usize, other: usize) -> usize {
        let pairs = self.column(one).zip(self.column(other));
        pairs.filter(|(one, other)| one == other && span_kind(one).is_some()).count()
    }

    /// Whether a column holds the outer level of nested spans, which covers far more tokens. The
    /// matches of a word list may too, but they mostly agree with the labels.
    fn is_outer_level(&self, column: usize, inner: usize) -> bool {
        let covered = |column| self.column(column).filter_map(span_kind).count();
        self.holds_tags(column)
            && !self.holds_chunks(column, inner)
            && self.are_alike(column, inner)
            && covered(column) > 2 * covered(inner)
            && 2 * self.agreeing(column, inner) <= covered(inner)
    }

    /// Whether a column holds noun phrases and other chunks, as an input for other labels.
    fn holds_chunks(&self, column: usize, labels: usize) -> bool {
        self.kinds(column).contains("NP") && !self.kinds(labels).contains("NP")
    }

    /// Whether one column looks like the labels of the words in another: it has far fewer values,
    /// and most words have only one of them.
    fn labels_words(&self, labels: usize, words: usize) -> bool {
        let (own, count) = (self.values(labels), self.values(words).len());
        let is_alphabet =
            own.len() > MAX_LETTER_TAGS && own.iter().all(|cell| cell.chars().count() == 1);
        let pairs: HashSet<_> = self.column(labels).zip(self.column(words)).collect();
        own.len() > 1
            && count >= MANY_WORDS.max(WORDS_PER_LABEL * own.len())
            && 2 * pairs.len() <= 3 * count
            && !is_alphabet
            && !self.is_constant(labels)
            && !self.column(words).all(|cell| cell.parse::<f64>().is_ok())
    }
}

/// The choice of roles for a new model.
pub(super) struct Chooser<'a> {
    pub tokens: &'a mut Tokens,
    pub given: GivenRoles,
    /// A template reads columns by their numbers, so its data keeps CRF++'s layout.
    pub has_template: bool,
    pub warnings: &'a mut Vec<String>,
}

impl Chooser<'_> {
    /// Fills in the roles of a layout that has its columns and their names.
    pub fn choose(&mut self, layout: &mut Layout) -> Result<()> {
        let mut free: Vec<_> = (0..layout.columns).filter(|&at| !self.given.has(at)).collect();
        layout.sentence = match self.given.sentence {
            Some(given) => given,
            None => self.guess_sentence(layout, &free),
        };
        if let Some(column) = layout.sentence {
            let changes: Vec<_> = self.tokens.changes(column).collect();
            let has_blank_breaks = layout.separator.delimiter().is_none();
            for (is_start, is_change) in self.tokens.starts.iter_mut().zip(changes) {
                *is_start = is_change || (*is_start && has_blank_breaks);
            }
        } else if self.given.sentence.is_none() && self.is_unbroken_table(layout) {
            return Err(Error::data("this is a table, and nothing in it marks the sentences")
                .remedy(format!(
                    "name the column that numbers them with --sentence, or put an empty row after each{ROWS_HINT}"
                )));
        }
        free.retain(|&at| Some(at) != layout.sentence);
        let label = self.given.labels.first().copied().or_else(|| self.guess_label(layout, &free));
        free.retain(|&at| Some(at) != label);
        let word = self.given.word.or_else(|| self.guess_word(layout, &free));
        let (Some(label), Some(word)) = (label, word) else {
            return Err(Error::usage("no column is left for the words, or none for the labels")
                .remedy("name fewer columns in --ignore and --sentence"));
        };
        free.retain(|&at| at != word);
        (layout.label, layout.ignored) = (label, self.given.ignored.clone());
        layout.set_labels(&self.given.labels);
        if self.given.guesses_ignored && !self.has_template {
            for column in free {
                if self.is_useless(column, word) || self.is_second_annotation(layout, column) {
                    layout.ignored.push(column);
                }
            }
        }
        layout.ignored.sort_unstable();
        layout.ignored.dedup();
        layout.word = Some(word).filter(|&word| word != layout.inputs()[0]);
        Ok(())
    }

    fn is_unbroken_table(&self, layout: &Layout) -> bool {
        layout.separator.delimiter().is_some() && self.tokens.sentence_count() == 1
    }

    /// Without a name, it is the column of IDs with the most runs of one value. It must come before
    /// the words, and find sentences where blank lines do not.
    fn guess_sentence(&self, layout: &Layout, free: &[usize]) -> Option<usize> {
        if layout.columns < 3 {
            return None;
        }
        let tokens = &*self.tokens;
        let is_named = |&at: &usize| {
            layout.names.get(at).is_some_and(|name| is_sentence_name(name)) && !tokens.is_empty(at)
        };
        let runs = |&at: &usize| {
            let runs = tokens.runs(at).filter(|&runs| runs >= ENOUGH_RUNS)?;
            let is_clear = tokens.rows.len() >= ENOUGH_TOKENS && runs > 2 * tokens.sentence_count();
            (is_clear && tokens.holds_ids(at)).then_some((runs, at))
        };
        let is_leading = |&&at: &&usize| {
            at + 2 < layout.columns && (tokens.runs(at).is_some() || tokens.is_counter(at))
        };
        let unnamed = || free.iter().take_while(is_leading).filter_map(runs).max();
        let named = free.iter().copied().find(is_named);
        named.or_else(|| unnamed().filter(|_| !self.has_template).map(|(_, column)| column))
    }

    /// The labels are last, unless a name, span tags or the variety of the words show otherwise.
    fn guess_label(&mut self, layout: &Layout, free: &[usize]) -> Option<usize> {
        let tokens = &*self.tokens;
        let &last = free.iter().rfind(|&&at| !tokens.is_empty(at)).or(free.last())?;
        if self.has_template {
            return Some(last);
        } else if tokens.holds_tags(last) {
            return free.iter().copied().find(|&at| tokens.is_outer_level(at, last)).or(Some(last));
        }
        let is_named = |&&at: &&usize| layout.names.get(at).is_some_and(|name| is_label_name(name));
        if let Some(&named) = free.iter().rfind(is_named) {
            return Some(named);
        }
        let filled: Vec<_> = free.iter().copied().filter(|&at| !tokens.is_filler(at)).collect();
        let tagged =
            filled.iter().rfind(|&&at| tokens.holds_tags(at) && !tokens.kinds(at).is_empty());
        let (chosen, other) = match (&filled[..], tagged) {
            (&[first, .., end], Some(&tagged)) if tagged == first || tagged == end => {
                return Some(tagged);
            }
            (_, Some(&tagged)) if tagged != last => (last, tagged),
            (&[first, second], None) if second == last && tokens.labels_words(first, last) => {
                (first, last)
            }
            _ => return Some(last),
        };
        self.warnings.push(format!(
            "the labels were taken from column {}, but may be in column {}: if they are, give --label {}",
            layout.describe(chosen),
            layout.describe(other),
            other + 1
        ));
        Some(chosen)
    }

    /// The words are in the first column that is neither numbers of tokens, nor names of documents,
    /// nor tags.
    fn guess_word(&self, layout: &Layout, free: &[usize]) -> Option<usize> {
        let tokens = &*self.tokens;
        let has_words = |&&at: &&usize| {
            !(tokens.is_filler(at) || tokens.is_constant(at) || tokens.holds_tags(at))
        };
        let is_named = |&&at: &&usize| layout.names.get(at).is_some_and(|name| is_word_name(name));
        let guessed =
            free.iter().filter(is_named).find(has_words).or_else(|| free.iter().find(has_words));
        guessed.filter(|_| !self.has_template).or(free.first()).copied()
    }

    /// Whether a column only says where its token stands, which new text will not repeat.
    fn is_useless(&self, column: usize, word: usize) -> bool {
        let tokens = &*self.tokens;
        tokens.is_counter(column)
            || tokens.is_empty(column)
            || (column < word && tokens.is_constant(column))
    }

    /// Whether a column holds span tags of the same types as the labels, as in nested names. Those
    /// would give the labels away, and new text has none. Other span tags get a warning, except for
    /// noun phrases and other chunks, which a tagger supplies.
    fn is_second_annotation(&mut self, layout: &Layout, column: usize) -> bool {
        let tokens = &*self.tokens;
        let tagged = layout.label_columns().filter(|&label| {
            tokens.holds_tags(column)
                && tokens.holds_tags(label)
                && !tokens.holds_chunks(column, label)
        });
        let Some(label) = tagged.max_by_key(|&label| tokens.are_alike(column, label)) else {
            return false;
        };
        let is_alike = tokens.are_alike(column, label);
        let (number, described) = (column + 1, layout.describe(column));
        let treatment = match is_alike {
            true => "left out, since it would give them away: give --ignore none to use it".into(),
            false => format!(
                "an input, which new data must have too: give --ignore {number} to leave it out"
            ),
        };
        self.warnings.push(format!(
            "two columns hold tags. The labels are in column {}, and column {described} is {treatment}, \
             or --label {number} to learn it",
            layout.describe(label)
        ));
        is_alike
    }
}
