//! The backward pass of a 3×3 convolution below a 2×2 pool.
//!
//! Only the winner of each window has an error, so a quarter of the products are needed. The
//! filters, and their gradient, lie as `[tap][vector of channels][map][lane]`. Each loop keeps one
//! register of channels for each of the nine taps.

use fearless_simd::prelude::*;

use super::winograd::{FIRST_WINNER, Tiles};
use super::{LANES, Simd, compiled_for, load};

const TAPS: usize = 9;

/// The winners of this many maps fit a mask.
const MASK_BITS: usize = 64;

/// The input under a run of tiles stays in the first-level cache, if it has this many channels for
/// all the tiles together. A run has at least enough tiles to pay for its sums.
const RUN_CHANNELS: usize = 1024;
const LEAST_RUN: usize = 16;

/// The error of each pooled output, and the winner that it came from.
#[derive(Clone, Copy)]
pub(crate) struct Pooled<'a> {
    pub errors: &'a [f32],
    pub winners: &'a [f32],
    pub maps: usize,
}

/// Offsets in the padded input and in the filters, which have been checked against their buffers.
struct Layout {
    taps: [usize; TAPS],
    winners: [usize; 4],
    /// The distance between two taps of the filters.
    plane: usize,
}

impl Layout {
    #[inline(always)]
    fn checked(tiles: Tiles, pooled: Pooled, [input, filters]: [usize; 2]) -> Self {
        let (Tiles { channels, line, .. }, maps) = (tiles, pooled.maps);
        assert!(channels.is_multiple_of(LANES) && maps.is_multiple_of(LANES));
        assert!(channels.max(line).max(maps) < 1 << 28 && TAPS * channels * maps <= filters);
        let last_input = input.checked_sub(3 * line + 4 * channels);
        let last_output = pooled.errors.len().min(pooled.winners.len()).checked_sub(maps);
        let mut all = tiles.tiles.iter();
        assert!(all.all(|tile| Some(tile.input) <= last_input && Some(tile.output) <= last_output));
        Self {
            taps: std::array::from_fn(|tap| tap / 3 * line + tap % 3 * channels),
            winners: [0, channels, line, line + channels],
            plane: channels * maps,
        }
    }
}

/// The offset of a channel in the filters, at the first tap and the first map.
#[inline(always)]
fn channel_start(channel: usize, maps: usize) -> usize {
    channel / LANES * LANES * maps + channel % LANES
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
    let layout = Layout::checked(tiles, pooled, [input.len(), gradient.len()]);
    let (errors, winners) = (pooled.errors.as_ptr(), pooled.winners.as_ptr());
    compiled_for!(simd, {
        for run in tiles.tiles.chunks((RUN_CHANNELS / tiles.channels).max(LEAST_RUN)) {
            for channel in (0..tiles.channels).step_by(S::f32s::LEN) {
                let input = input[channel..].as_ptr();
                let gradient = gradient[channel_start(channel, pooled.maps)..].as_mut_ptr();
                for map in 0..pooled.maps {
                    let mut sums = [S::f32s::splat(simd, 0.0); TAPS];
                    // SAFETY: the layout has checked each tile's 4×4 inputs, its outputs, and the
                    // size of the gradient.
                    unsafe {
                        for tile in run {
                            let error = errors.add(map).add(tile.output).read();
                            let winner = winners.add(map).add(tile.output).read().to_bits() & 3;
                            let patch = input.add(tile.input).add(layout.winners[winner as usize]);
                            let error = S::f32s::splat(simd, error);
                            for tap in 0..TAPS {
                                let values = register(simd, patch.add(layout.taps[tap]));
                                sums[tap] = values.mul_add(error, sums[tap]);
                            }
                        }
                        for tap in 0..TAPS {
                            let at = gradient.add(map * LANES).add(tap * layout.plane);
                            add_register(simd, sums[tap], at);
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
    let layout = Layout::checked(tiles, pooled, [out.len(), filters.len()]);
    compiled_for!(simd, {
        for first in (0..pooled.maps).step_by(MASK_BITS) {
            let maps = MASK_BITS.min(pooled.maps - first);
            for channel in (0..tiles.channels).step_by(S::f32s::LEN) {
                let out = out[channel..].as_mut_ptr();
                let start = channel_start(channel, pooled.maps) + first * LANES;
                let filters = filters[start..].as_ptr();
                for tile in tiles.tiles {
                    let errors = pooled.errors[tile.output + first..].as_ptr();
                    let mut masks = [0_u64; 4];
                    for map in (0..maps / LANES).map(|vector| vector * LANES) {
                        let winners = load(simd, pooled.winners, tile.output + first + map);
                        for winner in 0..4 {
                            let is_winner = winners.simd_eq(FIRST_WINNER + winner as f32);
                            masks[winner] |= (is_winner.to_bitmask() & 0xffff) << map;
                        }
                    }
                    for (mut mask, offset) in masks.into_iter().zip(layout.winners) {
                        let mut sums = [S::f32s::splat(simd, 0.0); TAPS];
                        // SAFETY: the layout has checked each tile's 4×4 inputs, its outputs, and
                        // the size of the filters. A mask has bits only for maps that exist.
                        unsafe {
                            while mask != 0 {
                                let map = mask.trailing_zeros() as usize;
                                mask &= mask - 1;
                                let error = S::f32s::splat(simd, errors.add(map).read());
                                let mut filter = filters.add(map * LANES);
                                for tap in 0..TAPS {
                                    sums[tap] = register(simd, filter).mul_add(error, sums[tap]);
                                    filter = filter.wrapping_add(layout.plane);
                                }
                            }
                            let patch = out.add(tile.input).add(offset);
                            for tap in 0..TAPS {
                                add_register(simd, sums[tap], patch.add(layout.taps[tap]));
                            }
                        }
                    }
                }
            }
        }
    });
}
