//! One file of a table: which of the model's columns its cells are, and the features they give.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::cells::{Dialect, is_missing};
use super::chunk::{Syntax, records};
use super::columns::is_number;
use super::notation::Notation;
use super::numbers;
use super::parsed::{Part, Rows};
use super::schema::{Role, Schema};
use crate::data::breaks::{Breaks, is_line_end};
use crate::error::{Error, Result, counted, quoted};
use crate::features::Key;

/// What to do with the cells of one of a file's columns.
#[derive(Clone)]
struct Use {
    role: Role,
    name: String,
    /// How the names of its features start.
    prefix: (Vec<u8>, Key),
    /// Its place among the dense features.
    place: usize,
    notation: Notation,
}

impl Use {
    fn new(name: &str, role: Role, place: usize) -> Self {
        let prefix = format!("{name}{}", if role == Role::Text { ':' } else { '=' }).into_bytes();
        let key = Key::of(&prefix);
        Self {
            role,
            name: name.to_owned(),
            prefix: (prefix, key),
            place,
            notation: Notation::Point,
        }
    }
}

pub(super) struct Table {
    dialect: Dialect,
    uses: Vec<Use>,
    /// The decimal mark, where the file shows none.
    assumed: Notation,
    /// As it is written, or empty.
    header: Vec<u8>,
    /// Whether the file puts a space after each delimiter.
    is_spaced: bool,
    /// Whether a row above the header has the cells of a row of data.
    pub has_doubtful_title: bool,
}

/// What a record of a table is.
#[derive(PartialEq)]
pub(super) enum RecordKind {
    /// A blank line that stands for no row.
    Gap,
    /// A row all of whose cells are empty.
    Empty,
    /// The header again.
    Header,
    Row,
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    match a.is_ascii() && b.is_ascii() {
        true => a.eq_ignore_ascii_case(b),
        false => a.nfd().flat_map(char::to_uppercase).eq(b.nfd().flat_map(char::to_uppercase)),
    }
}

impl Table {
    /// For a file whose columns are the schema's own.
    pub fn new(schema: &Schema, dialect: Dialect) -> Self {
        let mut dense = 0;
        let uses = schema.columns.iter().map(|column| {
            dense += usize::from(column.role.is_dense());
            Use::new(&column.name, column.role, dense.saturating_sub(1))
        });
        let trained = schema.decimal_commas.filter(|_| dialect.delimiter == schema.delimiter);
        let assumed = Notation::assumed(dialect.delimiter, trained);
        Self {
            dialect,
            uses: uses.collect(),
            assumed,
            header: Vec::new(),
            is_spaced: false,
            has_doubtful_title: false,
        }
    }

    /// Notes how a file that starts with `text` writes numbers, and the header that ends `top` records.
    pub fn study(mut self, text: &[u8], top: usize, commas: Option<bool>) -> Self {
        self.dialect.columns = self.uses.len();
        let rows: Vec<_> = self.dialect.rows(text).skip(top).flatten().collect();
        let found = Notation::of_columns(&rows, self.uses.len(), self.assumed, commas);
        self.uses.iter_mut().zip(found).for_each(|(used, notation)| used.notation = notation);
        let header = records(text, self.breaks()).take(top).last().map(|header| &text[header]);
        let first = records(text, Breaks::Lines).nth(top.saturating_sub(1)).map(|line| &text[line]);
        let unquoted = first.unwrap_or_default().split(|&byte| byte == b'"').step_by(2);
        self.is_spaced = unquoted.into_iter().any(|part| self.has_spaced_delimiter(part));
        let is_row = |row: Vec<String>| {
            let filled = row.iter().filter(|cell| !cell.is_empty()).count();
            row.len() == self.uses.len() && filled >= row.len().min(2)
        };
        self.has_doubtful_title =
            self.dialect.rows(text).take(top.saturating_sub(1)).flatten().any(is_row);
        Self { header: header.unwrap_or_default().to_vec(), ..self }
    }

    fn has_spaced_delimiter(&self, text: &[u8]) -> bool {
        text.windows(2).any(|pair| pair == [self.dialect.delimiter, b' '])
    }

    #[inline]
    pub fn kind_of(&self, record: &[u8]) -> RecordKind {
        if !self.dialect.is_empty(record) {
            return if record == self.header { RecordKind::Header } else { RecordKind::Row };
        }
        // In a table of one column, a blank line is all that an empty row can be.
        let tabs = record.iter().filter(|&&byte| byte == b'\t').count();
        let has_cells = self.uses.len() == 1
            || (self.dialect.delimiter == b'\t' && tabs + 1 >= self.uses.len());
        if record.trim_ascii().is_empty() && !has_cells {
            RecordKind::Gap
        } else {
            RecordKind::Empty
        }
    }

    /// Whether a word cannot be the value of every column.
    pub fn has_numbers(&self) -> bool {
        self.uses.iter().any(|used| used.role == Role::Number)
    }

