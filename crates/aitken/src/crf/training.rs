//! A CRF in training.

use std::sync::Arc;

use super::decoder::Decoded;
use super::encoder::{Encoder, split_name};
use super::feed::{ROW_BYTES, SequenceFeed, Stream};
use super::forecast::Forecast;
use super::model::Crf;
use super::objective::Objective;
use super::output::Printer;
use super::states::States;
use crate::data::{Gold, Input, Sentence, SentenceReader};
use crate::error::{Error, Result, quoted};
use crate::features::{Template, Vocabulary};
use crate::kernels::{LANES, padded};
use crate::metrics::{marks_spans, strays};
use crate::options::{Format, Settings, Share, refuse_changes};
use crate::params::{Params, RowId};
use crate::run::{Observer, Parts, Run, Setup};
use crate::store::ModelFile;
use crate::tape::Tape;
use crate::train::{self, Course, Holdings, Intake, Position, Totals};

pub(crate) struct Training {
    crf: Crf,
    stream: Stream,
    objective: Objective,
    course: Course,
}

/// It holds the numbers of some rows, so it is made anew whenever those may change.
fn encoder(crf: &Crf) -> Encoder {
    let mut encoder = crf.encoder();
    encoder.limit_caches(crf.settings.memory_for(Share::Cache));
    encoder
}

impl Training {
    fn new(mut crf: Crf) -> Self {
        let settings = &crf.settings;
        crf.params.limit_chunks(settings.memory_for(Share::Chunk));
        let mut objective = Objective::new(settings, crf.sharpness);
        objective.forecast =
            settings.watch.predicts.then(|| Forecast::new(crf.states.list().len()));
        let (stream, course) = (Stream::new(encoder(&crf), settings), Course::new(settings));
        Self { crf, stream, objective, course }
    }

    pub fn start(
        setup: &Setup,
        mut settings: Settings,
        sample: Option<Input>,
        inputs: &[Input],
    ) -> Result<Self> {
        let reader = SentenceReader::detect(
            sample.as_ref().map_or(inputs, std::slice::from_ref),
            &settings,
        )?;
        let layout = reader.layout().clone();
        let has_attributes = layout.format == Format::Crfsuite;
        let template = match setup.template.clone() {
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
            vocabulary: Vocabulary::default(),
            params: Params::new(LANES),
            totals: Totals::default(),
            sharpness: 1.0,
        };
        let mut training = Self::new(crf);
        match sample {
            Some(_) => training.open(inputs, Position::default())?,
            None => training.read(reader, inputs, Position::default())?,
        }
        Ok(training)
    }

    pub fn resume(
        mut crf: Crf,
        mut settings: Settings,
        template: &Option<Template>,
    ) -> Result<Self> {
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
            ("--template", template.as_ref().is_some_and(other_template)),
        ];
        refuse_changes(&changes)?;
        crf.settings = settings;
        Ok(Self::new(crf))
    }

    fn read(&mut self, reader: SentenceReader, inputs: &[Input], from: Position) -> Result<()> {
        Intake::open(reader, inputs, &self.crf.settings, from).map(|new| self.stream.intake = new)
    }
}

