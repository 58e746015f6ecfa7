//! A net in training.

use std::sync::mpsc;

use super::feed::BatchFeed;
use super::loss::Calibration;
use super::model::Cnn;
use super::named::Choice;
use super::objective::{Batch, Objective, shard_count};
use super::plan::Plan;
use super::scaling::Scaling;
use super::source::Source;
use super::weights;
use crate::Kind;
use crate::classes::{Classes, Forecast, MAX_CLASSES};
use crate::data::images::{ImageChunk, ImageReader, Shape};
use crate::data::{Input, Reader};
use crate::error::{Error, Result};
use crate::options::{Method, NetLoss, Settings, Share, refuse_changes, thread_count};
use crate::parallel::pool;
use crate::run::{Observer, Parts, Run, Setup};
use crate::store::ModelFile;
use crate::tape::Tape;
use crate::train::{self, Course, Event, Intake, Position, Totals, too_small};

/// Data that is seen to be this short gets more steps, on smaller batches.
const FEW_IMAGES: usize = 2500;
const SMALL_BATCH: u32 = 4;

pub(crate) struct Training {
    /// While it trains, its plan and its calibration are the objective's.
    net: Cnn,
    source: Source,
    waiting: Batch,
    objective: Objective,
    course: Course,
    threads: usize,
}

/// A reader whose folders' classes are known at once.
fn reader(
    inputs: &[Input],
    shape: Option<Shape>,
    classes: &mut Classes,
    settings: &Settings,
) -> Result<ImageReader> {
    let mut reader = ImageReader::new(inputs, shape, true, settings.shuffle_seed())?;
    let named = reader.folder_labels().try_for_each(|label| classes.intern(label).map(drop));
    named.map_err(|error| error.in_file(&inputs[0]))?;
    reader.shuffle_folders(settings.seed);
    Ok(reader)
}

impl Source {
    fn open(
        &mut self,
        reader: ImageReader,
        inputs: &[Input],
        settings: &Settings,
        from: Position,
    ) -> Result<()> {
        (self.is_shuffled, self.order) = (reader.file_count().is_some(), Default::default());
        Intake::open(reader, inputs, settings, from).map(|new| self.intake = new)
    }
}

impl Training {
    fn new(mut net: Cnn, source: Source) -> Result<Self> {
        let Cnn { settings, spec, plan, classes, tables, totals, .. } = &mut net;
        plan.check_batch(settings.batch_size as usize)?;
        tables.iter_mut().for_each(|table| table.limit_chunks(settings.memory_for(Share::Chunk)));
        // A batch optimiser shares out the data itself.
        let shards = if settings.optimizer.is_batch() {
            1
        } else {
            shard_count(settings.batch_size as usize)
        };
        let threads = thread_count(settings.threads).min(shards);
        let own = Plan::new(spec, plan.input, plan.classes)?;
        let mut objective = Objective::new(spec.clone(), own, settings, threads);
        let known = if totals.examples > 0 { classes.len() } else { 0 };
        objective.forecast = settings.watch.predicts.then(|| Forecast::new(known));
        let course = Course::new(settings);
        objective.calibration = net.calibration;
        Ok(Self { net, source, waiting: Batch::default(), objective, course, threads })
    }

