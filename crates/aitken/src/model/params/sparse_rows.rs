//! Rows that hold only the columns that they have needed, for a CRF with a large tag set.
//!
//! A row is made of *blocks* of 16 weights. Each block is a row of an ordinary table, so that the
//! optimisers, the penalties and the average treat it like any other, and it has a clock of its own.
//! A row's first blocks are *lists*, which take any columns as they come. Its later ones are *runs*
//! of 16 adjacent columns, which vector code adds at once. Most attributes are rare, and have one list.
//!
//! This is only the index. The table is given to each method that reads or writes weights.

use std::ops::Range;

use super::{Feature, NO_ROW, Params, RowId, RowReader, retain_rows};
use crate::model::kernels::{self, LANES, Simd, prefetch};
use crate::model::state_stream::StateStream;

/// The number of lists that a row fills before it takes runs.
const LISTS: usize = 2;

/// The most runs that a row can have.
pub(crate) const MAX_RUNS: usize = 320;

/// These columns never have a weight. The free places of a list name them, so that scoring needs no branch.
pub(crate) const UNUSED_COLUMNS: Range<usize> = 240..240 + LANES;

/// A row, apart from its table.
#[derive(Default)]
pub(crate) struct SparseRow {
    /// Columns and their weights, in ascending order of the columns.
    pub weights: Vec<(u16, f32)>,
    pub updates: u64,
}

/// The columns of a block's weights.
pub(crate) type Columns = [u16; LANES];

/// The columns of a run that starts at `first`.
const fn run_from(first: usize) -> Columns {
    let (mut columns, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        columns[lane] = (first + lane) as u16;
        lane += 1;
    }
    columns
}

/// An empty list.
const FREE: Columns = run_from(UNUSED_COLUMNS.start);

#[derive(Clone, Copy)]
struct Head {
    /// The lists, and then [`NO_ROW`].
    lists: [RowId; LISTS],
    /// The row's place in `SparseRows::runs`, or [`NO_ROW`].
    runs: u32,
}

const EMPTY: Head = Head { lists: [NO_ROW; LISTS], runs: NO_ROW };

/// A block whose columns start at 16 times `number`.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub number: u32,
    pub block: RowId,
}

#[derive(Clone, Default)]
struct Runs {
    /// A bit for the number of each run in the list.
    present: [u64; MAX_RUNS.div_ceil(64)],
    list: Vec<Run>,
}

#[derive(Clone, Default)]
pub(crate) struct SparseRows {
    heads: Vec<Head>,
    runs: Vec<Runs>,
    /// Each block's columns, and the row that it belongs to. All else follows from these.
    columns: Vec<Columns>,
    owners: Vec<RowId>,
}

impl SparseRows {
    /// Replaces a dense table by blocks, and returns their index. The weights up to `floor` are
    /// dropped, and the others get the columns from `first` on.
    pub fn replace_dense(table: &mut Params, first: usize, floor: f32) -> Self {
        let dense = std::mem::replace(table, table.empty_like(LANES));
        let (mut sparse, mut own) = (Self::default(), SparseRow::default());
        for row in 0..dense.row_bound() as RowId {
            let weights = (first as u16..).zip(dense.row(row).iter().copied());
            own.weights.clear();
            own.weights.extend(weights.filter(|(_, weight)| weight.abs() > floor));
            own.updates = dense.updates(row);
            sparse.write(table, row, &own);
        }
        sparse
    }

    pub fn block_count(&self) -> usize {
        self.owners.len()
    }

    pub fn owner(&self, block: RowId) -> RowId {
        self.owners[block as usize]
    }

    #[inline(always)]
    fn head(&self, row: RowId) -> &Head {
        self.heads.get(row as usize).unwrap_or(&EMPTY)
    }

    /// A row's lists, with their columns.
    #[inline(always)]
    pub fn lists(&self, row: RowId) -> impl Iterator<Item = (RowId, &Columns)> {
        let lists = self.head(row).lists.iter();
        lists.map_while(|&block| Some((block, self.columns.get(block as usize)?)))
    }

    #[inline(always)]
    pub fn runs(&self, row: RowId) -> &[Run] {
        self.runs.get(self.head(row).runs as usize).map_or(&[], |runs| &runs.list)
    }

    pub fn blocks(&self, row: RowId) -> impl Iterator<Item = RowId> {
        self.lists(row).map(|list| list.0).chain(self.runs(row).iter().map(|run| run.block))
    }

    /// Starts to load the lists of some features, so that their waits for memory overlap.
    #[inline(always)]
    pub fn prefetch(&self, table: &RowReader, features: &[Feature]) {
        features.iter().for_each(|feature| prefetch(self.head(feature.row)));
        for feature in features {
            let head = self.head(feature.row);
            for block in head.lists {
                prefetch(self.columns.get(block as usize).unwrap_or(&FREE));
                prefetch(table.vector(block));
            }
            if let Some(runs) = self.runs.get(head.runs as usize) {
                prefetch(&runs.list[0]);
            }
        }
    }

