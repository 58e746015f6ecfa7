//! The blocked matrix product behind convolutions and dense layers, forward and backward.
//!
//! The left matrix and the result are addressed through tables of offsets, so an image's patches
//! are never copied out. Each value is summed in an order that depends on the depth alone.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Rows, Simd, compiled_for, has_wide_registers, merge};

/// This many rows of the widest panel fit the first-level cache.
const MAX_DEPTH: usize = 128;

/// Offsets into a buffer. They ascend, so a bounds check of the last covers them all.
#[derive(Clone)]
pub(crate) struct Offsets(Vec<usize>);

/// A prefix of some [`Offsets`].
#[derive(Clone, Copy)]
pub(crate) struct Span<'a>(&'a [usize]);

impl Offsets {
    /// The points of a grid, given as (count, step) from the slowest axis to the fastest.
    pub fn grid(axes: &[(usize, usize)]) -> Self {
        let offsets = axes.iter().fold(vec![0], |offsets, &(count, step)| {
            offsets.iter().flat_map(|start| (0..count).map(move |at| start + at * step)).collect()
        });
        assert!(offsets.is_sorted() && offsets.last() < Some(&(usize::MAX / 4)));
        Self(offsets)
    }

    pub fn first(&self, count: usize) -> Span<'_> {
        Span(&self.0[..count])
    }

    pub fn all(&self) -> Span<'_> {
        Span(&self.0)
    }
}

impl<'a> Span<'a> {
    pub fn offsets(self) -> &'a [usize] {
        self.0
    }
}

/// The matrix whose entry (i, k) is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub(crate) struct Gathered<'a> {
    pub values: &'a [f32],
    pub rows: Span<'a>,
    pub columns: Span<'a>,
}

/// The matrix whose row i starts at `values[rows[i]]`. Rows may overlap under [`Onto::Itself`].
pub(crate) struct Scattered<'a> {
    pub values: &'a mut [f32],
    pub rows: Span<'a>,
}

/// What each row of a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a> {
    Itself,
    Zeros,
    Row(&'a [f32]),
}

/// c = onto + a · b.
#[inline(never)]
#[allow(unsafe_code)]
pub(crate) fn matrix_product<S: Simd>(simd: S, a: Gathered, b: Rows, c: Scattered, onto: Onto) {
    let (Span(rows), Span(depth), Span(targets)) = (a.rows, a.columns, c.rows);
    let width = b.width.next_multiple_of(LANES);
    assert!(!rows.is_empty() && targets.len() == rows.len() && depth.len() == b.count);
    assert!(rows[rows.len() - 1] + depth[depth.len() - 1] < a.values.len());
    assert!((b.count - 1).saturating_mul(b.stride).saturating_add(width) <= b.values.len());
    assert!(targets[rows.len() - 1] + width <= c.values.len());
    let block = depth.len().div_ceil(depth.len().div_ceil(MAX_DEPTH));
    compiled_for!(simd, {
        for (index, depth) in depth.chunks(block).enumerate() {
            let mut column = 0;
            while column < width {
                let most = if has_wide_registers::<S>() { 4 } else { 1 };
                let vectors = ((width - column) / LANES).min(most);
                let panel = Panel {
                    a: a.values.as_ptr(),
                    depth,
                    b: b.values[index * block * b.stride + column..].as_ptr(),
                    stride: b.stride,
                    c: c.values[column..].as_mut_ptr(),
                    onto: match onto {
                        Onto::Zeros if index == 0 => Some(&[0.0; 4 * LANES]),
                        Onto::Row(row) if index == 0 => {
                            Some(&row[column..column + vectors * LANES])
                        }
                        _ => None,
                    },
                    lanes: b.width - column - (vectors - 1) * LANES,
                };
                // SAFETY: the assertions above cover the last offset of each ascending table,
                // with whole vectors up to `width`, which the panel does not pass.
                unsafe {
                    match vectors {
                        _ if !has_wide_registers::<S>() => {
                            panel.run::<S, 6, 1>(simd, rows, targets)
                        }
                        1 => panel.run::<S, 8, 1>(simd, rows, targets),
                        2 => panel.run::<S, 8, 2>(simd, rows, targets),
                        3 => panel.run::<S, 6, 3>(simd, rows, targets),
                        _ => panel.run::<S, 6, 4>(simd, rows, targets),
                    }
                }
                column += vectors * LANES;
            }
        }
    });
}

/// A few vectors of columns, over one block of the depth.
struct Panel<'a> {
    a: *const f32,
    depth: &'a [usize],
    b: *const f32,
    stride: usize,
    c: *mut f32,
    onto: Option<&'a [f32]>,
    /// How many lanes of the last vector belong to the row, if fewer than all.
    lanes: usize,
}

#[allow(unsafe_code)]
impl Panel<'_> {
    /// Covers the rows with tiles of `M` rows and `N` vectors, and the rest with shorter tiles.
    ///
    /// # Safety
    /// As for [`Self::tiles`].
    #[inline(always)]
    unsafe fn run<S: Simd, const M: usize, const N: usize>(
        &self,
        simd: S,
        rows: &[usize],
        targets: &[usize],
    ) {
        // SAFETY: the caller guarantees what `tiles` requires.
        unsafe {
            let mut done = self.tiles::<S, M, N>(simd, rows, targets);
            done += self.tiles::<S, 4, N>(simd, &rows[done..], &targets[done..]);
            self.tiles::<S, 1, N>(simd, &rows[done..], &targets[done..]);
        }
    }

    /// Does as many whole tiles as there are rows for, and returns the rows done.
    ///
    /// # Safety
    /// `a` must be readable at each row plus each depth, `b` for `N` vectors at each multiple of the
    /// stride below the depth's length, and `c` writable for `N` vectors at each target.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn tiles<S: Simd, const M: usize, const N: usize>(
        &self,
        simd: S,
        rows: &[usize],
        targets: &[usize],
    ) -> usize {
        type Block = [f32; LANES];
        let zero = f32x16::splat(simd, 0.0);
        for (rows, targets) in rows.as_chunks::<M>().0.iter().zip(targets.as_chunks::<M>().0) {
            let (mut sums, mut b) = ([[zero; N]; M], self.b);
            // SAFETY: the caller guarantees the bounds; `onto` is at least `N` vectors long.
            unsafe {
                let mut starts = [self.a; M];
                for i in 0..M {
                    starts[i] = self.a.add(rows[i]);
                }
                for &k in self.depth {
                    let mut right = [zero; N];
                    for j in 0..N {
                        right[j] = f32x16::load_array(simd, b.cast::<Block>().add(j).read());
                    }
                    for i in 0..M {
                        let left = f32x16::splat(simd, starts[i].add(k).read());
                        for j in 0..N {
                            sums[i][j] = right[j].mul_add(left, sums[i][j]);
                        }
                    }
                    b = b.wrapping_add(self.stride);
                }
                for i in 0..M {
                    let c = self.c.add(targets[i]).cast::<Block>();
                    let onto = self.onto.map_or(c.cast_const(), |row| row.as_ptr().cast());
                    for j in 0..N {
                        let mut sum = sums[i][j] + f32x16::load_array(simd, onto.add(j).read());
                        if j == N - 1 && self.lanes < LANES {
                            let old = f32x16::load_array(simd, c.add(j).read());
                            sum = merge(simd, self.lanes, sum, old);
                        }
                        c.add(j).write(sum.to_array());
                    }
                }
            }
        }
        rows.len() / M * M
    }
}
