//! Several columns of labels, which the model learns as one.

use serde_json::json;

use crate::support::{Folder, number};

/// A word, its part of speech and its features.
const TOKENS: [[&str; 3]; 4] = [
    ["Ada", "PROPN", "Case=Nom|Number=Sing"],
    ["wrote", "VERB+AUX", "Tense=Past"],
    ["it", "PRON", "Case=Acc,Dat"],
    [".", "PUNCT", "_"],
];

fn sentence(line: impl Fn(usize, [&str; 3]) -> String) -> String {
    TOKENS.iter().zip(1..).map(|(&token, id)| line(id, token) + "\n").collect::<String>() + "\n"
}

fn conllu(change: impl Fn([&str; 3]) -> [&str; 3]) -> String {
    let line = |id, token: [&str; 3]| {
        let [word, upos, feats] = change(token);
        format!("{id}\t{word}\t_\t{upos}\t_\t{feats}\t0\tdep\t_\t_")
    };
    format!("# note\n{}", sentence(line))
}

#[test]
fn conllu_gets_each_part_in_its_own_field() {
    let folder = Folder::new();
    folder.write("data", conllu(|token| token).repeat(40));
    folder.is_quiet("train crf data --label feats,upos -o m");
    folder.write("new", conllu(|[word, ..]| [word, "_", "_"]));
    for flags in ["", "--given"] {
        assert_eq!(folder.ok(&format!("predict m new {flags}")), conllu(|token| token));
    }
    let answer = folder.json("predict m new");
    assert_eq!(answer["labels"][1], r"Tense=Past+VERB\+AUX");
    let [upos, feats] = [1, 2].map(|at| TOKENS.map(|token| token[at]));
    assert_eq!(answer["columns"], json!({"feats": feats, "upos": upos}));
    folder.fails("eval m new", 1, "new:2: this token has no label");
    folder.write("half", conllu(|[word, upos, _]| [word, upos, "?"]));
    folder.fails(
        "predict m half --given",
        1,
        "half:2: the label \"?+PROPN\" is given only in part",
    );

    // One token has the wrong part of speech, and two others the wrong features.
    folder.write(
        "odd",
        conllu(|[word, upos, feats]| match word {
            "Ada" => [word, "NOUN", feats],
            "." => [word, upos, feats],
            _ => [word, upos, "_"],
        }),
    );
    let scores = folder.json("eval m odd");
    assert_eq!(scores["accuracy"], 0.25);
    let columns = json!([{"name": "feats", "accuracy": 0.5}, {"name": "upos", "accuracy": 0.75}]);
    assert_eq!(scores["columns"], columns);
    assert!(folder.ok("eval m odd").contains("Column upos: accuracy 75.00%."));
}

#[test]
fn no_column_of_labels_is_a_feature() {
    let folder = Folder::new();
    let line = |_, [word, upos, feats]: [&str; 3]| format!("{upos} {word} {feats}");
    folder.write("data", sentence(line).repeat(40));
    folder.ok("train crf data --label 1,3 -o m");
    let probabilities = |[upos, feats]: [&str; 2]| {
        folder.write("new", format!("{upos} unseen {feats}\n"));
        folder.json("predict m new --probabilities")
    };
    assert_eq!(probabilities(["PRON", "Case=Acc,Dat"]), probabilities(["PUNCT", "_"]));
    folder.write("words", sentence(|_, [word, ..]| word.to_owned()));
    assert_eq!(folder.ok("predict m words"), sentence(|_, token| token.join("\t")));
    folder.write("template", "U:%x[0,1]\nU:%x[-1,2]\n");
    folder.fails("train crf data --label 1,3 --template template -o x", 1, "column 2 is the label");
    folder.fails("train crf data --label 1,1 -o x", 2, "twice");
    folder.fails("train crf data --label 1,3 --ignore 3 -o x", 2, "both --label and --ignore");
    folder.fails("train crf data --label 1-3 -o x", 2, "no column is left");
    folder.fails("train crf data --label 1 --resume m -o x", 2, "--label");
    folder.ok("train crf data --label 1,3 --resume m -o more --predictions seen");
    assert!(folder.text("seen").starts_with("PROPN Ada Case=Nom|Number=Sing PROPN Case=Nom|"));
    folder.ok("merge m more -o merged");
    folder.ok("export merged -o small --to compact");
    assert_eq!(folder.json("eval small data")["accuracy"], 1.0);
}

#[test]
fn a_table_gets_a_named_column_for_each() {
    let folder = Folder::new();
    let rows = ["Ada,B-PER,\"a,b\"", "King,I-PER,c", "wrote,O,"];
    let numbered = |n| String::from_iter(rows.map(|row| format!("{n},{row}\n")));
    folder.write(
        "data",
        format!("sentence,word,ner,note\n{}", String::from_iter((0..40).map(numbered))),
    );
    folder.is_quiet("train crf data --label ner,note -o m");
    folder.write("new", "word,sentence\nAda,1\nKing,1\nwrote,1\n");
    let expected = "word,sentence,prediction_ner,prediction_note\n\
                    Ada,1,B-PER,\"a,b\"\nKing,1,I-PER,c\nwrote,1,O,\n";
    assert_eq!(folder.ok("predict m new"), expected);
    folder.write("odd", "sentence,word,note,ner\n1,Ada,x,B-PER\n1,King,c,I-PER\n1,wrote,,B-PER\n");
    let scores = folder.json("eval m odd");
    assert_eq!(scores["spans"], false);
    assert!((number(&scores["columns"][0]["f1"]) - 2.0 / 3.0).abs() < 1e-9);
    assert!(scores["columns"][1]["f1"].is_null());
    let folds = folder.ok("train crf data --label ner,note --folds 2 -o folded");
    assert!(folds.contains("Column ner: accuracy 100.00%, span F1 100.00%."), "{folds}");
}
