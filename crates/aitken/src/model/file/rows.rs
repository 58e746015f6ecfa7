//! Named rows of weights in their stored form: sparse, and as a rule in 16 bits.
//!
//! The section `rows` has a record for each row, back to back. A varint is unsigned LEB128 of at
//! most 9 bytes.
//!
//! ```text
//! length     varint                  the bytes of the row's name in `names`
//! updates    varint                  how many steps have updated the row
//! count      varint                  the number of entries
//! exponent   i8                      from −100 to 100, or 127; present even if count is 0
//! entries    count × (varint, i16)   a column and a mantissa, by rising column
//! ```
//!
//! A weight is mantissa × 2^exponent, and that of a column without an entry is 0. So `05 fe 01 01
//! f2 02 00 60` has a name of 5 bytes, 254 updates, and the weight 24576 × 2⁻¹⁴ = 1.5 in column 2.
//! With the exponent 127, each entry has an `f32` in place of its mantissa.
//!
//! The section `names` has the rows' names in the same order, with nothing between them. No two are
//! equal. The section `scales` has pairs of a row's index (varint) and its scale (`f32`). A value
//! is divided by its row's scale, which is 1 for a row that is not listed.

use std::sync::OnceLock;

use super::container::Version;
use crate::model::error::{Error, Result, damaged};
use crate::model::features::Vocabulary;
use crate::model::kernels::{self, Simd, padded, vectorised};
use crate::model::params::{Params, RowId, Slot, SparseRow, SparseRows};
use crate::model::state_stream::MAX_COUNT;

/// A row's weights are 16-bit multiples of its own power of two, so precision is relative.
const MANTISSA_BITS: i32 = 14;
pub(super) const MAX_EXPONENT: i32 = 100;

/// In a compact model, a row's largest weight has this many binary digits after its first.
const COMPACT_BITS: i32 = 6;

/// In place of an exponent, this marks a row of `f32`.
const FLOATS: u8 = 0x7f;

/// Packing prefetches the weights of the row that comes this much later.
const ROWS_AHEAD: RowId = 32;

/// How many digits a file keeps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    /// Every digit of an `f32`.
    Full,
    Usual,
    /// Few digits, with rows sorted by name, so that the file compresses well.
    Compact,
}

impl Precision {
    pub fn version(self) -> Version {
        if self == Self::Usual { Version::First } else { Version::Second }
    }
}

/// The three sections of a table, which the head of this module describes.
#[derive(Clone, Default)]
pub(crate) struct PackedRows<B = Vec<u8>> {
    pub names: B,
    pub rows: B,
    pub scales: B,
}

pub(crate) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
pub(crate) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Some consecutive rows of a file.
#[derive(Default)]
pub(crate) struct PackedPart {
    pub packed: PackedRows,
    /// The rows that have been kept, and the number of their weights.
    pub kept: Vec<RowId>,
    pub weights: u64,
}

/// Packs some rows. It gives `None` if a weight is not finite.
pub(crate) type Packer<'a> = &'a (dyn Fn(&[RowId]) -> Option<PackedPart> + Sync);

/// Cuts a list of rows into parts, and packs each, perhaps on a thread of its own.
pub(crate) type Division<'a> = &'a dyn Fn(&[RowId], Packer) -> Vec<Option<PackedPart>>;

/// The [`Division`] that packs all rows on the caller's thread.
pub(crate) fn undivided(rows: &[RowId], pack: Packer) -> Vec<Option<PackedPart>> {
    vec![pack(rows)]
}

impl PackedRows {
    /// Packs the table, and returns the rows kept. Weights no larger than `floor` are dropped, and
    /// so are rows that are left with none, unless `keep` wants them. `None` if a weight is not finite.
    /// Row 0 stays first, if it is kept.
    pub fn pack(
        vocabulary: &Vocabulary,
        params: &Params,
        (precision, floor): (Precision, f32),
        keep: impl Fn(RowId) -> bool,
    ) -> Option<(Self, Vec<RowId>)> {
        let rows = stored_order(vocabulary, precision);
        let part = PackedPart::of_dense((vocabulary, params), &rows, (precision, floor), keep);
        PackedPart::join(vocabulary, vec![part]).map(|all| (all.packed, all.kept))
    }
}

