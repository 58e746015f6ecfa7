//! The kernels. All slices of one call have the same length, a multiple of [`LANES`]. Those
//! that optimisers and the store use also take rows of one value.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::{LANES, Matrix};

/// `exp` gives zero below this, which keeps its results clear of the slow subnormal range.
pub(crate) const EXP_FLOOR: f32 = -80.0;

type Block = [f32; LANES];

#[inline(always)]
fn blocks(row: &[f32]) -> &[Block] {
    row.as_chunks().0
}

#[inline(always)]
fn blocks_mut(row: &mut [f32]) -> &mut [Block] {
    row.as_chunks_mut().0
}

#[inline(always)]
fn load<S: Simd>(simd: S, block: &Block) -> f32x16<S> {
    f32x16::load_array_ref(simd, block)
}

/// eˣ for x ≤ 0, to a relative error of 3e-7: x = n ln 2 + r, with a Taylor series for eʳ.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // Adding 1.5 × 2²³ rounds to an integer and leaves that integer in the low bits.
    const ROUND: f32 = 12_582_912.0;
    const LN2_HIGH: f32 = 355.0 / 512.0;
    const LN2_LOW: f32 = -2.121_944_4e-4;
    let clamped = x.max(EXP_FLOOR);
    let rounded = clamped.mul_add(std::f32::consts::LOG2_E, ROUND);
    let n = rounded - ROUND;
    let r = n.mul_add(-LN2_LOW, n.mul_add(-LN2_HIGH, clamped));
    let mut series = r.mul_add(1.0 / 720.0, 1.0 / 120.0);
    for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    let bits = series.bitcast::<u32x16<S>>() + (rounded.bitcast::<u32x16<S>>() << 23);
    x.simd_lt(EXP_FLOOR).select(f32x16::splat(simd, 0.0), bits.bitcast())
}

/// Folds the `N` vectors from `offset` on of every row. Even and odd rows go to separate
/// registers, so that one operation need not wait for the last.
#[inline(always)]
fn fold_band<'a, S: Simd, const MAX_PLUS: bool, const N: usize>(
    simd: S,
    mut rows: impl Iterator<Item = (&'a [f32], f32)>,
    offset: usize,
    out: &mut [f32],
) {
    #[inline(always)]
    fn take<S: Simd, const MAX_PLUS: bool, const N: usize>(
        simd: S,
        totals: &mut [f32x16<S>; N],
        band: &[f32],
        x: f32,
    ) {
        let band = blocks(&band[..N * LANES]);
        for k in 0..N {
            let row = load(simd, &band[k]);
            totals[k] = if MAX_PLUS { totals[k].max(row + x) } else { row.mul_add(x, totals[k]) };
        }
    }
    let mut even = [f32x16::splat(simd, if MAX_PLUS { f32::NEG_INFINITY } else { 0.0 }); N];
    let mut odd = even;
    while let Some((row, x)) = rows.next() {
        take::<S, MAX_PLUS, N>(simd, &mut even, &row[offset..], x);
        let Some((row, x)) = rows.next() else { break };
        take::<S, MAX_PLUS, N>(simd, &mut odd, &row[offset..], x);
    }
    let out = blocks_mut(&mut out[offset..][..N * LANES]);
    for k in 0..N {
        let total = if MAX_PLUS { even[k].max(odd[k]) } else { even[k] + odd[k] };
        total.store_array(&mut out[k]);
    }
}

#[inline(always)]
fn fold_rows<'a, S: Simd, const MAX_PLUS: bool>(
    simd: S,
    rows: impl Iterator<Item = (&'a [f32], f32)> + Clone,
    out: &mut [f32],
) {
    let mut offset = 0;
    while out.len() - offset >= 4 * LANES {
        fold_band::<S, MAX_PLUS, 4>(simd, rows.clone(), offset, out);
        offset += 4 * LANES;
    }
    match (out.len() - offset) / LANES {
        0 => {}
        1 => fold_band::<S, MAX_PLUS, 1>(simd, rows, offset, out),
        2 => fold_band::<S, MAX_PLUS, 2>(simd, rows, offset, out),
        _ => fold_band::<S, MAX_PLUS, 3>(simd, rows, offset, out),
    }
}

/// out = Σ x · row, over pairs (row, x).
#[inline(always)]
pub(crate) fn weighted_sum<'a, S: Simd>(
    simd: S,
    rows: impl Iterator<Item = (&'a [f32], f32)> + Clone,
    out: &mut [f32],
) {
    fold_rows::<S, false>(simd, rows, out);
}

/// out = max (x + row), over pairs (row, x).
#[inline(always)]
pub(crate) fn max_plus<'a, S: Simd>(
    simd: S,
    rows: impl Iterator<Item = (&'a [f32], f32)> + Clone,
    out: &mut [f32],
) {
    fold_rows::<S, true>(simd, rows, out);
}

