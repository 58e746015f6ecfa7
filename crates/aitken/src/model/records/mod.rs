//! Examples before they are encoded: rows, sentences and images, and the schemas that a model
//! stores for reading them.

pub(crate) mod block;
pub(crate) mod cells;
pub(crate) mod convert;
pub(crate) mod crosses;
pub(crate) mod examples;
pub(crate) mod images;
pub(crate) mod indicators;
pub(crate) mod joint_label;
pub(crate) mod label_sets;
pub(crate) mod layout;
pub(crate) mod levels;
pub(crate) mod missing;
pub(crate) mod names;
pub(crate) mod namespaces;
pub(crate) mod nested;
pub(crate) mod ngrams;
pub(crate) mod notation;
pub(crate) mod numbers;
mod places;
pub(crate) mod rows;
pub(crate) mod schema;
pub(crate) mod screen;
pub(crate) mod sentence;
pub(crate) mod sentinels;
pub(crate) mod shape;
pub(crate) mod syntax;
pub(crate) mod texts;
pub(crate) mod times;
pub(crate) mod tokenizer;
pub(crate) mod tokens;
pub(crate) mod total_rows;
pub(crate) mod units;
