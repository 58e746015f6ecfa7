//! Long pipes and compressed files are mixed as plain files are, whatever they are sorted by.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use crate::support::{Folder, noise, number};

/// This bound shrinks the shuffle buffer to under 2 MB, so that a few megabytes are a long stream.
const SMALL_BUFFER: &str = "--max-memory 64M";

const ROWS: usize = 200_000;

/// A store, two numbers, and an amount that depends on all three and on noise.
type Sale = [f64; 4];

fn sales(count: usize, seed: u64) -> Vec<Sale> {
    let mut noise = noise(seed);
    let sale = |_| {
        let (store, x, z) = ((2.0 * noise()).floor(), noise(), noise());
        [store, x, z, x * (1.0 + store) + z + 0.5 * noise()]
    };
    (0..count).map(sale).collect()
}

/// A table that leaves out the store. Its label is the amount, or else the sign of that.
fn table(sales: &[Sale], has_classes: bool) -> String {
    let line = |[_, x, z, amount]: &Sale| match has_classes {
        true => format!("{x:.4},{z:.4},{}\n", if *amount > 0.0 { "gain" } else { "loss" }),
        false => format!("{x:.4},{z:.4},{amount:.4}\n"),
    };
    std::iter::once("x,z,label\n".to_owned()).chain(sales.iter().map(line)).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// Checks that `data` gives one model as a file, a pipe and a compressed file, and leaves it in `m`.
#[track_caller]
fn assert_one_model(folder: &Folder, kind: &str, data: &[u8], flags: &str) {
    folder.write("plain", data);
    folder.write("packed", gzip(data));
    folder.ok(&format!("train {kind} plain -o m {flags}"));
    folder.ok(&format!("train {kind} packed -o unpacked {flags} --threads 1"));
    let piped = folder.pipe(&format!("train {kind} - -o piped {flags} --threads 3"), data);
    assert!(piped.code == Some(0) && !piped.err.contains("sorted"), "{}", piped.err);
    assert!(folder.bytes("piped") == folder.bytes("m"));
    assert!(folder.bytes("unpacked") == folder.bytes("m"));
}

#[test]
fn rows_sorted_by_label_feature_or_source_end_as_shuffled_ones_do() {
    let folder = Folder::new();
    let shuffled = sales(ROWS, 1);
    for (column, has_classes) in [(3, true), (3, false), (1, true), (0, false)] {
        let key = if has_classes { "accuracy" } else { "rmse" };
        let score = || number(&folder.json("eval m test")[key]);
        folder.write("test", table(&sales(20_000, 2), has_classes));
        folder.write("shuffled", table(&shuffled, has_classes));
        folder.ok(&format!("train linear shuffled -o m {SMALL_BUFFER}"));
        let expected = score();
        let mut sorted = shuffled.clone();
        sorted.sort_by(|a, b| a[column].total_cmp(&b[column]));
        let data = table(&sorted, has_classes);
        if column == 0 {
            assert_one_model(&folder, "linear", data.as_bytes(), SMALL_BUFFER);
        } else {
            let piped = folder.pipe(&format!("train linear - -o m {SMALL_BUFFER}"), data);
            assert!(piped.code == Some(0) && !piped.err.contains("sorted"), "{}", piped.err);
        }
        assert!((score() - expected).abs() < 0.005, "{column}: {} for {expected}", score());
    }
}

#[test]
fn a_tagger_does_not_favour_the_last_corpus() {
    let folder = Folder::new();
    let corpus = |tag: &str, sentences: usize| {
        let sentence = |at: usize| format!("at O\nplace{} {tag}\ntoday O\n\n", at % 50);
        (0..sentences).map(sentence).collect::<String>()
    };
    let corpora = corpus("B-LOC", 60_000) + &corpus("B-ORG", 25_000);
    assert_one_model(&folder, "crf", corpora.as_bytes(), SMALL_BUFFER);
    folder.write("test", corpus("B-LOC", 50));
    assert!(number(&folder.json("eval m test")["f1"]) > 0.9);
}

#[test]
fn a_net_reads_a_piped_array_as_it_reads_the_file() {
    let folder = Folder::new();
    let (images, mut noise) = (9000_u32, noise(1));
    let header = [0x803, images, 16, 16].map(u32::to_be_bytes);
    let pixels = (0..images * 256).map(|_| (noise().abs() * 255.0) as u8);
    let array: Vec<_> = header.into_iter().flatten().chain(pixels).collect();
    folder.write("labels", "a\n".repeat(4500) + &"b\n".repeat(4500));
    assert_one_model(&folder, "cnn", &array, "--labels labels --net output --passes 1");
}

#[test]
fn errors_name_the_input_and_the_true_line() {
    let folder = Folder::new();
    let good = table(&sales(ROWS, 1), true);
    let bad = format!("{good}1,2,3,gain\n{}", good.split_once('\n').unwrap().1);
    let train = |input| format!("train linear {input} -o m {SMALL_BUFFER}");
    let piped = folder.pipe(&train("-"), &bad);
    assert!(piped.err.contains(&format!("standard input:{}:", ROWS + 2)), "{}", piped.err);
    let packed = gzip(bad.as_bytes());
    folder.write("bad.gz", &packed);
    folder.fails(&train("bad.gz"), 1, &format!("bad.gz:{}:", ROWS + 2));
    folder.write("cut.gz", &packed[..packed.len() * 2 / 5]);
    folder.fails(&train("cut.gz"), 1, "damaged or cut short");
    assert!(folder.pipe(&train("-"), good.trim_end()).err.contains("may have been cut short"));
}

#[test]
fn quoted_cells_that_look_like_rows_are_read_whole() {
    let folder = Folder::new();
    let cell = "one,two\n".repeat(1000);
    let rows: String = (0..400).map(|at| format!("\"{cell}\",c{}\n", at % 2)).collect();
    let command = "train linear - -o m --text note --passes 1 --json";
    let piped = folder.pipe(command, format!("note,label\n{rows}"));
    assert!(piped.out.contains("\"examples\":400,"), "{}", piped.err);
}

#[cfg(unix)]
#[test]
fn without_temporary_space_every_row_is_learned_and_that_is_said() {
    let folder = Folder::new();
    folder.write("data", table(&sales(2 * ROWS, 1), true));
    std::fs::create_dir(folder.path("temporary")).unwrap();
    // The limit on a file's size is 2.5 or 5 MB, by the shell, and stands in for a full disk.
    for (setup, is_warned) in [("", false), ("TMPDIR=absent;", true), ("ulimit -f 5000;", true)] {
        let output = Command::new("sh")
            .args(["-c", &format!("{setup} exec \"$0\" train linear - -o m --json")])
            .arg(env!("CARGO_BIN_EXE_aitken"))
            .current_dir(folder.path(""))
            .env("TMPDIR", folder.path("temporary"))
            .stdin(File::open(folder.path("data")).unwrap())
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(out.contains(&format!("\"examples\":{},", 2 * ROWS)), "{setup} {err}");
        assert_eq!(err.contains("point TMPDIR at a folder with room"), is_warned, "{err}");
        assert_eq!(folder.path("temporary").read_dir().unwrap().count(), 0);
    }
}
