//! The one [`Engine`]: an encoder of any kind of model, with the queue to its stepper.
//!
//! One pass of an online optimiser learns from each example as it comes. Small data is still in
//! the shuffle buffer when it ends, so further passes can come from there. Any other training first
//! packs all the examples into a cache, and learns at the end.

use super::batch::Batch;
use super::cache::Cache;
use super::encoder::{Encoded, Encoder, SourceFacts};
use super::engine::Engine;
use super::eviction::{Evictor, eviction_warning};
use super::objective::{Example, Objective};
use super::previews::Previews;
use super::queue::Queue;
use super::replay::visit;
use super::report::{Event, Observer, Progress};
use super::small_data::{passes_for_examples, passes_for_sentences};
use super::tally::Tally;
use super::{full_batch, passes};
use crate::model::any::ModelRef;
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::{Method, Settings, Stop};
use crate::model::state_stream::StateStream;
use crate::model::view::View;

pub(crate) struct Training<E: Encoder> {
    encoder: E,
    queue: Queue<E::Objective>,
    evictor: Evictor,
    has_evicted: bool,
    cache: Option<Cache>,
    /// Whether the cache is collecting the first examples for `--restart-after`.
    is_warming_up: bool,
    /// The kind of model, if small data may get further passes and the data has yet to end.
    may_repeat: Option<Kind>,
    /// The passes that are to follow the first, from the shuffle buffer.
    further_passes: u32,
    examples: u64,
}

impl<E: Encoder> Training<E> {
    pub fn boxed(encoder: E) -> Result<Box<dyn Engine>> {
        Self::repeating(encoder, None)
    }

    /// With a kind of model, small data gets the passes that suit that kind.
    pub fn repeating(mut encoder: E, may_repeat: Option<Kind>) -> Result<Box<dyn Engine>> {
        let stepper = encoder.stepper()?;
        let settings = &stepper.settings;
        Ok(Box::new(Self {
            encoder,
            evictor: Evictor::new(settings),
            has_evicted: false,
            cache: (!settings.is_one_pass()).then(|| Cache::new(settings)),
            is_warming_up: settings.restart_after > 0,
            may_repeat,
            further_passes: 0,
            examples: stepper.totals.examples,
            queue: Queue::new(stepper, Stop::default()),
        }))
    }

    fn reshape(&mut self) -> Result<()> {
        self.queue = Queue::new(self.encoder.stepper()?, self.queue.stop.clone());
        self.evictor = Evictor::new(self.encoder.model().settings());
        self.announce_passes();
        Ok(())
    }

    /// At the end of the data, chooses further passes if the shuffle buffer still holds all of it.
    fn plan_passes(&mut self) {
        let (Some(kind), (0, held)) = (self.may_repeat.take(), self.encoder.counts()) else {
            return;
        };
        let passes = match self.encoder.held_tokens() {
            Some(tokens) => passes_for_sentences(held, tokens),
            None => passes_for_examples(kind, self.encoder.model().settings().optimizer, held),
        };
        if let Some(buffer) = self.encoder.buffer().filter(|_| held > 0 && passes > 1) {
            buffer.keep_records();
            self.further_passes = passes - 1;
            self.announce_passes();
        }
    }

    /// Tells the stepper of further passes, for its penalty and its progress. The model's own
    /// settings keep one pass, so that a resumed run does not inherit them.
    fn announce_passes(&mut self) {
        if self.further_passes > 0 {
            let stepper = self.queue.stepper();
            stepper.settings.passes = Some(self.further_passes + 1);
            stepper.expect(self.encoder.counts().1 as u64);
        }
    }

    fn learn_again_from_buffer(&mut self, observe: Observer) -> Result<()> {
        self.queue.stepper().end_pass();
        self.encoder.buffer().into_iter().for_each(|buffer| buffer.rewind());
        let mut last = Batch { closes_mini_batch: true, ..Batch::last() };
        while let Encoded::Example =
            self.encoder.encode(&mut last, self.queue.next_place(), observe)?
        {
            self.queue.fraction = Some(1.0 - self.held() as f64 / self.examples as f64);
            self.queue.push(observe)?;
        }
        self.sync(observe)
    }

    fn make_room(&mut self, observe: Observer) -> Result<()> {
        let has_dropped = self.encoder.make_room(self.queue.sync(observe)?, &mut self.evictor)?;
        if has_dropped {
            // Another pass would bring the dropped features back.
            (self.may_repeat, self.further_passes) = (None, 0);
        }
        if has_dropped && !std::mem::replace(&mut self.has_evicted, true) {
            observe(eviction_warning(self.examples));
        }
        Ok(())
    }

    fn learn_now(&mut self, batch: &mut Batch, most: u64, observe: Observer) -> Result<bool> {
        let (given, held) = self.encoder.counts();
        self.queue.fraction =
            batch.fraction.map(|read| read * (given + 1) as f64 / (given + held + 1) as f64);
        let (end, mut is_done) = (self.examples.saturating_add(most), false);
        loop {
            if self.evictor.is_full() {
                self.make_room(observe)?;
            }
            if is_done {
                return Ok(true);
            }
            let example = self.queue.next_place();
            match self.encoder.encode(batch, example, observe)? {
                Encoded::Example => {
                    self.examples += example.count();
                    if !example.is_weightless() {
                        self.evictor.charge(example.size(), || self.encoder.name_bytes());
                    }
                    is_done = self.queue.push(observe)? || self.examples >= end;
                }
                Encoded::Weightless => unreachable!("only packing passes examples over"),
                Encoded::Nothing => return Ok(false),
                Encoded::NeedsRoom => self.make_room(observe)?,
                Encoded::Reshaped => self.reshape()?,
            }
        }
    }

