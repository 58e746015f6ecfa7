//! Helpers for the unit tests.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::io::input::Input;
use crate::io::sentences::file::Gold;
use crate::io::sentences::reader::SentenceReader;
use crate::model::options::{Options, Settings};
use crate::model::params::{DIRECTION, Gradient, NO_ROW, Params};

pub struct Random(Pcg64Mcg);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Uniform between −1 and 1.
    pub fn signed(&mut self) -> f32 {
        self.below(1 << 24) as f32 / (1 << 23) as f32 - 1.0
    }
}

/// Property tests that try the same cases in every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

/// Options from text such as `"l2=1 preset=paper"`.
pub fn options(text: &str) -> Options {
    let mut options = Options::default();
    for (name, value) in text.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        options.set(name, value).unwrap();
    }
    options
}

pub fn settings(text: &str) -> Settings {
    options(text).resolve(crate::Kind::Crf, None).unwrap()
}

#[track_caller]
pub fn assert_close(actual: impl Into<f64>, expected: f64, tolerance: f64) {
    let actual = actual.into();
    let close =
        actual == expected || (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
    assert!(close, "{actual} is not within {tolerance} of {expected}");
}

/// A gradient of this many rows, as one list.
pub fn written_out(gradient: &Gradient, rows: usize, width: usize) -> Vec<f64> {
    let mut all = vec![0.0; rows * width];
    for (features, error) in gradient.products() {
        for feature in features.iter().filter(|feature| feature.row != NO_ROW) {
            let row = all[feature.row as usize * width..].iter_mut();
            row.zip(error).for_each(|(sum, error)| *sum += f64::from(feature.value * error));
        }
    }
    all
}

/// The step of a finite difference of gradients, which are in 32 bits.
pub const STEP: f32 = 0.004;

/// Gives the first columns of every row a random direction.
pub fn give_direction(params: &mut Params, columns: usize, random: &mut Random) {
    params.set_planes(vec![0.0; DIRECTION + 1], false);
    for slot in params.claimed() {
        let row = params.add_state(slot);
        row.state[DIRECTION * row.weights.len()..][..columns].fill_with(|| random.signed());
    }
}

/// Moves the weights along their direction.
pub fn go_along(params: &mut Params, by: f32) {
    for slot in params.claimed() {
        let row = params.row_mut(slot);
        let direction = &row.state[DIRECTION * row.weights.len()..];
        row.weights.iter_mut().zip(direction).for_each(|(weight, way)| *weight += by * way);
    }
}

/// A reader of sentences in the layout that their start shows.
pub fn sentence_reader(input: Input, settings: &Settings) -> crate::Result<SentenceReader> {
    let layout = SentenceReader::sample(&input, settings, false, &mut Vec::new())?.layout;
    Ok(SentenceReader::new(&[input], layout, Gold::Required, settings.normalize, None))
}
