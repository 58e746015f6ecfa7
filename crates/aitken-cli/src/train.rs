//! `aitken train`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use aitken::{
    ErrorKind, Evaluation, Event, Input, Kind, Model, Output, OutputKind, Report, Template, Trainer,
};
use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use crate::args::{LabelFiles, Run, TrainCrf};
use crate::progress::Display;
use crate::report::{self, History};
use crate::{Failure, equation, roles, show, signals};

/// The summary keeps this many warnings, so that an endless run does not fill memory with them.
const MAX_WARNINGS: usize = 1000;

/// For each label.
const REPORTED_FEATURES: usize = 6;

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    report: Report,
    weights: u64,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<Evaluation>,
    warnings: Vec<String>,
}

/// What a run reads.
struct Sources<'a> {
    data: Vec<Input>,
    test: Option<Input>,
    template: Option<Input>,
    /// The files that no output may overwrite.
    paths: Vec<&'a PathBuf>,
}

pub fn crf(args: &TrainCrf, out: &mut impl Write) -> Result<(), Failure> {
    let sources = Sources {
        data: args.run.spelling.inputs(&args.data, &[])?,
        test: args.run.spelling.inputs(args.run.test.as_slice(), &[])?.pop(),
        template: args.run.spelling.inputs(args.template.as_slice(), &[])?.pop(),
        paths: args.data.iter().chain(&args.template).chain(&args.run.test).collect(),
    };
    train(Kind::Crf, &args.run, sources, out)
}

/// A linear model or a net.
pub fn rows(
    kind: Kind,
    data: &[PathBuf],
    labels: &LabelFiles,
    args: &Run,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let sources = Sources {
        data: args.spelling.inputs(data, &labels.labels)?,
        test: args.spelling.inputs(args.test.as_slice(), labels.test_labels.as_slice())?.pop(),
        template: None,
        paths: data.iter().chain(labels.paths()).chain(&args.test).collect(),
    };
    train(kind, args, sources, out)
}

/// Refuses any output that would destroy an input or another output, or that cannot be written.
fn check_outputs(args: &Run, sources: &Sources) -> aitken::Result<()> {
    let mut inputs: Vec<&Path> = sources.paths.iter().map(|path| path.as_path()).collect();
    let model = Output::new(&args.output, OutputKind::Model).resumed_from(args.resume.as_deref());
    model.check_inputs(&inputs)?;
    model.check()?;
    // Only the new model may take the place of the one that it goes on from.
    inputs.extend(args.resume.as_deref());
    let mut checked = vec![model];
    for (path, kind) in [
        (&args.report, report::OUTPUT_KIND),
        (&args.predictions, OutputKind::Predictions),
        (&args.log, OutputKind::Log),
    ] {
        let Some(output) = path.as_ref().map(|path| Output::new(path, kind)) else { continue };
        output.check_inputs(&inputs)?;
        checked.iter().try_for_each(|other| output.check_apart_from(other))?;
        checked.push(output);
    }
    // The trainer checks the files of lines itself, since it knows what a resumed run may add to.
    args.report.iter().try_for_each(|path| Output::new(path, report::OUTPUT_KIND).check())
}

/// Adds to the error of a run what is left of it. `saved` counts the examples of its last checkpoint.
fn with_outcome(error: aitken::Error, kind: Kind, output: &Path, saved: Option<u64>) -> Failure {
    let path = show::safe(&output.to_string_lossy());
    let outcome = match saved {
        Some(examples) => format!(
            "The last checkpoint was saved as {path}, and has learned from {}.",
            show::counted(examples, show::examples(kind))
        ),
        None if error.kind() == ErrorKind::Usage => return error.into(),
        None if output.exists() => format!("No model was saved, and {path} is unchanged."),
        None => "No model was saved.".to_owned(),
    };
    Failure::Training(error, outcome)
}

fn trainer(kind: Kind, args: &Run, sources: &Sources) -> Result<Trainer<'static>, Failure> {
    let mut options = args.options.checked()?;
    check_outputs(args, sources)?;
    match args.checkpoint_every.map(|_| signals::stop_on_signals()) {
        Some(Ok(stop)) => {
            options.stop_on(stop);
        }
        Some(Err(error)) => {
            show::note(format_args!("warning: a signal will not save a checkpoint: {error}"))
        }
        None => {}
    }
    let mut trainer = Trainer::new(kind, options);
    if let Some(input) = &sources.template {
        trainer = trainer.template(Template::read(input)?);
    }
    if let Some(path) = &args.resume {
        trainer = trainer.resume_from(path)?;
    }
    if let Some(every) = args.checkpoint_every {
        trainer = trainer.checkpoint(&args.output, every);
    }
    if let Some(path) = &args.predictions {
        trainer = trainer.predictions_to(path);
    }
    if let Some(path) = &args.log {
        trainer = trainer.log_to(path);
    }
    Ok(sources.test.iter().cloned().fold(trainer, Trainer::expect_test))
}

