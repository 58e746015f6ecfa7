//! LIBSVM and SVMlight: `label index:value ... # comment`.
//!
//! The words of a line are found first, 64 bytes at a time, and then read eight at a time. Those
//! that are too long for that, or are no pairs, are read again one by one.

use std::ops::Range;
use std::sync::Arc;

use crate::io::breaks::{Breaks, records};
use crate::model::error::{Error, Result};
use crate::model::kernels::{self, Fields, Pairs, Simd, SparseRow, window};
use crate::model::params::Feature;
use crate::model::records::numbers::{self, WINDOW, shown};
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::records::syntax::{Syntax, put_indexed};

/// The first words of a line, without any comment.
pub(crate) fn first_words(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split('#').next().unwrap_or_default().split_ascii_whitespace().take(9)
}

/// Whether the words after the first start with `index:`, one mistake aside. A table may hold a
/// time of day, but then has a delimiter too.
pub(crate) fn fits(line: &str) -> bool {
    let mut words = first_words(line);
    let has_number =
        words.clone().next().is_some_and(|label| numbers::exact(label.as_bytes()).is_some());
    let is_pair = |word: &&str| {
        word.split_once(':').is_some_and(|(index, value)| {
            let is_value = !value.contains([',', ';', ':', '|'])
                || (has_number && has_decimal_comma(value.as_bytes()));
            (matches!(index, "qid" | "sid" | "cost") || index.parse::<u64>().is_ok()) && is_value
        })
    };
    let pairs = words.clone().filter(is_pair).count();
    pairs > 0 && words.nth(pairs + 1 + pairs.min(2) / 2).is_none()
}

fn has_decimal_comma(value: &[u8]) -> bool {
    memchr::memchr(b',', value).is_some_and(|comma| {
        let (whole, fraction) = (&value[..comma], &value[comma + 1..]);
        fraction.first().is_some_and(u8::is_ascii_digit)
            && numbers::exact(&[whole, b".", fraction].concat()).is_some()
    })
}

/// Refuses a word whose value is a number as a spreadsheet or an editor may have spoiled it.
pub(crate) fn refuse_misspelled_number(word: &[u8], value: &[u8]) -> Result<()> {
    let is_number = |text: &[u8]| numbers::exact(text).is_some();
    let padding = value.iter().rev().take_while(|byte| b",;\"".contains(byte)).count();
    let (fault, remedy) = if has_decimal_comma(value) {
        (
            "a comma in its number",
            "write numbers with a decimal point, and with no mark between thousands",
        )
    } else if value.strip_prefix("\u{2212}".as_bytes()).is_some_and(is_number) {
        ("a typographic minus", "write a hyphen in its place")
    } else if padding > 0 && is_number(&value[..value.len() - padding]) {
        (
            "a delimiter or a quote after its number",
            "save the file as plain text, and not as a table",
        )
    } else {
        return Ok(());
    };
    Err(Error::data(format!("{} has {fault}", shown(word))).remedy(remedy))
}

/// The syntax for a file that starts with `text`. A model of a matrix has numbered its columns from
/// 1, but scikit-learn writes that matrix from the index 0, which a file shows by having it.
pub(crate) fn syntax_for(syntax: &Arc<Syntax>, text: &[u8]) -> Arc<Syntax> {
    let has_zero = |line: Range<usize>| {
        first_words(&String::from_utf8_lossy(&text[line])).any(|word| word.starts_with("0:"))
    };
    if syntax.schema.first_index != Some(1) || !records(text, Breaks::Lines).any(has_zero) {
        return syntax.clone();
    }
    let own = Syntax::new(syntax.schema.clone(), syntax.labelled, syntax.normalize);
    Arc::new(Syntax { index_shift: 1, ..own })
}

/// The words of a line after its label, and what the vector kernel made of each.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Whether any line of the chunk may have a comment.
    pub has_comments: bool,
    words: Fields,
    pairs: Vec<Pairs>,
    indices: Vec<[u64; 8]>,
    values: Vec<[f64; 8]>,
}

impl Scratch {
    /// Reads the words of `text[range]`, and appends a feature for each. Returns whether those are
    /// right as they are: all words are pairs, their indices rise, and no value is 0.
    #[inline(always)]
    fn read<S: Simd>(
        &mut self,
        simd: S,
        (text, range): (&[u8], Range<usize>),
        features: &mut Vec<Feature>,
    ) -> bool {
        self.words.split(
            text,
            range,
            #[inline(always)]
            |bytes| kernels::blanks(simd, bytes),
        );
        let (count, groups) = (self.words.len(), self.words.len().div_ceil(8));
        if self.pairs.len() < groups {
            self.grow(groups);
        }
        for (group, pairs) in self.pairs[..groups].iter_mut().enumerate() {
            let word = self.words.eight(group);
            for lane in 0..8 {
                let (start, length) = word(lane);
                pairs.set(lane, window(text, start), length);
            }
        }
        let (mut row, end) = (SparseRow::new(simd), features.len() + count);
        let results = self.indices.iter_mut().zip(&mut self.values);
        for (pairs, results) in self.pairs[..groups].iter().zip(results) {
            let (indices, values) = pairs.read(simd);
            (*results.0, *results.1) = (indices.into(), values.into());
            let eight: [Feature; 8] = bytemuck::cast(row.add(indices, values, count));
            features.extend_from_slice(&eight);
        }
        features.truncate(end);
        row.is_ordinary()
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.pairs.resize(len, Pairs::default());
        self.indices.resize(len, [0; 8]);
        self.values.resize(len, [0.0; 8]);
    }
}

