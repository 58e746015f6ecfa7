//! The label of a row that has a set of labels.
//!
//! A set travels as one text, in which a control character precedes each label. So it passes through
//! the same cells and rows as a single label, and a list of one label is still known as a list.

/// ASCII's unit separator.
pub const SET_MARK: char = '\u{1f}';

/// ASCII's record separator. A set made from a row of an indicator matrix starts with a member that is
/// no label, but this mark and the width of the matrix.
pub const WIDTH_MARK: char = '\u{1e}';

/// The most labels that sets can be made of.
pub(crate) const MAX_LABELS: usize = 1 << 20;

pub(crate) fn is_set(label: &str) -> bool {
    label.starts_with(SET_MARK)
}

/// The labels of a set, or a single label itself.
pub(crate) fn members(label: &str) -> impl Iterator<Item = &str> {
    let count = if is_set(label) { usize::MAX } else { 1 };
    let is_width = move |member: &str| count > 1 && member.starts_with(WIDTH_MARK);
    label.splitn(count, SET_MARK).filter(move |member| !member.is_empty() && !is_width(member))
}

/// The set of these labels, without the blanks around each.
pub(crate) fn set_of<T: AsRef<str>>(labels: impl IntoIterator<Item = T>) -> String {
    let mut set = String::new();
    for label in labels {
        set.push(SET_MARK);
        set.push_str(label.as_ref().trim_ascii());
    }
    set.extend(set.is_empty().then_some(SET_MARK));
    set
}

/// The set in a cell: labels with commas between them, or a list as Python, NumPy or JSON prints it.
pub(crate) fn set_in_cell(cell: &str) -> String {
    let list = cell.trim_ascii().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    set_of(list.and_then(list_items).unwrap_or_else(|| cell.split(',').collect()))
}

/// The items between a list's brackets, without their quotes. `None` if this is no list after all.
fn list_items(mut rest: &str) -> Option<Vec<&str>> {
    // NumPy puts only blanks between numbers.
    let has_numbers = rest.chars().all(|own| own.is_ascii_digit() || " \n.,-".contains(own));
    let ends_item = |own: char| own == ',' || has_numbers && own.is_ascii_whitespace();
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start_matches([',', ' ', '\n']);
        let item;
        (item, rest) = match rest.chars().next() {
            None => return Some(items),
            Some(quote @ ('\'' | '"')) => rest[1..].split_once(quote)?,
            Some(_) => Some(rest.split_once(ends_item).unwrap_or((rest, "")))
                .filter(|(item, _)| !item.contains(['[', ']']))?,
        };
        items.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_may_hold_a_printed_list() {
        for (cell, labels) in [
            ("['a, b', \"it's\"]", &["a, b", "it's"][..]),
            ("['a' 'z']", &["a", "z"]),
            ("[1 20]", &["1", "20"]),
            ("[New York, 2]", &["New York", "2"]),
            ("[a],[b]", &["[a]", "[b]"]),
            ("[]", &[]),
        ] {
            assert_eq!(Vec::from_iter(members(&set_in_cell(cell))), labels);
        }
    }
}