/// The largest value.
#[inline(always)]
pub(crate) fn max<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let mut best = f32x16::splat(simd, f32::NEG_INFINITY);
    for block in blocks(row) {
        best = best.max(load(simd, block));
    }
    best.reduce_max()
}

/// The largest magnitude.
#[inline(always)]
pub(crate) fn max_abs<S: Simd>(simd: S, row: &[f32]) -> f32 {
    if let [value] = row {
        return value.abs();
    }
    let mut best = f32x16::splat(simd, 0.0);
    for block in blocks(row) {
        best = best.max(load(simd, block).abs());
    }
    best.reduce_max()
}

/// The first index at which a + b is largest.
#[inline(always)]
pub(crate) fn argmax_of_sum<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> usize {
    let mut best = f32x16::splat(simd, f32::NEG_INFINITY);
    for (a, b) in blocks(a).iter().zip(blocks(b)) {
        best = best.max(load(simd, a) + load(simd, b));
    }
    let best = best.reduce_max();
    let mut found = 0;
    for (k, (a, b)) in blocks(a).iter().zip(blocks(b)).enumerate().rev() {
        let hits = (load(simd, a) + load(simd, b)).simd_eq(best).to_bitmask();
        let first = k * LANES + hits.trailing_zeros() as usize;
        found = std::hint::select_unpredictable(hits != 0, first, found);
    }
    found
}

/// Calls `visit` with the index and value of each entry whose magnitude exceeds `floor`.
#[inline(always)]
pub(crate) fn for_each_above<S: Simd>(
    simd: S,
    row: &[f32],
    floor: f32,
    mut visit: impl FnMut(usize, f32),
) {
    if let &[value] = row
        && value.abs() > floor
    {
        visit(0, value);
    }
    for (k, block) in blocks(row).iter().enumerate() {
        let mut hits = load(simd, block).abs().simd_gt(floor).to_bitmask();
        while hits != 0 {
            let lane = hits.trailing_zeros() as usize;
            visit(k * LANES + lane, block[lane]);
            hits &= hits - 1;
        }
    }
}

/// out = exp(row − m), where m is the largest value of the row. Returns m.
#[inline(always)]
pub(crate) fn exp_shifted<S: Simd>(simd: S, row: &[f32], out: &mut [f32]) -> f32 {
    let shift = max(simd, row);
    for (out, block) in blocks_mut(out).iter_mut().zip(blocks(row)) {
        exp(simd, load(simd, block) - shift).store_array(out);
    }
    shift
}

/// row = factor · row ∘ other. Returns the sum of the result.
#[inline(always)]
pub(crate) fn multiply<S: Simd>(simd: S, row: &mut [f32], other: &[f32], factor: f32) -> f32 {
    let mut sum = f32x16::splat(simd, 0.0);
    for (row, other) in blocks_mut(row).iter_mut().zip(blocks(other)) {
        let product = load(simd, row) * (load(simd, other) * factor);
        product.store_array(row);
        sum += product;
    }
    sum.reduce_sum()
}

/// row = keep · row + add · other.
#[inline(always)]
pub(crate) fn blend<S: Simd>(simd: S, row: &mut [f32], keep: f32, other: &[f32], add: f32) {
    if let [value] = row {
        *value = keep * *value + add * other[0];
    }
    for (row, other) in blocks_mut(row).iter_mut().zip(blocks(other)) {
        load(simd, other).mul_add(add, load(simd, row) * keep).store_array(row);
    }
}

/// row += factor · other. The product is rounded before the sum, as it is in scalar code.
#[inline(always)]
pub(crate) fn add_multiple<S: Simd>(simd: S, row: &mut [f32], other: &[f32], factor: f32) {
    let (row, other) = (blocks_mut(row), blocks(other));
    for at in 0..row.len().min(other.len()) {
        (load(simd, &row[at]) + load(simd, &other[at]) * factor).store_array(&mut row[at]);
    }
}

/// row += factor · a ∘ b.
#[inline(always)]
pub(crate) fn add_product<S: Simd>(simd: S, row: &mut [f32], a: &[f32], b: &[f32], factor: f32) {
    if let [value] = row {
        *value += factor * a[0] * b[0];
    }
    for ((row, a), b) in blocks_mut(row).iter_mut().zip(blocks(a)).zip(blocks(b)) {
        (load(simd, a) * factor).mul_add(load(simd, b), load(simd, row)).store_array(row);
    }
}

