//! Sentences with a label for each token: CoNLL columns, CoNLL-U and CRFsuite's attributes.

pub(crate) mod columns;
pub(crate) mod conllu;
pub(crate) mod crfsuite;
pub(crate) mod file;
pub(crate) mod layout;
pub(crate) mod reader;
