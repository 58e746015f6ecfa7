//! The summed Hessian of the *head*: the dense features, the intercept and the commonest sparse ones.
//!
//! With few weights it is exact, as one matrix Σ h x xᵀ for each pair of classes. With many, the
//! classes share one covariance of the dense features, and each has its own mean and total, as in
//! linear discriminant analysis.
//!
//! A wide row is added only with some chance, and then counts for the rows that were passed over.
//! The chance grows with the row's curvature and with how unusual its values are.

use super::loss::own_bends;
use super::symmetric::Symmetric;
use crate::model::kernels::double::add_scaled;
use crate::model::params::Feature;
use crate::model::state_stream::StateStream;

/// This many dense vectors are added to a matrix at once, which is several times quicker.
const BATCH: usize = 48;

/// A row as the head sees it. Each sparse feature has its place in the head for its number.
#[derive(Clone, Copy)]
pub(super) struct HeadRow<'a> {
    pub dense: &'a [f32],
    pub sparse: &'a [Feature],
    pub weight: f64,
    pub bends: &'a [f32],
    /// The row's chance to be added, if its curvature were the average. It may exceed 1.
    pub chance: f64,
    /// A number that is uniform between 0 and 1.
    pub draw: f64,
}

/// Σ h x xᵀ over some rows.
#[derive(Clone, Default)]
pub(super) struct Scatter {
    pub matrix: Symmetric,
    /// Σ h over all rows, whether they were added or not.
    total: f64,
    /// √h x for the dense part of rows that have yet to be added.
    waiting: Vec<f64>,
}

impl Scatter {
    pub fn of(matrix: Symmetric, total: f64) -> Self {
        Self { matrix, total, waiting: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, row: HeadRow, bend: f64) {
        let root = bend.sqrt();
        self.waiting.extend(row.dense.iter().map(|&value| root * f64::from(value)));
        if self.waiting.len() >= BATCH * row.dense.len() {
            self.flush(row.dense.len());
        }
        if row.sparse.is_empty() {
            return;
        }
        for (place, &value) in row.dense.iter().enumerate() {
            self.add_crosses(place, bend * f64::from(value), row.sparse);
        }
        for (done, feature) in row.sparse.iter().enumerate() {
            let value = bend * f64::from(feature.value);
            self.add_crosses(feature.row as usize, value, &row.sparse[done..]);
        }
    }

    /// Adds to one row of the matrix. No feature may lie before its place.
    #[inline(always)]
    fn add_crosses(&mut self, place: usize, value: f64, features: &[Feature]) {
        let upper = self.matrix.upper_mut(place);
        for feature in features {
            upper[feature.row as usize - place] += value * f64::from(feature.value);
        }
    }

    fn flush(&mut self, dense: usize) {
        self.matrix.add_squares(1.0, &self.waiting, dense);
        self.waiting.clear();
    }
}

/// What each class has of its own, where they share a covariance.
#[derive(Clone, Default)]
pub(super) struct ClassSums {
    /// Σ h, and Σ h x over the dense features.
    pub total: f64,
    pub sums: Vec<f64>,
}

#[derive(Clone, Default)]
pub(super) struct Curvature {
    /// The number of dense features, with the intercept.
    pub dense: usize,
    /// One for each pair of classes in the order of [`pairs`], or a single one that all share.
    pub scatters: Vec<Scatter>,
    /// Empty unless the classes share a covariance.
    pub classes: Vec<ClassSums>,
    weight: f64,
    spare: Vec<f64>,
}

/// The pairs of classes. One output counts as two classes, of which the second always scores 0.
pub(super) fn pairs(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..outputs.max(2)).flat_map(|second| (0..second).map(move |first| (first, second)))
}

impl Curvature {
    /// The curvature of no rows, with one output.
    pub fn new(dense: usize) -> Self {
        Self { dense, scatters: vec![Scatter::of(Symmetric::zeros(dense), 0.0)], ..Self::default() }
    }

    pub fn is_shared(&self) -> bool {
        !self.classes.is_empty()
    }

    /// The summed weight of the rows that it has been given.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The number of features in the head.
    pub fn size(&self) -> usize {
        self.scatters[0].matrix.size()
    }

