use std::io::Write;

use crate::support::{Folder, number};

#[test]
fn the_summary_has_its_keys_and_scores_the_model_as_saved() {
    let folder = Folder::new();
    let summary = folder.json("train crf train -o m --test test");
    let counts = ["examples", "skipped", "passes"].map(|key| number(&summary[key]));
    assert_eq!(counts, [400.0, 0.0, 10.0]);
    assert_eq!(summary["optimizer"], "psa");
    assert!(number(&summary["seconds"]) > 0.0 && number(&summary["progressive_loss"]) > 0.0);
    assert_eq!(summary["test"], folder.json("eval m test"));
    assert!(number(&summary["test"]["f1"]) > 0.95);
    assert_eq!(summary["weights"], folder.json("inspect m")["weights"]);
}

#[test]
fn the_summary_goes_to_standard_error() {
    let folder = Folder::new();
    let outcome = folder.run("train crf train -o m");
    assert!(outcome.out.is_empty() && outcome.err.contains("400 sentences"));
    assert_eq!(folder.run("train crf train -o m --quiet").err, "");
}

#[test]
fn the_model_depends_on_the_seed_and_not_on_threads() {
    let folder = Folder::new();
    for options in ["", "--passes 2 --l2 0.5 --batch-size 3", "--preset paper", "--optimizer sgd"] {
        let model = |threads| folder.model(&format!("train {options} --threads {threads}"));
        let one = model(1);
        assert!(one == model(2) && one == model(7), "{options}");
    }
    let loss = |options| {
        folder.json(&format!("train crf train -o m {options}"))["progressive_loss"].clone()
    };
    assert_ne!(loss("--seed 1"), loss("--seed 2"));
    assert_eq!(loss("--seed 1 --shuffle off"), loss("--seed 2 --shuffle off"));
}

#[test]
fn files_compressed_copies_and_pipes_give_one_model() {
    let folder = Folder::new();
    let text = folder.text("train");
    let (first, second) = text.split_at(text[..text.len() / 2].rfind("\n\n").unwrap() + 2);
    let gzip = |part: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(part.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    let bzip2 = |part: &str| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(part.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    let zstd = |part: &str| zstd::encode_all(part.as_bytes(), 0).unwrap();
    folder.write("first", first.trim_end());
    folder.write("second", second);
    for options in ["--shuffle off", "--passes 2"] {
        let expected = folder.model(&format!("train {options}"));
        assert!(folder.model(&format!("first second {options}")) == expected);
        for compress in [gzip, bzip2, zstd] {
            let members = [compress(first), compress(second)].concat();
            folder.write("packed", &members);
            assert!(folder.model(&format!("packed {options}")) == expected);
            assert_eq!(
                folder.pipe(&format!("train crf - -o piped {options}"), &members).code,
                Some(0)
            );
            assert!(folder.bytes("piped") == expected);
            folder.write("cut", &members[..members.len() - 9]);
            folder.fails("train crf cut -o m", 1, "damaged or cut short");
        }
    }
}

#[test]
fn a_penalty_shrinks_the_weights_and_passes_grow_them() {
    let folder = Folder::new();
    let size = |options: &str| {
        folder.ok(&format!("train crf train -o m {options}"));
        folder.json("inspect m")["features"]
            .as_array()
            .unwrap()
            .iter()
            .map(|f| number(&f["weight"]))
            .sum::<f64>()
    };
    let sizes = ["--l2 30 --passes 1", "--l2 1 --passes 1", "--passes 1", "--passes 5"].map(size);
    assert!(sizes.is_sorted_by(|a, b| a < b), "{sizes:?}");
    assert!(size("--lambda 0.1") < sizes[2]);
}

#[test]
fn resuming_keeps_the_old_and_learns_new_labels_and_attributes() {
    let folder = Folder::new();
    // Enough new labels to widen the rows.
    let new: String =
        (b'a'..=b'z').map(|c| format!("doi{0}\tB-{0}\n:\tO\n\n", c as char)).collect();
    folder.write("more", new.repeat(10) + &folder.text("test"));
    folder.write("new", new);
    for options in
        ["--margin 1", "--margin 1 --preset paper --shuffle auto", "--margin 1 --optimizer sgd"]
    {
        folder.ok(&format!("train crf train -o m {options}"));
        let before = folder.json("inspect m");
        folder.ok("train crf more -o m --resume m --passes 3");
        let after = folder.json("inspect m");
        let labels = |model: &serde_json::Value| model["labels"].as_array().unwrap().clone();
        assert!(
            labels(&after).starts_with(&labels(&before))
                && labels(&after).len() == labels(&before).len() + 26
        );
        assert_eq!(after["settings"]["margin"], 1.0);
        assert!(number(&folder.json("eval m train")["f1"]) > 0.95, "{options}");
        assert_eq!(folder.json("eval m new")["f1"], 1.0, "{options}");
    }
}

#[test]
fn bad_sentences_can_be_skipped_and_are_counted_once() {
    let folder = Folder::new();
    folder.write("dirty", [b"a\tO\nb\n\nc\xff\tO\n\n", &folder.bytes("train")[..]].concat());
    let outcome = folder.run("train crf dirty -o m --skip-bad-lines --passes 2 --json");
    assert!(
        outcome.out.contains("\"skipped\":2")
            && outcome.err.contains("dirty:2:")
            && outcome.err.contains("dirty:4:")
    );
    assert!(folder.bytes("m") == folder.model("train --passes 2"));
}

#[test]
fn inspect_names_the_strongest_features_and_transitions() {
    let folder = Folder::new();
    folder.write("data", "rain WET\nsun DRY\n\n".repeat(50));
    folder.write("template", "Uword=%x[0,0]\nB\n");
    folder.ok("train crf data -o m --template template");
    let model = folder.json("inspect m --top 1");
    assert_eq!(
        (&model["kind"], &model["labels"]),
        (&"crf".into(), &serde_json::json!(["WET", "DRY"]))
    );
    let names: Vec<_> =
        model["features"].as_array().unwrap().iter().map(|f| f["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["Uword=rain", "Uword=sun"]);
    assert_eq!(
        (&model["transitions"][0]["from"], &model["transitions"][0]["to"]),
        (&"WET".into(), &"DRY".into())
    );
    let text = folder.ok("inspect m");
    assert!(
        ["WET -> DRY", "Uword=rain", "optimizer"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn the_built_in_template_can_be_printed_and_used() {
    let folder = Folder::trained();
    folder.write("template", folder.ok("inspect m --template"));
    assert!(folder.model("train --template template") == folder.bytes("m"));
}