impl PackedPart {
    /// Packs these rows of a table, as [`PackedRows::pack`] does. The scales are left out.
    pub fn of_dense(
        (vocabulary, params): (&Vocabulary, &Params),
        rows: &[RowId],
        (precision, floor): (Precision, f32),
        keep: impl Fn(RowId) -> bool,
    ) -> Option<Self> {
        let (mut part, mut entries) = (Self::default(), Vec::new());
        vectorised!(simd => { for &row in rows {
            params.prefetch(params.slot(row.saturating_add(ROWS_AHEAD)));
            if params.slot(row) == Slot::default() && !keep(row) {
                continue;
            }
            let weights = (params.row(row), |at| at);
            let count = quantise(simd, weights, (precision, floor), &mut entries)?;
            if count > 0 || keep(row) {
                part.push(vocabulary, (row, params.updates(row), count), (precision, &entries));
            }
        }
        Some(part)
        })
    }

    /// Like [`Self::of_dense`], for sparse rows.
    pub fn of_sparse(
        (vocabulary, sparse, params): (&Vocabulary, &SparseRows, &Params),
        rows: &[RowId],
        (precision, floor): (Precision, f32),
        keep: impl Fn(RowId) -> bool,
    ) -> Option<Self> {
        let (mut part, mut entries) = (Self::default(), Vec::new());
        let (mut own, mut weights) = (SparseRow::default(), Vec::new());
        for &row in rows {
            sparse.read(params, row, &mut own);
            weights.clear();
            weights.extend(own.weights.iter().map(|&(_, weight)| weight));
            weights.resize(padded(weights.len()), 0.0);
            let columns = (&weights[..], |at: usize| own.weights[at].0.into());
            let count =
                vectorised!(simd => quantise(simd, columns, (precision, floor), &mut entries))?;
            if count > 0 || keep(row) {
                part.push(vocabulary, (row, own.updates, count), (precision, &entries));
            }
        }
        Some(part)
    }

    /// Appends a row, with its updates and its `count` quantised entries.
    #[inline(always)]
    fn push(
        &mut self,
        vocabulary: &Vocabulary,
        (row, updates, count): (RowId, u64, u64),
        (precision, entries): (Precision, &[u8]),
    ) {
        let name = vocabulary.name(row);
        self.packed.names.extend_from_slice(name);
        let updates = match updates {
            1.. if precision == Precision::Compact => 1 << updates.ilog2(),
            _ => updates,
        };
        for number in [name.len() as u64, updates, count] {
            put_varint(&mut self.packed.rows, number);
        }
        self.packed.rows.extend_from_slice(entries);
        self.kept.push(row);
        self.weights += count;
    }

    /// Joins the parts of a table, and adds the scales of their rows.
    pub fn join(vocabulary: &Vocabulary, parts: Vec<Option<Self>>) -> Option<Self> {
        let mut parts = parts.into_iter();
        let mut all = parts.next().unwrap_or_else(|| Some(Self::default()))?;
        for part in parts {
            let Self { packed, kept, weights } = part?;
            all.packed.names.extend(packed.names);
            all.packed.rows.extend(packed.rows);
            all.kept.extend(kept);
            all.weights += weights;
        }
        for (number, &row) in (0..).zip(&all.kept).filter(|pair| vocabulary.scale(*pair.1) != 1.0) {
            put_varint(&mut all.packed.scales, number);
            all.packed.scales.extend_from_slice(&vocabulary.scale(row).to_le_bytes());
        }
        Some(all)
    }
}

/// The rows in the order in which a file has them.
pub(crate) fn stored_order(vocabulary: &Vocabulary, precision: Precision) -> Vec<RowId> {
    let mut order: Vec<RowId> = (0..vocabulary.len() as RowId).collect();
    if precision == Precision::Compact {
        order.sort_unstable_by_key(|&row| (row > 0, vocabulary.name(row)));
    }
    order
}

