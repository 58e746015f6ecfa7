//! No output destroys an input, a file of another kind, or its own last good content.

use std::collections::BTreeSet;

use crate::stream::data::Form;
use crate::support::Folder;

/// Each flag that names an output, in a command that reads `IN` and writes `OUT`.
const WRITERS: [(&str, &str); 14] = [
    ("--output", "train linear IN -o OUT"),
    ("--output", "train linear IN -o OUT --checkpoint-every 1h --resume OUT"),
    ("--output", "train crf IN -o OUT"),
    ("--output", "train cnn IN --labels images.y --net small -o OUT"),
    ("--output", "merge IN -o OUT"),
    ("--output", "export IN --to compact -o OUT"),
    ("--output", "export IN --to liblinear -o OUT"),
    ("--report", "train linear IN -o new --report OUT"),
    ("--log", "train linear IN -o new --log OUT"),
    ("--log", "train linear IN -o new --log OUT --resume model"),
    ("--predictions", "train linear IN -o new --predictions OUT"),
    ("--predictions", "train linear IN -o new --predictions OUT --resume model"),
    ("--predictions", "train crf IN -o new --predictions OUT"),
    ("--predictions", "train cnn IN --labels images.y --net small -o new --predictions OUT"),
];

/// The flags that name a file to read.
const READERS: [&str; 6] =
    ["--test", "--resume", "--labels", "--test-labels", "--template", "--base"];

fn with_inputs() -> Folder {
    let folder = Folder::new();
    folder.write("rows", "1 1:1\n2 2:1\n".repeat(50));
    Form::Images.write(&folder, "images", 0..20);
    folder.ok("train linear rows -o model");
    folder
}

fn input_of(command: &str) -> &'static str {
    match command.split(' ').nth(1) {
        Some("linear") => "rows",
        Some("crf") => "train",
        Some("cnn") => "images",
        _ => "model",
    }
}

fn names(folder: &Folder) -> BTreeSet<String> {
    let entries = std::fs::read_dir(folder.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn every_flag_that_names_a_file_is_listed_here() {
    let folder = Folder::new();
    let mut found = BTreeSet::new();
    for command in
        ["train crf", "train linear", "train cnn", "predict", "eval", "inspect", "export", "merge"]
    {
        let help = folder.ok(&format!("{command} --help"));
        for pair in help.split_whitespace().collect::<Vec<_>>().windows(2) {
            if pair[0].starts_with("--")
                && ["<FILE", "<MODEL"].iter().any(|v| pair[1].starts_with(v))
            {
                found.insert(pair[0].to_owned());
            }
        }
    }
    let listed = WRITERS.iter().map(|writer| writer.0).chain(READERS).map(str::to_owned);
    assert_eq!(found, listed.collect());
}

#[test]
fn no_output_replaces_an_input_or_other_data() {
    let others = [
        "size,label\n1,a\n2,b\n",
        "1 1:1\n2 2:1\n",
        "in O\nParis B-LOC\n\n",
        "cat\ndog\n",
        "12.5\n7.25\n3.0\n",
        "{\"event\":\"click\",\"seconds\":3}\n",
        "<!DOCTYPE html>\n<p>Mine</p>\n",
        "no line end",
    ];
    for (_, command) in WRITERS.iter().filter(|writer| !writer.1.ends_with("--resume OUT")) {
        let (folder, input) = (with_inputs(), input_of(command));
        let before = folder.bytes(input);
        std::fs::hard_link(folder.path(input), folder.path("hard")).unwrap();
        let mut aliases = vec![input.to_owned(), format!("./{input}"), "hard".into()];
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(input, folder.path("soft")).unwrap();
            aliases.push("soft".into());
        }
        let command = command.replace("IN", input);
        for alias in aliases {
            folder.fails(&command.replace("OUT", &alias), 2, "would overwrite this input");
            assert!(folder.bytes(input) == before && folder.bytes(&alias) == before, "{command}");
        }
        for other in others {
            folder.write("other", other);
            folder.fails(&command.replace("OUT", "other"), 2, "so it is not replaced");
            assert_eq!(folder.text("other"), other, "{command}");
        }
        assert!(!folder.path("new").exists(), "{command}");
    }
}

#[test]
fn an_output_survives_a_run_that_fails_and_is_replaced_by_one_that_does_not() {
    for (_, command) in WRITERS {
        let (folder, input) = (with_inputs(), input_of(command));
        let with = |input: &str| command.replace("IN", input).replace("OUT", "out");
        folder.ok(&with(input).replace("--resume out", ""));
        // The fault comes after many good examples, and so after many lines of output.
        folder.write("late", [folder.bytes(input).repeat(200), b"a b c d\n".into()].concat());
        let (old, files) = (folder.bytes("out"), names(&folder));
        for (bad, cause) in [("mistyped", "cannot open it"), ("late", "late")] {
            folder.fails(&with(bad), 1, cause);
            let is_added_to = command.contains("--log OUT --resume");
            let now = folder.bytes("out");
            assert!(now == old || (is_added_to && now.starts_with(&old)), "{command} {bad}");
            assert_eq!(names(&folder), files, "{command}");
        }
        folder.ok(&with(input));
        let lines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
        if command.contains("--predictions") {
            let runs = if command.contains("--resume") { 2 } else { 1 };
            assert_eq!(lines(&folder.bytes("out")), runs * lines(&old), "{command}");
        }
    }
}

#[test]
fn a_regressors_predictions_are_replaced_by_the_next_run() {
    let folder = Folder::new();
    for count in [300, 200] {
        Form::Amounts.write(&folder, "data", 0..count);
        folder.ok("train linear data -o m --predictions p");
        assert_eq!(folder.text("p").lines().count(), count);
    }
}

#[test]
fn an_export_does_not_replace_a_model_that_can_be_trained() {
    let folder = with_inputs();
    folder.ok("train linear rows -o second");
    folder.fails("export --to liblinear -o model second", 2, "so it is not replaced");
    folder.ok("export second --to liblinear -o theirs");
    folder.ok("train linear rows -o theirs");
    assert!(folder.bytes("theirs") == folder.bytes("model"));
}

#[test]
fn a_checkpoint_is_replaced_only_by_a_run_that_goes_on_from_it() {
    let folder = with_inputs();
    folder.ok("train linear rows -o live --checkpoint-every 10");
    let checkpoint = folder.bytes("live");
    for command in [
        "train linear rows -o live --checkpoint-every 10",
        "train linear rows -o live",
        "train linear rows -o live --resume model",
        "merge model -o live",
        "export model -o live --to compact",
    ] {
        folder.fails(command, 2, "--resume live");
        assert!(folder.bytes("live") == checkpoint, "{command}");
    }
    folder.write("more", "1 1:1\n");
    folder.ok("train linear more -o live --resume ./live");
    assert_eq!(folder.json("inspect live")["examples"], 101);
}

#[test]
fn answers_are_not_added_to_their_own_data() {
    let folder = with_inputs();
    for command in ["predict model rows", "train linear rows -o new --predictions -"] {
        let data = std::fs::File::options().append(true).open(folder.path("rows")).unwrap();
        let output = folder.command(command).stdout(data).output().unwrap();
        assert_eq!((output.status.code(), folder.text("rows").lines().count()), (Some(2), 100));
    }
}

#[cfg(unix)]
#[test]
fn a_save_writes_through_links_and_keeps_the_owner_and_the_permissions() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    let folder = Folder::new();
    std::fs::create_dir(folder.path("models")).unwrap();
    symlink("first", folder.path("models/latest")).unwrap();
    symlink("models/latest", folder.path("link")).unwrap();
    folder.ok("train crf test -o link");
    let target = folder.path("models/first");
    std::fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    // Only root can give the file away. For other users, the owner is theirs before and after.
    let _ = chown(&target, Some(1234), Some(5678));
    let describe = || target.metadata().map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let before = describe();
    folder.ok("train crf train -o link");
    assert!(folder.path("link").is_symlink() && folder.path("models/latest").is_symlink());
    assert!(folder.bytes("models/first") == folder.model("train"));
    assert_eq!(describe(), before);
    symlink("circle", folder.path("circle")).unwrap();
    folder.fails("train crf train -o circle", 1, "leads in a circle");
}

