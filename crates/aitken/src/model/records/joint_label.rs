//! The one label that a CRF learns for several columns, such as `NOUN+Case=Nom`.
//!
//! A `+` or a backslash within a part has a backslash before it.

const MARK: char = '+';
const ESCAPE: char = '\\';

/// What is printed for a label that is not known.
pub(crate) const UNKNOWN: &str = "?";

/// Overwrites `out` with the joint label of these parts.
#[cfg(feature = "io")]
pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a str>, out: &mut String) {
    out.clear();
    for (index, part) in parts.enumerate() {
        out.extend((index > 0).then_some(MARK));
        for c in part.chars() {
            out.extend(matches!(c, MARK | ESCAPE).then_some(ESCAPE));
            out.push(c);
        }
    }
}

/// The `count` parts of a label. The label of a single column is its own part. A program may pass
/// any label in memory, so the last part takes what is left over, and missing parts are unknown.
pub(crate) fn split(label: &str, count: usize) -> Vec<String> {
    if count == 1 {
        return vec![label.to_owned()];
    }
    let (mut parts, mut part, mut rest) = (Vec::new(), String::new(), label.chars());
    while let Some(c) = rest.next() {
        match c {
            MARK if parts.len() + 1 < count => parts.push(std::mem::take(&mut part)),
            ESCAPE => part.push(rest.next().unwrap_or(ESCAPE)),
            _ => part.push(c),
        }
    }
    parts.push(part);
    parts.resize(count, UNKNOWN.to_owned());
    parts
}

/// For each of `count` columns, the values that these labels have in it, in ascending order.
pub(crate) fn values_by_column(labels: &[String], count: usize) -> Vec<Vec<String>> {
    let mut columns = vec![Vec::new(); count];
    for label in labels {
        columns.iter_mut().zip(split(label, count)).for_each(|(values, part)| values.push(part));
    }
    for values in &mut columns {
        values.sort_unstable();
        values.dedup();
    }
    columns
}

#[cfg(all(test, feature = "io"))]
mod tests {
    use super::*;

    #[test]
    fn any_parts_come_back() {
        let (cells, mut label) = (["", "+", "\\", "a+b", "\\+", "é\\", "A=1|B=2"], String::new());
        for first in cells {
            for second in cells {
                join([first, second, first].into_iter(), &mut label);
                assert_eq!(split(&label, 3), [first, second, first], "{label}");
            }
        }
    }
}
