//! From the paths on the command line to the library's inputs.

use std::path::{Path, PathBuf};

use aitken::Input;
use clap::Args;

use crate::Failure;
use crate::show::counted;

/// How the text of the data is written, where that cannot be told.
#[derive(Args)]
pub struct Spelling {
    /// Encoding of the data, such as shift_jis [default: that of a byte-order mark, or UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// What marks the decimals in a table [default: as its cells show]
    #[arg(long, value_name = "MARK", value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// What comes first in a date such as 01/02/2024 [default: as the table's cells show]
    #[arg(long, value_name = "ORDER", value_parser = ["day-first", "month-first"])]
    dates: Option<String>,
}

impl Spelling {
    /// The inputs, each with its file of labels if any are given.
    pub fn inputs(&self, paths: &[PathBuf], labels: &[PathBuf]) -> Result<Vec<Input>, Failure> {
        let spell = |mut input: Input| {
            if let Some(mark) = &self.decimal {
                input = input.with_decimal_commas(mark == "comma");
            }
            if let Some(order) = &self.dates {
                input = input.with_day_first(order == "day-first");
            }
            Ok(self.encoding.iter().try_fold(input, |input, name| input.with_encoding(name))?)
        };
        labelled(paths, labels)?.into_iter().map(spell).collect()
    }
}

fn input(path: &Path) -> Input {
    if path == Path::new("-") { Input::stdin() } else { Input::file(path) }
}

fn labelled(paths: &[PathBuf], labels: &[PathBuf]) -> Result<Vec<Input>, Failure> {
    if labels.is_empty() {
        return Ok(paths.iter().map(|path| input(path)).collect());
    }
    let arrays = paths.iter().filter(|path| !path.is_dir()).count();
    if labels.len() != arrays && labels.len() != paths.len() {
        return Err(Failure::Usage(format!(
            "--labels is given {} for {}\nhelp: give --labels once for each array, in the same order",
            counted(labels.len() as u64, "times"),
            counted(arrays as u64, "arrays")
        )));
    }
    let (every, mut labels) = (labels.len() == paths.len(), labels.iter());
    let pair = |path: &PathBuf| match (every || !path.is_dir()).then(|| labels.next()).flatten() {
        Some(labels) => input(path).with_labels(input(labels)),
        None => input(path),
    };
    Ok(paths.iter().map(pair).collect())
}
