//! Unusual compressed files, and files in formats that are not read.

use std::io::Write;

use crate::support::{Folder, lines};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn table() -> String {
    "a,y\n".to_owned() + &lines(0..50, |n| format!("{}.5,k{}", n % 7, n % 2))
}

#[test]
fn gzip_padded_with_zeros_and_zstd_with_a_long_window_are_read() {
    let (folder, text) = (Folder::new(), table());
    let (first, second) = text.as_bytes().split_at(100);
    folder.write("plain", &text);
    folder.write("padded", [gzip(first), vec![0; 3], gzip(second), vec![0; 70_000]].concat());
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(30).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    folder.write("long", encoder.finish().unwrap());
    for name in ["plain", "padded", "long"] {
        folder.ok(&format!("train linear {name} -o {name}.model"));
        assert!(folder.bytes(&format!("{name}.model")) == folder.bytes("plain.model"), "{name}");
    }
    folder.write("junk", [gzip(text.as_bytes()), b"\0\0more text after it".to_vec()].concat());
    folder.fails("train linear junk -o m", 1, "damaged");
}

#[test]
fn a_file_of_another_format_is_named_by_every_reader() {
    let folder = Folder::trained();
    folder.write("table", table());
    folder.ok("train linear table -o linear");
    let tar = [&b"data.csv"[..], &[0; 249], b"ustar\x0000", &[0; 247], table().as_bytes()].concat();
    let arff =
        "% A comment.\n".repeat(200) + "\n@RELATION iris\n@attribute a numeric\n@data\n1,2\n";
    let files: [(&[u8], &str); 17] = [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "git lfs pull"),
        (arff.as_bytes(), "an ARFF file"),
        (&tar, "a tar archive"),
        (&gzip(&tar), "a tar archive"),
        (&gzip(&gzip(b"a,y\n")), "compressed twice"),
        (b"PK\x03\x04\x14\0\0\0", "a zip archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"),
        (b"SQLite format 3\0\x10\0", "an SQLite database"),
        (b"\x80\x04\x95\x07\0\0\0", "a Python pickle"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (b"ARROW1\0\0\xff\xff", "Feather"),
        (b"ORC\n\x06\n\x04\x08", "an ORC file"),
        (b"Obj\x01\x04\x16avro.schema", "an Avro file"),
        (b"%PDF-1.7\n1 0 obj\n", "a PDF document"),
        (b"\n\n<!DOCTYPE html>\n<html lang=\"en\">\n<p>a, b</p>\n", "an HTML page"),
        (b"\xef\xbb\xbf<?xml version=\"1.0\"?>\n<rows a=\"1\"/>\n", "an XML document"),
        (&folder.bytes("linear"), "a model, and not data"),
    ];
    for (bytes, name) in files {
        folder.write("file", bytes);
        for command in [
            "train linear file -o new",
            "train crf file -o new",
            "predict m file",
            "eval linear file",
        ] {
            folder.fails(command, 1, name);
        }
        assert!(folder.pipe("train linear - -o new", bytes).err.contains(name), "{name}");
    }
}

#[test]
fn data_that_only_starts_like_another_format_is_read() {
    let folder = Folder::new();
    for name in ["ORC", "FEA1", "RDX", "@relation", "<html>", "%PDF"] {
        folder.write("table", table().replacen('a', name, 1));
        assert_eq!(folder.json("train linear table -o m")["examples"], 50);
        folder.write("tokens", format!("{name} X\nword Y\n\n").repeat(3));
        assert_eq!(folder.json("train crf tokens -o m")["examples"], 3);
    }
}
