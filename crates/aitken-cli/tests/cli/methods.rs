//! The optimisers, several passes, and the report.

use crate::support::{Folder, number};

#[test]
fn batch_methods_and_auto_passes_work_on_a_pipe_that_spills_to_disk() {
    let folder = Folder::new();
    for flags in ["--optimizer lbfgs --l1 0.1 --iterations 20", "--passes auto"] {
        let piped =
            folder.pipe(&format!("train crf - -o piped --cache 0 {flags}"), folder.bytes("train"));
        assert_eq!(piped.code, Some(0), "{}", piped.err);
        let summary = folder.json(&format!("train crf train -o m --test test {flags}"));
        assert!(folder.bytes("piped") == folder.bytes("m"), "{flags}");
        assert!(number(&summary["test"]["f1"]) > 0.9 && number(&summary["passes"]) > 2.0);
        assert_eq!(summary["objective"].is_number(), flags.contains("lbfgs"));
    }
}

#[test]
fn a_cache_that_cannot_spill_says_what_to_do() {
    let folder = Folder::new();
    let mut command = folder.command("train crf train -o m --passes 2 --cache 0");
    let output = command.env("TMPDIR", folder.path("absent")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("TMPDIR"));
}

#[test]
fn passes_limit_a_batch_method() {
    let folder = Folder::new();
    let [few, more] = [5, 20].map(|passes| {
        let summary =
            folder.json(&format!("train crf train -o m --optimizer lbfgs --passes {passes}"));
        assert_eq!(summary["passes"], passes);
        number(&summary["objective"])
    });
    assert!(more < few);
}

#[test]
fn only_the_chosen_pairs_get_weights() {
    let folder = Folder::new();
    folder.write("data", "A\tx\nB\ty\n\n".repeat(3) + "B\tx\trare\nB\ty\n\n");
    for optimizer in ["lbfgs", "sgd --passes 3 --preset paper"] {
        let weighted = |flags: &str| {
            folder.ok(&format!(
                "train crf data -o m --format crfsuite --optimizer {optimizer} {flags}"
            ));
            let transitions = folder.json("inspect m")["transitions"].as_array().unwrap().clone();
            let rare = folder.pipe("predict m - --probabilities --json", "A\trare\n\n").out;
            let rare: serde_json::Value = serde_json::from_str(&rare).unwrap();
            let steps = transitions.iter().filter(|step| number(&step["weight"]) != 0.0).count();
            (steps, rare["probabilities"][0]["A"] != rare["probabilities"][0]["B"])
        };
        assert_eq!(weighted(""), (4, true), "{optimizer}");
        assert_eq!(weighted("--transition-weights seen"), (2, true), "{optimizer}");
        assert_eq!(weighted("--min-count 2"), (1, false), "{optimizer}");
    }
}

#[test]
fn pairings_that_cannot_work_are_refused() {
    let folder = Folder::new();
    let features = |n: usize| String::from_iter((1..=100).map(|at| format!(" {}:1", 100 * n + at)));
    let row = |n: usize| format!("{}{}\n", n % 2, features(n));
    folder.write("wide", (0..300).map(row).collect::<String>());
    for (flags, cause) in [
        ("2sgd", "more than 2048 weights"),
        ("2sgd --l1 1", "--l1"),
        ("lbfgs --loss hinge", "squared-hinge"),
        ("smd --loss hinge", "squared-hinge"),
        ("gd --loss huber", "--delta"),
    ] {
        folder.fails(&format!("train linear wide -o m --optimizer {flags}"), 2, cause);
    }
}

#[test]
fn a_model_goes_on_with_another_optimiser_and_its_defaults() {
    let folder = Folder::trained();
    for (optimizer, margin) in [("lbfgs --iterations 10", 0.0), ("adagrad", 2.25), ("psa", 2.25)] {
        let summary = folder
            .json(&format!("train crf train -o m --resume m --test test --optimizer {optimizer}"));
        assert!(number(&summary["test"]["f1"]) > 0.9, "{optimizer}");
        let settings = &folder.json("inspect m")["settings"];
        assert_eq!((number(&settings["margin"]), &settings["span_states"]), (margin, &true.into()));
    }
}

#[test]
fn a_report_is_one_page_in_which_names_stay_text() {
    let folder = Folder::new();
    let (label, feature) = ("<script>alert(1)</script>", "</td><img/src=x>&amp;");
    folder.write("data", format!("{label}\t{feature}\nB\ty\n\n").repeat(200));
    for (flags, charts) in [("", 3), ("--passes auto", 4), ("--optimizer lbfgs", 3)] {
        folder.ok(&format!(
            "train crf data --format crfsuite -o m<b> --test data --report page.html {flags}"
        ));
        let page = folder.text("page.html");
        assert_eq!(page.matches("<svg").count(), charts, "{flags}");
        for wanted in
            ["&lt;script&gt;alert(1)", "&lt;img/src=x&gt;&amp;amp;", "<h2>Confusion", ">200<"]
        {
            assert!(page.contains(wanted), "{wanted}");
        }
        for markup in ["<script", "<img", "<b>", "href=", "url("] {
            assert!(!page.contains(markup), "{markup}");
        }
    }
}

#[test]
fn a_report_overwrites_no_file_of_its_run() {
    let folder = Folder::new();
    for (name, code, cause) in
        [("train", 2, "overwrite"), ("./new", 2, "overwrite"), ("absent/page", 1, "does not exist")]
    {
        folder.fails(&format!("train crf train -o new --report {name}"), code, cause);
    }
}

#[test]
fn the_unit_of_a_regressors_labels_does_not_matter() {
    let folder = Folder::new();
    for optimizer in ["psa", "adagrad", "smd"] {
        let [small, large] = [1.0, 1024.0 * 1024.0].map(|unit| {
            let row =
                |n: u32| format!("{},{},{}\n", n % 7, n % 11, unit * f64::from(n % 7 + n % 11));
            folder.write("data", (0..3000).map(row).collect::<String>());
            let flags = format!("--loss squared --test data --optimizer {optimizer}");
            number(&folder.json(&format!("train linear data -o m {flags}"))["test"]["rmse"]) / unit
        });
        assert!(small < 0.2 && (small - large).abs() < 1e-3, "{optimizer}: {small}, {large}");
    }
}

#[test]
fn a_batch_method_says_when_it_ends_far_from_the_optimum() {
    let folder = Folder::new();
    let row = |n: u64| format!("{},{},{}\n", 1_700_000_000 + n * 7919 % 100_000, n % 5, n % 5 / 3);
    folder.write("data", (0..2000).map(row).collect::<String>());
    let warning = |flags: &str| folder.run(&format!("train linear data -o m -q {flags}")).err;
    assert_eq!(warning("--optimizer gd --iterations 100"), "");
    assert!(warning("--optimizer gd --tolerance 0.9 --window 1").contains("--scaling on"));
    assert!(
        warning("--optimizer lbfgs --passes 2 --precondition off").contains("nothing was learned")
    );
    assert_eq!(warning("--optimizer lbfgs --scaling on"), "");
}
