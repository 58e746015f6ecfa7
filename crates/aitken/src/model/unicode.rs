//! Unicode's normal forms and regular expressions, from their crates or from JavaScript.

#[cfg(all(target_family = "wasm", feature = "npm-host"))]
pub(crate) use super::kernels::host::{Regex, UnicodeNormalization, is_nfc};
#[cfg(not(all(target_family = "wasm", feature = "npm-host")))]
pub(crate) use {
    regex::Regex,
    unicode_normalization::{UnicodeNormalization, is_nfc},
};
