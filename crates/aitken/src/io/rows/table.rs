//! One file of a table: which of the model's columns its cells are, and the features they give.

use std::ops::Range;

use super::cells::{Dialect, Quotes};
use super::columns::sample_rows;
use super::header::{self, is_word};
use super::memo::{Memo, Text};
use super::plain_texts::dialect_of_texts;
use super::warnings;
use crate::io::breaks::{Breaks, records};
use crate::io::grid::Grid;
use crate::io::input::Input;
use crate::io::line_ends::{count_lines, is_line_end};
use crate::model::error::{Error, Result, counted};
use crate::model::kernels::{self, Fields, Simd, vectorised, window};
use crate::model::records::cells::{Category, ColumnUse};
use crate::model::records::names::{Matched, same_name};
use crate::model::records::notation::{Notation, NotationTally};
use crate::model::records::numbers::decimal;
use crate::model::records::rows::Rows;
use crate::model::records::schema::{Role, Schema};
use crate::model::records::syntax::Syntax;
use crate::model::records::times;

/// This many rows are checked to detect whether a file puts spaces after its delimiters.
const SPACING_ROWS: usize = 50;

/// A quote that a later one closes within this many lines may well have opened a cell.
const SHORT_CELL_LINES: u64 = 3;

/// A file has its dates in another order than the training data if this many show it. Fewer are errors.
const REORDERED_DATES: usize = 3;

pub(crate) struct Table {
    dialect: Dialect,
    uses: Vec<ColumnUse>,
    /// The optional columns that the file lacks.
    absent: Vec<ColumnUse>,
    /// The decimal mark, where the file shows none.
    assumed: Notation,
    /// The header line as it is written in the file, or empty if there is none.
    header: Vec<u8>,
    /// Whether the file puts a space after each delimiter.
    is_spaced: bool,
    /// Whether a row above the header has the cells of a row of data.
    pub has_doubtful_title: bool,
}

/// What the rows of one chunk share.
#[derive(Default)]
pub(crate) struct Scratch {
    cells: Fields,
    categories: Memo<Category>,
    /// Where each class's label lies among the words of the rows, and its value as a number.
    labels: Memo<([usize; 2], f64)>,
}

/// What a record of a table is.
#[derive(PartialEq)]
pub(crate) enum RecordKind {
    /// A blank line that stands for no row.
    Gap,
    /// A row all of whose cells are empty.
    Empty,
    /// A repeat of the header.
    Header,
    Row,
}

impl Table {
    /// The table for a file whose columns are exactly the schema's.
    pub fn new(schema: &Schema, dialect: Dialect) -> Self {
        let trained = schema.decimal_commas.filter(|_| dialect.delimiter == schema.delimiter);
        let assumed = Notation::assumed(dialect.delimiter, trained);
        Self {
            dialect,
            uses: ColumnUse::all(schema),
            absent: Vec::new(),
            assumed,
            header: Vec::new(),
            is_spaced: false,
            has_doubtful_title: false,
        }
    }

    /// Notes how a file that starts with `text` writes its cells, and the header that ends `top` records.
    pub fn study(mut self, text: &[u8], top: usize, input: &Input) -> Self {
        self.dialect.columns = self.uses.len();
        self.study_cells(text, top, input);
        let header = records(text, self.breaks()).take(top).last().map(|header| &text[header]);
        let first_rows =
            records(text, self.breaks()).skip(top.saturating_sub(1)).take(SPACING_ROWS);
        let mut unquoted =
            first_rows.flat_map(|row| text[row].split(|&byte| byte == b'"').step_by(2));
        self.is_spaced = unquoted.any(|part| self.has_spaced_delimiter(part));
        let is_row = |row: Vec<String>| {
            let filled = row.iter().filter(|cell| !cell.is_empty()).count();
            row.len() == self.uses.len() && filled >= row.len().min(2)
        };
        self.has_doubtful_title =
            self.dialect.rows(text).take(top.saturating_sub(1)).flatten().any(is_row);
        Self { header: header.unwrap_or_default().to_vec(), ..self }
    }

