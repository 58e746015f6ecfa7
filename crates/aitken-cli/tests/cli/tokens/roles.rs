//! Which column is the word, and which the label.

use super::corpus::{Reference, Token, corpus, plain, write};
use crate::support::Folder;

type Line = fn(&Token) -> String;

fn end(token: &Token) -> usize {
    token.offset + token.word.len()
}

fn numbered(token: &Token) -> String {
    format!("{}\t{}", token.number, plain(token))
}

#[test]
fn numbers_offsets_and_names_of_documents_are_neither_words_nor_labels() {
    let reference = Reference::new();
    let layouts: [(Line, &str); 6] = [
        (numbered, "labels in column 3 (--label), words in column 2 (--word), without column 1"),
        (|t| format!("{}\t{}\t{}\t{}", t.tag, t.offset, end(t), t.word), "without columns 2, 3"),
        (|t| format!("{} {}", t.tag, t.word), "labels in column 1 (--label), words in column 2"),
        (|t| format!("{} {} {} {}", t.word, t.tag, t.offset, end(t)), "labels in column 2"),
        (
            |t| format!("doc{} {} {} {}", t.sentence / 20, t.number - 1, t.word, t.tag),
            "words in column 3",
        ),
        (
            |t| format!("{}-{}\t{}-{}\t{}", t.sentence, t.number, t.offset, end(t), plain(t)),
            "words in column 3",
        ),
    ];
    for (line, summary) in layouts {
        let said = reference.assert_learned_alike(&write(&reference.corpus, "\n", line), "");
        assert!(said.contains(summary) && !said.contains("warning"), "{said}");
        assert!(reference.folder.ok("inspect own").contains(summary));
        assert_eq!(reference.folder.json("eval own saved"), reference.folder.json("eval m clean"));
    }
}

#[test]
fn later_files_may_leave_out_the_label_or_the_unused_columns() {
    let reference = Reference::new();
    let Reference { folder, corpus, answers } = &reference;
    // One spoiled number does not turn the others into words.
    reference.assert_learned_alike(&write(corpus, "\n", numbered).replacen('2', "n/a", 1), "");
    folder.write("unlabelled", write(corpus, "\n", |t| format!("{}\t{}", t.number, t.word)));
    for data in ["unlabelled", "clean"] {
        assert!(folder.ok(&format!("predict own {data} --json --probabilities")) == *answers);
    }
    assert_eq!(folder.json("eval own clean"), folder.json("eval m clean"));
    folder.write("swapped", write(corpus, "\n", |t| format!("{}\t{}", t.tag, t.word)));
    folder.fails("predict m swapped", 1, "swapped:1: the data has its labels in column 1");
    folder.fails("eval own unlabelled", 1, "unlabelled:1: the data has 2 columns, but the model");
}

#[test]
fn options_name_columns_by_name_or_number_and_later_headers_may_have_another_order() {
    let reference = Reference::new();
    let Reference { folder, corpus, answers } = &reference;
    let line = |t: &Token| format!("x{}\t{}\t{}\tsame{}", t.offset % 7, t.tag, t.word, t.tag.len());
    let text = "Lemma\tKlasse\tWort\tLeak\n".to_owned() + &write(corpus, "\n", line);
    reference.assert_learned_alike(&text, "--label 2 --word 3 --ignore 1,4-4");
    let said =
        reference.assert_learned_alike(&text, "--label klasse --word Wort --ignore leak,lemma");
    assert!(said.contains("labels in column 2 \"Klasse\""), "{said}");
    folder.write("other", "wort\tklasse\n".to_owned() + &folder.text("clean"));
    assert!(folder.ok("predict own other --json --probabilities") == *answers);
    assert!(folder.ok("predict own other").starts_with("wort\tklasse\tprediction\n"));

    folder.ok("train crf saved -o more --resume own --label Klasse --word 3 --ignore leak");
    folder.write("template", "U:%x[0,0]\n");
    for (flags, cause) in [
        ("--label nothing", "or a name such as \"Lemma\", \"Klasse\""),
        ("--label 2 --word klasse", "both --label and --word name column 2"),
        ("--label 2 --ignore 1,3-4", "no column is left for the words"),
        ("--ignore 3-9", "--ignore \"3-9\" is not a column"),
        ("--word 3 --template template", "a template names its own columns"),
        ("--resume own --word 1", "--word differs"),
        ("--resume own --ignore none", "--ignore differs"),
    ] {
        folder.fails(&format!("train crf saved -o more {flags}"), 2, cause);
    }
    folder.fails(
        "train crf saved -o more --ignore 1 --template template",
        1,
        "left out by --ignore",
    );
}

