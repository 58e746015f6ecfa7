//! Brings each channel to a mean of 0 and a variance of 1, by sums taken in the stream.

use serde::{Deserialize, Serialize};

/// The scaling is fixed after this many images.
const SETTLED: u64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scaling {
    images: u64,
    /// For each channel.
    means: Vec<f64>,
    variances: Vec<f64>,
    /// The largest value seen, or 255 if pictures came first.
    top: f32,
}

impl Scaling {
    pub fn new(channels: usize) -> Self {
        Self { images: 0, means: vec![0.0; channels], variances: vec![0.0; channels], top: 0.0 }
    }

    pub fn fits(&self, channels: usize) -> bool {
        [self.means.len(), self.variances.len()] == [channels; 2]
    }

    pub fn see(&mut self, image: &[f32]) {
        if self.images >= SETTLED {
            return;
        }
        self.images += 1;
        self.top = image.iter().copied().fold(self.top, f32::max);
        let (channels, share) = (self.means.len(), 1.0 / self.images as f64);
        let pixels = (image.len() / channels) as f64;
        for (at, (mean, variance)) in self.means.iter_mut().zip(&mut self.variances).enumerate() {
            let values = || image[at..].iter().step_by(channels).map(|&value| f64::from(value));
            let own = values().sum::<f64>() / pixels;
            let spread = values().map(|value| (value - own).powi(2)).sum::<f64>() / pixels;
            let shift = own - *mean;
            *mean += share * shift;
            *variance += share * (spread + (1.0 - share) * shift * shift - *variance);
        }
    }

    /// [`Self::adopt_picture`] in training. However dark a picture is, its scale runs to 255.
    pub fn admit_picture(&mut self, picture: &mut [f32]) {
        if self.images == 0 {
            self.top = 255.0;
        }
        self.adopt_picture(picture);
    }

    /// Brings a picture's values to those of training, if that was on arrays from 0 to 1.
    pub fn adopt_picture(&self, picture: &mut [f32]) {
        if self.top > 0.0 && self.top <= 1.0 {
            picture.iter_mut().for_each(|value| *value /= 255.0);
        }
    }

    /// A channel that hardly varies is not stretched more than ten times as much as the others.
    pub fn apply(&self, images: &mut [f32]) {
        let floor = self.variances.iter().copied().fold(0.0, f64::max) / 100.0;
        for (channel, (&mean, variance)) in self.means.iter().zip(&self.variances).enumerate() {
            let factor = if floor > 1e-60 { variance.max(floor).sqrt().recip() } else { 1.0 };
            let scale = |value: &mut f32| *value = (*value - mean as f32) * factor as f32;
            match self.means.len() {
                1 => images.iter_mut().for_each(scale),
                channels => images.iter_mut().skip(channel).step_by(channels).for_each(scale),
            }
        }
    }
}
