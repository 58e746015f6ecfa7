//! Aligns the classes, features and scales of several linear models, for merging.
//!
//! Each model has scaled its values in its own way. So weights are merged as those of the user's
//! own values, and then fitted to the scales that all the data gives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::newton::{Alignment, TreeShard, merge_summaries, merge_trees};
use crate::learn::blend::{Blend, adopt};
use crate::model::classes::MAX_CLASSES;
use crate::model::error::{Result, quoted};
use crate::model::features::Vocabulary;
use crate::model::key::Key;
use crate::model::linear::example::{DENSE, INTERCEPT, SPARSE, outputs, row_width};
use crate::model::linear::indicators::Indicator;
use crate::model::linear::model::Linear;
use crate::model::linear::names::Names;
use crate::model::linear::scaling::{DenseScaling, SparseScaling};
use crate::model::linear::targets::Targets;
use crate::model::linear::tracked::Tracked;
use crate::model::options::Settings;
use crate::model::params::{NO_ROW, RowId, Slot};
use crate::model::records::schema::{Column, Role, Schema, Screen};
use crate::model::records::sentinels::Fence;
use crate::model::shards::Shards;
use crate::model::totals::Totals;

/// Where a model has one of the merged model's dense features.
#[derive(Clone, Copy)]
enum Place {
    Dense(usize),
    Sparse(RowId),
}

struct Shard<'a> {
    model: &'a Linear,
    /// The merged number of each class.
    classes: &'a [usize],
    /// For each output, the merged outputs that it goes to, with a factor for each.
    outputs: Vec<Vec<(usize, f64)>>,
    /// This model's row for each merged row, and its place for each merged dense feature.
    rows: Vec<RowId>,
    places: Vec<Option<Place>>,
}

impl Shard<'_> {
    fn row(&self, merged: RowId) -> Option<RowId> {
        self.rows.get(merged as usize).copied().filter(|&row| row != NO_ROW)
    }

    /// How to read the model's summary, if it has one.
    fn alignment(&self) -> Option<Alignment<'_>> {
        let (model, summary) = (self.model, self.model.summary.as_deref()?);
        let (own, merged) = (model.schema.width(), self.places.len());
        let mut features = vec![0; own + model.names.vocabulary.len()];
        for (number, &row) in self.rows.iter().enumerate().filter(|pair| *pair.1 != NO_ROW) {
            features[own + row as usize] = (merged + number) as u32;
        }
        for (number, place) in (0..).zip(&self.places) {
            match *place {
                Some(Place::Dense(at)) => features[at] = number,
                Some(Place::Sparse(row)) => features[own + row as usize] = number,
                None => {}
            }
        }
        Some(Alignment { model, summary, classes: self.classes, features })
    }

    fn trees(&self) -> TreeShard<'_> {
        let first = |to: &Vec<(usize, f64)>| (to[0].0, to[0].1.signum() as f32);
        let (trees, rows) = (&self.model.trees, self.model.totals.examples as f64);
        TreeShard { trees, rows, outputs: self.outputs.iter().map(first).collect() }
    }

    /// A feature's updates, and what a value of 1 adds to each output.
    fn weights(&self, place: Place) -> (u64, Vec<f64>) {
        let (model, outputs) = (self.model, 0..self.outputs.len() as RowId);
        match place {
            Place::Sparse(row) => {
                (model.sparse_table().updates(row), model.sparse_weights(row).collect())
            }
            Place::Dense(at) => {
                let (table, factor) =
                    (&model.tables[DENSE], f64::from(model.scaling.dense.factors[at]));
                let updates = outputs.clone().map(|row| table.updates(row)).max();
                (
                    updates.unwrap_or(0),
                    outputs.map(|row| factor * f64::from(table.row(row)[at])).collect(),
                )
            }
        }
    }

    /// The intercept's updates and weights, with the model's values centred as in `merged`.
    fn constants(&self, merged: &Linear) -> (u64, Vec<f64>) {
        let (updates, mut constants) = self.weights(Place::Sparse(INTERCEPT));
        let origin = |model: &Linear| model.targets.origin.unwrap_or(0.0);
        constants[0] += origin(self.model) - origin(merged);
        for (at, place) in self.places.iter().enumerate() {
            let Some(place) = *place else { continue };
            let own = if let Place::Dense(own) = place { self.model.centre(own) } else { 0.0 };
            let pairs = constants.iter_mut().zip(self.weights(place).1);
            pairs.for_each(|(constant, weight)| *constant += weight * (merged.centre(at) - own));
        }
        (updates, constants)
    }

    /// The updates and weights of a sentinel's indicator. Its dense `feature` counts as being at
    /// its centre, which merging moves.
    fn indicator(&self, row: RowId, feature: usize, merged: &Linear) -> (u64, Vec<f64>) {
        let (updates, mut weights) = self.weights(Place::Sparse(row));
        if let Some(place @ Place::Dense(own)) = self.places[feature] {
            let shift = self.model.centre(own) - merged.centre(feature);
            weights
                .iter_mut()
                .zip(self.weights(place).1)
                .for_each(|(to, slope)| *to += slope * shift);
        }
        (updates, weights)
    }

    fn spread(
        &self,
        (updates, weights): (u64, Vec<f64>),
    ) -> (u64, impl Iterator<Item = (usize, f64)>) {
        let pairs = self.outputs.iter().zip(weights);
        (
            updates,
            pairs
                .flat_map(|(to, weight)| to.iter().map(move |&(to, factor)| (to, factor * weight))),
        )
    }
}

