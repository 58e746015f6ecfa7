//! Training options. [`Options`] holds what a user asked for, as text, and `resolve` turns that
//! into checked `Settings`. The options themselves are in `list`.

mod augment;
mod declare;
mod defaults;
mod list;
mod memory;
mod methods;
mod ngrams;
mod scope;
mod stop;
mod threshold;
mod value;

pub(crate) use augment::Augment;
use defaults::{defaults, paper, tuned};
use list::SPECS;
pub(crate) use list::*;
pub(crate) use memory::Share;
pub(crate) use methods::Curvature;
pub(crate) use ngrams::{CharNgrams, MAX_NGRAM};
use scope::Scope;
use serde_json::{Map, Value};
pub use stop::Stop;
pub(crate) use threshold::Threshold;

use crate::model::error::{Error, Result, quoted};
use crate::model::kind::Kind;
use crate::model::resources::{Lexicon, MAX_LEXICONS, Resources, Vectors};

/// One training option, described for a front end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OptionSpec {
    /// The name, as a flag spells it without the dashes.
    pub name: &'static str,
    /// What the value looks like; empty for a switch, which is set to `on`.
    pub value: &'static str,
    /// The value that applies unless a preset or a resumed model gives another.
    pub default: &'static str,
    /// The help text.
    pub help: &'static str,
    /// Whether this is an expert option, which the help lists separately.
    pub expert: bool,
    kinds: &'static [Kind],
    field: &'static str,
    scope: Option<Scope>,
}

impl OptionSpec {
    /// The option's name in JSON.
    fn key(&self) -> String {
        self.name.replace('-', "_")
    }
}

fn invalid(name: &str, text: &str, expected: &[&str]) -> Error {
    let expected = expected.iter().find(|text| !text.is_empty()).unwrap_or(&"");
    Error::usage(format!("{} is not a value for --{name}", quoted(text)))
        .remedy(format!("give {}", expected.replace('|', " or ")))
}

fn inapplicable(kind: Kind, name: &str) -> Error {
    Error::usage(format!("--{name} does not apply to a {kind} model")).remedy("leave it out")
}

/// The training options that a user has set. All others keep their defaults.
///
/// ```
/// let mut options = aitken::Options::default();
/// options.set("passes", "3")?.set("l2", "0.1")?;
/// assert!(options.set("passes", "many").is_err());
/// # Ok::<(), aitken::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    given: Vec<(String, String)>,
    pub(crate) stop: Stop,
    pub(crate) resources: Resources,
}

impl Options {
    /// The options of a kind of model, with its defaults.
    pub fn specs(kind: Kind) -> impl Iterator<Item = OptionSpec> {
        SPECS.iter().filter(move |spec| spec.kinds.contains(&kind)).map(move |spec| {
            let own = defaults(kind).iter().find(|(name, _)| *name == spec.name);
            OptionSpec { default: own.map_or(spec.default, |pair| pair.1), ..*spec }
        })
    }

