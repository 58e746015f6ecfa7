//! Where bytes come from, and the choices that go with one source of data.

mod positional;
mod stream;

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;

pub(crate) use self::positional::Positional;
use self::stream::OpenStream;
pub(crate) use self::stream::{ByteCount, Bytes, unreadable};
use super::kept_columns::KeptColumns;
use super::recording::Recording;
use super::selection::{Excerpt, Selection};
use super::warnings::Warnings;
use crate::model::error::{Error, Result, quoted};
use crate::model::options::Stop;
use crate::model::records::schema::Spelling;

/// A source of data. Compression (gzip, zstd, bzip2) is recognised by its first bytes.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    origin: Origin,
    labels: Option<Box<Input>>,
    /// Whether records must be delivered as soon as they arrive.
    is_prompt: bool,
    /// If set, only the blocks between these two fractions of the input are read.
    pub(crate) share: Option<[f64; 2]>,
    /// If set, only these records are read.
    pub(crate) selection: Option<Arc<Selection>>,
    /// The text encoding that the user has named, if any.
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) decimal_commas: Option<bool>,
    pub(crate) day_first: Option<bool>,
    /// Whether a folder's pictures are recognised by their file extensions alone.
    pub(crate) pictures_by_ending: bool,
    /// Whether it is read in order, even where a temporary copy would let it be mixed.
    pub(crate) is_never_copied: bool,
    /// For a part of a table in a folder: the columns that its `key=value` folders give it.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    pub(crate) folder_columns: Vec<(String, String)>,
    /// The columns whose cells are printed with the answers.
    pub(crate) kept: Option<Arc<KeptColumns>>,
    /// Present if its lines are the rows of Parquet or of a JSON document, as JSON.
    pub(crate) class_names: Option<Arc<ClassNames>>,
    /// The flag that ends its reading.
    pub(crate) stop: Stop,
    /// Whether it is a copy of a pipe.
    was_pipe: bool,
    open_stream: Option<Arc<OpenStream>>,
    warnings: Warnings,
}

/// For each column of whole numbers that stand for classes, the names of those.
pub(crate) type ClassNames = std::collections::BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf),
    Stdin,
    Memory(Arc<[u8]>),
    Recorded(Arc<Recording>),
    /// A temporary file that has no name, and its size.
    Temporary(Arc<File>, u64),
    /// A temporary file that holds all that a pipe gave, and is read as that pipe would be.
    Replay(Arc<File>, u64),
    /// Pieces of an input that has a size.
    Excerpt(Arc<Input>, Arc<Excerpt>),
}

impl Input {
    fn new(name: String, origin: Origin) -> Self {
        let (labels, share, encoding, decimal_commas) = (None, None, None, None);
        let warnings = Warnings::default();
        Self {
            name,
            origin,
            labels,
            is_prompt: false,
            share,
            selection: None,
            encoding,
            decimal_commas,
            day_first: None,
            pictures_by_ending: false,
            is_never_copied: false,
            folder_columns: Vec::new(),
            kept: None,
            class_names: None,
            stop: Stop::default(),
            was_pipe: false,
            open_stream: None,
            warnings,
        }
    }

    /// A file, or a named pipe.
    pub fn file(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(path.display().to_string(), Origin::File(path.to_owned()))
    }

    /// The standard input of the process.
    pub fn stdin() -> Self {
        Self::new("standard input".to_owned(), Origin::Stdin)
    }

    /// Bytes in memory. `name` stands for them in messages.
    pub fn memory(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(name.to_owned(), Origin::Memory(bytes.into().into()))
    }

    /// Gives an IDX or `.npy` array its labels: an array of one column, or text with one a line.
    pub fn with_labels(self, labels: Input) -> Self {
        Self { labels: Some(Box::new(labels)), ..self }
    }

    /// Names the encoding of its text and of any labels that it has, as in `shift_jis`. Without that,
    /// text is UTF-8. A byte-order mark overrides either.
    pub fn with_encoding(self, name: &str) -> Result<Self> {
        // Python and iconv spell some names in their own ways.
        let bare = name.replace(['-', '_'], "").to_ascii_lowercase();
        let bare = match &bare[..] {
            "utf8sig" => "utf8",
            "cp932" => "sjis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            "cp950" => "big5",
            bare => bare,
        };
        let spellings = [name, &name.replace('_', "-"), bare];
        let found =
            spellings.iter().find_map(|own| Encoding::for_label_no_replacement(own.as_bytes()));
        let encoding = found.ok_or_else(|| {
            Error::usage(format!("{} is not a value for --encoding", quoted(name)))
                .remedy("give one such as utf-8, latin1, windows-1251, shift_jis, euc-jp or gbk")
        })?;
        let labels = self.labels.clone().map(|labels| labels.with_encoding(name)).transpose()?;
        Ok(Self { encoding: Some(encoding), labels: labels.map(Box::new), ..self })
    }

