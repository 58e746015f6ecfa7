//! The readers of rows, on text as it is written and as it is miswritten.

use proptest::prelude::*;

use super::chunk::Chunk;
use super::reader::RowReader;
use crate::io::input::Input;
use crate::io::parcel::{Parcel, Reader};
use crate::model::error::Result;
use crate::model::kind::Kind;
use crate::model::records::numbers::{any_number, exact};
use crate::model::records::rows::DIRECT;
use crate::testing::{Random, options, seeded};

/// Each row as `label*weight'tag name>value ...`, by name. A dense value is absolute, and 0 is left out.
fn rows(reader: &mut RowReader) -> Result<Vec<String>> {
    let (schema, mut chunk, mut all) =
        (reader.reading.syntax.schema.clone(), Chunk::default(), Vec::new());
    while reader.read(&mut chunk)? {
        chunk.parse();
        chunk.check_read()?;
        for index in 0..chunk.rows.len() {
            chunk
                .examples()
                .error(index)
                .map_or(Ok(()), |error| Err(chunk.locate(error.clone(), index)))?;
            let row = chunk.rows.row(index);
            let name = |row: u32| match row.checked_sub(DIRECT) {
                Some(at) => String::from_utf8_lossy(chunk.rows.name(at as usize)).into_owned(),
                None => row.to_string(),
            };
            let sparse = row.sparse.iter().map(|f| (name(f.row), f.value));
            let dense =
                row.dense.iter().zip(&schema.origins).map(|(&x, o)| (f64::from(x) + o) as f32);
            let dense = dense.enumerate().map(|(at, x)| (schema.dense_name(at), x));
            let mut words: Vec<_> = sparse
                .chain(dense.filter(|pair| pair.1.abs() > 0.0))
                .map(|(name, value)| format!(" {name}>{value}"))
                .collect();
            words.sort();
            let weight = if row.weight == 1.0 { String::new() } else { format!("*{}", row.weight) };
            let tag = if row.tag.is_empty() { String::new() } else { format!("'{}", row.tag) };
            all.push(format!("{}{weight}{tag}{}", row.label, words.concat()));
        }
    }
    Ok(all)
}

fn open(inputs: &[Input], settings: &str) -> Result<RowReader> {
    let settings = options(settings).resolve(Kind::Linear, None)?;
    let schema = RowReader::sample(&inputs[..1], &settings, &mut Vec::new())?.schema;
    Ok(RowReader::new(inputs, &schema, true, settings.normalize, settings.shuffle_seed()))
}

fn read(text: impl Into<Vec<u8>>, settings: &str) -> Result<String> {
    Ok(rows(&mut open(&[Input::memory("data", text)], settings)?)?.join(" / "))
}

