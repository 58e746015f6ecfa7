//! What the Python package and the benchmarks need, and nobody else should use: any release may change it.

mod blocks;
mod explanations;
mod mismatch;
mod session;

use std::path::{Path, PathBuf};

pub use blocks::{Blocks, answers};
pub use explanations::explanations;
pub use mismatch::{mismatch_sample, mismatch_warnings, unknown_labels};
pub use session::Session;

use crate::io::breaks::{self, Breaks};
use crate::io::input::{Input, check_inputs};
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::io::parcel::{Parcel, Reader};
use crate::io::parts;
use crate::io::pipeline::in_order;
use crate::io::rows::chunk::Chunk;
use crate::io::rows::parquet::reader::count_rows;
use crate::io::rows::reader::RowReader;
use crate::io::seekable::is_parquet_file;
use crate::io::sentences::file::Gold;
use crate::io::sentences::reader::SentenceReader;
use crate::learn::small_data::passes_for_examples;
use crate::model::any::Model;
use crate::model::classes::{Classes, MAX_SPARSE_CLASSES};
use crate::model::error::{Error, Result, quoted};
use crate::model::file;
use crate::model::kind::Kind;
use crate::model::options::{Method, RowFormat, Settings, Stop};
use crate::model::params::ON_REFUSED_MEMORY;
use crate::run::source::count_examples;

#[cfg(feature = "parquet")]
pub use crate::io::arrow::table::ArrowTable;
pub use crate::io::nested::{ListWidths, list_widths};
pub use crate::learn::journal::RestorePoint;
pub use crate::learn::merge::{merge_trusted, options_for_merging};
pub use crate::model::crf::decoder::{Decoded, Wanted};
pub use crate::model::evaluator::Evaluator;
pub use crate::model::exchange::crfsuite::{Contents, Weight};
pub use crate::model::records::block::{Block, Cells, Fields, LONE, Records, Values};
pub use crate::model::records::label_sets::{SET_MARK, WIDTH_MARK};
pub use crate::model::records::tokens::Tokens;
pub use crate::model::view::{AnswerKind, Scratch, View};

/// Fails once a stop has been requested.
pub fn check_stop(stop: &Stop) -> Result<()> {
    stop.check()
}

/// Has `report` called before the process aborts because a table of weights gets no memory.
pub fn on_refused_memory(report: fn()) {
    ON_REFUSED_MEMORY.get_or_init(|| report);
}

/// The passes that a CRF makes over so many sentences, however many tokens they have.
pub fn crf_passes(sentences: usize) -> u32 {
    passes_for_examples(Kind::Crf, Method::Psa, sentences)
}

/// An error in data that the caller has found.
pub fn data_error(cause: String, remedy: &str) -> Error {
    Error::data(cause).remedy(remedy)
}

/// The blocks of a file from one share of them to another. The shares of a file have no example
/// in common, and each is spread over all of it.
pub fn share(input: Input, from: f64, to: f64) -> Input {
    input.share([from, to])
}

/// JSON lines in memory, whose errors name a row and not a line.
pub fn records(name: &str, lines: &[u8]) -> Input {
    let mut input = Input::memory(name, lines);
    input.class_names = Some(Default::default());
    input
}

/// An input whose reading ends once a stop is requested, even while it waits for a named pipe.
pub fn stop_on(input: Input, stop: &Stop) -> Input {
    input.stop_on(stop)
}

/// The paths of the Parquet files in a folder, or `None` for any other input.
pub fn list_parts(input: &Input) -> Result<Option<Vec<PathBuf>>> {
    input.folder().map(|folder| parts::list(input, folder)).transpose()
}

/// One of the files that [`list_parts`] has found in a folder, with the columns that its path gives.
pub fn part(input: &Input, folder: &Path, path: &Path) -> Input {
    parts::part(input, folder, path)
}

/// Whether a file can be read in shares.
pub fn is_divisible(input: &Input) -> Result<bool> {
    check_inputs([input]).and_then(|()| input.is_divisible())
}

