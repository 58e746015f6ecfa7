//! A linear model in training.

use super::example::{INTERCEPT, SPARSE, row_width};
use super::feed::{ROW_BYTES, RowFeed, Stream};
use super::model::Linear;
use super::objective::Objective;
use super::targets::Targets;
use crate::classes::{Forecast, MAX_CLASSES, number};
use crate::data::{Chunk, Input, Parcel, Reader, RowReader, is_missing};
use crate::error::{Error, Result, quoted};
use crate::kernels::padded;
use crate::options::{Loss, Method, Settings, Share, refuse_changes};
use crate::run::{Observer, Parts, Run};
use crate::store::ModelFile;
use crate::tape::Tape;
use crate::train::{self, Course, Event, Holdings, Intake, Position, renumber};

/// This much of the test data is checked before training. All of it could take as long as that.
const CHECKED_TEST_CHUNKS: usize = 16;

pub(crate) struct Training {
    model: Linear,
    stream: Stream,
    objective: Objective,
    course: Course,
}

impl Linear {
    /// The dense table is left out if there is nothing for it.
    fn table_count(&self) -> usize {
        if self.schema.width() > 0 { 2 } else { 1 }
    }
}

impl Training {
    fn new(mut model: Linear) -> Result<Self> {
        let Linear { settings, scaling, targets, tables, tracked, totals, .. } = &mut model;
        tables.iter_mut().for_each(|table| table.limit_chunks(settings.memory_for(Share::Chunk)));
        let stream = Stream::new(settings, scaling, targets, totals.examples == 0)?;
        let mut objective = Objective::new(settings, tracked.clone());
        objective.forecast = settings.watch.predicts.then(|| Forecast::new(targets.classes.len()));
        Ok(Self { course: Course::new(settings), model, stream, objective })
    }

    pub fn start(
        mut settings: Settings,
        sample: Option<Input>,
        inputs: &[Input],
        observe: Observer,
    ) -> Result<Self> {
        let (reader, first) =
            RowReader::detect(sample.as_ref().map_or(inputs, std::slice::from_ref), &settings)?;
        first.doubts.into_iter().for_each(|doubt| observe(Event::Warning(doubt)));
        let usual = match settings.optimizer {
            _ if first.continuous => Loss::Squared,
            Method::Psa | Method::Sgd | Method::Adagrad => Loss::SmoothHinge,
            _ => Loss::Logistic,
        };
        let regression = settings.loss.get_or_insert(usual).is_regression();
        let origin = if settings.scaling && settings.intercept { first.median } else { 0.0 };
        let targets = Targets::new(regression.then_some(origin));
        let mut training = Self::new(Linear::new(settings, reader.schema().clone(), targets))?;
        match sample {
            Some(_) => training.open(inputs, Position::default())?,
            None => training.read(reader, inputs, Position::default())?,
        }
        Ok(training)
    }

    pub fn resume(mut model: Linear, mut settings: Settings) -> Result<Self> {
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
        Self::new(model)
    }

    fn read(&mut self, reader: RowReader, inputs: &[Input], from: Position) -> Result<()> {
        self.stream.order = Default::default();
        Intake::open(reader, inputs, &self.model.settings, from).map(|new| self.stream.intake = new)
    }
}

