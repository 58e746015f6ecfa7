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
/// most rows stand for all.
pub(crate) fn merge_trees(shards: &Shards<TreeShard>, schema: &Schema) -> Trees {
    let (base, members) = shards.members.split_at(usize::from(shards.has_base));
    let own_rows =
        |shard: &TreeShard| (shard.rows - base.first().map_or(0.0, |own| own.rows)).max(1e-9);
    let mut members = Vec::from_iter(members);
    members.sort_by(|a, b| b.rows.total_cmp(&a.rows));
    let (mut ids, mut count) = (Vec::new(), 0);
    members.retain(|shard| {
        let new = Vec::from_iter(shard.trees.ensembles.iter().filter(|own| !ids.contains(&own.id)));
        let added = new.iter().map(|own| own.size()).sum::<usize>();
        let fits = count == 0 || added == 0 || count + added <= MAX_TREES;
        if fits {
            ids.extend(new.iter().map(|own| own.id));
            count += added;
        }
        fits
    });

    let total = members.iter().copied().map(own_rows).sum::<f64>();
    let rows = shards.total(|shard| Some(shard.trees.rows)).max(0.0);
    let mut merged = Trees { ensembles: Vec::new(), linear_share: 0.0, rows };
    for &shard in &members {
        let share = own_rows(shard) / total;
        merged.linear_share = (merged.linear_share + share * shard.trees.linear_share).min(1.0);
        for ensemble in &shard.trees.ensembles {
            let is_copy = |other: &Ensemble| is_copy(other, ensemble);
            let place = merged.ensembles.iter().position(is_copy).unwrap_or(merged.ensembles.len());
            if place == merged.ensembles.len() {
                merged.ensembles.push(blank(ensemble, schema));
            }
            let sum = &mut merged.ensembles[place];
            sum.rate = (sum.rate + share * ensemble.rate).min(1.0);
            // A leaf keeps its curvature per row, which is the mean of those of its copies.
            let holders =
                members.iter().filter(|own| own.trees.ensembles.iter().any(is_copy)).count();
            let growth = (rows.max(1.0) / shard.trees.rows.max(1.0) / holders as f64) as f32;
            let (output, sign) = shard.outputs[0];
            for (sum, pair) in sum.pairs.iter_mut().zip(&ensemble.pairs).filter(|_| output == 0) {
                for (&key, [value, curvature]) in &pair.cells {
                    let cell = sum.cells.entry(key).or_default();
                    *cell = [
                        cell[0] + sign * share as f32 * value,
                        cell[1] + curvature / holders as f32,
                    ];
                }
            }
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
    merged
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