/// Whether a file may hold no example, as an empty partition does: it is Parquet with no rows, or
/// text with no more than the one line of a header.
pub fn may_be_empty(input: &Input) -> Result<bool> {
    if is_parquet_file(input) {
        return count_rows(input).map(|rows| rows == 0).map_err(|error| error.in_file(input));
    } else if input.size().is_none() {
        return Ok(false);
    }
    let opening = Opening::of(input);
    let mut lines = Lines::new(opening.bytes()?, &opening);
    let start = lines.peek(RowReader::HEAD_BYTES).map_err(|error| error.in_file(input))?;
    let is_whole = start.len() < RowReader::HEAD_BYTES;
    Ok(is_whole && breaks::records(start, Breaks::Lines).nth(1).is_none())
}

/// Opens a model, and keeps the bytes of its file.
pub fn open(path: &Path) -> Result<(Model, Vec<u8>)> {
    file::open(path, |bytes| Ok((Model::from_bytes(bytes)?, bytes.to_vec()))).map(|opened| opened.0)
}

/// A model, ready to score.
pub fn view(model: &Model) -> View<'_> {
    model.view()
}

/// Refuses different labels that a model would take for one class, and too many.
pub fn check_classes(labels: &[String]) -> Result<()> {
    let mut classes = Classes::default();
    for label in labels {
        let (known, class) =
            (classes.len(), classes.intern_among(label, MAX_SPARSE_CLASSES)? as usize);
        // The two Unicode forms of an accent look alike, so nobody means them as two classes.
        if let Some(same) = classes.names()[..known].get(class).filter(|_| label.is_ascii()) {
            let (first, second) = (quoted(same), quoted(label));
            return Err(Error::data(format!("the labels {first} and {second} spell one number"))
                .remedy("spell them alike if they are one class, and else add a letter to each"));
        }
    }
    Ok(())
}

/// For a linear model of a matrix whose first column has this LIBSVM index: each column's weights
/// for all outputs, and each output's constant.
pub fn coefficients(model: &Model, first_index: u64) -> Option<[Vec<f64>; 2]> {
    model.as_linear()?.coefficients(first_index)
}

/// Describes a weight that [`coefficients`] leaves out because it belongs to a sentinel, if any.
pub fn sentinel_weight(model: &Model) -> Option<String> {
    model.as_linear()?.describe_sentinel()
}

/// How a linear model reads rows.
pub struct Reading {
    /// The names of a table's columns of features.
    pub columns: Option<Vec<String>>,
    /// The columns of an array.
    pub width: Option<usize>,
    /// Whether a matrix's first column is the LIBSVM index 0.
    pub zero_based: bool,
    /// Whether a row is one text, with no columns.
    pub is_plain_text: bool,
    /// If it has learned sets of labels from indicators, how many a row has, and else 0.
    pub indicators: usize,
}

/// How the model reads rows, if it is linear.
pub fn reading(model: &Model) -> Option<Reading> {
    let linear = model.as_linear()?;
    let schema = &linear.schema;
    Some(Reading {
        columns: schema.input_columns(),
        width: (schema.format == RowFormat::Array).then(|| schema.width()),
        zero_based: linear.first_index() == 0,
        is_plain_text: schema.format == RowFormat::Fasttext,
        indicators: schema.indicators,
    })
}

/// Parses training data with no learning, which the benchmarks time as the limit of training.
/// Returns the number of its sentences, or else of its rows.
pub fn read_alone(input: &Input, sentences: bool, threads: usize) -> Result<usize> {
    let (settings, inputs) = (Settings::default(), std::slice::from_ref(input));
    check_inputs(inputs)?;
    let (normalize, seed) = (settings.normalize, settings.shuffle_seed());
    if sentences {
        let layout = SentenceReader::sample(input, &settings, false, &mut Vec::new())?.layout;
        return count_examples(
            SentenceReader::new(inputs, layout, Gold::Required, normalize, seed),
            usize::MAX,
        );
    }
    let schema = RowReader::sample(inputs, &settings, &mut Vec::new())?.schema;
    let (mut reader, mut count) = (RowReader::new(inputs, &schema, true, normalize, seed), 0);
    in_order(
        threads,
        move |chunk| Reader::read(&mut reader, chunk),
        || Chunk::parse,
        |chunk| {
            count += chunk.rows.leading_good();
            chunk.check_read()
        },
    )?;
    Ok(count)
}