    /// Sets whether `1,250` in a table means 1.25. By default this is detected from the cells.
    pub fn with_decimal_commas(self, commas: bool) -> Self {
        Self { decimal_commas: Some(commas), ..self }
    }

    /// Sets whether `01/02/2024` in a table is in February. By default this is detected from the cells.
    pub fn with_day_first(self, day_first: bool) -> Self {
        Self { day_first: Some(day_first), ..self }
    }

    /// What prediction or scoring has noticed about this input since the last call, such as files
    /// that were left out. Training gives the same as [`Event::Warning`](crate::Event::Warning).
    pub fn take_warnings(&self) -> Vec<String> {
        Self::take_all_warnings(std::slice::from_ref(self))
    }

    /// Like [`Self::take_warnings`] for a list, with one line for each kind of warning in all of it.
    pub fn take_all_warnings(inputs: &[Self]) -> Vec<String> {
        Warnings::take_all(inputs.iter().map(|input| &input.warnings))
    }

    /// The first warning of each kind, for a pipe that may never end. Further ones are counted
    /// for [`Self::take_warnings`]. A file gives none, so that each of its kinds takes one line.
    pub fn take_early_warnings(&self) -> Vec<String> {
        let is_due = self.warnings.has_new() && self.is_pipe();
        if is_due { self.warnings.take_new() } else { Vec::new() }
    }

    /// Records a warning.
    pub(crate) fn warn(&self, warning: impl FnOnce() -> Error) {
        self.warn_at(warning(), |warning| warning);
    }

    /// Records a warning. `locate` may be slow, so it is called only for the first of a kind.
    pub(crate) fn warn_at(&self, warning: Error, locate: impl FnOnce(Error) -> Error) {
        self.warnings.add(warning.cause(), || locate(warning.clone()).in_file(self).on_one_line());
    }

    pub(crate) fn spelling(&self) -> Spelling {
        Spelling { day_first: self.day_first, decimal_commas: self.decimal_commas }
    }

    /// Warns of any options for tables, where this input is no table.
    pub(crate) fn warn_of_table_options(&self) {
        for (flag, given) in [("--decimal", self.decimal_commas), ("--dates", self.day_first)] {
            if given.is_some() {
                self.warn(|| Error::usage(format!("{flag} does nothing, since this is no table")));
            }
        }
    }

    /// Records that a malformed record was skipped. `noun` says what kind of record it is.
    pub(crate) fn warn_of_skipped(&self, noun: &str, error: impl FnOnce() -> Error) {
        let text = || format!("skipped a {noun}: {}", error().in_file(self).on_one_line());
        self.warnings.add_skipped(text);
    }

    /// Whether its bytes come from another program, which may have died before their end.
    pub(crate) fn is_pipe(&self) -> bool {
        self.was_pipe || (self.size().is_none() && self.folder().is_none())
    }

    pub(crate) fn labels(&self) -> Option<&Input> {
        self.labels.as_deref()
    }

    pub(crate) fn prompt(&self, is_prompt: bool) -> Self {
        Self { is_prompt, ..self.clone() }
    }

    /// Whether the input is a pipe whose records must be processed as soon as they arrive.
    pub(crate) fn is_live(&self) -> bool {
        self.is_prompt && !self.is_repeatable()
    }

    /// A copy of this input that records the start of a pipe, so that it can be opened twice.
    pub(crate) fn recorded(&self) -> Self {
        let labels = self.labels().map(|labels| Box::new(labels.recorded()));
        let pipe = self.clone();
        let origin = match self.size() {
            None => Origin::Recorded(Arc::new(Recording::new(Box::new(move || pipe.open_raw())))),
            Some(_) => self.origin.clone(),
        };
        Self { origin, labels, ..self.clone() }
    }

    /// This input, read from a temporary file that holds its decompressed bytes.
    pub(crate) fn copied_to_file(&self, file: Arc<File>, size: u64) -> Self {
        Self { origin: Origin::Temporary(file, size), was_pipe: self.is_pipe(), ..self.clone() }
    }

    /// This input, read from a temporary file that has a line of JSON for each of its rows.
    pub(crate) fn converted(&self, file: Arc<File>, size: u64, names: ClassNames) -> Self {
        let class_names = Some(names.into());
        Self { encoding: None, class_names, open_stream: None, ..self.copied_to_file(file, size) }
    }

    /// This input, read from its decompressed bytes.
    pub(crate) fn copied_to_memory(&self, bytes: &[u8]) -> Self {
        Self { origin: Origin::Memory(bytes.into()), was_pipe: self.is_pipe(), ..self.clone() }
    }

    /// This input and its labels, where the copy of a pipe is read as the pipe itself would be.
    pub(crate) fn replayed(&self) -> Self {
        let origin = match &self.origin {
            Origin::Temporary(file, size) if self.was_pipe => Origin::Replay(file.clone(), *size),
            origin => origin.clone(),
        };
        Self { origin, labels: self.labels().map(|own| own.replayed().into()), ..self.clone() }
    }

