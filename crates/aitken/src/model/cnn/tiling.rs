//! Where the tiles of a Winograd convolution lie.
//!
//! A group of images is taken in blocks whose padded copies stay in a core's cache.

use crate::model::kernels::LANES;
use crate::model::kernels::net::winograd::{Tile, Tiles};
use crate::model::records::shape::Shape;

/// A block has as many images as have this many tiles together, and at least one.
const BLOCK_TILES: usize = 128;

pub(crate) struct Tiling {
    input: Shape,
    /// The shape of the output, after any pool.
    pub output: Shape,
    /// The images of a block, their tiles, and where each of their lines starts in a slab.
    images: usize,
    tiles: Vec<Tile>,
    lines: Vec<usize>,
    /// The distance between two lines of a slab, and between two slabs.
    line: usize,
    slab: usize,
}

/// A few images of a group.
pub(crate) struct Block<'a> {
    /// Their offsets in the group's input and output.
    pub input: usize,
    pub output: usize,
    pub tiles: &'a [Tile],
    /// The layout of the slabs, where each line of the input starts in one, and its pixels.
    pub lines: (Tiles<'a>, &'a [usize], usize),
}

impl Tiling {
    pub fn new(
        (pad, is_pooled): ([usize; 2], bool),
        (input, output): (Shape, Shape),
        group: usize,
    ) -> Self {
        let side = if is_pooled { 1 } else { 2 };
        let counts @ [down, across] = output.sides().map(|outputs| outputs.div_ceil(side));
        let [height, width] =
            [0, 1].map(|axis| (2 * counts[axis] + 2).max(pad[axis] + input.sides()[axis]));
        let (images, line) = ((BLOCK_TILES / (down * across)).clamp(1, group), width * LANES);
        let tile = |number: usize| {
            let (image, y, x) = (number / (down * across), number / across % down, number % across);
            Tile {
                input: (image * height + 2 * y) * line + 2 * x * LANES,
                output: image * output.values() + side * (y * output.width + x) * output.channels,
                is_whole: [2 * y + 1 < output.height, 2 * x + 1 < output.width],
            }
        };
        let start = |number: usize| {
            (number / input.height * height + number % input.height + pad[0]) * line
                + pad[1] * LANES
        };
        let tiles = (0..images * down * across).map(tile).collect();
        let lines = (0..images * input.height).map(start).collect();
        Self { input, output, images, tiles, lines, line, slab: images * height * line }
    }

    /// The length of all the slabs of a block.
    pub fn slabs_length(&self) -> usize {
        self.input.channels / LANES * self.slab
    }

    /// The same tiles in the input and in the output.
    pub fn both_sides<'a>(&self, tiles: &'a [Tile]) -> [Tiles<'a>; 2] {
        let maps = self.output.channels;
        [
            Tiles { tiles, channels: self.input.channels, line: self.line, slab: self.slab },
            Tiles { tiles, channels: maps, line: self.output.width * maps, slab: 0 },
        ]
    }

    /// The blocks of a group of so many images.
    pub fn blocks(&self, images: usize) -> impl Iterator<Item = Block<'_>> {
        (0..images).step_by(self.images).map(move |first| {
            let count = self.images.min(images - first);
            let tiles = &self.tiles[..self.tiles.len() / self.images * count];
            let lines = &self.lines[..count * self.input.height];
            Block {
                input: first * self.input.values(),
                output: first * self.output.values(),
                tiles,
                lines: (self.both_sides(tiles)[0], lines, self.input.width),
            }
        })
    }
}
