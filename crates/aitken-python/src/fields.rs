//! One row as a dict, for `learn_one`, `predict_one` and `predict_proba_one`.

use aitken::Value;
use aitken::binding::{AnswerKind, Block, Cells, Fields, LONE, Records, Scratch, Values, View};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString};

use crate::errors::{raise, wrong_type};

/// Adds a field of the usual types, whose conversion runs no Python code. Returns false for any other.
#[inline]
fn add_plain(key: &Bound<PyAny>, value: &Bound<PyAny>, fields: &mut Fields) -> PyResult<bool> {
    let Ok(name) = key.cast_exact::<PyString>() else { return Ok(false) };
    let value = if let Ok(text) = value.cast_exact::<PyString>() {
        Value::Text(text.to_str()?)
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        Value::Number(number.value())
    } else if value.is_exact_instance_of::<PyInt>() || value.is_exact_instance_of::<PyBool>() {
        Value::Number(value.extract()?)
    } else {
        return Ok(false);
    };
    fields.push(name.to_str()?, value);
    Ok(true)
}

fn add_any(key: &Bound<PyAny>, value: &Bound<PyAny>, fields: &mut Fields) -> PyResult<()> {
    let key = key.str()?;
    let name = key.to_str()?;
    let value = if let Ok(text) = value.cast::<PyString>() {
        Value::Text(text.to_str()?)
    } else if value.is_none() {
        Value::Number(f64::NAN)
    } else if let Ok(time) = value.call_method0("isoformat") {
        fields.push(name, Value::Text(time.str()?.to_str()?));
        return Ok(());
    } else {
        let refuse =
            |_| wrong_type(&format!("x[{name:?}]"), value, "a number, a string, a date or None");
        // This is how pandas marks a missing value.
        let is_missing = || value.str().is_ok_and(|text| text == "<NA>");
        let number = value.extract().or_else(|e| if is_missing() { Ok(f64::NAN) } else { Err(e) });
        Value::Number(number.map_err(refuse)?)
    };
    fields.push(name, value);
    Ok(())
}

fn plain_fields(dict: &Bound<PyDict>) -> PyResult<Option<Fields>> {
    let mut fields = Fields::with_capacity(dict.len());
    for (key, value) in dict {
        if !add_plain(&key, &value, &mut fields)? {
            return Ok(None);
        }
    }
    Ok(Some(fields))
}

/// It reads a list of the items, since converting one may run Python code that changes the mapping.
fn any_fields(x: &Bound<PyAny>) -> PyResult<Fields> {
    let mapping =
        x.cast::<PyMapping>().map_err(|_| wrong_type("x", x, "a dict of numbers and strings"))?;
    let mut fields = Fields::default();
    for item in mapping.items()? {
        let (key, value) = item.extract()?;
        add_any(&key, &value, &mut fields)?;
    }
    Ok(fields)
}

/// The row, without a label.
pub fn row(x: &Bound<PyAny>) -> PyResult<Records> {
    let plain = x.cast::<PyDict>().map_or(Ok(None), plain_fields)?;
    let values = Values::Fields(vec![plain.map_or_else(|| any_fields(x), Ok)?]);
    Ok(Records { numbers: vec![LONE], values, ..Records::default() })
}

/// A row's label, which is the text of a class or else a number.
pub fn label(y: &Bound<PyAny>) -> PyResult<Cells> {
    Ok(match y.cast::<PyString>() {
        Ok(class) => Cells::Words(vec![0], [class.to_str()?.to_owned()].into()),
        Err(_) => Cells::Numbers(vec![y.extract()?]),
    })
}

pub fn labelled(row: Records, label: Cells, weight: f64) -> Block {
    let weights = (weight != 1.0).then(|| vec![weight]);
    Block::Records(Records { labels: Some((label, "label".into())), weights, ..row })
}

/// A regressor's value, the best of `classes`, or a dict of the probabilities of all. `classes` has
/// one for each of the model's labels.
pub fn answer<'py>(
    view: View,
    scratch: &mut Scratch,
    row: &Block,
    classes: &Bound<'py, PyList>,
    probabilities: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut values) = (classes.py(), Vec::new());
    let kind = if probabilities { AnswerKind::Probabilities } else { AnswerKind::Best };
    view.answers(row, kind, scratch, &mut values).map_err(raise)?;
    if view.labels().is_empty() {
        return Ok(PyFloat::new(py, values[0]).into_any());
    } else if !probabilities {
        return classes.get_item(values[0] as usize);
    }
    let (all, sum) = (PyDict::new(py), values.iter().sum::<f64>());
    classes.iter().zip(values).try_for_each(|(class, share)| all.set_item(class, share / sum))?;
    Ok(all.into_any())
}
