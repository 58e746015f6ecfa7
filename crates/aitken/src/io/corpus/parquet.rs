//! Writes the rows of a Parquet file as JSON, with the names that Hugging Face stores for classes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::io::arrow::cells::{Lists, is_text};
use crate::io::input::{ClassNames, Input};
use crate::io::rows::parquet::bytes::{FileBytes, damaged, guarded};
use crate::model::error::Result;

/// A row may be a whole document.
const BATCH_ROWS: usize = 128;

/// Hands `write` each row of a file that has a size. Returns the names of each column's classes.
pub(super) fn copy(
    input: &Input,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<ClassNames> {
    let bytes = FileBytes { input: Arc::new(input.clone()), size: input.size().unwrap_or(0) };
    guarded(|| {
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).map_err(damaged)?;
        let schema = builder.schema().clone();
        let stored = builder.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let stored =
            stored.filter(|entry| entry.key == "huggingface").find_map(|own| own.value.as_ref());
        let info = stored.or(schema.metadata().get("huggingface"));
        let info: Value = info.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let features = &info["info"]["features"];

        let fields = schema.fields().iter().enumerate();
        let wanted = fields.filter(|(_, field)| is_wanted(field.data_type())).map(|(at, _)| at);
        let mask = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let reader = builder.with_projection(mask).with_batch_size(BATCH_ROWS).build();
        for batch in reader.map_err(damaged)? {
            let batch = batch.map_err(damaged)?;
            for row in 0..batch.num_rows() {
                let columns = batch.schema_ref().fields().iter().zip(batch.columns());
                let cells = columns.map(|(field, array)| {
                    (field.name().clone(), value(array, row, &features[field.name()]))
                });
                write(Value::Object(cells.collect()).to_string().as_bytes())?;
            }
        }
        let names = |field: &arrow_schema::FieldRef| {
            let names = item_of(&features[field.name()])["names"].as_array()?.iter();
            Some((
                field.name().clone(),
                names.filter_map(Value::as_str).map(String::from).collect(),
            ))
        };
        Ok(schema.fields().iter().filter_map(names).collect())
    })
}

/// Whether a column may hold text, tokens, tags or spans, unlike pictures and vectors.
fn is_wanted(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            is_wanted(item.data_type())
        }
        DataType::Struct(members) => members.iter().any(|member| is_wanted(member.data_type())),
        DataType::Dictionary(_, values) => is_wanted(values),
        DataType::Null | DataType::Boolean => true,
        _ => is_text(data_type) || data_type.is_integer(),
    }
}

/// The description of a list's items. Hugging Face writes it in two ways.
fn item_of(feature: &Value) -> &Value {
    feature.get("feature").or(feature.get(0)).unwrap_or(feature)
}

/// One value, with Hugging Face's description of it. A type that is of no use here gives null.
fn value(array: &dyn Array, row: usize, feature: &Value) -> Value {
    if array.is_null(row) {
        return Value::Null;
    } else if let Some(lists) = Lists::of(array) {
        return lists.range(row).map(|at| value(lists.items(), at, item_of(feature))).collect();
    }
    let class = |number: Value| {
        let name = number.as_u64().and_then(|number| feature["names"].get(number as usize));
        name.cloned().unwrap_or(number)
    };
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Struct(fields) => {
            // A list of structs may be stored as a struct of lists.
            let members = fields.iter().zip(array.as_struct().columns());
            let members = members.map(|(field, member)| {
                (field.name().clone(), value(member, row, &item_of(feature)[field.name()]))
            });
            Value::Object(members.collect())
        }
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => array.key(row).map_or(Value::Null, |at| value(array.values(), at, feature)),
            _ => Value::Null,
        },
        _ => downcast_integer_array! {
            array => class(array.value(row).into()),
            _ => Value::Null,
        },
    }
}
