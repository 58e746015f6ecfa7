//! Vowpal Wabbit text: `label [weight] [tag]|namespace[:scale] feature[:value] ... |...`.

use std::ops::Range;

use super::libsvm::refuse_misspelled_number;
use super::memo::{Memo, Text};
use crate::model::error::{Error, Result, quoted};
use crate::model::kernels::{Decimals, Fields, Simd, matches, vectorised, window};
use crate::model::key::Key;
use crate::model::records::namespaces::{Crossing, cross};
use crate::model::records::numbers::{self, MAX_VALUE, shown};
use crate::model::records::rows::{NamePart, Rows};
use crate::model::records::syntax::{Syntax, Target, put_named};

/// What the rows of one chunk share.
#[derive(Default)]
pub(crate) struct Scratch {
    words: Fields,
    /// The length of each word's name, and the text and the number after each colon.
    name_lengths: Vec<u8>,
    decimals: Vec<Decimals>,
    values: Vec<[f64; 8]>,
    /// The names that have come without a value. Those are mostly categories, which come again.
    indicators: Memo<Target>,
    crossing: Crossing,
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
#[inline(never)]
fn split(word: &[u8]) -> Result<(&[u8], f64)> {
    let Some(colon) = word.iter().position(|&byte| byte == b':') else { return Ok((word, 1.0)) };
    match numbers::exact(&word[colon + 1..]) {
        Some(value) => Ok((&word[..colon], numbers::checked(value, || shown(word))?)),
        None if colon + 1 == word.len() => {
            Err(Error::data(format!("{} has no value after its colon", shown(word)))
                .remedy("write name:value with no space, or the name alone"))
        }
        None => refuse_misspelled_number(word, &word[colon + 1..]).map(|()| (word, 1.0)),
    }
}

/// Fills in a row from a line, which also comes as the start of padded text.
pub(crate) fn parse(
    syntax: &Syntax,
    (line, padded): (&str, &[u8]),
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
    let body = line.len() - body.len()..line.len();
    vectorised!(simd => {
        scratch.read_words(simd, padded, body.clone());
        scratch.take_words(simd, syntax, (padded, body.start), rows)
    })?;
    if syntax.schema.crosses.is_empty() { Ok(()) } else { cross(syntax, &scratch.crossing, rows) }
}

impl Scratch {
    /// Splits `text[body]` at blanks and bars, and reads the numbers after the words' colons.
    #[inline(always)]
    fn read_words<S: Simd>(&mut self, simd: S, text: &[u8], body: Range<usize>) {
        self.words.split(
            text,
            body,
            #[inline(always)]
            |bytes| {
                let blanks = matches(simd, bytes, b' ') | matches(simd, bytes, b'\t');
                blanks | matches(simd, bytes, b'\x0c') | matches(simd, bytes, b'|')
            },
        );
        self.name_lengths.resize(self.name_lengths.len().max(self.words.len()), 0);
        let mut count = 0;
        for (word, name_length) in self.words.iter().zip(&mut self.name_lengths) {
            let (start, length) = (word.start, word.end - word.start);
            // A name that is longer than the window is cut short here, and found out later.
            let colon = matches(simd, window(text, start), b':').trailing_zeros() as usize;
            *name_length = colon.min(length) as u8;
            if colon < length {
                if count == 8 * self.decimals.len() {
                    self.decimals.push(Decimals::default());
                    self.values.push([0.0; 8]);
                }
                let value = window(text, start + colon + 1).first_chunk().expect("it fits");
                self.decimals[count / 8].set(count % 8, value, length - colon - 1);
                count += 1;
            }
        }
        for (decimals, values) in self.decimals[..count.div_ceil(8)].iter().zip(&mut self.values) {
            *values = decimals.read(simd).into();
        }
    }

    /// Gives the row the words that have been read. The first starts at `first`.
    #[inline(always)]
    fn take_words<S: Simd>(
        &mut self,
        simd: S,
        syntax: &Syntax,
        (text, first): (&[u8], usize),
        rows: &mut Rows,
    ) -> Result<()> {
        self.crossing.clear();
        let (mut space, mut values) = (Space::default(), self.values.as_flattened().iter());
        let has_crosses = !syntax.schema.crosses.is_empty();
        for (word, &length) in self.words.iter().zip(&self.name_lengths) {
            let (bytes, is_first) = (window(text, word.start), word.start == first);
            let starts_space = is_first || text[word.start - 1] == b'|';
            let (word, length) = (&text[word], usize::from(length));
            let has_value = length < word.len();
            let value =
                space.scale * if has_value { *values.next().unwrap_or(&f64::NAN) } else { 1.0 };
            // This is false of NaN, which stands for any value that has not been read.
            let is_plain = value.abs() <= MAX_VALUE && (1..bytes.len()).contains(&length);
            if starts_space {
                space = Space::new(word)?;
                self.crossing.begin_space(space.name.0);
            } else if !is_plain || has_crosses {
                space.take_any(syntax, word, &mut self.crossing, rows)?;
            } else if has_value {
                space.target(syntax, bytes, length, rows).add(value, rows);
            } else {
                let indicator = Text { owner: space.name.1.hash, bytes, length };
                let known = self.indicators.get(simd, indicator);
                let target = known.unwrap_or_else(|| {
                    let target = space.target(syntax, bytes, length, rows);
                    self.indicators.insert(indicator, target);
                    target
                });
                target.add(value, rows);
            }
        }
        Ok(())
    }
}

/// The namespace of the words that follow a bar.
struct Space<'a> {
    name: NamePart<'a>,
    scale: f64,
    /// How many of its words have had no name.
    nameless: u32,
}

impl Default for Space<'_> {
    fn default() -> Self {
        Self { name: NamePart::of(b""), scale: 1.0, nameless: 0 }
    }
}

impl<'a> Space<'a> {
    /// The namespace of a word that touches its bar.
    fn new(word: &'a [u8]) -> Result<Self> {
        let (name, scale) = split(word)?;
        Ok(Self { name: NamePart::of(name), scale, nameless: 0 })
    }

    /// The target of the name that is the first `length` of the bytes.
    #[inline(always)]
    fn target(&self, syntax: &Syntax, bytes: &[u8; 64], length: usize, rows: &mut Rows) -> Target {
        let name = match bytes.first_chunk() {
            Some(&short) if length <= 8 => NamePart(&bytes[..length], Key::of_short(short, length)),
            _ => NamePart::of(&bytes[..length]),
        };
        match self.name.0 {
            [] => Target::of(syntax, &[name], rows),
            _ => Target::of(syntax, &[self.name, NamePart::of(b"^"), name], rows),
        }
    }

    /// Takes any word, or finds its fault.
    #[inline(never)]
    fn take_any(
        &mut self,
        syntax: &Syntax,
        word: &[u8],
        crossing: &mut Crossing,
        rows: &mut Rows,
    ) -> Result<()> {
        if word.is_empty() {
            return Ok(());
        }
        let ((mut name, value), mut digits) = (split(word)?, itoa::Buffer::new());
        if name.is_empty() && syntax.schema.numbers_nameless {
            name = digits.format(self.nameless).as_bytes();
            self.nameless += 1;
        }
        let name = [self.name, NamePart::of(b"^"), NamePart::of(name)];
        let name = &name[if self.name.0.is_empty() { 2 } else { 0 }..];
        if !syntax.schema.crosses.is_empty() {
            crossing.push(name, self.scale * value);
        }
        put_named(syntax, name, self.scale * value, rows)
    }
}
