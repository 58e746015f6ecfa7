//! Prunes each token's states, for a large tag set.
//!
//! A beam goes from left to right, and keeps the few states whose best paths so far score highest
//! (Pal, Sutton and McCallum 2006). Unlike a choice by each token's own scores, it follows the
//! transitions, and so carries the type of a span through its inner tokens. The *candidates* of all
//! tokens then form a small CRF of their own, whose states are places in the beam. The exact code
//! finds its marginals and its best paths.

use std::sync::Arc;

use super::parts::FIRST_STATE;
use super::potentials::{Potentials, Tables};
use super::sequence::Sequence;
use super::states::{Chain, StateId};
use crate::model::kernels::{self, LANES, Matrix, Simd, vectorised};
use crate::model::live::Excerpt;
use crate::model::params::{Feature, NO_ROW, Params, RowId, RowReader, SparseRows};

/// The most candidates of a token. They fill one vector.
pub(crate) const BEAM_WIDTH: usize = LANES;

/// In prediction, a state is dropped if it is less likely than the best by e to this power.
const PREDICTION_GAP: f32 = 12.0;

/// Some states of one token.
#[derive(Clone, Copy, Default)]
pub(crate) struct Candidates {
    states: [StateId; BEAM_WIDTH],
    len: usize,
}

impl Candidates {
    #[inline(always)]
    pub fn states(&self) -> &[StateId] {
        &self.states[..self.len]
    }

    #[inline(always)]
    fn push(&mut self, state: usize) {
        self.states[self.len] = state as StateId;
        self.len += 1;
    }
}

impl FromIterator<usize> for Candidates {
    fn from_iter<I: IntoIterator<Item = usize>>(states: I) -> Self {
        let mut all = Self::default();
        states.into_iter().for_each(|state| all.push(state));
        all
    }
}

/// How to choose the candidates.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    /// The factor that multiplies all weights.
    pub scale: f32,
    /// The states that each token must have, which get its first places. The list may be empty.
    pub required: &'a [Candidates],
    /// Whether a token that has required states gets no others.
    pub is_exclusive: bool,
    /// The most candidates of a token, and how far one may score below the best.
    pub width: usize,
    pub gap: f32,
    /// Only the states below this number are chosen.
    pub known: usize,
}

impl<'a> Search<'a> {
    /// The search of a prediction, in which some tokens' states may be `given`.
    pub fn predicting(scale: f32, given: &'a [Candidates]) -> Self {
        let (width, gap, known) = (BEAM_WIDTH, PREDICTION_GAP, usize::MAX);
        Self { scale, required: given, is_exclusive: true, width, gap, known }
    }

