//! An extended attribute on a file of predictions that records which run wrote the file.
//!
//! Content alone cannot distinguish predictions from labels, or a killed run from a finished one.

use std::path::Path;

const NAME: &str = "user.aitken.predictions";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The file system does not support extended attributes.
    Unknown,
    /// The file lacks the attribute, so it holds no predictions.
    Foreign,
    /// The last run has not ended. Holds its starting model's example count and its start offset.
    Unfinished {
        examples: u64,
        offset: u64,
    },
    Finished,
}

impl Origin {
    pub fn of(path: &Path) -> Self {
        let Ok(note) = xattr::get_deref(path, NAME) else { return Self::Unknown };
        match note.map(|note| serde_json::from_slice::<[u64; 2]>(&note)) {
            None => Self::Foreign,
            Some(Ok([examples, offset])) => Self::Unfinished { examples, offset },
            Some(Err(_)) => Self::Finished,
        }
    }

    /// Writes the attribute. Failure is ignored: where none can be written, none is expected later.
    pub fn write(self, path: &Path) {
        let note = match self {
            Self::Unfinished { examples, offset } => format!("[{examples},{offset}]"),
            Self::Finished | Self::Unknown | Self::Foreign => "finished".into(),
        };
        let _ = xattr::set_deref(path, NAME, note.as_bytes());
    }
}
