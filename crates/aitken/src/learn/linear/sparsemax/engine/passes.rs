//! Several passes over data that fits in the shuffle buffer or the cache. A tenth of it sits out the
//! first half of those, and calibrates the probabilities before it joins the rest.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{BUNDLE, Sparsemax};
use crate::learn::cache::Cache;
use crate::learn::copies::{Portion, splits_heavy_examples};
use crate::learn::linear::sparsemax::example::{Example, Packed, Unpacker};
use crate::learn::replay::{Data, Replay, Subset};
use crate::learn::report::Observer;
use crate::model::error::Result;

/// The passes over data that is held. On held-out text, more than 3 gained nothing unless there were
/// few rows, and with many rows the third did not.
fn passes_for(examples: u64) -> u32 {
    if examples > 30_000 { 2 } else { (5000 / examples.max(1)).clamp(3, 10) as u32 }
}

pub(super) fn add_to_cache(cache: &mut Cache, packed: &[u32]) -> Result<()> {
    cache.push(|out| {
        out.0.extend_from_slice(packed);
        Ok(true)
    })?;
    if cache.has_full_block() { cache.end_block() } else { Ok(()) }
}

impl Sparsemax {
    /// Makes all the passes over the cache.
    pub(super) fn learn_from_cache(&mut self, mut cache: Cache, observe: Observer) -> Result<()> {
        cache.end_block()?;
        self.count_new(cache.len());
        let (settings, targets) = (&self.model.settings, &self.model.targets);
        let passes = settings.passes.filter(|&given| given > 1).unwrap_or(passes_for(cache.len()));
        let seed = settings.shuffle_seed();
        let unpacker = Unpacker(
            (0..targets.classes.len()).map(|own| self.class_weights.of(own, targets)).collect(),
        );
        let (data, mut item) = ((&cache, &unpacker), (Packed::new(), Portion::WHOLE));
        for pass in 0..passes {
            if pass == passes.div_ceil(2) {
                self.calibrate(data)?;
            }
            let subset = if pass < passes.div_ceil(2) { Subset::Learned } else { Subset::All };
            let seed = seed.map(|seed| xxh3_64_with_seed(&pass.to_le_bytes(), seed));
            let mut replay = Replay::new(data, subset, seed);
            if splits_heavy_examples(&self.model.settings) {
                replay.split_heavy();
            }
            self.pass = pass + 1;
            while replay.next(&mut item)? {
                self.step(&Example::of(&item.0), item.1, false, observe)?;
                if self.model.totals.steps.is_multiple_of(BUNDLE) {
                    self.stop.check()?;
                    self.fraction =
                        replay.fraction().map(|own| (f64::from(pass) + own) / f64::from(passes));
                    self.report_progress(observe);
                }
            }
        }
        (self.tally.report.passes, self.fraction) = (passes, Some(1.0));
        Ok(())
    }

    /// Fits the probabilities to the examples that have sat out, and then counts those for any cut-off.
    fn calibrate(&mut self, data: Data<Unpacker>) -> Result<()> {
        let mut item = (Packed::new(), Portion::WHOLE);
        let seed = Some(self.model.settings.seed);
        for counts in [false].into_iter().chain(self.model.watched_class().map(|_| true)) {
            let (mut held, mut number) = (Replay::new(data, Subset::Held, seed), 0);
            while held.next(&mut item)? {
                number += 1;
                if !counts && !self.is_probe(number, 1) {
                    continue;
                }
                let example = Example::of(&item.0);
                let weight = self.weight_of(&example);
                let weight = self.relative(weight);
                self.stepper.score(&mut self.model, &example);
                if counts {
                    self.stepper.count_for_cut_off(&mut self.model, &example);
                } else {
                    self.stepper.probe(&mut self.model, example.labels, weight);
                }
                self.stepper.loss(&mut self.model, example.labels);
            }
        }
        Ok(())
    }
}