/// Two classes share one output, which is how far the first is ahead. Among more classes they
/// share that lead evenly, unless they went on from a base, in which the second scores 0.
fn output_map(classes: &[usize], merged: usize, has_base: bool) -> Vec<Vec<(usize, f64)>> {
    match classes {
        [] => vec![vec![(0, 1.0)]],
        [first, ..] if merged <= 2 => vec![vec![(0, if *first == 0 { 1.0 } else { -1.0 })]],
        [_] | [_, _] => {
            let factors = if has_base { [1.0, 0.0] } else { [0.5, -0.5] };
            vec![classes.iter().copied().zip(factors).collect()]
        }
        _ => classes.iter().map(|&class| vec![(class, 1.0)]).collect(),
    }
}

/// The first model's schema, extended with every feature that is dense in any model.
pub(super) fn merged_schema(models: &Shards<&Linear>) -> Result<Schema> {
    let form =
        |schema: &Schema| (!schema.is_table()).then_some((schema.format, schema.crosses.clone()));
    models.require("format or crosses", |model| form(&model.schema))?;
    require_same_columns(models)?;
    models.require("--cross", |model| BTreeSet::from_iter(&model.schema.column_crosses.sets))?;
    models.require("bins for --cross, which come from its own first rows", |model| {
        &model.schema.column_crosses.edges
    })?;
    models.require("--ngrams or --char-ngrams", |model| model.schema.ngrams)?;
    models.require("--vectors", |model| &model.schema.vectors)?;
    models.require("counting of words", |model| {
        model.schema.words_count_once && model.schema.has_documents()
    })?;
    models.require("reading of values without a name", |model| model.schema.numbers_nameless)?;
    models.require("number of columns", |model| model.schema.width() - model.schema.dense.len())?;
    models.require("reading of rows, as documents or measurements", |model| {
        model.scaling.unit_rows
    })?;
    let mut schema = models.members[0].schema.clone();
    for Linear { schema: own, .. } in &models.members[1..] {
        for (name, &origin) in own.dense.iter().zip(&own.origins).filter(|_| !own.is_table()) {
            if !schema.dense.contains(name) {
                schema.dense.push(name.clone());
                schema.origins.push(origin);
            }
        }
        let others: HashMap<_, _> = own.columns.iter().map(|other| (&other.name, other)).collect();
        for column in &mut schema.columns {
            others.get(&column.name).into_iter().for_each(|other| widen_column(column, other));
        }
        schema.tidy_cells |= own.tidy_cells;
        schema.numeric_labels &= own.numeric_labels;
    }
    schema.screen = merged_screen(&schema, &models.members);
    Ok(schema)
}

