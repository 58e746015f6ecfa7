//! How much each class weighs in training.

use crate::model::classes::Classes;
use crate::model::error::{Error, Result, quoted};
use crate::model::linear::targets::Targets;

/// The value of `--class-weight`.
pub(crate) enum ClassWeights {
    /// Every class has the same total weight.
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

    /// A label that was given a weight but is not a class in the data, if there is one.
    pub fn unused<'a>(&'a self, targets: &Targets) -> Option<&'a String> {
        let Self::Listed { named, .. } = self else { return None };
        named.names().iter().find(|label| targets.classes.find(label).is_none())
    }
}