#[test]
fn a_template_and_the_options_keep_the_columns_as_they_stand() {
    let folder = Folder::new();
    folder.write("data", write(&corpus(30), "\n", numbered));
    folder.write("template", "U0:%x[0,0]\nU1:%x[0,1]\n");
    for flags in ["--template template", "--word 1 --ignore none"] {
        let summary = folder.json(&format!("train crf data -o m --passes 1 {flags}"));
        assert_eq!(summary["input"], "3 columns, labels in column 3, with --tokenizer characters");
    }
    assert!(folder.ok("inspect m --template").contains("Ucol1+0:%x[0,1]"));
}

#[test]
fn a_second_column_of_tags_does_not_give_the_labels_away() {
    let reference = Reference::new();
    let Reference { folder, corpus, .. } = &reference;
    let inner = |t: &Token| if t.tag == "I-PER" { "B-LOC" } else { "O" };
    let text = write(corpus, "\n", |t| format!("{}\t{}\t{}", t.word, inner(t), t.tag));
    let said = reference.assert_learned_alike(&text, "");
    assert!(said.contains("two columns hold tags") && said.contains("--label 2"), "{said}");
    let text = write(corpus, "\n", |t| format!("{}\t{}", plain(t), inner(t)));
    assert!(reference.assert_learned_alike(&text, "").contains("or --label 3 to learn it"));
    assert!(!reference.assert_learned_alike(&text, "--label 2 --ignore 3").contains("warning"));

    // Chunks are inputs, as in CoNLL-2003. Other spans are too, but that is said.
    for (other, is_said) in [("B-NP", false), ("B-CITY", true)] {
        let tag = |t: &Token| if t.tag == "O" { "O" } else { other };
        folder.write("saved", write(corpus, "\n", |t| format!("{} {} {}", t.word, tag(t), t.tag)));
        let said = folder.run("train crf saved -o own --passes 1").err;
        assert!(said.contains("Read 3 columns, labels in column 3."), "{said}");
        assert_eq!(said.contains("--ignore 2"), is_said, "{said}");
    }
}

#[test]
fn first_labels_that_are_no_tags_are_found_by_their_few_values() {
    let folder = Folder::new();
    let class = |t: &Token| if t.tag == "O" { "VERB" } else { "NAME" };
    folder.write("data", write(&corpus(60), "\n", |t| format!("{} {}", class(t), t.word)));
    let said = folder.run("train crf data -o m --passes 1").err;
    assert!(said.contains("taken from column 1") && said.contains("--label 2"), "{said}");
    assert_eq!(folder.pipe("predict m -", "Adz\nwrote\n").out, "Adz\tNAME\nwrote\tVERB\n");
    // Letters with many sounds each stay the tokens.
    let sound = |at: usize| format!("{} s{}\n", char::from(b'a' + (at % 12) as u8), at % 60);
    folder.write("data", String::from_iter((0..120).map(sound)));
    assert_eq!(
        folder.json("train crf data -o m --passes 1")["input"],
        "2 columns, labels in column 2, with --tokenizer characters"
    );
}

#[test]
fn a_label_may_hold_a_space_where_spaces_separate_the_columns() {
    let (folder, corpus) = (Folder::new(), corpus(60));
    let tag = |t: &Token| t.tag.replace("LOC", "Place Name").replace("PER", "Given or Family Name");
    let text = write(&corpus, "\n", |t| format!("{} -X- _ {}", t.word, tag(t)));
    folder.write("data", format!("-DOCSTART- -X- O\n{text}"));
    let summary = folder.json("train crf data -o m --test data");
    assert_eq!((&summary["examples"], &summary["test"]["f1"]), (&60.into(), &1.0.into()));
    let places = corpus.iter().flatten().filter(|token| token.tag == "B-LOC").count();
    assert_eq!(summary["test"]["labels"]["Place Name"]["support"], places);
    assert_eq!(folder.pipe("predict m -", "Osla -X- _\n").out, "Osla -X- _ B-Place Name\n");

    // A stray cell after a known label is no label of its own.
    folder.write(
        "data",
        write(&corpus, "\n", |t| format!("{} {}", t.word, t.tag)) + "Osla B-LOC oops\n",
    );
    folder.fails("train crf data -o m", 1, "\"Osla B-LOC oops\" has 3 columns");
}
