//! What a model predicts for each example just before it learns from it, for `--predictions`.

use crate::model::classes::argmax;
use crate::model::crf::decoder::LabelId;
use crate::model::decision::Rule;
use crate::model::linear::tracked::Tracked;
use crate::model::options::Threshold;
use crate::model::records::sentence::Sentence;

/// The predictions that have been made since they were last taken.
pub(crate) enum Previews {
    /// For rows or images: a class's number or a regressor's score. While no label is known, the
    /// first is −1 and the second NaN.
    Values(Vec<f32>),
    /// Each sentence with its labels, of which it has none while the model knows none.
    Sentences(Vec<(Sentence, Vec<LabelId>)>),
}

/// Collects the previews of a linear model or a net.
pub(crate) struct ClassPreviews {
    /// The number of classes learned so far. Predicting a newer one would leak the answer.
    /// A regressor counts as one class once it has learned from a row.
    pub known: usize,
    pub values: Vec<f32>,
}

impl ClassPreviews {
    pub fn new(known: usize) -> Self {
        Self { known, values: Vec::new() }
    }

    pub fn add(&mut self, scores: &[f32]) {
        self.values.push(if self.known > 0 { argmax(&scores[..self.known]) as f32 } else { -1.0 });
    }

    /// Like [`Self::add`], but it honours any cut-off for the `positive` class.
    pub fn add_by_cut_off(
        &mut self,
        scores: &[f32],
        (goal, positive): (Threshold, Option<usize>),
        tracked: &mut Tracked,
    ) {
        let known = self.known;
        let rule = positive.filter(|&class| class < known && known > 1).and_then(|class| {
            let probability = tracked.honest_scores.running_cut_off(goal, class, known)?;
            Some(Rule::CutOff { class, probability })
        });
        let Some(rule) = rule else { return self.add(scores) };
        let mut probabilities = Vec::new();
        tracked.calibration.probabilities(&scores[..known], &mut probabilities);
        self.values.push(rule.pick(&probabilities) as f32);
    }

    pub fn take(previews: &mut Option<Self>) -> Previews {
        Previews::Values(
            previews.as_mut().map(|own| std::mem::take(&mut own.values)).unwrap_or_default(),
        )
    }
}
