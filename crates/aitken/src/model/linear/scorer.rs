//! Scores parsed rows with a linear model, which is either loaded or in training.

use super::example::{DENSE, Example, INTERCEPT, SPARSE, outputs, row_width};
use super::model::Linear;
use super::sparsemax::inputs::Inputs;
use super::trees::TreeScorer;
use crate::model::file::round_as_stored;
use crate::model::kernels::{Simd, padded, vectorised};
use crate::model::live::{Excerpt, LiveWeights};
use crate::model::options::Method;
use crate::model::params::{Feature, NO_ROW, RowId};
use crate::model::records::rows::Rows;

/// Scores are limited to this, since values near the limit of 32 bits can overflow.
pub(crate) const MAX_SCORE: f32 = 1e35;

/// The memory that scoring reuses.
#[derive(Default)]
pub(crate) struct RowScorer {
    /// The rows of weights of the batch's named features.
    named: Vec<RowId>,
    example: Example,
    scores: Vec<f32>,
    sparse: Excerpt,
    dense: Excerpt,
    trees: TreeScorer,
    inputs: Inputs,
}

impl RowScorer {
    /// Calls `keep` with the index and the scores of each row that `good` lists: a score for
    /// each class, or one for a regressor. `live` replaces the model's own tables.
    pub fn score(
        &mut self,
        model: &Linear,
        live: Option<&dyn LiveWeights>,
        rows: &Rows,
        good: impl Iterator<Item = usize>,
        keep: &mut dyn FnMut(usize, &mut [f32]),
    ) {
        if let Some(weights) = &model.sparse_weights {
            return good.for_each(|index| {
                self.inputs.score((model, weights), (rows, index), &mut self.scores);
                keep(index, &mut self.scores);
            });
        }
        model.names.vocabulary.find_all(&rows.hashes, &mut self.named);
        if let Some(live) = live.filter(|_| rows.len() == 1) {
            // A lone row has no other work to hide its waits for memory, so they must overlap.
            live.prefetch(&self.named);
            model.scaling.sparse.prefetch(self.named.iter().copied());
        }
        self.example.classes = model.labels().len();
        self.trees.reset();
        if let Some(live) = live.filter(|_| model.schema.width() > 0) {
            self.dense.clear(padded(model.schema.width()));
            for output in 0..outputs(self.example.classes) as RowId {
                live.copy_row(DENSE, output, self.dense.push().1);
            }
        }
        vectorised!(simd => for index in good {
            self.score_row(simd, model, live, rows, index);
            keep(index, &mut self.scores);
        });
    }

    #[inline(always)]
    fn score_row<S: Simd>(
        &mut self,
        simd: S,
        model: &Linear,
        live: Option<&dyn LiveWeights>,
        rows: &Rows,
        index: usize,
    ) {
        let row = rows.row(index);
        model.names.find(rows, index, &self.named, &model.scaling.sparse, &mut self.example.sparse);
        if let Some(live) = live {
            self.copy_live_rows(model, live, row.sparse);
        }
        let Self { example, scores, sparse, dense, trees, .. } = self;
        model.scaling.complete(simd, row.dense, example);
        match (live, &model.stored) {
            (Some(_), _) => example.sum_sparse::<_, false>(simd, sparse.table(), scores),
            (None, None) => example.sum_sparse::<_, false>(simd, &model.tables[SPARSE], scores),
            (None, Some(stored)) if example.classes <= 2 => {
                scores.clear();
                scores.push(example.sum_scalars(|row| *stored.scalars.get(row).unwrap_or(&0.0)));
            }
            (None, Some(stored)) => {
                sparse.clear(row_width(example.classes));
                sparse.adopt(&mut example.sparse, |row, out| stored.copy_row(row, out));
                example.sum_sparse::<_, false>(simd, sparse.table(), scores);
            }
        }
        let is_copied = live.is_some() && !row.dense.is_empty();
        let dense = if is_copied { dense.table() } else { &model.tables[DENSE] };
        example.complete_scores::<_, false>(simd, Some(dense), scores);
        if !model.trees.is_empty() {
            let scores = &mut scores[..outputs(example.classes)];
            trees.add(&model.trees, (rows, rows.len()), index, scores);
        }
        scores.resize(example.classes.max(1), 0.0);
        for score in scores {
            *score = if score.is_nan() { 0.0 } else { score.clamp(-MAX_SCORE, MAX_SCORE) };
        }
    }

    /// Copies the rows of the example's features, and scales the features, exactly as the model's
    /// file would have them. A feature that the file would leave out counts as unknown.
    fn copy_live_rows(&mut self, model: &Linear, live: &dyn LiveWeights, parsed: &[Feature]) {
        let floor = live.floor(model.prune_share());
        let factor = model.scaling.sparse.factors();
        self.sparse.clear(row_width(self.example.classes));
        let mut copy = |row| {
            let (number, weights) = self.sparse.push();
            live.copy_row(SPARSE, row, weights);
            let is_whole = model.settings.optimizer == Method::Newton;
            (number, is_whole || round_as_stored(weights, floor) || model.keeps_empty_row(row))
        };
        // The intercept is the first row of the copy too.
        copy(INTERCEPT);
        for (feature, parsed) in self.example.sparse.iter_mut().zip(parsed) {
            if feature.row != NO_ROW {
                let (number, is_kept) = copy(feature.row);
                let value = parsed.value * factor(if is_kept { feature.row } else { NO_ROW });
                *feature = Feature { row: number, value };
            }
        }
    }
}
