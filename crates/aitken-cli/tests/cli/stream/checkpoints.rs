//! A run that is cut and resumed equals one that is not.

use std::process::Command;
use std::time::Duration;

use super::data::{Form, draw, model_of};
use crate::support::{Folder, assert_alike, number};

fn cut_and_resume(form: Form, flags: &str, cuts: &[usize], total: usize) {
    let folder = Folder::new();
    let train = |data: &str, more: &str| {
        folder.json(&format!("train {} {data} {more}", form.kind()))["examples"].as_u64().unwrap()
    };
    train(&form.write(&folder, "all", 0..total), &format!("-o whole --shuffle off {flags}"));
    for &cut in cuts {
        let [a, b] =
            [("a", 0..cut), ("b", cut..total)].map(|part| form.write(&folder, part.0, part.1));
        folder.remove("m");
        // A long run saves three times on its way.
        let every = (cut * 3 / 10).max(700);
        let first = train(&a, &format!("-o m --shuffle off --checkpoint-every {every} {flags}"));
        train(&a, &format!("-o plain --shuffle off {flags}"));
        assert!(model_of(&folder.bytes("m")) == folder.bytes("plain"), "{form:?} {flags} {cut}");
        let second = train(&b, "-o m --resume m --checkpoint-every 1h");
        assert_eq!([first, second], [cut as u64, (total - cut) as u64]);
        assert!(model_of(&folder.bytes("m")) == folder.bytes("whole"), "{form:?} {flags} {cut}");
        train(&format!("{a} {b}"), &format!("-o both --shuffle off {flags}"));
        assert!(folder.bytes("both") == folder.bytes("whole"), "{form:?} {flags} {cut}");
    }
}

#[test]
fn training_on_a_and_resuming_on_b_equals_training_on_both() {
    for form in [Form::Sentences, Form::Sparse, Form::Table, Form::Amounts] {
        cut_and_resume(form, "", &[1, 17, 1001], 3000);
        cut_and_resume(form, "", &[20_001], 21_000);
    }
    cut_and_resume(Form::Array, "", &[1, 17, 1001], 1200);
    cut_and_resume(Form::Images, "--net small", &[1, 17, 551], 620);
}

#[test]
fn a_checkpoint_holds_the_state_of_every_optimiser() {
    for flags in [
        "--optimizer sgd --l1 1 --l2 1",
        "--optimizer adagrad --drift",
        "--optimizer smd",
        "--preset paper",
    ] {
        let flags = format!("{flags} --batch-size 7");
        cut_and_resume(Form::Sentences, &flags, &[5003], 5500);
        cut_and_resume(Form::Sparse, &flags, &[15_003], 16_000);
    }
    cut_and_resume(Form::Table, "--optimizer 2sgd --batch-size 3", &[20_000], 21_000);
    cut_and_resume(Form::Table, "--drift --l1 1 --class-weight balanced", &[20_000], 21_000);
    cut_and_resume(Form::Sparse, "--optimizer newton --max-memory 24M", &[40_001], 60_000);
    for flags in ["--optimizer tonga", "--optimizer psa", "--augment flip,shift"] {
        cut_and_resume(Form::Images, &format!("--net small {flags}"), &[117], 300);
    }
    cut_and_resume(Form::Sentences, "--max-memory 16M --l1 0.1 --batch-size 3", &[3501], 5000);
    cut_and_resume(Form::Sparse, "--max-memory 24M --batch-size 3", &[15_001], 22_000);
}

#[test]
fn one_example_at_a_time_gives_the_same_model() {
    let folder = Folder::new();
    for n in 0..20 {
        let resume = if n == 0 { "--shuffle off --ignore size" } else { "--resume m" };
        let flags = format!("train linear - -o m --checkpoint-every 1 {resume}");
        assert_eq!(folder.pipe(&flags, Form::Table.text(n..n + 1)).code, Some(0));
    }
    folder.pipe("train linear - -o whole --shuffle off --ignore size", Form::Table.text(0..20));
    assert!(model_of(&folder.bytes("m")) == folder.bytes("whole"));
}

