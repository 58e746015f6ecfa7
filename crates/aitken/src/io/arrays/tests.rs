//! Arrays as NumPy and IDX lay them out, with their labels, whole and damaged.

use std::io::Write;

use super::{ArrayChunk, ArrayFile};
use crate::io::input::Input;
use crate::io::interleaver::Opening;
use crate::model::error::Result;

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let text = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

fn idx(code: u8, shape: &[u32], data: &[u8]) -> Vec<u8> {
    let sizes: Vec<u8> = shape.iter().flat_map(|size| size.to_be_bytes()).collect();
    [&[0, 0, code, shape.len() as u8], &sizes[..], data].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The values, and the labels.
fn read(data: &[u8], labels: Option<&[u8]>, seed: Option<u64>) -> Result<(Vec<f32>, Vec<String>)> {
    let mut input = Input::memory("data", data);
    if let Some(labels) = labels {
        input = input.with_labels(Input::memory("labels", labels));
    }
    let opening = Opening { seed, ..Opening::of(&input) };
    let mut file = ArrayFile::open(opening.bytes()?, &opening).map_err(|e| e.in_file(&input))?;
    let (width, mut chunk) = (file.header().width(), ArrayChunk::default());
    let (mut values, mut labels) = (Vec::new(), Vec::new());
    while file.read(&mut chunk)? {
        for row in 0..chunk.len() {
            let start = values.len();
            values.resize(start + width, f32::NAN);
            chunk.decode(row, &vec![0.0; width], &mut values[start..]);
        }
        labels.extend(chunk.labels().map(str::to_owned));
    }
    Ok((values, labels))
}

#[test]
fn every_type_and_order_of_bytes_gives_the_same_numbers() {
    let numbers: [i8; 6] = [0, 1, -2, 100, -128, 7];
    macro_rules! bytes {
        ($type:ty, $order:ident) => {
            numbers.map(|number| <$type>::from(number).$order()).as_flattened()
        };
    }
    let files = [
        idx(0x09, &[2, 3], bytes!(i8, to_be_bytes)),
        idx(0x0b, &[2, 3], bytes!(i16, to_be_bytes)),
        idx(0x0c, &[2, 1, 3], bytes!(i32, to_be_bytes)),
        idx(0x0d, &[2, 3], bytes!(f32, to_be_bytes)),
        gzip(&idx(0x0e, &[6], bytes!(f64, to_be_bytes))),
        npy("<i8", false, "2, 3", bytes!(i64, to_le_bytes)),
        npy(">i2", false, "6,", bytes!(i16, to_be_bytes)),
        gzip(&npy("<f4", false, "2L, 3L", bytes!(f32, to_le_bytes))),
    ];
    for file in files {
        assert_eq!(read(&file, None, None).unwrap().0, numbers.map(f32::from));
    }
    assert_eq!(read(&idx(0x08, &[1, 2], &[255, 128]), None, None).unwrap().0, [255.0, 128.0]);
}

#[test]
fn floats_of_16_bits_have_the_values_that_ieee_754_defines() {
    let defined = |bits: u16| {
        let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023) / 1024.0);
        let size = match exponent {
            0 => fraction * 2_f32.powi(-14),
            31 if fraction == 0.0 => f32::INFINITY,
            31 => f32::NAN,
            _ => (1.0 + fraction) * 2_f32.powi(exponent - 15),
        };
        if bits >> 15 == 1 { -size } else { size }
    };
    for (descr, bytes) in [("<f2", u16::to_le_bytes as fn(u16) -> _), (">f2", u16::to_be_bytes)] {
        let file = npy(descr, false, "256, 256", &Vec::from_iter((0..=u16::MAX).flat_map(bytes)));
        let values = read(&file, None, None).unwrap().0;
        assert_eq!(values.len(), 1 << 16);
        for (bits, value) in (0..=u16::MAX).zip(values) {
            assert!(value == defined(bits) || (value.is_nan() && defined(bits).is_nan()), "{bits}");
        }
    }
}

#[test]
fn fortran_order_gives_the_same_rows() {
    // numpy.asfortranarray(numpy.arange(12).reshape(2, 2, 3))
    let file = npy("|u1", true, "2, 2, 3", &[0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11]);
    let expected: Vec<f32> = (0..12_u8).map(f32::from).collect();
    assert_eq!(read(&file, None, None).unwrap().0, expected);
}

