//! A model of each kind that format 3 has added, and a checkpoint of each engine.
//!
//! A `v3` fixture is a model, and a `c2` one is a checkpoint whose state has version 2. Its `.out`
//! is what it predicts. Until this format is released, and never after, write them all again with
//! `cargo test --workspace write_the_fixtures -- --ignored`.

use std::ops::Range;
use std::path::Path;

use crate::stream::data::{Form, draw};
use crate::support::{Folder, assert_alike, lines, number};

/// Synthetic examples, which are the same for the same numbers.
#[derive(Clone, Copy)]
enum Data {
    Plain(Form),
    Spans,
    ManyTags,
    Times,
    LabelSets,
}

impl Data {
    fn kind(self) -> &'static str {
        match self {
            Self::Plain(form) => form.kind(),
            Self::Spans | Self::ManyTags => "crf",
            Self::Times | Self::LabelSets => "linear",
        }
    }

    /// Writes these examples, and returns the arguments that name them.
    fn write(self, folder: &Folder, name: &str, numbers: Range<usize>) -> String {
        let text = match self {
            Self::Plain(form) => return form.write(folder, name, numbers),
            Self::Spans => lines(numbers, |n| {
                let (name, label) = [("Ada", "PER"), ("Rio", "LOC")][draw(n, 0, 2)];
                format!(r#"{{"text": "to {name} x-{} now", "spans": [[3, 10, "{label}"]]}}"#, n % 3)
            }),
            Self::ManyTags => lines(numbers, |n| {
                let token = |own: usize| format!("w{own} A{}|B{}\n", own % 12, own / 12);
                token(2 * n % 132) + &token((2 * n + 1) % 132)
            }),
            Self::Times => {
                let row = |n| {
                    let (day, price) = (7 * draw(n, 0, 4) + 1, draw(n, 1, 6));
                    let is_yes = (price > 2) ^ (day > 14) ^ (draw(n, 2, 8) == 0);
                    format!("2024-03-{day:02},${price}.50,{}", if is_yes { "yes" } else { "no" })
                };
                format!("when,price,label\n{}", lines(numbers, row))
            }
            Self::LabelSets => lines(numbers, |n| {
                let [a, b] = [0, 1].map(|part| ["ham", "jam", "tea"][draw(n, part, 3)]);
                format!("__label__{a} __label__{b} {a} or {b}")
            }),
        };
        folder.write(name, text);
        name.to_owned()
    }
}

/// A name, the data, the number of examples learned, the options, and some text that the file or
/// the messages of training have only if the model has the part that it is kept for.
type Fixture = (&'static str, Data, usize, &'static str, &'static str);

const SENTENCES: Data = Data::Plain(Form::Sentences);
const TABLE: Data = Data::Plain(Form::Table);
const IMAGES: Data = Data::Plain(Form::Images);

const FIXTURES: [Fixture; 13] = [
    ("v3-spans", Data::Spans, 40, "--template word --tokenizer blanks", "blanks"),
    ("v3-tags", Data::ManyTags, 132, "--template word --passes 2", "has_sparse_rows"),
    ("v3-vectors", SENTENCES, 40, "--template word --vectors vectors --lexicon a=list", "lexicons"),
    ("v3-newton", TABLE, 40, "", "summary"),
    ("v3-trees", Data::Times, 600, "--nonlinear", "Bins and crosses took"),
    ("v3-sets", Data::LabelSets, 40, "", "label_rows"),
    ("v3-net", IMAGES, 90, "--passes 8", "statistics"),
    ("c2-crf", SENTENCES, 40, "--template word", "psa"),
    ("c2-tags", Data::ManyTags, 70, "--template word --shuffle off", "has_sparse_rows"),
    ("c2-psa", TABLE, 40, "--optimizer psa", "psa"),
    ("c2-newton", TABLE, 40, "", "summary"),
    ("c2-sparsemax", Data::LabelSets, 40, "", "label_rows"),
    ("c2-net", IMAGES, 20, "--batch-size 8 --shuffle off", "statistics"),
];

/// The answers of `model` for some new examples, with their numbers as words of their own.
fn answers(folder: &Folder, data: Data) -> String {
    data.write(folder, "new", 1000..1006);
    folder.ok("predict model new --probabilities").replace([':', ',', '}'], " ")
}

#[test]
fn fixtures_predict_as_they_did_and_go_on_from_all_that_they_read() {
    for (name, data, examples, ..) in FIXTURES {
        let folder = Folder::new();
        for part in ["model", "out"] {
            folder.copy(&format!("tests/fixtures/{name}.{part}"), part);
        }
        assert_alike(&answers(&folder, data), &folder.text("out"), name);

        let more = data.write(&folder, "more", examples..examples + 60);
        folder.ok(&format!("train {} {more} -o next --resume model", data.kind()));
        assert_eq!(folder.json("inspect next")["examples"], examples + 60, "{name}");
        let old = data.write(&folder, "old", 0..examples);
        let accuracy = |model| number(&folder.json(&format!("eval {model} {old}"))["accuracy"]);
        assert!(accuracy("next") >= accuracy("model") - 0.1, "{name}");
    }
}

#[test]
#[ignore = "it replaces the fixtures"]
fn write_the_fixtures() {
    for (name, data, examples, flags, sign) in FIXTURES {
        let folder = Folder::new();
        folder.write("word", "U0:%x[0,0]\nB\n");
        folder.write("vectors", lines(0..60, |n| format!("n{n} {} {} {}", n % 3, n % 2, n % 5)));
        folder.write("list", lines(0..20, |n| format!("in n{}", 3 * n)));
        let (kind, data_flags) = (data.kind(), data.write(&folder, "data", 0..examples));
        let mut command = folder.command(&format!("train {kind} {data_flags} -o model {flags}"));
        if name.starts_with('c') {
            command.args(["--checkpoint-every", "1h"]);
        }
        if kind == "cnn" {
            command.args(["--net", "whiten 8 2x2, relu, conv 8 3x3, pool 3, norm, gelu, pool 3"]);
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        let all = [output.stdout, output.stderr, folder.bytes("model")].concat();
        assert!(String::from_utf8_lossy(&all).contains(sign), "{name} lacks {sign}");

        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
        std::fs::write(path.with_extension("model"), folder.bytes("model")).unwrap();
        std::fs::write(path.with_extension("out"), answers(&folder, data)).unwrap();
    }
}