    /// Gives each column the decimal mark and the order of day and month that its first cells show.
    fn study_cells(&mut self, text: &[u8], top: usize, input: &Input) {
        let count = self.uses.len();
        let (mut tallies, mut dates) =
            (vec![NotationTally::default(); count], vec![Vec::new(); count]);
        for row in self.dialect.rows(text).skip(top).take(sample_rows(count)).flatten() {
            for (at, cell) in row.iter().enumerate().take(count) {
                tallies[at].add(cell);
                dates[at].extend(
                    (self.uses[at].role == Role::Time)
                        .then(|| times::parse(cell, self.uses[at].time_style))
                        .flatten(),
                );
            }
        }
        let notations = Notation::of_columns(&tallies, self.assumed, input.decimal_commas);
        for ((used, notation), dates) in self.uses.iter_mut().zip(notations).zip(dates) {
            used.notation = notation;
            let shown = times::shown_order(dates.iter().copied());
            let unreadable =
                dates.iter().filter(|own| own.in_order(used.day_first).is_none()).count();
            if used.day_first.is_none() || input.day_first.is_some() {
                used.day_first = input.day_first.or(shown);
            } else if shown.is_some_and(|shown| Some(shown) != used.day_first)
                && unreadable >= REORDERED_DATES
            {
                used.day_first = shown;
                input.warn(|| warnings::other_order(&used.name));
            }
        }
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
        if self.uses.len() == 1 {
            // Any line could be a row. Only a program that quotes its cells doubles a quote.
            return !record.windows(2).any(|pair| pair == b"\"\"");
        }
        let first_is_row = lines().next().is_some_and(|line| is_row(&line));
        first_is_row && 2 * lines().skip(1).filter(is_row).count() >= lines().count()
    }

    /// Whether the record of `length` bytes at the start of `text` has a quote that is read as
    /// plain text, though it could open a cell that ends a few lines on.
    pub fn may_split_cell(&self, text: &[u8], length: usize) -> bool {
        let grid = self.dialect.grid();
        let quoting = Breaks::Rows(Grid { may_ignore_quotes: false, ..grid });
        let end = || quoting.next_in_whole(text, 0).unwrap_or(text.len());
        grid.may_ignore_quotes
            && text[..length].contains(&b'"')
            && (2..=SHORT_CELL_LINES).contains(&count_lines(&text[..end()]))
    }

    /// Fills in a row all of whose values are missing.
    pub fn parse_empty(&self, syntax: &Syntax, rows: &mut Rows) -> Result<()> {
        self.uses
            .iter()
            .chain(&self.absent)
            .try_for_each(|used| used.take_cell(syntax, "", "", rows))
    }

