//! `--max-memory` and `--drift`.

use super::data::{Form, draw};
use crate::support::{Folder, number};

#[test]
fn a_bound_keeps_the_features_that_matter_and_says_when_it_bites() {
    for (form, count, bound) in [(Form::Sentences, 7000, "16M"), (Form::Sparse, 90_000, "32M")] {
        let folder = Folder::new();
        // A label that comes late makes every row wider while memory is full.
        let late: String = (0..20)
            .map(|n| match form {
                Form::Sentences => format!("rare{n} B-T{n}\n\n"),
                _ => format!("{} 900:1\n", n + 3),
            })
            .collect();
        folder.write("data", form.text(0..count) + &late + &form.text(count..count + 5000));
        form.write(&folder, "new", 900_000..901_000);
        let train = format!("train {} data --test new --json --shuffle off", form.kind());
        let outcome = folder.run(&format!("{train} -o m --max-memory {bound} --threads 1"));
        assert_eq!(outcome.err.matches("fills --max-memory").count(), 1, "{}", outcome.err);
        let bounded: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
        assert!(
            number(&bounded["test"]["accuracy"]) > 0.999,
            "{form:?}: {}",
            bounded["test"]["accuracy"]
        );
        folder.ok(&format!("{train} -o other --max-memory {bound} --threads 3"));
        assert!(folder.bytes("m") == folder.bytes("other"));
    }
}

#[test]
fn a_bound_that_does_not_bite_changes_no_prediction() {
    let folder = Folder::trained();
    let outcome = folder.run("train crf train -o bounded --max-memory 2G");
    assert!(!outcome.err.contains("warning"), "{}", outcome.err);
    assert_eq!(
        folder.ok("predict m test --probabilities"),
        folder.ok("predict bounded test --probabilities")
    );
}

#[test]
fn a_bound_that_the_first_rows_would_pass_is_refused() {
    let folder = Folder::new();
    Form::Sparse.write(&folder, "data", 0..100);
    folder.fails("train linear data -o m --max-memory 16M", 2, "give 24M or more");
}

#[test]
fn a_net_that_cannot_fit_is_refused() {
    let folder = crate::cnn::drawing::folder();
    folder.fails("train cnn x --labels y -o m --max-memory 16M", 2, "too small");
    folder.ok("train cnn x --labels y -o m --max-memory 64M");
}

#[test]
fn drift_forgets_an_old_world_and_leaves_a_steady_one_alone() {
    let row = |n: usize, world: usize| {
        let x: Vec<i64> = (0..8).map(|part| draw(n, part, 201) as i64 - 100).collect();
        let score: i64 = (0..8).map(|at| x[at] * (draw(world, at, 19) as i64 - 9)).sum();
        let cells: String = x.iter().map(|value| format!("{value},")).collect();
        format!("{cells}{}\n", u8::from((score > 0) ^ (draw(n, 9, 100) < 3)))
    };
    let rows =
        |numbers: std::ops::Range<usize>, world| numbers.map(|n| row(n, world)).collect::<String>();
    let folder = Folder::new();
    folder.write("old", rows(0..100_000, 1));
    folder.write("new", rows(100_000..110_000, 2));
    folder.write("test", rows(200_000..205_000, 2));
    let accuracy = |flags| {
        number(
            &folder.json(&format!("train linear old new -o m --test test {flags}"))["test"]["accuracy"],
        )
    };
    assert!(accuracy("--drift") > 0.95 && accuracy("--shuffle off") < 0.8);
    assert_eq!(folder.run("train linear old -o m --drift -q").err, "");
    assert!(
        folder.run("train linear old new -o m --drift -q").err.contains("error has risen after 10")
    );
}
