//! Applies a template to sentences, by combining hashes. A name is spelled out only on request.

use std::ops::Range;

use hashbrown::HashMap;

use super::functions::Word;
use super::template::{Line, Reading, Template};
use crate::model::kernels::vectorised;
use crate::model::key::Key;
use crate::model::records::sentence::Sentence;

/// Function values are cached by word. A column's cache is cleared when it reaches `CACHE_BYTES`,
/// and each value counts as about `VALUE_BYTES`.
const CACHE_BYTES: usize = 64 << 20;
const VALUE_BYTES: usize = 64;

/// One value of a function, with its place in `Cache::text`.
#[derive(Clone)]
struct Value {
    key: Key,
    text: Range<u32>,
}

/// The values of every function of one column, for each word seen in it.
#[derive(Default)]
struct Cache {
    /// From a word's hash to its place in `bounds`.
    words: HashMap<u64, u32>,
    /// For each word, where the values of each function start, and where the last ones end.
    bounds: Vec<u32>,
    values: Vec<Value>,
    text: Vec<u8>,
}

/// The memory that functions and commands reuse from word to word.
#[derive(Default)]
struct Scratch {
    word: Word,
    match_ends: Vec<Option<usize>>,
}

impl Cache {
    fn entry(
        &mut self,
        hash: u64,
        cell: &str,
        functions: &[Reading],
        scratch: &mut Scratch,
    ) -> u32 {
        let Self { words, bounds, values, text } = self;
        *words.entry(hash).or_insert_with(|| {
            let entry = bounds.len() as u32;
            scratch.word.set(cell);
            for reading in functions {
                bounds.push(values.len() as u32);
                let mut start = text.len();
                let mut end_value = |text: &[u8]| {
                    let key = Key::of(&text[start..]);
                    values.push(Value { key, text: start as u32..text.len() as u32 });
                    start = text.len();
                };
                match reading {
                    Reading::Function(function) => scratch.word.apply(*function, |value| {
                        text.extend_from_slice(value.as_bytes());
                        end_value(text);
                    }),
                    Reading::Command(command) => {
                        command.apply(cell, &mut scratch.match_ends, text);
                        end_value(text);
                    }
                }
            }
            bounds.push(values.len() as u32);
            entry
        })
    }

    #[inline]
    fn values(&self, entry: u32, function: usize) -> &[Value] {
        let at = entry as usize + function;
        &self.values[self.bounds[at] as usize..self.bounds[at + 1] as usize]
    }
}

/// A column that the template reads.
#[derive(Default)]
struct Column {
    index: usize,
    /// The functions that the template applies to this column, besides reading its text.
    functions: Vec<Reading>,
    cache: Cache,
    /// Each token's hash, and its entry in the cache.
    keys: Vec<Key>,
    entries: Vec<u32>,
}

/// Where a view's values come from: a column, and one of its functions or else its text.
#[derive(Clone, Copy)]
struct Origin {
    column: usize,
    function: Option<usize>,
}

/// The attributes of one sentence, as hashes.
#[derive(Default)]
pub(crate) struct Attributes {
    /// The attribute hashes, token by token.
    pub hashes: Vec<u64>,
    /// Where each token's hashes start, and where the last end.
    pub starts: Vec<usize>,
    /// For each `B` line with macros, its hash at every token.
    pub edges: Vec<u64>,
}

pub(crate) struct Expander {
    /// `U` lines with one value at each token, `U` lines with several, and `B` lines with macros.
    singles: Vec<Line>,
    plurals: Vec<Line>,
    edges: Vec<Line>,
    columns: Vec<Column>,
    origins: Vec<Origin>,
    /// The stand-ins for tokens outside the sentence, such as `_B-reach` to `_B-1`, then `_B+1` on.
    outside: Vec<String>,
    /// Each view's keys for those stand-ins.
    outside_keys: Vec<Vec<Key>>,
    reach: usize,
    /// Each view's keys, from `reach` tokens before the sentence to `reach` after it.
    keys: Vec<Vec<Key>>,
    line_hashes: Vec<u64>,
    scratch: Scratch,
    cache_bytes: usize,
}

fn place_of<T>(list: &mut Vec<T>, is: impl Fn(&T) -> bool, new: T) -> usize {
    list.iter().position(is).unwrap_or_else(|| {
        list.push(new);
        list.len() - 1
    })
}

