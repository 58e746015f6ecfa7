//! The options of evaluation on files, for every kind of model.

/// How [`Model::evaluate_with`](crate::Model::evaluate_with) reads its data.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// Threads to use; 0 is one for each core.
    pub threads: usize,
    /// Count malformed records and go on, where the first would be an error.
    pub skip_bad_lines: bool,
    /// List this many of the worst mistakes, in [`Evaluation::errors`](crate::Evaluation::errors).
    pub errors: usize,
}
