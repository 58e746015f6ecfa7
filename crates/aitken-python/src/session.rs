//! `partial_fit`'s state.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use aitken::binding;
use pyo3::exceptions::{PyRuntimeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyBytes;

use crate::data::Data;
use crate::errors::raise;
use crate::items::Rules;
use crate::model::{Model, to_python};
use crate::train::{Setup, tell};

#[pyclass(frozen, module = "aitken._native")]
pub struct Session {
    session: Mutex<binding::Session>,
    has_template: bool,
}

/// A moment that a session can go back to.
#[pyclass(frozen, module = "aitken._native")]
pub struct RestorePoint(binding::RestorePoint);

impl Session {
    fn lock(&self, py: Python) -> PyResult<MutexGuard<'_, binding::Session>> {
        let broken = |_| PyRuntimeError::new_err("an earlier call broke off\nhelp: call fit");
        self.session.lock_py_attached(py).map_err(broken)
    }
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (kind, options, template, resume = None))]
    fn new(
        py: Python,
        kind: &str,
        options: BTreeMap<String, String>,
        template: Option<String>,
        resume: Option<&Bound<Model>>,
    ) -> PyResult<Self> {
        let setup = Setup::new(kind, &options, template.as_deref())?;
        let bytes = resume.map(|model| model.get().bytes.as_bytes(py));
        let model =
            py.detach(|| bytes.map(aitken::Model::from_bytes).transpose()).map_err(raise)?;
        let session = binding::Session::new(setup.kind, setup.options, setup.template, model)
            .map_err(raise)?;
        Ok(Self { session: session.into(), has_template: template.is_some() })
    }

    fn restore_point(&self, py: Python) -> PyResult<RestorePoint> {
        let session = &mut *self.lock(py)?;
        py.detach(|| session.restore_point()).map(RestorePoint).map_err(raise)
    }

    fn restore(&self, py: Python, point: &RestorePoint) -> PyResult<()> {
        let session = &mut *self.lock(py)?;
        py.detach(|| session.restore(&point.0)).map_err(raise)
    }

    fn learn<'py>(
        &self,
        data: Data<'py>,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = on_event.py();
        let session = &mut *self.lock(py)?;
        let rules = Rules::by_tokens(session.reads_words(), self.has_template);
        let mut observe = |event| tell(on_event, event);
        let report = data.serve(py, rules, &mut observe, |inputs, stop, observe| {
            session.learn(inputs, stop.clone(), observe)
        })?;
        to_python(py, &report)
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let session = &mut *self.lock(py)?;
        Ok(PyBytes::new(py, py.detach(|| session.snapshot()).map_err(raise)?.bytes()))
    }

    fn __getstate__(&self, py: Python) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let session = &mut *self.lock(py)?;
        let (file, state) = py.detach(|| session.freeze()).map_err(raise)?;
        Ok((file.bytes().to_vec(), state))
    }

    fn __setstate__(&self, py: Python, frozen: (Bound<PyBytes>, Bound<PyBytes>)) -> PyResult<()> {
        let (session, file, state) =
            (&mut *self.lock(py)?, frozen.0.as_bytes(), frozen.1.as_bytes());
        if !py.detach(|| session.thaw(file, state)).map_err(raise)? {
            let text = c"this pickle's training state is damaged or of a later release, \
                         so partial_fit goes on from its model alone";
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), text, 1)?;
        }
        Ok(())
    }
}
