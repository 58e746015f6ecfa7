//! What the drop-in for python-crfsuite needs besides the rest.

use aitken::ExportFormat;
use aitken::binding::{Contents, Tokens, Weight};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};

use crate::errors::raise;
use crate::items::{self, Rules};
use crate::model::Model;

/// The features of a sequence, converted once so that they can be used many times.
///
/// Each item is a list of attributes, or a dict whose values are strings, numbers, bools, or lists,
/// sets, vectors or dicts of those.
#[pyclass(frozen, subclass, module = "aitken.compat.pycrfsuite")]
pub struct ItemSequence(pub Tokens);

#[pymethods]
impl ItemSequence {
    #[new]
    fn new(pyseq: &Bound<PyAny>) -> PyResult<Self> {
        let mut tokens = Tokens::default();
        items::convert(pyseq, None, Rules::Crfsuite, &mut tokens)?;
        Ok(Self(tokens))
    }

    /// For each item, a dict of its attributes' values. Those of a repeated attribute are added.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let item = |token| {
            let item = PyDict::new(py);
            for (name, value) in self.0.attributes(token) {
                let before = item.get_item(name)?.map_or(Ok(0.0), |sum| sum.extract::<f64>())?;
                // By way of its shortest digits, 0.1 comes back as 0.1.
                item.set_item(name, before + value.to_string().parse::<f64>()?)?;
            }
            Ok(item)
        };
        (0..self.0.count()).map(item).collect()
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn __repr__(&self) -> String {
        format!("<ItemSequence of size {}>", self.0.count())
    }

    fn __reduce__<'py>(own: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (Items<'py>,))> {
        Ok((own.get_type(), (own.get().items(own.py())?,)))
    }
}

type Items<'py> = Vec<Bound<'py, PyDict>>;
type Weights = Vec<(usize, usize, f64)>;

/// The labels, attributes, attributes' weights and transitions of a CRFsuite file.
#[pyfunction]
pub fn crfsuite_contents(file: &[u8]) -> PyResult<(Vec<&str>, Vec<String>, Weights, Weights)> {
    let Contents { labels, attributes, states, transitions } =
        Contents::read(file).map_err(raise)?;
    let names = attributes.iter().map(|name| String::from_utf8_lossy(name).into_owned());
    let [states, transitions] = [states, transitions]
        .map(|weights| weights.iter().map(|w| (w.source, w.label, w.value)).collect());
    Ok((labels, names.collect(), states, transitions))
}

#[derive(IntoPyObject)]
pub struct Figures {
    count: usize,
    sum: f64,
    squares: f64,
}

/// A CRF as a CRFsuite file whose labels are in this order, and the size of its weights.
#[pyfunction]
pub fn to_crfsuite<'py>(
    py: Python<'py>,
    model: &Model,
    labels: Vec<String>,
) -> PyResult<(Bound<'py, PyBytes>, Figures)> {
    let convert = || {
        let file = model.model.export(ExportFormat::Crfsuite)?;
        let mut contents = Contents::read(file.bytes())?;
        contents.sort_labels(|label| labels.iter().position(|known| known == label));
        let weights = || contents.states.iter().chain(&contents.transitions);
        let figures = Figures {
            count: weights().count(),
            sum: weights().map(|Weight { value, .. }| value.abs()).sum(),
            squares: weights().map(|Weight { value, .. }| value * value).sum(),
        };
        Ok((contents.write()?, figures))
    };
    let (bytes, figures) = py.detach(convert).map_err(raise)?;
    Ok((PyBytes::new(py, &bytes), figures))
}
