//! The classes of a classifier, which are discovered as their labels are seen.

use hashbrown::HashMap;

use super::error::{Error, Result, quoted};
use super::records::label_sets::{MAX_LABELS, is_set};
use super::records::numbers::{is_padded, truth};
use super::unicode::UnicodeNormalization;

/// The most classes where each feature has a weight for every class, and where it has only some.
pub(crate) const MAX_CLASSES: usize = 4096;
pub(crate) const MAX_SPARSE_CLASSES: usize = MAX_LABELS;

/// Without a shuffle buffer to read ahead, or in a CRF, reaching `MAX_CLASSES` would take minutes.
/// So a label column is assumed to hold IDs if this many labels arrive with no repeat.
pub(crate) const MAX_UNREPEATED: usize = 1024;

pub(crate) fn unrepeated() -> Error {
    Error::data("1,024 labels in a row are all new, as in a column of IDs")
        .remedy("choose the labels with --label; if these are they, give --shuffle auto")
}

/// The labels, numbered as they are seen. Labels that are the same number, such as `1`, `+1` and
/// `1.0`, are one class, which keeps its first spelling. So are `true`, `True` and `TRUE`, and
/// labels that differ only in their Unicode form.
#[derive(Clone, Default)]
pub(crate) struct Classes {
    names: Vec<String>,
    /// The class of each canonical spelling, and of each spelling seen so far, up to a limit.
    ids: HashMap<String, u32>,
    /// The number of classes that came from a stored model, and the class of each number among them.
    stored: usize,
    by_value: HashMap<u64, u32>,
}

/// The number that a label spells, if it is a plain decimal or has an exponent with a sign.
/// A code such as `1e5` stays text.
pub(crate) fn number(label: &str) -> Option<f64> {
    let is_code =
        label.contains(['e', 'E']) && !label.bytes().skip(1).any(|byte| b"+-".contains(&byte));
    label.parse().ok().filter(|value: &f64| !is_code && value.abs() < 9e15)
}

fn canonical(label: &str) -> String {
    match number(label).filter(|_| !is_padded(label)) {
        Some(value) => (value + 0.0).to_string(),
        None if truth(label).is_some() => label.to_ascii_lowercase(),
        None => label.nfc().collect(),
    }
}

impl Classes {
    /// Restores a stored model's classes. `None` if two are equal, or there are too many or none.
    pub fn restore(names: &[String], most: usize) -> Option<Self> {
        let mut classes = Self::default();
        for name in names {
            // A model of format 1 or 2 may have `true` and `True` as two classes, or the two forms
            // of an accent.
            if (truth(name).is_some() || !name.is_ascii())
                && classes.find(name).is_some()
                && !classes.names.contains(name)
            {
                classes.ids.insert(name.clone(), classes.len() as u32);
                classes.names.push(name.clone());
            }
            classes.intern_among(name, most).ok()?;
        }
        let value = |(name, id): (&String, u32)| Some(((number(name)? + 0.0).to_bits(), id));
        classes.by_value = names.iter().zip(0..).filter_map(value).collect();
        classes.stored = names.len();
        (classes.names == names && !names.is_empty()).then_some(classes)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn find(&self, label: &str) -> Option<u32> {
        // A stored model of two classes may have learned its truth values as 1 and 0.
        let is_binary =
            || self.stored == 2 && ["0", "1"].iter().all(|&own| self.ids.contains_key(own));
        let as_number = || self.ids.get(&truth(label).filter(|_| is_binary())?.to_string());
        self.ids.get(label).or_else(|| self.ids.get(&canonical(label))).or_else(as_number).copied()
    }

    /// The class that a true label is scored as. If there is no such class, that is a stored one
    /// which differs only in leading zeros, since many programs add or drop those.
    pub fn find_for_scoring(&self, label: &str) -> Option<u32> {
        self.find(label).or_else(|| self.by_value.get(&(number(label)? + 0.0).to_bits()).copied())
    }

    /// The class of a label, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, label: &str) -> Result<u32> {
        self.intern_among(label, MAX_CLASSES)
    }

    /// Like [`Self::intern`], with room for `most` classes.
    pub fn intern_among(&mut self, label: &str, most: usize) -> Result<u32> {
        if let Some(&id) = self.ids.get(label) {
            return Ok(id);
        } else if is_set(label) {
            return Err(Error::data("this row has a set of labels, and the model takes one label")
                .remedy("give each row one label, or train a model with --multi-label"));
        }
        let id = self.find(label).unwrap_or(self.len() as u32);
        if id as usize >= most {
            let more =
                if most == MAX_CLASSES { " --loss sparsemax for more classes, or" } else { "" };
            return Err(Error::data(format!("{} is class number {}", quoted(label), id + 1))
                .remedy(format!(
                    "this model holds {most} classes: check that these are the labels and not IDs; \
                     give a linear model{more} --task regression to predict numbers"
                )));
        }
        if id as usize == self.len() {
            self.names.push(label.to_owned());
            self.ids.insert(canonical(label), id);
        }
        if self.ids.len() < 4 * MAX_CLASSES.max(self.len()) {
            self.ids.insert(label.to_owned(), id);
        }
        Ok(id)
    }
}

/// The first index of the largest value.
pub(crate) fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_number_are_one_class_and_codes_stay_apart() {
        let mut classes = Classes::default();
        let labels = "+1 -1.0 1 1.0 1.000e+00 -1 0 -0.0 1e0 E inf 9007199254740993 9007199254740992 01 True TRUE";
        let ids: Vec<_> = labels.split(' ').map(|label| classes.intern(label).unwrap()).collect();
        assert_eq!(ids, [0, 1, 0, 0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 9]);
        assert_eq!(classes.names()[..3], ["+1", "-1.0", "0"]);
        assert_eq!((classes.find("01.00"), classes.find("2")), (Some(0), None));
        let stored = Classes::restore(&["True", "true"].map(str::to_owned), 2).unwrap();
        assert_eq!((stored.find("True"), stored.find("true")), (Some(0), Some(1)));
    }
}
