//! The last images of a stream, from which a saved net takes the statistics of its normalisations.
//!
//! Those of training would not do: the saved weights are an average, and have never been run.

use super::mini_batch::MiniBatch;
use super::shards::group_size;
use crate::model::cnn::dense::Records;
use crate::model::cnn::norm::Statistics;
use crate::model::cnn::operation::Group;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::workspace::Workspace;
use crate::model::kernels::{LANES, Matrix};
use crate::model::params::Params;
use crate::model::state_stream::StateStream;

/// A sample has this many images, or as many large ones as fit these bytes.
const SAMPLE_IMAGES: usize = 512;
const SAMPLE_BYTES: usize = 6 << 20;

/// How many images of a net a sample holds.
pub(crate) fn sample_size(plan: &Plan) -> usize {
    (SAMPLE_BYTES / 4 / plan.input.values()).clamp(plan.group, SAMPLE_IMAGES)
}

pub(crate) struct Recent {
    /// A ring of scaled images, and the number of the next place in it.
    pixels: Vec<f32>,
    next: usize,
    /// The statistics of any earlier training. They stand in for the images that the ring lacks.
    earlier: Vec<Statistics>,
}

impl Recent {
    pub fn new(earlier: Vec<Statistics>) -> Self {
        Self { pixels: Vec::new(), next: 0, earlier }
    }

    pub fn is_empty(&self) -> bool {
        self.pixels.is_empty()
    }

    pub fn earlier(&self) -> &[Statistics] {
        &self.earlier
    }

    pub fn see(&mut self, plan: &Plan, batch: &MiniBatch) {
        let (values, most) = (plan.input.values(), sample_size(plan));
        self.pixels.reserve_exact(most * values + LANES - self.pixels.len());
        for image in batch.pixels.chunks(values).take(batch.len()) {
            match self.pixels.get_mut(self.next * values..(self.next + 1) * values) {
                Some(place) => place.copy_from_slice(image),
                None => self.pixels.extend_from_slice(image),
            }
            self.next = (self.next + 1) % most;
        }
    }

    /// The statistics for these weights. They become the earlier ones, and the images are dropped.
    pub fn settle(
        &mut self,
        plan: &Plan,
        tables: &[Params],
        workspace: &mut Workspace,
    ) -> Vec<Statistics> {
        let (values, images) = (plan.input.values(), self.pixels.len() / plan.input.values());
        let mut counted = sample_size(plan) - images;
        // A full ring gives the same result wherever it started, and whatever came before it.
        self.pixels.rotate_left(self.next * values);
        if self.earlier.is_empty() || counted == 0 {
            (self.earlier, counted) =
                (plan.normalised_channels().map(Statistics::neutral).collect(), 0);
        }
        if images > 0 {
            let (size, mut records) = (group_size(plan, images), Matrix::default());
            self.pixels.resize(images * values + LANES, 0.0);
            workspace.see_weights(plan, tables, false);
            for first in (0..images).step_by(size) {
                let count = size.min(images - first);
                records.reshape(count, plan.record_width);
                let records = Records(records.values_mut(), plan.record_width);
                let group = &mut Group { tables, statistics: None, records };
                workspace.forward(plan, group, &self.pixels[first * values..]);
                counted += count;
                for (all, own) in self.earlier.iter_mut().zip(workspace.statistics(plan)) {
                    all.mix(own, count as f32 / counted as f32);
                }
            }
        }
        (self.pixels, self.next) = (Vec::new(), 0);
        self.earlier.clone()
    }

    pub fn save_or_load(&mut self, plan: &Plan, stream: &mut StateStream) {
        let (values, most) = (plan.input.values(), sample_size(plan));
        stream.list(&mut self.pixels);
        stream.number(&mut self.next);
        let images = self.pixels.len() / values;
        stream.require(self.pixels.len().is_multiple_of(values) && images <= most);
        stream.require(self.next <= images && self.next < most);
        stream.each(&mut self.earlier, |own, stream| {
            stream.list(&mut own.means);
            stream.list(&mut own.variances);
        });
        let sizes = self.earlier.iter().map(|own| [own.means.len(), own.variances.len()]);
        let fits = sizes.eq(plan.normalised_channels().map(|channels| [channels; 2]));
        stream.require(self.earlier.is_empty() || fits);
    }
}
