//! `--threshold` in training and in prediction, with `--class` and `--top`.

use aitken::{Answer, Model, Record};
use serde_json::Value;

use crate::support::{Draws, Folder, lines, number};

/// Synthetic rows, about a quarter of which have the class `hit`.
fn table(rows: usize, seed: u64) -> String {
    let mut draws = Draws(seed);
    let row = |_| {
        let (a, b) = (draws.normal(), draws.normal());
        let is_hit = draws.uniform() < (1.0 + (2.0 - 2.5 * a - b).exp()).recip();
        format!("{a:.3},{b:.3},{}", if is_hit { "hit" } else { "miss" })
    };
    "a,b,label\n".to_owned() + &lines(0..rows, row)
}

fn folder(rows: usize) -> Folder {
    let folder = Folder::new();
    folder.write("train", table(rows, 1));
    folder.write("test", table(rows, 2));
    folder
}

fn three_classes() -> Folder {
    let (folder, mut draws) = (Folder::new(), Draws(3));
    let row =
        |at: usize| format!("{:.3},{}", (at % 3) as f64 + draws.normal(), ["x", "y", "z"][at % 3]);
    folder.write("train", "a,label\n".to_owned() + &lines(0..600, row));
    folder
}

fn answers(folder: &Folder, arguments: &str) -> Vec<Value> {
    let text = folder.ok(&format!("predict {arguments} --json"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_chosen_cut_off_meets_its_goal_on_new_rows() {
    let folder = folder(6000);
    for options in
        ["", "--shuffle off", "--optimizer psa", "--optimizer psa --class-weight hit=9 --passes 2"]
    {
        for goal in ["precision", "recall"] {
            let run =
                format!("train linear train -o m --test test --threshold {goal}=0.9 {options}");
            let summary = folder.json(&run);
            assert_eq!(summary["cut_off"]["label"], "hit");
            let reached = number(&summary["test"]["labels"]["hit"][goal]);
            assert!((reached - 0.9).abs() < 0.04, "{run}: {reached}");
        }
    }
}

#[test]
fn labels_that_are_only_memorised_reach_no_precision() {
    let (folder, mut draws) = (Folder::new(), Draws(4));
    let row = |at| format!("{} | own{at}", u8::from(draws.uniform() < 0.2));
    folder.write("train", lines(0..1500, row));
    folder.warns_once("train linear train -o m --threshold precision=0.9", "no cut-off reaches");
}

#[test]
fn every_way_to_predict_honours_the_cut_off() {
    let folder = folder(300);
    folder.ok("train linear train -o m --threshold 0.1");
    folder.ok("export m -o small --to compact");
    for (arguments, cut_off) in
        [("m test", 0.1), ("small test", 0.1), ("m test --threshold 0.7", 0.7)]
    {
        for answer in answers(&folder, &format!("{arguments} --class hit")) {
            assert_eq!(answer["label"] == "hit", number(&answer["probability"]) >= cut_off);
        }
    }
    let predicted = folder.ok("predict m test").matches("hit").count() as f64;
    let confusion = &folder.json("eval m test")["confusion"];
    assert_eq!(number(&confusion["hit"]["hit"]) + number(&confusion["miss"]["hit"]), predicted);

    let model = Model::open(folder.path("m")).unwrap();
    let row = Record::Dense(&[0.4, 0.0]);
    let Answer::Class { label, probabilities } = model.answer(row).unwrap() else { panic!() };
    let hit = model.labels().iter().position(|own| own == "hit").unwrap();
    assert!(label == "hit" && probabilities[hit] < 0.5);
    let explanation = model.explainer().unwrap().explain(row, None).unwrap();
    assert!(
        ((1.0 + (-explanation.score).exp()).recip() - f64::from(probabilities[hit])).abs() < 1e-5
    );

    assert!(folder.ok("inspect m").contains("Cut-off: predicts hit from a probability of 0.1."));
    folder.fails("export m -o o --to liblinear", 2, "cut-off");
}

#[test]
fn resuming_and_merging_choose_from_all_rows() {
    let folder = folder(1500);
    let cut_off = |model: &str| folder.json(&format!("inspect {model}"))["cut_off"].clone();
    // The second part starts with the other class, so it numbers the classes the other way round.
    for (part, first) in [("train", "9,9,hit"), ("test", "-9,-9,miss")] {
        folder.write(part, folder.text(part).replacen('\n', &format!("\n{first}\n"), 1));
        folder.ok(&format!("train linear {part} -o {part}.model --threshold recall=0.9"));
    }
    folder.ok("merge train.model test.model -o merged");
    let [first, second, merged] =
        ["train.model", "test.model", "merged"].map(|model| number(&cut_off(model)["probability"]));
    assert!(first.min(second) - 0.01 <= merged && merged <= first.max(second) + 0.01);

    folder.write("few", table(3, 5));
    folder.ok("train linear few -o resumed --resume train.model");
    assert!((number(&cut_off("resumed")["probability"]) - first).abs() < 0.02);
    folder.ok("train linear few -o resumed --resume train.model --threshold off");
    assert!(cut_off("resumed").is_null());
    folder.fails("merge train.model resumed -o merged", 2, "--threshold");

    folder.ok("train linear train -o saved --threshold recall=0.9 --checkpoint-every 700");
    assert_eq!(cut_off("saved"), cut_off("train.model"));
}

#[test]
fn among_many_classes_the_cut_off_is_for_a_named_one() {
    let folder = three_classes();
    folder.warns_once("train linear train -o m --threshold f1", "--positive-class");
    folder.fails("predict m train --threshold 0.2", 2, "give --class");
    folder.fails("predict m train --class w", 2, "no class \"w\"");
    folder.warns_once("train linear train -o m --threshold f1 --positive-class w", "\"w\"");
    let summary = folder.json("train linear train -o m --threshold recall=0.9 --positive-class y");
    let cut_off = number(&summary["cut_off"]["probability"]);
    for answer in answers(&folder, "m train --probabilities --top 9") {
        let [x, y, z] = ["x", "y", "z"].map(|class| number(&answer["probabilities"][class]));
        let expected = if y >= cut_off {
            "y"
        } else if x > z {
            "x"
        } else {
            "z"
        };
        assert_eq!(answer["label"], expected);
        let top = answer["top"].as_array().unwrap();
        assert!(top.len() == 3 && top.is_sorted_by_key(|own| -number(&own["probability"])));
        assert_eq!(
            top[0]["probability"],
            answer["probabilities"][top[0]["label"].as_str().unwrap()]
        );
    }
    for (options, cells) in [("--class y", 1), ("--top 2", 4), ("--class y --threshold 0.5", 2)] {
        let text = folder.ok(&format!("predict m train {options}"));
        assert!(text.lines().all(|line| line.split('\t').count() == cells), "{options}");
    }
}

#[test]
fn a_threshold_that_cannot_apply_is_refused() {
    let folder = folder(50);
    folder.fails("train linear train -o m --threshold 80", 2, "a probability from 0 to 1");
    folder.fails("train linear train -o m --threshold f1 --optimizer lbfgs", 2, "makes none");
    folder.fails("train linear train -o m --label a --threshold 0.5", 2, "regression");
    folder.warns_once("train linear train -o m --positive-class hit", "--threshold");
    folder.fails("predict m test --threshold 2", 2, "from 0 to 1");
    folder.ok("train linear train -o m --label a");
    folder.fails("predict m test --top 2", 2, "leave --top out");
}

#[test]
fn predictions_in_training_honour_the_cut_off() {
    let folder = folder(2000);
    let rows = folder.text("train");
    for optimizer in ["newton", "psa"] {
        let recall = |threshold: &str| {
            folder.remove("seen");
            let options = format!("--optimizer {optimizer} --threshold {threshold}");
            folder.ok(&format!("train linear train -o m --predictions seen {options}"));
            let seen = folder.text("seen");
            let pairs = rows.lines().skip(1).zip(seen.lines()).skip(500);
            let hits = Vec::from_iter(pairs.filter(|pair| pair.0.ends_with("hit")));
            hits.iter().filter(|pair| pair.1 == "hit").count() as f64 / hits.len() as f64
        };
        let recalls = ["off", "0.05", "recall=0.9"].map(recall);
        let [plain, given, chosen] = recalls;
        assert!(plain < 0.75 && given > 0.93 && (chosen - 0.9).abs() < 0.05, "{recalls:?}");
    }
}

#[test]
fn under_drift_the_cut_off_suits_the_latest_rows() {
    let folder = folder(4000);
    let swapped =
        table(4000, 3).replace("hit", "was").replace("miss", "hit").replace("was", "miss");
    folder.write("old", swapped);
    for optimizer in ["newton", "psa"] {
        let options = format!("--drift --threshold recall=0.9 --optimizer {optimizer}");
        let run = format!("train linear old train -o m --test test --positive-class hit {options}");
        let summary = folder.json(&run);
        let reached = number(&summary["test"]["labels"]["hit"]["recall"]);
        assert!((reached - 0.9).abs() < 0.04, "{summary}");
    }
}
