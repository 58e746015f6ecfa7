//! A trained model of any kind, with the bytes of its file.

use std::path::PathBuf;

use aitken::binding::{self, Answer, Crf};
use aitken::{Output, OutputKind, PredictOptions};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::data::Data;
use crate::errors::raise;
use crate::items::Rules;
use crate::train::tell;

#[pyclass(frozen, module = "aitken._native")]
pub struct Model {
    pub model: aitken::Model,
    #[pyo3(get)]
    pub bytes: Py<PyBytes>,
}

/// What the command would print with `--json`, as Python's objects.
pub fn to_python<'py>(
    py: Python<'py>,
    value: &impl serde::Serialize,
) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(|e| PyValueError::new_err(e.to_string()))?;
    py.import("json")?.call_method1("loads", (text,))
}

impl Model {
    pub fn crf(&self) -> PyResult<&Crf> {
        binding::crf(&self.model).ok_or_else(|| {
            PyValueError::new_err(format!("this is a {} model, not a CRF", self.kind()))
        })
    }

    /// How it takes tokens, if it is a CRF.
    pub fn rules(&self) -> Rules {
        Rules::of(Some(&self.model), false)
    }
}

#[pymethods]
impl Model {
    #[new]
    pub fn new(bytes: Bound<PyBytes>) -> PyResult<Self> {
        let slice = bytes.as_bytes();
        let model = bytes.py().detach(|| aitken::Model::from_bytes(slice)).map_err(raise)?;
        Ok(Self { model, bytes: bytes.unbind() })
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        let (model, bytes) = py.detach(|| binding::open(&path)).map_err(raise)?;
        Ok(Self { model, bytes: PyBytes::new(py, &bytes).unbind() })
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

    fn coefficients<'py>(
        &self,
        py: Python<'py>,
        first_index: u64,
    ) -> Option<[Bound<'py, PyArray1<f64>>; 2]> {
        let found = py.detach(|| binding::coefficients(&self.model, first_index));
        found.map(|lists| lists.map(|list| list.into_pyarray(py)))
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
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let evaluation =
            data.serve(py, self.rules(), &mut |event| tell(on_event, event), |inputs, _, _| {
                self.model.evaluate(inputs, threads)
            })?;
        to_python(py, &evaluation)
    }

    fn answers<'py>(
        &self,
        py: Python<'py>,
        data: Data,
        wanted: &str,
        threads: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let wanted = match wanted {
            "best" => Answer::Best,
            "scores" => Answer::Scores,
            "probabilities" => Answer::Probabilities,
            other => return Err(PyValueError::new_err(format!("there is no answer {other:?}"))),
        };
        let answer = |inputs: &[_], threads| binding::answers(&self.model, inputs, wanted, threads);
        let answers = match data.few()? {
            Some(input) => py.detach(|| answer(&[input], 1)).map_err(raise)?,
            None => {
                data.serve(py, self.rules(), &mut |event| tell(on_event, event), |inputs, _, _| {
                    answer(inputs, threads)
                })?
            }
        };
        Ok(answers.into_pyarray(py))
    }

    fn predict_json(
        &self,
        py: Python,
        data: Data,
        probabilities: bool,
        nbest: usize,
        threads: usize,
    ) -> PyResult<Vec<u8>> {
        let mut options = PredictOptions::default();
        (options.json, options.probabilities) = (true, probabilities);
        (options.nbest, options.threads) = (nbest, threads);
        data.serve(py, self.rules(), &mut |_| Ok(()), |inputs, _, _| {
            let mut lines = Vec::new();
            self.model.predict(inputs, options, &mut lines).map(|()| lines)
        })
    }
}
