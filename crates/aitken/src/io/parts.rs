//! A folder of Parquet files that are the parts of one table, as Spark, Dask and DuckDB write it.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::input::{Input, check_inputs};
use super::seekable::is_parquet_file;
use crate::model::error::{Error, Result, counted};

/// The value in a folder's name that stands for a missing one.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A table of one of these formats has this folder. Its Parquet files include deleted rows.
const VERSIONED_TABLES: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// Checks the inputs of a linear model, and puts the parts of each folder in its place.
pub(crate) fn with_parts(inputs: &[Input]) -> Result<Vec<Input>> {
    let mut all = Vec::new();
    for input in inputs {
        match input.folder() {
            Some(folder) => {
                let paths = list(input, folder)?;
                all.extend(paths.iter().map(|path| part(input, folder, path)));
            }
            None => all.push(input.clone()),
        }
    }
    check_inputs(&all).map(|()| all)
}

/// The file at `path` below the folder. Each `key=value` folder on the way to it gives it a column.
pub(crate) fn part(input: &Input, folder: &Path, path: &Path) -> Input {
    let between = path.parent().and_then(|parent| parent.strip_prefix(folder).ok());
    let column = |name: &std::ffi::OsStr| {
        let name = name.to_string_lossy();
        let (key, value) = name.split_once('=')?;
        Some((unescaped(key), if value == HIVE_NULL { String::new() } else { unescaped(value) }))
    };
    input.part_at(path, between.into_iter().flatten().filter_map(column).collect())
}

/// The paths of the Parquet files below the input's folder, in the order of their names.
pub(crate) fn list(input: &Input, folder: &Path) -> Result<Vec<PathBuf>> {
    if let Some(format) = versioned_format(folder) {
        let cause = format!("this is a table of {format}, whose files may hold deleted rows too");
        return Err(Error::data(cause).in_file(input).remedy("export the table as plain Parquet"));
    }
    let (mut parts, mut others) = (Vec::new(), Vec::new());
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true);
    let walk = walk.sort_by(|a, b| name_order(a).cmp(&name_order(b)));
    for entry in walk.into_iter().filter_entry(is_data) {
        let entry = entry.map_err(|error| {
            let path = error.path().unwrap_or(folder).display().to_string();
            Error::io("read it", &error.into()).in_file(path).remedy("check it, or remove it")
        })?;
        if entry.file_type().is_file() {
            let is_named = entry.path().extension().is_some_and(|ending| ending == "parquet");
            let is_part = is_parquet_file(&Input::file(entry.path()));
            if is_named && !is_part {
                let error = Error::data("this part of the table is not a Parquet file");
                return Err(error.in_file(entry.path().display()).remedy("copy it again"));
            }
            if is_part { &mut parts } else { &mut others }.push(entry.into_path());
        }
    }
    if parts.is_empty() {
        let error = Error::data("this is a folder, and it holds no Parquet files").in_file(input);
        return Err(error.remedy("name the files in it; pictures go to `train cnn`"));
    } else if let Some(first) = others.first() {
        let (count, first) = (counted(others.len(), "file"), first.display());
        input.warn(|| Error::data(format!("left out {count} not in Parquet, such as {first}")));
    }
    Ok(parts)
}

fn versioned_format(folder: &Path) -> Option<&'static str> {
    let is_iceberg = || {
        let mut entries = folder.join("metadata").read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().as_encoded_bytes().ends_with(b".metadata.json"))
    };
    let marked = VERSIONED_TABLES.iter().find(|(log, _)| folder.join(log).is_dir());
    marked.map(|(_, format)| *format).or_else(|| is_iceberg().then_some("Iceberg"))
}

/// Whether an entry may hold data, unlike `_SUCCESS`, `_metadata`, `_temporary` and `.crc` files.
fn is_data(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    let is_hidden = name.starts_with(b".") || name.ends_with(b".crc");
    !is_hidden && (!name.starts_with(b"_") || name.contains(&b'='))
}

/// A key that sorts names by the numbers in them, so that `part.2` comes before `part.10`.
fn name_order(entry: &DirEntry) -> Vec<(usize, &[u8])> {
    let name = entry.file_name().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run)).collect()
}

/// A folder's name with its `%20` and the like decoded.
fn unescaped(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
}
