//! Chooses the optimiser and the loss of a linear model, and builds its engine.

use super::encoder::RowEncoder;
use super::newton::{Newton, check_fit};
use super::sample::RowSample;
use super::sparsemax::{self, Sparsemax};
use super::table_crosses::check_memory;
use crate::learn::encoder::Mode;
use crate::learn::engine::Engine;
use crate::learn::training::Training;
use crate::model::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::linear::model::Linear;
use crate::model::linear::targets::Targets;
use crate::model::options::{Loss, Method, Options, Settings, Share, Task, refuse_changes};
use crate::model::records::ngrams::Ngrams;
use crate::model::records::schema::Schema;
use crate::model::resources::Vectors;

/// Whoever gives one of these options has a stochastic optimiser in mind.
const STEP_OPTIONS: [&str; 9] =
    ["eta0", "alpha", "beta", "kappa", "period", "gamma", "batch-size", "average", "average-power"];

/// An L2 penalty that stands for none, since 0 asks Newton's method to choose its own.
const NO_PENALTY: f64 = 1e-30;

/// Whether Newton's method can take these settings, on this many columns of numbers.
fn suits_newton(settings: &Settings, columns: usize) -> bool {
    let settings = Settings { optimizer: Method::Newton, ..settings.clone() };
    settings.check_newton().and_then(|()| check_fit(&settings, columns)).is_ok()
}

/// The engine of a new model. Unless the options choose, a table gets Newton's method, and text
/// gets sparse weights.
pub(crate) fn start(
    mut settings: Settings,
    mut sample: RowSample,
    (options, mode): (&Options, Mode),
    may_repeat: Option<Kind>,
) -> Result<Box<dyn Engine>> {
    if options.resources.vectors.is_some() && !sample.schema.has_text() {
        return Err(Error::usage(format!(
            "--vectors needs text, and the data is {}",
            sample.schema
        ))
        .remedy("leave --vectors out, or name a table's columns of text with --text"));
    }
    sample.schema.vectors.clone_from(&options.resources.vectors);
    let is_chosen = options.gives("optimizer") || STEP_OPTIONS.iter().any(|own| options.gives(own));
    if sparsemax::is_asked(&settings, &sample)
        || !is_chosen && sparsemax::is_suited(&settings, &sample)
    {
        if !options.gives("optimizer") {
            settings.optimizer = Method::RowAdagrad;
        }
        sparsemax::check(&settings, sample.is_regression)?;
        settings.loss = Some(Loss::Sparsemax);
        let prepares_text = sample.schema.has_text();
        let ngrams =
            prepares_text.then(|| sparsemax::usual_ngrams(&sample).with_options(&settings));
        let schema = Schema { ngrams, prepares_text, numeric_labels: false, ..sample.schema };
        let model = Linear::new(settings, schema, Targets::new(None)).with_sparse_weights();
        return Sparsemax::boxed(model, mode, may_repeat.is_some());
    } else if !is_chosen
        && sample.is_tabular
        && (!sample.suits_svm || settings.nonlinear)
        && suits_newton(&settings, sample.schema.width())
    {
        settings.optimizer = Method::Newton;
    }
    settings.label_noise &= options.gives("label-noise") || settings.loss.is_none();
    let usual = match settings.optimizer {
        _ if sample.is_regression => Loss::Squared,
        Method::Psa | Method::Sgd | Method::Adagrad => Loss::SmoothHinge,
        _ => Loss::Logistic,
    };
    let is_regression = settings.loss.get_or_insert(usual).is_regression();
    // The centre would show labels that are yet to come in the first predictions.
    let centre = if mode.previews { sample.first_label } else { sample.centre };
    let centre = match settings.predicts_counts() {
        true if centre > 0.0 && settings.optimizer != Method::Newton => centre.ln(),
        // Newton's method finds the scale of the counts at once, and its summaries add up as they are.
        true => 0.0,
        false => centre,
    };
    let origin = if settings.is_centred() { centre } else { 0.0 };
    let targets = Targets::new(is_regression.then_some(origin));
    let words_count_once = settings.optimizer == Method::Newton && sample.schema.is_table();
    let takes_pairs = settings.optimizer == Method::Newton && sample.has_sentences;
    let usual = Ngrams { words: if takes_pairs { 2 } else { 1 }, ..Ngrams::WORDS };
    let ngrams = Some(usual.with_options(&settings)).filter(|&own| own != Ngrams::WORDS);
    let schema = Schema { words_count_once, ngrams, ..sample.schema };
    engine(Linear::new(settings, schema, targets), (options, mode), may_repeat)
}

