//! Detects JSON lines, and takes what a new model needs from the first records.

use super::file::{LineKind, LineParser, Parsed, Purpose, Reading};
use super::record::{Content, Record, no_labels};
use super::tags::cells;
use crate::io::breaks::{Breaks, all_records};
use crate::io::input::ClassNames;
use crate::learn::crf::roles::given_tag_names;
use crate::learn::crf::sample::SentenceSample;
use crate::model::error::{Error, Result};
use crate::model::options::{Format, Settings};
use crate::model::records::layout::{Corpus, Layout, MAX_COLUMNS, Separator, TextLayout};
use crate::model::records::sentence::Sentence;
use crate::model::records::tokenizer::Tokenizer;

/// One of this many first lines shows that a file is JSON, though the others are malformed.
const TELLING_LINES: usize = 5;

/// If more than this share of the spans cut a word, the model reads characters.
const MAX_WIDENED_SHARE: f64 = 0.25;
const TELLING_SPANS: usize = 10;

/// Whether the first lines of a file are JSON records. For a model of such records, a malformed one
/// is enough.
pub(crate) fn is_json_lines(text: &[u8], is_expected: bool) -> bool {
    let lines = all_records(text, Breaks::Lines).map(|line| text[line].trim_ascii());
    lines.filter(|line| !line.is_empty()).take(TELLING_LINES).any(|line| {
        let is_json = || serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
        match (line[0], line[1..].trim_ascii_start().first()) {
            (b'{', Some(b'"')) => is_expected || line.ends_with(b"}") && line.contains(&b':'),
            (b'[', Some(b'"')) => line.ends_with(b"}]") && is_json(),
            _ => false,
        }
    })
}

/// The facts that a new model takes from the whole lines at the start of its data.
pub(crate) fn sample(
    text: &[u8],
    (kind, class_names): (LineKind, Option<&ClassNames>),
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<SentenceSample> {
    let lines = (1..).zip(all_records(text, Breaks::Lines));
    let lines =
        lines.filter_map(|(number, line)| Some((number, str::from_utf8(&text[line]).ok()?)));
    let lines = Vec::from_iter(lines.filter(|(_, line)| !line.trim().is_empty()));
    let mut layout = Layout::new(Format::Columns, 2, 1, Separator::Either);
    layout.text = TextLayout {
        corpus: if kind == LineKind::Json { Corpus::Spans } else { Corpus::Segmented },
        tokenizer: settings.tokenizer.as_deref().map(Tokenizer::parse).transpose()?,
        word_key: settings.word.clone(),
        label_key: settings.label.clone(),
        tag_names: given_tag_names(settings).unwrap_or_default(),
    };
    if kind == LineKind::Json {
        choose_corpus(&lines, class_names, &mut layout)?;
    }
    check_options(layout.text.corpus, settings)?;
    let is_chosen = layout.text.tokenizer.is_some();
    if layout.text.corpus.has_text() {
        layout.text.tokenizer.get_or_insert_default();
    }
    let (mut sentences, has_cut_words) = read(&lines, kind, &layout)?;
    if has_cut_words && !is_chosen {
        layout.text.tokenizer = Some(Tokenizer::Characters);
        sentences = read(&lines, kind, &layout)?.0;
    }
    let column = |at| {
        let cells =
            sentences.iter().flat_map(|own| (0..own.len()).map(move |token| own.cell(token, at)));
        Vec::from_iter(cells)
    };
    let (words, labels) = (column(0), column(layout.label));
    if !labels.is_empty() && labels.iter().all(|label| label.parse::<u32>().is_ok()) {
        warnings.push(
            "the tags are whole numbers without names, so they are not learned or scored as spans: \
             name them, as in --tag-names O,B-PER,I-PER"
                .into(),
        );
    }
    Ok(SentenceSample::new(layout, &words, &labels))
}

/// Lets the first record that has labels decide whether the model reads texts or tokens.
fn choose_corpus(
    lines: &[(u64, &str)],
    class_names: Option<&ClassNames>,
    layout: &mut Layout,
) -> Result<()> {
    let mut first_error = None;
    for &(number, line) in lines {
        let record = Record::parse(line, &layout.text, true);
        let corpus = record.as_ref().ok().and_then(Record::corpus);
        match (record.map(|record| record.content), corpus) {
            (Ok(Content::Tokens(tokens, _)), Some(_)) if tokens.is_empty() => {}
            (Ok(Content::Tokens(tokens, Some((_, key)))), Some(corpus)) => {
                layout.label = cells(&tokens[0]).len().clamp(1, MAX_COLUMNS - 1);
                (layout.columns, layout.text.corpus) = (layout.label + 1, corpus);
                let stored = class_names.and_then(|names| names.get(&key));
                stored.into_iter().for_each(|names| layout.text.tag_names.clone_from(names));
                return Ok(());
            }
            (Ok(_), Some(_)) => return Ok(()),
            (record, _) => {
                let error = || record.err().unwrap_or_else(|| no_labels(line, &layout.text));
                first_error.get_or_insert_with(|| error().at_line(number));
            }
        }
    }
    Err(first_error.unwrap_or_else(|| {
        Error::data("there are no tokens in it").remedy("check the step that wrote this data")
    }))
}

fn check_options(corpus: Corpus, settings: &Settings) -> Result<()> {
    let is_segmented = corpus == Corpus::Segmented;
    let flags = [
        ("--sentence", settings.sentence.is_some()),
        ("--ignore", settings.ignored_columns.is_some()),
        ("--word", settings.word.is_some() && is_segmented),
        ("--label", settings.label.is_some() && is_segmented),
        ("--tags", settings.tags.is_some() && corpus.has_text()),
        ("--tag-names", settings.tag_names.is_some() && corpus.has_text()),
    ];
    let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
    let data = if corpus.has_text() { "raw text" } else { "lists of tokens" };
    Err(Error::usage(format!("{flag} does not apply to {data}")).remedy("leave it out"))
}

/// The good sentences of some lines, and whether many of their spans cut a token.
fn read(lines: &[(u64, &str)], kind: LineKind, layout: &Layout) -> Result<(Vec<Sentence>, bool)> {
    let reading = Reading { layout, purpose: Purpose::Scoring, known: &[], unknown: None };
    let (parser, mut sentences, mut widened) = (LineParser::new(kind, reading)?, Vec::new(), 0);
    for (_, line) in lines {
        let mut sentence = Sentence::default();
        if let Ok(Parsed::Sentence { misfits, .. }) = parser.parse(line, &mut sentence) {
            widened += misfits.widened;
            sentences.push(sentence);
        }
    }
    let passages = sentences.iter().filter_map(Sentence::passage);
    let spans: usize = passages.map(|(_, passage)| passage.spans.len()).sum();
    Ok((sentences, spans >= TELLING_SPANS && widened as f64 > MAX_WIDENED_SHARE * spans as f64))
}
