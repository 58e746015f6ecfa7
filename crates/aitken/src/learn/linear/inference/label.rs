//! Which column holds the labels, and whether another column gives them away.

use hashbrown::HashMap;

use super::column::Doubt;
use super::names::Hint;
use super::profile::Profile;
use crate::model::error::quoted;
use crate::model::records::names::same_name;
use crate::model::records::schema::{Column, Role};

/// A column of one of these names has the labels, wherever it stands.
pub(crate) const LABEL_NAMES: [&str; 2] = ["label", "target"];

/// A first column of this name has them too. Elsewhere it is often a feature, as a ticket's class is.
const FIRST_NAME: &str = "class";

/// Two columns agree by more than chance if they do so over this many rows, and over this many
/// for each of their values.
const AGREEING_ROWS: usize = 20;
const ROWS_PER_VALUE: usize = 5;

/// Whether anybody could want to predict a column that has this role.
pub(super) fn is_possible(role: Role, profile: &Profile, hint: Hint) -> bool {
    match role {
        Role::Time => false,
        Role::Identifier => hint == Hint::None,
        Role::Text => 2 * profile.counts().len() <= profile.present,
        _ => true,
    }
}

/// Gives one of the free columns the labels. Returns a warning if that is neither by its name nor
/// the last of them.
pub(super) fn choose(
    columns: &mut [Column],
    is_free: &[bool],
    is_possible: &[bool],
) -> Option<String> {
    let is_index = |at: usize| Hint::at(at, &columns[at].name) == Hint::RowNumber;
    let free: Vec<_> = (0..columns.len()).filter(|&at| is_free[at] && !is_index(at)).collect();
    let possible: Vec<_> = free.iter().copied().filter(|&at| is_possible[at]).collect();
    let is_called = |at: usize, name: &str| same_name(&columns[at].name, name);
    let called = |name: &&str| free.iter().copied().find(|&at| is_called(at, name));
    let first = possible.first().copied();
    let named =
        LABEL_NAMES.iter().find_map(called).or(first.filter(|&at| is_called(at, FIRST_NAME)));
    let last = *free.last()?;
    let other = first.filter(|&at| columns[at].role == Role::Category).or(possible.last().copied());
    let label = named.or(other.filter(|_| !is_possible[last])).unwrap_or(last);
    let passed_over = columns[last].role;
    columns[label].role = Role::Label;
    (named.is_none() && label != last).then(|| {
        format!(
            "the last column, {}, has the role {passed_over}, so the labels are taken from column \
             {}: to choose, give --label",
            quoted(&columns[last].name),
            quoted(&columns[label].name)
        )
    })
}

/// Finds a column that is the label again. Beside other features, it may use other names for the classes.
pub(super) fn copy(profile: &Profile, labels: &Profile, features: usize) -> Option<Doubt> {
    if profile.cells.len() != labels.cells.len() || labels.present < AGREEING_ROWS {
        return None;
    }
    let is_varied = labels.cells.iter().any(|cell| *cell != labels.cells[0]);
    let is_renamed = || {
        let (mut forward, mut backward) = (HashMap::new(), HashMap::new());
        let mut pairs = profile.spelled(|_| true).zip(labels.spelled(|_| true));
        let agree = pairs.all(|(own, label)| {
            *forward.entry(own.clone()).or_insert(label.clone()) == label
                && *backward.entry(label).or_insert(own.clone()) == own
                && ROWS_PER_VALUE * forward.len() <= labels.present
        });
        agree && features > 1
    };
    (is_varied && (profile.cells == labels.cells || is_renamed())).then_some(Doubt::CopiesLabel)
}
