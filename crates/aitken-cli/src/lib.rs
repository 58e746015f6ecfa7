//! The `aitken` command. It parses flags and prints results; all learning is in the library.
//!
//! It is a library only so that the Python package can hold it too.

mod args;
mod convert;
mod examples;
mod outputs;
mod progress;
mod report;
mod show;
mod sources;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};

use aitken::{ErrorKind, Kind, Model, PredictOptions};
use args::{Cli, Command, Eval, Train};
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
}

impl Failure {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Library(error) => error.kind(),
            Self::Output(error) => ErrorKind::Io(error.kind()),
            Self::Usage(_) => ErrorKind::Usage,
        }
    }
}

fn run(command: Command, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::Train { model: Train::Crf(args) } => train::crf(&args, out)?,
        Command::Train { model: Train::Linear(args) } => {
            train::rows(Kind::Linear, &args.data, &args.labels, &args.run, out)?
        }
        Command::Train { model: Train::Cnn(args) } => {
            train::rows(Kind::Cnn, &args.images, &args.labels, &args.run, out)?
        }
        Command::Predict(args) => {
            let mut options = PredictOptions::default();
            options.probabilities = args.probabilities;
            options.nbest = args.nbest.unwrap_or(0) as usize;
            options.given = args.given;
            options.json = args.apply.json;
            options.threads = args.apply.threads.into();
            let data = args.apply.spelling.inputs(&args.apply.data, &[])?;
            Model::open(&args.apply.model)?.predict(&data, options, out)?;
        }
        Command::Eval(Eval { apply: args, labels }) => {
            let data = args.spelling.inputs(&args.data, &labels)?;
            let evaluation = Model::open(&args.model)?.evaluate(&data, args.threads.into())?;
            match args.json {
                true => show::json(&evaluation, out)?,
                false => show::evaluation(&evaluation, out)?,
            }
        }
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
