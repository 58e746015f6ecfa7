//! `predict` and `eval` with `--skip-bad-lines`.

use serde_json::Value;

use crate::cnn::drawing::{self, picture, save};
use crate::support::Folder;

/// Whether the row with this index is spoiled. The first and the last are, and some in a run.
fn is_bad(index: usize) -> bool {
    index.is_multiple_of(997) || (5000..5003).contains(&index) || index == ROWS - 1
}

/// Enough rows for several chunks.
const ROWS: usize = 30_000;

fn check_rows(header: &str, row: impl Fn(usize) -> String, bad_row: &str) {
    let folder = Folder::new();
    let rows = |spoil: &dyn Fn(usize) -> Option<String>| {
        header.to_owned() + &(0..ROWS).filter_map(spoil).collect::<String>()
    };
    folder.write("all", rows(&|at| Some(row(at))));
    folder.write("good", rows(&|at| (!is_bad(at)).then(|| row(at))));
    folder.write("mixed", rows(&|at| Some(if is_bad(at) { bad_row.into() } else { row(at) })));
    folder.ok("train linear all -o m");

    let answers = folder.ok("predict m all --probabilities");
    let expected =
        answers.lines().enumerate().map(|(at, line)| if is_bad(at) { "?" } else { line });
    let skipping = folder.run("predict m mixed --probabilities --skip-bad-lines");
    assert_eq!(skipping.code, Some(0), "{}", skipping.err);
    assert!(skipping.out.lines().eq(expected));
    assert!(skipping.err.contains("skipped a row: mixed:"), "{}", skipping.err);
    assert_eq!(folder.run("predict m mixed").code, Some(1));

    let lines = folder.ok("predict m mixed --json --skip-bad-lines --threads 1");
    let line: Value = serde_json::from_str(lines.lines().nth(5001).unwrap()).unwrap();
    let place = format!("mixed:{}: ", 5002 + header.lines().count());
    assert!(line["error"].as_str().unwrap().starts_with(&place), "{line}");

    let mut scores = folder.json("eval m mixed --skip-bad-lines");
    let bad = (0..ROWS).filter(|&at| is_bad(at)).count();
    for key in ["skipped", "malformed"] {
        assert_eq!(scores.as_object_mut().unwrap().remove(key), Some(bad.into()));
    }
    assert_eq!(scores, folder.json("eval m good"));
    folder.write("bad", header.to_owned() + bad_row);
    folder.fails("eval m bad --skip-bad-lines", 1, "every record is malformed");
}

#[test]
fn a_bad_row_keeps_its_place_and_the_others_keep_their_answers() {
    let x = |at: usize| (at % 101) as f64 / 7.0;
    let class = |at: usize| usize::from(at % 101 > 40);
    check_rows("x,c,y\n", |at| format!("{},k{},{}\n", x(at), at % 5, class(at)), "1,a,b,c,d\n");
    check_rows("", |at| format!("{} 1:{} 7:1\n", class(at), x(at)), "1 3:oops\n");
    check_rows("", |at| format!("{} |f x:{}\n", class(at), x(at)), "1 |f x:\n");
}

#[test]
fn a_damaged_picture_keeps_its_place() {
    let folder = drawing::folder();
    for number in 0..60 {
        save(&folder, &format!("all/{}/{number:02}.png", number % 3), &picture(number));
    }
    folder.ok("train cnn all -o m --passes 1");
    let answers = folder.ok("predict m all");
    let whole = folder.bytes("all/0/03.png");
    folder.write("all/0/03.png", &whole[..whole.len() / 2]);
    let expected = answers.lines().enumerate().map(|(at, line)| if at == 1 { "?" } else { line });
    assert!(folder.ok("predict m all --skip-bad-lines").lines().eq(expected));
    let scores = folder.json("eval m all --skip-bad-lines");
    assert_eq!((&scores["examples"], &scores["skipped"]), (&59.into(), &1.into()));
}

#[test]
fn a_bad_sentence_keeps_its_place() {
    let folder = Folder::trained();
    let text = folder.text("test");
    let mut sentences: Vec<_> = text.split_terminator("\n\n").collect();
    sentences[2] = "one\tO\ntwo\tmore\tcells\there\tO";
    folder.write("mixed", sentences.join("\n\n") + "\n\n");
    sentences.remove(2);
    folder.write("good", sentences.join("\n\n") + "\n\n");

    let answers = folder.ok("predict m good");
    let mut expected: Vec<_> = answers.split_terminator("\n\n").collect();
    expected.insert(2, "?");
    let skipping = folder.ok("predict m mixed --skip-bad-lines");
    assert_eq!(skipping.split_terminator("\n\n").collect::<Vec<_>>(), expected);
    let lines = folder.ok("predict m mixed --skip-bad-lines --json");
    assert!(lines.lines().nth(2).unwrap().starts_with(r#"{"error":"mixed:"#), "{lines}");
    assert_eq!(folder.run("predict m mixed").code, Some(1));

    let scores = folder.json("eval m mixed --skip-bad-lines");
    assert_eq!(scores["skipped"], 1);
    assert_eq!(scores["confusion"], folder.json("eval m good")["confusion"]);
}
