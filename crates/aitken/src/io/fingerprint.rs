//! Detects whether a file is the one that a checkpoint has read, even if it has been renamed.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::images::folder;
use super::input::{Input, files};
use crate::model::error::Result;

/// All files together give up to this many samples, and each at least a few.
const SAMPLE_BYTES: u64 = 64 << 10;
const SAMPLES: u64 = 1024;
const LEAST_SAMPLES: u64 = 4;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub size: u64,
    samples: u64,
    hash: u64,
}

impl Fingerprint {
    /// A fingerprint for each of the [`files`], or an empty list if any of them is a pipe.
    pub fn of_all(inputs: &[Input]) -> Result<Vec<Self>> {
        let known = inputs.iter().all(|input| input.is_repeatable());
        let samples = (SAMPLES / inputs.len().max(1) as u64).max(LEAST_SAMPLES);
        let of = |input: &Input| Self::of(input, input.size().unwrap_or(0), samples);
        files(inputs).filter(|_| known).map(of).collect()
    }

    /// Fingerprints one input. For a folder, the hash covers the pictures' names and sizes.
    fn of(input: &Input, size: u64, samples: u64) -> Result<Self> {
        let hash = || {
            if let Some(folder) = input.folder() {
                return folder::digest(input, folder);
            }
            let length = size.min(SAMPLE_BYTES);
            let (file, mut bytes) = (input.positional()?, vec![0; length as usize]);
            let last = size.div_ceil(SAMPLE_BYTES).min(samples).max(2) - 1;
            (0..=last).try_fold(0, |hash, at| {
                let offset = u128::from(size - length) * u128::from(at) / u128::from(last);
                file.read(offset as u64, &mut bytes).map(|()| xxh3_64_with_seed(&bytes, hash))
            })
        };
        // A selection of Parquet or of pictures has the bytes of the whole, but is not the same data.
        let selected = input.selection.as_ref().map_or(0, |own| own.records.len());
        Ok(Self { size, samples, hash: selected ^ hash().map_err(|error| error.in_file(input))? })
    }

    /// Whether the input starts with the contents of the fingerprinted file.
    pub fn starts(&self, input: &Input) -> bool {
        input.size() >= Some(self.size)
            && Self::of(input, self.size, self.samples).is_ok_and(|start| start == *self)
    }
}
