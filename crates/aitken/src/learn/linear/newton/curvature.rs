//! The summed Hessian of the *head*: the dense features, the intercept and the commonest sparse ones.
//!
//! With few weights it is exact, as one matrix Σ h x xᵀ for each pair of classes. With more, each
//! class has a matrix, and the curvature between classes is left out. With yet more, the classes
//! share one covariance, and each has its own mean and total, as in linear discriminant analysis.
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

/// A row as the head sees it. Each sparse feature has its place in the head for its number. Those
/// with a larger number are in the tail, and are passed over.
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
    /// √h x for the dense part of rows that have yet to be added.
    waiting: Vec<f64>,
    /// The sparse features that the present row has in the head, in order.
    sorted: Vec<Feature>,
}

impl Scatter {
    pub fn of(matrix: Symmetric) -> Self {
        Self { matrix, ..Self::default() }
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
        let mut sorted = std::mem::take(&mut self.sorted);
        sorted.clear();
        sorted.extend(row.sparse.iter().filter(|own| (own.row as usize) < self.matrix.size()));
        sorted.sort_unstable_by_key(|feature| feature.row);
        for (place, &value) in row.dense.iter().enumerate() {
            self.add_crosses(place, bend * f64::from(value), &sorted);
        }
        for (done, feature) in sorted.iter().enumerate() {
            let value = bend * f64::from(feature.value);
            self.add_crosses(feature.row as usize, value, &sorted[done..]);
        }
        self.sorted = sorted;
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

/// What has a matrix of its own, from the most exact layout to the smallest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layout {
    #[default]
    Pairs,
    Classes,
    Shared,
}

#[derive(Clone, Default)]
pub(super) struct Curvature {
    pub layout: Layout,
    /// The number of dense features, with the intercept.
    pub dense: usize,
    /// The matrices. Those of pairs are in the order of [`pairs`].
    pub scatters: Vec<Scatter>,
    /// Σ h for each class. One output counts as two classes.
    pub totals: Vec<f64>,
    /// Σ h x for each class, if they share a covariance.
    pub sums: Vec<Vec<f64>>,
    /// The summed weight of the rows.
    weight: f64,
    own_bends: Vec<f64>,
}

/// The pairs of classes. One output counts as two classes, of which the second always scores 0.
pub(super) fn pairs(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..outputs.max(2)).flat_map(|second| (0..second).map(move |first| (first, second)))
}

/// The place of two classes in [`pairs`].
fn pair_number(one: usize, other: usize) -> usize {
    let (first, second) = (one.min(other), one.max(other));
    second * (second - 1) / 2 + first
}

impl Curvature {
    /// The curvature of no rows, with one output.
    pub fn new(dense: usize) -> Self {
        let scatters = vec![Scatter::of(Symmetric::zeros(dense))];
        Self { dense, scatters, totals: vec![0.0; 2], ..Self::default() }
    }

    pub fn is_shared(&self) -> bool {
        self.layout == Layout::Shared
    }

    /// The summed weight of the rows that it has been given.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The number of features in the head.
    pub fn size(&self) -> usize {
        self.scatters[0].matrix.size()
    }

    /// Adds a row. Call [`Self::flush`] before any other use.
    #[inline(always)]
    pub fn add_row(&mut self, row: HeadRow) {
        self.weight += row.weight;
        own_bends(row.bends, &mut self.own_bends);
        if self.is_shared() {
            return self.add_shared(row);
        }
        // A pair's chance is its bend over the least that is sure to be added. That is a share of
        // the mean bend of the class that has less curvature.
        let share = (row.chance * self.weight).recip();
        if let [bend] = self.own_bends[..] {
            self.totals[0] += row.weight * bend;
            self.totals[1] = self.totals[0];
            let least = share * self.totals[0];
            if bend > row.draw * least {
                self.scatters[0].add(row, row.weight * bend.max(least));
            }
            return;
        }
        add_scaled(&mut self.totals, row.weight, &self.own_bends);
        let mut scatters = self.scatters.iter_mut();
        if self.layout == Layout::Classes {
            for ((&bend, total), scatter) in self.own_bends.iter().zip(&self.totals).zip(scatters) {
                if bend > row.draw * share * total {
                    scatter.add(row, row.weight * bend.max(share * total));
                }
            }
            return;
        }
        for (second, (&own, &own_total)) in row.bends.iter().zip(&self.totals).enumerate() {
            let others = row.bends[..second].iter().zip(&self.totals);
            for ((&other, &total), scatter) in others.zip(&mut scatters) {
                let bend = f64::from(own) * f64::from(other);
                let least = share * if total < own_total { total } else { own_total };
                if bend > row.draw * least {
                    scatter.add(row, row.weight * bend.max(least));
                }
            }
        }
    }

