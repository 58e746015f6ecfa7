//! Training, and the list of its options.

use std::collections::BTreeMap;

use aitken::{Event, Kind, Options, Template, Trainer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::data::Data;
use crate::errors::{in_python_terms, keyword, raise};
use crate::items::Rules;
use crate::model::{Model, to_python};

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

pub fn tell(on_event: &Bound<PyAny>, event: Event) -> PyResult<()> {
    let facts = PyDict::new(on_event.py());
    let name = match event {
        Event::Warning(text) => {
            facts.set_item("text", in_python_terms(&text))?;
            "warning"
        }
        Event::Progress(progress) => {
            facts.set_item("pass", progress.pass)?;
            facts.set_item("examples", progress.examples)?;
            facts.set_item("fraction", progress.fraction)?;
            facts.set_item("loss", progress.loss)?;
            "progress"
        }
        Event::Iteration(iteration) => {
            facts.set_item("number", iteration.number)?;
            facts.set_item("objective", iteration.objective)?;
            facts.set_item("weight_norm", iteration.weight_norm)?;
            facts.set_item("gradient_norm", iteration.gradient_norm)?;
            facts.set_item("active_weights", iteration.active_weights)?;
            facts.set_item("trials", iteration.trials)?;
            facts.set_item("step", iteration.step)?;
            "iteration"
        }
        _ => return Ok(()),
    };
    on_event.call1((name, facts)).map(drop)
}

/// What training needs besides data.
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
    ) -> PyResult<Self> {
        let mut options = Options::default();
        for (name, value) in given {
            options.set(name, value).map_err(raise)?;
        }
        let template = template.map(|text| Template::parse("template", text)).transpose();
        Ok(Self { kind: kind_of(kind)?, options, template: template.map_err(raise)? })
    }
}

/// Returns the bytes of the model's file, and the report.
#[pyfunction]
#[pyo3(signature = (kind, data, options, on_event, template = None, resume = None))]
pub fn train<'py>(
    kind: &str,
    data: Data<'py>,
    options: BTreeMap<String, String>,
    on_event: &Bound<'py, PyAny>,
    template: Option<&str>,
    resume: Option<&Bound<'py, Model>>,
) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyAny>)> {
    let py = on_event.py();
    let Setup { kind, options: mut given, template } = Setup::new(kind, &options, template)?;
    let rules = Rules::of(resume.map(|model| &model.get().model), template.is_some());
    let resume = resume.map(|model| model.get().bytes.as_bytes(py));
    let mut observe = |event| tell(on_event, event);
    let (file, report) = data.serve(py, rules, &mut observe, |inputs, stop, observe| {
        given.stop_on(stop.clone());
        let trainer = template.into_iter().fold(Trainer::new(kind, given), Trainer::template);
        let old = resume.map(aitken::Model::from_bytes).transpose()?;
        old.into_iter().fold(trainer, Trainer::resume).train(inputs, observe)
    })?;
    Ok((PyBytes::new(py, file.bytes()), to_python(py, &report)?))
}

/// The file of the merged model.
#[pyfunction]
pub fn merge(py: Python, models: Vec<Bound<PyBytes>>, base: Option<&[u8]>) -> PyResult<Vec<u8>> {
    let models: Vec<_> = models.iter().map(|bytes| bytes.as_bytes()).collect();
    let merged = py.detach(|| {
        let models =
            models.into_iter().map(aitken::Model::from_bytes).collect::<Result<Vec<_>, _>>()?;
        aitken::merge(&models, base.map(aitken::Model::from_bytes).transpose()?.as_ref())
    });
    Ok(merged.map_err(raise)?.bytes().to_vec())
}
