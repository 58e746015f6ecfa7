//! The roles of a table's columns, as the summary and `inspect` show them.

use aitken::ColumnRole;

use crate::show::safe;

/// Each role, with the flag that gives a column that role or settles it.
const ROLES: [(&str, &str); 9] = [
    ("label", "--label, --task"),
    ("weight", "--weight"),
    ("number", "--numbers"),
    ("category", "--categories"),
    ("number and category", "--numbers or --categories for one"),
    ("text", "--text"),
    ("time", "--times"),
    ("identifier", "left out; --numbers or --categories to keep"),
    ("ignored", "--ignore"),
];

/// The summary names at most this many columns of each role.
pub const SUMMARY_NAMES: usize = 8;

/// A line for each role that some column has, with up to `most` names.
pub fn lines(columns: &[ColumnRole], most: usize) -> impl Iterator<Item = String> {
    ROLES.into_iter().filter_map(move |(role, flag)| {
        let all: Vec<_> = columns.iter().filter(|column| column.role == role).collect();
        let spell = |column: &&ColumnRole| match column.name.as_str() {
            "" => "the one with no name".to_owned(),
            name => safe(name),
        };
        let mut names = all.iter().take(most).map(spell).collect::<Vec<_>>().join(", ");
        if all.len() > most {
            names += &format!(" and {} more", all.len() - most);
        }
        (!all.is_empty()).then(|| format!("  {role}: {names} ({flag})"))
    })
}