#[test]
fn a_run_that_stops_on_a_bad_line_says_what_was_saved() {
    let folder = Folder::new();
    folder.write("data", Form::Sparse.text(0..30_500) + "1 x\n");
    folder.fails("train linear data -o m -q", 1, "No model was saved.");
    folder.fails(
        "train linear data -o m -q --shuffle off --checkpoint-every 10000",
        1,
        "saved as m, and has learned from 30,000 rows",
    );
    assert_eq!(folder.json("inspect m")["examples"], 30_000);
    folder.fails(
        "train linear data -o m -q --resume m",
        1,
        "No model was saved, and m is unchanged",
    );
    let piped = folder.pipe("train linear - -o p --checkpoint-every 1h -q", folder.bytes("data"));
    assert!(piped.err.contains("saved as p, and has learned from 30,500 rows"), "{}", piped.err);
}

#[test]
fn true_labels_are_not_taken_for_predictions() {
    let folder = Folder::new();
    let price = |n: usize| format!("{:?}", 51065.12 + n as f64 * 8.0);
    let prices = String::from_iter((0..50).map(|n| price(n) + "\n"));
    folder.write("amounts", String::from_iter((0..50).map(|n| format!("{} 1:{n}\n", price(n)))));
    folder.write("classes", "a 1:1\nb 2:1\n".repeat(9));
    folder.ok("train linear classes -o c");
    for (labels, command) in [
        (prices, "train linear amounts -o r --predictions"),
        ("a\nb\n".repeat(9), "train linear classes -o c --resume c --predictions"),
    ] {
        folder.write("truth", &labels);
        folder.fails(&format!("{command} truth"), 2, "does not look like the predictions");
        assert_eq!(folder.text("truth"), labels);
        for _ in 0..2 {
            folder.ok(&format!("{command} own"));
        }
        folder.remove("own");
    }
}

#[test]
fn a_killed_run_whose_checkpoint_had_no_predictions_prints_none_twice() {
    use std::io::Write;

    let (folder, rows) = (Folder::new(), "a 1:1\nb 2:1\n".repeat(50));
    folder.write("first", &rows);
    folder.ok("train linear first -o m --checkpoint-every 1h --shuffle off");
    let command = "train linear - -o m --resume m --checkpoint-every 1h --predictions p";
    let mut killed = folder.command(command).stdin(std::process::Stdio::piped()).spawn().unwrap();
    killed.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    while !folder.path("p").exists() || folder.text("p").lines().count() < 100 {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!(folder.pipe(command, &rows).code, Some(0));
    assert_eq!(folder.text("p").lines().count(), 100);
}
