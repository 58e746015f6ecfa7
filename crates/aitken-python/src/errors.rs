//! The library's errors as Python's.

use aitken::{ErrorKind, Kind, Options};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;

pub fn raise(error: aitken::Error) -> PyErr {
    let message = in_python_terms(&error.to_string());
    match error.kind() {
        ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// An option's name as a keyword argument.
pub fn keyword(option: &str) -> String {
    match option {
        "lambda" => "lambda_".into(),
        // In scikit-learn, `alpha` is a penalty.
        "alpha" => "psa_alpha".into(),
        _ => option.replace('-', "_"),
    }
}

/// A message with the command's flags spelled as keyword arguments.
pub fn in_python_terms(message: &str) -> String {
    let mut parts = message.split("--");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let (name, rest) = part.split_at(end.unwrap_or(part.len()));
        let mut specs = [Kind::Crf, Kind::Linear, Kind::Cnn].into_iter().flat_map(Options::specs);
        match matches!(name, "folds" | "test-last") || specs.any(|spec| spec.name == name) {
            true => format!("{text}`{}`{rest}", keyword(name)),
            false if name == "vectors" => format!("{text}`vectors`{rest}"),
            false if name == "lexicon" => format!("{text}`lexicons`{rest}"),
            false if matches!(name, "encoding" | "decimal") => {
                format!("{text}`aitken.File(path, {name}=...)`{rest}")
            }
            false => format!("{text}--{part}"),
        }
    })
}

/// Says which item a `TypeError` or `ValueError` is about. Any other error is the user's own.
#[cold]
pub fn about(py: Python, place: impl std::fmt::Display, error: PyErr) -> PyErr {
    let message = error.value(py).to_string();
    let message = format!("{place}{}{message}", if message.starts_with('[') { "" } else { ": " });
    let located = if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(message)
    } else if error.is_instance_of::<PyValueError>(py) {
        PyValueError::new_err(message)
    } else {
        return error;
    };
    // One that came from the user's code has a traceback worth keeping.
    located.set_cause(py, error.traceback(py).map_or(error.cause(py), |_| Some(error)));
    located
}

/// `wanted` completes "give ...".
#[cold]
pub fn wrong_type(what: &str, found: &Bound<PyAny>, wanted: &str) -> PyErr {
    let name = found.get_type().name().map_or("?".into(), |name| name.to_string());
    PyTypeError::new_err(format!("{what} cannot be of type {name}\nhelp: give {wanted}"))
}
