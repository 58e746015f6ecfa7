//! The user's labels, and the states that the chain runs over.
//!
//! With span states, a state is a label together with whether its token shares a span with the
//! token before and with the token after. IOB1 and IOB2 thereby train as IOBES, without anyone
//! naming the scheme. A run of `O` counts as a span too, and so does all that lies outside the
//! sentence, which marks the token next to a name. States are a function of the labels, and all
//! other paths are forbidden, so paths map one to one to label sequences, with equal probabilities.
//!
//! On chunks typed by their last word's part of speech, with 288 states, a beam lost 6 F1 to exact
//! training on held-out data. That is why tags that mark spans stay exact for longer.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::parts::Parts;
use crate::model::error::{Error, Result, quoted};
use crate::model::kernels::{Matrix, padded};
use crate::model::metrics::{SpanTag, joins, span_kind};
use crate::model::options::TagScheme;

/// The limit on the number of states. The exact lattice takes time and memory by its square.
pub(crate) const MAX_STATES: usize = 4096;

/// A tag set with more states than this is large, and its lattice is pruned.
const MAX_EXACT_STATES: usize = 128;

/// The same for tags that mostly mark spans. The type of a span may show only at its end, which a
/// beam from the left does not see in time.
const MAX_EXACT_SPAN_STATES: usize = 512;

/// The score of a step that no label sequence takes. It is finite, so that a sentence still has
/// a best path when given labels leave it no legal one.
pub(crate) const FORBIDDEN: f32 = -1e4;

/// Beyond this many states, only states seen in the data are added.
const COMPLETE_UP_TO: usize = 64;

pub(crate) type StateId = u16;

/// Stands in a gold path for the state of a token whose label is not given.
pub(crate) const UNKNOWN: StateId = StateId::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub label: u16,
    pub joins_left: bool,
    pub joins_right: bool,
}

/// Labels and states, both numbered in the order in which they are first seen.
#[derive(Clone, Default)]
pub(crate) struct States {
    /// How the labels mark spans, if there are to be span states.
    scheme: Option<TagScheme>,
    labels: Vec<String>,
    states: Vec<State>,
    label_ids: HashMap<String, u16>,
    /// Each label's four possible states.
    state_ids: Vec<[Option<StateId>; 4]>,
    parts: Parts,
    /// The number of states whose labels mark spans, and whether the states have ever been too many.
    span_states: usize,
    is_large: bool,
}

impl States {
    pub fn new(scheme: Option<TagScheme>) -> Self {
        Self { scheme, ..Self::default() }
    }

    /// The states of a stored model, if they are consistent.
    pub fn restore(scheme: Option<TagScheme>, labels: &[String], states: &[State]) -> Option<Self> {
        let mut restored = Self::new(scheme);
        for state in states {
            restored
                .state(labels.get(usize::from(state.label))?, state.joins_left, state.joins_right)
                .ok()?;
        }
        (!states.is_empty() && restored.labels == labels && restored.states == states)
            .then_some(restored)
    }

    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    pub fn list(&self) -> &[State] {
        &self.states
    }

    /// Whether there are too many states for the exact lattice.
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    pub fn label_id(&self, label: &str) -> Option<u16> {
        self.label_ids.get(label).copied()
    }

    /// Adds the states of another model, and returns the number that each has here.
    pub fn adopt(&mut self, other: &Self) -> Result<Vec<usize>> {
        let own = |state: &State| {
            self.state(&other.labels[usize::from(state.label)], state.joins_left, state.joins_right)
        };
        other.states.iter().map(own).map(|id| id.map(usize::from)).collect()
    }

