//! A linear model in memory, and its file.
//!
//! Of two classes, the first has the model's one output as its score, and the second has 0.
//!
//! The sections `names` and `rows` are those of `file/rows.rs`, with a column for each output. Row
//! 0 is the intercept's, and is named by the byte `ff`. A LIBSVM index is named in decimal. The
//! section `dense` has, for each output, an `f32` weight for each dense feature. `scaling`
//! describes `tallies` and `moments`. The section `summary` is in `f64`, and is laid out as in a
//! checkpoint.

use serde::{Deserialize, Serialize};

use super::example::{DENSE, INTERCEPT, SPARSE, outputs, row_width};
use super::names::{INTERCEPT_NAME, Names};
use super::respelling::note_typed_categories;
use super::scaling::{DenseScaling, Scaling, SparseScaling, SparseTotals};
use super::sparsemax::SparseWeights;
use super::sparsemax::file::ROWS_SECTION;
use super::targets::{Origin, StoredTargets, Targets};
use super::tracked::Tracked;
use super::trees::Trees;
use crate::model::classes::MAX_CLASSES;
use crate::model::cut_off::CutOff;
use crate::model::error::{Error, Result, damaged};
use crate::model::exchange::foreign_kind;
use crate::model::file::{
    self, LEADS_SECTION, Leads, ModelFile, PackedRows, Precision, StoredRows, Version,
};
use crate::model::kernels::padded;
use crate::model::kind::Kind;
use crate::model::options::{Loss, Method, RowFormat, Settings};
use crate::model::params::{NO_ROW, Params, RowId};
use crate::model::records::schema::Schema;
use crate::model::resources::vectors::VECTORS_SECTION;
use crate::model::resources::{Resources, Vectors};
use crate::model::state_stream::MAX_COUNT;
use crate::model::totals::Totals;

/// Where a feature has a weight for each of many classes, those below this share of a typical one
/// are left out of the file.
const PRUNE_SHARE: f32 = 0.02;

/// The pruning share for a compact model.
const COMPACT_SHARE: f32 = 0.1;

/// A loaded model's sparse weights are unpacked only if that makes them at most this many times
/// as large, plus a fixed allowance. With thousands of classes, nearly all of them would be zeros.
const MAX_GROWTH: usize = 4;
const SMALL_BYTES: usize = 16 << 20;

const SECTIONS: [&str; 5] = ["dense", "moments", "names", "rows", "tallies"];
const SUMMARY: &str = "summary";
const TREES: &str = "trees";

/// A linear classifier or regressor, with everything needed to read and scale data.
pub struct Linear {
    pub(crate) settings: Settings,
    pub(crate) schema: Schema,
    pub(crate) targets: Targets,
    pub(crate) names: Names,
    pub(crate) scaling: Scaling,
    pub(crate) tables: [Params; 2],
    /// If present, this holds the sparse weights in place of the first table.
    pub(crate) stored: Option<StoredRows>,
    /// What `--nonlinear` adds to the scores.
    pub(crate) trees: Trees,
    /// If present, this holds all the weights, and both tables are empty.
    pub(crate) sparse_weights: Option<SparseWeights>,
    pub(crate) tracked: Tracked,
    pub(crate) totals: Totals,
    pub(crate) cut_off: Option<CutOff>,
    /// Whether probabilities are LIBLINEAR's: each class's sigmoid, over the sum of all.
    pub(crate) one_against_rest: bool,
    /// What Newton's method needs to resume or merge the model. Prediction does not read it.
    pub(crate) summary: Option<Vec<u8>>,
    /// The file's section of [`Leads`], which only further training reads.
    pub(crate) stored_leads: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    schema: Schema,
    #[serde(flatten)]
    targets: StoredTargets,
    rows: usize,
    dense_updates: Vec<u64>,
    /// The value of the intercept's feature, or 0 if there is none.
    intercept: f32,
    tallies: SparseTotals,
    tracked: Tracked,
    totals: Totals,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut_off: Option<CutOff>,
    /// Whether the softmax is taken of log σ(score), which gives LIBLINEAR's probabilities.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    one_against_rest: bool,
    /// Whether the sparse features are left as they are, though the dense ones are scaled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    raw_sparse: bool,
}

