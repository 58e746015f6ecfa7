//! Turns a Python sequence of tokens into a sentence, with python-crfsuite's names for features.
//!
//! ```text
//! {"k": "v"} → k:v = 1      {"k": 3} → k = 3       {"k": ["a", "b"]} → k:a, k:b
//! ["a", "b"] → a, b         {"k": {"n": "v"}} → k:n:v       {"k": [0.5, -1]} → k:0 = 0.5, k:1 = -1
//! ```

use aitken::Model;
use aitken::binding::{self, Tokens};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple,
};

use crate::crfsuite::ItemSequence;
use crate::errors::{about, wrong_type};

/// Values beyond this would overflow the scores, which are 32-bit.
const MAX_VALUE: f64 = 1e12;

/// Deeper features most likely hold themselves.
const MAX_DEPTH: usize = 64;

/// What a token that is no dict is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// A string is a word, a tuple is a word with further columns, and a list is attributes.
    Guess,
    /// A list is columns too.
    Words,
    /// A tuple is attributes too.
    Attributes,
    /// As in python-crfsuite: a string is its characters, zeros are kept, and a NUL ends a name.
    Crfsuite,
}

impl Rules {
    /// Those of a model, or of one that is yet to be trained.
    pub fn of(model: Option<&Model>, has_template: bool) -> Self {
        let words = |model: &Model| binding::view(model).reads_words();
        Self::by_tokens(model.map(words), has_template)
    }

    /// `words` tells whether a model's tokens are words, once that is known.
    pub fn by_tokens(words: Option<bool>, has_template: bool) -> Self {
        match words {
            Some(true) => Self::Words,
            Some(false) => Self::Attributes,
            None if has_template => Self::Words,
            None => Self::Guess,
        }
    }
}

/// Adds the tokens of `sequence` to `out`. An error's message starts with any token's `[index]`.
pub fn convert(
    sequence: &Bound<PyAny>,
    labels: Option<&Bound<PyAny>>,
    rules: Rules,
    out: &mut Tokens,
) -> PyResult<()> {
    if rules != Rules::Crfsuite && is_text(sequence) || sequence.is_instance_of::<PyDict>() {
        return Err(wrong_type(
            "a sequence",
            sequence,
            "a list of tokens for each sequence; `extract` reads raw text",
        ));
    }
    if let Ok(converted) = sequence.cast::<ItemSequence>() {
        return copy(&converted.get().0, labels, out);
    }
    let items = as_list(sequence)?;
    let labels = labels.map(|labels| one_each(labels, items.len())).transpose()?;
    let mut writer = Writer { out, rules, prefix: String::new(), depth: 0, words: None };
    for (index, item) in items.iter().enumerate() {
        let label = labels.as_ref().map(|labels| labels.get_item(index)).transpose()?;
        let written = writer.token(&item, label.as_ref());
        written.map_err(|error| about(item.py(), format_args!("[{index}]"), error))?;
    }
    if rules == Rules::Crfsuite {
        out.cut_at_nul();
    }
    Ok(())
}

/// Checks the labels of a sequence on their own. An error's message starts with any `[index]`.
#[cold]
pub fn check_labels(labels: &Bound<PyList>, rules: Rules) -> PyResult<()> {
    labels.iter().enumerate().try_for_each(|(index, label)| {
        let checked = label_text(&label, rules).map(drop);
        checked.map_err(|error| about(label.py(), format_args!("[{index}]"), error))
    })
}

#[inline]
fn label_text<'a>(label: &'a Bound<PyAny>, rules: Rules) -> PyResult<&'a str> {
    match text(label)? {
        Some("") if rules != Rules::Crfsuite => {
            Err(PyValueError::new_err("the label is empty\nhelp: give it a name"))
        }
        None if label.is_none() && rules != Rules::Crfsuite => Ok(Tokens::UNKNOWN_LABEL),
        text => text.ok_or_else(|| wrong_type("a label", label, "a string")),
    }
}

fn one_each<'py>(labels: &Bound<'py, PyAny>, tokens: usize) -> PyResult<Bound<'py, PyList>> {
    let labels = as_list(labels)?;
    match labels.len() {
        found if found == tokens => Ok(labels),
        found => Err(PyValueError::new_err(format!(
            "the numbers of items and labels differ: |x| = {tokens}, |y| = {found}\n\
             help: give one label for each token"
        ))),
    }
}

/// Fills `out` with tokens that were converted before.
fn copy(tokens: &Tokens, labels: Option<&Bound<PyAny>>, out: &mut Tokens) -> PyResult<()> {
    out.copy_from(tokens);
    let labels = labels.map(|labels| one_each(labels, tokens.count())).transpose()?;
    for (token, label) in labels.into_iter().flatten().enumerate() {
        out.relabel(token, text(&label)?.ok_or_else(|| wrong_type("a label", &label, "a string"))?);
    }
    Ok(())
}

pub fn as_list<'py>(items: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    match items.cast::<PyList>() {
        Ok(list) => Ok(list.clone()),
        Err(_) => Ok(items.py().get_type::<PyList>().call1((items,))?.cast_into()?),
    }
}

fn is_text(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>()
}

/// The text of a `str`, or of `bytes` in UTF-8.
#[inline]
pub fn text<'a>(object: &'a Bound<PyAny>) -> PyResult<Option<&'a str>> {
    if let Ok(string) = object.cast_exact::<PyString>() {
        return string.to_str().map(Some);
    }
    match (object.cast::<PyString>(), object.cast::<PyBytes>()) {
        (Ok(string), _) => string.to_str().map(Some),
        (_, Ok(bytes)) => str::from_utf8(bytes.as_bytes()).map(Some).map_err(|_| {
            PyValueError::new_err(format!("{bytes} is not UTF-8\nhelp: decode it first"))
        }),
        _ => Ok(None),
    }
}

