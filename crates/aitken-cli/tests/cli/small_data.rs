//! Small data gets several passes by default.

use crate::support::{Folder, noise, number};

/// Rows of a few of many sparse features. The label is the sign of a linear score.
fn sparse_rows(count: usize, seed: u64) -> String {
    let mut noise = noise(seed);
    let row = |_| {
        let indices = [0, 1, 2, 3, 4].map(|group| 100 * group + 1 + (noise().abs() * 99.0) as u32);
        let evens = indices.iter().filter(|&index| index % 2 == 0).count();
        let features = indices.map(|index| format!(" {index}:1")).concat();
        format!("{}{features}\n", if evens > 2 { 1 } else { -1 })
    };
    (0..count).map(row).collect()
}

fn passes(folder: &Folder, arguments: &str) -> f64 {
    number(&folder.json(&format!("train {arguments} -o m"))["passes"])
}

#[test]
fn the_passes_follow_the_number_of_examples_and_the_summary_gives_them() {
    let folder = Folder::new();
    for (rows, expected) in [(50, 3.0), (3000, 3.0), (5000, 2.0), (5001, 1.0)] {
        folder.write("rows", sparse_rows(rows, 1));
        let summary = folder.json("train linear rows -o m --optimizer psa");
        assert_eq!(
            ["passes", "examples"].map(|key| number(&summary[key])),
            [expected, rows as f64]
        );
        assert_eq!(folder.json("inspect m")["examples"], rows);
    }
    let piped = folder.pipe("train crf - -o piped", folder.bytes("train"));
    assert!(piped.err.contains("400 sentences") && piped.err.contains("in 10 passes"));
    assert!(!piped.err.contains("hint") && folder.bytes("piped") == folder.model("train"));
}

#[test]
fn a_crf_gets_them_for_few_tokens_too() {
    let folder = Folder::new();
    folder.write("short", format!("{}\n", "a O\nb B-X\n".repeat(5)).repeat(8_000));
    folder.write("template", "U:%x[0,0]\n");
    assert_eq!(passes(&folder, "crf short --template template"), 3.0);
}

#[test]
fn dropout_acts_on_later_passes_and_gives_way_to_a_penalty() {
    let folder = Folder::new();
    let answers = |flags: &str| {
        folder.ok(&format!("train crf test -o m {flags}"));
        folder.ok("predict m test --probabilities")
    };
    for (flags, drops) in
        [("--passes 1", false), ("--passes 2", true), ("--passes 2 --l2 1", false)]
    {
        assert_eq!(answers(flags) != answers(&format!("{flags} --dropout 0")), drops, "{flags}");
    }
}

#[test]
fn the_further_passes_help() {
    let folder = Folder::new();
    folder.write("rows", sparse_rows(2000, 1));
    folder.write("new", sparse_rows(5000, 2));
    let accuracy = |flags| {
        let train = format!("train linear rows -o m --test new --optimizer psa {flags}");
        number(&folder.json(&train)["test"]["accuracy"])
    };
    assert!(accuracy("") > accuracy("--passes 1") + 0.005);
}

#[test]
fn streams_the_paper_and_resumed_runs_make_one_pass() {
    let folder = Folder::new();
    folder.ok("train crf train -o first");
    for flags in [
        "--passes 1",
        "--preset paper --shuffle auto",
        "--shuffle off",
        "--drift",
        "--resume first",
        "--predictions answers",
        "--checkpoint-every 1h",
    ] {
        assert_eq!(passes(&folder, &format!("crf train {flags}")), 1.0, "{flags}");
    }
}

#[test]
fn a_folder_of_pictures_gets_them_too() {
    let folder = Folder::new();
    for (class, shade) in [("dark", 0), ("light", 200)] {
        std::fs::create_dir_all(folder.path("pictures").join(class)).unwrap();
        for at in 0..5 {
            let picture = image::GrayImage::from_pixel(8, 8, [shade + at].into());
            picture.save(folder.path(&format!("pictures/{class}/{at}.png"))).unwrap();
        }
    }
    assert_eq!(passes(&folder, "cnn pictures"), 40.0);
    assert_eq!(folder.json("inspect m")["examples"], 10);
}