    /// Sets an option from text, as on the command line. Where its values depend on the kind of
    /// model, they are checked when training starts.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self> {
        match SPECS.iter().filter(|spec| spec.name == name).collect::<Vec<_>>()[..] {
            [] => return Err(Error::usage(format!("there is no option {}", quoted(name)))),
            [spec] => Settings::default().set(spec.kinds[0], name, value)?,
            _ => {}
        }
        self.given.push((name.to_owned(), value.to_owned()));
        Ok(self)
    }

    /// Gives a CRF, or the texts of a linear model, word vectors. The model stores them.
    pub fn set_vectors(&mut self, vectors: Vectors) -> &mut Self {
        self.resources.vectors = Some(vectors);
        self
    }

    /// Gives a CRF a list of phrases, whose matches are features. The model stores it.
    pub fn add_lexicon(&mut self, lexicon: Lexicon) -> Result<&mut Self> {
        let lexicons = &mut self.resources.lexicons;
        let Err(place) = lexicons.binary_search_by_key(&lexicon.name(), Lexicon::name) else {
            return Err(Error::usage(format!("two lexicons are named {}", lexicon.name()))
                .remedy("give each a name of its own, or join their phrases"));
        };
        if lexicons.len() == MAX_LEXICONS {
            return Err(Error::usage(format!("a model takes at most {MAX_LEXICONS} lexicons"))
                .remedy("join those of like phrases"));
        }
        lexicons.insert(place, lexicon);
        Ok(self)
    }

    /// Lets `stop` end training.
    pub fn stop_on(&mut self, stop: Stop) -> &mut Self {
        self.stop = stop;
        self
    }

    pub(crate) fn gives(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.0 == name)
    }

    /// Warnings for the options that the user has set, and that do nothing with the settings that
    /// the run has come to. Turning off what the run does not do anyway needs none.
    pub(crate) fn unused(&self, kind: Kind, settings: &Settings) -> Vec<String> {
        let is_asked = |name: &str| {
            self.given.iter().rfind(|given| given.0 == name).is_some_and(|given| given.1 != "off")
        };
        let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
        for spec in Self::specs(kind).filter(|spec| is_asked(spec.name)) {
            let lack = spec.scope.and_then(|scope| scope.lack(settings, kind == Kind::Cnn));
            let (Some(need), flag) = (lack, format!("--{}", spec.name)) else { continue };
            match groups.iter_mut().find(|group| group.0 == need) {
                Some(group) => group.1.push(flag),
                None => groups.push((need, vec![flag])),
            }
        }
        let warning = |(need, flags): (&str, Vec<String>)| {
            let verbs = if flags.len() == 1 { ["does", "it needs"] } else { ["do", "they need"] };
            let (flags, method) = (flags.join(" and "), settings.optimizer);
            format!("{flags} {} nothing in this run of {method}: {} {need}", verbs[0], verbs[1])
        };
        groups.into_iter().map(warning).collect()
    }

    /// The options that a later run must repeat: all that the user has set, except `threads`.
    pub(crate) fn lasting(&self) -> Vec<(String, String)> {
        self.given.iter().filter(|given| given.0 != "threads").cloned().collect()
    }

    /// Gives an option a value, unless the user has set it.
    pub(crate) fn set_default(&mut self, name: &str, value: &str) {
        if !self.gives(name) {
            self.given.push((name.to_owned(), value.to_owned()));
        }
    }

    /// Like [`Self::set_default`], but it also replaces a given `auto`.
    pub(crate) fn prefer(&mut self, name: &str, value: &str) {
        self.given.retain(|(own, value)| own != name || value != "auto");
        self.set_default(name, value);
    }

    fn over(&self, kind: Kind, mut settings: Settings) -> Result<Settings> {
        self.given.iter().try_for_each(|(name, value)| settings.set(kind, name, value))?;
        Ok(settings)
    }

    /// Applies these options on top of a resumed model's settings, or else of the preset's.
    pub(crate) fn resolve(&self, kind: Kind, resumed: Option<&Settings>) -> Result<Settings> {
        let mut base = resumed.cloned().unwrap_or_default();
        let asked = self.over(kind, base.clone())?;
        if kind == Kind::Cnn && resumed.is_none() && !self.gives("optimizer") {
            let method = defaults::net_optimizer(&asked, |name| self.gives(name));
            return self.clone().set("optimizer", &method.to_string())?.resolve(kind, None);
        }
        let of = |method| tuned(kind, method, asked.is_paper());
        let preset = if asked.is_paper() { paper(kind) } else { &[] };
        let usual = Self::specs(kind).map(|spec| (spec.name, spec.default));
        // A resumed model keeps its settings, except those that suit only its old optimiser.
        let is_new = |name: &str| {
            resumed.is_none_or(|old| {
                let mut own = of(old.optimizer).chain(of(asked.optimizer));
                old.optimizer != asked.optimizer
                    && own.any(|pair| pair.0 == name)
                    && !defaults::PART_OF_MODEL.contains(&name)
            })
        };
        for (name, value) in usual.chain(preset.iter().copied()).chain(of(asked.optimizer)) {
            if is_new(name) {
                base.set(kind, name, value)?;
            }
        }
        // Either way of giving the penalty replaces that of the preset or the resumed model.
        if self.gives("l2") || self.gives("lambda") {
            (base.l2, base.lambda) = (0.0, 0.0);
        }
        // Under L1 the weights take long to settle, so the early ones must fade sooner.
        if asked.l1 > 0.0 && resumed.is_none() {
            base.average_power = Settings::default().average_power;
        }
        if asked.drift {
            base.shuffle = Shuffle::Off;
        }
        if !self.over(kind, base.clone())?.is_one_pass() {
            (base.max_memory, base.drift) = (None, false);
        }
        let settings = self.over(kind, base)?;
        if settings.l2 > 0.0 && settings.lambda > 0.0 {
            return Err(Error::usage("--l2 and --lambda are two ways to give one penalty")
                .remedy("set one of them to 0"));
        }
        if settings.beta > settings.alpha {
            let Settings { alpha, beta, .. } = settings;
            return Err(Error::usage(format!("--beta {beta} is above --alpha {alpha}"))
                .remedy("a weight that swings back must not get the larger step: lower --beta"));
        }
        settings.check_method(kind)?;
        settings.check_stream()?;
        Ok(settings)
    }
}

