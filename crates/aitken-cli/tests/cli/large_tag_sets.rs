//! CRFs with so many tags that their lattices are pruned.

use std::ops::Range;

use crate::support::{Draws, Folder, number};

/// A token of a language whose words spell their 216 tags.
struct Token {
    word: String,
    tag: String,
}

/// Each second word does not show its case, and has that of the word before. The early sentences
/// have few kinds of word, so the tag set becomes large only on the way.
fn sentence(number: usize) -> Vec<Token> {
    let (mut draws, mut case) = (Draws(number as u64), 0);
    let token = |place: usize| {
        let (kind, person) = (draws.below((number / 100 + 1).min(6)), draws.below(6));
        if place.is_multiple_of(2) {
            case = draws.below(6);
        }
        let letter = |at: usize| ["a", "e", "i", "o", "u", "y"][at];
        let ending = if place.is_multiple_of(2) { letter(case) } else { "h" };
        let word = format!("{}{}{}{ending}", letter(kind), draws.below(1000), letter(person));
        Token { word, tag: format!("K{kind}|Person={person}|Case={case}") }
    };
    (0..6).map(token).collect()
}

fn text_with(numbers: Range<usize>, line: impl Fn(usize, Token) -> String) -> String {
    let lines = |number| {
        let tokens = sentence(number).into_iter().enumerate();
        tokens.map(|(place, token)| line(number + place, token) + "\n").collect::<String>() + "\n"
    };
    numbers.map(lines).collect()
}

fn text(numbers: Range<usize>) -> String {
    text_with(numbers, |_, token| format!("{} {}", token.word, token.tag))
}

fn folder() -> Folder {
    let folder = Folder::new();
    for (name, numbers) in
        [("train", 0..2000), ("a", 0..1200), ("b", 1200..2000), ("test", 5000..5200)]
    {
        folder.write(name, text(numbers));
    }
    folder
}

fn accuracy(folder: &Folder, model: &str) -> f64 {
    number(&folder.json(&format!("eval {model} test"))["accuracy"])
}

fn is_pruned(folder: &Folder, model: &str) -> bool {
    folder.bytes(model).windows(15).any(|text| text == b"has_sparse_rows")
}

#[test]
fn the_beam_finds_the_labels_and_probabilities_of_the_exact_lattice() {
    let folder = folder();
    folder.ok("train crf train -o m --passes 1");
    assert!(accuracy(&folder, "m") > 0.95);
    // An optimiser that needs exact gradients gets dense rows, and with this step it changes nothing.
    folder.write("one", text(0..1));
    folder.ok("train crf one --resume m -o exact --optimizer smd --eta0 1e-12");
    assert!(is_pruned(&folder, "m") && !is_pruned(&folder, "exact"));
    let [pruned, exact] =
        ["m", "exact"].map(|model| folder.ok(&format!("predict {model} test --probabilities")));
    let differs = |(pruned, exact): &(&str, &str)| {
        let Some(((labels, own), (others, other))) =
            pruned.rsplit_once(' ').zip(exact.rsplit_once(' '))
        else {
            return false;
        };
        labels != others
            || (own.parse::<f64>().unwrap() - other.parse::<f64>().unwrap()).abs() > 0.05
    };
    let different = pruned.lines().zip(exact.lines()).filter(differs).count();
    assert!(different < 24, "{different} of 1,200 tokens differ");
}

#[test]
fn a_given_label_is_kept_however_unlikely_and_every_label_has_features() {
    let folder = folder();
    folder.ok("train crf train -o m --passes 1");
    folder.write("given", "a7aa K5|Person=4|Case=3\ne7eh ?\n");
    let answer = folder.json("predict m given --given --nbest 3 --probabilities");
    assert_eq!(answer["labels"][0], "K5|Person=4|Case=3");
    assert_eq!(answer["nbest"][0]["labels"], answer["labels"]);
    assert!(number(&answer["probabilities"][0]["K5|Person=4|Case=3"]) > 0.999);
    let features = folder.json("inspect m --top 1")["features"].as_array().unwrap().len();
    assert_eq!(features, 216);
}

