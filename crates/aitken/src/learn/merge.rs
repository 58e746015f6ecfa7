//! Joins models that have learned from different data.

use super::lineage::{check_base, refuse_repeats};
use crate::model::any::Model;
use crate::model::crf::model::Crf;
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::linear::model::Linear;
use crate::model::shards::Shards;

/// Merges CRFs, or linear models, whose features and labels may differ. If all resumed from one
/// model, give that as the `base`, so that what it knew counts once. A model that is given twice is
/// refused, and so is a base that the models show no trace of.
pub fn merge(models: &[Model], base: Option<&Model>) -> Result<ModelFile> {
    let merged = merge_trusted(models, base)?;
    refuse_repeats(models, base)?;
    base.map_or(Ok(()), |base| check_base(models, base)).map(|()| merged)
}

/// Like [`merge`], for a caller that has trained the models itself, and so knows where they are from.
pub fn merge_trusted(models: &[Model], base: Option<&Model>) -> Result<ModelFile> {
    let first = models.first().ok_or_else(|| Error::usage("there are no models to merge"))?;
    let all = || base.into_iter().chain(models);
    if all().any(|model| model.kind() == Kind::Cnn) {
        return Err(Error::usage(
            "nets cannot be merged: their units come in no fixed order, so the same weight means \
             something else in each",
        )
        .remedy("train one net on all the shards, or on one after another with --resume"));
    }
    let shards = Shards { members: all().collect(), has_base: base.is_some() };
    shards.require("kind", |model| model.kind())?;
    shards.require("--normalize", |model| model.settings().normalize)?;
    shards.require("--preset", |model| model.settings().preset)?;
    if base.is_some_and(|base| models.iter().any(|model| model.examples() < base.examples())) {
        return Err(Error::usage("a model has learned from fewer examples than the base")
            .remedy("give as --base the model that they all were resumed from"));
    }
    let settings = first.settings().clone();
    match first.kind() {
        Kind::Crf => Crf::merged(&shards.map(|model| model.as_crf()), settings)?.to_file(),
        Kind::Linear | Kind::Cnn => {
            Linear::merged(&shards.map(|model| model.as_linear()), settings)?.to_file()
        }
    }
}

/// The options that suit models which are trained to be merged, where the user gives none.
/// Merging is itself an average, so a CRF's parts keep their steps large and hand on late weights.
pub fn options_for_merging(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Crf => &[("average-power", "20"), ("beta", "0.9")],
        Kind::Linear | Kind::Cnn => &[],
    }
}
