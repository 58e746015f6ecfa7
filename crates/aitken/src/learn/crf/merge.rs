//! Aligns the states and attributes of several CRFs, for merging.

use std::borrow::Cow;
use std::sync::Arc;

use crate::learn::blend::{Blend, adopt};
use crate::model::crf::encoder::{Centres, edge_name, split_name};
use crate::model::crf::model::{Crf, state_scheme};
use crate::model::crf::parts::FIRST_STATE;
use crate::model::crf::states::States;
use crate::model::error::Result;
use crate::model::features::Vocabulary;
use crate::model::kernels::{LANES, padded};
use crate::model::options::Settings;
use crate::model::params::{NO_ROW, Params, RowId, Slot, SparseRow, SparseRows};
use crate::model::records::layout::Corpus;
use crate::model::records::layout::Layout;
use crate::model::shards::Shards;
use crate::model::totals::Totals;

struct Shard<'a> {
    crf: &'a Crf,
    /// The merged state for each of this model's states, and this model's row for each merged row.
    states: Vec<usize>,
    rows: Vec<RowId>,
}

impl Shard<'_> {
    fn row(&self, merged: RowId) -> Option<RowId> {
        self.rows.get(merged as usize).copied().filter(|&row| row != NO_ROW)
    }

    /// For each column of this model's sparse rows, the merged columns that take its weight. A part
    /// for which the merged model has no room goes to each of its states.
    fn merged_columns(&self, merged: &States) -> Vec<Vec<u16>> {
        let parts = self.crf.states.parts();
        let target = |(column, states): (usize, Vec<usize>)| match parts
            .names()
            .get(column)
            .and_then(|name| merged.parts().find(name))
        {
            Some(part) => vec![part as u16],
            None => states.iter().map(|&own| (FIRST_STATE + self.states[own]) as u16).collect(),
        };
        parts.states_by_column().into_iter().enumerate().map(target).collect()
    }
}

impl Crf {
    pub(crate) fn merged(crfs: &Shards<&Self>, settings: Settings) -> Result<Self> {
        crfs.require("columns", |crf| (crf.layout.format, crf.layout.columns, crf.layout.label))?;
        crfs.require("--label", |crf| crf.layout.more_labels.clone())?;
        crfs.require("--format", |crf| crf.layout.text.corpus == Corpus::Segmented)?;
        crfs.require("--tokenizer", |crf| crf.layout.text.tokenizer.clone().unwrap_or_default())?;
        crfs.require("template", |crf| crf.template.as_ref().map(|template| template.text()))?;
        crfs.require("--vectors", |crf| &crf.resources.vectors)?;
        crfs.require("--lexicon", |crf| &crf.resources.lexicons)?;
        crfs.require("--word", |crf| crf.resources.flag().map(|_| crf.layout.inputs()[0]))?;
        crfs.require("--span-states", |crf| crf.settings.span_states == Some(true))?;
        crfs.require("--sentence", |crf| crf.layout.sentence)?;
        crfs.require("--tags", |crf| crf.layout.tags)?;
        let mut states = States::new(state_scheme(&settings, &crfs.members[0].layout));
        let (mut vocabulary, mut members) = (Vocabulary::default(), Vec::new());
        for &crf in &crfs.members {
            let own = states.adopt(&crf.states)?;
            let name = |row| match split_name(crf.vocabulary.name(row)) {
                (attribute, Some(from)) => Some(Cow::from(edge_name(attribute, own[from]))),
                (attribute, None) => Some(attribute.into()),
            };
            let rows = adopt(&mut vocabulary, (0..crf.vocabulary.len() as RowId).map(name));
            members.push(Shard { crf, states: own, rows });
        }
        let (shards, count) = (Shards { members, has_base: crfs.has_base }, states.list().len());
        for merged in 0..vocabulary.len() as RowId {
            let scale_in = |shard: &Shard| Some(shard.crf.vocabulary.scale(shard.row(merged)?));
            let scales = shards.members.iter().filter_map(scale_in).filter(|&scale| scale != 1.0);
            if let Some(scale) = scales.reduce(f32::max) {
                vocabulary.set_scale(merged, scale);
            }
        }
        let (params, sparse) = match crfs.members.iter().any(|crf| crf.sparse.is_some()) {
            true => blend_sparse(&shards, &vocabulary, &states),
            false => (blend_dense(&shards, &vocabulary, count), None),
        };
        let (first, models) = (crfs.members[0], &crfs.members[usize::from(crfs.has_base)..]);
        let unknown_label = crfs.members.iter().find_map(|crf| crf.layout.unknown_label.clone());
        Ok(Self {
            settings,
            layout: Layout { unknown_label, ..first.layout.clone() },
            template: first.template.clone(),
            chain: Arc::default(),
            states,
            vocabulary,
            params,
            sparse,
            totals: Totals::merged(&crfs.map(|crf| Some(crf.totals))),
            inverse_temperature: models.iter().map(|crf| crf.inverse_temperature).sum::<f32>()
                / models.len() as f32,
            has_raw_values: first.has_raw_values,
            centres: mean_centres(models),
            resources: first.resources.clone(),
            stored_leads: Vec::new(),
        })
    }
}