impl Run for Training {
    fn parts(&mut self) -> Parts<'_> {
        let (Crf { settings, totals, .. }, held) = (&mut self.crf, self.stream.held());
        Parts {
            settings,
            totals,
            course: &mut self.course,
            flow: &mut self.stream.intake.flow,
            held,
        }
    }

    fn open(&mut self, inputs: &[Input], from: Position) -> Result<()> {
        let reader = self.crf.reader(inputs, Gold::Required, self.crf.settings.shuffle_seed());
        self.read(reader, inputs, from)
    }

    fn check(&self, input: &Input) -> Result<()> {
        let mut reader = self.crf.reader(std::slice::from_ref(input), Gold::Required, None);
        let mut sentence = Sentence::default();
        while reader.read_strictly(&mut sentence)? {}
        Ok(())
    }

    fn learn(&mut self, observe: Observer) -> Result<()> {
        let Self { crf, stream, objective, course } = self;
        let Crf { settings, layout, states, vocabulary, params, totals, .. } = crf;
        let mut feed = SequenceFeed { stream, states, vocabulary, label: layout.label };
        let tables = std::slice::from_mut(params);
        train::run(&mut feed, objective, tables, settings, totals, course, observe)
    }

    fn trim(&mut self) -> Result<bool> {
        let Crf { settings, states, vocabulary, params, .. } = &mut self.crf;
        let (count, fixed) = (states.list().len(), self.stream.encoder.fixed_names());
        // The chain's steps, and the sums of pairs that a gradient takes.
        let (width, other_bytes) = (padded(count), 32 * count * count);
        let table = Holdings { vocabulary, params, width, row_bytes: ROW_BYTES, other_bytes };
        let renumbered = self.course.trim(settings, table, |names, pin| {
            let is_fixed = |&row: &RowId| match split_name(names.name(row)) {
                (attribute, Some(_)) => fixed.iter().any(|name| name.as_bytes() == attribute),
                _ => false,
            };
            (0..names.len() as RowId).filter(is_fixed).for_each(pin);
        })?;
        Ok(renumbered.inspect(|_| self.stream.encoder = encoder(&self.crf)).is_some())
    }

    fn take_predictions(&mut self, each: &mut dyn FnMut(&[u8])) {
        let (Some(sentences), Some(forecast)) =
            (&mut self.stream.echo, &mut self.objective.forecast)
        else {
            return;
        };
        let (unknown, mut text) = (["?".to_owned()], Vec::new());
        for (mut sentence, mut labels) in sentences.drain(..).zip(forecast.labels.drain(..)) {
            let mut printer = Printer::new(&self.crf, Default::default());
            if labels.is_empty() {
                (printer.labels, labels) = (&unknown, vec![0; sentence.len()]);
            }
            sentence.closed = true;
            text.clear();
            printer.print(&sentence, &Decoded { labels, ..Decoded::default() }, &mut text);
            each(&text);
        }
    }

    fn keep(&mut self, tape: &mut Tape) {
        let Crf { settings, vocabulary, params, totals, .. } = &mut self.crf;
        vocabulary.keep(tape);
        self.course.keep(settings, (std::slice::from_mut(params), vocabulary.len()), totals, tape);
        tape.json(&mut self.objective.calibration);
        self.stream.keep(tape, self.crf.layout.columns, self.crf.states.list().len());
        if tape.is_reading() {
            self.stream.encoder = encoder(&self.crf);
        }
    }

    fn file(&mut self) -> Result<ModelFile> {
        self.crf.sharpness = self.objective.calibration.as_ref().map_or(1.0, |own| own.sharpness());
        self.crf.to_file()
    }

    fn input(&self) -> String {
        self.crf.layout.to_string()
    }

    fn doubts(&self, whole: bool) -> Vec<String> {
        if whole { doubts(&self.crf) } else { Vec::new() }
    }

    fn starved(&self) -> Error {
        Error::data("every sentence was skipped, so there is nothing to learn from")
            .remedy("mend the errors above, or give --format")
    }

    fn reads_words(&self) -> bool {
        self.crf.layout.format != Format::Crfsuite
    }
}

fn doubts(crf: &Crf) -> Vec<String> {
    let mut doubts = Vec::new();
    let (labels, layout) = (crf.labels().len() as u64, &crf.layout);
    let Totals { labels: seen, examples, steps, .. } = crf.totals;
    let tokens = (seen as f64 * examples as f64 / steps.max(examples).max(1) as f64).round() as u64;
    if labels == 1 {
        doubts.push(format!("every token has the same label; the data was read as {layout}"));
    } else if labels > 50 && 5 * labels > tokens {
        doubts.push(format!(
            "there are {labels} labels for {} tokens; the data was read as {layout}. \
             If that is wrong, give --label or --format",
            tokens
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
    if tokens > 500 * examples {
        doubts.push(
            "the sentences are very long, and each is one step: put a blank line after each".into(),
        );
    }
    doubts
}
