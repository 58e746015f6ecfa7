//! `aitken train`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use aitken::{
    CrossValidation, ErrorKind, EvaluateOptions, Evaluation, Event, HeldOut, HoldOutOptions, Input,
    Inspection, Kind, Model, Output, OutputKind, Report, Template, Trainer,
};
use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use crate::args::{LabelFiles, Run, TrainCrf};
use crate::progress::Display;
use crate::report::{self, History, Page, Scored, Training};
use crate::resources::ResourceFiles;
use crate::{Failure, equation, resident_code, roles, scores, show, signals};

/// The summary keeps this many warnings, so that an endless run does not fill memory with them.
const MAX_WARNINGS: usize = 1000;

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    report: Report,
    weights: u64,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<Evaluation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    folds: Option<CrossValidation>,
    warnings: Vec<String>,
}

/// What a run reads.
struct Sources<'a> {
    data: Vec<Input>,
    data_paths: &'a [PathBuf],
    test: Option<Input>,
    template: Option<Input>,
    resources: ResourceFiles<'a>,
    /// The files that no output may overwrite.
    paths: Vec<&'a PathBuf>,
}

pub fn crf(args: &TrainCrf, out: &mut impl Write) -> Result<(), Failure> {
    let sources = Sources {
        data: args.run.spelling.inputs(&args.data, &[])?,
        data_paths: &args.data,
        test: args.run.spelling.inputs(args.run.test.as_slice(), &[])?.pop(),
        template: args.run.spelling.inputs(args.template.as_slice(), &[])?.pop(),
        resources: ResourceFiles { vectors: args.vectors.as_ref(), lexicons: &args.lexicon },
        paths: args.data.iter().chain(&args.template).chain(&args.run.test).collect(),
    };
    train(Kind::Crf, &args.run, sources, out)
}

/// A linear model or a net.
pub fn rows(
    kind: Kind,
    data: &[PathBuf],
    labels: &LabelFiles,
    vectors: Option<&PathBuf>,
    args: &Run,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let sources = Sources {
        data: args.spelling.inputs(data, &labels.labels)?,
        data_paths: data,
        test: args.spelling.inputs(args.test.as_slice(), labels.test_labels.as_slice())?.pop(),
        template: None,
        resources: ResourceFiles { vectors, lexicons: &[] },
        paths: data.iter().chain(labels.paths()).chain(&args.test).collect(),
    };
    train(kind, args, sources, out)
}

