//! Matches the names in a header to the columns of a schema.

use hashbrown::{HashMap, HashSet};

use super::cells::ColumnUse;
use super::rows::Rows;
use super::syntax::Syntax;
use crate::model::error::{Error, Result, quoted};
use crate::model::unicode::UnicodeNormalization;

/// What the spellings of a name share, whatever their letter case, accents' form and spaces.
fn folded(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| c.is_whitespace() || c == '_').collect();
    words.join(" ").trim().nfd().flat_map(char::to_uppercase).collect()
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a == b || folded(a) == folded(b)
}

/// Names of columns, in any of their spellings.
pub(crate) struct NameSet(HashSet<String>);

impl NameSet {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self(names.into_iter().map(|name| folded(name)).collect())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&folded(name))
    }

    /// Returns whether the name is new.
    pub fn insert(&mut self, name: &str) -> bool {
        self.0.insert(folded(name))
    }
}

/// The uses of the columns of some data.
#[derive(Clone)]
pub(crate) struct Matched {
    pub uses: Vec<ColumnUse>,
    /// The optional columns that the data lacks, whose values are all missing.
    pub absent: Vec<ColumnUse>,
}

impl Matched {
    /// For data that has exactly these columns.
    pub fn in_order(uses: Vec<ColumnUse>) -> Self {
        Self { uses, absent: Vec::new() }
    }

    /// Gives the row being written the missing values of the absent columns.
    #[inline]
    pub fn take_absent(&self, syntax: &Syntax, rows: &mut Rows) -> Result<()> {
        self.absent.iter().try_for_each(|used| used.take_cell(syntax, "", "", rows))
    }

    /// Matches a header's names to the schema's columns. `None` if the line is not a header.
    pub fn by_name(
        uses: &[ColumnUse],
        names: &[String],
        needed: impl Fn(&ColumnUse) -> bool,
    ) -> Result<Option<Self>> {
        if uses.iter().map(|used| &used.name).eq(names) {
            return Ok(Some(Self::in_order(uses.to_vec())));
        }
        let mut left: Vec<Option<&ColumnUse>> = uses.iter().map(Some).collect();
        let mut found: Vec<Option<&ColumnUse>> = vec![None; names.len()];
        // Names that differ only in letter case must not take each other's places.
        for spell in [str::to_owned, folded] {
            let mut places = HashMap::<String, Vec<usize>>::new();
            for (at, used) in left.iter().enumerate().rev() {
                used.iter().for_each(|used| places.entry(spell(&used.name)).or_default().push(at));
            }
            for (name, found) in names.iter().zip(&mut found).filter(|pair| pair.1.is_none()) {
                *found = places.get_mut(&spell(name)).and_then(|own| left[own.pop()?].take());
            }
        }
        let named = found.iter().flatten().filter(|used| !used.name.is_empty()).count();
        let lacking = || left.iter().flatten().copied().filter(|used| needed(used));
        match lacking().find(|used| !used.is_optional) {
            None => {
                let pairs = names.iter().zip(&found);
                let used = |(name, used): (&String, &Option<&ColumnUse>)| {
                    used.map_or_else(|| ColumnUse::ignored(name), ColumnUse::clone)
                };
                Ok(Some(Self {
                    uses: pairs.map(used).collect(),
                    absent: lacking().cloned().collect(),
                }))
            }
            Some(_) if 2 * named < names.len().min(uses.len()) => Ok(None),
            Some(lacking) => {
                Err(Error::data(format!("the header has no column {}", quoted(&lacking.name)))
                    .remedy("give the columns that the model was trained on, under their names"))
            }
        }
    }
}
