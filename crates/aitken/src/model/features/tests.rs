//! Template expansion by hashes, against expansion by plain string replacement.

use super::dialect::Dialect;
use super::expand::{Attributes, Expander};
use super::functions::{Function, Word};
use super::template::Template;
use crate::io::input::Input;
use crate::model::key::Key;
use crate::model::options::Format;
use crate::model::records::layout::{Layout, Separator};
use crate::model::records::sentence::Sentence;
use crate::testing::Random;

/// Every name that a line gives at a token.
fn naive(line: &str, rows: &[[&str; 2]], token: usize) -> Vec<String> {
    let Some((head, rest)) = line.split_once('%') else { return vec![line.to_owned()] };
    let (name, rest) = rest.split_once('[').unwrap();
    let (arguments, tail) = rest.split_once(']').unwrap();
    let numbers: Vec<isize> = arguments.split(',').map(|n| n.parse().unwrap()).collect();
    let function = Function::named(name, numbers.get(2).map(|&n| n as usize)).unwrap();
    let (at, tokens) = (token as isize + numbers[0], rows.len() as isize);
    let mut values = Vec::new();
    if (0..tokens).contains(&at) {
        let mut word = Word::default();
        word.set(rows[at as usize][numbers[1] as usize]);
        word.apply(function, |value| values.push(value.to_owned()));
    } else if !function.is_plural() {
        values.push(if at < 0 { format!("_B{at}") } else { format!("_B+{}", at - tokens + 1) });
    }
    let tails = naive(tail, rows, token);
    values
        .iter()
        .flat_map(|value| tails.iter().map(move |tail| format!("{head}{value}{tail}")))
        .collect()
}

#[test]
fn hashes_and_names_equal_a_naive_expansion() {
    let nodes = [
        "U",
        "U00:%x[-8,0]",
        "U00:%x[3,1]",
        "U01:%x[-1,0]/%x[0,1]/%x[2,0] end",
        "Ua:%lower[1,0]%shape[0,1]%suffix[-2,0,2]",
        "Ug:%case[0,1]|%ngrams[1,0,3]|%x[-1,0]",
        "Uh:%ngrams[0,1,2]",
    ];
    let edges = ["B01:%x[0,0]", "B02:%norm[-1,1]/%x[1,0]"];
    let template =
        Template::parse("t", &[&nodes[..], &edges, &["B", "# note"]].concat().join("\n")).unwrap();
    assert_eq!(template.fixed_edges().collect::<Vec<_>>(), ["B"]);
    let (mut expander, mut found) = (Expander::new(&template), Attributes::default());
    let mut random = Random::new(2);
    let words = ["a", "The", "IL-2", "#", "a/b", "Ñandú", "東京", "_B-1"];
    for _ in 0..200 {
        let rows: Vec<_> =
            (0..=random.below(6)).map(|_| [(); 2].map(|()| random.pick(&words))).collect();
        let text: String = rows.iter().map(|[a, b]| format!("{a} {b} O\n")).collect();
        let mut sentence = Sentence::default();
        let mut reader =
            crate::testing::sentence_reader(Input::memory("d", text), &Default::default()).unwrap();
        assert!(reader.read_strictly(&mut sentence).unwrap());
        expander.expand(&sentence, &mut found);
        for token in 0..rows.len() {
            let expected: Vec<_> =
                nodes.iter().flat_map(|line| naive(line, &rows, token)).collect();
            let hashes = &found.hashes[found.starts[token]..found.starts[token + 1]];
            assert_eq!(hashes.len(), expected.len());
            for (index, (name, &hash)) in expected.iter().zip(hashes).enumerate() {
                let mut written = Vec::new();
                expander.write_name(&sentence, token, index, &mut written);
                assert_eq!(
                    (written.as_slice(), hash),
                    (name.as_bytes(), Key::of(name.as_bytes()).hash)
                );
            }
            for (index, line) in edges.iter().enumerate() {
                let (name, mut written) = (naive(line, &rows, token).remove(0), Vec::new());
                expander.write_edge(&sentence, token, index, &mut written);
                assert_eq!(written, name.as_bytes());
                assert_eq!(found.edges[index * rows.len() + token], Key::of(&written).hash);
            }
        }
    }
}

