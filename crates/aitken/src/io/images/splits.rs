//! Recognises a folder that holds the parts of a data set, such as `train/` and `test/`, whose names
//! would otherwise be taken for the classes.

use std::path::Path;

use super::folder::Entry;
use crate::model::error::{Error, Result, quoted};

#[derive(Clone, Copy, PartialEq)]
enum Split {
    Training,
    Validation,
    Test,
}

impl Split {
    /// The part that a name such as `train`, `seg_test` or `Validation Set` stands for.
    fn named(name: &str) -> Option<Self> {
        name.to_lowercase().split(|c: char| !c.is_alphabetic()).find_map(|word| match word {
            "train" | "training" | "trainset" => Some(Self::Training),
            "val" | "valid" | "validation" | "dev" | "eval" | "evaluation" => {
                Some(Self::Validation)
            }
            "test" | "testing" | "testset" => Some(Self::Test),
            _ => None,
        })
    }
}

/// Refuses a folder whose subfolders name two different parts, or whose only one names a part.
/// Among other classes, `train` alone is a vehicle.
pub(super) fn check_classes(folder: &Path, entries: &[Entry]) -> Result<()> {
    let mut classes: Vec<_> = entries.iter().filter_map(|entry| entry.label.as_deref()).collect();
    classes.dedup();
    let parts: Vec<_> =
        classes.iter().filter_map(|&name| Some((name, Split::named(name)?))).collect();
    let Some(&(first, split)) = parts.first() else { return Ok(()) };
    let is_nested = |entry: &Entry| entry.path.parent().and_then(Path::parent) != Some(folder);
    let is_lone_part = classes.len() == 1 && entries.iter().all(is_nested);
    if !is_lone_part && parts.iter().all(|part| part.1 == split) {
        return Ok(());
    }
    let names: Vec<_> = parts.iter().map(|part| quoted(part.0)).collect();
    let training = parts.iter().find(|part| part.1 == Split::Training).map_or(first, |part| part.0);
    Err(Error::data(format!(
        "its subfolders are the parts of a data set, and not classes: {}",
        names.join(", ")
    ))
    .remedy(format!(
        "give the folder that has a subfolder for each class, such as {}, and another part with --test",
        folder.join(training).display()
    )))
}