    /// This input with only some of its records. With an excerpt, those are its bytes.
    pub(crate) fn selected(self, selection: Selection, excerpt: Option<Excerpt>) -> Self {
        let origin = match excerpt {
            Some(excerpt) => Origin::Excerpt(self.clone().into(), excerpt.into()),
            None => self.origin.clone(),
        };
        Self { origin, selection: Some(selection.into()), ..self }
    }

    /// Names this input in an error. The line or row of an excerpt becomes that in the whole file.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let error = self.selection.iter().fold(error, |error, own| own.renumber(error));
        match error.place() {
            (_, Some(row), _) if self.class_names.is_some() => error.map_line(|_| None).at_row(row),
            _ => error,
        }
        .in_file(self)
    }

    pub(crate) fn keeping(self, kept: Option<Arc<KeptColumns>>) -> Self {
        Self { kept, ..self }
    }

    /// A file in this folder, which is read as the folder would be and shares its warnings.
    pub(crate) fn part_at(&self, path: &Path, folder_columns: Vec<(String, String)>) -> Self {
        let Self { name, origin, .. } = Self::file(path);
        Self { name, origin, folder_columns, ..self.clone() }
    }

    /// This input with its labels, whose reading ends once a stop is requested.
    pub(crate) fn stop_on(self, stop: &Stop) -> Self {
        let labels = self.labels.map(|labels| Box::new(labels.stop_on(stop)));
        Self { stop: stop.clone(), labels, ..self }
    }

    /// A copy for a trial reading, whose warnings do not reach the user.
    pub(crate) fn without_warnings(&self) -> Self {
        Self { warnings: Warnings::default(), ..self.clone() }
    }

    /// Reads a compressed file in order, as version 0.1.0 did, so that its checkpoints can resume.
    pub(crate) fn never_copied(self) -> Self {
        Self { is_never_copied: true, ..self }
    }

    /// Lists a folder by file extension, as version 0.1.0 did, so that its checkpoints can resume.
    pub(crate) fn with_pictures_by_ending(&self) -> Self {
        Self { pictures_by_ending: true, ..self.clone() }
    }

    pub(crate) fn share(self, share: [f64; 2]) -> Self {
        Self { share: Some(share), ..self }
    }

    pub(crate) fn is_share(&self) -> bool {
        self.share.is_some()
    }

    pub(crate) fn whole(&self) -> Self {
        Self { share: None, ..self.clone() }
    }

    /// The path, if it is that of a folder.
    pub(crate) fn folder(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) if path.is_dir() => Some(path),
            _ => None,
        }
    }

    /// Refuses a file of labels beside data that has its own.
    pub(crate) fn refuse_labels(&self) -> Result<()> {
        let error = Error::usage("a file of labels goes only with an IDX or .npy array");
        let error = error.in_file(self).remedy("leave it out: this data holds its own labels");
        self.labels.as_ref().map_or(Ok(()), |_| Err(error))
    }

    /// The size in bytes, unless this is a pipe.
    pub(crate) fn size(&self) -> Option<u64> {
        let metadata = match &self.origin {
            Origin::File(path) => path.metadata(),
            Origin::Memory(bytes) => return Some(bytes.len() as u64),
            Origin::Temporary(_, size) => return Some(*size),
            Origin::Excerpt(_, excerpt) => return Some(excerpt.size()),
            Origin::Stdin | Origin::Recorded(_) | Origin::Replay(..) => return None,
        };
        metadata.ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// Whether it can be read more than once, with its labels.
    pub(crate) fn is_repeatable(&self) -> bool {
        (self.size().is_some() || self.folder().is_some())
            && self.labels().is_none_or(Self::is_repeatable)
    }
}

/// Each input, followed by any file of its labels.
pub(crate) fn files(inputs: &[Input]) -> impl Iterator<Item = &Input> {
    inputs.iter().flat_map(|input| [Some(input), input.labels()]).flatten()
}

/// Rejects bad inputs early: no input, a missing file, a folder, or one pipe used twice.
pub(crate) fn check_inputs<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
    let (mut any, mut stdin) = (false, false);
    for input in inputs.into_iter().flat_map(|input| files(std::slice::from_ref(input))) {
        any = true;
        match &input.origin {
            Origin::Stdin if std::mem::replace(&mut stdin, true) => {
                return Err(Error::usage("standard input can be read only once")
                    .remedy("give `-` once, and files for the rest"));
            }
            Origin::File(path) if path.is_dir() => {
                let error = Error::data("this is a folder, not a file").in_file(input);
                return Err(error.remedy("name the files in it; pictures go to `train cnn`"));
            }
            Origin::File(path) => {
                // Opening a named pipe would use it up.
                let found = path.metadata().and_then(|metadata| match metadata.is_file() {
                    true => File::open(path).map(drop),
                    false => Ok(()),
                });
                found.map_err(|error| {
                    Error::io("open it", &error).in_file(input).remedy("check the path")
                })?;
            }
            _ => {}
        }
    }
    if any { Ok(()) } else { Err(Error::usage("no data was given")) }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
