//! Prints answers as `aitken predict` does: as text, or as lines of JSON.

pub(crate) mod rows;
pub(crate) mod sentences;

use serde::Serialize;
use serde::ser::SerializeMap;

/// What [`Model::predict`](crate::Model::predict) works out, and how it prints it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PredictOptions {
    /// Give each label's probability.
    pub probabilities: bool,
    /// For a CRF, list this many of the likeliest label sequences; 0 for no list.
    pub nbest: usize,
    /// For a CRF: the label column holds known labels, and `?` elsewhere.
    pub given: bool,
    /// Print one JSON object for each example.
    pub json: bool,
    /// Threads to use; 0 is one for each core.
    pub threads: usize,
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
