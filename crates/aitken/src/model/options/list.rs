//! Every training option, declared once with its default, range and help.
//!
//! A new optimiser or loss stands here twice: as a variant, and in its option's help. An optimiser has
//! PSA's step sizes and trains every model, unless `defaults` and `methods` say otherwise. Its default
//! loss is set in `learn::linear::setup`, and `Settings::is_exact` says whether it needs undamped
//! gradients.

use super::OptionSpec;
use super::augment::Augment;
use super::declare::options;
use super::memory::Size;
use super::ngrams::{CharNgrams, MAX_NGRAM};
use super::threshold::{Threshold, ValidThresholds};
use super::value::Value;
use super::value::choices;
use crate::model::error::Result;
use crate::model::kind::Kind;

choices! {
    Method {
        Psa = "psa", Newton = "newton", Sgd = "sgd", Adagrad = "adagrad", Smd = "smd", SecondOrder = "2sgd",
        RowAdagrad = "row-adagrad", Tonga = "tonga", Muon = "muon", Gd = "gd", Lbfgs = "lbfgs"
    }
    Gamma { Own = "own", Mean = "mean" }
    Pairs { All = "all", Seen = "seen" }
    Preset { Default = "default", Paper = "paper" }
    Shuffle { Auto = "auto", Off = "off" }
    NetLoss { CrossEntropy = "cross-entropy", Squared = "squared" }
    Format { Columns = "columns", Conllu = "conllu", Crfsuite = "crfsuite" }
    CorpusFormat {
        Columns = "columns", Conllu = "conllu", Crfsuite = "crfsuite", Jsonl = "jsonl",
        Parquet = "parquet", Segmented = "segmented"
    }
    TagScheme { Prefix = "prefix", Suffix = "suffix", Grobid = "grobid", Bare = "bare", Plain = "none" }
    RowFormat {
        Libsvm = "libsvm", Vw = "vw", Csv = "csv", Tsv = "tsv", Jsonl = "jsonl",
        Parquet = "parquet", Fasttext = "fasttext", Array = "array"
    }
    Task { Classification = "classification", Regression = "regression" }
    Loss {
        SmoothHinge = "smooth-hinge", Hinge = "hinge", SquaredHinge = "squared-hinge",
        Logistic = "logistic", Sparsemax = "sparsemax", Squared = "squared", Huber = "huber",
        Poisson = "poisson", Quantile = "quantile"
    }
}

impl CorpusFormat {
    /// The format of the lines, if each is a token.
    pub(crate) fn of_lines(self) -> Option<Format> {
        match self {
            Self::Columns => Some(Format::Columns),
            Self::Conllu => Some(Format::Conllu),
            Self::Crfsuite => Some(Format::Crfsuite),
            Self::Jsonl | Self::Parquet | Self::Segmented => None,
        }
    }

    pub(crate) fn has_records(self) -> bool {
        matches!(self, Self::Jsonl | Self::Parquet)
    }
}

