//! Scores images with a net.

use super::dense::Records;
use super::model::Cnn;
use super::operation::Group;
use super::plan::{GROUP, room};
use super::workspace::Workspace;
use crate::model::error::{Error, Result};
use crate::model::kernels::Matrix;
use crate::model::records::images::Images;

/// The memory that scoring reuses.
#[derive(Default)]
pub(crate) struct ImageScorer {
    workspace: Workspace,
    pixels: Matrix,
    records: Matrix,
}

impl ImageScorer {
    /// Calls `keep` with the index and the scores of each image from `start` on, up to the first bad
    /// one, whose error is returned with its index.
    pub fn score(
        &mut self,
        net: &Cnn,
        images: &Images,
        start: usize,
        keep: &mut dyn FnMut(usize, &mut [f32]),
    ) -> std::result::Result<(), (usize, Error)> {
        let (plan, values) = (&net.plan, net.plan.input.values());
        let mut own_scores = vec![0.0; plan.classes];
        self.pixels.reshape(1, room(plan.input, GROUP));
        self.workspace.see_weights(plan, &net.tables, false);
        for first in (start..images.len()).step_by(GROUP) {
            let (pixels, mut count) = (self.pixels.values_mut(), 0);
            let scaled = (first..images.len().min(first + GROUP)).try_for_each(|index| {
                let out = &mut pixels[count * values..][..values];
                scale(net, images, index, out).map_err(|error| (index, error))?;
                count += 1;
                Ok(())
            });
            if count > 0 {
                self.records.reshape(count, plan.record_width);
                let records = Records(self.records.values_mut(), plan.record_width);
                let group =
                    &mut Group { tables: &net.tables, statistics: Some(&net.statistics), records };
                let scores = self.workspace.forward(plan, group, pixels).0;
                for (index, scores) in (first..).zip(scores.chunks(plan.classes)) {
                    if !scores.iter().all(|score| score.is_finite()) {
                        return Err((index, overflow()));
                    }
                    own_scores.copy_from_slice(scores);
                    keep(index, &mut own_scores);
                }
            }
            scaled?;
        }
        Ok(())
    }
}

fn scale(net: &Cnn, images: &Images, index: usize, out: &mut [f32]) -> Result<()> {
    out.copy_from_slice(images.pixels(index)?);
    if images.are_pictures {
        net.scaling.adopt_picture(out)?
    } else {
        net.scaling.check(out)?
    }
    net.scaling.apply(out);
    Ok(())
}

fn overflow() -> Error {
    Error::data("the net's scores overflow on this image")
        .remedy("give pixels on the scale of the training images")
}
