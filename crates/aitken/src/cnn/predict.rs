//! Applies a net to a stream of images: to label them, or to score it.

use std::io::Write;

use super::dense::Records;
use super::loss::{Loss, softmax};
use super::model::Cnn;
use super::plan::{GROUP, room};
use super::workspace::Workspace;
use crate::binding::{Answer, extend};
use crate::classes::argmax;
use crate::data::images::{ImageChunk, ImageReader, check_images};
use crate::data::{Input, Parcel, Reader};
use crate::error::{Error, Result};
use crate::kernels::{Matrix, vectorised};
use crate::metrics::{ClassScorer, Evaluation, Verdict};
use crate::options::NetLoss;
use crate::{PredictOptions, parallel};

#[derive(Default)]
struct Scored {
    chunk: ImageChunk,
    /// A score for each class, for each image before the first bad one.
    scores: Vec<f32>,
    failure: Option<Error>,
}

#[derive(Default)]
struct Scorer {
    workspace: Workspace,
    pixels: Matrix,
    records: Matrix,
}

impl Scorer {
    fn score(&mut self, net: &Cnn, chunk: &mut ImageChunk, out: &mut Vec<f32>) -> Result<()> {
        let (plan, values) = (&net.plan, net.plan.input.values());
        self.pixels.reshape(1, room(plan.input));
        for first in (0..chunk.len()).step_by(GROUP) {
            let (pixels, mut images) = (self.pixels.values_mut(), 0);
            let decoded = (first..chunk.len().min(first + GROUP)).try_for_each(|index| {
                let image = &mut pixels[images * values..][..values];
                chunk.decode(index, plan.input, image)?;
                let suited = match chunk.holds_pictures() {
                    true => net.scaling.adopt_picture(image),
                    false => net.scaling.check(image),
                };
                suited.map_err(|error| chunk.locate(error, index))?;
                net.scaling.apply(image);
                images += 1;
                Ok(())
            });
            if images > 0 {
                self.records.reshape(images, plan.record_width);
                let records = &mut Records(self.records.values_mut(), plan.record_width);
                let (net, workspace) = ((plan, &net.tables[..]), &mut self.workspace);
                let scores = vectorised!(simd => workspace.forward(simd, net, pixels, records).0);
                for (at, scores) in scores.chunks(plan.classes).enumerate() {
                    if !scores.iter().all(|score| score.is_finite()) {
                        return Err(chunk.locate(overflow(), first + at));
                    }
                    out.extend_from_slice(scores);
                }
            }
            decoded?;
        }
        Ok(())
    }
}

fn overflow() -> Error {
    Error::data("the net's scores overflow on this image")
        .remedy("give pixels on the scale of the training images")
}

impl Cnn {
    /// Hands `consume` each chunk with its scores, in order.
    fn apply(
        &self,
        inputs: &[Input],
        labelled: bool,
        threads: usize,
        mut consume: impl FnMut(&ImageChunk, std::slice::Chunks<f32>) -> Result<()>,
    ) -> Result<()> {
        check_images(inputs)?;
        let mut reader = ImageReader::new(inputs, Some(self.plan.input), labelled, None)?;
        let new_worker = || {
            let mut scorer = Scorer::default();
            move |Scored { chunk, scores, failure }: &mut Scored| {
                scores.clear();
                *failure = scorer.score(self, chunk, scores).err();
            }
        };
        parallel::in_order(
            threads,
            move |scored: &mut Scored| reader.read(&mut scored.chunk),
            new_worker,
            |scored| {
                consume(&scored.chunk, scored.scores.chunks(self.plan.classes))?;
                scored.failure.take().map_or(Ok(()), Err)
            },
        )
    }

    /// Labels the images, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        options.refuse_sequences()?;
        let (mut probabilities, mut text) = (vec![0.0; self.plan.classes], Vec::new());
        self.apply(inputs, false, options.threads, |chunk, images| {
            text.clear();
            for (index, scores) in images.enumerate() {
                softmax(scores, self.calibration.sharpness, &mut probabilities);
                self.classes.print_tagged(&probabilities, &chunk.name(index), options, &mut text);
            }
            let written = out.write_all(&text).and_then(|()| out.flush());
            written.map_err(|error| Error::io("write the predictions", &error))
        })
    }

    /// See [`crate::binding::answers`].
    pub(crate) fn answers(
        &self,
        inputs: &[Input],
        wanted: Answer,
        threads: usize,
    ) -> Result<Vec<f64>> {
        let (mut all, mut shares) = (Vec::new(), vec![0.0; self.plan.classes]);
        self.apply(inputs, false, threads, |_, mut images| {
            images.try_for_each(|scores| {
                softmax(scores, self.calibration.sharpness, &mut shares);
                match wanted {
                    Answer::Best => extend(&mut all, &[argmax(scores) as f32], 0.0),
                    Answer::Scores => extend(&mut all, scores, 0.0),
                    Answer::Probabilities => extend(&mut all, &shares, 0.0),
                }
            })
        })?;
        Ok(all)
    }

    /// Scores the net on labelled images. `threads` may be 0, for one on each core.
    ///
    /// If it was trained on the squared loss, `mse` is the mean over the images of
    /// Σ (output − target)², with targets of 1 and −1.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        let mut scorer = ClassScorer::new(&self.classes);
        let (mut spare, mut squares) = (vec![0.0; self.plan.classes], 0.0);
        self.apply(inputs, true, threads, |chunk, images| {
            for (index, (scores, label)) in images.zip(chunk.labels()).enumerate() {
                let class = self.classes.find(label).map_or(usize::MAX, |class| class as usize);
                squares += 2.0 * f64::from(Loss::Squared.error(scores, class, &mut spare));
                softmax(scores, self.calibration.sharpness, &mut spare);
                let verdict = Verdict::new(&self.classes, label, &spare);
                scorer.add(label, verdict).map_err(|error| chunk.locate(error, index))?;
            }
            Ok(())
        })?;
        let evaluation = scorer.finish();
        if evaluation.examples == 0 {
            let error = Error::data("there are no images to score").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        }
        let mse = squares / evaluation.examples as f64;
        let mse = (self.settings.net_loss == NetLoss::Squared).then_some(mse);
        Ok(Evaluation { mse, ..evaluation })
    }
}
