//! The names of the features that a model of a table has any use for.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::model::linear::model::Linear;
use crate::model::linear::trees::bins::Column;
use crate::model::params::RowId;

/// A feature of a cross, such as `hour=8 & shop=north`.
pub(super) struct CrossFeature<'a> {
    pub name: &'a str,
    pub parts: Vec<&'a str>,
}

pub(super) struct KnownFeatures<'a> {
    /// The features that cells give. One whose weight is zero may be left only in a cross or a tree.
    of_cells: BTreeSet<String>,
    /// The features of each cross.
    pub of_crosses: Vec<Vec<CrossFeature<'a>>>,
}

impl<'a> KnownFeatures<'a> {
    pub fn new(model: &'a Linear) -> Self {
        let (crosses, vocabulary) = (&model.schema.column_crosses, &model.names.vocabulary);
        let mut of_cells = BTreeSet::new();
        let mut of_crosses = Vec::from_iter(crosses.sets.iter().map(|_| Vec::new()));
        let names = (0..vocabulary.len() as RowId).map(|row| str::from_utf8(vocabulary.name(row)));
        for name in names.flatten() {
            if let Some((cross, parts)) = crosses.split(name) {
                of_cells.extend(parts.iter().map(|&part| part.to_owned()));
                of_crosses[cross].push(CrossFeature { name, parts });
            } else {
                of_cells.insert(name.to_owned());
            }
        }
        for column in model.trees.ensembles.iter().flat_map(|ensemble| &ensemble.columns) {
            of_cells.extend(tree_features(column));
        }
        Self { of_cells, of_crosses }
    }

    /// What follows the prefix in each name that starts with it.
    pub fn after(&self, prefix: &str) -> Vec<&str> {
        let from = self.of_cells.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map_while(|name| name.strip_prefix(prefix)).collect()
    }
}

/// The names of the features that a column of the trees reads, in the order of its levels.
pub(super) fn tree_features(column: &Column) -> Vec<String> {
    match column {
        Column::Number { feature, .. } => vec![feature.clone()],
        Column::Category { name, levels } => {
            levels.iter().map(|(level, _)| format!("{name}={level}")).collect()
        }
    }
}

/// The number that a sentinel or a code is, given its text in the name of a feature.
pub(super) fn number_in_name(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}
