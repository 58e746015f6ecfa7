//! All that is kept of the rows that have been dropped: a parabola that stands for their loss.
//!
//! ```text
//! q(θ) = loss + gradient · (θ − weights) + ½ (θ − weights)ᵀ A (θ − weights)
//! ```
//!
//! A is the head's curvature plus a diagonal, which is all that the other features, the *tail*,
//! have. The penalty is not part of q, so summaries add up. Values are not scaled, since Newton's
//! method does not depend on their units.
//!
//! Features are numbered with the dense ones first, then the intercept, then the sparse ones.

use bytemuck::{Pod, Zeroable};

use super::curvature::Curvature;
use super::limits::Limits;
use super::moments::Moments;
use crate::model::error::{Result, damaged};
use crate::model::linear::example::outputs;
use crate::model::linear::model::Linear;
use crate::model::state_stream::{STATE_VERSION, StateStream};

/// The place of a feature that is not in the head.
pub(super) const IN_TAIL: u32 = u32::MAX;

/// Once the head has its first sparse features, another needs the weight of this many rows to
/// enter. That keeps its room from going to IDs.
const LEAST_ROWS_FOR_HEAD: f64 = 16.0;

/// Where classes share a covariance, it must also be in this share of the rows. A rarer feature's
/// curvature differs so much from class to class that its own diagonal is nearer the truth.
const LEAST_SHARE_FOR_SHARED_HEAD: f64 = 1.0 / 16.0;

/// Sums over the rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sums {
    /// The number of rows, and their weight.
    pub rows: f64,
    pub weight: f64,
    /// Σ w y² over a regressor's centred labels. Counts have Σ w y, which is their curvature.
    pub label_squares: f64,
    pub loss: f64,
}

#[derive(Clone, Default)]
pub(super) struct Summary {
    pub outputs: usize,
    /// For each feature, a value for each output.
    pub weights: Vec<f64>,
    pub gradient: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// The part of the weights that the trees of `--nonlinear` stand in for. The model's linear
    /// weights lack it. It is empty if there is none.
    pub set_aside: Vec<f64>,
    pub curvature: Curvature,
    /// The feature at each place in the head, and each feature's place.
    pub head: Vec<u32>,
    pub places: Vec<u32>,
    pub moments: Moments,
    /// For each dense feature but the intercept, 1 if a row has lacked it.
    pub has_missing: Vec<u8>,
    pub sums: Sums,
    /// The weight of each class's rows.
    pub class_totals: Vec<f64>,
    /// The strength of the default penalty on numbers and on indicators, and the weight of the rows
    /// that it was chosen on.
    pub strengths: [f64; 2],
    pub tuned_at: f64,
    /// The logarithm of the share that is left of the first row's part in the head.
    pub log_kept: f64,
    /// The logarithm of the product of all factors given to [`Self::sharpen`].
    pub log_sharpness: f64,
}

impl Summary {
    /// The summary of no rows. `dense` counts the intercept.
    pub fn new(dense: usize) -> Self {
        let head: Vec<u32> = (0..dense as u32).collect();
        let mut summary = Self {
            outputs: 1,
            curvature: Curvature::new(dense),
            places: head.clone(),
            head,
            has_missing: vec![0; dense - 1],
            strengths: [1.0; 2],
            ..Self::default()
        };
        summary.resize(dense);
        summary
    }

    /// The summary in a model's file.
    pub fn of_model(model: &Linear, bytes: &[u8]) -> Result<Self> {
        let (mut summary, mut input) = (Self::new(model.schema.width() + 1), bytes);
        let mut stream = StateStream::reading(&mut input, bytes.len() as u64, STATE_VERSION);
        summary.save_or_load(model, &mut stream);
        stream.finish().map(|()| summary).map_err(|_| damaged("its curvature is malformed"))
    }