    pub fn start(
        setup: &Setup,
        mut settings: Settings,
        inputs: &[Input],
        observe: Observer,
    ) -> Result<Self> {
        let (choice, mut classes) = (Choice::parse(settings.net.as_deref())?, Classes::default());
        let mut reader = reader(inputs, choice.input(), &mut classes, &settings)?;
        let Some(shape) = reader.find_shape()? else {
            let error = Error::data("there are no images to learn from").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        };
        // A net that does not fit is refused before any more is read.
        Plan::new(&choice.fit(shape, 1), shape, 1)?;
        let is_alone = inputs.len() == 1 && settings.shuffle_seed().is_some();
        let (files, claimed) = (reader.file_count(), reader.array_rows().filter(|_| is_alone));
        for label in reader.first_labels().filter(|_| settings.is_cached()).take(MAX_CLASSES) {
            classes.intern(label).map_err(|error| error.in_file(&inputs[0]))?;
        }
        let (mut source, mut warnings) = (Source::new(shape, &settings), Vec::new());
        source.open(reader, inputs, &settings, Position::default())?;
        let count = match source.intake.flow.is_live {
            true => claimed,
            false => source.look_ahead(&mut classes, &mut warnings)?.or(files),
        };
        if count.is_some_and(|count| count < FEW_IMAGES) && !settings.optimizer.is_batch() {
            let batch_size = settings.batch_size.min(SMALL_BATCH);
            // The options are laid over this again, so a batch size that was given stays.
            settings =
                setup.options.resolve(Kind::Cnn, Some(&Settings { batch_size, ..settings }))?;
        }
        warnings.into_iter().for_each(|warning| observe(Event::Warning(warning)));
        let spec = choice.fit(shape, classes.len());
        let plan = Plan::new(&spec, shape, classes.len().max(1))?;
        settings.net = Some(spec.to_string());
        let net = Cnn {
            scaling: Scaling::new(shape.channels),
            tables: weights::empty(&plan),
            totals: Totals::default(),
            calibration: Calibration::new(),
            classes,
            settings,
            spec,
            plan,
        };
        Self::new(net, source)
    }

    pub fn resume(net: Cnn, settings: Settings) -> Result<Self> {
        let (old, shape, choice) =
            (&net.settings, net.plan.input, Choice::parse(settings.net.as_deref())?);
        let fits = |classes| choice.fit(shape, classes) == net.spec;
        let other_net = !(fits(net.classes.len()) || fits(1))
            || choice.input().is_some_and(|input| input != shape);
        refuse_changes(&[
            ("--preset", settings.preset != old.preset),
            ("--net", other_net),
            ("--loss", settings.net_loss != old.net_loss),
        ])?;
        let settings = Settings { net: old.net.clone(), ..settings };
        let source = Source::new(shape, &settings);
        Self::new(Cnn { settings, ..net }, source)
    }

    /// Learns from at most `left` more images.
    fn run(&mut self, settings: &Settings, left: usize, observe: Observer) -> Result<()> {
        let Self { net, source, waiting, objective, course, .. } = self;
        let Cnn { classes, scaling, tables, totals, .. } = net;
        let batch_size = settings.batch_size as usize;
        let mut feed = BatchFeed { source, classes, scaling, waiting, batch_size, left };
        train::run(&mut feed, objective, tables, settings, totals, course, observe)
    }

    /// The paper's re-start comes first: SGD on some images, and then the optimiser from its beginning.
    fn leg(&mut self, observe: Observer) -> Result<()> {
        let settings = self.net.settings.clone();
        if settings.restart_after > 0 && self.course.tally.is_empty() && !self.course.is_closing {
            let (optimizer, passes) = (Method::Sgd, Some(settings.restart_passes));
            let sgd = Settings { optimizer, passes, ..settings.clone() };
            self.run(&sgd, settings.restart_after as usize, observe)?;
            self.net.totals.steps = 0;
            for table in &mut self.net.tables {
                table.claimed().for_each(|slot| *table.row_mut(slot).updates = 0);
            }
        }
        self.run(&settings, usize::MAX, observe)
    }

    fn plan(&self, classes: usize) -> Result<Plan> {
        Plan::new(&self.net.spec, self.net.plan.input, classes)
    }
}

