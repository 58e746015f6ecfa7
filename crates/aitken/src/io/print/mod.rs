//! Prints answers as `aitken predict` does: as text, or as lines of JSON.

pub(crate) mod rows;
pub(crate) mod sentences;

use serde::Serialize;
use serde::ser::SerializeMap;

use crate::model::error::Error;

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
    /// Print `?`, or in JSON an object with `error`, for a malformed record, and go on.
    pub skip_bad_lines: bool,
}

/// Prints the line that stands for a malformed record. `error` is called only for JSON.
pub(crate) fn print_error(
    error: impl FnOnce() -> Error,
    options: PredictOptions,
    out: &mut Vec<u8>,
) {
    let line = match options.json {
        true => serde_json::json!({ "error": error().on_one_line() }).to_string(),
        false => "?".to_owned(),
    };
    out.extend_from_slice(line.as_bytes());
    out.push(b'\n');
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