impl Settings {
    pub fn is_paper(&self) -> bool {
        self.preset == Preset::Paper
    }

    /// Whether the objective is the textbook's, with no calibration and no pruning.
    pub fn is_plain(&self) -> bool {
        self.is_paper() || self.optimizer.is_batch()
    }

    /// Whether a linear model subtracts an origin from each dense feature and from a numeric label.
    /// That leaves a batch optimiser's objective as it is, since the intercept has no penalty.
    pub fn is_centred(&self) -> bool {
        self.intercept && (self.scaling || self.optimizer.is_batch())
    }

    /// Whether the optimiser gets the true gradient: none of it dropped, shared out or damped.
    pub fn is_exact(&self) -> bool {
        self.is_paper()
            || !matches!(
                self.optimizer,
                Method::Psa | Method::Sgd | Method::Adagrad | Method::RowAdagrad
            )
    }

    /// Whether a CRF gives weights to only some attribute-label pairs or transitions.
    pub fn chooses_weights(&self) -> bool {
        [self.state_weights, self.transition_weights] != [Pairs::All; 2] || self.min_count > 0.0
    }

    /// Whether all the data is read before any of it is learned from.
    pub fn is_cached(&self) -> bool {
        self.passes != Some(1) || self.optimizer.is_batch() || self.chooses_weights()
    }

    /// Whether each example is learned from once, as it comes.
    pub fn is_one_pass(&self) -> bool {
        !self.is_cached() && self.restart_after == 0
    }

    /// The first flag that differs, of those that a training state depends on.
    pub fn differs_from(&self, other: &Self, kind: Kind) -> Option<String> {
        let (own, other) = (self.stored(kind), other.stored(kind));
        let mut keys = own.keys().filter(|&key| key != "max_memory");
        keys.find(|&key| own.get(key) != other.get(key)).map(|key| key.replace('_', "-"))
    }

    /// The seed of the shuffle, if there is to be one.
    pub fn shuffle_seed(&self) -> Option<u64> {
        (self.shuffle == Shuffle::Auto).then_some(self.seed)
    }

    pub fn is_penalised(&self) -> bool {
        self.l1 > 0.0 || self.l2 > 0.0 || self.lambda > 0.0
    }

    /// The settings that a model of this kind keeps, by the names of their options.
    pub fn stored(&self, kind: Kind) -> Map<String, Value> {
        let Ok(Value::Object(all)) = serde_json::to_value(self) else { return Map::new() };
        let entry = |spec: OptionSpec| Some((spec.key(), all.get(spec.field)?.clone()));
        Options::specs(kind).filter_map(entry).collect()
    }

    /// The inverse of [`Self::stored`]. `None` if a value has the wrong type or is out of range.
    pub fn restore(kind: Kind, stored: &Map<String, Value>) -> Option<Self> {
        let entry =
            |spec: OptionSpec| Some((spec.field.to_owned(), stored.get(&spec.key())?.clone()));
        let fields = Options::specs(kind).filter_map(entry).collect();
        serde_json::from_value(Value::Object(fields)).ok().filter(Self::in_range)
    }
}

/// Refuses the first of these flags whose value differs from that of a resumed model.
pub(crate) fn refuse_changes(changes: &[(&str, bool)]) -> Result<()> {
    let Some((flag, _)) = changes.iter().find(|change| change.1) else { return Ok(()) };
    Err(Error::usage(format!("{flag} differs from that of the resumed model, and cannot change"))
        .remedy(format!("leave {flag} out, or train a new model")))
}
