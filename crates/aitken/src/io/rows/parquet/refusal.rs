//! What stands for `file` and `decoder` in a build without the Cargo feature `parquet`. No file can
//! be opened, so neither type has any value.

use std::convert::Infallible;
use std::sync::Arc;

use super::stretch::Stretch;
use crate::io::input::Input;
use crate::model::error::{Error, Result};
use crate::model::records::block::Records;
use crate::model::records::convert::RowConverter;

pub(crate) enum ParquetFile {}

pub(crate) struct Decoder(Infallible);

impl ParquetFile {
    pub fn open(_: &Input) -> Result<Self> {
        Err(Error::data("this is Parquet, which this build cannot read")
            .remedy("build aitken with its Cargo feature `parquet`, or save the table as CSV"))
    }

    pub fn groups(&self) -> &[Stretch] {
        match *self {}
    }

    pub fn column_names(self) -> Result<Vec<String>> {
        match self {}
    }

    pub fn label_list(&self, _: Option<&str>) -> Option<String> {
        match *self {}
    }

    pub fn read_for(self, _: &RowConverter) -> Result<Self> {
        match self {}
    }
}

impl Decoder {
    pub fn new(file: &Arc<ParquetFile>, _: Stretch, _: usize) -> Self {
        match **file {}
    }

    pub fn first_rows(
        file: ParquetFile,
        _: usize,
        _: usize,
        _: Option<&str>,
    ) -> Result<Vec<Records>> {
        match file {}
    }

    pub fn batches(&self) -> usize {
        match self.0 {}
    }

    pub fn decode(&self, _: usize) -> Result<(Records, Vec<Vec<String>>)> {
        match self.0 {}
    }
}
