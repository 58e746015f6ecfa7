//! Template expansion by hashes, against expansion by plain string replacement.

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

#[test]
fn bad_templates_name_their_line() {
    let cases = [
        ("u00:%x[0,0]", "capital U"),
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
