//! The columns that `predict --keep` copies from its inputs to its answers.

use std::sync::OnceLock;

use crate::learn::linear::roles::named;
use crate::model::error::{Error, Result, quoted};
use crate::model::records::names::same_name;
use crate::model::records::schema::{Column, Role};

/// The first input decides which columns the user's list stands for. Later inputs must have columns
/// of the same names, in any order.
#[derive(Debug)]
pub(crate) struct KeptColumns {
    list: String,
    /// The place and the name of each kept column in the first input.
    chosen: OnceLock<Vec<(usize, String)>>,
}

impl KeptColumns {
    pub fn new(list: &str) -> Self {
        Self { list: list.to_owned(), chosen: OnceLock::new() }
    }

    /// The names of the kept columns. Until an input has shown its columns, they are as listed.
    pub fn names(&self) -> Vec<&str> {
        match self.chosen.get() {
            Some(chosen) => chosen.iter().map(|(_, name)| name.as_str()).collect(),
            None => self.list.split(',').map(str::trim).collect(),
        }
    }

    /// The places of the kept columns among those of an input.
    pub fn places(&self, names: &[String]) -> Result<Vec<usize>> {
        let Some(chosen) = self.chosen.get() else {
            let columns: Vec<_> = names.iter().map(|own| Column::new(own, Role::Ignored)).collect();
            let places = named(&columns, "--keep", &self.list)?;
            self.chosen.get_or_init(|| places.iter().map(|&at| (at, names[at].clone())).collect());
            return Ok(places);
        };
        let find = |(first, name): &(usize, String)| {
            // Several columns may share a name, so the place in the first input is tried first.
            let exact =
                [*first].into_iter().chain(0..names.len()).find(|&at| names.get(at) == Some(name));
            exact.or_else(|| names.iter().position(|own| same_name(own, name))).ok_or_else(|| {
                Error::data(format!("there is no column {}, which --keep names", quoted(name)))
                    .remedy("give every input the columns that are kept")
            })
        };
        chosen.iter().map(find).collect()
    }
}

/// The error for data that has no cells to keep.
pub(crate) fn no_table() -> Error {
    Error::usage("--keep applies only to tables: CSV, TSV, JSON lines and Parquet").remedy(
        "leave it out; --json shows the tag of a Vowpal Wabbit row and the file of a picture",
    )
}