/// The expected names follow Wapiti's manual, and are written out for the tokens `É12` and `Ab`.
#[test]
fn wapitis_patterns_give_wapitis_names() {
    let cases: [(&str, [&[u8]; 2]); 10] = [
        ("U:%X[ 0,0] # note", ["u:É12".as_bytes(), b"u:ab"]),
        ("u%x[-5,0]/%x[5,0]", [b"u_x-#/_x+4", b"u_x-4/_x+#"]),
        ("u%x[-010,0]%x[+1,1]", [b"u_x-#V", b"u_x-#_x+1"]),
        ("u%x[@2,1]%x[@-2,1].", [b"uVN.", b"uVN."]),
        ("u%x[@0,0]%x[@3,0]%x[@-4,0]", [b"u_x-1_x+1_x-2", b"u_x-1_x+1_x-2"]),
        (r#"u%t[0,0,"^\u"]"#, [b"ufalse", b"utrue"]),
        (r#"u%t[-1,0,"^_x"]%m[1,0,".?.?$"]"#, [b"utrueAb", b"ufalse+1"]),
        (r#"u%M[0,0,"^.?"]"#, [b"u\xc3", b"ua"]),
        (r#"u%m[0,0,"\d\d*"]|%t[0,0,"%]\""]"#, [b"u1|false", b"u|false"]),
        ("*:%X[@1,1]%x[0,1]", [b"*:nN", b"*:nV"]),
    ];
    let data = Input::memory("d", "É12 N O\nAb V O\n");
    let (mut sentence, mut found) = (Sentence::default(), Attributes::default());
    let mut reader = crate::testing::sentence_reader(data, &Default::default()).unwrap();
    assert!(reader.read_strictly(&mut sentence).unwrap());
    for (line, names) in cases {
        let mut expander = Expander::new(&Template::parse("t", line).unwrap());
        expander.expand(&sentence, &mut found);
        let hashes = names.map(|name| Key::of(name).hash);
        assert_eq!(found.hashes, hashes, "{line}");
        assert_eq!(found.edges, if line.starts_with('*') { &hashes[..] } else { &[] }, "{line}");
        for (token, name) in names.into_iter().enumerate() {
            let mut written = Vec::new();
            expander.write_name(&sentence, token, 0, &mut written);
            assert_eq!(written, name, "{line}");
        }
    }
}

#[test]
fn a_template_is_wapitis_only_if_it_cannot_be_read_otherwise() {
    let cases = [
        ("U0:%x[0,0] # note\nB", Dialect::Crfpp),
        ("# u:%t[0,0,\"a\"]\nU[@1]:%x[0,0]", Dialect::Crfpp),
        ("U0:%x[0,0] # 100%\nB", Dialect::Wapiti),
        ("U0:%x[0,0]\nb", Dialect::Wapiti),
        ("U0:%X[0,0]\r\nB\r\n", Dialect::Wapiti),
    ];
    for (text, dialect) in cases {
        assert_eq!(Template::parse("t", text).unwrap().dialect, dialect, "{text}");
    }
}

#[test]
fn bad_templates_name_their_line() {
    let cases = [
        ("x00:%x[0,0]", "capital U"),
        ("u00:%lower[0,0]", "is not a macro"),
        ("u00:%t[0,0]", "is not a macro"),
        ("u00:%x[0,0,\"a\"]", "is not a macro"),
        ("u00:%t[0,0,\"#\"]", "even between quotes"),
        ("u00:%m[0,0,\"a\\\"]", "is not a macro"),
        ("u00:%m[0,0,\"a**\"]", "nothing to repeat"),
        ("U00:%x[@-65,0]", "out of range"),
        ("*00:%X[0,2]", "is the label"),
        ("U00:%lower[0,0]\n*", "line 4 makes this a pattern file of Wapiti"),
        ("U00:%x[0]", "is not a macro"),
        ("U00:%x[0,-1]", "is not a macro"),
        ("U00:%y[0,0]", "is not a macro"),
        ("U00:%x[0,0", "is not a macro"),
        ("U00:100%", "is not a macro"),
        ("U00:%prefix[0,0]", "is not a macro"),
        ("U00:%prefix[0,0,0]", "is not a macro"),
        ("U00:%x[65,0]", "out of range"),
        ("B00:%ngrams[0,0,2]", "only in a U line"),
        ("U00:%ngrams[0,0,2]%ngrams[1,0,2]", "only once"),
        ("U00:%x[0,2]", "is the label"),
        ("U00:%x[0,3]", "no column 3"),
    ];
    for (line, cause) in cases {
        let parsed = Template::parse("t", &format!("# note\n\n{line}\n"));
        let layout = Layout::new(Format::Columns, 3, 2, Separator::Either);
        let message = parsed.and_then(|template| template.check(&layout)).unwrap_err().to_string();
        assert!(message.starts_with("t:3: ") && message.contains(cause), "{line}: {message}");
    }
}
