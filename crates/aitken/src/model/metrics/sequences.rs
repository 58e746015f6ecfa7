//! Token and span scores of labelled sequences, counted as they stream past.

use hashbrown::HashMap;

use super::{Counts, Evaluation, ratio};
use crate::model::options::TagScheme;

/// The two ends of a span, and its type.
type Span<'a> = (usize, usize, &'a str);

pub(crate) struct SequenceScorer {
    /// How the labels mark spans, if they do.
    scheme: Option<TagScheme>,
    has_spans: bool,
    examples: u64,
    /// The sentences in which every label is right.
    right: u64,
    confusion: HashMap<String, HashMap<String, u64>>,
    kinds: HashMap<String, Counts>,
}

impl SequenceScorer {
    /// The model's scheme decides whether spans are scored, so one odd tag in the truth cannot.
    pub fn new(scheme: Option<TagScheme>) -> Self {
        let (confusion, kinds) = (HashMap::new(), HashMap::new());
        Self { scheme, has_spans: scheme.is_some(), examples: 0, right: 0, confusion, kinds }
    }

    pub fn add(&mut self, actual: &[&str], predicted: &[&str]) {
        self.add_tokens(actual, predicted);
        self.right += u64::from(actual == predicted);
        if let Some(scheme) = self.scheme {
            let (mut truth, mut found) = (Vec::new(), Vec::new());
            scheme.spans(actual, &mut truth);
            scheme.spans(predicted, &mut found);
            self.add_spans(&truth, &found);
        }
    }

    /// Counts a sentence that has unknown labels. A span counts, whether it is true or predicted,
    /// only if the labels of its tokens and of both their neighbours are given.
    pub fn add_partial(&mut self, actual: &[Option<&str>], predicted: &[&str]) {
        let pairs = actual.iter().zip(predicted).filter_map(|(own, other)| Some(((*own)?, *other)));
        let (given, answers): (Vec<_>, Vec<_>) = pairs.unzip();
        if given.is_empty() {
            return;
        }
        self.add_tokens(&given, &answers);
        self.right += u64::from(given == answers);
        if let Some(scheme) = self.scheme {
            let filled: Vec<_> = actual.iter().map(|label| label.unwrap_or("O")).collect();
            let [truth, found] = [&filled[..], predicted].map(|labels| {
                let mut spans = Vec::new();
                scheme.spans(labels, &mut spans);
                spans.retain(|&(first, last, _)| {
                    !actual[first.saturating_sub(1)..actual.len().min(last + 2)].contains(&None)
                });
                spans
            });
            self.add_spans(&truth, &found);
        }
    }

    /// Counts a raw text. Its true spans, in ascending order, need not be those that its tags spell.
    pub fn add_text(&mut self, [actual, predicted]: [&[&str]; 2], [truth, found]: [&[Span]; 2]) {
        self.add_tokens(actual, predicted);
        self.right += u64::from(truth == found);
        self.has_spans = true;
        self.add_spans(truth, found);
    }

    fn add_tokens(&mut self, actual: &[&str], predicted: &[&str]) {
        self.examples += 1;
        for (&actual, &predicted) in actual.iter().zip(predicted) {
            *self.confusion.entry_ref(actual).or_default().entry_ref(predicted).or_default() += 1;
        }
    }

    fn add_spans(&mut self, truth: &[Span], found: &[Span]) {
        truth.iter().for_each(|span| self.kinds.entry_ref(span.2).or_default().actual += 1);
        for span in found {
            let counts = self.kinds.entry_ref(span.2).or_default();
            counts.predicted += 1;
            counts.right += u64::from(truth.binary_search(span).is_ok());
        }
    }

    pub fn finish(self) -> Evaluation {
        let confusion =
            self.confusion.into_iter().map(|(label, row)| (label, row.into_iter().collect()));
        let mut evaluation = Evaluation::of_labels(self.examples, confusion.collect());
        evaluation.tokens = evaluation.overall.as_ref().map(|tokens| tokens.support);
        evaluation.sequence_accuracy = Some(ratio(self.right, self.examples));
        evaluation.spans = Some(self.has_spans);
        if self.has_spans {
            evaluation.overall = Some(Counts::total(self.kinds.values()).scores());
            evaluation.counts = self.kinds.into_iter().collect();
            evaluation.labels = Counts::scores_of(&evaluation.counts);
        }
        evaluation
    }
}