/// Appends a view's value for a stand-in. Only Wapiti's commands apply to one.
fn write_outside(reading: Option<&Reading>, name: &str, out: &mut Vec<u8>) {
    match reading {
        Some(Reading::Command(command)) => command.apply(name, &mut Vec::new(), out),
        Some(Reading::Function(_)) | None => out.extend_from_slice(name.as_bytes()),
    }
}

impl Expander {
    pub fn new(template: &Template) -> Self {
        let mut columns = Vec::new();
        let origins = template.views.iter().map(|view| {
            let new = Column { index: view.column, ..Column::default() };
            let column = place_of(&mut columns, |column| column.index == view.column, new);
            let function = (view.reading != Reading::TEXT).then(|| {
                columns[column].functions.push(view.reading.clone());
                columns[column].functions.len() - 1
            });
            Origin { column, function }
        });
        let origins: Vec<_> = origins.collect();
        let parts = template.lines.iter().flat_map(|line| &line.parts);
        // The absolute row 0 is the one before the sentence.
        let reaches = parts.map(|part| part.offset.unsigned_abs().max(part.is_absolute.into()));
        let (reach, dialect) = (reaches.max().unwrap_or(0), template.dialect);
        let before = (1..=reach).rev().map(|distance| dialect.outside_name('-', distance));
        let after = (1..=reach).map(|distance| dialect.outside_name('+', distance));
        let outside: Vec<_> = before.chain(after).collect();
        let outside_keys = template.views.iter().map(|view| {
            let key = |name: &String| {
                let mut value = Vec::new();
                write_outside(Some(&view.reading), name, &mut value);
                Key::of(&value)
            };
            outside.iter().map(key).collect()
        });
        let lines =
            |keep: fn(&&Line) -> bool| template.lines.iter().filter(keep).cloned().collect();
        Self {
            singles: lines(|line| !line.edge && line.plural.is_none()),
            plurals: lines(|line| line.plural.is_some()),
            edges: lines(|line| line.edge && !line.parts.is_empty()),
            outside_keys: outside_keys.collect(),
            outside,
            keys: vec![Vec::new(); origins.len()],
            columns,
            origins,
            reach,
            line_hashes: Vec::new(),
            scratch: Scratch::default(),
            cache_bytes: CACHE_BYTES,
        }
    }

    pub fn limit_caches(&mut self, bytes: usize) {
        let caches = self.columns.iter().filter(|column| !column.functions.is_empty()).count();
        self.cache_bytes = CACHE_BYTES.min(bytes / caches.max(1));
    }

    pub fn expand(&mut self, sentence: &Sentence, out: &mut Attributes) {
        self.read_cells(sentence);
        let tokens = sentence.len();
        let mut hashes = std::mem::take(&mut self.line_hashes);
        hashes.clear();
        // This lets the compiler use vector multiplies of 64-bit numbers, if the CPU has them.
        vectorised!(_simd => for line in &self.singles {
            self.hash_line(line, tokens, &mut hashes);
        });
        out.hashes.clear();
        out.starts.clear();
        for token in 0..tokens {
            out.starts.push(out.hashes.len());
            out.hashes.extend((0..self.singles.len()).map(|line| hashes[line * tokens + token]));
            for line in &self.plurals {
                let values = self.plural_values(line, token);
                out.hashes
                    .extend(values.iter().map(|value| self.hash_with(line, token, value.key)));
            }
        }
        out.starts.push(out.hashes.len());
        out.edges.clear();
        self.edges.iter().for_each(|line| self.hash_line(line, tokens, &mut out.edges));
        self.line_hashes = hashes;
    }

    /// Hashes each cell once, and lines up the keys of every view.
    fn read_cells(&mut self, sentence: &Sentence) {
        for Column { index, functions, cache, keys, entries } in &mut self.columns {
            let cells = (0..sentence.len()).map(|token| sentence.cell(token, *index));
            keys.clear();
            keys.extend(cells.clone().map(|cell| Key::of(cell.as_bytes())));
            if VALUE_BYTES * cache.values.len() + cache.text.len() > self.cache_bytes {
                *cache = Cache::default();
            }
            if !functions.is_empty() {
                entries.clear();
                let words = cells.zip(keys.iter());
                entries.extend(
                    words.map(|(cell, key)| {
                        cache.entry(key.hash, cell, functions, &mut self.scratch)
                    }),
                );
            }
        }
        let views = self.origins.iter().zip(&self.outside_keys);
        for (keys, (origin, outside)) in self.keys.iter_mut().zip(views) {
            let (before, after) = outside.split_at(self.reach);
            let column = &self.columns[origin.column];
            keys.clear();
            keys.extend_from_slice(before);
            match origin.function {
                None => keys.extend_from_slice(&column.keys),
                Some(function) => keys.extend(column.entries.iter().map(|&entry| {
                    column.cache.values(entry, function).first().map_or(Key::EMPTY, |v| v.key)
                })),
            }
            keys.extend_from_slice(after);
        }
    }

