//! The file of a model with sparse weights.
//!
//! Inputs have length 1 and training aims at scores of 1, so weights are stored as whole multiples of
//! one unit. Most then take a byte, and those that round to 0 are left out.
//!
//! The description has the numbers `units` and `state_steps`. Besides `moments`, the sections are:
//!
//! - `names`. Each feature has a byte with the length that it shares with the name before, the
//!   length of the rest as a varint, and the rest. The intercept is first, as `ff`, and then dense
//!   feature i as `ff` and i in decimal.
//! - `label_rows`. Each feature has a byte s, a varint count, and so many pairs of varints. A pair
//!   is the number of labels skipped since the last, and the weight times `units` in zigzag form.
//!   The sum of squared gradients, for `--resume`, is 2^(s / `state_steps` − 16), or 0 if s is 0.

use serde::{Deserialize, Serialize};

use super::SparseWeights;
use crate::model::classes::MAX_SPARSE_CLASSES;
use crate::model::cut_off::CutOff;
use crate::model::error::{Error, Result, damaged};
use crate::model::features::Vocabulary;
use crate::model::file::{self, ModelFile, Version, put_varint, take_varint};
use crate::model::kind::Kind;
use crate::model::linear::model::Linear;
use crate::model::linear::names::Names;
use crate::model::linear::scaling::DenseScaling;
use crate::model::linear::targets::{StoredTargets, Targets};
use crate::model::linear::tracked::Tracked;
use crate::model::options::{Loss, Method};
use crate::model::params::{LabelRows, LabelWeight, RowId};
use crate::model::records::schema::Schema;
use crate::model::resources::vectors::{VECTORS_SECTION, Vectors};
use crate::model::totals::Totals;

pub(crate) const ROWS_SECTION: &str = "label_rows";
const SECTIONS: [&str; 3] = [ROWS_SECTION, "moments", "names"];

/// How finely a file holds the weights.
#[derive(Clone, Copy)]
struct Grain {
    /// The units in a weight of 1.
    units: f32,
    /// A feature is left out unless it has a weight of this many units.
    least: i32,
    /// The steps to a doubling of a row's state.
    state_steps: f32,
}

/// Rounding then moves a score by about 0.002, and in a compact model by 0.02.
const USUAL: Grain = Grain { units: 128.0, least: 1, state_steps: 4.0 };
const COMPACT: Grain = Grain { units: 16.0, least: 2, state_steps: 1.0 };

/// A stored state of 0 stands for 0, and any other for 2 to the power of this plus its steps.
const LEAST_STATE_POWER: f32 = -16.0;

/// A name shares at most this many bytes with the one before, so a small file cannot demand much memory.
const MAX_SHARED: usize = 255;

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    schema: Schema,
    #[serde(flatten)]
    targets: StoredTargets,
    units: f32,
    state_steps: f32,
    tracked: Tracked,
    totals: Totals,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut_off: Option<CutOff>,
}

impl Grain {
    #[inline]
    fn count(self, weight: f32) -> i32 {
        (weight * self.units + 0.5_f32.copysign(weight)) as i32
    }
}

/// A weight as a model file has it.
#[inline]
pub(super) fn rounded(weight: f32) -> f32 {
    USUAL.count(weight) as f32 / USUAL.units
}

