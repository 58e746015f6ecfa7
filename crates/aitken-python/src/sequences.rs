//! Labelled sequences from Python, a block at a time.

use aitken::binding::{Block, Tokens};
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::errors::about;
use crate::items::{self, Rules};

/// A block of usual sentences fits a core's cache.
pub const BLOCK_SENTENCES: usize = 32;

/// `aitken._data.Sequences`.
#[derive(FromPyObject)]
pub struct Sequences<'py> {
    /// Triples of tokens, labels and a weight: a list, or an iterator that is read once.
    examples: Bound<'py, PyAny>,
    crfsuite: bool,
}

impl Sequences<'_> {
    pub fn len(&self) -> PyResult<Option<usize>> {
        (!self.examples.is_instance_of::<PyIterator>()).then(|| self.examples.len()).transpose()
    }

    /// What gives the blocks. `rules` are those of the model, where it has any yet.
    pub fn reader(&self, rules: Rules) -> impl FnMut(&[usize]) -> PyResult<Option<Block>> {
        let rules = if self.crfsuite { Rules::Crfsuite } else { rules };
        let (mut stream, mut next) = (self.examples.cast::<PyIterator>().ok().cloned(), 0);
        let mut scratch = Tokens::default();
        move |numbers| {
            let mut sentences = Vec::with_capacity(BLOCK_SENTENCES);
            let mut add = |number: usize, example: PyResult<Bound<PyAny>>| {
                let (x, y, weight): (Bound<PyAny>, Bound<PyAny>, f32) = example?.extract()?;
                scratch.reset(number, weight);
                let converted = items::convert(&x, Some(&y), rules, &mut scratch);
                converted.map_err(|error| about(x.py(), format_args!("X[{number}]"), error))?;
                // A clone takes just the memory that it needs, in one step.
                sentences.push(scratch.clone());
                PyResult::Ok(())
            };
            for &number in numbers {
                add(number, self.examples.get_item(number))?;
            }
            for example in stream.iter_mut().flatten().take(BLOCK_SENTENCES) {
                add(next, example)?;
                next += 1;
            }
            Ok((!sentences.is_empty()).then_some(Block::Sentences(sentences)))
        }
    }
}
