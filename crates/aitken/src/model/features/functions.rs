//! The functions that a template can apply to a cell.
//!
//! Lengths count what a reader sees as one character (an extended grapheme cluster), so an accent
//! or a vowel sign is never separated from its letter.

use unicode_script::{Script, UnicodeScript};
use unicode_segmentation::UnicodeSegmentation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Text,
    Lower,
    Norm,
    Case,
    Shape,
    ShortShape,
    Prefix(usize),
    Suffix(usize),
    Ngrams(usize),
}

/// How a function is written, for messages.
pub(super) const SYNOPSIS: &str = "%x, %lower, %norm, %case, %shape and %shortshape take [row,col]; \
                                   %prefix, %suffix and %ngrams take [row,col,length]";

/// `%ngrams` looks at this many characters of a cell, so that a URL or a DNA string is not
/// hundreds of features.
const NGRAM_WINDOW: usize = 64;

impl Function {
    pub fn named(name: &str, length: Option<usize>) -> Option<Self> {
        Some(match (name, length) {
            ("x", None) => Self::Text,
            ("lower", None) => Self::Lower,
            ("norm", None) => Self::Norm,
            ("case", None) => Self::Case,
            ("shape", None) => Self::Shape,
            ("shortshape", None) => Self::ShortShape,
            ("prefix", Some(length)) => Self::Prefix(length),
            ("suffix", Some(length)) => Self::Suffix(length),
            ("ngrams", Some(length)) => Self::Ngrams(length),
            _ => return None,
        })
    }

    /// Whether the function gives any number of values, and not exactly one.
    pub fn is_plural(self) -> bool {
        matches!(self, Self::Ngrams(_))
    }
}

/// A cell, prepared once for all the functions of a template.
#[derive(Default)]
pub(super) struct Word {
    text: String,
    /// The lower-case text between the edge marks `<` and `>`, and where its characters start.
    marked: String,
    cuts: Vec<usize>,
    scratch: String,
}

fn characters(text: &str, mut visit: impl FnMut(usize, char)) {
    if text.is_ascii() {
        text.char_indices().for_each(|(at, c)| visit(at, c));
    } else {
        for (at, cluster) in text.grapheme_indices(true) {
            visit(at, cluster.chars().next().unwrap_or(' '));
        }
    }
}

/// Upper case, lower case and digits of every script have one mark each. Caseless letters are
/// marked by script, since Japanese words break where the script changes.
fn class(c: char) -> char {
    match c {
        _ if c.is_uppercase() => 'A',
        _ if c.is_lowercase() => 'a',
        _ if c.is_numeric() => '0',
        _ if !c.is_alphabetic() => c,
        // The long-vowel marks belong to no script, and nearly always lengthen katakana.
        'ー' | 'ｰ' => 'K',
        _ => match c.script() {
            Script::Han => 'C',
            Script::Hiragana => 'H',
            Script::Katakana => 'K',
            Script::Hangul => 'G',
            // Only title-case digraphs such as ǅ get here and still have a lower case.
            _ if c.to_lowercase().ne([c]) => 'A',
            _ => 'x',
        },
    }
}

impl Word {
    pub fn set(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.marked.clear();
        self.marked.push('<');
        if text.is_ascii() {
            self.marked.push_str(text);
            self.marked.make_ascii_lowercase();
        } else {
            self.marked.push_str(&text.to_lowercase());
        }
        self.cuts.clear();
        self.cuts.push(0);
        characters(&self.marked[1..], |at, _| self.cuts.push(at + 1));
        self.cuts.extend([self.marked.len(), self.marked.len() + 1]);
        self.marked.push('>');
    }

    /// Calls `emit` with each value of the function.
    pub fn apply(&mut self, function: Function, mut emit: impl FnMut(&str)) {
        let Self { text, marked, cuts, scratch } = self;
        let length = cuts.len() - 3;
        let lower = |from: usize, to: usize| &marked[cuts[from + 1]..cuts[to + 1]];
        scratch.clear();
        match function {
            Function::Text => emit(text),
            Function::Lower => emit(lower(0, length)),
            Function::Prefix(n) => emit(lower(0, n.min(length))),
            Function::Suffix(n) => emit(lower(length.saturating_sub(n), length)),
            Function::Ngrams(n) => {
                let windows = cuts.windows(n + 1).take(NGRAM_WINDOW);
                windows.for_each(|window| emit(&marked[window[0]..window[n]]));
            }
            Function::Norm => {
                for c in lower(0, length).chars() {
                    if !c.is_numeric() {
                        scratch.push(c);
                    } else if !scratch.ends_with('0') {
                        scratch.push('0');
                    }
                }
                emit(scratch);
            }
            Function::Shape | Function::ShortShape => {
                characters(text, |_, c| {
                    if function == Function::Shape || !scratch.ends_with(class(c)) {
                        scratch.push(class(c));
                    }
                });
                emit(scratch);
            }
            Function::Case => emit(case(text)),
        }
    }
}

fn case(text: &str) -> &'static str {
    let mut cased = text.chars().map(class).filter(|mark| matches!(mark, 'A' | 'a'));
    let Some(first) = cased.next() else { return "none" };
    let (upper, lower) = cased.fold((false, false), |(u, l), c| (u || c == 'A', l || c == 'a'));
    match (first, upper, lower) {
        ('a', false, _) => "lower",
        ('A', _, false) => "upper",
        ('A', false, true) => "title",
        _ => "mixed",
    }
}

#[cfg(test)]
mod tests {
    use super::Function::*;
    use super::*;

    #[test]
    fn functions_are_right_in_every_script() {
        let cases = [
            (Lower, "ΟΔΟΣ", "οδος"),
            (Norm, "IL-12b", "il-0b"),
            (Norm, "٢٠٢٤م", "0م"),
            (Case, "Émile", "title"),
            (Case, "ǅungla", "title"),
            (Case, "МГУ", "upper"),
            (Case, "mRNA", "mixed"),
            (Case, "straße", "lower"),
            (Case, "東京", "none"),
            (Shape, "Ye\u{301}-12", "Aa-00"),
            (Shape, "東京のタワー", "CCHKKK"),
            (ShortShape, "McDonald's", "AaAa'a"),
            (ShortShape, "שלום", "x"),
            (Prefix(1), "किताब", "कि"),
            (Prefix(9), "Ab", "ab"),
            (Suffix(2), "CAFE\u{301}", "fe\u{301}"),
            (Suffix(1), "hi👩‍👩‍👧", "👩‍👩‍👧"),
            (Suffix(2), "\u{301}", "\u{301}"),
            (Ngrams(3), "Añb", "<añ|añb|ñb>"),
            (Ngrams(4), "a", ""),
        ];
        let mut word = Word::default();
        for (function, text, expected) in cases {
            let mut values = Vec::new();
            word.set(text);
            word.apply(function, |value| values.push(value.to_owned()));
            assert_eq!(values.join("|"), expected, "{function:?} of {text}");
        }
    }
}