struct Writer<'a> {
    out: &'a mut Tokens,
    rules: Rules,
    /// The keys that lead to the features in hand, each with its colon, and their number.
    prefix: String,
    depth: usize,
    /// Whether the tokens so far were words.
    words: Option<bool>,
}

impl Writer<'_> {
    fn token(&mut self, item: &Bound<PyAny>, label: Option<&Bound<PyAny>>) -> PyResult<()> {
        self.out.token(label.map_or(Ok(""), |label| label_text(label, self.rules))?);
        let is_word = match self.rules {
            _ if item.is_instance_of::<PyDict>() => false,
            Rules::Guess => is_text(item) || item.is_instance_of::<PyTuple>(),
            Rules::Words => true,
            Rules::Attributes => is_text(item),
            Rules::Crfsuite => false,
        };
        if *self.words.get_or_insert(is_word) != is_word {
            return Err(wrong_type("this token", item, "all tokens in the form of the first"));
        }
        if is_word { self.word(item) } else { self.features(item) }?;
        self.check_size()
    }

    fn check_size(&self) -> PyResult<()> {
        match self.out.bytes() > Tokens::MAX_BYTES {
            true => Err(PyValueError::new_err("the sequence is over 1 GiB\nhelp: split it")),
            false => Ok(()),
        }
    }

    fn word(&mut self, item: &Bound<PyAny>) -> PyResult<()> {
        let cells = if is_text(item) { PyList::new(item.py(), [item])? } else { as_list(item)? };
        if cells.is_empty() {
            return Err(PyValueError::new_err("the token is empty\nhelp: give its word"));
        }
        cells.iter().try_for_each(|cell| {
            self.out.column(text(&cell)?.ok_or_else(|| wrong_type("a column", &cell, "a string"))?);
            Ok(())
        })
    }

    /// A token, or the value of a key: a dict, or a collection of names or numbers.
    fn features(&mut self, features: &Bound<PyAny>) -> PyResult<()> {
        if let Ok(dict) = features.cast::<PyDict>() {
            // A value's own code could change the dict, and the iterator would then panic.
            let len = dict.len();
            for (key, value) in dict {
                let name = text(&key)?.ok_or_else(|| wrong_type("a key", &key, "a string"))?;
                let written = self.entry(name, &value);
                written.map_err(|error| about(key.py(), format_args!("[{name:?}]"), error))?;
                if dict.len() != len {
                    return Err(PyValueError::new_err("the dict changed while it was read"));
                }
            }
            return Ok(());
        }
        let is_set = features.is_instance_of::<PySet>() || features.is_instance_of::<PyFrozenSet>();
        let members = as_list(features)
            .map_err(|_| wrong_type("a token", features, "a dict or a list of features"))?;
        if is_set {
            // Its order changes from one process to the next, and the model would too.
            members.sort()?;
        }
        for (index, member) in members.iter().enumerate() {
            match text(&member)? {
                Some(name) => self.out.attribute(&[&self.prefix, name], 1.0),
                None if is_set => return Err(wrong_type("a member", &member, "a string")),
                None => {
                    let value = member.extract().map_err(|_| {
                        wrong_type("a member", &member, "strings, or the numbers of a vector")
                    })?;
                    self.number(itoa::Buffer::new().format(index), value)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn entry(&mut self, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
        if let Ok(flag) = value.cast_exact::<PyBool>() {
            self.number(name, f64::from(flag.is_true()))
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            self.number(name, number.value())
        } else if let Some(word) = text(value)? {
            self.out.attribute(&[&self.prefix, name, ":", word], 1.0);
            Ok(())
        } else if value.is_instance_of::<PyDict>() || value.is_instance_of::<PyList>() {
            self.nested(name, value)
        } else {
            self.other(name, value)
        }
    }

    #[inline(never)]
    fn other(&mut self, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
        if !value.is_instance_of::<PyInt>() && value.len().is_ok() {
            // An array gives its numbers far sooner all at once.
            let list = value.getattr_opt(intern!(value.py(), "tolist"))?;
            return self.nested(name, &list.map_or(Ok(value.clone()), |list| list.call0())?);
        }
        let wanted = "a string, a number, a bool, or a list, vector or dict of those";
        self.number(name, value.extract().map_err(|_| wrong_type("a value", value, wanted))?)
    }

    fn nested(&mut self, name: &str, features: &Bound<PyAny>) -> PyResult<()> {
        if self.depth == MAX_DEPTH {
            return Err(PyValueError::new_err("the features are nested too deeply"));
        }
        let outer = self.prefix.len();
        self.prefix.extend([name, ":"]);
        self.depth += 1;
        self.features(features)?;
        self.depth -= 1;
        self.prefix.truncate(outer);
        self.check_size()
    }

    #[inline]
    fn number(&mut self, name: &str, value: f64) -> PyResult<()> {
        if !(-MAX_VALUE..=MAX_VALUE).contains(&value) {
            return Err(PyValueError::new_err(format!(
                "{value:?} is not a number between -1e12 and 1e12\n\
                 help: leave the feature out, or give it in larger units"
            )));
        } else if value != 0.0 || self.rules == Rules::Crfsuite {
            self.out.attribute(&[&self.prefix, name], value as f32);
        }
        Ok(())
    }
}
