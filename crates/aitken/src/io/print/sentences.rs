//! Prints predictions: into the user's own lines, or as JSON.

use std::io::Write;

use serde::Serialize;

use super::{Distribution, PredictOptions};
use crate::model::crf::decoder::{Decoded, LabelId};
use crate::model::crf::model::Crf;
use crate::model::options::Format;
use crate::model::records::sentence::Sentence;

pub(crate) struct Printer<'a> {
    crf: &'a Crf,
    pub labels: &'a [String],
    options: PredictOptions,
}

#[derive(Serialize)]
struct Line<'a> {
    labels: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    probabilities: Vec<Distribution<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nbest: Vec<Ranked<'a>>,
}

#[derive(Serialize)]
struct Ranked<'a> {
    labels: Vec<&'a str>,
    probability: f64,
}

// Writing to a `Vec` cannot fail, so those results are dropped.
impl<'a> Printer<'a> {
    pub fn new(crf: &'a Crf, options: PredictOptions) -> Self {
        Self { crf, labels: crf.labels(), options }
    }

    pub fn print(&self, sentence: &Sentence, decoded: &Decoded, out: &mut Vec<u8>) {
        if self.options.json {
            return self.json(decoded, out);
        }
        if decoded.nbest.is_empty() {
            self.lines(sentence, &decoded.labels, &decoded.marginals, out);
        }
        for (rank, (labels, probability)) in decoded.nbest.iter().enumerate() {
            let gap = if rank > 0 { "\n" } else { "" };
            let _ = writeln!(out, "{gap}# {rank} {probability:.6}");
            self.lines(sentence, labels, &decoded.marginals, out);
        }
        if sentence.closed {
            out.push(b'\n');
        }
    }

    fn json(&self, decoded: &Decoded, out: &mut Vec<u8>) {
        if decoded.labels.is_empty() {
            return;
        }
        let names = self.labels;
        let spell =
            |labels: &[LabelId]| labels.iter().map(|&id| &*names[usize::from(id)]).collect();
        let ranked = |(labels, probability): &(Vec<_>, f64)| Ranked {
            labels: spell(labels),
            probability: *probability,
        };
        let record = Line {
            labels: spell(&decoded.labels),
            probabilities: decoded
                .marginals
                .chunks(names.len())
                .map(|row| Distribution(names, row))
                .collect(),
            nbest: decoded.nbest.iter().map(ranked).collect(),
        };
        let _ = serde_json::to_writer(&mut *out, &record);
        out.push(b'\n');
    }

    fn lines(&self, sentence: &Sentence, labels: &[LabelId], marginals: &[f32], out: &mut Vec<u8>) {
        let (names, layout) = (self.labels, &self.crf.layout);
        for (line, token) in sentence.lines() {
            let id = token.map(|token| usize::from(labels[token]));
            let probability =
                token.zip(id).and_then(|(token, id)| marginals.get(token * names.len() + id));
            let label = id.map(|id| names[id].as_str());
            match (layout.format, label) {
                (Format::Crfsuite, None) => continue,
                (Format::Crfsuite, Some(label)) => {
                    out.extend_from_slice(label.as_bytes());
                    probability.map(|p| write!(out, "\t{p:.6}"));
                }
                (Format::Conllu, None) => out.extend_from_slice(line.as_bytes()),
                (Format::Conllu, Some(label)) => {
                    conllu_line(line, layout.label, label, probability, out)
                }
                // A document mark gets an O, so that the columns stay even.
                (Format::Columns, _) => {
                    let label = label.unwrap_or("O");
                    let is_space = line.trim_ascii().is_empty();
                    let line = if is_space { line } else { line.trim_ascii_end() };
                    let separator = sentence.separator;
                    out.extend_from_slice(line.as_bytes());
                    out.push(separator);
                    out.extend_from_slice(label.as_bytes());
                    if self.options.probabilities {
                        out.push(separator);
                        let _ = write!(out, "{:.6}", probability.unwrap_or(&1.0));
                    }
                }
            }
            out.push(b'\n');
        }
    }
}

/// The label goes into its own field, and its probability into MISC.
fn conllu_line(
    line: &str,
    column: usize,
    label: &str,
    probability: Option<&f32>,
    out: &mut Vec<u8>,
) {
    let mut fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
    fields[column] = label;
    let misc = fields.pop().unwrap_or_default();
    let _ = match probability {
        None => write!(out, "{}\t{misc}", fields.join("\t")),
        Some(p) if misc == "_" => write!(out, "{}\tProbability={p:.6}", fields.join("\t")),
        Some(p) => write!(out, "{}\t{misc}|Probability={p:.6}", fields.join("\t")),
    };
}
