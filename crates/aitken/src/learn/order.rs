//! Detects labels that reach the learner in runs, as those of a sorted live pipe do.

use serde::{Deserialize, Serialize};

use crate::model::options::{Settings, Shuffle};

/// Neighbours in a shuffled stream are no more alike than any two examples. This measures how much
/// more alike they are: Cohen's κ for classes, and the correlation for numbers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OrderCheck {
    count: f64,
    classes: Vec<f64>,
    /// For numbers, the sums of their distances from the first, and of the squares of those.
    sums: [f64; 2],
    first: f64,
    last: f64,
    /// Σ of the squared distances between neighbours; 1 between any two classes.
    changes: f64,
}

impl OrderCheck {
    pub fn see_class(&mut self, class: u32) {
        self.changes += f64::from(self.count > 0.0 && self.last != f64::from(class));
        self.classes.resize(self.classes.len().max(class as usize + 1), 0.0);
        self.classes[class as usize] += 1.0;
        (self.last, self.count) = (class.into(), self.count + 1.0);
    }

    pub fn see_number(&mut self, value: f64) {
        if self.count == 0.0 {
            (self.first, self.last) = (value, value);
        }
        self.changes += (value - self.last).powi(2);
        self.sums[0] += value - self.first;
        self.sums[1] += (value - self.first).powi(2);
        (self.last, self.count) = (value, self.count + 1.0);
    }

    /// How alike neighbours are, and the number of observations that this rests on.
    pub fn likeness(&self) -> (f64, f64) {
        let n = self.count;
        let (expected, evidence) = match self.classes.is_empty() {
            true => (2.0 * (self.sums[1] - self.sums[0].powi(2) / n), n),
            false => {
                let changes = n - self.classes.iter().map(|count| count * count / n).sum::<f64>();
                (changes, changes)
            }
        };
        (1.0 - self.changes / expected, evidence)
    }

    /// Whether each class comes in one run, or in very few.
    pub fn is_sorted_by_class(&self) -> bool {
        self.changes < 3.0 * self.classes.len() as f64
    }

    /// A warning for the user, if the order is likely to have hurt the model.
    pub fn warning(&self, settings: &Settings) -> Option<String> {
        if settings.optimizer.is_batch()
            || (settings.is_cached() && settings.shuffle == Shuffle::Auto)
        {
            return None;
        }
        let (likeness, evidence) = self.likeness();
        (likeness > 0.02 && likeness * evidence.sqrt() > 5.0).then(|| {
            let remedy = match settings.shuffle {
                Shuffle::Off => "Give --shuffle auto, or shuffle the data first",
                Shuffle::Auto => {
                    "The shuffle buffer was too small to mix it: give an uncompressed file, \
                     or shuffle the data first"
                }
            };
            format!("the data seems sorted by label, so the model favours what came last. {remedy}")
        })
    }
}
