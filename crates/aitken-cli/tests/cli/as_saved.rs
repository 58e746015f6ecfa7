//! Files as people save them give the model and the answers of the clean file.

use crate::support::Folder;

const WORDS: &str = "Café B-LOC\nNord I-LOC\n# O\n\nœuvre O\n€ O\nZoë B-PER\n\n";
const ATTRIBUTES: &str = "A\tw=café\tb:2\nB\tw=thé\n\n";
const ROWS: &str = "crème 1:1 2:0.5\nbrûlée 2:1 3:2\n";
const NAMES: &str = "1 |a café:2 x\n-1 |a thé y\n";
const TABLE: &str =
    "prix,qualité,label\n1250.5,très,été\n2.25,,hiver\n,bon,été\n1000000,bon,hiver\n";

fn western(text: &str) -> Vec<u8> {
    let byte = |character| match character {
        'œ' => 0x9c,
        '€' => 0x80,
        latin => latin as u8,
    };
    text.chars().map(byte).collect()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Trains on the file, and returns what that model makes of the clean one, and the reverse.
#[track_caller]
fn answers(folder: &Folder, kind: &str, saved: impl AsRef<[u8]>, flags: &str) -> [String; 2] {
    folder.write("saved", saved);
    folder.ok(&format!("train {kind} saved -o own {flags}"));
    let of = |arguments: &str| folder.ok(&format!("predict {arguments} --json --probabilities"));
    [of("own clean"), of(&format!("m saved {flags}"))]
}

fn with_clean(kind: &str, clean: &str) -> (Folder, [String; 2]) {
    let folder = Folder::new();
    folder.write("clean", clean);
    folder.ok(&format!("train {kind} clean -o m"));
    let expected = answers(&folder, kind, clean, "");
    (folder, expected)
}

#[test]
fn every_reader_takes_any_encoding_and_line_end() {
    let rows = [ROWS, NAMES, TABLE].map(|clean| ("linear", clean));
    for (kind, clean) in [("crf", WORDS), ("crf", ATTRIBUTES)].into_iter().chain(rows) {
        let (folder, expected) = with_clean(kind, clean);
        let forms = [
            clean.replace('\n', "\r").into(),
            utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n")), u16::to_be_bytes),
            format!("\u{feff}\n\n{}", clean.trim_end()).into(),
            clean.replace('é', "e\u{301}").replace('\n', " \t\n").into(),
        ];
        for saved in forms {
            assert_eq!(answers(&folder, kind, &saved, ""), expected, "{saved:?}");
            assert!(folder.bytes("own") == folder.bytes("m"), "{saved:?}");
        }
        for (name, saved) in
            [("latin1", western(clean)), ("utf-16le", utf16(clean, u16::to_le_bytes))]
        {
            assert_eq!(answers(&folder, kind, &saved, &format!("--encoding {name}")), expected);
            assert!(folder.bytes("own") == folder.bytes("m"), "{name}");
            folder.fails(&format!("train {kind} saved -o other"), 1, "--encoding");
        }
    }
}

#[test]
fn another_encoding_is_refused_until_it_is_named() {
    let (folder, expected) = with_clean("crf", "слово N\nя P\n");
    let cyrillic = b"\xf1\xeb\xee\xe2\xee N\n\xff P\n";
    assert_eq!(answers(&folder, "crf", cyrillic, "--encoding cp1251"), expected);
    folder.fails("train crf saved -o own", 1, "--encoding");
    folder.fails("predict m saved --encoding klingon", 2, "shift_jis");
    // The second byte of the first word is a backslash.
    let (folder, expected) = with_clean("crf", "A\tw=表\tb:2\nB\tw=c\n");
    assert_eq!(answers(&folder, "crf", b"A\tw=\x95\\\tb:2\nB\tw=c\n", "--encoding sjis"), expected);
    folder.write("saved", b"A\tw=a\nB\tw=\x95\n");
    folder.fails("train crf saved -o own --encoding cp932", 1, "saved:2:");
}

#[test]
fn a_named_encoding_serves_a_template_that_is_not_unicode() {
    let folder = Folder::new();
    for template in [&b"U\x95\\:%x[0,0]\n"[..], "U表:%x[0,0]\n".as_bytes()] {
        folder.write("template", template);
        folder.write("saved", "a N\nb P\n");
        folder.ok("train crf saved -o m --template template --encoding sjis");
        assert_eq!(folder.ok("inspect m --template"), "U表:%x[0,0]\n");
    }
}

#[test]
fn a_long_first_line_is_a_token() {
    let folder = Folder::new();
    folder.write("saved", "x".repeat(300_000) + " N\nb P\n");
    assert_eq!(folder.json("train crf saved -o m")["tokens"], 2);
}

#[test]
fn no_encoding_is_guessed_and_a_late_accent_is_located() {
    let (folder, filler) = (Folder::new(), "plain words,no\n".repeat(200_000));
    let polish = b"\xa3odzi,tak\n";
    folder.write("saved", ["word,label\n".as_bytes(), filler.as_bytes(), polish].concat());
    folder.fails("train linear saved -o m", 1, "saved:200002: this line is not UTF-8");
    folder.ok("train linear saved -o m --encoding windows-1250");
    assert!(folder.ok("inspect m").contains("word=Łodzi"));
    // A byte-order mark wins over the flag.
    folder.write("saved", "\u{feff}word,label\nŁodzi,tak\nplain,no\n");
    folder.ok("train linear saved -o m --encoding windows-1250 --header on");
    assert!(folder.ok("inspect m").contains("word=Łodzi"));
}

#[test]
fn a_header_above_columns_is_no_token() {
    let clean = WORDS.repeat(5);
    let (folder, expected) = with_clean("crf", &clean);
    for header in ["Token Tag\n", "Wort Klasse\n", "word label\n\n"] {
        let saved = [header, WORDS, header, &WORDS.repeat(4)].concat();
        assert_eq!(answers(&folder, "crf", saved, ""), expected, "{header}");
    }
    folder.write("saved", "word gold\n".to_owned() + &"was V\n".repeat(100));
    assert_eq!(folder.json("train crf saved -o own")["tokens"], 100);
    folder.write("saved", "word POS\nwas V\n's POS\n");
    assert_eq!(folder.json("train crf saved -o own")["tokens"], 3);
}

#[test]
fn tables_are_read_as_spreadsheets_write_them() {
    let (folder, expected) = with_clean("linear", TABLE);
    for saved in [
        "prix;qualité;label\n1.250,5;très;été\n2,25;NA;hiver\nnull;bon;été\n1.000.000;bon;hiver\n",
        "prix\tqualité\tlabel\n1 250,5\ttrès\tété\t\n2,25\t?\thiver\n\tbon\tété\n1 000 000\tbon\thiver\n",
        &TABLE.replace("1250.5", "\"1,250.5\"").replace("1000000", "\"1,000,000\""),
        &format!("Prices,,\n,,\nAs of today\n{TABLE}"),
        &TABLE.replace("été\n", "\"été\"\t\n"),
        &TABLE.replace(',', "\t").replace("label", "label\t"),
        &format!("sep=,\n{}", TABLE.replace('\n', ",\n")),
    ] {
        assert_eq!(answers(&folder, "linear", saved, ""), expected, "{saved}");
    }
    // These rows change no model, though `predict` answers each of them.
    for row in [",,", "\"\",\"\",\"\"", "prix,qualité,label"] {
        folder.write("saved", TABLE.replace("2.25", &format!("{row}\n2.25")));
        let said = folder.run("train linear saved -o own").err;
        assert!(said.contains("as repeats of the header: 1."), "{said}");
        assert!(folder.bytes("own") == folder.bytes("m"), "{row}");
    }
}

#[test]
fn a_number_that_may_be_either_of_two_asks_for_its_mark() {
    let (folder, expected) = with_clean("linear", "x,y,label\n1250,1,a\n950,2,b\n");
    let saved = "x;y;label\n1.250;1;a\n950;2;b\n";
    assert_eq!(answers(&folder, "linear", saved, "--decimal comma"), expected);
    assert_ne!(answers(&folder, "linear", saved, "--decimal point"), expected);
    for command in ["train linear saved -o own", "predict m saved"] {
        folder.fails(command, 1, "saved:2: \"1.250\" may be 1.250 or 1250\nhelp: give --decimal");
    }
}

#[test]
fn a_model_remembers_its_decimal_mark() {
    let folder = Folder::new();
    let row = |x: u32| format!("{},5\t1\t{}\n", 20 * x, if x > 50 { "high" } else { "low" });
    folder.write("saved", "x\ty\tlabel\n".to_owned() + &String::from_iter((0..100).map(row)));
    folder.ok("train linear saved -o m");
    assert_eq!(folder.pipe("predict m -", "1.900\t1\n").out, "high\n");
    assert_eq!(folder.pipe("predict m -", "1.9\t1\n").out, "low\n");
}

#[test]
fn a_title_that_fills_its_row_is_no_header() {
    let clean = "colour,size,y\n".to_owned() + &"red,S,a\nblue,M,b\n".repeat(20);
    let (folder, expected) = with_clean("linear", &clean);
    assert_eq!(answers(&folder, "linear", format!("Sales, May, final\n{clean}"), ""), expected);
}

#[test]
fn a_doubtful_reading_gets_a_warning() {
    let folder = Folder::new();
    let rows = |row: fn(u32) -> String| String::from_iter((0..200).map(row));
    let gaps = rows(|n| if n % 8 == 0 { "low,0\n".into() } else { format!("{},1\n", n % 40) });
    for (kind, saved, warning) in [
        ("linear", "x,y\n".to_owned() + &gaps, "cells such as \"low\""),
        ("linear", "2021,2022,lost\n".to_owned() + &rows(|n| format!("{n},7,no\n")), "--header on"),
        ("linear", "a,b\nx,y\n".to_owned() + &rows(|n| format!("{n},no\n")), "as a title"),
        ("crf", rows(|n| format!("w{n} O\r\r\n")), "one token each"),
    ] {
        folder.write("saved", saved);
        let said = folder.run(&format!("train {kind} saved -o m")).err;
        assert!(said.contains(warning), "{said}");
    }
}

#[test]
fn a_label_stays_on_its_line_and_off_the_terminal() {
    let folder = Folder::new();
    folder.write("data", "x,label\n".to_owned() + &"1,\"a\x1b[31m\nb\"\n2,école\n".repeat(50));
    folder.ok("train linear data -o m");
    assert!(folder.ok("predict m data").starts_with("a\\u{1b}[31m\\nb\nécole\n"));
}
