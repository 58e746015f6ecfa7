//! Merges models with sparse weights.
//!
//! A feature's weights are the mean over the models that have learned from it, each in proportion to
//! the squared gradient that it has seen. With a base, that is the gradient seen since the base.

use super::step::table;
use crate::learn::blend::adopt;
use crate::learn::linear::merge::merged_schema;
use crate::model::classes::MAX_SPARSE_CLASSES;
use crate::model::error::Result;
use crate::model::features::Vocabulary;
use crate::model::linear::example::INTERCEPT;
use crate::model::linear::model::Linear;
use crate::model::linear::names::Names;
use crate::model::linear::scaling::DenseScaling;
use crate::model::linear::sparsemax::inputs::INTERCEPT_VALUE;
use crate::model::linear::targets::Targets;
use crate::model::options::Settings;
use crate::model::params::{LabelRows, LabelWeight, NO_ROW, RowId};
use crate::model::shards::Shards;
use crate::model::totals::Totals;

/// A model with no new gradient for a feature still counts this much, in case none has any.
const LEAST_EVIDENCE: f32 = 1e-6;

struct Shard<'a> {
    model: &'a Linear,
    table: &'a LabelRows,
    /// The merged number of each class, and this model's row for each merged row.
    classes: &'a [usize],
    rows: Vec<RowId>,
}

impl Shard<'_> {
    fn row(&self, merged: RowId) -> Option<RowId> {
        self.rows.get(merged as usize).copied().filter(|&row| row != NO_ROW)
    }

    /// Appends `factor` times one of this model's rows.
    fn add(&self, row: RowId, factor: f32, out: &mut Vec<LabelWeight>) {
        out.extend(self.table.weights(row).map(|own| LabelWeight {
            label: self.classes[own.label as usize] as u32,
            weight: factor * own.weight,
        }));
    }

    /// Like [`Self::add`], for numbers that are centred and scaled as in `merged`.
    fn add_rescaled(&self, row: RowId, share: f32, merged: &Linear, out: &mut Vec<LabelWeight>) {
        let (own, theirs) = (&self.model.scaling.dense.factors, &merged.scaling.dense.factors);
        if row == INTERCEPT {
            for (at, factor) in own.iter().enumerate() {
                let shift = (merged.centre(at) - self.model.centre(at)) as f32 * factor;
                let factor = share * shift * merged.number_factor() / INTERCEPT_VALUE;
                self.add(INTERCEPT + 1 + at as RowId, factor, out);
            }
        }
        let factor = match row.checked_sub(INTERCEPT + 1).map(|at| at as usize) {
            Some(at) if at < own.len() && theirs[at] > 0.0 => own[at] / theirs[at],
            _ => 1.0,
        };
        self.add(row, share * factor, out);
    }
}

impl Linear {
    pub(crate) fn merged_sparse(models: &Shards<&Self>, settings: Settings) -> Result<Self> {
        models
            .require("number of indicators in a set of labels", |model| model.schema.indicators)?;
        models.require("columns of numbers, or their order", |model| &model.schema.dense)?;
        let (targets, classes) =
            Targets::merged(&models.map(|model| Some(&model.targets)), MAX_SPARSE_CLASSES)?;
        let mut merged = Self::new(settings, merged_schema(models)?, targets).with_sparse_weights();
        merged.scaling.dense =
            DenseScaling::merged(merged.schema.width(), &merged.settings, models, |model, at| {
                Some(
                    model
                        .scaling
                        .dense
                        .sums_about(at, merged.schema.origins[at] - model.schema.origins[at]),
                )
            });
        let (mut vocabulary, mut classes) = (Vocabulary::default(), classes.iter());
        let shards = models.map(|&model| {
            let names = &model.names.vocabulary;
            let rows = adopt(
                &mut vocabulary,
                (0..names.len() as RowId).map(|row| Some(names.name(row).into())),
            );
            Some(Shard {
                model,
                table: &model.sparse_weights.as_ref()?.rows,
                classes: classes.next()?,
                rows,
            })
        });
        let (mut rows, mut terms, mut sums) = (LabelRows::default(), Vec::new(), Vec::new());
        rows.cover(vocabulary.len());
        for row in 0..vocabulary.len() as RowId {
            let state = |shard: &Shard| Some(shard.table.state(shard.row(row)?));
            let before = shards.members.first().filter(|_| shards.has_base).and_then(state);
            let evidence =
                |shard| Some((state(shard)? - before.unwrap_or(0.0)).max(LEAST_EVIDENCE));
            let total: f32 = shards.members.iter().filter_map(evidence).sum();
            terms.clear();
            for shard in &shards.members {
                if let Some((own, evidence)) = shard.row(row).zip(evidence(shard)) {
                    shard.add_rescaled(own, evidence / total, &merged, &mut terms);
                }
            }
            terms.sort_by_key(|term| term.label);
            sums.clear();
            sums.extend(terms.chunk_by(|a, b| a.label == b.label).map(|all| LabelWeight {
                label: all[0].label,
                weight: all.iter().map(|term| term.weight).sum(),
            }));
            rows.set(row, &mut sums, merged.labels().len());
            *rows.state_mut(row) = before.unwrap_or(0.0) + total;
        }
        *table(&mut merged) = rows;
        merged.names = Names::new(vocabulary, &merged.scaling.sparse);
        // One model of sets makes the result one, and the last such model gives the probabilities.
        let with_sets = models.members.iter().rfind(|model| model.schema.multi_label);
        merged.schema.multi_label = with_sets.is_some();
        merged.tracked =
            with_sets.unwrap_or(&models.members[models.members.len() - 1]).tracked.clone();
        merged.totals = Totals::merged(&models.map(|model| Some(model.totals)));
        merged.merge_cut_offs(&shards.map(|shard| Some((shard.model, shard.classes))))?;
        Ok(merged)
    }
}
