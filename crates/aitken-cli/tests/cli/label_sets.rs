//! Rows that have any number of labels.

use serde_json::{Value, json};

use crate::support::{Draws, Folder, lines, number};

const LABELS: [&str; 3] = ["1", "2", "3"];
const WORDS: [&str; 3] = ["apple", "brick", "cloud"];

/// Rows that have each label with its word, but for one in ten. `line` gets the indices of both.
fn rows(seed: u64, count: usize, line: impl Fn(&[usize], &[usize]) -> String) -> String {
    let mut draws = Draws(seed);
    lines(0..count, |_| {
        let words: Vec<_> = (0..3).filter(|_| draws.below(2) == 0).collect();
        let labels: Vec<_> = words.iter().copied().filter(|_| draws.below(10) > 0).collect();
        line(&labels, &words)
    })
}

fn pick(names: [&'static str; 3], indices: &[usize]) -> Vec<&'static str> {
    indices.iter().map(|&at| names[at]).collect()
}

fn text(words: &[usize]) -> String {
    format!("this text is about {}", pick(WORDS, words).join(" and "))
}

fn json_line(labels: &[usize], words: &[usize]) -> String {
    json!({"labels": pick(LABELS, labels), "text": text(words)}).to_string()
}

fn answers(folder: &Folder, arguments: &str) -> Vec<Value> {
    let out = folder.ok(&format!("predict {arguments} --json"));
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_format_gives_sets() {
    let folder = Folder::new();
    type Line = fn(&[usize], &[usize]) -> String;
    let formats: [(&str, Line, &str); 5] = [
        ("", json_line, ""),
        (
            "",
            |labels, words| {
                let numbers = Vec::from_iter(labels.iter().map(|at| at + 1));
                json!({"text": text(words), "tags": numbers}).to_string()
            },
            "--label tags --text text",
        ),
        (
            "text,label\n",
            |labels, words| format!("{},\"{}\"", text(words), pick(LABELS, labels).join(", ")),
            "--multi-label",
        ),
        (
            "",
            |labels, words| {
                let pairs = String::from_iter(words.iter().map(|at| format!(" {}:1", at + 1)));
                format!("{}{pairs} 9:1", pick(LABELS, labels).join(","))
            },
            "--multi-label",
        ),
        (
            "",
            |labels, words| {
                let labels = pick(LABELS, labels).into_iter().map(|own| format!(" __label__{own}"));
                text(words) + &String::from_iter(labels)
            },
            "",
        ),
    ];
    for (header, line, flags) in formats {
        folder.write("train", header.to_owned() + &rows(0, 200, line));
        folder.write("new", format!("{header}{}\n{}\n", line(&[], &[0, 2]), line(&[], &[1])));
        folder.ok(&format!("train linear train -o m {flags}"));
        let out = folder.ok("predict m new");
        assert!(["1,3\n2\n", "3,1\n2\n"].contains(&&*out), "{}: {out}", folder.text("new"));
    }
    folder.write("train", "1,2 1:1\n2 2:1\n");
    folder.fails("train linear train -o m", 1, "--multi-label");
}

#[test]
fn a_first_set_may_come_late() {
    let folder = Folder::new();
    folder.write("a", "__label__1 apple\n__label__2 brick\n".repeat(20));
    folder.write("b", "__label__1 __label__2 apple brick\n".repeat(20));
    folder.ok("train linear a b -o m");
    assert_eq!(answers(&folder, "m b")[0]["labels"].as_array().unwrap().len(), 2);
}

#[test]
fn probabilities_are_calibrated_and_scores_equal_those_counted_by_hand() {
    let folder = Folder::new();
    folder.write("train", rows(0, 1500, json_line));
    folder.write("test", rows(1, 300, json_line));
    // Several passes would calibrate on a tenth of these rows, which is too few for this bound.
    folder.ok("train linear train -o m --char-ngrams off --passes 1");
    let truths: Vec<Value> = folder.text("test").lines().map(|own| own.parse().unwrap()).collect();
    let (mut first, mut right, mut predicted, mut actual, mut expected) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for (answer, truth) in answers(&folder, "m test --probabilities").iter().zip(&truths) {
        let [found, truth] = [answer, truth].map(|own| own["labels"].as_array().unwrap());
        first += f64::from(truth.contains(&answer["label"]));
        right += found.iter().filter(|own| truth.contains(own)).count() as f64;
        (predicted, actual) = (predicted + found.len() as f64, actual + truth.len() as f64);
        expected += found
            .iter()
            .map(|own| number(&answer["probabilities"][own.as_str().unwrap()]))
            .sum::<f64>();
    }
    assert!((expected / predicted - 0.9).abs() < 0.06, "{}", expected / predicted);
    let scores = folder.json("eval m test --errors");
    assert!((number(&scores["precision_at_1"]) - first / 300.0).abs() < 1e-9);
    assert!((number(&scores["micro_f1"]) - 2.0 * right / (predicted + actual)).abs() < 1e-9);
    let supports = LABELS.map(|label| number(&scores["labels"][label]["support"]));
    assert_eq!(supports.iter().sum::<f64>(), actual);
    assert_ne!(scores["errors"][0]["label"], scores["errors"][0]["predicted"]);

    assert!(folder.ok("predict m test --threshold 1").lines().all(str::is_empty));
    assert!(folder.ok("predict m test --threshold 0").lines().all(|line| line.len() == 5));
    folder.ok("train linear train -o all --char-ngrams off --passes 1 --threshold 0");
    assert_eq!(folder.json("eval all test")["recall"], 1.0);
    // Copies of a text stay in one fold, so each text gets a number of its own.
    let test = folder.text("test");
    let numbered = |(line, at): (&str, usize)| line.replace("this", &at.to_string()) + "\n";
    folder.write("test", String::from_iter(test.lines().zip(0..).map(numbered)));
    let folds = folder.json("train linear test -o m --char-ngrams off --folds 2 --report page");
    assert!(number(&folds["folds"]["micro_f1"]) > 0.85);
    assert!(folder.text("page").contains("Micro F1"));
}

#[test]
fn indicators_are_named_by_position() {
    let folder = Folder::new();
    let line = |labels: &[usize], words: &[usize]| {
        let indicators = [0, 1, 2].map(|at| u8::from(labels.contains(&at)));
        json!({"labels": indicators, "text": text(words)}).to_string()
    };
    folder.write("train", rows(0, 200, line));
    folder.write("new", format!("{}\n{}\n", line(&[2], &[2]), line(&[], &[])));
    folder.ok("train linear train -o m --text text");
    assert_eq!(folder.ok("predict m new"), "2\n\n");
    assert_eq!(folder.json("eval m new")["accuracy"], 1.0);
    folder.write("short", "{\"labels\": [0, 1], \"text\": \"apple\"}\n");
    folder.fails("eval m short", 1, "not 3 indicators");
}

#[test]
fn tokens_amounts_and_objects_are_no_sets() {
    let folder = Folder::new();
    type Row = fn(usize) -> Value;
    let cases: [(Row, &str, &str); 4] = [
        (
            |at| json!({"mood": WORDS[at % 3], "tokens": ["we", "saw", WORDS[at % 3], format!("w{at}")]}),
            "",
            "accuracy",
        ),
        (|at| json!({"x": at, "target": [at as f64 / 2.0]}), "", "rmse"),
        (|at| json!({"x": at, "target": [at]}), "--task regression", "rmse"),
        (|at| json!({"x": at % 3, "label": [{"name": WORDS[at % 3]}]}), "", "accuracy"),
    ];
    for (row, flags, metric) in cases {
        folder.write("train", lines(0..60, |at| row(at).to_string()));
        folder.ok(&format!("train linear train -o m {flags}"));
        let scores = folder.json("eval m train");
        assert!(scores[metric].is_number() && scores["micro_f1"].is_null(), "{}", row(0));
    }
}

#[test]
fn a_model_of_one_label_is_scored_on_sets_and_merges_with_a_model_of_them() {
    let folder = Folder::new();
    folder.write("a", "__label__1 apple\n__label__2 brick\n".repeat(20));
    folder.write("b", "__label__3,__label__2 brick\n__label__3 __label__2 apple\n".repeat(5));
    folder.ok("train linear a -o a.model");
    assert_eq!(folder.json("eval a.model b")["accuracy"], 0.5);
    folder.write("both", folder.text("a") + &folder.text("b"));
    folder.ok("train linear b -o b.model");
    for models in ["a.model b.model", "b.model a.model"] {
        folder.ok(&format!("merge {models} -o m"));
        assert_eq!(folder.json("eval m both")["labels"]["3"]["support"], 10);
    }
}
