//! Models that earlier builds wrote must keep opening, predicting alike and resuming.
//! Never write these fixtures again; add new ones with each format version.

mod format_3;

use serde_json::Value;

use crate::support::{Folder, assert_alike, number};

#[test]
fn stored_models_predict_as_they_did_and_resume() {
    for name in ["v1-columns", "v1-attributes", "v2-compact", "v2-floats"] {
        let folder = Folder::new();
        for part in ["model", "txt", "json"] {
            folder.copy(&format!("tests/fixtures/{name}.{part}"), part);
        }
        let (now, then) =
            (folder.ok("predict model txt --json --probabilities"), folder.text("json"));
        assert_eq!(now.lines().count(), then.lines().count());
        for lines in now.lines().zip(then.lines()) {
            let [now, then] =
                [lines.0, lines.1].map(|line| serde_json::from_str::<Value>(line).unwrap());
            assert_eq!(now["labels"], then["labels"]);
            for (token, marginals) in then["probabilities"].as_array().unwrap().iter().enumerate() {
                for (label, p) in marginals.as_object().unwrap() {
                    assert!(
                        (number(&now["probabilities"][token][label]) - number(p)).abs() < 1e-5,
                        "{name}"
                    );
                }
            }
        }
        let resumed = folder.json("train crf txt -o next --resume model --passes 5 --test txt");
        assert_eq!(resumed["test"]["accuracy"], 1.0);
    }
}

#[test]
fn categories_that_python_had_printed_match_typed_values() {
    let folder = Folder::new();
    for part in ["model", "txt", "out"] {
        folder.copy(&format!("tests/fixtures/v1-typed.{part}"), part);
    }
    let typed = folder.text("txt").to_lowercase().replace("1.50", "1.5").replace("20.00", "20");
    folder.write("typed", typed.replace("456800", "456789").replace("740992", "740993"));
    for data in ["txt", "typed"] {
        assert_alike(
            &folder.ok(&format!("predict model {data} --probabilities")),
            &folder.text("out"),
            data,
        );
    }
}

#[test]
fn stored_linear_models_predict_as_they_did_and_resume() {
    let classifiers = ["v1-table", "v1-libsvm"].map(|name| (name, "--probabilities"));
    for (name, flags) in classifiers.into_iter().chain([("v1-vw", "")]) {
        let folder = Folder::new();
        for part in ["model", "txt", "out"] {
            folder.copy(&format!("tests/fixtures/{name}.{part}"), part);
        }
        assert_alike(&folder.ok(&format!("predict model txt {flags}")), &folder.text("out"), name);
        let resumed =
            &folder.json("train linear txt -o next --resume model --passes 50 --test txt")["test"];
        assert!(resumed["accuracy"] == 1.0 || number(&resumed["rmse"]) < 0.1, "{name}");
    }
}
