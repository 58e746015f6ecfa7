//! Training that goes on over many calls, exactly as if their data had come in one.
//!
//! A model's file is pruned and has no optimiser in it, so a session holds the model as training
//! left it. Only a batch of gradients cannot span two calls: each call ends with a step.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::crf::Template;
use crate::error::{Error, Result};
use crate::model::any;
use crate::options::Settings;
use crate::params::Params;
use crate::tape::Tape;
use crate::train::Pause;
use crate::{Event, Input, Kind, Model, ModelFile, Options, Report, Stop, cnn, crf, linear};

/// A run that can take more data.
pub struct Session {
    kind: Kind,
    options: Options,
    template: Option<Template>,
    model: Option<Model>,
    pause: Pause,
}

fn parts(model: &mut Model) -> (&Settings, &mut [Params]) {
    any!(model, model => model.parts())
}

/// It tells the state of another release from a sound one, too.
fn checksum(file: &[u8], state: &[u8]) -> [u8; 8] {
    let parts = [env!("CARGO_PKG_VERSION").as_bytes(), &1_usize.to_ne_bytes(), file, state];
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed)).to_le_bytes()
}

impl Session {
    /// It starts afresh, or goes on from a model of this kind as `--resume` does.
    pub fn new(
        kind: Kind,
        options: Options,
        template: Option<Template>,
        model: Option<Model>,
    ) -> Self {
        Self { kind, options, template, model, pause: Pause::default() }
    }

    /// The model as training left it, which is not fit to predict with. There is none if nothing has
    /// been learned, or a call failed halfway.
    pub fn model(&self) -> Option<&Model> {
        self.model.as_ref()
    }

    /// Learns from more data. If that can be read twice, a fault in it leaves the session as it was.
    pub fn learn(
        &mut self,
        inputs: &[Input],
        stop: Stop,
        observe: impl FnMut(Event),
    ) -> Result<Report> {
        let mut options = self.options.clone();
        options.stop_on(stop);
        let old = self
            .model
            .as_mut()
            .map(|model| Settings { restart_after: 0, ..parts(model).0.clone() });
        let settings = options.resolve(self.kind, old.as_ref())?;
        if settings.is_cached() || settings.restart_after > 0 {
            return Err(Error::usage("these options need all the data at once").remedy(
                "use `fit`, or give an online --optimizer and leave out --restart-after and any choice of weights",
            ));
        }
        if let Some(model) = self.model.as_ref().filter(|_| !settings.skip_bad_lines) {
            let mut repeatable = inputs.iter().filter(|input| input.is_repeatable());
            repeatable
                .try_for_each(|input| any!(model, model => model.check(input, usize::MAX)))?;
        }
        let mut pause = std::mem::take(&mut self.pause);
        let held = Some(&mut pause);
        let (model, report) = match (self.kind, self.model.take()) {
            (Kind::Crf, old) => {
                let mut trainer = crf::Trainer::new(options);
                trainer = self.template.iter().cloned().fold(trainer, crf::Trainer::template);
                if let Some(Model::Crf(old)) = old {
                    trainer = trainer.resume(*old);
                }
                trainer.learn(inputs, held, observe).map(|(new, r)| (Model::Crf(new.into()), r))?
            }
            (Kind::Linear, old) => {
                let mut trainer = linear::Trainer::new(options);
                if let Some(Model::Linear(old)) = old {
                    trainer = trainer.resume(*old);
                }
                trainer
                    .learn(inputs, held, observe)
                    .map(|(new, r)| (Model::Linear(new.into()), r))?
            }
            (Kind::Cnn, old) => {
                let mut trainer = cnn::Trainer::new(options);
                if let Some(Model::Cnn(old)) = old {
                    trainer = trainer.resume(*old);
                }
                trainer.learn(inputs, held, observe).map(|(new, r)| (Model::Cnn(new.into()), r))?
            }
        };
        (self.model, self.pause) = (Some(model), pause);
        Ok(report)
    }

    /// The model that would be saved if training ended now.
    pub fn snapshot(&mut self) -> Result<ModelFile> {
        let model = self.model.as_mut().ok_or_else(|| Error::usage("nothing has been learned"))?;
        let (mut state, (settings, tables)) = (Vec::new(), parts(model));
        self.pause.keep(settings, tables, &mut Tape::Writing(&mut state));
        self.pause.finish(tables);
        let file = any!(&*model, model => model.to_file());
        let (settings, tables) = parts(model);
        self.pause.keep(settings, tables, &mut Tape::Reading(&state));
        file
    }

    fn keep(&mut self, tape: &mut Tape) {
        if let Some(model) = &mut self.model {
            let (settings, tables) = parts(model);
            self.pause.keep(settings, tables, tape);
            any!(model, model => model.keep(tape));
        }
    }

    /// The snapshot, and all that it leaves out.
    pub fn freeze(&mut self) -> Result<(ModelFile, Vec<u8>)> {
        let (file, mut state) = (self.snapshot()?, Vec::new());
        self.keep(&mut Tape::Writing(&mut state));
        state.extend(checksum(file.bytes(), &state));
        Ok((file, state))
    }

    /// Takes up what [`Self::freeze`] gave, in a new session of the same options. The state of
    /// another release is left out, and training goes on from the file alone. Returns whether it
    /// was taken.
    pub fn thaw(&mut self, file: &[u8], state: &[u8]) -> Result<bool> {
        self.model = Some(Model::from_bytes(file)?);
        let sound = state.split_last_chunk().filter(|(state, sum)| checksum(file, state) == **sum);
        Ok(sound.inspect(|(state, _)| self.keep(&mut Tape::Reading(state))).is_some())
    }
}