/// Overwrites `out` with the row's exponent and its entries above `floor`, and returns their number.
/// `column_at` gives the column of each weight.
#[inline(always)]
fn quantise<S: Simd>(
    simd: S,
    (weights, column_at): (&[f32], impl Fn(usize) -> usize),
    (precision, floor): (Precision, f32),
    out: &mut Vec<u8>,
) -> Option<u64> {
    let top = exponent_of(kernels::max_abs(simd, weights));
    let exponent = match precision {
        // A quantisation step much finer than the pruned weights would gain nothing.
        Precision::Compact => (top - COMPACT_BITS).max(exponent_of(floor)),
        _ => top - MANTISSA_BITS,
    };
    let exponent = exponent.max(-MAX_EXPONENT);
    if exponent > MAX_EXPONENT || weights.iter().fold(false, |any, weight| any | weight.is_nan()) {
        return None;
    }
    let (per_unit, mut count) = (power_of_two(-exponent), 0);
    out.clear();
    if precision == Precision::Full {
        out.push(FLOATS);
        kernels::for_each_above(simd, weights, floor, |at, weight| {
            put_varint(out, column_at(at) as u64);
            out.extend_from_slice(&weight.to_le_bytes());
            count += 1;
        });
        return Some(count);
    }
    out.push(exponent as u8);
    kernels::for_each_above(simd, weights, floor.max(power_of_two(exponent - 1)), |at, weight| {
        put_varint(out, column_at(at) as u64);
        out.extend_from_slice(&mantissa(weight, per_unit).to_le_bytes());
        count += 1;
    });
    Some(count)
}

#[inline(always)]
fn mantissa(weight: f32, per_unit: f32) -> i16 {
    (weight * per_unit + 0.5_f32.copysign(weight)) as i16
}

/// Changes a row to what a model file of the usual precision would give back. Returns whether any
/// weight is left.
pub(crate) fn round_as_stored(weights: &mut [f32], floor: f32) -> bool {
    let largest = weights.iter().fold(0.0, |top: f32, weight| top.max(weight.abs()));
    let exponent = (exponent_of(largest) - MANTISSA_BITS).clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let floor = floor.max(power_of_two(exponent - 1));
    for weight in weights {
        let rounded =
            f32::from(mantissa(*weight, power_of_two(-exponent))) * power_of_two(exponent);
        *weight = if weight.abs() > floor { rounded } else { 0.0 };
    }
    largest > floor
}

pub(super) fn exponent_of(size: f32) -> i32 {
    (size.to_bits() >> 23) as i32 - 127
}

/// The next weight of a row with this exponent.
#[inline(always)]
fn take_weight(bytes: &mut &[u8], exponent: u8) -> Option<f32> {
    if exponent == FLOATS {
        let weight = f32::from_le_bytes(take_array(bytes)?);
        return (exponent_of(weight.abs()) <= MAX_EXPONENT + MANTISSA_BITS).then_some(weight);
    }
    Some(f32::from(i16::from_le_bytes(take_array(bytes)?)) * power_of_two((exponent as i8).into()))
}

pub(super) fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// The header that precedes the entries of a row.
#[derive(Clone, Copy)]
struct RowHead {
    name_length: usize,
    updates: u64,
    entries: u64,
    exponent: u8,
}

impl RowHead {
    #[inline(always)]
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let name_length = usize::try_from(take_varint(bytes)?).ok()?;
        let (updates, entries) = (take_varint(bytes)?.min(MAX_COUNT), take_varint(bytes)?);
        let exponent = *bytes.split_off_first()?;
        let is_valid = exponent == FLOATS || i32::from(exponent as i8).abs() <= MAX_EXPONENT;
        is_valid.then_some(Self { name_length, updates, entries, exponent })
    }

    /// Writes each entry to its column of `out`.
    #[inline(always)]
    fn take_entries(self, bytes: &mut &[u8], out: &mut [f32]) -> Option<()> {
        for _ in 0..self.entries {
            let weight = out.get_mut(take_varint(bytes)? as usize)?;
            *weight = take_weight(bytes, self.exponent)?;
        }
        Some(())
    }

    /// Writes the entries to a row of a table. A row without any takes no memory.
    fn unpack(
        self,
        bytes: &mut &[u8],
        params: &mut Params,
        row: RowId,
        columns: usize,
    ) -> Option<()> {
        if self.entries == 0 {
            return Some(());
        }
        let slot = params.claim(row);
        let row = params.row_mut(slot);
        *row.updates = self.updates;
        self.take_entries(bytes, &mut row.weights[..columns])
    }
}

impl PackedRows<&[u8]> {
    /// The table of `count` rows with `columns` weights each, in rows that are `width` wide.
    pub fn unpack(
        self,
        count: usize,
        columns: usize,
        width: usize,
    ) -> Result<(Vocabulary, Params)> {
        let mut params = Params::new(width);
        let vocabulary =
            self.walk(count, |row, head, _, bytes| head.unpack(bytes, &mut params, row, columns));
        Ok((vocabulary.ok_or_else(malformed)?, params))
    }

