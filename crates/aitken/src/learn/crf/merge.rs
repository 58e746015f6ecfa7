//! Aligns the states and attributes of several CRFs, for merging.

use std::borrow::Cow;
use std::sync::Arc;

use crate::learn::blend::{Blend, adopt};
use crate::model::crf::encoder::{Centres, edge_name, split_name};
use crate::model::crf::model::{Crf, state_scheme};
use crate::model::crf::states::States;
use crate::model::error::Result;
use crate::model::features::Vocabulary;
use crate::model::kernels::padded;
use crate::model::options::Settings;
use crate::model::params::{NO_ROW, Params, RowId, Slot};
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
        let (mut params, mut blend) = (Params::new(padded(count)), Blend::new(count));
        for merged in 0..vocabulary.len() as RowId {
            let scale_in = |shard: &Shard| Some(shard.crf.vocabulary.scale(shard.row(merged)?));
            let scales = shards.members.iter().filter_map(scale_in).filter(|&scale| scale != 1.0);
            if let Some(scale) = scales.reduce(f32::max) {
                vocabulary.set_scale(merged, scale);
            }
            let updates = blend.row(&shards, |shard| {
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

/// Models with like slopes about different centres have that slope about the mean of the centres.
fn mean_centres(models: &[&Crf]) -> Centres {
    let mean = |name: &String| {
        let centres = || models.iter().filter_map(|crf| crf.centres.get(name));
        let sum: f64 = centres().copied().map(f64::from).sum();
        (name.clone(), (sum / centres().count() as f64) as f32)
    };
    models.iter().flat_map(|crf| crf.centres.keys()).map(mean).collect()
}
