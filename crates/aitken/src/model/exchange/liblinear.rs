//! LIBLINEAR's model: lines of `key value`, the line `w`, and then a line of weights for each
//! feature. One more line follows if `bias` is 0 or more, for a feature of that value.

use std::fmt::Write;
use std::str::FromStr;

use crate::model::classes::MAX_CLASSES;
use crate::model::error::{Error, Result, damaged, quoted};
use crate::model::options::Loss;

pub(crate) const MAGIC: &[u8] = b"solver_type ";

const CRAMMER_SINGER: &str = "MCSVM_CS";
const ONE_CLASS: &str = "ONECLASS_SVM";

/// LIBLINEAR's solvers, each with our nearest loss. An export names the first solver of its loss.
const SOLVERS: [(&str, Loss); 12] = [
    ("L2R_LR", Loss::Logistic),
    ("L1R_LR", Loss::Logistic),
    ("L2R_LR_DUAL", Loss::Logistic),
    ("L2R_L2LOSS_SVC", Loss::SquaredHinge),
    ("L2R_L2LOSS_SVC_DUAL", Loss::SquaredHinge),
    ("L1R_L2LOSS_SVC", Loss::SquaredHinge),
    ("L2R_L1LOSS_SVC_DUAL", Loss::Hinge),
    (CRAMMER_SINGER, Loss::Hinge),
    (ONE_CLASS, Loss::Hinge),
    ("L2R_L2LOSS_SVR", Loss::Squared),
    ("L2R_L2LOSS_SVR_DUAL", Loss::Squared),
    ("L2R_L1LOSS_SVR_DUAL", Loss::Huber),
];

/// A larger weight could overflow the scores, which have 32 bits.
const MAX_WEIGHT: f64 = 1e30;

/// The contents of a LIBLINEAR model file, from any solver.
#[derive(Debug, PartialEq)]
pub(crate) struct Contents {
    pub loss: Loss,
    /// The class labels; empty in regression. Of two, the first wins if the score is above 0.
    pub labels: Vec<i32>,
    /// For each feature from index 1 on, a weight for each score.
    pub weights: Vec<f64>,
    /// The intercept of each score.
    pub intercepts: Option<Vec<f64>>,
}

fn wrong(detail: &str) -> Error {
    damaged(&format!("this LIBLINEAR file {detail}"))
}

fn number<T: FromStr>(word: &str) -> Result<T> {
    word.parse().map_err(|_| wrong(&format!("has {} where a number belongs", quoted(word))))
}

fn weight(word: &str) -> Result<f64> {
    let value = fast_float2::parse(word).ok().filter(|value: &f64| value.abs() <= MAX_WEIGHT);
    value.ok_or_else(|| wrong(&format!("has {} where a weight belongs", quoted(word))))
}

#[derive(Default)]
struct Header<'a> {
    solver: Option<(&'a str, Loss)>,
    classes: Option<usize>,
    labels: Vec<i32>,
    features: Option<usize>,
    bias: Option<f64>,
    rho: Option<f64>,
}

impl Header<'_> {
    fn take(&mut self, line: &str) -> Result<()> {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        let value = value.trim();
        match key {
            "solver_type" => {
                let solver = SOLVERS.into_iter().find(|solver| solver.0 == value);
                let unknown = || wrong(&format!("names the unknown solver {}", quoted(value)));
                self.solver = Some(solver.ok_or_else(unknown)?);
            }
            "nr_class" => self.classes = Some(number(value)?),
            "label" => self.labels = value.split_whitespace().map(number).collect::<Result<_>>()?,
            "nr_feature" => self.features = Some(number(value)?),
            "bias" => self.bias = Some(weight(value)?),
            "rho" => self.rho = Some(weight(value)?),
            _ => return Err(wrong(&format!("has the unknown line {}", quoted(line)))),
        }
        Ok(())
    }
}

