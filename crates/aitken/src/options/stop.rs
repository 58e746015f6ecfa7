//! A way to end a run from outside, and what else a run knows of its caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

/// A flag that ends training with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
/// Its clones are the same flag. See [`Options::stop_on`](crate::Options::stop_on).
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Ends every run that watches this flag, within about one batch of examples.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }
}

/// The flag that a signal handler sets.
impl From<Arc<AtomicBool>> for Stop {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

/// What the caller does with a run. No model stores it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Watch {
    pub stop: Stop,
    /// Whether it takes checkpoints, and predictions, and whether it will bring more data.
    pub saves: bool,
    pub predicts: bool,
    pub is_session: bool,
    /// Whether the data comes from a live pipe, even if what is read now is its head in memory.
    pub is_live: bool,
}

impl Watch {
    /// Fails after a request to stop, unless the run is to save first.
    pub fn check(&self) -> Result<()> {
        if self.saves { Ok(()) } else { self.stop.check() }
    }
}
