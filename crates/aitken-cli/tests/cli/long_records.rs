//! Very long lines and cells, quotes that stay open, and runs that lack memory.

use crate::support::{Folder, lines};

#[test]
fn long_quoted_cells_whose_lines_look_like_rows_are_shuffled_whole() {
    let folder = Folder::new();
    let long =
        |n: usize| format!("\"{}\"", format!("some words, {n} more, and an end\n").repeat(160));
    // In the second table, the long cells start far beyond the rows that show its dialect.
    for short_rows in [0, 30_000] {
        let cell = |n: usize| if n < short_rows { "a short note".into() } else { long(n) };
        let rows = lines(0..short_rows + 500, |n| format!("{},{},k{}", n % 7, cell(n), n % 2));
        folder.write("data", format!("a,note,y\n{rows}"));
        let summary = folder.json("train linear data -o m --ignore note");
        assert_eq!(
            (&summary["examples"], &summary["skipped"]),
            (&(short_rows + 500).into(), &0.into())
        );
    }
}

#[test]
fn quotes_that_spark_escapes_with_a_backslash_give_the_same_model_as_doubled_ones() {
    let folder = Folder::new();
    let items = [
        r#"pipe 3" wide, steel"#,
        r#"bolt 5""#,
        r#""a", or b"#,
        r"C:\dir\",
        "two\n\"lines\"",
        "nut",
    ];
    let table = |escape: fn(&str) -> String, plain_rows: usize, kinds: usize| {
        let item = |n: usize| if n < plain_rows { "nut" } else { items[n % kinds] };
        let row = |n| format!("{},\"{}\",k{}", n % 7, escape(item(n)), n % 2);
        "a,item,y\n".to_owned() + &lines(0..plain_rows + 500, row)
    };
    // In the second pair, the first escape comes after the rows that show the dialect.
    for (plain_rows, kinds) in [(0, 6), (25_000, 2)] {
        folder.write("doubled", table(|item| item.replace('"', "\"\""), plain_rows, kinds));
        folder.write(
            "spark",
            table(|item| item.replace('\\', r"\\").replace('"', r#"\""#), plain_rows, kinds),
        );
        for name in ["doubled", "spark"] {
            let summary =
                folder.json(&format!("train linear {name} -o {name}.model --categories item"));
            assert_eq!(summary["examples"], plain_rows + 500);
        }
        assert!(folder.bytes("doubled.model") == folder.bytes("spark.model"), "{plain_rows}");
    }
}

#[test]
fn a_quote_that_stays_open_for_70_megabytes_spoils_only_its_own_line() {
    let folder = Folder::new();
    let note = "x".repeat(1000);
    let row =
        |n: usize| format!("{},{}{note},k{}", n % 7, if n == 1500 { "\"" } else { "" }, n % 2);
    let text = "a,note,y\n".to_owned() + &lines(0..71_500, row);
    folder.write("data", &text);
    folder.fails("train linear data -o m --ignore note", 1, "data:1502: the quoted cell");
    let summary = folder.json("train linear data -o m --ignore note --skip-bad-lines");
    assert_eq!((&summary["examples"], &summary["skipped"]), (&71_499.into(), &1.into()));
    let piped = folder.pipe("predict m -", text);
    assert!(piped.err.contains("standard input:1502: the quoted cell"), "{}", piped.err);
    assert_eq!(piped.out.lines().count(), 1500);
}

#[test]
fn a_long_record_on_a_pipe_is_one_record() {
    let folder = Folder::new();
    for cell in ["word ".repeat(600_000), format!("\"{}\"", "a \"\"b\"\", c\n".repeat(200_000))] {
        let text = format!("a,note,y\n1,x,p\n2,{cell},q\n3,y,p\n");
        let trained = folder.pipe("train linear - -o m --ignore note --json", &text);
        assert!(trained.out.contains("\"examples\":3,"), "{}", trained.err);
        assert_eq!(folder.pipe("predict m -", &text).out.lines().count(), 3);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_system_refuses_is_an_error_that_names_the_bound() {
    let folder = Folder::new();
    let pairs = |n: usize| (0..10).map(|at| format!(" {}:1", 10 * n + at)).collect::<String>();
    folder.write("data", lines(0..12_000, |n| format!("c{}{}", n % 4000, pairs(n))));
    let script = "ulimit -v 600000; exec \"$0\" train linear data -o m --threads 1 --optimizer psa";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_aitken")]).current_dir(folder.path(""));
    let output = shell.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("--max-memory"), "{message}");
    assert!(!folder.path("m").exists());
}
