//! Finds the real-valued attributes that are very small or far from zero, by their first values.
//!
//! A step changes a score in proportion to the square of a value, so small values are scaled up.
//! That takes evidence, since a rare attribute may be far larger the next time. The weights that
//! were learned until then are too small to matter.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::crf::encoder::{CENTRED_REACH, centred_name};
use crate::model::crf::model::Crf;
use crate::model::key::Key;
use crate::model::params::NO_ROW;
use crate::model::records::sentence::Sentence;

/// An attribute is judged once it has been in this many sentences.
const EVIDENCE: u32 = 16;

/// Only this many sentences of a run and this many attributes at once are watched, which bounds
/// the time and the memory.
const MAX_SENTENCES: u32 = 1024;
const MAX_ATTRIBUTES: usize = 1 << 14;

/// An attribute is scaled up if it stays below this. Larger ones are learned well as they are.
const SMALL: f32 = 0.5;

/// An attribute is centred if its range is below the first share of its middle. Beyond `LARGE`,
/// where values are seldom counts or lengths, the second share applies.
const NARROW: (f32, f32) = (0.1, 1.0);
const LARGE: f32 = 1000.0;

/// The values of one attribute, apart from zeros.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Range {
    least: f32,
    most: f32,
    sentences: u32,
    last_sentence: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ranges {
    sentences: u32,
    watched: BTreeMap<String, Range>,
}

impl Ranges {
    /// Call this for each sentence of attributes, before it is encoded.
    pub fn observe(&mut self, sentence: &Sentence, crf: &mut Crf) {
        if self.sentences >= MAX_SENTENCES {
            return self.watched.clear();
        }
        self.sentences += 1;
        for (name, value) in (0..sentence.len()).flat_map(|token| sentence.attributes(token)) {
            if let Some(range) = self.watched.get_mut(name) {
                range.add(value, self.sentences);
            } else if value != 1.0
                && self.watched.len() < MAX_ATTRIBUTES
                && crf.vocabulary.find(Key::of(name.as_bytes()).hash) == NO_ROW
            {
                let mut range =
                    Range { least: f32::MAX, most: f32::MIN, sentences: 0, last_sentence: 0 };
                range.add(value, self.sentences);
                self.watched.insert(name.to_owned(), range);
            }
        }
        self.watched.retain(|name, range| {
            if range.sentences >= EVIDENCE {
                range.apply(name, crf);
            }
            range.sentences < EVIDENCE
        });
    }
}

impl Range {
    fn add(&mut self, value: f32, sentence: u32) {
        if value != 0.0 {
            (self.least, self.most) = (self.least.min(value), self.most.max(value));
            self.sentences += u32::from(self.last_sentence != sentence);
            self.last_sentence = sentence;
        }
    }

    /// Scales the attribute up or centres it, if it needs that.
    fn apply(self, name: &str, crf: &mut Crf) {
        let mut set_scale = |name: &str, scale: f32| {
            let write = |out: &mut Vec<u8>| out.extend_from_slice(name.as_bytes());
            let row = crf.vocabulary.intern(Key::of(name.as_bytes()).hash, write);
            crf.vocabulary.set_scale(row, scale.max(f32::MIN_POSITIVE));
        };
        let (middle, width) = ((self.least + self.most) / 2.0, self.most - self.least);
        let largest = middle.abs() + width / 2.0;
        let narrow = if middle.abs() < LARGE { NARROW.0 } else { NARROW.1 };
        let is_far = largest - width > 1.0 && width < narrow * middle.abs();
        // The times of the first sentences may all be equal, but a small constant is only a weight.
        let may_vary = width > 0.0 || largest >= LARGE;
        if largest < SMALL {
            set_scale(name, largest);
        } else if is_far && may_vary && crf.settings.centre_values {
            set_scale(&centred_name(name), width.max(largest * f32::EPSILON) / 2.0 / CENTRED_REACH);
            crf.centres.insert(name.to_owned(), middle);
        }
    }
}
