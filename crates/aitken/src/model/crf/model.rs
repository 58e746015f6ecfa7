//! A CRF in memory, and its file.
//!
//! `file/rows.rs` gives the layout of the sections, whose columns are the states. The row of a
//! token's attribute is named by an expanded `U` line, or by a CRFsuite name with its escapes
//! resolved. The attribute of a transition has a row for each previous state. That is named by the
//! expanded `B` line, the byte `ff`, which UTF-8 never has, and the previous state's index as a
//! `u16`. A model of CRFsuite data has one such attribute, `B`.
//!
//! A sentence is scored from the file in these steps:
//!
//! 1. If `normalize` is set, normalise the cells to NFC. Expand the template, whose attributes have
//!    the value 1, or take the attributes as given. Ignore those that have no row.
//! 2. For a path of states, add up value ÷ scale × weight over each token's attributes. From the
//!    second token on, add the weight of each transition's attribute, in the previous state's row.
//! 3. Multiply the sum by `sharpness`.
//! 4. Subtract 10,000 for each transition that `states.rs` forbids, counting those from and to an
//!    `O` on either side of the sentence. A transition is allowed if the first state's
//!    `joins_right` and the second's `joins_left` both say whether the two labels share a span.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::encoder::{Centres, FeatureEncoder, split_name};
use super::resource_features::ResourceFeatures;
use super::states::{Chain, State, States};
use crate::model::error::{Error, Result, damaged};
use crate::model::exchange::text_model::Tool;
use crate::model::exchange::{crfpp, foreign_kind, text_model_tool, wapiti};
use crate::model::features::{Dialect, Template, Vocabulary};
use crate::model::file::{
    self, Division, LEADS_SECTION, Leads, ModelFile, PackedPart, PackedRows, Precision, Version,
    stored_order, undivided,
};
use crate::model::kernels::{LANES, padded};
use crate::model::kind::Kind;
use crate::model::options::{Format, Settings, TagScheme};
use crate::model::params::{Params, RowId, SparseRow, SparseRows};
use crate::model::records::layout::Layout;
use crate::model::resources::Resources;
use crate::model::totals::Totals;

/// Weights below this share of a typical one are left out of the file. The bound is relative
/// because a penalty or a small step can make all weights tiny.
const PRUNE_SHARE: f32 = 0.03;

/// The pruning share for a compact model. The typical weight ignores rows already dropped.
const COMPACT_SHARE: f32 = 0.2;

const SECTIONS: [&str; 3] = ["names", "rows", "scales"];

/// A linear-chain CRF, with everything needed to read and label data.
pub struct Crf {
    pub(crate) settings: Settings,
    pub(crate) layout: Layout,
    pub(crate) template: Option<Template>,
    pub(crate) states: States,
    pub(crate) chain: Arc<Chain>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) params: Params,
    /// Present for a large tag set. The rows of `params` are then its blocks.
    pub(crate) sparse: Option<SparseRows>,
    pub(crate) totals: Totals,
    /// Scores are multiplied by this before they become probabilities.
    pub(crate) inverse_temperature: f32,
    /// Whether training leaves the values of attributes unscaled, as imported weights expect them.
    pub(crate) has_raw_values: bool,
    pub(crate) centres: Centres,
    /// The word vectors and the lexicons. Only a model with a template has any.
    pub(crate) resources: Resources,
    /// The file's section of [`Leads`], which only further training reads.
    pub(crate) stored_leads: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: serde_json::Map<String, serde_json::Value>,
    layout: Layout,
    /// The template's text, even if it is built in. CRFsuite data has none.
    template: Option<String>,
    #[serde(default, skip_serializing_if = "Dialect::is_default")]
    dialect: Dialect,
    labels: Vec<String>,
    states: Vec<State>,
    rows: usize,
    totals: Totals,
    #[serde(rename = "sharpness")]
    inverse_temperature: f32,
    /// Whether the model comes from CRFsuite, so that further training does not scale values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_raw_values: bool,
    /// A value x beyond ±1 of an attribute with the centre c also gives `NAME (centred)`, as x − c.
    #[serde(default, skip_serializing_if = "Centres::is_empty")]
    centres: Centres,
    /// Whether the tag set is large, so that the columns of the rows are those of `parts.rs`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_sparse_rows: bool,
}

