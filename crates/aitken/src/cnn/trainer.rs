//! Sets up a training run: settings, the net's layers, and any model to go on from.

use super::loss::Calibration;
use super::model::Cnn;
use super::named::Choice;
use super::plan::Plan;
use super::scaling::Scaling;
use super::source::Source;
use super::{run, weights};
use crate::Kind;
use crate::classes::Classes;
use crate::data::Input;
use crate::data::images::{ImageChunk, ImageReader, check_images};
use crate::error::{Error, Result};
use crate::options::{Options, Settings, refuse_changes};
use crate::store::ModelFile;
use crate::train::{Event, Pause, Report, Totals};

/// Data that is seen to be this short gets more steps, on smaller batches.
const FEW_IMAGES: usize = 2500;
const SMALL_BATCH: u32 = 4;

/// Trains a [`Cnn`].
#[derive(Default)]
pub struct Trainer {
    options: Options,
    resumed: Option<Cnn>,
    tests: Vec<Input>,
}

impl Trainer {
    /// A trainer with these options.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Goes on from a model, with its settings wherever the options are silent.
    pub fn resume(mut self, model: Cnn) -> Self {
        self.resumed = Some(model);
        self
    }

    /// Names data that the model will be scored on, so that a fault in its labels, its length or
    /// its shape is found before training.
    pub fn expect_test(mut self, input: Input) -> Self {
        self.tests.push(input);
        self
    }

    /// Learns from the inputs, and tells `observe` how it goes. An input is an array
    /// [with labels](Input::with_labels), or a folder with a subfolder of images for each class.
    pub fn train(
        self,
        inputs: &[Input],
        observe: impl FnMut(Event),
    ) -> Result<(ModelFile, Report)> {
        let (model, report) = self.learn(inputs, None, observe)?;
        Ok((model.to_file()?, report))
    }

    /// With a `pause`, this is one call of a session, which may well have no image or just one.
    pub(crate) fn learn(
        mut self,
        inputs: &[Input],
        pause: Option<&mut Pause>,
        mut observe: impl FnMut(Event),
    ) -> Result<(Cnn, Report)> {
        let resumed = self.resumed.take();
        let old = resumed.as_ref().map(|net| Settings { restart_after: 0, ..net.settings.clone() });
        let settings = self.options.resolve(Kind::Cnn, old.as_ref())?;
        let choice = Choice::parse(settings.net.as_deref())?;
        check_images(inputs)?;
        check_images(inputs.iter().chain(&self.tests))?;
        let (net, source) = match resumed {
            Some(net) => reopen(net, settings, &choice, inputs)?,
            None => self.start(settings, &choice, inputs, &mut observe)?,
        };
        net.plan.check_batch(net.settings.batch_size as usize)?;
        for test in self.tests.iter().filter(|test| test.is_repeatable()) {
            let test = std::slice::from_ref(test);
            let mut reader = ImageReader::new(test, Some(net.plan.input), true, None)?;
            let mut chunk = ImageChunk::default();
            while reader.read(&mut chunk)? {}
        }
        let whole = pause.is_none();
        let (net, mut report) = run::learn(net, source, pause, &mut observe)?;
        if report.examples == 0 && (whole || net.totals.examples == 0) {
            return Err(Error::data("every image was skipped, so there is nothing to learn from")
                .in_file(&inputs[0])
                .remedy("mend the errors above"));
        }
        report.input = format!("{}, with {} classes", net.input(), net.classes.len());
        Ok((net, report))
    }

    fn start(
        &self,
        mut settings: Settings,
        choice: &Choice,
        inputs: &[Input],
        observe: &mut dyn FnMut(Event),
    ) -> Result<(Cnn, Source)> {
        let mut source = Source::open(inputs, choice.input(), Classes::default(), &settings)?;
        let shape = source.shape;
        // A net that does not fit is refused before any more is read.
        Plan::new(&choice.fit(shape, 1), shape, 1)?;
        let mut warnings = Vec::new();
        if source.look_ahead(&mut warnings)?.is_some_and(|count| count < FEW_IMAGES)
            && !settings.optimizer.is_batch()
        {
            let batch_size = settings.batch_size.min(SMALL_BATCH);
            // The options are laid over this again, so a batch size that was given stays.
            settings =
                self.options.resolve(Kind::Cnn, Some(&Settings { batch_size, ..settings }))?;
        }
        warnings.into_iter().for_each(|warning| observe(Event::Warning(warning)));
        let spec = choice.fit(shape, source.classes.len());
        let plan = Plan::new(&spec, shape, source.classes.len())?;
        settings.net = Some(spec.to_string());
        let net = Cnn {
            scaling: Scaling::new(shape.channels),
            classes: Classes::default(),
            tables: weights::empty(&plan),
            totals: Totals::default(),
            calibration: Calibration::new(),
            settings,
            spec,
            plan,
        };
        Ok((net, source))
    }
}

impl Cnn {
    /// Fails on any fault in the first `most` chunks of labelled images, their pixels included.
    pub(crate) fn check(&self, input: &Input, most: usize) -> Result<()> {
        let (shape, inputs) = (self.plan.input, std::slice::from_ref(input));
        let mut reader = ImageReader::new(inputs, Some(shape), true, None)?;
        let (mut chunk, mut parts) = (ImageChunk::default(), 0..most);
        let mut pixels = vec![0.0; shape.values()];
        while parts.next().is_some() && reader.read(&mut chunk)? {
            (0..chunk.len()).try_for_each(|index| chunk.decode(index, shape, &mut pixels))?;
        }
        Ok(())
    }
}

fn reopen(
    net: Cnn,
    settings: Settings,
    choice: &Choice,
    inputs: &[Input],
) -> Result<(Cnn, Source)> {
    let (old, shape) = (&net.settings, net.plan.input);
    let other_net = choice.fit(shape, net.classes.len()) != net.spec
        || choice.input().is_some_and(|input| input != shape);
    refuse_changes(&[
        ("--preset", settings.preset != old.preset),
        ("--net", other_net),
        ("--loss", settings.net_loss != old.net_loss),
    ])?;
    let settings = Settings { net: old.net.clone(), ..settings };
    let source = Source::open(inputs, Some(shape), net.classes.clone(), &settings)?;
    Ok((Cnn { settings, ..net }, source))
}
