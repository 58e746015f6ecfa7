//! Pipes that stay open. Each wait is for something that must happen with no further input.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use serde_json::Value;
use signal_hook::consts::SIGINT;

use super::data::{Form, model_of};
use crate::cnn::drawing;
use crate::support::{Folder, number};

struct Running {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
}

impl Running {
    fn start(folder: &Folder, arguments: &str) -> Self {
        // A shell starts background jobs with SIGINT ignored, and the command would keep it so.
        static HANDLED: Once = Once::new();
        HANDLED.call_once(|| {
            let always = Arc::new(AtomicBool::new(true));
            signal_hook::flag::register_conditional_default(SIGINT, always).unwrap();
        });
        Self::of(folder.command(arguments))
    }

    fn of(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (output, (send, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().try_for_each(|line| send.send(line.unwrap())));
        Self { input: child.stdin.take().unwrap(), child, lines }
    }

    fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.write_all(bytes.as_ref()).unwrap();
    }

    fn line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// Reads the log.
    fn await_checkpoint(&self, examples: usize) {
        let event = || serde_json::from_str::<Value>(&self.line()).unwrap();
        std::iter::repeat_with(event)
            .find(|it| it["event"] == "checkpoint" && it["examples"] == examples);
    }

    /// Waits until the command catches SIGTERM.
    #[cfg(target_os = "linux")]
    fn await_handler(&self) {
        let is_caught = || {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
            let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
            u64::from_str_radix(mask.trim(), 16).unwrap() & 1 << (signal_hook::consts::SIGTERM - 1)
                != 0
        };
        let start = Instant::now();
        while !is_caught() {
            assert!(start.elapsed() < Duration::from_secs(60), "the command takes no signals");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn send_signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    fn signal(&mut self, name: &str) {
        self.send_signal(name);
        assert_eq!(self.exit_code(), Some(0));
    }

    fn exit_code(&mut self) -> Option<i32> {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < Duration::from_secs(60), "the command has not ended");
            std::thread::sleep(Duration::from_millis(5));
        }
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

/// The bytes of these examples, in a stream that starts with the first and claims 30,000.
fn bytes(form: Form, numbers: std::ops::Range<usize>) -> Vec<u8> {
    let is_first = numbers.start == 0;
    let (header, records) = match form {
        Form::Images | Form::Array => {
            (drawing::npy("|u1", "30000, 12, 12", &[]), drawing::pixels(numbers))
        }
        _ => (form.header().into(), numbers.flat_map(|n| form.record(n).into_bytes()).collect()),
    };
    [if is_first { header } else { Vec::new() }, records].concat()
}

#[test]
fn each_example_of_a_slow_pipe_reaches_a_checkpoint_and_a_signal_saves() {
    let cases =
        [(Form::Sentences, 5000), (Form::Table, 20_000), (Form::Array, 600), (Form::Images, 40)];
    for (form, many) in cases {
        let folder = Folder::new();
        folder.write("y", drawing::labels(0..30_000));
        let labels = if matches!(form, Form::Images | Form::Array) { "--labels y" } else { "" };
        for (shuffle, signal) in [("off", "TERM"), ("auto", "INT")] {
            let train = format!("train {} --shuffle {shuffle} -q", form.kind());
            let flags = format!("{train} - {labels} -o m --checkpoint-every 50ms --log -");
            folder.remove("m");
            let mut run = Running::start(&folder, &flags);
            for ends in [0, 1, 2, 3, many, many + 1].windows(2) {
                run.send(bytes(form, ends[0]..ends[1]));
                run.await_checkpoint(ends[1]);
                assert_eq!(folder.json("inspect m")["examples"], ends[1], "{form:?}");
            }
            folder.fails(&flags, 1, "another run");
            run.send(bytes(form, many + 1..many + 2));
            std::thread::sleep(Duration::from_millis(200));
            run.signal(signal);
            assert_eq!(folder.json("inspect m")["examples"], many + 2, "{form:?}");
            if shuffle == "off" {
                folder.ok(&format!("{train} {} -o whole", form.write(&folder, "all", 0..many + 2)));
                assert!(model_of(&folder.bytes("m")) == folder.bytes("whole"), "{form:?}");
            }
        }
    }
}

#[test]
fn a_signal_in_the_middle_of_a_file_loses_nothing() {
    let folder = Folder::new();
    Form::Sentences.write(&folder, "data", 0..40_000);
    let mut run = Running::start(&folder, "train crf data -o m --checkpoint-every 1h --log - -q");
    run.line();
    run.signal("TERM");
    folder.ok("train crf data -o m --resume m");
    assert!(folder.bytes("m") == folder.model("data"));
}

#[test]
fn a_bad_line_on_a_pipe_does_not_lose_what_came_before() {
    let folder = Folder::new();
    let outcome = folder
        .pipe("train linear - -o m --checkpoint-every 1h", Form::Sparse.text(0..50) + "1 x\n");
    assert!(outcome.code == Some(1) && outcome.err.contains(":51:"), "{}", outcome.err);
    assert_eq!(folder.json("inspect m")["examples"], 50);
}

#[test]
fn predict_and_predictions_answer_each_record_as_it_arrives() {
    for (form, lines) in
        [(Form::Sentences, 5), (Form::Table, 1), (Form::Amounts, 1), (Form::Images, 1)]
    {
        let (folder, kind) = (Folder::new(), form.kind());
        folder.write("y", drawing::labels(0..30_000));
        folder.ok(&format!("train {kind} {} -o m", form.write(&folder, "data", 0..300)));
        let labels = if form == Form::Images { "--labels y" } else { "" };
        let expected = folder.ok("predict m data");
        let train = format!("train {kind} - {labels} -o new --predictions -");
        for command in ["predict m -", &train, &format!("{train} --resume m")] {
            let mut run = Running::start(&folder, command);
            for (n, expected) in
                expected.lines().collect::<Vec<_>>().chunks(lines).take(4).enumerate()
            {
                run.send(bytes(form, n..n + 1));
                let answer: Vec<_> = (0..lines).map(|_| run.line()).collect();
                assert!(command != "predict m -" || answer == expected, "{form:?}: {answer:?}");
            }
        }
    }
}

#[test]
fn a_prediction_is_made_before_its_example_is_learned() {
    let folder = Folder::new();
    folder.write("data", "a,x\nb,y\nb,y\nc,z\n".repeat(5));
    folder.ok("train linear data -o m --header off --predictions p");
    let predictions = folder.text("p");
    let predictions: Vec<_> = predictions.lines().collect();
    assert_eq!(
        (&predictions[..2], &predictions[16..]),
        (&["?", "x"][..], &["x", "y", "y", "z"][..])
    );
    assert_ne!(predictions[3], "z");

    Form::Sentences.write(&folder, "data", 0..9000);
    let summary = folder.json("train crf data -o m --predictions p --log log");
    assert!(folder.bytes("m") == folder.model("data --shuffle off"));
    let text = folder.text("p");
    assert!(text.starts_with("in O ?\n") && text.lines().count() == 5 * 9000);
    assert!(
        text.lines().rev().take(500).all(|line| line.split(' ').nth(1) == line.split(' ').nth(2))
    );
    let last: Value = serde_json::from_str(folder.text("log").lines().last().unwrap()).unwrap();
    assert_eq!(
        (&last["examples"], &last["progressive_loss"]),
        (&9000.into(), &summary["progressive_loss"])
    );
    assert!(number(&last["loss"]) < number(&last["progressive_loss"]));
}

#[test]
fn a_regressors_prediction_depends_on_no_label_from_its_row_on() {
    let folder = Folder::new();
    let [low, high] = [1.5, 900.5].map(|later| {
        folder.write("data", format!("5.5 | x\n7.5 | y\n{}", format!("{later} | x\n").repeat(9)));
        folder.ok("train linear data -o m --loss squared --predictions -")
    });
    assert!(low.starts_with("0.0\n"), "{low}");
    assert!(low.lines().take(3).eq(high.lines().take(3)), "{low} {high}");
    assert_ne!(low.lines().nth(3), high.lines().nth(3));
}

#[test]
fn a_bad_line_ends_a_young_run_at_once_though_its_pipe_stays_open() {
    let folder = Folder::new();
    let mut run =
        Running::start(&folder, "train linear - -o m --checkpoint-every 1h --shuffle off");
    run.send(Form::Sparse.text(0..30) + "1 x\n" + &Form::Sparse.text(30..40));
    assert_eq!(run.child.wait().unwrap().code(), Some(1));
    assert_eq!(folder.json("inspect m")["examples"], 30);
}

#[test]
fn a_second_run_spares_the_files_of_the_first() {
    let folder = Folder::new();
    let mut run =
        Running::start(&folder, "train crf - -o m --checkpoint-every 1 --log - --predictions p");
    run.send(Form::Sentences.text(0..2));
    run.await_checkpoint(2);
    folder.fails("train crf train -o m --predictions p", 1, "another run");
    assert_eq!(folder.text("p").lines().count(), 10);
}

#[test]
#[cfg(target_os = "linux")]
fn predictions_that_cannot_be_written_do_not_lose_the_training() {
    let folder = Folder::new();
    Form::Sparse.write(&folder, "data", 0..20_000);
    folder.fails(
        "train linear data -o m --checkpoint-every 1h --predictions /dev/full",
        1,
        "predictions",
    );
    folder.ok("train linear data -o m --resume m");
    assert!(
        folder.bytes("m") == {
            folder.ok("train linear data -o whole --shuffle off");
            folder.bytes("whole")
        }
    );
    let mut command = folder.command("train linear - -o m --log data");
    let status =
        command.stdin(std::fs::File::open(folder.path("data")).unwrap()).output().unwrap().status;
    assert!(status.code() == Some(2) && !folder.bytes("data").is_empty());
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let folder = Folder::new();
    let script = "trap '' HUP INT; exec \"$0\" train linear - -o m --checkpoint-every 1 --log -";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_aitken")]).current_dir(folder.path(""));
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut run = Running::of(shell);
    for (n, signal) in ["HUP", "INT", "HUP"].into_iter().enumerate() {
        run.send(Form::Sparse.text(n..n + 1));
        run.await_checkpoint(n + 1);
        run.send_signal(signal);
        std::thread::sleep(Duration::from_millis(200));
        assert!(run.child.try_wait().unwrap().is_none(), "{signal}");
    }
    run.signal("TERM");
}

#[test]
fn predict_reports_a_bad_record_at_once_though_its_pipe_stays_open() {
    for (form, bad) in [(Form::Table, "big,red,low\n"), (Form::Sentences, "a b c\n\n")] {
        let folder = Folder::new();
        folder.ok(&format!("train {} {} -o m", form.kind(), form.write(&folder, "data", 0..300)));
        for threads in [1, 2] {
            let mut run = Running::start(&folder, &format!("predict m - --threads {threads}"));
            run.send(form.text(0..3));
            run.line();
            run.send(bad);
            assert_eq!(run.exit_code(), Some(1), "{form:?}");
        }
    }
}

/// A producer goes on from the checkpoint's count, so no row that was read may be missing from it.
#[test]
fn the_checkpoints_of_a_busy_pipe_count_the_rows_in_the_shuffle_buffer() {
    let folder = Folder::new();
    let flags =
        "train linear - -o m --checkpoint-every 1000 --log - --max-memory 32M --optimizer psa";
    let log = folder.pipe(flags, Form::Table.text(0..20_000)).out;
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut saves = events.filter(|event| event["event"] == "checkpoint");
    // The buffer holds several thousand rows before the first is learned from.
    assert!(number(&saves.next().unwrap()["examples"]) > 2000.0, "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_while_a_resumed_run_finds_its_place_keeps_the_checkpoint() {
    let folder = Folder::new();
    // The bad last line stops the first run, whose checkpoint then lies far into the file.
    folder.write("data", Form::Sparse.text(0..200_000) + "1 oops\n");
    let train = "train linear data -o m --shuffle off --checkpoint-every 190000";
    assert_eq!(folder.run(train).code, Some(1));
    // The run waits at the named pipe of its log, after it has taken over the signals.
    assert!(Command::new("mkfifo").arg(folder.path("log")).status().unwrap().success());
    let mut run = Running::start(&folder, &format!("{train} --resume m --log log"));
    run.await_handler();
    run.send_signal("TERM");
    std::fs::read(folder.path("log")).unwrap();
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(folder.json("inspect m")["examples"], 190_000);
    folder.ok(&format!("{train} --resume m --skip-bad-lines"));
    assert_eq!(folder.json("inspect m")["examples"], 200_000);
}

#[test]
fn a_closed_pipe_of_predictions_is_no_error_and_loses_no_model() {
    let folder = Folder::new();
    Form::Sparse.write(&folder, "data", 0..20_000);
    let start = |input: &str| {
        let mut child =
            folder.command(&format!("train linear {input} -o m --predictions -")).spawn().unwrap();
        drop(child.stdout.take());
        child
    };
    assert_eq!(start("data").wait().unwrap().code(), Some(0));
    assert_eq!(folder.json("inspect m")["examples"], 20_000);

    // A producer that never ends by itself learns of the end from its own closed pipe.
    folder.remove("m");
    let (mut child, rows) = (start("-"), Form::Sparse.text(0..1000));
    let mut input = child.stdin.take().unwrap();
    while input.write_all(rows.as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && message.contains("has closed its pipe"), "{message}");
    assert!(number(&folder.json("inspect m")["examples"]) > 0.0);
}

#[test]
fn a_client_that_waits_for_each_prediction_gets_one_for_every_row_of_a_long_stream() {
    let folder = Folder::new();
    let mut run = Running::start(&folder, "train linear - -o m --predictions -");
    // The comment makes the rows pass the end of the text from which the format is detected.
    let is_right = |&n: &usize| {
        run.send(format!("{0} {1}:1 # {2:100}\n", n % 2, n % 2 + 1, ""));
        run.line() == (n % 2).to_string()
    };
    assert!((0..4000).filter(is_right).count() > 3990);
}
