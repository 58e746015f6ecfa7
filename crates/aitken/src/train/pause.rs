//! What a run leaves for the next call of a session, besides the model.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::optim::Online;
use crate::options::Settings;
use crate::params::Params;
use crate::tape::Tape;

#[derive(Default)]
pub(crate) struct Pause {
    /// While there is one, the tables hold its state and not the final weights.
    pub(super) optimizer: Option<Online>,
    /// What the objective keeps track of.
    note: Vec<u8>,
}

impl Pause {
    pub fn note<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) {
        self.note.clear();
        Tape::Writing(&mut self.note).json(value);
    }

    /// Overwrites `value` with any that was noted.
    pub fn recall<T: Serialize + DeserializeOwned>(&self, value: &mut T) {
        if !self.note.is_empty() {
            Tape::Reading(&self.note).json(value);
        }
    }

    /// Leaves the final weights in the tables.
    pub fn finish(&mut self, tables: &mut [Params]) {
        if let Some(optimizer) = self.optimizer.take() {
            optimizer.finish(tables);
        }
    }

    /// Keeps the tables too.
    pub fn keep(&mut self, settings: &Settings, tables: &mut [Params], tape: &mut Tape) {
        let started = tape.pass(u8::from(self.optimizer.is_some())) == 1;
        if tape.is_reading() {
            tables.iter_mut().for_each(Params::drop_rows);
            self.optimizer = started.then(|| Online::new(settings, tables));
        }
        tables.iter_mut().for_each(|table| table.keep(tape));
        self.optimizer.iter_mut().for_each(|optimizer| optimizer.keep(tape));
        tape.list(&mut self.note);
    }
}
