//! The parts that the states of a large tag set share, such as `NOUN` and `Case=Nom`.
//!
//! In a sparse row, each part has a column, and so has each state. The score
//! of a state is the sum of its own column and those of its parts, so a rare tag learns from all the
//! tags that resemble it. A model file numbers its columns by these rules, so they must not change.
//!
//! Columns 0 to 239 are those of parts, and column 256 + i is that of state i. To number the parts,
//! go through the states in order, and give each new part the next column while one is left. With
//! span states and one column of labels, a span tag has the pieces of its type and then a part for
//! its place in the span, and all tags for outside share one part. Any other state has the pieces
//! of its label, if there are at least two. The rows of transitions have no parts.

use hashbrown::HashMap;

use crate::model::metrics::SpanTag;
use crate::model::params::UNUSED_COLUMNS;

/// The column of state 0. The parts come before it.
pub(crate) const FIRST_STATE: usize = UNUSED_COLUMNS.end;

/// Only this many parts get a column.
const MAX_PARTS: usize = UNUSED_COLUMNS.start;

/// The characters that separate the parts of a tag in the usual morphological tag sets.
const SEPARATORS: [char; 5] = ['+', '|', ';', ',', '.'];

/// The parts that stand for a token's place in its span. No piece of a label has these names.
const PLACES: [&str; 4] = ["+alone", "+first", "+last", "+inside"];

/// The parts, numbered in the order in which they are first seen.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    names: Vec<String>,
    /// The parts of one state after another, and where those of each state end.
    columns: Vec<u8>,
    ends: Vec<usize>,
    /// The first state that has each sorted list of parts.
    first_states: HashMap<Vec<u8>, usize>,
    /// For each state, whether it has a column for every part, and no other state has just those.
    is_identified: Vec<bool>,
}

impl Parts {
    /// Adds the next state. A span tag has the pieces of its type and its place in the span, which
    /// `joins` gives. Any other label has its pieces, if there are several.
    pub fn add_state(&mut self, label: &str, tag: Option<SpanTag>, joins: [bool; 2]) {
        let text = tag.map_or(label, |tag| tag.kind);
        let mut names: Vec<_> = text.split(SEPARATORS).filter(|piece| !piece.is_empty()).collect();
        match tag {
            None if names.len() < 2 => names.clear(),
            None | Some(SpanTag::OUTSIDE) => {}
            Some(_) => names.push(PLACES[2 * usize::from(joins[0]) + usize::from(joins[1])]),
        }
        let (start, state, mut is_whole) = (self.columns.len(), self.ends.len(), true);
        for name in names {
            if self.find(name).is_none() && self.names.len() < MAX_PARTS {
                self.names.push(name.to_owned());
            }
            let part = self.find(name).map(|part| part as u8);
            is_whole &= part.is_some();
            let new = part.filter(|part| !self.columns[start..].contains(part));
            self.columns.extend(new);
        }
        self.ends.push(self.columns.len());
        self.is_identified.push(is_whole);
        let mut sorted = self.columns[start..].to_vec();
        sorted.sort_unstable();
        let first = *self.first_states.entry(sorted).or_insert(state);
        if first != state {
            (self.is_identified[first], self.is_identified[state]) = (false, false);
        }
    }

    /// Whether a state's parts tell it from all others. Those of `1.2.3` do not, beside `3.2.1`.
    #[inline(always)]
    pub fn identifies(&self, state: usize) -> bool {
        self.is_identified[state]
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    /// The parts of a state.
    #[inline(always)]
    pub fn of(&self, state: usize) -> &[u8] {
        &self.columns[if state == 0 { 0 } else { self.ends[state - 1] }..self.ends[state]]
    }

    /// Whether this column is that of a part or of a state.
    pub fn has_column(&self, column: usize) -> bool {
        column < self.names.len() || (FIRST_STATE..FIRST_STATE + self.ends.len()).contains(&column)
    }

    /// For each column, the states whose scores it adds to.
    pub fn states_by_column(&self) -> Vec<Vec<usize>> {
        let mut states = vec![Vec::new(); FIRST_STATE + self.ends.len()];
        for state in 0..self.ends.len() {
            self.of(state).iter().for_each(|&part| states[usize::from(part)].push(state));
            states[FIRST_STATE + state].push(state);
        }
        states
    }
}