    /// Packs one example into the cache, and returns whether there was one.
    fn pack(&mut self, batch: &mut Batch, observe: Observer) -> Result<bool> {
        let Some(cache) = &mut self.cache else { return Ok(false) };
        let mut encoded = Encoded::Nothing;
        cache.push(|out| {
            encoded = self.encoder.pack(batch, out, observe)?;
            Ok(matches!(encoded, Encoded::Example))
        })?;
        let examples = cache.len();
        if cache.has_full_block() {
            cache.end_block()?;
            observe(Event::Progress(Progress {
                pass: 0,
                examples,
                fraction: None,
                loss: 0.0,
                tokens: 0,
            }));
            self.queue.stop.check()?;
        }
        match encoded {
            Encoded::Reshaped => self.reshape()?,
            Encoded::Weightless => {
                self.examples += 1;
                self.queue.stepper().count_weightless();
            }
            _ => {}
        }
        if self.is_warming_up && examples == u64::from(self.model().settings().restart_after) {
            self.warm_up(observe)?;
        }
        Ok(!matches!(encoded, Encoded::Nothing))
    }

    /// The paper's restart: SGD on the first examples, and then the optimiser from its beginning.
    fn warm_up(&mut self, observe: Observer) -> Result<()> {
        let settings = self.model().settings().clone();
        let (optimizer, passes) = (Method::Sgd, Some(settings.restart_passes));
        self.queue.stepper().settings = Settings { optimizer, passes, ..settings.clone() };
        self.learn_from_cache(observe)?;
        (self.cache, self.is_warming_up) =
            (settings.is_cached().then(|| Cache::new(&settings)), false);
        let stepper = self.queue.stepper();
        (stepper.settings, stepper.totals.steps) = (settings, 0);
        for table in &mut stepper.tables {
            table.claimed().for_each(|slot| *table.row_mut(slot).updates = 0);
        }
        Ok(())
    }

    fn learn_from_cache(&mut self, observe: Observer) -> Result<()> {
        let Some(mut cache) = self.cache.take().filter(|cache| cache.len() > 0) else {
            return Ok(());
        };
        cache.end_block()?;
        self.examples += cache.len();
        let (data, stop) = ((&cache, &self.encoder.unpacker()), self.queue.stop.clone());
        let stepper = self.queue.stepper();
        if stepper.settings.chooses_weights() {
            visit(data, &stop, |example| stepper.objective.survey(example))?;
        }
        match stepper.settings.optimizer.is_batch() {
            true => full_batch::run(data, stepper, &stop, observe),
            false => passes::run(data, &mut self.queue, observe),
        }
    }
}

impl<E: Encoder> Engine for Training<E> {
    fn model(&self) -> ModelRef<'_> {
        self.encoder.model()
    }

    fn examples(&self) -> u64 {
        self.examples
    }

    fn held(&self) -> u64 {
        self.encoder.counts().1 as u64 + self.cache.as_ref().map_or(0, Cache::len)
    }

    fn stop_on(&mut self, stop: Stop) {
        self.queue.stop = stop;
    }

    fn check_stop(&self) -> Result<()> {
        self.queue.stop.check()
    }

    fn begin_source(&mut self, facts: SourceFacts) -> Result<()> {
        self.encoder.begin_source(facts)
    }

    fn learn(&mut self, batch: &mut Batch, most: u64, observe: Observer) -> Result<bool> {
        while self.pack(batch, observe)? {}
        if self.cache.is_some() {
            return Ok(false);
        }
        // While a shuffle buffer fills, no bundle goes to the queue, which would check this.
        self.queue.stop.check()?;
        if batch.is_last {
            self.plan_passes();
        }
        self.learn_now(batch, most, observe)
    }

    fn sync(&mut self, observe: Observer) -> Result<()> {
        self.queue.sync(observe).map(drop)
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.queue.stepper().tally
    }

    fn take_previews(&mut self) -> Previews {
        self.encoder.take_previews(&mut self.queue.stepper().objective)
    }

    fn has_pending(&mut self) -> bool {
        self.queue.stepper().has_pending()
    }

    fn flush(&mut self) -> Result<()> {
        self.queue.stepper().flush()
    }

    fn has_sample(&mut self) -> bool {
        self.encoder.has_sample(&self.queue.stepper().objective)
    }

    fn drop_sample(&mut self) {
        self.encoder.drop_sample(self.queue.stepper());
    }

    fn view(&mut self) -> Option<View<'_>> {
        let is_whole = self.held() == 0 && !self.has_pending();
        let stepper = self.queue.stepper();
        let is_live = is_whole && self.encoder.prepare_view(&stepper.objective);
        is_live.then_some(View { model: self.encoder.model(), live: Some(stepper) })
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        let stepper = self.queue.stepper();
        self.encoder.save_or_load(stepper, &mut self.evictor, stream);
        self.examples = stepper.totals.examples;
    }

    fn finish(&mut self, observe: Observer) -> Result<ModelFile> {
        self.sync(observe)?;
        if self.is_warming_up {
            self.warm_up(observe)?;
        }
        self.learn_from_cache(observe)?;
        if self.further_passes > 0 {
            for _ in 0..std::mem::take(&mut self.further_passes) {
                self.learn_again_from_buffer(observe)?;
                if self.queue.stepper().objective.is_last_pass() {
                    break;
                }
            }
            self.queue.stepper().end_pass();
        }
        let stepper = self.queue.stepper();
        stepper.finish(observe)?;
        self.encoder.file(stepper)
    }

    fn warnings(&mut self, is_complete: bool) -> Vec<String> {
        self.encoder.warnings(self.queue.stepper(), is_complete)
    }

    fn empty_data_error(&self) -> Error {
        self.encoder.empty_data_error()
    }
}
