//! How sentences are written in a file, and the role of each column.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::names::same_name;
use super::sentence::Sentence;
use super::tokenizer::Tokenizer;
use crate::model::error::{Error, Result, counted, on_one_line, quoted};
use crate::model::options::{CorpusFormat, Format, TagScheme};

/// A file of tokens has at most this many columns.
pub(crate) const MAX_COLUMNS: usize = 1 << 16;

/// The label of a token in memory whose label is not given. No file of text has it.
pub(crate) const NO_LABEL: &str = "\0";

/// At most this many columns are labels. Every combination of their values is a state of the chain.
pub(crate) const MAX_LABEL_COLUMNS: usize = 64;

/// The shape of a model's training data. The model stores it, and reads later data the same way.
/// Columns are counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: Format,
    /// The number of columns, the label's included. CRFsuite data has 1, for its label.
    pub columns: usize,
    pub label: usize,
    /// Any further columns of labels. Once a sentence is read, the first holds the joint label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_labels: Vec<usize>,
    pub separator: Separator,
    /// Whether a line may have any number of further cells between its inputs and its label. A model
    /// of Wapiti or CRF++ does not say how many its training data had.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ragged: bool,
    /// The column of words, if it is not the first of the input columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub word: Option<usize>,
    /// The column whose value changes where a sentence starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentence: Option<usize>,
    /// The columns that no feature reads, in ascending order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<usize>,
    /// The names of the columns, if the training data had a header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Whether the training data had comments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_comments: bool,
    /// How the labels mark spans. Without it, training reads prefixes, and scoring detects it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<TagScheme>,
    /// The text that stands in place of a label which is not given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown_label: Option<String>,
    #[serde(default, skip_serializing_if = "TextLayout::is_default")]
    pub text: TextLayout,
}

/// What the training data consisted of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Corpus {
    /// One token a line, or tokens in memory.
    #[default]
    Lines,
    /// Records with a list of tokens and a list of tags.
    Tags,
    /// Records with a text and its spans.
    Spans,
    /// Lines of words with blanks between them.
    Segmented,
}

impl Corpus {
    /// Whether the tokens were cut from raw text.
    pub fn has_text(self) -> bool {
        matches!(self, Self::Spans | Self::Segmented)
    }
}

/// How a model reads raw text, and records of JSON or Parquet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TextLayout {
    pub corpus: Corpus,
    /// Without one, text is cut into words.
    pub tokenizer: Option<Tokenizer>,
    /// The keys of a record's text or tokens and of its labels, if the user has named them.
    pub word_key: Option<String>,
    pub label_key: Option<String>,
    /// The tags that the whole numbers from 0 stand for.
    pub tag_names: Vec<String>,
}

impl TextLayout {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// The separator of a file's cells. Only ASCII blanks separate: a no-break space is a token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Separator {
    /// Runs of spaces and tabs.
    Blanks,
    /// Tabs on a line that has one, and spaces on any other.
    #[default]
    Either,
    /// Tabs alone, since cells hold spaces.
    Tabs,
    /// A table with commas. In a table, a cell may be quoted or empty.
    Csv,
    /// A table with semicolons.
    SemicolonCsv,
    /// A table with tabs.
    Tsv,
}

impl Separator {
    /// The byte between the cells, if they are those of a table.
    pub fn delimiter(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::SemicolonCsv => Some(b';'),
            Self::Tsv => Some(b'\t'),
            Self::Blanks | Self::Either | Self::Tabs => None,
        }
    }
}

/// The fields of CoNLL-U, and the places of two of them.
pub(crate) const CONLLU_NAMES: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
pub(crate) const CONLLU_FORM: usize = 1;
pub(crate) const CONLLU_UPOS: usize = 3;

impl Layout {
    /// A layout in which every column but the label's is an input.
    pub fn new(format: Format, columns: usize, label: usize, separator: Separator) -> Self {
        Self {
            format,
            columns,
            label,
            more_labels: Vec::new(),
            separator,
            is_ragged: false,
            word: None,
            sentence: None,
            ignored: Vec::new(),
            names: Vec::new(),
            has_comments: false,
            tags: None,
            unknown_label: None,
            text: TextLayout::default(),
        }
    }

    /// The layout of CRFsuite's data.
    pub fn attributes() -> Self {
        Self::new(Format::Crfsuite, 1, 0, Separator::Tabs)
    }

    /// Whether a value of `--format` describes the training data.
    pub fn has_format(&self, format: CorpusFormat) -> bool {
        match self.text.corpus {
            Corpus::Lines => format.of_lines() == Some(self.format),
            Corpus::Tags | Corpus::Spans => format.has_records(),
            Corpus::Segmented => format == CorpusFormat::Segmented,
        }
    }

