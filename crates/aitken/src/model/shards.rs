//! The models being merged, as seen by each component that merges itself.

use super::error::{Error, Result};

/// One value for each model of a merge. The value of any base model comes first.
pub(crate) struct Shards<T> {
    pub members: Vec<T>,
    pub has_base: bool,
}

impl<T> Shards<T> {
    pub fn map<'a, U>(&'a self, of: impl FnMut(&'a T) -> Option<U>) -> Shards<U> {
        Shards { members: self.members.iter().filter_map(of).collect(), has_base: self.has_base }
    }

    /// Returns an error unless `of` gives the same value for all models.
    pub fn require<'a, U: PartialEq>(&'a self, what: &str, of: impl Fn(&'a T) -> U) -> Result<()> {
        let Some(at) = self.members.iter().position(|own| of(own) != of(&self.members[0])) else {
            return Ok(());
        };
        let (number, first) = if self.has_base { (at, "base") } else { (at + 1, "first") };
        Err(Error::usage(format!("model {number} differs from the {first} in its {what}")).remedy(
            "train all with the same options, or train one on a sample and --resume that on each shard",
        ))
    }

    /// Adds up a count over the models, so that the base's part of it counts once.
    pub fn total(&self, of: impl Fn(&T) -> Option<f64>) -> f64 {
        let start = self.members.first().filter(|_| self.has_base).and_then(&of).unwrap_or(0.0);
        start + self.members.iter().filter_map(of).map(|own| own - start).sum::<f64>()
    }
}
