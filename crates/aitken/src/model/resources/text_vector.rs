//! The vector of a text, which is the sum of its words' vectors at a fixed length.

use std::sync::LazyLock;

use super::vectors::{MAX_STORED_DIMENSIONS, Vectors, set_length};

/// How the name of a dimension starts, after its column's prefix. No n-gram has a blank in brackets.
const DIMENSION_MARK: &str = "[vector ";

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    (1..=MAX_STORED_DIMENSIONS).map(|number| format!("{DIMENSION_MARK}{number}]")).collect()
});

/// The name of a dimension's feature, without its column's prefix.
pub(crate) fn dimension_name(dimension: usize) -> &'static [u8] {
    NAMES[dimension].as_bytes()
}

/// Whether a feature of a linear model is a dimension of a text's vector.
pub(crate) fn is_dimension(name: &[u8]) -> bool {
    name.ends_with(b"]") && memchr::memmem::find(name, DIMENSION_MARK.as_bytes()).is_some()
}

/// Its memory is reused from one text to the next.
#[derive(Default)]
pub(crate) struct TextVector {
    /// Empty if no word has a vector.
    pub values: Vec<f32>,
    pieces: Vec<u32>,
}

impl TextVector {
    /// Returns the factor by which the sum of the words' vectors has been multiplied.
    pub fn fill<'a>(
        &mut self,
        vectors: &Vectors,
        words: impl Iterator<Item = &'a str>,
        length: f32,
    ) -> f32 {
        self.values.clear();
        self.values.resize(vectors.dimensions(), 0.0);
        for word in words {
            vectors.add(word, &mut self.values, &mut self.pieces);
        }
        let factor = set_length(&mut self.values, length);
        if factor == 0.0 {
            self.values.clear();
        }
        factor
    }
}
