//! The order in which people expect labels: 1, 2, 10, and `week2` before `week10`.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::Confusion;
use crate::model::classes::number;

/// The runs of digits and of other bytes in a label. A longer number is a larger one.
fn runs(label: &str) -> impl Iterator<Item = (bool, usize, &[u8])> {
    label.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
        let zeros = run.iter().take_while(|&&byte| byte == b'0').count();
        let is_number = run[0].is_ascii_digit();
        (!is_number, if is_number { run.len() - zeros } else { 0 }, &run[zeros..])
    })
}

/// Numbers come first, by their values.
pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let order = match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => runs(a).cmp(runs(b)),
    };
    order.then_with(|| a.cmp(b))
}

pub(super) fn entries<T>(map: &BTreeMap<String, T>) -> impl Iterator<Item = (&str, &T)> {
    let mut entries: Vec<_> = map.iter().map(|(label, value)| (label.as_str(), value)).collect();
    entries.sort_by(|a, b| compare(a.0, b.0));
    entries.into_iter()
}

pub(super) fn serialize<S: Serializer>(
    map: &BTreeMap<String, impl Serialize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries(map))
}

pub(super) fn serialize_confusion<S: Serializer>(
    confusion: &Confusion,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Counts<'a>(#[serde(serialize_with = "serialize")] &'a BTreeMap<String, u64>);
    serializer.collect_map(entries(confusion).map(|(label, counts)| (label, Counts(counts))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_by_value_also_within_words() {
        let expected =
            ["-10", "-1", "0.25", "0.5", "+1", "2", "10", "B-X", "O", "w02", "w3", "w10"];
        let mut labels = expected;
        labels.sort_unstable();
        labels.sort_by(|a, b| compare(a, b));
        assert_eq!(labels, expected);
    }
}
