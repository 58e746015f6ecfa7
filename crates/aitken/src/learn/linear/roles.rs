//! The options that say how rows are read: the roles of columns, and crosses of namespaces.

use hashbrown::{HashMap, HashSet};

use super::table_crosses::{are_same, parse_sets};
use crate::model::error::{Error, Result, quoted};
use crate::model::options::{RowFormat, Settings, refuse_changes};
use crate::model::records::names::same_name;
use crate::model::records::ngrams::Ngrams;
use crate::model::records::schema::{Column, Role, Schema};

/// Whether a name is that of a part of a nested object or list.
pub(super) fn is_part(name: &str, parent: &str) -> bool {
    name.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'))
}

/// The columns that an option lists, by name, by number from 1, or as a range of numbers. The name
/// of a nested object or list stands for all its parts.
pub(crate) fn named(columns: &[Column], flag: &str, list: &str) -> Result<Vec<usize>> {
    let places: HashMap<_, _> =
        columns.iter().enumerate().rev().map(|(at, c)| (&*c.name, at)).collect();
    let by_name = |name: &str| {
        let exact = places.get(name).copied();
        exact.or_else(|| columns.iter().position(|column| same_name(&column.name, name)))
    };
    let one = |name: &str| {
        let (from, to) = name.split_once('-').unwrap_or((name, name));
        let number = |text: &str| text.parse().ok().filter(|n| (1..=columns.len()).contains(n));
        let numbered = number(from).zip(number(to)).map(|(from, to): (usize, usize)| from - 1..to);
        let found = by_name(name).map(|at| at..at + 1).or(numbered);
        let is_part = |&at: &usize| is_part(&columns[at].name, name);
        let found =
            found.map_or_else(|| (0..columns.len()).filter(is_part).collect(), Vec::from_iter);
        Some(found).filter(|places| !places.is_empty()).ok_or_else(|| {
            let names: Vec<_> = columns.iter().take(12).map(|c| quoted(&c.name)).collect();
            Error::usage(format!("{flag} {} is not a column", quoted(name))).remedy(format!(
                "give a number from 1 to {}, or a name; the first are {}",
                columns.len(),
                names.join(", ")
            ))
        })
    };
    match by_name(list) {
        Some(at) => Ok(vec![at]),
        None => list.split(',').try_fold(Vec::new(), |mut all, name| {
            all.extend(one(name.trim())?);
            Ok(all)
        }),
    }
}

/// The options that give columns a role.
pub(crate) fn role_options(settings: &Settings) -> impl Iterator<Item = (&str, &str, Role)> {
    let all = [
        ("--label", &settings.label_column, Role::Label),
        ("--weight", &settings.weight, Role::Weight),
        ("--ignore", &settings.ignore, Role::Ignored),
        ("--text", &settings.text, Role::Text),
        ("--categories", &settings.categories, Role::Category),
        ("--numbers", &settings.numbers, Role::Number),
        ("--times", &settings.times, Role::Time),
    ];
    all.into_iter().filter_map(|(flag, list, role)| Some((flag, list.as_deref()?, role)))
}

/// Gives the columns the roles that the options ask for. Returns the flag that named each.
pub(crate) fn choose_roles<'a>(
    columns: &mut [Column],
    settings: &'a Settings,
) -> Result<Vec<Option<&'a str>>> {
    let mut chosen: Vec<Option<&str>> = vec![None; columns.len()];
    for (flag, list, role) in role_options(settings) {
        let listed = named(columns, flag, list)?;
        if listed.len() > 1 && matches!(role, Role::Label | Role::Weight) {
            return Err(Error::usage(format!("{flag} takes one column")).remedy("give only one"));
        }
        for at in listed {
            if let Some(other) = chosen[at].replace(flag).filter(|&other| other != flag) {
                let name = quoted(&columns[at].name);
                return Err(Error::usage(format!(
                    "both {other} and {flag} name the column {name}"
                ))
                .remedy("give each column one role"));
            }
            columns[at].role = role;
        }
    }
    Ok(chosen)
}