#[test]
fn formats_are_told_by_their_content_and_read_right() {
    let cases = [
        (
            "+1 0:1 7:-2.5e-1\n-1\n\n# note\n1 qid:3 9:4  2:.5 # x:y\n",
            "",
            "+1 0>1 7>-0.25 / -1 / 1 2>0.5 9>4",
        ),
        (
            "\u{feff}2\t5:1\t6:0\r\n3 cost:2 4294967296:12.125\r",
            "",
            "2 5>1 / 3*2 4294967296>12.125",
        ),
        (
            "1 3:1 4:0 5:2 \n1  5:1  2:1e-03\n1 4194304:2\n",
            "",
            "1 3>1 5>2 / 1 2>0.001 5>1 / 1 4194304>2",
        ),
        ("1 |m a a:-1 b |n:3 a b b\n", "", "1 m^b>1 n^a>3 n^b>6"),
        ("spam 1:1\nham 2:1\n", "", "spam 1>1 / ham 2>1"),
        (
            "1 2| a\n1 2 | a b:0 a\n-1 'id |n:2 x:1.5 c:red|m y",
            "",
            "1'2 a>1 / 1*2 a>2 / -1'id m^y>1 n^c:red>2 n^x>3",
        ),
        ("1 |a x y:2 |b z:3 |c w\n", "cross=ba", "1 a^x*b^z>3 a^x>1 a^y*b^z>6 a^y>2 b^z>3 c^w>1"),
        ("1 |a x y:2\n", "cross=::", "1 a^x*a^x>1 a^x*a^y>2 a^x>1 a^y*a^y>4 a^y>2"),
        ("1, a b, X\n2.5, c, Y\n", "", "X 1>1 2=a b>1 / Y 1>2.5 2=c>1"),
        ("n;Label;c\n1;x;\n;y;u\nNA;y;u\n", "", "x c=>1 n>1 / y c=u>1 n=>1 / y c=u>1 n=>1"),
        ("1\t\"a\tX\n2\tb\tY\n", "", "X 1>1 2=\"a>1 / Y 1>2 2=b>1"),
        (" 1  2 X\n 3 4  Y\n", "", "X 1>1 2>2 / Y 1>3 2>4"),
        ("t,y\n\"Hi, \"\"hi\"\"\nthere\",1\n", "text=t", "1 t:hi>2 t:there>1"),
        (",a,b,w,y\n0,5,6,2,p\n", "label=A weight=4 categories=b", "5*2 b=6>1 y=p>1"),
        ("9,8,7,6,x\n", "ignore=1,3-4", "x 2>8"),
        ("c,y\nu,p\nu,p\nv,q\nv,q\n", "", "p c=u>1 / p c=u>1 / q c=v>1 / q c=v>1"),
        ("u,p\nu,p\nv,q\n", "", "p 1=u>1 / p 1=u>1 / q 1=v>1"),
        ("2020-01-01 10:30,a|b,1\n", "categories=1", "1 1=2020-01-01 10:30>1 2=a|b>1"),
        (",0,1,label\n0,5,6,p\n", "", "p 0>5 1>6"),
        ("2020,2021,y\n5,6,1\n", "", "1 2020>5 2021>6"),
        ("a|b,3.0,x\n", "categories=2", "x 1=a|b>1 2=3>1"),
        ("1\t|f a\n", "", "1 f^a>1"),
        ("\"n\" \"y\"\n1 \"p q\"\n", "", "p q n>1"),
        ("5,5;3,5;p\n4,5;1,5;q\n", "", "p 1>5.5 2>3.5 / q 1>4.5 2>1.5"),
        ("a, kg;b, m;y\n5,5;3,5;p\n4,5;1,5;q\n", "", "p a, kg>5.5 b, m>3.5 / q a, kg>4.5 b, m>1.5"),
        ("Größe,y\np,1\n", "label=GRO\u{308}SSE", "p y>1"),
        ("5,a;b,p\n4,c;d,q\n", "", "p 1>5 2=a;b>1 / q 1>4 2=c;d>1"),
        ("1,cafe\u{301},x\n", "", "x 1>1 2=café>1"),
    ];
    for (text, settings, expected) in cases {
        assert_eq!(read(text, settings).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn bad_rows_are_located() {
    let numbers: String = (0..40).map(|n| format!("{n},a\n")).collect();
    let cases: [(Vec<u8>, &str, &str); 19] = [
        ("1 1:1\n\n1 1:nan\n".into(), "", "data:3: \"1:nan\" is not a finite number"),
        ("1 1:1\n1 1:1 2:-inf\n".into(), "", "data:2: \"2:-inf\" is not a finite"),
        ("1 1:1\n1 1:1\n1 1:1 2\n".into(), "", "data:3: \"2\" is not a pair"),
        ("1 1:1\n1 2:\n".into(), "", "data:2: \"2:\" is not a pair"),
        ("1 1:1\n1 1:1\n1 -2:1\n".into(), "", "data:3: \"-2:1\" is not a pair"),
        ("1 1:1\n1 3:1 2:1 3:2\n".into(), "", "data:2: the index 3 comes twice"),
        ("1 1:1\n1,2 1:1\n".into(), "", "data:2: \"1,2\" is more than one label"),
        ("1 1:1\n2:1 3:1\n".into(), "", "data:2: this row has no label"),
        ("1 1:1\n1 1:1\nx 1:1\n".into(), "", "data:3: the label \"x\" is not a number"),
        ("1 | a\n1-2 | b\n".into(), "", "data:2: the label \"1-2\" is not a number"),
        ("1 | a\n1 | b:NaN\n".into(), "", "data:2: \"b:NaN\" is not a finite"),
        ("1 | a\n1 -2 | b\n".into(), "", "data:2: \"-2\" is not a weight"),
        ("1 | a\n1| b\n".into(), "", "data:2: this row has no label: \"1\" is its tag"),
        ("a,b,y\n1,\"x\ny\",p\n2,q\n".into(), "", "data:4: this row has 2 cells"),
        ("a,y\n1,p\ninf,q\n".into(), "", "data:3: \"inf\" in column \"a\" is not a finite"),
        (format!("{numbers}4x,b\n").into(), "", "data:41: \"4x\" in column \"1\" is not a number"),
        ("1,2\n3,4\n5,many\n".into(), "loss=squared", "data:3: the label \"many\" is not a number"),
        (b"1,\xc3\xa9\n2,caf\xe9\n".into(), "", "data:2: this line is not UTF-8"),
        ("1,a,x\n2,b,x\n3,\"c,x\n".into(), "", "data:3: the quoted cell"),
    ];
    for (text, settings, expected) in cases {
        let message = read(text, settings).unwrap_err().to_string();
        assert!(message.starts_with(expected) && message.contains("\nhelp: "), "{message}");
    }
}

/// Text of several megabytes, and its rows, each with its own number.
fn large(format: &str, ending: &str) -> (String, Vec<String>) {
    let (mut random, mut text, mut expected) = (Random::new(8), String::new(), Vec::new());
    text += &if format == "csv" { format!("n,c,y{ending}") } else { String::new() };
    for n in 1..=40_000 {
        let padding = "x".repeat(random.below(120));
        let inner = ["", "\n1,a,b\n", ",", "\"", "\"\n\"", "\n"];
        let cell = format!("a{}{padding}{}z", random.pick(&inner), random.pick(&inner));
        let spaced = cell.split_whitespace().collect::<Vec<_>>().join(" ");
        let (line, row) = match format {
            "csv" => (
                format!("{n},\"{}\",p", cell.replace('"', "\"\"")),
                format!("p c={spaced}>1 n>{n}"),
            ),
            _ => (format!("1 {n}:2 # {padding}"), format!("1 {n}>2")),
        };
        text += &(line + ending);
        expected.push(row);
    }
    (text, expected)
}

#[test]
fn blocks_give_every_row_once_and_errors_their_true_line() {
    for (format, ending) in [("csv", "\n"), ("csv", "\r\n"), ("libsvm", "\n"), ("libsvm", "\r")] {
        let (text, mut expected) = large(format, ending);
        let roles = if format == "csv" { "numbers=n categories=c" } else { "" };
        let read = |text: &str, settings| {
            rows(&mut open(&[Input::memory("data", text)], &format!("{roles} {settings}"))?)
        };
        assert_eq!(read(&text, "shuffle=off").unwrap(), expected);
        let mut mixed = read(text.trim_end(), "").unwrap();
        assert_ne!(mixed, expected);
        mixed.sort();
        expected.sort();
        assert_eq!(mixed, expected);
        for n in if ending == "\n" { &[2, 40_000][..] } else { &[23_456] } {
            let (old, new) = if format == "csv" { (",\"a", "x,\"a") } else { (":2 ", ":x ") };
            let at = text.find(&format!("{n}{old}")).unwrap();
            let line = text[..at].replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
            let bad = text[..at].to_owned() + &text[at..].replacen(old, new, 1);
            let message = read(&bad, "").unwrap_err().to_string();
            assert!(message.starts_with(&format!("data:{line}: ")), "{line}: {message}");
        }
    }
}

#[test]
fn the_files_of_a_list_are_mixed_in_proportion() {
    let file =
        |label: &str, rows| Input::memory(label, format!("{label} 1:1 2:1 3:1 4:1\n").repeat(rows));
    let all = rows(&mut open(&[file("1", 300_000), file("2", 100_000)], "").unwrap()).unwrap();
    assert_eq!(all.len(), 400_000);
    for part in all.chunks(100_000) {
        let second = part.iter().filter(|row| row.starts_with('2')).count();
        assert!(second.abs_diff(25_000) < 8_000, "{second}");
    }
}

/// The texts differ only where the hash of the memo does not look, or beyond what it can hold, and
/// there are more than it has room for.
#[test]
fn categories_that_come_again_are_never_mistaken() {
    let mut random = Random::new(3);
    let mut category = || match random.below(3) {
        0 => format!("aaaaaaaa{}zzzzzzzz", random.below(9)),
        1 => format!("{}{}", "a".repeat(61 + random.below(5)), random.below(3)),
        _ => format!("c{}", random.below(5000)),
    };
    let pairs = Vec::from_iter((0..3000).map(|_| [category(), category()]));
    let each = |write: &dyn Fn(&str, &str) -> String| {
        Vec::from_iter(pairs.iter().map(|[a, b]| write(a, b)))
    };
    let table = "a,b,y\n".to_owned() + &each(&|a, b| format!("{a},\"{b}\",p\n")).concat();
    let expected = each(&|a, b| format!("p a={a}>1 b={b}>1")).join(" / ");
    assert!(read(table, "categories=a,b shuffle=off").unwrap() == expected);
    let lines = each(&|a, b| format!("1 |a {a} |b {b}\n")).concat();
    let expected = each(&|a, b| format!("1 a^{a}>1 b^{b}>1")).join(" / ");
    assert!(read(lines, "shuffle=off").unwrap() == expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn quick_numbers_equal_exact_ones(text in "-?[0-9]{0,10}\\.?[0-9]{0,18}[e.x-]?[0-9]?", after in "[0-9., ]{32}") {
        let quick = any_number(format!("{text}{after}").as_bytes(), text.len());
        let exact = exact(text.as_bytes());
        prop_assert_eq!(quick.is_some(), exact.is_some());
        prop_assert!(quick.zip(exact).is_none_or(|(a, b)| (a - b).abs() <= 1e-14 * b.abs()));
    }

    #[test]
    fn libsvm_rows_survive_any_spelling(
        pairs in prop::collection::btree_map(0..9_000_000_u32, "-?[0-9]{1,2}\\.[0-9]{0,19}1([eE]-0?3)?", 1..90),
        gap in "[ \t]{1,2}",
    ) {
        let line: String = pairs.iter().map(|(index, value)| format!("{gap}{index}:{value}")).collect();
        let word = |(index, value): (_, &String)| format!(" {index}>{}", value.parse::<f64>().unwrap() as f32);
        let mut words: Vec<_> = pairs.iter().map(word).collect();
        words.sort();
        prop_assert_eq!(read(format!("1{line}\n"), "format=libsvm").unwrap(), format!("1{}", words.concat()));
    }

    #[test]
    fn tables_are_read_as_they_were_written(
        cells in prop::collection::vec((1..100_000_u32, "x[a é,;\t\"\n]{0,6}z"), 1..20),
        (delimiter, mark) in prop::sample::select(vec![(",", "."), (";", ","), (";", "."), ("\t", ".")]),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
    ) {
        let (mut lines, mut expected) = (vec![["n", "c", "label"].join(delimiter)], Vec::new());
        for (number, text) in &cells {
            let quoted = format!("\"{}\"", text.replace('"', "\"\""));
            lines.push([&format!("{number}{mark}25"), &quoted, "p"].join(delimiter));
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            expected.push(format!("p c={text}>1 n>{}", *number as f32 + 0.25));
        }
        prop_assert_eq!(read(lines.join(ending), "categories=c").unwrap(), expected.join(" / "));
    }

    #[test]
    fn named_features_are_read_as_they_were_written(
        features in prop::collection::btree_map("[a-cé東_=]{1,5}", 1..99_u8, 1..12),
        gap in "[ \t]{1,2}",
        ending in prop::sample::select(vec!["", "\n", "\r\n", " \r"]),
    ) {
        let line: String = features.iter().map(|(name, value)| format!("{gap}{name}:{value}")).collect();
        let mut words: Vec<_> = features.iter().map(|(name, value)| format!(" n^{name}>{value}")).collect();
        words.sort();
        prop_assert_eq!(read(format!("1 |n{line}{ending}"), "").unwrap(), format!("1{}", words.concat()));
    }

    #[test]
    fn no_text_makes_a_reader_panic(
        text in "[a1105#é\\\\:|'\",,;.e \t\n\n\r\u{feff}-]{0,60}",
        settings in prop::sample::select(vec!["", "format=libsvm", "format=vw cross=::", "format=csv", "format=tsv text=1"]),
    ) {
        let inputs = [Input::memory("data", text.clone()), Input::memory("data", text.chars().rev().collect::<String>())];
        if let Err(error) = open(&inputs, settings).and_then(|mut reader| rows(&mut reader)) {
            prop_assert!(error.to_string().starts_with("data"), "{}", error);
        }
    }
}