/// row += factor · a ∘ b, with each change limited to ±`limit`. Without `a`, it is all ones.
#[inline(always)]
pub(crate) fn add_clipped<S: Simd>(
    simd: S,
    row: &mut [f32],
    (a, b, factor): (Option<&[f32]>, &[f32], f32),
    limit: f32,
) {
    if let [value] = row {
        *value += (factor * a.map_or(1.0, |a| a[0]) * b[0]).max(-limit).min(limit);
    }
    for (at, (row, b)) in blocks_mut(row).iter_mut().zip(blocks(b)).enumerate() {
        let mut change = load(simd, b) * factor;
        if let Some(a) = a {
            change *= load(simd, &blocks(a)[at]);
        }
        (load(simd, row) + change.max(-limit).min(limit)).store_array(row);
    }
}

/// [`add_product`], and then average += share · (row − average), in one sweep.
#[inline(always)]
pub(crate) fn add_product_and_average<S: Simd>(
    simd: S,
    row: &mut [f32],
    (a, b, factor): (&[f32], &[f32], f32),
    average: &mut [f32],
    share: f32,
) {
    if let ([value], [average]) = (&mut *row, &mut *average) {
        *value += factor * a[0] * b[0];
        *average += share * (*value - *average);
    }
    let factors = blocks(a).iter().zip(blocks(b));
    for ((row, average), (a, b)) in blocks_mut(row).iter_mut().zip(blocks_mut(average)).zip(factors)
    {
        let (new, old) =
            ((load(simd, a) * factor).mul_add(load(simd, b), load(simd, row)), load(simd, average));
        new.store_array(row);
        (new - old).mul_add(share, old).store_array(average);
    }
}

/// Σ a ∘ b, or with `SQUARE`, Σ a ∘ b ∘ b.
#[inline(always)]
pub(crate) fn dot<S: Simd, const SQUARE: bool>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    if let (&[a], &[b]) = (a, b) {
        return if SQUARE { a * b * b } else { a * b };
    }
    // Two accumulators alternate, so that one operation need not wait for the last.
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for (a, b) in blocks(a).iter().zip(blocks(b)) {
        let (a, b) = (load(simd, a), load(simd, b));
        sums = [sums[1], (if SQUARE { a * b } else { a }).mul_add(b, sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// row = row ∘ exp(−amount · rates).
#[inline(always)]
pub(crate) fn decay<S: Simd>(simd: S, row: &mut [f32], rates: &[f32], amount: f32) {
    if let [value] = row {
        // The first terms of the series are exact in 32 bits for the usual, tiny exponent.
        let x = -amount * rates[0];
        *value *= if x > -3e-3 { 1.0 + x * (1.0 + 0.5 * x) } else { x.exp() };
    }
    for (row, rates) in blocks_mut(row).iter_mut().zip(blocks(rates)) {
        (load(simd, row) * exp(simd, load(simd, rates) * -amount)).store_array(row);
    }
}

/// row = row ∘ (offset + slope · u), where u is numerator / denominator clamped to ±`bound`, or
/// `bound` where the denominator is zero.
#[inline(always)]
pub(crate) fn scale_by_ratio<S: Simd>(
    simd: S,
    row: &mut [f32],
    (numerator, denominator): (&[f32], &[f32]),
    bound: f32,
    (offset, slope): (f32, f32),
) {
    if let ([value], &[above], &[below]) = (&mut *row, numerator, denominator) {
        let u = if below == 0.0 { bound } else { (above / below).clamp(-bound, bound) };
        *value *= offset + slope * u;
    }
    let ratios = blocks(numerator).iter().zip(blocks(denominator));
    for (row, (above, below)) in blocks_mut(row).iter_mut().zip(ratios) {
        let below = load(simd, below);
        let ratio = (load(simd, above) / below).max(-bound).min(bound);
        let u = below.simd_eq(0.0).select(f32x16::splat(simd, bound), ratio);
        (load(simd, row) * u.mul_add(slope, offset)).store_array(row);
    }
}

/// Transposes one tile. Each perfect shuffle rotates the 8 bits of (row, column) by one.
#[inline(always)]
pub(super) fn flip<S: Simd>(mut tile: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    for _ in 0..4 {
        let before = tile;
        for i in 0..LANES / 2 {
            (tile[2 * i], tile[2 * i + 1]) = before[i].interleave(before[i + LANES / 2]);
        }
    }
    tile
}

/// Transposes a square matrix, in tiles of 16 × 16.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(simd: S, matrix: &Matrix, out: &mut Matrix) {
    let tiles = matrix.width() / LANES;
    out.reshape(matrix.width(), matrix.width());
    let (from, to) = (blocks(matrix.values()), blocks_mut(out.values_mut()));
    for down in 0..tiles {
        for across in 0..tiles {
            let mut tile = [f32x16::splat(simd, 0.0); LANES];
            for (i, row) in tile.iter_mut().enumerate() {
                *row = load(simd, &from[(down * LANES + i) * tiles + across]);
            }
            for (i, row) in flip(tile).iter().enumerate() {
                row.store_array(&mut to[(across * LANES + i) * tiles + down]);
            }
        }
    }
}
