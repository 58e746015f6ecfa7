//! Holds a table of named rows within `--max-memory`, by dropping the rows that matter least.
//!
//! A row matters by its largest weight and its *heat*: its updates, each worth less after every
//! eviction. Memory is counted from the numbers of rows and never measured, so the rows that go
//! depend on the examples alone.

use bytemuck::{Pod, Zeroable};

use super::Course;
use crate::error::{Error, Result};
use crate::features::Vocabulary;
use crate::options::{Settings, Share};
use crate::params::{Feature, Params, RowId, Slot, numbered, retain_rows};
use crate::tape::Tape;

/// Rows go when the table has filled the first share of its memory, until it fills the second.
const FULL: f64 = 0.94;
const EMPTIED: f64 = 0.75;

/// The share of what stays that may go to the optimiser's state, which the hottest rows keep.
const STATE: f64 = 0.2;

/// What an eviction leaves of a row's heat.
const COOLING: f32 = 0.98;

/// Scores are told apart by their first bits, so that no list is sorted.
const RANK_SHIFT: u32 = 19;
const RANKS: usize = 1 << (31 - RANK_SHIFT);

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Warmth {
    heat: f32,
    /// The low bits of the row's updates at the last eviction.
    updates: u32,
}

/// By row.
#[derive(Default)]
pub(super) struct Heat(Vec<Warmth>);

impl Heat {
    pub fn keep(&mut self, tape: &mut Tape) {
        tape.list(&mut self.0);
    }
}

/// A table, and what its model needs besides.
pub(crate) struct Holdings<'a> {
    pub vocabulary: &'a mut Vocabulary,
    pub params: &'a mut Params,
    /// What the rows' width is about to be.
    pub width: usize,
    /// Bytes for each row, and in all.
    pub row_bytes: usize,
    pub other_bytes: usize,
}

/// What a row's weights cost, and its state.
fn prices(width: usize, settings: &Settings) -> [usize; 2] {
    let penalty =
        16 * usize::from(settings.is_penalised()) + 4 * width * usize::from(settings.l1 > 0.0);
    // A cell holds its state. Saving a row takes memory too, but the state has gone by then.
    if width == 1 { [32 + penalty, 0] } else { [24 + 4 * width + penalty, 16 * width] }
}

fn rank(score: f32) -> u16 {
    (score.to_bits() >> RANK_SHIFT).min(RANKS as u32 - 2) as u16
}

/// The rows of the highest ranks that the budget pays for; of one rank, the newest. The last rank
/// is always chosen, and the first never.
fn choose(ranks: &[u16], cost: impl Fn(usize) -> usize, budget: usize) -> Vec<bool> {
    let mut funds = vec![0; RANKS];
    ranks.iter().enumerate().for_each(|(row, &rank)| funds[usize::from(rank)] += cost(row));
    let mut left = budget.saturating_sub(funds[RANKS - 1]);
    for fund in funds[1..RANKS - 1].iter_mut().rev() {
        *fund = left.min(*fund);
        left -= *fund;
    }
    let mut chosen = vec![false; ranks.len()];
    for (row, &rank) in ranks.iter().enumerate().rev().filter(|pair| *pair.1 > 0) {
        let fund = &mut funds[usize::from(rank)];
        chosen[row] = fund.checked_sub(cost(row)).map(|rest| *fund = rest).is_some();
    }
    chosen
}

/// Gives features the new numbers of their rows.
pub(crate) fn renumber(features: &mut [Feature], numbers: &[RowId]) {
    features.iter_mut().for_each(|feature| feature.row = numbers[feature.row as usize]);
}

pub(crate) fn too_small(needed: usize) -> Error {
    Error::usage("--max-memory is too small for this model, however many features it drops")
        .remedy(format!("give {}M or more", ((4 * needed / 3) >> 20) + 16))
}

impl Course {
    /// Drops rows if the table is full, and sets the gate so that it cannot overflow before the next
    /// call. Returns each row's new number, if any went. `pin` names the rows that must stay.
    pub fn trim(
        &mut self,
        settings: &Settings,
        table: Holdings,
        pin: impl FnOnce(&Vocabulary, &mut dyn FnMut(RowId)),
    ) -> Result<Option<Vec<RowId>>> {
        let Holdings { vocabulary, params, width, row_bytes, other_bytes } = table;
        let limit = settings.memory_for(Share::Model).saturating_sub(other_bytes);
        let [weights, state] = prices(width, settings);
        let cost = |vocabulary: &Vocabulary, params: &Params| {
            let rows = vocabulary.footprint(row_bytes);
            rows + params.slot_count() * weights + params.states() * state
        };
        let is_full = |cost: usize| cost as f64 > FULL * limit as f64;
        let mut renumbered = None;
        if is_full(cost(vocabulary, params)) {
            let (mut ranks, heats) = self.heat.rank(params, vocabulary.len());
            let mut pinned = |row: RowId| ranks[row as usize] = RANKS as u16 - 1;
            pin(vocabulary, &mut pinned);
            self.held_rows().flatten().for_each(|feature| pinned(feature.row));

            let slot = |row: usize| params.slot(row as RowId);
            let budget = EMPTIED * limit as f64;
            let of_state = |row| if params.state(slot(row)).is_empty() { 0 } else { state };
            let keep_state = choose(&heats, of_state, (STATE * budget) as usize);
            let of_row = |row: usize| {
                let own = if slot(row) == Slot::default() { 0 } else { weights };
                let name = vocabulary.footprint_of(row as RowId, row_bytes);
                name + own + if keep_state[row] { of_state(row) } else { 0 }
            };
            let numbers = numbered(&choose(&ranks, of_row, budget as usize));
            drop((ranks, heats));
            self.optimizer.retain(0, &params.retain(&numbers, &keep_state));
            vocabulary.retain(&numbers);
            retain_rows(&mut self.heat.0, &numbers);
            self.held_rows().for_each(|features| renumber(features, &numbers));
            renumbered = Some(numbers);
        }
        match cost(vocabulary, params) {
            cost if is_full(cost) => return Err(too_small(2 * cost + other_bytes)),
            cost => self.gate.allow(limit - cost, weights + state, vocabulary.footprint(row_bytes)),
        }
        Ok(renumbered)
    }

    /// The features of the first table that wait for their step.
    fn held_rows(&mut self) -> impl Iterator<Item = &mut [Feature]> {
        let sinks = self.sinks.first_mut().into_iter().chain(self.curvatures.first_mut());
        sinks.map(|sink| sink.inputs_mut())
    }
}

impl Heat {
    /// Takes in the updates since the last call. Returns each row's rank by score, and by heat.
    fn rank(&mut self, params: &Params, rows: usize) -> (Vec<u16>, Vec<u16>) {
        self.0.resize(rows, Warmth::default());
        let rank = |(row, warmth): (RowId, &mut Warmth)| {
            let updates = params.updates(row) as u32;
            // `--drift` sets counts back.
            let new = (updates.wrapping_sub(warmth.updates) as i32).max(0);
            *warmth = Warmth { heat: COOLING * warmth.heat + new as f32, updates };
            let largest = params.row(row).iter().fold(0.0, |top: f32, w| top.max(w.abs()));
            (rank(warmth.heat.sqrt() * largest), rank(warmth.heat))
        };
        (0..).zip(&mut self.0).map(rank).unzip()
    }
}
