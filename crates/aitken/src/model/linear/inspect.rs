//! A linear model's strongest features.

use super::example::{DENSE, INTERCEPT, SPARSE};
use super::model::Linear;
use crate::model::error::counted;
use crate::model::inspection::{FeatureWeight, Inspection, keep_top};
use crate::model::kind::Kind;
use crate::model::params::RowId;

/// A feature, by its table and its place there.
type Place = (usize, RowId);

impl Linear {
    /// How the model reads data, and what it predicts.
    pub(crate) fn description(&self) -> String {
        self.resources().describe(match self.labels().len() {
            0 => format!("{}, for regression", self.schema),
            count if self.schema.multi_label => {
                format!("{}, with sets of {}", self.schema, counted(count, "label"))
            }
            1 => format!("{}, with 1 class", self.schema),
            classes => format!("{}, with {} classes", self.schema, classes),
        })
    }

    /// Describes the model, with the `top` strongest features of each class.
    pub fn inspect(&self, top: usize) -> Inspection {
        let labels = self.labels().iter().map(String::as_str);
        let labels = labels.chain(self.labels().is_empty().then_some("")).enumerate();
        let (weights, features) = match &self.sparse_weights {
            Some(own) => (self.count_sparse(own), self.strongest_sparse(own, top)),
            None => (
                self.weights(self.names.vocabulary.len()),
                labels.flat_map(|(class, label)| self.strongest(class, label, top)).collect(),
            ),
        };
        Inspection {
            kind: Kind::Linear,
            labels: self.labels().to_vec(),
            weights,
            examples: self.totals.examples,
            settings: self.settings.stored(Kind::Linear),
            input: self.description(),
            columns: self.schema.roles(),
            template: None,
            cut_off: self.cut_off.clone(),
            equation: self.sparse_weights.is_none().then(|| self.equation(top)),
            transitions: Vec::new(),
            features,
        }
    }

    /// The weight that multiplies the feature's scaled value. With two classes, the second's weight
    /// is the negative of the first's.
    fn weight(&self, class: usize, (table, at): Place) -> f32 {
        let (output, sign) =
            if self.labels().len() == 2 && class == 1 { (0, -1.0) } else { (class, 1.0) };
        sign * match table {
            SPARSE => self.sparse_table().row(at)[output],
            _ => self.tables[DENSE].row(output as RowId)[at as usize],
        }
    }

    /// Features are ranked by the contribution of a typical value, so their units do not matter. A
    /// regressor's features are ranked by the magnitude of that contribution.
    fn strongest(&self, class: usize, label: &str, top: usize) -> Vec<FeatureWeight> {
        let (vocabulary, own) = (&self.names.vocabulary, self.scaling.sparse.factors());
        let factor =
            |row| own(row) * (self.tracked.factors / self.totals.labels.max(1) as f64) as f32;
        let sparse = (INTERCEPT + 1..vocabulary.len() as RowId).map(|row| (SPARSE, row));
        let mut best: Vec<(f32, Place)> = Vec::new();
        for place in sparse.chain((0..self.schema.width() as RowId).map(|at| (DENSE, at))) {
            let usual = if place.0 == SPARSE {
                factor(place.1) * self.scaling.sparse.usual_value(place.1)
            } else {
                1.0
            };
            let effect = self.weight(class, place) * usual;
            let effect = if self.labels().is_empty() { effect.abs() } else { effect };
            best.extend((effect > 0.0).then_some((effect, place)));
            if best.len() > top.saturating_mul(2).max(256) {
                keep_top(&mut best, top);
            }
        }
        keep_top(&mut best, top);
        let describe = |(_, place @ (table, at)): (f32, Place)| {
            let (name, factor) = match table {
                SPARSE => (String::from_utf8_lossy(vocabulary.name(at)).into_owned(), factor(at)),
                _ => (self.schema.dense_name(at as usize), self.scaling.dense.factors[at as usize]),
            };
            FeatureWeight {
                label: label.to_owned(),
                name,
                after: None,
                weight: self.weight(class, place) * factor,
            }
        };
        best.into_iter().map(describe).collect()
    }
}
