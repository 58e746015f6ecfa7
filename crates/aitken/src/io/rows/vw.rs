//! Vowpal Wabbit text: `label [weight] [tag]|namespace[:scale] feature[:value] ... |...`.

use std::ops::Range;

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

/// Whether a line has a bar with no more than a label, a weight and a tag before it.
pub(crate) fn fits(line: &str) -> bool {
    line.split_once('|').is_some_and(|(head, _)| {
        let (words, apart) = (head.split_ascii_whitespace(), head.ends_with([' ', '\t']));
        let numbered =
            words.clone().next().is_none_or(|first| numbers::exact(first.as_bytes()).is_some());
        !head.trim_end().contains([',', '\t', ';']) && words.count() <= 4 && (apart || numbered)
    })
}

fn parse_head(syntax: &Syntax, head: &str, rows: &mut Rows) -> Result<()> {
    let apart = head.ends_with([' ', '\t']);
    let head = head.trim_end().rsplit('\t').next().unwrap_or_default();
    let mut words = head.split_ascii_whitespace();
    let last = words.clone().next_back().unwrap_or_default();
    if last.starts_with('\'') || !apart {
        rows.head.tag = rows.word(last.strip_prefix('\'').unwrap_or(last));
        words.next_back();
    }
    if syntax.labelled && words.clone().next().is_none() && !last.is_empty() {
        return Err(Error::data(format!("this row has no label: {} is its tag", quoted(last)))
            .remedy("put a space between a label and the bar"));
    }
    syntax.label(words.next().unwrap_or_default(), rows)?;
    if let Some(weight) = words.next() {
        rows.head.weight = numbers::weight(weight.as_bytes())?;
    }
    match words.find(|word| numbers::exact(word.as_bytes()) != Some(0.0)) {
        Some(word) => Err(Error::data(format!("{} follows the label and weight", quoted(word)))
            .remedy("start a tag with ', and leave out any initial prediction")),
        None => Ok(()),
    }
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
        None => Ok((word, 1.0)),
    }
}

pub(crate) fn parse(
    syntax: &Syntax,
    line: &str,
    scratch: &mut Scratch,
    rows: &mut Rows,
) -> Result<()> {
    let Some((head, body)) = line.split_once('|') else {
        return Err(Error::data(format!("{} has no bar before its features", quoted(line)))
            .remedy("write `label | features`; for a table, give --format csv"));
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
        for word in words.filter(|word| !word.is_empty()) {
            let (name, value) = split(word, line)?;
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
