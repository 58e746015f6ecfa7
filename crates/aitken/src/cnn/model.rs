//! A net in memory, and its file.

use serde::{Deserialize, Serialize};

use super::loss::Calibration;
use super::plan::Plan;
use super::scaling::Scaling;
use super::spec::Spec;
use super::weights;
use crate::classes::Classes;
use crate::data::images::Shape;
use crate::error::{Error, Result, counted};
use crate::options::Settings;
use crate::params::Params;
use crate::store::{self, ModelFile};
use crate::train::Totals;
use crate::{Inspection, Kind};

const SECTION: &str = "weights";

/// A convolutional net, with all that it needs to read and classify images.
pub struct Cnn {
    /// Its `net` is the description in full.
    pub(crate) settings: Settings,
    pub(super) spec: Spec,
    pub(super) plan: Plan,
    pub(super) scaling: Scaling,
    pub(super) classes: Classes,
    pub(super) tables: Vec<Params>,
    pub(crate) totals: Totals,
    pub(super) calibration: Calibration,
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
        let bytes = &*store::expanded(bytes, Kind::Cnn)?;
        let (header, [bytes]) = store::unpack::<Header, 1>(bytes, Kind::Cnn, [SECTION])?;
        let Header { settings, shape, scaling, labels, updates, totals, calibration } = header;
        let settings = store::settings(Kind::Cnn, &settings)?;
        let valid = shape.values() > 0
            && scaling.fits(shape.channels)
            && totals.is_valid()
            && calibration.is_valid();
        let classes = Classes::restore(&labels)
            .filter(|_| valid)
            .ok_or_else(|| store::damaged("its settings contradict each other"))?;
        let malformed = |_| store::damaged("its net is malformed");
        let spec = Spec::parse(settings.net.as_deref().unwrap_or("")).map_err(malformed)?;
        let plan = Plan::new(&spec, shape, classes.len()).map_err(malformed)?;
        let tables = weights::unpack(&plan, bytes, &updates)
            .ok_or_else(|| store::damaged("its weights do not fit its net"))?;
        Ok(Self { settings, spec, plan, scaling, classes, tables, totals, calibration })
    }

    /// The labels, in the order that training met them.
    pub fn labels(&self) -> &[String] {
        self.classes.names()
    }

    /// Describes the net. It has no features with names, so `_top` changes nothing.
    pub fn inspect(&self, _top: usize) -> Inspection {
        Inspection {
            kind: Kind::Cnn,
            labels: self.labels().to_vec(),
            weights: self.plan.weights() as u64,
            examples: self.totals.examples,
            settings: self.settings.stored(Kind::Cnn),
            input: self.input(),
            template: None,
            transitions: Vec::new(),
            features: Vec::new(),
        }
    }

    /// What it reads, in words.
    pub(super) fn input(&self) -> String {
        let Shape { height, width, channels } = self.plan.input;
        format!("images of {height}x{width} pixels in {}", counted(channels, "channel"))
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        self.pack(&self.tables)
    }

    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        store::compress(Kind::Cnn, self.pack(&weights::rounded(&self.plan, &self.tables))?)
    }

    fn pack(&self, tables: &[Params]) -> Result<ModelFile> {
        let bytes = weights::pack(&self.plan, tables).ok_or_else(|| {
            Error::data("training diverged, and no model was saved").remedy("give a smaller --eta0")
        })?;
        let header = Header {
            settings: self.settings.stored(Kind::Cnn),
            shape: self.plan.input,
            scaling: self.scaling.clone(),
            labels: self.labels().to_vec(),
            updates: self.tables.iter().map(|table| table.updates(0)).collect(),
            totals: self.totals,
            calibration: self.calibration,
        };
        let bytes = store::pack(Kind::Cnn, &header, &[(SECTION, &bytes)]);
        Ok(ModelFile::new(bytes, self.plan.weights() as u64))
    }
}
