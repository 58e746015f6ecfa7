//! A CRF in memory, and its file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::encoder::{Encoder, split_name};
use super::states::{Chain, State, States};
use crate::Kind;
use crate::data::Layout;
use crate::error::{Error, Result};
use crate::exchange::foreign_kind;
use crate::features::{Template, Vocabulary};
use crate::kernels::padded;
use crate::options::{Format, Settings};
use crate::params::{Params, RowId};
use crate::store::{self, ModelFile, PackedRows, Precision};
use crate::train::Totals;

/// Weights below this share of a typical one are left out of the file. The bound is relative
/// because a penalty or a small step can make all weights tiny.
const PRUNE_SHARE: f32 = 0.03;

/// The same for a compact model, of which rows that were dropped before are no part.
const COMPACT_SHARE: f32 = 0.2;

const SECTIONS: [&str; 3] = ["names", "rows", "scales"];

/// A linear-chain CRF, with all that it needs to read and label data.
pub struct Crf {
    pub(crate) settings: Settings,
    pub(super) layout: Layout,
    pub(super) template: Option<Template>,
    pub(super) states: States,
    pub(super) chain: Arc<Chain>,
    pub(super) vocabulary: Vocabulary,
    pub(super) params: Params,
    pub(crate) totals: Totals,
    /// Scores are multiplied by this before they become probabilities.
    pub(super) sharpness: f32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    layout: Layout,
    template: Option<String>,
    labels: Vec<String>,
    states: Vec<State>,
    rows: usize,
    totals: Totals,
    sharpness: f32,
}

impl Crf {
    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if foreign_kind(bytes) == Some(Kind::Crf) {
            return Self::from_crfsuite(bytes);
        }
        let bytes = &*store::expanded(bytes, Kind::Crf)?;
        let (header, [names, rows, scales]) =
            store::unpack::<Header, 3>(bytes, Kind::Crf, SECTIONS)?;
        let Header { settings, layout, totals, sharpness, .. } = header;
        let settings = store::settings(Kind::Crf, &settings)?;
        let valid = layout.is_valid()
            && header.template.is_none() == (layout.format == Format::Crfsuite)
            && (1e-3..=1e3).contains(&sharpness)
            && totals.is_valid();
        let states =
            States::restore(settings.span_states == Some(true), &header.labels, &header.states);
        let states = states
            .filter(|_| valid)
            .ok_or_else(|| store::damaged("its settings contradict each other"))?;
        let template = header.template.map(|text| {
            let template = Template::parse("the model's template", &text)?;
            template.check(layout.columns, layout.label).map(|()| template)
        });
        let template =
            template.transpose().map_err(|_| store::damaged("its template is malformed"))?;
        let count = states.list().len();
        let (vocabulary, params) =
            PackedRows { names, rows, scales }.unpack(header.rows, count, padded(count))?;
        if (0..vocabulary.len() as RowId)
            .any(|row| split_name(vocabulary.name(row)).1 >= Some(count))
        {
            return Err(store::damaged("a transition starts from a state that it lacks"));
        }
        let chain = Arc::new(states.chain());
        Ok(Self {
            settings,
            layout,
            template,
            states,
            chain,
            vocabulary,
            params,
            totals,
            sharpness,
        })
    }

    /// The labels, in the order that training met them.
    pub fn labels(&self) -> &[String] {
        self.states.labels()
    }

    pub(super) fn encoder(&self) -> Encoder {
        Encoder::new(self.template.as_ref(), !self.settings.is_plain())
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        match self.settings.is_paper() {
            _ if self.settings.optimizer.is_batch() => self.pack(Precision::Full, 0.0),
            true => self.pack(Precision::Usual, 0.0),
            false => self.pack(Precision::Usual, PRUNE_SHARE),
        }
    }

    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        store::compress(Kind::Crf, self.pack(Precision::Compact, COMPACT_SHARE)?)
    }

    /// Leaves out weights below `share` of a typical one.
    fn pack(&self, precision: Precision, share: f32) -> Result<ModelFile> {
        let floor = share * self.params.typical_weight();
        let every_row = self.settings.is_paper() && precision != Precision::Compact;
        let packed =
            PackedRows::pack(&self.vocabulary, &self.params, (precision, floor), |_| every_row);
        let (packed, rows) =
            packed.map(|(packed, kept)| (packed, kept.len())).ok_or_else(Error::diverged)?;
        let header = Header {
            settings: self.settings.stored(Kind::Crf),
            layout: self.layout.clone(),
            template: self.template.as_ref().map(|template| template.text().to_owned()),
            labels: self.labels().to_vec(),
            states: self.states.list().to_vec(),
            rows,
            totals: self.totals,
            sharpness: self.sharpness,
        };
        let sections = [packed.names, packed.rows, packed.scales];
        let sections: Vec<_> =
            SECTIONS.into_iter().zip(sections.iter().map(Vec::as_slice)).collect();
        Ok(ModelFile::new(
            store::pack_as(precision.version(), Kind::Crf, &header, &sections),
            (rows * header.states.len()) as u64,
        ))
    }
}
