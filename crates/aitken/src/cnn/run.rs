//! Runs the shared training loop for a net: on a pool of threads, and twice for a re-start.

use std::sync::mpsc;

use super::feed::BatchFeed;
use super::model::Cnn;
use super::objective::{Objective, shard_count};
use super::scaling::Scaling;
use super::source::Source;
use crate::error::{Error, Result};
use crate::options::{Method, NetLoss, Settings, thread_count};
use crate::parallel::pool;
use crate::params::Params;
use crate::train::{self, Event, Pause, Report, Totals};

/// Trains the net on all that is left of the source.
pub(super) fn learn(
    net: Cnn,
    mut source: Source,
    pause: Option<&mut Pause>,
    observe: &mut dyn FnMut(Event),
) -> Result<(Cnn, Report)> {
    let Cnn { settings, spec, plan, scaling, tables, totals, calibration, .. } = net;
    // A batch optimiser shares out the data itself.
    let shards =
        if settings.optimizer.is_batch() { 1 } else { shard_count(settings.batch_size as usize) };
    let threads = thread_count(settings.threads).min(shards);
    let mut objective = Objective::new(spec.clone(), plan, &settings, threads);
    objective.calibration = calibration;
    let whole = pause.is_none();
    let mut run = Run { source: &mut source, scaling, objective, tables, totals, pause };
    let report = on_threads(threads, observe, |observe| match settings.restart_after {
        0 => run.passes(&settings, usize::MAX, observe),
        _ => run.restart(&settings, observe),
    });
    let Run { scaling, objective, tables, totals, .. } = run;
    let mut report = objective.failure.map_or(report, Err)?;
    if settings.net_loss == NetLoss::Squared && objective.hits.overshoot() {
        return Err(Error::diverged());
    }
    report.skipped = source.skips.count();
    let doubts = [
        source.order.warning(&settings),
        (whole && source.classes.len() == 1).then(|| "every image has the same label".into()),
        (whole && scaling.is_flat())
            .then(|| "all pixels are the same; what is transparent is read as white".into()),
        (whole && objective.hits.are_chance()).then(|| {
            "the net ended no better than guessing the commonest class. Check that the labels \
             belong to the images, or give a smaller --eta0"
                .into()
        }),
    ];
    doubts.into_iter().flatten().for_each(|doubt| observe(Event::Warning(doubt)));
    let Objective { plan, calibration, .. } = objective;
    let classes = source.classes;
    Ok((Cnn { settings, spec, plan, scaling, classes, tables, totals, calibration }, report))
}

/// Runs `work` in a pool, and hands its events to `observe` on this thread.
fn on_threads(
    threads: usize,
    observe: &mut dyn FnMut(Event),
    work: impl FnOnce(&mut dyn FnMut(Event)) -> Result<Report> + Send,
) -> Result<Report> {
    if threads == 1 {
        return work(observe);
    }
    let pool = pool(threads)?;
    let (send, events) = mpsc::sync_channel(64);
    std::thread::scope(|scope| {
        let worker =
            scope.spawn(move || pool.install(|| work(&mut |event| drop(send.send(event)))));
        events.into_iter().for_each(observe);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Run<'a> {
    source: &'a mut Source,
    scaling: Scaling,
    objective: Objective,
    tables: Vec<Params>,
    totals: Totals,
    pause: Option<&'a mut Pause>,
}

impl Run<'_> {
    /// Learns from at most `most` more images.
    fn passes(
        &mut self,
        settings: &Settings,
        most: usize,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Report> {
        let Self { source, scaling, objective, tables, totals, pause } = self;
        let batch_size = settings.batch_size as usize;
        let mut feed = BatchFeed { source, scaling, batch_size, left: most };
        train::run(&mut feed, objective, tables, settings, totals, pause.as_deref_mut(), observe)
    }

    /// The paper's re-start: SGD on the first images, and then the optimiser from its beginning.
    fn restart(&mut self, settings: &Settings, observe: &mut dyn FnMut(Event)) -> Result<Report> {
        let (optimizer, passes) = (Method::Sgd, Some(settings.restart_passes));
        let sgd = Settings { optimizer, passes, ..settings.clone() };
        let first = self.passes(&sgd, settings.restart_after as usize, observe)?;
        self.totals.steps = 0;
        for table in &mut self.tables {
            table.claimed().for_each(|slot| *table.row_mut(slot).updates = 0);
        }
        let rest = self.passes(settings, usize::MAX, observe)?;
        let examples = first.examples + rest.examples;
        let loss = |report: &Report| report.progressive_loss * report.examples as f64;
        let progressive_loss = (loss(&first) + loss(&rest)) / examples.max(1) as f64;
        Ok(Report { examples, tokens: examples, progressive_loss, ..rest })
    }
}
