//! The 16 small matrix products of Winograd's convolution.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Simd, compiled_for, has_wide_registers};

/// The number of products: one for each place of a 4×4 tile.
pub(crate) const PLANES: usize = 16;

/// The rows of a product come in multiples of this.
pub(crate) const ROW_BLOCK: usize = 8;

/// The distances between the planes of a buffer, between a plane's rows, and between its columns.
#[derive(Clone, Copy)]
pub(crate) struct Strides {
    pub plane: usize,
    pub row: usize,
    pub column: usize,
}

impl Strides {
    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }

    /// Whether a buffer of this length holds all the planes of such matrices.
    fn fit(self, [rows, columns]: [usize; 2], length: usize) -> bool {
        let axes = [(PLANES, self.plane), (rows, self.row), (columns, self.column)];
        let reach = axes.map(|(count, stride)| (count - 1).saturating_mul(stride));
        reach.into_iter().fold(0, usize::saturating_add) < length
    }
}

/// In each plane, c = a · b, or with `adds` c += a · b. `sizes` are the rows of `a`, its columns,
/// and the columns of `b`. The columns of `b` and `c` lie side by side, and fill whole vectors.
#[inline(never)]
#[allow(unsafe_code)]
pub(crate) fn plane_products<S: Simd>(
    simd: S,
    sizes @ [rows, depth, width]: [usize; 3],
    (a, in_a): (&[f32], Strides),
    (b, in_b): (&[f32], Strides),
    (c, in_c): (&mut [f32], Strides),
    adds: bool,
) {
    assert!(!sizes.contains(&0) && rows.is_multiple_of(ROW_BLOCK) && width.is_multiple_of(LANES));
    assert!(in_a.fit([rows, depth], a.len()) && in_b.fit([depth, width], b.len()));
    assert!(in_c.fit([rows, width], c.len()) && in_b.column == 1 && in_c.column == 1);
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    let products = Products { sizes, a, b, c, in_a, in_b, in_c, adds };
    // SAFETY: the assertions cover every entry, and each tile divides the rows and the columns.
    compiled_for!(simd, {
        unsafe {
            match width / LANES {
                _ if !has_wide_registers::<S>() => products.run::<S, 4, 1>(simd),
                vectors if vectors.is_multiple_of(4) => products.run::<S, 4, 4>(simd),
                vectors if vectors.is_multiple_of(2) => products.run::<S, 8, 2>(simd),
                _ => products.run::<S, 8, 1>(simd),
            }
        }
    });
}

struct Products {
    sizes: [usize; 3],
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    in_a: Strides,
    in_b: Strides,
    in_c: Strides,
    adds: bool,
}

#[allow(unsafe_code)]
impl Products {
    /// Covers each product with tiles of `M` rows and `N` vectors.
    ///
    /// # Safety
    /// The tiles must divide the sizes, and each pointer must be valid for its matrices.
    #[inline(always)]
    unsafe fn run<S: Simd, const M: usize, const N: usize>(&self, simd: S) {
        let Self { sizes: [rows, _, width], in_a, in_b, in_c, .. } = *self;
        for plane in 0..PLANES {
            for column in (0..width / (N * LANES)).map(|block| block * N * LANES) {
                let mut a = self.a.wrapping_add(plane * in_a.plane);
                let b = self.b.wrapping_add(plane * in_b.plane + column);
                let mut c = self.c.wrapping_add(plane * in_c.plane + column);
                for _ in 0..rows / M {
                    // SAFETY: the tile lies within the matrices.
                    unsafe { self.tile::<S, M, N>(simd, a, b, c) };
                    (a, c) = (a.wrapping_add(M * in_a.row), c.wrapping_add(M * in_c.row));
                }
            }
        }
    }

    /// # Safety
    /// The pointers must be those of a tile within the matrices.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn tile<S: Simd, const M: usize, const N: usize>(
        &self,
        simd: S,
        mut a: *const f32,
        mut b: *const f32,
        mut c: *mut f32,
    ) {
        type Block = [f32; LANES];
        let zero = f32x16::splat(simd, 0.0);
        let mut sums = [[zero; N]; M];
        // SAFETY: the caller guarantees the bounds.
        unsafe {
            for _ in 0..self.sizes[1] {
                let mut right = [zero; N];
                for j in 0..N {
                    right[j] = f32x16::load_array(simd, b.cast::<Block>().add(j).read());
                }
                for i in 0..M {
                    let left = f32x16::splat(simd, a.add(self.in_a.row.wrapping_mul(i)).read());
                    for j in 0..N {
                        sums[i][j] = right[j].mul_add(left, sums[i][j]);
                    }
                }
                (a, b) = (a.wrapping_add(self.in_a.column), b.wrapping_add(self.in_b.row));
            }
            for i in 0..M {
                for j in 0..N {
                    let (at, mut sum) = (c.cast::<Block>().add(j), sums[i][j]);
                    if self.adds {
                        sum += f32x16::load_array(simd, at.read());
                    }
                    at.write(sum.to_array());
                }
                c = c.wrapping_add(self.in_c.row);
            }
        }
    }
}
