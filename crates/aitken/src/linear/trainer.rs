//! Sets up a training run: settings, schema, and any model to go on from.

use super::feed::RowFeed;
use super::model::Linear;
use super::objective::Objective;
use super::targets::Targets;
use crate::Kind;
use crate::classes::number;
use crate::data::{Chunk, Input, RowReader, check_inputs, is_missing};
use crate::error::{Error, Result, quoted};
use crate::options::{Loss, Method, Options, Settings, refuse_changes};
use crate::parallel::Ahead;
use crate::store::ModelFile;
use crate::train::{self, Event, Pause, Report};

/// This much of the test data is checked before training. All of it could take as long as that.
const CHECKED_TEST_CHUNKS: usize = 16;

/// Trains a [`Linear`] model.
#[derive(Default)]
pub struct Trainer {
    options: Options,
    resumed: Option<Linear>,
    tests: Vec<Input>,
}

impl Trainer {
    /// A trainer with these options.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Goes on from a model, with its settings wherever the options are silent.
    pub fn resume(mut self, model: Linear) -> Self {
        self.resumed = Some(model);
        self
    }

    /// Names data that the model will be scored on, so that a misfit is found before training.
    pub fn expect_test(mut self, input: Input) -> Self {
        self.tests.push(input);
        self
    }

    /// Learns from the inputs, and tells `observe` how it goes.
    pub fn train(
        self,
        inputs: &[Input],
        observe: impl FnMut(Event),
    ) -> Result<(ModelFile, Report)> {
        let (model, report) = self.learn(inputs, None, observe)?;
        Ok((model.to_file()?, report))
    }

    /// With a `pause`, this is one call of a session, which may well have no row or just one.
    pub(crate) fn learn(
        self,
        inputs: &[Input],
        mut pause: Option<&mut Pause>,
        mut observe: impl FnMut(Event),
    ) -> Result<(Linear, Report)> {
        let settings = self
            .options
            .resolve(Kind::Linear, self.resumed.as_ref().map(|model| &model.settings))?;
        check_inputs(inputs.iter().chain(&self.tests))?;
        check_inputs(inputs)?;
        let (mut model, reader) = match self.resumed {
            Some(model) => reopen(model, settings, inputs)?,
            None => start(settings, inputs, &mut observe)?,
        };
        for test in self.tests.iter().filter(|test| test.is_repeatable()) {
            model.check(test, CHECKED_TEST_CHUNKS)?;
        }
        let Linear { settings, schema, names, scaling, targets, tables, tracked, totals, .. } =
            &mut model;
        let mut feed =
            RowFeed::new(reader, settings, names, scaling, targets, totals.examples == 0)?;
        let tables = &mut tables[..if schema.width() > 0 { 2 } else { 1 }];
        let mut objective = Objective::new(settings, std::mem::take(tracked));
        pause.iter().for_each(|pause| pause.recall(&mut objective.probed));
        let mut report = train::run(
            &mut feed,
            &mut objective,
            tables,
            settings,
            totals,
            pause.as_deref_mut(),
            &mut observe,
        )?;
        pause.iter_mut().for_each(|pause| pause.note(&mut objective.probed));
        *tracked = objective.tracked;
        let RowFeed { skips, order, class_weights, .. } = feed;
        report.skipped = skips.count();
        if report.examples == 0 && (pause.is_none() || model.totals.examples == 0) {
            return Err(Error::data("there are no good rows to learn from")
                .in_file(&inputs[0])
                .remedy("give one example a line, and mend any errors above"));
        }
        let unused = class_weights.unused(&model.targets).map(|label| {
            format!("--class-weight names {}, which is no class of the data", quoted(label))
        });
        let of_all = [unused, doubt(&model)].into_iter().flatten().filter(|_| pause.is_none());
        order
            .warning(&model.settings)
            .into_iter()
            .chain(of_all)
            .map(Event::Warning)
            .for_each(observe);
        report.input = model.description();
        Ok((model, report))
    }
}

