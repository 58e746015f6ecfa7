//! Vowpal Wabbit text: `label [weight] [tag]|namespace[:scale] feature[:value] ... |...`.

use std::ops::Range;

use super::libsvm::refuse_misspelled_number;
use crate::model::error::{Error, Result, quoted};
use crate::model::key::Key;
use crate::model::records::numbers::{self, shown};
use crate::model::records::rows::{NamePart, Rows};
use crate::model::records::syntax::{Syntax, put_named};

/// The features that crosses may add to one row.
const MAX_CROSSED: usize = 1 << 20;

/// In a cross, this stands for every namespace.
const ANY: char = ':';

/// A row's features by their full names, for crosses.
#[derive(Default)]
pub(crate) struct Scratch {
    names: Vec<u8>,
    features: Vec<(Range<usize>, Key, f64)>,
    /// Each namespace's first letter, and its features.
    spaces: Vec<(char, Range<usize>)>,
}

/// The text before the first bar, as its label and weight, and any tag as it is written.
fn split_tag(head: &str) -> (&str, Option<&str>) {
    let touches_bar = !head.ends_with([' ', '\t']);
    // Vowpal Wabbit leaves out any text before a tab.
    let head = head.trim_end().rsplit('\t').next().unwrap_or_default();
    let (words, last) = head.rsplit_once(' ').unwrap_or(("", head));
    let is_tag = last.starts_with('\'') || (touches_bar && !last.is_empty());
    if is_tag { (words, Some(last)) } else { (head, None) }
}

fn is_number(word: &str) -> bool {
    numbers::exact(word.as_bytes()).is_some()
}

/// Whether a line has a bar with no more than a label, a weight and a tag before it.
pub(crate) fn fits(line: &str) -> bool {
    let Some((head, body)) = line.split_once('|') else { return false };
    if head.trim_end().contains('\t') {
        // A cell of a TSV file may hold a bar, but hardly with a name and a value after it.
        let is_valued = |word: &str| {
            word.split_once(':').is_some_and(|(name, value)| {
                name.starts_with(char::is_alphabetic) && is_number(value)
            })
        };
        return head.split('\t').next().is_some_and(is_number)
            && body.split_ascii_whitespace().any(is_valued);
    }
    let (words, tag) = split_tag(head);
    let words: Vec<_> = words.split_ascii_whitespace().collect();
    // The labels of Vowpal Wabbit's other tasks fit too, so that the error can name them.
    let is_list = |word: &&str| word.split([',', ':']).all(is_number);
    let is_label = match words[..] {
        [] => tag.is_none_or(|tag| tag.starts_with('\'')),
        [first, ..] if is_number(first) => {
            words.len() <= 4
                && words.iter().all(|word| is_list(word) || !word.contains([',', ';', '#']))
        }
        [first, ..] if is_list(&first) => words.iter().all(is_list),
        [first, ref rest @ ..] => {
            // The first cell of a table may be a title such as `Home | Shop`.
            ![first, body].iter().any(|text| text.contains([',', ';', '\t']))
                && rest.iter().all(|word| is_number(word))
                && tag.is_none_or(|tag| tag.starts_with('\''))
        }
    };
    // An SVMlight comment may hold a bar, and a row of a table need have no blank.
    let is_tag = |tag: &str| !tag.starts_with('#') && body.contains([' ', '\t']);
    is_label && tag.is_none_or(is_tag)
}

/// Whether most labels in some text are numbers, so that a word among them is a mistake.
pub(crate) fn has_numeric_labels(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let heads = text.split(['\r', '\n']).filter_map(|line| line.split_once('|'));
    let labels = heads.filter_map(|(head, _)| split_tag(head).0.split_ascii_whitespace().next());
    // A number with a stray quote or a typographic minus is no name either.
    let is_name = |label: &str| !is_number(label) && label.contains(char::is_alphabetic);
    labels.map(|label| if is_name(label) { -1 } else { 1 }).sum::<i64>() >= 0
}

/// Whether a line has at most a tag before its bar. A tag that may be meant as the label is an error.
#[inline]
pub(crate) fn is_unlabelled(syntax: &Syntax, line: &[u8]) -> bool {
    let Some(bar) = memchr::memchr(b'|', line) else { return false };
    match line[..bar].trim_ascii() {
        [] => true,
        tag @ [b'\'', ..] => !tag.iter().any(u8::is_ascii_whitespace),
        tag => {
            syntax.schema.numeric_labels
                && !line[..bar].iter().any(u8::is_ascii_whitespace)
                && tag[0].is_ascii_alphabetic()
        }
    }
}

fn parse_head(syntax: &Syntax, (words, tag): (&str, Option<&str>), rows: &mut Rows) -> Result<()> {
    let mut words = words.split_ascii_whitespace();
    let label = words.next().unwrap_or_default();
    if let Some(tag) = tag {
        rows.head.tag = rows.word(tag.strip_prefix('\'').unwrap_or(tag));
        if syntax.labelled && label.is_empty() {
            return Err(Error::data(format!("this row has no label: {} is its tag", quoted(tag)))
                .remedy(
                    "put a space between a label and the bar; for a table, give --format csv",
                ));
        }
    }
    if syntax.labelled && label.bytes().any(|byte| byte == b',' || byte == b':') {
        return Err(Error::data(format!("{} is not one class or one number", quoted(label))).remedy(
            "give each row one label, with a decimal point; several labels, costs and actions cannot be learned",
        ));
    }
    syntax.label(label, rows)?;
    if let Some(weight) = words.next() {
        rows.head.weight = numbers::weight(weight.as_bytes())?;
    }
    match words.find(|word| numbers::exact(word.as_bytes()) != Some(0.0)) {
        Some(word) => Err(Error::data(format!("{} follows the label and weight", quoted(word)))
            .remedy("start a tag with ', and leave out any initial prediction")),
        None => Ok(()),
    }
}

