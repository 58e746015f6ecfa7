//! The CRF's loss, log Z − score(gold), and its gradient.
//!
//! With a margin, the gold state's score at each token is lowered first (softmax-margin; Gimpel
//! and Smith 2010), so that training goes on until the right path wins by that much.

use super::calibration::Calibration;
use super::counts::Counts;
use super::curvature::Hessian;
use super::dropout::Dropout;
use super::partial::GoldPaths;
use super::previews::LabelPreviews;
use super::pruned::Pruned;
use crate::learn::objective::{Example, Objective, Outcome};
use crate::model::crf::beam::Search;
use crate::model::crf::lattice::Lattice;
use crate::model::crf::parts::FIRST_STATE;
use crate::model::crf::potentials::{Potentials, Tables};
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::UNKNOWN;
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::options::{Curvature, Method, Settings};
use crate::model::params::{Feature, Gradient, Params, RowId, SparseRows};
use crate::model::totals::Totals;

/// For the default optimiser, an error this small is not worth an update. Most tokens are soon
/// predicted that well, so their rare attributes never need a row. Held-out scores do not move.
const TOLERANCE: f32 = 0.03;

/// How much of its error a span state passes on to the other states of its label.
const STATE_SHARE: f32 = 0.5;

/// The errors of all tokens add up on the rows that they share, such as the bias. Under PSA, such a
/// sum moves a weight no further than this error would at the first step size. Otherwise one early
/// or long sentence throws those rows far out, and their steps have shrunk before they are back.
const CLIP: f64 = 1.0;

/// The squared length of an input for which the first step is `--eta0` itself.
const USUAL_NORM: f64 = 20.0;

impl Example for Sequence {
    /// Both threads stall now and then as their tables grow, and the other one should go on.
    const BUNDLES_IN_FLIGHT: usize = 32;

    fn size(&self) -> usize {
        self.features.len() + self.edges.len()
    }

    fn count(&self) -> u64 {
        (!self.is_repeat).into()
    }

    fn is_weightless(&self) -> bool {
        self.weight == 0.0
    }
}

#[derive(Default)]
pub(crate) struct CrfObjective {
    margin: f32,
    /// See [`Chain::share`](super::states::Chain::share). At 0 the gradient is exact.
    share: f32,
    tolerance: f32,
    clip: Option<f64>,
    dropout: Option<Dropout>,
    /// Whether the next gradient is that of a sentence which the weights have seen.
    is_later_visit: bool,
    /// Absent for the plain objective, which also leaves the steps unscaled.
    pub calibration: Option<Calibration>,
    /// Present if predictions are wanted.
    pub previews: Option<LabelPreviews>,
    /// Present if some pairs get no weight.
    counts: Option<Counts>,
    /// If a large tag set is to be pruned, the share of a typical weight below which the weights
    /// that have been learned until then are dropped.
    pub prune_share: Option<f32>,
    /// Present once the rows are sparse.
    pub pruned: Option<Box<Pruned>>,
    /// Under a penalty, the blocks of sparse rows that the next sentence may read.
    blocks: Option<Vec<Feature>>,
    hessian: Hessian,
    tables: Tables,
    lattice: Lattice,
    gold_paths: GoldPaths,
    pairs: Matrix,
    sums: Vec<f32>,
    /// How often each state occurs in the sentence: its expected count plus its true one.
    visits: Vec<f32>,
}

impl CrfObjective {
    /// Creates the objective. Calibration starts from `inverse_temperature`.
    pub fn new(settings: &Settings, inverse_temperature: f32) -> Self {
        let exact = settings.is_exact();
        Self {
            margin: settings.margin as f32,
            share: if settings.span_states == Some(true) && !exact { STATE_SHARE } else { 0.0 },
            tolerance: if exact { 0.0 } else { TOLERANCE },
            clip: (settings.optimizer == Method::Psa && !exact).then_some(CLIP),
            dropout: Dropout::of(settings),
            calibration: (!settings.is_plain()).then(|| Calibration::new(inverse_temperature)),
            counts: settings.chooses_weights().then(|| Counts::new(settings)),
            blocks: settings.is_penalised().then(Vec::new),
            ..Self::default()
        }
    }

    /// Whether the rows are dense, and would become sparse for a large tag set.
    pub fn may_convert(&self) -> bool {
        self.prune_share.is_some() && self.pruned.is_none()
    }