/// The schema of a table of these columns.
pub(crate) fn table_schema(columns: Vec<Column>, header: bool, delimiter: u8) -> Result<Schema> {
    let has = |of: fn(Role) -> bool| columns.iter().any(|column| of(column.role));
    if !has(|role| role == Role::Label) || !has(Role::is_feature) {
        return Err(Error::usage(
            "the options leave no column for the labels or none for features",
        )
        .remedy("ignore fewer columns"));
    }
    // Two columns of one name would share their features.
    let mut seen = HashSet::new();
    let mut schema = Schema::new(if delimiter == b'\t' { RowFormat::Tsv } else { RowFormat::Csv });
    if let Some(twice) =
        columns.iter().filter(|c| c.role.is_read()).find(|c| !seen.insert(c.name.clone()))
    {
        return Err(Error::data(format!("two columns are called {}", quoted(&twice.name)))
            .at_line(1)
            .remedy(
                "rename one or --ignore it by its number; if this is no header, give --header off",
            ));
    }
    schema.dense = columns.iter().filter(|c| c.role.is_dense()).map(|c| c.name.clone()).collect();
    schema.origins = vec![0.0; schema.dense.len()];
    Ok(Schema { columns, header, delimiter, tidy_cells: true, ..schema })
}

/// Refuses the options that belong to another format.
pub(crate) fn refuse_options(schema: &Schema, settings: &Settings) -> Result<()> {
    let table_flag = role_options(settings).next().filter(|_| !schema.is_table());
    let cross =
        settings.cross.as_ref().filter(|_| schema.format != RowFormat::Vw && !schema.is_table());
    let ngrams =
        settings.ngrams.map(|_| "--ngrams").or(settings.char_ngrams.map(|_| "--char-ngrams"));
    if let Some(flag) = ngrams.filter(|_| !schema.has_text()) {
        return Err(Error::usage(format!("{flag} needs text, and the data is {schema}"))
            .remedy(format!("leave {flag} out, or name a table's columns of text with --text")));
    }
    match table_flag.map(|choice| choice.0).or(cross.map(|_| "--cross")) {
        Some("--cross") => Err(Error::usage(format!("--cross does not apply to {schema}"))
            .remedy("give a table, such as a CSV file or a data frame, or Vowpal Wabbit text")),
        Some(flag) => Err(Error::usage(format!("{flag} does not apply to {schema}"))
            .remedy(format!("leave {flag} out, or give --format"))),
        None => Ok(()),
    }
}

impl Schema {
    /// Whether `--format` may name this format for further data. Typed files are tables too.
    fn reads(&self, format: RowFormat) -> bool {
        format == self.format
            || self.is_table() && matches!(format, RowFormat::Jsonl | RowFormat::Parquet)
    }

    /// Refuses any option that would read data in another way than this.
    pub fn refuse_changes(&self, settings: &Settings) -> Result<()> {
        refuse_options(self, settings)?;
        let has_other_crosses = match settings.cross.as_deref() {
            Some(list) if self.is_table() => {
                !are_same(&parse_sets(self, list)?, &self.column_crosses.sets)
            }
            Some(list) => parse_crosses(list)? != self.crosses,
            None => false,
        };
        let ngrams = self.ngrams.unwrap_or(Ngrams::WORDS);
        let mut changes = vec![
            ("--ngrams", ngrams.with_options(settings).words != ngrams.words),
            ("--char-ngrams", ngrams.with_options(settings).characters != ngrams.characters),
            ("--multi-label", settings.multi_label && !self.multi_label),
            ("--format", settings.row_format.is_some_and(|format| !self.reads(format))),
            ("--screening", settings.screening == Some(false) && self.screen.is_some()),
            ("--cross", has_other_crosses),
        ];
        for (flag, list, role) in role_options(settings) {
            let listed = named(&self.columns, flag, list)?;
            let is_same = |own: Role| match own {
                Role::Mixed => role == Role::Number,
                Role::Identifier => role == Role::Ignored,
                own => own == role,
            };
            changes.push((flag, !listed.iter().all(|&at| is_same(self.columns[at].role))));
        }
        refuse_changes(&changes)
    }
}

/// The pairs of letters in the value of `--cross`.
pub(crate) fn parse_crosses(list: &str) -> Result<Vec<[char; 2]>> {
    let pair = |text: &str| {
        <[char; 2]>::try_from(text.chars().collect::<Vec<_>>()).map_err(|_| {
            Error::usage(format!("{} is not a cross", quoted(text)))
                .remedy("give the first letters of two namespaces, as in --cross ab,ac; : is any")
        })
    };
    list.split(',').map(pair).collect()
}
