//! Finds the spans in Python's texts with a CRF.

use aitken::TextSpan;
use aitken::binding::{Scratch, View};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList, PyString};

use crate::errors::{about, raise, wrong_type};
use crate::sequences::BLOCK_SENTENCES;

/// A list of spans for each text.
pub fn extract<'py>(
    view: View,
    texts: &Bound<'py, PyAny>,
    scratch: &mut Scratch,
) -> PyResult<Bound<'py, PyList>> {
    let py = texts.py();
    let (results, mut texts) = (PyList::empty(py), texts.try_iter()?);
    loop {
        let located =
            |place, error| about(py, format_args!("texts[{}]", results.len() + place), error);
        let mut block: Vec<PyBackedStr> = Vec::new();
        for text in texts.by_ref().take(BLOCK_SENTENCES) {
            let text = text?;
            let read = match text.is_instance_of::<PyString>() {
                true => text.extract(),
                false => Err(wrong_type("a text", &text, "a string")),
            };
            block.push(read.map_err(|error| located(block.len(), error))?);
        }
        let found =
            py.detach(|| Vec::from_iter(block.iter().map(|text| view.spans(text, scratch))));
        for (text, spans) in block.iter().zip(found) {
            let spans = spans.map_err(|error| located(0, raise(error)))?;
            let spans = spans.iter().map(|span| to_dict(py, text, span));
            results.append(spans.collect::<PyResult<Vec<_>>>()?)?;
        }
        py.check_signals()?;
        if block.len() < BLOCK_SENTENCES {
            return Ok(results);
        }
    }
}

fn to_dict<'py>(py: Python<'py>, text: &str, span: &TextSpan) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item(intern!(py, "start"), span.characters.start)?;
    dict.set_item(intern!(py, "end"), span.characters.end)?;
    dict.set_item(intern!(py, "label"), span.label)?;
    dict.set_item(intern!(py, "text"), &text[span.bytes.clone()])?;
    dict.set_item(intern!(py, "probability"), span.probability)?;
    Ok(dict)
}
