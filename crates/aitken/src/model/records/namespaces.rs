//! The crosses of Vowpal Wabbit's namespaces.

use std::ops::Range;

use super::rows::{NamePart, Rows};
use super::syntax::{Syntax, put_named};
use crate::model::error::{Error, Result};
use crate::model::key::Key;

/// The features that crosses may add to one row.
const MAX_CROSSED: usize = 1 << 20;

/// In a cross, this stands for every namespace.
const ANY: char = ':';

/// A row's features by their full names, for crosses.
#[derive(Default)]
pub(crate) struct Crossing {
    names: Vec<u8>,
    features: Vec<(Range<usize>, Key, f64)>,
    /// Each namespace's first letter, and its features.
    spaces: Vec<(char, Range<usize>)>,
}

impl Crossing {
    pub fn clear(&mut self) {
        self.names.clear();
        self.features.clear();
        self.spaces.clear();
    }

    pub fn begin_space(&mut self, name: &[u8]) {
        let letter = name.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        self.spaces.push((letter.unwrap_or(' '), self.features.len()..self.features.len()));
    }

    /// Adds a feature of a record, whose name has any namespace before a `^`.
    pub fn push_in_namespace(&mut self, name: &[NamePart], value: f64) {
        let first = name[0].0;
        self.begin_space(memchr::memchr(b'^', first).map_or(&[], |end| &first[..end]));
        if let [.., (before, _), (letter, _)] = self.spaces[..]
            && before == letter
        {
            // Crosses know a namespace only by its first letter.
            self.spaces.pop();
        }
        self.push(name, value);
    }

    pub fn push(&mut self, name: &[NamePart], value: f64) {
        let start = self.names.len();
        name.iter().for_each(|part| self.names.extend_from_slice(part.0));
        self.features.push((start..self.names.len(), Key::of(&self.names[start..]), value));
        self.spaces.last_mut().expect("a namespace comes first").1.end += 1;
    }
}

/// Each pair of features is crossed once, under a name that does not depend on their order.
pub(crate) fn cross(syntax: &Syntax, crossing: &Crossing, rows: &mut Rows) -> Result<()> {
    let Crossing { names, features, spaces } = crossing;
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
