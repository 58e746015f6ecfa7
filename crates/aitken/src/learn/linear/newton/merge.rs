//! Merges models by adding their summaries, which gives what one run on all their rows would.

use super::hessian::Hessian;
use super::limits::Limits;
use super::publish::Fit;
use super::secant::Secant;
use super::summary::{IN_TAIL, Summary};
use super::update::{MAX_ROUNDS, Update};
use crate::model::error::{Error, Result};
use crate::model::kernels::double::{add_scaled, dot};
use crate::model::linear::model::Linear;
use crate::model::options::Stop;
use crate::model::records::crosses::is_cross;
use crate::model::shards::Shards;

/// How a model's classes and features are numbered in the merged model.
pub(crate) struct Alignment<'a> {
    pub model: &'a Linear,
    pub summary: &'a [u8],
    pub classes: &'a [usize],
    /// The merged number of each feature. The dense ones come first, and then the sparse rows.
    pub features: Vec<u32>,
}

/// A model's summary, with the merged model's classes, features and origins.
fn aligned(merged: &Linear, own: &Alignment, has_base: bool, limits: Limits) -> Result<Summary> {
    let mut summary = Summary::of_model(own.model, own.summary)?;
    let (width, classes) = (merged.schema.width(), merged.labels().len());
    summary.renumber_features(&own.features, width + merged.names.vocabulary.len(), width + 1);
    let (mut origins, mut has_missing) = (vec![0.0; width], vec![0; width]);
    for (at, &origin) in own.model.schema.origins.iter().enumerate() {
        let number = own.features[at] as usize;
        (origins[number], has_missing[number]) = (origin, summary.has_missing[at]);
    }
    summary.has_missing = has_missing;
    for (at, (own, merged_origin)) in origins.iter().zip(&merged.schema.origins).enumerate() {
        summary.shift(at, own - merged_origin, &indicators_of_missing(merged, &summary, at));
    }
    if classes > 0 {
        // A model of one class has set it against some other.
        let other = (own.classes.len() == 1).then(|| (own.classes[0] + 1) % classes.max(2));
        let known = Vec::from_iter(own.classes.iter().copied().chain(other));
        summary.renumber_classes(&known, classes, limits);
        let old = std::mem::replace(&mut summary.class_totals, vec![0.0; classes]);
        own.classes.iter().zip(old).for_each(|(&class, total)| summary.class_totals[class] = total);
        // What a base lacked is in the summaries of the models that went on to see it.
        let rival = summary.commonest_class(own.classes.iter().copied());
        let absent = (0..classes).filter(|class| !has_base && !known.contains(class));
        absent.for_each(|class| summary.introduce(class, rival));
    } else if let Some((own, merged)) = own.model.targets.origin.zip(merged.targets.origin) {
        summary.weights[width] += own - merged;
        summary.sums.label_squares += summary.sums.weight * (own - merged).powi(2);
    }
    Ok(summary)
}

/// The sparse features of the rows in which a dense one is missing, all named `column=…`.
fn indicators_of_missing(merged: &Linear, summary: &Summary, at: usize) -> Vec<usize> {
    let (names, prefix) = (&merged.names.vocabulary, merged.schema.dense_name(at) + "=");
    let rows = 0..if summary.has_missing[at] == 0 { 0 } else { names.len() };
    // A code, named `column==…`, and a cross come with values that are present.
    let is_indicator = |name: &[u8]| {
        name.strip_prefix(prefix.as_bytes()).is_some_and(|rest| !rest.starts_with(b"="))
            && !is_cross(&merged.schema, name)
    };
    let own = rows.filter(|&row| is_indicator(names.name(row as u32)));
    own.map(|row| merged.schema.width() + row).collect()
}