/// The index and value of a pair that starts `bytes`, if both are plain.
#[inline(always)]
fn plain_pair(bytes: &[u8], length: usize) -> Option<(u64, f64)> {
    let window: &[u8; WINDOW + 9] = bytes.first_chunk()?;
    let (index, count) = numbers::digits(window);
    let value =
        numbers::decimal(window[count + 1..].first_chunk()?, length.wrapping_sub(count + 1));
    value.filter(|_| count > 0 && window[count] == b':').map(|value| (index, value))
}

/// The index and value of any other word, unless it is one of SVMlight's own.
#[inline(never)]
fn other_pair(word: &[u8], rows: &mut Rows) -> Result<Option<(u64, f64)>> {
    let (name, value) = word.split_at(memchr::memchr(b':', word).unwrap_or(word.len()));
    let index = str::from_utf8(name).ok().and_then(|name| name.parse().ok());
    match (name, index, value.get(1..).and_then(numbers::exact)) {
        (_, Some(index), Some(value)) => {
            Ok(Some((index, numbers::checked(value, || shown(word))?)))
        }
        (b"qid" | b"sid", _, Some(_)) => Ok(None),
        (b"cost", _, Some(_)) => {
            rows.head.weight = numbers::weight(&value[1..])?;
            Ok(None)
        }
        _ => {
            refuse_misspelled_number(word, value.get(1..).unwrap_or_default())?;
            Err(Error::data(format!("{} is not a pair of an index and a value", shown(word)))
                .remedy("write index:value, with a whole number of 0 or more and then any number"))
        }
    }
}

/// The line is the first `length` of `text`, which goes on for a vector and a window after it.
#[inline(always)]
pub(crate) fn parse<S: Simd>(
    simd: S,
    syntax: &Syntax,
    (text, length): (&[u8], usize),
    scratch: &mut Scratch,
    rows: &mut Rows,
) -> Result<()> {
    let comment = scratch.has_comments.then(|| memchr::memchr(b'#', &text[..length])).flatten();
    let line = text[..comment.unwrap_or(length)].trim_ascii_end();
    let label = line.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let label = if label.contains(&b':') { &[] } else { label };
    if label.contains(&b',') && !syntax.schema.multi_label {
        return Err(Error::data(format!("{} is more than one label", shown(label))).remedy(
            "train with --multi-label for sets of labels, or with --format csv for a table",
        ));
    }
    // In prediction a label is not needed, but a line that has nothing else is likely no row.
    let bare = line.trim_ascii().len() == label.len() && label != b"?";
    if bare && !syntax.labelled && syntax.schema.numeric_labels && numbers::exact(label).is_none() {
        return Err(Error::data(format!("{} is not a LIBSVM row", shown(label)))
            .remedy("write any label, and then index:value for each feature"));
    }
    syntax.label(&syntax.text(label)?, rows)?;
    rows.dense_mut().copy_from_slice(&syntax.absent);
    let first = line.len() - line.trim_ascii_start().len() + label.len();
    let first = line.len() - line[first..].trim_ascii_start().len();
    let before = rows.features.len();
    let is_ordinary = scratch.read(simd, (text, first..line.len()), &mut rows.features);
    let is_sparse = syntax.dense_indices.is_empty() && syntax.index_shift == 0;
    if is_ordinary && is_sparse && rows.features.last().is_some_and(|last| last.row < DIRECT) {
        return Ok(());
    }
    rows.features.truncate(before);
    if put_each(syntax, text, scratch, rows)? { Ok(()) } else { refuse_repeats(&line[first..]) }
}

/// Gives the row the words that have been read, one by one. Returns whether their indices rise.
#[inline(never)]
fn put_each(syntax: &Syntax, text: &[u8], scratch: &Scratch, rows: &mut Rows) -> Result<bool> {
    let pairs = scratch.indices.as_flattened().iter().zip(scratch.values.as_flattened());
    let (mut least, mut sorted) = (0, true);
    for (word, (&index, &value)) in scratch.words.iter().zip(pairs) {
        let (mut index, mut value) = (index, value);
        if value.is_nan() {
            let pair = match plain_pair(&text[word.start..], word.len()) {
                _ if word.is_empty() => None,
                None => other_pair(&text[word], rows)?,
                plain => plain,
            };
            let Some(pair) = pair else { continue };
            (index, value) = pair;
        }
        (sorted, least) = (sorted & (index >= least), index.saturating_add(1));
        put_indexed(index.saturating_add(syntax.index_shift.into()), value, syntax, rows);
    }
    Ok(sorted)
}

#[inline(never)]
fn refuse_repeats(pairs: &[u8]) -> Result<()> {
    let index = |pair: &[u8]| str::from_utf8(pair).ok()?.split_once(':')?.0.parse().ok();
    let mut indices: Vec<u64> = pairs.split(|&byte| byte <= b' ').filter_map(index).collect();
    indices.sort_unstable();
    match indices.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Error::data(format!("the index {} comes twice in this row", pair[0]))
            .remedy("give each index once, with the sum of its values")),
        None => Ok(()),
    }
}
