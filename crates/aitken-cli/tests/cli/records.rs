//! Every record is learned or reported, and `predict` gives each one answer.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::cnn::drawing;
use crate::stream::data::Form;
use crate::support::Folder;

/// The records learned from, and those reported as left out.
fn counts(summary: &Value) -> [usize; 2] {
    ["examples", "skipped"].map(|key| summary[key].as_u64().unwrap() as usize)
}

/// A table whose row `n` has the note that `note` gives, in the column `column` of three.
fn notes(
    rows: usize,
    delimiter: &str,
    column: usize,
    note: impl Fn(usize) -> Option<&'static str>,
) -> String {
    let line = |mut cells: Vec<String>, note: &str| {
        cells.insert(column, note.to_owned());
        cells.join(delimiter) + "\n"
    };
    let row = |n: usize| {
        line(vec![(n % 7).to_string(), ["a", "b"][n % 2].into()], note(n).unwrap_or("plain words"))
    };
    line(vec!["size".into(), "label".into()], "note") + &String::from_iter((0..rows).map(row))
}

#[test]
fn stray_quotes_in_a_tsv_file_are_text() {
    let folder = Folder::new();
    for (rows, opens, closes) in
        [(1000, 100, 700), (1000, 500, 501), (1000, 999, 0), (150_000, 90_000, 140_000)]
    {
        for column in 0..3 {
            let note =
                |n| (n == opens).then_some("\"so it").or((n == closes).then_some("pipe 5\""));
            folder.write("data", notes(rows, "\t", column, note));
            let summary = folder.json("train linear data -o m --text note --optimizer psa");
            assert_eq!(counts(&summary), [rows, 0], "{rows} {opens} {column}");
            assert_eq!(folder.ok("predict m data").lines().count(), rows);
        }
    }
    let note = |n: usize| {
        ["\"so", "\"Hi\" she said", "5\"", "x", "\""].get(n % 11).copied().filter(|_| n > 300)
    };
    for column in 0..3 {
        folder.write("data", notes(200_000, "\t", column, note));
        assert_eq!(
            counts(&folder.json("train linear data -o m --text note --optimizer psa")),
            [200_000, 0]
        );
    }
}

#[test]
fn quoted_cells_still_hold_line_ends_and_give_no_warning() {
    let folder = Folder::new();
    for (delimiter, cell) in
        [("\t", "\"one\ntwo\tthree\n\nfour\""), (",", "\"Well, no,\nwell, yes, and\nso\"")]
    {
        for column in 0..3 {
            folder.write(
                "data",
                notes(1000, delimiter, column, |n| (n % 300 == 299).then_some(cell)),
            );
            let outcome = folder.run("train linear data -o m --text note -q --json");
            assert_eq!(outcome.err, "");
            assert_eq!(counts(&serde_json::from_str(&outcome.out).unwrap()), [1000, 0]);
        }
    }
}

#[test]
fn a_quoted_cell_of_a_csv_file_that_takes_in_rows_is_reported() {
    let folder = Folder::new();
    let note = |n| (n == 100).then_some("\"so it").or((n == 700).then_some("pipe 5\""));
    folder.write("data", notes(1000, ",", 1, note));
    for command in ["train linear data -o m -q", "predict m data", "eval m data"] {
        let said = folder.run(command).err;
        assert!(said.contains("data:102: a quoted cell runs on over 600 more lines"), "{said}");
    }
    // A quote that is never closed spoils its own row alone.
    let note = |n| (n == 100).then_some("\"so it").or((n == 700).then_some("\"quoted\""));
    folder.write("data", notes(1000, ",", 1, note));
    assert_eq!(counts(&folder.json("train linear data -o m --skip-bad-lines")), [999, 1]);
}

