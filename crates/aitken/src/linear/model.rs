//! A linear model in memory, and its file.

use serde::{Deserialize, Serialize};

use super::example::{DENSE, INTERCEPT, SPARSE, outputs, row_width};
use super::names::{INTERCEPT_NAME, Names};
use super::objective::Tracked;
use super::scaling::{DenseScaling, Scaling, SparseScaling, SparseTotals};
use super::targets::{StoredTargets, Targets};
use crate::Kind;
use crate::data::Schema;
use crate::error::{Error, Result};
use crate::exchange::foreign_kind;
use crate::kernels::padded;
use crate::options::Settings;
use crate::params::{Params, RowId};
use crate::store::{self, ModelFile, PackedRows, Precision};
use crate::tape::MAX_COUNT;
use crate::train::Totals;

/// Where a feature has a weight for each of many classes, those below this share of a typical one
/// are left out of the file.
const PRUNE_SHARE: f32 = 0.02;

/// The same for a compact model.
const COMPACT_SHARE: f32 = 0.1;

const SECTIONS: [&str; 5] = ["dense", "moments", "names", "rows", "tallies"];

/// A linear classifier or regressor, with all that it needs to read and scale data.
pub struct Linear {
    pub(crate) settings: Settings,
    pub(super) schema: Schema,
    pub(super) targets: Targets,
    pub(super) names: Names,
    pub(super) scaling: Scaling,
    pub(super) tables: [Params; 2],
    pub(super) tracked: Tracked,
    pub(crate) totals: Totals,
    /// Whether probabilities are LIBLINEAR's: each class's sigmoid, over the sum of all.
    pub(super) one_against_rest: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    schema: Schema,
    #[serde(flatten)]
    targets: StoredTargets,
    rows: usize,
    dense_updates: Vec<u64>,
    intercept: f32,
    tallies: SparseTotals,
    tracked: Tracked,
    totals: Totals,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    one_against_rest: bool,
}

