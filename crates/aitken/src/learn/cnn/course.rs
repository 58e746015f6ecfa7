//! Which images each pass of a net learns from, and how they are changed.
//!
//! In several passes, a net soon knows its images by heart, so they say nothing of its accuracy. A
//! few are therefore held out of the first three quarters of the passes. They show whether flips
//! keep the class, and they calibrate the probabilities. Then they are learned from as well.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::augment::Change;
use super::mini_batch::MiniBatch;
use super::recent::sample_size;
use crate::model::cnn::plan::Plan;
use crate::model::options::{Augment, Method, Settings};

/// The share of the images that is held out. With fewer than so many, none is.
const HELD_SHARE: f64 = 0.1;
pub(crate) const LEAST_HELD: usize = 8;

/// The test of flips takes at least and at most so many training images of each class.
const TESTED_OF_A_CLASS: [usize; 2] = [8, 32];

/// `--passes auto` holds images out as this many passes would.
const UNKNOWN_PASSES: u32 = 4;

/// The first fifth of the passes comes before any test of flips, and the last quarter holds no image out.
const FIRST_PART: u32 = 5;
const LAST_PART: u32 = 4;

/// The net has learned all that it can once it is wrong on less than this share of a pass, and has
/// seen enough images for its averaged weights to have left their start.
const NEGLIGIBLE_ERROR: f64 = 0.002;
const LEAST_SEEN: usize = 2000;

pub(crate) struct Course {
    seed: u64,
    /// The changes that the user has asked for. They apply from the first pass on.
    asked: Augment,
    /// Whether images may be held out, and whether the changes of later passes are chosen here.
    may_hold: bool,
    is_automatic: bool,
    /// Whether flips keep the class, once that is known.
    pub may_flip: Option<bool>,
    /// The passes that are done, those that are planned, and those that hold images out.
    done: u32,
    planned: u32,
    holding: u32,
    held_share: f64,
    /// The images that this pass has held out, and those of the present step.
    pub held: MiniBatch,
    pub changed: MiniBatch,
    /// Some training images for the test of flips, and their number in each class.
    pub tested: MiniBatch,
    tested_counts: Vec<usize>,
    /// The images that this pass has learned from, and the net's errors on them.
    seen: usize,
    wrong: usize,
}

/// What is due at the end of a pass.
pub(crate) struct Due {
    pub mirror_test: bool,
    pub calibration: bool,
}

impl Course {
    /// The course of one pass.
    pub fn new(settings: &Settings) -> Self {
        let may_hold = settings.optimizer == Method::Muon;
        Self {
            seed: settings.seed,
            asked: settings.augment.filter(|_| !settings.optimizer.is_batch()).unwrap_or_default(),
            may_hold,
            is_automatic: may_hold && settings.augment.is_none(),
            may_flip: None,
            done: 0,
            planned: 1,
            holding: 0,
            held_share: 0.0,
            held: MiniBatch::default(),
            changed: MiniBatch::default(),
            tested: MiniBatch::default(),
            tested_counts: Vec::new(),
            seen: 0,
            wrong: 0,
        }
    }

    /// Starts on so many passes over so many images.
    pub fn plan(&mut self, plan: &Plan, passes: Option<u32>, images: u64) {
        (self.done, self.planned) = (0, passes.unwrap_or(UNKNOWN_PASSES));
        self.held_share = HELD_SHARE.min(sample_size(plan) as f64 / images as f64);
        let holds = self.may_hold && HELD_SHARE * images as f64 >= LEAST_HELD as f64;
        self.holding = if holds { self.planned - self.planned.div_ceil(LAST_PART) } else { 0 };
    }

    pub fn is_last_pass(&self) -> bool {
        self.done + 1 >= self.planned
    }

    /// Whether this is the only pass.
    pub fn is_single(&self) -> bool {
        self.planned == 1
    }

    fn changes(&self) -> Augment {
        match self.is_automatic && self.done > 0 {
            true => Augment { flip: self.may_flip == Some(true), shift: true },
            false => self.asked,
        }
    }

    /// Fills `changed` for the `step`th step. Returns false if the batch itself will do.
    pub fn change(&mut self, plan: &Plan, batch: &MiniBatch, step: u64) -> bool {
        let (changes, values, seed) = (self.changes(), plan.input.values(), self.seed);
        if changes == Augment::default() && self.done >= self.holding {
            return false;
        }
        let draw = |index: usize, round: u64| {
            xxh3_64_with_seed(bytemuck::bytes_of(&[batch.keys[index], round]), seed)
        };
        let share = if self.done < self.holding { self.held_share } else { 0.0 };
        let is_held = |index| (draw(index, u64::MAX) as f64) < share * u64::MAX as f64;
        let can_hold = !(0..batch.len()).all(is_held);
        self.changed.clear();
        for (index, image) in batch.pixels.chunks(values).take(batch.len()).enumerate() {
            if can_hold && is_held(index) && self.held.len() < 2 * sample_size(plan) {
                self.held.add_like(batch, index, values).copy_from_slice(image);
                continue;
            }
            if self.done < self.holding && self.is_automatic && self.may_flip.is_none() {
                self.offer_for_test(plan, (batch, index), image);
            }
            // An image is flipped in every other pass, which repeats it less than chance would.
            let is_flipped =
                changes.flip && (draw(index, u64::MAX) ^ u64::from(self.done)) & 1 == 1;
            let shift = changes.shift.then(|| Change::random_shift(plan.input, draw(index, step)));
            let change = Change { is_flipped, shift: shift.unwrap_or_default() };
            change.apply(plan.input, image, self.changed.add_like(batch, index, values));
        }
        true
    }

    fn offer_for_test(&mut self, plan: &Plan, (batch, index): (&MiniBatch, usize), image: &[f32]) {
        let ([least, most], room) = (TESTED_OF_A_CLASS, sample_size(plan));
        self.tested_counts.resize(plan.classes, 0);
        let count = &mut self.tested_counts[batch.labels[index] as usize];
        if *count < (room / plan.classes).clamp(least, most) && self.tested.len() < room {
            *count += 1;
            self.tested.add_like(batch, index, image.len()).copy_from_slice(image);
        }
    }

    /// Counts images that were learned from, of which the net had so many wrong.
    pub fn count(&mut self, images: usize, wrong: usize) {
        (self.seen, self.wrong) = (self.seen + images, self.wrong + wrong);
    }

    /// Ends a pass. The caller then uses `held` and `tested` as is due, and clears them.
    pub fn end_pass(&mut self) -> Due {
        self.done += 1;
        self.tested_counts.clear();
        let (seen, wrong) = (std::mem::take(&mut self.seen), std::mem::take(&mut self.wrong));
        let has_enough = self.done as usize * seen >= LEAST_SEEN;
        if self.may_hold && has_enough && (wrong as f64) < NEGLIGIBLE_ERROR * seen as f64 {
            self.planned = self.planned.min(self.done + self.done.div_ceil(LAST_PART - 1));
            self.holding = self.holding.min(self.done);
        }
        let has_held = self.held.len() >= LEAST_HELD;
        // A net that has only begun may not yet tell two classes that mirror each other apart.
        let is_ready = FIRST_PART * self.done >= self.planned;
        Due {
            mirror_test: has_held && is_ready && self.is_automatic && self.may_flip.is_none(),
            calibration: has_held && self.done == self.holding,
        }
    }
}
