//! The readers, on text as it is written and as it is miswritten.

use std::io::{self, Read};

use proptest::prelude::*;

use super::input::{Bytes, Input};
use super::interleaver::Opening;
use super::lines::Lines;
use crate::learn::shuffle::ShuffleBuffer;
use crate::model::error::Result;
use crate::model::options::{CorpusFormat, Format, Settings};
use crate::model::records::sentence::Sentence;
use crate::testing::seeded;

/// Gives its bytes a few at a time.
struct Trickle(io::Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.1.min(buffer.len());
        self.0.read(&mut buffer[..count])
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lines_survive_any_ending_encoding_and_chunking(
        lines in prop::collection::vec("[a-cé東 \t]{0,6}", 0..12),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        utf16 in any::<bool>(),
        chunk in 1..9_usize,
    ) {
        let text: String = lines.iter().flat_map(|line| [line, ending]).collect();
        let bytes = match utf16 {
            true => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            false => text.into_bytes(),
        };
        let magic = bytes[..bytes.len().min(4)].to_vec();
        let stream = Box::new(Trickle(io::Cursor::new(bytes), chunk));
        let opening = Opening::of(&Input::stdin());
        let mut reader = Lines::new(Bytes { stream, compressed: false, magic }, &opening);
        for line in &lines {
            prop_assert_eq!(reader.next().unwrap(), Some(line.as_bytes()));
            reader.unread();
            prop_assert_eq!(reader.next().unwrap(), Some(line.as_bytes()));
        }
        prop_assert_eq!(reader.next().unwrap(), None);
        prop_assert_eq!(reader.number(), lines.len() as u64);
    }

    #[test]
    fn sentences_are_read_as_they_were_written(
        sentences in prop::collection::vec(prop::collection::vec(("[a-c#é東:.-]{1,5}", "[BI]-[XY]"), 1..5), 1..6),
        gap in prop::sample::select(vec![" ", "\t", "   "]),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r", " \n"]),
        breaks in 1..4_usize,
    ) {
        let write = |cells: &str, tokens: &str, between: &str| {
            let token = |(word, label): &(String, String)| format!("{word}{cells}{label}");
            let sentence = |all: &Vec<_>| Vec::from_iter(all.iter().map(token)).join(tokens);
            Vec::from_iter(sentences.iter().map(sentence)).join(between)
        };
        let text = write(gap, ending, &ending.repeat(breaks + 1));
        prop_assert_eq!(read_as(text.as_bytes(), Some(CorpusFormat::Columns)).unwrap().1, write("|", ",", " / "));
    }

    #[test]
    fn no_table_of_tokens_makes_a_reader_panic(
        rows in prop::collection::vec(("(|1|2|sent|# 3|\")", "(|word|é|#|\",\"|\"{4}|a b)", "(|tag|O|B-X|B-X y|X-B)"), 0..12),
        delimiter in prop::sample::select(vec![",", ";", "\t", " "]),
    ) {
        let line = |(id, word, tag): &(String, String, String)| [&**id, word, tag].join(delimiter);
        let text = Vec::from_iter(rows.iter().map(line)).join("\n");
        if let Err(error) = read_as(text.as_bytes(), None) {
            prop_assert!(error.to_string().starts_with("data"), "{}", error);
        }
    }

    #[test]
    fn no_text_makes_a_reader_panic(text in "[a1B#@é:=.\\\\ \t\t\t\n\n\r-]{0,60}", format in 0..4_usize) {
        let format = [None, Some(CorpusFormat::Columns), Some(CorpusFormat::Conllu), Some(CorpusFormat::Crfsuite)][format];
        if let Err(error) = read_as(text.as_bytes(), format) {
            prop_assert!(error.to_string().starts_with("data"), "{}", error);
        }
    }
}

/// The format, and the sentences with `|` between cells, `,` between tokens and ` / ` between them.
fn read_as(text: &[u8], format: Option<CorpusFormat>) -> Result<(Format, String)> {
    let settings = Settings { format, ..Settings::default() };
    let mut reader = crate::testing::sentence_reader(Input::memory("data", text), &settings)?;
    let (layout, mut sentence, mut sentences) =
        (reader.layout.clone(), Sentence::default(), Vec::new());
    while reader.read_strictly(&mut sentence)? {
        let tokens = (0..sentence.len()).map(|token| {
            let columns = layout.inputs().into_iter().chain([layout.label]);
            let mut cells: Vec<_> =
                columns.map(|column| sentence.cell(token, column).to_owned()).collect();
            if layout.format == Format::Crfsuite {
                cells.extend(
                    sentence.attributes(token).map(|(name, value)| format!("{name}*{value}")),
                );
            }
            cells.join("|")
        });
        let weight =
            if sentence.weight == 1.0 { String::new() } else { format!("({})", sentence.weight) };
        sentences
            .extend((sentence.len() > 0).then(|| weight + &tokens.collect::<Vec<_>>().join(",")));
    }
    Ok((layout.format, sentences.join(" / ")))
}

