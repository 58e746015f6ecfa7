//! Cuts raw text into tokens. A token is a range of the text's own bytes, so offsets stay exact.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_script::{Script, UnicodeScript};
use unicode_segmentation::UnicodeSegmentation;

use super::sentence::Span;
use crate::model::error::{Error, Result, quoted};
use crate::model::unicode::Regex;

/// A text is decoded as one sequence, which takes a few kilobytes for each token.
const MAX_TOKENS: usize = 100_000;

const MAX_PATTERN_BYTES: usize = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Tokenizer {
    /// Runs of letters and digits, and every other character alone. In scripts that are written
    /// without spaces, each letter is a token.
    #[default]
    Words,
    /// Whatever lies between blanks.
    Blanks,
    /// Each character as a reader sees it, with its accents. Blanks are tokens too.
    Characters,
    /// The matches of a regular expression.
    Pattern(Regex),
}

/// What a character does to the tokens around it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It belongs to no token.
    Gap,
    /// It forms one token with its neighbours of this role.
    Joins,
    Alone,
}

/// Whether a character separates words. Thai and Khmer texts do that with a zero-width space.
#[inline]
pub(crate) fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}')
}

#[inline]
fn role_among_words(character: char) -> Role {
    use Script::{Han, Hiragana, Katakana, Khmer, Lao, Myanmar, Thai};
    let is_unspaced = || {
        let is_common_kana = matches!(character, 'ー' | 'ｰ' | 'ﾞ' | 'ﾟ');
        is_common_kana
            || matches!(
                character.script(),
                Han | Hiragana | Katakana | Khmer | Lao | Myanmar | Thai
            )
    };
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => Role::Joins,
        _ if is_blank(character) => Role::Gap,
        '\0'..='\x7f' | '\u{4e00}'..='\u{9fff}' => Role::Alone,
        _ if character.is_alphanumeric() && (character < '\u{e00}' || !is_unspaced()) => {
            Role::Joins
        }
        _ => Role::Alone,
    }
}

/// Whether `--tokenizer words` joins a character with its neighbours of the same kind.
pub(crate) fn is_word_part(character: char) -> bool {
    role_among_words(character) == Role::Joins
}

/// Whether a character is one of the common ones that never combine with each other.
#[inline]
fn is_simple(character: char) -> bool {
    matches!(
        character,
        ' '..='\u{2ff}'
            | '\u{370}'..='\u{482}'
            | '\u{2010}'..='\u{2027}'
            | '\u{3000}'..='\u{3029}'
            | '\u{3041}'..='\u{3096}'
            | '\u{30a0}'..='\u{30ff}'
            | '\u{4e00}'..='\u{9fff}'
            | '\u{ac00}'..='\u{d7a3}'
            | '\u{ff01}'..='\u{ff9d}'
    )
}

/// The first code point of a text, and the length of the grapheme cluster that it starts.
#[inline]
fn first_cluster(text: &str) -> Option<(char, usize)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    if is_simple(first) && characters.next().is_none_or(is_simple) {
        return Some((first, first.len_utf8()));
    }
    text.graphemes(true).next().map(|cluster| (first, cluster.len()))
}

/// Appends the tokens that the roles of the grapheme clusters give, up to one beyond the limit.
#[inline]
fn split_by(text: &str, role_of: impl Fn(char) -> Role, out: &mut Vec<Span>) {
    let (mut at, mut previous) = (0, Role::Gap);
    while let Some((first, length)) = first_cluster(&text[at..]) {
        if out.len() > MAX_TOKENS {
            return;
        }
        let (role, end) = (role_of(first), at + length);
        match (role, previous, out.last_mut()) {
            (Role::Gap, ..) => {}
            (Role::Joins, Role::Joins, Some(token)) => token[1] = end as u32,
            _ => out.push([at as u32, end as u32]),
        }
        (at, previous) = (end, role);
    }
}