fn blend_dense(shards: &Shards<Shard>, vocabulary: &Vocabulary, states: usize) -> Params {
    let (mut params, mut blend) = (Params::new(padded(states)), Blend::new(states));
    for merged in 0..vocabulary.len() as RowId {
        let updates = blend.row(shards, |shard| {
            let Crf { params, vocabulary: own, .. } = shard.crf;
            let row = shard.row(merged).filter(|&row| params.slot(row) != Slot::default())?;
            let factor = f64::from(vocabulary.scale(merged) / own.scale(row));
            let weights = params.row(row).iter().map(move |&weight| factor * f64::from(weight));
            Some((params.updates(row), shard.states.iter().copied().zip(weights)))
        });
        let slot = params.claim(merged);
        let row = params.row_mut(slot);
        row.weights.iter_mut().zip(&blend.weights).for_each(|(to, &from)| *to = from as f32);
        *row.updates = updates;
    }
    params
}

/// Merges models of which some have sparse rows. Each row is blended over the columns that any has.
fn blend_sparse(
    shards: &Shards<Shard>,
    vocabulary: &Vocabulary,
    states: &States,
) -> (Params, Option<SparseRows>) {
    let (mut params, mut sparse) = (Params::new(LANES), SparseRows::default());
    let targets: Vec<_> = shards.members.iter().map(|shard| shard.merged_columns(states)).collect();
    let (mut own, mut columns) = (SparseRow::default(), Vec::new());
    for merged in 0..vocabulary.len() as RowId {
        let moved = |(shard, targets): (&Shard, &Vec<Vec<u16>>)| {
            let row = shard.row(merged).filter(|&row| shard.crf.read_row(row, &mut own))?;
            let factor = f64::from(vocabulary.scale(merged) / shard.crf.vocabulary.scale(row));
            let weights = own.weights.iter().flat_map(|&(column, weight)| {
                targets[usize::from(column)].iter().map(move |&to| (to, factor * f64::from(weight)))
            });
            Some((own.updates, weights.collect::<Vec<_>>()))
        };
        let members = shards.members.iter().zip(&targets).map(moved).collect();
        let rows = Shards { members, has_base: shards.has_base };
        columns.clear();
        columns.extend(rows.members.iter().flatten().flat_map(|row| &row.1).map(|pair| pair.0));
        columns.sort_unstable();
        columns.dedup();
        let mut blend = Blend::new(columns.len());
        own.updates = blend.row(&rows, |row| {
            let ((updates, weights), mut all) = (row.as_ref()?, vec![0.0; columns.len()]);
            for (column, weight) in weights {
                all[columns.partition_point(|own| own < column)] += weight;
            }
            Some((*updates, all.into_iter().enumerate()))
        });
        own.weights.clear();
        own.weights.extend(
            columns.iter().zip(&blend.weights).map(|(&column, &weight)| (column, weight as f32)),
        );
        sparse.write(&mut params, merged, &own);
    }
    (params, Some(sparse))
}

/// Models with like slopes about different centres have that slope about the mean of the centres.
fn mean_centres(models: &[&Crf]) -> Centres {
    let mean = |name: &String| {
        let centres = || models.iter().filter_map(|crf| crf.centres.get(name));
        let sum: f64 = centres().copied().map(f64::from).sum();
        (name.clone(), (sum / centres().count() as f64) as f32)
    };
    models.iter().flat_map(|crf| crf.centres.keys()).map(mean).collect()
}
