//! Prints answers as `aitken predict` does: as text, or as lines of JSON.

mod csv;
mod reasons;
pub(crate) mod rows;
pub(crate) mod sentences;

use crate::model::error::Error;

/// What [`Model::predict`](crate::Model::predict) works out, and how it prints it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PredictOptions<'a> {
    /// Give each label's probability.
    pub probabilities: bool,
    /// For a CRF, list this many of the likeliest label sequences; 0 for no list.
    pub nbest: usize,
    /// For a CRF: the label column holds known labels, and `?` elsewhere.
    pub given: bool,
    /// For a CRF: each line is a text, whose spans or words are printed.
    pub raw: bool,
    /// Print one JSON object for each example.
    pub json: bool,
    /// Threads to use; 0 is one for each core.
    pub threads: usize,
    /// Print `?`, or in JSON an object with `error`, for a malformed record, and go on.
    pub skip_bad_lines: bool,
    /// Columns of a table to print before each answer, as in `id,3,7-9`. Text then becomes CSV.
    pub keep: Option<&'a str>,
    /// List this many of the likeliest classes; 0 for no list.
    pub top: usize,
    /// The class whose probability is printed, and that `threshold` and `explain` apply to.
    pub class: Option<&'a str>,
    /// Predict that class, or else the positive one, from this probability on. This replaces any
    /// cut-off that the model has.
    pub threshold: Option<f32>,
    /// For a linear model, add the columns or words that decided the answer.
    pub explain: bool,
}

impl PredictOptions<'_> {
    /// The flag of the first option that is set and that only a classifier of rows or images takes.
    fn flag_for_classes(&self) -> Option<&'static str> {
        let top = (self.top > 0).then_some("--top");
        top.or(self.class.and(Some("--class"))).or(self.threshold.and(Some("--threshold")))
    }

    /// Refuses the options that do not apply to a CRF.
    pub(crate) fn check_for_sentences(&self) -> Result<(), Error> {
        let for_tokens = self.given.then_some("--given").or((self.nbest > 0).then_some("--nbest"));
        if let Some(flag) = for_tokens.filter(|_| self.raw) {
            return Err(Error::usage(format!("{flag} does not go with --raw"))
                .remedy("leave it out: each span comes with its probability"));
        }
        let others = self.keep.and(Some("--keep")).or(self.explain.then_some("--explain"));
        let Some(flag) = self.flag_for_classes().or(others) else { return Ok(()) };
        Err(Error::usage(format!("{flag} does not apply to a CRF"))
            .remedy("leave it out; --nbest and --probabilities show how sure a CRF is"))
    }
}

/// Prints the line that stands for a malformed record. `error` is called only for JSON.
pub(crate) fn print_error(
    error: impl FnOnce() -> Error,
    options: PredictOptions,
    out: &mut Vec<u8>,
) {
    let line = match options.json {
        true => serde_json::json!({ "error": error().on_one_line() }).to_string(),
        false => "?".to_owned(),
    };
    out.extend_from_slice(line.as_bytes());
    out.push(b'\n');
}