/// The engine of a resumed model. One that Newton's method cannot go on with gets PSA, unless the
/// options choose.
pub(crate) fn resume(
    mut model: Linear,
    mut settings: Settings,
    (options, mode): (&Options, Mode),
) -> Result<Box<dyn Engine>> {
    let old = &model.settings;
    settings.loss = settings.loss.or(old.loss);
    let task = |settings: &Settings| settings.loss.map(Loss::is_regression);
    refuse_changes(&[
        ("--preset", settings.preset != old.preset),
        ("--loss", task(&settings) != task(old)),
        ("--loss", settings.predicts_counts() != old.predicts_counts()),
        ("--loss", settings.predicted_quantile().is_some() != old.predicted_quantile().is_some()),
        ("--quantile", settings.predicted_quantile() != old.predicted_quantile()),
        ("--task", settings.task.is_some_and(|own| Some(own == Task::Regression) != task(old))),
        ("--scaling", settings.scaling != old.scaling),
        ("--intercept", settings.intercept != old.intercept),
        ("--nonlinear", !settings.nonlinear && !model.trees.is_empty()),
        ("--normalize", settings.normalize != old.normalize),
    ])?;
    model.schema.refuse_changes(&settings)?;
    if model.sparse_weights.is_some() {
        sparsemax::check(&settings, false)?;
        return Sparsemax::boxed(Linear { settings, ..model }, mode, false);
    }
    refuse_changes(&[
        ("--optimizer", settings.optimizer == Method::RowAdagrad),
        ("--loss", settings.loss == Some(Loss::Sparsemax)),
    ])?;
    let can_go_on = model.summary.is_some() && suits_newton(&settings, model.schema.width());
    let stays_newton = can_go_on && settings.optimizer == Method::Newton;
    if !model.trees.is_empty() && !stays_newton {
        let cause =
            "this model has the trees of --nonlinear, which only --optimizer newton can resume";
        let remedy =
            "resume the full model and not a compact export, with a loss that newton takes";
        return Err(Error::usage(cause).remedy(remedy));
    }
    if settings.optimizer == Method::Newton && !can_go_on && !options.gives("optimizer") {
        settings.optimizer = Method::Psa;
    } else if settings.optimizer == Method::Newton && model.summary.is_none() {
        let cause = "--optimizer newton cannot resume this model, which has kept no curvature";
        return Err(Error::usage(cause).remedy("leave --optimizer out, or train a new model"));
    }
    (model.settings, model.one_against_rest) = (settings, false);
    engine(model, (options, mode), None)
}

fn engine(
    mut model: Linear,
    (options, mode): (&Options, Mode),
    may_repeat: Option<Kind>,
) -> Result<Box<dyn Engine>> {
    model.check_threshold()?;
    check_memory(&model.schema, &model.settings)?;
    let settings = &mut model.settings;
    if settings.optimizer != Method::Newton {
        settings.nonlinear = false;
        (model.summary, model.tracked.calibration.noise) = (None, 0.0);
        model.unpack();
        return Training::repeating(RowEncoder::new(model, mode)?, may_repeat);
    }
    if !settings.label_noise || settings.loss != Some(Loss::Logistic) {
        model.tracked.calibration.noise = 0.0;
    }
    settings.check_newton()?;
    // Newton's method leaves a quarter of the model's memory for all that is not its own.
    let needed = 4 * model.schema.vectors.as_ref().map_or(0, Vectors::footprint);
    if needed > settings.memory_for(Share::Model) {
        return Err(Error::usage("--max-memory is too small for these vectors").remedy(format!(
            "give {}M or more",
            Settings::bound_for_model(needed).div_ceil(1 << 20)
        )));
    }
    check_fit(settings, model.schema.width())?;
    if (options.gives("l2") || options.gives("lambda")) && settings.l2 + settings.lambda == 0.0 {
        settings.l2 = NO_PENALTY;
    }
    Newton::boxed(model, mode)
}
