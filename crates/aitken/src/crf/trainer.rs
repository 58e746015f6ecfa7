//! Sets up a training run: settings, layout, template and any model to go on from.

use std::sync::Arc;

use super::feed::{LabelledReader, SequenceFeed};
use super::model::Crf;
use super::objective::Objective;
use super::states::States;
use crate::Kind;
use crate::data::{Gold, Input, Sentence, SentenceReader, check_inputs};
use crate::error::{Error, Result, quoted};
use crate::features::{Template, Vocabulary};
use crate::kernels::LANES;
use crate::metrics::{marks_spans, strays};
use crate::options::{Format, Options, Settings, refuse_changes};
use crate::params::Params;
use crate::store::ModelFile;
use crate::train::{self, Event, Pause, Report, Skips, Totals};

/// Trains a [`Crf`].
#[derive(Default)]
pub struct Trainer {
    options: Options,
    template: Option<Template>,
    resumed: Option<Crf>,
    tests: Vec<Input>,
}

impl Trainer {
    /// A trainer with these options, and the built-in features.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Uses a template and not the built-in features.
    pub fn template(mut self, template: Template) -> Self {
        self.template = Some(template);
        self
    }

    /// Goes on from a model, with its settings wherever the options are silent.
    pub fn resume(mut self, model: Crf) -> Self {
        self.resumed = Some(model);
        self
    }

    /// Names data that the model will be scored on, so that any fault in it is found before training.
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

    /// With a `pause`, this is one call of a session, which may well have no sentence or just one.
    pub(crate) fn learn(
        mut self,
        inputs: &[Input],
        mut pause: Option<&mut Pause>,
        mut observe: impl FnMut(Event),
    ) -> Result<(Crf, Report)> {
        let settings =
            self.options.resolve(Kind::Crf, self.resumed.as_ref().map(|model| &model.settings))?;
        check_inputs(inputs.iter().chain(&self.tests))?;
        check_inputs(inputs)?;
        let (mut crf, reader) = match self.resumed.take() {
            Some(model) => self.reopen(model, settings, inputs)?,
            None => self.start(settings, inputs)?,
        };
        for test in self.tests.iter().filter(|test| test.is_repeatable()) {
            crf.check(test, usize::MAX)?;
        }
        let (encoder, settings) = (crf.encoder(), &crf.settings);
        let source = LabelledReader {
            reader,
            states: &mut crf.states,
            skips: Skips::new(settings, "sentence"),
        };
        let seed = settings.shuffle_seed();
        let mut feed = SequenceFeed::new(source, &mut crf.vocabulary, encoder, seed);
        let mut objective = Objective::new(settings, crf.sharpness);
        pause.iter().for_each(|pause| pause.recall(&mut objective.calibration));
        let mut report = train::run(
            &mut feed,
            &mut objective,
            std::slice::from_mut(&mut crf.params),
            settings,
            &mut crf.totals,
            pause.as_deref_mut(),
            &mut observe,
        )?;
        report.input = crf.layout.to_string();
        report.skipped = feed.source.skips.count();
        if report.examples == 0 && (pause.is_none() || crf.totals.examples == 0) {
            return Err(Error::data(
                "every sentence was skipped, so there is nothing to learn from",
            )
            .in_file(&inputs[0])
            .remedy("mend the errors above, or give --format"));
        }
        crf.sharpness =
            objective.calibration.as_ref().map_or(1.0, |calibration| calibration.sharpness());
        match pause {
            Some(pause) => pause.note(&mut objective.calibration),
            None => doubts(&crf, &report).into_iter().map(Event::Warning).for_each(observe),
        }
        Ok((crf, report))
    }

