//! Token and span scores of labelled sequences, counted as they stream past.

use hashbrown::HashMap;

use super::Counts;
use super::Evaluation;
use super::tags::{marks_spans, spans};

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
        let confusion =
            self.confusion.into_iter().map(|(label, row)| (label, row.into_iter().collect()));
        let mut evaluation = Evaluation::of_labels(self.examples, confusion.collect());
        evaluation.tokens = evaluation.overall.as_ref().map(|tokens| tokens.support);
        evaluation.spans = Some(self.by_spans);
        if self.by_spans {
            evaluation.overall = Some(Counts::total(self.kinds.values()).scores());
            evaluation.labels =
                self.kinds.into_iter().map(|(name, counts)| (name, counts.scores())).collect();
        }
        evaluation
    }
}
