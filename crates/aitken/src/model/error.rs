//! The library's one error type: where, why, and what to do about it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io;

/// The result of anything in this library that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is unknown, out of range or at odds with another.
    Usage,
    /// Data, a template or a model file is malformed.
    Data,
    /// The system refused to read or write.
    Io(io::ErrorKind),
    /// A [`Stop`](crate::Stop) was requested.
    Interrupted,
}

/// A failure, displayed as `file:line: cause`, with a remedy on a second line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    line: Option<u64>,
    /// The row, for an error in an array, which has no lines.
    row: Option<u64>,
    cause: String,
    remedy: Option<String>,
}

impl Error {
    /// The category of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the place and the remedy.
    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    fn new(kind: ErrorKind, cause: String) -> Self {
        Self(Box::new(Details { kind, file: None, line: None, row: None, cause, remedy: None }))
    }

    pub(crate) fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, cause.into())
    }

    pub(crate) fn data(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, cause.into())
    }

    pub(crate) fn diverged() -> Self {
        Self::data("training diverged, and no model was saved").remedy("give a smaller --eta0")
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "training was stopped".into())
    }

    /// An I/O error. `action` completes "cannot ...".
    pub(crate) fn io(action: &str, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), format!("cannot {action}: {error}"))
    }

    /// Names the file, unless one is named already.
    pub(crate) fn in_file(mut self, file: impl Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    pub(crate) fn at_row(mut self, row: u64) -> Self {
        self.0.row = Some(row);
        self
    }

    /// Replaces the line's number, if there is one.
    pub(crate) fn map_line(mut self, change: impl FnOnce(u64) -> Option<u64>) -> Self {
        self.0.line = self.0.line.and_then(change);
        self
    }

    /// Replaces the row's number, if there is one.
    pub(crate) fn map_row(mut self, change: impl FnOnce(u64) -> Option<u64>) -> Self {
        self.0.row = self.0.row.and_then(change);
        self
    }

    /// The file, the line and the row.
    pub(crate) fn place(&self) -> (Option<&str>, Option<u64>, Option<u64>) {
        (self.0.file.as_deref(), self.0.line, self.0.row)
    }

    pub(crate) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Appends a note to the cause.
    pub(crate) fn noting(mut self, note: impl Display) -> Self {
        self.0.cause = format!("{}; {note}", self.0.cause);
        self
    }

    /// The text of a warning, whose remedy follows its cause on the same line.
    pub(crate) fn on_one_line(&self) -> String {
        self.to_string().replace("\nhelp: ", ": ")
    }
}

impl Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_deref().map(on_one_line), self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if let Some(row) = self.row {
            write!(f, "row {row}: ")?;
        }
        f.write_str(&on_one_line(&self.cause))?;
        match &self.remedy {
            Some(remedy) => write!(f, "\nhelp: {}", on_one_line(remedy)),
            None => Ok(()),
        }
    }
}

/// The user's text for a message: in quotes, with control characters escaped, and cut if long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The user's text with its line ends, tabs and terminal codes escaped.
pub(crate) fn on_one_line(text: &str) -> Cow<'_, str> {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    if text.contains(char::is_control) { text.chars().map(spell).collect() } else { text.into() }
}

/// A count with its noun: "1 column", "3 columns".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The error for a damaged model file.
pub(crate) fn damaged(detail: &str) -> Error {
    Error::data(format!("the model is damaged: {detail}"))
        .remedy("restore it from a copy, or train it again")
}