    #[inline(always)]
    fn add_gradient<S: Simd>(
        &mut self,
        simd: S,
        sequence: &Sequence,
        params: &Params,
        sink: &mut Gradient,
    ) -> f64 {
        let Self {
            margin, share, dropout, tables, lattice, gold_paths, pairs, sums, visits, ..
        } = self;
        let sequence = match dropout {
            Some(dropout) if std::mem::take(&mut self.is_later_visit) => dropout.thin(sequence),
            _ => sequence,
        };
        if let Some(pruned) = &mut self.pruned {
            return pruned.add_gradient(simd, (sequence, params), (*margin, *share > 0.0), sink);
        }
        let gold = |token: usize| usize::from(sequence.gold[token]);
        let mut potentials = with_margin(simd, params, sequence, *margin, tables);
        let mut partial = None;
        let gold_score = if sequence.gold.contains(&UNKNOWN) {
            partial.insert(gold_paths.solve(simd, params, sequence, *margin)).log_z
        } else {
            potentials.path_score(simd, &sequence.gold)
        };
        let loss = lattice.solve(simd, &mut potentials) - gold_score;
        visits.clear();
        visits.resize(sequence.chain.width(), 0.0);
        for token in 0..sequence.len() {
            let error = &mut lattice.marginals[token];
            kernels::add_multiple(simd, visits, error, 1.0);
            match &partial {
                Some(paths) => paths.subtract_states(simd, token, error),
                None => {
                    error[gold(token)] -= 1.0;
                    visits[gold(token)] += 1.0;
                }
            }
            if *share > 0.0 && sink.takes(simd, error) {
                sequence.chain.share(error, *share, sums);
            }
            sink.add(simd, sequence.features(token), error, sequence.weight);
        }
        // No transition from a state that hardly occurs can have an error that the sink would take.
        let (least, is_partial) = (sink.tolerance(), partial.is_some());
        let matters = |from: usize| is_partial || visits[from] >= least;
        for run in sequence.edge_runs().filter(|_| sequence.edge_attributes > 0) {
            lattice.pairs_from(simd, &mut potentials, (run.clone(), matters), pairs);
            match &mut partial {
                Some(paths) => paths.subtract_pairs(simd, run.clone(), pairs),
                None => run.clone().for_each(|token| pairs[gold(token - 1)][gold(token)] -= 1.0),
            }
            for from in 0..pairs.rows() {
                if matters(from) {
                    sink.add(simd, sequence.edges(run.start, from), &pairs[from], sequence.weight);
                }
            }
        }
        loss
    }
}

#[inline(always)]
fn with_margin<'a, S: Simd>(
    simd: S,
    params: &'a Params,
    sequence: &'a Sequence,
    margin: f32,
    tables: &'a mut Tables,
) -> Potentials<'a> {
    tables.invalidate();
    let potentials = Potentials::new(simd, params, sequence, 1.0, tables);
    if sequence.gold.contains(&UNKNOWN) {
        for token in (0..sequence.len()).filter(|&token| sequence.is_labelled(token)) {
            sequence.gold_states(token).for_each(|state| potentials.nodes[token][state] -= margin);
        }
    } else {
        for (token, &gold) in sequence.gold.iter().enumerate() {
            potentials.nodes[token][usize::from(gold)] -= margin;
        }
    }
    potentials
}

impl Objective for CrfObjective {
    type Example = Sequence;

    fn tolerance(&self) -> f32 {
        self.tolerance
    }

    fn clip(&self) -> Option<f64> {
        self.clip
    }

    fn is_outgrown(&self, sequence: &Sequence) -> bool {
        sequence.chain.is_large && self.may_convert()
    }

    fn convert(&mut self, tables: &mut [Params]) {
        let floor = self.prune_share.unwrap_or(0.0) * tables[0].typical_weight();
        let rows = SparseRows::replace_dense(&mut tables[0], FIRST_STATE, floor);
        self.pruned = Some(Pruned::new(rows).into());
    }

    fn sparse_rows(&self) -> Option<&SparseRows> {
        self.pruned.as_ref().map(|pruned| &pruned.rows)
    }

