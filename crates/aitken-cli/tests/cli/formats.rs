use crate::support::{Folder, number};

/// Trains on twenty copies of `training`, and returns what `predict` prints for `input`.
fn predict(training: &str, options: &str, input: &str) -> String {
    let folder = Folder::new();
    folder.write("data", format!("{training}\n").repeat(20));
    folder.write("input", input);
    folder.ok(&format!("train crf data -o m {options}"));
    folder.ok("predict m input")
}

#[test]
fn the_users_own_lines_are_echoed() {
    let input = "-DOCSTART- -X-\n\n\ncafe\u{301}  n\n# s\n \n\nthe d";
    let expected = "-DOCSTART- -X- O\n\n\ncafe\u{301}  n PLACE\n# s SIGN\n\n\nthe d O\n";
    assert_eq!(predict("the d O\ncafé n PLACE\n# s SIGN\n", "", input), expected);
}

#[test]
fn tokens_may_hold_spaces_where_tabs_part_the_columns() {
    let training = "in\tO\nNew York\tLOC\n";
    assert_eq!(predict(training, "", "New York\n"), "New York\tLOC\n");
    assert_eq!(predict(training, "", "New York\tO\n"), "New York\tO\tLOC\n");
    assert_eq!(predict(training, "", "in\nNew York\n"), "in\tO\nNew York\tLOC\n");
    assert_eq!(predict(training, "", "in O\nYork O\n"), "in O O\nYork O LOC\n");
}

#[test]
fn the_label_may_be_any_column() {
    assert_eq!(
        predict("DET the x\nNOUN cat y\n", "--label 1", "the x\ncat y\n"),
        "the x DET\ncat y NOUN\n"
    );
}

#[test]
fn conllu_labels_go_into_their_own_field() {
    let sentence = |upos: [&str; 2], xpos: [&str; 2]| {
        let word = |at: usize, form| {
            format!("{}\t{form}\t_\t{}\t{}\t_\t_\t_\t_\t_\n", at + 1, upos[at], xpos[at])
        };
        format!(
            "# text = del\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n{}{}",
            word(0, "de"),
            word(1, "el")
        )
    };
    let (upos, xpos, none) = (["ADP", "DET"], ["sp", "da"], ["_"; 2]);
    assert_eq!(predict(&sentence(upos, xpos), "", &sentence(none, none)), sentence(upos, none));
    assert_eq!(
        predict(&sentence(upos, xpos), "--label xpos", &sentence(none, none)),
        sentence(none, xpos)
    );
}

#[test]
fn crfsuite_values_and_weights_count() {
    let signs = "UP\tv:2.5\n\nDOWN\tv:-0.5\n";
    assert_eq!(predict(signs, "", "\tv:-300\n\n?\tv:0.1\n"), "DOWN\n\nUP\n");
    assert_eq!(predict(signs, "", "v:-300\tw=x\n\nv:2\n"), "DOWN\n\nUP\n");
    let weighted = |a, b| format!("@weight:{a}\nA\tw=x\n\n@weight:{b}\nB\tw=x\n");
    assert_eq!(predict(&weighted(1.0, 0.1), "", "?\tw=x\n"), "A\n");
    assert_eq!(predict(&weighted(0.1, 1.0), "", "?\tw=x\n"), "B\n");
}

#[test]
fn b_lines_with_macros_learn_what_plain_transitions_cannot() {
    // The label flips at `not` and holds at `so`, which no sum of node and pair weights can say.
    let mut text = String::new();
    for pattern in 0..256_u32 {
        text += "start T\n";
        for at in 0..8 {
            let flips = (pattern & ((2 << at) - 1)).count_ones() as usize;
            text += &format!(
                "{} {}\n",
                ["so", "not"][(pattern >> at) as usize & 1],
                ["T", "F"][flips % 2]
            );
        }
        text += "\n";
    }
    let folder = Folder::new();
    folder.write("data", text);
    let accuracy = |template: &str| {
        folder.write("template", template);
        number(
            &folder.json("train crf data -o m --template template --test data")["test"]["accuracy"],
        )
    };
    assert!(accuracy("U:%x[0,0]\nB\n") < 0.8);
    assert_eq!(accuracy("U:%x[0,0]\nB:%x[0,0]\n"), 1.0);
}