impl Summary {
    /// Rewrites the summary for values of a dense feature that are higher by `shift`, except in
    /// the rows that have one of the `missing` features. All scores stay the same.
    fn shift(&mut self, feature: usize, shift: f64, missing: &[usize]) {
        if shift == 0.0 {
            return;
        }
        let intercept = self.dense() - 1;
        let absent: f64 = missing.iter().map(|&other| self.moments.sums[other]).sum();
        let (weight, sum) = (self.sums.weight - absent, self.moments.sums[feature]);
        self.moments.squares[feature] += shift * (2.0 * sum + shift * weight);
        self.moments.sums[feature] += shift * weight;
        self.moments.presences[feature] = weight;
        let others = missing.iter().map(|&other| (other, -shift));
        for (other, factor) in [(intercept, shift)].into_iter().chain(others) {
            for (own, of_other) in self.span(feature as u32).zip(self.span(other as u32)) {
                self.weights[of_other] -= factor * self.weights[own];
                if let Some(&set_aside) = self.set_aside.get(own) {
                    self.set_aside[of_other] -= factor * set_aside;
                }
                self.gradient[own] += factor * self.gradient[of_other];
            }
            if self.places[other] != IN_TAIL {
                self.curvature.shear(feature, factor, self.places[other] as usize);
            }
        }
    }

    /// Adds a multiple of another summary's sums and curvature. The head must be the same.
    fn add(&mut self, factors: Factors, other: &Self) {
        self.curvature.add(factors.head, &other.curvature);
        for feature in 0..self.features() as u32 {
            let span = self.span(feature);
            let factor = factors.of(self, feature);
            add_scaled(&mut self.diagonal[span.clone()], factor, &other.diagonal[span]);
        }
        let mut moments = other.moments.clone();
        for (own, other) in self.moments.all_mut().into_iter().zip(moments.all_mut()) {
            add_scaled(own, factors.rest, other);
        }
        add_scaled(&mut self.class_totals, factors.rest, &other.class_totals);
        self.sums.rows += factors.rest * other.sums.rows;
        self.sums.weight += factors.rest * other.sums.weight;
        self.sums.label_squares += factors.rest * other.sums.label_squares;
        self.has_missing.iter_mut().zip(&other.has_missing).for_each(|(own, other)| *own |= other);
    }

    /// Adds a multiple of another summary's loss and gradient, taken at this one's weights.
    fn add_gradient(&mut self, factors: Factors, other: &Self) {
        let mut shift = self.weights.clone();
        add_scaled(&mut shift, -1.0, &other.weights);
        let mut rise: Vec<f64> = shift.iter().zip(&other.diagonal).map(|(a, b)| a * b).collect();
        let (head_shift, mut head_rise) =
            (self.gather(&shift, &self.head), self.gather(&rise, &self.head));
        Hessian::new(&other.curvature, self.outputs).multiply(&head_shift, &mut head_rise);
        for (&feature, values) in self.head.iter().zip(head_rise.chunks(self.outputs)) {
            rise[self.span(feature)].copy_from_slice(values);
        }
        let loss = other.sums.loss + dot(&shift, &other.gradient) + dot(&shift, &rise) / 2.0;
        self.sums.loss += factors.rest * loss;
        add_scaled(&mut rise, 1.0, &other.gradient);
        for feature in 0..self.features() as u32 {
            let (span, factor) = (self.span(feature), factors.of(self, feature));
            add_scaled(&mut self.gradient[span.clone()], factor, &rise[span]);
        }
    }
}

/// How much a summary counts in the sum: in the head, where it may have faded, and elsewhere.
#[derive(Clone, Copy)]
struct Factors {
    head: f64,
    rest: f64,
}

impl Factors {
    const WHOLE: Self = Self { head: 1.0, rest: 1.0 };

    fn of(self, summary: &Summary, feature: u32) -> f64 {
        if summary.places[feature as usize] == IN_TAIL { self.rest } else { self.head }
    }
}

/// Leaves each model's summary with only the rows that it has learned since the base.
fn take_base_away(summaries: &mut [Summary]) {
    let [base, others @ ..] = summaries else { return };
    for own in others {
        let factors = Factors { head: -(own.log_kept - base.log_kept).exp().min(1.0), rest: -1.0 };
        own.add_gradient(factors, base);
        own.add(factors, base);
    }
}

