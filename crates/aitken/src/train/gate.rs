//! What ends a leg: a number of examples, a time, a request to stop, or the room in memory.

use std::time::Instant;

use super::Example;
use crate::options::{Settings, Share, Stop};
use crate::tape::Tape;

pub(crate) struct Limits {
    pub examples: u64,
    pub until: Option<Instant>,
    pub stop: Option<Stop>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { examples: u64::MAX, until: None, stop: None }
    }
}

#[derive(Default)]
pub(crate) struct Gate {
    limits: Limits,
    /// Whether the feed had no example when it was last asked.
    pub is_dry: bool,
    /// Present with `--max-memory`.
    room: Option<Room>,
    has_evicted: bool,
}

/// In bytes. Each example is taken to need as much as it can, so the room never truly runs out.
#[derive(Clone, Copy, Default)]
struct Room {
    left: usize,
    /// The most that one feature's weights take.
    feature: usize,
    /// What the names took after the last example.
    names: usize,
}

impl Gate {
    /// With `--max-memory`, it is full until it has been told the room.
    pub fn new(settings: &Settings) -> Self {
        Self { room: settings.max_memory.map(|_| Room::default()), ..Self::default() }
    }

    pub fn keep(&mut self, settings: &Settings, tape: &mut Tape) {
        let (bound, mut room) =
            (settings.memory_for(Share::Model) as u64, self.room.unwrap_or_default());
        let is_same = tape.pass(bound) == bound;
        [&mut room.left, &mut room.feature, &mut room.names]
            .into_iter()
            .for_each(|n| tape.number(n));
        self.room = self.room.map(|_| if is_same { room } else { Room::default() });
    }

    pub fn open(&mut self, limits: Limits) {
        self.limits = limits;
    }

    pub fn allow(&mut self, left: usize, feature: usize, names: usize) {
        self.room = Some(Room { left, feature, names });
    }

    /// Returns whether this is the run's first.
    pub fn note_eviction(&mut self) -> bool {
        !std::mem::replace(&mut self.has_evicted, true)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.room.is_some_and(|room| room.left == 0)
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        !self.is_dry && self.limits.examples > 0 && !self.is_full()
    }

    /// This is asked only between batches.
    pub(super) fn is_late(&self) -> bool {
        self.limits.until.is_some_and(|until| Instant::now() >= until)
            || self.limits.stop.as_ref().is_some_and(|stop| stop.check().is_err())
    }

    /// `names` is the feed's footprint.
    #[inline]
    pub(super) fn pass(&mut self, example: &impl Example, names: usize) {
        self.limits.examples = self.limits.examples.saturating_sub(example.count());
        if let Some(room) = &mut self.room {
            let new = names.saturating_sub(std::mem::replace(&mut room.names, names));
            room.left = room
                .left
                .saturating_sub(new)
                .saturating_sub(room.feature.saturating_mul(example.size()));
        }
    }
}
