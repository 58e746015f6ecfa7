//! Vowpal Wabbit text and LIBSVM rows as other tools write them, and tables that look like them.

use crate::support::{Draws, Folder, lines, number};

fn trained(text: &str) -> (Folder, serde_json::Value) {
    let folder = Folder::new();
    folder.write("data", text);
    let summary = folder.json("train linear data -o m --test data");
    (folder, summary)
}

fn sign(n: usize) -> &'static str {
    ["1", "-1"][n % 2]
}

#[test]
fn values_without_names_are_features_by_their_places() {
    let rows = |names: [&str; 3]| {
        let mut draws = Draws(1);
        lines(0..300, |_| {
            let [a, b, c] = [(); 3].map(|()| draws.normal());
            let [x, y, z] = names;
            format!("{} |f {x}:{a:.2} word {y}:{b:.2} |g {z}:{c:.2}", sign(usize::from(a < b)))
        })
    };
    // Vowpal Wabbit gives them the hashes of these names.
    let ((nameless, summary), (named, _)) =
        (trained(&rows([""; 3])), trained(&rows(["0", "1", "0"])));
    assert!(number(&summary["test"]["accuracy"]) > 0.97);
    assert!(nameless.bytes("m") == named.bytes("m"));
}

#[test]
fn labels_may_be_words_stand_alone_or_be_left_out() {
    let (folder, _) = trained(&"cat | purr\ndog 2 'rex| bark\n".repeat(20));
    assert_eq!(folder.pipe("predict m -", "| bark\n| purr\n").out, "dog\ncat\n");

    let (folder, summary) =
        trained(&"1 | a\n-1 | b\n1\n-1 2 'id\n| a\n'id| b\nid7|f c\n".repeat(10));
    for counts in [&summary, &summary["test"]] {
        assert_eq!((&counts["examples"], &counts["skipped"]), (&40.into(), &30.into()));
    }
    assert_eq!(folder.ok("predict m data").lines().count(), 70);
    folder.write("unlabelled", "| a\n| b\n");
    folder.fails("eval m unlabelled", 1, "no row has a label");
    folder.write("table", "a,b,y\n1,2,1\n");
    folder.fails("predict m table", 1, "has no bar");
}

#[test]
fn a_format_is_detected_whatever_its_tags_comments_and_cells_hold() {
    let word = |n: usize| ["good", "bad"][n % 2];
    type Row<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, &str, Row); 9] = [
        ("Vowpal", "", &|n| format!("{} 'u{},i{}| {} w", sign(n), n % 3, n % 5, word(n))),
        ("Vowpal", "", &|n| format!("{} 1 u{};i|f {}", sign(n), n % 3, word(n))),
        ("LIBSVM", "", &|n| format!("{} {}:1 5:0.5 #d{n}|x", sign(n), n % 2 + 1)),
        ("LIBSVM", "", &|n| format!("{} sid:1 {}:1 # a | b", sign(n), n % 2 + 1)),
        ("with a header", "a|b|y\n", &|n| format!("{}|{}|c{}", n % 2, n % 3, n % 2)),
        ("with a header", "a | b | y\n", &|n| format!("{} | {} | c{}", n % 2, n % 3, n % 2)),
        ("without a header", "", &|n| format!("{}|so {}, I say|c{}", n % 3, word(n), n % 2)),
        ("with a header", "genres,y\n", &|n| format!("{}|drama,c{}", word(n), n % 2)),
        ("with a header", "page,y\n", &|n| format!("{} | shop,c{}", word(n), n % 2)),
    ];
    for (format, header, row) in cases {
        let (_, summary) = trained(&(header.to_owned() + &lines(0..60, row)));
        assert!(summary["input"].as_str().unwrap().contains(format), "{}: {summary}", row(0));
        assert_eq!((&summary["examples"], &summary["test"]["accuracy"]), (&60.into(), &1.0.into()));
    }
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    let folder = Folder::new();
    for (row, cause) in [
        ("1 |f x:0,5", r#"data:1: "x:0,5" has a comma in its number"#),
        ("1 1:0,5 2:1,5", r#"data:1: "1:0,5" has a comma in its number"#),
        ("1 1,5 |f x:1", r#""1,5" is not a weight"#),
        ("1 |f x:\u{2212}2", "a typographic minus"),
        ("\u{2212}1 |f x", "is not a number"),
        ("\"1 |f x\"", "is not a number"),
        ("1 |f x:2 y:3;;", "after its number"),
        ("1\t2\t|f\tx:3", "tabs separate the words"),
        ("0,5 |f x", "is not one class or one number"),
        ("1,3 |f x", "is not one class or one number"),
        ("1:0.5 2:1.5 |f x", "is not one class or one number"),
        ("1:2:0.4 |f x", "is not one class or one number"),
        ("1|f a b", "put a space between a label and the bar"),
        ("1 age:31 height:1.8", "their features have names"),
        ("1 0:3:1 1:7:0.5", "LIBFFM"),
    ] {
        folder.write("data", format!("{row}\n").repeat(30));
        folder.fails("train linear data -o m", 1, cause);
    }
}

/// LIBLINEAR's decision value is that of the first label, and it always lists 1 before −1.
#[test]
fn an_export_to_liblinear_scores_the_label_1_above_zero() {
    for rows in ["+1 1:1\n-1 2:1\n", "-1 2:1\n+1 1:1\n"] {
        let folder = Folder::new();
        folder.write("data", rows.repeat(10));
        folder.ok("train linear data -o m --shuffle off");
        folder.ok("export m -o exported --to liblinear");
        let text = folder.text("exported");
        let (header, weights) = text.split_once("\nw\n").unwrap();
        let weights: Vec<f64> =
            weights.split_whitespace().map(|own| own.parse().unwrap()).collect();
        assert!(
            header.contains("\nlabel 1 -1\n") && weights[0] > 0.0 && weights[1] < 0.0,
            "{text}"
        );
        assert_eq!(folder.json("eval exported data")["accuracy"], 1.0);
    }
}