impl Run for Training {
    fn parts(&mut self) -> Parts<'_> {
        let (Linear { settings, totals, .. }, held) = (&mut self.model, self.stream.held());
        Parts {
            settings,
            totals,
            course: &mut self.course,
            flow: &mut self.stream.intake.flow,
            held,
        }
    }

    fn open(&mut self, inputs: &[Input], from: Position) -> Result<()> {
        self.read(self.model.reader(inputs, true, self.model.settings.shuffle_seed()), inputs, from)
    }

    fn check(&self, input: &Input) -> Result<()> {
        let mut reader = self.model.reader(std::slice::from_ref(input), true, None);
        let (mut chunk, mut parts) = (Chunk::default(), 0..CHECKED_TEST_CHUNKS);
        while parts.next().is_some() && reader.read(&mut chunk)? {
            chunk.parse();
            (0..chunk.rows.len()).try_for_each(|row| chunk.check(row))?;
        }
        Ok(())
    }

    fn learn(&mut self, observe: Observer) -> Result<()> {
        let (count, Self { model, stream, objective, course }) = (self.model.table_count(), self);
        let Linear { settings, names, scaling, targets, tables, totals, .. } = model;
        // Rows may have other numbers since the last leg.
        stream.intake.is_new = true;
        let mut feed = RowFeed { stream, names, scaling, targets };
        train::run(&mut feed, objective, &mut tables[..count], settings, totals, course, observe)
    }

    fn trim(&mut self) -> Result<bool> {
        let Linear { settings, schema, names, scaling, targets, tables, .. } = &mut self.model;
        let width = row_width(targets.classes.len());
        // A dense weight has four values of state, and two copies while it is saved.
        let dense = schema.width() * (28 * width + 256);
        let (other_bytes, params) = (dense + names.array_bytes(), &mut tables[SPARSE]);
        let vocabulary = &mut names.vocabulary;
        let table = Holdings { vocabulary, params, width, row_bytes: ROW_BYTES, other_bytes };
        let renumbered = self.course.trim(settings, table, |_, pin| {
            pin(INTERCEPT);
            self.stream.held_features().flatten().for_each(|feature| pin(feature.row));
        })?;
        let Some(numbers) = renumbered else { return Ok(false) };
        names.renumber(&numbers);
        scaling.sparse.retain(&numbers);
        self.stream.held_features().for_each(|features| renumber(features, &numbers));
        Ok(true)
    }

    fn take_predictions(&mut self, each: &mut dyn FnMut(&[u8])) {
        let Some(forecast) = &mut self.objective.forecast else { return };
        let Some(origin) = self.model.targets.origin else {
            return forecast.take(&self.model.targets.classes, each);
        };
        let values = forecast.answers.drain(..).map(|score| Linear::value(origin, score));
        values.for_each(|value| each(format!("{value:?}\n").as_bytes()));
    }

    fn keep(&mut self, tape: &mut Tape) {
        let count = self.model.table_count();
        let Linear { settings, names, scaling, tables, totals, .. } = &mut self.model;
        names.keep(tape);
        let rows = names.vocabulary.len();
        scaling.sparse.keep(rows, tape);
        scaling.dense.keep(tape);
        tape.value(&mut scaling.intercept);
        self.course.keep(settings, (&mut tables[..count], rows.max(MAX_CLASSES)), totals, tape);
        tape.json(&mut self.objective.tracked);
        tape.value(&mut self.objective.probed);
        let (width, classes) = (self.model.schema.width(), self.model.labels().len());
        self.stream.keep(tape, |example| {
            example.sparse.iter().all(|feature| (feature.row as usize) < rows)
                && (width..=padded(width)).contains(&example.dense.len())
                && (classes == 0 || (0.0..classes as f32).contains(&example.target))
        });
    }

    fn file(&mut self) -> Result<ModelFile> {
        self.model.tracked = self.objective.tracked.clone();
        self.model.to_file()
    }

    fn input(&self) -> String {
        self.model.description()
    }

    fn doubts(&self, whole: bool) -> Vec<String> {
        let unused = self.stream.class_weights.unused(&self.model.targets).map(|label| {
            format!("--class-weight names {}, which is no class of the data", quoted(label))
        });
        let of_all = [unused, doubt(&self.model)].into_iter().flatten().filter(|_| whole);
        self.stream.order.warning(&self.model.settings).into_iter().chain(of_all).collect()
    }

    fn starved(&self) -> Error {
        Error::data("there are no good rows to learn from")
            .remedy("give one example a line, and mend any errors above")
    }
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
        _ if ["B-", "I-"]
            .iter()
            .all(|tag| model.labels().iter().any(|own| own.starts_with(tag))) =>
        {
            Some("the labels are tags of spans: for sequences, use `aitken train crf`".into())
        }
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