    pub fn save(&mut self, model: &Linear) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.save_or_load(model, &mut StateStream::writing(&mut bytes));
        bytes
    }

    /// The number of dense features. The last of them is the intercept.
    #[inline(always)]
    pub fn dense(&self) -> usize {
        self.curvature.dense
    }

    #[inline(always)]
    pub fn features(&self) -> usize {
        self.places.len()
    }

    /// Where a feature's values lie in `weights`, `gradient` and `diagonal`.
    #[inline(always)]
    pub fn span(&self, feature: u32) -> std::ops::Range<usize> {
        feature as usize * self.outputs..(feature as usize + 1) * self.outputs
    }

    pub fn mean_weight(&self) -> f64 {
        if self.sums.weight > 0.0 { self.sums.weight / self.sums.rows } else { 1.0 }
    }

    /// Adds features that no row has had.
    pub fn resize(&mut self, features: usize) {
        self.places.resize(features, IN_TAIL);
        self.moments.all_mut().into_iter().for_each(|all| all.resize(features, 0.0));
        let length = features * self.outputs;
        self.vectors().for_each(|all| all.resize(length, 0.0));
    }

    /// All that has a value for each feature and output.
    fn vectors(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        let set_aside = Some(&mut self.set_aside).filter(|own| !own.is_empty());
        [&mut self.weights, &mut self.gradient, &mut self.diagonal].into_iter().chain(set_aside)
    }

    /// The values of some features in one of the summary's vectors.
    pub fn gather(&self, vector: &[f64], features: &[u32]) -> Vec<f64> {
        let mut values = Vec::with_capacity(features.len() * self.outputs);
        features.iter().for_each(|&feature| values.extend(&vector[self.span(feature)]));
        values
    }

    /// Renumbers the features. Each has its new number, or [`IN_TAIL`] if it is dropped, which only
    /// a feature of the tail can be. The first `dense` new features all enter the head.
    pub fn renumber_features(&mut self, numbers: &[u32], features: usize, dense: usize) {
        let moved = |all: &mut Vec<f64>, width: usize| {
            let old = std::mem::replace(all, vec![0.0; features * width]);
            for (values, &number) in old.chunks(width).zip(numbers) {
                if number != IN_TAIL {
                    all[number as usize * width..][..width].copy_from_slice(values);
                }
            }
        };
        self.moments.all_mut().into_iter().for_each(|all| moved(all, 1));
        let outputs = self.outputs;
        self.vectors().for_each(|all| moved(all, outputs));
        self.head.iter_mut().for_each(|feature| *feature = numbers[*feature as usize]);
        self.find_places(features);
        let sparse = self.head.iter().copied().filter(|&feature| feature as usize >= dense);
        self.set_head((0..dense as u32).chain(sparse).collect(), dense);
    }

    fn find_places(&mut self, features: usize) {
        self.places = vec![IN_TAIL; features];
        (0..).zip(&self.head).for_each(|(place, &feature)| self.places[feature as usize] = place);
    }

    /// Replaces the head. A feature that leaves it keeps its diagonal.
    pub fn set_head(&mut self, head: Vec<u32>, dense: usize) {
        self.curvature.flush();
        if head == self.head && dense == self.dense() {
            return;
        }
        let place =
            |&feature: &u32| Some(self.places[feature as usize]).filter(|&at| at != IN_TAIL);
        let chosen: Vec<_> =
            head.iter().map(|feature| place(feature).map(|at| at as usize)).collect();
        let old = std::mem::replace(&mut self.head, head);
        self.find_places(self.features());
        for (place, &feature) in old.iter().enumerate() {
            if self.places[feature as usize] == IN_TAIL {
                let span = self.span(feature);
                self.curvature.add_diagonal(place, &mut self.diagonal[span]);
            }
        }
        self.curvature.select(&chosen, dense);
    }

    /// Orders sparse features from the commonest to the rarest.
    pub fn sort_by_presence(&self, features: &mut [u32]) {
        let presence = |&feature: &u32| self.moments.presences[feature as usize];
        features.sort_by(|a, b| presence(b).total_cmp(&presence(a)));
    }

    /// The most features that the head may have.
    pub fn head_limit(&self, limits: Limits) -> usize {
        limits.head(self.dense(), self.outputs, self.curvature.layout)
    }

    /// Whether a feature of the tail is common enough for the head. The first `free` sparse ones
    /// need not be.
    #[inline(always)]
    pub fn deserves_head(&self, feature: u32, size: usize, free: usize) -> bool {
        let presence = self.moments.presences[feature as usize];
        let is_common = presence >= LEAST_ROWS_FOR_HEAD * self.mean_weight();
        match self.curvature.is_shared() {
            true => is_common && presence >= LEAST_SHARE_FOR_SHARED_HEAD * self.sums.weight,
            false => is_common || size < self.dense() + free,
        }
    }

    /// Moves the commonest of these features to the head, as far as it has room.
    pub fn promote(&mut self, mut features: Vec<u32>, free: usize, limits: Limits) {
        let (old, most) = (self.head.len(), self.head_limit(limits));
        self.sort_by_presence(&mut features);
        for feature in features {
            if self.head.len() >= most || !self.deserves_head(feature, self.head.len(), free) {
                break;
            } else if self.places[feature as usize] == IN_TAIL {
                self.places[feature as usize] = self.head.len() as u32;
                self.head.push(feature);
            }
        }
        if self.head.len() > old {
            self.curvature.grow(self.head.len());
        }
    }

    /// Makes room for the classes that have appeared.
    pub fn add_classes(&mut self, classes: usize, limits: Limits) {
        let old = self.outputs.max(2);
        self.renumber_classes(&Vec::from_iter(0..old), classes, limits);
        let rival = self.commonest_class(0..old);
        (old..classes).for_each(|class| self.introduce(class, rival));
    }

    pub fn commonest_class(&self, classes: impl Iterator<Item = usize>) -> usize {
        let total = |&class: &usize| self.class_totals[class];
        classes.max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(0)
    }

    /// Shows that no row so far has had a class. It starts as its rival, made so much less likely
    /// that all those rows together give it one row's gradient and curvature.
    pub fn introduce(&mut self, class: usize, rival: usize) {
        let (unit, intercept) = (self.mean_weight(), self.dense() - 1);
        let rows = self.curvature.weight() / unit;
        if rows <= 0.0 {
            return;
        }
        for &feature in &self.head {
            let first = self.span(feature).start;
            self.weights[first + class] = self.weights[first + rival];
            if let Some(&set_aside) = self.set_aside.get(first + rival) {
                self.set_aside[first + class] = set_aside;
            }
        }
        self.weights[intercept * self.outputs + class] -= rows.ln_1p();
        self.repel((class, rival), unit * rows / (rows + 1.0), -rows.ln_1p() - 1.0);
    }

    /// Adds a parabola with this total curvature, which is lowest where the class trails its rival
    /// by `-gap` in rows like those of the other classes.
    pub fn repel(&mut self, (class, rival): (usize, usize), total: f64, gap: f64) {
        self.curvature.flush();
        let matrix = self.curvature.typical(class, total);
        let lead = |&feature: &u32| {
            let own = &self.weights[self.span(feature)];
            own[class] - own[rival]
        };
        let mut excess: Vec<f64> = self.head.iter().map(lead).collect();
        excess[self.dense() - 1] -= gap;
        let mut slopes = vec![0.0; excess.len()];
        matrix.multiply(&excess, &mut slopes);
        for (&feature, slope) in self.head.iter().zip(slopes) {
            let first = self.span(feature).start;
            self.gradient[first + class] += slope;
            self.gradient[first + rival] -= slope;
        }
        self.curvature.add_against(class, rival, &matrix);
    }

    /// Gives each class its number among `classes`.
    pub fn renumber_classes(&mut self, numbers: &[usize], classes: usize, limits: Limits) {
        let (old_outputs, new_outputs) = (self.outputs, outputs(classes));
        self.curvature.flush();
        let layout = self.curvature.layout.max(limits.layout(self.dense(), new_outputs));
        let most = limits.head(self.dense(), new_outputs, layout);
        if new_outputs > old_outputs && most < self.head.len() {
            let (mut head, dense) = (self.head.clone(), self.dense());
            self.sort_by_presence(&mut head[dense..]);
            self.set_head(head[..most].to_vec(), dense);
        }
        self.curvature.shrink_to(layout);
        if new_outputs > 1 {
            let mut old = vec![None; classes];
            numbers.iter().enumerate().for_each(|(own, &number)| old[number] = Some(own));
            self.curvature.renumber_classes(&old);
        }
        // Two classes share one output, which is how far the first is ahead.
        let spread = |all: &mut Vec<f64>, of_two: [f64; 2]| {
            let old = std::mem::replace(all, vec![0.0; self.places.len() * new_outputs]);
            for (old, new) in old.chunks(old_outputs).zip(all.chunks_mut(new_outputs)) {
                for (own, &number) in numbers.iter().enumerate() {
                    match old {
                        [value] if new_outputs == 1 && own == 0 => {
                            new[0] = of_two[number].signum() * value
                        }
                        [_] if new_outputs == 1 => {}
                        [value] => new[number] = of_two[own] * value,
                        _ => new[number] = old[own],
                    }
                }
            }
        };
        spread(&mut self.weights, [0.5, -0.5]);
        if !self.set_aside.is_empty() {
            spread(&mut self.set_aside, [0.5, -0.5]);
        }
        spread(&mut self.gradient, [1.0, -1.0]);
        spread(&mut self.diagonal, [1.0, 1.0]);
        self.outputs = new_outputs;
    }

    /// Makes all earlier rows count for less in the head, whose curvature they took at poorer weights.
    pub fn fade_head(&mut self, factor: f64) {
        self.curvature.flush();
        self.curvature.scale(factor);
        for &feature in &self.head {
            for at in self.span(feature) {
                self.gradient[at] *= factor;
                self.diagonal[at] *= factor;
            }
        }
        self.log_kept += factor.ln();
    }

    /// Multiplies the scores by a factor, and keeps what is known of the boundary's direction.
    pub fn sharpen(&mut self, factor: f64) {
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
        self.gradient.iter_mut().for_each(|gradient| *gradient /= factor);
        self.diagonal.iter_mut().for_each(|diagonal| *diagonal /= factor * factor);
        self.curvature.scale_matrices(factor.powi(-2));
        self.strengths = self.strengths.map(|strength| strength / (factor * factor));
        self.log_sharpness += factor.ln();
    }

    /// Makes all earlier rows count for less in every way.
    pub fn forget(&mut self, factor: f64) {
        self.curvature.flush();
        self.curvature.scale(factor);
        let sums: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.sums));
        let lists = [&mut self.gradient, &mut self.diagonal, &mut self.class_totals];
        let values = lists.into_iter().chain(self.moments.all_mut()).flatten();
        values.chain(sums).chain([&mut self.tuned_at]).for_each(|value| *value *= factor);
        self.log_kept += factor.ln();
    }

    /// Saves or loads the summary of a model, whose names and labels it must fit.
    pub fn save_or_load(&mut self, model: &Linear, stream: &mut StateStream) {
        let (dense, classes) = (self.dense(), model.labels().len());
        let features = dense - 1 + model.names.vocabulary.len();
        stream.number(&mut self.outputs);
        // The rows of a block can have classes that the summary has yet to make room for.
        if !stream.require(self.outputs == 1 || (3..=classes).contains(&self.outputs)) {
            return;
        }
        stream.finite(bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.sums)));
        stream.require(self.sums.rows >= 0.0 && self.sums.weight >= 0.0);
        stream.finite(&mut self.strengths);
        for value in [&mut self.tuned_at, &mut self.log_kept, &mut self.log_sharpness] {
            stream.finite(std::slice::from_mut(value));
        }
        // A model whose rows all have the weight 0 has a class that no row was counted for.
        stream.list(&mut self.class_totals);
        stream.require(
            self.class_totals.len() <= classes
                && self.class_totals.iter().all(|own| own.is_finite()),
        );
        self.class_totals.resize(classes, 0.0);
        for all in [&mut self.weights, &mut self.gradient, &mut self.diagonal] {
            stream.finite_list(all, features * self.outputs);
        }
        if model.settings.nonlinear {
            stream.list(&mut self.set_aside);
            stream.require([0, self.weights.len()].contains(&self.set_aside.len()));
            stream.require(self.set_aside.iter().all(|own| own.is_finite()));
        }
        self.moments.save_or_load(features, stream);
        stream.slice(&mut self.has_missing);
        stream.list(&mut self.head);
        let starts_densely = self.head.iter().copied().take(dense).eq(0..dense as u32);
        if stream.require(starts_densely && self.head.iter().all(|&at| (at as usize) < features)) {
            self.find_places(features);
            let distinct = self.places.iter().filter(|&&place| place != IN_TAIL).count();
            stream.require(distinct == self.head.len());
            self.curvature.save_or_load((self.head.len(), self.outputs), stream);
        }
    }
}
