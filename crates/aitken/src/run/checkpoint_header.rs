//! What a checkpoint knows of its inputs, and what follows from that for a run that resumes it.

use serde::{Deserialize, Serialize};

use crate::io::fingerprint::Fingerprint;
use crate::io::input::{Input, files};
use crate::io::output::Mark;
use crate::learn::report::{Event, Observer};
use crate::model::error::{Error, Result};

/// The most files of earlier runs that are remembered.
const PAST_FILES: usize = 10_000;

/// A place in the inputs of a run.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The parcels that have been read, their hash, and the records taken from the last.
    pub parcels: u64,
    pub digest: u64,
    pub records: usize,
}

/// The header of a checkpoint's state.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CheckpointHeader {
    /// The fingerprints of the run's files. Empty if the run read a pipe.
    pub files: Vec<Fingerprint>,
    /// The fingerprints of the files of earlier runs.
    #[serde(default)]
    pub past: Vec<Fingerprint>,
    /// Where the run stopped in its files, or `None` if it reached their end.
    pub position: Option<Position>,
    /// Present if a [`Head`](crate::io::head::Head) follows, and not the state of an engine.
    #[serde(rename = "young")]
    pub restart: Option<Restart>,
    /// The length of the predictions file at this checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predictions: Option<Mark>,
    /// Whether the pictures of any folders were found by their content, and not just by their names.
    #[serde(default)]
    pub sniffs_pictures: bool,
    /// Whether long compressed files were mixed through a temporary copy, and not read in order.
    #[serde(default)]
    pub copies_files: bool,
}

/// The information needed to restart training from a saved head.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restart {
    pub options: Vec<(String, String)>,
    pub template: Option<String>,
}

impl CheckpointHeader {
    /// The inputs with their fingerprints. The same inputs are read as they were for this header.
    pub fn recognise(&self, inputs: Vec<Input>) -> Result<(Vec<Input>, Vec<Fingerprint>)> {
        let files = Fingerprint::of_all(&inputs)?;
        let has_folder = inputs.iter().any(|input| input.folder().is_some());
        if has_folder && !self.sniffs_pictures && files != self.files {
            let by_ending: Vec<_> = inputs.iter().map(Input::with_pictures_by_ending).collect();
            if Fingerprint::of_all(&by_ending).is_ok_and(|files| files == self.files) {
                return Ok((by_ending, self.files.clone()));
            }
        }
        if !self.copies_files && !files.is_empty() && files == self.files {
            return Ok((inputs.into_iter().map(Input::never_copied).collect(), files));
        }
        Ok((inputs, files))
    }

    /// The header of the next run, which reads these files.
    pub fn followed_by(mut self, files: Vec<Fingerprint>) -> Self {
        let sniffs_pictures = self.sniffs_pictures || self.files != files;
        let copies_files = self.copies_files || self.files != files;
        if self.files != files {
            self.past.append(&mut self.files);
        }
        self.past.drain(..self.past.len().saturating_sub(PAST_FILES));
        Self { files, past: self.past, sniffs_pictures, copies_files, ..Self::default() }
    }

    /// The first input that has been learned from, or has grown from the file that had its place.
    fn repeated<'a>(&self, inputs: &'a [Input]) -> Option<&'a Input> {
        let is_repeat = |&(at, file): &(usize, &Input)| {
            let size = file.size();
            let alike = self.past.iter().chain(&self.files).filter(|old| Some(old.size) == size);
            self.files.get(at).into_iter().chain(alike).any(|old| old.starts(file))
        };
        files(inputs).enumerate().find(is_repeat).map(|found| found.1)
    }

    /// Where to start in the inputs, whose fingerprints are `now`. `None` if they hold nothing new.
    pub fn start_in(
        &self,
        inputs: &[Input],
        now: &[Fingerprint],
        observe: Observer,
    ) -> Result<Option<Position>> {
        let mut warn = |text: String| observe(Event::Warning(text));
        match self.position {
            _ if self.files.is_empty() => {}
            Some(position) if self.files == now => return Ok(Some(position)),
            None if self.files == now => {
                warn("the checkpoint has already learned all of this data; for another pass, pipe it in".into());
                return Ok(None);
            }
            Some(_) if now.is_empty() => warn(
                "the checkpoint stopped in the middle of its files, whose rest is left out".into(),
            ),
            Some(_) => {
                let differs = self.files.iter().zip(now).position(|(old, new)| old != new);
                let changed = differs.filter(|_| self.files.len() == now.len());
                let error = match changed.and_then(|at| files(inputs).nth(at)) {
                    Some(file) => Error::data(
                        "this file has changed, or is not the one that the checkpoint stopped in",
                    )
                    .in_file(file),
                    None => Error::data(
                        "the list of files has changed since the checkpoint stopped in it",
                    ),
                };
                return Err(
                    error.remedy("give the same files again, or pipe in the data to go on with")
                );
            }
            None => {}
        }
        if let Some(file) = self.repeated(inputs) {
            warn(format!(
                "{file} starts with data that the checkpoint has learned, and will learn again"
            ));
        }
        Ok(Some(Position::default()))
    }
}
