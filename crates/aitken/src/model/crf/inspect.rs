//! A CRF's transitions and strongest features.

use super::encoder::split_name;
use super::model::Crf;
use crate::model::inspection::{FeatureWeight, Inspection, Transition, keep_top};
use crate::model::kind::Kind;
use crate::model::params::RowId;

impl Crf {
    /// Describes the model, with the `top` strongest features of each label.
    pub fn inspect(&self, top: usize) -> Inspection {
        let (transitions, features) = self.strongest(top);
        Inspection {
            kind: Kind::Crf,
            labels: self.labels().to_vec(),
            weights: self.weight_count(),
            examples: self.totals.examples,
            settings: self.settings.stored(Kind::Crf),
            input: self.description(),
            columns: Vec::new(),
            template: self.template.as_ref().map(|template| template.text().to_owned()),
            cut_off: None,
            equation: None,
            transitions,
            features,
        }
    }

    fn label_of(&self, state: usize) -> usize {
        usize::from(self.chain.labels[state])
    }

    /// For each label, the largest of its states' weights. With `from`, only legal steps count.
    fn by_label(&self, weights: &[f32], from: Option<usize>, out: &mut [f32]) {
        for (to, &weight) in weights[..self.chain.states].iter().enumerate() {
            if from.is_none_or(|from| self.chain.steps(from)[to] == 0.0) {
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
        self.for_each_row(|row, _, own| {
            let (attribute, from) = split_name(self.vocabulary.name(row));
            if let Some(from) = from
                .filter(|_| encoder.fixed_names().iter().any(|name| name.as_bytes() == attribute))
            {
                steps[from * states..][..states].iter_mut().zip(own).for_each(|(sum, w)| *sum += w);
                return;
            }
            weights.fill(0.0);
            self.by_label(own, from, &mut weights);
            for (list, &weight) in best.iter_mut().zip(&weights).filter(|pair| *pair.1 > 0.0) {
                list.push((weight, row));
                if list.len() > top.saturating_mul(2).max(256) {
                    keep_top(list, top);
                }
            }
        });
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
