//! `--vectors` and `--lexicon`.

mod files;
mod learning;
mod words;
