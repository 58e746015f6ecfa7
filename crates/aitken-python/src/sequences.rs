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

    /// The numbers of the sequences in a list whose weight is not 0, if only some are.
    pub fn weighted(&self) -> PyResult<Option<Vec<usize>>> {
        let (count, mut numbers) = (self.len()?.unwrap_or(0), Vec::new());
        for number in 0..count {
            if self.examples.get_item(number)?.get_item(2)?.extract::<f32>()? != 0.0 {
                numbers.push(number);
            }
        }
        Ok((1..count).contains(&numbers.len()).then_some(numbers))
    }

    /// Hands `take` the sequences in blocks, in the `order` of their numbers if there is one.
    /// `rules` are those of the model, where it has any yet.
    pub fn for_each_block(
        &self,
        rules: Rules,
        order: Option<Vec<usize>>,
        mut take: impl FnMut(Block) -> PyResult<()>,
    ) -> PyResult<()> {
        let rules = if self.crfsuite { Rules::Crfsuite } else { rules };
        let examples: Box<dyn Iterator<Item = _>> = match order {
            Some(order) => {
                Box::new(order.into_iter().map(|number| (number, self.examples.get_item(number))))
            }
            None => Box::new(self.examples.try_iter()?.enumerate()),
        };
        let (mut scratch, mut sentences) = (Tokens::default(), Vec::new());
        for (number, example) in examples {
            let (x, y, weight): (Bound<PyAny>, Bound<PyAny>, f32) = example?.extract()?;
            scratch.reset(number, weight);
            let about_labels = |error| about(x.py(), format_args!("y[{number}]"), error);
            let y = items::as_list(&y).map_err(about_labels)?;
            if let Err(error) = items::convert(&x, Some(&y), rules, &mut scratch) {
                items::check_labels(&y, rules).map_err(about_labels)?;
                return Err(about(x.py(), format_args!("X[{number}]"), error));
            }
            // A clone takes just the memory that it needs, in one step.
            sentences.push(scratch.clone());
            if sentences.len() == BLOCK_SENTENCES {
                take(Block::Sentences(std::mem::take(&mut sentences)))?;
            }
        }
        if sentences.is_empty() { Ok(()) } else { take(Block::Sentences(sentences)) }
    }
}
