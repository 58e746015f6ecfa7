//! The records of the inputs, one at a time, for a feed of any kind. It knows where it is, so that
//! a later run can go on from there, and never waits long for a live pipe.

use std::task::Poll;

use serde::{Deserialize, Serialize};

use crate::data::{Input, Parcel, Reader};
use crate::error::{Error, Result, quoted};
use crate::options::{Settings, Share};
use crate::parallel::{Ahead, Relay};

/// Skipped records beyond this many are only counted.
const MAX_WARNINGS: u64 = 10;

/// About the most that a parcel of rows takes, once it is parsed.
const PARCEL_BYTES: usize = 768 << 10;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The parcels read, with their hash, and the records taken from the last.
    parcels: u64,
    digest: u64,
    records: usize,
}

/// How the reading stands, and what steers it.
#[derive(Default)]
pub(crate) struct Flow {
    pub position: Position,
    /// Whether the feed is to read no more, and give out all that it holds.
    pub is_draining: bool,
    /// Whether further inputs will follow these.
    pub continues: bool,
    /// Why the feed has no example now, though it may have more.
    pub halt: Option<Halt>,
    /// The bad records that were left out.
    pub skipped: u64,
    /// The rows that were left out for being empty or repeating the header.
    pub blank: u64,
    pub is_live: bool,
    /// Whether a fault halts the run, so that it can save first.
    salvages: bool,
    skips: bool,
}

pub(crate) enum Halt {
    /// Nothing has arrived.
    Idle,
    /// The next example makes every row wider, and the memory for that must be found first.
    Wider,
    /// What a live pipe gave before this can still be saved.
    Failed(Error),
}

impl Flow {
    fn fail(&mut self, error: Error) -> Result<()> {
        if !self.salvages {
            return Err(error);
        }
        self.halt = Some(Halt::Failed(error));
        Ok(())
    }

    /// Fails with a bad record's error, or with `--skip-bad-lines` counts it. Finding the true line
    /// of an error can be slow, so `error` is called only if it will be shown.
    pub fn reject(
        &mut self,
        noun: &str,
        error: impl FnOnce() -> Error,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if !self.skips {
            return self.fail(error());
        }
        self.skipped += 1;
        if self.skipped <= MAX_WARNINGS {
            warnings.push(format!("skipped a {noun}: {}", error()));
        }
        Ok(())
    }

    /// Decides on a record whose last line has no line end, as when its producer has died, and
    /// returns whether to learn from it. A new label that is the start of a known one has been cut.
    #[cold]
    pub fn accepts_unended(
        &mut self,
        input: &Input,
        label: &str,
        known: &[String],
        locate: impl FnOnce(Error) -> Error,
        warnings: &mut Vec<String>,
    ) -> bool {
        let is_new = !known.iter().any(|known| known == label);
        let whole = known.iter().find(|known| is_new && known.starts_with(label));
        let cause = match whole {
            Some(whole) => format!(
                "the last line has no line end, and its label {} seems to be {} cut short, so its \
                 example is left out",
                quoted(label),
                quoted(whole)
            ),
            None if input.is_pipe() => {
                "the last line has no line end, so it may have been cut short".into()
            }
            None => return true,
        };
        let warning = Error::data(cause).remedy("check the program that wrote it, or end the line");
        warnings.push(locate(warning).on_one_line());
        self.skipped += u64::from(whole.is_some());
        whole.is_none()
    }
}

enum Supplier<R: Reader> {
    Own(R),
    Relayed(Relay<R::Parcel>),
}

pub(crate) struct Intake<R: Reader> {
    /// Absent once the inputs have ended.
    open: Option<(Supplier<R>, Ahead<R::Parcel>)>,
    pub parcel: R::Parcel,
    /// Set whenever `parcel` is replaced.
    pub is_new: bool,
    pub flow: Flow,
    tracks: bool,
    fraction: Option<f64>,
}