    fn prepare(&mut self, sequence: &Sequence, tables: &mut [Params]) {
        let Some(pruned) = &self.pruned else { return tables[0].widen(sequence.chain.width()) };
        if let Some(blocks) = &mut self.blocks {
            let rows = sequence.features.iter().chain(&sequence.edges).map(|feature| feature.row);
            blocks.clear();
            blocks.extend(
                rows.flat_map(|row| pruned.rows.blocks(row)).map(|row| Feature { row, value: 1.0 }),
            );
        }
    }

    fn rows<'a>(&'a self, sequence: &'a Sequence, _: usize) -> impl Iterator<Item = &'a [Feature]> {
        match self.pruned {
            Some(_) => [self.blocks.as_deref().unwrap_or_default(), &[]].into_iter(),
            None => [&sequence.features[..], &sequence.edges[..]].into_iter(),
        }
    }

    fn preview(&mut self, sequence: &Sequence, tables: &[Params]) {
        if let Some(previews) = &mut self.previews {
            previews.add(sequence, (self.pruned.as_deref_mut(), &tables[0]), &mut self.tables);
        }
    }

    fn on_first_visit(&mut self, sequence: &Sequence, tables: &[Params], totals: &Totals) {
        self.preview(sequence, tables);
        self.dropout.iter_mut().for_each(|dropout| dropout.tokens += sequence.len() as u64);
        let params = &tables[0];
        let Self { calibration: Some(calibration), pruned, tables, lattice, .. } = self else {
            return;
        };
        if !calibration.wants_probe(totals) {
            return;
        }
        let scale = calibration.inverse_temperature();
        tables.invalidate();
        if let Some(Pruned { rows, beam, .. }) = pruned.as_deref_mut() {
            vectorised!(simd => {
                beam.search(simd, (rows, params), sequence, Search::predicting(scale, &[]));
                lattice.solve(simd, &mut beam.potentials(simd, tables));
            });
            calibration.update(
                sequence,
                |token| beam.by_state(token, &lattice.marginals[token]),
                totals,
            );
        } else {
            vectorised!(simd => {
                lattice.solve(simd, &mut Potentials::new(simd, params, sequence, scale, tables));
            });
            calibration.update(
                sequence,
                |token| lattice.by_state(token, sequence.chain.states),
                totals,
            );
        }
    }

    fn on_later_visit(&mut self, _: &Sequence, _: &[Params]) {
        self.is_later_visit = true;
    }

    fn gradient(
        &mut self,
        sequence: &Sequence,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome {
        let loss =
            vectorised!(simd => self.add_gradient(simd, sequence, &tables[0], &mut sinks[0]));
        Outcome {
            loss: loss * f64::from(sequence.weight),
            examples: 1,
            labels: sequence.len() as u64,
            input_norm: sequence.input_norm,
            weight: sequence.weight,
        }
    }

    /// A step moves a score in proportion to the number of inputs, so more inputs need smaller steps.
    fn step_scale(&self, _: usize, totals: &Totals) -> f64 {
        let scale = (USUAL_NORM / totals.mean_input_norm().max(1.0)).sqrt();
        if self.calibration.is_some() { scale } else { 1.0 }
    }

    /// Adds the Hessian-vector product, the only kind of curvature that a CRF provides.
    /// With unknown labels it is that of log Z alone, which is an upper bound and never negative.
    fn curvature(
        &mut self,
        _: Curvature,
        sequence: &Sequence,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) {
        let params = &tables[0];
        let Self { margin, hessian, tables, lattice, .. } = self;
        vectorised!(simd => {
            // The gradient has left its errors in the place of the marginals.
            let mut potentials = with_margin(simd, params, sequence, *margin, tables);
            lattice.solve(simd, &mut potentials);
            hessian.add_product(simd, (lattice, &mut potentials), params, &mut sinks[0]);
        });
    }

    fn fork(&self) -> Self {
        let pruned = self.sparse_rows().map(|rows| Pruned::new(rows.clone()).into());
        Self { margin: self.margin, pruned, ..Self::default() }
    }

    fn columns(&self, sequence: &Sequence, _: usize) -> usize {
        sequence.chain.states
    }

    fn survey(&mut self, sequence: &Sequence) {
        self.counts.iter_mut().for_each(|counts| counts.add(sequence));
    }

    fn is_free(&self, row: RowId, state: usize) -> bool {
        self.counts.as_ref().is_none_or(|counts| counts.suffice(row, state))
    }
}
