//! What a net asks of its steps, whichever optimiser takes them.

use crate::options::Settings;

/// Hidden layers learn better with steps that would make the output swing.
const OUTPUT_FACTOR: f64 = 0.1;

/// A step may aim to take this many times its loss away, and at most this much for each image.
const LOSS_MULTIPLE: f64 = 6.0;
const MOST_PER_IMAGE: f64 = 4.0;

/// The factor on the step sizes of each table, from the bottom up.
pub(super) fn factors(settings: &Settings, tables: usize) -> Vec<f64> {
    let factor = |table: usize| match table + 1 == tables {
        true if settings.is_paper() => 1.0,
        true => OUTPUT_FACTOR,
        false if !settings.layer_trick => 1.0,
        false if table == 0 => 5.0,
        false => 2.5_f64.sqrt(),
    };
    (0..tables).map(factor).collect()
}

/// The second bound keeps a rising loss from allowing longer steps, which would raise it further.
pub(super) fn allowance(loss: f64, images: u32) -> f64 {
    (LOSS_MULTIPLE * loss).clamp(0.0, MOST_PER_IMAGE * f64::from(images))
}
