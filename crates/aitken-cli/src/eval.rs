//! `aitken eval`.

use std::io::Write;
use std::path::{Path, PathBuf};

use aitken::{EvaluateOptions, Input, Model, Output};

use crate::args::Eval;
use crate::report::{self, Page, Scored};
use crate::{Failure, scores, show};

pub fn eval(args: &Eval, out: &mut impl Write) -> Result<(), Failure> {
    let Eval { apply, labels, errors, .. } = args;
    let data = apply.spelling.inputs(&apply.data, labels)?;
    let output = args.report.as_ref().map(|path| Output::new(path, report::OUTPUT_KIND));
    if let Some(output) = &output {
        let paths = apply.data.iter().chain(labels).chain([&apply.model]);
        output.check_inputs(&paths.map(PathBuf::as_path).collect::<Vec<&Path>>())?;
        output.check()?;
    }
    let mut options = EvaluateOptions::default();
    options.threads = apply.threads.into();
    options.skip_bad_lines = apply.skip_bad_lines;
    options.errors =
        errors.map(usize::from).or(output.as_ref().map(|_| report::MISTAKES)).unwrap_or(0);

    let model = Model::open(&apply.model)?;
    let evaluation = model.evaluate_with(&data, options);
    let warnings = Input::take_all_warnings(&data);
    show::warnings(&warnings);
    let mut evaluation = evaluation?;
    if let Some(output) = output {
        let names: Vec<_> = data.iter().map(Input::to_string).collect();
        let source = format!(
            "Scored on {}. The scores hold for new data only if the model has not learned from this.",
            names.join(", ")
        );
        let page = Page {
            path: &apply.model,
            model: &model.inspect(report::FEATURES),
            scored: vec![Scored { heading: "score", source, scores: &evaluation, folds: None }],
            warnings: &warnings,
            training: None,
        };
        output.write(page.html().as_bytes())?;
    }
    evaluation.errors = errors.and(evaluation.errors);
    match apply.json {
        true => show::json(&evaluation, out)?,
        false => {
            scores::mistakes(&evaluation, out)?;
            show::evaluation(&evaluation, out)?
        }
    }
    Ok(())
}
