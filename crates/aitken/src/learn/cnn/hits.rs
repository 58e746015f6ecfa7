//! Detects a net that has stopped learning.

/// The net's recent accuracy, used to detect that it has stopped learning.
#[derive(Default)]
pub(crate) struct Hits {
    images: u64,
    right: f64,
    /// The images of each class, counted as `right` is.
    classes: Vec<f64>,
    /// The mean size of the last hundred or so images' scores.
    size: f32,
}

impl Hits {
    /// The counts are halved after each run of this many images.
    const HALF_LIFE: u64 = 1000;

    pub fn see(&mut self, scores: &[f32], class: usize) {
        self.classes.resize(scores.len(), 0.0);
        self.classes[class] += 1.0;
        self.right += f64::from(crate::model::classes::argmax(scores) == class);
        let size = scores.iter().map(|score| score.abs()).sum::<f32>() / scores.len() as f32;
        self.size += (size - self.size) / 100.0;
        self.images += 1;
        if self.images.is_multiple_of(Self::HALF_LIFE) {
            self.classes.iter_mut().chain([&mut self.right]).for_each(|count| *count /= 2.0);
        }
    }

    /// Whether scores that should be 1 or −1 are stuck near the ends of a tanh, or beyond them.
    pub fn overshoot(&self) -> bool {
        self.size > 1.5
    }

    /// Whether, after many images, accuracy is hardly above always predicting the commonest class.
    pub fn are_chance(&self) -> bool {
        let commonest = self.classes.iter().copied().fold(0.0, f64::max);
        let others = self.classes.iter().sum::<f64>() - commonest;
        self.images >= Self::HALF_LIFE && self.right - commonest < 0.02 * others
    }
}
