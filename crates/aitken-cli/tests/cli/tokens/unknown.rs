//! Data in which only some tokens have labels.

use crate::support::{Draws, Folder, number};

/// The text with about half of its labels replaced by `mark`.
fn hidden(text: &str, mark: &str) -> String {
    let mut draws = Draws(7);
    let line = |line: &str| match line.split_once('\t') {
        Some((word, _)) if draws.below(2) == 0 => format!("{word}\t{mark}\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(line).collect()
}

/// A folder whose file `half` has 100 of the sample's sentences, with `?` for half of the labels.
fn folder() -> Folder {
    let folder = Folder::new();
    let first: String = folder.text("train").split_inclusive("\n\n").take(100).collect();
    folder.write("half", hidden(&first, "?"));
    folder
}

#[test]
fn every_way_of_training_learns_from_half_of_the_labels() {
    let folder = folder();
    for flags in [
        "",
        "--shuffle off",
        "--passes 2",
        "--optimizer lbfgs --iterations 15",
        "--optimizer smd --passes 2",
        "--state-weights seen --transition-weights seen --passes 2",
    ] {
        let summary =
            folder.json(&format!("train crf half -o m --unknown-label ? --test test {flags}"));
        assert!(number(&summary["test"]["accuracy"]) > 0.85, "{flags}: {summary}");
        assert!(!folder.ok("predict m test").lines().any(|line| line.ends_with('?')), "{flags}");
    }
}

#[test]
fn the_scheme_and_the_column_are_detected_from_the_given_labels() {
    let folder = Folder::new();
    let text = "X-B\tNew\n?\tYork\n?\tis\nO\tbig\n\n?\tNew\nX-I\tYork\nO\tis\n?\tbig\n\n";
    folder.write("half", text.repeat(20));
    folder.write("all", "X-B\tNew\nX-I\tYork\nO\tis\nO\tbig\n");
    let summary = folder.json("train crf half -o m --unknown-label ? --test all");
    assert_eq!(summary["test"]["f1"], 1.0);
    assert!(summary["input"].as_str().unwrap().contains("--tags suffix"), "{summary}");
}

#[test]
fn eval_counts_only_what_the_given_labels_decide() {
    let folder = Folder::new();
    folder.write("all", "a B-X\nb I-X\nc O\nd B-Y\ne O\nf O\ng B-Y\n\n".repeat(20));
    folder.ok("train crf all -o m --unknown-label ?");
    // X may go on into `c`, so it does not count. The Y at `g` is right, and the last Y is wrong.
    folder.write(
        "half",
        "a B-X\nb I-X\nc ?\nd ?\ne O\nf O\ng B-Y\n\na ?\nb ?\nc O\nd O\ne O\n\na ?\n",
    );
    let scores = folder.json("eval m half");
    assert_eq!(number(&scores["tokens"]), 8.0);
    assert_eq!(number(&scores["accuracy"]), 7.0 / 8.0);
    assert_eq!(["precision", "recall"].map(|key| number(&scores[key])), [0.5, 1.0]);
    assert!(!folder.ok("eval m half --errors").contains('?'));
}

#[test]
fn a_checkpoint_and_a_model_keep_the_unknown_label() {
    let folder = folder();
    folder.ok("train crf half -o m --unknown-label ? --checkpoint-every 1h");
    folder.write("more", hidden(&folder.text("test"), "?"));
    folder.ok("train crf more -o m --resume m");
    assert!(!folder.ok("predict m test").lines().any(|line| line.ends_with('?')));
    assert!(number(&folder.json("eval m test")["accuracy"]) > 0.85);
    folder.fails("train crf more -o n --resume m --unknown-label O", 2, "is a label of the model");
}

#[test]
fn null_tags_are_unknown_and_data_without_any_label_is_refused() {
    let folder = Folder::new();
    let records = r#"{"tokens": ["a", "b"], "tags": ["B-X", null]}
{"tokens": ["a", "b"], "tags": [-100, "O"]}
{"tokens": ["c"], "tags": [null]}
"#;
    folder.write("records", records.repeat(5));
    folder.ok("train crf records -o m --unknown-label -100");
    assert_eq!(folder.json("eval m records")["accuracy"], 1.0);
    folder.write("none", "a ?\nb ?\n\nc ?\n");
    for flags in ["", "--passes 2", "--optimizer lbfgs", "--predictions p"] {
        let train = format!("train crf none -o n --unknown-label ? {flags}");
        folder.fails(&train, 1, "every label is unknown");
    }
}

#[test]
fn an_empty_cell_after_a_tab_is_an_unknown_label() {
    let folder = folder();
    folder.write("empty", folder.text("half").replace("\t?\n", "\t\n"));
    let [marked, empty] = ["half", "empty"].map(|name| {
        folder.json(&format!("train crf {name} -o m --unknown-label ? --test test"))["test"].clone()
    });
    assert_eq!(marked, empty);
}

#[test]
fn a_span_of_the_unknown_label_is_neither_learned_nor_scored() {
    let folder = Folder::new();
    let records = r#"{"text": "Ada met Bo", "spans": [[0, 3, "PER"], [0, 10, "?"]]}
{"text": "Cy met Bo", "spans": [[0, 2, "?"], [7, 9, "PER"]]}
"#;
    folder.write("records", records.repeat(10));
    folder.ok("train crf records -o m --unknown-label ?");
    folder.write("texts", "Ada met Bo\n");
    let answer = folder.ok("predict m texts --raw");
    assert!(answer.matches("PER").count() == 2 && !answer.contains('?'), "{answer}");
    let scores = folder.json("eval m records");
    assert_eq!(["f1", "tokens"].map(|key| number(&scores[key])), [1.0, 30.0]);
}

#[test]
fn a_merged_model_keeps_the_unknown_label_of_any_member() {
    let folder = folder();
    folder.ok("train crf train -o whole");
    folder.ok("train crf half -o partial --unknown-label ?");
    folder.ok("merge whole partial -o m");
    assert!(number(&folder.json("eval m half")["accuracy"]) > 0.85);
}
