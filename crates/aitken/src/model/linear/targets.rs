//! What a model predicts: its classes, or the origin of its numbers.

use serde::{Deserialize, Serialize};

use crate::model::classes::{Classes, MAX_CLASSES};
use crate::model::error::{Error, Result, quoted};
use crate::model::shards::Shards;

/// A larger label would overflow the 32 bits of its gradient.
const MAX_LABEL: f64 = 1e15;

/// The logarithm of the largest expected count, which keeps a wild row's prediction finite.
pub(crate) const MAX_LOG_COUNT: f64 = 40.0;

/// What a regressor adds to its score, and how that sum becomes its prediction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// The sum is the prediction.
    Plain(f64),
    /// The sum is the logarithm of the prediction.
    Logarithm(f64),
}

impl Origin {
    /// The prediction for a score. Every answer of a regressor comes from here.
    #[inline]
    pub fn value(self, score: f32) -> f64 {
        match self {
            Self::Plain(origin) => origin + f64::from(score),
            Self::Logarithm(origin) => (origin + f64::from(score)).min(MAX_LOG_COUNT).exp(),
        }
    }
}

/// The classes of a classifier, or the number that a regressor's labels are centred on.
pub(crate) struct Targets {
    pub classes: Classes,
    pub counts: Vec<u64>,
    pub origin: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredTargets {
    labels: Vec<String>,
    counts: Vec<u64>,
    origin: Option<f64>,
}

/// Parses a regressor's label.
pub(crate) fn number(label: &str) -> Result<f64> {
    fast_float2::parse(label).ok().filter(|value: &f64| value.abs() <= MAX_LABEL).ok_or_else(|| {
        Error::data(format!("the label {} is not a number between -1e15 and 1e15", quoted(label)))
            .remedy("regression needs one; give it in larger units")
    })
}

impl Targets {
    pub fn new(origin: Option<f64>) -> Self {
        Self { classes: Classes::default(), counts: Vec::new(), origin }
    }

    pub fn stored(&self) -> StoredTargets {
        let (labels, counts) = (self.classes.names().to_vec(), self.counts.clone());
        StoredTargets { labels, counts, origin: self.origin }
    }

    pub fn restore(
        StoredTargets { labels, counts, origin }: StoredTargets,
        most: usize,
    ) -> Option<Self> {
        let classes = match origin {
            Some(_) => labels.is_empty().then(Classes::default)?,
            None => Classes::restore(&labels, most)?,
        };
        let sound = counts.len() == labels.len() && counts.iter().all(|&count| count < 1 << 50);
        sound.then_some(Self { classes, counts, origin })
    }

    /// The union of the models' classes, and the index in it of each model's classes.
    pub fn merged(all: &Shards<&Self>, most: usize) -> Result<(Self, Vec<Vec<usize>>)> {
        let mut merged = Self::new(all.members[0].origin);
        let mut adopt = |own: &&Self| {
            own.classes.names().iter().map(|label| merged.admit_among(label, most)).collect()
        };
        let numbers = all.members.iter().map(&mut adopt).collect::<Result<_>>()?;
        for (label, count) in merged.classes.names().iter().zip(&mut merged.counts) {
            *count =
                all.total(|own| Some(own.counts[own.classes.find(label)? as usize] as f64)) as u64;
        }
        Ok((merged, numbers))
    }

    /// The number of a class, which is added if it is new.
    #[inline]
    pub fn admit(&mut self, label: &str) -> Result<usize> {
        self.admit_among(label, MAX_CLASSES)
    }

    /// Like [`Self::admit`], with room for `most` classes.
    #[inline]
    pub fn admit_among(&mut self, label: &str, most: usize) -> Result<usize> {
        let class = self.classes.intern_among(label, most)?;
        self.counts.resize(self.classes.len(), 0);
        Ok(class as usize)
    }

    /// The training target of a label: its class's index, which is counted, or the centred number.
    /// A count stays as it is, since its origin is a logarithm.
    #[inline]
    pub fn take(&mut self, label: &str, is_count: bool) -> Result<f32> {
        if let Some(origin) = self.origin {
            return Ok((number(label)? - if is_count { 0.0 } else { origin }) as f32);
        }
        let class = self.admit(label)?;
        self.counts[class] += 1;
        Ok(class as f32)
    }
}
