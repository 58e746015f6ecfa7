//! Prints one line for each row or image: as text, as CSV with kept columns, or as JSON.

use std::borrow::Cow;
use std::io::Write;

use serde_json::{Map, Value};

use super::{PredictOptions, csv, print_error, reasons};
use crate::io::kept_columns::KeptColumns;
use crate::io::parcel::Parcel;
use crate::model::decision::{Rule, list_classes, named_class};
use crate::model::error::{Error, Result, on_one_line};
use crate::model::explainer::Explainer;
use crate::model::json::row_line::{Label, Line, LineMaker};
use crate::model::view::View;

pub(crate) struct RowPrinter<'a> {
    lines: LineMaker<'a>,
    options: PredictOptions<'a>,
    kept: Option<&'a KeptColumns>,
    /// Whether a line of text or CSV has the predicted label, and whether it has one probability.
    shows_label: bool,
    shows_probability: bool,
    pub explainer: Option<Explainer<'a>>,
}

/// The rule for a cut-off that is given at prediction.
fn given_rule(view: View, class: Option<usize>, probability: f32) -> Result<Rule> {
    if !(0.0..=1.0).contains(&probability) {
        return Err(Error::usage(format!("{probability} is not a value for --threshold"))
            .remedy("give a probability from 0 to 1"));
    } else if view.model.label_threshold().is_some() {
        return Ok(Rule::Likeliest);
    }
    let class = class.or_else(|| view.model.positive_class()).ok_or_else(|| {
        Error::usage("--threshold needs to know its class, unless the model has exactly two")
            .remedy(format!("give --class with one of {}", list_classes(view.labels())))
    })?;
    Ok(Rule::CutOff { class, probability })
}

// Writing to a `Vec` cannot fail, so those results are dropped.
impl<'a> RowPrinter<'a> {
    /// Refuses options that do not suit the model.
    pub fn new(
        view: View<'a>,
        options: PredictOptions<'a>,
        kept: Option<&'a KeptColumns>,
    ) -> Result<Self> {
        let PredictOptions { probabilities, top, threshold, explain, .. } = options;
        if options.nbest > 0 || options.given {
            return Err(Error::usage("--nbest and --given apply only to a CRF").remedy(
                "give --top, or --probabilities --json for the probability of every class",
            ));
        }
        let asked = probabilities.then_some("--probabilities").or(options.flag_for_classes());
        if let Some(flag) = asked.filter(|_| view.model.origin().is_some()) {
            return Err(Error::usage("a regressor has no probabilities")
                .remedy(format!("leave {flag} out")));
        }
        let class = view.model.classes().zip(options.class);
        let class = class.map(|(classes, name)| named_class(classes, name)).transpose()?;
        let rule = threshold.map_or(Ok(view.model.rule()), |own| given_rule(view, class, own))?;
        let asks_only_probabilities = top > 0 || (class.is_some() && !probabilities);
        let label_threshold = view.model.label_threshold().map(|own| threshold.unwrap_or(own));
        Ok(Self {
            lines: LineMaker {
                view,
                rule,
                label_threshold,
                class,
                top: top.min(view.labels().len()),
                shows_all: probabilities,
            },
            options,
            kept,
            shows_label: !asks_only_probabilities || threshold.is_some() || kept.is_some(),
            shows_probability: class.is_some() || (probabilities && top == 0),
            explainer: explain.then(|| Explainer::new(view)).transpose()?,
        })
    }

    /// The names of the cells that follow the kept ones.
    fn answer_names(&self) -> Vec<String> {
        let mut names = vec!["prediction".to_owned()];
        names.extend(self.shows_probability.then(|| "probability".to_owned()));
        let ranks = 1..=self.lines.top;
        names.extend(
            ranks.flat_map(|rank| [format!("label_{rank}"), format!("probability_{rank}")]),
        );
        names.extend(self.explainer.is_some().then(|| "explanation".to_owned()));
        names
    }