    /// The states of a label sequence, which are added if new. An error comes with its token.
    pub fn encode<'a>(
        &mut self,
        labels: impl Iterator<Item = &'a str>,
        out: &mut Vec<StateId>,
    ) -> std::result::Result<(), (usize, Error)> {
        self.encode_partial(labels.map(Some), out)
    }

    /// Like [`Self::encode`], with [`UNKNOWN`] for each `None`. Next to one, a token gets the state
    /// that its own tag suggests, which is one of several that it may have.
    pub fn encode_partial<'a>(
        &mut self,
        labels: impl Iterator<Item = Option<&'a str>>,
        out: &mut Vec<StateId>,
    ) -> std::result::Result<(), (usize, Error)> {
        out.clear();
        let (scheme, known) = (self.scheme, self.states.len());
        let mut labels = labels.map(|label| label.map(|own| (own, tag(scheme, own)))).peekable();
        // Whether the next token joins the one before, if both labels are given.
        let mut joined = labels.peek().and_then(|first| first.map(|first| joins(EDGE, first.1)));
        while let Some(given) = labels.next() {
            let Some((label, tag)) = given else {
                out.push(UNKNOWN);
                joined = None;
                continue;
            };
            let left = joined.unwrap_or(tag.is_some_and(|tag| tag.continues));
            let next = labels.peek().map_or(Some(EDGE), |next| next.map(|next| next.1));
            joined = next.map(|next| joins(tag, next));
            let right = joined.unwrap_or(tag.is_some_and(|tag| tag.stays_open));
            out.push(self.state(label, left, right).map_err(|error| (out.len(), error))?);
        }
        if scheme.is_some() && self.states.len() > known {
            self.complete();
        }
        Ok(())
    }

    /// Adds the states that the scheme allows but that have not been seen yet, so that a model of
    /// two-word names can still find a name of one word or of three.
    fn complete(&mut self) {
        let (labels, seen, scheme) = (self.labels.clone(), self.states.clone(), self.scheme);
        for label in labels.iter().take_while(|_| seen.len() <= COMPLETE_UP_TO) {
            let Some(own) = tag(scheme, label) else { continue };
            let of_kind = || {
                let tagged = seen
                    .iter()
                    .filter_map(|s| Some((s, tag(scheme, &labels[usize::from(s.label)])?)));
                tagged.filter(|(_, other)| other.kind == own.kind)
            };
            // IOB1 starts a span on a tag that could continue one, and IOB2 ends one likewise.
            let outside = own == SpanTag::OUTSIDE;
            let loose_start = outside || of_kind().any(|(s, tag)| tag.continues && !s.joins_left);
            let loose_end = outside || of_kind().any(|(s, tag)| tag.stays_open && !s.joins_right);
            for (left, right) in [(false, false), (false, true), (true, false), (true, true)] {
                if (left == own.continues || (!left && loose_start))
                    && (right == own.stays_open || (!right && loose_end))
                {
                    // There is room: the limit is far above `COMPLETE_UP_TO`.
                    let _ = self.state(label, left, right);
                }
            }
        }
    }

    /// Adds the states that unknown labels may hide. Unless some tag marks the start of a span, a
    /// span may start on any tag, and likewise for the end.
    pub fn add_hidden(&mut self) {
        let scheme = self.scheme;
        let tags = || self.labels.iter().filter_map(|label| tag(scheme, label));
        let marks_start = tags().any(|tag| !tag.continues);
        let marks_end = tags().any(|tag| !tag.stays_open);
        for id in 0..self.labels.len() {
            let Some(own) = tag(scheme, &self.labels[id]) else { continue };
            let (outside, continues, stays_open) =
                (own == SpanTag::OUTSIDE, own.continues, own.stays_open);
            for left in [continues, continues && marks_start && !outside] {
                for right in [stays_open, stays_open && marks_end && !outside] {
                    if self.state_ids[id][2 * usize::from(left) + usize::from(right)].is_none() {
                        // At the limit, training goes on with the states that there are.
                        let _ = self.state(&self.labels[id].clone(), left, right);
                    }
                }
            }
        }
    }

    /// The state of a label with these joins, which is added if it is new.
    #[inline]
    fn state(&mut self, label: &str, joins_left: bool, joins_right: bool) -> Result<StateId> {
        let place = 2 * usize::from(joins_left) + usize::from(joins_right);
        match self.label_id(label).and_then(|id| self.state_ids[usize::from(id)][place]) {
            Some(state) => Ok(state),
            None => self.add_state(label, joins_left, joins_right),
        }
    }

    #[cold]
    fn add_state(&mut self, label: &str, joins_left: bool, joins_right: bool) -> Result<StateId> {
        let id = self.label_id(label).unwrap_or_else(|| {
            self.label_ids.insert(label.to_owned(), self.labels.len() as u16);
            self.labels.push(label.to_owned());
            self.state_ids.push([None; 4]);
            self.labels.len() as u16 - 1
        });
        let place = &mut self.state_ids[usize::from(id)]
            [2 * usize::from(joins_left) + usize::from(joins_right)];
        if self.states.len() == MAX_STATES {
            let cause = format!(
                "{} is one label too many: the limit is {MAX_STATES} states",
                quoted(label)
            );
            return Err(Error::data(cause).remedy(
                "the label column seems to hold words or IDs; choose it with --label, or give --format",
            ));
        }
        let state = *place.insert(self.states.len() as StateId);
        self.states.push(State { label: id, joins_left, joins_right });
        let tag = tag(self.scheme, label);
        self.parts.add_state(label, tag, [joins_left, joins_right]);
        self.span_states += usize::from(tag.is_some() || span_kind(label).is_some());
        let marks_spans = 2 * self.span_states > self.states.len();
        self.is_large |=
            self.states.len() > if marks_spans { MAX_EXACT_SPAN_STATES } else { MAX_EXACT_STATES };
        Ok(state)
    }

    pub fn chain(&self) -> Chain {
        let (count, width) = (self.states.len(), padded(self.states.len()));
        let label = |state: &State| &self.labels[usize::from(state.label)];
        let tags: Vec<_> = self.states.iter().map(|state| tag(self.scheme, label(state))).collect();
        let score = |allowed: bool| if allowed { 0.0 } else { FORBIDDEN };
        let (mut steps, mut places) = (Matrix::default(), Matrix::default());
        let (mut step_rows, mut rows_by_end) = (Vec::new(), HashMap::new());
        places.reset(4, width, f32::NEG_INFINITY);
        for (from, state) in self.states.iter().enumerate() {
            let open_kind = tags[from].filter(|tag| tag.stays_open).map(|tag| tag.kind);
            step_rows.push(*rows_by_end.entry((state.joins_right, open_kind)).or_insert_with(
                || {
                    let row = steps.rows();
                    steps.reshape(row + 1, width);
                    steps[row].fill(f32::NEG_INFINITY);
                    for (to, next) in self.states.iter().enumerate() {
                        let joined = joins(tags[from], tags[to]);
                        steps[row][to] =
                            score(state.joins_right == joined && next.joins_left == joined);
                    }
                    row
                },
            ));
            let can_start = state.joins_left == joins(EDGE, tags[from]);
            let can_end = state.joins_right == joins(tags[from], EDGE);
            for (place, allowed) in
                [true, can_end, can_start, can_start && can_end].into_iter().enumerate()
            {
                places[place][from] = score(allowed);
            }
        }
        let labels = self.states.iter().map(|state| state.label).collect();
        let by_label = self.state_ids.iter().map(|ids| {
            let mut own: Vec<_> = ids.iter().flatten().map(|&id| usize::from(id)).collect();
            own.sort_unstable();
            own
        });
        let (by_label, list) = (by_label.collect(), self.states.clone());
        let (parts, is_large) = (self.parts.clone(), self.is_large);
        Chain { states: count, is_large, labels, parts, list, by_label, steps, step_rows, places }
    }
}

