//! Tables of pyarrow, polars and others, through Arrow's C stream interface. Their memory is shared.

use std::ffi::CStr;

use aitken::binding::{self, ListWidths};
use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::raise;

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

#[pyclass(frozen, module = "aitken._native")]
pub struct ArrowTable(pub binding::ArrowTable);

#[pymethods]
impl ArrowTable {
    #[new]
    fn new(table: &Bound<PyAny>, widths: ListWidths) -> PyResult<Self> {
        let unreadable = |error| {
            PyTypeError::new_err(format!(
                "X cannot be read as an Arrow table: {error}\n\
                 help: give columns of numbers, strings, times, lists or structs"
            ))
        };
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(CAPSULE_NAME))?.cast();
        // SAFETY: By Arrow's PyCapsule interface, a capsule of this name holds a valid
        // `ArrowArrayStream`. The call moves it out, and leaves one that is marked as released.
        #[expect(unsafe_code)]
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) };
        let reader = reader.map_err(unreadable)?;
        let schema = reader.schema();
        let batches = reader.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        binding::ArrowTable::new(&schema, &batches, &widths).map(Self).map_err(raise)
    }

    #[getter]
    fn columns(&self) -> Vec<(&str, Option<&str>)> {
        self.0.columns().collect()
    }
}

#[pyfunction]
pub fn list_widths(names: Vec<String>) -> ListWidths {
    binding::list_widths(names.iter().map(String::as_str))
}
