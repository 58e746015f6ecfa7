//! A linear model's weights in the user's own units, from which a prediction can be computed by hand.

use super::example::{DENSE, INTERCEPT, outputs};
use super::feature_columns::{FeatureColumn, FeatureColumns};
use super::model::Linear;
use crate::model::inspection::{Coefficient, Equation, Link, RowLength, Term, keep_top};
use crate::model::params::{NO_ROW, RowId};
use crate::model::records::schema::Role;

/// Unless more are asked for, a column lists as many categories or words as have this many weights.
const LISTED_WEIGHTS: usize = 2000;

/// The kind of a sparse feature of a column, and its value, from the `rest` of its name.
fn term_of<'n>(column: &FeatureColumn, rest: &'n str) -> (Term, &'n str) {
    match (column.role, rest.strip_prefix('=')) {
        _ if column.is_cross => (Term::Cross, rest),
        (Role::Text, _) => (Term::Word, rest),
        (_, _) if rest.is_empty() => (Term::Missing, rest),
        (Role::Coded, Some(code)) => (Term::Code, code),
        (Role::Time, _) if rest.contains('=') => (Term::Calendar, rest),
        (_, _) => (Term::Category, rest),
    }
}

impl Linear {
    /// The model's equation, with at least the `top` strongest sparse features of each column.
    pub(super) fn equation(&self, top: usize) -> Equation {
        let (labels, calibration) = (self.labels(), &self.tracked.calibration);
        let positive = self.positive_class().unwrap_or(0);
        let (link, names, factor) = match labels.len() {
            0 if self.settings.predicts_counts() => (Link::Log, Vec::new(), 1.0),
            0 => (Link::Identity, Vec::new(), 1.0),
            2 => (Link::Logistic, vec![labels[positive].clone()], self.contrast(positive)[0]),
            _ if self.one_against_rest => {
                (Link::OneAgainstRest, labels.to_vec(), calibration.inverse_temperature)
            }
            _ => (Link::Softmax, labels.to_vec(), calibration.inverse_temperature),
        };
        let of_row = |row| Vec::from_iter(self.sparse_weights(row).map(|own| factor * own + 0.0));
        let row_length = self.scaling.unit_rows.then(|| RowLength {
            intercept: of_row(INTERCEPT),
            intercept_scale: self.scaling.intercept.into(),
            unknown_scale: self.scaling.factor(NO_ROW).into(),
        });
        let mut intercept = match row_length {
            Some(_) => vec![0.0; outputs(labels.len())],
            None => of_row(INTERCEPT),
        };
        intercept[0] += self.targets.origin.unwrap_or(0.0);

        let columns = FeatureColumns::new(&self.schema);
        let (listed, omitted) = self.listed_rows(&columns, top);
        let mut coefficients = Vec::new();
        for (at, rows) in listed.into_iter().enumerate() {
            let column = columns.all.get(at);
            if let Some(number) = column.and_then(|own| self.dense_coefficient(own, factor)) {
                let centre = number.if_missing.unwrap_or(0.0);
                intercept
                    .iter_mut()
                    .zip(&number.weights)
                    .for_each(|(sum, own)| *sum -= own * centre);
                coefficients.push(number);
            }
            for row in rows {
                let name = String::from_utf8_lossy(self.names.vocabulary.name(row));
                let found = column.zip(columns.of_sparse(&name));
                let (term, value) =
                    found.map_or((Term::Feature, ""), |(own, (_, rest))| term_of(own, rest));
                coefficients.push(Coefficient {
                    column: column.map_or(&*name, |own| &own.name).to_owned(),
                    term,
                    value: value.to_owned(),
                    unit: String::new(),
                    weights: of_row(row),
                    if_missing: None,
                    scale: self.scaling.unit_rows.then(|| self.scaling.factor(row).into()),
                });
            }
        }
        let label_noise = calibration.noise;
        let (curves, crosses) = self.curves_and_crosses(factor, top);
        Equation {
            curves,
            crosses,
            link,
            outputs: names,
            intercept,
            coefficients,
            omitted,
            label_noise,
            row_length,
        }
    }

    /// The coefficient of a column's number or time, if it has one. All weights are multiplied by `factor`.
    fn dense_coefficient(&self, column: &FeatureColumn, factor: f64) -> Option<Coefficient> {
        let (at, scaling) = (column.dense?, &self.scaling.dense);
        let factor = factor * f64::from(scaling.factors[at]);
        let weight = |output| factor * f64::from(self.tables[DENSE].row(output)[at]) + 0.0;
        Some(Coefficient {
            column: column.name.clone(),
            term: if column.role == Role::Time { Term::Time } else { Term::Number },
            value: String::new(),
            unit: column.unit.to_owned(),
            weights: (0..outputs(self.labels().len()) as RowId).map(weight).collect(),
            if_missing: Some(self.schema.origins[at] + f64::from(scaling.means[at])),
            scale: None,
        })
    }

    /// The strongest sparse rows of each column and last of no column, and the number of all others.
    fn listed_rows(&self, columns: &FeatureColumns, top: usize) -> (Vec<Vec<RowId>>, usize) {
        let vocabulary = &self.names.vocabulary;
        let most = top.max(LISTED_WEIGHTS / outputs(self.labels().len()));
        let mut lists = vec![Vec::new(); columns.all.len() + 1];
        for row in INTERCEPT + 1..vocabulary.len() as RowId {
            let name = String::from_utf8_lossy(vocabulary.name(row));
            let list = &mut lists[columns.of_sparse(&name).map_or(columns.all.len(), |own| own.0)];
            let size = self.sparse_weights(row).fold(0.0, |most, weight| weight.abs().max(most));
            let usual = if self.scaling.sparse.enabled {
                self.scaling.sparse.usual_value(row)
            } else {
                1.0
            };
            list.push((size as f32 * usual, row));
            if list.len() > most.saturating_mul(2) {
                keep_top(list, most);
            }
        }
        lists.iter_mut().for_each(|list| keep_top(list, most));
        let omitted = vocabulary.len() - 1 - lists.iter().map(Vec::len).sum::<usize>();
        (
            lists.into_iter().map(|list| list.into_iter().map(|own| own.1).collect()).collect(),
            omitted,
        )
    }
}
