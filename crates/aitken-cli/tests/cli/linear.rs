//! `aitken train linear`, and what is done with its models.

use std::io::{BufRead, BufReader, Write};

use crate::support::{Folder, noise, number};

/// Four features, and as the class the largest of the first `classes`.
fn rows(count: usize, classes: usize, seed: u64) -> Vec<(usize, [f64; 4])> {
    let mut noise = noise(seed);
    let row = |_| {
        let x = [(); 4].map(|()| (noise() * 1024.0).round() / 1024.0);
        ((0..classes).max_by(|&a, &b| x[a].total_cmp(&x[b])).unwrap(), x)
    };
    (0..count).map(row).collect()
}

fn text(rows: &[(usize, [f64; 4])], format: &str) -> String {
    let line = |(y, [a, b, c, d]): &(usize, [f64; 4])| match format {
        "libsvm" => format!("{y} 1:{a} 2:{b} 3:{c} 4:{d}\n"),
        "vw" => format!("{y} |x a:{a} b:{b} |z c:{c} d:{d}\n"),
        _ => format!("{a},{b},{c},{d},{y}\n"),
    };
    rows.iter().map(line).collect()
}

fn npy(rows: &[(usize, [f64; 4])]) -> Vec<u8> {
    let header =
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, 4), }}\n", rows.len());
    let values = rows.iter().flat_map(|row| row.1).flat_map(f64::to_le_bytes);
    [
        b"\x93NUMPY\x01\0",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &values.collect::<Vec<_>>(),
    ]
    .concat()
}

/// A folder with `train` and `test` in a format.
fn folder(classes: usize, format: &str) -> Folder {
    let folder = Folder::new();
    folder.write("train", text(&rows(4000, classes, 1), format));
    folder.write("test", text(&rows(1000, classes, 2), format));
    folder
}

fn accuracy(folder: &Folder, arguments: &str) -> f64 {
    number(&folder.json(&format!("train linear {arguments} -o m --test test"))["test"]["accuracy"])
}

#[test]
fn every_loss_and_optimiser_learns_two_classes_and_many() {
    for classes in [2, 4] {
        let folder = folder(classes, "csv");
        for options in [
            "",
            "--loss hinge",
            "--loss squared-hinge",
            "--loss logistic",
            "--optimizer sgd",
            "--preset paper",
            "--batch-size 8",
            "--intercept off",
            "--shuffle off",
            "--l1 1",
        ] {
            assert!(accuracy(&folder, &format!("train {options}")) > 0.94, "{classes} {options}");
        }
    }
}

#[test]
fn one_table_gives_the_same_answers_in_every_format() {
    let answers = |format| {
        let folder = folder(3, format);
        folder.ok("train linear train -o m --shuffle off");
        folder.ok("predict m test")
    };
    let expected = answers("csv");
    assert!(answers("libsvm") == expected && answers("vw") == expected);
    let (folder, train) = (Folder::new(), rows(4000, 3, 1));
    folder.write("x", npy(&train));
    folder.write("y", train.iter().map(|row| format!("{}\n", row.0)).collect::<String>());
    folder.write("new", npy(&rows(1000, 3, 2)));
    folder.ok("train linear x --labels y -o m --shuffle off");
    assert!(folder.ok("predict m new") == expected);
    assert!(number(&folder.json("eval m x --labels y")["accuracy"]) > 0.95);
    folder.fails("train linear x -o m", 2, "give them with --labels");
    let mut bad = train;
    bad[77].1[2] = f64::NAN;
    folder.write("x", npy(&bad));
    folder.fails("train linear x --labels y -o m", 1, "x: row 78: NaN in column 3");
}