impl Linear {
    /// A model that has learned nothing.
    pub(crate) fn new(settings: Settings, schema: Schema, targets: Targets) -> Self {
        let dense = DenseScaling::new(schema.width(), &settings);
        let sparse = SparseScaling::new(
            settings.scaling && !matches!(settings.optimizer, Method::Newton | Method::RowAdagrad),
        );
        let mut tables = [Params::new(1), Params::new(padded(schema.width()))];
        tables[SPARSE].intercept = Some(INTERCEPT);
        Self {
            names: Names::with_intercept(&sparse),
            scaling: Scaling::new(&settings, &schema, sparse, dense),
            trees: Trees::default(),
            tracked: Tracked::default(),
            totals: Totals::default(),
            cut_off: None,
            one_against_rest: false,
            stored: None,
            sparse_weights: None,
            summary: None,
            stored_leads: Vec::new(),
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
        let bytes = &*file::expanded(bytes, Kind::Linear)?;
        if !file::optional_section(bytes, ROWS_SECTION).is_empty() {
            return Self::unpack_sparse(bytes);
        }
        let (header, [dense, moments, names, rows, tallies]) =
            file::unpack::<Header, 5>(bytes, Kind::Linear, SECTIONS)?;
        let Header { mut schema, tracked, totals, dense_updates, .. } = header;
        schema.vectors = Vectors::from_section(file::optional_section(bytes, VECTORS_SECTION))?;
        let (settings, width) = (file::settings(Kind::Linear, &header.settings)?, schema.width());
        let targets = Targets::restore(header.targets, MAX_CLASSES).filter(|targets| {
            settings.loss.map(|loss| loss.is_regression()) == Some(targets.origin.is_some())
                && header.cut_off.iter().all(|own| targets.classes.find(&own.label).is_some())
                && schema.labels_are_counts == settings.predicts_counts()
                && (0.0..=1e3).contains(&header.intercept)
                && settings.loss != Some(Loss::Sparsemax)
                && settings.optimizer != Method::RowAdagrad
                && !(schema.multi_label || schema.prepares_text || tracked.label_curve.is_some())
                && (schema.is_valid() && tracked.is_valid() && totals.is_valid())
        });
        let targets = targets.ok_or_else(|| damaged("its settings contradict each other"))?;
        let (outputs, row_width) =
            (outputs(targets.classes.len()), row_width(targets.classes.len()));
        let packed = PackedRows { names, rows, scales: &[][..] };
        let unpacked_bytes = header.rows.saturating_mul(4 * row_width);
        let stays_packed = row_width == 1 || unpacked_bytes > MAX_GROWTH * rows.len() + SMALL_BYTES;
        let (vocabulary, mut sparse, stored) = if stays_packed {
            let (vocabulary, stored) = packed.index(header.rows, outputs, row_width)?;
            (vocabulary, Params::new(1), Some(stored))
        } else {
            let (vocabulary, sparse) = packed.unpack(header.rows, outputs, row_width)?;
            (vocabulary, sparse, None)
        };
        sparse.intercept = Some(INTERCEPT);
        note_typed_categories(&mut schema, &vocabulary);
        let scales_sparse = settings.scaling && !header.raw_sparse;
        let scales = SparseScaling::from_bytes(tallies, header.rows, header.tallies, scales_sparse)
            .zip(DenseScaling::from_bytes(moments, width, &settings))
            .filter(|_| header.rows > 0 && vocabulary.name(INTERCEPT) == INTERCEPT_NAME);
        let dense =
            unpack_dense(dense, &dense_updates, width).filter(|_| dense_updates.len() == outputs);
        let (scales, dense) =
            scales.zip(dense).ok_or_else(|| damaged("its sections are malformed"))?;
        let mut scaling = Scaling::new(&settings, &schema, scales.0, scales.1);
        scaling.intercept = header.intercept;
        let trees = match settings.nonlinear {
            true => Trees::from_bytes(file::optional_section(bytes, TREES), &schema, outputs)?,
            false => Trees::default(),
        };
        Ok(Self {
            names: Names::new(vocabulary, &scaling.sparse),
            scaling,
            tables: [sparse, dense],
            stored,
            trees,
            sparse_weights: None,
            settings,
            schema,
            targets,
            tracked,
            totals,
            cut_off: header.cut_off,
            one_against_rest: header.one_against_rest,
            stored_leads: file::optional_section(bytes, LEADS_SECTION).to_vec(),
            summary: Some(file::optional_section(bytes, SUMMARY).to_vec())
                .filter(|own| !own.is_empty()),
        })
    }

    /// The classes, in the order in which training first saw them. A regressor has none.
    pub fn labels(&self) -> &[String] {
        self.targets.classes.names()
    }

    pub(crate) fn resources(&self) -> Resources {
        Resources { vectors: self.schema.vectors.clone(), ..Resources::default() }
    }

    /// How a regressor's score becomes its prediction.
    pub(crate) fn origin(&self) -> Option<Origin> {
        let origin =
            if self.settings.predicts_counts() { Origin::Logarithm } else { Origin::Plain };
        self.targets.origin.map(origin)
    }

    /// The LIBSVM index of a matrix's first column: 0 if training has seen that index, and else the
    /// one that a matrix was given in training, or 1.
    pub(crate) fn first_index(&self) -> u32 {
        let has_zero = self.schema.format == RowFormat::Libsvm
            && (self.names.row_of_index(0) != NO_ROW
                || self.schema.dense.iter().any(|name| name == "0"));
        if has_zero { 0 } else { self.schema.first_index.unwrap_or(1) }
    }

    /// The number of weights, if this many sparse rows are stored.
    pub(crate) fn weights(&self, rows: usize) -> u64 {
        let features = rows - usize::from(!self.settings.intercept) + self.schema.width();
        (features * outputs(self.labels().len()) + self.trees.leaves() + self.trees.cells()) as u64
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        self.to_file_with(&[])
    }

    /// The model file, with the leads of its tables if there are any.
    pub(crate) fn to_file_with(&self, leads: &[Leads]) -> Result<ModelFile> {
        if let Some(weights) = &self.sparse_weights {
            return self.pack_sparse(weights, false);
        } else if self.settings.optimizer.is_batch() || self.settings.optimizer == Method::Newton {
            return self.pack(Precision::Full, 0.0, &[], self.summary.as_deref());
        }
        self.pack(Precision::Usual, self.prune_share(), leads, None)
    }

    /// The share of a typical weight below which a model file leaves sparse weights out.
    pub(crate) fn prune_share(&self) -> f32 {
        let prunes = !self.settings.is_paper() && self.scaling.unit_rows && self.labels().len() > 2;
        if prunes { PRUNE_SHARE } else { 0.0 }
    }

    /// Whether a file keeps a feature that has no weight. A common one still counts in the length
    /// of its rows, and the index 0 shows where the indices start.
    pub(crate) fn keeps_empty_row(&self, row: RowId) -> bool {
        row == INTERCEPT
            || row == self.names.row_of_index(0)
            || (self.scaling.unit_rows && self.scaling.sparse.is_common(row))
    }

    /// All the sparse weights. Prediction does without this, since it may take much memory.
    pub(crate) fn sparse_table(&self) -> &Params {
        self.stored.as_ref().map_or(&self.tables[SPARSE], StoredRows::table)
    }

    /// Unpacks stored sparse weights into a table that can be trained.
    pub(crate) fn unpack(&mut self) {
        if let Some(stored) = self.stored.take() {
            self.tables[SPARSE] = stored.unpack();
            self.tables[SPARSE].intercept = Some(INTERCEPT);
        }
    }

    /// Frees the weights and the summary, for a learner that has its own copy of them.
    pub(crate) fn drop_weights(&mut self) {
        self.tables = [Params::new(1), Params::new(self.tables[DENSE].width())];
        (self.stored, self.summary) = (None, None);
    }

    /// Small weights are pruned only for documents, since other values may be of any size.
    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        if let Some(weights) = &self.sparse_weights {
            return self.pack_sparse(weights, true);
        } else if self.settings.optimizer == Method::Newton {
            // The weights of correlated columns cancel, so they need all their digits.
            return self.pack(Precision::Full, 0.0, &[], None);
        }
        let share = if self.scaling.unit_rows { COMPACT_SHARE } else { 0.0 };
        self.pack(Precision::Compact, share, &[], None)
    }

