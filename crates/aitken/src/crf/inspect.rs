//! What a model has learned, by name.

use serde::Serialize;

use super::encoder::split_name;
use super::model::{Crf, KIND};
use crate::params::RowId;

/// A readable account of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The kind of model: `crf`.
    pub kind: &'static str,
    /// The labels, in the order that training met them.
    pub labels: Vec<String>,
    /// The number of weights, zeros included.
    pub weights: u64,
    /// Examples that it has learned from.
    pub examples: u64,
    /// The training options, by name.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// How it reads data, in words.
    pub input: String,
    /// Its feature template, unless its data comes as attributes.
    pub template: Option<String>,
    /// The weights of steps between labels that hold at every token, strongest first.
    pub transitions: Vec<Transition>,
    /// Each label's strongest features, in the order of the labels.
    pub features: Vec<FeatureWeight>,
}

/// The weight of one label following another. Where a label has several states, it is the largest
/// among the steps that can be taken.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Transition {
    /// The label of a token.
    pub from: String,
    /// The label of the next token.
    pub to: String,
    /// What the step adds to a path's score.
    pub weight: f32,
}

/// The weight of a feature for a label: the largest among the label's states.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FeatureWeight {
    /// The label that it speaks for.
    pub label: String,
    /// The attribute, as the template or the data spells it.
    pub name: String,
    /// For an attribute of a `B` line with macros, the label before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// What a value of 1 adds to the score.
    pub weight: f32,
}

impl Crf {
    /// Describes the model, with the `top` strongest features of each label.
    pub fn inspect(&self, top: usize) -> Inspection {
        let settings = match serde_json::to_value(&self.settings) {
            Ok(serde_json::Value::Object(settings)) => settings,
            _ => serde_json::Map::new(),
        };
        let (transitions, features) = self.strongest(top);
        Inspection {
            kind: KIND,
            labels: self.labels().to_vec(),
            weights: (self.vocabulary.len() * self.chain.states) as u64,
            examples: self.totals.examples,
            settings,
            input: self.layout.to_string(),
            template: self.template.as_ref().map(|template| template.text().to_owned()),
            transitions,
            features,
        }
    }

    fn label_of(&self, state: usize) -> usize {
        usize::from(self.chain.labels[state])
    }

    /// For each label, the largest of its states' weights. From a state, only legal steps count.
    fn by_label(&self, weights: &[f32], from: Option<usize>, out: &mut [f32]) {
        for (to, &weight) in weights[..self.chain.states].iter().enumerate() {
            if from.is_none_or(|from| self.chain.steps[from][to] == 0.0) {
                out[self.label_of(to)] = weight.max(out[self.label_of(to)]);
            }
        }
    }

    fn strongest(&self, top: usize) -> (Vec<Transition>, Vec<FeatureWeight>) {
        let (labels, states) = (self.labels(), self.chain.states);
        let encoder = self.encoder();
        let mut steps = vec![0.0; states * states];
        // A row is ranked by its effect at its largest value, not by its weight for a value of 1.
        let mut best: Vec<Vec<(f32, RowId)>> = vec![Vec::new(); labels.len()];
        let mut weights = vec![0.0; labels.len()];
        for row in 0..self.vocabulary.len() as RowId {
            let (attribute, from) = split_name(self.vocabulary.name(row));
            if let Some(from) = from
                .filter(|_| encoder.fixed_names().iter().any(|name| name.as_bytes() == attribute))
            {
                steps[from * states..][..states]
                    .iter_mut()
                    .zip(self.params.row(row))
                    .for_each(|(sum, w)| *sum += w);
                continue;
            }
            weights.fill(0.0);
            self.by_label(self.params.row(row), from, &mut weights);
            for (list, &weight) in best.iter_mut().zip(&weights).filter(|pair| *pair.1 > 0.0) {
                list.push((weight, row));
                if list.len() > top.saturating_mul(2).max(256) {
                    keep_top(list, top);
                }
            }
        }
        let mut features = Vec::new();
        for (label, mut list) in labels.iter().zip(best) {
            keep_top(&mut list, top);
            features.extend(list.into_iter().map(|(weight, row)| {
                let (name, from) = split_name(self.vocabulary.name(row));
                FeatureWeight {
                    label: label.clone(),
                    name: String::from_utf8_lossy(name).into_owned(),
                    after: from.map(|from| labels[self.label_of(from)].clone()),
                    weight: weight / self.vocabulary.scale(row),
                }
            }));
        }
        (self.transitions(&steps), features)
    }

    fn transitions(&self, steps: &[f32]) -> Vec<Transition> {
        let labels = self.labels();
        let mut table = vec![vec![f32::NEG_INFINITY; labels.len()]; labels.len()];
        for (from, weights) in steps.chunks(self.chain.states).enumerate() {
            self.by_label(weights, Some(from), &mut table[self.label_of(from)]);
        }
        let mut transitions = Vec::new();
        for (from, weights) in labels.iter().zip(table) {
            let learned = labels.iter().zip(weights).filter(|(_, weight)| weight.is_normal());
            transitions.extend(learned.map(|(to, weight)| Transition {
                from: from.clone(),
                to: to.clone(),
                weight,
            }));
        }
        transitions.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        transitions
    }
}

fn keep_top(list: &mut Vec<(f32, RowId)>, top: usize) {
    list.sort_by(|a, b| b.0.total_cmp(&a.0));
    list.truncate(top);
}
