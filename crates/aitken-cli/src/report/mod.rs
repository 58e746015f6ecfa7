//! `--report`: one HTML page that needs no other file, and has no script.
//!
//! It answers a reader's questions in turn: is the model any good (`lead`), was the data read
//! rightly, where does it fail (`diagnostics`, `tables`), and last, how did it learn (`history`).

mod charts;
mod curves;
mod diagnostics;
mod history;
mod html;
mod lead;
mod tables;

use std::fmt::Write;
use std::path::Path;

use aitken::{CrossValidation, Evaluation, Inspection, OutputKind, Report};
pub use history::History;
use html::{folded, text};

use crate::roles;
use crate::show::{self, counted, figure};

const STYLE: &str = include_str!("page.css");

/// How every report starts, up to the end of its policy. An earlier report is recognised by it.
const START: &str = "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
    <meta name=\"viewport\" content=\"width=device-width\">\n\
    <meta http-equiv=\"Content-Security-Policy\" \
    content=\"default-src 'none'; style-src 'unsafe-inline'";

pub const OUTPUT_KIND: OutputKind = OutputKind::Text { noun: "report", start: START };

/// The page lists this many features for each label, mistakes in all, and columns of each role.
pub const FEATURES: usize = 10;
pub const MISTAKES: usize = 20;
const COLUMNS: usize = 100;

/// A model of two classes that has no cut-off of its own answers with the likelier class.
const DEFAULT_CUT_OFF: f32 = 0.5;

/// Scores, and the data that they were taken on.
pub struct Scored<'a> {
    /// The heading of their column in a table, and a sentence on their data.
    pub heading: &'static str,
    pub source: String,
    pub scores: &'a Evaluation,
    /// Present if the scores are the means of these folds.
    pub folds: Option<&'a CrossValidation>,
}

/// The run that has made the model.
pub struct Training<'a> {
    pub report: &'a Report,
    pub seconds: f64,
    pub history: &'a History,
}

/// What the page tells of.
pub struct Page<'a> {
    /// The path of the model.
    pub path: &'a Path,
    pub model: &'a Inspection,
    /// The first of these leads the page, and gives its charts.
    pub scored: Vec<Scored<'a>>,
    pub warnings: &'a [String],
    pub training: Option<Training<'a>>,
}

impl Page<'_> {
    fn cut_off(&self) -> f32 {
        self.model.cut_off.as_ref().map_or(DEFAULT_CUT_OFF, |own| own.probability)
    }

    fn data(&self) -> String {
        let model = self.model;
        let lines = roles::lines(&model.columns, COLUMNS);
        let roles: String = lines.map(|line| format!("<li>{}</li>\n", text(line.trim()))).collect();
        format!(
            "<p>The model has learned {} from {}. It reads {}.</p>\n<ul>{roles}</ul>",
            counted(model.weights, "weights"),
            counted(model.examples, show::examples(model.kind)),
            text(&model.input),
        )
    }

    fn warnings(&self) -> String {
        self.warnings
            .iter()
            .map(|own| format!("<p class=\"warning\">{}</p>\n", text(own)))
            .collect()
    }

    /// Beside trees, the linear weights are only a part of each effect, so they are folded away.
    fn what_matters(&self) -> String {
        let curves = self.model.equation.as_ref().map(curves::section).unwrap_or_default();
        let weights = tables::features(self.model);
        if curves.is_empty() || weights.is_empty() {
            return curves + &weights;
        }
        curves + &folded("The linear weights, to which the trees are added", &weights)
    }

    fn training(&self) -> String {
        let Some(Training { report, seconds, history }) = &self.training else {
            return String::new();
        };
        let noun = show::examples(self.model.kind);
        let objective = report.objective.map(|value| format!(" The objective is {value:.6}."));
        format!(
            "<p><code>{}</code> learned from {} in {} and {seconds:.2} s. \
             The progressive loss is {}.{}</p>\n{}",
            report.optimizer,
            counted(report.examples, noun),
            counted(report.passes.into(), "passes"),
            figure(report.progressive_loss),
            objective.unwrap_or_default(),
            history.figures(noun),
        )
    }

    pub fn html(&self) -> String {
        let name = text(&self.path.file_name().unwrap_or_default().to_string_lossy());
        let mut page = format!(
            "{START}; img-src data:\">\n<title>{name}</title>\n<style>{STYLE}</style>\n<h1>{name}</h1>\n{}\n{}\n",
            lead::section(self.scored.first()),
            tables::overall(&self.scored),
        );
        let scores = self.scored.first().map(|scored| scored.scores);
        let of_scores = |body: &dyn Fn(&Evaluation) -> String| scores.map(body).unwrap_or_default();
        let sections = [
            ("Data", self.data()),
            ("Warnings", self.warnings()),
            (
                "Precision against recall",
                of_scores(&|own| diagnostics::precision_and_recall(own, self.cut_off())),
            ),
            ("Calibration", of_scores(&diagnostics::calibration)),
            ("Scores by label", of_scores(&tables::labels)),
            ("Confusion", of_scores(&tables::confusion)),
            ("Residuals", of_scores(&diagnostics::residuals)),
            ("Worst mistakes", of_scores(&tables::mistakes)),
            ("What matters most", self.what_matters()),
            ("Settings", tables::settings(self.model)),
            ("Optimiser", self.training()),
        ];
        for (heading, body) in sections.iter().filter(|section| !section.1.is_empty()) {
            let _ = writeln!(page, "<h2>{heading}</h2>\n{body}");
        }
        page + "</html>\n"
    }
}
