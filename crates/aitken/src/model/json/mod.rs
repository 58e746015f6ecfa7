//! Records and answers in JSON. The command reads and prints its lines with this code, and
//! `predictor` joins the two ends for C and WebAssembly.

pub(crate) mod corpus_record;
mod description;
pub(crate) mod fields;
pub(crate) mod keys;
mod numbers;
pub(crate) mod predictor;
pub(crate) mod row_line;
mod row_record;
pub(crate) mod sentence_line;
pub(crate) mod syntax;
pub(crate) mod tokens;