    /// Reads a table of `count` sparse rows, and gives each to `write`.
    pub fn unpack_sparse(
        self,
        count: usize,
        is_column: impl Fn(usize) -> bool,
        mut write: impl FnMut(RowId, &SparseRow),
    ) -> Result<Vocabulary> {
        let mut own = SparseRow::default();
        let vocabulary = self.walk(count, |row, head, _, bytes| {
            own.weights.clear();
            for _ in 0..head.entries {
                let column = u16::try_from(take_varint(bytes)?).ok()?;
                let is_next = own.weights.last().is_none_or(|last| last.0 < column);
                let weight = take_weight(bytes, head.exponent)?;
                own.weights
                    .push((is_next && is_column(column.into())).then_some((column, weight))?);
            }
            own.updates = head.updates;
            write(row, &own);
            Some(())
        });
        vocabulary.ok_or_else(malformed)
    }

    /// Checks and indexes the table, and leaves it in its stored form.
    pub fn index(
        self,
        count: usize,
        columns: usize,
        width: usize,
    ) -> Result<(Vocabulary, StoredRows)> {
        let (mut starts, mut scalars) = (Vec::new(), Vec::new());
        let (bytes, mut weights) = (self.rows.to_vec(), vec![0.0; columns]);
        let vocabulary = self.walk(count, |_, head, start, bytes| {
            weights[0] = 0.0;
            head.take_entries(bytes, &mut weights)?;
            if width == 1 {
                scalars.push(weights[0])
            } else {
                starts.push(start)
            }
            Some(())
        });
        let table = OnceLock::new();
        let stored = StoredRows { bytes, count, columns, width, starts, scalars, table };
        Ok((vocabulary.ok_or_else(malformed)?, stored))
    }

    /// Reads the names and scales. `take_entries` is given each row's number, head and offset.
    fn walk(
        mut self,
        count: usize,
        mut take_entries: impl FnMut(RowId, RowHead, usize, &mut &[u8]) -> Option<()>,
    ) -> Option<Vocabulary> {
        let length = self.rows.len();
        if count > length / 4 {
            return None;
        }
        let mut names = Vec::with_capacity(count);
        for row in 0..count as RowId {
            let start = length - self.rows.len();
            let head = RowHead::take(&mut self.rows)?;
            names.push(self.names.split_off(..head.name_length)?);
            take_entries(row, head, start, &mut self.rows)?;
        }
        let mut vocabulary = Vocabulary::from_names(&names)?;
        while !self.scales.is_empty() {
            let row = take_varint(&mut self.scales).filter(|&row| row < count as u64)?;
            let scale = f32::from_le_bytes(take_array(&mut self.scales)?);
            vocabulary.set_scale(
                row as RowId,
                Some(scale).filter(|&scale| scale.is_normal() && scale > 0.0)?,
            );
        }
        (self.names.is_empty() && self.rows.is_empty()).then_some(vocabulary)
    }
}

fn malformed() -> Error {
    damaged("its rows of weights are malformed")
}

/// A checked table in its stored form, which has no padding and no room for training state.
pub(crate) struct StoredRows {
    bytes: Vec<u8>,
    count: usize,
    columns: usize,
    width: usize,
    /// Where each row starts in `bytes`, if rows have several weights.
    starts: Vec<usize>,
    /// The weight of each row, if rows have one.
    pub scalars: Vec<f32>,
    table: OnceLock<Params>,
}

impl StoredRows {
    /// Writes the weights of a wide row to `out`, which holds zeros.
    pub fn copy_row(&self, row: RowId, out: &mut [f32]) {
        let mut bytes = &self.bytes[self.starts[row as usize]..];
        RowHead::take(&mut bytes).and_then(|head| head.take_entries(&mut bytes, out));
    }

    /// The whole table, which is unpacked when it is first asked for.
    pub fn table(&self) -> &Params {
        self.table.get_or_init(|| self.unpack())
    }

    pub fn unpack(&self) -> Params {
        let (mut params, mut bytes) = (Params::new(self.width), &self.bytes[..]);
        for row in 0..self.count as RowId {
            let head = RowHead::take(&mut bytes);
            head.and_then(|head| head.unpack(&mut bytes, &mut params, row, self.columns));
        }
        params
    }
}
