//! From records to rows: templates, the functions that they call, and the table of names.

mod builtin;
mod dialect;
mod expand;
mod functions;
mod regex;
mod template;
#[cfg(test)]
mod tests;
mod vocabulary;
mod wapiti;

pub(crate) use dialect::Dialect;
pub(crate) use expand::{Attributes, Expander};
#[cfg(feature = "io")]
pub(crate) use template::MAX_TEMPLATE_BYTES;
pub use template::Template;
pub(crate) use vocabulary::Vocabulary;