    /// Adds `scale` times each feature's value times its row to the scores of all columns.
    #[inline(always)]
    pub fn add_scores<S: Simd>(
        &self,
        simd: S,
        table: &RowReader,
        (features, scale): (&[Feature], f32),
        scores: &mut [f32],
    ) {
        for &Feature { row, value } in features {
            let factor = scale * value;
            for (block, columns) in self.lists(row) {
                let mut products = [0.0; LANES];
                kernels::add_multiple(simd, &mut products, table.vector(block), factor);
                for lane in 0..LANES {
                    scores[usize::from(columns[lane])] += products[lane];
                }
            }
            let runs = scores.as_chunks_mut::<LANES>().0;
            for &Run { number, block } in self.runs(row) {
                kernels::add_multiple(
                    simd,
                    &mut runs[number as usize],
                    table.vector(block),
                    factor,
                );
            }
        }
    }

    /// Gives a row a place for each of these columns, unless it has one. Its weight starts at zero.
    #[inline(always)]
    pub fn cover(&mut self, row: RowId, columns: &[u16]) {
        for &column in columns {
            let (head, number) = (self.head(row), usize::from(column) / LANES);
            let is_in_run = |runs: &Runs| runs.present[number / 64] >> (number % 64) & 1 == 1;
            let is_in_list =
                |list: &Columns| list.iter().fold(false, |is, &own| is | (own == column));
            if !self.runs.get(head.runs as usize).is_some_and(is_in_run)
                && !self.lists(row).any(|(_, list)| is_in_list(list))
            {
                self.add_column(row, column);
            }
        }
    }

    /// Adds a place for a column, and returns its block and its lane.
    #[inline(never)]
    fn add_column(&mut self, row: RowId, column: u16) -> (RowId, usize) {
        let lists = self.lists(row).count();
        if let Some(last) = lists.checked_sub(1).map(|last| self.head(row).lists[last]) {
            let list = &mut self.columns[last as usize];
            if let Some(lane) = list.iter().zip(FREE).position(|(&own, free)| own == free) {
                list[lane] = column;
                return (last, lane);
            }
        }
        let lane = if lists < LISTS { 0 } else { usize::from(column) % LANES };
        let mut columns = if lists < LISTS { FREE } else { run_from(usize::from(column) - lane) };
        columns[lane] = column;
        let block = self.owners.len() as RowId;
        self.columns.push(columns);
        self.owners.push(row);
        self.link(block);
        (block, lane)
    }

    /// Makes a block the last one of its row.
    fn link(&mut self, block: RowId) {
        let row = self.owner(block) as usize;
        self.heads.resize(self.heads.len().max(row + 1), EMPTY);
        let head = &mut self.heads[row];
        if let Some(list) = head.lists.iter_mut().find(|list| **list == NO_ROW) {
            *list = block;
            return;
        }
        if head.runs == NO_ROW {
            head.runs = self.runs.len() as u32;
            self.runs.push(Runs::default());
        }
        let runs = &mut self.runs[head.runs as usize];
        let number = usize::from(self.columns[block as usize][0]) / LANES;
        runs.present[number / 64] |= 1 << (number % 64);
        runs.list.push(Run { number: number as u32, block });
    }

    /// Gives an empty row these weights. Any place that the table has for its new blocks is overwritten.
    pub fn write(&mut self, table: &mut Params, row: RowId, own: &SparseRow) {
        let first_block = self.block_count() as RowId;
        let mut places = own.weights.iter().peekable();
        for block in first_block.. {
            let Some(&(column, weight)) = places.next() else { break };
            let (_, lane) = self.add_column(row, column);
            let slot = table.claim(block);
            let (to, columns) = (table.row_mut(slot), &mut self.columns[block as usize]);
            to.weights.fill(0.0);
            (to.weights[lane], *to.updates) = (weight, own.updates);
            if ((block - first_block) as usize) < LISTS {
                for (lane, &(column, weight)) in (1..LANES).zip(&mut places) {
                    (columns[lane], to.weights[lane]) = (column, weight);
                }
                continue;
            }
            while let Some(&(column, weight)) = places.next_if(|next| next.0 <= columns[LANES - 1])
            {
                to.weights[usize::from(column) % LANES] = weight;
            }
        }
    }

    /// Overwrites `out` with a row.
    pub fn read(&self, table: &Params, row: RowId, out: &mut SparseRow) {
        self.read_with(row, |block, out| out.copy_from_slice(table.row(block)), &mut out.weights);
        out.updates = self.blocks(row).map(|block| table.updates(block)).max().unwrap_or(0);
    }