    fn start(&mut self, mut settings: Settings, inputs: &[Input]) -> Result<(Crf, SentenceReader)> {
        let reader = SentenceReader::detect(inputs, &settings)?;
        let layout = reader.layout().clone();
        let has_attributes = layout.format == Format::Crfsuite;
        let template = match self.template.take() {
            Some(_) if has_attributes => {
                return Err(Error::usage(
                    "a template needs columns, and this is CRFsuite's attribute format",
                )
                .in_file(&inputs[0])
                .remedy("leave --template out, or give --format columns"));
            }
            Some(template) => {
                template.check(layout.columns, layout.label).map(|()| Some(template))?
            }
            None if has_attributes => None,
            None => Some(Template::builtin(&layout.inputs(), reader.has_character_tokens())?),
        };
        // Without span states, a model of attributes is one that CRFsuite could hold too.
        let spans = *settings.span_states.get_or_insert(!has_attributes);
        let crf = Crf {
            settings,
            layout,
            template,
            states: States::new(spans),
            chain: Arc::default(),
            vocabulary: Vocabulary::with_capacity(0),
            params: Params::new(LANES),
            totals: Totals::default(),
            sharpness: 1.0,
        };
        Ok((crf, reader))
    }

    fn reopen(
        &self,
        mut crf: Crf,
        mut settings: Settings,
        inputs: &[Input],
    ) -> Result<(Crf, SentenceReader)> {
        let old = &crf.settings;
        settings.span_states = settings.span_states.or(old.span_states);
        let label = settings.label.as_deref().map(|name| crf.layout.column(name)).transpose()?;
        let other_template =
            |new: &Template| crf.template.as_ref().is_none_or(|old| old.text() != new.text());
        let changes = [
            ("--preset", settings.preset != old.preset),
            ("--span-states", settings.span_states != old.span_states),
            ("--normalize", settings.normalize != old.normalize),
            ("--format", settings.format.is_some_and(|format| format != crf.layout.format)),
            ("--label", label.is_some_and(|label| label != crf.layout.label)),
            ("--template", self.template.as_ref().is_some_and(other_template)),
        ];
        refuse_changes(&changes)?;
        crf.settings = settings;
        let reader = crf.reader(inputs, Gold::Required, crf.settings.shuffle_seed());
        Ok((crf, reader))
    }
}

impl Crf {
    /// Fails on any fault in the first `most` sentences of labelled data.
    pub(crate) fn check(&self, input: &Input, most: usize) -> Result<()> {
        let mut reader = self.reader(std::slice::from_ref(input), Gold::Required, None);
        let (mut sentence, mut parts) = (Sentence::default(), 0..most);
        while parts.next().is_some() && reader.read_strictly(&mut sentence)? {}
        Ok(())
    }
}

/// Signs that the data was not what the user meant it to be.
fn doubts(crf: &Crf, report: &Report) -> Vec<String> {
    let mut doubts = Vec::new();
    let (labels, layout) = (crf.labels().len() as u64, &crf.layout);
    if labels == 1 {
        doubts.push(format!("every token has the same label; the data was read as {layout}"));
    } else if labels > 50 && 5 * labels > crf.totals.labels {
        doubts.push(format!(
            "there are {labels} labels for {} tokens; the data was read as {layout}. \
             If that is wrong, give --label or --format",
            report.tokens
        ));
    }
    if let Some(stray) = strays(crf.labels()).next().filter(|_| marks_spans(crf.labels())) {
        doubts.push(format!(
            "the label {} fits no tag scheme, though the others do: \
             look for a header row or a typing error",
            quoted(stray)
        ));
    }
    if crf.totals.mean_input_norm() < 0.1 {
        doubts.push(
            "the attributes' values are so small that they count for little: \
             multiply them, so that the largest are near 1"
                .into(),
        );
    }
    if crf.settings.min_count > 0.0 && crf.params.typical_weight() == 0.0 {
        doubts.push("no pair is as common as --min-count asks, so nothing was learned".into());
    }
    if report.tokens > 500 * report.examples {
        doubts.push(
            "the sentences are very long, and each is one step: put a blank line after each".into(),
        );
    }
    doubts
}
