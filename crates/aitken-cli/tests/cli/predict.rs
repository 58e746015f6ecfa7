use std::io::{BufRead, BufReader, Write};

use serde_json::Value;

use crate::support::{Folder, number};

const CITATION: &str = "A\n.\nDoson\n(\n1999\n)\nUrban\nsoils\n.\nAnnals\nof\nTrade\n.\n";

fn column(text: &str, index: usize) -> Vec<&str> {
    text.lines().map(|line| line.split('\t').nth(index).unwrap_or("")).collect()
}

#[test]
fn lines_come_back_with_a_new_column_with_or_without_the_gold_one() {
    let folder = Folder::trained();
    let (test, tagged) = (folder.text("test"), folder.ok("predict m test"));
    assert_eq!([column(&tagged, 0), column(&tagged, 1)], [column(&test, 0), column(&test, 1)]);
    let bare = folder.pipe("predict m -", column(&test, 0).join("\n") + "\n").out;
    assert_eq!(column(&bare, 1), column(&tagged, 2));
    let right = tagged
        .lines()
        .filter(|line| !line.is_empty() && column(line, 1) == column(line, 2))
        .count();
    let scores = folder.json("eval m test");
    assert_eq!(number(&scores["accuracy"]), right as f64 / number(&scores["tokens"]));
    assert_eq!(folder.ok("predict m -"), "");
}

#[test]
fn output_does_not_depend_on_threads() {
    let folder = Folder::trained();
    let output = |threads| {
        folder.ok(&format!("predict m train test train --probabilities --threads {threads}"))
    };
    assert!(output(1) == output(2) && output(1) == output(5));
}

#[test]
fn probabilities_and_nbest_lists_agree_between_json_and_text() {
    let folder = Folder::trained();
    folder.write("one", CITATION);
    let record = folder.json("predict m one --probabilities --nbest 3");
    let nbest = record["nbest"].as_array().unwrap();
    assert_eq!((nbest.len(), &nbest[0]["labels"]), (3, &record["labels"]));
    assert!(nbest.is_sorted_by(|a, b| number(&a["probability"]) >= number(&b["probability"])));
    let text = folder.ok("predict m one --probabilities");
    for (token, (label, shown)) in column(&text, 1).into_iter().zip(column(&text, 2)).enumerate() {
        let marginals = record["probabilities"][token].as_object().unwrap();
        assert!((marginals.values().map(number).sum::<f64>() - 1.0).abs() < 1e-5);
        assert!((number(&marginals[label]) - shown.parse::<f64>().unwrap()).abs() < 1e-6);
        assert_eq!(record["labels"][token], label);
    }
    let listed = folder.ok("predict m one --nbest 3");
    assert_eq!(listed.split("\n\n").count(), 3);
    for (rank, block) in listed.split("\n\n").enumerate() {
        let (heading, lines) = block.split_once('\n').unwrap();
        assert_eq!(heading, format!("# {rank} {:.6}", number(&nbest[rank]["probability"])));
        assert_eq!(Value::from(column(lines, 1)), nbest[rank]["labels"]);
    }
}

#[test]
fn given_labels_are_kept_and_steer_their_neighbours() {
    let folder = Folder::trained();
    let unknown = CITATION.replace('\n', "\t?\n");
    let labels = |text: &str| folder.pipe("predict m - --given", text).out;
    assert_eq!(column(&labels(&unknown), 2)[6..8], ["B-TITLE", "I-TITLE"]);
    assert_eq!(
        column(&labels(&unknown.replace("soils\t?", "soils\tI-VENUE")), 2)[6..8],
        ["B-VENUE", "I-VENUE"]
    );
    folder.write("typo", unknown.replace("soils\t?", "soils\tVENUE"));
    folder.fails("predict m typo --given", 1, "typo:8: the model has no label \"VENUE\"");
}

#[test]
fn a_sentence_on_a_pipe_is_answered_before_the_next_arrives() {
    let folder = Folder::trained();
    let mut child = folder.command("predict m - --json").spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (send, answers) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|line| send.send(line.unwrap()))
    });
    for _ in 0..3 {
        input.write_all(format!("{CITATION}\n").as_bytes()).unwrap();
        assert!(
            answers.recv_timeout(std::time::Duration::from_secs(60)).unwrap().contains("B-YEAR")
        );
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::trained();
    for command in
        ["predict m train train train", "inspect m --top 9000", "inspect m --json --top 9000"]
    {
        let mut child = folder.command(command).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}");
    }
}
