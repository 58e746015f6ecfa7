//! The features that the cells of a table give, whether they come from a file or from memory.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use unicode_segmentation::UnicodeSegmentation;

use super::block::Value;
use super::label_sets::is_set;
use super::levels::Levels;
use super::missing::{is_basic_mark, is_missing};
use super::ngrams::{Ngrams, words};
use super::notation::Notation;
use super::rows::{NamePart, Rows};
use super::schema::{Column, Role, Schema};
use super::syntax::Syntax;
use super::{numbers, times, units};
use crate::model::error::{Error, Result, quoted};
use crate::model::key::Key;

/// The names of the calendar's parts, with their hashes.
static CALENDAR: LazyLock<Vec<(String, Key)>> = LazyLock::new(|| {
    times::part_names().map(|name| (name.clone(), Key::of(name.as_bytes()))).collect()
});

/// A cell of this many words is text, in a column that the first rows have left empty.
const SENTENCE_WORDS: usize = 4;

/// What a cell has given its row: the number of a name, and in a column of codes a dense value.
#[derive(Clone, Copy)]
pub(crate) struct Category {
    named: u32,
    code: f32,
}

/// What to do with the cells of one of a file's columns.
#[derive(Clone)]
pub(crate) struct ColumnUse {
    pub role: Role,
    pub name: String,
    /// Whether data may lack the column.
    pub is_optional: bool,
    /// The prefix of the names of the column's features.
    prefix: (Vec<u8>, Key),
    /// The column's index among the dense features.
    place: usize,
    /// The column's index in the schema, if it is crossed.
    crossed: Option<usize>,
    unit: String,
    levels: Option<Arc<Levels>>,
    pub notation: Notation,
    pub day_first: Option<bool>,
    pub time_style: times::Style,
}

impl ColumnUse {
    fn new(column: &Column, place: usize) -> Self {
        let mark = if matches!(column.role, Role::Text | Role::Time) { ':' } else { '=' };
        let prefix = format!("{}{mark}", column.name).into_bytes();
        let key = Key::of(&prefix);
        let levels = (column.role == Role::Category || !column.levels.is_empty())
            .then(|| Levels::new(column, &prefix).into());
        Self {
            role: column.role,
            name: column.name.clone(),
            is_optional: column.is_optional,
            prefix: (prefix, key),
            place,
            crossed: None,
            unit: column.unit.clone(),
            levels,
            notation: if column.decimal_comma { Notation::Comma } else { Notation::Point },
            day_first: column.day_first,
            time_style: column.time_style,
        }
    }

    /// The use of a column that the model does not have.
    pub fn ignored(name: &str) -> Self {
        Self::new(&Column::new(name, Role::Ignored), 0)
    }

    /// A `ColumnUse` for each column of a table's schema.
    pub fn all(schema: &Schema) -> Vec<Self> {
        let mut dense = 0;
        let uses = schema.columns.iter().enumerate().map(|(at, column)| {
            dense += usize::from(column.role.is_dense());
            let crossed = schema.column_crosses.has_column(&column.name).then_some(at);
            Self { crossed, ..Self::new(column, dense.saturating_sub(1)) }
        });
        uses.collect()
    }

    /// The column's index among the dense features, if a number with a decimal point in it gives
    /// that feature and no other.
    #[inline(always)]
    pub fn place_of_plain_number(&self) -> Option<usize> {
        let is_plain = matches!(self.role, Role::Number | Role::Mixed);
        (is_plain && matches!(self.notation, Notation::Point | Notation::Unknown))
            .then_some(self.place)
    }

    /// Whether a cell gives no more than a [`Category`].
    #[inline(always)]
    pub fn holds_categories(&self) -> bool {
        matches!(self.role, Role::Category | Role::Coded)
    }

    /// The category of the cell that has just been taken, before which the rows had `first` names.
    #[inline]
    pub fn last_category(&self, first: usize, rows: &Rows) -> Option<Category> {
        let code = if self.role == Role::Coded { rows.row_dense()[self.place] } else { 0.0 };
        (rows.hashes.len() == first + 1).then_some(Category { named: first as u32, code })
    }

    /// Takes a cell that an earlier one of these rows has had too.
    #[inline(always)]
    pub fn take_again(&self, Category { named, code }: Category, rows: &mut Rows) {
        rows.push_again(named);
        if self.role == Role::Coded {
            rows.dense_mut()[self.place] = code;
        }
        if let Some(column) = self.crossed {
            rows.note_column(column, named as usize..named as usize + 1);
        }
    }

