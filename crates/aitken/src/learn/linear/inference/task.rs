//! Whether labels that are numbers are classes or amounts.
//!
//! Many fractions are amounts, and a few whole numbers are classes. Many whole numbers are amounts if
//! their order matters: if rows with neighbouring labels are about as alike as rows with one label.

use hashbrown::HashMap;

use super::column::FEW_VALUES;
use crate::model::kernels::double::dot;
use crate::model::records::numbers::{exact, is_padded};
use crate::model::records::rows::{Row, Rows};

/// Up to this many labels that are numbered from 0 or 1 and about equally common are classes,
/// whatever the features say. Counts and measurements are seldom spread so.
const NUMBERED_CLASSES: usize = 30;

/// In such an even spread, the commonest label has at most this many times the average count.
const EVEN: f64 = 1.5;

/// Even so few labels are amounts, if they lie far apart and none repeats.
const UNREPEATED_ROWS: usize = 5;

/// Labels are ordered if neighbours are at least this share as alike as rows of one label.
const SMOOTH: f64 = 0.4;

/// A likeness counts from this many standard errors on.
const SIGNIFICANT: f64 = 2.0;

/// Rows are compared by at most this many dense and this many sparse features.
const COMPARED_FEATURES: usize = 256;

/// A standardised value is limited to this, so that one wild value does not decide.
const LARGEST: f64 = 4.0;

/// What the labels of the first rows seem to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Labels {
    Classes,
    /// Whole numbers that are amounts by the evidence of the features.
    Ordered,
    /// Whole numbers that are spread as amounts are, with no evidence from the features.
    Spread,
    Fractions,
}

/// Judges the labels of the `good` ones among some rows.
pub(crate) fn judge(rows: &Rows, good: &[Row]) -> Labels {
    let numbered = good.iter().filter_map(|row| Some((exact(row.label.as_bytes())?, row)));
    let mut numbered: Vec<_> = numbered.collect();
    numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
    let classes: Vec<_> = numbered.chunk_by(|a, b| a.0 == b.0).collect();
    let fractions = classes.iter().filter(|class| class[0].0.fract() != 0.0).count();
    if 2 * numbered.len() > good.len() && fractions > FEW_VALUES {
        return Labels::Fractions;
    } else if numbered.len() < good.len()
        || classes.is_empty()
        || good.iter().any(|row| is_padded(row.label))
    {
        return Labels::Classes;
    }
    let (least, most) = (numbered[0].0, numbered[numbered.len() - 1].0);
    if classes.len() <= FEW_VALUES {
        let is_unrepeated = classes.len() == numbered.len() && classes.len() >= UNREPEATED_ROWS;
        let is_wide = most - least > (FEW_VALUES * classes.len()) as f64;
        return if is_unrepeated && is_wide { Labels::Spread } else { Labels::Classes };
    }
    let average = numbered.len() as f64 / (most - least + 1.0);
    let commonest = classes.iter().map(|class| class.len()).max().unwrap_or(0) as f64;
    let is_numbering = (least == 0.0 || least == 1.0)
        && fractions == 0
        && average >= 1.0
        && commonest <= EVEN * average + 3.0 * average.sqrt()
        && classes.len() as f64 >= (most - least + 1.0) * (1.0 - 2.0 * (-average).exp());
    if is_numbering && classes.len() <= NUMBERED_CLASSES {
        return Labels::Classes;
    }
    let features = Features::new(rows, good);
    let (mut same, mut next, mut before) = (Likeness::default(), Likeness::default(), None);
    for class in &classes {
        let (sum, squares) = features.sum(class.iter().map(|pair| pair.1));
        let count = class.len() as f64;
        same.add((dot(&sum, &sum) - squares) / count, count - 1.0);
        if let Some((other, others)) = before.replace((sum.clone(), count)) {
            let weight = f64::sqrt(count * others);
            next.add(dot(&sum, &other) / weight, weight);
        }
    }
    let is_smooth = next.mean() >= SMOOTH * same.mean();
    if is_smooth && next.is_significant() {
        Labels::Ordered
    } else if is_numbering || !is_smooth && same.is_significant() {
        Labels::Classes
    } else {
        Labels::Spread
    }
}

/// The mean product of pairs of centred rows, which is 0 for rows that have nothing in common.
#[derive(Default)]
struct Likeness {
    sum: f64,
    squares: f64,
    weight: f64,
}

impl Likeness {
    /// Adds the pairs of one label, or of two: their mean product times their weight, and that weight.
    fn add(&mut self, term: f64, weight: f64) {
        self.sum += term;
        self.squares += term * term;
        self.weight += weight;
    }

    fn mean(&self) -> f64 {
        self.sum / self.weight.max(1.0)
    }

    fn is_significant(&self) -> bool {
        self.weight > 0.0 && self.sum > SIGNIFICANT * self.squares.sqrt()
    }
}

/// Turns rows into short centred vectors: their standardised numbers, and their commonest indicators.
struct Features<'a> {
    rows: &'a Rows,
    /// The mean and the deviation of each dense feature.
    dense: Vec<[f64; 2]>,
    /// The place of each sparse feature, by its hash, and the share of rows that have each.
    places: HashMap<u64, usize>,
    shares: Vec<f64>,
}

impl<'a> Features<'a> {
    fn new(rows: &'a Rows, good: &[Row]) -> Self {
        let moments = |at: usize| {
            let values = || good.iter().map(|row| f64::from(row.dense[at])).filter(|v| !v.is_nan());
            let count = values().count().max(1) as f64;
            let mean = values().sum::<f64>() / count;
            [mean, (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()]
        };
        let dense = (0..good[0].dense.len().min(COMPARED_FEATURES)).map(moments).collect();
        let mut counts = HashMap::<u64, usize>::new();
        for hash in good.iter().flat_map(|row| hashes(rows, row)) {
            *counts.entry(hash).or_default() += 1;
        }
        let mut ranked: Vec<_> = counts.into_iter().collect();
        ranked.sort_by_key(|&(hash, count)| (std::cmp::Reverse(count), hash));
        ranked.truncate(COMPARED_FEATURES);
        let places = ranked.iter().map(|pair| pair.0).zip(0..).collect();
        let shares = ranked.iter().map(|pair| pair.1 as f64 / good.len() as f64).collect();
        Self { rows, dense, places, shares }
    }

    fn vector(&self, row: &Row) -> Vec<f64> {
        let mut indicators: Vec<_> = self.shares.iter().map(|share| -share).collect();
        let places = hashes(self.rows, row).filter_map(|hash| self.places.get(&hash));
        places.for_each(|&at| indicators[at] += 1.0);
        let standardised = self.dense.iter().zip(row.dense).map(|([mean, deviation], &value)| {
            let value = (f64::from(value) - mean) / deviation;
            if value.is_finite() { value.clamp(-LARGEST, LARGEST) } else { 0.0 }
        });
        // An indicator that half of the rows have then varies as much as a number.
        standardised.chain(indicators.iter().map(|value| 2.0 * value)).collect()
    }

    /// The sum of the rows' vectors, and the sum of their squared lengths.
    fn sum<'b>(&self, rows: impl Iterator<Item = &'b Row<'b>>) -> (Vec<f64>, f64) {
        let (mut sum, mut squares) = (vec![0.0; self.dense.len() + self.shares.len()], 0.0);
        for vector in rows.map(|row| self.vector(row)) {
            squares += dot(&vector, &vector);
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
        }
        (sum, squares)
    }
}

fn hashes(rows: &Rows, row: &Row) -> impl Iterator<Item = u64> {
    row.sparse.iter().map(|feature| rows.hash(feature))
}
