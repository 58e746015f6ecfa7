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

/// The share that `--dropout auto` leaves out. Held-out scores are level from 0.2 to 0.3.
const USUAL_SHARE: f64 = 0.25;

/// With fewer indicators a token than this, the others could not stand in for one that is left out.
const ENOUGH_INDICATORS: usize = 8;

pub(super) struct Dropout {
    /// An attribute is left out if a random 32-bit number is below this.
    threshold: u32,
    least_indicators: usize,
    random: Pcg64Mcg,
    thinned: Sequence,
}

impl Dropout {
    /// The dropout that the settings ask for, if any. A penalty takes the place of the usual one.
    pub fn of(settings: &Settings) -> Option<Self> {
        let is_usual = !settings.is_exact() && !settings.is_penalised();
        let share = settings.dropout.or(is_usual.then_some(USUAL_SHARE))?;
        (share > 0.0).then(|| Self {
            threshold: (share * f64::from(u32::MAX)) as u32,
            least_indicators: if settings.dropout.is_some() { 0 } else { ENOUGH_INDICATORS },
            random: Pcg64Mcg::seed_from_u64(settings.seed),
            thinned: Sequence::default(),
        })
    }

    /// The sequence without a random share of its attributes. It keeps all its transitions.
    pub fn thin<'a>(&'a mut self, whole: &'a Sequence) -> &'a Sequence {
        let indicators = whole.features.iter().filter(|feature| feature.value == 1.0).count();
        if indicators < self.least_indicators * whole.len() {
            return whole;
        }
        let Self { threshold, random, thinned, .. } = self;
        thinned.features.clone_from(&whole.features);
        thinned.starts.clear();
        let mut kept = 0;
        for token in 0..whole.len() {
            thinned.starts.push(kept);
            // Unlike a filter, this avoids a branch that would be hard to predict.
            for &feature in whole.features(token) {
                thinned.features[kept] = feature;
                kept += usize::from(random.next_u32() >= *threshold);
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
