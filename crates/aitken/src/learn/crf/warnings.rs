//! Warnings about sentences that were probably not read as the user intended.

use crate::model::crf::model::Crf;
use crate::model::crf::resource_features::{FIRST_DIMENSION, match_name};
use crate::model::error::quoted;
use crate::model::key::Key;
use crate::model::params::{NO_ROW, Params};
use crate::model::totals::Totals;

pub(crate) fn data_warnings(crf: &Crf, totals: &Totals, params: &Params) -> Vec<String> {
    let mut warnings = Vec::new();
    let (labels, layout) = (crf.labels().len() as u64, &crf.layout);
    let (seen, examples, steps) = (totals.labels, totals.learned(), totals.steps);
    if examples == 0 {
        return vec!["every sentence has the weight 0, so nothing was learned".into()];
    }
    let tokens = (seen as f64 * examples as f64 / steps.max(examples).max(1) as f64).round() as u64;
    if labels == 1 {
        warnings.push(format!("every token has the same label; the data was read as {layout}"));
    } else if labels > 50 && 5 * labels > tokens {
        warnings.push(format!(
            "there are {labels} labels for {} tokens; the data was read as {layout}. \
             If that is wrong, give --label or --format",
            tokens
        ));
    }
    if let Some(stray) = crf.tag_scheme().and_then(|scheme| scheme.strays(crf.labels()).next()) {
        warnings.push(format!(
            "the label {} fits no tag scheme, though the others do: \
             look for a header row or a typing error",
            quoted(stray)
        ));
    }
    let lacks = |name: &str| crf.vocabulary.find(Key::of(name.as_bytes()).hash) == NO_ROW;
    if crf.resources.vectors.is_some() && lacks(FIRST_DIMENSION) {
        warnings.push(format!("no word of the data has a vector; the data was read as {layout}"));
    }
    for lexicon in &crf.resources.lexicons {
        if lacks(&match_name(lexicon, 0)) {
            warnings.push(format!(
                "no phrase of the lexicon {} occurs in the data, so the model has not learned to use it",
                lexicon.name()
            ));
        }
    }
    if totals.mean_input_norm() < 0.1 {
        warnings.push(
            "the attributes' values are so small that they count for little: \
             multiply them, so that the largest are near 1"
                .into(),
        );
    }
    if crf.settings.min_count > 0.0 && params.typical_weight() == 0.0 {
        warnings.push("no pair is as common as --min-count asks, so nothing was learned".into());
    }
    if tokens > 500 * examples {
        warnings.push(
            "the sentences are very long, and each is one step: put a blank line after each, or give --sentence".into(),
        );
    }
    warnings
}