/// The tag assumed before and after a sentence.
const EDGE: Option<SpanTag> = Some(SpanTag::OUTSIDE);

fn tag(scheme: Option<TagScheme>, label: &str) -> Option<SpanTag<'_>> {
    let scheme = scheme?;
    if scheme.is_outside(label) { EDGE } else { scheme.parse(label) }
}

/// Which paths exist, as scores to add: 0, [`FORBIDDEN`], or −∞ for the padding.
#[derive(Default)]
pub(crate) struct Chain {
    pub states: usize,
    /// See [`States::is_large`].
    pub is_large: bool,
    /// Each state's label.
    pub labels: Vec<u16>,
    pub parts: Parts,
    list: Vec<State>,
    /// Each label's states, in ascending order.
    by_label: Vec<Vec<usize>>,
    /// The different rows of [`Self::steps`], and the one that each state has.
    steps: Matrix,
    step_rows: Vec<usize>,
    places: Matrix,
}

impl Chain {
    /// A chain of a few states that has every path.
    pub fn plain(count: usize) -> Self {
        let mut states = States::default();
        for label in 0..count {
            // There is room for a few.
            let _ = states.state(&label.to_string(), false, false);
        }
        states.chain()
    }

    /// The score to add to the transition from a state to each state.
    #[inline(always)]
    pub fn steps(&self, from: usize) -> &[f32] {
        &self.steps[self.step_rows[from]]
    }

    /// Whether the states that may follow depend on the state before.
    #[inline(always)]
    pub fn forbids_steps(&self) -> bool {
        self.steps.rows() > 1
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.places.width()
    }

    pub fn states_of(&self, label: u16) -> &[usize] {
        &self.by_label[usize::from(label)]
    }

    /// The states with the same label as `state`, and the same joins on the sides that are `fixed`.
    #[inline(always)]
    pub fn variants(&self, state: StateId, fixed: [bool; 2]) -> impl Iterator<Item = usize> {
        let own = self.list[usize::from(state)];
        self.by_label[usize::from(own.label)].iter().copied().filter(move |&other| {
            (!fixed[0] || self.list[other].joins_left == own.joins_left)
                && (!fixed[1] || self.list[other].joins_right == own.joins_right)
        })
    }

    /// Passes a share of each state's error on to the other states of its label, as if part of
    /// their weights were shared. A rare state then learns from the other states of its label.
    #[inline(always)]
    pub fn share(&self, error: &mut [f32], share: f32, sums: &mut Vec<f32>) {
        sums.clear();
        sums.resize(self.by_label.len(), 0.0);
        self.labels.iter().zip(&*error).for_each(|(&label, e)| sums[usize::from(label)] += e);
        self.labels
            .iter()
            .zip(error)
            .for_each(|(&label, e)| *e += share * (sums[usize::from(label)] - *e));
    }

    /// Appends the probability of each label, given those of the states that have any.
    pub fn add_by_label(&self, states: impl Iterator<Item = (usize, f32)>, out: &mut Vec<f32>) {
        let start = out.len();
        out.resize(start + self.by_label.len(), 0.0);
        let labels = &mut out[start..];
        states.for_each(|(state, p)| labels[usize::from(self.labels[state])] += p);
        let sum: f32 = labels.iter().sum();
        labels.iter_mut().for_each(|p| *p /= sum);
    }

    /// The score to add to each state at `token`, in a sentence of `tokens` tokens.
    #[inline(always)]
    pub fn at(&self, token: usize, tokens: usize) -> &[f32] {
        &self.places[2 * usize::from(token == 0) + usize::from(token + 1 == tokens)]
    }
}
