//! Token and span scores of labelled sequences, counted as they stream past.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::tags::{marks_spans, spans};
use super::{Counts, Evaluation, Scores, ratio};

pub(crate) struct SequenceScorer {
    by_spans: bool,
    examples: u64,
    confusion: HashMap<String, HashMap<String, u64>>,
    kinds: HashMap<String, Counts>,
}

impl SequenceScorer {
    /// The model's labels decide whether spans are scored, so one odd tag in the truth cannot.
    pub fn new(labels: &[String]) -> Self {
        let (confusion, kinds) = (HashMap::new(), HashMap::new());
        Self { by_spans: marks_spans(labels), examples: 0, confusion, kinds }
    }

    pub fn add(&mut self, actual: &[&str], predicted: &[&str]) {
        self.examples += 1;
        for (&actual, &predicted) in actual.iter().zip(predicted) {
            *self.confusion.entry_ref(actual).or_default().entry_ref(predicted).or_default() += 1;
        }
        if self.by_spans {
            let (mut truth, mut found) = (Vec::new(), Vec::new());
            spans(actual, &mut truth);
            spans(predicted, &mut found);
            truth.iter().for_each(|span| self.kinds.entry_ref(span.2).or_default().actual += 1);
            for span in &found {
                let counts = self.kinds.entry_ref(span.2).or_default();
                counts.predicted += 1;
                counts.right += u64::from(truth.binary_search(span).is_ok());
            }
        }
    }

    pub fn finish(self) -> Evaluation {
        let mut by_label = HashMap::<String, Counts>::new();
        for (actual, row) in &self.confusion {
            for (predicted, &count) in row {
                by_label.entry_ref(predicted).or_default().predicted += count;
                let counts = by_label.entry_ref(actual).or_default();
                counts.actual += count;
                counts.right += if actual == predicted { count } else { 0 };
            }
        }
        let tokens = total(&by_label);
        let counts = if self.by_spans { self.kinds } else { by_label };
        let labels: BTreeMap<_, _> =
            counts.iter().map(|(name, c)| (name.clone(), c.scores())).collect();
        let mean = |of: fn(&Scores) -> f64| {
            labels.values().map(of).sum::<f64>() / labels.len().max(1) as f64
        };
        let overall = match self.by_spans {
            true => total(&counts).scores(),
            false => Scores {
                precision: mean(|scores| scores.precision),
                recall: mean(|scores| scores.recall),
                f1: mean(|scores| scores.f1),
                support: tokens.actual,
            },
        };
        let confusion =
            self.confusion.into_iter().map(|(label, row)| (label, row.into_iter().collect()));
        Evaluation {
            examples: self.examples,
            tokens: tokens.actual,
            accuracy: ratio(tokens.right, tokens.actual),
            spans: self.by_spans,
            overall,
            labels,
            confusion: confusion.collect(),
        }
    }
}

fn total(counts: &HashMap<String, Counts>) -> Counts {
    counts.values().fold(Counts::default(), |sum, counts| Counts {
        right: sum.right + counts.right,
        predicted: sum.predicted + counts.predicted,
        actual: sum.actual + counts.actual,
    })
}
