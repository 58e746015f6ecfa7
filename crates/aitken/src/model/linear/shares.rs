//! Splits a row's score into that of an average training row and a share for each column or word.
//!
//! A feature's share is what it adds to this row's score, less what it adds on average. The shares
//! of a column's features are summed, except that each word of a text has a share of its own, as has
//! each sparse feature outside a table. The words that a row lacks get one share together.

use serde_json::Value;

use super::example::{DENSE, Example, INTERCEPT, outputs};
use super::feature_columns::FeatureColumns;
use super::model::Linear;
use super::targets::Origin;
use super::trees::Ensemble;
use super::trees::bins::Column;
use super::trees::crosses::Cross;
use crate::model::explanation::{Explanation, Share};
use crate::model::kernels::vectorised;
use crate::model::options::Method;
use crate::model::params::{Feature, NO_ROW, RowId};
use crate::model::records::numbers::shortest;
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::records::schema::Role;
use crate::model::records::times;

/// What each column adds to the outputs of an average training row.
pub(crate) struct AverageRow<'a> {
    model: &'a Linear,
    columns: FeatureColumns<'a>,
    /// The outputs of each column, and last of the features that belong to none.
    effects: Vec<Vec<f64>>,
    /// The mean of the factor that normalises the length of a document.
    length_factor: f64,
    /// The leaves of each ensemble of trees.
    crosses: Vec<Vec<Cross>>,
}

/// The shares of one row, while they are summed.
pub(crate) struct Shares<'a> {
    columns: &'a FeatureColumns<'a>,
    /// The factor of each output in the score that is explained.
    contrast: Vec<f64>,
    /// The score of an average row.
    pub base: f64,
    /// A share for each column, and last one for the absent features that belong to none.
    by_column: Vec<Share>,
    /// The row's words and its features that belong to no column, each with its name in the model.
    separate: Vec<(String, Share)>,
}

impl Shares<'_> {
    /// What an amount for each of the model's outputs adds to the score that is explained.
    pub fn effect(&self, outputs: impl IntoIterator<Item = impl Into<f64>>) -> f64 {
        self.contrast.iter().zip(outputs).map(|(factor, output)| factor * output.into()).sum()
    }

    /// Adds to the share of the column that has this dense feature.
    pub fn add_dense(&mut self, index: usize, amount: f64) {
        self.by_column[self.columns.of_dense[index]].share += amount;
    }

    /// Adds to the share that a sparse feature belongs to, whether or not the row has the feature.
    pub fn add_sparse(&mut self, name: &str, amount: f64) {
        let column = self.columns.of_sparse(name).map_or(self.columns.all.len(), |found| found.0);
        let own = self.separate.iter_mut().find(|own| own.0 == name).map(|own| &mut own.1);
        own.unwrap_or(&mut self.by_column[column]).share += amount;
    }

    /// Adds to the share that a column of the trees belongs to.
    fn add_binned(&mut self, column: &Column, amount: f64) {
        let Column::Number { feature, .. } = column else {
            let prefix = format!("{}=", column.name());
            let level = self.separate.iter().map(|own| &own.0).find(|own| own.starts_with(&prefix));
            return self.add_sparse(&level.unwrap_or(&prefix).clone(), amount);
        };
        match self.columns.named(feature).and_then(|own| own.dense) {
            Some(index) => self.add_dense(index, amount),
            None => self.add_sparse(feature, amount),
        }
    }

    fn finish(self, model: &Linear, class: usize) -> Explanation {
        let columns = self.by_column.into_iter().filter(|own| !own.absent || own.share != 0.0);
        let mut shares: Vec<_> =
            columns.chain(self.separate.into_iter().map(|own| own.1)).collect();
        shares.sort_by(|a, b| b.share.abs().total_cmp(&a.share.abs()));
        let score = self.base + shares.iter().map(|own| own.share).sum::<f64>();
        let label = model.labels().get(class).cloned();
        let prediction =
            model.settings.predicts_counts().then(|| Origin::Logarithm(score).value(0.0));
        Explanation { label, score, prediction, base: self.base, shares }
    }
}

impl Linear {
    /// Whether the model has the statistics of its training rows. One from LIBLINEAR has none, and
    /// neither has one that was trained with `--scaling off`.
    pub(crate) fn knows_averages(&self) -> bool {
        self.settings.scaling
    }

    /// The mean of a dense feature's scaled values. A missing value is scaled to 0.
    fn mean_of_dense(&self, at: usize) -> f64 {
        let scaling = &self.scaling.dense;
        let [count, sum, ..] = scaling.sums_about(at, scaling.means[at].into());
        // Newton's method counts every row, and the others only those that have a value.
        let is_newton = self.settings.optimizer == Method::Newton;
        let rows = if is_newton { count } else { count.max(self.totals.learned() as f64) };
        if rows > 0.0 { sum / rows * f64::from(scaling.factors[at]) } else { 0.0 }
    }

