//! Detects JSON lines, and takes what a new model needs from the first records.

use super::file::{LineKind, LineParser, Parsed, Purpose, Reading};
use crate::io::breaks::{Breaks, all_records};
use crate::io::input::ClassNames;
use crate::learn::crf::roles::given_tag_names;
use crate::learn::crf::sample::SentenceSample;
use crate::model::error::{Error, Result, quoted};
use crate::model::json::corpus_record::{Content, Record, no_labels};
use crate::model::json::tokens::cells;
use crate::model::options::{Format, Settings};
use crate::model::records::layout::{Corpus, Layout, MAX_COLUMNS, Separator, TextLayout};
use crate::model::records::sentence::Sentence;
use crate::model::records::tokenizer::{Tokenizer, is_word_part};

/// JSON is detected from this many lines, since the first may be malformed.
const DETECTION_LINES: usize = 5;

/// If more than this share of the spans cut a word, the model reads characters.
const MAX_WIDENED_SHARE: f64 = 0.25;

/// With fewer spans than this, a few careless ones would decide how the data is read.
const MIN_SPANS: usize = 10;

/// Whether the first line, or most of the first lines, look like JSON records. If the model was
/// trained on such records, the start of an object is enough.
pub(crate) fn is_json_lines(text: &[u8], is_expected: bool) -> bool {
    let is_record = |line: &[u8]| {
        let is_pair = || serde_json::from_slice::<(String, serde_json::Map<_, _>)>(line).is_ok();
        match (line[0], line[1..].trim_ascii_start().first()) {
            (b'{', Some(b'"')) => is_expected || (line.ends_with(b"}") && line.contains(&b':')),
            (b'[', Some(b'"')) => is_pair(),
            _ => false,
        }
    };
    let lines = all_records(text, Breaks::Lines).map(|line| text[line].trim_ascii());
    let lines = lines.filter(|line| !line.is_empty()).take(DETECTION_LINES);
    let are_records = Vec::from_iter(lines.map(is_record));
    let count = are_records.iter().filter(|&&is_record| is_record).count();
    are_records.first() == Some(&true) || 2 * count > are_records.len()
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
    layout.unknown_label.clone_from(&settings.unknown_label);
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
    if layout.text.corpus == Corpus::Segmented {
        check_segmented(&lines)?;
    }
    let (mut sentences, widened) = read(&lines, kind, &layout)?;
    let spans = spans_of(&sentences).count();
    let cuts_words = spans >= MIN_SPANS && widened as f64 > MAX_WIDENED_SHARE * spans as f64;
    if cuts_words && layout.text.tokenizer.is_none() {
        if kind == LineKind::Json {
            // Spans that come with tags often count tokens.
            layout.text.corpus = Corpus::Tags;
            choose_corpus(&lines, class_names, &mut layout)?;
        }
        if layout.text.corpus == Corpus::Spans {
            warnings.push(describe_cut_words(&sentences, widened)?);
        }
        layout.text.tokenizer = layout.text.corpus.has_text().then_some(Tokenizer::Characters);
        sentences = read(&lines, kind, &layout)?.0;
    }
    if layout.text.corpus.has_text() {
        layout.text.tokenizer.get_or_insert_default();
    }
    let column = |at| {
        let cells =
            sentences.iter().flat_map(|own| (0..own.len()).map(move |token| own.cell(token, at)));
        Vec::from_iter(cells)
    };
    let (words, mut labels) = (column(0), column(layout.label));
    labels.retain(|label| !layout.is_unknown(label));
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
            (Ok(_), Some(corpus)) => {
                layout.text.corpus = corpus;
                return Ok(());
            }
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

/// The good sentences of some lines, and the number of their spans that cut a token.
fn read(lines: &[(u64, &str)], kind: LineKind, layout: &Layout) -> Result<(Vec<Sentence>, usize)> {
    let reading = Reading { layout, purpose: Purpose::Scoring, known: &[] };
    let (parser, mut sentences, mut widened) = (LineParser::new(kind, reading)?, Vec::new(), 0);
    for (_, line) in lines {
        let mut sentence = Sentence::default();
        if let Ok(Parsed::Sentence { misalignments, .. }) = parser.parse(line, &mut sentence) {
            widened += misalignments.widened;
            sentences.push(sentence);
        }
    }
    Ok((sentences, widened))
}

/// Each span, as its own text and the text that follows it.
fn spans_of(sentences: &[Sentence]) -> impl Iterator<Item = (&str, &str)> {
    sentences.iter().filter_map(Sentence::passage).flat_map(|(text, passage)| {
        let places = passage.spans.iter().map(|span| span.bytes.map(|at| at as usize));
        places.map(|[start, end]| (&text[start..end], &text[end..]))
    })
}

/// The warning for spans that often cut a word, or an error if nearly all lack only one letter.
fn describe_cut_words(sentences: &[Sentence], widened: usize) -> Result<String> {
    let left_out = |rest: &str| rest.chars().take(2).take_while(|&next| is_word_part(next)).count();
    let short = spans_of(sentences).filter(|(_, rest)| left_out(rest) == 1).count();
    let all = spans_of(sentences).count();
    let example = spans_of(sentences).max_by_key(|(_, rest)| left_out(rest));
    let example = quoted(example.map_or("", |(text, _)| text));
    if 5 * short >= 4 * all {
        return Err(Error::data(format!(
            "nearly every span lacks its last letter, as {example} does"
        ))
        .remedy(
            "add 1 to each end, which is left out of its span; or give --tokenizer characters",
        ));
    }
    Ok(format!(
        "{widened} of the first {all} spans cut a word, as {example} does, so the model reads \
         characters: check their offsets, or give --tokenizer"
    ))
}

/// Refuses segmented text that has something else than blanks between its words.
fn check_segmented(lines: &[(u64, &str)]) -> Result<()> {
    let words = || lines.iter().flat_map(|(_, line)| line.split_whitespace());
    let is_tag = |tag: &str| !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_alphabetic());
    let tagged = words().filter(|word| word.rsplit_once('/').is_some_and(|(_, tag)| is_tag(tag)));
    let bars: usize = words().map(|word| word.matches('|').count()).sum();
    let (cause, remedy) = match words().count() {
        count if bars > count => ("the words are separated by |", "put a space in place of each |"),
        count if 2 * tagged.count() > count => (
            "the words have parts of speech after a slash",
            "remove them, or write one token a line",
        ),
        _ => return Ok(()),
    };
    Err(Error::data(cause).at_line(lines[0].0).remedy(remedy))
}
