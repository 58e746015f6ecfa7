//! A net in memory, and its file.
//!
//! A pixel x of a channel becomes (x − mean) / √max(variance, V/100), where V is the largest of the
//! channels' variances. If V is about zero, the divisor is 1. Images and maps lie row by row, with
//! a pixel's channels side by side, and a dense layer reads its input in that order.
//!
//! The section `weights` holds `f32` values, layer after layer, with the last index fastest:
//!
//! - A `conv` has its weights by kernel row, kernel column, input channel and map, and then a bias
//!   for each map. With `kernel-biases`, it has biases by input channel and map, which are summed.
//! - A `whiten`, and a `conv` before a `norm`, have the same with no biases.
//! - A `norm` has a bias for each channel.
//! - A `dense` or `output` layer has, for each unit, its weights and then its bias.
//!
//! The section `statistics` holds, for each `norm`, the channels' means and then their variances as
//! `f32`. The layer gives (x − mean) / √(variance + 10⁻⁵) + bias.

use serde::{Deserialize, Serialize};

use super::loss::Calibration;
use super::norm::Statistics;
use super::plan::Plan;
use super::scaling::Scaling;
use super::spec::Spec;
use super::weights;
use crate::model::classes::{Classes, MAX_CLASSES};
use crate::model::error::{Error, Result, counted, damaged};
use crate::model::file::{self, ModelFile, Version};
use crate::model::inspection::Inspection;
use crate::model::kind::Kind;
use crate::model::options::{Method, Settings};
use crate::model::params::Params;
use crate::model::records::shape::Shape;
use crate::model::totals::Totals;

const SECTION: &str = "weights";
const STATISTICS_SECTION: &str = "statistics";

/// A convolutional net, with everything needed to read and classify images.
pub struct Cnn {
    /// The training settings, whose `net` is the full description of the layers.
    pub(crate) settings: Settings,
    pub(crate) spec: Spec,
    pub(crate) plan: Plan,
    pub(crate) scaling: Scaling,
    pub(crate) classes: Classes,
    pub(crate) tables: Vec<Params>,
    /// Those of each normalisation.
    pub(crate) statistics: Vec<Statistics>,
    pub(crate) totals: Totals,
    pub(crate) calibration: Calibration,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    shape: Shape,
    scaling: Scaling,
    labels: Vec<String>,
    updates: Vec<u64>,
    totals: Totals,
    calibration: Calibration,
}

impl Cnn {
    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let bytes = &*file::expanded(bytes, Kind::Cnn)?;
        let (header, [packed]) = file::unpack::<Header, 1>(bytes, Kind::Cnn, [SECTION])?;
        let Header { settings, shape, scaling, labels, updates, totals, calibration } = header;
        let settings = file::settings(Kind::Cnn, &settings)?;
        let valid = shape.values() > 0
            && scaling.fits(shape.channels)
            && totals.is_valid()
            && calibration.is_valid();
        let classes = Classes::restore(&labels, MAX_CLASSES)
            .filter(|_| valid)
            .ok_or_else(|| damaged("its settings contradict each other"))?;
        let malformed = |_| damaged("its net is malformed");
        let spec = Spec::parse(settings.net.as_deref().unwrap_or("")).map_err(malformed)?;
        let plan = Plan::new(&spec, shape, classes.len()).map_err(malformed)?;
        let tables = weights::unpack(&plan, packed, &updates)
            .ok_or_else(|| damaged("its weights do not fit its net"))?;
        let packed = file::optional_section(bytes, STATISTICS_SECTION);
        let statistics = weights::unpack_statistics(&plan, packed)
            .ok_or_else(|| damaged("its statistics do not fit its net"))?;
        Ok(Self { settings, spec, plan, scaling, classes, tables, statistics, totals, calibration })
    }

    /// The labels, in the order in which training first saw them.
    pub fn labels(&self) -> &[String] {
        self.classes.names()
    }

    /// Describes the net. It has no features with names.
    pub fn inspect(&self) -> Inspection {
        Inspection {
            kind: Kind::Cnn,
            labels: self.labels().to_vec(),
            weights: self.plan.weights() as u64,
            examples: self.totals.examples,
            settings: self.settings.stored(Kind::Cnn),
            input: self.input(),
            columns: Vec::new(),
            template: None,
            cut_off: None,
            equation: None,
            transitions: Vec::new(),
            features: Vec::new(),
        }
    }

    /// Describes the net's input in words.
    pub(crate) fn input(&self) -> String {
        let Shape { height, width, channels } = self.plan.input;
        format!("images of {height}x{width} pixels in {}", counted(channels, "channel"))
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        self.pack(&self.tables)
    }

    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        self.pack(&weights::rounded(&self.plan, &self.tables))
    }

    fn pack(&self, tables: &[Params]) -> Result<ModelFile> {
        let bytes = weights::pack(&self.plan, tables).ok_or_else(Error::diverged)?;
        let header = Header {
            settings: self.settings.stored(Kind::Cnn),
            shape: self.plan.input,
            scaling: self.scaling.clone(),
            labels: self.labels().to_vec(),
            updates: self.tables.iter().map(|table| table.updates(0)).collect(),
            totals: self.totals,
            calibration: self.calibration,
        };
        let statistics = weights::pack_statistics(&self.statistics).ok_or_else(Error::diverged)?;
        let mut sections = vec![(SECTION, &bytes[..])];
        sections.extend(self.spec.normalises().then_some((STATISTICS_SECTION, &statistics[..])));
        let is_new = self.spec.normalises()
            || self.plan.tables[0].is_frozen()
            || self.settings.optimizer == Method::Muon
            || self.settings.augment.is_some();
        let version = if is_new { Version::Third } else { Version::First };
        let bytes = file::pack_as(version, Kind::Cnn, &header, &sections);
        Ok(ModelFile::new(bytes, self.plan.weights() as u64))
    }
}
