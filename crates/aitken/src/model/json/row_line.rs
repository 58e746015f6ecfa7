//! The answer for a row or an image. As JSON, it is the line that `predict --json` prints.

use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::{Map, Value};

use crate::model::classes::argmax;
use crate::model::decision::{Rule, pick_set};
use crate::model::explanation::Explanation;
use crate::model::linear::targets::Origin;
use crate::model::view::View;

/// Probabilities by label, as a JSON object.
pub(crate) struct Distribution<'a>(pub &'a [String], pub &'a [f32]);

impl Serialize for Distribution<'_> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(Some(self.0.len()))?;
        self.0.iter().zip(self.1).try_for_each(|(label, p)| map.serialize_entry(label, p))?;
        map.end()
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub(crate) enum Label<'a> {
    Class(&'a str),
    Number(f64),
}

#[derive(Serialize)]
pub(crate) struct Ranked<'a> {
    pub label: &'a str,
    pub probability: f32,
}

/// All that is said of one example.
#[derive(Serialize)]
pub(crate) struct Line<'a> {
    pub label: Label<'a>,
    /// For a model of sets: the predicted labels, and their probabilities, which only text shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<&'a str>>,
    #[serde(skip)]
    pub set_probabilities: Option<Vec<f32>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub tag: &'a str,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub kept: Map<String, Value>,
    /// The probability of the predicted class, which only text shows.
    #[serde(skip)]
    pub own_probability: Option<f32>,
    /// The probability of the class that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Distribution<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub top: Vec<Ranked<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

/// Turns scores into lines.
pub(crate) struct LineMaker<'a> {
    pub view: View<'a>,
    pub rule: Rule,
    /// For a model of sets, the probability from which a label is predicted.
    pub label_threshold: Option<f32>,
    /// The class that `--class` names.
    pub class: Option<usize>,
    /// The number of classes to rank.
    pub top: usize,
    /// Whether a line has the probability of every class.
    pub shows_all: bool,
}

impl<'a> LineMaker<'a> {
    /// A maker that decides as the model itself does. A regressor's lines have no probabilities.
    pub fn new(view: View<'a>, probabilities: bool) -> Self {
        Self {
            view,
            rule: view.model.rule(),
            label_threshold: view.model.label_threshold(),
            class: None,
            top: 0,
            shows_all: probabilities && view.model.origin().is_none(),
        }
    }

    /// Whether the best score gives all of the answer, which with many classes saves most of the time.
    fn needs_only_scores(&self) -> bool {
        let is_asked = self.shows_all || self.top > 0 || self.class.is_some();
        !is_asked && self.label_threshold.is_none() && matches!(self.rule, Rule::Likeliest)
    }

    fn ranked(&self, probabilities: &[f32]) -> Vec<Ranked<'a>> {
        if self.top == 0 {
            return Vec::new();
        }
        let pairs = self.view.labels().iter().zip(probabilities);
        let mut all: Vec<_> =
            pairs.map(|(label, &probability)| Ranked { label, probability }).collect();
        all.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        all.truncate(self.top);
        all
    }

    /// The line for an example with these scores, and the class that was named or else predicted.
    /// `probabilities` is overwritten.
    pub fn line<'l>(
        &'l self,
        scores: &mut [f32],
        probabilities: &'l mut Vec<f32>,
    ) -> (Line<'l>, usize) {
        let labels = self.view.labels();
        probabilities.clear();
        let (label, predicted) = match self.view.model.origin() {
            Some(origin) => (Label::Number(rounded(origin, scores[0])), 0),
            None if self.needs_only_scores() => {
                let predicted = argmax(scores);
                (Label::Class(&labels[predicted]), predicted)
            }
            None => {
                self.view.probabilities(scores, probabilities);
                let predicted = self.rule.pick(probabilities);
                (Label::Class(&labels[predicted]), predicted)
            }
        };
        let set = self.label_threshold.map(|own| pick_set(probabilities, own));
        let line = Line {
            label,
            labels: set.as_ref().map(|set| set.iter().map(|&at| &*labels[at]).collect()),
            set_probabilities: set.map(|set| set.iter().map(|&at| probabilities[at]).collect()),
            tag: "",
            kept: Map::new(),
            own_probability: probabilities.get(predicted).copied(),
            probability: self.class.map(|class| probabilities[class]),
            probabilities: self.shows_all.then_some(Distribution(labels, probabilities)),
            top: self.ranked(probabilities),
            explanation: None,
        };
        (line, self.class.unwrap_or(predicted))
    }
}

/// A regressor's prediction, rounded to the precision of its weights.
pub(crate) fn rounded(origin: Origin, score: f32) -> f64 {
    let value = origin.value(score);
    let digits = match origin {
        Origin::Plain(_) => 6.0 + (value.abs() / f64::from(score.abs())).log10().max(0.0),
        Origin::Logarithm(_) => 6.0,
    };
    format!("{value:.*e}", digits.min(16.0) as usize).parse().unwrap_or(value)
}
