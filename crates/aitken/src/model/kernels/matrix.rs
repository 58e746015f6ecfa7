//! Scratch matrices whose rows start on cache lines, unless they hold one value.

use std::ops::{Index, IndexMut};

use bytemuck::{Pod, Zeroable};

use super::LANES;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// A row-major matrix that keeps its allocation when it is reshaped.
#[derive(Clone, Default)]
pub(crate) struct Matrix {
    lines: Vec<Line>,
    rows: usize,
    width: usize,
}

impl Matrix {
    /// Sets the shape. Rows keep their values if the width stays; other values are arbitrary.
    #[inline]
    pub fn reshape(&mut self, rows: usize, width: usize) {
        assert!(width == 1 || width.is_multiple_of(LANES));
        let lines = (rows * width).div_ceil(LANES);
        if self.lines.len() < lines {
            self.lines.resize(lines, Line::zeroed());
        }
        (self.rows, self.width) = (rows, width);
    }

    /// Sets the shape, and every value to `value`.
    pub fn reset(&mut self, rows: usize, width: usize, value: f32) {
        self.reshape(rows, width);
        self.values_mut().fill(value);
    }

    /// Pads each row with zeros to at least `width`.
    #[inline]
    pub fn widen(&mut self, width: usize) {
        if width > self.width {
            let narrow = std::mem::take(self);
            self.reshape(narrow.rows, width);
            (0..narrow.rows)
                .for_each(|row| self[row][..narrow.width].copy_from_slice(&narrow[row]));
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.rows * self.width]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.rows * self.width]
    }

    #[inline(always)]
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values().chunks_exact(self.width)
    }

    /// Rows `row - 1` and `row`.
    #[inline(always)]
    pub fn with_previous(&mut self, row: usize) -> (&mut [f32], &mut [f32]) {
        let width = self.width;
        self.values_mut()[(row - 1) * width..][..2 * width].split_at_mut(width)
    }
}

impl Index<usize> for Matrix {
    type Output = [f32];

    #[inline(always)]
    fn index(&self, row: usize) -> &[f32] {
        &self.values()[row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f32] {
        let width = self.width;
        &mut self.values_mut()[row * width..][..width]
    }
}
