//! Training, and the list of its options.

use std::collections::BTreeMap;

use aitken::binding::{self, Session};
use aitken::{HoldOutOptions, Kind, Options, Template, Trainer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::data::Data;
use crate::errors::{in_python_terms, keyword, raise};
use crate::items::Rules;
use crate::model::{Model, to_python};
use crate::resources::Resources;
use crate::watcher::Watcher;

fn kind_of(name: &str) -> PyResult<Kind> {
    let kind =
        [Kind::Crf, Kind::Linear, Kind::Cnn].into_iter().find(|kind| kind.to_string() == name);
    kind.ok_or_else(|| PyValueError::new_err(format!("there is no kind of model {name:?}")))
}

/// Each option's name, keyword, look of its value, default and help.
#[pyfunction]
pub fn specs(kind: &str) -> PyResult<Vec<[String; 5]>> {
    let describe = |spec: aitken::OptionSpec| {
        let (value, default) = (spec.value.into(), spec.default.into());
        [spec.name.into(), keyword(spec.name), value, default, in_python_terms(spec.help)]
    };
    Ok(Options::specs(kind_of(kind)?).map(describe).collect())
}

/// How many passes a CRF needs over so many sentences.
#[pyfunction]
pub fn crf_passes(sentences: usize) -> u32 {
    binding::crf_passes(sentences)
}

/// The options that suit models which are trained to be merged, by their keywords.
#[pyfunction]
pub fn options_for_merging(kind: &str) -> PyResult<BTreeMap<String, &'static str>> {
    Ok(binding::options_for_merging(kind_of(kind)?)
        .iter()
        .map(|&(name, value)| (keyword(name), value))
        .collect())
}

/// What training needs besides data.
#[derive(Clone)]
pub struct Setup {
    pub kind: Kind,
    pub options: Options,
    pub template: Option<Template>,
}

impl Setup {
    pub fn new(
        kind: &str,
        given: &BTreeMap<String, String>,
        template: Option<&str>,
        resources: Option<&Resources>,
    ) -> PyResult<Self> {
        let mut options = Options::default();
        for (name, value) in given {
            options.set(name, value).map_err(raise)?;
        }
        resources.iter().try_for_each(|own| own.add_to(&mut options))?;
        let template = template.map(|text| Template::parse("template", text)).transpose();
        Ok(Self { kind: kind_of(kind)?, options, template: template.map_err(raise)? })
    }

    fn trainer(self) -> Trainer<'static> {
        self.template.into_iter().fold(Trainer::new(self.kind, self.options), Trainer::template)
    }

    /// See [`Session::new`]. `resume` is the file of a model to go on from.
    pub fn session(self, resume: Option<&[u8]>, is_open_ended: bool) -> aitken::Result<Session> {
        let model = resume.map(aitken::Model::from_bytes).transpose()?;
        Session::new((self.kind, self.options, self.template), model, is_open_ended)
    }
}

/// Returns the bytes of the model's file, and the report.
#[pyfunction]
#[pyo3(signature = (kind, data, options, on_event, template = None, resume = None, resources = None))]
pub fn train<'py>(
    kind: &str,
    data: Data<'py>,
    options: BTreeMap<String, String>,
    on_event: &Bound<'py, PyAny>,
    template: Option<&str>,
    resume: Option<&Bound<'py, Model>>,
    resources: Option<&Resources>,
) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyAny>)> {
    let py = on_event.py();
    let (mut setup, mut watcher) =
        (Setup::new(kind, &options, template, resources)?, Watcher::new(on_event));
    setup.options.stop_on(watcher.stop.clone());
    let rules = Rules::of(resume.map(|model| &model.get().model), template.is_some());
    let resume = resume.map(|model| model.get().bytes.as_bytes(py));
    let (file, report) = match data.inputs(&watcher.stop)? {
        Some(inputs) => watcher.run(py, |observe| {
            let old = resume.map(aitken::Model::from_bytes).transpose()?;
            old.into_iter().fold(setup.trainer(), Trainer::resume).train(&inputs, observe)
        })?,
        None => {
            let mut session = py.detach(|| setup.session(resume, false)).map_err(raise)?;
            data.push(py, &mut session, rules, &mut watcher)?;
            let trained = py.detach(|| session.finish(&mut |event| watcher.observe(event)));
            watcher.check(trained)?
        }
    };
    Ok((PyBytes::new(py, file.bytes()), to_python(py, &report)?))
}

/// Trains on files with some of their data held out. Returns the bytes of the model's file, and the
/// report with the scores of `test` and `folds`.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn train_and_evaluate<'py>(
    kind: &str,
    data: Data<'py>,
    options: BTreeMap<String, String>,
    on_event: &Bound<'py, PyAny>,
    template: Option<&str>,
    test_last: Option<f64>,
    folds: Option<usize>,
    resources: Option<&Resources>,
) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyAny>)> {
    let py = on_event.py();
    let (mut setup, mut watcher) =
        (Setup::new(kind, &options, template, resources)?, Watcher::new(on_event));
    setup.options.stop_on(watcher.stop.clone());
    let inputs = data.inputs(&watcher.stop)?.unwrap_or_default();
    let mut parts = HoldOutOptions::default();
    (parts.test_last, parts.folds) = (test_last, folds);
    let (file, report, test, folds) = watcher.run(py, |observe| {
        let trainer = setup.trainer();
        let held_out = trainer.hold_out(&inputs, parts)?;
        let (file, report) = trainer.train(&held_out.training(), &mut *observe)?;
        let model = aitken::Model::from_bytes(file.bytes())?;
        let test = held_out.test(&model, &mut *observe)?;
        Ok((file, report, test, held_out.cross_validate(model, observe)?))
    })?;
    let report = to_python(py, &report)?;
    test.iter().try_for_each(|test| report.set_item("test", to_python(py, test)?))?;
    folds.iter().try_for_each(|folds| report.set_item("folds", to_python(py, folds)?))?;
    Ok((PyBytes::new(py, file.bytes()), report))
}

/// The file of the merged model.
#[pyfunction]
pub fn merge(py: Python, models: Vec<Bound<PyBytes>>, base: Option<&[u8]>) -> PyResult<Vec<u8>> {
    let models: Vec<_> = models.iter().map(|bytes| bytes.as_bytes()).collect();
    let merged = py.detach(|| {
        let models =
            models.into_iter().map(aitken::Model::from_bytes).collect::<Result<Vec<_>, _>>()?;
        binding::merge_trusted(&models, base.map(aitken::Model::from_bytes).transpose()?.as_ref())
    });
    Ok(merged.map_err(raise)?.bytes().to_vec())
}
