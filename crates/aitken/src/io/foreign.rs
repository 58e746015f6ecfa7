//! Recognises files in formats that are not read, so that none is learned as if it were data.

use crate::model::error::{Error, Result};
use crate::model::file::is_own_model;

/// A format is recognised within this many bytes. An ARFF file may start with a long comment.
pub(crate) const START_BYTES: usize = 64 << 10;

/// How the start of a file shows its format.
enum Sign {
    Starts(&'static [u8]),
    /// These bytes stand at this offset.
    At(usize, &'static [u8]),
    /// A start that text could have too, so it counts only if control characters follow.
    StartsBinary(&'static [u8]),
    /// The first words, in any letter case, after any blanks.
    Words(&'static str),
    Test(fn(&[u8]) -> bool),
}

use Sign::{At, Starts, StartsBinary, Test, Words};

const CONVERT: &str = "load it with the program that wrote it, and save the table as CSV";
const UNPACK: &str = "unpack it, and give the files in it";

/// The signs of each format, what a file of it is, and the remedy.
const FORMATS: &[(&[Sign], &str, &str)] = &[
    (
        &[Starts(b"version https://git-lfs.github.com/spec/")],
        "a Git LFS pointer, and not the data that it stands for",
        "fetch the data with `git lfs pull`",
    ),
    (
        &[Starts(b"/annex/objects/")],
        "a git-annex pointer, and not the data that it stands for",
        "fetch the data with `git annex get`",
    ),
    (
        &[Words("outs:\n- md5:"), Words("outs:\r\n- md5:")],
        "a DVC pointer, and not the data that it stands for",
        "fetch the data with `dvc pull`, and give the file without .dvc",
    ),
    (&[Starts(b"\xfd7zX")], "compressed with xz", "pipe it in through xzcat"),
    (&[Starts(b"\x04\x22\x4d\x18")], "compressed with lz4", "pipe it in through lz4cat"),
    (&[Starts(b"\x1f\x9d")], "compressed with compress", "pipe it in through zcat"),
    (&[Starts(b"\xff\x06\0\0sNaPpY")], "compressed with Snappy", "decompress it first"),
    (&[Starts(b"\x1f\x8b"), Starts(b"\x28\xb5\x2f\xfd")], "compressed twice", "decompress it once"),
    (
        &[Starts(b"PK\x03\x04"), Starts(b"PK\x05\x06")],
        "a zip archive, as Excel's .xlsx, .ods and .npz files are",
        "unpack it, or save a spreadsheet as CSV",
    ),
    (&[At(257, b"ustar\0"), At(257, b"ustar  \0")], "a tar archive", UNPACK),
    (&[Starts(b"7z\xbc\xaf")], "a 7-Zip archive", UNPACK),
    (&[Starts(b"Rar!\x1a\x07")], "a RAR archive", UNPACK),
    (
        &[Starts(b"\xd0\xcf\x11\xe0")],
        "an Excel .xls file, or another old Office file",
        "save it as CSV",
    ),
    (
        &[Starts(b"SQLite format 3\0")],
        "an SQLite database",
        "export a table with `sqlite3 -csv -header`",
    ),
    (&[Test(is_duckdb)], "a DuckDB database", "export a table with COPY, as CSV"),
    (
        &[Starts(b"\x80\x02"), Starts(b"\x80\x03"), Starts(b"\x80\x04"), Starts(b"\x80\x05")],
        "a Python pickle",
        "load it in Python, and pass the data to `fit` or save it as CSV",
    ),
    (&[Starts(b"\x89HDF")], "an HDF5 file", CONVERT),
    (&[Starts(b"CDF\x01"), Starts(b"CDF\x02")], "a NetCDF file", CONVERT),
    (
        &[Starts(b"ARROW1\0"), StartsBinary(b"FEA1"), Starts(b"\xff\xff\xff\xff")],
        "a Feather or Arrow IPC file",
        "load it with pyarrow or polars, and pass the table to `fit` or save it as CSV",
    ),
    (&[StartsBinary(b"ORC")], "an ORC file", CONVERT),
    (&[Starts(b"Obj\x01")], "an Avro file", CONVERT),
    (&[Starts(b"X\n\0\0"), StartsBinary(b"RDX")], "an RDS or RData file of R", CONVERT),
    (&[Starts(b"<stata_dta>")], "a Stata file", CONVERT),
    (&[StartsBinary(b"$FL2"), StartsBinary(b"$FL3")], "an SPSS file", CONVERT),
    (&[At(12, b"\xc2\xea\x81\x60"), Starts(b"HEADER RECORD*******")], "a SAS file", CONVERT),
    (&[Starts(b"MATLAB 5.0 MAT"), Starts(b"MATLAB 7.3 MAT")], "a MATLAB file", CONVERT),
    (
        &[Words("%%MatrixMarket ")],
        "a Matrix Market file",
        "load it with scipy.io.mmread, and pass the matrix to `fit`",
    ),
    (
        &[Test(is_arff)],
        "an ARFF file of Weka",
        "save it as CSV, or keep the lines after @data and put the names above them",
    ),
    (&[Starts(b"%PDF-1."), Starts(b"%PDF-2.")], "a PDF document", "give the data as a text file"),
    (&[Starts(b"{\\rtf1")], "an RTF document", "save it as plain text"),
    (
        &[Words("<!doctype html"), Words("<html lang"), Words("<html xmlns"), Test(is_bare_html)],
        "an HTML page",
        "if it was downloaded, fetch the raw file and not the page that shows it",
    ),
    (&[Words("<?xml ")], "an XML document", "convert it to a table, or to one token a line"),
    (
        &[Words("-- MySQL dump"), Words("--\n-- PostgreSQL database dump")],
        "a dump of SQL statements",
        "load it into its database, and export a table as CSV",
    ),
    (
        &[Starts(b"\x89PNG\r\n"), At(6, b"JFIF\0"), At(6, b"Exif\0"), StartsBinary(b"GIF89a")],
        "a picture",
        "a net reads folders of pictures: see `aitken train cnn --help`",
    ),
    (
        &[Test(is_own_model), Starts(b"solver_type "), StartsBinary(b"lCRF")],
        "a model, and not data",
        "check the order of the arguments",
    ),
];

/// The name is followed by a version number of 64 bits.
fn is_duckdb(start: &[u8]) -> bool {
    At(8, b"DUCK").is_in(start) && At(16, b"\0\0\0\0").is_in(start)
}

fn is_arff(start: &[u8]) -> bool {
    let mut lines = start.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"%"));
    let starts = |line: Option<&[u8]>, word| line.is_some_and(|line| Words(word).is_in(line));
    let second = lines.find(|line| !line.is_empty() && !line.starts_with(b"%"));
    starts(first, "@relation") && starts(second, "@attribute")
}

/// A corpus may have `<html>` as its first token, but has a label after it.
fn is_bare_html(start: &[u8]) -> bool {
    let rest = start.trim_ascii_start().get("<html>".len()..).unwrap_or_default();
    Words("<html>").is_in(start) && ["<head", "<body"].iter().any(|tag| Words(tag).is_in(rest))
}

impl Sign {
    fn is_in(&self, start: &[u8]) -> bool {
        let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        match *self {
            Starts(magic) => start.starts_with(magic),
            At(offset, magic) => start.get(offset..).is_some_and(|rest| rest.starts_with(magic)),
            StartsBinary(magic) => {
                start.starts_with(magic) && start.iter().take(256).any(is_control)
            }
            Words(words) => {
                let first = start.trim_ascii_start().get(..words.len());
                first.is_some_and(|first| first.eq_ignore_ascii_case(words.as_bytes()))
            }
            Test(test) => test(start),
        }
    }
}

/// Refuses a file whose first bytes show a format that is not read. More bytes can show more formats.
pub(crate) fn refuse_foreign(start: &[u8]) -> Result<()> {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    match FORMATS.iter().find(|(signs, ..)| signs.iter().any(|sign| sign.is_in(start))) {
        Some((_, what, remedy)) => Err(Error::data(format!("this is {what}")).remedy(*remedy)),
        None => Ok(()),
    }
}

/// Like [`refuse_foreign`], for a file that is about to be read as text.
pub(crate) fn refuse_as_text(start: &[u8]) -> Result<()> {
    if StartsBinary(b"PAR1").is_in(start) {
        return Err(Error::data("this is Parquet, and text is expected here")
            .remedy("check the order of the arguments, or leave --raw out"));
    }
    refuse_foreign(start)
}
