//! A net's step-size factors and damping bounds, which apply under any optimiser.

use crate::model::cnn::plan::{Plan, Table};
use crate::model::cnn::spec::Item;
use crate::model::options::{Method, Settings};

/// The output layer's step factor. Steps that suit hidden layers would make the output oscillate.
const OUTPUT_FACTOR: f64 = 0.1;

/// Under Muon, the factors on Adam's steps: for all of a dense unit's weights together, and for a
/// normalisation's bias.
const ADAM_DENSE_FACTOR: f64 = 4.0;
const ADAM_NORM_FACTOR: f64 = 0.3;

/// A step's predicted decrease is capped at this multiple of the loss, and at this much per image.
const LOSS_MULTIPLE: f64 = 6.0;
const MOST_PER_IMAGE: f64 = 4.0;

/// The factor on the step sizes of each table, from the bottom up.
pub(crate) fn factors(settings: &Settings, plan: &Plan) -> Vec<f64> {
    if settings.optimizer == Method::Muon {
        return plan.tables.iter().map(muon_factor).collect();
    }
    let tables = plan.tables.len();
    let factor = |table: usize| match table + 1 == tables {
        true if settings.is_paper() => 1.0,
        true => OUTPUT_FACTOR,
        false if !settings.layer_trick => 1.0,
        false if table == 0 => 5.0,
        false => 2.5_f64.sqrt(),
    };
    (0..tables).map(factor).collect()
}

/// Adam moves each of a dense unit's weights about equally far, so more inputs need shorter steps.
fn muon_factor(table: &Table) -> f64 {
    match table.item {
        Item::Dense(_) | Item::Output => ADAM_DENSE_FACTOR / table.fan_in as f64,
        Item::Norm => ADAM_NORM_FACTOR,
        _ => 1.0,
    }
}

/// The cap on a step's decrease. The per-image bound stops a rising loss allowing longer steps.
pub(crate) fn max_decrease(loss: f64, images: u32) -> f64 {
    (LOSS_MULTIPLE * loss).clamp(0.0, MOST_PER_IMAGE * f64::from(images))
}