/// Runs `work` in a pool, and hands its events to `observe` on this thread.
fn on_threads(
    threads: usize,
    observe: Observer,
    work: impl FnOnce(Observer) -> Result<()> + Send,
) -> Result<()> {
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

impl Run for Training {
    fn parts(&mut self) -> Parts<'_> {
        let Cnn { settings, totals, .. } = &mut self.net;
        let held = self.source.held() + self.waiting.labels.len();
        Parts {
            settings,
            totals,
            course: &mut self.course,
            flow: &mut self.source.intake.flow,
            held,
        }
    }

    fn open(&mut self, inputs: &[Input], from: Position) -> Result<()> {
        let Cnn { settings, plan, classes, .. } = &mut self.net;
        self.source.open(
            reader(inputs, Some(plan.input), classes, settings)?,
            inputs,
            settings,
            from,
        )
    }

    /// It does not decode the pixels.
    fn check(&self, input: &Input) -> Result<()> {
        let (shape, inputs) = (self.net.plan.input, std::slice::from_ref(input));
        let mut reader = ImageReader::new(inputs, Some(shape), true, None)?;
        let mut chunk = ImageChunk::default();
        while reader.read(&mut chunk)? {}
        Ok(())
    }

    fn learn(&mut self, observe: Observer) -> Result<()> {
        let learned = on_threads(self.threads, observe, |observe| self.leg(observe));
        self.objective.failure.take().map_or(learned, Err)
    }

    /// A net does not grow with its data, so it fits or it does not.
    fn trim(&mut self) -> Result<bool> {
        let (plan, settings) = (&self.objective.plan, &self.net.settings);
        // A weight has four values of state, a gradient, and two copies while it is saved.
        let images = settings.batch_size as usize;
        let batches = 4 * images * (2 * plan.record_width + 3 * plan.input.values());
        let needed =
            32 * plan.weights() + 4 * shard_count(images) * plan.conv_width + batches + (8 << 20);
        if needed > settings.memory_for(Share::Model) {
            return Err(too_small(needed));
        }
        self.course.gate.allow(usize::MAX, 0, 0);
        Ok(false)
    }

    fn take_predictions(&mut self, each: &mut dyn FnMut(&[u8])) {
        self.objective.forecast.iter_mut().for_each(|own| own.take(&self.net.classes, each));
    }

    fn keep(&mut self, tape: &mut Tape) {
        let mut classes = self.objective.plan.classes;
        tape.number(&mut classes);
        if tape.require((1..=self.net.classes.len().max(1)).contains(&classes)) && tape.is_reading()
        {
            let planned = self.plan(classes).map(|plan| self.objective.replan(plan));
            tape.require(planned.is_ok());
        }
        let Cnn { settings, scaling, tables, totals, .. } = &mut self.net;
        let rows = self.objective.plan.tables.iter().map(|table| table.rows).max().unwrap_or(0);
        self.course.keep(settings, (tables, rows), totals, tape);
        if let Some(forecast) = self.objective.forecast.as_mut().filter(|_| tape.is_reading()) {
            forecast.known = if totals.examples > 0 { classes } else { 0 };
        }
        tape.json(scaling);
        tape.json(&mut self.objective.calibration);
        let known = self.net.classes.len();
        self.source.keep(tape, known);
        tape.list(&mut self.waiting.labels);
        let waiting = &self.waiting.labels;
        tape.require(waiting.len() < self.net.settings.batch_size as usize);
        tape.require(waiting.iter().all(|&class| (class as usize) < known));
        self.waiting.pixels.truncate(self.waiting.labels.len() * self.source.shape.values());
        tape.list(&mut self.waiting.pixels);
    }

    fn file(&mut self) -> Result<ModelFile> {
        if self.net.settings.net_loss == NetLoss::Squared && self.objective.hits.overshoot() {
            return Err(Error::diverged());
        }
        // A class that waits in the shuffle buffer has no weights yet.
        self.net.plan = self.plan(self.net.classes.len())?;
        let Cnn { settings, plan, tables, calibration, .. } = &mut self.net;
        weights::fill(plan, tables, settings.seed, settings.centre);
        *calibration = self.objective.calibration;
        self.net.to_file()
    }

    fn input(&self) -> String {
        format!("{}, with {} classes", self.net.input(), self.net.classes.len())
    }

    fn doubts(&self, whole: bool) -> Vec<String> {
        let of_all = [
            (self.net.classes.len() == 1, "every image has the same label"),
            (
                self.net.scaling.is_flat(),
                "all pixels are the same; what is transparent is read as white",
            ),
            (
                self.objective.hits.are_chance(),
                "the net ended no better than guessing the commonest class. Check that the labels \
                 belong to the images, or give a smaller --eta0",
            ),
        ];
        let of_all =
            of_all.into_iter().filter(|doubt| whole && doubt.0).map(|doubt| doubt.1.into());
        self.source.order.warning(&self.net.settings).into_iter().chain(of_all).collect()
    }

    fn starved(&self) -> Error {
        Error::data("there are no images to learn from, or every image was skipped")
            .remedy("mend any errors above, and check the step that wrote this data")
    }
}
