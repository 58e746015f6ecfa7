//! The loss of the whole data as a function of one vector, for the batch optimisers.
//!
//! The vector is packed from the tables, and the data is replayed from the cache. Threads take
//! blocks of the cache, and then each adds up the rows that it owns.

use rayon::ThreadPool;
use rayon::iter::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};

use super::cache_record::Unpack;
use super::input_sizes::InputSizes;
use super::objective::Objective;
use super::optim::batch::{self, Function, Problem, Units};
use super::packed::Packed;
use super::replay::{Data, visit, visit_block};
use super::report::{Observer, Report};
use super::stepper::Stepper;
use super::sums::Sums;
use super::tally::Tally;
use super::threads::{pool, thread_count};
use crate::model::error::Result;
use crate::model::options::{Curvature, Stop};
use crate::model::params::{Gradient, Params};

/// Each thread takes about this many blocks before their gradients are added up.
const BLOCKS_PER_THREAD: usize = 2;

/// The per-thread state for processing one block of the cache.
struct Worker<M: Objective> {
    model: M,
    example: M::Example,
    sinks: Vec<Gradient>,
    loss: f64,
}

struct FullBatch<'a, M: Objective, U> {
    data: Data<'a, U>,
    tables: &'a mut [Params],
    stop: &'a Stop,
    packed: Packed,
    workers: Vec<Worker<M>>,
    sums: Sums,
    pool: ThreadPool,
}

impl<M: Objective, U: Unpack<Example = M::Example>> FullBatch<'_, M, U> {
    /// Returns the loss, and overwrites `out` with its gradient, or with its Hessian's diagonal.
    fn sweep(&mut self, diagonal: bool, out: &mut [f32]) -> Result<f64> {
        let Self { data, stop, workers, sums, .. } = self;
        let (data, tables, mut loss) = (*data, &*self.tables, 0.0);
        self.pool.install(|| {
            data.0.blocks.chunks(workers.len()).try_for_each(|blocks| {
                stop.check()?;
                let workers = &mut workers[..blocks.len()];
                workers.par_iter_mut().zip(blocks).try_for_each(|(worker, block)| {
                    let Worker { model, example, sinks: own, loss } = worker;
                    let mut unused = if diagonal { Gradient::for_each(tables) } else { Vec::new() };
                    own.iter_mut().for_each(Gradient::clear);
                    *loss = 0.0;
                    visit_block(data, block, example, |example| {
                        if diagonal {
                            unused.iter_mut().for_each(Gradient::clear);
                            model.gradient(example, tables, &mut unused);
                            model.curvature(Curvature::Diagonal, example, tables, own);
                        } else {
                            *loss += model.gradient(example, tables, own).loss;
                        }
                    })
                })?;
                workers.iter().for_each(|worker| loss += worker.loss);
                sums.add(&workers.iter().map(|worker| &worker.sinks[..]).collect::<Vec<_>>());
                Ok(())
            })
        })?;
        sums.take(&self.packed, out);
        Ok(loss)
    }
}

impl<M: Objective, U: Unpack<Example = M::Example>> Function for FullBatch<'_, M, U> {
    fn evaluate(&mut self, weights: &[f32], gradient: &mut [f32]) -> Result<f64> {
        self.packed.write(weights, self.tables);
        self.sweep(false, gradient)
    }

    fn diagonal(&mut self, out: &mut [f32]) -> Result<()> {
        self.sweep(true, out).map(drop)
    }
}

pub(crate) fn run<M: Objective>(
    data: Data<impl Unpack<Example = M::Example>>,
    stepper: &mut Stepper<M>,
    stop: &Stop,
    observe: Observer,
) -> Result<()> {
    let Stepper { objective: model, tables, settings, totals, tally, .. } = stepper;
    let threads = thread_count(settings.threads).min(data.0.blocks.len());
    let worker = |_| Worker {
        model: model.fork(),
        example: Default::default(),
        sinks: Gradient::for_each(tables),
        loss: 0.0,
    };
    let mut workers: Vec<_> =
        (0..if threads > 1 { BLOCKS_PER_THREAD * threads } else { 1 }).map(worker).collect();
    let (mut used, mut columns) = (vec![Vec::new(); tables.len()], vec![0; tables.len()]);
    let mut sizes = InputSizes::default();
    visit(data, stop, |example| {
        model.prepare(example, tables);
        if settings.precondition && !settings.scaling {
            sizes.add(model, example);
        }
        workers.iter_mut().for_each(|worker| worker.model.prepare(example, tables));
        for (table, (params, used)) in tables.iter_mut().zip(&mut used).enumerate() {
            columns[table] = model.columns(example, table);
            for feature in model.rows(example, table).flatten() {
                let (slot, row) = (params.claim(feature.row), feature.row as usize);
                *params.row_mut(slot).updates += 1;
                used.resize(used.len().max(row + 1), false);
                used[row] = true;
            }
        }
    })?;
    let packed = Packed::new(model, tables, &used, &columns);
    let (sums, weights) =
        (Sums::new(tables, used.iter().map(Vec::len), threads), packed.read(tables));
    let l2 = settings.l2 + settings.lambda * data.0.len() as f64 / 2.0;
    let units = sizes.units(&packed, l2);
    let problem =
        Problem { l1: settings.l1, l2, penalised: packed.penalised, units: Units(&units) };
    let mut function =
        FullBatch { data, tables, stop, packed, workers, sums, pool: pool(threads)? };
    let found = batch::minimise(&mut function, problem, weights, settings, observe)?;
    function.packed.write(&found.weights, function.tables);
    drop(function);

    // A last look at the data lets the model fit its probabilities, and take its statistics.
    let (mut report, mut loss, mut sinks) = (Report::default(), 0.0, Gradient::for_each(tables));
    visit(data, stop, |example| {
        sinks.iter_mut().for_each(Gradient::clear);
        model.on_first_visit(example, tables, totals);
        let outcome = model.gradient(example, tables, &mut sinks);
        totals.add(outcome);
        (report.tokens, loss) = (report.tokens + outcome.labels, loss + outcome.loss);
    })?;
    (totals.examples, totals.steps) = (totals.examples + data.0.len(), totals.steps + data.0.len());
    let (examples, objective) = (data.0.len(), Some(found.objective));
    let report = Report { examples, passes: found.passes, objective, ..report };
    *tally = Tally { report, loss, ..Tally::default() };
    Ok(())
}