#[test]
fn a_checkpoint_resumes_exactly_before_and_after_the_tag_set_has_become_large() {
    let folder = folder();
    for flags in ["", "--max-memory 20M --l2 0.1 --batch-size 3"] {
        folder.ok(&format!("train crf train -o whole --shuffle off --threads 1 {flags}"));
        for (cut, is_large) in [(250, false), (701, true)] {
            folder.write("a", text(0..cut));
            folder.write("b", text(cut..2000));
            folder.remove("m");
            folder.ok(&format!("train crf a -o m --shuffle off --checkpoint-every 500 {flags}"));
            assert_eq!(is_pruned(&folder, "m"), is_large);
            folder.ok("train crf b -o m --resume m --checkpoint-every 1h --threads 3");
            assert!(folder.bytes("m").starts_with(&folder.bytes("whole")), "{flags} {cut}");
        }
        assert!(accuracy(&folder, "whole") > 0.8, "{flags}");
    }
}

#[test]
fn models_are_resumed_merged_and_made_compact() {
    let folder = folder();
    folder.write("small", text(0..250));
    for name in ["a", "b", "small"] {
        folder.ok(&format!("train crf {name} -o {name}.model --passes 1"));
    }
    folder.ok("train crf b --resume a.model -o resumed");
    folder.ok("train crf train --resume small.model -o grown");
    folder.ok("merge a.model b.model small.model -o merged");
    folder.ok("export resumed --to compact -o compact");
    for model in ["resumed", "grown", "merged", "compact"] {
        let accuracy = accuracy(&folder, model);
        assert!(is_pruned(&folder, "grown") && accuracy > 0.9, "{model}: {accuracy}");
    }
}

#[test]
fn other_ways_to_train_learn_as_well() {
    let folder = folder();
    let hide = |at: usize, token: Token| {
        format!("{} {}", token.word, if at.is_multiple_of(3) { "?" } else { &token.tag })
    };
    folder.write("partly", text_with(0..2000, hide));
    for arguments in [
        "partly --unknown-label ? --passes 1",
        "train --passes auto",
        "train --optimizer adagrad --l1 0.05 --passes 1",
        "train --predictions labels",
    ] {
        folder.ok(&format!("train crf {arguments} -o m"));
        let accuracy = accuracy(&folder, "m");
        assert!(is_pruned(&folder, "m") && accuracy > 0.9, "{arguments}: {accuracy}");
    }
}

#[test]
fn a_model_of_attributes_is_exported_to_crfsuite() {
    let folder = Folder::new();
    let line = |_, Token { word, tag }| format!("{tag}\tw={}", word.replace(char::is_numeric, ""));
    folder.write("train", text_with(0..2000, line));
    folder.write("test", text_with(5000..5200, line));
    folder.ok("train crf train -o m --passes 1");
    folder.ok("export m --to crfsuite -o exported");
    let [own, exported] = ["m", "exported"].map(|model| accuracy(&folder, model));
    assert!(
        is_pruned(&folder, "m") && own > 0.7 && (own - exported).abs() < 0.02,
        "{own} {exported}"
    );
}

#[test]
fn labels_are_told_apart_where_their_parts_are_alike_or_too_many() {
    let folder = Folder::new();
    let permuted = |n: usize| format!("{}.{}.{}", n % 6, n / 6 % 6, n / 36);
    let numerous = |n: usize| format!("a.b.c.item{n}");
    for (count, label) in [(216, &permuted as &dyn Fn(usize) -> String), (400, &numerous)] {
        let mut draws = Draws(3);
        let line = |at: usize| {
            let (n, end) = (draws.below(count), if at % 8 == 7 { "\n" } else { "" });
            format!("w{n}x\t{}\n{end}", label(n))
        };
        folder.write("codes", String::from_iter((0..4000).map(line)));
        let summary = folder.json("train crf codes -o m --test codes");
        assert!(number(&summary["test"]["accuracy"]) > 0.99, "{count}: {summary}");
    }
}
