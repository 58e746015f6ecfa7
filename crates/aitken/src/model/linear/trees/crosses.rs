//! The leaves of trees as crosses: each adds its value to the rows that meet a few conditions.
//!
//! Where a column's value is taken to be unknown, a row meets its condition with the share that
//! the first rows did. That gives the score of an average row, and the columns' Shapley values.

use super::Ensemble;
use super::tree::{BinSet, Tree};

/// Gauss–Legendre quadrature on [0, 1], as pairs of a point and a weight. It is exact for the
/// products of a leaf at the greatest depth.
const QUADRATURE: [(f64, f64); 6] = [
    (0.033_765_242_898_423_99, 0.085_662_246_189_585_17),
    (0.169_395_306_766_867_74, 0.180_380_786_524_069_3),
    (0.380_690_406_958_401_55, 0.233_956_967_286_345_52),
    (0.619_309_593_041_598_5, 0.233_956_967_286_345_52),
    (0.830_604_693_233_132_3, 0.180_380_786_524_069_3),
    (0.966_234_757_101_576, 0.085_662_246_189_585_17),
];

/// The bins of one column that a leaf's rows have, and the share of rows that have them.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub column: usize,
    pub bins: BinSet,
    pub share: f64,
}

pub(crate) struct Cross {
    pub output: usize,
    pub value: f64,
    /// At most one for each column.
    pub conditions: Vec<Condition>,
}

impl Cross {
    /// What the cross adds to an average row.
    pub fn mean(&self) -> f64 {
        self.value * self.conditions.iter().map(|own| own.share).product::<f64>()
    }

    /// Adds each column's Shapley value, times a factor, for a row with these bins.
    ///
    /// That is the mean over t in [0, 1] of what knowing the column changes, when each other column
    /// is known with the chance t.
    pub fn add_shapley_values(&self, bins: &[u8], factor: f64, out: &mut [f64]) {
        let change = |own: &Condition| f64::from(own.bins.contains(bins[own.column])) - own.share;
        for (t, weight) in QUADRATURE {
            let chance = |own: &Condition| own.share + t * change(own);
            let all =
                weight * factor * self.value * self.conditions.iter().map(chance).product::<f64>();
            for own in self.conditions.iter().filter(|_| all != 0.0) {
                out[own.column] += all * change(own) / chance(own);
            }
        }
    }
}

impl Tree {
    fn add_crosses(&self, at: usize, conditions: Vec<Condition>, out: &mut Vec<Cross>) {
        let node = &self.nodes[at];
        if node.child == 0 {
            return out.push(Cross { output: self.output, value: node.value.into(), conditions });
        }
        let (column, child) = (usize::from(node.column), usize::from(node.child));
        let shares = [child, child + 1].map(|at| f64::from(self.nodes[at].share).max(1e-9));
        for (side, share) in shares.into_iter().enumerate() {
            let mut conditions = conditions.clone();
            let place =
                conditions.iter().position(|own| own.column == column).unwrap_or_else(|| {
                    conditions.push(Condition { column, bins: BinSet::ALL, share: 1.0 });
                    conditions.len() - 1
                });
            let own = &mut conditions[place];
            let stays = |&bin: &u8| own.bins.contains(bin) && self.passes(node, bin) == (side == 1);
            own.bins = (0..=u8::MAX).filter(stays).collect();
            own.share *= share / (shares[0] + shares[1]);
            self.add_crosses(child + side, conditions, out);
        }
    }
}

impl Ensemble {
    pub fn crosses(&self) -> Vec<Cross> {
        let mut crosses = Vec::new();
        self.trees.iter().for_each(|tree| tree.add_crosses(0, Vec::new(), &mut crosses));
        crosses
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::linear::trees::tree::MAX_DEPTH;
    use crate::testing::Random;

    #[test]
    fn shapley_values_equal_the_sum_over_all_subsets() {
        let mut random = Random::new(1);
        for depth in [1, 2, 5, MAX_DEPTH] {
            let mut condition = |column| Condition {
                column,
                bins: [u8::from(random.signed() > 0.5)].into_iter().collect(),
                share: 0.5 + 0.45 * f64::from(random.signed()),
            };
            let cross = Cross {
                output: 0,
                value: 3.0,
                conditions: (0..depth).map(&mut condition).collect(),
            };
            let mut found = vec![0.0; depth];
            cross.add_shapley_values(&vec![0; depth], 1.0, &mut found);

            let worth = |known: usize| {
                let chance = |own: &Condition| match known >> own.column & 1 {
                    1 => f64::from(own.bins.contains(0)),
                    _ => own.share,
                };
                3.0 * cross.conditions.iter().map(chance).product::<f64>()
            };
            let factorial = |n: usize| (1..=n).product::<usize>() as f64;
            for (column, found) in found.into_iter().enumerate() {
                let term = |known: usize| {
                    let size = known.count_ones() as usize;
                    let weight = factorial(size) * factorial(depth - 1 - size) / factorial(depth);
                    weight * (worth(known | 1 << column) - worth(known))
                };
                let expected: f64 =
                    (0..1 << depth).filter(|own| own >> column & 1 == 0).map(term).sum();
                assert!((found - expected).abs() < 1e-12, "{depth} {column}");
            }
        }
    }
}
