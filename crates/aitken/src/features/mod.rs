//! From records to rows: templates, the functions that they call, and the table of names.

mod builtin;
mod expand;
mod functions;
mod key;
mod template;
#[cfg(test)]
mod tests;
mod vocabulary;

pub(crate) use expand::{Attributes, Expander};
pub(crate) use key::Key;
pub use template::Template;
pub(crate) use vocabulary::Vocabulary;
