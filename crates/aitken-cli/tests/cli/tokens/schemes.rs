//! The ways in which labels mark spans.

use super::corpus::{Reference, write};
use crate::support::{Folder, number};

#[test]
fn suffixes_and_grobids_tags_are_learned_and_scored_as_prefixes_are() {
    let Reference { folder, corpus, answers } = Reference::new();
    let scores = folder.json("eval m clean");
    for (scheme, tags) in [
        ("suffix", ["PER-B", "PER-I", "LOC-B", "O"]),
        ("grobid", ["I-<PER>", "<PER>", "I-<LOC>", "<other>"]),
    ] {
        let pairs = || ["B-PER", "I-PER", "B-LOC", "O"].into_iter().zip(tags);
        let respelled = |tag: &str| pairs().find(|pair| pair.0 == tag).unwrap().1;
        folder
            .write("saved", write(&corpus, "\n", |t| format!("{}\t{}", t.word, respelled(&t.tag))));
        let summary = folder.json("train crf saved -o own --passes 1 --test saved");
        assert_eq!(
            summary["input"],
            format!("2 columns, labels in column 2, with --tags {scheme}")
        );
        assert_eq!(
            (&summary["test"]["f1"], &summary["test"]["support"]),
            (&scores["f1"], &scores["support"])
        );
        let expected = pairs().fold(answers.clone(), |text, (old, new)| {
            text.replace(&format!("\"{old}\""), &format!("\"{new}\""))
        });
        assert!(folder.ok("predict own words --json --probabilities") == expected, "{scheme}");
    }
}

#[test]
fn a_field_of_grobids_is_right_only_as_a_whole() {
    let folder = Folder::new();
    let reference = |rest: [&str; 2]| {
        format!(
            "Ada I-<author>\nLovelace {}\n, I-<other>\nOn I-<title>\nEngines {}\n1843 I-<date>\n\n",
            rest[0], rest[1]
        )
    };
    folder.write("data", reference(["<author>", "<title>"]).repeat(20));
    folder.write("shorter", reference(["<other>", "<other>"]));
    let scores = &folder.json("train crf data -o m --test shorter")["test"];
    assert_eq!(scores["support"], 3);
    assert!((number(&scores["f1"]) - 1.0 / 3.0).abs() < 1e-12);
}

#[test]
fn runs_of_bare_labels_are_spans_beside_an_o_or_when_asked() {
    let folder = Folder::new();
    let scores = |outside: &str, flags: &str| {
        folder.write(
            "data",
            format!("Ada PER\nLovelace PER\nin {outside}\nLondon LOC\n\n").repeat(20),
        );
        folder.write("other", format!("Ada PER\nLovelace {outside}\nin {outside}\nLondon LOC\n"));
        let scores = &folder.json(&format!("train crf data -o m --test other {flags}"))["test"];
        (
            scores["spans"] == true,
            number(&scores["support"]),
            number(&scores["labels"]["PER"]["recall"]),
        )
    };
    assert_eq!(scores("O", ""), (true, 2.0, 0.0));
    assert_eq!(scores("O", "--tags none"), (false, 4.0, 1.0));
    assert_eq!(scores("rest", ""), (false, 4.0, 1.0));
    assert_eq!(scores("rest", "--tags bare"), (true, 3.0, 0.0));
}

#[test]
fn a_label_stays_off_the_terminal_in_every_format() {
    let folder = Folder::new();
    for (data, printed) in [
        ("a L\n", "a L\u{1b}[31m L\\u{1b}[31m\n"),
        ("L\tw=a\n", "L\\u{1b}[31m\n"),
        ("1\ta\t_\tL\t_\t_\t_\t_\t_\t_\n", "1\ta\t_\tL\\u{1b}[31m\t_\t_\t_\t_\t_\t_\n"),
    ] {
        folder.write("data", data.replace('L', "L\x1b[31m"));
        folder.ok("train crf data -o m");
        assert_eq!(folder.ok("predict m data"), printed);
    }
}
