//! The `aitken` command. It parses flags and prints results; all learning is in the library.
//!
//! It is a library only so that the Python package can hold it too.

mod args;
mod convert;
mod equation;
mod eval;
mod examples;
mod out_of_memory;
mod progress;
mod report;
mod resident_code;
mod resources;
mod roles;
mod scores;
mod show;
mod signals;
mod sources;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use aitken::{ErrorKind, Input, Kind, Model, Output, OutputKind, PredictOptions};
use args::{Apply, Cli, Command, Train};
use clap::{CommandFactory, Parser};

/// Why a command stopped early.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Library(#[from] aitken::Error),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Usage(String),
    /// With a sentence on what was saved.
    #[error("{0}\n{1}")]
    Training(aitken::Error, String),
}

impl Failure {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Library(error) | Self::Training(error, _) => error.kind(),
            Self::Output(error) => ErrorKind::Io(error.kind()),
            Self::Usage(_) => ErrorKind::Usage,
        }
    }
}

/// Answers that were added to the data would be read as data in their turn, without end.
fn check_standard_output(args: &Apply) -> aitken::Result<()> {
    let inputs: Vec<_> = args.data.iter().chain([&args.model]).map(PathBuf::as_path).collect();
    Output::new("-", OutputKind::Predictions).check_inputs(&inputs)
}

fn run(command: Command, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::Train { model: Train::Crf(args) } => train::crf(&args, out)?,
        Command::Train { model: Train::Linear(args) } => train::rows(
            Kind::Linear,
            &args.data,
            &args.labels,
            args.vectors.as_ref(),
            &args.run,
            out,
        )?,
        Command::Train { model: Train::Cnn(args) } => {
            train::rows(Kind::Cnn, &args.images, &args.labels, None, &args.run, out)?
        }
        Command::Predict(args) => {
            let mut options = PredictOptions::default();
            options.probabilities = args.probabilities;
            options.nbest = args.nbest.unwrap_or(0) as usize;
            options.given = args.given;
            options.raw = args.raw;
            options.keep = args.keep.as_deref();
            options.top = args.top.unwrap_or(0) as usize;
            options.class = args.class.as_deref();
            options.threshold = args.threshold;
            options.explain = args.explain;
            options.json = args.apply.json;
            options.skip_bad_lines = args.apply.skip_bad_lines;
            options.threads = args.apply.threads.into();
            let data = args.apply.spelling.inputs(&args.apply.data, &[])?;
            check_standard_output(&args.apply)?;
            let mut out = show::WithWarnings { out: &mut *out, inputs: &data };
            let predicted = Model::open(&args.apply.model)?.predict(&data, options, &mut out);
            show::warnings(&Input::take_all_warnings(&data));
            predicted?;
        }
        Command::Eval(args) => eval::eval(&args, out)?,
        Command::Export(args) => convert::export(&args)?,
        Command::Merge(args) => convert::merge(&args)?,
        Command::Completions { shell } => {
            // The generator would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "aitken", &mut script);
            out.write_all(&script)?
        }
        Command::Inspect(args) => {
            let inspection = Model::open(&args.model)?.inspect(args.top);
            match (args.json, &inspection.template) {
                (true, _) => show::json(&inspection, out)?,
                (false, Some(template)) if args.template => write!(out, "{template}")?,
                (false, None) if args.template => {
                    return Err(Failure::Usage(
                        "only a CRF that reads columns has a template".into(),
                    ));
                }
                (false, _) => show::inspection(&inspection, args.top, out)?,
            }
        }
    }
    Ok(out.flush()?)
}

/// Runs the command, and returns its exit code. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    out_of_memory::report_from_now_on();
    let command = Cli::parse_from(arguments).command;
    let Err(failure) = run(command, &mut io::BufWriter::new(io::stdout().lock())) else {
        return 0;
    };
    if failure.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) {
        return 0;
    }
    show::note(format_args!("error: {failure}"));
    if failure.kind() == ErrorKind::Usage { 2 } else { 1 }
}