    /// Overwrites `out` with the weights of a row, in the order of their columns and without zeros.
    /// `copy` writes the weights of a block.
    pub fn read_with(
        &self,
        row: RowId,
        copy: impl Fn(RowId, &mut [f32]),
        out: &mut Vec<(u16, f32)>,
    ) {
        out.clear();
        for block in self.blocks(row) {
            let mut weights = [0.0; LANES];
            copy(block, &mut weights);
            let all = self.columns[block as usize].into_iter().zip(weights);
            out.extend(all.filter(|&(_, weight)| weight != 0.0));
        }
        out.sort_unstable_by_key(|&(column, _)| column);
        // A column of a list may also lie in a run that was added for another column.
        out.dedup_by(|later, first| {
            let is_same = later.0 == first.0;
            first.1 += if is_same { later.1 } else { 0.0 };
            is_same
        });
    }

    /// Drops all rows, and keeps their memory.
    pub fn clear(&mut self) {
        self.retain(&[], &[]);
    }

    /// Keeps the blocks that have new numbers, and gives their rows new numbers too.
    pub fn retain(&mut self, blocks: &[RowId], rows: &[RowId]) {
        retain_rows(&mut self.columns, blocks);
        retain_rows(&mut self.owners, blocks);
        self.owners.iter_mut().for_each(|row| *row = rows[*row as usize]);
        self.heads.clear();
        self.runs.clear();
        (0..self.block_count() as RowId).for_each(|block| self.link(block));
    }

    /// Saves or loads an index of this many rows, whose columns must pass `is_column`.
    pub fn save_or_load(
        &mut self,
        rows: usize,
        is_column: impl Fn(usize) -> bool,
        stream: &mut StateStream,
    ) {
        if stream.is_reading() {
            *self = Self::default();
        }
        stream.list(&mut self.columns);
        stream.list(&mut self.owners);
        if !stream.is_reading() {
            return;
        }
        let is_list = |list: &Columns| {
            list.iter().zip(FREE).all(|(&own, free)| own == free || is_column(own.into()))
        };
        let is_run = |run: &Columns| {
            let first = usize::from(run[0]) / LANES * LANES;
            is_column(first) && *run == run_from(first)
        };
        stream.require(self.columns.len() == self.owners.len());
        for (block, at) in (0..).zip(0..self.block_count().min(self.columns.len())) {
            let (row, columns) = (self.owners[at], &self.columns[at]);
            let fits =
                if self.lists(row).count() < LISTS { is_list(columns) } else { is_run(columns) };
            if !stream.require(fits && (row as usize) < rows) {
                return;
            }
            self.link(block);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kernels::vectorised;
    use crate::model::params::numbered;

    const COLUMNS: usize = 512;

    fn scores(rows: &SparseRows, table: &Params, row: RowId) -> Vec<f32> {
        let (mut scores, features) = (vec![0.0; COLUMNS], [Feature { row, value: 2.0 }]);
        vectorised!(simd => rows.add_scores(simd, &table.reader(), (&features, 0.5), &mut scores));
        scores
    }

    #[test]
    fn rows_equal_a_matrix_as_they_grow_and_when_they_are_copied_or_dropped() {
        let (mut rows, mut table) = (SparseRows::default(), Params::new(LANES));
        let mut plain = vec![vec![0.0; COLUMNS]; 40];
        for step in 1..3000_usize {
            let (row, column) = ((step * step % 1601).isqrt() % 40, step * 7919 % 499);
            if UNUSED_COLUMNS.contains(&column) {
                continue;
            }
            rows.cover(row as RowId, &[column as u16]);
            // As in training, every place of the column moves, and it may have two.
            for block in rows.blocks(row as RowId) {
                let slot = table.claim(block);
                if let Some(lane) =
                    rows.columns[block as usize].iter().position(|&own| own == column as u16)
                {
                    table.row_mut(slot).weights[lane] += step as f32;
                    plain[row][column] += step as f32;
                }
            }
            assert!(plain[row][column] > 0.0);
        }
        let (mut copies, mut other, mut own) =
            (SparseRows::default(), Params::new(LANES), SparseRow::default());
        for (row, expected) in (0..).zip(&plain) {
            rows.read(&table, row, &mut own);
            copies.write(&mut other, row, &own);
            assert!(
                &scores(&rows, &table, row) == expected
                    && &scores(&copies, &other, row) == expected
            );
        }
        let stays = Vec::from_iter((0..plain.len()).map(|row| row % 3 == 0));
        let blocks = Vec::from_iter(rows.owners.iter().map(|&row| stays[row as usize]));
        table.retain(&numbered(&blocks), &blocks);
        rows.retain(&numbered(&blocks), &numbered(&stays));
        (0..)
            .zip(plain.iter().step_by(3))
            .for_each(|(row, own)| assert_eq!(&scores(&rows, &table, row), own));
    }
}