    /// The mean of a sparse feature's scaled values, before a document's length is normalised.
    pub(super) fn mean_of_sparse(&self, row: RowId) -> f64 {
        let scaling = &self.scaling.sparse;
        if scaling.enabled {
            let presence = f64::from(scaling.count(row)) / f64::from(scaling.counted_rows().max(1));
            presence * f64::from(scaling.usual_value(row) * self.scaling.factor(row))
        } else if self.knows_averages() {
            // Newton's method stores the number of rows that had each feature. Those of a table are
            // indicators, and others are taken to be. Every row has the intercept, if there is one.
            let table = self.sparse_table();
            let rows = if self.settings.intercept {
                table.updates(INTERCEPT)
            } else {
                self.totals.learned()
            };
            (table.updates(row) as f64 / rows.max(1) as f64).min(1.0)
        } else {
            0.0
        }
    }

    /// The factor of each output in the explained score of a class. A regressor's class is 0.
    pub(super) fn contrast(&self, class: usize) -> Vec<f64> {
        let (classes, factor) = (self.labels().len(), self.tracked.calibration.inverse_temperature);
        // The softmax ignores what all classes have in common, so that explains nothing.
        let common = if self.one_against_rest { 0.0 } else { 1.0 / classes as f64 };
        match classes {
            0 => vec![1.0],
            1 | 2 => vec![if class == 0 { factor } else { -factor }],
            _ => (0..classes)
                .map(|own| factor * (f64::from(u8::from(own == class)) - common))
                .collect(),
        }
    }
}

impl<'a> AverageRow<'a> {
    pub fn of(model: &'a Linear) -> Self {
        let (columns, vocabulary) = (FeatureColumns::new(&model.schema), &model.names.vocabulary);
        let length_factor = match model.scaling.unit_rows {
            true => model.tracked.factors / model.totals.labels.max(1) as f64,
            false => 1.0,
        };
        let mut effects = vec![vec![0.0; outputs(model.labels().len())]; columns.all.len() + 1];
        for (at, &column) in columns.of_dense.iter().enumerate() {
            let mean = model.mean_of_dense(at);
            for (output, effect) in (0..).zip(&mut effects[column]) {
                *effect = f64::from(model.tables[DENSE].row(output)[at]) * mean;
            }
        }
        for row in INTERCEPT + 1..vocabulary.len() as RowId {
            let name = String::from_utf8_lossy(vocabulary.name(row));
            let column = columns.of_sparse(&name).map_or(columns.all.len(), |found| found.0);
            let mean = length_factor * model.mean_of_sparse(row);
            for (effect, &weight) in effects[column].iter_mut().zip(model.sparse_table().row(row)) {
                *effect += f64::from(weight) * mean;
            }
        }
        let crosses = model.trees.ensembles.iter().map(Ensemble::crosses).collect();
        Self { model, columns, effects, length_factor, crosses }
    }

    /// Explains a class's score for one good row.
    pub fn explain(&self, rows: &Rows, index: usize, class: usize) -> Explanation {
        let mut shares = self.shares_of_empty_row(class);
        self.add_features(rows, index, &mut shares);
        self.add_trees(rows, index, &mut shares);
        shares.finish(self.model, class)
    }

