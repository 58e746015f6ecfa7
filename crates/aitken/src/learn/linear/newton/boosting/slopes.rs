//! The loss of rows whose scores lie one output after another, with its derivatives.

use std::ops::Range;

use crate::learn::linear::newton::loss::RowLoss;
use crate::model::kernels::vectorised;

/// The first and second derivative of a row's loss in one score, without the row's weight.
pub(super) type Slope = [f32; 2];

/// The scores of some rows, with their targets.
#[derive(Clone, Copy)]
pub(super) struct Scored<'a> {
    pub scores: &'a [f32],
    pub targets: &'a [f32],
    pub loss: RowLoss,
}

impl Scored<'_> {
    /// Calls `keep` with each row's place in `rows`, its loss, its slopes and its bends.
    fn each(self, rows: Range<usize>, mut keep: impl FnMut(usize, f64, &[f64], &[f32])) {
        let (length, outputs) = (self.targets.len(), self.scores.len() / self.targets.len());
        let (mut scores, mut bends) = (vec![0.0; outputs], vec![0.0; outputs]);
        for (place, row) in rows.enumerate() {
            let own = self.scores[row..].iter().step_by(length);
            scores.iter_mut().zip(own).for_each(|(to, &from)| *to = from.into());
            let loss = self.loss.of_scores(&mut scores, self.targets[row], &mut bends);
            keep(place, loss, &scores, &bends);
        }
    }

    pub fn losses(self, rows: Range<usize>) -> Vec<f64> {
        let mut losses = Vec::with_capacity(rows.len());
        self.each(rows, |_, loss, _, _| losses.push(loss));
        losses
    }

    /// Overwrites `out` with the slopes of all rows, one output after another.
    pub fn slopes(self, out: &mut Vec<Slope>) {
        let length = self.targets.len();
        out.resize(self.scores.len(), Slope::default());
        if self.scores.len() > length {
            return self.each(0..length, |row, _, slopes, shares| {
                for (output, (&slope, share)) in slopes.iter().zip(shares).enumerate() {
                    out[output * length + row] = [slope as f32, share * (1.0 - share)];
                }
            });
        }
        let rows = out.iter_mut().zip(self.scores).zip(self.targets);
        let slope = |loss: RowLoss, score: f32, target| {
            let (_, slope, bend) = loss.of_score(score.into(), target);
            [slope as f32, bend as f32]
        };
        match self.loss {
            // With the loss known, this loop is vectorised.
            RowLoss::Logistic => vectorised!(_simd => for ((out, &score), &target) in rows {
                let (_, slope, bend) = RowLoss::Logistic.of_score(score.into(), target);
                *out = [slope as f32, bend as f32];
            }),
            RowLoss::Quantile(loss) => {
                // A leaf has too few rows near the corner to tell the density of the residuals.
                let (own, bend) = (RowLoss::Quantile(loss), loss.usual_bend() as f32);
                rows.for_each(|((out, &score), &target)| {
                    *out = [slope(own, score, target)[0], bend]
                });
            }
            loss => rows.for_each(|((out, &score), &target)| *out = slope(loss, score, target)),
        }
    }
}
