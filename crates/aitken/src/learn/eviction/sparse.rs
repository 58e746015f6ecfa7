//! Eviction for a CRF's sparse rows. A name stays or goes with all its blocks.

use super::{
    EMPTIED, Evictor, FULL, Holdings, RANKS, Room, STATE, choose, prices, renumber, too_small,
};
use crate::learn::objective::Objective;
use crate::learn::stepper::Stepper;
use crate::model::error::Result;
use crate::model::features::Vocabulary;
use crate::model::kernels::LANES;
use crate::model::options::Share;
use crate::model::params::{Params, RowId, Slot, SparseRows, numbered, retain_rows};

/// The bytes of the index for a name, and for a block. Both include what an eviction takes.
const HEAD_BYTES: usize = 12;
const BLOCK_BYTES: usize = 80;

/// A feature of an example is charged for this many new blocks with state. Few come near that.
const BLOCKS_PER_FEATURE: usize = 3;

impl Evictor {
    /// Like [`Self::trim`], for a table whose rows are the blocks of `sparse`.
    pub fn trim_sparse(
        &mut self,
        (stepper, sparse): (&mut Stepper<impl Objective>, &mut SparseRows),
        table: Holdings,
        pin: impl FnOnce(&Vocabulary, &mut dyn FnMut(RowId)),
    ) -> Result<Option<Vec<RowId>>> {
        let Holdings { vocabulary, row_bytes, other_bytes, .. } = table;
        stepper.start();
        let Stepper { settings, tables, optimizer, sinks, .. } = stepper;
        let (params, pending) = (&mut tables[0], sinks[0].inputs_mut());
        let limit = settings.memory_for(Share::Model).saturating_sub(other_bytes);
        let ([weights, state], row_bytes) = (prices(LANES, settings), row_bytes + HEAD_BYTES);
        let cost = |vocabulary: &Vocabulary, sparse: &SparseRows, params: &Params| {
            let index = vocabulary.footprint(row_bytes) + sparse.block_count() * BLOCK_BYTES;
            index + params.slot_count() * weights + params.states() * state
        };
        let is_full = |cost: usize| cost as f64 > FULL * limit as f64;
        let mut renumbered = None;
        if is_full(cost(vocabulary, sparse, params)) {
            let (mut ranks, heats) = self.rank(vocabulary.len(), |row| {
                let updates = sparse.blocks(row).map(|block| params.updates(block)).max();
                (updates.unwrap_or(0), sparse.blocks(row).flat_map(|block| params.row(block)))
            });
            let mut pinned = |row: RowId| ranks[row as usize] = RANKS as u16 - 1;
            pin(vocabulary, &mut pinned);
            pending.iter().for_each(|feature| pinned(sparse.owner(feature.row)));

            let slots = |row: usize| sparse.blocks(row as RowId).map(|block| params.slot(block));
            let budget = EMPTIED * limit as f64;
            let of_state =
                |row| slots(row).filter(|&slot| !params.state(slot).is_empty()).count() * state;
            let keep_state = choose(&heats, of_state, (STATE * budget) as usize);
            let of_row = |row: usize| {
                let of_block =
                    |slot| BLOCK_BYTES + if slot == Slot::default() { 0 } else { weights };
                let name = vocabulary.footprint_of(row as RowId, row_bytes);
                name + slots(row).map(of_block).sum::<usize>()
                    + if keep_state[row] { of_state(row) } else { 0 }
            };
            let stays = choose(&ranks, of_row, budget as usize);
            drop((ranks, heats));
            let by_block = |by_row: &[bool]| -> Vec<bool> {
                (0..sparse.block_count() as RowId)
                    .map(|block| by_row[sparse.owner(block) as usize])
                    .collect()
            };
            let (numbers, blocks) = (numbered(&stays), numbered(&by_block(&stays)));
            optimizer.retain(0, &params.retain(&blocks, &by_block(&keep_state)));
            sparse.retain(&blocks, &numbers);
            vocabulary.retain(&numbers);
            retain_rows(&mut self.heat, &numbers);
            renumber(pending, &blocks);
            renumbered = Some(numbers);
        }
        match cost(vocabulary, sparse, params) {
            cost if is_full(cost) => return Err(too_small(2 * cost + other_bytes)),
            cost => {
                let feature = BLOCKS_PER_FEATURE * (BLOCK_BYTES + weights + state);
                // The encoder charges for names without their heads.
                let names = vocabulary.footprint(row_bytes - HEAD_BYTES);
                self.room = Some(Room { left: limit - cost, feature, names });
            }
        }
        Ok(renumbered)
    }
}
