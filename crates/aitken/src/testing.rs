//! Helpers for the unit tests.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::options::{Options, Settings};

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