    /// Adds a row, whose sparse features must be in order. Call [`Self::flush`] before any other use.
    #[inline(always)]
    pub fn add_row(&mut self, row: HeadRow) {
        self.weight += row.weight;
        if self.is_shared() {
            return self.add_shared(row);
        }
        let chance = row.chance * self.weight;
        let add = |scatter: &mut Scatter, bend: f64| {
            scatter.total += row.weight * bend;
            if chance * bend > row.draw * scatter.total {
                scatter.add(row, row.weight * bend.max(scatter.total / chance));
            }
        };
        match row.bends {
            [bend] => add(&mut self.scatters[0], f64::from(*bend)),
            bends => {
                let mut scatters = self.scatters.iter_mut();
                for (second, &own) in bends.iter().enumerate() {
                    for (&other, scatter) in bends[..second].iter().zip(&mut scatters) {
                        add(scatter, f64::from(own) * f64::from(other));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add_shared(&mut self, row: HeadRow) {
        own_bends(row.bends, &mut self.spare);
        let share = |(bend, class): (&f64, &ClassSums)| {
            bend / (class.total + row.weight * bend).max(f64::MIN_POSITIVE)
        };
        let shares: f64 = self.spare.iter().zip(&self.classes).map(share).sum();
        let chance = (row.chance * self.weight * shares / self.classes.len() as f64).min(1.0);
        if chance > row.draw {
            let weight = row.weight / chance;
            for (bend, class) in self.spare.iter().zip(&mut self.classes) {
                class.total += weight * bend;
                add_scaled(&mut class.sums, weight * bend, row.dense);
            }
            self.scatters[0].add(row, weight * self.spare.iter().sum::<f64>());
        }
    }

    /// Completes the matrices. When this is called changes no later result.
    pub fn flush(&mut self) {
        self.scatters.iter_mut().for_each(|scatter| scatter.flush(self.dense));
    }

    pub fn grow(&mut self, size: usize) {
        self.scatters.iter_mut().for_each(|scatter| scatter.matrix.grow(size));
    }

    /// Adds each output's diagonal entry for one place in the head to `out`.
    pub fn add_diagonal(&self, place: usize, out: &mut [f64]) {
        for (scatter, (first, second)) in self.scatters.iter().zip(pairs(out.len())) {
            let value = scatter.matrix.get(place, place);
            out[first] += value;
            out.get_mut(second).into_iter().for_each(|out| *out += value);
        }
    }

    /// Rearranges the head. Each new place has its old one, if any, and the first `dense` are dense.
    pub fn select(&mut self, chosen: &[Option<usize>], dense: usize) {
        self.dense = dense;
        self.scatters.iter_mut().for_each(|own| own.matrix = own.matrix.select(chosen));
        for class in &mut self.classes {
            class.sums = chosen.iter().map(|old| old.map_or(0.0, |old| class.sums[old])).collect();
        }
    }

    /// Makes the classes share a covariance. The head must have no sparse features.
    pub fn share(&mut self, classes: usize) {
        let empty = ClassSums { total: 0.0, sums: vec![0.0; self.dense] };
        let (mut pooled, intercept) = (Symmetric::zeros(self.dense), self.dense - 1);
        self.classes = vec![empty; classes.max(2)];
        for (scatter, (first, second)) in self.scatters.iter().zip(pairs(classes)) {
            pooled.add(2.0, &scatter.matrix);
            for class in [first, second] {
                let ClassSums { total, sums } = &mut self.classes[class];
                *total += scatter.matrix.get(intercept, intercept);
                for (place, sum) in sums.iter_mut().enumerate() {
                    *sum += scatter.matrix.get(place, intercept);
                }
            }
        }
        self.scatters = vec![Scatter::of(pooled, 0.0)];
    }

    /// Renumbers the classes. Each new class has its old number, if any.
    pub fn renumber_classes(&mut self, old: &[Option<usize>]) {
        let size = self.size();
        if self.is_shared() {
            let mut classes = std::mem::take(&mut self.classes);
            let own = |old: &Option<usize>| match old {
                Some(old) => std::mem::take(&mut classes[*old]),
                None => ClassSums { total: 0.0, sums: vec![0.0; size] },
            };
            return self.classes = old.iter().map(own).collect();
        }
        let mut scatters = std::mem::take(&mut self.scatters);
        let own = |(first, second): (usize, usize)| match old[first].zip(old[second]) {
            Some((a, b)) => std::mem::take(&mut scatters[a.max(b) * (a.max(b) - 1) / 2 + a.min(b)]),
            None => Scatter::of(Symmetric::zeros(size), 0.0),
        };
        self.scatters = pairs(old.len()).map(own).collect();
    }

    /// See [`Symmetric::shear`].
    pub fn shear(&mut self, to: usize, factor: f64, from: usize) {
        self.scatters.iter_mut().for_each(|scatter| scatter.matrix.shear(to, factor, from));
        self.classes.iter_mut().for_each(|class| class.sums[to] += factor * class.sums[from]);
    }

    pub fn scale(&mut self, factor: f64) {
        self.weight *= factor;
        for scatter in &mut self.scatters {
            scatter.matrix.scale(factor);
            scatter.total *= factor;
        }
        for class in &mut self.classes {
            class.total *= factor;
            class.sums.iter_mut().for_each(|sum| *sum *= factor);
        }
    }

    /// Adds a multiple of a curvature with the same head and classes.
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.weight += factor * other.weight;
        for (own, other) in self.scatters.iter_mut().zip(&other.scatters) {
            own.matrix.add(factor, &other.matrix);
            own.total += factor * other.total;
        }
        for (own, other) in self.classes.iter_mut().zip(&other.classes) {
            own.total += factor * other.total;
            add_scaled(&mut own.sums, factor, &other.sums);
        }
    }

    pub fn save_or_load(&mut self, (size, outputs): (usize, usize), stream: &mut StateStream) {
        self.flush();
        stream.finite(std::slice::from_mut(&mut self.weight));
        stream.each(&mut self.classes, |class, stream| {
            stream.finite(std::slice::from_mut(&mut class.total));
            stream.finite_list(&mut class.sums, size);
        });
        stream.each(&mut self.scatters, |scatter, stream| {
            stream.finite(std::slice::from_mut(&mut scatter.total));
            scatter.matrix.save_or_load(size, stream);
        });
        stream.require(match self.is_shared() {
            true => (self.classes.len(), self.scatters.len(), size) == (outputs, 1, self.dense),
            false => self.scatters.len() == pairs(outputs).count(),
        });
    }
}
