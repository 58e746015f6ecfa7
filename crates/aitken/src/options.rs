//! Every training option, declared once with its default, range and help.
//!
//! [`Options`] holds what a user asked for, as text. `resolve` turns that into checked `Settings`.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, quoted};

/// One training option, described for a front end.
#[derive(Debug)]
#[non_exhaustive]
pub struct OptionSpec {
    /// The name, as a flag spells it without the dashes.
    pub name: &'static str,
    /// What the value looks like; empty for a switch, which is set to `on`.
    pub value: &'static str,
    /// The value that applies unless a preset or a resumed model gives another.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Whether it is for those who study the method, and listed apart.
    pub expert: bool,
}

/// A type that an option can have.
trait Value: Sized {
    fn parse(text: &str) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}
numbers!(u32, u64, usize, f64);

impl Value for bool {
    fn parse(text: &str) -> Option<Self> {
        [("on", true), ("off", false)].iter().find(|(name, _)| *name == text).map(|pair| pair.1)
    }
}

/// `auto` is `None`.
impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Option<Self> {
        if text == "auto" { Some(None) } else { T::parse(text).map(Some) }
    }
}

impl Value for String {
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

macro_rules! choices {
    ($($name:ident { $($variant:ident = $text:literal),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub(crate) enum $name {
            $(#[serde(rename = $text)] $variant),*
        }

        impl Value for $name {
            fn parse(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text),* })
            }
        }
    )*};
}

choices! {
    Method { Psa = "psa", Sgd = "sgd" }
    Preset { Default = "default", Paper = "paper" }
    Shuffle { Auto = "auto", Off = "off" }
    Format { Columns = "columns", Conllu = "conllu", Crfsuite = "crfsuite" }
}