/// Kills a run soon after its first checkpoint, and returns the examples that the last one has.
/// A run that reaches its `total` first is started again, and killed sooner.
fn kill_midway(folder: &Folder, command: &str, total: usize, delay: usize) -> u64 {
    for delay in [delay, delay / 4, 0, 0, 0] {
        folder.remove("m");
        let mut child = folder.command(command).spawn().unwrap();
        while !folder.path("m").exists() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(delay as u64));
        child.kill().unwrap();
        let was_killed = !child.wait().unwrap().success();
        let learned = folder.json("inspect m")["examples"].as_u64().unwrap();
        if was_killed && learned < total as u64 {
            return learned;
        }
    }
    panic!("{command} always ended before it was killed");
}

#[test]
fn predictions_have_one_answer_for_each_example_after_a_kill() {
    for (form, count, flags) in [
        (Form::Table, 300_000, ""),
        (Form::Amounts, 200_000, ""),
        (Form::Sentences, 15_000, ""),
        (Form::Images, 1500, "--net small"),
    ] {
        let folder = Folder::new();
        let train =
            format!("train {} {} {flags}", form.kind(), form.write(&folder, "data", 0..count));
        folder.ok(&format!("{train} -o whole --predictions expected"));
        let command = format!("{train} -o m --predictions p --checkpoint-every {}", count / 5 + 1);
        kill_midway(&folder, &command, count, 20);
        // Whatever the kill has left after the checkpoint's lines, there is now some.
        folder.write("p", folder.text("p") + "unfinished");
        folder.ok(&format!("{command} --resume m"));
        assert!(folder.bytes("p") == folder.bytes("expected"), "{form:?}");
    }
}

#[test]
fn a_killed_run_goes_on_where_its_checkpoint_stopped() {
    let cases = [
        // Fewer sentences would be small data, which gets further passes.
        (Form::Sentences, 16_000, ""),
        (Form::Sparse, 70_000, "--max-memory 32M"),
        (Form::Images, 900, "--net small --passes 1"),
    ];
    for (form, count, flags) in cases {
        let folder = Folder::new();
        let data = [("a", 0..count), ("b", count..2 * count)]
            .map(|part| form.write(&folder, part.0, part.1));
        for shuffle in ["auto", "off"] {
            let plain =
                format!("train {} {} --shuffle {shuffle} {flags}", form.kind(), data.join(" "));
            folder.ok(&format!("{plain} -o whole"));
            let command = format!("{plain} -o m --checkpoint-every {}", count / 3);
            let learned =
                kill_midway(&folder, &command, 2 * count, draw(count, shuffle.len(), 100));
            let rest = folder.json(&format!("{command} --resume m --threads 1"))["examples"]
                .as_u64()
                .unwrap();
            assert_eq!(learned + rest, 2 * count as u64);
            assert!(model_of(&folder.bytes("m")) == folder.bytes("whole"), "{form:?} {shuffle}");
            let again = folder.run(&format!("{command} --resume m"));
            assert!(again.err.contains("already learned"), "{}", again.err);
            assert!(model_of(&folder.bytes("m")) == folder.bytes("whole"), "{form:?} {shuffle}");
        }
        let names =
            std::fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.filter(|name| name.as_encoded_bytes()[0] == b'.').count(), 0);
    }
}

