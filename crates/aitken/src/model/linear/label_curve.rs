//! Turns the scores of a model with many labels to a row into a probability for each label.
//!
//! Some rows are scored before they are learned from, and each label is counted in the bin of its
//! score. Isotonic regression over the bins gives a rising curve, which all labels share. A sigmoid
//! would not fit, since nearly all labels have a score of 0 and the probability rises at once from there.
//!
//! A model stores the curve as the probabilities at the scores −0.5, −0.45, …, 1.5, with straight
//! lines between. At a distance d beyond an end, the probability's distance from 0 or 1 is divided
//! by 1 + d.

use serde::{Deserialize, Serialize};

use crate::model::options::Threshold;

/// Training aims at the scores 0 and 1. The bins reach half of that distance beyond each.
const LOWEST: f32 = -0.5;
const WIDTH: f32 = 0.05;
const BINS: usize = 41;

/// Each bin starts with this weight of labels whose probability is their score, within these bounds.
const PRIOR_WEIGHT: f64 = 0.5;
const PRIOR_RANGE: (f64, f64) = (0.01, 0.99);

/// The nth probe counts in proportion to nᵖ, since it is the last weights that matter.
const POWER: i32 = 2;

/// A label is predicted from this probability on, unless `--threshold` is given.
const USUAL_THRESHOLD: f32 = 0.5;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LabelCurve {
    probes: f64,
    /// For each bin: the weight of its labels, and of those that their rows had.
    counts: Vec<[f64; 2]>,
    /// The probability at the centre of each bin.
    curve: Vec<f32>,
}

/// Some neighbouring bins, with the sums of their weights, their hits and their places.
#[derive(Clone, Copy)]
struct Pool {
    weight: f64,
    hits: f64,
    places: f64,
}

impl Default for LabelCurve {
    fn default() -> Self {
        let mut curve = Self { probes: 0.0, counts: vec![[0.0; 2]; BINS], curve: Vec::new() };
        curve.fit();
        curve
    }
}

fn place(score: f32) -> f32 {
    (score - LOWEST) * WIDTH.recip()
}

impl LabelCurve {
    pub fn is_valid(&self) -> bool {
        let is_count = |&[weight, hits]: &[f64; 2]| 0.0 <= hits && hits <= weight && weight < 1e30;
        [self.counts.len(), self.curve.len()] == [BINS; 2]
            && self.probes >= 0.0
            && self.counts.iter().all(is_count)
            && self.curve.iter().all(|probability| (0.0..=1.0).contains(probability))
    }

    /// Overwrites `out` with the probability of each label. It keeps rising beyond the bins.
    pub fn probabilities(&self, scores: &[f32], out: &mut Vec<f32>) {
        let (curve, last) = (&self.curve[..BINS], (BINS - 1) as f32);
        let probability = |&score: &f32| match place(score) {
            at if at <= 0.0 => curve[0] / (1.0 - at * WIDTH),
            at if at >= last => 1.0 - (1.0 - curve[BINS - 1]) / (1.0 + (at - last) * WIDTH),
            at => {
                let bin = at as usize;
                curve[bin] + (at - bin as f32) * (curve[bin + 1] - curve[bin])
            }
        };
        out.clear();
        out.extend(scores.iter().map(probability));
    }

    /// The probability from which a label is predicted. A goal is one for all labels together, and is
    /// met by the counted labels. If no precision reaches it, the highest is taken.
    pub fn threshold(&self, goal: Threshold) -> f32 {
        let merit = |precision: f64, recall: f64| match goal {
            Threshold::Precision(least) if precision >= least => 1.0 + recall,
            Threshold::Precision(_) => precision,
            Threshold::Recall(least) if recall >= least => 1.0 + precision,
            Threshold::Recall(_) => recall,
            _ => precision * recall / (precision + recall),
        };
        if let Threshold::Given(probability) = goal {
            return probability as f32;
        } else if !goal.is_chosen() {
            return USUAL_THRESHOLD;
        }
        let all: f64 = self.counts.iter().map(|count| count[1]).sum();
        let (mut weight, mut hits, mut best) = (0.0, 0.0, (0.0, USUAL_THRESHOLD));
        for bin in (0..BINS).rev() {
            (weight, hits) = (weight + self.counts[bin][0], hits + self.counts[bin][1]);
            let own = merit(hits / weight, hits / all);
            if own > best.0 {
                // The bin starts halfway from the centre of the one below.
                best = (own, self.curve[bin].midpoint(self.curve[bin.saturating_sub(1)]));
            }
        }
        best.1
    }

