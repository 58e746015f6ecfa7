//! `aitken._native`: it converts Python's objects and calls the library. `_native.pyi` describes it.

mod arrow;
mod crfsuite;
mod data;
mod errors;
mod fields;
mod items;
mod labeller;
mod matrices;
mod model;
mod resources;
mod sequences;
mod session;
mod spans;
mod train;
mod watcher;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use aitken::{Output, OutputKind};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrow::{ArrowTable, list_widths};
    #[pymodule_export]
    use crate::crfsuite::{ItemSequence, crfsuite_contents, to_crfsuite};
    #[pymodule_export]
    use crate::labeller::Labeller;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::resources::Resources;
    #[pymodule_export]
    use crate::session::{RestorePoint, Session};
    #[pymodule_export]
    use crate::train::{crf_passes, merge, options_for_merging, specs, train, train_and_evaluate};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const SET_MARK: char = aitken::binding::SET_MARK;

    #[pymodule_export]
    const WIDTH_MARK: char = aitken::binding::WIDTH_MARK;

    #[pyfunction]
    fn check_classes(labels: Vec<String>) -> PyResult<()> {
        aitken::binding::check_classes(&labels).map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn check_export(path: PathBuf) -> PyResult<()> {
        Output::new(path, OutputKind::Export).check().map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn write_dump(py: Python, path: PathBuf, text: &str) -> PyResult<()> {
        let output = Output::new(path, OutputKind::Text { noun: "dump", start: "FILEHEADER = {" });
        py.detach(|| output.write_in_place(text.as_bytes())).map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn is_divisible(file: crate::data::File) -> PyResult<bool> {
        aitken::binding::is_divisible(&file.input()?).map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn may_be_empty(file: crate::data::File) -> PyResult<bool> {
        aitken::binding::may_be_empty(&file.input()?).map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn list_parts(file: crate::data::File) -> PyResult<Option<Vec<PathBuf>>> {
        aitken::binding::list_parts(&file.input()?).map_err(crate::errors::raise)
    }

    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| aitken_cli::main(arguments))
    }
}