/// Refuses any output that would destroy an input or another output, or that cannot be written.
fn check_outputs(args: &Run, sources: &Sources) -> aitken::Result<()> {
    let resources = sources.resources.paths();
    let mut inputs: Vec<&Path> = sources.paths.iter().map(|path| path.as_path()).collect();
    inputs.extend(resources.iter().map(PathBuf::as_path));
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
    let resources = sources.resources.paths();
    let from_stdin = resources.iter().filter(|path| path.as_os_str() == "-").count();
    if from_stdin > usize::from(sources.paths.iter().all(|path| path.as_os_str() != "-")) {
        let message =
            "standard input can be read only once\nhelp: give `-` once, and files for the rest";
        return Err(Failure::Usage(message.into()));
    }
    sources.resources.read(&args.spelling, &mut options)?;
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
    if trainer.has_memory_bound() {
        resident_code::release_regularly();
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

/// The mistakes to find in scoring. Only a report shows them.
fn wanted_mistakes(args: &Run) -> usize {
    if args.report.is_some() { report::MISTAKES } else { 0 }
}

/// Sets data aside, if `--test-last` or `--folds` asks for that.
fn hold_out(trainer: &Trainer, args: &Run, data: &[Input]) -> aitken::Result<Option<HeldOut>> {
    let mut options = HoldOutOptions::default();
    (options.test_last, options.folds) = (args.test_last, args.folds);
    options.errors = wanted_mistakes(args);
    let is_asked = args.test_last.is_some() || args.folds.is_some();
    is_asked.then(|| trainer.hold_out(data, options)).transpose()
}

/// Adds to the summary the scores on all data that the model has not learned from.
fn score(
    model: Model,
    args: &Run,
    test: Option<&Input>,
    held_out: Option<&HeldOut>,
    summary: &mut Summary,
) -> aitken::Result<()> {
    let mut display = Display::new(args.quiet, show::examples(model.kind()));
    let mut observe = |event| {
        if let Event::Warning(text) = &event {
            // A warning about a whole file comes from each of its parts.
            if summary.warnings.contains(text) {
                return;
            }
            summary.warnings.push(text.clone());
        }
        display.show(event);
    };
    if let Some(test) = test {
        let mut options = EvaluateOptions::default();
        (options.threads, options.errors) = (args.options.threads(), wanted_mistakes(args));
        summary.test = Some(model.evaluate_with(std::slice::from_ref(test), options)?);
        test.take_warnings().into_iter().map(Event::Warning).for_each(&mut observe);
    }
    if let Some(held_out) = held_out {
        summary.test = held_out.test(&model, &mut observe)?.or(summary.test.take());
        summary.folds = held_out.cross_validate(model, &mut observe)?;
    }
    Ok(())
}

/// The sentence on the data that the test scores were taken on.
fn test_source(args: &Run, data: &[PathBuf]) -> String {
    let Some(test) = &args.test else {
        let share = scores::percent(args.test_last.unwrap_or_default());
        return format!(
            "Scored on the last {share} of the data, which the model has not learned from."
        );
    };
    let is_test =
        |path: &PathBuf| path.canonicalize().is_ok_and(|own| Some(own) == test.canonicalize().ok());
    match data.iter().any(is_test) {
        true => format!(
            "These are not held-out scores: the model has learned from {}, and will do worse on \
             new data.",
            test.display()
        ),
        false => format!("Scored on the test data, {}.", test.display()),
    }
}

fn page(
    args: &Run,
    data: &[PathBuf],
    summary: &Summary,
    model: &Inspection,
    history: &History,
) -> String {
    let test = summary.test.as_ref().map(|scores| Scored {
        heading: "test",
        source: test_source(args, data),
        scores,
        folds: None,
    });
    let folds = summary.folds.as_ref().map(|folds| {
        let source = format!(
            "This is the mean of {} folds, each scored by a model that has not learned from it, \
             with the standard deviation over the folds.",
            folds.count
        );
        Scored { heading: "cross-validation", source, scores: &folds.mean, folds: Some(folds) }
    });
    Page {
        path: &args.output,
        model,
        scored: test.into_iter().chain(folds).collect(),
        warnings: &summary.warnings,
        training: Some(Training { report: &summary.report, seconds: summary.seconds, history }),
    }
    .html()
}

/// Learns, saves, sums up and scores.
fn train(kind: Kind, args: &Run, sources: Sources, out: &mut impl Write) -> Result<(), Failure> {
    let start = Instant::now();
    let trainer = trainer(kind, args, &sources)?;
    let held_out = hold_out(&trainer, args, &sources.data)
        .map_err(|error| with_outcome(error, kind, &args.output, None))?;
    let data = held_out.as_ref().map_or(sources.data, HeldOut::training);
    let mut display = Display::new(args.quiet, show::examples(kind));
    let mut history = History::default();
    let (mut saved, mut warnings) = (None, Vec::new());
    let trained = trainer.train(&data, |event| {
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
    let is_scored = !report.stopped && (sources.test.is_some() || held_out.is_some());
    let mut summary = Summary {
        report,
        weights: file.weights(),
        seconds: start.elapsed().as_secs_f64(),
        test: None,
        folds: None,
        warnings,
    };
    if !args.quiet {
        summarise(kind, args, &summary, file.bytes().len() as u64);
    }
    if is_scored || args.report.is_some() {
        let model = Model::from_bytes(file.bytes())?;
        drop(file);
        let reported = args.report.as_ref().map(|path| (path, model.inspect(report::FEATURES)));
        let after_saving = |error| {
            let path = show::safe(&args.output.to_string_lossy());
            Failure::Training(error, format!("The model was saved as {path}."))
        };
        if is_scored {
            score(model, args, sources.test.as_ref(), held_out.as_ref(), &mut summary)
                .map_err(after_saving)?;
        }
        if let Some((path, model)) = reported {
            let page = page(args, sources.data_paths, &summary, &model, &history);
            Output::new(path, report::OUTPUT_KIND).write(page.as_bytes()).map_err(after_saving)?;
        }
    }
    if args.json {
        let folds = summary.folds.iter_mut().map(|folds| &mut folds.mean);
        folds.chain(&mut summary.test).for_each(|scores| scores.errors = None);
        return Ok(show::json(&summary, out)?);
    }
    if let Some(folds) = &summary.folds {
        scores::cross_validation(folds, out)?;
        summary.test.iter().try_for_each(|_| writeln!(out, "\nTest"))?;
    }
    summary.test.iter().try_for_each(|test| show::evaluation(test, out))?;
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
