//! The commands and their flags.

use std::ffi::OsStr;
use std::path::PathBuf;

use aitken::{ExportFormat, Interval, Kind, Options};
use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser, TypedValueParser};
use clap::{
    Arg, ArgAction, ArgGroup, ArgMatches, Args, FromArgMatches, Parser, Subcommand, value_parser,
};

use crate::examples;
use crate::resources::named_file;
use crate::sources::Spelling;

/// Learn in one pass over a stream
#[derive(Parser)]
#[command(name = "aitken", version, after_help = examples::overview(), max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Learn a model from data
    #[command(after_help = examples::of("train"), subcommand_value_name = "crf|linear|cnn")]
    Train {
        #[command(subcommand)]
        model: Train,
    },
    /// Label data with a model
    #[command(after_help = examples::of("predict"))]
    Predict(Predict),
    /// Score a model on labelled data
    #[command(after_help = examples::of("eval"))]
    Eval(Eval),
    /// Show a model's settings, labels, strongest features, and transitions or coefficients
    #[command(after_help = examples::of("inspect"))]
    Inspect(Inspect),
    /// Write a model in a smaller form, or for another tool
    #[command(after_help = examples::of("export"))]
    Export(Export),
    /// Join CRFs or linear models that have learned from different data
    #[command(after_help = examples::of("merge"))]
    Merge(Merge),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = examples::of("completions"))]
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Train {
    /// A linear-chain CRF, which labels each token of a sentence
    #[command(args = flags(Kind::Crf), after_help = examples::of("train crf"))]
    Crf(TrainCrf),
    /// A linear classifier or regressor, which labels rows of features
    #[command(args = flags(Kind::Linear), after_help = examples::of("train linear"))]
    Linear(TrainLinear),
    /// A convolutional net, which puts each image in a class
    #[command(args = flags(Kind::Cnn), after_help = examples::of("train cnn"))]
    Cnn(TrainCnn),
}

#[derive(Args)]
pub struct TrainLinear {
    /// CSV, TSV, Parquet, JSON lines, LIBSVM, the text of Vowpal Wabbit or fastText, .npy or IDX,
    /// plain or compressed; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// Word vectors for the texts, which the model stores: a text file of word2vec, GloVe or
    /// fastText, or a folder with vocab.txt and model.safetensors
    #[arg(long, value_name = "PATH")]
    pub vectors: Option<PathBuf>,
    #[command(flatten)]
    pub labels: LabelFiles,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub struct TrainCnn {
    /// An IDX or .npy array, plain or compressed, or a folder with a subfolder of PNG or JPEG files
    /// for each class; - is standard input
    #[arg(required = true)]
    pub images: Vec<PathBuf>,
    #[command(flatten)]
    pub labels: LabelFiles,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub struct TrainCrf {
    /// CoNLL columns, CoNLL-U, CRFsuite attributes, or JSON lines or Parquet of tokens or spans,
    /// plain or compressed; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// Feature template of CRF++, or pattern file of Wapiti [default: the built-in features]
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// Word vectors, which the model stores: a text file of word2vec, GloVe or fastText, or a folder
    /// with vocab.txt and model.safetensors
    #[arg(long, value_name = "PATH")]
    pub vectors: Option<PathBuf>,
    /// A list of phrases, one a line, which the model stores; give it once for each list
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    pub lexicon: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub run: Run,
}

/// What training any kind of model takes.
#[derive(Args)]
pub struct Run {
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    /// Score the saved model on this data
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// Hold out this share at the end of the data, such as 0.2, and score the saved model on it
    #[arg(long, value_name = "SHARE", conflicts_with = "test", allow_negative_numbers = true)]
    pub test_last: Option<f64>,
    /// Also cross-validate, by training K more models that each leave out one part of the data
    #[arg(long, value_name = "K")]
    pub folds: Option<usize>,
    /// Go on from this model, with its settings; from a checkpoint, exactly
    #[arg(long, value_name = "MODEL")]
    pub resume: Option<PathBuf>,
    /// Save the whole training state with the model: every N examples or 30s, 5m or 1h, at the
    /// end, and on SIGINT or SIGTERM
    #[arg(long, value_name = "N|TIME")]
    pub checkpoint_every: Option<Interval>,
    /// Write each prediction, made before learning from its example; - is standard output
    #[arg(long, value_name = "FILE")]
    pub predictions: Option<PathBuf>,
    /// Write the loss, the checkpoints and the warnings as JSON lines; - is standard output
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Write a page to judge the model by, with the scores of --test, --test-last or --folds
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print no progress or summary
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub spelling: Spelling,
    #[command(flatten)]
    pub options: TrainingOptions,
}

#[derive(Args)]
pub struct Apply {
    /// A model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR
    pub model: PathBuf,
    /// Data in the form of the training data; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Go on after a malformed record: `predict` prints ? for it, and `eval` counts it
    #[arg(long)]
    pub skip_bad_lines: bool,
    /// Threads to use; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u16).range(..=1024))]
    pub threads: u16,
    #[command(flatten)]
    pub spelling: Spelling,
}

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub apply: Apply,
    /// The labels of an IDX or .npy array; once for each array
    #[arg(long, value_name = "FILE")]
    pub labels: Vec<PathBuf>,
    /// List the worst mistakes with their places: 20 of them, or N
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "20", value_parser = value_parser!(u16).range(1..=10_000))]
    pub errors: Option<u16>,
    /// Write a page to judge the model by
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

