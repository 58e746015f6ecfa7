//! Merges the weights of models that have learned from different data.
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

use crate::model::features::Vocabulary;
use crate::model::key::Key;
use crate::model::params::{NO_ROW, RowId};
use crate::model::shards::Shards;

/// p, where there is a common start. If p grew with the base's updates, the moves of many
/// correlated features would add up until the model diverged.
const HEAD_START: f64 = 16.0;

/// Adds a model's names to the merged ones, skipping any `None`. Returns the model's row for
/// each merged row so far.
pub(crate) fn adopt<'a>(
    merged: &mut Vocabulary,
    names: impl Iterator<Item = Option<Cow<'a, [u8]>>>,
) -> Vec<RowId> {
    /// So many names are looked up at once, so that their waits on memory overlap.
    const GROUP: usize = 256;
    let mut names = (0..).zip(names).filter_map(|(own, name)| Some((own, name?))).peekable();
    let (mut rows, mut found) = (Vec::new(), Vec::new());
    while names.peek().is_some() {
        let group = Vec::from_iter(names.by_ref().take(GROUP));
        let hashes = Vec::from_iter(group.iter().map(|(_, name)| Key::of(name).hash));
        merged.find_all(&hashes, &mut found);
        for (((own, name), &hash), &row) in group.iter().zip(&hashes).zip(&found) {
            let row = match row {
                NO_ROW => merged.intern(hash, |out| out.extend_from_slice(name)),
                row => row,
            };
            rows.resize(merged.len(), NO_ROW);
            rows[row as usize] = *own;
        }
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
            // An imported model has no update counts, and `--drift` lowers them.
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