/// The scheme by which a model with span states reads its tags. Joint labels mark no spans.
pub(crate) fn state_scheme(settings: &Settings, layout: &Layout) -> Option<TagScheme> {
    (settings.span_states == Some(true) && !layout.has_joint_labels())
        .then(|| layout.tags.unwrap_or(TagScheme::Prefix))
}

impl Crf {
    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if let Some(tool) = text_model_tool(bytes) {
            let model = match tool {
                Tool::Wapiti => wapiti::read(bytes)?,
                Tool::Crfpp => crfpp::read(bytes)?,
            };
            return Self::from_text_model(&model, bytes.len());
        } else if foreign_kind(bytes) == Some(Kind::Crf) {
            return Self::from_crfsuite(bytes);
        }
        let bytes = &*file::expanded(bytes, Kind::Crf)?;
        let (header, [names, rows, scales]) =
            file::unpack::<Header, 3>(bytes, Kind::Crf, SECTIONS)?;
        let Header { settings, layout, totals, inverse_temperature, .. } = header;
        let settings = file::settings(Kind::Crf, &settings)?;
        let resources = Resources::from_sections(|name| file::optional_section(bytes, name))?;
        let valid = layout.is_valid()
            && (resources.flag().is_none() || header.template.is_some())
            && header.template.is_none() == (layout.format == Format::Crfsuite)
            && (1e-3..=1e3).contains(&inverse_temperature)
            && header.centres.values().all(|centre| centre.is_finite())
            && totals.is_valid();
        let states =
            States::restore(state_scheme(&settings, &layout), &header.labels, &header.states);
        let states = states
            .filter(|_| valid)
            .ok_or_else(|| damaged("its settings contradict each other"))?;
        let template = header.template.map(|text| {
            let template = Template::parse_as(header.dialect, &text)?;
            template.check(&layout).map(|()| template)
        });
        let template = template.transpose().map_err(|_| damaged("its template is malformed"))?;
        let count = states.list().len();
        let packed = PackedRows { names, rows, scales };
        let mut sparse = header.has_sparse_rows.then(SparseRows::default);
        let (vocabulary, params) = match &mut sparse {
            Some(sparse) => {
                let (mut blocks, is_column) =
                    (Params::new(LANES), |at| states.parts().has_column(at));
                let write = |row, own: &SparseRow| sparse.write(&mut blocks, row, own);
                (packed.unpack_sparse(header.rows, is_column, write)?, blocks)
            }
            None => packed.unpack(header.rows, count, padded(count))?,
        };
        if (0..vocabulary.len() as RowId)
            .any(|row| split_name(vocabulary.name(row)).1 >= Some(count))
        {
            return Err(damaged("a transition starts from a state that it lacks"));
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
            sparse,
            totals,
            inverse_temperature,
            has_raw_values: header.has_raw_values,
            centres: header.centres,
            resources,
            stored_leads: file::optional_section(bytes, LEADS_SECTION).to_vec(),
        })
    }

    /// The labels, in the order in which training first saw them.
    pub fn labels(&self) -> &[String] {
        self.states.labels()
    }

    /// How the labels mark spans, if they do.
    pub(crate) fn tag_scheme(&self) -> Option<TagScheme> {
        match self.layout.tags {
            _ if self.layout.has_joint_labels() => None,
            None => TagScheme::detect(self.labels()),
            Some(TagScheme::Bare) => Some(TagScheme::Bare),
            Some(scheme) => scheme.fits(self.labels()).then_some(scheme),
        }
    }

    pub(crate) fn encoder(&self) -> FeatureEncoder {
        let mut encoder = FeatureEncoder::new(self.template.as_ref(), self.scales_values());
        if self.resources.flag().is_some() {
            encoder.resources =
                Some(ResourceFeatures::new(&self.resources, self.layout.inputs()[0]));
        }
        encoder
    }

    /// How the model reads data.
    pub(crate) fn description(&self) -> String {
        self.resources.describe(self.layout.to_string())
    }

    /// Whether training brings the values of attributes to one scale.
    pub(crate) fn scales_values(&self) -> bool {
        !self.settings.is_plain() && !self.has_raw_values
    }

    pub(crate) fn to_file(&self) -> Result<ModelFile> {
        self.to_file_with(&[], &undivided)
    }

    /// The model file, with the leads of its one table if there are any.
    pub(crate) fn to_file_with(&self, leads: &[Leads], divide: Division) -> Result<ModelFile> {
        if self.settings.optimizer.is_batch() {
            return self.pack(Precision::Full, 0.0, &[], divide);
        }
        self.pack(Precision::Usual, self.prune_share(), leads, divide)
    }

    /// The share of a typical weight below which a model file leaves weights out. Where values are
    /// not scaled, a small weight may matter.
    pub(crate) fn prune_share(&self) -> f32 {
        if self.settings.is_paper() || self.has_raw_values { 0.0 } else { PRUNE_SHARE }
    }

    /// A model of Wapiti or CRF++ keeps every digit, since this is how it is converted to our format.
    pub(crate) fn to_compact(&self) -> Result<ModelFile> {
        if self.layout.is_ragged && self.totals.examples == 0 {
            return self.pack(Precision::Full, 0.0, &[], &undivided);
        }
        self.pack(Precision::Compact, COMPACT_SHARE, &[], &undivided)
    }

    /// Writes the model file, without the weights below `share` of a typical one.
    fn pack(
        &self,
        precision: Precision,
        share: f32,
        leads: &[Leads],
        divide: Division,
    ) -> Result<ModelFile> {
        let floor = share * self.params.typical_weight();
        let every_row = self.settings.is_paper() && precision != Precision::Compact;
        // A resumed run could not find a scale below 1 again.
        let is_scaled_up = |row| self.vocabulary.scale(row) < 1.0;
        let keep = |row| every_row || is_scaled_up(row);
        let (vocabulary, params, digits) = (&self.vocabulary, &self.params, (precision, floor));
        let parts = divide(&stored_order(vocabulary, precision), &|rows| match &self.sparse {
            Some(sparse) => PackedPart::of_sparse((vocabulary, sparse, params), rows, digits, keep),
            None => PackedPart::of_dense((vocabulary, params), rows, digits, keep),
        });
        let PackedPart { packed, kept, weights } =
            PackedPart::join(vocabulary, parts).ok_or_else(Error::diverged)?;
        let weights = if self.sparse.is_some() {
            weights
        } else {
            (kept.len() * self.states.list().len()) as u64
        };
        let leads = if self.sparse.is_some() { &[] } else { leads };
        let (rows, mut packed_leads) = (kept.len(), Vec::new());
        if let Some(leads) = leads.first() {
            leads.pack(&self.params, kept.iter().copied(), Some(floor), &mut packed_leads);
        }
        let is_rescaled = !self.centres.is_empty() || kept.iter().copied().any(is_scaled_up);
        let dialect = self.template.as_ref().map(|own| own.dialect).unwrap_or_default();
        let is_third = is_rescaled
            || self.sparse.is_some()
            || !dialect.is_default()
            || self.layout.needs_third_version()
            || self.resources.flag().is_some();
        let version = if is_third { Version::Third } else { precision.version() };
        let header = Header {
            settings: self.settings.stored(Kind::Crf),
            layout: self.layout.clone(),
            template: self.template.as_ref().map(|template| template.text().to_owned()),
            dialect,
            labels: self.labels().to_vec(),
            states: self.states.list().to_vec(),
            rows,
            totals: self.totals,
            inverse_temperature: self.inverse_temperature,
            has_raw_values: self.has_raw_values,
            centres: self.centres.clone(),
            has_sparse_rows: self.sparse.is_some(),
        };
        let sections = [packed.names, packed.rows, packed.scales];
        let mut sections: Vec<_> =
            SECTIONS.into_iter().zip(sections.iter().map(Vec::as_slice)).collect();
        sections.extend((!leads.is_empty()).then_some((LEADS_SECTION, &packed_leads[..])));
        let bytes = self.resources.with_sections(|more| {
            file::pack_as(version, Kind::Crf, &header, &[sections, more].concat())
        });
        Ok(ModelFile::new(bytes, weights))
    }
}
