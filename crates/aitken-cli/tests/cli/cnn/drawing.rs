//! Images to learn from: a bar across, a bar down or a slash, somewhere on a noisy ground.

use image::{DynamicImage, GrayImage};

use crate::support::Folder;

pub const SIDE: usize = 12;
pub const LABELS: [&str; 3] = ["across", "down", "slash"];

/// The image with this number, whose class is the number modulo 3.
pub fn draw(number: usize) -> Vec<u8> {
    let mut state = number as u64;
    let mut below = |bound: usize| {
        state = (state ^ state >> 29).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (state >> 33) as usize % bound
    };
    let mut pixels: Vec<u8> = (0..SIDE * SIDE).map(|_| below(60) as u8).collect();
    let start = (1 + below(5)) * SIDE + 1 + below(5);
    (0..6).for_each(|at| pixels[start + at * [1, SIDE, SIDE + 1][number % 3]] = 255);
    pixels
}

pub fn pixels(numbers: impl Iterator<Item = usize>) -> Vec<u8> {
    numbers.flat_map(draw).collect()
}

pub fn labels(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("{}\n", LABELS[number % 3])).collect()
}

pub fn idx(pixels: &[u8]) -> Vec<u8> {
    let header =
        [0x803, pixels.len() / (SIDE * SIDE), SIDE, SIDE].map(|n| (n as u32).to_be_bytes());
    [header.as_flattened(), pixels].concat()
}

pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

pub fn floats(values: impl Iterator<Item = f32>) -> Vec<u8> {
    values.flat_map(f32::to_le_bytes).collect()
}

pub fn picture(number: usize) -> DynamicImage {
    GrayImage::from_raw(SIDE as u32, SIDE as u32, draw(number)).unwrap().into()
}

pub fn save(folder: &Folder, name: &str, picture: &DynamicImage) {
    std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    picture.save(folder.path(name)).unwrap();
}

/// With 600 images and their labels as `x` and `y`, and 90 others as `tx` and `ty`.
pub fn folder() -> Folder {
    let folder = Folder::new();
    for (prefix, numbers) in [("", 0..600), ("t", 600..690)] {
        folder.write(&format!("{prefix}x"), idx(&pixels(numbers.clone())));
        folder.write(&format!("{prefix}y"), labels(numbers));
    }
    folder
}
