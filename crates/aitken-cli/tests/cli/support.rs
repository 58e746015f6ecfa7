use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A scratch folder in which commands run. It starts with the sample as `train` and `test`.
pub struct Folder(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for part in ["train", "test"] {
            folder.copy(&format!("../../examples/references.{part}.txt"), part);
        }
        folder
    }

    /// With a model of the sample, as `m`.
    pub fn trained() -> Self {
        let folder = Self::new();
        folder.ok("train crf train -o m");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Copies a file of this crate.
    pub fn copy(&self, from: &str, name: &str) {
        std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join(from), self.path(name)).unwrap();
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, name: &str) {
        drop(std::fs::remove_file(self.path(name)));
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aitken"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The command may stop before it has read everything.
        let writer = std::thread::spawn(move || drop(stdin.write_all(&input)));
        let output = child.wait_with_output().unwrap();
        writer.join().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.pipe(arguments, "")
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(0), "{arguments}: {}", outcome.err);
        outcome.out
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// The bytes of the model that `aitken train crf` makes with these arguments.
    #[track_caller]
    pub fn model(&self, arguments: &str) -> Vec<u8> {
        self.ok(&format!("train crf {arguments} -o scratch"));
        self.bytes("scratch")
    }

    /// The warnings of a command that must succeed.
    #[track_caller]
    pub fn warnings(&self, arguments: &str) -> Vec<String> {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(0), "{arguments}: {}", outcome.err);
        outcome
            .err
            .lines()
            .filter_map(|line| line.strip_prefix("warning: "))
            .map(Into::into)
            .collect()
    }

    /// Checks that a command succeeds with one warning, which has `text` in it.
    #[track_caller]
    pub fn warns_once(&self, arguments: &str, text: &str) {
        let warnings = self.warnings(arguments);
        assert!(warnings.len() == 1 && warnings[0].contains(text), "{arguments}: {warnings:?}");
    }

    /// Checks that a command succeeds with no warning.
    #[track_caller]
    pub fn is_quiet(&self, arguments: &str) {
        assert_eq!(self.warnings(arguments), [""; 0], "{arguments}");
    }

    /// Checks the exit code, that the message has `cause` in it, and that nothing else was printed.
    #[track_caller]
    pub fn fails(&self, arguments: &str, code: i32, cause: &str) {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(code), "{arguments}: {}", outcome.err);
        assert!(
            outcome.err.contains(cause) && !outcome.err.contains("Learned"),
            "{arguments}: {}",
            outcome.err
        );
        assert_eq!(outcome.out, "");
    }
}

/// Repeatable random numbers, by SplitMix64.
pub struct Draws(pub u64);

impl Draws {
    /// A number from 0 to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ (mixed >> 31)) as f64 / u64::MAX as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.uniform() * bound as f64) as usize % bound
    }

    /// A number that is nearly normal, with mean 0 and variance 1.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }
}

/// Numbers between −1 and 1, the same in every run.
pub fn noise(seed: u64) -> impl FnMut() -> f64 {
    let mut state = seed;
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The same words, with numbers that may differ by rounding.
#[track_caller]
pub fn assert_alike(now: &str, then: &str, name: &str) {
    let words = |text| str::split_whitespace(text).collect::<Vec<_>>();
    assert_eq!(words(now).len(), words(then).len(), "{name}");
    for (now, then) in words(now).into_iter().zip(words(then)) {
        let numbers = now.parse::<f64>().ok().zip(then.parse::<f64>().ok());
        let is_close = numbers.map_or(now == then, |(now, then)| (now - then).abs() < 1e-4);
        assert!(is_close, "{name}: {now} is not {then}");
    }
}

/// A line for each number.
pub fn lines(numbers: std::ops::Range<usize>, line: impl FnMut(usize) -> String) -> String {
    numbers.map(line).map(|line| line + "\n").collect()
}