impl Tokenizer {
    /// The tokenizer that a value of `--tokenizer` names.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |reason: &str| {
            Error::usage(format!("{} is not a value for --tokenizer{reason}", quoted(text))).remedy(
                "give words, blanks, characters, or a regular expression that matches a token",
            )
        };
        match text {
            "words" => Ok(Self::Words),
            "blanks" => Ok(Self::Blanks),
            "characters" => Ok(Self::Characters),
            // As an expression, a mistyped name would match next to nothing.
            _ if text.chars().all(|c| c.is_alphabetic() || c == '-') => Err(invalid("")),
            _ if text.len() > MAX_PATTERN_BYTES => Err(invalid(": it has over 10,000 bytes")),
            _ => Regex::new(text).map(Self::Pattern).map_err(|error| {
                let message = error.to_string();
                invalid(&format!(": {}", message.rsplit("error: ").next().unwrap_or_default()))
            }),
        }
    }

    /// Overwrites `out` with the places of the text's tokens.
    pub fn split(&self, text: &str, out: &mut Vec<Span>) -> Result<()> {
        out.clear();
        match self {
            Self::Words => split_by(text, role_among_words, out),
            Self::Blanks => {
                split_by(text, |first| if is_blank(first) { Role::Gap } else { Role::Joins }, out);
            }
            Self::Characters => split_by(text, |_| Role::Alone, out),
            Self::Pattern(pattern) => {
                let tokens = pattern.find_iter(text).filter(|token| !token.is_empty());
                let places = tokens.map(|token| [token.start() as u32, token.end() as u32]);
                out.extend(places.take(MAX_TOKENS + 1));
            }
        }
        check_length(out.len())
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Self::Pattern(pattern) = self { Some(pattern.as_str()) } else { None }
    }

    fn name(&self) -> &str {
        match self {
            Self::Words => "words",
            Self::Blanks => "blanks",
            Self::Characters => "characters",
            Self::Pattern(pattern) => pattern.as_str(),
        }
    }
}

/// Refuses a text or a list that has too many tokens.
pub(crate) fn check_length(tokens: usize) -> Result<()> {
    if tokens > MAX_TOKENS {
        return Err(Error::data("this text has more than 100,000 tokens")
            .remedy("cut it into paragraphs or pages"));
    }
    Ok(())
}

impl PartialEq for Tokenizer {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Display for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl TryFrom<String> for Tokenizer {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Tokenizer> for String {
    fn from(tokenizer: Tokenizer) -> Self {
        tokenizer.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tokens<'a>(tokenizer: &str, text: &'a str) -> Vec<&'a str> {
        let mut places = Vec::new();
        Tokenizer::parse(tokenizer).unwrap().split(text, &mut places).unwrap();
        places.iter().map(|&[start, end]| &text[start as usize..end as usize]).collect()
    }

    #[test]
    fn each_tokenizer_keeps_accents_and_emoji_whole() {
        let text = "Zoe\u{308}'s 👩‍👩‍👧🇫🇷\r\n8pm 東京iPad नमस्ते";
        let words = ["Zoe\u{308}", "'", "s", "👩‍👩‍👧", "🇫🇷", "8pm", "東", "京", "iPad", "नमस्ते"];
        assert_eq!(tokens("words", text), words);
        assert_eq!(tokens("blanks", text), ["Zoe\u{308}'s", "👩‍👩‍👧🇫🇷", "8pm", "東京iPad", "नमस्ते"]);
        assert_eq!(tokens("words", "ที่นี่\u{200b}ดี"), ["ที่", "นี่", "ดี"]);
        assert_eq!(tokens(r"\d+|[a-z]*", "8pm, 10am"), ["8", "pm", "10", "am"]);
    }

    #[test]
    fn mistyped_names_and_malformed_expressions_are_refused() {
        for text in ["word", "Words", "white-space", "(a", r"(?=a)\w"] {
            assert!(Tokenizer::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_simple_character_joins_another() {
        for character in ('\0'..='\u{ffff}').filter(|&character| is_simple(character)) {
            let text = String::from_iter(['가', character, character, '각']);
            assert_eq!(text.graphemes(true).count(), 4, "{character:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn characters_are_the_grapheme_clusters(text in "[a é\r\n\u{301}\u{200d}👩🇫🇷가\u{11a8}か\u{3099}中ที่]{0,12}") {
            prop_assert_eq!(tokens("characters", &text), Vec::from_iter(text.graphemes(true)));
        }
    }
}
