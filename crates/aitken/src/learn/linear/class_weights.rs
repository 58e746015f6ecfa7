//! How much each class weighs in training.

use unicode_normalization::UnicodeNormalization;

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
        for entry in text.into_iter().flat_map(entries) {
            let pair = entry.rsplit_once(['=', ':']).and_then(|(label, weight)| {
                let weight = weight.parse().ok().filter(|weight| (0.0..=1e6).contains(weight))?;
                let label = serde_json::from_str(label).unwrap_or_else(|_| label.trim().to_owned());
                (named.intern(&label).ok()? as usize == weights.len()).then_some(weight)
            });
            weights.push(pair.ok_or_else(|| {
                Error::usage(format!("{} is not a class's weight", quoted(entry))).remedy(
                    "give `balanced`, or each class once with a number up to 1e6, as in spam=5,\"ham, cured\"=1",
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
                    new.iter().map(|label| find(named, label).map_or(1.0, |at| weights[at])),
                );
                by_class[class]
            }
        }
    }

    /// A label that was given a weight but is not a class in the data, if there is one.
    pub fn unused<'a>(&'a self, targets: &Targets) -> Option<&'a String> {
        let Self::Listed { named, .. } = self else { return None };
        let used: Vec<_> = targets.classes.names().iter().map(|own| find(named, own)).collect();
        let mut all = named.names().iter().enumerate();
        all.find(|&(at, _)| !used.contains(&Some(at))).map(|(_, label)| label)
    }
}

/// The entries of a list with commas. A label in double quotes, as in JSON, may hold commas too.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let start =
            strings.next().and_then(|label| label.ok()).map_or(0, |_| strings.byte_offset());
        let end = text[start..].find(',').map(|at| start + at);
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// The index of the name that stands for a class: the class's own, or else one that differs from it
/// only in the blanks around it or in Unicode's form.
fn find(named: &Classes, class: &str) -> Option<usize> {
    let is_alike = |name: &String| name.trim().nfc().eq(class.trim().nfc());
    named.find(class).map(|at| at as usize).or_else(|| named.names().iter().position(is_alike))
}