/// Gives all summaries one head, of the features that are commonest in any.
fn agree_on_head(summaries: &mut [Summary], limits: Limits) {
    let layout = summaries.iter().map(|own| own.curvature.layout).max().unwrap_or_default();
    summaries.iter_mut().for_each(|own| own.curvature.shrink_to(layout));
    let (first, dense) = (&summaries[0], summaries[0].dense());
    let most = limits.merged_head(dense, first.outputs, layout);
    let mut head: Vec<u32> = summaries.iter().flat_map(|own| &own.head).copied().collect();
    head.sort_unstable();
    head.dedup();
    let presence = |&feature: &u32| -> f64 {
        summaries.iter().map(|own| own.moments.presences[feature as usize]).sum()
    };
    head[dense..].sort_by(|a, b| presence(b).total_cmp(&presence(a)));
    head.truncate(most);
    summaries.iter_mut().for_each(|own| own.set_head(head.clone(), dense));
}

/// Gives the merged model, whose names and labels are complete, its weights and its summary.
/// `tree_shares` has each model's share in the merged trees.
pub(crate) fn merge_summaries(
    merged: &mut Linear,
    shards: &Shards<Alignment>,
    tree_shares: &[f64],
) -> Result<()> {
    let limits = Limits::of(&merged.settings);
    let all = shards.members.iter().map(|own| aligned(merged, own, shards.has_base, limits));
    let mut summaries = all.collect::<Result<Vec<_>>>()?;
    agree_on_head(&mut summaries, limits);
    // The merged model has the last one's share of flipped labels, and so the scores of that one.
    let sharpness = summaries[summaries.len() - 1].log_sharpness;
    summaries.iter_mut().for_each(|own| own.sharpen((sharpness - own.log_sharpness).exp()));
    if merged.labels().len() > 2 {
        merged.tracked.calibration.noise = 0.0;
    }
    if shards.has_base {
        take_base_away(&mut summaries);
    }
    let is_logistic = merged.tracked.calibration.noise == 0.0;
    let counts = |own: &Summary| if is_logistic { own.class_totals.clone() } else { Vec::new() };
    let mut secants: Vec<_> = summaries.iter().map(|own| Secant::new(counts(own))).collect();
    let mut fit = solved_sum(merged, &summaries)?;
    for _ in 0..MAX_ROUNDS {
        let weights = fit.summary.gather(&fit.summary.weights, &fit.summary.head);
        let each = secants.iter_mut().zip(&mut summaries);
        if each.map(|(secant, own)| secant.stiffen(own, &weights)).filter(|&is| is).count() == 0 {
            break;
        }
        fit = solved_sum(merged, &summaries)?;
    }
    fit.summary.set_aside.clear();
    for (own, &share) in summaries.iter().zip(tree_shares).filter(|own| !own.0.set_aside.is_empty())
    {
        fit.summary.set_aside.resize(own.set_aside.len(), 0.0);
        add_scaled(&mut fit.summary.set_aside, share, &own.set_aside);
    }
    fit.publish(merged);
    merged.summary = Some(fit.summary.save(merged));
    Ok(())
}

/// The sum of the summaries, at its minimum.
fn solved_sum(merged: &mut Linear, summaries: &[Summary]) -> Result<Fit> {
    let mut sum = summaries[summaries.len() - 1].clone();
    for own in summaries.iter().rev().skip(1) {
        sum.add_gradient(Factors::WHOLE, own);
        sum.add(Factors::WHOLE, own);
    }
    if sum.sums.weight <= 0.0 || sum.sums.rows <= 0.0 {
        return Err(Error::diverged());
    }
    // Rounding and `--drift` can leave a little less than nothing where a base is taken away.
    let sums = [&mut sum.diagonal, &mut sum.moments.squares, &mut sum.moments.presences];
    sums.into_iter().flatten().for_each(|value| *value = value.max(0.0));
    // Where classes share a covariance, the Hessian of a sum is not the sum of the Hessians.
    let parts =
        &Vec::from_iter(summaries.iter().map(|own| &own.curvature).filter(|own| own.is_shared()));
    let (mut fit, stop) = (Fit::new(merged, sum), &Stop::default());
    let (settings, tracked, penalty) = (&merged.settings, &mut merged.tracked, &fit.penalty);
    fit.summary.solve_tail(penalty);
    Update { settings, penalty, tracked, stop, parts, held_out: None, allows_noise: false }
        .solve_summary(&mut fit.summary)?;
    Ok(fit)
}