#[test]
fn a_resumed_run_notices_other_files_and_other_options() {
    let (folder, text) = (Folder::new(), Form::Sparse.text(0..200_000));
    folder.write("data", &text);
    kill_midway(&folder, "train linear data -o m --shuffle off --checkpoint-every 100", 200_000, 0);
    let checkpoint = folder.bytes("m");
    folder.fails("train linear data -o m --resume m --eta0 1", 2, "--eta0 differs");
    folder.fails("train linear data data -o m --resume m", 1, "list of files has changed");
    for changed in [text.replace(" 5199990:", " 5199999:"), text.clone() + "1 1:1\n"] {
        folder.write("data", changed);
        folder.fails("train linear data -o m --resume m", 1, "data: this file has changed");
    }
    assert!(folder.bytes("m") == checkpoint);
    folder.write("moved", &text);
    folder.ok("train linear moved -o m --resume m");
    assert_eq!(folder.json("inspect m")["examples"], 200_000);
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let folder = Folder::new();
    folder.ok("train crf train -o m --checkpoint-every 1h");
    let mut bytes = folder.bytes("m");
    folder.write("short", &bytes[..bytes.len() - 1]);
    folder.fails("predict short test", 1, "damaged");
    let at = bytes.len() - 100;
    bytes[at] ^= 1;
    folder.write("m", bytes);
    folder.fails("train crf test -o new --resume m", 1, "m: the model is damaged");
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_last_good_checkpoint() {
    let folder = Folder::new();
    Form::Sparse.write(&folder, "data", 0..40_000);
    let script = "trap '' XFSZ; ulimit -f 4000; exec \"$0\" train linear data -o m --shuffle off --checkpoint-every 2000";
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_aitken")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("free space"), "{message}");
    assert!((2000..40_000).contains(&folder.json("inspect m")["examples"].as_u64().unwrap()));
    folder.ok("train linear data -o m --resume m");
    folder.ok("train linear data -o whole --shuffle off");
    assert!(folder.bytes("m") == folder.bytes("whole"));
}

#[test]
fn what_cannot_go_with_a_stream_is_refused() {
    let folder = Folder::new();
    for (flags, cause) in [
        ("--checkpoint-every 1M", "30s, 5m or 1h"),
        ("--checkpoint-every 0", "30s, 5m or 1h"),
        ("--checkpoint-every 5 --passes 2", "needs one pass"),
        ("--max-memory 1G --optimizer lbfgs", "needs one pass"),
        ("--max-memory 256", "16M or more"),
        ("--drift --preset paper", "cannot go with"),
        ("--predictions p --shuffle auto", "order of the data"),
        ("--predictions train", "would overwrite"),
        ("--predictions p --log p", "would overwrite"),
    ] {
        folder.fails(&format!("train crf train -o m {flags}"), 2, cause);
    }
}

/// Each fixture has had 40 examples, and its `.out` is what its model predicts. The weights
/// after further examples are not pinned, since the step rule may improve.
/// Never write these fixtures again; add new ones with each version of the state.
#[test]
fn stored_checkpoints_predict_as_they_did_and_go_on_from_all_that_they_read() {
    for (name, form) in [
        ("c1-crf", Form::Sentences),
        ("c1-linear", Form::Table),
        ("c1-shuffled", Form::Sparse),
        ("c1-head", Form::Table),
        ("c1-cnn", Form::Images),
    ] {
        let (folder, kind) = (Folder::new(), form.kind());
        for part in ["model", "out"] {
            folder.copy(&format!("tests/fixtures/{name}.{part}"), part);
        }
        form.write(&folder, "new", 90..94);
        assert_alike(&folder.ok("predict model new --probabilities"), &folder.text("out"), name);

        // These two hold no waiting examples, so their states alone must give the same model.
        if matches!(name, "c1-crf" | "c1-linear") {
            let bad = if form == Form::Table { "size,colour,label\n1,red,\n" } else { "a b\nc\n" };
            folder.write("none", bad);
            folder.ok(&format!("train {kind} none -o same --resume model --skip-bad-lines"));
            assert_alike(&folder.ok("predict same new --probabilities"), &folder.text("out"), name);
        }

        let more = form.write(&folder, "more", 40..80);
        assert_eq!(folder.run(&format!("train {kind} {more} -o m --resume model -q")).err, "");
        assert_eq!(folder.json("inspect m")["examples"], 80, "{name}");
        let old = form.write(&folder, "old", 0..40);
        let accuracy =
            |model: &str| number(&folder.json(&format!("eval {model} {old}"))["accuracy"]);
        assert!(accuracy("m") >= accuracy("model") - 0.1, "{name}");
    }
}

#[test]
fn a_file_that_any_earlier_run_has_learned_gets_a_warning() {
    let folder = Folder::new();
    for (name, first) in [("a", 0), ("b", 100), ("c", 200)] {
        Form::Sparse.write(&folder, name, first..first + 100);
    }
    folder.ok("train linear a -o m --checkpoint-every 1h");
    assert_eq!(folder.run("train linear b -o m --resume m --checkpoint-every 1h -q").err, "");
    for arguments in ["c a", "c b", "b --l2 1"] {
        let warnings = folder.run(&format!("train linear {arguments} -o new --resume m")).err;
        assert!(warnings.contains("will learn again"), "{arguments}: {warnings}");
    }
}
