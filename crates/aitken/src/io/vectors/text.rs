//! The text format of word2vec, GloVe and fastText: on each line, a word and its numbers. All but
//! GloVe's files start with a line that counts the words and the dimensions.

use std::ops::ControlFlow;

use crate::io::input::Input;
use crate::io::side_file::for_each_line;
use crate::learn::vectors::{MAX_WORDS, VectorsBuilder, no_vectors};
use crate::model::error::{Error, ErrorKind, Result, counted, quoted};
use crate::model::resources::Vectors;

const AS_TEXT: &str = "vectors must be text: give fastText's .vec file, or convert a binary file with \
                       gensim's save_word2vec_format; for a transformer, give its folder";

/// The words count as being in alphabetical order if this share of them follow their predecessor.
/// Collations differ, and a list by frequency has about half.
const SORTED_SHARE: f64 = 0.9;

/// That share is taken among the first words, since rare words of equal counts may well be sorted.
const ORDER_WORDS: usize = 2000;

struct Reader {
    builder: VectorsBuilder,
    vector: Vec<f32>,
    /// The last word, the number of words, and how many of the first have followed their predecessor.
    previous: String,
    words: usize,
    ascending: usize,
    /// How many more lines the header has announced.
    lines_due: u64,
}

/// Only ASCII blanks separate, since a word may be a no-break space.
fn fields(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    line.split_ascii_whitespace()
}

/// The numbers of words and of dimensions, if this first line is a header.
fn header(line: &str) -> Option<(u64, usize)> {
    let [words, dimensions] = Vec::from_iter(fields(line).take(3))[..] else { return None };
    words.parse().ok().zip(dimensions.parse().ok())
}

fn number(field: &str) -> Option<f32> {
    fast_float2::parse(field).ok().filter(|value: &f32| value.is_finite())
}

impl Reader {
    fn new(dimensions: usize, lines_due: u64) -> Result<Self> {
        let (builder, vector) = (VectorsBuilder::new(dimensions, false)?, vec![0.0; dimensions]);
        Ok(Self { builder, vector, previous: String::new(), words: 0, ascending: 0, lines_due })
    }

    fn take(&mut self, line: &str) -> Result<ControlFlow<()>> {
        if self.builder.is_full() {
            return self.check_order().map(ControlFlow::Break);
        }
        self.lines_due = self.lines_due.saturating_sub(1);
        let dimensions = self.vector.len();
        let miscounted = || {
            let found = counted(fields(line).count() - 1, "number");
            Error::data(format!("this word has {found}, and the vectors have {dimensions}"))
                .remedy("fix the line; if it is the last, the file may have been cut short")
        };
        let mut rest = fields(line);
        for value in self.vector.iter_mut().rev() {
            let field = rest.next_back().ok_or_else(miscounted)?;
            *value = number(field).ok_or_else(|| match rest.next() {
                None => miscounted(),
                Some(_) => Error::data(format!("{} is not a finite number", quoted(field)))
                    .remedy("give a word and its numbers on each line, with blanks between them"),
            })?;
        }
        match (rest.next(), rest.next_back()) {
            (Some(word), None) => {
                self.words += 1;
                if self.words <= ORDER_WORDS {
                    self.ascending += usize::from(*word > *self.previous);
                    word.clone_into(&mut self.previous);
                }
                self.builder.add(word, &self.vector)?;
            }
            // Some of GloVe's entries are several words, or a blank. No token would match them.
            (Some(_), Some(last)) if number(last).is_none() => {}
            (None, _) if line.starts_with(' ') => {}
            _ => return Err(miscounted()),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Refuses a file that ends before the words of its header, unless a model would drop the rest.
    fn finish(self) -> Result<Vectors> {
        if self.lines_due > 0 && self.words > 0 && !self.builder.is_full() {
            let missing = counted(self.lines_due as usize, "word");
            let cause =
                format!("the file is cut short: it lacks {missing} that its first line counts");
            return Err(Error::data(cause).remedy(
                "copy or download it again; if you have shortened it, remove its first line",
            ));
        }
        self.builder.finish()
    }

    /// Refuses to cut off a list whose first words are not its commonest.
    fn check_order(&self) -> Result<()> {
        if (self.ascending as f64) < SORTED_SHARE * ORDER_WORDS as f64 {
            return Ok(());
        }
        Err(Error::data(format!(
            "a model keeps the first {MAX_WORDS} words, and these are in alphabetical order"
        ))
        .remedy("put the commonest words first, or keep only those that your texts may have"))
    }
}

pub(super) fn read(input: &Input) -> Result<Vectors> {
    let mut reader: Option<Reader> = None;
    let read = for_each_line(input, |line| match (&mut reader, header(line)) {
        (Some(reader), _) => reader.take(line),
        (None, Some((words, dimensions))) => {
            reader = Some(Reader::new(dimensions, words)?);
            Ok(ControlFlow::Continue(()))
        }
        (None, None) => reader.insert(Reader::new(fields(line).count() - 1, 0)?).take(line),
    });
    let name = input.to_string();
    let is_binary = [".bin", ".bin.gz", ".safetensors", ".kv", ".model", ".ftz", ".npy"];
    let is_binary = is_binary.iter().any(|ending| name.ends_with(ending));
    read.map_err(|error| match error.kind() {
        ErrorKind::Data if is_binary => Error::data("this is a binary file").remedy(AS_TEXT),
        _ => error,
    })?;
    reader.ok_or_else(no_vectors)?.finish()
}
