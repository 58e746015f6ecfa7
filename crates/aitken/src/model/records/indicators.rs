//! Sets of labels that come as a 0 or a 1 for each label. A label is then named by its position, from 0.

use super::label_sets::{MAX_LABELS, SET_MARK, WIDTH_MARK, members, set_of};
use super::numbers::{exact, truth};
use crate::model::error::{Error, Result};

/// The number of indicators that a set of positions says it was made from.
fn declared_width(set: &str) -> Option<usize> {
    set.strip_prefix(SET_MARK)?.strip_prefix(WIDTH_MARK)?.split(SET_MARK).next()?.parse().ok()
}

/// The members of a set as indicators, if they all are.
fn indicators(set: &str) -> Option<Vec<bool>> {
    let indicator = |member: &str| match exact(member.as_bytes()).or(truth(member))? {
        0.0 => Some(false),
        1.0 => Some(true),
        _ => None,
    };
    members(set).map(indicator).collect()
}

/// The number of indicators in each of the first sets, or 0 if these hold names. Only a table has lists.
pub(crate) fn count_indicators(sets: &[&str], is_table: bool) -> usize {
    let of_lists = || {
        let lists: Option<Vec<_>> = sets.iter().map(|set| indicators(set)).collect();
        let lists = Vec::from_iter(lists?.into_iter().filter(|list| !list.is_empty()));
        let longest = lists.iter().map(Vec::len).max()?;
        // The labels 0 and 1 give lists of at most two, and of varying length.
        (longest > 2 || longest == 2 && lists.iter().all(|list| list.len() == 2))
            .then_some(lists[0].len())
    };
    let declared = sets.first().and_then(|set| declared_width(set));
    let width = declared.or_else(|| is_table.then(of_lists).flatten());
    width.filter(|&width| width <= MAX_LABELS).unwrap_or(0)
}

/// The positions of the ones among `width` indicators. An empty set, or one of positions, stays as it is.
pub(crate) fn positions(set: &str, width: usize) -> Result<String> {
    if declared_width(set).is_some() || members(set).next().is_none() {
        return Ok(set.to_owned());
    }
    let list = indicators(set).filter(|list| list.len() == width).ok_or_else(|| {
        Error::data(format!("the labels are not {width} indicators, as in the first training row"))
            .remedy(format!("give each row a list of {width} zeros and ones"))
    })?;
    Ok(set_of((0..width).filter(|&at| list[at]).map(|at| at.to_string())))
}
