//! The facts that a new CRF takes from the first sentences of training data.

use hashbrown::HashSet;
use unicode_segmentation::UnicodeSegmentation;

use crate::model::error::{Error, Result};
use crate::model::options::Settings;
use crate::model::records::layout::Layout;
use crate::model::records::tokens::Tokens;

pub(crate) struct SentenceSample {
    pub layout: Layout,
    /// Whether nearly every token is one character, as in text that is written without spaces.
    pub has_character_tokens: bool,
    /// The different labels.
    pub labels: HashSet<String>,
}

impl SentenceSample {
    pub fn new(layout: Layout, words: &[&str], labels: &[&str]) -> Self {
        let single = words.iter().filter(|word| word.graphemes(true).nth(1).is_none()).count();
        Self {
            layout,
            has_character_tokens: 10 * single >= 9 * words.len(),
            labels: labels.iter().map(|&label| label.to_owned()).collect(),
        }
    }

    /// The sample of some sentences in memory, none of which is empty.
    pub fn of_tokens(sentences: &[&Tokens], settings: &Settings) -> Result<Self> {
        let Settings { label, word, sentence, ignored_columns, .. } = settings;
        let flags = [
            ("--label", label.is_some()),
            ("--word", word.is_some()),
            ("--sentence", sentence.is_some()),
            ("--ignore", ignored_columns.is_some()),
            ("--format", settings.format.is_some()),
            ("--tag-names", settings.tag_names.is_some()),
        ];
        if let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) {
            return Err(
                Error::usage(format!("{flag} applies only to files")).remedy("leave it out")
            );
        }
        let first = sentences.first().ok_or_else(|| {
            Error::data("there are no tokens")
                .remedy("give at least one sequence that is not empty")
        })?;
        let words: Vec<_> = sentences.iter().flat_map(|tokens| tokens.words()).collect();
        let labels: Vec<_> = sentences.iter().flat_map(|tokens| tokens.labels()).collect();
        Ok(Self::new(first.layout(), &words, &labels))
    }
}
