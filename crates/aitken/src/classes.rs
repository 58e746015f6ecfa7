//! The classes of a classifier: how they are discovered, and how predictions of them are printed.

use std::io::Write;

use hashbrown::HashMap;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::PredictOptions;
use crate::error::{Error, Result, on_one_line, quoted};

pub(crate) const MAX_CLASSES: usize = 4096;

/// For a CRF, or without a shuffle buffer to read ahead, learning on the way to that limit would take minutes.
/// So this many labels with no repeat among them are taken for IDs.
pub(crate) const MAX_UNREPEATED: usize = 1024;

pub(crate) fn unrepeated() -> Error {
    Error::data("1,024 labels in a row are all new, as in a column of IDs")
        .remedy("choose the labels with --label; if these are they, give --shuffle auto")
}

/// The labels, numbered as they come. Labels that are the same number, such as `1`, `+1` and
/// `1.0`, are one class, which keeps its first spelling.
#[derive(Clone, Default)]
pub(crate) struct Classes {
    names: Vec<String>,
    /// By every spelling met so far, up to a bound, and by the canonical ones.
    ids: HashMap<String, u32>,
}

/// The number that a label spells, if it is a plain decimal or has an exponent with a sign.
/// A code such as `1e5` stays text.
pub(crate) fn number(label: &str) -> Option<f64> {
    let is_code =
        label.contains(['e', 'E']) && !label.bytes().skip(1).any(|byte| b"+-".contains(&byte));
    label.parse().ok().filter(|value: &f64| !is_code && value.abs() < 9e15)
}

fn canonical(label: &str) -> String {
    number(label).map_or_else(|| label.to_owned(), |value| (value + 0.0).to_string())
}

impl Classes {
    /// A stored model's classes, unless two are the same or there are too many or none.
    pub fn restore(names: &[String]) -> Option<Self> {
        let mut classes = Self::default();
        names.iter().try_for_each(|name| classes.intern(name).map(drop)).ok()?;
        (classes.names == names && !names.is_empty()).then_some(classes)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn find(&self, label: &str) -> Option<u32> {
        self.ids.get(label).or_else(|| self.ids.get(&canonical(label))).copied()
    }

    /// The class of a label, which is added if it is new.
    pub fn intern(&mut self, label: &str) -> Result<u32> {
        if let Some(&id) = self.ids.get(label) {
            return Ok(id);
        }
        let id = self.find(label).unwrap_or(self.len() as u32);
        if id as usize == MAX_CLASSES {
            return Err(Error::data(format!("{} is class number {}", quoted(label), id + 1))
                .remedy(format!(
                    "a model holds {MAX_CLASSES} classes: check that these are the labels and not \
                     IDs, and to predict numbers give a linear model --loss squared"
                )));
        }
        if id as usize == self.len() {
            self.names.push(label.to_owned());
            self.ids.insert(canonical(label), id);
        }
        if self.ids.len() < 4 * MAX_CLASSES {
            self.ids.insert(label.to_owned(), id);
        }
        Ok(id)
    }

    /// Prints one line for a prediction. With `--probabilities`, the text has that of the label,
    /// and JSON those of all classes. Any tag of the example goes in the JSON.
    pub fn print_tagged(
        &self,
        probabilities: &[f32],
        tag: &str,
        options: PredictOptions,
        out: &mut Vec<u8>,
    ) {
        #[derive(Serialize)]
        struct Record<'a> {
            label: &'a str,
            #[serde(skip_serializing_if = "str::is_empty")]
            tag: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            probabilities: Option<Distribution<'a>>,
        }
        let best = argmax(probabilities);
        let label = &self.names[best];
        // Writing to a `Vec` cannot fail.
        if options.json {
            let all = Distribution(&self.names, probabilities);
            let record = Record { label, tag, probabilities: options.probabilities.then_some(all) };
            let _ = serde_json::to_writer(&mut *out, &record);
        } else {
            out.extend_from_slice(on_one_line(label).as_bytes());
            if options.probabilities {
                let _ = write!(out, "\t{:.6}", probabilities[best]);
            }
        }
        out.push(b'\n');
    }
}

/// What a model made of each example before it learned from it.
pub(crate) struct Forecast {
    /// The classes that it has learned from. A later one would give away its own example.
    pub known: usize,
    /// A class's number, which is −1 while none is known, or a regressor's score.
    pub answers: Vec<f32>,
}

impl Forecast {
    pub fn new(known: usize) -> Self {
        Self { known, answers: Vec::new() }
    }

    pub fn add(&mut self, scores: &[f32]) {
        self.answers.push(if self.known > 0 { argmax(&scores[..self.known]) as f32 } else { -1.0 });
    }

    /// Hands over the line of each class.
    pub fn take(&mut self, classes: &Classes, each: &mut dyn FnMut(&[u8])) {
        let mut line = Vec::new();
        for answer in self.answers.drain(..) {
            let label = if answer < 0.0 { "?" } else { &classes.names[answer as usize] };
            line.splice(.., on_one_line(label).bytes().chain([b'\n']));
            each(&line);
        }
    }
}

/// The first index of the largest value.
pub(crate) fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

/// Probabilities by label, as a JSON object.
pub(crate) struct Distribution<'a>(pub &'a [String], pub &'a [f32]);

impl Serialize for Distribution<'_> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(Some(self.0.len()))?;
        self.0.iter().zip(self.1).try_for_each(|(label, p)| map.serialize_entry(label, p))?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_number_are_one_class_and_codes_stay_apart() {
        let mut classes = Classes::default();
        let labels =
            "+1 -1.0 1 1.0 1.000e+00 -1 0 -0.0 1e0 E inf 9007199254740993 9007199254740992";
        let ids: Vec<_> = labels.split(' ').map(|label| classes.intern(label).unwrap()).collect();
        assert_eq!(ids, [0, 1, 0, 0, 0, 1, 2, 2, 3, 4, 5, 6, 7]);
        assert_eq!(classes.names()[..3], ["+1", "-1.0", "0"]);
        assert_eq!((classes.find("01.00"), classes.find("2")), (Some(0), None));
    }
}