impl Contents {
    /// The number of scores.
    pub fn outputs(&self) -> usize {
        if self.labels.len() > 2 { self.labels.len() } else { 1 }
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| wrong("is not text"))?;
        let (mut lines, mut header) = ((1..).zip(text.lines()), Header::default());
        for (at, line) in lines.by_ref().take_while(|line| line.1.trim_end() != "w") {
            header.take(line).map_err(|error| error.at_line(at))?;
        }
        let Header { solver: Some((solver, loss)), classes: Some(classes), .. } = header else {
            return Err(wrong("lacks nr_class"));
        };
        let (features, bias) =
            header.features.zip(header.bias).ok_or_else(|| wrong("lacks nr_feature or bias"))?;
        let labels = if solver == ONE_CLASS { vec![1, -1] } else { header.labels };
        let sound = match loss.is_regression() {
            true => classes == 2 && labels.is_empty(),
            false => classes > 0 && labels.len() == classes,
        };
        if !sound || header.rho.is_some() != (solver == ONE_CLASS) {
            return Err(wrong("has a header that contradicts itself"));
        } else if classes > MAX_CLASSES {
            return Err(Error::data(format!("this LIBLINEAR model has {classes} classes"))
                .remedy(format!("a model holds {MAX_CLASSES}")));
        }
        let mut model = Self { loss, labels, weights: Vec::new(), intercepts: None };
        let (outputs, paired) = (model.outputs(), solver == CRAMMER_SINGER && classes == 2);
        for (at, line) in lines.filter(|line| !line.1.trim().is_empty()) {
            model.take_row(line, paired).map_err(|error| error.at_line(at))?;
        }
        let rows = model.weights.len() / outputs;
        // If the final blank is missing, the file may be cut off within its last number.
        if rows.checked_sub(usize::from(bias >= 0.0)) != Some(features)
            || !text.ends_with(char::is_whitespace)
        {
            return Err(wrong("is cut short, or has more weights than its header says"));
        }
        let last = model.weights.split_off(features * outputs);
        model.intercepts = (bias >= 0.0).then(|| last.iter().map(|w| w * bias).collect());
        if let Some(rho) = header.rho {
            model.intercepts.get_or_insert_with(|| vec![0.0])[0] -= rho;
        }
        match model.intercepts.iter().flatten().all(|value| value.abs() <= MAX_WEIGHT) {
            true => Ok(model),
            false => Err(wrong("has a bias that is too large")),
        }
    }

    /// Parses a line of weights. If `paired`, only the difference of its two weights counts.
    fn take_row(&mut self, line: &str, paired: bool) -> Result<()> {
        let (start, wanted) = (self.weights.len(), if paired { 2 } else { self.outputs() });
        for word in line.split_ascii_whitespace() {
            self.weights.push(weight(word)?);
        }
        match self.weights.len() - start {
            found if found != wanted => {
                return Err(wrong(&format!("has a row of {found} weights, and not {wanted}")));
            }
            _ if paired => self.weights[start] -= self.weights.pop().unwrap_or(0.0),
            _ => {}
        }
        Ok(())
    }

    /// The bytes of the file. `loss` must be the loss of one of the solvers.
    pub fn write(&self) -> Vec<u8> {
        let solver = SOLVERS.iter().find(|solver| solver.1 == self.loss).map_or("", |s| s.0);
        let classes = if self.labels.is_empty() { 2 } else { self.labels.len() };
        let mut text = format!("solver_type {solver}\nnr_class {classes}\n");
        if !self.labels.is_empty() {
            let labels: Vec<_> = self.labels.iter().map(i32::to_string).collect();
            text += &format!("label {}\n", labels.join(" "));
        }
        let (outputs, bias) = (self.outputs(), if self.intercepts.is_some() { 1 } else { -1 });
        text += &format!("nr_feature {}\nbias {bias}\nw\n", self.weights.len() / outputs);
        for row in self.weights.chunks(outputs).chain(self.intercepts.as_deref()) {
            for &weight in row {
                // Writing to a `String` cannot fail.
                let _ = match weight as f32 {
                    0.0 => write!(text, "0 "),
                    short if f64::from(short) == weight => write!(text, "{short:?} "),
                    _ => write!(text, "{weight:?} "),
                };
            }
            text.push('\n');
        }
        text.into_bytes()
    }
}