impl<R: Reader> Default for Intake<R> {
    fn default() -> Self {
        let (parcel, flow) = Default::default();
        Self { open: None, parcel, is_new: false, flow, tracks: false, fraction: None }
    }
}

impl<R: Reader> Intake<R> {
    /// Passes over what lies before `from`, which must be what it was.
    pub fn open(
        mut reader: R,
        inputs: &[Input],
        settings: &Settings,
        from: Position,
    ) -> Result<Self> {
        let is_live = inputs.iter().any(Input::is_live);
        let supplier = match is_live {
            true => Supplier::Relayed(Relay::new(move |parcel| reader.read(parcel))),
            false => Supplier::Own(reader),
        };
        let threads = if R::Parcel::IS_PARSED_APART { settings.threads } else { 1 };
        let most = settings.memory_for(Share::Parsing) / PARCEL_BYTES;
        let mut intake = Self {
            open: Some((supplier, Ahead::new(threads, most, R::Parcel::parse))),
            flow: Flow {
                is_live,
                salvages: is_live || settings.watch.is_live,
                skips: settings.skip_bad_lines,
                ..Flow::default()
            },
            tracks: settings.watch.saves && !is_live || from.parcels > 0,
            ..Self::default()
        };
        while intake.flow.position.parcels < from.parcels && intake.fetch()? {
            settings.watch.stop.check()?;
        }
        intake.flow.position.records = from.records.min(intake.parcel.len());
        if intake.flow.position != from {
            return Err(Error::data("the data has changed since the checkpoint read it")
                .in_file(&inputs[0])
                .remedy("give the same files again, or pipe in the data to go on with"));
        }
        Ok(intake)
    }

    /// The place in the parcel of the next record.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<usize>> {
        if self.flow.is_draining || self.flow.halt.is_some() {
            return Ok(None);
        }
        while self.flow.position.records >= self.parcel.len() {
            if !self.fetch()? {
                return Ok(None);
            }
            self.flow.blank += self.parcel.blank();
        }
        self.flow.position.records += 1;
        Ok(Some(self.flow.position.records - 1))
    }

    /// Puts the last record back, and halts for its sake.
    pub fn halt_to_widen(&mut self) {
        self.flow.position.records -= 1;
        self.flow.halt = Some(Halt::Wider);
    }

    fn fetch(&mut self) -> Result<bool> {
        let Self { open, parcel, flow, fraction, .. } = self;
        let polled = open.as_mut().map_or(Poll::Ready(Ok(false)), |(supplier, ahead)| {
            let polled = ahead.next(parcel, |parcel, may_wait| match supplier {
                Supplier::Own(reader) => Poll::Ready(reader.read(parcel)),
                Supplier::Relayed(relay) => relay.next(parcel, may_wait),
            });
            if let (Supplier::Own(reader), Poll::Ready(Ok(false))) = (supplier, &polled) {
                *fraction = reader.fraction();
            }
            polled
        });
        match polled {
            Poll::Ready(Ok(true)) => {
                parcel.check_read()?;
                let Position { parcels, digest, .. } = flow.position;
                let digest = if self.tracks { parcel.digest(digest) } else { 0 };
                flow.position = Position { parcels: parcels + 1, digest, records: 0 };
                self.is_new = true;
                return Ok(true);
            }
            Poll::Ready(Ok(false)) => {
                (*open, flow.halt) = (None, flow.continues.then_some(Halt::Idle));
            }
            Poll::Ready(Err(error)) => flow.fail(error)?,
            Poll::Pending => flow.halt = Some(Halt::Idle),
        }
        Ok(false)
    }

    /// The share of the inputs that has been read, unless one is a pipe.
    pub fn fraction(&self) -> Option<f64> {
        match &self.open {
            Some((Supplier::Own(reader), _)) => reader.fraction(),
            _ => self.fraction,
        }
    }
}