#[inline]
fn has_tabs_between_words(head: &str) -> bool {
    head.trim().contains('\t') && head.matches('\t').count() > 1
}

/// The head of a line that has no features. Any other line without a bar is likely no row at all.
#[cold]
fn lone_head(line: &str) -> Result<(&str, Option<&str>)> {
    let (words, tag) = match line.trim_end().rsplit_once(' ') {
        Some((words, tag)) if tag.starts_with('\'') => (words, Some(tag)),
        _ => (line, None),
    };
    if line.trim().contains('\t') || !words.split_ascii_whitespace().all(is_number) {
        return Err(Error::data(format!("{} has no bar before its features", quoted(line)))
            .remedy("write `label | features`; for a table, give --format csv"));
    }
    Ok((words, tag))
}

/// A word's name and value. Without a number after a colon, the whole word is the name.
#[inline]
fn split<'a>(word: &'a [u8], line: &'a [u8]) -> Result<(&'a [u8], f64)> {
    let Some(colon) = word.iter().position(|&byte| byte == b':') else { return Ok((word, 1.0)) };
    // The rest of the line lets the quick reader look past the word.
    let rest = &line[word.as_ptr().addr() - line.as_ptr().addr() + colon + 1..];
    match numbers::any_number(rest, word.len() - colon - 1) {
        Some(value) => Ok((&word[..colon], numbers::checked(value, || shown(word))?)),
        None if colon + 1 == word.len() => {
            Err(Error::data(format!("{} has no value after its colon", shown(word)))
                .remedy("write name:value with no space, or the name alone"))
        }
        None => refuse_misspelled_number(word, &word[colon + 1..]).map(|()| (word, 1.0)),
    }
}

pub(crate) fn parse(
    syntax: &Syntax,
    line: &str,
    scratch: &mut Scratch,
    rows: &mut Rows,
) -> Result<()> {
    let (head, body) = match line.split_once('|') {
        Some((head, _)) if has_tabs_between_words(head) => {
            return Err(Error::data("tabs separate the words before the bar").remedy(
                "write spaces there, since Vowpal Wabbit leaves out any text before a tab",
            ));
        }
        Some((head, body)) => (split_tag(head), body),
        None => (lone_head(line)?, ""),
    };
    parse_head(syntax, head, rows)?;
    rows.dense_mut().copy_from_slice(&syntax.absent);
    let Scratch { names, features, spaces } = scratch;
    names.clear();
    features.clear();
    spaces.clear();
    let (line, caret) = (line.as_bytes(), NamePart::of(b"^"));
    for section in body.split('|') {
        let mut words = section.as_bytes().split(u8::is_ascii_whitespace);
        let (space, scale) = split(words.next().unwrap_or_default(), line)?;
        let (space, first) = (NamePart::of(space), features.len());
        let (mut places, mut digits) = (0_u32.., itoa::Buffer::new());
        for word in words.filter(|word| !word.is_empty()) {
            let (mut name, value) = split(word, line)?;
            if name.is_empty() && syntax.schema.numbers_nameless {
                name = digits.format(places.next().unwrap_or_default()).as_bytes();
            }
            let name =
                &[space, caret, NamePart::of(name)][if space.0.is_empty() { 2 } else { 0 }..];
            put_named(syntax, name, scale * value, rows)?;
            if !syntax.schema.crosses.is_empty() {
                let start = names.len();
                name.iter().for_each(|part| names.extend_from_slice(part.0));
                features.push((start..names.len(), Key::of(&names[start..]), scale * value));
            }
        }
        let letter = section.chars().next().filter(|_| !space.0.is_empty());
        spaces.push((letter.unwrap_or(' '), first..features.len()));
    }
    if syntax.schema.crosses.is_empty() { Ok(()) } else { cross(syntax, scratch, rows) }
}

/// Each pair of features is crossed once, under a name that does not depend on their order.
fn cross(syntax: &Syntax, scratch: &Scratch, rows: &mut Rows) -> Result<()> {
    let Scratch { names, features, spaces } = scratch;
    let is = |letter: char, wanted: char| wanted == letter || wanted == ANY;
    let part = |at: usize| NamePart(&names[features[at].0.clone()], features[at].1);
    let (star, mut count) = (NamePart::of(b"*"), 0);
    for (index, (a, left)) in spaces.iter().enumerate() {
        for (b, right) in &spaces[index..] {
            let asked = |&[x, y]: &[char; 2]| (is(*a, x) && is(*b, y)) || (is(*a, y) && is(*b, x));
            if !syntax.schema.crosses.iter().any(asked) {
                continue;
            }
            count += left.len() * right.len();
            if count > MAX_CROSSED {
                return Err(Error::data(format!("this row's crosses pass {MAX_CROSSED} features"))
                    .remedy("cross fewer namespaces, or smaller ones"));
            }
            for i in left.clone() {
                for j in right.start.max(i)..right.end {
                    let [x, y] = if part(i).0 <= part(j).0 { [i, j] } else { [j, i] }.map(part);
                    put_named(syntax, &[x, star, y], features[i].2 * features[j].2, rows)?;
                }
            }
        }
    }
    Ok(())
}