    /// Whether a record has several lines, most of which look like rows of their own. Unlike
    /// delimiters, the commas of a sentence have a space after them.
    pub fn may_hide_rows(&self, record: &[u8]) -> bool {
        let lines = || record.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty());
        let is_row = |line: &&[u8]| {
            let is_prose = !self.is_spaced && self.dialect.delimiter != b'\t';
            self.dialect.grid().is_row(line) && !(is_prose && self.has_spaced_delimiter(line))
        };
        2 * lines().skip(1).filter(is_row).count() >= lines().count()
    }

    /// Fills in a row all of whose values are missing.
    pub fn parse_empty(&self, syntax: &Syntax, rows: &mut Rows) -> Result<()> {
        self.uses.iter().try_for_each(|used| take_cell(syntax, used, "", "", rows))
    }

    /// For any other file, which starts with `text`. Returns the records up to the end of any header
    /// too. Columns are matched by name where both sides have names, and else by their order.
    pub fn fit(syntax: &Syntax, text: &[u8]) -> Result<(Self, usize)> {
        let schema = &syntax.schema;
        let (own, all) = (Dialect::with(schema.delimiter, text), schema.columns.len());
        let suits = (all - usize::from(!syntax.labelled)..=all).contains(&own.usual_count(text).0);
        let dialect = if suits { own } else { Dialect::detect(text, None) };
        let mut table = Self::new(schema, dialect);
        let cells = dialect.usual_count(text).0;
        let row = |at: usize| -> Result<Vec<String>> {
            let row = dialect.rows(text).nth(at).transpose()?.unwrap_or_default();
            let cells = dialect.unpadded(row, cells);
            cells.iter().map(|cell| Ok(syntax.text(cell.as_bytes())?.into_owned())).collect()
        };
        if dialect.rows(text).next().is_none() {
            return Ok((table, 0));
        }
        let needed = |used: &Use| match used.role {
            Role::Label => syntax.labelled,
            Role::Weight | Role::Ignored => false,
            _ => true,
        };
        let title = dialect.title_rows(text);
        for at in [title, 0, title + 1].into_iter().filter(|_| schema.header) {
            // A title may have filled a row. If it has not, the next row's faults are told later.
            let found = row(at).and_then(|names| table.by_name(&names, needed));
            if let Some(uses) = if at > title { found.unwrap_or(None) } else { found? } {
                return Ok((Self { uses, ..table }, at + 1));
            }
        }
        let first = row(0)?;
        if cells + 1 == all && !syntax.labelled {
            table.uses.retain(|used| used.role != Role::Label);
        } else if cells != all {
            let cause =
                format!("the data has {}, but the model reads {all}", counted(cells, "column"));
            return Err(Error::data(cause).remedy("give the columns that the model was trained on"));
        }
        let numeric = || table.uses.iter().zip(&first).filter(|pair| pair.0.role == Role::Number);
        let is_word = |cell: &str| {
            !is_missing(cell) && Notation::Unknown.plain(cell).is_ok_and(|cell| !is_number(&cell))
        };
        let header = numeric().count() > 1 && numeric().all(|pair| is_word(pair.1));
        if header && schema.header {
            return Err(Error::data("the header has other names than the model's columns")
                .remedy("give the columns their names in training, or leave the header out"));
        }
        Ok((table, header.into()))
    }

    /// For `count` supplied columns, whose labels come apart.
    pub fn supplied(
        mut self,
        syntax: &Syntax,
        names: Option<&[String]>,
        count: usize,
    ) -> Result<Self> {
        let needed = |used: &Use| !matches!(used.role, Role::Label | Role::Weight | Role::Ignored);
        self.uses.retain(|used| used.role != Role::Label);
        if let Some(names) = names.filter(|_| syntax.schema.header) {
            let uses = self.by_name(names, needed)?;
            self.uses = uses.ok_or_else(|| syntax.schema.mismatch("a table of other columns"))?;
        } else if count != self.uses.len() {
            self.uses.retain(needed);
        }
        let misfit = || syntax.schema.mismatch(&format!("data of {}", counted(count, "column")));
        (count == self.uses.len()).then_some(self).ok_or_else(misfit)
    }

    /// Takes a supplied cell. NaN stands for a missing value.
    #[inline]
    pub fn take_number(
        &self,
        syntax: &Syntax,
        at: usize,
        value: f64,
        rows: &mut Rows,
    ) -> Result<()> {
        let used = &self.uses[at];
        if used.role.is_dense() && value.abs() <= numbers::MAX_VALUE {
            rows.dense_mut()[used.place] = (value - syntax.schema.origins[used.place]) as f32;
            return Ok(());
        }
        self.take_word(
            syntax,
            at,
            &if value.is_nan() { String::new() } else { value.to_string() },
            rows,
        )
    }

    pub fn take_word(&self, syntax: &Syntax, at: usize, word: &str, rows: &mut Rows) -> Result<()> {
        let word = syntax.text(word.trim_ascii().as_bytes())?;
        take_cell(syntax, &self.uses[at], &word, &word, rows)
    }

    /// The uses of the columns under this header, unless it is no header.
    fn by_name(&self, names: &[String], needed: impl Fn(&Use) -> bool) -> Result<Option<Vec<Use>>> {
        let mut left: Vec<Option<&Use>> = self.uses.iter().map(Some).collect();
        let mut found: Vec<Option<Use>> = vec![None; names.len()];
        // Names that differ only in letter case must not take each other's places.
        for same in [|a: &str, b: &str| a == b, same_name] {
            for (at, found) in found.iter_mut().enumerate().filter(|pair| pair.1.is_none()) {
                // Most files keep the order, so the search starts at the column's own place.
                let mut places = (at..left.len()).chain(0..at.min(left.len()));
                let place =
                    places.find(|&p| left[p].is_some_and(|used| same(&used.name, &names[at])));
                *found = place.and_then(|place| left[place].take()).cloned();
            }
        }
        let named = found.iter().flatten().filter(|used| !used.name.is_empty()).count();
        match left.iter().flatten().find(|used| needed(used)) {
            None => Ok(Some(
                found.into_iter().map(|u| u.unwrap_or(Use::new("", Role::Ignored, 0))).collect(),
            )),
            Some(_) if 2 * named < names.len().min(self.uses.len()) => Ok(None),
            Some(lacking) => {
                Err(Error::data(format!("the header has no column {}", quoted(&lacking.name)))
                    .remedy("give the columns that the model was trained on, under their names"))
            }
        }
    }

    pub fn breaks(&self) -> Breaks {
        self.dialect.breaks()
    }

    pub fn parse(&self, syntax: &Syntax, record: &str, rows: &mut Rows) -> Result<()> {
        // A row with too few or too many cells is the likelier cause of any other fault in it.
        let (mut fault, mut has_more) = (Ok(()), false);
        let cells = self.dialect.split(record, |index, cell| {
            match self.uses.get(index) {
                Some(used) if fault.is_ok() => fault = take_cell(syntax, used, cell, record, rows),
                Some(_) => {}
                // Tabs at the end of a line are blanks.
                None => has_more |= !cell.is_empty() || self.dialect.delimiter != b'\t',
            }
            Ok(())
        })?;
        if cells < self.uses.len() || has_more {
            let (found, columns) = (counted(cells, "cell"), self.uses.len());
            return Err(Error::data(format!(
                "this row has {found}, but the table has {columns} columns"
            ))
            .remedy(
                "give every row all its cells, and put quotes around one that holds the delimiter",
            ));
        }
        fault
    }
}

