//! `train --report`: one HTML page that needs no other file, and has no script.

mod charts;
mod history;
mod tables;

use std::fmt::Write;

use aitken::{Evaluation, Inspection, OutputKind, Report};
pub use history::History;
use html_escape::encode_text;

use crate::show::{self, counted, figure};

const STYLE: &str = include_str!("page.css");

/// How every report starts. An earlier report is recognised by it.
const START: &str = "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
    <meta name=\"viewport\" content=\"width=device-width\">\n\
    <meta http-equiv=\"Content-Security-Policy\" \
    content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

pub const OUTPUT_KIND: OutputKind = OutputKind::Text { noun: "report", start: START };

/// The user's text, so that it stays text.
fn text(text: &str) -> String {
    encode_text(&show::safe(text)).into_owned()
}

/// What the page tells of.
pub struct Run<'a> {
    pub name: &'a str,
    pub report: &'a Report,
    pub seconds: f64,
    pub history: &'a History,
    pub model: &'a Inspection,
    pub test: Option<&'a Evaluation>,
}

impl Run<'_> {
    fn summary(&self) -> String {
        let Self { report, seconds, model, .. } = self;
        let objective = report.objective.map(|value| format!(" The objective is {value:.6}."));
        format!(
            "<p>Read {}.</p>\n<p><code>{}</code> learned {} from {} in {} and {seconds:.2} s. \
             The progressive loss is {}.{}</p>\n",
            text(&report.input),
            report.optimizer,
            counted(model.weights, "weights"),
            counted(report.examples, show::examples(model.kind)),
            counted(report.passes.into(), "passes"),
            figure(report.progressive_loss),
            objective.unwrap_or_default(),
        )
    }

    pub fn page(&self) -> String {
        let name = text(self.name);
        let mut page = format!(
            "{START}<title>{name}</title>\n<style>{STYLE}</style>\n<h1>{name}</h1>\n{}",
            self.summary()
        );
        for warning in &self.history.warnings {
            let _ = writeln!(page, "<p class=\"warning\">Warning: {}</p>", text(warning));
        }
        let mut sections = self.history.sections(show::examples(self.model.kind));
        sections.extend(tables::sections(self.model, self.test));
        for (heading, body) in sections.iter().filter(|section| !section.1.is_empty()) {
            let _ = writeln!(page, "<h2>{heading}</h2>\n{body}");
        }
        page + "</html>\n"
    }
}