impl Linear {
    /// A model that has learned nothing.
    pub(super) fn new(settings: Settings, schema: Schema, targets: Targets) -> Self {
        let dense = DenseScaling::new(schema.width(), &settings);
        let sparse = SparseScaling::new(settings.scaling);
        let mut tables = [Params::new(1), Params::new(padded(schema.width()))];
        tables[SPARSE].intercept = Some(INTERCEPT);
        Self {
            names: Names::with_intercept(&sparse),
            scaling: Scaling::new(&settings, &schema, sparse, dense),
            tracked: Tracked::default(),
            totals: Totals::default(),
            one_against_rest: false,
            settings,
            schema,
            targets,
            tables,
        }
    }

    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if foreign_kind(bytes) == Some(Kind::Linear) {
            return Self::from_liblinear(bytes);
        }
        let bytes = &*store::expanded(bytes, Kind::Linear)?;
        let (header, [dense, moments, names, rows, tallies]) =
            store::unpack::<Header, 5>(bytes, Kind::Linear, SECTIONS)?;
        let Header { schema, tracked, totals, dense_updates, .. } = header;
        let (settings, width) = (store::settings(Kind::Linear, &header.settings)?, schema.width());
        let targets = Targets::restore(header.targets).filter(|targets| {
            settings.loss.map(|loss| loss.is_regression()) == Some(targets.origin.is_some())
                && (0.0..=1e3).contains(&header.intercept)
                && (schema.is_valid() && tracked.is_valid() && totals.is_valid())
        });
        let targets =
            targets.ok_or_else(|| store::damaged("its settings contradict each other"))?;
        let (outputs, row_width) =
            (outputs(targets.classes.len()), row_width(targets.classes.len()));
        let (vocabulary, mut sparse) =
            PackedRows { names, rows, scales: &[][..] }.unpack(header.rows, outputs, row_width)?;
        sparse.intercept = Some(INTERCEPT);
        let scales =
            SparseScaling::from_bytes(tallies, header.rows, header.tallies, settings.scaling)
                .zip(DenseScaling::from_bytes(moments, width, &settings))
                .filter(|_| header.rows > 0 && vocabulary.name(INTERCEPT) == INTERCEPT_NAME);
        let dense =
            unpack_dense(dense, &dense_updates, width).filter(|_| dense_updates.len() == outputs);
        let (scales, dense) =
            scales.zip(dense).ok_or_else(|| store::damaged("its sections are malformed"))?;
        let mut scaling = Scaling::new(&settings, &schema, scales.0, scales.1);
        scaling.intercept = header.intercept;
        Ok(Self {
            names: Names::new(vocabulary, &scaling.sparse),
            scaling,
            tables: [sparse, dense],
            settings,
            schema,
            targets,
            tracked,
            totals,
            one_against_rest: header.one_against_rest,
        })
    }

    /// The classes, in the order that training met them. A regressor has none.
    pub fn labels(&self) -> &[String] {
        self.targets.classes.names()
    }

    /// The number of weights, if this many sparse rows are stored.
    pub(super) fn weights(&self, rows: usize) -> u64 {
        let features = rows - usize::from(!self.settings.intercept) + self.schema.width();
        (features * outputs(self.labels().len())) as u64
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        if self.settings.optimizer.is_batch() {
            return self.pack(Precision::Full, 0.0);
        }
        let prunes =
            !self.settings.is_paper() && self.scaling.unit_rows && self.tables[SPARSE].width() > 1;
        self.pack(Precision::Usual, if prunes { PRUNE_SHARE } else { 0.0 })
    }

    /// Only in documents is a small weight known to matter little: other values may be of any size.
    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        let share = if self.scaling.unit_rows { COMPACT_SHARE } else { 0.0 };
        store::compress(Kind::Linear, self.pack(Precision::Compact, share)?)
    }

    /// Leaves out sparse weights below `share` of a typical one.
    fn pack(&self, precision: Precision, share: f32) -> Result<ModelFile> {
        let (sparse, dense) = (&self.tables[SPARSE], &self.tables[DENSE]);
        let floor = share * sparse.typical_weight();
        let round = if precision == Precision::Compact { store::shortened } else { |value| value };
        // A common feature with no weight still counts in the length of its rows.
        let keep = |row| {
            row == INTERCEPT || (self.scaling.unit_rows && self.scaling.sparse.is_common(row))
        };
        let outputs = 0..outputs(self.labels().len()) as RowId;
        let weights = || outputs.clone().flat_map(|row| &dense.row(row)[..self.schema.width()]);
        let (packed, kept) =
            PackedRows::pack(&self.names.vocabulary, sparse, (precision, floor), keep)
                .filter(|_| weights().all(|weight| weight.is_finite()))
                .ok_or_else(Error::diverged)?;
        let header = Header {
            settings: self.settings.stored(Kind::Linear),
            schema: self.schema.clone(),
            targets: self.targets.stored(),
            rows: kept.len(),
            dense_updates: outputs.clone().map(|row| dense.updates(row)).collect(),
            intercept: self.scaling.intercept,
            tallies: self.scaling.sparse.totals,
            tracked: self.tracked.clone(),
            totals: self.totals,
            one_against_rest: self.one_against_rest,
        };
        let sections = [
            weights().flat_map(|&weight| round(weight).to_le_bytes()).collect(),
            self.scaling.dense.to_bytes(),
            packed.names,
            packed.rows,
            self.scaling.sparse.to_bytes(&kept, round),
        ];
        let sections: Vec<_> =
            SECTIONS.into_iter().zip(sections.iter().map(Vec::as_slice)).collect();
        Ok(ModelFile::new(
            store::pack_as(precision.version(), Kind::Linear, &header, &sections),
            self.weights(kept.len()),
        ))
    }
}

fn unpack_dense(bytes: &[u8], updates: &[u64], width: usize) -> Option<Params> {
    let mut weights = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let sound = bytes.len() == 4 * width * updates.len() && weights.clone().all(f32::is_finite);
    let mut dense =
        (sound && updates.iter().all(|&n| n < MAX_COUNT)).then(|| Params::new(padded(width)))?;
    for (row, &updates) in (0..).zip(updates).filter(|_| width > 0) {
        let slot = dense.claim(row);
        let row = dense.row_mut(slot);
        row.weights[..width].iter_mut().zip(&mut weights).for_each(|(to, from)| *to = from);
        *row.updates = updates;
    }
    Some(dense)
}
