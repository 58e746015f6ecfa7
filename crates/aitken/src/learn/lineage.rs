//! Checks that the models of a merge have learned from different data, and from the base.
//!
//! A model does not record where it came from, since a resumed run must give the same bytes as an
//! uninterrupted one. But it keeps traces: the labels of its base, the statistics of the base's
//! first rows, and the base's features as its first.

use hashbrown::{HashMap, HashSet};

use crate::model::any::{Model, ModelRef};
use crate::model::error::{Error, Result, quoted};
use crate::model::features::Vocabulary;
use crate::model::params::RowId;
use crate::model::totals::Totals;

/// A feature that one file has left out may come back at the end of the next. This share may.
const MOVED_SHARE: f64 = 0.2;
const FEW_MOVED: usize = 3;

fn parts(model: &Model) -> Option<(&Vocabulary, Totals)> {
    match model.borrowed() {
        ModelRef::Crf(crf) => Some((&crf.vocabulary, crf.totals)),
        ModelRef::Linear(linear) => Some((&linear.names.vocabulary, linear.totals)),
        ModelRef::Cnn(_) => None,
    }
}

fn are_equal(a: &Model, b: &Model) -> bool {
    let bytes = |model: &Model| match model.borrowed() {
        ModelRef::Crf(crf) => crf.to_file().ok(),
        ModelRef::Linear(linear) => linear.to_file().ok(),
        ModelRef::Cnn(_) => None,
    };
    let totals = |model| parts(model).map(|(vocabulary, totals)| (vocabulary.len(), totals));
    totals(a) == totals(b) && bytes(a).zip(bytes(b)).is_some_and(|(a, b)| a.bytes() == b.bytes())
}

/// Refuses one model that is given twice. A copy of the base adds nothing, and so does no harm.
pub(super) fn refuse_repeats(models: &[Model], base: Option<&Model>) -> Result<()> {
    for (at, model) in models.iter().enumerate() {
        if let Some(first) = models[..at].iter().position(|other| are_equal(model, other))
            && !base.is_some_and(|base| are_equal(model, base))
        {
            let (first, second) = (first + 1, at + 1);
            return Err(Error::usage(format!(
                "models {first} and {second} are the same model, so its examples would count twice"
            ))
            .remedy("give each model once"));
        }
    }
    Ok(())
}

/// Refuses a base that one of the models cannot have been resumed from.
pub(super) fn check_base(models: &[Model], base: &Model) -> Result<()> {
    for (number, model) in (1..).zip(models) {
        if let Some(reason) = difference(model, base) {
            return Err(Error::usage(format!(
                "model {number} was not resumed from the base: {reason}"
            ))
            .remedy("give as --base the model that they all were resumed from, or leave it out"));
        }
    }
    Ok(())
}

fn difference(model: &Model, base: &Model) -> Option<String> {
    let labels: HashSet<_> = model.labels().iter().collect();
    let schemas =
        model.as_linear().zip(base.as_linear()).map(|(own, first)| [&own.schema, &first.schema]);
    let has_same_start = schemas.is_none_or(|[own, first]| {
        let [own_totals, first_totals] =
            [own, first].map(|schema| schema.screen.as_ref().map(|screen| &screen.totals));
        own.origins.starts_with(&first.origins) && own_totals == first_totals
    });
    if let Some(label) = base.labels().iter().find(|label| !labels.contains(label)) {
        Some(format!("it lacks the label {}", quoted(label)))
    } else if !has_same_start || model.borrowed().origin() != base.borrowed().origin() {
        Some("it has started from other rows".into())
    } else {
        has_other_first_features(model, base)
            .then(|| "it has seen its features in another order".into())
    }
}

/// Features are numbered as they are seen, and move up only to fill gaps. So a feature of the base
/// cannot have a higher number in a model that was resumed from it.
fn has_other_first_features(model: &Model, base: &Model) -> bool {
    let (Some((own, _)), Some((first, _))) = (parts(model), parts(base)) else { return false };
    let rows = |vocabulary: &Vocabulary| 1..vocabulary.len() as RowId;
    // A compact model has sorted its features, and some options drop many.
    let is_sorted =
        |vocabulary: &Vocabulary| rows(vocabulary).is_sorted_by_key(|row| vocabulary.name(row));
    let settings = model.settings();
    if settings.l1 > 0.0 || settings.max_memory.is_some() || is_sorted(own) || is_sorted(first) {
        return false;
    }
    let numbers: HashMap<_, _> = rows(first).map(|row| (first.name(row), row)).collect();
    let shared = || rows(own).filter_map(|row| Some((row, *numbers.get(own.name(row))?)));
    let moved = shared().filter(|(now, before)| now > before).count();
    moved > FEW_MOVED && moved as f64 > MOVED_SHARE * shared().count() as f64
}