    /// The header of CSV, and nothing for any other output. A name that a kept column has already
    /// gets an underscore.
    pub fn header(&self) -> Vec<u8> {
        let (mut out, mut answer) = (Vec::new(), self.answer_names());
        if let Some(kept) = self.kept.filter(|_| !self.options.json).map(KeptColumns::names) {
            for name in &mut answer {
                while kept.contains(&name.as_str()) {
                    name.push('_');
                }
            }
            csv::print_line(kept.into_iter().chain(answer.iter().map(String::as_str)), &mut out);
        }
        out
    }

    fn kept_by_name(&self, parcel: &dyn Parcel, index: usize) -> Map<String, Value> {
        let Some(kept) = self.kept.filter(|_| self.options.json) else { return Map::new() };
        let cells = parcel.kept_cells(index).into_iter().map(Value::String);
        kept.names().into_iter().map(String::from).zip(cells).collect()
    }

    /// Prints the answer for an example with these scores. `probabilities` is overwritten.
    pub fn print(
        &self,
        (parcel, index): (&dyn Parcel, usize),
        scores: &mut [f32],
        probabilities: &mut Vec<f32>,
        out: &mut Vec<u8>,
    ) {
        let (mut line, class) = self.lines.line(scores, probabilities);
        let is_json = self.options.json;
        let tag = if is_json { parcel.tag(index) } else { "".into() };
        line.tag = &tag;
        line.kept = self.kept_by_name(parcel, index);
        let explain = |own: &Explainer| own.explain_row(parcel.examples(), index, class);
        line.explanation = self.explainer.as_ref().and_then(explain);
        if is_json {
            let _ = serde_json::to_writer(&mut *out, &line);
            out.push(b'\n');
        } else if self.kept.is_some() {
            let kept = parcel.kept_cells(index).into_iter().map(Cow::Owned);
            csv::print_line(kept.chain(self.cells(&line)), out);
        } else {
            for (at, cell) in self.cells(&line).enumerate() {
                out.extend((at > 0).then_some(b'\t'));
                out.extend_from_slice(on_one_line(&cell).as_bytes());
            }
            out.push(b'\n');
        }
    }

    /// The answer as cells of text or of CSV.
    fn cells<'l>(&self, line: &'l Line) -> impl Iterator<Item = Cow<'l, str>> + use<'l> {
        let spell = |probability: f32| Cow::Owned(format!("{probability:.6}"));
        let label = self.shows_label.then(|| match (&line.labels, line.label) {
            (Some(labels), _) => labels.join(",").into(),
            (None, Label::Class(label)) => label.into(),
            (None, Label::Number(number)) => format!("{number:?}").into(),
        });
        let of_set =
            |all: &Vec<f32>| Vec::from_iter(all.iter().copied().map(spell)).join(",").into();
        let of_answer =
            || line.set_probabilities.as_ref().map(of_set).or(line.own_probability.map(spell));
        let probability =
            self.shows_probability.then(|| line.probability.map(spell).or_else(of_answer));
        let probability = probability.flatten();
        let ranks = line.top.iter().flat_map(move |own| [own.label.into(), spell(own.probability)]);
        let reasons = line.explanation.as_ref().map(|own| reasons::line(own).into());
        label.into_iter().chain(probability).chain(ranks).chain(reasons)
    }

    /// Prints the line that stands for a malformed record, with any kept cells that it has.
    pub fn print_bad(
        &self,
        (parcel, index): (&dyn Parcel, usize),
        error: &Error,
        out: &mut Vec<u8>,
    ) {
        let error = || parcel.locate(error.clone(), index);
        if self.kept.is_none() {
            print_error(error, self.options, out);
        } else if self.options.json {
            let (error, kept) = (error().on_one_line(), self.kept_by_name(parcel, index));
            let _ = writeln!(out, "{}", serde_json::json!({ "error": error, "kept": kept }));
        } else {
            let mut cells = parcel.kept_cells(index);
            let width = cells.len() + self.answer_names().len();
            cells.push("?".to_owned());
            cells.resize(width, String::new());
            csv::print_line(cells.iter(), out);
        }
    }
}
