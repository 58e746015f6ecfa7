//! Prints predictions: into the user's own lines, or as JSON.

use std::borrow::Cow;
use std::io::Write;
use std::sync::OnceLock;

use super::PredictOptions;
use crate::io::sentences::sample::is_document_mark;
use crate::model::crf::decoder::{Decoded, LabelId};
use crate::model::crf::model::Crf;
use crate::model::crf::spans::SpanTags;
use crate::model::error::on_one_line;
use crate::model::json::sentence_line::{write_labels, write_spans};
use crate::model::options::Format;
use crate::model::records::joint_label;
use crate::model::records::layout::{Corpus, Layout, Separator};
use crate::model::records::sentence::{Form, Passage, Sentence};

/// The name that a header gets for the column of predicted labels.
const HEADER_NAME: &str = "prediction";

pub(crate) struct Printer<'a> {
    crf: &'a Crf,
    pub labels: &'a [String],
    options: PredictOptions<'a>,
    span_tags: OnceLock<SpanTags>,
}

// Writing to a `Vec` cannot fail, so those results are dropped.
impl<'a> Printer<'a> {
    pub fn new(crf: &'a Crf, options: PredictOptions<'a>) -> Self {
        Self { crf, labels: crf.labels(), options, span_tags: OnceLock::new() }
    }

    /// Whether a raw text is printed as its words, and not as JSON.
    pub fn prints_words(&self) -> bool {
        self.crf.layout.text.corpus == Corpus::Segmented
            && !(self.options.json || self.options.probabilities)
    }

