//! Joins models that have learned from different data.
//!
//! A weight's evidence is the updates that its row has had. Where model i has moved it by Δᵢ in nᵢ
//! updates, from a start that was worth p of them, the merged weight moves by
//!
//! ```text
//! Δ = Σ (p + nᵢ) Δᵢ / (p + Σ nᵢ)
//! ```
//!
//! Without a common start p is 0, and that is a weighted mean. With one, the moves of a rare
//! feature add up, as they would have in one learner. V. Tresp, "A Bayesian Committee Machine", 2000.

use std::borrow::Cow;

use crate::crf::Crf;
use crate::error::{Error, Result};
use crate::features::{Key, Vocabulary};
use crate::linear::Linear;
use crate::params::{NO_ROW, RowId};
use crate::{Kind, Model, ModelFile};

/// p, where there is a common start. Let it grow with the base's updates, and the moves of many
/// correlated features add up until the model diverges.
const HEAD_START: f64 = 16.0;

/// Joins CRFs, or linear models, whose features and labels may differ. If they all went on from one
/// model, give that as the `base`, so that what it knew counts once.
pub fn merge(models: &[Model], base: Option<&Model>) -> Result<ModelFile> {
    let first = models.first().ok_or_else(|| Error::usage("there are no models to merge"))?;
    let all = || base.into_iter().chain(models);
    if all().any(|model| model.kind() == Kind::Cnn) {
        return Err(Error::usage(
            "nets cannot be merged: their units come in no fixed order, so the same weight means \
             something else in each",
        )
        .remedy("train one net on all the shards, or on one after another with --resume"));
    }
    let shards = Shards { members: all().collect(), has_base: base.is_some() };
    shards.require("kind", |model| model.kind())?;
    shards.require("--normalize", |model| model.settings().normalize)?;
    shards.require("--preset", |model| model.settings().preset)?;
    if base.is_some_and(|base| models.iter().any(|model| model.examples() < base.examples())) {
        return Err(Error::usage("a model has learned from fewer examples than the base")
            .remedy("give as --base the model that they all were resumed from"));
    }
    let settings = first.settings().clone();
    match first.kind() {
        Kind::Crf => Crf::merged(&shards.map(|model| model.as_crf()), settings)?.to_file(),
        _ => Linear::merged(&shards.map(|model| model.as_linear()), settings)?.to_file(),
    }
}

/// Something of each model, with that of any base first.
pub(crate) struct Shards<T> {
    pub members: Vec<T>,
    pub has_base: bool,
}

impl<T> Shards<T> {
    pub fn map<'a, U>(&'a self, of: impl FnMut(&'a T) -> Option<U>) -> Shards<U> {
        Shards { members: self.members.iter().filter_map(of).collect(), has_base: self.has_base }
    }

    /// Refuses models that do not agree on something.
    pub fn require<'a, U: PartialEq>(&'a self, what: &str, of: impl Fn(&'a T) -> U) -> Result<()> {
        let Some(at) = self.members.iter().position(|own| of(own) != of(&self.members[0])) else {
            return Ok(());
        };
        let (number, first) = if self.has_base { (at, "base") } else { (at + 1, "first") };
        Err(Error::usage(format!("model {number} differs from the {first} in its {what}")).remedy(
            "train all with the same options, or train one on a sample and --resume that on each shard",
        ))
    }

    /// A count of all that they have seen. One that a model lacks is taken to be the base's.
    pub fn total(&self, of: impl Fn(&T) -> Option<f64>) -> f64 {
        let start = self.members.first().filter(|_| self.has_base).and_then(&of).unwrap_or(0.0);
        start + self.members.iter().filter_map(of).map(|own| own - start).sum::<f64>()
    }
}

/// Adds a model's names to the merged ones, but for those that are `None`. Returns its row for
/// each merged row so far.
pub(crate) fn adopt<'a>(
    merged: &mut Vocabulary,
    names: impl Iterator<Item = Option<Cow<'a, [u8]>>>,
) -> Vec<RowId> {
    let mut rows = Vec::new();
    for (own, name) in (0..).zip(names) {
        let Some(name) = name else { continue };
        let row = merged.intern(Key::of(&name).hash, |out| out.extend_from_slice(&name));
        rows.resize(merged.len(), NO_ROW);
        rows[row as usize] = own;
    }
    rows
}

/// Merges one row after another.
pub(crate) struct Blend {
    /// By column: the base's weight, and Σ (p + nᵢ) Δᵢ.
    sums: Vec<[f64; 2]>,
    pub weights: Vec<f64>,
}

impl Blend {
    pub fn new(columns: usize) -> Self {
        Self { sums: vec![[0.0; 2]; columns], weights: Vec::new() }
    }

    /// `of` gives a model's updates of the row, and its weights by merged column. Leaves the result
    /// in `weights`, and returns its updates.
    pub fn row<'a, T, W: Iterator<Item = (usize, f64)>>(
        &mut self,
        shards: &'a Shards<T>,
        of: impl Fn(&'a T) -> Option<(u64, W)>,
    ) -> u64 {
        self.sums.fill([0.0; 2]);
        let (mut members, mut known, mut gained) = (shards.members.iter(), 0, 0_u64);
        if shards.has_base
            && let Some((updates, weights)) = members.next().and_then(&of)
        {
            known = updates;
            weights.for_each(|(column, weight)| self.sums[column][0] = weight);
        }
        let prior = if shards.has_base { HEAD_START } else { 0.0 };
        for (updates, weights) in members.filter_map(of) {
            // An imported model has no counts, and `--drift` sets them back.
            let own = if updates > known {
                updates - known
            } else {
                u64::from(updates < known || known == 0)
            };
            gained = gained.saturating_add(own);
            for (column, weight) in weights.filter(|_| own > 0) {
                let [start, sum] = &mut self.sums[column];
                *sum += (prior + own as f64) * (weight - *start);
            }
        }
        let weight = |&[start, sum]: &[f64; 2]| start + sum / (prior + gained as f64).max(1.0);
        self.weights.clear();
        self.weights.extend(self.sums.iter().map(weight));
        known.saturating_add(gained).min(1 << 61)
    }
}