#[test]
fn predict_answers_empty_rows_and_rows_that_equal_the_header() {
    let folder = Folder::new();
    folder.write("numbers", "a,b,label\n".to_owned() + &"1,2,low\n9,8,high\n,,none\n".repeat(200));
    folder.write("texts", "text,label\n".to_owned() + &"good,up\ntext,same\n,none\n".repeat(200));
    folder.ok("train linear numbers -o numbers.model");
    folder.ok("train linear texts -o texts.model --text text");
    for (model, new, answers) in [
        ("numbers", "a,b\n1,2\n,\n\nNA,NA\n9,8\n", "low none none high"),
        ("numbers", "a\tb\n1\t2\n\t\n9\t8\n", "low none high"),
        ("numbers", "a,b\n1,2\na,b\n9,8\n", "low none high"),
        ("texts", "text\ngood\n\"\"\ntext\n\ngood\n", "up none same none up"),
    ] {
        let found = folder.pipe(&format!("predict {model}.model -"), new).out;
        assert_eq!(Vec::from_iter(found.lines()).join(" "), answers, "{new:?}");
    }
}

#[test]
fn a_tagger_of_characters_labels_the_spaces_too() {
    let folder = Folder::new();
    let tagged = "A\tB-PER\nl\tI-PER\n \tO\ni\tO\ns\tO\n \tO\n\n \tO\no\tO\n\n";
    folder.write("data", tagged.repeat(100));
    folder.ok("train crf data -o m");
    let bare =
        String::from_iter(tagged.lines().map(|line| line.get(..1).unwrap_or("").to_owned() + "\n"));
    assert_eq!(folder.pipe("predict m -", &bare).out, tagged);
    // In data with labels, and for a model with no such token, a line of spaces ends a sentence.
    let spaced = folder.pipe("predict m - --json", tagged.replace("\n\n", "\n \n")).out;
    assert_eq!(spaced.lines().count(), 2);
    folder.ok("train crf train -o words");
    assert_eq!(folder.pipe("predict words - --json", "a\n \nb\n").out.lines().count(), 2);
}

#[test]
fn a_last_line_that_is_cut_short_adds_no_label() {
    let folder = Folder::new();
    for copies in [50, 200_000] {
        let table = "x,label\n".to_owned() + &"1,left\n2,right\n".repeat(copies) + "1,le";
        let tagged = "a left\nb right\n\n".repeat(copies) + "b right\na le";
        for (kind, data, good) in [("linear", table, 2 * copies), ("crf", tagged, copies)] {
            folder.write("data", &data);
            for input in ["-", "data"] {
                let outcome = folder.pipe(&format!("train {kind} {input} -o m --json -q"), &data);
                let place = format!(":{}: the last line has no line end", data.lines().count());
                assert!(outcome.err.contains(&place), "{kind} {input}: {}", outcome.err);
                assert_eq!(counts(&serde_json::from_str(&outcome.out).unwrap()), [good, 1]);
                assert_eq!(folder.json("inspect m")["labels"].as_array().unwrap().len(), 2);
            }
        }
    }
    // Other cuts cannot be told from a whole line. They are learned, with a warning on a pipe.
    folder.write("data", "1 1:0.25\n2 1:0.75\n1 1:0.2");
    assert!(folder.pipe("train linear - -o m -q", folder.bytes("data")).err.contains("cut short"));
    assert_eq!(folder.run("train linear data -o m -q").err, "");
}

#[test]
fn pictures_are_found_by_their_content_and_other_files_are_counted() {
    let folder = Folder::new();
    for (class, name) in [("dark", "0.png"), ("grey", "0.jfif"), ("grey", "1"), ("light", "a.dat")]
    {
        std::fs::create_dir_all(folder.path(&format!("photos/{class}"))).unwrap();
        let picture = image::GrayImage::from_pixel(12, 12, image::Luma([class.as_bytes()[0]]));
        let format =
            if class == "grey" { image::ImageFormat::Jpeg } else { image::ImageFormat::Png };
        picture.save_with_format(folder.path(&format!("photos/{class}/{name}")), format).unwrap();
    }
    folder.write("photos/dark/notes.txt", "taken at night");
    folder.write("photos/Thumbs.db", "");
    for command in ["train cnn photos -o m --net small", "predict m photos", "eval m photos"] {
        let outcome = folder.run(command);
        assert_eq!(outcome.err.matches("photos: left out 2 files").count(), 1, "{}", outcome.err);
    }
    assert_eq!(folder.json("inspect m")["labels"].as_array().unwrap().len(), 3);
    assert_eq!(folder.ok("predict m photos").lines().count(), 4);
}