    pub fn print(&self, sentence: &Sentence, decoded: &Decoded, out: &mut Vec<u8>) {
        if let Some(text) = sentence.passage() {
            let scheme = || self.crf.tag_scheme();
            let tags = self.span_tags.get_or_init(|| SpanTags::new(self.labels, scheme()));
            if self.prints_words() {
                print_words(tags, text, decoded, out);
            } else {
                let found = (&decoded.labels[..], &decoded.span_probabilities[..]);
                write_spans(text.0, tags.in_text(self.labels, text, found), out);
            }
            return out.push(b'\n');
        } else if matches!(sentence.form, Form::List) || (self.options.json && sentence.len() > 0) {
            write_labels(self.crf, decoded, out);
            return out.push(b'\n');
        } else if self.options.json {
            return;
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

    /// Overwrites `cells` with what is printed for a label, in each of its columns.
    fn spell(&self, label: &'a str, cells: &mut Vec<Cow<'a, str>>) {
        let layout = &self.crf.layout;
        cells.clear();
        if layout.has_joint_labels() {
            let parts = joint_label::split(label, layout.label_count());
            cells.extend(parts.iter().map(|part| on_one_line(part).into_owned().into()));
        } else {
            cells.push(on_one_line(label));
        }
    }

    fn lines(&self, sentence: &Sentence, labels: &[LabelId], marginals: &[f32], out: &mut Vec<u8>) {
        let (names, layout) = (self.labels, &self.crf.layout);
        let mut cells = Vec::new();
        for (line, token) in sentence.lines() {
            let id = token.map(|token| usize::from(labels[token]));
            let probability =
                token.zip(id).and_then(|(token, id)| marginals.get(token * names.len() + id));
            let label = id.map(|id| {
                self.spell(&names[id], &mut cells);
                &cells[..]
            });
            match (layout.format, label) {
                (Format::Crfsuite, None) => continue,
                (Format::Crfsuite, Some(label)) => {
                    out.extend_from_slice(label[0].as_bytes());
                    probability.map(|p| write!(out, "\t{p:.6}"));
                }
                (Format::Conllu, None) => out.extend_from_slice(line.as_bytes()),
                (Format::Conllu, Some(label)) => conllu_line(line, layout, label, probability, out),
                (Format::Columns, label) => {
                    self.columns_line(line, sentence.separator, label, probability, out);
                }
            }
            out.push(b'\n');
        }
    }

    /// Adds the label, and any probability, as new columns. A comment or an empty row stays as it
    /// is. A document mark or a header gets new cells too, which keep the columns even.
    fn columns_line(
        &self,
        line: &str,
        separator: u8,
        label: Option<&[Cow<str>]>,
        probability: Option<&f32>,
        out: &mut Vec<u8>,
    ) {
        let is_mark = label.is_none() && is_document_mark(line.as_bytes());
        if label.is_none() && !is_mark && (line.is_empty() || line.starts_with('#')) {
            return out.extend_from_slice(line.as_bytes());
        }
        let is_space = line.trim_ascii().is_empty();
        out.extend_from_slice((if is_space { line } else { line.trim_ascii_end() }).as_bytes());
        let layout = &self.crf.layout;
        for (at, column) in layout.label_columns().enumerate() {
            let cell = match label {
                Some(cells) => Cow::from(&*cells[at]),
                None if is_mark => "O".into(),
                None => header_name(layout, column),
            };
            out.push(separator);
            let is_csv = matches!(separator, b',' | b';');
            if is_csv && cell.contains([char::from(separator), '"']) {
                let _ = write!(out, "\"{}\"", cell.replace('"', "\"\""));
            } else if cell.is_empty()
                && layout.has_joint_labels()
                && !is_csv
                && layout.separator != Separator::Tsv
            {
                // Blanks cannot enclose an empty cell.
                out.push(b'_');
            } else {
                out.extend_from_slice(cell.as_bytes());
            }
        }
        if self.options.probabilities {
            out.push(separator);
            let _ = match label.is_some() || is_mark {
                true => write!(out, "{:.6}", probability.unwrap_or(&1.0)),
                false => write!(out, "probability"),
            };
        }
    }
}

/// Prints a segmenter's words, with a space between each two.
fn print_words(
    tags: &SpanTags,
    (text, passage): (&str, &Passage),
    decoded: &Decoded,
    out: &mut Vec<u8>,
) {
    for (index, tokens) in tags.runs(&decoded.labels).enumerate() {
        out.extend((index > 0).then_some(b' '));
        out.extend_from_slice(&text.as_bytes()[passage.bytes_of(&tokens)]);
    }
}

/// The name that a header gets for the predictions of one column of labels.
fn header_name(layout: &Layout, column: usize) -> Cow<'static, str> {
    match layout.has_joint_labels() {
        true => format!("{HEADER_NAME}_{}", on_one_line(&layout.name_of(column))).into(),
        false => HEADER_NAME.into(),
    }
}

/// Whether a line could have been printed in training by a model that reads columns. With
/// joint labels, `is_label` knows their parts.
pub(crate) fn could_be_printed(
    layout: &Layout,
    line: &str,
    is_label: impl Fn(&str) -> bool,
) -> bool {
    if layout.text.corpus == Corpus::Segmented
        || line.starts_with(r#"{"text":"#)
        || line.starts_with(r#"{"labels":"#)
    {
        return true;
    }
    let blank = if line.contains('\t') { '\t' } else { ' ' };
    let delimiter = layout.separator.delimiter().map_or(blank, char::from);
    let is_table = layout.separator.delimiter().is_some();
    let cells: Vec<_> = line.split(delimiter).filter(|cell| is_table || !cell.is_empty()).collect();
    let last_name = header_name(layout, layout.label_columns().last().unwrap_or_default());
    // A quoted cell or a label with a space is counted as several.
    let is_answer = |start: usize| {
        let answer = cells[start..].join(&delimiter.to_string());
        is_label(answer.trim_matches('"')) || answer == last_name
    };
    line.is_empty() || line.starts_with('#') || (layout.columns..cells.len()).any(is_answer)
}

/// The label goes into its own fields, and its probability into MISC.
fn conllu_line(
    line: &str,
    layout: &Layout,
    label: &[Cow<str>],
    probability: Option<&f32>,
    out: &mut Vec<u8>,
) {
    let mut fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
    for (column, cell) in layout.label_columns().zip(label) {
        fields[column] = cell;
    }
    let misc = fields.pop().unwrap_or_default();
    let _ = match probability {
        None => write!(out, "{}\t{misc}", fields.join("\t")),
        Some(p) if misc == "_" => write!(out, "{}\tProbability={p:.6}", fields.join("\t")),
        Some(p) => write!(out, "{}\t{misc}|Probability={p:.6}", fields.join("\t")),
    };
}
