//! Standardises each channel to a mean of 0 and a variance of 1, using running statistics.

use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};

/// The scaling is fixed after this many images.
const SETTLED: u64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scaling {
    images: u64,
    /// The mean and the variance of each channel.
    means: Vec<f64>,
    variances: Vec<f64>,
    /// The largest value seen, or 255 if pictures came first.
    top: f32,
    /// Whether any value seen was negative.
    #[serde(default)]
    signed: bool,
    /// The number of images left out of the statistics as outliers.
    #[serde(default)]
    outliers: u64,
}

impl Scaling {
    pub fn new(channels: usize) -> Self {
        Self {
            images: 0,
            means: vec![0.0; channels],
            variances: vec![0.0; channels],
            top: 0.0,
            signed: false,
            outliers: 0,
        }
    }

    pub fn fits(&self, channels: usize) -> bool {
        [self.means.len(), self.variances.len()] == [channels; 2]
    }

    fn variance(&self) -> f64 {
        self.variances.iter().copied().fold(0.0, f64::max)
    }

    pub fn is_flat(&self) -> bool {
        self.variance() <= 1e-60
    }

    /// Whether an image's pixels lie, on the whole, over 30 standard deviations from their means.
    fn is_far(&self, image: &[f32]) -> bool {
        let gaps = image.iter().zip(self.means.iter().cycle());
        let squares: f64 = gaps.map(|(&value, mean)| (f64::from(value) - mean).powi(2)).sum();
        !self.is_flat() && squares > 900.0 * self.variance() * image.len() as f64
    }

    /// Refuses an image from an array whose scale clearly differs from that of the training images.
    pub fn check(&self, image: &[f32]) -> Result<()> {
        let within = |top: f32| image.iter().all(|value| (0.0..=top).contains(value));
        let whole = || image.iter().all(|value| value.fract() == 0.0);
        let found = match self.top {
            255.0 if within(1.0) && !whole() => "fractions from 0 to 1",
            ..=1.01 if !within(16.0) && whole() && self.is_far(image) => "large whole numbers",
            _ => return Ok(()),
        };
        let cause = format!("these pixels are {found}, but those of training ran to {}", self.top);
        Err(Error::data(cause).remedy("give pixels on the scale of the training images"))
    }

    pub fn see(&mut self, image: &[f32]) {
        if self.images >= SETTLED {
            return;
        }
        // One extreme pixel would flatten every image. Frequent outliers are the data's true scale.
        if self.images >= 4 && self.outliers < 4 + self.images / 50 && self.is_far(image) {
            self.outliers += 1;
            return;
        }
        self.images += 1;
        self.signed |= image.iter().any(|&value| value < 0.0);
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

    /// [`Self::adopt_picture`] for training. Even a dark picture has a scale that runs to 255.
    pub fn admit_picture(&mut self, picture: &mut [f32]) -> Result<()> {
        if self.images == 0 {
            self.top = 255.0;
        }
        self.adopt_picture(picture)
    }

    /// Rescales a picture to the training range, if that was of arrays from 0 to 1 or of 16 bits.
    pub fn adopt_picture(&self, picture: &mut [f32]) -> Result<()> {
        let factor = match self.top {
            _ if self.signed => {
                return Err(Error::data(
                    "the net learned from arrays with negative values, and a picture has none",
                )
                .remedy("give an array, scaled as in training"));
            }
            ..=1.01 if self.top > 0.0 => 1.0 / 255.0,
            512.0.. => 257.0,
            _ => return Ok(()),
        };
        picture.iter_mut().for_each(|value| *value *= factor);
        Ok(())
    }

    /// Each channel's mean and factor. A nearly constant channel is stretched at most ten times
    /// as much as the others.
    pub fn by_channel(&self) -> impl Iterator<Item = (f32, f32)> {
        let floor = self.variance() / 100.0;
        self.means.iter().zip(&self.variances).map(move |(&mean, variance)| {
            let factor = if floor > 1e-60 { variance.max(floor).sqrt().recip() } else { 1.0 };
            (mean as f32, factor as f32)
        })
    }

    pub fn apply(&self, images: &mut [f32]) {
        // A run of this many pixels fills whole vectors, whatever the channels.
        const RUN: usize = 16;
        let (means, factors): (Vec<_>, Vec<_>) = self.by_channel().unzip();
        let (means, factors) = (means.repeat(RUN), factors.repeat(RUN));
        for run in images.chunks_mut(means.len()) {
            for ((value, mean), factor) in run.iter_mut().zip(&means).zip(&factors) {
                *value = (*value - mean) * factor;
            }
        }
    }
}