    /// Writes the model file, without the sparse weights below `share` of a typical one.
    fn pack(
        &self,
        precision: Precision,
        share: f32,
        leads: &[Leads],
        summary: Option<&[u8]>,
    ) -> Result<ModelFile> {
        let (sparse, dense) = (self.sparse_table(), &self.tables[DENSE]);
        let floor = share * sparse.typical_weight();
        let round = if precision == Precision::Compact { file::shortened } else { |value| value };
        let keep = |row| summary.is_some() || self.keeps_empty_row(row);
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
            cut_off: self.cut_off.clone(),
            one_against_rest: self.one_against_rest,
            raw_sparse: self.settings.scaling && !self.scaling.sparse.enabled,
        };
        let sections = [
            weights().flat_map(|&weight| round(weight).to_le_bytes()).collect(),
            self.scaling.dense.to_bytes(),
            packed.names,
            packed.rows,
            self.scaling.sparse.to_bytes(&kept, round),
        ];
        let trees = self.trees.to_bytes(&self.schema, outputs.len());
        let mut packed_leads = Vec::new();
        if let Some(leads) = leads.get(SPARSE) {
            leads.pack(sparse, kept.iter().copied(), Some(floor), &mut packed_leads);
        }
        if let Some(leads) = leads.get(DENSE) {
            leads.pack(dense, outputs, None, &mut packed_leads);
        }
        let mut sections: Vec<_> =
            SECTIONS.into_iter().zip(sections.iter().map(Vec::as_slice)).collect();
        sections.extend((!leads.is_empty()).then_some((LEADS_SECTION, &packed_leads[..])));
        sections.extend(summary.map(|bytes| (SUMMARY, bytes)));
        sections.extend(self.settings.nonlinear.then_some((TREES, &trees[..])));
        sections.extend(self.schema.vectors.as_ref().map(Vectors::section));
        let is_new = header.raw_sparse
            || self.schema.vectors.is_some()
            || header.cut_off.is_some()
            || self.schema.tidy_cells
            || self.settings.predicts_counts()
            || self.settings.predicted_quantile().is_some()
            || self.settings.optimizer == Method::Newton;
        let version = if is_new { Version::Third } else { precision.version() };
        Ok(ModelFile::new(
            file::pack_as(version, Kind::Linear, &header, &sections),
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
