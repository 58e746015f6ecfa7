//! The backward pass of a 3×3 convolution below a 2×2 pool.
//!
//! Only the winner of each window has an error, so a quarter of the products are needed. The
//! filters, and their gradient, lie as `[slab][map][tap][lane]`. Each loop keeps one
//! register of channels for each of the nine taps.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::winograd::{Tiles, vectors};
use super::{LANES, Simd, compiled_for, load};

const TAPS: usize = 9;

/// The values of one map's filter for one slab.
pub(crate) const FILTER: usize = TAPS * LANES;

/// The winners of this many maps fit a mask.
const MASK_BITS: usize = 64;

/// The input under a run of tiles stays in the first-level cache, if it has this many channels for
/// all the tiles together. A run has at least enough tiles to pay for its sums.
const RUN_CHANNELS: usize = 1024;
const LEAST_RUN: usize = 16;
const MAX_RUN: usize = RUN_CHANNELS / LANES;

/// The error of each pooled output, and the winner that it came from.
#[derive(Clone, Copy)]
pub(crate) struct Pooled<'a> {
    pub errors: &'a [f32],
    pub winners: &'a [f32],
    pub maps: usize,
}

/// Checks that the slabs hold each tile's 4×4 inputs, and that the filters are all there.
#[inline(always)]
fn check(tiles: Tiles, maps: usize, [slabs, filters]: [usize; 2]) {
    let Tiles { channels, line, slab, .. } = tiles;
    assert!(channels.is_multiple_of(LANES) && maps.is_multiple_of(LANES));
    assert!(channels.max(maps).max(line).max(slab) < 1 << 28);
    assert!(channels.saturating_mul(maps) <= filters / TAPS);
    assert!(slab.saturating_mul(channels / LANES) <= slabs);
    let last = slab.checked_sub(3 * line + 4 * LANES);
    assert!(tiles.tiles.iter().all(|tile| Some(tile.input) <= last));
}

/// The offset of each register of channels in the slabs, and in the filters.
#[inline(always)]
fn registers<S: Simd>(tiles: Tiles, maps: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..tiles.channels).step_by(S::f32s::LEN).map(move |channel| {
        let (slab, lane) = (channel / LANES, channel % LANES);
        (slab * tiles.slab + lane, slab * maps * FILTER + lane)
    })
}

/// # Safety
/// A register of values must be readable at `at`.
#[inline(always)]
#[allow(unsafe_code)]
unsafe fn register<S: Simd>(simd: S, at: *const f32) -> S::f32s {
    // SAFETY: the caller guarantees the bounds.
    S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(at, S::f32s::LEN) })
}

/// # Safety
/// A register of values must be writable at `at`.
#[inline(always)]
#[allow(unsafe_code)]
unsafe fn add_register<S: Simd>(simd: S, values: S::f32s, at: *mut f32) {
    // SAFETY: the caller guarantees the bounds.
    let out = unsafe { std::slice::from_raw_parts_mut(at, S::f32s::LEN) };
    (S::f32s::from_slice(simd, out) + values).store_slice(out);
}

