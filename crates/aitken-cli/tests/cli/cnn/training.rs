//! Settings, threads, resuming, and runs that go wrong.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::drawing::{draw, folder, idx, labels, pixels};
use crate::support::{Folder, assert_alike, number};

const TRAIN: &str = "train cnn x --labels y -o m --test tx --test-labels ty";

fn model(folder: &Folder, flags: &str) -> Vec<u8> {
    folder.ok(&format!("{TRAIN} {flags}"));
    folder.bytes("m")
}

fn accuracy(folder: &Folder, flags: &str) -> f64 {
    number(&folder.json(&format!("{TRAIN} {flags}"))["test"]["accuracy"])
}

#[test]
fn a_net_learns_predicts_and_describes_itself() {
    let folder = folder();
    let summary = folder.json(TRAIN);
    assert_eq!(summary["examples"], 600);
    // The net soon makes no errors, and stops far short of its 40 passes.
    assert!((4.0..10.0).contains(&number(&summary["passes"])), "{summary}");
    assert_eq!(folder.ok("predict m tx"), folder.text("ty"));
    assert_eq!(folder.json("eval m tx --labels ty"), summary["test"]);
    assert!(number(&summary["test"]["log_loss"]) < 0.05);
    for line in folder.ok("predict m tx --json --probabilities").lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let all = line["probabilities"].as_object().unwrap();
        assert!((all.values().map(number).sum::<f64>() - 1.0).abs() < 1e-5);
        assert!(number(&all[line["label"].as_str().unwrap()]) > 0.5);
    }
    let inspection = folder.json("inspect m");
    assert_eq!((&inspection["kind"], &inspection["weights"]), (&"cnn".into(), &summary["weights"]));
    let (saved, net) = (folder.bytes("m"), inspection["settings"]["net"].as_str().unwrap());
    assert_eq!(model(&folder, &format!("--net {}", net.replace(' ', ":"))), saved);
    folder.fails("predict m tx --nbest 2", 2, "only to a CRF");
}

#[test]
fn the_model_follows_the_seed_and_not_the_threads() {
    let folder = folder();
    for flags in ["", "--batch-size 131 --passes 2", "--batch-size 1 --l2 1 --shuffle off"] {
        let run = |more: &str| model(&folder, &format!("--net small {flags} {more}"));
        let one = run("--threads 1");
        assert!(run("--threads 2") == one && run("--threads 5") == one, "{flags}");
        assert!(run("--seed 1") != one);
    }
    let predict = |threads| folder.ok(&format!("predict m x --probabilities --threads {threads}"));
    assert_eq!(predict(1), predict(3));
}

#[test]
fn a_net_without_normalisation_or_an_option_of_psa_chooses_psa() {
    let folder = folder();
    for (flags, optimizer) in [
        ("--net conv:4:3,norm,relu", "muon"),
        ("--net conv:4:3,relu", "psa"),
        ("--net small --beta 0.9", "psa"),
        ("--net small --batch-size 2", "psa"),
    ] {
        model(&folder, &format!("{flags} --passes 1"));
        let settings = &folder.json("inspect m")["settings"];
        assert_eq!(settings["optimizer"], optimizer);
        assert_eq!(settings["net"].as_str().unwrap().contains("norm"), optimizer == "muon");
    }
}

#[test]
fn the_report_shows_each_mistake_as_a_picture() {
    let folder = folder();
    model(&folder, "--net small");
    folder.write("wrong", labels([601].into_iter().chain(601..690)));
    folder.ok("eval m tx --labels wrong --report page.html");
    let page = folder.text("page.html");
    let pictures = Vec::from_iter(page.split("data:image/png;base64,").skip(1));
    assert_eq!(pictures.len(), 1);
    let png = BASE64_STANDARD.decode(pictures[0].split('"').next().unwrap()).unwrap();
    assert_eq!(image::load_from_memory(&png).unwrap().into_bytes(), draw(600));
}

#[test]
fn the_papers_variants_each_learn_something_of_their_own() {
    let folder = folder();
    let mut errors = Vec::new();
    for flags in ["", "--layer-trick off", "--optimizer sgd", "--restart-after 100"] {
        let summary = folder.json(&format!("{TRAIN} --preset paper {flags}"));
        assert_eq!(summary["examples"], 600);
        assert!(number(&summary["test"]["accuracy"]) > 0.85, "{flags}: {summary}");
        errors.push(number(&summary["test"]["mse"]).to_bits());
    }
    errors.sort();
    assert!(errors.is_sorted_by(|a, b| a < b));
    assert!(accuracy(&folder, "--preset paper --restart-after 5000") > 0.95);
}

