//! How far each weight of the last step was ahead of its saved average.
//!
//! An average trails the latest weights. A run that resumes from the average alone gives up what
//! the average had yet to take in, and after a short run that is nearly all that it learned. So a
//! model that has been resumed also stores these leads, in a byte for each stored weight.
//!
//! In the section, each row that has a weight other than 0 has an `i8` exponent, and then an `i8`
//! mantissa for each such weight. A linear model's dense weights follow its sparse rows, with a row
//! for each output. There are leads only under `psa`, `sgd` and `adagrad`, with `--average on` and
//! no `--l1`. A large tag set has none.

use super::rows::{MAX_EXPONENT, exponent_of, power_of_two, round_as_stored};
use crate::model::params::{Params, RowId, Slot};

/// The name of the section, which only resumed models have.
pub(crate) const LEADS_SECTION: &str = "leads";

/// A row's largest lead has this many binary digits after its first.
const LEAD_BITS: i32 = 6;

/// The leads of one table. Each slot has an exponent, and then a mantissa for each column.
pub(crate) struct Leads {
    width: usize,
    values: Vec<i8>,
}

impl Leads {
    /// Leads of zero for all slots of a table.
    pub fn zeros(params: &Params) -> Self {
        let width = params.width();
        Self { width, values: vec![0; params.slot_count() * (width + 1)] }
    }

    fn row(&self, slot: Slot) -> &[i8] {
        &self.values[slot.index() * (self.width + 1)..][..=self.width]
    }

    fn row_mut(&mut self, slot: Slot) -> &mut [i8] {
        &mut self.values[slot.index() * (self.width + 1)..][..=self.width]
    }

    pub fn set(&mut self, slot: Slot, leads: &[f32]) {
        let largest = leads.iter().fold(0.0, |top: f32, lead| top.max(lead.abs()));
        let exponent = (exponent_of(largest) - LEAD_BITS).clamp(-MAX_EXPONENT, MAX_EXPONENT);
        let row = self.row_mut(slot);
        row[0] = exponent as i8;
        for (mantissa, lead) in row[1..].iter_mut().zip(leads) {
            *mantissa = (lead * power_of_two(-exponent)).round() as i8;
        }
    }

    /// Moves a row's weights from their averages to where the last step left them.
    pub fn add_to(&self, slot: Slot, weights: &mut [f32]) {
        let row = self.row(slot);
        let unit = power_of_two(i32::from(row[0]).clamp(-MAX_EXPONENT, MAX_EXPONENT));
        for (weight, &mantissa) in weights.iter_mut().zip(&row[1..]) {
            *weight += f32::from(mantissa) * unit;
        }
    }

    /// Appends the leads of these rows, for the weights that a file keeps. Without a `floor`, the
    /// file has all weights as they are.
    pub fn pack(
        &self,
        params: &Params,
        rows: impl Iterator<Item = RowId>,
        floor: Option<f32>,
        out: &mut Vec<u8>,
    ) {
        let mut stored = vec![0.0; self.width];
        for slot in rows.map(|row| params.slot(row)) {
            stored.copy_from_slice(params.weights(slot));
            if let Some(floor) = floor {
                round_as_stored(&mut stored, floor);
            }
            let row = self.row(slot);
            out.extend(stored_places(&stored).map(|place| row[place] as u8));
        }
    }

    /// Takes the leads of a table that has just been loaded off the start of `bytes`.
    pub fn unpack(params: &Params, bytes: &mut &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return None;
        }
        let mut leads = Self::zeros(params);
        for slot in params.claimed() {
            let row = leads.row_mut(slot);
            for place in stored_places(params.weights(slot)) {
                row[place] = *bytes.split_off_first()? as i8;
            }
        }
        Some(leads)
    }
}

/// The places in a row of leads that are stored: the exponent's and those of the weights that are
/// not zero, or none if all are.
fn stored_places(weights: &[f32]) -> impl Iterator<Item = usize> {
    let mut columns =
        (1..).zip(weights).filter(|pair| *pair.1 != 0.0).map(|pair| pair.0).peekable();
    columns.peek().map(|_| 0).into_iter().chain(columns)
}
