//! What training needs of any reader.

use crate::error::Result;

/// Some records, as they pass from a reader to a feed.
pub(crate) trait Parcel: Default + Send + 'static {
    /// Whether [`Self::parse`] is worth threads of its own.
    const IS_PARSED_APART: bool = false;

    fn parse(&mut self) {}

    /// Passes its warnings on to its input, and fails if its records could not be read.
    fn check_read(&mut self) -> Result<()> {
        Ok(())
    }

    /// The number of records, good and bad.
    fn len(&self) -> usize;

    /// The number of further records that were left out, since they hold no data.
    fn blank(&self) -> u64 {
        0
    }

    /// A hash of its bytes.
    fn digest(&self, seed: u64) -> u64;
}

pub(crate) trait Reader: Send + 'static {
    type Parcel: Parcel;

    /// Overwrites the parcel with the next records, if there are any.
    fn read(&mut self, parcel: &mut Self::Parcel) -> Result<bool>;

    /// The share of the inputs that has been read, where that can be known.
    fn fraction(&self) -> Option<f64>;
}