options! {
    common [Linear] loss: Option<Loss> = "auto", "loss" "auto|smooth-hinge|hinge|squared-hinge|logistic|sparsemax|squared|huber|poisson|quantile",
        "The last four are for regression. `auto` is squared if the labels are amounts, logistic for a table, sparsemax for text, and else smooth-hinge";
    common [Linear] quantile: f64 = "0.5", "quantile" "Q", in 1e-3..=0.999, "a number from 0.001 to 0.999", for Quantile,
        "The share of the labels that the predictions of --loss quantile should lie above";
    common [Crf Linear Cnn] optimizer: Method = "psa", "optimizer" "psa|newton|sgd|adagrad|row-adagrad|smd|2sgd|tonga|muon|gd|lbfgs",
        "How to step; a linear model of a table takes newton, one of text row-adagrad, and a net with no `norm` layer psa. The last two take the gradient of all the data, until they converge";
    common [Crf Linear Cnn] preset: Preset = "default", "preset" "default|paper",
        "`paper` is the published algorithm and settings, in file order, with none of our additions";
    common [Crf Linear Cnn] passes: Option<u32> = "1", "passes" "N|auto", in Some(1)..=Some(1_000_000), "a whole number from 1 to 1000000, or auto",
        "How many times to learn from the data; unless it is given, small data gets several. `auto` stops when held-out loss stops falling. gd and lbfgs take it as a limit, and have none unless it is given";
    #[serde(skip)]
    common [Crf Linear Cnn] cache: u32 = "1000", "cache" "MB", in 0..=u32::MAX, "a whole number", for Cached,
        "Memory for the parsed data of several passes; the rest goes to a temporary file";
    common [Crf] state_weights: Pairs = "all", "state-weights" "all|seen",
        "Which pairs of an attribute and a label get a weight; CRFsuite takes those seen";
    common [Crf] transition_weights: Pairs = "all", "transition-weights" "all|seen",
        "The same for pairs of labels";
    common [Crf] min_count: f64 = "0", "min-count" "X", in 0.0..=1e12, "a number from 0 to 1e12",
        "Pairs seen less often get no weight, as with CRFsuite's feature.minfreq";
    common [Crf Linear] l1: f64 = "0", "l1" "X", in 0.0..=1e12, "a number from 0 to 1e12",
        "L1 penalty on the summed loss, as CRFsuite's c1; it leaves weights at zero";
    common [Crf Linear Cnn] l2: f64 = "0", "l2" "X", in 0.0..=1e12, "a number from 0 to 1e12",
        "L2 penalty on the summed loss, as CRFsuite's c2; unless it is given, newton chooses one, and gd and lbfgs take 0.5";
    common [Crf Linear Cnn] lambda: f64 = "0", "lambda" "X", in 0.0..=1e6, "a number from 0 to 1e6",
        "L2 penalty per example instead, as in SvmSgd";
    common [Crf Linear Cnn] shuffle: Shuffle = "auto", "shuffle" "auto|off",
        "`auto` mixes examples in a bounded buffer; `off` learns from each as it arrives";
    common [Crf Linear Cnn] max_memory: Option<Size> = "", "max-memory" "SIZE", in Some(Size(16_000_000))..=Some(Size(1 << 50)), "a size of 16M or more, such as 256M or 2G",
        "A bound that holds however long the stream is: the features that matter least are dropped";
    common [Crf Linear Cnn] drift: bool = "off", "drift" "",
        "Keep up with data that changes: raise the step sizes when the error rises, and let old averages fade";
    common [Crf Linear Cnn] seed: u64 = "0", "seed" "N", in 0..=u64::MAX, "a whole number",
        "Seed of the shuffle";
    #[serde(skip)]
    common [Crf] format: Option<CorpusFormat> = "auto", "format" "auto|columns|conllu|crfsuite|jsonl|parquet|segmented",
        "Format of the data; `auto` detects all but `segmented`, which is lines of words with blanks between";
    #[serde(skip)]
    common [Crf] tokenizer: Option<String> = "auto", "tokenizer" "words|blanks|characters|REGEX",
        "How raw text is cut into tokens; `auto` is words, unless the spans or the tokens call for characters";
    #[serde(skip)]
    common [Crf] tag_names: Option<String> = "", "tag-names" "TAG,...",
        "The tags that the whole numbers 0, 1, 2 and so on stand for, in JSON lines or Parquet";
    #[serde(skip)]
    common [Crf] label: Option<String> = "auto", "label" "COL",
        "Column of the labels, by name or by number from 1, or several as in `upos,feats`; `auto` is usually the last, or UPOS";
    #[serde(skip)]
    common [Crf] word: Option<String> = "auto", "word" "COL",
        "Column of the words; `auto` is the first that holds no numbers of tokens or sentences";
    #[serde(skip)]
    common [Crf] sentence: Option<String> = "auto", "sentence" "COL",
        "Column that numbers the sentences, or `none`";
    #[serde(skip)]
    common [Crf] ignored_columns: Option<String> = "", "ignore" "COLS",
        "Columns to leave out, as in lemma,3,7-9; `none` keeps those that would be left out unasked";
    #[serde(skip)]
    common [Crf] tags: Option<TagScheme> = "auto", "tags" "auto|prefix|suffix|grobid|bare|none",
        "How labels mark spans: B-PER, PER-B, GROBID's I-<x> and <x>, runs of one label, or not at all";
    #[serde(skip)]
    common [Crf] unknown_label: Option<String> = "", "unknown-label" "TEXT",
        "A tag that means \"not annotated\": training sums over the labels that it may stand for, and eval leaves it out";
    #[serde(skip)]
    common [Linear] row_format: Option<RowFormat> = "auto", "format" "auto|libsvm|vw|csv|tsv|jsonl|parquet|fasttext|array",
        "Format of the data; `auto` detects it from the content";
    #[serde(skip)]
    common [Linear] header: Option<bool> = "auto", "header" "auto|on|off",
        "Whether a table's first row names its columns";
    #[serde(skip)]
    common [Linear] label_column: Option<String> = "", "label" "COL",
        "A table's column of labels, by name or by number from 1 [default: `label`, `target` or the last]";
    #[serde(skip)]
    common [Linear] ignore: Option<String> = "", "ignore" "COLS",
        "Columns to leave out, as in id,3,7-9";
    #[serde(skip)]
    common [Linear] text: Option<String> = "", "text" "COLS",
        "Columns of free text, whose n-grams are the features";
    #[serde(skip)]
    common [Linear] ngrams: Option<u32> = "auto", "ngrams" "N", in Some(1)..=Some(MAX_NGRAM), "a whole number from 1 to 10",
        "The longest run of a text's words that is a feature; `auto` is 2 for most classifiers, and else 1";
    #[serde(skip)]
    common [Linear] char_ngrams: Option<CharNgrams> = "auto", "char-ngrams" "A-B|off",
        "The lengths, up to 10, of the runs of characters that are features; `auto` is 3-4 with row-adagrad, and else off";
    #[serde(skip)]
    common [Linear] multi_label: bool = "off", "multi-label" "",
        "A row has a set of labels, with commas between them. Lists and several __label__ words need no flag";
    #[serde(skip)]
    common [Linear] categories: Option<String> = "", "categories" "COLS",
        "Columns whose numbers are codes, not amounts";
    #[serde(skip)]
    common [Linear] numbers: Option<String> = "", "numbers" "COLS",
        "Columns whose numbers are amounts, though they look like codes or counters";
    #[serde(skip)]
    common [Linear] times: Option<String> = "", "times" "COLS",
        "Columns of dates and times, which may be Unix times";
    #[serde(skip)]
    common [Linear] task: Option<Task> = "auto", "task" "auto|classification|regression",
        "Whether labels that are numbers are classes or amounts; `auto` detects it from the first rows";
    #[serde(skip)]
    common [Linear] weight: Option<String> = "", "weight" "COL",
        "The column of each row's weight";
    #[serde(skip)]
    common [Linear] cross: Option<String> = "", "cross" "A:B,...|all",
        "A table's columns to cross, or all pairs; numbers are binned. For Vowpal Wabbit text, first letters of namespaces, as in ab,ac; : is any";
    common [Linear] nonlinear: bool = "off", "nonlinear" "", for Newton,
        "Add boosted trees, which learn from bins of the numbers and from crosses of the columns, as far as they help on held-out rows";
    common [Linear] class_weight: Option<String> = "", "class-weight" "balanced|LABEL=X,...",
        "What each class's rows weigh; `balanced` gives every class the same total";
    #[serde(skip_serializing_if = "Threshold::is_off")]
    common [Linear] threshold: Threshold = "off", "threshold" "P|f1|precision=X|recall=X|off", in ValidThresholds, "a probability from 0 to 1, f1, or a goal such as precision=0.8 or recall=0.9",
        "Predict the positive class from this probability on, or choose the cut-off for the best F1, a precision or a recall";
    #[serde(skip_serializing_if = "Option::is_none")]
    common [Linear] positive_class: Option<String> = "auto", "positive-class" "LABEL", for CutOff,
        "The class that --threshold applies to; of two, `auto` is 1, true or yes, or else the rare one";
    common [Linear] intercept: bool = "on", "intercept" "on|off",
        "Learn a constant term";
    common [Linear] scaling: bool = "on", "scaling" "on|off",
        "Scale the features as they come; with `off`, penalties apply to the weights of raw values";
    #[serde(skip)]
    common [Linear] screening: Option<bool> = "auto", "screening" "auto|on|off",
        "Read sentinels such as -9999 as missing, and skip rows of totals; `auto` is on outside the paper preset";
    #[serde(skip)]
    common [Crf Linear Cnn] skip_bad_lines: bool = "off", "skip-bad-lines" "",
        "Count and report bad records, and go on";
    #[serde(skip)]
    common [Crf Linear Cnn] threads: usize = "0", "threads" "N", in 0..=1024, "a whole number up to 1024",
        "Threads to use; 0 is one for each core. The model does not depend on it";
    expert [Crf Linear Cnn] eta0: f64 = "0.3", "eta0" "X", in 1e-12..=1e3, "a number from 1e-12 to 1000", for Stochastic,
        "First step size. Outside the paper preset it is scaled for the size of the inputs";
    expert [Crf Linear Cnn] alpha: f64 = "1", "alpha" "X", in 1e-3..=2.0, "a number from 0.001 to 2", for Psa,
        "PSA's factor for the step of a weight that keeps its direction";
    expert [Crf Linear Cnn] beta: f64 = "0.5", "beta" "X", in 1e-3..=2.0, "a number from 0.001 to 2", for Psa,
        "PSA's factor for the step of a weight that swings back";
    expert [Crf Linear Cnn] kappa: f64 = "0.9", "kappa" "X", in 1e-3..=1e3, "a number from 0.001 to 1000", for Psa,
        "PSA's bound on Aitken's ratio";
    expert [Crf Linear Cnn] period: u32 = "4", "period" "N", in 1..=1_000_000_000, "a whole number from 1 to 1e9", for Psa,
        "PSA's b, half a period: a row's first, in its own updates; in the paper preset, in steps";
    expert [Crf] least_move: f64 = "0", "least-move" "X", in 0.0..=1e6, "a number from 0 to 1e6", for RowClocks,
        "A weight that moves less far in a period than an error of this size would take it keeps most of its step";
    expert [Crf Linear Cnn] gamma: Gamma = "own", "gamma" "own|mean", for Psa,
        "`mean` gives every weight the mean of Aitken's ratios, as a control";
    expert [Crf Linear] meta_rate: f64 = "0.1", "meta-rate" "X", in 0.0..=1e6, "a number from 0 to 1e6", for Smd,
        "SMD's μ, the step size of its step sizes";
    expert [Crf Linear] meta_decay: f64 = "1", "meta-decay" "X", in 0.0..=1.0, "a number from 0 to 1", for Smd,
        "SMD's λ, by which it forgets earlier steps";
    expert [Crf Linear Cnn] ridge: f64 = "1", "ridge" "X", in 1e-12..=1e12, "a number from 1e-12 to 1e12", for Adaptive,
        "What AdaGrad and TONGA add to their sums of squared gradients";
    expert [Crf Linear Cnn] iterations: Option<u32> = "auto", "iterations" "N", in Some(1)..=Some(u32::MAX), "a whole number from 1", for Batch,
        "The most iterations of gd or lbfgs; `auto` is 10000, or 100 for a net";
    expert [Crf Linear Cnn] memories: usize = "6", "memories" "N", in 1..=1000, "a whole number from 1 to 1000", for Lbfgs,
        "How many past iterations lbfgs keeps";
    expert [Linear] precondition: bool = "off", "precondition" "on|off", for Batch,
        "Give each weight a unit that suits its input, and start lbfgs from the Hessian's diagonal; on with gd and lbfgs";
    expert [Crf Linear Cnn] epsilon: f64 = "1e-5", "epsilon" "X", in 0.0..=1e12, "a number from 0 to 1e12", for Batch,
        "gd and lbfgs stop when the gradient is this small beside the weights";
    expert [Crf Linear Cnn] tolerance: f64 = "1e-5", "tolerance" "X", in 0.0..=1e12, "a number from 0 to 1e12", for Batch,
        "They also stop when the objective falls by less than this share in --window iterations; for a CRF they take 1e-4 unless it is given";
    expert [Crf Linear Cnn] window: usize = "10", "window" "N", in 1..=1_000_000, "a whole number from 1 to 1000000", for Batch,
        "See --tolerance";
    expert [Crf Linear Cnn] batch_size: u32 = "1", "batch-size" "N", in 1..=4096, "a whole number from 1 to 4096", for MiniBatches,
        "Examples whose gradients are summed into one step";
    expert [Crf] margin: f64 = "2.25", "margin" "X", in 0.0..=20.0, "a number from 0 to 20",
        "Taken off the score of each right label in training";
    expert [Linear] linear_margin: Option<f64> = "auto", "margin" "X", in Some(0.0)..=Some(20.0), "a number from 0 to 20", for Classifier,
        "By how much the right class should win; `auto` is 6 for smooth-hinge, 0 for logistic and else 1";
    expert [Linear] label_noise: bool = "on", "label-noise" "on|off", for NewtonClassifier,
        "Let newton allow for two classes' labels that are flipped at random, where a long stream shows them; off if --loss is given";
    expert [Linear] delta: Option<f64> = "auto", "delta" "X", in Some(1e-30)..=Some(1e30), "a positive number", for Huber,
        "Where Huber's loss turns straight; `auto` follows the residuals";
    expert [Crf Linear Cnn] average: bool = "on", "average" "on|off", for Stochastic,
        "Save an average of the weights' recent values";
    expert [Crf Linear Cnn] average_power: f64 = "4", "average-power" "X", in 0.0..=1e3, "a number from 0 to 1000", for Averaging,
        "A weight's nth value counts in the average as n to this power";
    #[serde(skip_serializing_if = "Option::is_none")]
    expert [Crf] dropout: Option<f64> = "auto", "dropout" "X", in Some(0.0)..=Some(0.9), "a number from 0 to 0.9", for Stochastic,
        "Share of the attributes that each pass after the first leaves out; `auto` is 0.25 for small data without a penalty";
    expert [Crf] span_states: Option<bool> = "auto", "span-states" "auto|on|off",
        "Learn the start, middle and end of a span apart; `auto` is on but for CRFsuite data";
    expert [Crf] centre_values: bool = "on", "centre" "on|off",
        "Also learn from the distance of an attribute to its usual value, if that is far from zero";
    expert [Crf Linear] normalize: bool = "on", "normalize" "on|off",
        "Bring text to Unicode's composed form, NFC";
    common [Cnn] net: Option<String> = "auto", "net" "SPEC",
        "`auto`, `small`, `paper`, or layers such as \"conv 16 5x5, relu, pool 2, dense 64, relu\"";
    #[serde(skip_serializing_if = "Option::is_none")]
    common [Cnn] augment: Option<Augment> = "auto", "augment" "auto|off|flip|shift|flip,shift", for Stochastic,
        "Learn from mirrored or shifted images; `auto` shifts those that muon has seen before, and flips them if that keeps their class";
    common [Cnn] net_loss: NetLoss = "cross-entropy", "loss" "cross-entropy|squared",
        "The loss; `squared` has targets of 1 and -1";
    expert [Cnn] smoothing: f64 = "0.1", "smoothing" "X", in 0.0..=0.9, "a number from 0 to 0.9", for CrossEntropy,
        "Share of the cross-entropy's target that is spread over all classes";
    expert [Cnn] centre: bool = "on", "centre" "on|off",
        "Keep the sum of a unit's weights near zero where its inputs come from a ReLU";
    expert [Cnn] layer_trick: bool = "off", "layer-trick" "on|off", for Stochastic,
        "Start lower layers with larger steps; on in the paper preset";
    expert [Cnn] restart_after: u32 = "0", "restart-after" "N", in 0..=1_000_000, "a whole number up to 1000000",
        "Hold the first N images and make several passes of SGD over them, then go on with the rest";
    expert [Cnn] restart_passes: u32 = "10", "restart-passes" "N", in 1..=1000, "a whole number from 1 to 1000", for Restart,
        "How many passes --restart-after makes";
}
