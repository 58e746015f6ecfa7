//! Merges the trees of several models into their mean.

use super::booster::MAX_TREES;
use crate::model::linear::trees::bins::Binner;
use crate::model::linear::trees::{Ensemble, Trees};
use crate::model::records::schema::Schema;
use crate::model::shards::Shards;

/// One model's part in a merge.
pub(crate) struct TreeShard<'a> {
    pub trees: &'a Trees,
    /// The rows that the model has learned from.
    pub rows: f64,
    /// For each of its outputs, the merged output that it adds to, and with which sign.
    pub outputs: Vec<(usize, f32)>,
}

/// The mean of the models' trees, each by the rows that it has learned since their base.
///
/// Copies of one ensemble become one. Where the others are too many, those of the models with the
/// most rows stand for all. Also returns each model's share in the mean.
pub(crate) fn merge_trees(shards: &Shards<TreeShard>, schema: &Schema) -> (Trees, Vec<f64>) {
    let shares = shares(shards);
    let members = Vec::from_iter(shards.members.iter().zip(&shares).filter(|own| *own.1 > 0.0));
    let rows = shards.total(|shard| Some(shard.trees.rows)).max(0.0);
    let mut merged = Trees { ensembles: Vec::new(), rows };
    for &(shard, &share) in &members {
        for ensemble in &shard.trees.ensembles {
            let is_copy = |other: &Ensemble| is_copy(other, ensemble);
            let place = merged.ensembles.iter().position(is_copy).unwrap_or(merged.ensembles.len());
            if place == merged.ensembles.len() {
                merged.ensembles.push(blank(ensemble, schema));
            }
            let sum = &mut merged.ensembles[place];
            sum.rate = (sum.rate + share * ensemble.rate).min(1.0);
            let copies =
                members.iter().filter(|own| own.0.trees.ensembles.iter().any(is_copy)).count()
                    as f32;
            for (sum, pair) in sum.pairs.iter_mut().zip(&ensemble.pairs) {
                let (output, sign) = shard.outputs[pair.output];
                sum.output = output;
                for (&key, [value, curvature]) in &pair.cells {
                    let cell = sum.cells.entry(key).or_default();
                    *cell = [cell[0] + sign * share as f32 * value, cell[1] + curvature / copies];
                }
            }
            // A leaf keeps its curvature per row, which is the mean of those of its copies.
            let growth = (rows.max(1.0) / shard.trees.rows.max(1.0)) as f32 / copies;
            for (sum, tree) in sum.trees.iter_mut().zip(&ensemble.trees) {
                let (output, sign) = shard.outputs[tree.output];
                sum.output = output;
                for (sum, node) in sum.nodes.iter_mut().zip(&tree.nodes) {
                    sum.value += sign * share as f32 * node.value;
                    sum.curvature += growth * node.curvature;
                }
            }
        }
    }
    (merged, shares)
}

/// Each model's share of the rows since the base, among the models whose trees there is room for.
fn shares(shards: &Shards<TreeShard>) -> Vec<f64> {
    let (all, first) = (&shards.members, usize::from(shards.has_base));
    let base_rows = all[..first].iter().map(|base| base.rows).sum::<f64>();
    let mut order = Vec::from_iter(first..all.len());
    order.sort_by(|&a, &b| all[b].rows.total_cmp(&all[a].rows));
    let (mut rows, mut ids, mut size) = (vec![0.0; all.len()], Vec::new(), 0);
    for at in order {
        let new =
            Vec::from_iter(all[at].trees.ensembles.iter().filter(|own| !ids.contains(&own.id)));
        let added = new.iter().map(|own| own.size()).sum::<usize>();
        if size == 0 || added == 0 || size + added <= MAX_TREES {
            ids.extend(new.iter().map(|own| own.id));
            size += added;
            rows[at] = (all[at].rows - base_rows).max(f64::MIN_POSITIVE);
        }
    }
    let total = rows.iter().sum::<f64>();
    rows.iter().map(|own| own / total).collect()
}

fn is_copy(one: &Ensemble, other: &Ensemble) -> bool {
    one.id == other.id && one.trees.len() == other.trees.len()
}

/// A copy whose leaves have learned nothing.
fn blank(ensemble: &Ensemble, schema: &Schema) -> Ensemble {
    let mut blank = Ensemble {
        rate: 0.0,
        binner: Binner::new(&ensemble.columns, &ensemble.crossed, schema),
        ..ensemble.clone()
    };
    blank.change(|value, curvature| (*value, *curvature) = (0.0, 0.0));
    blank
}
