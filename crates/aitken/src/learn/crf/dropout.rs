//! Leaves out some attributes of a sentence that the model has seen before.
//!
//! After one visit, the rare attributes of a sentence explain its labels. Further passes would then
//! teach nothing about context and spelling, which are all that a new word has. The attributes that
//! are kept are not scaled up. That leaves part of the prior to the transitions, and so offsets the
//! low recall of a model that has met few names.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::model::crf::sequence::Sequence;
use crate::model::options::Settings;

/// The share that `--dropout auto` leaves out of small data. Held-out scores are level from 0.15 to 0.3.
const USUAL_SHARE: f64 = 0.25;

/// That share fades out between these numbers of tokens. With more, dropout lowers held-out scores.
const FADING_TOKENS: [f64; 2] = [75_000.0, 150_000.0];

/// With fewer indicators a token than this, the others could not stand in for one that is left out.
const ENOUGH_INDICATORS: usize = 8;

pub(super) struct Dropout {
    /// The share to leave out, if the user has chosen it.
    chosen: Option<f64>,
    /// The number of tokens in the first pass.
    pub tokens: u64,
    random: Pcg64Mcg,
    thinned: Sequence,
}

impl Dropout {
    /// The dropout that the settings ask for, if any. A penalty takes the place of the usual one.
    pub fn of(settings: &Settings) -> Option<Self> {
        let is_usual = !settings.is_exact() && !settings.is_penalised();
        settings.dropout.map_or(is_usual, |share| share > 0.0).then(|| Self {
            chosen: settings.dropout,
            tokens: 0,
            random: Pcg64Mcg::seed_from_u64(settings.seed),
            thinned: Sequence::default(),
        })
    }

    fn usual_share(&self, sequence: &Sequence) -> f64 {
        let [start, end] = FADING_TOKENS;
        let strength = ((end - self.tokens as f64) / (end - start)).clamp(0.0, 1.0);
        let indicators = || sequence.features.iter().filter(|feature| feature.value == 1.0).count();
        let is_wanted = strength > 0.0 && indicators() >= ENOUGH_INDICATORS * sequence.len();
        if is_wanted { strength * USUAL_SHARE } else { 0.0 }
    }

    /// The sequence without a random share of its attributes. It keeps all its transitions.
    pub fn thin<'a>(&'a mut self, whole: &'a Sequence) -> &'a Sequence {
        let share = self.chosen.unwrap_or_else(|| self.usual_share(whole));
        if share == 0.0 {
            return whole;
        }
        let threshold = (share * f64::from(u32::MAX)) as u32;
        let Self { random, thinned, .. } = self;
        thinned.features.clone_from(&whole.features);
        thinned.starts.clear();
        let mut kept = 0;
        for token in 0..whole.len() {
            thinned.starts.push(kept);
            // Unlike a filter, this avoids a branch that would be hard to predict.
            for &feature in whole.features(token) {
                thinned.features[kept] = feature;
                kept += usize::from(random.next_u32() >= threshold);
            }
        }
        thinned.starts.push(kept);
        thinned.features.truncate(kept);
        thinned.chain.clone_from(&whole.chain);
        thinned.edges.clone_from(&whole.edges);
        thinned.gold.clone_from(&whole.gold);
        (thinned.edge_attributes, thinned.edges_vary) = (whole.edge_attributes, whole.edges_vary);
        thinned.weight = whole.weight;
        thinned
    }
}
