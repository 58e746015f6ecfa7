//! Warnings in the summary, their grouping, and options that do nothing.

use serde_json::json;

use crate::support::{Draws, Folder, lines};

fn with_table() -> Folder {
    let (folder, mut draws) = (Folder::new(), Draws(1));
    let row = |_| {
        let (a, b) = (draws.normal(), draws.normal());
        format!("{a:.3},{b:.3},{}", if a + b + draws.normal() > 0.0 { "yes" } else { "no" })
    };
    folder.write("table", "a,b,y\n".to_owned() + &lines(0..300, row));
    folder
}

#[test]
fn the_summary_lists_the_warnings_of_training_and_of_its_test() {
    let folder = with_table();
    assert_eq!(folder.json("train linear table -o m")["warnings"], json!([]));
    folder.write("other", folder.text("table").replace("yes", "Y").replace("no", "N"));
    let command = "train linear table -o m --ridge 2 --test other";
    let printed = folder.warnings(command);
    assert!(printed[0].starts_with("--ridge does nothing"), "{printed:?}");
    assert!(printed[1].starts_with("other: no label"), "{printed:?}");
    assert_eq!(folder.json(command)["warnings"], json!(printed));
}

#[test]
fn warnings_of_one_kind_take_one_line_over_all_files() {
    let folder = with_table();
    folder.ok("train linear table -o m");
    folder.write("joined", folder.text("table").repeat(41));
    folder.warns_once("predict m joined", "joined:302: this row repeats the header");
    folder.warns_once("predict m joined", "(39 more like this)");
    folder.warns_once("predict m joined joined", "(79 more like this)");
}

/// The truth is whether the option changes the model's answers.
#[test]
fn an_option_is_reported_exactly_where_it_changes_nothing() {
    let folder = with_table();
    let options = [
        "--ridge 50",
        "--delta 0.1",
        "--iterations 1",
        "--memories 1",
        "--epsilon 10",
        "--eta0 0.01",
        "--beta 0.1",
        "--period 50",
        "--meta-rate 2",
        "--batch-size 9",
        "--average-power 30",
    ];
    for optimizer in ["newton", "psa", "adagrad", "smd", "lbfgs"] {
        let train = format!("train linear table -o m --optimizer {optimizer}");
        let answers = |option: &str| {
            let warnings = folder.warnings(&format!("{train} {option}"));
            let is_reported = warnings.iter().any(|text| text.contains("nothing in this run"));
            (folder.ok("predict m table --probabilities --json"), is_reported)
        };
        let usual = answers("").0;
        for option in options {
            let (changed, is_reported) = answers(option);
            assert_eq!(changed == usual, is_reported, "{optimizer} {option}");
        }
    }
    folder.warns_once(
        "train linear table -o m --iterations 5 --window 3",
        "--iterations and --window do",
    );
    folder.warns_once("train crf train -o m --ridge 2", "needs --optimizer adagrad");
    folder.is_quiet("train linear table -o m --optimizer lbfgs --average off");
    folder.is_quiet("train linear table -o m --label a --loss huber --delta 1");
    folder.warns_once("train crf train -o m --decimal comma", "--decimal does nothing");
}

#[test]
fn a_cross_of_absent_namespaces_is_reported() {
    let folder = Folder::new();
    folder.write(
        "data",
        lines(0..60, |n| format!("{} |user u{} |item i{} | w", n % 2, n % 2, n % 3)),
    );
    folder.warns_once(
        "train linear data -o m --cross ui,uz,qi",
        r#"no namespace starts with "q" or "z""#,
    );
    folder.is_quiet("train linear data -o m --cross ui,u:");
}

#[test]
fn classes_that_are_numbers_are_shown_in_order() {
    let folder = Folder::new();
    folder.write("data", lines(0..400, |n| format!("{0} {0}:1", n % 20 + 1)));
    let table =
        folder.ok("train linear data -o m --task classification --test data --report page.html");
    let firsts = table.lines().filter_map(|line| line.split(' ').next()?.parse().ok());
    let expected: Vec<usize> = (1..=20).chain(1..=20).collect();
    assert_eq!(firsts.collect::<Vec<usize>>(), expected);
    let after = |text: &str, mark: &str| -> Vec<usize> {
        let number = |rest: &str| rest.split(['<', '"']).next()?.parse().ok();
        text.split(mark).filter_map(number).collect()
    };
    assert_eq!(
        after(&folder.text("page.html"), "<tr><th>"),
        (0..3).flat_map(|_| 1..=20).collect::<Vec<_>>()
    );
    assert_eq!(
        after(&folder.ok("eval m data --json").replace("{\"", "},\""), "},\"")[..20],
        expected[..20]
    );
}