#[test]
fn the_unit_and_offset_of_a_column_do_not_matter() {
    for format in ["csv", "libsvm", "vw"] {
        let score = |factor: f64, offset: f64| {
            let folder = Folder::new();
            for (name, seed) in [("train", 1), ("test", 2)] {
                let mut rows = rows(4000, 3, seed);
                rows.iter_mut().for_each(|row| row.1[1] = row.1[1] * factor + offset);
                folder.write(name, text(&rows, format));
            }
            accuracy(&folder, "train")
        };
        let plain = score(1.0, 0.0);
        for (factor, offset) in [(1e6, 0.0), (1e-6, 0.0), (1.0, 1e6), (1.0, -1e9)] {
            assert!((score(factor, offset) - plain).abs() < 0.002, "{format} {factor} {offset}");
        }
    }
}

#[test]
fn the_model_depends_on_neither_threads_nor_the_kind_of_input() {
    let folder = Folder::new();
    let mut noise = noise(3);
    let mut line = |_| {
        let pairs: String = (1..30)
            .map(|n| {
                format!(" {}:{:.3}", 999.0_f64.mul_add(n.into(), 499.0 * noise()) as u32, noise())
            })
            .collect();
        format!("{}{pairs}\n", (3.0 * noise()) as i32)
    };
    let data: String = (0..9000).map(&mut line).collect();
    folder.write("data", &data);
    let model = |arguments: &str| {
        let outcome = folder.pipe(&format!("train linear {arguments} -o m"), &data);
        assert_eq!(outcome.code, Some(0), "{}", outcome.err);
        folder.bytes("m")
    };
    assert!(model("data --threads 1") == model("data --threads 2"));
    assert!(
        model("data --passes 2 --l1 0.1 --threads 1")
            == model("data --passes 2 --l1 0.1 --threads 5")
    );
    assert!(model("data --shuffle off") == model("- --shuffle off"));
    assert!(model("data --seed 1") != model("data --seed 2"));
}

#[test]
fn a_sorted_file_is_mixed_and_a_sorted_live_pipe_gets_a_warning() {
    let folder = folder(4, "csv");
    // Over three times what the shuffle buffer holds.
    let mut all = rows(1_000_000, 4, 1);
    all.sort_by_key(|row| row.0);
    folder.write("sorted", text(&all, "csv"));
    let file = folder.run("train linear sorted -o m --test test --json -q");
    assert!(file.err.is_empty() && number(&folder.json("eval m test")["accuracy"]) > 0.985);
    assert!(
        folder
            .pipe("train linear - -o m --log log", folder.bytes("sorted"))
            .err
            .contains("give an uncompressed file")
    );
    assert!(folder.run("train linear sorted -o m --shuffle off").err.contains("sorted by label"));
}

#[test]
fn weights_of_rows_and_classes_move_the_probabilities() {
    let folder = Folder::new();
    let share = |rows: &str, options: &str| {
        folder.write("data", rows.repeat(3000));
        folder.ok(&format!("train linear data -o m --loss logistic {options}"));
        let record =
            folder.pipe("predict m - --json --probabilities", rows.lines().next().unwrap()).out;
        number(&serde_json::from_str::<serde_json::Value>(&record).unwrap()["probabilities"]["1"])
    };
    let uneven = "1 | a\n2 | a\n2 | a\n2 | a\n";
    let cases = [
        (uneven, "", 0.25),
        (uneven, "--class-weight balanced", 0.5),
        (uneven, "--class-weight 1.0=9", 0.75),
        ("1 400 | a\n2 100 | a\n", "", 0.8),
        ("a,0.004,1\na,0.001,2\na,0,3\n", "--weight 2", 0.8),
    ];
    for (rows, options, expected) in cases {
        assert!((share(rows, options) - expected).abs() < 0.04, "{rows} {options}");
    }
}