    /// The column that a flag names, by its name or by its number from 1.
    pub fn column(&self, flag: &str, name: &str) -> Result<usize> {
        let numbered = name.parse::<usize>().ok().filter(|n| (1..=self.columns).contains(n));
        let numbered = numbered.map(|number| number - 1);
        let found = match self.format {
            Format::Columns => self.named(name).or(numbered),
            Format::Conllu => {
                let named = CONLLU_NAMES.iter().position(|known| same_name(known, name));
                named.or(numbered).filter(|&column| column > CONLLU_FORM && flag == "--label")
            }
            Format::Crfsuite => numbered.filter(|_| flag == "--label"),
        };
        found.ok_or_else(|| self.unknown_column(flag, name))
    }

    /// The columns that a flag lists, with commas between names, numbers and ranges such as `3-5`.
    pub fn listed_columns(&self, flag: &str, list: &str) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        let names = if self.named(list).is_some() { vec![list] } else { list.split(',').collect() };
        for name in names.into_iter().map(str::trim) {
            let (from, to) = match name.split_once('-') {
                Some(ends) if self.named(name).is_none() => ends,
                _ => (name, name),
            };
            match (self.column(flag, from), self.column(flag, to)) {
                (Ok(from), Ok(to)) if from <= to => columns.extend(from..=to),
                _ => return Err(self.unknown_column(flag, name)),
            }
        }
        Ok(columns)
    }

    /// The column that has this name in the header.
    pub fn named(&self, name: &str) -> Option<usize> {
        let exact = self.names.iter().position(|own| own == name);
        exact.or_else(|| self.names.iter().position(|own| same_name(own, name)))
    }

    fn unknown_column(&self, flag: &str, name: &str) -> Error {
        let numbers = format!("give a number from 1 to {}", self.columns);
        let remedy = match self.format {
            Format::Columns if self.names.is_empty() => {
                format!("{numbers}; the data has no header that names its columns")
            }
            Format::Columns => {
                let names: Vec<_> = self.names.iter().take(12).map(|name| quoted(name)).collect();
                format!("{numbers}, or a name such as {}", names.join(", "))
            }
            Format::Conllu if flag == "--label" => {
                format!("give one of {}", CONLLU_NAMES[2..].join(", "))
            }
            Format::Conllu => format!("the features of CoNLL-U read FORM alone: leave {flag} out"),
            Format::Crfsuite => format!("CRFsuite data has no columns: leave {flag} out"),
        };
        let role = if flag == "--label" { " of labels" } else { "" };
        Error::usage(format!("{flag} {} is not a column{role}", quoted(name))).remedy(remedy)
    }

    /// Whether a cell says that its token's label is not given. With `--unknown-label`, so does an
    /// empty one.
    #[inline]
    pub fn is_unknown(&self, label: &str) -> bool {
        label == NO_LABEL
            || self.unknown_label.as_ref().is_some_and(|own| own == label || label.is_empty())
    }

    /// Each token's label, if it is given.
    pub fn labels<'a>(&self, sentence: &'a Sentence) -> impl Iterator<Item = Option<&'a str>> {
        let cells = (0..sentence.len()).map(|token| sentence.cell(token, self.label));
        cells.map(|label| (!self.is_unknown(label)).then_some(label))
    }

    /// The columns of labels, in the order of the parts of a joint label.
    pub fn label_columns(&self) -> impl Iterator<Item = usize> + Clone {
        std::iter::once(self.label).chain(self.more_labels.iter().copied())
    }

    /// Makes these the columns of labels, unless there are none.
    pub fn set_labels(&mut self, columns: &[usize]) {
        if let [first, more @ ..] = columns {
            (self.label, self.more_labels) = (*first, more.to_vec());
        }
    }

    pub fn label_count(&self) -> usize {
        1 + self.more_labels.len()
    }

    pub fn has_joint_labels(&self) -> bool {
        !self.more_labels.is_empty()
    }

    pub fn is_label(&self, column: usize) -> bool {
        self.label_columns().any(|own| own == column)
    }

    /// Whether the columns of labels exist, differ, and are within their limit.
    pub fn has_valid_labels(&self) -> bool {
        let is_new = |(index, at)| !self.label_columns().take(index).any(|own| own == at);
        self.label_count() <= MAX_LABEL_COLUMNS
            && self.label_columns().all(|at| at < self.columns)
            && self.label_columns().enumerate().all(is_new)
    }

    /// What the output calls a column: its name if that is its alone, or else its number from 1.
    pub fn name_of(&self, column: usize) -> String {
        match self.names.get(column) {
            _ if self.format == Format::Conllu => CONLLU_NAMES[column].to_owned(),
            Some(name) if !name.is_empty() && self.named(name) == Some(column) => name.clone(),
            _ => (column + 1).to_string(),
        }
    }

    /// Whether features may read a column.
    pub fn is_input(&self, column: usize) -> bool {
        !self.is_label(column)
            && Some(column) != self.sentence
            && self.ignored.binary_search(&column).is_err()
    }

    /// The columns that the built-in features read, words first. The other fields of CoNLL-U are
    /// annotations, which give the label away in training and are absent afterwards.
    pub fn inputs(&self) -> Vec<usize> {
        if self.format == Format::Conllu {
            return vec![CONLLU_FORM];
        }
        let others = (0..self.columns).filter(|&at| self.is_input(at) && Some(at) != self.word);
        self.word.into_iter().chain(others).collect()
    }

    /// Whether the fields are consistent. A stored model's layout must be.
    pub fn is_valid(&self) -> bool {
        let has_valid_roles = || {
            let is_free = |&column: &usize| column < self.columns && !self.is_label(column);
            self.ignored.is_sorted()
                && self.ignored.iter().chain(&self.sentence).chain(&self.word).all(is_free)
                && self.word.is_none_or(|word| self.is_input(word))
                && [0, self.columns].contains(&self.names.len())
                && !self.inputs().is_empty()
        };
        let is_plain = self.format == Format::Columns
            && self.label.checked_add(1) == Some(self.columns)
            && !(self.has_roles() || self.has_joint_labels());
        self.has_valid_labels()
            && (is_plain || !self.is_ragged)
            && match self.format {
                Format::Columns => self.columns <= MAX_COLUMNS && has_valid_roles(),
                Format::Conllu => self.columns == CONLLU_NAMES.len() && !self.has_roles(),
                Format::Crfsuite => self.columns == 1 && !self.has_roles(),
            }
    }

    /// Whether a column is anything but the label or an input in its usual place.
    fn has_roles(&self) -> bool {
        self.word.is_some() || self.sentence.is_some() || !self.ignored.is_empty()
    }

    /// Whether a reader of the first two versions of the model format would misread such data.
    pub fn needs_third_version(&self) -> bool {
        self.has_roles()
            || self.has_joint_labels()
            || self.is_ragged
            || self.has_comments
            || self.tags.is_some()
            || self.unknown_label.is_some()
            || self.text.corpus != Corpus::Lines
            || self.separator.delimiter().is_some()
    }

    /// A column's number from 1, and any name, for a message.
    pub fn describe(&self, column: usize) -> String {
        match self.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => format!("{} {}", column + 1, quoted(name)),
            None => (column + 1).to_string(),
        }
    }

    fn fmt_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_ragged {
            return write!(f, "{} or more, with any labels last", counted(self.label, "column"));
        }
        let labels: Vec<_> = self.label_columns().map(|at| self.describe(at)).collect();
        let (count, plural) =
            (counted(self.columns, "column"), if self.has_joint_labels() { "s" } else { "" });
        write!(f, "{count}, labels in column{plural} {}", labels.join(" and "))?;
        if !self.has_roles() && self.label + 1 == self.columns {
            return Ok(());
        }
        write!(f, " (--label), words in column {} (--word)", self.describe(self.inputs()[0]))?;
        if let Some(sentence) = self.sentence {
            write!(f, ", sentences by column {} (--sentence)", self.describe(sentence))?;
        }
        if !self.ignored.is_empty() {
            let ignored: Vec<_> = self.ignored.iter().map(|&at| self.describe(at)).collect();
            let plural = if ignored.len() == 1 { "" } else { "s" };
            write!(f, ", without column{plural} {} (--ignore)", ignored.join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            _ if self.text.corpus == Corpus::Tags => f.write_str("lists of tokens and tags")?,
            _ if self.text.corpus == Corpus::Spans => f.write_str("texts and their spans")?,
            _ if self.text.corpus == Corpus::Segmented => f.write_str("segmented text")?,
            Format::Columns => self.fmt_columns(f)?,
            Format::Conllu => {
                let labels = self.label_columns().map(|at| CONLLU_NAMES[at].to_uppercase());
                write!(f, "CoNLL-U, labels in {}", Vec::from_iter(labels).join(" and "))?;
            }
            Format::Crfsuite => f.write_str("CRFsuite attributes")?,
        }
        if self.has_comments {
            f.write_str(", with comments")?;
        }
        if let Some(key) = &self.text.label_key {
            write!(f, ", labels in {}", quoted(key))?;
        }
        if let Some(tokenizer) = &self.text.tokenizer {
            write!(f, ", with --tokenizer {}", on_one_line(&tokenizer.to_string()))?;
        }
        self.tags.map_or(Ok(()), |scheme| write!(f, ", with --tags {scheme}"))
    }
}
