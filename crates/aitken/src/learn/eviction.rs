//! Holds a table of named rows within `--max-memory`, by dropping the rows that matter least.
//!
//! A row matters by its largest weight and its *heat*: its updates, each worth less after every
//! eviction. Memory is counted from the numbers of rows and never measured, so the rows that go
//! depend on the examples alone.

use bytemuck::{Pod, Zeroable};

use super::objective::Objective;
use super::report::Event;
use super::stepper::Stepper;
use crate::model::error::{Error, Result};
use crate::model::features::Vocabulary;
use crate::model::options::{Settings, Share};
use crate::model::params::{Feature, Params, RowId, Slot, numbered, retain_rows};
use crate::model::state_stream::StateStream;

/// Eviction starts when a table fills the `FULL` share of its memory, and stops at `EMPTIED`.
const FULL: f64 = 0.94;
const EMPTIED: f64 = 0.75;

/// The share of the kept memory that may hold optimiser state, which the hottest rows keep.
const STATE: f64 = 0.2;

/// The factor by which each eviction multiplies a row's heat.
const COOLING: f32 = 0.98;

/// Scores are ranked by their leading bits, so that no list needs sorting.
const RANK_SHIFT: u32 = 19;
const RANKS: usize = 1 << (31 - RANK_SHIFT);

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Warmth {
    heat: f32,
    /// The low bits of the row's updates at the last eviction.
    updates: u32,
}

/// The memory that training may still take, in bytes. Each example is taken to need as much as it
/// can, so the memory never truly runs out.
#[derive(Clone, Copy, Default)]
struct Room {
    left: usize,
    /// The most bytes that one feature's weights can take.
    feature: usize,
    /// The bytes that the feature names took after the last example.
    names: usize,
}

/// The state needed to keep a model within `--max-memory`.
pub(crate) struct Evictor {
    /// The memory left, or `None` without a bound. It starts at 0, to measure at the first example.
    room: Option<Room>,
    /// The heat of each row.
    heat: Vec<Warmth>,
}

/// A table's vocabulary, and the memory that its model needs besides the weights.
pub(crate) struct Holdings<'a> {
    pub vocabulary: &'a mut Vocabulary,
    /// The width that the rows are about to have.
    pub width: usize,
    /// The model's extra bytes for each row, and its fixed extra bytes.
    pub row_bytes: usize,
    pub other_bytes: usize,
}

/// The bytes that a row's weights take, and the bytes of its optimiser state.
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

/// The warning that is given when features are first dropped.
pub(crate) fn eviction_warning(examples: u64) -> Event {
    Event::Warning(format!(
        "after {examples} examples the model fills --max-memory: from now on, the features \
         that matter least make room for new ones"
    ))
}

pub(crate) fn too_small(needed: usize) -> Error {
    Error::usage("--max-memory is too small for this model, however many features it drops")
        .remedy(format!("give {}M or more", ((4 * needed / 3) >> 20) + 19))
}

impl Evictor {
    pub fn new(settings: &Settings) -> Self {
        Self { room: settings.max_memory.map(|_| Room::default()), heat: Vec::new() }
    }

    pub fn save_or_load(&mut self, settings: &Settings, stream: &mut StateStream) {
        stream.list(&mut self.heat);
        let bound = settings.memory_for(Share::Model) as u64;
        let is_same = stream.pass(bound) == bound;
        let mut room = self.room.unwrap_or_default();
        for number in [&mut room.left, &mut room.feature, &mut room.names] {
            stream.number(number);
        }
        self.room = self.room.map(|_| if is_same { room } else { Room::default() });
    }

    /// Whether room must be made before the next example.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.room.is_some_and(|room| room.left == 0)
    }

    /// Lifts the limit, for a model that does not grow and is known to fit.
    pub fn allow_all(&mut self) {
        self.room = Some(Room { left: usize::MAX, ..Room::default() });
    }

    /// Charges for an example of so many features. `names` gives the memory of all names so far.
    #[inline]
    pub fn charge(&mut self, features: usize, names: impl FnOnce() -> usize) {
        if let Some(room) = &mut self.room {
            let names = names();
            let new = names.saturating_sub(std::mem::replace(&mut room.names, names));
            room.left =
                room.left.saturating_sub(new).saturating_sub(room.feature.saturating_mul(features));
        }
    }

    /// Drops rows if the table is full, and works out the room that is left.
    /// Returns each row's new number, if any went. `pin` names the rows that must stay.
    pub fn trim(
        &mut self,
        stepper: &mut Stepper<impl Objective>,
        table: Holdings,
        pin: impl FnOnce(&Vocabulary, &mut dyn FnMut(RowId)),
    ) -> Result<Option<Vec<RowId>>> {
        let Holdings { vocabulary, width, row_bytes, other_bytes } = table;
        stepper.start();
        let Stepper { settings, tables, optimizer, sinks, curvatures, .. } = stepper;
        let params = &mut tables[0];
        // The features of the first table that wait for their step.
        let pending = sinks.first_mut().into_iter().chain(curvatures.first_mut());
        let mut pending: Vec<_> = pending.map(|sink| sink.inputs_mut()).collect();
        let limit = settings.memory_for(Share::Model).saturating_sub(other_bytes);
        let [weights, state] = prices(width, settings);
        let cost = |vocabulary: &Vocabulary, params: &Params| {
            let rows = vocabulary.footprint(row_bytes);
            rows + params.slot_count() * weights + params.states() * state
        };
        let is_full = |cost: usize| cost as f64 > FULL * limit as f64;
        let mut renumbered = None;
        if is_full(cost(vocabulary, params)) {
            let (mut ranks, heats) = self.rank(params, vocabulary.len());
            let mut pinned = |row: RowId| ranks[row as usize] = RANKS as u16 - 1;
            pin(vocabulary, &mut pinned);
            pending
                .iter()
                .flat_map(|features| features.iter())
                .for_each(|feature| pinned(feature.row));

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
            optimizer.retain(0, &params.retain(&numbers, &keep_state));
            vocabulary.retain(&numbers);
            retain_rows(&mut self.heat, &numbers);
            pending.iter_mut().for_each(|features| renumber(features, &numbers));
            renumbered = Some(numbers);
        }
        match cost(vocabulary, params) {
            cost if is_full(cost) => return Err(too_small(2 * cost + other_bytes)),
            cost => {
                let names = vocabulary.footprint(row_bytes);
                self.room = Some(Room { left: limit - cost, feature: weights + state, names });
            }
        }
        Ok(renumbered)
    }

    /// Adds the updates since the last call to the heat. Returns each row's rank by score and heat.
    fn rank(&mut self, params: &Params, rows: usize) -> (Vec<u16>, Vec<u16>) {
        self.heat.resize(rows, Warmth::default());
        let rank = |(row, warmth): (RowId, &mut Warmth)| {
            let updates = params.updates(row) as u32;
            // `--drift` can lower a row's count of updates.
            let new = (updates.wrapping_sub(warmth.updates) as i32).max(0);
            *warmth = Warmth { heat: COOLING * warmth.heat + new as f32, updates };
            let largest = params.row(row).iter().fold(0.0, |top: f32, w| top.max(w.abs()));
            // The rows of an imported or compact model have weights and no count of updates.
            let heat = if updates == 0 { 1.0 } else { warmth.heat };
            (rank(heat.sqrt() * largest), rank(warmth.heat))
        };
        (0..).zip(&mut self.heat).map(rank).unzip()
    }
}
