//! What training and prediction need of the reader of any format.

use crate::model::error::{Error, Result};
use crate::model::records::examples::Examples;

/// Some records, as they pass from a reader to a learner or a scorer.
pub(crate) trait Parcel: Send + 'static {
    /// Turns the records into examples. Any thread can do that.
    fn parse(&mut self) {}

    /// Leaves out any rows of totals that only the earlier parcels can reveal, before training.
    fn leave_out_totals(&mut self) {}

    /// Passes its warnings on to its input, and fails if its records could not be read.
    fn check_read(&mut self) -> Result<()> {
        Ok(())
    }

    fn examples(&self) -> Examples<'_>;

    /// Adds an example's file and line to an error.
    fn locate(&self, error: Error, index: usize) -> Error;

    /// The number of further records that were left out, since they hold no data.
    fn blank(&self) -> u64 {
        0
    }

    /// The last line of the last example, if that line has no line end.
    fn unended(&self) -> Option<Unended<'_>> {
        None
    }

    /// The name that an example has in its input, or an empty text.
    fn tag(&self, _index: usize) -> std::borrow::Cow<'_, str> {
        "".into()
    }

    /// An example's cells in the columns that its input keeps. Those that it lacks are empty.
    fn kept_cells(&self, _index: usize) -> Vec<String> {
        Vec::new()
    }

    /// A hash of the parcel's bytes.
    fn digest(&self, seed: u64) -> u64;
}

/// A last line without a line end, such as a program leaves when it dies mid-write.
pub(crate) struct Unended<'a> {
    pub label: &'a str,
    /// The line's number, as [`Parcel::locate`] takes it.
    pub line: u64,
    pub is_piped: bool,
}

pub(crate) trait Reader: Send + 'static {
    type Parcel: Parcel + Default;

    /// Whether [`Parcel::parse`] is worth threads of its own in training.
    const IS_PARSED_APART: bool = false;

    /// Overwrites the parcel with the next records, if there are any.
    fn read(&mut self, parcel: &mut Self::Parcel) -> Result<bool>;

    /// The share of the inputs that has been read, where that can be known.
    fn fraction(&self) -> Option<f64>;
}