/// Refuses models that read some column in different ways. One that has taken a column of categories
/// for identifiers has merely learned nothing about it.
fn require_same_columns(models: &Shards<&Linear>) -> Result<()> {
    let columns = models.map(|model| {
        Some(BTreeMap::from_iter(model.schema.columns.iter().map(|own| (&own.name, own))))
    });
    let all = columns.members.iter().flat_map(BTreeMap::keys);
    for name in BTreeSet::from_iter(all) {
        let found = || columns.members.iter().filter_map(|own| own.get(name));
        let is_category = found().any(|column| column.role == Role::Category);
        let unit = found().map(|column| &column.unit).find(|unit| !unit.is_empty());
        columns.require(&format!("columns, or what they hold: see {}", quoted(name)), |own| {
            let column = own.get(name)?;
            let role = match column.role {
                Role::Mixed | Role::Coded => Role::Number,
                Role::Identifier if is_category => Role::Category,
                role => role,
            };
            role.is_read().then_some((role, column.unit.is_empty() || Some(&column.unit) == unit))
        })?;
    }
    Ok(())
}

/// Lets a column give every feature that another model's column of the same name gives.
fn widen_column(column: &mut Column, other: &Column) {
    if matches!(
        (column.role, other.role),
        (_, Role::Coded) | (Role::Number, Role::Mixed) | (Role::Identifier, Role::Category)
    ) {
        column.role = other.role;
    }
    if column.unit.is_empty() {
        column.unit.clone_from(&other.unit);
    }
    let new = other.levels.iter().filter(|level| !column.levels.contains(level));
    column.levels.extend(new.cloned().collect::<Vec<_>>());
    column.day_first = column.day_first.or(other.day_first);
    column.is_optional |= other.is_optional;
}

/// A screen that lets through what any model did, except for the sentinels that one has learned.
fn merged_screen(schema: &Schema, models: &[&Linear]) -> Option<Screen> {
    let widen = |merged: &mut Option<Fence>, own: &Fence| {
        merged.get_or_insert_with(|| own.clone()).include(own);
    };
    let places = dense_places(schema);
    let place = |own: &Schema, at| places.get(own.dense_name(at).as_bytes()).copied();
    let (mut fences, mut label) = (vec![None; schema.width()], None);
    for Linear { schema: own, .. } in models {
        let Some(screen) = &own.screen else { continue };
        screen.label.iter().for_each(|fence| widen(&mut label, fence));
        for (at, fence) in screen.fences.iter().enumerate() {
            widen(&mut fences[place(own, at)?], fence);
        }
    }
    let mut fences: Vec<_> =
        fences.into_iter().map(|own| own.unwrap_or_else(Fence::open)).collect();
    for model in models {
        for Indicator { feature, code, .. } in model.indicators() {
            let own = &model.schema.screen.as_ref()?.fences[feature];
            let fence = &mut fences[place(&model.schema, feature)?];
            fence.exclude(code, code.max(own.low.into()).min(own.high.into()));
            if fence.sentinel(code, 0.0).is_none() {
                fence.codes.push(code);
            }
        }
    }
    // The merged features start with the first model's, so its test for totals still fits.
    let totals = schema.screen.as_ref().map(|own| own.totals.clone()).unwrap_or_default();
    let is_screened = models.iter().any(|model| model.schema.screen.is_some());
    is_screened.then_some(Screen { fences, label, totals })
}

/// The place of each dense feature, by its name.
fn dense_places(schema: &Schema) -> HashMap<Vec<u8>, usize> {
    (0..schema.width()).map(|at| (schema.dense_name(at).into_bytes(), at)).collect()
}

impl Linear {
    /// The value at which a dense feature adds nothing to the scores.
    pub(super) fn centre(&self, at: usize) -> f64 {
        self.schema.origins[at] + f64::from(self.scaling.dense.means[at])
    }