macro_rules! options {
    ($(
        $(#[$attribute:meta])*
        $level:ident $field:ident: $type:ty = $default:literal, $name:literal $value:literal,
        $(in $range:expr, $expected:literal,)? $help:literal;
    )*) => {
        /// Checked settings. A model stores them, so a field may be added but never renamed.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub(crate) struct Settings {
            $($(#[$attribute])* pub $field: $type,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: Value::parse($default).expect("a declared default is valid"),)* }
            }
        }

        impl Settings {
            fn set(&mut self, name: &str, text: &str) -> Result<()> {
                match name {
                    $($name => {
                        let expected = [$($expected,)? $value, "on|off"];
                        self.$field = <$type as Value>::parse(text)
                            $(.filter(|value| $range.contains(value)))?
                            .ok_or_else(|| invalid(name, text, &expected))?;
                    })*
                    _ => return Err(Error::usage(format!("there is no option {}", quoted(name)))),
                }
                Ok(())
            }

            /// Whether every value is in its range, as a stored model's must be.
            pub fn in_range(&self) -> bool {
                true $($(&& $range.contains(&self.$field))?)*
            }
        }

        const SPECS: &[OptionSpec] = &[$(OptionSpec {
            name: $name,
            value: $value,
            default: $default,
            help: $help,
            expert: options!(@$level),
        }),*];
    };
    (@common) => { false };
    (@expert) => { true };
}

fn invalid(name: &str, text: &str, expected: &[&str]) -> Error {
    let expected = expected.iter().find(|text| !text.is_empty()).unwrap_or(&"");
    Error::usage(format!("{} is not a value for --{name}", quoted(text)))
        .remedy(format!("give {}", expected.replace('|', " or ")))
}

options! {
    common optimizer: Method = "psa", "optimizer" "psa|sgd",
        "How to step: PSA, or SGD with one step size";
    common preset: Preset = "default", "preset" "default|paper",
        "`paper` is the published algorithm and settings, in file order, with none of our additions";
    common passes: u32 = "1", "passes" "N", in 1..=1_000_000, "a whole number from 1 to 1000000",
        "How many times to read the data";
    common l2: f64 = "0", "l2" "X", in 0.0..=1e12, "a number from 0 to 1e12",
        "L2 penalty on the summed loss, as CRFsuite's c2";
    common lambda: f64 = "0", "lambda" "X", in 0.0..=1e6, "a number from 0 to 1e6",
        "L2 penalty per example instead, as in SvmSgd";
    common shuffle: Shuffle = "auto", "shuffle" "auto|off",
        "`auto` mixes examples in a bounded buffer; `off` learns from each as it arrives";
    common seed: u64 = "0", "seed" "N", in 0..=u64::MAX, "a whole number",
        "Seed of the shuffle";
    #[serde(skip)]
    common format: Option<Format> = "auto", "format" "auto|columns|conllu|crfsuite",
        "Format of the data; `auto` tells it from the content";
    #[serde(skip)]
    common label: Option<String> = "auto", "label" "COL",
        "Column of the labels, by number from 1 or by CoNLL-U name; `auto` is the last, or UPOS";
    #[serde(skip)]
    common skip_bad_lines: bool = "off", "skip-bad-lines" "",
        "Count and report bad records, and go on";
    #[serde(skip)]
    common threads: usize = "0", "threads" "N", in 0..=1024, "a whole number up to 1024",
        "Threads to use; 0 is one for each core. The model does not depend on it";
    expert eta0: f64 = "0.3", "eta0" "X", in 1e-12..=1e3, "a number from 1e-12 to 1000",
        "First step size. Outside the paper preset it holds for 20 attributes a token, and is scaled for more or fewer";
    expert alpha: f64 = "1", "alpha" "X", in 1e-3..=2.0, "a number from 0.001 to 2",
        "PSA's factor for the step of a weight that keeps its direction";
    expert beta: f64 = "0.5", "beta" "X", in 1e-3..=2.0, "a number from 0.001 to 2",
        "PSA's factor for the step of a weight that swings back";
    expert kappa: f64 = "0.9", "kappa" "X", in 1e-3..=1e3, "a number from 0.001 to 1000",
        "PSA's bound on Aitken's ratio";
    expert period: u32 = "4", "period" "N", in 1..=1_000_000_000, "a whole number from 1 to 1e9",
        "PSA's b, half a period: a row's first, in its own updates; in the paper preset, in steps";
    expert batch_size: u32 = "1", "batch-size" "N", in 1..=4096, "a whole number from 1 to 4096",
        "Examples whose gradients are summed into one step";
    expert margin: f64 = "2.25", "margin" "X", in 0.0..=20.0, "a number from 0 to 20",
        "Taken off the score of each right label in training";
    expert average: bool = "on", "average" "on|off",
        "Save an average of the weights' recent values";
    expert span_states: Option<bool> = "auto", "span-states" "auto|on|off",
        "Learn the start, middle and end of a span apart; `auto` is on but for CRFsuite data";
    expert normalize: bool = "on", "normalize" "on|off",
        "Bring text to Unicode's composed form, NFC";
}

/// The published settings for a CRF.
const PAPER: &[(&str, &str)] = &[
    ("shuffle", "off"),
    ("eta0", "0.1"),
    ("alpha", "0.9999"),
    ("beta", "0.99"),
    ("kappa", "0.9"),
    ("period", "10"),
    ("margin", "0"),
    ("average", "off"),
    ("span-states", "off"),
    ("normalize", "off"),
];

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
}

impl Options {
    /// Every option there is.
    pub fn specs() -> &'static [OptionSpec] {
        SPECS
    }

    /// Sets an option from text, as on the command line.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self> {
        Settings::default().set(name, value)?;
        self.given.push((name.to_owned(), value.to_owned()));
        Ok(self)
    }

    fn over(&self, mut settings: Settings) -> Result<Settings> {
        self.given.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        Ok(settings)
    }

    /// Lays these options over a resumed model's settings, or else over the preset's.
    pub(crate) fn resolve(&self, resumed: Option<&Settings>) -> Result<Settings> {
        let mut base = resumed.cloned().unwrap_or_default();
        if resumed.is_none() && self.over(base.clone())?.is_paper() {
            PAPER.iter().try_for_each(|(name, value)| base.set(name, value))?;
        }
        let settings = self.over(base)?;
        if settings.l2 > 0.0 && settings.lambda > 0.0 {
            return Err(Error::usage("--l2 and --lambda are two ways to give one penalty")
                .remedy("set one of them to 0"));
        }
        if settings.beta > settings.alpha {
            let Settings { alpha, beta, .. } = settings;
            return Err(Error::usage(format!("--beta {beta} is above --alpha {alpha}"))
                .remedy("a weight that swings back must not get the larger step: lower --beta"));
        }
        Ok(settings)
    }
}

impl Settings {
    pub fn is_paper(&self) -> bool {
        self.preset == Preset::Paper
    }
}

/// The number of threads that `--threads N` stands for.
pub(crate) fn thread_count(threads: usize) -> usize {
    match threads {
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        threads => threads,
    }
}
