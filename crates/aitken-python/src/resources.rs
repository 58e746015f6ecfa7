//! Word vectors and lexicons that have been read, for a new model to store.

use aitken::{Lexicon, Options, Vectors};
use pyo3::prelude::*;

use crate::data::File;
use crate::errors::raise;

#[pyclass(frozen, module = "aitken._native")]
pub struct Resources {
    vectors: Option<Vectors>,
    lexicons: Vec<Lexicon>,
}

#[pymethods]
impl Resources {
    #[new]
    fn new(
        py: Python,
        vectors: Option<File>,
        files: Vec<(String, File)>,
        lists: Vec<(String, Vec<String>)>,
    ) -> PyResult<Self> {
        py.detach(|| {
            let mut lexicons = Vec::new();
            for (name, file) in files {
                lexicons.push(Lexicon::read(&name, &file.input()?).map_err(raise)?);
            }
            for (name, phrases) in lists {
                lexicons.push(Lexicon::new(&name, phrases).map_err(raise)?);
            }
            let vectors = vectors.map(|file| Vectors::read(&file.input()?).map_err(raise));
            Ok(Self { vectors: vectors.transpose()?, lexicons })
        })
    }
}

impl Resources {
    pub fn add_to(&self, options: &mut Options) -> PyResult<()> {
        if let Some(vectors) = &self.vectors {
            options.set_vectors(vectors.clone());
        }
        let mut lexicons = self.lexicons.iter().cloned();
        lexicons.try_for_each(|lexicon| options.add_lexicon(lexicon).map(drop)).map_err(raise)
    }
}