#[test]
fn the_built_in_features_follow_the_data() {
    let folder = Folder::new();
    let template = |data: &str| {
        folder.write("data", format!("{data}\n").repeat(20));
        folder.ok("train crf data -o m");
        folder.ok("inspect m --template")
    };
    let (words, characters) = (template("the x O\ncat y O\n"), template("東 B\n京 E\nの S\n"));
    assert!(words.contains("%ngrams") && words.contains("%x[-1,1]"));
    assert!(!characters.contains("%ngrams") && !characters.contains(",1]"));
    assert_eq!(folder.json("eval m data")["labels"]["_"]["support"], 40);
}

#[test]
fn labels_that_training_lacked_are_scored_as_missed() {
    let folder = Folder::new();
    folder.write("data", "a X\nb Y\n\n".repeat(20));
    folder.write("other", "a X\nb Y\n\na X\nb Z\n");
    let scores = &folder.json("train crf data -o m --test other")["test"];
    assert_eq!(
        (number(&scores["accuracy"]), number(&scores["labels"]["Z"]["recall"])),
        (0.75, 0.0)
    );
    assert_eq!((&scores["spans"], &scores["confusion"]["Z"]["Y"]), (&false.into(), &1.into()));
    assert!((number(&scores["f1"]) - (1.0 + 2.0 / 3.0) / 3.0).abs() < 1e-12);
}

#[test]
fn the_unit_of_sentence_weights_does_not_matter() {
    let folder = Folder::new();
    let probability = |weight: f32| {
        folder.write("data", format!("@weight:{weight}\nA\tw=x\nB\tw=y\n\n").repeat(20));
        folder.ok("train crf data -o m");
        let record = folder.pipe("predict m - --json --probabilities", "?\tw=x\n").out;
        number(
            &serde_json::from_str::<serde_json::Value>(&record).unwrap()["probabilities"][0]["A"],
        )
    };
    assert!((probability(1.0) - probability(0.001)).abs() < 1e-3);
}

#[test]
fn doubtful_training_data_gets_a_warning() {
    let folder = Folder::new();
    let cases = [
        (format!("{}word tag\n", "a B-X\nb I-X\nc O\n\n".repeat(20)), "\"tag\" fits no tag scheme"),
        ("A\tv:0.01\n\nB\tw:0.01\n\n".repeat(10), "values are so small"),
        ("a X\nb Y\n".repeat(300), "put a blank line"),
    ];
    for (text, warning) in cases {
        folder.write("data", text);
        assert!(
            folder.run("train crf data -o m --quiet --passes 1").err.contains(warning),
            "{warning}"
        );
    }
}

#[test]
fn data_in_another_form_than_the_models_is_refused() {
    let folder = Folder::new();
    folder.write("three", "the d DET\ncat n NOUN\n\n".repeat(9));
    folder.write("two", "the\tDET\ncat\tNOUN\n");
    folder.write("attributes", "DET\tw=the\nNOUN\tw=cat\n\n".repeat(9));
    folder.write("conllu", "1\tthe\t_\tDET\t_\t_\t_\t_\t_\t_\n");
    folder.ok("train crf three -o columns");
    folder.fails(
        "predict columns two",
        1,
        "two:1: the data has 2 columns, and the last holds labels",
    );
    folder.ok("train crf attributes -o m");
    folder.fails("predict m two", 1, "two:1: the data has its labels last");
    folder.fails("eval m conllu", 1, "conllu:1: the data has the fields of CoNLL-U");
}
