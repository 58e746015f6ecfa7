//! Text functions that the JavaScript of the npm package provides, in `npm/model.js`. In Rust they
//! would make the WebAssembly module a third larger. Each has the names of the crate that it replaces.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::vec::IntoIter;

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Each of these two reads a text, keeps its result, and returns the result's length in bytes.
    fn normalize(form: Form, text: *const u8, length: usize) -> usize;
    fn find_matches(text: *const u8, length: usize) -> usize;
    /// Writes the last result.
    fn take_result(out: *mut u8);
}

#[repr(u32)]
enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

fn normalized(form: Form, text: &str) -> IntoIter<char> {
    if text.is_ascii() {
        return Vec::from_iter(text.chars()).into_iter();
    }
    // SAFETY: the host reads only the text, and then writes as many bytes as it has announced.
    let bytes = unsafe {
        let mut bytes = vec![0; normalize(form, text.as_ptr(), text.len())];
        take_result(bytes.as_mut_ptr());
        bytes
    };
    Vec::from_iter(String::from_utf8_lossy(&bytes).chars()).into_iter()
}

pub(crate) trait UnicodeNormalization: ToString {
    fn nfc(&self) -> IntoIter<char> {
        normalized(Form::Nfc, &self.to_string())
    }

    fn nfd(&self) -> IntoIter<char> {
        normalized(Form::Nfd, &self.to_string())
    }

    fn nfkc(&self) -> IntoIter<char> {
        normalized(Form::Nfkc, &self.to_string())
    }

    fn nfkd(&self) -> IntoIter<char> {
        normalized(Form::Nfkd, &self.to_string())
    }
}

impl UnicodeNormalization for str {}
impl UnicodeNormalization for char {}

pub(crate) fn is_nfc(text: &str) -> bool {
    text.nfc().eq(text.chars())
}

/// The one regular expression of the instance's model. The host finds it in the model's description,
/// and runs it with the crate `regex` in a second module, which only such models need.
#[derive(Clone, Debug)]
pub(crate) struct Regex(String);

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, Infallible> {
        Ok(Self(pattern.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn find_iter(&self, text: &str) -> impl Iterator<Item = Match> {
        // SAFETY: the host reads only the text, and then writes the pairs that it has announced.
        let pairs = unsafe {
            let length = find_matches(text.as_ptr(), text.len());
            let mut pairs = vec![[0_u32; 2]; length.div_ceil(size_of::<[u32; 2]>())];
            take_result(pairs.as_mut_ptr().cast());
            pairs
        };
        pairs.into_iter().map(Match)
    }
}

pub(crate) struct Match([u32; 2]);

impl Match {
    pub fn start(&self) -> usize {
        self.0[0] as usize
    }

    pub fn end(&self) -> usize {
        self.0[1] as usize
    }

    pub fn is_empty(&self) -> bool {
        self.start() == self.end()
    }
}