    /// Here the totals are those of the rows that were added, so that they fit the sums.
    #[inline(always)]
    fn add_shared(&mut self, row: HeadRow) {
        let share =
            |(bend, total): (&f64, &f64)| bend / (total + row.weight * bend + f64::MIN_POSITIVE);
        let shares: f64 = self.own_bends.iter().zip(&self.totals).map(share).sum();
        let chance = (row.chance * self.weight * shares / self.totals.len() as f64).min(1.0);
        if chance > row.draw {
            let weight = row.weight / chance;
            add_scaled(&mut self.totals, weight, &self.own_bends);
            for (bend, sums) in self.own_bends.iter().zip(&mut self.sums) {
                add_scaled(sums, weight * bend, row.dense);
                for feature in row.sparse {
                    if let Some(sum) = sums.get_mut(feature.row as usize) {
                        *sum += weight * bend * f64::from(feature.value);
                    }
                }
            }
            self.scatters[0].add(row, weight * self.own_bends.iter().sum::<f64>());
        }
    }

    /// A matrix that is spread like the curvature of the classes other than `class`, with this
    /// total. It is zero without an intercept.
    pub fn typical(&self, class: usize, total: f64) -> Symmetric {
        let mut pooled = Symmetric::zeros(self.size());
        let mut pairs = pairs(self.totals.len());
        for (number, scatter) in self.scatters.iter().enumerate() {
            let is_own = match self.layout {
                Layout::Pairs => {
                    pairs.next().is_some_and(|pair| pair.0 == class || pair.1 == class)
                }
                Layout::Classes => number == class,
                Layout::Shared => false,
            };
            if !is_own {
                pooled.add(1.0, &scatter.matrix);
            }
        }
        let all = pooled.get(self.dense - 1, self.dense - 1);
        pooled.scale(if all > 0.0 { total / all } else { 0.0 });
        pooled
    }

    /// Adds to the curvature of a class against a rival.
    pub fn add_against(&mut self, class: usize, rival: usize, matrix: &Symmetric) {
        let intercept = self.dense - 1;
        self.totals[class] += matrix.get(intercept, intercept);
        let number = match self.layout {
            Layout::Pairs => pair_number(class, rival),
            Layout::Classes => class,
            Layout::Shared => {
                let sums = self.sums[class].iter_mut().enumerate();
                sums.for_each(|(place, sum)| *sum += matrix.get(place, intercept));
                0
            }
        };
        self.scatters[number].matrix.add(1.0, matrix);
    }

    /// Multiplies each output's curvature by a factor. A pair takes that of its class with less.
    pub fn scale_classes(&mut self, factors: &[f64]) {
        let (old, of) = (self.totals.clone(), |class: usize| factors[class % factors.len()]);
        self.totals.iter_mut().enumerate().for_each(|(class, total)| *total *= of(class));
        match self.layout {
            Layout::Pairs => {
                for (scatter, (first, second)) in self.scatters.iter_mut().zip(pairs(old.len())) {
                    scatter.matrix.scale(of(if old[first] < old[second] { first } else { second }));
                }
            }
            Layout::Classes => {
                self.scatters.iter_mut().zip(factors).for_each(|(own, &by)| own.matrix.scale(by));
            }
            // The covariance stays, and each class's mean counts as much as its new total.
            Layout::Shared => {
                for ((sums, &factor), total) in self.sums.iter_mut().zip(factors).zip(old) {
                    if factor != 1.0 {
                        self.scatters[0].matrix.add_squares(
                            (factor - 1.0) / total,
                            sums,
                            sums.len(),
                        );
                        sums.iter_mut().for_each(|sum| *sum *= factor);
                    }
                }
            }
        }
    }

    /// Completes the matrices. When this is called changes no later result.
    pub fn flush(&mut self) {
        self.scatters.iter_mut().for_each(|scatter| scatter.flush(self.dense));
    }

    pub fn grow(&mut self, size: usize) {
        self.scatters.iter_mut().for_each(|scatter| scatter.matrix.grow(size));
        self.sums.iter_mut().for_each(|sums| sums.resize(size, 0.0));
    }

    /// Adds each output's diagonal entry for one place in the head to `out`.
    pub fn add_diagonal(&self, place: usize, out: &mut [f64]) {
        let entries = self.scatters.iter().map(|scatter| scatter.matrix.get(place, place));
        match self.layout {
            Layout::Pairs => {
                for (value, (first, second)) in entries.zip(pairs(out.len())) {
                    out[first] += value;
                    out.get_mut(second).into_iter().for_each(|out| *out += value);
                }
            }
            Layout::Classes => out.iter_mut().zip(entries).for_each(|(out, value)| *out += value),
            Layout::Shared => {
                let total = self.totals.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                add_scaled(out, entries.sum::<f64>() / total, &self.totals);
            }
        }
    }