    /// Counts the scores of a row that has the labels `gold`.
    pub fn update(&mut self, scores: &[f32], gold: &[u32], weight: f64) {
        self.probes += 1.0;
        let kept = (1.0 - 1.0 / self.probes).powi(POWER);
        self.counts.as_flattened_mut().iter_mut().for_each(|count| *count *= kept);
        let bin = |score: f32| ((place(score) + 0.5) as usize).min(BINS - 1);
        let mut counts = [[0_u32; 2]; BINS];
        scores.iter().for_each(|&score| counts[bin(score)][0] += 1);
        gold.iter().for_each(|&label| counts[bin(scores[label as usize])][1] += 1);
        for (total, &count) in self.counts.as_flattened_mut().iter_mut().zip(counts.as_flattened())
        {
            *total += weight * f64::from(count);
        }
        self.fit();
    }

    /// Pools adjacent violators, and joins the pools' centres by straight lines in the log odds.
    fn fit(&mut self) {
        let mut pools = Vec::<Pool>::with_capacity(BINS);
        for (bin, &[weight, hits]) in self.counts.iter().enumerate() {
            let prior = f64::from(LOWEST + WIDTH * bin as f32).clamp(PRIOR_RANGE.0, PRIOR_RANGE.1);
            let (weight, hits) = (weight + PRIOR_WEIGHT, hits + PRIOR_WEIGHT * prior);
            let mut pool = Pool { weight, hits, places: weight * bin as f64 };
            while let Some(last) =
                pools.pop_if(|own| own.hits * pool.weight >= pool.hits * own.weight)
            {
                pool.weight += last.weight;
                pool.hits += last.hits;
                pool.places += last.places;
            }
            pools.push(pool);
        }
        let point =
            |own: &Pool| (own.places / own.weight, (own.hits / (own.weight - own.hits)).ln());
        let points: Vec<_> = pools.iter().map(point).collect();
        let probability = |bin: usize| {
            let next = points.partition_point(|point| point.0 <= bin as f64);
            let (from, odds) = points[next.saturating_sub(1)];
            // Beyond the outermost pools, the log odds follow the score.
            let slope = match points.get(next).filter(|_| next > 0) {
                Some(to) => (to.1 - odds) / (to.0 - from),
                None => WIDTH.into(),
            };
            (1.0 + (-odds - slope * (bin as f64 - from)).exp()).recip().max(0.0) as f32
        };
        self.curve = (0..BINS).map(probability).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_finds_the_frequency_at_each_score_and_always_rises() {
        let (mut curve, scores, mut found) = (LabelCurve::default(), [0.0, 0.3, 0.8], Vec::new());
        for row in 0..2000 {
            let has = [row % 100 == 0, row % 2 == 0, row % 10 > 0];
            let gold: Vec<_> = (0..3).filter(|&label| has[label as usize]).collect();
            curve.update(&scores, &gold, 1.0);
        }
        curve.probabilities(&scores, &mut found);
        for (found, expected) in found.iter().zip([0.01, 0.5, 0.9]) {
            assert!((found - expected).abs() < 0.01, "{found} for {expected}");
        }
        curve.probabilities(&Vec::from_iter((-200..300).map(|at| at as f32 / 100.0)), &mut found);
        assert!(curve.is_valid() && found.is_sorted_by(|a, b| a < b));
    }
}
