//! Fits crosses of two categories to what the linear scores and the trees leave.
//!
//! A cross is taken if the rows of its cells err alike. How much they do gives the variance of the
//! cells' values, and so their penalty.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::columns::{MANY_LEVELS, levels};
use super::slopes::Scored;
use super::task::Task;
use crate::model::linear::trees::bins::Column;
use crate::model::linear::trees::pairs::{Pair, cell_keys};

/// The rows of a cross's cells must err alike by this many standard errors.
const LEAST_SURENESS: f64 = 2.0;

/// Crosses that overlap each claim the same variance, so these shares of it are tried.
pub(super) const VARIANCE_SHARES: [f64; 3] = [1.0, 0.3, 0.1];

/// How many times each cross takes a Newton step.
const SWEEPS: usize = 2;

/// The number of a row's cell, if one of its levels is unknown.
const NO_CELL: u32 = 0;

/// A cross that may be taken, with its cells numbered from 1.
pub(super) struct Candidate {
    places: [usize; 2],
    /// The cell of each row of the first part, and the key of each cell.
    cells: Vec<u32>,
    keys: Vec<u32>,
}

pub(super) fn candidates(task: &Task, columns: &[Column], crossed: &[usize]) -> Vec<Candidate> {
    let large = (0..crossed.len()).filter(|&at| levels(&columns[crossed[at]]) > MANY_LEVELS);
    let places =
        large.flat_map(|first| (first + 1..crossed.len()).map(move |second| [first, second]));
    let candidate = |places| {
        let (mut numbers, mut all) = (HashMap::new(), vec![0]);
        let mut number = |key| {
            *numbers.entry(key).or_insert_with(|| {
                all.push(key);
                all.len() as u32 - 1
            })
        };
        let keys = cell_keys(task.parts[0].bins(), columns.len(), places);
        Candidate {
            places,
            cells: keys.map(|key| key.map_or(NO_CELL, &mut number)).collect(),
            keys: all,
        }
    };
    Vec::from_iter(places).into_par_iter().map(candidate).collect()
}

/// The rows of the first part, of which those that are held out weigh nothing.
pub(super) struct Fitter<'a> {
    task: &'a Task,
    weights: Vec<f32>,
}

impl<'a> Fitter<'a> {
    pub fn new(task: &'a Task, held_out: std::ops::Range<usize>) -> Self {
        let mut weights = task.parts[0].weights.clone();
        weights[held_out].fill(0.0);
        Self { task, weights }
    }

    /// Each row's weighted slope and bend.
    fn slopes(&self, scores: &[f32]) -> Vec<[f64; 2]> {
        let mut slopes = Vec::new();
        Scored { scores, targets: &self.task.parts[0].targets, loss: self.task.loss }
            .slopes(&mut slopes);
        let weighted =
            |(own, &weight): ([f32; 2], &f32)| own.map(|own| f64::from(own) * f64::from(weight));
        slopes.into_iter().zip(&self.weights).map(weighted).collect()
    }

    /// The crosses whose rows err alike, the surest first, each with the penalty that its variance
    /// asks for. They have at most so many cells in all.
    pub fn choose<'c>(
        &self,
        all: &'c [Candidate],
        scores: &[f32],
        most_cells: usize,
    ) -> Vec<(&'c Candidate, f64)> {
        let slopes = self.slopes(scores);
        let total = |of: fn(&[f64; 2]) -> f64| slopes.iter().map(of).sum::<f64>();
        // The variance of a slope over its bend, which for the squared loss is that of the noise.
        let dispersion = total(|own| own[0] * own[0]) / total(|own| own[1]);
        let judge = |candidate: &'c Candidate| {
            // For each cell, the sums of the slopes, of their squares, and of the bends.
            let mut sums = vec![[0.0; 3]; candidate.keys.len()];
            let (mut products, mut variance, mut bends) = (0.0, 0.0, 0.0);
            for (&cell, &[slope, bend]) in
                candidate.cells.iter().zip(&slopes).filter(|own| *own.0 != NO_CELL)
            {
                let sum = &mut sums[cell as usize];
                products += sum[0] * slope;
                variance += sum[1] * slope * slope;
                bends += sum[2] * bend;
                *sum = [sum[0] + slope, sum[1] + slope * slope, sum[2] + bend];
            }
            let (sureness, ridge) = (products / variance.sqrt(), dispersion * bends / products);
            (sureness > LEAST_SURENESS && ridge.is_normal()).then_some((candidate, ridge, sureness))
        };
        let mut chosen: Vec<_> = all.par_iter().filter_map(judge).collect();
        chosen.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut cells = 0;
        let fits = chosen.into_iter().take_while(|own| {
            cells += own.0.keys.len();
            cells <= most_cells
        });
        fits.map(|own| (own.0, own.1)).collect()
    }

    /// Fits crosses with a share of their variances, and adds them to the scores of all rows.
    /// Returns the value and the curvature of each one's cells.
    pub fn fit(
        &self,
        chosen: &[(&Candidate, f64)],
        share: f64,
        scores: &mut [f32],
    ) -> Vec<Vec<[f64; 2]>> {
        let mut fitted = Vec::from_iter(chosen.iter().map(|own| vec![[0.0; 2]; own.0.keys.len()]));
        let most = self.task.longest_step();
        for _ in 0..SWEEPS {
            for (&(candidate, ridge), cells) in chosen.iter().zip(&mut fitted) {
                let (mut sums, ridge) = (vec![[0.0; 2]; cells.len()], ridge / share);
                for (&cell, [slope, bend]) in candidate.cells.iter().zip(self.slopes(scores)) {
                    sums[cell as usize] =
                        [sums[cell as usize][0] + slope, sums[cell as usize][1] + bend];
                }
                let mut steps = vec![0.0; cells.len()];
                for ((cell, [slope, bend]), step) in
                    cells.iter_mut().zip(sums).zip(&mut steps).skip(1)
                {
                    *step = (-(slope + ridge * cell[0]) / (bend + ridge)).clamp(-most, most);
                    *cell = [cell[0] + *step, bend];
                }
                scores
                    .iter_mut()
                    .zip(&candidate.cells)
                    .for_each(|(score, &cell)| *score += steps[cell as usize] as f32);
            }
        }
        fitted
    }

    /// The crosses as a model has them.
    pub fn pairs(&self, chosen: &[(&Candidate, f64)], share: f64, scores: &mut [f32]) -> Vec<Pair> {
        let pair = |(&(candidate, ridge), cells): (&(&Candidate, f64), Vec<[f64; 2]>)| {
            let cells = candidate.keys.iter().zip(cells).skip(1);
            let cells = cells.map(|(&key, cell)| (key, cell.map(|own| own as f32))).collect();
            Pair { output: 0, places: candidate.places, ridge: ridge / share, cells }
        };
        chosen.iter().zip(self.fit(chosen, share, scores)).map(pair).collect()
    }
}