    /// Fits a file that starts with `text` to the schema. Also returns the record count through any
    /// header. Columns are matched by name where both sides have names, and else by their order.
    pub fn fit(syntax: &Syntax, text: &[u8]) -> Result<(Self, usize)> {
        let schema = &syntax.schema;
        let (own, all) = (Dialect::with(schema.delimiter, text), schema.columns.len());
        let suits = (all - usize::from(!syntax.labelled)..=all).contains(&own.usual_count(text).0);
        let names_column = |dialect: &Dialect| {
            let first = dialect.rows(text).next().and_then(Result::ok).unwrap_or_default();
            first.iter().any(|cell| schema.columns.iter().any(|own| same_name(cell, &own.name)))
        };
        // Any delimiter suits a model of one column, so a header may have to show another.
        let is_better =
            |other: &Dialect| !suits || (other.delimiter != b' ' && names_column(other));
        let is_sure = suits && (all > 2 || !schema.header || names_column(&own));
        let detected = (!is_sure).then(|| Dialect::detect(text, None));
        let dialect = detected.filter(is_better).unwrap_or(own);
        let mut table = Self::new(schema, dialect);
        let cells = dialect.usual_count(text).0;
        let row = |at: usize| -> Result<Vec<String>> {
            let row = dialect.rows(text).nth(at).transpose()?.unwrap_or_default();
            let mut row = dialect.unpadded(row, cells);
            if at == 0 && row.len() < cells {
                let below: Vec<_> =
                    dialect.rows(text).skip(1).take(SPACING_ROWS).flatten().collect();
                header::complete(&mut row, &below, cells);
            }
            row.iter().map(|cell| Ok(syntax.composed(cell).into_owned())).collect()
        };
        if dialect.rows(text).next().is_none() {
            return Ok((table, 0));
        } else if let Some(dialect) = dialect_of_texts(syntax, dialect, text) {
            table.uses.retain(|used| used.role == Role::Text);
            return Ok((Self { dialect, ..table }, 0));
        }
        let needed = |used: &ColumnUse| match used.role {
            Role::Label => syntax.labelled,
            role => role.is_feature(),
        };
        let title = dialect.title_rows(text);
        for at in [title, 0, title + 1].into_iter().filter(|_| schema.header) {
            // A title may have filled a row. If not, the next row's errors come later.
            let found = row(at).and_then(|names| Matched::by_name(&table.uses, &names, needed));
            if let Some(Matched { uses, absent }) =
                if at > title { found.unwrap_or(None) } else { found? }
            {
                return Ok((Self { uses, absent, ..table }, at + 1));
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
        let header = numeric().count() > 1 && numeric().all(|pair| is_word(pair.1));
        if header && schema.header {
            return Err(Error::data("the header has other names than the model's columns")
                .remedy("give the columns their names in training, or leave the header out"));
        }
        Ok((table, header.into()))
    }

    /// The names of the file's columns: as its header spells them, or else as the model does.
    pub fn column_names(&self) -> Vec<String> {
        let header = self.dialect.rows(&self.header).next().and_then(Result::ok);
        let of_model = || self.uses.iter().map(|used| used.name.clone()).collect();
        header.filter(|names| names.len() == self.uses.len()).unwrap_or_else(of_model)
    }

    /// The cells at some places of a record, as they are written.
    pub fn cells_at(&self, record: &str, places: &[usize]) -> Vec<String> {
        let cells = self.dialect.verbatim(record);
        places.iter().map(|&at| cells.get(at).cloned().unwrap_or_default()).collect()
    }

    pub fn breaks(&self) -> Breaks {
        self.dialect.breaks()
    }

    /// Fills in a row from a record, which also comes as the start of padded text.
    pub fn parse(
        &self,
        syntax: &Syntax,
        text: (&str, &[u8]),
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) -> Result<()> {
        vectorised!(simd => match self.split_plain(simd, text, &mut scratch.cells) {
            true => self.take_plain(simd, syntax, text, scratch, rows),
            false => self.take_any(syntax, text.0, rows),
        })?;
        self.absent.iter().try_for_each(|used| used.take_cell(syntax, "", "", rows))
    }

    /// Splits a record at every delimiter, and returns whether that gives its cells: there is one
    /// for each column, and any quotes are the first and the last byte of a cell.
    #[inline(always)]
    fn split_plain<S: Simd>(
        &self,
        simd: S,
        (record, padded): (&str, &[u8]),
        cells: &mut Fields,
    ) -> bool {
        let Dialect { delimiter, quotes, .. } = self.dialect;
        if delimiter == b' ' || quotes == Quotes::Backslash {
            return false;
        }
        let (mut quote_count, mut left) = (0, record.len());
        cells.split(
            padded,
            0..record.len(),
            #[inline(always)]
            |bytes| {
                let past_end = 64_usize.saturating_sub(left);
                quote_count += (kernels::matches(simd, bytes, b'"') << past_end).count_ones();
                left = left.saturating_sub(64);
                kernels::matches(simd, bytes, delimiter)
            },
        );
        let is_quoted = |cell: &Range<usize>| matches!(padded[cell.clone()], [b'"', .., b'"']);
        cells.len() == self.uses.len()
            && (quote_count == 0
                || quotes == Quotes::Text
                || quote_count as usize == 2 * cells.iter().filter(is_quoted).count())
    }

    /// Takes the cells that [`Self::split_plain`] has found.
    #[inline(always)]
    fn take_plain<S: Simd>(
        &self,
        simd: S,
        syntax: &Syntax,
        (record, padded): (&str, &[u8]),
        Scratch { cells, categories, labels }: &mut Scratch,
        rows: &mut Rows,
    ) -> Result<()> {
        for ((column, used), cell) in (0..).zip(&self.uses).zip(cells.iter()) {
            let (bytes, length) = (window(padded, cell.start), cell.end - cell.start);
            if used.holds_categories() {
                let text = Text { owner: column, bytes, length };
                if let Some(category) = categories.get(simd, text) {
                    used.take_again(category, rows);
                } else {
                    let first = rows.hashes.len();
                    self.take_plain_cell(syntax, used, (record, cell), rows)?;
                    if let Some(category) = used.last_category(first, rows) {
                        categories.insert(text, category);
                    }
                }
                continue;
            }
            let space = usize::from(bytes[0] == b' ');
            if let Some(place) = used.place_of_plain_number()
                && let Some(digits) = bytes[space..].first_chunk()
                && let Some(value) = decimal(digits, length.wrapping_sub(space))
            {
                rows.dense_mut()[place] = (value - syntax.schema.origins[place]) as f32;
            } else if used.role == Role::Label && !syntax.schema.numeric_labels {
                let text = Text { owner: column, bytes, length };
                if let Some(([start, end], number)) = labels.get(simd, text) {
                    (rows.head.label, rows.label_number) = (start..end, number);
                } else {
                    self.take_plain_cell(syntax, used, (record, cell), rows)?;
                    let Range { start, end } = rows.head.label;
                    labels.insert(text, ([start, end], rows.label_number));
                }
            } else {
                self.take_plain_cell(syntax, used, (record, cell), rows)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn take_plain_cell(
        &self,
        syntax: &Syntax,
        used: &ColumnUse,
        (record, cell): (&str, Range<usize>),
        rows: &mut Rows,
    ) -> Result<()> {
        let cell = &record[cell];
        let cell = match cell.as_bytes() {
            [b'"', .., b'"'] if self.dialect.quotes != Quotes::Text => {
                cell[1..cell.len() - 1].trim_ascii()
            }
            bytes => {
                cell[bytes.iter().take_while(|&&byte| byte == b' ').count()..].trim_ascii_end()
            }
        };
        used.take_cell(syntax, cell, record, rows)
    }

    /// Takes the cells of any record, or finds its fault.
    #[inline(never)]
    fn take_any(&self, syntax: &Syntax, record: &str, rows: &mut Rows) -> Result<()> {
        // A row with too few or too many cells is the likelier cause of any other fault in it.
        let (mut fault, mut has_more) = (Ok(()), false);
        let cells = self.dialect.split(record, |index, cell| {
            match self.uses.get(index) {
                Some(used) if fault.is_ok() => fault = used.take_cell(syntax, cell, record, rows),
                Some(_) => {}
                // Tabs at the end of a line are blanks.
                None => has_more |= !cell.is_empty() || self.dialect.delimiter != b'\t',
            }
            Ok(())
        })?;
        if cells < self.uses.len() || has_more {
            let (found, columns) = (counted(cells, "cell"), counted(self.uses.len(), "column"));
            return Err(Error::data(format!(
                "this row has {found}, but the table has {columns}"
            ))
            .remedy(
                "give every row all its cells, and put quotes around one that holds the delimiter",
            ));
        }
        fault
    }
}
