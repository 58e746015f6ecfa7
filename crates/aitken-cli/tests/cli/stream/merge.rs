//! `aitken merge`.

use serde_json::Value;

use super::data::Form;
use crate::support::{Folder, number};

/// Every probability or value that a model predicts, in an order that its labels' does not change.
fn answers(folder: &Folder, model: &str, form: Form) -> Vec<f64> {
    fn collect(value: &Value, out: &mut Vec<f64>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| collect(item, out)),
            Value::Object(map) => {
                let sorted: std::collections::BTreeMap<_, _> = map.iter().collect();
                sorted.values().for_each(|item| collect(item, out))
            }
            _ => out.extend(value.as_f64()),
        }
    }
    let (flag, mut out) = (if form == Form::Amounts { "" } else { "--probabilities" }, Vec::new());
    let text = folder.ok(&format!("predict {model} new --json {flag}"));
    text.lines().for_each(|line| collect(&serde_json::from_str(line).unwrap(), &mut out));
    out
}

const FORMS: [Form; 5] = [Form::Sentences, Form::Sparse, Form::Table, Form::Amounts, Form::Array];

#[test]
fn merging_one_model_or_adding_nothing_to_a_base_changes_nothing() {
    for form in FORMS {
        let folder = Folder::new();
        form.write(&folder, "new", 9000..9100);
        folder.ok(&format!("train {} {} -o a", form.kind(), form.write(&folder, "x", 0..1000)));
        folder.ok(&format!(
            "train {} {} -o b --resume a",
            form.kind(),
            form.write(&folder, "x", 1000..1500)
        ));
        for (merged, same) in [("a", "a"), ("a b --base a", "b")] {
            folder.ok(&format!("merge {merged} -o m"));
            for (found, wanted) in
                answers(&folder, "m", form).into_iter().zip(answers(&folder, same, form))
            {
                assert!((found - wanted).abs() < 0.02, "{form:?} {merged}: {found} for {wanted}");
            }
            assert_eq!(
                folder.json("inspect m")["examples"],
                folder.json(&format!("inspect {same}"))["examples"]
            );
        }
    }
}

#[test]
fn merged_shards_score_as_well_as_the_better_and_can_be_resumed() {
    for form in FORMS {
        let folder = Folder::new();
        let new = form.write(&folder, "new", 9000..10_000);
        let score = |model: &str| {
            let scores = folder.json(&format!("eval {model} {new}"));
            scores["accuracy"].as_f64().unwrap_or_else(|| 1.0 - number(&scores["rmse"]) / 50.0)
        };
        // The second shard is so small that it is clearly the worse.
        for (name, numbers) in [("a", 0..1979), ("b", 1980..2000)] {
            folder.ok(&format!(
                "train {} {} -o {name}",
                form.kind(),
                form.write(&folder, "x", numbers)
            ));
        }
        for order in ["a b", "b a"] {
            folder.ok(&format!("merge {order} -o m"));
            assert!(score("m") > score("a").max(score("b")) - 0.01, "{form:?}: {}", score("m"));
        }
        folder.ok(&format!(
            "train {} {} -o m --resume m",
            form.kind(),
            form.write(&folder, "x", 2000..2500)
        ));
        assert!(
            score("m") > score("a") - 0.01 && folder.json("inspect m")["examples"] == 2499,
            "{form:?}"
        );
    }
}

/// The first shard is noisy about `w`, since a row that is never wrong gets few updates.
#[test]
fn labels_and_features_may_differ_and_evidence_decides() {
    let crf = [
        "u A\nv B\n\nw B\n\nw B\n\nw B\n\nw A\n\n",
        "x C\ny B\n\nw A\n\n",
        "u\nv\n\nx\ny\n\nw\n\n",
        "u A v B x C y B w B",
    ];
    let linear =
        ["u,A\nv,B\nw,B\nw,B\nw,B\nw,A\n", "x,C\nw,A\ny,D\n", "u\nv\nx\ny\nw\n", "A B C D B"];
    for (kind, flags, [a, b, new, wanted]) in [("crf", "", crf), ("linear", "--header off", linear)]
    {
        let folder = Folder::new();
        for (name, text) in [("a", a.repeat(300)), ("b", b.repeat(10))] {
            folder.write("x", text);
            folder.ok(&format!("train {kind} x -o {name} {flags}"));
        }
        for order in ["a b", "b a"] {
            folder.ok(&format!("merge {order} -o m"));
            let found = folder.pipe("predict m -", new).out;
            assert_eq!(found.split_whitespace().collect::<Vec<_>>().join(" "), wanted, "{order}");
        }
    }
}

#[test]
fn what_cannot_be_merged_is_refused_with_the_reason() {
    let folder = crate::cnn::drawing::folder();
    folder.write("template", "U0:%x[0,0]\nB\n");
    Form::Table.write(&folder, "table", 0..50);
    for train in [
        "cnn x --labels y -o net --net small",
        "crf train -o crf",
        "crf train -o other --template template",
        "linear table -o table.model",
        "linear table -o narrow --ignore size",
    ] {
        folder.ok(&format!("train {train}"));
    }
    for (models, cause) in [
        ("net net", "nets cannot be merged"),
        ("crf table.model", "its kind"),
        ("crf crf other", "model 3 differs from the first in its template"),
        ("table.model narrow", "its columns"),
    ] {
        folder.fails(&format!("merge {models} -o m"), 2, cause);
    }
    folder.fails("merge crf other -o crf", 2, "would overwrite");
}

#[test]
fn a_merged_model_knows_what_each_shard_alone_has_seen() {
    for (kind, record) in [("linear", "L W:1\n"), ("crf", "L\tw=W\n\n")] {
        let folder = Folder::new();
        let text = |words: std::ops::Range<usize>| {
            let fill = |word: usize| {
                record.replace('L', &(word % 2).to_string()).replace('W', &word.to_string())
            };
            String::from_iter(words.map(fill))
        };
        for (name, words) in [("a", 0..20), ("b", 20..40), ("c", 40..60)] {
            folder.write("x", text(words).repeat(30));
            folder.ok(&format!("train {kind} x -o {name}"));
        }
        folder.ok("merge a b c -o m");
        folder.write("all", text(0..60));
        let accuracy = |model: &str| number(&folder.json(&format!("eval {model} all"))["accuracy"]);
        assert!(accuracy("m") == 1.0 && accuracy("a") < 0.7, "{kind}");
    }
}

#[test]
fn a_model_that_is_given_twice_and_a_wrong_base_are_refused() {
    for form in FORMS {
        let folder = Folder::new();
        for (name, numbers, flags) in [
            ("base", 0..300, ""),
            ("stranger", 5000..5300, ""),
            ("a", 1000..1500, "--resume base"),
            ("b", 2000..2500, "--resume base"),
        ] {
            let data = form.write(&folder, "x", numbers);
            folder.ok(&format!("train {} {data} -o {name} {flags}", form.kind()));
        }
        folder.write("copy", folder.bytes("a"));
        folder.ok("merge a b --base base -o m");
        folder.fails("merge a b copy -o m", 2, "models 1 and 3 are the same model");
        folder.fails("merge a b --base stranger -o m", 2, "model 1 was not resumed from the base");
    }
}
