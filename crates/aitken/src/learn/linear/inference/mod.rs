//! Names the role of each column of a table from its first rows, whatever they came in: a file of
//! text, Parquet, JSON lines, a frame or dicts.
//!
//! `profile` sorts a column's cells into numbers, times and words. `column` takes the role from
//! that, with `dates`, `names`, `text` and `codes` for the close calls.
//! `label` picks the label's column, and
//! `task` decides whether labels are classes or amounts.

mod codes;
mod column;
mod dates;
mod label;
mod names;
mod profile;
pub(crate) mod task;
mod text;

pub(crate) use label::LABEL_NAMES;
pub(crate) use profile::ColumnSample;

use unicode_normalization::UnicodeNormalization;

use self::codes::Outcome;
use self::column::Doubt;
use self::names::Hint;
use self::profile::Profile;
use super::roles::choose_roles;
use crate::model::error::{Result, quoted};
use crate::model::options::Settings;
use crate::model::records::schema::{Column, Role};

/// The most rows that roles are inferred from.
pub(crate) const ROLE_ROWS: usize = 4096;

/// A wide table's sample has about this many cells, and at least this many rows.
const ROLE_CELLS: usize = 1 << 16;
const LEAST_ROWS: usize = 256;

/// How many rows the roles of this many columns of features are inferred from.
pub(crate) fn role_rows(columns: usize) -> usize {
    (ROLE_CELLS / columns.max(1)).clamp(LEAST_ROWS, ROLE_ROWS)
}

/// The first rows of a table. A column is fetched when it is needed, so that a wide table takes
/// little memory.
pub(crate) struct TableSample<'a> {
    /// The columns, of which any that are ignored stay so.
    pub columns: Vec<Column>,
    pub column: &'a dyn Fn(usize) -> ColumnSample<'a>,
    /// The labels, if they were given apart from the columns.
    pub labels: Option<ColumnSample<'a>>,
    /// Whether these rows are all that there are.
    pub is_whole: bool,
}

impl TableSample<'_> {
    /// Each column with its role. The options have the last word.
    pub fn infer(&self, settings: &Settings, warnings: &mut Vec<String>) -> Result<Vec<Column>> {
        let mut columns = self.columns.clone();
        let chosen = choose_roles(&mut columns, settings)?;
        let is_free: Vec<_> = (chosen.iter().zip(&columns))
            .map(|(flag, column)| flag.is_none() && column.role != Role::Ignored)
            .collect();
        // In a file, a stray word among numbers is reported with its line. A program's first rows
        // may have been learned already, and cannot be refused later.
        let is_strict = self.labels.is_none();
        let (mut can_be_label, mut has_constant) = (is_free.clone(), false);
        for (at, column) in columns.iter_mut().enumerate().filter(|pair| is_free[pair.0]) {
            let (profile, hint) = (self.profile(at), Hint::at(at, &column.name));
            column.role = column::role(&profile, hint, is_strict, self.is_whole);
            has_constant |=
                profile.present > 0 && profile.cells.iter().all(|cell| *cell == profile.cells[0]);
            can_be_label[at] = label::is_possible(column.role, &profile, hint);
        }
        if self.labels.is_none() && settings.label_column.is_none() {
            warnings.extend(label::choose(&mut columns, &is_free, &can_be_label));
        }
        if !self.is_whole {
            keep_subjects(&mut columns, has_constant);
        }
        keep_a_feature(&mut columns, |at| column::plain_role(&self.profile(at), is_strict));
        let label_column = columns.iter().position(|column| column.role == Role::Label);
        let labels = self.labels.clone().or_else(|| label_column.map(self.column));
        let labels = Profile::new(labels.unwrap_or_default());
        let outcome = Outcome::new(&labels, settings);
        let features = columns.iter().filter(|column| column.role.is_feature()).count();
        let has_other_features =
            columns.iter().any(|own| own.role.is_feature() && own.role != Role::Text);

        let mut doubts = Vec::new();
        for (at, column) in columns.iter_mut().enumerate() {
            if !column.role.is_read() {
                continue;
            }
            let profile = self.profile(at);
            if is_free[at] && column.role == Role::Text {
                column.is_faint = has_other_features && !text::tells_of(&profile, &outcome);
            } else if is_free[at] && matches!(column.role, Role::Number | Role::Mixed) {
                let may_count_rows = at == 0 && features > 1;
                column.role = codes::role(&profile, &column.name, &outcome, may_count_rows)
                    .unwrap_or(column.role);
            }
            let mut found = column::describe(column, &profile, is_free[at]);
            for level in column.levels.iter_mut().filter(|_| settings.normalize) {
                *level = level.nfc().collect();
            }
            if is_free[at] && column.role.is_feature() {
                found = found.or_else(|| label::copy(&profile, &labels, features));
            }
            doubts.extend(found.map(|doubt| (column.name.clone(), doubt)));
        }
        warnings.extend(grouped(&doubts));
        Ok(columns)
    }

    fn profile(&self, at: usize) -> Profile<'_> {
        Profile::new((self.column)(at))
    }
}

/// In data that is sorted by time, each shop or user comes once at the first time, and again at the
/// next. So a sample in which some column is constant cannot tell them from identifiers of rows.
fn keep_subjects(columns: &mut [Column], has_constant: bool) {
    for (at, column) in columns.iter_mut().enumerate().filter(|c| c.1.role == Role::Identifier) {
        if matches!(Hint::at(at, &column.name), Hint::Subject | Hint::None) {
            column.role = if has_constant { Role::Category } else { Role::Identifier };
            column.may_come_again = !has_constant;
        }
    }
}

/// If nothing else is left to learn from, what looked like identifiers must be the features.
fn keep_a_feature(columns: &mut [Column], plain_role: impl Fn(usize) -> Role) {
    if !columns.iter().any(|column| column.role.is_feature()) {
        let identifiers = columns.iter_mut().enumerate().filter(|c| c.1.role == Role::Identifier);
        identifiers.for_each(|(at, column)| column.role = plain_role(at));
    }
}

/// One warning for each kind of doubt, with the number of further columns that have it.
fn grouped(doubts: &[(String, Doubt)]) -> Vec<String> {
    let mut kinds: Vec<(&String, &Doubt, usize)> = Vec::new();
    for (name, doubt) in doubts {
        let is_alike =
            |other: &Doubt| std::mem::discriminant(other) == std::mem::discriminant(doubt);
        match kinds.iter_mut().find(|kind| is_alike(kind.1)) {
            Some(kind) => kind.2 += 1,
            None => kinds.push((name, doubt, 0)),
        }
    }
    let spell = |(name, doubt, more): (&String, &Doubt, usize)| match more {
        0 => format!("column {} {doubt}", quoted(name)),
        _ => format!("column {}, like {more} more, {doubt}", quoted(name)),
    };
    kinds.into_iter().map(spell).collect()
}