#[inline(always)]
fn take_cell(syntax: &Syntax, used: &Use, cell: &str, record: &str, rows: &mut Rows) -> Result<()> {
    let prefix = Part(&used.prefix.0, used.prefix.1);
    let place = || format!("{} in column {}", quoted(cell), quoted(&used.name));
    match used.role {
        Role::Ignored => {}
        Role::Label | Role::Weight if !syntax.labelled => {}
        Role::Label => syntax.label(&used.notation.plain(cell)?, rows)?,
        Role::Weight => rows.head.weight = numbers::weight(used.notation.plain(cell)?.as_bytes())?,
        Role::Category if is_missing(cell) && cell != "None" => rows.push_named(&[prefix], 1.0),
        Role::Category => {
            // pandas writes whole numbers so as soon as their column has a gap.
            let code = cell.strip_suffix(".0").filter(|code| code.parse::<i64>().is_ok());
            rows.push_named(&[prefix, Part::of(code.unwrap_or(cell).as_bytes())], 1.0)
        }
        Role::Text => {
            for word in cell.to_lowercase().unicode_words() {
                rows.add_named(&[prefix, Part::of(word.as_bytes())], 1.0);
            }
        }
        Role::Number | Role::Mixed => {
            // The rest of the record lets the quick reader look past the cell.
            let offset = cell.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
            let rest = record.as_bytes().get(offset..).filter(|rest| rest.len() >= cell.len());
            let number = numbers::any_number(rest.unwrap_or(cell.as_bytes()), cell.len());
            let number = match number.filter(|_| used.notation.trusts(cell)) {
                None => numbers::exact(used.notation.plain(cell)?.as_bytes()),
                plain => plain,
            };
            let value = match number.or_else(|| numbers::truth(cell)) {
                Some(value) => numbers::checked(value, place)? - syntax.schema.origins[used.place],
                None if is_missing(cell) || used.role == Role::Mixed => {
                    let name = if is_missing(cell) { "" } else { cell };
                    rows.push_named(&[prefix, Part::of(name.as_bytes())], 1.0);
                    f64::NAN
                }
                None => {
                    let flag = format!("--categories {}", quoted(&used.name));
                    return Err(Error::data(format!(
                        "{} is not a number, as the others are",
                        place()
                    ))
                    .remedy(format!(
                        "mend it or leave the cell empty; for codes, train with {flag}"
                    )));
                }
            };
            rows.dense_mut()[used.place] = value as f32;
        }
    }
    Ok(())
}