    /// Adds the features of a cell that is given in memory as a typed value.
    #[inline]
    pub fn take(&self, syntax: &Syntax, value: Value, rows: &mut Rows) -> Result<()> {
        let first = rows.hashes.len();
        match (self.role, value) {
            (Role::Ignored | Role::Identifier, _) => {}
            (Role::Number | Role::Mixed | Role::Coded, Value::Number(number))
                if number.abs() <= numbers::MAX_VALUE =>
            {
                self.put_number(syntax, number, rows)
            }
            (Role::Time, Value::Time(seconds)) => self.put_time(syntax, seconds, rows),
            (Role::Category, Value::Text(text)) if self.take_known(text, rows) => {}
            (_, Value::Text(text)) => {
                let cell = syntax.composed(text.trim_ascii());
                return self.take_cell(syntax, &cell, &cell, rows);
            }
            (_, Value::Number(_) | Value::Time(_)) => {
                let mut cell = value.spell();
                if self.notation == Notation::Comma && self.role != Role::Category {
                    cell = cell.replace('.', ",").into();
                }
                return self.take_cell(syntax, &cell, &cell, rows);
            }
        }
        self.note_names(first, rows);
        Ok(())
    }

    /// Tells the crosses that the row's names from `first` on are this column's.
    #[inline(always)]
    fn note_names(&self, first: usize, rows: &mut Rows) {
        if let Some(column) = self.crossed {
            rows.note_column(column, first..rows.hashes.len());
        }
    }

    /// Adds the features of one cell of a `record`.
    #[inline(always)]
    pub fn take_cell(
        &self,
        syntax: &Syntax,
        cell: &str,
        record: &str,
        rows: &mut Rows,
    ) -> Result<()> {
        let first = rows.hashes.len();
        match self.role {
            Role::Ignored | Role::Identifier => {}
            Role::Label | Role::Weight if !syntax.labelled => {}
            Role::Label => syntax.label(&self.label(syntax, cell)?, rows)?,
            Role::Weight => {
                rows.head.weight = numbers::weight(self.notation.plain(cell)?.as_bytes())?
            }
            Role::Category if self.take_known(cell, rows) => {}
            Role::Category => self.take_other_category(syntax, cell, rows),
            Role::Text => self.take_text(syntax, cell, rows),
            Role::Time => self.take_time(syntax, cell, rows)?,
            Role::Number | Role::Mixed | Role::Coded => {
                // Passing the rest of the record lets the fast number parser read past the cell.
                let offset = cell.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
                let rest = record.as_bytes().get(offset..).filter(|rest| rest.len() >= cell.len());
                let number = numbers::any_number(rest.unwrap_or(cell.as_bytes()), cell.len());
                let is_plain = |value: &f64| value.abs() <= numbers::MAX_VALUE;
                match number.filter(|value| is_plain(value) && self.notation.trusts(cell)) {
                    Some(value) => self.put_number(syntax, value, rows),
                    None => self.take_other_number(syntax, cell, rows)?,
                }
            }
        }
        self.note_names(first, rows);
        Ok(())
    }

    fn cite(&self, cell: &str) -> String {
        format!("{} in column {}", quoted(cell), quoted(&self.name))
    }

