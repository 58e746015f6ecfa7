//! Describes a model with trees: how its score depends on each column, and on which pairs of them.
//!
//! Both are partial dependences. One or two columns are set to some values, and all others are
//! averaged over, as in `trees::crosses`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::example::{DENSE, outputs};
use super::feature_columns::FeatureColumns;
use super::model::Linear;
use super::shares::cell_value;
use super::trees::Ensemble;
use super::trees::bins::Column;
use super::trees::crosses::Cross;
use crate::model::inspection::{ColumnCross, Curve, CurvePoint};
use crate::model::key::Key;
use crate::model::params::RowId;

/// The commonest levels of a category, which its curve lists.
const LEVELS: usize = 32;

/// The pairs of columns whose dependence is summed. The first trees bring the strong ones.
const MAX_PAIRS: usize = 2048;

/// For two axes and an output, the effect of each pair of probes.
type Grids = BTreeMap<(usize, usize, usize), Vec<f64>>;

/// One value of a column.
struct Probe {
    value: Value,
    /// The number that the column's feature has, less its origin. NaN if there is none.
    number: f32,
    /// The hash of the indicator that a row with this value has.
    indicator: u64,
    /// About how common the value is.
    weight: f64,
}

/// A column of any of the ensembles. A column of codes is one axis, as a number and as a category.
struct Axis<'a> {
    name: &'a str,
    dense: Option<usize>,
    probes: Vec<Probe>,
}

impl Axis<'_> {
    /// The features of a row with this value, as `Binner::fill` takes them.
    fn sparse(&self, probe: &Probe) -> impl Iterator<Item = (u64, f32)> {
        let number = (self.dense.is_none() && probe.number.is_finite())
            .then(|| (hash(self.name), probe.number));
        number.into_iter().chain([(probe.indicator, 1.0)])
    }

    /// Whether each probe meets a cross's conditions on this axis, less the mean of that, and the
    /// share of rows that do. `bins` has those of each probe.
    fn changes(&self, cross: &Cross, ensemble: &Ensemble, bins: &[Vec<u8>]) -> (Vec<f64>, f64) {
        let is_own = |column: usize| ensemble.columns[column].name() == self.name;
        let own = Vec::from_iter(cross.conditions.iter().filter(|own| is_own(own.column)));
        let meets = |bins: &Vec<u8>| own.iter().all(|own| own.bins.contains(bins[own.column]));
        let mut changes = Vec::from_iter(bins.iter().map(meets).map(f64::from));
        self.centre(&mut changes);
        (changes, own.iter().map(|own| own.share).product())
    }

    fn weights(&self) -> impl Iterator<Item = f64> {
        let total = self.probes.iter().map(|probe| probe.weight).sum::<f64>();
        self.probes.iter().map(move |probe| probe.weight / total)
    }

    fn centre(&self, values: &mut [f64]) {
        let mean = values.iter().zip(self.weights()).map(|(own, weight)| own * weight).sum::<f64>();
        values.iter_mut().for_each(|value| *value -= mean);
    }
}

fn hash(name: &str) -> u64 {
    Key::of(name.as_bytes()).hash
}