    pub(crate) fn merged(models: &Shards<&Self>, settings: Settings) -> Result<Self> {
        models.require("--loss", |model| model.settings.loss)?;
        models.require("--quantile", |model| model.settings.predicted_quantile())?;
        models.require("--scaling", |model| model.settings.scaling)?;
        models.require("--intercept", |model| model.settings.intercept)?;
        models.require("--nonlinear", |model| model.settings.nonlinear)?;
        if models.members[0].sparse_weights.is_some() {
            return Self::merged_sparse(models, settings);
        }
        let (targets, classes) =
            Targets::merged(&models.map(|model| Some(&model.targets)), MAX_CLASSES)?;
        let mut merged = Self::new(settings, merged_schema(models)?, targets);
        let (count, dense) = (merged.labels().len(), dense_places(&merged.schema));
        let mut vocabulary = Vocabulary::default();
        let mut classes = classes.iter();
        let shards = models.map(|&model| {
            let (names, own) = (&model.names.vocabulary, dense_places(&model.schema));
            let place = |at: usize| {
                let name = merged.schema.dense_name(at).into_bytes();
                let row = Some(names.find(Key::of(&name).hash)).filter(|&row| row != NO_ROW);
                own.get(&name).map(|&at| Place::Dense(at)).or(row.map(Place::Sparse))
            };
            let is_sparse = |name: &&[u8]| model.schema.is_table() || !dense.contains_key(*name);
            let name = |row| Some(names.name(row)).filter(is_sparse).map(Into::into);
            let classes = classes.next()?;
            Some(Shard {
                model,
                classes,
                outputs: output_map(classes, count, models.has_base),
                rows: adopt(&mut vocabulary, (0..names.len() as RowId).map(name)),
                places: (0..dense.len()).map(place).collect(),
            })
        });
        merged.scaling.sparse = SparseScaling::merged(vocabulary.len(), &shards, |shard| {
            (&shard.model.scaling.sparse, &shard.rows)
        });
        merged.scaling.dense =
            DenseScaling::merged(dense.len(), &merged.settings, &shards, |shard, at| {
                let Place::Dense(own) = shard.places[at]? else { return None };
                let Self { scaling, schema, .. } = shard.model;
                Some(scaling.dense.sums_about(own, merged.schema.origins[at] - schema.origins[own]))
            });
        merged.scaling.intercept = models.members[0].scaling.intercept;
        merged.names = Names::new(vocabulary, &merged.scaling.sparse);
        merged.tracked = Tracked::merged(&models.map(|model| Some(&model.tracked)));
        merged.totals = Totals::merged(&models.map(|model| Some(model.totals)));
        merged.one_against_rest = models.members.iter().all(|model| model.one_against_rest);
        merged.scaling.unit_rows = models.members[0].scaling.unit_rows;
        let tree_shares;
        (merged.trees, tree_shares) =
            merge_trees(&shards.map(|shard| Some(shard.trees())), &merged.schema);
        let aligned = shards.map(Shard::alignment);
        // A sum has no minimum if the models have solved their base's rows anew, as after a checkpoint.
        let is_summed = aligned.members.len() == shards.members.len()
            && merge_summaries(&mut merged, &aligned, &tree_shares).is_ok();
        if !is_summed {
            merged.blend(&shards);
        }
        merged.merge_cut_offs(&shards.map(|shard| Some((shard.model, shard.classes))))?;
        Ok(merged)
    }

    /// Fills the tables of a merged model.
    fn blend(&mut self, shards: &Shards<Shard>) {
        let mut blend = Blend::new(outputs(self.labels().len()));
        let scaled = |weight: f64, factor: f32| {
            if factor > 0.0 { (weight / f64::from(factor)) as f32 } else { 0.0 }
        };
        self.tables[SPARSE].widen(row_width(self.targets.classes.len()));
        let indicators: HashMap<_, _> =
            self.indicators().iter().map(|own| (own.row, own.feature)).collect();
        for merged in 0..self.names.vocabulary.len() as RowId {
            let updates = blend.row(shards, |shard| {
                let has_weights =
                    |&row: &RowId| shard.model.sparse_table().slot(row) != Slot::default();
                let row = || shard.row(merged).filter(has_weights);
                Some(shard.spread(match (merged, indicators.get(&merged)) {
                    (INTERCEPT, _) => shard.constants(self),
                    (_, Some(&feature)) => shard.indicator(row()?, feature, self),
                    (_, None) => shard.weights(Place::Sparse(row()?)),
                }))
            });
            let factor = self.scaling.factor(merged);
            let slot = self.tables[SPARSE].claim(merged);
            let row = self.tables[SPARSE].row_mut(slot);
            row.weights
                .iter_mut()
                .zip(&blend.weights)
                .for_each(|(to, &from)| *to = scaled(from, factor));
            *row.updates = updates;
        }
        for at in 0..self.schema.width() {
            let updates =
                blend.row(shards, |shard| Some(shard.spread(shard.weights(shard.places[at]?))));
            for (output, &weight) in (0..).zip(&blend.weights) {
                let slot = self.tables[DENSE].claim(output);
                let row = self.tables[DENSE].row_mut(slot);
                row.weights[at] = scaled(weight, self.scaling.dense.factors[at]);
                *row.updates = updates.max(*row.updates);
            }
        }
    }
}
