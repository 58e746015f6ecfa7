//! How the records of some data become features. A model stores it, and reads later data alike.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::crosses::Crosses;
use super::ngrams::Ngrams;
use super::sentinels::Fence;
use super::times::Style;
use super::total_rows::TotalRows;
use crate::model::error::{Error, counted};
use crate::model::inspection::ColumnRole;
use crate::model::options::RowFormat;
use crate::model::resources::Vectors;

/// The role of a column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Label,
    Weight,
    Ignored,
    Number,
    Category,
    /// Numbers and categories side by side.
    Mixed,
    Text,
    /// A trend in days, and the parts of the calendar as categories.
    Time,
    /// Whole numbers that count both as amounts and as categories.
    Coded,
    /// Left out, since it only tells the rows apart.
    Identifier,
}

impl Role {
    pub(crate) fn is_dense(self) -> bool {
        matches!(self, Self::Number | Self::Mixed | Self::Coded | Self::Time)
    }

    /// Whether the column's cells are looked at.
    pub(crate) fn is_read(self) -> bool {
        !matches!(self, Self::Ignored | Self::Identifier)
    }

    pub(crate) fn is_feature(self) -> bool {
        self.is_read() && !matches!(self, Self::Label | Self::Weight)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Label => "label",
            Self::Weight => "weight",
            Self::Ignored => "ignored",
            Self::Number | Self::Mixed => "number",
            Self::Category => "category",
            Self::Text => "text",
            Self::Time => "time",
            Self::Coded => "number and category",
            Self::Identifier => "identifier",
        })
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    /// The name from the header, or else the column's number.
    pub name: String,
    pub role: Role,
    /// The currency or unit that its numbers may be written with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: String,
    /// The usual spellings of its first categories, or the texts that keep coming.
    #[serde(default, skip_serializing_if = "is_default")]
    pub levels: Vec<String>,
    /// Without tidy cells, the categories that are numbers or booleans. Opening the model lists them.
    #[serde(skip)]
    pub typed_levels: Vec<String>,
    /// Whether the day came first in dates such as `01/02/2024`, if there were any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub day_first: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_style: Style,
    /// Whether it is text whose words said nothing about the labels of the first rows. That only
    /// decides a new model's optimiser.
    #[serde(skip)]
    pub is_faint: bool,
    /// Whether it is an identifier in the first rows, whose values later rows might repeat.
    #[serde(skip)]
    pub may_come_again: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub decimal_comma: bool,
    /// Whether data may lack the column, as the first file of training did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
}

impl Column {
    pub fn new(name: &str, role: Role) -> Self {
        Self {
            name: name.to_owned(),
            role,
            unit: String::new(),
            levels: Vec::new(),
            typed_levels: Vec::new(),
            day_first: None,
            time_style: Style::default(),
            is_faint: false,
            may_come_again: false,
            decimal_comma: false,
            is_optional: false,
        }
    }
}

/// What the user has said about the dates and the numbers that an input holds as text.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Spelling {
    pub day_first: Option<bool>,
    pub decimal_commas: Option<bool>,
}

/// What tells wild values from ordinary ones. [`super::screen`] applies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Screen {
    /// A fence for each dense feature, and one for a regressor's label.
    pub fences: Vec<Fence>,
    pub label: Option<Fence>,
    pub totals: TotalRows,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub format: RowFormat,
    /// A table's columns, whether their names come from a header, and their delimiter.
    pub columns: Vec<Column>,
    pub header: bool,
    pub delimiter: u8,
    /// Whether the data had decimal commas, if detected and not implied by the delimiter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal_commas: Option<bool>,
    /// Whether cells are read with units, all the marks for a missing value, emoji and one spelling
    /// for each category. Models of formats 1 and 2 have learned their features without that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tidy_cells: bool,
    /// Whether a text's words are indicators, and not counts. Newton's method would standardise a
    /// count, which leaves a rare word almost without a penalty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub words_count_once: bool,
    /// The n-grams of a text, each as an indicator. Without these, its features are its words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ngrams: Option<Ngrams>,
    /// Whether parsed rows hold their texts prepared, for the model to find their n-grams.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prepares_text: bool,
    /// The vectors of a text's words. A model file has them in a section of their own.
    #[serde(skip)]
    pub vectors: Option<Vectors>,
    /// Whether a row has a set of labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_label: bool,
    /// If the sets have come as indicators, how many a row has, and else 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indicators: usize,
    /// Pairs of first letters of Vowpal Wabbit's namespaces.
    pub crosses: Vec<[char; 2]>,
    #[serde(default, skip_serializing_if = "Crosses::is_empty")]
    pub column_crosses: Crosses,
    /// Whether each of Vowpal Wabbit's values without a name is a feature of its own. Models of
    /// formats 1 and 2 have learned from their sum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub numbers_nameless: bool,
    /// The LIBSVM index that the first column has been given, if the model has learned from a matrix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_index: Option<u32>,
    /// The names of the features that take the dense path; none for an array.
    pub dense: Vec<String>,
    /// For each dense feature, an offset that is subtracted in `f64` before rounding to `f32`.
    pub origins: Vec<f64>,
    /// Whether NaN in an array in memory is a missing value, and no error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allows_nan: bool,
    /// Whether a label must be a number.
    pub numeric_labels: bool,
    /// Whether it must not be negative either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels_are_counts: bool,
    /// Without a screen, every value is taken as it stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<Screen>,
}