#[test]
fn labels_come_from_numbers_strings_and_lines() {
    let data = idx(0x08, &[2, 1], &[0, 0]);
    let wide: Vec<u8> = "é\0ab".chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    let cases = [
        (gzip(&idx(0x08, &[2], &[7, 200])), ["7", "200"]),
        (
            npy("<f4", false, "2, 1", [1.5_f32, -3.0].map(f32::to_le_bytes).as_flattened()),
            ["1.5", "-3"],
        ),
        (npy("<U2", false, "2,", &wide), ["é", "ab"]),
        (npy("|S3", false, "2,", b"catox\0"), ["cat", "ox"]),
        (npy("|S3", false, "2,", "e\u{301}ab\0".as_bytes()), ["é", "ab"]),
        (npy("|b1", false, "2,", &[1, 0]), ["True", "False"]),
        (b"big cat\r\n\n ox".to_vec(), ["big cat", "ox"]),
    ];
    for (labels, expected) in cases {
        assert_eq!(read(&data, Some(&labels), None).unwrap().1, expected);
    }
}

#[test]
fn rows_read_out_of_order_come_once_and_keep_their_labels() {
    let bytes: Vec<u8> = (0..5000_i16).flat_map(i16::to_be_bytes).collect();
    let data = idx(0x0b, &[5000], &bytes);
    let (mut values, labels) = read(&data, Some(&gzip(&data)), Some(1)).unwrap();
    assert_eq!(labels, values.iter().map(f32::to_string).collect::<Vec<_>>());
    assert!(!values.is_sorted());
    values.sort_by(f32::total_cmp);
    assert_eq!(values, (0..5000_i16).map(f32::from).collect::<Vec<_>>());
}

#[test]
fn faults_name_the_file_and_a_remedy() {
    let good = idx(0x08, &[3, 2], &[0; 6]);
    let cases = [
        (idx(0x08, &[4, 2], &[0; 6]), None, "data: the file is cut short"),
        (gzip(&idx(0x08, &[u32::MAX, 900], &[0; 6])), None, "data: the file is cut short"),
        (idx(0x08, &[2, 2], &[0; 6]), None, "data: the file holds more"),
        (gzip(&idx(0x08, &[2, 2], &[0; 6])), None, "data: the file holds more"),
        (idx(0x08, &[1, u32::MAX, u32::MAX], &[]), None, "data: an array of shape"),
        (idx(0x08, &[1, 0], &[]), None, "data: an array of shape"),
        (npy("|O", false, "1,", &[0; 8]), None, "data: the array's type is"),
        (npy("|S1", false, "1,", b"a"), None, "data: this array holds text"),
        (gzip(&npy("|u1", true, "2, 2", &[0; 4])), None, "data: an array in Fortran order"),
        (good.clone(), Some(idx(0x08, &[2], &[0; 2])), "labels: it has 2 labels, but data has 3"),
        (good.clone(), Some(b"a\nb\n".to_vec()), "labels: it has 2 labels"),
        (good.clone(), Some(b"a\nb\nc\nd\n".to_vec()), "labels: it has more than 3"),
        (good.clone(), Some(good), "labels: this array has 2 values a row"),
    ];
    for ((data, labels, start), seed) in
        cases.iter().flat_map(|case| [(case, None), (case, Some(1))])
    {
        let message = read(data, labels.as_deref(), seed).unwrap_err().to_string();
        assert!(message.starts_with(start) && message.contains("\nhelp: "), "{message}");
    }
}

#[test]
fn a_file_cut_anywhere_is_refused_and_a_changed_byte_never_panics() {
    let plain = [npy("<i2", true, "2, 2", &[1; 8]), idx(0x08, &[2, 2, 2], &[1; 8])];
    for file in plain.iter().cloned().chain([gzip(&plain[1])]) {
        for at in 0..file.len() {
            assert!(read(&file[..at], None, None).is_err(), "cut at {at}");
            for byte in [0, b'9', 0xff] {
                let changed = [&file[..at], &[byte], &file[at + 1..]].concat();
                let _ = read(&changed, None, Some(1));
            }
        }
    }
}
