//! The files of `--vectors` and `--lexicon`.

use std::path::PathBuf;

use aitken::{Lexicon, Options, Vectors};

use crate::Failure;
use crate::sources::Spelling;

/// Parses the value of `--lexicon`.
pub fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, path)| !path.is_empty());
    let (name, path) = parts.ok_or("give a name and a file, as in cities=cities.txt")?;
    Ok((name.to_owned(), path.into()))
}

#[derive(Default)]
pub struct ResourceFiles<'a> {
    pub vectors: Option<&'a PathBuf>,
    pub lexicons: &'a [(String, PathBuf)],
}

impl ResourceFiles<'_> {
    /// All the files that may be read.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.lexicons.iter().map(|(_, path)| path.clone()));
        match self.vectors {
            Some(path) if path.is_dir() => {
                paths.extend(["vocab.txt", "model.safetensors"].map(|name| path.join(name)));
            }
            file => paths.extend(file.cloned()),
        }
        paths
    }

    /// Reads the files into the options.
    pub fn read(&self, spelling: &Spelling, options: &mut Options) -> Result<(), Failure> {
        let input =
            |path| Ok::<_, Failure>(spelling.inputs(std::slice::from_ref(path), &[])?.remove(0));
        for (name, path) in self.lexicons {
            options.add_lexicon(Lexicon::read(name, &input(path)?)?)?;
        }
        if let Some(path) = self.vectors {
            options.set_vectors(Vectors::read(&input(path)?)?);
        }
        Ok(())
    }
}