#[test]
fn the_squared_error_is_that_of_targets_of_one_and_minus_one() {
    let folder = folder();
    // With no gradient to speak of, and blank images, all three outputs stay at zero.
    folder.write("x", idx(&[0; 144 * 600]));
    folder.write("tx", idx(&[0; 144 * 90]));
    let summary =
        folder.json(&format!("{TRAIN} --loss squared --eta0 1e-12 --optimizer psa --passes 1"));
    assert!((number(&summary["test"]["mse"]) - 3.0).abs() < 1e-4, "{summary}");
}

#[test]
fn a_resumed_net_keeps_what_it_knew_and_takes_new_classes() {
    let folder = folder();
    let two = || (0..900).filter(|number| number % 3 < 2);
    folder.write("x2", idx(&pixels(two())));
    folder.write("y2", labels(two()));
    folder.ok("train cnn x2 --labels y2 -o old");
    let known = number(&folder.json("eval old tx --labels ty")["accuracy"]);
    assert_eq!(known, 60.0 / 90.0);
    let kept = folder
        .json("train cnn x2 --labels y2 -o m --resume old --eta0 1e-12 --test tx --test-labels ty");
    assert_eq!(number(&kept["test"]["accuracy"]), known);
    assert!(accuracy(&folder, "--resume old") > 0.95);
    assert_eq!(folder.json("inspect m")["examples"], 1200);
    for flag in ["--net paper", "--loss squared"] {
        folder.fails(&format!("{TRAIN} --resume old {flag}"), 2, "cannot change");
    }
}

#[test]
fn a_step_far_too_large_is_cut_down_or_stops_the_run() {
    let folder = folder();
    assert!(accuracy(&folder, "--optimizer psa --eta0 1000 --passes 1") > 0.9);
    let kept = folder.bytes("m");
    let unguarded = format!("{TRAIN} --preset paper --net dense:9,relu --eta0 10");
    folder.fails(&unguarded, 1, "give a smaller --eta0");
    assert_eq!(folder.bytes("m"), kept);
}

#[test]
fn labels_that_are_sorted_or_unrelated_draw_a_warning() {
    let folder = folder();
    assert!(!folder.run(&format!("{TRAIN} --passes 3")).err.contains("warning"));
    let sorted = || (0..3).flat_map(|class| (class..1500).step_by(3));
    folder.write("x", idx(&pixels(sorted())));
    folder.write("y", labels(sorted()));
    assert!(accuracy(&folder, "--net small") > 0.95);
    assert!(folder.run(&format!("{TRAIN} --net small --shuffle off")).err.contains("seems sorted"));
    folder.write("y", labels(0..1500));
    assert!(folder.run(&format!("{TRAIN} --net small")).err.contains("no better than guessing"));
}

#[test]
fn a_net_whose_outputs_are_stuck_is_not_saved() {
    folder().fails(&format!("{TRAIN} --preset paper --eta0 1"), 1, "training diverged");
}

#[test]
fn resuming_on_images_of_one_class_keeps_the_others() {
    let folder = folder();
    folder.write("x", idx(&pixels(0..192)));
    folder.write("y", labels(0..192));
    folder.ok("train cnn x --labels y -o old --net small --passes 4");
    let one_class = || (0..192).map(|number| 3 * number);
    folder.write("x", idx(&pixels(one_class())));
    folder.write("y", labels(one_class()));
    assert!(accuracy(&folder, "--resume old --passes 3") > 0.9);

    // A checkpoint knows that its statistics are still fixed.
    folder.ok("train cnn x --labels y -o half --resume old --passes 1 --checkpoint-every 1h");
    assert!(accuracy(&folder, "--resume half --passes 1") > 0.9);
}

/// Never write these fixtures again; add new ones with each format version.
#[test]
fn a_stored_net_predicts_as_it_did_and_resumes() {
    let folder = folder();
    folder.copy("tests/fixtures/v1-cnn.model", "old");
    folder.copy("tests/fixtures/v1-cnn.txt", "then");
    folder.write("few", idx(&pixels(600..609)));
    assert_alike(&folder.ok("predict old few --probabilities"), &folder.text("then"), "v1-cnn");
    assert!(accuracy(&folder, "--resume old --passes 3") > 0.9);
}