/// Learns, saves, sums up and scores.
fn train(kind: Kind, args: &Run, sources: Sources, out: &mut impl Write) -> Result<(), Failure> {
    let start = Instant::now();
    let trainer = trainer(kind, args, &sources)?;
    let mut display = Display::new(args.quiet, show::examples(kind));
    let mut history = History::default();
    let (mut saved, mut warnings) = (None, Vec::new());
    let trained = trainer.train(&sources.data, |event| {
        match &event {
            Event::Checkpoint(examples) => saved = Some(*examples),
            Event::Warning(text) if warnings.len() < MAX_WARNINGS => warnings.push(text.clone()),
            _ => {}
        }
        if args.report.is_some() {
            history.note(&event);
        }
        display.show(event);
    });
    drop(display);
    let (file, report) = trained.map_err(|error| with_outcome(error, kind, &args.output, saved))?;
    if args.checkpoint_every.is_none() {
        file.save(&args.output)?;
    }
    let test = sources.test.as_ref().filter(|_| !report.stopped);
    let mut summary = Summary {
        report,
        weights: file.weights(),
        seconds: start.elapsed().as_secs_f64(),
        test: None,
        warnings,
    };
    if !args.quiet {
        summarise(kind, args, &summary, file.bytes().len() as u64);
    }
    if test.is_some() || args.report.is_some() {
        let model = Model::from_bytes(file.bytes())?;
        let score = |test| model.evaluate(std::slice::from_ref(test), args.options.threads());
        let was_saved =
            || format!("The model was saved as {}.", show::safe(&args.output.to_string_lossy()));
        summary.test =
            test.map(score).transpose().map_err(|error| Failure::Training(error, was_saved()))?;
        let of_test = Input::take_all_warnings(sources.test.as_slice());
        show::warnings(&of_test);
        summary.warnings.extend(of_test);
        if let Some(path) = &args.report {
            let run = report::Run {
                name: &args.output.file_name().unwrap_or_default().to_string_lossy(),
                report: &summary.report,
                seconds: summary.seconds,
                history: &history,
                model: &model.inspect(REPORTED_FEATURES),
                test: summary.test.as_ref(),
            };
            let written = Output::new(path, report::OUTPUT_KIND).write(run.page().as_bytes());
            written.map_err(|error| Failure::Training(error, was_saved()))?;
        }
    }
    match &summary.test {
        _ if args.json => show::json(&summary, out)?,
        Some(evaluation) => show::evaluation(evaluation, out)?,
        None => {}
    }
    Ok(())
}

fn summarise(kind: Kind, args: &Run, summary: &Summary, bytes: u64) {
    let Summary { report, weights, seconds, .. } = summary;
    let noun = show::examples(kind);
    let tokens = match kind {
        Kind::Crf => format!(" ({})", show::counted(report.tokens, "tokens")),
        _ => String::new(),
    };
    let loss = match report.objective {
        Some(objective) => format!("objective {objective:.4}"),
        None => format!("progressive loss {}", show::figure(report.progressive_loss)),
    };
    show::note(format_args!("Read {}.", show::safe(&report.input)));
    for line in roles::lines(&report.columns, roles::SUMMARY_NAMES) {
        show::note(format_args!("{line}"));
    }
    show::note(format_args!(
        "Learned from {}{tokens} in {} and {seconds:.2} s; {loss}.",
        show::counted(report.examples, noun),
        show::counted(report.passes.into(), "passes"),
    ));
    if let Some(line) = show::nonlinear(report) {
        show::note(format_args!("{line}"));
    }
    if let Some(cut_off) = &report.cut_off {
        show::note(format_args!("{}", equation::cut_off(cut_off)));
    }
    if report.skipped > report.blank {
        let bad = HumanCount(report.skipped - report.blank);
        show::note(format_args!("Bad {noun} skipped: {bad}."));
    }
    if report.blank > 0 {
        show::note(format_args!("{}", show::blank_rows(report.blank)));
    }
    let (path, weights, bytes) = (args.output.display(), HumanCount(*weights), DecimalBytes(bytes));
    let state = if args.checkpoint_every.is_some() { ", and the training state" } else { "" };
    show::note(format_args!("Saved {path}: {weights} weights, {bytes}{state}."));
    if report.stopped {
        show::note(format_args!("Stopped by a signal. To go on, add --resume {path}."));
    }
}