impl Schema {
    pub fn new(format: RowFormat) -> Self {
        Self {
            format,
            columns: Vec::new(),
            header: false,
            delimiter: b',',
            decimal_commas: None,
            tidy_cells: format == RowFormat::Fasttext,
            words_count_once: false,
            ngrams: None,
            prepares_text: false,
            vectors: None,
            multi_label: false,
            indicators: 0,
            crosses: Vec::new(),
            column_crosses: Crosses::default(),
            numbers_nameless: format == RowFormat::Vw,
            first_index: None,
            dense: Vec::new(),
            origins: Vec::new(),
            allows_nan: false,
            numeric_labels: false,
            labels_are_counts: false,
            screen: None,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.format, RowFormat::Csv | RowFormat::Tsv)
    }

    /// The number of dense features.
    pub fn width(&self) -> usize {
        self.origins.len()
    }

    pub fn dense_name(&self, index: usize) -> String {
        self.dense.get(index).cloned().unwrap_or_else(|| (index + 1).to_string())
    }

    pub fn count(&self, of: impl Fn(Role) -> bool) -> usize {
        self.columns.iter().filter(|column| of(column.role)).count()
    }

    /// The name of the column of labels, if a list in it is a set of labels.
    pub fn label_list(&self) -> Option<&str> {
        let label = self.columns.iter().find(|column| column.role == Role::Label);
        label.filter(|_| self.multi_label).map(|column| &*column.name)
    }

    pub fn has_text(&self) -> bool {
        self.format == RowFormat::Fasttext || self.count(|role| role == Role::Text) > 0
    }

    /// Whether a text is all that a row needs.
    pub fn reads_plain_text(&self) -> bool {
        self.has_text() && self.count(Role::is_feature) <= 1
    }

    /// Whether rows are like documents, whose length should not affect their prediction.
    pub fn has_documents(&self) -> bool {
        match self.is_table() {
            true => self.count(|role| role == Role::Text) > 0,
            false => self.width() == 0,
        }
    }

    /// The error for data of another kind.
    pub(crate) fn mismatch(&self, found: &str) -> Error {
        Error::data(format!("this is {found}, but the model reads {self}"))
            .remedy("give data in the form that the model was trained on")
    }

    /// The names of the columns that hold no labels, if this is a table.
    pub fn input_columns(&self) -> Option<Vec<String>> {
        let inputs = self.columns.iter().filter(|column| column.role != Role::Label);
        self.is_table().then(|| inputs.map(|column| column.name.clone()).collect())
    }

    /// The schema for an input whose cells are spelled so.
    pub fn spelled(&self, spelling: Spelling) -> Self {
        let mut schema = self.clone();
        for column in &mut schema.columns {
            column.day_first = spelling.day_first.or(column.day_first);
            column.decimal_comma = spelling.decimal_commas.unwrap_or(column.decimal_comma);
        }
        schema
    }

    pub fn roles(&self) -> Vec<ColumnRole> {
        let role = |column: &Column| ColumnRole {
            name: column.name.clone(),
            role: column.role.to_string(),
        };
        self.columns.iter().map(role).collect()
    }

    /// Whether the fields are consistent. A stored model's schema must be.
    pub fn is_valid(&self) -> bool {
        let named = if self.format == RowFormat::Array { 0 } else { self.width() };
        let table = self.count(Role::is_dense) == named && self.count(|r| r == Role::Label) == 1;
        let fits = |screen: &Screen| {
            let mut summed = screen.totals.summands.iter().filter_map(|summand| summand.feature);
            screen.fences.len() == self.width() && summed.all(|at| at < self.width())
        };
        !matches!(self.format, RowFormat::Jsonl | RowFormat::Parquet)
            && self.dense.len() == named
            && self.ngrams.is_none_or(Ngrams::is_valid)
            && (self.format != RowFormat::Fasttext || self.width() == 0)
            && self.first_index.is_none_or(|index| index <= 1)
            && self.screen.as_ref().is_none_or(fits)
            && self.column_crosses.is_valid(self)
            && b" ;,|\t".contains(&self.delimiter)
            && self.origins.iter().all(|origin| origin.abs() <= super::numbers::MAX_VALUE)
            && if self.is_table() { table } else { self.columns.is_empty() }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            RowFormat::Libsvm => return f.write_str("LIBSVM rows"),
            RowFormat::Vw => return f.write_str("Vowpal Wabbit text"),
            RowFormat::Fasttext => return f.write_str("lines of text, in fastText's format"),
            RowFormat::Array => {
                return write!(f, "an array of {}", counted(self.width(), "column"));
            }
            RowFormat::Csv | RowFormat::Tsv | RowFormat::Jsonl | RowFormat::Parquet => {}
        }
        write!(f, "a table {} a header", if self.header { "with" } else { "without" })?;
        let label = self.columns.iter().find(|column| column.role == Role::Label);
        write!(f, ", labels in column {}; columns:", label.map_or("", |column| &column.name))?;
        let kinds = [
            (self.count(|role| role.is_dense() && role != Role::Time), "of numbers"),
            (self.count(|role| role == Role::Category), "of categories"),
            (self.count(|role| role == Role::Text), "of text"),
            (self.count(|role| role == Role::Time), "of times"),
            (self.count(|role| !role.is_read()), "ignored"),
        ];
        let kinds = kinds.iter().filter(|kind| kind.0 > 0).map(|(n, kind)| format!("{n} {kind}"));
        write!(f, " {}", kinds.collect::<Vec<_>>().join(", "))?;
        match self.column_crosses.sets.len() {
            0 => Ok(()),
            1 => f.write_str("; 1 cross"),
            count => write!(f, "; {count} crosses"),
        }
    }
}
