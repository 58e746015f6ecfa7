//! The losses. Their gradients are zero for all but a few classes, which is what keeps rows short.
//!
//! ```text
//! one label    pₖ = max(0, zₖ − τ), with τ such that Σ pₖ = 1      sparsemax, Martins and Astudillo 2016
//!              z is the scores, with the margin taken off the right class y
//!              loss = ½ − z_y + ½ Σ pₖ (zₖ + τ)                    gradient: pₖ − [k = y]
//! a set        loss = ½ Σ max(0, 1 − sₖ)² over its labels, and ½ Σ max(0, sₖ)² over the others
//! ```
//!
//! Only the highest rivals count.

use crate::model::params::LabelWeight;

/// The rivals that a step may push down. On held-out text, 3 were as good as more.
const RIVALS: usize = 6;

/// An error that is no larger is not worth an update.
const TOLERANCE: f32 = 0.02;

/// Stands for a class with a score of 0. No feature has a weight for it, and none is given one.
const UNSCORED: u32 = u32::MAX;

/// The highest scores of wrong classes, in descending order.
#[derive(Default)]
pub(super) struct Rivals {
    best: Vec<LabelWeight>,
    /// A score must be above this to matter.
    floor: f32,
}

impl Rivals {
    /// Starts a row whose right class has this score less the margin, or else a row with a set.
    pub fn reset(&mut self, right: Option<f32>) {
        self.best.clear();
        self.floor = right.map_or(TOLERANCE, |score| score - 1.0);
    }

    #[inline(always)]
    pub fn offer(&mut self, label: u32, score: f32) {
        if score > self.floor {
            self.insert(LabelWeight {
                label: if score == 0.0 { UNSCORED } else { label },
                weight: score,
            });
        }
    }

    /// Offers up to this many classes with a score of 0.
    pub fn offer_unscored(&mut self, count: usize) {
        (0..count.min(RIVALS)).for_each(|_| self.offer(UNSCORED, 0.0));
    }

    fn insert(&mut self, rival: LabelWeight) {
        self.best.truncate(RIVALS - 1);
        let place = self.best.iter().take_while(|own| own.weight >= rival.weight).count();
        self.best.insert(place, rival);
        let last = self.best.get(RIVALS - 1).map_or(self.floor, |own| own.weight);
        self.floor = self.floor.max(last);
    }

    /// The loss of a row with one label, whose score has had the margin taken off. Overwrites
    /// `errors` with the negative gradient.
    pub fn sparsemax(&self, right: LabelWeight, errors: &mut Vec<LabelWeight>) -> f32 {
        let place = self.best.iter().take_while(|own| own.weight > right.weight).count();
        let sorted = || self.best[..place].iter().chain([&right]).chain(&self.best[place..]);
        let (mut sum, mut threshold) = (0.0, f32::MIN);
        for (count, own) in (1_u8..).zip(sorted()) {
            sum += own.weight;
            threshold = threshold.max((sum - 1.0) / f32::from(count));
        }
        let share = |own: &LabelWeight| (own.weight - threshold).max(0.0);
        self.list_errors(threshold, [(right.label, 1.0 - share(&right))].into_iter(), errors);
        let sum: f32 = sorted().map(|own| share(own) * (own.weight + threshold)).sum();
        (0.5 - right.weight + 0.5 * sum).max(0.0)
    }

    /// The loss of a row with a set of labels, each with its score. Overwrites `errors` with the
    /// negative gradient.
    pub fn squared_hinges(&self, right: &[LabelWeight], errors: &mut Vec<LabelWeight>) -> f32 {
        self.list_errors(0.0, right.iter().map(|own| (own.label, 1.0 - own.weight)), errors);
        errors.iter().map(|error| 0.5 * error.weight * error.weight).sum()
    }

    fn list_errors(
        &self,
        threshold: f32,
        shortfalls: impl Iterator<Item = (u32, f32)>,
        errors: &mut Vec<LabelWeight>,
    ) {
        errors.clear();
        let shortfalls = shortfalls.filter(|own| own.1 > TOLERANCE);
        errors.extend(shortfalls.map(|(label, weight)| LabelWeight { label, weight }));
        let high = self
            .best
            .iter()
            .filter(|own| own.label != UNSCORED && own.weight - threshold > TOLERANCE);
        errors.extend(high.map(|own| LabelWeight { weight: threshold - own.weight, ..*own }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The loss and the errors, where the right labels are the first `count`.
    fn loss(scores: &[f32], count: usize, is_set: bool) -> (f32, Vec<LabelWeight>) {
        let all = (0..).zip(scores).map(|(label, &weight)| LabelWeight { label, weight });
        let (all, mut rivals, mut errors) = (Vec::from_iter(all), Rivals::default(), Vec::new());
        rivals.reset((!is_set).then_some(scores[0]));
        all[count..].iter().for_each(|own| rivals.offer(own.label, own.weight));
        let loss = match is_set {
            true => rivals.squared_hinges(&all[..count], &mut errors),
            false => rivals.sparsemax(all[0], &mut errors),
        };
        (loss, errors)
    }

    #[test]
    fn errors_are_the_negative_gradient_by_finite_differences() {
        for scores in
            [[0.3, 0.5, -2.0, 0.4, 0.1], [-1.0, 0.9, 0.6, -0.2, 0.2], [2.0, 0.5, 0.1, 0.2, 0.3]]
        {
            for (count, is_set) in [(1, false), (2, true), (0, true)] {
                let errors = loss(&scores, count, is_set).1;
                for class in 0..scores.len() {
                    let moved = |by: f32| {
                        let mut scores = scores;
                        scores[class] += by;
                        loss(&scores, count, is_set).0
                    };
                    let error = errors.iter().find(|own| own.label as usize == class);
                    let slope = (moved(0.01) - moved(-0.01)) / 0.02;
                    let error = error.map_or(0.0, |own| own.weight);
                    assert!((error + slope).abs() < 1e-3, "{scores:?} {class}: {error} {slope}");
                }
            }
        }
    }
}
