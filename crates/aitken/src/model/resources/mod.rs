//! What a model knows of words besides its training data: their vectors, and lists of phrases.
//! A model stores these, so that it needs no second file.
//!
//! The section `lexicons` is text, with an empty line between two lexicons. Each has a line with
//! its name, and then a line for each phrase, in NFKD, in lower case and without blanks.

pub(crate) mod lexicon;
pub(crate) mod pieces;
pub(crate) mod text_vector;
pub(crate) mod vectors;

pub use lexicon::Lexicon;
use vectors::VECTORS_SECTION;
pub use vectors::Vectors;

use super::error::{Result, counted, damaged};

const LEXICONS_SECTION: &str = "lexicons";

/// Each lexicon costs some time at every token.
pub(crate) const MAX_LEXICONS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Resources {
    pub vectors: Option<Vectors>,
    /// In the order of their names, which all differ.
    pub lexicons: Vec<Lexicon>,
}

impl Resources {
    /// The flag of the first kind of resource that is present.
    pub fn flag(&self) -> Option<&'static str> {
        let lexicon = self.lexicons.first().map(|_| "--lexicon");
        self.vectors.as_ref().map(|_| "--vectors").or(lexicon)
    }

    /// Whether each flag is given, and asks for something else than a resumed model has.
    pub fn changes(&self, old: &Self) -> [(&str, bool); 2] {
        [
            ("--vectors", self.vectors.is_some() && self.vectors != old.vectors),
            ("--lexicon", self.lexicons.iter().any(|given| !old.lexicons.contains(given))),
        ]
    }

    /// The memory that they take at most in training.
    pub fn footprint(&self) -> usize {
        let lexicons: usize = self.lexicons.iter().map(Lexicon::footprint).sum();
        lexicons + self.vectors.as_ref().map_or(0, Vectors::footprint)
    }

    /// Adds them to the description of what a model reads.
    pub fn describe(&self, mut input: String) -> String {
        input.extend(self.vectors.iter().map(|vectors| format!(", with {vectors}")));
        for lexicon in &self.lexicons {
            let phrases = counted(lexicon.len(), "phrase");
            input += &format!(", with the lexicon {} of {phrases}", lexicon.name());
        }
        input
    }

    /// Calls `pack` with the sections that hold them in a model file.
    pub fn with_sections<T>(&self, pack: impl FnOnce(Vec<(&str, &[u8])>) -> T) -> T {
        let lexicons = Vec::from_iter(self.lexicons.iter().map(Lexicon::text)).join("\n");
        let mut sections = Vec::from_iter(self.vectors.as_ref().map(Vectors::section));
        sections.extend((!lexicons.is_empty()).then_some((LEXICONS_SECTION, lexicons.as_bytes())));
        pack(sections)
    }

    /// `section` gives the bytes of a model file's section, or none if it lacks that.
    pub fn from_sections<'a>(section: impl Fn(&str) -> &'a [u8]) -> Result<Self> {
        let lexicons = str::from_utf8(section(LEXICONS_SECTION)).ok().and_then(|text| {
            let texts = text.split_terminator("\n\n").take(MAX_LEXICONS + 1);
            let all: Vec<_> = texts.map(Lexicon::from_text).collect::<Option<_>>()?;
            (all.len() <= MAX_LEXICONS && all.is_sorted_by(|a, b| a.name() < b.name()))
                .then_some(all)
        });
        Ok(Self {
            vectors: Vectors::from_section(section(VECTORS_SECTION))?,
            lexicons: lexicons.ok_or_else(|| damaged("its lexicons are malformed"))?,
        })
    }
}
