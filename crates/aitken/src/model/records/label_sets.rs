//! The label of a row that has a set of labels.
//!
//! A set travels as one text, in which a control character precedes each label. So it passes through
//! the same cells and rows as a single label, and a list of one label is still known as a list.

/// ASCII's unit separator.
pub const SET_MARK: char = '\u{1f}';

pub(crate) fn is_set(label: &str) -> bool {
    label.starts_with(SET_MARK)
}

/// The labels of a set, or a single label itself.
pub(crate) fn members(label: &str) -> impl Iterator<Item = &str> {
    let count = if is_set(label) { usize::MAX } else { 1 };
    label.splitn(count, SET_MARK).filter(|member| !member.is_empty())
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
