//! Decides which pipes and compressed files are copied to temporary files, so that their blocks can
//! be shuffled as those of a plain file are.
//!
//! The start of a stream cannot show that the rest is like it: a second corpus may follow the first.
//! So the default is to copy. A CRF or a net learns so slowly that the copy costs it next to
//! nothing. A linear model stops copying once a long stretch of rows has proved to be shuffled.

use super::row_order::are_shuffled;
use crate::io::arrays::is_array;
use crate::io::blocks::BLOCK_BYTES;
use crate::io::input::Input;
use crate::io::line_ends::count_lines;
use crate::io::parcel::{Parcel, Reader};
use crate::io::rows::chunk::Chunk;
use crate::io::rows::reader::RowReader;
use crate::io::spool::{Copied, Spool, temporary_room};
use crate::learn::report::{Event, Observer, Progress};
use crate::learn::shuffle::buffer_bytes;
use crate::model::error::{Error, Result};
use crate::model::linear::model::Linear;
use crate::model::options::Settings;

/// Rows that are shuffled over this many bytes are taken to be shuffled to their end.
const TESTED_BYTES: u64 = 256 << 20;

/// A longer list of inputs is mixed well enough by reading all of them at once.
const MAX_COPIED_INPUTS: usize = 16;

/// About what a cell or a feature takes in the shuffle buffer. A line adds as much as two.
pub(crate) const FIELD_BYTES: f64 = 16.0;

pub(crate) struct Mixing<'a> {
    pub settings: &'a Settings,
    /// The model that will read the data, if it is linear.
    pub linear: Option<&'a Linear>,
    pub check_stop: &'a dyn Fn() -> Result<()>,
    pub observe: Observer<'a>,
}

impl Mixing<'_> {
    /// The inputs to read in place of these. They have the same names and the same data.
    pub fn prepare(&mut self, inputs: &[Input]) -> Result<Vec<Input>> {
        let mut inputs = inputs.to_vec();
        let count = inputs.len();
        // Several passes shuffle their cache, and a live pipe is learned from as it arrives.
        if self.settings.shuffle_seed().is_none()
            || self.settings.is_cached()
            || count > MAX_COPIED_INPUTS
            || inputs.iter().any(Input::is_live)
        {
            return Ok(inputs);
        }
        let mut room = temporary_room();
        for input in &mut inputs {
            if !needs_copy(input)? {
                // One program may write the pipes in turn, so none is opened before its time.
                if input.is_repeatable() { continue } else { break }
            }
            let mut spool = Spool::open(input)?;
            let is_small = spool.has_ended() || fits(&spool, buffer_bytes(self.settings) / count);
            let is_copied = match is_small {
                true => input.is_pipe(),
                false => !spool.is_wide_text() && self.copy(input, &mut spool, room)?,
            };
            if is_copied {
                room -= spool.size();
                *input = spool.whole();
                continue;
            }
            // A file in a list is opened again, since its turns follow the bytes read from it.
            if input.is_pipe() || count == 1 {
                *input = spool.into_stream();
            }
            if !is_small {
                break;
            }
        }
        Ok(inputs)
    }

    /// Copies the data for as long as that is of use. Returns whether the copy is to be read.
    fn copy(&mut self, input: &Input, spool: &mut Spool, room: u64) -> Result<bool> {
        let mut copied = spool.copy(TESTED_BYTES, room, &mut || self.on_read())?;
        if let Copied::Part = copied
            && !self.linear.is_some_and(|linear| are_shuffled(linear, spool.copied_part()))
        {
            copied = spool.copy(u64::MAX, room, &mut || self.on_read())?;
        }
        match copied {
            Copied::Part | Copied::Unreadable => {}
            Copied::All if !spool.has_long_cell || self.can_split(spool.whole()) => {
                return Ok(true);
            }
            Copied::All => self.warn(
                input,
                "its quoted cells are too long to split it into blocks",
                "if the data is sorted, shuffle it first",
            ),
            Copied::NoRoom(reason) => self.warn_of_no_room(input, &reason),
        }
        Ok(false)
    }

    /// Reports that copying goes on, and fails if a stop has been requested.
    pub fn on_read(&mut self) -> Result<()> {
        let progress = Progress { pass: 0, examples: 0, fraction: None, loss: 0.0, tokens: 0 };
        (self.observe)(Event::Progress(progress));
        (self.check_stop)()
    }

    pub fn warn_of_no_room(&mut self, input: &Input, reason: &dyn std::fmt::Display) {
        self.warn(
            input,
            &format!("it cannot be copied to {} ({reason})", std::env::temp_dir().display()),
            "if the data is sorted, point TMPDIR at a folder with room, or give uncompressed text",
        );
    }

    fn warn(&mut self, input: &Input, cause: &str, remedy: &str) {
        let warning = Error::data(format!("{cause}, so only the shuffle buffer mixes it"));
        (self.observe)(Event::Warning(warning.remedy(remedy).in_file(input).on_one_line()));
    }

    /// Whether every block of a table starts outside any quoted cell.
    fn can_split(&self, input: Input) -> bool {
        let Some(linear) = self.linear.filter(|linear| linear.schema.is_table()) else {
            return true;
        };
        let inputs = [input.without_warnings()];
        let mut reader = RowReader::for_model(linear, &inputs, true, self.settings.shuffle_seed());
        let mut chunk = Chunk::default();
        let mut read_all = || {
            while reader.read(&mut chunk)? {
                chunk.parse();
                chunk.check_read()?;
            }
            Ok::<_, Error>(())
        };
        read_all().is_ok()
    }
}

/// Whether an input can be read only in order, and may be read ahead. An array may not be if its
/// labels are a pipe, since one program may write the two in step.
fn needs_copy(input: &Input) -> Result<bool> {
    let may_read_ahead = !input.is_never_copied && input.labels().is_none_or(Input::is_repeatable);
    Ok(may_read_ahead && input.folder().is_none() && !input.is_divisible()?)
}

/// Whether a compressed file of text is likely to fit in so many bytes of the shuffle buffer.
fn fits(spool: &Spool, buffer: usize) -> bool {
    let text = &spool.start()[..spool.start().len().min(BLOCK_BYTES)];
    let is_separator = |byte: &&u8| matches!(byte, b' ' | b',' | b';' | b'\t' | b'|');
    let lines = count_lines(text) as f64;
    let fields = text.iter().filter(is_separator).count() as f64 + lines;
    let memory_per_byte = FIELD_BYTES * (fields + 2.0 * lines) / text.len() as f64;
    let is_small = |size| size * memory_per_byte <= buffer as f64;
    !is_array(&text[..text.len().min(4)]) && spool.estimated_size().is_some_and(is_small)
}