    /// Appends a line's hash at every token. The line must have no multi-valued macro.
    #[inline(always)]
    fn hash_line(&self, line: &Line, tokens: usize, out: &mut Vec<u64>) {
        let start = out.len();
        out.resize(start + tokens, line.head.key.hash);
        for part in &line.parts {
            let first = self.reach.wrapping_add_signed(part.place(0, tokens));
            let keys = &self.keys[part.view][first..];
            if part.is_absolute {
                let hashes = out[start..].iter_mut();
                hashes.for_each(|hash| *hash = part.then.key.after(keys[0].after(*hash)));
                continue;
            }
            let hashes = out[start..].iter_mut().zip(keys);
            match part.then.key {
                Key::EMPTY => hashes.for_each(|(hash, key)| *hash = key.after(*hash)),
                then => hashes.for_each(|(hash, key)| *hash = then.after(key.after(*hash))),
            }
        }
    }

    /// The hash of a line at one token, with `plural` as the value of its multi-valued macro.
    #[inline]
    fn hash_with(&self, line: &Line, token: usize, plural: Key) -> u64 {
        line.parts.iter().enumerate().fold(line.head.key.hash, |hash, (index, part)| {
            let at = (token + self.reach).wrapping_add_signed(part.offset);
            let key = if line.plural == Some(index) { plural } else { self.keys[part.view][at] };
            part.then.key.after(key.after(hash))
        })
    }

    /// The values of a line's multi-valued macro. Outside the sentence there are none.
    #[inline]
    fn plural_values(&self, line: &Line, token: usize) -> &[Value] {
        let Some(part) = line.plural.map(|index| &line.parts[index]) else { return &[] };
        let origin = self.origins[part.view];
        let column = &self.columns[origin.column];
        match (column.entries.get(token.wrapping_add_signed(part.offset)), origin.function) {
            (Some(&entry), Some(function)) => column.cache.values(entry, function),
            _ => &[],
        }
    }

    /// Appends the name of a token's `index`th attribute, in the sentence last expanded.
    pub fn write_name(&self, sentence: &Sentence, token: usize, index: usize, out: &mut Vec<u8>) {
        let Some(mut index) = index.checked_sub(self.singles.len()) else {
            return self.write_line(sentence, &self.singles[index], token, 0, out);
        };
        for line in &self.plurals {
            match index.checked_sub(self.plural_values(line, token).len()) {
                Some(rest) => index = rest,
                None => return self.write_line(sentence, line, token, index, out),
            }
        }
    }

    /// Appends the name that the `index`th `B` line with macros has at a token.
    pub fn write_edge(&self, sentence: &Sentence, token: usize, index: usize, out: &mut Vec<u8>) {
        self.write_line(sentence, &self.edges[index], token, 0, out);
    }

    fn write_line(
        &self,
        sentence: &Sentence,
        line: &Line,
        token: usize,
        nth: usize,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(line.head.text.as_bytes());
        for (index, part) in line.parts.iter().enumerate() {
            let origin = self.origins[part.view];
            let column = &self.columns[origin.column];
            let padded = self.reach.wrapping_add_signed(part.place(token, sentence.len()));
            let reading = origin.function.map(|function| &column.functions[function]);
            match (padded.checked_sub(self.reach), origin.function) {
                (None, _) => write_outside(reading, &self.outside[padded], out),
                (Some(at), _) if at >= sentence.len() => {
                    write_outside(reading, &self.outside[padded - sentence.len()], out);
                }
                (Some(at), None) => {
                    out.extend_from_slice(sentence.cell(at, column.index).as_bytes())
                }
                (Some(at), Some(function)) => {
                    let nth = if line.plural == Some(index) { nth } else { 0 };
                    let text = &column.cache.values(column.entries[at], function)[nth].text;
                    out.extend_from_slice(
                        &column.cache.text[text.start as usize..text.end as usize],
                    );
                }
            }
            out.extend_from_slice(part.then.text.as_bytes());
        }
    }
}
