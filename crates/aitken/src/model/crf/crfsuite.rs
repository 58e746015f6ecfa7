//! Imports and exports CRFsuite models.

use std::sync::Arc;

use super::encoder::{plain_edge_name, split_name};
use super::model::Crf;
use super::states::{MAX_STATES, State, States};
use crate::model::error::{Error, Result, damaged, quoted};
use crate::model::exchange::ExportFormat;
use crate::model::exchange::crfsuite::{Contents, Weight};
use crate::model::features::Vocabulary;
use crate::model::file::ModelFile;
use crate::model::kernels::padded;
use crate::model::kind::Kind;
use crate::model::options::Options;
use crate::model::params::{Params, RowId};
use crate::model::records::layout::Layout;
use crate::model::totals::Totals;

/// An imported model keeps its tool's objective, and takes values and text as they are.
/// It has no update counts to show which weights have converged, so all steps start small.
const SETTINGS: [(&str, &str); 4] =
    [("margin", "0"), ("span-states", "off"), ("normalize", "off"), ("eta0", "0.02")];

impl Crf {
    pub(crate) fn from_crfsuite(bytes: &[u8]) -> Result<Self> {
        let Contents { labels, attributes, states: weights, transitions } = Contents::read(bytes)?;
        let count = labels.len();
        if !(1..=MAX_STATES).contains(&count) {
            return Err(Error::data(format!("this CRFsuite model has {count} labels"))
                .remedy(format!("train it on data with 1 to {MAX_STATES} labels")));
        }
        if let Some(name) = attributes.iter().find(|name| split_name(name).1.is_some()) {
            let name = quoted(&String::from_utf8_lossy(name));
            return Err(Error::data(format!("the attribute {name} of this model is not UTF-8"))
                .remedy("convert the data to UTF-8, and train again"));
        }
        let edges: Vec<_> = (0..count).map(plain_edge_name).collect();
        let names: Vec<_> = edges.iter().map(Vec::as_slice).chain(attributes).collect();
        let vocabulary = Vocabulary::from_names(&names)
            .ok_or_else(|| damaged("this CRFsuite file has a name twice"))?;
        let mut params = Params::new(padded(count));
        for (first, weights) in [(0, transitions), (count, weights)] {
            for Weight { source, label, value } in weights {
                let slot = params.claim((first + source) as RowId);
                params.row_mut(slot).weights[label] += value as f32;
            }
        }
        Self::imported(&labels, vocabulary, params)
    }

    /// A model of attributes with another tool's weights, which have one state for each label.
    pub(super) fn imported(
        labels: &[&str],
        vocabulary: Vocabulary,
        params: Params,
    ) -> Result<Self> {
        let labels: Vec<String> = labels.iter().map(|&label| label.to_owned()).collect();
        let plain = |label| State { label, joins_left: false, joins_right: false };
        let states: Vec<_> = (0..labels.len() as u16).map(plain).collect();
        let states = States::restore(None, &labels, &states)
            .ok_or_else(|| damaged("it has a name twice among its labels"))?;
        let mut options = Options::default();
        SETTINGS.iter().try_for_each(|(name, value)| options.set(name, value).map(drop))?;
        Ok(Self {
            settings: options.resolve(Kind::Crf, None)?,
            layout: Layout::attributes(),
            template: None,
            chain: Arc::new(states.chain()),
            states,
            vocabulary,
            params,
            sparse: None,
            totals: Totals::default(),
            inverse_temperature: 1.0,
            has_raw_values: true,
            centres: Default::default(),
            resources: Default::default(),
            stored_leads: Vec::new(),
        })
    }

    /// Exports the model, folding the value scales and the inverse temperature into the weights.
    pub(crate) fn to_crfsuite(&self) -> Result<ModelFile> {
        let refuse = |what, remedy| Err(ExportFormat::Crfsuite.cannot_hold(what).remedy(remedy));
        if self.template.is_some() {
            return refuse(
                "a template, by which this model makes its features from columns",
                "train on attributes, in CRFsuite's data format or as feature dicts",
            );
        } else if self.settings.span_states == Some(true) {
            return refuse("several states for one label", "train with --span-states off");
        } else if !self.centres.is_empty() {
            return refuse("an attribute that is centred", "train with --centre off");
        }
        let labels = self.labels().iter().map(String::as_str).collect();
        let mut contents = Contents { labels, ..Contents::default() };
        self.for_each_row(|row, _, weights| {
            let (name, from) = split_name(self.vocabulary.name(row));
            let (list, source) = match from {
                Some(from) => (&mut contents.transitions, from),
                None => (&mut contents.states, contents.attributes.len()),
            };
            let factor =
                f64::from(self.inverse_temperature) / f64::from(self.vocabulary.scale(row));
            let weights = weights.iter().enumerate();
            let before = list.len();
            list.extend(weights.filter(|pair| *pair.1 != 0.0).map(|(label, &weight)| Weight {
                source,
                label,
                value: factor * f64::from(weight),
            }));
            if from.is_none() && list.len() > before {
                contents.attributes.push(name);
            }
        });
        contents.transitions.sort_by_key(|weight| weight.source);
        let weights = (contents.states.len() + contents.transitions.len()) as u64;
        Ok(ModelFile::new(contents.write()?, weights))
    }
}