/// The files of labels that go with arrays in training.
#[derive(Args)]
pub struct LabelFiles {
    /// The labels of an IDX or .npy array, as an array or as lines of text; once for each array
    #[arg(long, value_name = "FILE")]
    pub labels: Vec<PathBuf>,
    /// The labels of the array given to --test
    #[arg(long, value_name = "FILE", requires = "test")]
    pub test_labels: Option<PathBuf>,
}

impl LabelFiles {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.labels.iter().chain(&self.test_labels)
    }
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub apply: Apply,
    /// For a CRF, each line is a text: print its spans as JSON, or a segmenter's words
    #[arg(long)]
    pub raw: bool,
    /// Add each label's probability; with --json, those of all labels
    #[arg(long)]
    pub probabilities: bool,
    /// List the N likeliest label sequences of each sentence
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    pub nbest: Option<u32>,
    /// Keep the labels in the label column, and decode where it holds ?
    #[arg(long)]
    pub given: bool,
    /// Print CSV with a header: these columns of the table, as in id,3,7-9, and then the answer
    #[arg(long, value_name = "COLS")]
    pub keep: Option<String>,
    /// List the K likeliest classes, each with its probability
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(1..))]
    pub top: Option<u32>,
    /// Print the probability of this class; --threshold and --explain then apply to it
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    pub class: Option<String>,
    /// Predict the positive class, or that of --class, from this probability on
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    pub threshold: Option<f32>,
    /// Add the columns or words that decided a linear model's answer, against an average row
    #[arg(long)]
    pub explain: bool,
}

#[derive(Args)]
pub struct Inspect {
    /// A model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR
    pub model: PathBuf,
    /// How many features to list for each label; a large N also lists every coefficient
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub top: usize,
    /// Print only the feature template, to start one of your own from
    #[arg(long, conflicts_with = "json")]
    pub template: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Export {
    /// A model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR
    pub model: PathBuf,
    /// Where to write it
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The format; `compact` is ours, pruned and quantised; `onnx-columns` has an input for each
    /// column even if all are numbers
    #[arg(long, value_name = "FORMAT", value_parser = export_formats())]
    pub to: ExportFormat,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Merge {
    /// Models or checkpoints, whose features and labels may differ
    #[arg(required = true)]
    pub models: Vec<PathBuf>,
    /// Where to save the merged model
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    /// The model that they all were resumed from, so that what it knew counts once
    #[arg(long, value_name = "MODEL")]
    pub base: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
}

fn export_formats() -> impl TypedValueParser<Value = ExportFormat> {
    PossibleValuesParser::new(ExportFormat::ALL.iter().map(|format| format.name()))
        .try_map(|name| name.parse())
}

const LONGEST_VALUE_NAME: usize = 32;

/// The flags that the library declares for a kind of model.
fn flags(kind: Kind) -> impl Iterator<Item = Arg> {
    Options::specs(kind).map(|spec| {
        let heading = spec.expert.then_some("For those who study the method");
        let arg = Arg::new(spec.name).long(spec.name).help_heading(heading);
        let arg = arg.group(DECLARED).action(ArgAction::Set);
        let arg =
            arg.value_parser(Offered(spec.value)).hide_possible_values(!spec.value.is_empty());
        // A long list of values would leave no room for the help beside it.
        let is_long = spec.value.len() > LONGEST_VALUE_NAME;
        let (value, help) = match is_long {
            true => ("NAME", format!("One of {}. {}", spec.value.replace('|', ", "), spec.help)),
            false => (spec.value, spec.help.to_owned()),
        };
        match (value, spec.default) {
            ("", _) => arg.num_args(0).default_missing_value("on").help(help),
            (value, "") => arg.value_name(value).allow_negative_numbers(true).help(help),
            (value, default) => arg
                .value_name(value)
                .allow_negative_numbers(true)
                .help(format!("{help} [default: {default}]")),
        }
    })
}

/// Offers the words of a form such as `N|auto` to completions. The library checks the value.
#[derive(Clone)]
struct Offered(&'static str);

impl TypedValueParser for Offered {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let words = self.0.split('|').filter(|word| !word.contains(char::is_uppercase));
        self.0.contains('|').then(|| Box::new(words.map(PossibleValue::new)) as _)
    }
}

const DECLARED: &str = "declared";

/// The values that the user gave to [`flags`].
#[derive(Default)]
pub struct TrainingOptions(Vec<(String, String)>);

impl TrainingOptions {
    pub fn checked(&self) -> aitken::Result<Options> {
        let mut options = Options::default();
        self.0.iter().try_for_each(|(name, value)| options.set(name, value).map(drop))?;
        Ok(options)
    }

    /// `--threads`, once [`Self::checked`] has passed it.
    pub fn threads(&self) -> usize {
        let given = self.0.iter().find(|(name, _)| name == "threads");
        given.and_then(|(_, value)| value.parse().ok()).unwrap_or(0)
    }
}

impl Args for TrainingOptions {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.group(ArgGroup::new(DECLARED).multiple(true))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for TrainingOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = matches.get_many::<clap::Id>(DECLARED).into_iter().flatten();
        let given = |name: &clap::Id| {
            Some((name.to_string(), matches.get_one::<String>(name.as_str())?.clone()))
        };
        Ok(Self(names.filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