    #[inline(always)]
    fn required(&self, token: usize) -> Candidates {
        self.required.get(token).copied().unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct Beam {
    pub candidates: Vec<Candidates>,
    /// The small CRF. Each token has a row for its nodes, and then one for the steps from each
    /// candidate of the token before.
    table: Excerpt,
    sequence: Sequence,
    /// The chains of 1, 2 and more places.
    chains: Vec<Arc<Chain>>,
    /// The scores of all columns, for each token of a window, and for the steps from each candidate.
    /// Steps have no weights for parts.
    nodes: Matrix,
    steps: Matrix,
    /// The score of the best path to each state of a token, and the states that come near the best.
    arrivals: Matrix,
    near: Vec<(f32, usize)>,
    /// The scores of each part and of 16 states at the tokens of a window, and the latter's transpose.
    by_part: Vec<[f32; LANES]>,
    tiles: [Matrix; 2],
}

impl Beam {
    /// Chooses the candidates of a sequence.
    #[inline(never)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        (rows, table): (&SparseRows, &Params),
        sequence: &Sequence,
        search: Search,
    ) {
        vectorised!(@ simd, {
            let weights = (rows, &table.reader());
            self.candidates.clear();
            self.table.clear(BEAM_WIDTH);
            self.sequence.features.clear();
            // The score of the best path to each candidate of the last token.
            let mut best = [0.0; BEAM_WIDTH];
            for token in 0..sequence.len() {
                if token % LANES == 0 {
                    self.score_window(simd, weights, sequence, (token, search.scale));
                }
                let before = self.candidates.last().copied().unwrap_or_default();
                self.steps.reshape(before.len, self.nodes.width());
                for (place, &from) in before.states().iter().enumerate() {
                    let (steps, from) = (&mut self.steps[place], usize::from(from));
                    let edges = (sequence.edges(token, from), search.scale);
                    steps[FIRST_STATE..].copy_from_slice(sequence.chain.steps(from));
                    weights.0.add_scores(simd, weights.1, edges, steps);
                }
                let mut chosen = search.required(token);
                if chosen.len == 0 || !search.is_exclusive {
                    self.score_arrivals(simd, &sequence.chain, token, &best, search);
                    self.choose(simd, search, &mut chosen);
                }
                best = self.add_token(chosen, &best);
            }
            self.finish_sequence();
        })
    }

    /// Scores all states at the tokens of the window that starts at `first`.
    #[inline(always)]
    fn score_window<S: Simd>(
        &mut self,
        simd: S,
        (rows, table): (&SparseRows, &RowReader),
        sequence: &Sequence,
        (first, scale): (usize, f32),
    ) {
        let (chain, tokens) = (&sequence.chain, first..sequence.len().min(first + LANES));
        let Self { nodes, by_part, tiles: [by_state, by_token], .. } = self;
        nodes.reshape(tokens.len(), FIRST_STATE + chain.width());
        rows.prefetch(
            table,
            &sequence.features[sequence.starts[first]..sequence.starts[tokens.end]],
        );
        for token in tokens.clone() {
            let scores = &mut nodes[token - first];
            scores[..FIRST_STATE].fill(0.0);
            scores[FIRST_STATE..].copy_from_slice(chain.at(token, sequence.len()));
            rows.add_scores(simd, table, (sequence.features(token), scale), scores);
        }
        let parts = chain.parts.names().len();
        if parts == 0 {
            return;
        }
        // Vectors run along the tokens here, since each state has other parts.
        by_part.resize(FIRST_STATE, [0.0; LANES]);
        let by_part = &mut by_part[..FIRST_STATE];
        for (lane, scores) in nodes.iter().enumerate() {
            by_part.iter_mut().zip(&scores[..parts]).for_each(|(part, &score)| part[lane] = score);
        }
        by_state.reshape(LANES, LANES);
        for start in (0..chain.states).step_by(LANES) {
            let sums = by_state.values_mut().as_chunks_mut::<LANES>().0;
            for (out, state) in sums.iter_mut().zip(start..chain.states) {
                let mut sum = [0.0; LANES];
                for &part in chain.parts.of(state) {
                    kernels::add_multiple(simd, &mut sum, &by_part[usize::from(part)], 1.0);
                }
                *out = sum;
            }
            kernels::transpose(simd, by_state, by_token);
            let width = nodes.width();
            let pairs = nodes
                .values_mut()
                .chunks_exact_mut(width)
                .zip(by_token.values().as_chunks::<LANES>().0);
            for (scores, sums) in pairs {
                kernels::add_multiple(simd, &mut scores[FIRST_STATE + start..][..LANES], sums, 1.0);
            }
        }
    }

    /// Scores the best path to each state of a token.
    #[inline(always)]
    fn score_arrivals<S: Simd>(
        &mut self,
        simd: S,
        chain: &Chain,
        token: usize,
        best: &[f32; BEAM_WIDTH],
        search: Search,
    ) {
        self.arrivals.reset(1, chain.width(), 0.0);
        let arrivals = &mut self.arrivals[0];
        if token > 0 {
            let steps = self.steps.iter().map(|steps| &steps[FIRST_STATE..]);
            kernels::max_plus(simd, steps.zip(best.iter().copied()), arrivals);
        }
        kernels::add_multiple(simd, arrivals, &self.nodes[token % LANES][FIRST_STATE..], 1.0);
        arrivals[search.known.min(chain.states)..].fill(f32::NEG_INFINITY);
        let next = search.required(token + 1);
        if search.is_exclusive && next.len > 0 && chain.forbids_steps() {
            // The beam must not lose every state that may come before the given one.
            for (state, score) in arrivals[..chain.states].iter_mut().enumerate() {
                let steps = next.states().iter().map(|&to| chain.steps(state)[usize::from(to)]);
                *score += steps.fold(f32::NEG_INFINITY, f32::max);
            }
        }
    }

    /// Adds the states with the best arrivals to the required ones.
    #[inline(always)]
    fn choose<S: Simd>(&mut self, simd: S, search: Search, chosen: &mut Candidates) {
        let (arrivals, near) = (&mut self.arrivals[0], &mut self.near);
        let top = kernels::max(simd, arrivals);
        arrivals.iter_mut().for_each(|score| *score = (*score - top + search.gap).max(0.0));
        chosen.states().iter().for_each(|&state| arrivals[usize::from(state)] = 0.0);
        near.clear();
        kernels::for_each_above(simd, arrivals, 0.0, |state, score| near.push((score, state)));
        let room = search.width - chosen.len;
        if near.len() > room {
            near.select_nth_unstable_by_key(room, |&(score, state)| (!score.to_bits(), state));
            near.truncate(room);
            near.sort_unstable_by_key(|&(_, state)| state);
        }
        near.iter().for_each(|&(_, state)| chosen.push(state));
        if chosen.len == 0 {
            // No score is a number.
            chosen.push(0);
        }
    }

    /// Adds a token to the small CRF, and returns the scores of the best paths to its candidates.
    #[inline(always)]
    fn add_token(&mut self, chosen: Candidates, before: &[f32; BEAM_WIDTH]) -> [f32; BEAM_WIDTH] {
        let token = self.candidates.len();
        self.candidates.push(chosen);
        let (row, nodes) = self.table.push();
        self.sequence.features.push(Feature { row, value: 1.0 });
        let mut own = [f32::NEG_INFINITY; BEAM_WIDTH];
        for (score, &state) in own.iter_mut().zip(chosen.states()) {
            *score = self.nodes[token % LANES][FIRST_STATE + usize::from(state)];
        }
        nodes.copy_from_slice(&own);
        let mut best = [if token == 0 { 0.0 } else { f32::NEG_INFINITY }; BEAM_WIDTH];
        for (scores, before) in self.steps.iter().zip(before) {
            let steps = self.table.push().1;
            for ((step, best), &state) in steps.iter_mut().zip(&mut best).zip(chosen.states()) {
                *step = scores[FIRST_STATE + usize::from(state)];
                *best = best.max(before + *step);
            }
        }
        best.iter_mut().zip(own).for_each(|(best, own)| *best += own);
        // Scores must stay small, or a long sentence would round their differences away.
        let top = best.into_iter().fold(f32::NEG_INFINITY, f32::max);
        best.map(|score| score - top)
    }

    fn finish_sequence(&mut self) {
        let Self { candidates, sequence, chains, .. } = self;
        let places = candidates.iter().map(|own| own.len).max().unwrap_or(1);
        chains.extend((chains.len()..places).map(|count| Arc::new(Chain::plain(count + 1))));
        sequence.chain = chains[places - 1].clone();
        sequence.starts.clear();
        sequence.starts.extend(0..=candidates.len());
        (sequence.edge_attributes, sequence.edges_vary) = (1, true);
        sequence.edges.clear();
        for (before, nodes) in candidates.iter().zip(&sequence.features[1..]) {
            sequence.edges.extend((0..places).map(|place| Feature {
                row: if place < before.len { nodes.row + 1 + place as RowId } else { NO_ROW },
                value: 1.0,
            }));
        }
    }

    /// The scores of the small CRF. A place that has no candidate scores −∞.
    #[inline(always)]
    pub fn potentials<'a, S: Simd>(&'a self, simd: S, tables: &'a mut Tables) -> Potentials<'a> {
        Potentials::new(simd, self.table.table(), &self.sequence, 1.0, tables)
    }

    /// The state at a place of the beam. A place that has no candidate gives state 0.
    #[inline(always)]
    pub fn state(&self, token: usize, place: usize) -> usize {
        self.candidates[token].states[place].into()
    }

    /// The probability of each candidate of a token, with its state, given that of each place.
    pub fn by_state(&self, token: usize, places: &[f32]) -> impl Iterator<Item = (usize, f32)> {
        self.candidates[token].states().iter().zip(places).map(|(&state, &p)| (state.into(), p))
    }
}