    /// The shares of a row that adds nothing, in which each column lacks its average effect.
    fn shares_of_empty_row(&self, class: usize) -> Shares<'_> {
        let mut shares = Shares {
            columns: &self.columns,
            contrast: self.model.contrast(class),
            base: self.model.targets.origin.unwrap_or(0.0),
            by_column: Vec::new(),
            separate: Vec::new(),
        };
        for (at, effects) in self.effects.iter().enumerate() {
            let (column, average) =
                (self.columns.all.get(at), shares.effect(effects.iter().copied()));
            shares.base += average;
            shares.by_column.push(Share {
                column: column.map(|own| own.name.clone()).unwrap_or_default(),
                value: Value::Null,
                absent: column.is_none_or(|own| own.role == Role::Text),
                share: 0.0 - average,
            });
        }
        shares
    }

    /// The row's features as the scorer scales them. The sparse ones keep their order.
    fn scaled(&self, rows: &Rows, index: usize) -> Example {
        let (Linear { names, scaling, .. }, row) = (self.model, rows.row(index));
        let scale = |parsed: &Feature| {
            let row = match parsed.row {
                ..DIRECT => names.row_of_index(parsed.row),
                _ => names.vocabulary.find(rows.hash(parsed)),
            };
            Feature { row, value: parsed.value * scaling.factor(row) }
        };
        let mut example =
            Example { sparse: row.sparse.iter().map(scale).collect(), ..Example::default() };
        vectorised!(simd => scaling.complete(simd, row.dense, &mut example));
        example
    }

    fn add_trees(&self, rows: &Rows, index: usize, shares: &mut Shares) {
        let mut bins = Vec::new();
        for (ensemble, crosses) in self.model.trees.ensembles.iter().zip(&self.crosses) {
            let row = ensemble.bin(rows, index..index + 1, &mut bins);
            // The cells of a pair average about 0, so each of its columns has half of the row's.
            for pair in &ensemble.pairs {
                let value = pair.values(row, ensemble.columns.len()).sum::<f32>();
                let value = shares.contrast[pair.output] * f64::from(value);
                ensemble
                    .columns_of(pair)
                    .iter()
                    .for_each(|own| shares.add_binned(own, value / 2.0));
            }
            let mut amounts = vec![0.0; bins.len()];
            for cross in crosses {
                let factor = shares.contrast[cross.output];
                shares.base += factor * cross.mean();
                cross.add_shapley_values(&bins, factor, &mut amounts);
            }
            ensemble
                .columns
                .iter()
                .zip(amounts)
                .for_each(|(own, amount)| shares.add_binned(own, amount));
        }
    }

    fn add_features(&self, rows: &Rows, index: usize, shares: &mut Shares) {
        let (model, row, example) = (self.model, rows.row(index), self.scaled(rows, index));
        for (at, &column) in self.columns.of_dense.iter().enumerate() {
            let outputs = 0..shares.contrast.len() as RowId;
            let weight = shares.effect(outputs.map(|output| model.tables[DENSE].row(output)[at]));
            shares.add_dense(at, weight * f64::from(example.dense[at]));
            shares.by_column[column].value = cell_value(
                Some(self.columns.all[column].role),
                row.dense[at],
                model.schema.origins[at],
            );
        }
        let mut separate = Vec::new();
        for (parsed, scaled) in row.sparse.iter().zip(&example.sparse) {
            let name = match parsed.row.checked_sub(DIRECT) {
                Some(named) => String::from_utf8_lossy(rows.name(named as usize)).into_owned(),
                None => parsed.row.to_string(),
            };
            let weight = shares.effect(model.sparse_table().row(scaled.row).iter().copied());
            let amount = weight * f64::from(scaled.value) * f64::from(example.factor);
            let (column, value) = match self.columns.of_sparse(&name) {
                Some((column, rest)) if self.columns.all[column].role != Role::Text => {
                    let value = &mut shares.by_column[column].value;
                    if value.is_null() && !rest.is_empty() {
                        *value = rest.into();
                    } else if let Value::String(earlier) = value
                        && self.columns.all[column].is_cross
                    {
                        // A cross with a time has a feature for each part of the calendar.
                        *earlier = format!("{earlier}, {rest}");
                    }
                    shares.add_sparse(&name, amount);
                    continue;
                }
                // A word that the model does not know has no weight.
                _ if scaled.row == NO_ROW => continue,
                Some((column, word)) => (self.columns.all[column].name.clone(), word.into()),
                None => (name.clone(), number(parsed.value, 0.0)),
            };
            // The feature's average effect moves from the share of the absent ones to its own.
            let average = weight * self.length_factor * model.mean_of_sparse(scaled.row);
            shares.add_sparse(&name, average);
            separate.push((name, Share { column, value, absent: false, share: amount - average }));
        }
        shares.separate = separate;
        // In a document the intercept is divided by the length too.
        let intercept = shares.effect(model.sparse_weights(INTERCEPT));
        shares.base += intercept * self.length_factor;
        if let Some(absent) = shares.by_column.iter_mut().find(|own| own.absent) {
            absent.share += intercept * (f64::from(example.factor) - self.length_factor);
        }
    }
}

/// The value of a column that a row holds in 32 bits, less its origin.
pub(super) fn cell_value(role: Option<Role>, held: f32, origin: f64) -> Value {
    if role != Some(Role::Time) || held.is_nan() {
        return number(held, origin);
    }
    let seconds = (origin + f64::from(held)) * times::DAY;
    let mut rounded =
        [times::DAY, 3600.0, 60.0].into_iter().map(|unit| (seconds / unit).round() * unit);
    let roundest = rounded.find(|own| (own / times::DAY - origin) as f32 == held);
    times::spell(roundest.unwrap_or(seconds.round())).into()
}

/// The number with the fewest digits that a row would hold so. That is the user's own, unless it
/// has more digits than the model reads. A missing number is null.
pub(super) fn number(held: f32, origin: f64) -> Value {
    match shortest(origin + f64::from(held), |own| (own - origin) as f32 == held) {
        whole if whole as i64 as f64 == whole => (whole as i64).into(),
        other => other.into(),
    }
}
