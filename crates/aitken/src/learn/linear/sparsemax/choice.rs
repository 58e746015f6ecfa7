//! When a new model is trained by this method, and with which n-grams.

use crate::learn::linear::sample::RowSample;
use crate::model::error::{Error, Result};
use crate::model::options::{CharNgrams, Loss, Method, Settings};
use crate::model::records::ngrams::Ngrams;

/// Whether the options or the labels leave no other method.
pub(crate) fn is_asked(settings: &Settings, sample: &RowSample) -> bool {
    settings.optimizer == Method::RowAdagrad
        || settings.loss == Some(Loss::Sparsemax)
        || sample.schema.multi_label
}

/// Whether this is the default method for some data: texts, or sparse rows in very many classes.
pub(crate) fn is_suited(settings: &Settings, sample: &RowSample) -> bool {
    let schema = &sample.schema;
    let is_sparse = schema.width() == 0 && sample.has_many_classes;
    let is_text =
        schema.has_text() && (!sample.is_tabular || sample.is_mostly_text && !settings.nonlinear);
    !sample.is_regression
        && (is_text || is_sparse)
        && (!sample.has_close_numbers || sample.has_many_classes)
        && settings.loss.is_none()
        && settings.linear_margin.is_none()
        && misfit(settings).is_none()
}

/// On held-out text, shorter and longer runs of characters took more time and gained nothing. With
/// very many classes, a run of characters occurs in far more of them than its row can hold.
pub(crate) fn usual_ngrams(sample: &RowSample) -> Ngrams {
    let characters =
        if sample.has_many_classes { CharNgrams::Off } else { CharNgrams::Lengths(3, 4) };
    Ngrams { words: 2, characters }
}

/// The first option that this method cannot take.
fn misfit(settings: &Settings) -> Option<&'static str> {
    let misfits = [
        (settings.is_paper(), "--preset paper"),
        (settings.is_penalised(), "a penalty"),
        (settings.drift, "--drift"),
        (!settings.scaling, "--scaling off"),
    ];
    misfits.into_iter().find_map(|(is_given, option)| is_given.then_some(option))
}

/// Fails unless the settings suit this method.
pub(crate) fn check(settings: &Settings, is_regression: bool) -> Result<()> {
    let other = match settings.loss {
        _ if is_regression => "regression",
        _ if settings.optimizer != Method::RowAdagrad => "another --optimizer",
        Some(loss) if loss != Loss::Sparsemax => "another --loss",
        _ => match misfit(settings) {
            Some(option) => option,
            None => return Ok(()),
        },
    };
    Err(Error::usage(format!(
        "row-adagrad with the sparsemax loss, which learns texts and sets of labels, cannot go with {other}"
    ))
    .remedy("leave that out, or train a new model on one label a row with --optimizer psa"))
}