/// Adds each error, times the patch of `input` under its winner, to the gradient of its map.
#[inline(never)]
#[allow(unsafe_code, clippy::needless_range_loop)]
pub(crate) fn add_winners_patches<S: Simd>(
    simd: S,
    tiles: Tiles,
    pooled: Pooled,
    input: &[f32],
    gradient: &mut [f32],
) {
    check(tiles, pooled.maps, [input.len(), gradient.len()]);
    let (count, line) = (tiles.tiles.len(), tiles.line);
    let run = count.div_ceil(count.div_ceil((RUN_CHANNELS / tiles.channels).max(LEAST_RUN)));
    compiled_for!(simd, {
        // For each tile of a run and a vector of maps: where the patch starts, and the error.
        let mut entries = [([0_u32; LANES], [0.0_f32; LANES]); MAX_RUN];
        for (run, first) in tiles
            .tiles
            .chunks(run)
            .flat_map(|run| vectors(pooled.maps).map(move |first| (run, first)))
        {
            let entries = &mut entries[..run.len()];
            for (at, tile) in run.iter().enumerate() {
                load(simd, pooled.errors, tile.output + first).store_array(&mut entries[at].1);
                let winners = load(simd, pooled.winners, tile.output + first);
                let mut offsets = f32x16::splat(simd, 0.0);
                for (winner, offset) in [(1.0, LANES), (2.0, line), (3.0, line + LANES)] {
                    let offset = u32x16::splat(simd, offset as u32).bitcast();
                    offsets = winners.simd_eq(winner).select(offset, offsets);
                }
                (offsets.bitcast::<u32x16<S>>() + tile.input as u32)
                    .store_array(&mut entries[at].0);
            }
            for (in_slabs, in_filters) in registers::<S>(tiles, pooled.maps) {
                let gradient = gradient[in_filters + first * FILTER..].as_mut_ptr();
                let input = &input[in_slabs..];
                let lines = [input.as_ptr(), input[line..].as_ptr(), input[2 * line..].as_ptr()];
                for lane in 0..LANES {
                    let mut sums = [S::f32s::splat(simd, 0.0); TAPS];
                    // SAFETY: `check` has covered the filters, and each tile's 4×4 inputs. A patch
                    // starts at most one line and one pixel into its tile.
                    unsafe {
                        for (start, error) in &*entries {
                            let error = S::f32s::splat(simd, error[lane]);
                            for y in 0..3 {
                                let patch = lines[y].add(start[lane] as usize);
                                for x in 0..3 {
                                    let values = register(simd, patch.add(x * LANES));
                                    sums[3 * y + x] = values.mul_add(error, sums[3 * y + x]);
                                }
                            }
                        }
                        for tap in 0..TAPS {
                            add_register(
                                simd,
                                sums[tap],
                                gradient.add(lane * FILTER + tap * LANES),
                            );
                        }
                    }
                }
            }
        }
    });
}

/// Adds each error, times the filter of its map, to the patch of `out` under its winner.
#[inline(never)]
#[allow(unsafe_code, clippy::needless_range_loop)]
pub(crate) fn add_winners_filters<S: Simd>(
    simd: S,
    tiles: Tiles,
    pooled: Pooled,
    filters: &[f32],
    out: &mut [f32],
) {
    check(tiles, pooled.maps, [out.len(), filters.len()]);
    let line = tiles.line;
    compiled_for!(simd, {
        for first in (0..pooled.maps).step_by(MASK_BITS) {
            let maps = MASK_BITS.min(pooled.maps - first);
            for (in_slabs, in_filters) in registers::<S>(tiles, pooled.maps) {
                let out = out[in_slabs..].as_mut_ptr();
                let filters = filters[in_filters + first * FILTER..].as_ptr();
                for tile in tiles.tiles {
                    let errors = pooled.errors[tile.output + first..][..maps].as_ptr();
                    let mut masks = [0_u64; 4];
                    for map in vectors(maps) {
                        let winners = load(simd, pooled.winners, tile.output + first + map);
                        for winner in 0..4 {
                            let is_winner = winners.simd_eq(winner as f32);
                            masks[winner] |= (is_winner.to_bitmask() & 0xffff) << map;
                        }
                    }
                    for winner in 0..4 {
                        let (mut mask, offset) =
                            (masks[winner], winner / 2 * line + winner % 2 * LANES);
                        let mut sums = [S::f32s::splat(simd, 0.0); TAPS];
                        // SAFETY: `check` has covered the filters, and each tile's 4×4 inputs. A
                        // mask has bits only for maps that exist.
                        unsafe {
                            while mask != 0 {
                                let map = mask.trailing_zeros() as usize;
                                mask &= mask - 1;
                                let error = S::f32s::splat(simd, errors.add(map).read());
                                let filter = filters.add(map.wrapping_mul(FILTER));
                                for tap in 0..TAPS {
                                    let values = register(simd, filter.add(tap * LANES));
                                    sums[tap] = values.mul_add(error, sums[tap]);
                                }
                            }
                            let patch = out.add(tile.input).add(offset);
                            for y in 0..3 {
                                for x in 0..3 {
                                    add_register(
                                        simd,
                                        sums[3 * y + x],
                                        patch.add(y * line).add(x * LANES),
                                    );
                                }
                            }
                        }
                    }
                }
            }
        }
    });
}
