//! What all readers of JSON share: Python's additions to it, and the errors for malformed text.

use crate::model::error::Error;

/// Python writes these words, which JSON lacks. Each comes with the JSON that is read in its place.
const PYTHON_WORDS: [(&str, &str); 3] =
    [("NaN", "null"), ("Infinity", "\"inf\""), ("-Infinity", "\"-inf\"")];

pub(super) const NESTED_LABEL: &str = "the list of labels holds a list or an object";

/// The line with JSON in place of Python's words, if it has any outside its strings.
pub(crate) fn without_python_words(line: &str) -> Option<String> {
    let (mut fixed, mut rest) = (String::new(), line);
    let (mut is_in_string, mut is_escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        let word = PYTHON_WORDS.iter().find(|(word, _)| !is_in_string && rest.starts_with(word));
        let own = &rest[..next.len_utf8()];
        let (read, written) = word.copied().unwrap_or((own, own));
        fixed.push_str(written);
        rest = &rest[read.len()..];
        is_in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
    }
    (fixed != line).then_some(fixed)
}

pub(crate) fn malformed(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if error.is_eof() {
        Error::data("this line ends in the middle of its JSON object")
            .remedy("check that the file is complete, and that each object has one line")
    } else if cause == NESTED_LABEL {
        Error::data(cause).remedy("give the labels as strings or numbers")
    } else if error.is_data() {
        Error::data(cause).remedy("shorten the list, since each place in it is a column")
    } else {
        Error::data(format!("this line is not valid JSON: {cause}, at byte {}", error.column()))
            .remedy("fix the line, or leave it out with --skip-bad-lines")
    }
}