    #[inline(always)]
    fn prefix(&self) -> NamePart<'_> {
        NamePart(&self.prefix.0, self.prefix.1)
    }

    #[inline(always)]
    fn put_number(&self, syntax: &Syntax, value: f64, rows: &mut Rows) {
        rows.dense_mut()[self.place] = (value - syntax.schema.origins[self.place]) as f32;
        if self.role == Role::Coded {
            self.put_code(value, rows);
        }
    }

    /// The second `=` keeps a code apart from a sentinel of the same value.
    fn put_code(&self, value: f64, rows: &mut Rows) {
        let mut put = |code: &str| {
            rows.push_named(
                &[self.prefix(), NamePart::of(b"="), NamePart::of(code.as_bytes())],
                1.0,
            )
        };
        if value as i64 as f64 == value {
            put(itoa::Buffer::new().format(value as i64));
        } else if !self.unit.is_empty() {
            put(&(value as f32).to_string());
        }
    }

    /// Gives the row a missing value, and the feature `column=word`.
    fn put_word(&self, word: &str, rows: &mut Rows) {
        rows.dense_mut()[self.place] = f32::NAN;
        rows.push_named(&[self.name.as_bytes(), b"=", word.as_bytes()].map(NamePart::of), 1.0);
    }

    /// A label as a plain number, if it is one with separators or, for a regressor, with a unit.
    #[inline]
    fn label<'a>(&self, syntax: &Syntax, cell: &'a str) -> Result<Cow<'a, str>> {
        if cell.bytes().all(|byte| byte.is_ascii_digit())
            || syntax.schema.multi_label
            || is_set(cell)
        {
            return Ok(cell.into());
        }
        let plain = self.notation.plain(cell)?;
        let may_have_unit = syntax.schema.numeric_labels || !self.unit.is_empty();
        if !may_have_unit || numbers::exact(plain.as_bytes()).is_some() {
            return Ok(plain);
        }
        Ok(self.amount(cell)?.map_or(plain, |value| value.to_string().into()))
    }

    /// The value of a cell that is a number with the column's unit. A column that had none in
    /// training takes a currency or a percent sign.
    fn amount(&self, cell: &str) -> Result<Option<f64>> {
        let Some(units::Quantity { digits, factor, unit }) = units::split(cell) else {
            return Ok(None);
        };
        let fits = unit == self.unit || self.unit.is_empty() && units::is_symbol(&unit);
        match numbers::exact(self.notation.plain(digits)?.as_bytes()) {
            Some(value) if fits || unit.is_empty() => Ok(Some(factor * value)),
            Some(_) if !self.unit.is_empty() => {
                let cause = format!("{} is not in {}", self.cite(cell), quoted(&self.unit));
                Err(Error::data(cause).remedy("write the whole column in one unit; if it holds names, train with --categories"))
            }
            _ => Ok(None),
        }
    }

    /// Takes a cell of a numeric column that is not a plain number.
    #[inline(never)]
    fn take_other_number(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) -> Result<()> {
        // Without tidy cells, anything unusual in a mixed column is a category.
        let is_tidy = syntax.schema.tidy_cells || self.role != Role::Mixed;
        let cell = if is_tidy { cell.trim() } else { cell };
        if if is_tidy { is_missing(cell) } else { is_basic_mark(cell) } {
            self.put_word("", rows);
            return Ok(());
        }
        let mut number = numbers::exact(self.notation.plain(cell)?.as_bytes());
        number = number.or_else(|| numbers::truth(cell));
        if number.is_none() && is_tidy {
            number =
                times::duration(cell).map_or_else(|| self.amount(cell), |own| Ok(Some(own)))?;
        }
        // Among prices, `Free` is a word, but `1.200,00` is a price in another notation.
        let is_digits = |text: &str| {
            text.contains(|c: char| c.is_ascii_digit())
                && text.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        };
        let takes_word = || {
            self.unit.is_empty() || !is_digits(units::split(cell).map_or(cell, |own| own.digits))
        };
        match number {
            Some(value) => {
                self.put_number(syntax, numbers::checked(value, || self.cite(cell))?, rows)
            }
            None if self.role == Role::Mixed && is_tidy && takes_word() => {
                self.take_late(syntax, cell, rows)
            }
            None if self.role != Role::Number && takes_word() => self.put_word(cell, rows),
            None => {
                let cause = format!("{} is not a number, as the others are", self.cite(cell));
                return Err(Error::data(cause).remedy(format!(
                    "fix it or leave the cell empty; for codes, train with --categories {}",
                    quoted(&self.name)
                )));
            }
        }
        Ok(())
    }

    /// Takes a cell that is no number, in a column whose first rows may have had only gaps.
    fn take_late(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) {
        if let Some(seconds) =
            times::parse(cell, self.time_style).and_then(|own| own.in_order(self.day_first))
        {
            self.put_time(syntax, seconds, rows);
        } else if cell.split_whitespace().nth(SENTENCE_WORDS - 1).is_some() {
            rows.dense_mut()[self.place] = f32::NAN;
            self.take_text(syntax, cell, rows);
        } else {
            self.put_word(cell, rows);
        }
    }

    /// Takes a cell that is one of the column's levels as it stands. Returns whether it is.
    #[inline(always)]
    fn take_known(&self, cell: &str, rows: &mut Rows) -> bool {
        let feature = self.levels.as_deref().and_then(|levels| levels.feature(cell));
        feature.map(|(name, hash)| rows.push_hashed(name, hash)).is_some()
    }

    #[inline(never)]
    fn take_other_category(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) {
        let level = match self.levels.as_deref() {
            Some(levels) if syntax.schema.tidy_cells => levels.spell(cell),
            Some(levels) => levels.spell_untidy(cell).into(),
            None => cell.into(),
        };
        rows.push_named(&[self.prefix(), NamePart::of(level.as_bytes())], 1.0);
    }

    fn take_text(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) {
        // A text that keeps coming is a feature as a whole, unless that is one of its n-grams.
        let is_long = |ngrams: Ngrams| cell.split_whitespace().nth(ngrams.words as usize).is_some();
        if self.levels.is_some() && syntax.schema.ngrams.is_none_or(is_long) {
            self.take_known(cell, rows);
        }
        match syntax.schema.ngrams {
            Some(ngrams) if syntax.schema.prepares_text => {
                ngrams.prepare(&self.prefix.0, cell, &mut rows.texts)
            }
            Some(ngrams) => rows.push_ngrams(ngrams, &self.prefix.0, cell),
            None => self.take_words(syntax, cell, rows),
        }
        if let Some(vectors) = &syntax.schema.vectors
            && !syntax.schema.prepares_text
        {
            rows.push_text_vector(vectors, self.prefix(), cell);
        }
    }

    fn take_words(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) {
        let (text, first) = (cell.to_lowercase(), rows.features.len());
        let mut add =
            |word: &str| rows.add_named(&[self.prefix(), NamePart::of(word.as_bytes())], 1.0);
        if syntax.schema.tidy_cells && !text.is_ascii() {
            words(&text).for_each(&mut add);
        } else {
            text.unicode_words().for_each(&mut add);
        }
        if syntax.schema.words_count_once {
            rows.features[first..].iter_mut().for_each(|word| word.value = 1.0);
        }
    }

    /// A time gives its trend, in days, and the parts of the calendar as categories.
    fn put_time(&self, syntax: &Syntax, seconds: f64, rows: &mut Rows) {
        if !times::is_real(seconds) {
            return self.put_word("", rows);
        }
        self.put_number(syntax, seconds / times::DAY, rows);
        for (name, key) in times::parts(seconds).map(|at| &CALENDAR[at]) {
            rows.push_named(&[self.prefix(), NamePart(name.as_bytes(), *key)], 1.0);
        }
    }

    fn take_time(&self, syntax: &Syntax, cell: &str, rows: &mut Rows) -> Result<()> {
        let order =
            "write dates as 2024-01-31, or for a file give --dates, as day-first or month-first";
        let (fault, remedy) =
            match times::parse(cell, self.time_style).map(|own| own.in_order(self.day_first)) {
                Some(Some(seconds)) => {
                    self.put_time(syntax, seconds, rows);
                    return Ok(());
                }
                Some(None) => match self.day_first {
                    Some(true) => ("has its month first, unlike the others", order.into()),
                    Some(false) => ("has its day first, unlike the others", order.into()),
                    None => ("may have its day or its month first", order.into()),
                },
                None => {
                    let cell = cell.trim();
                    let number = numbers::exact(self.notation.plain(cell)?.as_bytes());
                    if is_missing(cell) || cell.starts_with("0000-00-00") {
                        self.put_word("", rows);
                        return Ok(());
                    } else if !cell.contains(|c: char| c.is_ascii_digit()) {
                        self.put_word(cell, rows);
                        return Ok(());
                    } else if let Some(number) = number {
                        self.put_time(syntax, times::of_number(number, self.time_style), rows);
                        return Ok(());
                    }
                    let name = quoted(&self.name);
                    let remedy =
                        format!("write it as 2024-01-31 14:30, or train with --categories {name}");
                    ("is not a date or a time, as the others are", remedy)
                }
            };
        Err(Error::data(format!("{} {fault}", self.cite(cell))).remedy(remedy))
    }
}

/// Adds the features of a text that is a whole row, and so has no column to name them by.
pub(crate) fn take_plain_text(syntax: &Syntax, text: &str, rows: &mut Rows) {
    static PLAIN: LazyLock<ColumnUse> =
        LazyLock::new(|| ColumnUse { prefix: (Vec::new(), Key::EMPTY), ..ColumnUse::ignored("") });
    PLAIN.take_text(syntax, text, rows);
}