#[test]
fn later_tables_are_matched_by_name_or_by_place() {
    let folder = Folder::new();
    folder.write(
        "data",
        "id,kind,size,note\n".to_owned()
            + &"1,+1,9,Big one\n2,-1,1,small\n3,1.0,8,BIG\n".repeat(30),
    );
    folder.ok("train linear data -o m --label kind --ignore id --text note");
    for input in [
        "NOTE,size,extra\nbig,8,x\nsmall,2,x\n",
        "5,8,big\n6,2,small\n",
        "5;?;8;big\n6;?;2;small\n",
    ] {
        assert_eq!(folder.pipe("predict m -", input).out, "+1\n-1\n", "{input}");
    }
    folder.write("lacking", "id,kind,size\n1,1,9\n");
    folder.fails("predict m lacking", 1, "lacking:1: the header has no column \"note\"");
    folder.write("narrow", "1,9\n");
    folder.fails("eval m narrow", 1, "narrow:1: the data has 2 columns, but the model reads 4");
    let model = folder.json("inspect m --top 3");
    let names: Vec<_> = model["features"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| format!("{} {}", f["label"], f["name"]))
        .collect();
    assert!(
        names.contains(&r#""+1" "size""#.into()) && names.contains(&r#""-1" "note:small""#.into()),
        "{names:?}"
    );
}

#[test]
fn crosses_learn_what_single_features_cannot() {
    let folder = Folder::new();
    let xor = "1 'a|x p |y p\n-1 |x p |y q\n-1 |x q |y p\n1 |x q |y q\n".repeat(100);
    folder.write("train", &xor);
    folder.write("test", &xor);
    assert!(accuracy(&folder, "train") <= 0.75 && accuracy(&folder, "train --cross xy") == 1.0);
    assert_eq!(
        folder.pipe("predict m - --json", "'a|y p |x q").out,
        "{\"label\":\"-1\",\"tag\":\"a\"}\n"
    );
}

#[test]
fn fractions_as_labels_make_a_regressor() {
    let folder = Folder::new();
    let line = |(_, x): &(_, [f64; 4])| {
        format!("{},{},{}\n", x[0], 1e4 * x[1], 1e6 + 3.0 * x[0] - 2.0 * x[1])
    };
    folder.write("data", rows(3000, 2, 1).iter().map(line).collect::<String>());
    assert!(number(&folder.json("train linear data -o m --test data")["test"]["rmse"]) < 0.01);
    let value: f64 = folder.pipe("predict m -", "1,5000\n").out.trim().parse().unwrap();
    assert!((value - 1_000_002.0).abs() < 0.02);
    folder.fails("predict m data --probabilities", 2, "a regressor has no probabilities");
}

#[test]
fn resuming_adds_classes_and_keeps_the_old() {
    let folder = folder(4, "libsvm");
    let first: Vec<_> = rows(4000, 4, 3).into_iter().filter(|row| row.0 < 2).collect();
    folder.write("first", text(&first, "libsvm"));
    assert!(accuracy(&folder, "first") < 0.55);
    assert!(accuracy(&folder, "train --resume m") > 0.93);
    folder.fails("train linear train -o m --resume m --loss squared", 2, "--loss differs");
    folder.fails("train crf train -o n --resume m", 2, "this is a linear model");
}

#[test]
fn bad_rows_stop_the_run_or_are_skipped_and_bad_options_are_refused() {
    let folder = folder(2, "libsvm");
    folder.ok("train linear train -o m");
    let model = folder.bytes("m");
    folder.write("dirty", folder.text("train") + "1 1:nan\n0 2\n");
    folder.write("empty", "\n");
    folder.write("ids", (0..5000).map(|id| format!("{id} 1:1\n")).collect::<String>());
    let cases = [
        ("dirty", 1, "dirty:4001: "),
        ("train --test dirty", 1, "dirty:4001: "),
        ("train empty", 1, "empty: there are no rows"),
        ("ids", 1, "all 5000 labels differ"),
        ("ids --loss hinge", 1, "ids:4097: \"4096\" is class number 4097"),
        ("train --label 2", 2, "--label does not apply to LIBSVM rows"),
        ("train --class-weight 1", 2, "is not a class's weight"),
        ("train --labels train", 2, "goes only with an IDX or .npy array"),
    ];
    for (arguments, code, cause) in cases {
        folder.fails(&format!("train linear {arguments} -o m"), code, cause);
    }
    assert_eq!(folder.json("train linear dirty -o skipped --skip-bad-lines")["skipped"], 2);
    assert!(folder.bytes("m") == model && folder.bytes("skipped") == model);
    assert_eq!(folder.run("predict m dirty").out.lines().count(), 4000);
    folder.fails("predict m test --nbest 2", 2, "apply only to a CRF");
}

#[test]
fn a_row_on_a_pipe_is_answered_before_the_next_arrives() {
    for format in ["csv", "libsvm"] {
        let folder = folder(2, format);
        folder.ok("train linear train -o m");
        let mut child = folder.command("predict m -").spawn().unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (send, answers) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().try_for_each(|line| send.send(line.unwrap()))
        });
        for row in [(0, [1.0, 0.0, 0.0, 0.0]), (1, [0.0, 1.0, 0.0, 0.0])] {
            input.write_all(text(&[row], format).as_bytes()).unwrap();
            assert_eq!(
                answers.recv_timeout(std::time::Duration::from_secs(60)).unwrap(),
                row.0.to_string()
            );
        }
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn one_far_row_does_not_spoil_a_regressor() {
    let folder = Folder::new();
    let line =
        |x: &[f64; 4]| format!("{},{},{}\n", x[0], x[1], 3.0 * x[0] - 2.0 * x[1] + 0.1 * x[2]);
    let data: String = rows(5000, 2, 1).iter().map(|row| line(&row.1)).collect();
    folder.write("test", &data);
    folder.write("data", data + &line(&[1000.0, 0.0, 0.0, 0.0]));
    for options in ["", "--shuffle off", "--loss huber"] {
        let summary = folder.json(&format!("train linear data -o m --test test {options}"));
        assert!(number(&summary["test"]["rmse"]) < 0.07, "{options}: {summary}");
    }
}

#[test]
fn what_may_be_misread_gets_a_warning_or_an_error() {
    let folder = Folder::new();
    let table = |row: fn(usize) -> String| (0..300).map(row).collect::<String>();
    let cases = [
        (table(|n| format!("{n} {};{}\n", ["kg", "g", "g"][n % 3], n % 2)), "in several units"),
        (table(|n| format!("{n},{}\n", ["a", "b", "NA"][n % 3])), "\"NA\" is one of the classes"),
        (table(|n| format!("{n},{}\n", n % 10 * 1000)), "a regressor: --task regression"),
    ];
    for (data, warning) in cases {
        folder.write("data", format!("x{}y\n{data}", if data.contains(';') { ';' } else { ',' }));
        assert!(folder.run("train linear data -o m -q").err.contains(warning), "{warning}");
    }
    folder.write("data", "text\ty\n".to_owned() + &"good\tp\nbad\tq\n".repeat(30));
    folder.ok("train linear data -o m --text text");
    assert_eq!(folder.pipe("predict m -", "very, good\nvery, bad\n").out, "p\nq\n");
    folder.write("data", "T,t,y\n".to_owned() + &"1,0,p\n0,1,q\n".repeat(30));
    folder.ok("train linear data -o m");
    assert_eq!(folder.pipe("predict m -", "t,T\n0,1\n").out, "p\n");
    folder.write("other", "u,v\n0,1\n");
    folder.fails("predict m other", 1, "the header has other names");
    folder.write("data", "1 1:1\n-1 2:1\n");
    folder.ok("train linear data -o m");
    folder.fails("predict m other", 1, "other:1: ");
}

#[test]
fn true_and_false_in_a_table_are_one_and_zero() {
    let folder = Folder::new();
    let [words, digits] = [["False", "TRUE"], ["0", "1"]].map(|cells| {
        let row = |n: usize| format!("{},{},{}\n", cells[n % 2], n % 7, ["no", "yes"][n % 2]);
        folder.write("data", "flag,x,label\n".to_owned() + &(0..99).map(row).collect::<String>());
        folder.ok("train linear data -o m");
        folder.bytes("m")
    });
    assert!(words == digits);
}
