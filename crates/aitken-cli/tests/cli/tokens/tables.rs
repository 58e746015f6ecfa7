//! Tables of tokens, and columns that number the sentences.

use std::io::{BufRead, BufReader, Write};

use super::corpus::{Corpus, Reference, Token, corpus, plain, write};
use crate::support::Folder;

/// A cell as RFC 4180 writes it.
fn cell(text: &str, delimiter: char) -> String {
    if text.contains([delimiter, '"']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.into()
    }
}

/// Kaggle's layout, in which only the first token of a sentence has its number.
fn kaggle(corpus: &Corpus, delimiter: char) -> String {
    let line = |t: &Token| {
        let id = if t.number == 1 { format!("Sentence: {}", t.sentence) } else { String::new() };
        [id, cell(&t.word, delimiter), t.tag.clone()].join(&delimiter.to_string())
    };
    format!("Sentence #{delimiter}Word{delimiter}Tag\n{}", write(corpus, "", line))
}

#[test]
fn a_column_may_number_the_sentences() {
    let reference = Reference::new();
    let corpus = &reference.corpus;
    let csv = |t: &Token| format!("{},{}", cell(&t.word, ','), t.tag);
    let indexed = write(corpus, "", |t| format!("{},{},{}", t.offset, t.sentence % 3, csv(t)));
    for text in [
        kaggle(corpus, ','),
        kaggle(corpus, ';'),
        kaggle(corpus, '\t'),
        kaggle(corpus, ',').replace('\n', ",,\r\n"),
        // Python's csv module doubles the line ends on Windows, unless it is told not to.
        kaggle(corpus, ',').replace('\n', "\r\r\n"),
        format!(",sentence_id,words,labels\n{indexed}"),
        write(corpus, "", |t| format!("Sentence: {},{}", t.sentence, csv(t))),
        write(corpus, "", |t| format!("{}\t{}\t{}", t.sentence, t.number, plain(t))),
        write(corpus, "", |t| format!("d{} s{} {} {}", t.sentence / 9, t.sentence, t.word, t.tag)),
        write(corpus, "", |t| {
            format!("{} {} {} {}", (t.sentence - 1) / 4, (t.sentence - 1) % 4, t.word, t.tag)
        }),
    ] {
        let said = reference.assert_learned_alike(&text, "");
        assert!(said.contains("(--sentence)") && !said.contains("warning"), "{said}");
    }
    let text = "Wort,Klasse,Satz\n".to_owned()
        + &write(corpus, "", |t| format!("{},{}", csv(t), t.sentence % 2));
    reference.assert_learned_alike(&text, "--sentence satz");
    let quoted = |t: &Token| format!("\"{}\"\t\"{}\"", t.word.replace('"', "\"\""), t.tag);
    reference.assert_learned_alike(&write(corpus, "\n", quoted), "");
    for end in ["\n", ",\n"] {
        reference.assert_learned_alike(&format!("word,tag\n{}", write(corpus, end, csv)), "");
        assert!(reference.folder.ok("predict m saved --json --probabilities") == reference.answers);
    }
}

#[test]
fn a_position_in_a_long_document_numbers_no_sentences() {
    let folder = Folder::new();
    folder.write(
        "data",
        write(&corpus(60), "", |t| format!("{} {} {}", t.word, t.sentence / 6, t.tag)),
    );
    assert_eq!(folder.json("train crf data -o m --passes 1")["examples"], 1);
}

#[test]
fn a_table_comes_back_as_a_table_with_a_new_column() {
    let folder = Folder::new();
    folder.write("data", kaggle(&corpus(60), ',').replace("B-LOC", "\"B-LOC,CITY\""));
    folder.ok("train crf data -o m");
    let input = "word,Sentence #,note\nOsla,1,\n\"\"\"\",1,a\nwrote,2,b\n";
    let expected =
        "word,Sentence #,note,prediction\nOsla,1,,\"B-LOC,CITY\"\n\"\"\"\",1,a,O\nwrote,2,b,O\n";
    assert_eq!(folder.pipe("predict m -", input).out, expected);
    assert_eq!(folder.pipe("predict m - --json", input).out.lines().count(), 2);
}

#[test]
fn bare_tokens_may_have_the_header_of_training() {
    let folder = Folder::new();
    let tabbed = format!("Word\tTag\n{}", write(&corpus(60), "\n", plain));
    for data in [tabbed, kaggle(&corpus(60), ',')] {
        folder.write("data", data);
        folder.ok("train crf data -o m");
        let answers = |text: &str| folder.pipe("predict m - --json --probabilities", text).out;
        let tokens = "Osla\nWord\n\nWord\nwrota\n";
        assert_eq!(answers(&format!("Word\n{tokens}")), answers(tokens));
        let printed = folder.pipe("predict m -", "Word\r\nOsla\r\n").out;
        assert_eq!(printed.trim_end(), "Word\tprediction\nOsla\tB-LOC");
        assert!(folder.pipe("predict m -", "word\nOsla\n").out.starts_with("word\tO\n"));
    }
}

#[test]
fn a_sentence_on_a_pipe_is_answered_once_the_next_has_begun() {
    let folder = Folder::new();
    folder.write("data", kaggle(&corpus(60), ','));
    folder.ok("train crf data -o m");
    let mut child = folder.command("predict m - --json").spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (send, answers) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|line| send.send(line.unwrap()))
    });
    input.write_all(b"Sentence #,Word\n0,Osla\n").unwrap();
    for sentence in 1..4 {
        input.write_all(format!(",wrote\n{sentence},Osla\n").as_bytes()).unwrap();
        let answer = answers.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
        assert_eq!(answer, r#"{"labels":["B-LOC","O"]}"#);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_table_that_is_read_in_blocks_keeps_its_sentences_whole() {
    let (folder, corpus) = (Folder::new(), corpus(6000));
    let tokens = corpus.iter().flatten().count();
    // The numbers alternate, so that neighbouring blocks often meet at the same one.
    let line = |t: &Token| {
        format!("{},{},{},{}", t.sentence % 2, cell(&t.word, ','), "x".repeat(70), t.tag)
    };
    let text = "sentence,word,note,tag\n".to_owned() + &write(&corpus, "", line);
    assert!(text.len() > 2 << 20);
    folder.write("template", "U:%x[0,1]\n");
    for text in [&text, &text.replace('\n', "\r\r\n")] {
        folder.write("data", text);
        let summary = folder.json("train crf data -o m --template template");
        assert_eq!((&summary["examples"], &summary["tokens"]), (&6000.into(), &tokens.into()));
    }
    folder.write("data", text + "0,\"open,x,O\n");
    folder.fails(
        "train crf data -o m --template template",
        1,
        &format!("data:{}: the quoted", tokens + 2),
    );
}

#[test]
fn a_faulty_table_is_refused_with_its_line() {
    let (folder, good) = (Folder::new(), kaggle(&corpus(20), ','));
    let after = good.lines().count() + 1;
    for (text, cause) in [
        (format!("{good},word,\n"), format!("data:{after}: this token has no label")),
        (format!("{good},1,5,O\n"), format!("data:{after}: \",1,5,O\" has 4 columns")),
        ("word,tag\nAda,B-PER\nwrote,O\n".into(), "nothing in it marks the sentences".into()),
    ] {
        folder.write("data", text);
        folder.fails("train crf data -o m", 1, &cause);
    }
    assert_eq!(folder.json("train crf data -o m --sentence none")["examples"], 1);
}