impl Linear {
    /// Fails on any fault in the first `most` chunks of labelled data.
    pub(crate) fn check(&self, input: &Input, most: usize) -> Result<()> {
        let mut reader = self.reader(std::slice::from_ref(input), true, None);
        let (mut chunk, mut parts) = (Chunk::default(), 0..most);
        while parts.next().is_some() && reader.read(&mut chunk)? {
            chunk.parse();
            (0..chunk.rows.len()).try_for_each(|row| chunk.check(row))?;
        }
        Ok(())
    }
}

/// Reads and parses training data, and does nothing with it. Benchmarks time this as the limit.
pub fn count_rows(inputs: &[Input], threads: usize) -> Result<usize> {
    check_inputs(inputs)?;
    let mut reader = RowReader::detect(inputs, &Settings::default())?.0;
    let (mut chunks, mut chunk, mut rows) =
        (Ahead::new(threads, Chunk::parse), Chunk::default(), 0);
    while chunks.next(&mut chunk, |chunk| reader.read(chunk))? {
        (0..chunk.rows.len()).try_for_each(|row| chunk.check(row))?;
        chunk.check_read()?;
        rows += chunk.rows.len();
    }
    Ok(rows)
}

fn start(
    mut settings: Settings,
    inputs: &[Input],
    observe: &mut dyn FnMut(Event),
) -> Result<(Linear, RowReader)> {
    let (reader, first) = RowReader::detect(inputs, &settings)?;
    first.doubts.into_iter().for_each(|doubt| observe(Event::Warning(doubt)));
    let usual = match settings.optimizer {
        _ if first.continuous => Loss::Squared,
        Method::Psa | Method::Sgd | Method::Adagrad => Loss::SmoothHinge,
        _ => Loss::Logistic,
    };
    let regression = settings.loss.get_or_insert(usual).is_regression();
    let origin = if settings.scaling && settings.intercept { first.median } else { 0.0 };
    let targets = Targets::new(regression.then_some(origin));
    Ok((Linear::new(settings, reader.schema().clone(), targets), reader))
}

fn reopen(
    mut model: Linear,
    mut settings: Settings,
    inputs: &[Input],
) -> Result<(Linear, RowReader)> {
    let old = &model.settings;
    settings.loss = settings.loss.or(old.loss);
    let task = |settings: &Settings| settings.loss.map(Loss::is_regression);
    refuse_changes(&[
        ("--preset", settings.preset != old.preset),
        ("--loss", task(&settings) != task(old)),
        ("--scaling", settings.scaling != old.scaling),
        ("--intercept", settings.intercept != old.intercept),
        ("--normalize", settings.normalize != old.normalize),
    ])?;
    model.schema.refuse_changes(&settings)?;
    (model.settings, model.one_against_rest) = (settings, false);
    let reader = model.reader(inputs, true, model.settings.shuffle_seed());
    Ok((model, reader))
}

/// A sign that the labels were not what the user meant them to be.
fn doubt(model: &Linear) -> Option<String> {
    let (classes, rows, schema) =
        (model.labels().len() as u64, model.totals.examples, &model.schema);
    let numbers: Option<Vec<f64>> = model.labels().iter().map(|label| number(label)).collect();
    let is_amount = |value: &f64| value.fract() != 0.0 || value.abs() > 10.0 * classes as f64;
    let amounts =
        numbers.is_some_and(|all| 2 * all.iter().filter(|&v| is_amount(v)).count() > all.len());
    match (classes, model.labels().iter().find(|label| is_missing(label))) {
        _ if model.totals.extra_weight <= -(model.totals.labels as f64) => {
            Some("every row has the weight 0, so nothing was learned".into())
        }
        (1, _) => Some(format!("every row has the same label; the data was read as {schema}")),
        (10.., _) if amounts || (classes >= 20 && 5 * classes > rows) => Some(format!(
            "there are {classes} classes for {rows} rows; the data was read as {schema}. \
             To predict numbers, give --loss squared"
        )),
        (_, Some(label)) => Some(format!(
            "{} is one of the classes; if it means that a label is missing, leave those rows out",
            quoted(label)
        )),
        _ => None,
    }
}
