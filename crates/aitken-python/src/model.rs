//! A trained model of any kind, with the bytes of its file.

use std::path::PathBuf;
use std::sync::Mutex;

use aitken::binding::{self, Scratch};
use aitken::{Output, OutputKind, PredictOptions};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyType};

use crate::data::{Data, read};
use crate::errors::raise;
use crate::fields;
use crate::watcher::Watcher;

#[pyclass(frozen, module = "aitken._native")]
pub struct Model {
    pub model: aitken::Model,
    #[pyo3(get)]
    pub bytes: Py<PyBytes>,
    /// The memory of `answer_one`.
    scratch: Mutex<Scratch>,
}

/// What the command would print with `--json`, as Python's objects.
pub fn to_python<'py>(
    py: Python<'py>,
    value: &impl serde::Serialize,
) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(|e| PyValueError::new_err(e.to_string()))?;
    py.import("json")?.call_method1("loads", (text,))
}

#[pymethods]
impl Model {
    #[new]
    pub fn new(bytes: Bound<PyBytes>) -> PyResult<Self> {
        let slice = bytes.as_bytes();
        let model = bytes.py().detach(|| aitken::Model::from_bytes(slice)).map_err(raise)?;
        Ok(Self { model, bytes: bytes.unbind(), scratch: Mutex::default() })
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        let (model, bytes) = py.detach(|| binding::open(&path)).map_err(raise)?;
        Ok(Self { model, bytes: PyBytes::new(py, &bytes).unbind(), scratch: Mutex::default() })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Py<PyBytes>,)) {
        (py.get_type::<Self>(), (self.bytes.clone_ref(py),))
    }

    #[getter]
    fn kind(&self) -> String {
        self.model.kind().to_string()
    }

    #[getter]
    fn labels(&self) -> Vec<String> {
        self.model.labels().to_vec()
    }

    fn reading(&self) -> Option<(Option<Vec<String>>, Option<usize>, bool)> {
        binding::reading(&self.model).map(|read| (read.columns, read.width, read.zero_based))
    }

    #[getter]
    fn label_threshold(&self) -> Option<f32> {
        self.model.label_threshold()
    }

    #[getter]
    fn indicators(&self) -> usize {
        binding::reading(&self.model).map_or(0, |read| read.indicators)
    }

    #[getter]
    fn reads_plain_text(&self) -> bool {
        binding::reading(&self.model).is_some_and(|read| read.is_plain_text)
    }

    fn coefficients<'py>(
        &self,
        py: Python<'py>,
        first_index: u64,
    ) -> Option<[Bound<'py, PyArray1<f64>>; 2]> {
        let found = py.detach(|| binding::coefficients(&self.model, first_index));
        found.map(|lists| lists.map(|list| list.into_pyarray(py)))
    }

    fn sentinel_weight(&self) -> Option<String> {
        binding::sentinel_weight(&self.model)
    }

    #[pyo3(signature = (path, in_place = false))]
    fn save(&self, py: Python, path: PathBuf, in_place: bool) -> PyResult<()> {
        let bytes = self.bytes.as_bytes(py);
        let output = Output::new(path, OutputKind::of_model(bytes));
        let write = if in_place { Output::write_in_place } else { Output::write };
        py.detach(|| write(&output, bytes)).map_err(raise)
    }

    fn export(&self, py: Python, path: PathBuf, to: &str) -> PyResult<()> {
        py.detach(|| self.model.export(to.parse()?)?.save(path)).map_err(raise)
    }

    fn inspect<'py>(&self, py: Python<'py>, top: usize) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| self.model.inspect(top)))
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        data: Data,
        threads: usize,
        errors: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &data.evaluate(&self.model, threads, errors, on_event)?)
    }

    fn answers<'py>(
        &self,
        data: Data<'py>,
        wanted: &str,
        threads: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        data.answers(binding::view(&self.model), wanted, threads, on_event)
    }

    fn explain<'py>(
        &self,
        data: Data,
        label: Option<&str>,
        threads: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(on_event.py(), &data.explanations(&self.model, label, threads, on_event)?)
    }

    fn cut_off(&self) -> Option<(&str, f32)> {
        self.model.cut_off().map(|own| (own.label.as_str(), own.probability))
    }

    fn answer_one<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        classes: &Bound<'py, PyList>,
        probabilities: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (row, view) = (binding::Block::Records(fields::row(x)?), binding::view(&self.model));
        match self.scratch.try_lock() {
            Ok(mut scratch) => fields::answer(view, &mut scratch, &row, classes, probabilities),
            Err(_) => fields::answer(view, &mut Scratch::default(), &row, classes, probabilities),
        }
    }

    fn predict_json(
        &self,
        data: Data,
        probabilities: bool,
        nbest: usize,
        threads: usize,
        on_event: &Bound<PyAny>,
    ) -> PyResult<Vec<u8>> {
        let mut options = PredictOptions::default();
        (options.json, options.probabilities) = (true, probabilities);
        (options.nbest, options.threads) = (nbest, threads);
        let (mut watcher, mut lines) = (Watcher::new(on_event), Vec::new());
        let inputs = data.inputs(&watcher.stop)?.unwrap_or_default();
        let predict = || self.model.predict(&inputs, options, &mut lines);
        read(on_event.py(), &inputs, &mut watcher, predict)?;
        Ok(lines)
    }
}
