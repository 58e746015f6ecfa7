//! The cut-off that `--threshold` gives a linear model.

use super::model::Linear;
use super::score_histogram::{Prediction, ScoreHistogram};
use crate::model::cut_off::CutOff;
use crate::model::decision::{list_classes, usual_positive_class};
use crate::model::error::{Error, Result, quoted};
use crate::model::options::Threshold;
use crate::model::shards::Shards;

impl Linear {
    /// The class that a cut-off applies to: the one that the user has named, or the usual one of two.
    pub(crate) fn positive_class(&self) -> Option<usize> {
        match &self.settings.positive_class {
            _ if self.schema.multi_label => None,
            Some(name) => self.targets.classes.find_for_scoring(name).map(|class| class as usize),
            None => usual_positive_class(self.labels(), &self.targets.counts),
        }
    }

    /// The positive class, if `--threshold` asks for a cut-off.
    pub(crate) fn cut_off_class(&self) -> Option<usize> {
        if self.settings.threshold.is_off() { None } else { self.positive_class() }
    }

    /// The class whose honest predictions training must count, if any. Of two classes either will do.
    #[inline]
    pub(crate) fn watched_class(&self) -> Option<usize> {
        match self.labels().len() {
            _ if !self.settings.threshold.is_chosen() => None,
            0 | 1 => None,
            _ if self.schema.multi_label => None,
            2 if self.settings.positive_class.is_none() => Some(0),
            _ => self.positive_class(),
        }
    }

    /// Counts an honest prediction toward the cut-off, if one is to be chosen. `outputs` has a score
    /// for each output, `target` is the row's class, and `weight` leaves out the class's weight.
    #[inline]
    pub(crate) fn count_for_cut_off(&mut self, outputs: &[f32], target: f32, weight: f32) {
        let Some(class) = self.watched_class() else { return };
        let mut scores = outputs.to_vec();
        scores.resize(self.labels().len(), 0.0);
        let (target, rows_taken) = (target as usize, self.totals.steps);
        let prediction = Prediction { scores: &scores, target, weight, rows_taken };
        self.tracked.count(class, prediction, self.settings.drift, &mut Vec::new());
    }

    /// Brings the cut-off up to date with the settings and the counted predictions.
    pub(crate) fn update_cut_off(&mut self) {
        self.cut_off = self.choose_cut_off();
    }

    fn choose_cut_off(&self) -> Option<CutOff> {
        let (goal, labels) = (self.settings.threshold, self.labels());
        let class = self.cut_off_class().filter(|_| labels.len() > 1)?;
        let (probability, point) = match goal {
            Threshold::Given(probability) => (probability as f32, None),
            _ => {
                let point = self.tracked.honest_scores.choose(goal, class, labels.len())?;
                (point.probability, Some(point))
            }
        };
        let (precision, recall) = point.map(|own| (own.precision, own.recall)).unzip();
        Some(CutOff { label: labels[class].clone(), probability, precision, recall })
    }

    /// Gives a merged model the counts of its parts, and chooses its cut-off from them. Each part
    /// comes with the merged number of each of its classes.
    pub(crate) fn merge_cut_offs(&mut self, parts: &Shards<(&Self, &[usize])>) -> Result<()> {
        let members = parts.members[usize::from(parts.has_base)..].to_vec();
        Shards { members, has_base: false }.require("--threshold or --positive-class", |part| {
            (part.0.settings.threshold, &part.0.settings.positive_class)
        })?;
        let histograms =
            parts.map(|(model, numbers)| Some((&model.tracked.honest_scores, *numbers)));
        let merged = |class| ScoreHistogram::merged(&histograms, class, self.labels().len());
        self.tracked.honest_scores = self.watched_class().map(merged).unwrap_or_default();
        self.update_cut_off();
        Ok(())
    }

    /// Refuses a `--threshold` that this training could not honour.
    pub(crate) fn check_threshold(&self) -> Result<()> {
        let (goal, method) = (self.settings.threshold, self.settings.optimizer);
        if !goal.is_off() && self.targets.origin.is_some() {
            return Err(Error::usage("--threshold does not apply to regression")
                .remedy("leave it out, or give --task classification"));
        } else if self.schema.multi_label && self.settings.positive_class.is_some() {
            return Err(Error::usage("--positive-class does not apply to sets of labels")
                .remedy("leave it out, and --threshold applies to every label"));
        } else if goal.is_chosen() && method.is_batch() {
            let cause = format!(
                "--threshold {goal} needs predictions for rows that have not been learned yet, \
                 and --optimizer {method} makes none"
            );
            return Err(Error::usage(cause).remedy("give a probability, or leave --optimizer out"));
        }
        Ok(())
    }

    /// Warns if the finished model lacks the cut-off that was asked for.
    pub(crate) fn cut_off_warning(&self) -> Option<String> {
        let (goal, labels) = (self.settings.threshold, self.labels());
        if let Some(CutOff { label, precision, recall, .. }) = &self.cut_off {
            let (Threshold::Precision(wanted), precision) = (goal, (*precision)?) else {
                return None;
            };
            return (precision < wanted).then_some(format!(
                "no cut-off reaches --threshold {goal} for {}, so the most precise one is stored, \
                 with a precision of {precision:.3} and a recall of {:.3}: ask for less, or \
                 train on more rows or better columns",
                quoted(label),
                (*recall)?
            ));
        } else if goal.is_off() || self.schema.multi_label {
            return None;
        }
        let cause = match self.positive_class() {
            _ if labels.len() < 2 => "there is only one class".to_owned(),
            Some(class) => format!("too few rows have the class {}", quoted(&labels[class])),
            None => return self.positive_class_warning(),
        };
        Some(no_cut_off(&cause))
    }

    /// Warns if `--threshold` has no class to apply to. Unlike a lack of rows, that is worth saying
    /// while training goes on.
    pub(crate) fn positive_class_warning(&self) -> Option<String> {
        let labels = self.labels();
        if self.settings.threshold.is_off() || labels.len() < 2 || self.positive_class().is_some() {
            return None;
        }
        Some(no_cut_off(&match &self.settings.positive_class {
            Some(name) => format!(
                "--positive-class names {}, and the classes are {}",
                quoted(name),
                list_classes(labels)
            ),
            None => format!("there are {} classes: name one with --positive-class", labels.len()),
        }))
    }
}

fn no_cut_off(cause: &str) -> String {
    format!("--threshold has stored no cut-off, since {cause}")
}