impl Linear {
    /// A compact file has coarser weights, and sorts its features so that their names compress well.
    pub(crate) fn pack_sparse(
        &self,
        weights: &SparseWeights,
        is_compact: bool,
    ) -> Result<ModelFile> {
        let (table, vocabulary, fixed) = (&weights.rows, &self.names.vocabulary, self.fixed_rows());
        let grain = if is_compact { COMPACT } else { USUAL };
        let mut order: Vec<_> = (0..vocabulary.len() as RowId).collect();
        if is_compact {
            order[fixed as usize..].sort_unstable_by_key(|&row| vocabulary.name(row));
        }
        let (mut names, mut rows, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        let (mut before, mut count) = (&[][..], 0);
        for row in order {
            entries.clear();
            for LabelWeight { label, weight } in table.weights(row) {
                weight.is_finite().then_some(()).ok_or_else(Error::diverged)?;
                entries.extend(Some((label, grain.count(weight))).filter(|entry| entry.1 != 0));
            }
            if row >= fixed && entries.iter().all(|entry| entry.1.saturating_abs() < grain.least) {
                continue;
            }
            let name = vocabulary.name(row);
            let shared =
                name.iter().zip(before).take(MAX_SHARED).take_while(|(a, b)| a == b).count();
            names.push(shared as u8);
            put_varint(&mut names, (name.len() - shared) as u64);
            names.extend_from_slice(&name[shared..]);
            before = name;

            rows.push(
                ((table.state(row).log2() - LEAST_STATE_POWER) * grain.state_steps + 0.5) as u8,
            );
            put_varint(&mut rows, entries.len() as u64);
            entries.sort_unstable();
            let mut next = 0;
            for &(label, units) in &entries {
                put_varint(&mut rows, (label - std::mem::replace(&mut next, label + 1)).into());
                put_varint(&mut rows, (((units << 1) ^ (units >> 31)) as u32).into());
            }
            count += entries.len() as u64;
        }
        let header = Header {
            settings: self.settings.stored(Kind::Linear),
            schema: self.schema.clone(),
            targets: self.targets.stored(),
            units: grain.units,
            state_steps: grain.state_steps,
            tracked: self.tracked.clone(),
            totals: self.totals,
            cut_off: self.cut_off.clone(),
        };
        let moments = self.scaling.dense.to_bytes();
        let mut sections: Vec<_> =
            SECTIONS.into_iter().zip([&rows[..], &moments, &names]).collect();
        sections.extend(self.schema.vectors.as_ref().map(Vectors::section));
        Ok(ModelFile::new(file::pack_as(Version::Third, Kind::Linear, &header, &sections), count))
    }

    pub(crate) fn unpack_sparse(bytes: &[u8]) -> Result<Self> {
        let (header, [rows, moments, names]) =
            file::unpack::<Header, 3>(bytes, Kind::Linear, SECTIONS)?;
        let Header { mut schema, units, state_steps, tracked, totals, cut_off, .. } = header;
        schema.vectors = Vectors::from_section(file::optional_section(bytes, VECTORS_SECTION))?;
        let settings = file::settings(Kind::Linear, &header.settings)?;
        let targets = Targets::restore(header.targets, MAX_SPARSE_CLASSES).filter(|targets| {
            (settings.optimizer, settings.loss) == (Method::RowAdagrad, Some(Loss::Sparsemax))
                && targets.origin.is_none()
                && !(settings.nonlinear || schema.labels_are_counts)
                && cut_off.iter().all(|own| targets.classes.find(&own.label).is_some())
                && [units, state_steps].iter().all(|own| (1.0..=USUAL.units).contains(own))
                && schema.indicators <= MAX_SPARSE_CLASSES
                && schema.multi_label == tracked.label_curve.is_some()
                && (schema.is_valid() && tracked.is_valid() && totals.is_valid())
        });
        let targets = targets.ok_or_else(|| damaged("its settings contradict each other"))?;
        let mut model = Self {
            tracked,
            totals,
            cut_off,
            ..Self::new(settings, schema, targets).with_sparse_weights()
        };
        let mut read = || {
            let vocabulary = unpack_names(names)?;
            let is_fixed = |row| vocabulary.name(row) == model.names.vocabulary.name(row);
            (vocabulary.len() >= model.fixed_rows() as usize
                && (0..model.fixed_rows()).all(is_fixed))
            .then_some(())?;
            let grain = Grain { units, state_steps, ..USUAL };
            let rows = unpack_rows(rows, vocabulary.len(), model.labels().len(), grain)?;
            model.sparse_weights = Some(SparseWeights { rows, is_rounded: true });
            model.names = Names::new(vocabulary, &model.scaling.sparse);
            model.scaling.dense =
                DenseScaling::from_bytes(moments, model.schema.width(), &model.settings)?;
            Some(())
        };
        read().ok_or_else(|| damaged("its sections are malformed"))?;
        Ok(model)
    }
}

fn unpack_names(mut bytes: &[u8]) -> Option<Vocabulary> {
    let (mut vocabulary, mut name) = (Vocabulary::default(), Vec::new());
    while let Some(&shared) = bytes.split_off_first() {
        name.truncate(Some(usize::from(shared)).filter(|&shared| shared <= name.len())?);
        let length = usize::try_from(take_varint(&mut bytes)?).ok()?;
        name.extend_from_slice(bytes.split_off(..length)?);
        vocabulary.append(|out| out.extend_from_slice(&name));
    }
    vocabulary.rehash().then_some(vocabulary)
}

fn unpack_rows(mut bytes: &[u8], rows: usize, labels: usize, grain: Grain) -> Option<LabelRows> {
    let (mut table, mut entries) = (LabelRows::default(), Vec::new());
    let state = |steps| (steps as f32 / grain.state_steps + LEAST_STATE_POWER).min(64.0).exp2();
    let states: [f32; 256] =
        std::array::from_fn(|steps| if steps == 0 { 0.0 } else { state(steps) });
    table.cover(rows);
    for row in 0..rows as RowId {
        *table.state_mut(row) = states[usize::from(*bytes.split_off_first()?)];
        entries.clear();
        let mut next = 0;
        for _ in 0..take_varint(&mut bytes)? {
            let label = Some(next + take_varint(&mut bytes)?).filter(|&own| own < labels as u64)?;
            let folded = u32::try_from(take_varint(&mut bytes)?).ok()?;
            let units = (folded >> 1) as i32 ^ -((folded & 1) as i32);
            entries.push(LabelWeight { label: label as u32, weight: units as f32 / grain.units });
            next = label + 1;
        }
        table.set(row, &mut entries, labels);
    }
    bytes.is_empty().then_some(table)
}
