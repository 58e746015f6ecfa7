//! Sentences with a label for each token: columns, tables of tokens, CoNLL-U and CRFsuite's
//! attributes.

mod any_file;
mod columns;
mod comments;
mod conllu;
mod crfsuite;
pub(crate) mod file;
mod fit;
mod foreign;
mod header;
mod layout;
mod outline;
mod ragged;
pub(crate) mod reader;
mod roles;
pub(crate) mod sample;
mod separator;
