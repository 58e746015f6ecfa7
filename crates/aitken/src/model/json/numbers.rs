//! Reads a record that is an array of numbers, or arrays of such arrays.

use serde_json::Value;

use super::syntax::{malformed, without_python_words};
use crate::model::error::{Error, Result};

/// The dimensions of an array, and its numbers in order. A null is NaN. The array may also be the
/// only member of an object, as in `{"pixels": [[0, 255]]}`.
pub(super) fn read_array(record: &str) -> Result<(Vec<usize>, Vec<f64>)> {
    let parsed = serde_json::from_str::<Value>(record).or_else(|error| {
        without_python_words(record).map_or(Err(error), |fixed| serde_json::from_str(&fixed))
    });
    let parsed = parsed.map_err(|error| malformed(&error))?;
    let only = parsed.as_object().filter(|all| all.len() == 1).and_then(|all| all.values().next());
    let array = only.unwrap_or(&parsed);
    let (mut shape, mut first) = (Vec::new(), Some(array));
    while let Some(Value::Array(items)) = first {
        shape.push(items.len());
        first = items.first();
    }
    if shape.is_empty() || shape.contains(&0) {
        return Err(Error::data("this record is not an array of numbers"));
    }
    let mut values = Vec::new();
    flatten(array, &shape, &mut values)?;
    Ok((shape, values))
}

fn flatten(value: &Value, shape: &[usize], out: &mut Vec<f64>) -> Result<()> {
    match (value, shape) {
        (Value::Array(items), [length, rest @ ..]) if items.len() == *length => {
            return items.iter().try_for_each(|item| flatten(item, rest, out));
        }
        (Value::Number(_) | Value::Null, []) => out.push(value.as_f64().unwrap_or(f64::NAN)),
        (Value::Array(_), _) | (_, [_, ..]) => {
            return Err(Error::data("the arrays of this record differ in length or in depth"));
        }
        (_, []) => return Err(Error::data("this array holds something that is not a number")),
    }
    Ok(())
}
