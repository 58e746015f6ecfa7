//! `aitken train`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use aitken::cnn::{self, Cnn};
use aitken::crf::{self, Crf, Template};
use aitken::linear::{self, Linear};
use aitken::{Evaluation, Event, Input, Kind, Model, ModelFile, Options, Report};
use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use crate::args::{Run, TrainCnn, TrainCrf, TrainLinear, input, inputs, labelled};
use crate::progress::Display;
use crate::report::{self, History};
use crate::{Failure, show};

/// Below this many examples, further passes gained from 0.2 to 2 points on held-out data.
const FEW_EXAMPLES: u64 = 3000;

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
}

pub fn crf(args: &TrainCrf, out: &mut impl Write) -> Result<(), Failure> {
    let sources = args.data.iter().chain(&args.template);
    let test = args.run.test.as_deref().map(input);
    train(Kind::Crf, &args.run, sources, test.as_ref(), out, |options, observe| {
        let mut trainer = crf::Trainer::new(options);
        if let Some(path) = &args.template {
            trainer = trainer.template(Template::open(path)?);
        }
        if let Some(path) = &args.run.resume {
            trainer = trainer.resume(Crf::open(path)?);
        }
        if let Some(test) = &test {
            trainer = trainer.expect_test(test.clone());
        }
        trainer.train(&inputs(&args.data), observe)
    })
}

pub fn linear(args: &TrainLinear, out: &mut impl Write) -> Result<(), Failure> {
    let sources = args.data.iter().chain(args.labels.paths());
    let (data, test) = (labelled(&args.data, &args.labels.labels)?, args.labels.test(&args.run)?);
    train(Kind::Linear, &args.run, sources, test.as_ref(), out, |options, observe| {
        let mut trainer = linear::Trainer::new(options);
        if let Some(path) = &args.run.resume {
            trainer = trainer.resume(Linear::open(path)?);
        }
        if let Some(test) = &test {
            trainer = trainer.expect_test(test.clone());
        }
        trainer.train(&data, observe)
    })
}

pub fn cnn(args: &TrainCnn, out: &mut impl Write) -> Result<(), Failure> {
    let sources = args.images.iter().chain(args.labels.paths());
    let (data, test) = (labelled(&args.images, &args.labels.labels)?, args.labels.test(&args.run)?);
    train(Kind::Cnn, &args.run, sources, test.as_ref(), out, |options, observe| {
        let mut trainer = cnn::Trainer::new(options);
        if let Some(path) = &args.run.resume {
            trainer = trainer.resume(Cnn::open(path)?);
        }
        if let Some(test) = &test {
            trainer = trainer.expect_test(test.clone());
        }
        trainer.train(&data, observe)
    })
}

/// Learns, saves, sums up and scores. `sources` are the files that the model must not overwrite.
fn train<'a>(
    kind: Kind,
    args: &'a Run,
    sources: impl Iterator<Item = &'a PathBuf>,
    test: Option<&Input>,
    out: &mut impl Write,
    learn: impl FnOnce(Options, &mut dyn FnMut(Event)) -> aitken::Result<(ModelFile, Report)>,
) -> Result<(), Failure> {
    let start = Instant::now();
    let options = args.options.checked()?;
    let sources: Vec<_> = sources.chain(&args.test).collect();
    check_output(&args.output, sources.iter().copied())?;
    check_report(args, sources.into_iter())?;
    let mut display = Display::new(args.quiet, show::examples(kind));
    let mut history = History::default();
    let (file, report) = learn(options, &mut |event| {
        history.note(&event);
        display.show(event);
    })?;
    drop(display);
    file.save(&args.output)?;
    let mut summary = Summary {
        report,
        weights: file.weights(),
        seconds: start.elapsed().as_secs_f64(),
        test: None,
    };
    if !args.quiet {
        summarise(kind, args, &summary, file.bytes().len() as u64);
    }
    if test.is_some() || args.report.is_some() {
        let model = Model::from_bytes(file.bytes())?;
        let score = |test| model.evaluate(std::slice::from_ref(test), args.options.threads());
        summary.test = test.map(score).transpose()?;
        if let Some(path) = &args.report {
            let run = report::Run {
                name: &args.output.file_name().unwrap_or_default().to_string_lossy(),
                report: &summary.report,
                seconds: summary.seconds,
                history: &history,
                model: &model.inspect(REPORTED_FEATURES),
                test: summary.test.as_ref(),
            };
            std::fs::write(path, run.page()).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            })?;
        }
    }
    match &summary.test {
        _ if args.json => show::json(&summary, out)?,
        Some(evaluation) => show::evaluation(evaluation, out)?,
        None => {}
    }
    Ok(())
}

/// Refuses an output that cannot be written, or that would destroy one of the inputs.
pub fn check_output<'a>(
    output: &Path,
    mut sources: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    if output.as_os_str() == "-" {
        return Err(Failure::Usage(
            "a model cannot go to standard output\nhelp: give -o a file name".into(),
        ));
    }
    if let Ok(target) = output.canonicalize()
        && sources.any(|path| path.canonicalize().is_ok_and(|path| path == target))
    {
        let path = output.display();
        return Err(Failure::Usage(format!(
            "{path}: the model would overwrite this input\nhelp: give -o another name"
        )));
    }
    Ok(aitken::check_output(output)?)
}

/// The same for a report, which must spare the models too.
fn check_report<'a>(
    args: &'a Run,
    sources: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let Some(report) = &args.report else { return Ok(()) };
    let refuse = |cause: &str| {
        let path = report.display();
        Err(Failure::Usage(format!("{path}: {cause}\nhelp: give --report another name")))
    };
    // The model may not exist yet.
    let place = |path: &PathBuf| {
        let path = std::path::absolute(path).ok()?;
        path.canonicalize()
            .ok()
            .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    let mut others = sources.chain(&args.resume).chain([&args.output]);
    match place(report) {
        _ if report.as_os_str() == "-" => refuse("a report cannot go to standard output"),
        Some(own) if others.any(|path| place(path).as_ref() == Some(&own)) => {
            refuse("the report would overwrite a file of this run")
        }
        _ if aitken::check_output(report).is_err() => refuse("a file cannot be written here"),
        _ => Ok(()),
    }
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
    show::note(format_args!(
        "Learned from {}{tokens} in {} and {seconds:.2} s; {loss}.",
        show::counted(report.examples, noun),
        show::counted(report.passes.into(), "passes"),
    ));
    if report.skipped > 0 {
        show::note(format_args!("Bad {noun} skipped: {}.", HumanCount(report.skipped)));
    }
    let (path, weights, bytes) = (args.output.display(), HumanCount(*weights), DecimalBytes(bytes));
    show::note(format_args!("Saved {path}: {weights} weights, {bytes}."));
    if report.passes == 1
        && report.objective.is_none()
        && report.examples < FEW_EXAMPLES
        && args.resume.is_none()
    {
        show::note(format_args!(
            "hint: on so little data, more passes usually help: try --passes auto"
        ));
    }
}