    /// Rearranges the head. Each new place has its old one, if any, and the first `dense` are dense.
    pub fn select(&mut self, chosen: &[Option<usize>], dense: usize) {
        self.dense = dense;
        self.scatters.iter_mut().for_each(|own| own.matrix = own.matrix.select(chosen));
        for sums in &mut self.sums {
            *sums = chosen.iter().map(|old| old.map_or(0.0, |old| sums[old])).collect();
        }
    }

    /// Changes to a smaller layout, unless it has one already.
    pub fn shrink_to(&mut self, layout: Layout) {
        self.flush();
        let (size, classes, intercept) = (self.size(), self.totals.len(), self.dense - 1);
        if self.layout == Layout::Pairs && layout > Layout::Pairs {
            let empty = vec![Scatter::of(Symmetric::zeros(size)); classes];
            for (pair, (first, second)) in
                std::mem::replace(&mut self.scatters, empty).iter().zip(pairs(classes))
            {
                self.scatters[first].matrix.add(1.0, &pair.matrix);
                self.scatters[second].matrix.add(1.0, &pair.matrix);
            }
            self.layout = Layout::Classes;
        }
        if self.layout == Layout::Classes && layout == Layout::Shared {
            let mut pooled = Symmetric::zeros(size);
            for Scatter { matrix, .. } in &self.scatters {
                pooled.add(1.0, matrix);
                self.sums.push((0..size).map(|place| matrix.get(place, intercept)).collect());
            }
            self.totals = self.sums.iter().map(|sums| sums[intercept]).collect();
            (self.scatters, self.layout) = (vec![Scatter::of(pooled)], layout);
        }
    }

    /// Renumbers the classes. Each new class has its old number, if any.
    pub fn renumber_classes(&mut self, old: &[Option<usize>]) {
        let size = self.size();
        self.totals = old.iter().map(|old| old.map_or(0.0, |old| self.totals[old])).collect();
        if self.is_shared() {
            let own = |old: &Option<usize>| match old {
                Some(old) => std::mem::take(&mut self.sums[*old]),
                None => vec![0.0; size],
            };
            return self.sums = old.iter().map(own).collect();
        }
        let of_pair =
            |(first, second): (usize, usize)| Some(pair_number(old[first]?, old[second]?));
        let numbers = match self.layout {
            Layout::Pairs => pairs(old.len()).map(of_pair).collect(),
            Layout::Classes | Layout::Shared => old.to_vec(),
        };
        let own = |number: Option<usize>| match number {
            Some(number) => std::mem::take(&mut self.scatters[number]),
            None => Scatter::of(Symmetric::zeros(size)),
        };
        self.scatters = numbers.into_iter().map(own).collect();
    }

    /// See [`Symmetric::shear`].
    pub fn shear(&mut self, to: usize, factor: f64, from: usize) {
        self.scatters.iter_mut().for_each(|scatter| scatter.matrix.shear(to, factor, from));
        self.sums.iter_mut().for_each(|sums| sums[to] += factor * sums[from]);
    }

    pub fn scale(&mut self, factor: f64) {
        self.weight *= factor;
        self.scale_matrices(factor);
    }

    /// Like [`Self::scale`], but the rows keep their weight.
    pub fn scale_matrices(&mut self, factor: f64) {
        self.scatters.iter_mut().for_each(|scatter| scatter.matrix.scale(factor));
        self.sums.iter_mut().flatten().chain(&mut self.totals).for_each(|sum| *sum *= factor);
    }

    /// Adds a multiple of a curvature with the same head and classes.
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.weight += factor * other.weight;
        add_scaled(&mut self.totals, factor, &other.totals);
        for (own, other) in self.scatters.iter_mut().zip(&other.scatters) {
            own.matrix.add(factor, &other.matrix);
        }
        self.sums
            .iter_mut()
            .zip(&other.sums)
            .for_each(|(own, other)| add_scaled(own, factor, other));
    }

    pub fn save_or_load(&mut self, (size, outputs): (usize, usize), stream: &mut StateStream) {
        self.flush();
        stream.finite(std::slice::from_mut(&mut self.weight));
        stream.finite_list(&mut self.totals, outputs.max(2));
        stream.each(&mut self.sums, |sums, stream| stream.finite_list(sums, size));
        stream
            .each(&mut self.scatters, |scatter, stream| scatter.matrix.save_or_load(size, stream));
        let layouts = [Layout::Pairs, Layout::Classes, Layout::Shared];
        self.layout = layouts[usize::from(stream.pass(self.layout as u8)).min(2)];
        let counts = (self.scatters.len(), self.sums.len());
        stream.require(match self.layout {
            Layout::Pairs => counts == (pairs(outputs).count(), 0),
            Layout::Classes => outputs > 1 && counts == (outputs, 0),
            Layout::Shared => outputs > 1 && counts == (1, outputs),
        });
    }
}
