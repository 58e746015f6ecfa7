//! A model's weights for unscaled input values, by feature index, as exports need them.

use super::example::{DENSE, INTERCEPT, outputs};
use super::model::Linear;
use crate::model::error::Result;
use crate::model::exchange::ExportFormat;
use crate::model::options::RowFormat;
use crate::model::params::{NO_ROW, RowId};
use crate::model::records::schema::Role;

/// An export has a weight for every index up to the largest, and at most this many in all.
pub(crate) const MAX_WEIGHTS: u64 = 1 << 28;

/// A score is Σ (x − origin − mean) · weight + intercept, over the columns. For documents, it is
/// then divided by the length of the row.
pub(crate) struct Unscaled {
    pub outputs: usize,
    /// The LIBSVM index of the first column.
    pub first_index: u64,
    /// For each column, a weight for each output.
    pub weights: Vec<f64>,
    pub intercepts: Vec<f64>,
    pub origins: Vec<f64>,
    pub means: Vec<f32>,
    /// The factor of each column when the length of a row is computed.
    pub factors: Vec<f32>,
    /// For each column, its sentinels, each with the sparse row that takes the place of its value.
    pub sentinels: Vec<Vec<(f64, RowId)>>,
}

impl Linear {
    /// The amount that a value of 1 in this sparse feature adds to each output.
    pub(crate) fn sparse_weights(&self, row: RowId) -> impl Iterator<Item = f64> {
        let factor = self.scaling.factor(row);
        let weights = &self.sparse_table().row(row)[..outputs(self.labels().len())];
        weights.iter().map(move |&weight| f64::from(weight) * f64::from(factor))
    }

    /// For a matrix whose first column has this LIBSVM index: the weights of each column for all
    /// outputs, and the constant of each output.
    pub(crate) fn coefficients(&self, first_index: u64) -> Option<[Vec<f64>; 2]> {
        let mut own = self.unscaled(ExportFormat::Liblinear).ok()?;
        let is_amount = |role: Role| role.is_dense() && role != Role::Time;
        (self.schema.count(|role| role.is_feature() && !is_amount(role)) == 0).then_some(())?;
        self.schema.column_crosses.is_empty().then_some(())?;
        let mut constants = own.intercepts;
        for (column, weights) in own.weights.chunks(own.outputs).enumerate() {
            let shift = own.origins[column] + f64::from(own.means[column]);
            constants.iter_mut().zip(weights).for_each(|(constant, w)| *constant -= shift * w);
        }
        constants.iter_mut().for_each(|constant| *constant += self.targets.origin.unwrap_or(0.0));
        match (own.first_index, first_index) {
            _ if self.schema.format != RowFormat::Libsvm => {}
            (0, 1) => drop(own.weights.drain(..own.outputs)),
            (1, 0) => drop(own.weights.splice(..0, vec![0.0; own.outputs])),
            _ => {}
        }
        if self.schema.is_table() {
            // A column that is left out has the weight 0.
            let (mut dense, zeros) = (own.weights.chunks(own.outputs), vec![0.0; own.outputs]);
            let inputs = self.schema.columns.iter().filter(|column| column.role != Role::Label);
            let all = inputs
                .map(|column| if column.role.is_dense() { dense.next() } else { Some(&zeros[..]) });
            own.weights = all.flatten().flatten().copied().collect();
        }
        Some([own.weights, constants])
    }

    /// The weights for unscaled values. An array's or a table's numeric columns are taken in order.
    pub(crate) fn unscaled(&self, format: ExportFormat) -> Result<Unscaled> {
        if self.sparse_weights.is_some() {
            return Err(format
                .cannot_hold("a model of row-adagrad")
                .remedy("export it to compact"));
        }
        let (schema, vocabulary) = (&self.schema, &self.names.vocabulary);
        let (outputs, numbered) =
            (outputs(self.labels().len()), schema.format == RowFormat::Libsvm);
        let index = |name: &[u8]| {
            let index = str::from_utf8(name).ok().and_then(|name| name.parse::<u64>().ok());
            index.ok_or_else(|| format.cannot_hold("features that have names and no numbers"))
        };
        let dense = (0..schema.width()).map(|at| match numbered {
            true => index(schema.dense[at].as_bytes()),
            false => Ok(at as u64 + 1),
        });
        let indicators = self.indicators();
        let is_column = |row: &RowId| indicators.binary_search_by_key(row, |own| own.row).is_err();
        let rows =
            (INTERCEPT + 1..vocabulary.len() as RowId).filter(|row| numbered && is_column(row));
        let sparse = rows.clone().map(|row| index(vocabulary.name(row)));
        let indices: Vec<u64> = dense.chain(sparse).collect::<Result<_>>()?;
        let first_index = u64::from(self.first_index());
        let last = indices.iter().copied().max().unwrap_or(first_index);
        if last >= MAX_WEIGHTS / outputs as u64 {
            return Err(format
                .cannot_hold(format!("the index {last}, as it has weights for all below it too"))
                .remedy("number the features from 1 without wide gaps, or export to compact"));
        }
        let width = (last + 1 - first_index) as usize;
        let factor = self.scaling.sparse.factors();
        let mut out = Unscaled {
            outputs,
            first_index,
            weights: vec![0.0; width * outputs],
            intercepts: self.sparse_weights(INTERCEPT).collect(),
            origins: vec![0.0; width],
            means: vec![0.0; width],
            factors: vec![factor(NO_ROW); width],
            sentinels: vec![Vec::new(); width],
        };
        for own in &indicators {
            out.sentinels[(indices[own.feature] - first_index) as usize].push((own.code, own.row));
        }
        let mut columns = indices.iter().map(|index| (index - first_index) as usize);
        for (at, column) in (0..schema.width()).zip(&mut columns) {
            let scaling = &self.scaling.dense;
            (out.origins[column], out.means[column]) = (schema.origins[at], scaling.means[at]);
            for (output, weight) in (0..).zip(&mut out.weights[column * outputs..][..outputs]) {
                let scaled = self.tables[DENSE].row(output)[at];
                *weight = f64::from(scaled) * f64::from(scaling.factors[at]);
            }
        }
        for (row, column) in rows.zip(columns) {
            out.factors[column] = factor(row);
            let weights = out.weights[column * outputs..].iter_mut();
            weights.zip(self.sparse_weights(row)).for_each(|(to, from)| *to = from);
        }
        Ok(out)
    }
}
