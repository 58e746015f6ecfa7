//! Data that another program holds, and hands over a block at a time. It is never text in a format,
//! so no name or label needs escaping.

mod records;
mod tokens;

use std::fmt;
use std::sync::Arc;

pub use records::{Cells, Records, Values};
pub use tokens::Tokens;

use super::{Opening, ShuffleBuffer};
use crate::error::{Error, Result};

/// What is told from the start of supplied data is told from at most this many examples.
pub const HEAD_EXAMPLES: usize = 256;

/// A few examples.
#[derive(Clone)]
pub enum Block {
    /// For a CRF.
    Sentences(Vec<Tokens>),
    /// For a linear model or a net.
    Records(Records),
}

impl Block {
    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Sentences(all) => all.iter().map(|tokens| tokens.sentence.bytes()).sum(),
            Self::Records(records) => records.bytes(),
        }
    }
}

type Fetch = dyn Fn(&[usize]) -> Option<Block> + Send + Sync;

/// Where blocks come from.
#[derive(Clone)]
pub struct Supply {
    /// The number of examples, unless they come as a stream.
    len: Option<usize>,
    block_len: usize,
    fetch: Arc<Fetch>,
}

impl Supply {
    /// `fetch` gives the examples with the numbers asked for, at most `block_len` of them. Without
    /// a `len` it is asked for no numbers, and gives the stream's next block.
    /// `None` ends the data.
    pub fn new(
        len: Option<usize>,
        block_len: usize,
        fetch: impl Fn(&[usize]) -> Option<Block> + Send + Sync + 'static,
    ) -> Self {
        Self { len, block_len: block_len.max(1), fetch: Arc::new(fetch) }
    }

    /// The same data, of which `see` is shown each block on its way.
    pub(crate) fn watched(&self, see: impl Fn(&Block) + Send + Sync + 'static) -> Self {
        let fetch = self.fetch.clone();
        Self::new(self.len, self.block_len, move |numbers| fetch(numbers).inspect(&see))
    }

    /// Data of the same length that gives these blocks in turn, whatever is asked for.
    pub(crate) fn replaying(&self, blocks: Vec<Block>) -> Self {
        let blocks = std::sync::Mutex::new(blocks.into_iter());
        Self::new(self.len, self.block_len, move |_| blocks.lock().ok()?.next())
    }

    pub(super) fn len(&self) -> Option<usize> {
        self.len
    }
}

impl fmt::Debug for Supply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supply").field("len", &self.len).finish_non_exhaustive()
    }
}

/// One pass over a supply. With the opening's seed, any order is as likely as any other.
pub(super) struct Pass {
    supply: Supply,
    opening: Opening,
    order: Box<dyn Iterator<Item = usize> + Send>,
}

impl Pass {
    /// `None` for an input of bytes.
    pub fn open(opening: &Opening) -> Option<Self> {
        let supply = opening.input.supply()?.clone();
        let numbers = 0..supply.len.unwrap_or(0);
        let order: Box<dyn Iterator<Item = usize> + Send> = match opening.seed {
            Some(seed) => {
                let mut urn = ShuffleBuffer::new(seed);
                numbers.for_each(|number| urn.push(number, 0));
                Box::new(std::iter::from_fn(move || urn.pop()))
            }
            None => Box::new(numbers),
        };
        Some(Self { supply, opening: opening.clone(), order })
    }

    fn next(&mut self) -> Option<Block> {
        let numbers: Vec<_> = self.order.by_ref().take(self.supply.block_len).collect();
        self.opening.count.add(numbers.len() as u64);
        match self.supply.len {
            Some(_) if numbers.is_empty() => None,
            _ => (self.supply.fetch)(&numbers),
        }
    }

    pub fn sentences(&mut self) -> Result<Option<Vec<Tokens>>> {
        match self.next() {
            Some(Block::Sentences(sentences)) => Ok(Some(sentences)),
            Some(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
            None => Ok(None),
        }
    }

    pub fn records(&mut self) -> Result<Option<Records>> {
        match self.next() {
            Some(Block::Records(records)) => Ok(Some(records)),
            Some(_) => Err(Error::usage("only a CRF reads sequences")),
            None => Ok(None),
        }
    }
}
