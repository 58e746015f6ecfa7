//! `predict --keep`.

use crate::support::{Folder, lines};

/// With a model `m` that predicts `=high` for a positive `x`, and else `-1`.
fn folder() -> Folder {
    let folder = Folder::new();
    let row =
        |at: usize| format!("{at},{}", if at.is_multiple_of(2) { "1.5,=high" } else { "-1.5,-1" });
    folder.write("train", "id,x,label\n".to_owned() + &lines(0..40, row));
    folder.ok("train linear train -o m --ignore id");
    folder
}

#[test]
fn cells_stay_as_they_are_unless_they_could_be_formulas() {
    let folder = folder();
    let cells = [
        ("007", "007"),
        ("12345678901234567890123", "12345678901234567890123"),
        ("", ""),
        (" padded ", "\" padded \""),
        ("\" say \"\"hi\"\", twice\n\"", "\" say \"\"hi\"\", twice\n\""),
        ("cafe\u{301}", "cafe\u{301}"),
        ("-1.50e-3", "-1.50e-3"),
        ("+44 20", "+44 20"),
        ("=1+1", "'=1+1"),
        ("-2+3", "'-2+3"),
        (" @SUM(A1)", "\" '@SUM(A1)\""),
    ];
    let (mut data, mut expected) = ("x,=new\n".to_owned(), "'=new,prediction\n".to_owned());
    for (cell, printed) in cells {
        data += &format!("2,{cell}\r\n");
        expected += &format!("{},'=high\n", printed.replace(" '", "' "));
    }
    folder.write("new", data);
    assert_eq!(folder.ok("predict m new --keep =new"), expected);
}

#[test]
fn json_lines_keep_their_digits_and_nested_keys() {
    let folder = folder();
    let first = r#"{"id": 12345678901234567890123, "x": -1.50, "user": {"name": "a,b"}}"#;
    folder.write("new", format!("{first}\n{}\nbroken\n", r#"{"x": -2, "id": null, "y": NaN}"#));
    assert_eq!(
        folder.ok("predict m new --keep id,x,user.name --skip-bad-lines"),
        "id,x,user.name,prediction\n12345678901234567890123,-1.50,\"a,b\",-1\n,-2,,-1\n,,,?\n"
    );
    folder.fails("predict m new --keep name", 2, "\"name\" is not a column");
}

#[test]
fn one_header_serves_all_files_and_bad_rows_keep_their_cells() {
    let folder = folder();
    folder.write("a", "id,x,prediction\n01,-2,old\n02,oops,old\n");
    folder.write("b", "prediction\tx\tid\nolder\t-2\t03\n");
    assert_eq!(
        folder.ok("predict m a b --keep 1,prediction --skip-bad-lines"),
        "id,prediction,prediction_\n01,old,-1\n02,old,?\n03,older,-1\n"
    );
    let text = folder.ok("predict m a --keep id --skip-bad-lines --top 1");
    assert!(
        text.starts_with("id,prediction,label_1,probability_1\n") && text.ends_with("02,?,,\n")
    );
    let text = folder.ok("predict m a --keep id --skip-bad-lines --json");
    assert!(text.starts_with(r#"{"label":"-1","kept":{"id":"01"}}"#));
    assert!(text.contains(r#"{"error":"#) && text.ends_with("\"kept\":{\"id\":\"02\"}}\n"));
    for empty in ["", "id,x\n"] {
        assert_eq!(folder.pipe("predict m - --keep id", empty).out, "id,prediction\n");
    }
}

#[test]
fn data_without_columns_is_refused() {
    let folder = Folder::new();
    folder.write("rows", "1 1:1\n0 2:1\n");
    folder.ok("train linear rows -o m");
    folder.fails("predict m rows --keep 1", 2, "only to tables");
    folder.write("words", "a X\nb Y\n");
    folder.ok("train crf words -o m");
    folder.fails("predict m words --keep 1", 2, "does not apply to a CRF");
}