/// How the records of a format can be written. In each, `N` stands for the record's number.
struct Format {
    train: &'static str,
    header: &'static str,
    good: &'static [&'static str],
    /// Training leaves these out, and `predict` answers them.
    blank: &'static [&'static str],
    bad: &'static [&'static str],
    /// These are no records.
    filler: &'static [&'static str],
}

const FORMATS: [Format; 7] = [
    Format {
        train: "linear --format csv --text note",
        header: "size,note,label\n",
        good: &[
            "N,word,a\n",
            ",,b\n",
            "N,\"two\nlines, \"\"x\"\"\",b\n",
            "NA,5\",a\n",
            "N,note,a\n",
        ],
        blank: &[",,\n", "\"\",\"\",\"\"\n", "size,note,label\n"],
        bad: &["N,a\n", "N,word,\n", "N,a,b,c\n"],
        filler: &["\n", "  \n"],
    },
    Format {
        train: "linear --format tsv --text note",
        header: "size\tnote\tlabel\n",
        good: &["N\tword\ta\n", "\t\tb\n", "N\t\"open\tb\n", "N\t5\"\ta\n", "N\t\"q\"\ta\n"],
        blank: &["\t\t\n", "size\tnote\tlabel\n"],
        bad: &["N\ta\n", "N\tword\t\n"],
        filler: &["\n"],
    },
    Format {
        train: "linear --format libsvm",
        header: "",
        good: &["1 N:1\n", "2\n", "2 3:0.5 # note\n"],
        blank: &[],
        bad: &["1 N:x\n", "1 2:1 2:1\n"],
        filler: &["\n", "# comment\n"],
    },
    Format {
        train: "linear --format vw",
        header: "",
        good: &["1 |a wN\n", "2 |\n", "1 2 'tag|b x:2\n"],
        blank: &[],
        bad: &["1 no bar\n", "x |a wN\n"],
        filler: &["\n", " \n"],
    },
    Format {
        train: "crf --format columns",
        header: "",
        good: &["wN A\n\n", "# B\n\" A\n\n", "wN A\nx B\n \n"],
        blank: &[],
        bad: &["wN A\nx y B\nz A\n\n"],
        filler: &["\n", "-DOCSTART- O\n\n"],
    },
    Format {
        train: "crf --format crfsuite",
        header: "",
        good: &["A\tw=N\n\n", "B\nA\tw=x\tv:2\n\n", "@weight:2\nB\tw=y\n\n"],
        blank: &[],
        bad: &["A\tv:x\n\n"],
        filler: &["\n"],
    },
    Format {
        train: "crf --format conllu",
        header: "",
        good: &[
            "1\twN\t_\tA\t_\t_\t_\t_\t_\t_\n\n",
            "# id\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\t#\t_\tB\t_\t_\t_\t_\t_\t_\n\n",
        ],
        blank: &[],
        bad: &["1\twN\tA\n\n"],
        filler: &["\n", "# newdoc\n\n"],
    },
];

