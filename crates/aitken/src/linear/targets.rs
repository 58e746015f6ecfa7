//! What a model predicts, and how much each class weighs in training.

use serde::{Deserialize, Serialize};

use crate::classes::Classes;
use crate::error::{Error, Result, quoted};
use crate::merge::Shards;

/// A larger label would overflow the 32 bits of its gradient.
const MAX_LABEL: f64 = 1e15;

/// The classes of a classifier, or the number that a regressor's labels are centred on.
pub(super) struct Targets {
    pub classes: Classes,
    pub counts: Vec<u64>,
    pub origin: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTargets {
    labels: Vec<String>,
    counts: Vec<u64>,
    origin: Option<f64>,
}

/// A regressor's label.
pub(super) fn number(label: &str) -> Result<f64> {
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

    pub fn restore(StoredTargets { labels, counts, origin }: StoredTargets) -> Option<Self> {
        let classes = match origin {
            Some(_) => labels.is_empty().then(Classes::default)?,
            None => Classes::restore(&labels)?,
        };
        let sound = counts.len() == labels.len() && counts.iter().all(|&count| count < 1 << 50);
        sound.then_some(Self { classes, counts, origin })
    }

    /// The classes of all, and the number there of each model's own.
    pub fn merged(all: &Shards<&Self>) -> Result<(Self, Vec<Vec<usize>>)> {
        let mut merged = Self::new(all.members[0].origin);
        let mut adopt =
            |own: &&Self| own.classes.names().iter().map(|label| merged.admit(label)).collect();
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
        let class = self.classes.intern(label)?;
        self.counts.resize(self.classes.len(), 0);
        Ok(class as usize)
    }

    /// The class's number, which is counted, or the centred label.
    #[inline]
    pub fn take(&mut self, label: &str) -> Result<f32> {
        if let Some(origin) = self.origin {
            return Ok((number(label)? - origin) as f32);
        }
        let class = self.admit(label)?;
        self.counts[class] += 1;
        Ok(class as f32)
    }
}

/// The value of `--class-weight`.
pub(super) enum ClassWeights {
    /// Every class weighs the same in all.
    Balanced { counted: u64 },
    /// The labels that are named with their weights, and each known class's weight.
    Listed { named: Classes, weights: Vec<f32>, by_class: Vec<f32> },
}

impl ClassWeights {
    pub fn parse(text: Option<&str>, targets: &Targets) -> Result<Self> {
        if text.is_some() && targets.origin.is_some() {
            return Err(Error::usage("--class-weight does not apply to regression")
                .remedy("leave it out, or give a --loss for classes"));
        } else if text == Some("balanced") {
            return Ok(Self::Balanced { counted: targets.counts.iter().sum() });
        }
        let (mut named, mut weights) = (Classes::default(), Vec::new());
        for entry in text.into_iter().flat_map(|text| text.split(',')) {
            let pair = entry.rsplit_once(['=', ':']).and_then(|(label, weight)| {
                let weight = weight.parse().ok().filter(|weight| (0.0..=1e6).contains(weight))?;
                (named.intern(label.trim()).ok()? as usize == weights.len()).then_some(weight)
            });
            weights.push(pair.ok_or_else(|| {
                Error::usage(format!("{} is not a class's weight", quoted(entry))).remedy(
                    "give `balanced`, or each class once with a number up to 1e6, as in spam=5,ham=1",
                )
            })?);
        }
        Ok(Self::Listed { named, weights, by_class: Vec::new() })
    }

    /// Call this for each label that `targets` takes.
    #[inline]
    pub fn count(&mut self) {
        if let Self::Balanced { counted } = self {
            *counted += 1;
        }
    }

    #[inline]
    pub fn of(&mut self, class: usize, targets: &Targets) -> f32 {
        match self {
            Self::Balanced { counted } => {
                *counted as f32 / (targets.counts.len() as f32 * targets.counts[class] as f32)
            }
            Self::Listed { named, weights, by_class } => {
                let new = &targets.classes.names()[by_class.len()..];
                by_class.extend(
                    new.iter()
                        .map(|label| named.find(label).map_or(1.0, |at| weights[at as usize])),
                );
                by_class[class]
            }
        }
    }

    /// A label that has a weight and is no class.
    pub fn unused<'a>(&'a self, targets: &Targets) -> Option<&'a String> {
        let Self::Listed { named, .. } = self else { return None };
        named.names().iter().find(|label| targets.classes.find(label).is_none())
    }
}
