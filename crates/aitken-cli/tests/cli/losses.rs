//! The Poisson and quantile losses. `tests/test_losses.py` compares them with scikit-learn.

use crate::support::{Draws, Folder, lines, number};

/// Rows of a group and a label. Each group's labels are exponential, and b's are ten times a's.
fn groups(rows: usize, scale: f64, seed: u64) -> Vec<(&'static str, f64)> {
    let mut draws = Draws(seed);
    let mut row = |(group, mean): (_, f64)| (group, -scale * mean * draws.uniform().ln());
    (0..rows).map(|at| row([("a", 1.0), ("b", 10.0)][at % 2])).collect()
}

fn csv(rows: &[(&str, f64)]) -> String {
    "group,label\n".to_owned()
        + &lines(0..rows.len(), |at| format!("{},{}", rows[at].0, rows[at].1))
}

/// The mean of group b's labels, or a quantile of them.
fn truth(rows: &[(&str, f64)], quantile: Option<f64>) -> f64 {
    let mut labels: Vec<_> = rows.iter().filter(|row| row.0 == "b").map(|row| row.1).collect();
    labels.sort_by(f64::total_cmp);
    let count = labels.len() as f64;
    quantile.map_or(labels.iter().sum::<f64>() / count, |own| labels[(own * count) as usize])
}

#[track_caller]
fn assert_predicts(folder: &Folder, expected: f64, tolerance: f64, case: &str) {
    let found: f64 = folder.pipe("predict m -", "group\nb\n").out.trim().parse().unwrap();
    assert!((found / expected - 1.0).abs() < tolerance, "{case}: {found} is not {expected}");
}

const LOSSES: [(&str, Option<f64>); 2] =
    [("poisson", None), ("quantile --quantile 0.8", Some(0.8))];

#[test]
fn a_group_gets_its_mean_or_its_quantile_at_any_scale() {
    let folder = Folder::new();
    for scale in [1e-6, 1e9] {
        let rows = groups(2000, scale, 1);
        folder.write("data", csv(&rows));
        for (loss, quantile) in LOSSES {
            for (way, tolerance) in [("", 0.01), ("--shuffle off", 0.1), ("--optimizer psa", 0.15)]
            {
                let command = format!("train linear data -o m --loss {loss} {way}");
                folder.ok(&command);
                assert_predicts(&folder, truth(&rows, quantile), tolerance, &command);
            }
        }
    }
}

#[test]
fn every_optimiser_that_needs_no_corner_learns_counts() {
    let (folder, rows) = (Folder::new(), groups(2000, 50.0, 1));
    folder.write("data", csv(&rows));
    for method in ["sgd", "adagrad", "smd", "2sgd", "lbfgs"] {
        folder.ok(&format!("train linear data -o m --loss poisson --optimizer {method}"));
        assert_predicts(&folder, truth(&rows, None), 0.2, method);
    }
}

#[test]
fn resumed_and_merged_models_end_near_one_run() {
    let (folder, rows) = (Folder::new(), groups(3000, 1000.0, 2));
    folder.write("first", csv(&rows[..2000]));
    folder.write("second", csv(&rows[2000..]));
    for (loss, quantile) in LOSSES {
        folder.ok(&format!("train linear first -o one --loss {loss}"));
        folder.ok(&format!("train linear second -o two --loss {loss}"));
        for command in ["merge one two -o m", "train linear second -o m --resume one"] {
            folder.ok(command);
            assert_predicts(&folder, truth(&rows, quantile), 0.03, command);
        }
        folder.fails("train linear second -o m --resume one --loss squared", 2, "--loss differs");
    }
    folder.fails("train linear second -o m --resume one --quantile 0.5", 2, "--quantile differs");
    folder.ok("train linear second -o two --loss quantile");
    folder.fails("merge one two -o m", 2, "in its --quantile");
}

#[test]
fn progressive_predictions_are_in_the_units_of_the_labels() {
    let folder = Folder::new();
    for way in ["", "--optimizer psa"] {
        folder.write("data", csv(&groups(1000, 1e4, 3)));
        folder.ok(&format!("train linear data -o m --loss poisson --predictions seen {way}"));
        let last: f64 = folder.text("seen").lines().last().unwrap().parse().unwrap();
        assert!((last / 1e5 - 1.0).abs() < 0.3, "{way}: {last}");
        folder.remove("seen");
    }
}

#[test]
fn one_wild_label_does_not_move_a_quantile() {
    let (folder, mut rows) = (Folder::new(), groups(1000, 1.0, 4));
    rows[701].1 = 3.21e12;
    folder.write("data", csv(&rows));
    folder.ok("train linear data -o m --loss quantile --screening off");
    assert_predicts(&folder, truth(&rows, Some(0.5)), 0.02, "wild");
}

#[test]
fn constant_labels_are_learned() {
    let folder = Folder::new();
    for (label, loss) in [(0, "poisson"), (7, "poisson"), (7, "quantile --quantile 0.99")] {
        folder.write(
            "data",
            "x,label\n".to_owned() + &lines(0..300, |at| format!("{}.5,{label}", at % 17)),
        );
        for way in ["", "--shuffle off", "--optimizer psa"] {
            let summary =
                folder.json(&format!("train linear data -o m --test data --loss {loss} {way}"));
            assert!(number(&summary["test"]["rmse"]) < 0.05, "{loss} {way}: {summary}");
        }
    }
}

#[test]
fn what_the_losses_cannot_take_is_refused() {
    let folder = Folder::new();
    folder.write("table", "x,label\n1.5,2\n2.5,-1\n3.5,0\n");
    folder.write("rows", "2 1:1.5\n-1 1:2.5\n0 1:3.5\n");
    folder.fails("train linear table -o m --loss poisson", 1, "table:3: the label");
    folder.fails("train linear rows -o m --loss poisson", 1, "rows:2: the label");
    assert_eq!(
        folder.json("train linear rows -o m --loss poisson --skip-bad-lines")["examples"],
        2
    );
    folder.fails("export m --to liblinear -o out", 2, "exponentials");
    folder.fails("train linear rows -o m --loss quantile --quantile 1", 2, "0.001 to 0.999");
    folder.fails("train linear rows -o m --loss quantile --optimizer lbfgs", 2, "no corner");
    folder.warns_once("train linear rows -o m --loss squared --quantile 0.9", "--loss quantile");
}