proptest! {
    #![proptest_config(Config {
        cases: 16,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn each_record_of_text_is_learned_or_reported_and_gets_one_answer(
        picks in prop::collection::vec((0..8_usize, 0..60_usize), 1..300),
        ending in prop::sample::select(vec!["\n", "\r\n"]),
        flags in prop::sample::select(vec!["", "--shuffle off", "--passes 2", "--threads 1"]),
        input in prop::sample::select(vec!["data", "-"]),
    ) {
        let folder = Folder::new();
        for format in &FORMATS {
            // Good records come first, so that the columns are the same in every case.
            let start = format.header.to_owned() + &format.good[0].replace('N', "1").repeat(400);
            let (mut all, mut answerable, mut found) = (start.clone(), start, [400, 0, 0, 0]);
            for (number, &(sort, choice)) in picks.iter().enumerate() {
                let sort = sort.saturating_sub(4);
                let forms = [format.good, format.blank, format.bad, format.filler][sort];
                let Some(form) = forms.get(choice % forms.len().max(1)) else { continue };
                let record = form.replace('\n', ending).replacen("N", &(number + 1).to_string(), usize::from(!form.starts_with("NA")));
                all += &record;
                answerable += if sort == 2 { "" } else { &record };
                found[sort] += 1;
            }
            let [good, blank, bad, _] = found;
            let run = |command: String, data: &str| {
                folder.write("data", data);
                let outcome = folder.pipe(&command, data);
                assert_eq!(outcome.code, Some(0), "{command}: {}", outcome.err);
                outcome.out
            };
            let train = format!("train {} {input} -o m --skip-bad-lines --json {flags}", format.train);
            let summary = serde_json::from_str(&run(train, &all)).unwrap();
            prop_assert_eq!(counts(&summary), [good, blank + bad], "{}", format.train);
            let answers = run(format!("predict m {input} --json"), &answerable);
            prop_assert_eq!(answers.lines().count(), good + blank, "{}", format.train);
        }
    }

    #[test]
    fn each_row_of_an_array_is_learned_or_reported_and_gets_one_answer(
        are_bad in prop::collection::vec(prop::bool::weighted(0.1), 1..600),
        kind in prop::sample::select(vec!["linear", "cnn --net small"]),
    ) {
        let (folder, rows) = (Folder::new(), are_bad.len() + 1);
        let values = drawing::pixels(0..rows).into_iter().enumerate().map(|(at, pixel)| {
            if at % 144 == 7 && are_bad.get(at / 144) == Some(&true) { f32::NAN } else { pixel.into() }
        });
        let bytes = Vec::from_iter(values.flat_map(f32::to_le_bytes));
        folder.write("data", drawing::npy("<f4", &format!("{rows}, 12, 12"), &bytes));
        Form::Images.write(&folder, "clean", 0..rows);
        let summary = folder.json(&format!("train {kind} data --labels clean.y -o m --skip-bad-lines"));
        let bad = are_bad.iter().filter(|&&is_bad| is_bad).count();
        prop_assert_eq!(counts(&summary), [rows - bad, bad]);
        prop_assert_eq!(folder.ok("predict m clean").lines().count(), rows);
    }
}

#[test]
fn a_quote_that_may_be_read_two_ways_gets_a_warning_and_a_plain_cell_none() {
    let folder = Folder::new();
    let rows = |row: &str| row.repeat(150);
    for (text, warning) in [
        (
            format!("label,text\n{}a, \"open\n{}b, 5\"\n", rows("a, x\n"), rows("b, y\n")),
            "look like rows",
        ),
        (
            format!("label\ttext\n{}a\t\"Order:\nitem\tqty\"\n", rows("a\tx\nb\ty\n")),
            "read as plain text",
        ),
        (format!("text,label\n{}\"Dear Sir\nbye\",a\n", rows("x,a\ny,b\n")), ""),
    ] {
        folder.write("table", text);
        let printed = folder.run("train linear table -o m --text text --quiet").err;
        assert!(
            printed.contains(warning) && printed.contains("quote") != warning.is_empty(),
            "{printed}"
        );
    }
    folder.write("texts", "text\nx\n\"open\ny\n5\"\nx\n");
    assert!(folder.run("predict m texts").err.contains("look like rows"));
}