impl Linear {
    fn axis<'a>(&self, column: &'a Column, features: &FeatureColumns) -> Axis<'a> {
        let name = column.name();
        let feature = features.named(name).filter(|own| own.dense.is_some());
        let indicator = |level: &str, value: Value| {
            let indicator = hash(&format!("{name}={level}"));
            let weight = self.mean_of_sparse(self.names.vocabulary.find(indicator)).max(1e-9);
            Probe { value, number: f32::NAN, indicator, weight }
        };
        let dense = feature.and_then(|own| own.dense);
        let probes = match column {
            Column::Category { levels, .. } => {
                let value = |level: &str| if level.is_empty() { Value::Null } else { level.into() };
                levels
                    .iter()
                    .take(LEVELS)
                    .map(|(level, _)| indicator(level, value(level)))
                    .collect()
            }
            Column::Number { points, missing, .. } => {
                let origin = dense.map_or(0.0, |at| self.schema.origins[at]);
                let probe = |same: &[f64]| {
                    let number = (same[0] - origin) as f32;
                    let value = cell_value(feature.map(|own| own.role), number, origin);
                    let (indicator, weight) = (
                        hash(&format!("{name}=={value}")),
                        same.len() as f64 / points.len() as f64,
                    );
                    Probe { value, number, indicator, weight }
                };
                let missing = (*missing == 0).then(|| indicator("", Value::Null));
                points.chunk_by(|a, b| a == b).map(probe).chain(missing).collect()
            }
        };
        Axis { name, dense, probes }
    }

    /// What the linear weights give a probe for one output.
    fn linear_effect(&self, axis: &Axis, probe: &Probe, output: usize) -> f64 {
        let sparse = axis.sparse(probe).map(|(hash, value)| {
            let row = match axis.name.parse() {
                Ok(index) if hash != probe.indicator && !self.schema.is_table() => {
                    self.names.row_of_index(index)
                }
                _ => self.names.vocabulary.find(hash),
            };
            f64::from(self.sparse_table().row(row)[output] * value)
        });
        let dense = axis.dense.filter(|_| !probe.number.is_nan()).map(|at| {
            let (scaling, weight) =
                (&self.scaling.dense, self.tables[DENSE].row(output as RowId)[at]);
            f64::from(weight * scaling.factors[at]) * f64::from(probe.number - scaling.means[at])
        });
        sparse.chain(dense).sum()
    }

    /// The curves, the steepest first, and the `top` strongest crosses. Effects are multiplied by
    /// `factor`, as the equation's weights are.
    pub(super) fn curves_and_crosses(
        &self,
        factor: f64,
        top: usize,
    ) -> (Vec<Curve>, Vec<ColumnCross>) {
        let (features, outputs) = (FeatureColumns::new(&self.schema), outputs(self.labels().len()));
        let mut columns = Vec::from_iter(self.trees.ensembles.iter().flat_map(|own| &own.columns));
        columns.sort_by_key(|own| (own.name(), matches!(own, Column::Category { .. })));
        columns.dedup_by_key(|own| own.name());
        let axes = Vec::from_iter(columns.into_iter().map(|own| self.axis(own, &features)));
        // For each axis and output, the effect of each probe.
        let mut singles = Vec::from_iter(axes.iter().map(|axis| {
            let effects = |output| {
                axis.probes.iter().map(|own| self.linear_effect(axis, own, output)).collect()
            };
            Vec::<Vec<f64>>::from_iter((0..outputs).map(effects))
        }));
        let mut pairs = Grids::new();
        for ensemble in &self.trees.ensembles {
            let axis_of = |column: &Column| axes.partition_point(|axis| axis.name < column.name());
            let axis_of = Vec::from_iter(ensemble.columns.iter().map(axis_of));
            let bins = Vec::from_iter(axes.iter().map(|axis| probe_bins(ensemble, axis)));
            for cross in ensemble.crosses() {
                let mut own =
                    Vec::from_iter(cross.conditions.iter().map(|own| axis_of[own.column]));
                own.sort_unstable();
                own.dedup();
                let changes = Vec::from_iter(
                    own.iter().map(|&at| axes[at].changes(&cross, ensemble, &bins[at])),
                );
                for (place, (first, share)) in changes.iter().enumerate() {
                    let size = cross.mean() / share;
                    add_scaled(&mut singles[own[place]][cross.output], size, first);
                    for (&other, (second, share)) in own.iter().zip(&changes).skip(place + 1) {
                        let key = (own[place], other, cross.output);
                        if pairs.len() < MAX_PAIRS || pairs.contains_key(&key) {
                            let grid = pairs
                                .entry(key)
                                .or_insert_with(|| vec![0.0; first.len() * second.len()]);
                            for (row, change) in grid.chunks_mut(second.len().max(1)).zip(first) {
                                add_scaled(row, size / share * change, second);
                            }
                        }
                    }
                }
            }
        }
        let mut curves =
            Vec::from_iter(axes.iter().zip(singles).map(|(axis, own)| curve(axis, own, factor)));
        curves.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let factor = factor.abs() / (outputs as f64).sqrt();
        (curves, strongest_crosses((&axes, &pairs), &self.trees.ensembles, factor, top))
    }
}

fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

/// For each probe of an axis, the bins of a row that has nothing else.
fn probe_bins(ensemble: &Ensemble, axis: &Axis) -> Vec<Vec<u8>> {
    let bins = |probe: &Probe| {
        let mut bins = Vec::new();
        ensemble.binner.clear(1, &mut bins);
        ensemble.binner.fill(|_| probe.number, axis.sparse(probe), (&mut bins, 1));
        bins
    };
    axis.probes.iter().map(bins).collect()
}

fn curve(axis: &Axis, mut effects: Vec<Vec<f64>>, factor: f64) -> Curve {
    effects.iter_mut().for_each(|own| axis.centre(own));
    let point = |(at, probe): (usize, &Probe)| CurvePoint {
        value: probe.value.clone(),
        effects: effects.iter().map(|own| factor * own[at] + 0.0).collect(),
    };
    let points = Vec::from_iter(axis.probes.iter().enumerate().map(point));
    let squares = points.iter().map(|point| point.effects.iter().map(|own| own * own).sum::<f64>());
    let variance = squares.zip(axis.weights()).map(|(own, weight)| own * weight).sum::<f64>();
    Curve {
        column: axis.name.to_owned(),
        strength: (variance / effects.len() as f64).sqrt(),
        points,
    }
}

fn strongest_crosses(
    (axes, pairs): (&[Axis], &Grids),
    ensembles: &[Ensemble],
    factor: f64,
    top: usize,
) -> Vec<ColumnCross> {
    let mut variances = BTreeMap::<_, f64>::new();
    for (&(first, second, _), grid) in pairs {
        let weights = axes[first]
            .weights()
            .flat_map(|own| axes[second].weights().map(move |other| own * other));
        let variance =
            grid.iter().zip(weights).map(|(own, weight)| weight * own * own).sum::<f64>();
        *variances.entry([axes[first].name, axes[second].name]).or_default() += variance;
    }
    for (ensemble, pair) in
        ensembles.iter().flat_map(|own| own.pairs.iter().map(move |pair| (own, pair)))
    {
        let cells = Vec::from_iter(pair.sorted().into_iter().map(|own| own.1.map(f64::from)));
        let squares = cells.iter().map(|[value, curvature]| curvature * value * value).sum::<f64>();
        let mut names = ensemble.columns_of(pair).map(Column::name);
        names.sort_unstable();
        *variances.entry(names).or_default() +=
            squares / cells.iter().map(|own| own[1]).sum::<f64>().max(1e-30);
    }
    let mut crosses = Vec::from_iter(variances.into_iter().map(|(pair, variance)| ColumnCross {
        columns: pair.map(str::to_owned),
        strength: factor * variance.sqrt(),
    }));
    crosses.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    crosses.truncate(top);
    crosses
}
