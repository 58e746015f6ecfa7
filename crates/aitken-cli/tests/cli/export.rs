//! `aitken export`, and other tools' models. The Python tests compare with the tools themselves.

use crate::support::{Folder, number};

const ATTRIBUTES: &str = "UP\tv:250\tw=a\nDOWN\tv:-300\tw=c\n\nDOWN\tv:-90\nUP\tv:80\tw=d\n\n";

#[test]
fn a_compact_model_is_small_and_works_like_any_other() {
    let folder = Folder::trained();
    assert!(folder.run("export m -o small --to compact").err.starts_with("Saved small ("));
    assert!(3 * folder.bytes("small").len() < folder.bytes("m").len());
    let f1 = |model: &str| number(&folder.json(&format!("eval {model} test"))["f1"]);
    assert!((f1("small") - f1("m")).abs() < 0.005);
    folder.ok("train crf train -o next --resume small");
    assert!(f1("next") > f1("m") - 0.005);
}

#[test]
fn a_crfsuite_model_predicts_describes_itself_and_resumes() {
    let folder = Folder::new();
    folder.write("data", ATTRIBUTES.repeat(20));
    folder.ok("train crf data -o m");
    folder.ok("export m -o any.bin --to crfsuite");
    assert_eq!(folder.ok("predict any.bin data"), folder.ok("predict m data"));
    assert_eq!(folder.json("inspect any.bin")["labels"], folder.json("inspect m")["labels"]);
    folder.write("more", "FLAT\tw=e\nFLAT\tw=e\n\n".repeat(200));
    let resumed = folder.json("train crf more -o next --resume any.bin --test more");
    assert_eq!(resumed["test"]["accuracy"], 1.0);
    assert_eq!(folder.json("eval next data")["accuracy"], 1.0);
    folder.ok("train crf more -o bounded --resume any.bin --max-memory 32M --drift");
    folder.fails("train linear data -o next --resume any.bin", 2, "this is a crf model");
}

#[test]
fn a_liblinear_model_gives_a_tie_to_its_second_label_and_resumes() {
    let folder = Folder::new();
    let header = "solver_type L2R_LR\nnr_class 2\nlabel 0 1\nnr_feature 2\n";
    folder.write("m", format!("{header}bias -1\nw\n2 \n-1 \n"));
    folder.write("data", "0 1:1\n1 1:1 2:3\n1 7:1\n");
    assert_eq!(
        folder.ok("predict m data --probabilities"),
        "0\t0.880797\n1\t0.731059\n1\t0.500000\n"
    );
    let resumed = folder.json("train linear data -o next --resume m --passes 9 --test data");
    assert_eq!(resumed["test"]["accuracy"], 1.0);
    folder.write("m", format!("{header}bias 2\nw\n2 \nnan \n1 \n"));
    folder.fails("predict m data", 1, "m:8: the model is damaged");
}

#[test]
fn what_a_format_cannot_hold_is_refused_with_the_reason() {
    let folder = Folder::trained();
    let refused = |format: &str, cause: &str| {
        folder.fails(&format!("export m -o out --to {format}"), 2, cause);
        assert!(!folder.path("out").exists());
    };
    refused("crfsuite", "cannot hold a template");
    refused("onnx", "cannot hold a CRF");
    refused("pmml", "possible values");
    folder.fails("export m -o m --to compact", 2, "would overwrite");
    for (kind, data, format, cause) in [
        ("crf --span-states on", "B-X\tw=a\nI-X\tw=b\n\n", "crfsuite", "--span-states off"),
        ("linear", "1 1:1\n2 2:1\n", "crfsuite", "cannot hold a linear model"),
        ("linear", "1 0:1\n2 2:1\n", "liblinear", "the index 0"),
        ("linear", "1 1:1\n2.5 2:1\n", "liblinear", "the label \"2.5\""),
        ("linear", "1 1:1\n2 9000000000:1\n", "liblinear", "the index 9000000000"),
        ("linear", "1 | a\n2 | b\n", "liblinear", "have names"),
        ("linear", "1 | a\n2 | b\n", "onnx", "named features"),
        ("linear --header off --text 1", "red,1\nblue,2\n", "onnx", "the text of column \"1\""),
        ("linear", "1 1:1\n2 2:1\n", "onnx-columns", "sparse rows"),
    ] {
        folder.write("data", data.repeat(20));
        folder.ok(&format!("train {kind} data -o m"));
        refused(format, cause);
    }
}