#[test]
fn formats_are_told_by_their_content_and_read_right() {
    use Format::*;
    let conllu = "# text = del mar\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t3\tcase\t_\t_\n\
                  2\tel x\tel\tDET\t_\t_\t3\tdet\t_\t_\n2.1\tz\t_\t_\t_\t_\t_\t_\t_\t_\n";
    let cases = [
        ("a X\nb Y\n\n\n \t\nc X", Columns, "a|X,b|Y / c|X"),
        ("\u{feff}# O \r\n  a   B\r\n", Columns, "#|O,a|B"),
        ("a n\tX\nb v\tY\n", Columns, "a|n|X,b|v|Y"),
        ("New York\tLOC\nis\tO \n \tO\n", Columns, "New York|LOC,is|O, |O"),
        ("\u{a0} O\n\u{3000} O\n", Columns, "\u{a0}|O,\u{3000}|O"),
        ("-DOCSTART- -X- O O\na X\n-DOCSTART- O\n\nb Y\n", Columns, "a|X / b|Y"),
        ("cafe\u{301} N\n", Columns, "café|N"),
        (
            "kot\tsubst:sg\nma\tfin:sg\npsa\tsubst:sg\n",
            Columns,
            "kot|subst:sg,ma|fin:sg,psa|subst:sg",
        ),
        (conllu, Conllu, "de|ADP,el x|DET"),
        ("X\tw=a b\tv:-2.5\t\te:\nX\tw=b\n", Crfsuite, "X|w=a b*1|v*-2.5|e*1,X|w=b*1"),
        ("@weight:2.5\n\\:\ta\\:b:2\tc\\\\:3\td\\e\n", Crfsuite, "(2.5):|a:b*2|c\\*3|d\\e*1"),
        ("X\ta\nX\tb\tc\nY\td\te\tf\nY\tg\n", Crfsuite, "X|a*1,X|b*1|c*1,Y|d*1|e*1|f*1,Y|g*1"),
    ];
    for (text, format, expected) in cases {
        assert_eq!(
            read_as(text.as_bytes(), None).unwrap(),
            (format, expected.to_owned()),
            "{text:?}"
        );
    }
}

#[test]
fn bad_data_is_located() {
    let word = "1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n";
    let cases: [(Vec<u8>, &str); 14] = [
        ("a n X\nb n X\n\nc X\n".into(), "data:4: \"c X\" has 2 columns"),
        ("a X\nb n X\nc n X\n".into(), "data:1: \"a X\" has 2 columns"),
        ("a\tX\nNew York\tY\nb\tX\nc\tX\nLos Angeles\n".into(), "data:5: "),
        ("a\tX\nb\tY\nNew York\t\n".into(), "data:3: \"New York\\t\" has 1 column"),
        (format!("{word}\n{}", word.replace('X', "_")).into(), "data:3: this token has no label"),
        (b"\xc3\xa9 X\n\nb Y\ncaf\xe9 X\n".into(), "data:4: this line is not UTF-8"),
        ("\n \n".into(), "data: there are no tokens"),
        ("a\nb\n".into(), "data:1: the lines have one column"),
        ("a\0\0 X\0\n".into(), "data:1: this is not a text file"),
        ("X\tw=a\nX\tw:the\n".into(), "data:2: the value of \"w:the\""),
        ("X\tw=a\nX\tv:nan\n".into(), "data:2: the value of \"v:nan\""),
        ("X\tw=a\nX\tw=c\n:\tw=b\n".into(), "data:3: the label \":\" holds a colon"),
        (format!("{word}\n{word}2\tb\tX\n").into(), "data:4: \"2\\tb\\tX\" has 3 fields"),
        (format!("{word}{word}").into(), "data:2: the word IDs start again"),
    ];
    for (text, expected) in cases {
        let message = read_as(&text, None).unwrap_err().to_string();
        assert!(message.starts_with(expected) && message.contains("\nhelp: "), "{message}");
    }
}

#[test]
fn the_shuffle_gives_every_record_once_within_its_budget() {
    let shuffled = |seed: u64| {
        let (mut buffer, mut records, mut out) =
            (ShuffleBuffer::with_budget(seed, 500), 0..1000, Vec::new());
        loop {
            while let Some(record) = (!buffer.is_full()).then(|| records.next()).flatten() {
                buffer.push(record, 10);
            }
            assert!(buffer.len() <= 50);
            let Some(record) = buffer.pop() else { return out };
            out.push(record);
        }
    };
    let mut out = shuffled(1);
    assert!(out == shuffled(1) && out != shuffled(2) && !out.is_sorted());
    out.sort_unstable();
    assert!(out.into_iter().eq(0..1000));
}
