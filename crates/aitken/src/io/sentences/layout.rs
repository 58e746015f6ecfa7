//! Detects the layout of training data from its first lines.

use hashbrown::HashSet;

use super::columns::ROWS_HINT;
use super::comments::Comments;
use super::outline::{Outline, detect_table, is_even};
use super::roles::{Chooser, Tokens};
use super::sample::Sample;
use super::{conllu, crfsuite, foreign};
use crate::learn::crf::roles::GivenRoles;
use crate::learn::crf::sample::SentenceSample;
use crate::model::error::{Error, Result};
use crate::model::options::{CorpusFormat, Format, Settings};
use crate::model::records::layout::{
    CONLLU_FORM, CONLLU_NAMES, CONLLU_UPOS, Layout, MAX_COLUMNS, Separator,
};

/// The format that these lines are most likely in.
///
/// Lines with tabs are CRFsuite's attributes if one has `@weight:` or `__BOS__`. They are that too
/// if the first field repeats as labels do, and the others look like attributes or vary in number.
pub(super) fn detect_format(lines: &[&str]) -> Format {
    let most = |count: usize, of: usize| 2 * count > of;
    let uncommented = || lines.iter().filter(|line| !line.starts_with('#'));
    if most(uncommented().filter(|line| conllu::fits(line)).count(), uncommented().count()) {
        return Format::Conllu;
    }
    if lines.iter().any(|line| line.starts_with("@weight:")) {
        return Format::Crfsuite;
    }
    let split: Vec<_> =
        lines.iter().filter_map(|line| line.trim_ascii_end().split_once('\t')).collect();
    if !most(split.len(), lines.len()) {
        return Format::Columns;
    }
    // Both formats may use tabs. Labels repeat, so the side with fewer distinct values has them.
    let firsts = split.iter().map(|pair| pair.0).collect::<HashSet<_>>().len();
    let rests = split.iter().map(|pair| pair.1).collect::<HashSet<_>>().len();
    let fields = || split.iter().flat_map(|pair| pair.1.split('\t'));
    let marked = fields().filter(|field| crfsuite::looks_like_attribute(field)).count();
    let varied = 5 * Separator::Tabs.usual_count(lines).1 < 4 * lines.len() && firsts < rests;
    let edges = fields().any(|field| field == "__BOS__");
    let named = 2 * marked >= fields().count() && firsts <= rests;
    if edges || named || (varied && 2 * firsts <= lines.len()) {
        Format::Crfsuite
    } else {
        Format::Columns
    }
}

/// The facts that a new model takes from a sample. Any warnings about them are added to the list.
pub(super) fn detect(
    sample: &Sample,
    settings: &Settings,
    has_template: bool,
    warnings: &mut Vec<String>,
) -> Result<SentenceSample> {
    let lines = sample.lines();
    // The empty cells of a table would look like a varying number of attributes.
    let is_table = || kind_of_table(&lines, settings) == Some(Separator::Tsv);
    let detected = || if is_table() { Format::Columns } else { detect_format(&lines) };
    let mut layout = match settings.format.and_then(CorpusFormat::of_lines).unwrap_or_else(detected)
    {
        Format::Columns => return detect_columns(sample, settings, has_template, warnings),
        Format::Conllu => {
            Layout::new(Format::Conllu, CONLLU_NAMES.len(), CONLLU_UPOS, Separator::Tabs)
        }
        Format::Crfsuite => Layout::attributes(),
    };
    layout.set_labels(&GivenRoles::new(&layout, settings)?.labels);
    let column = |at| Vec::from_iter(lines.iter().filter_map(|line| line.split('\t').nth(at)));
    let (words, labels) = (column(CONLLU_FORM), column(layout.label));
    Ok(SentenceSample::new(layout, &words, &labels))
}

/// With `--unknown-label`, lines that end in a tab may be rows of a table whose labels are left empty.
fn kind_of_table(lines: &[&str], settings: &Settings) -> Option<Separator> {
    let has_empty_labels = || {
        let empty = lines.iter().filter(|line| line.ends_with('\t')).count();
        settings.unknown_label.is_some()
            && (1..lines.len()).contains(&empty)
            && is_even(Separator::Tsv, lines)
    };
    detect_table(lines).or_else(|| has_empty_labels().then_some(Separator::Tsv))
}

fn detect_columns(
    sample: &Sample,
    settings: &Settings,
    has_template: bool,
    warnings: &mut Vec<String>,
) -> Result<SentenceSample> {
    let table = kind_of_table(&sample.lines(), settings);
    let outline = Outline::new(sample, table, &GivenRoles::names(settings));
    foreign::check_columns(&outline)?;
    if outline.sentences.is_empty() {
        return Err(foreign::no_tokens());
    } else if outline.columns < 2 {
        return Err(Error::data("the lines have one column, so there are no labels").remedy(
            format!(
                "put a token and its label on each line, separated by a tab or a space{ROWS_HINT}"
            ),
        ));
    } else if outline.columns > MAX_COLUMNS {
        let cause = format!("the lines have more than {MAX_COLUMNS} columns");
        return Err(Error::data(cause).remedy(foreign::ONE_A_LINE));
    }
    let plain =
        Layout::new(Format::Columns, outline.columns, outline.columns - 1, outline.separator);
    let mut layout = Layout { names: outline.names.clone(), ..plain };
    let (given, mut tokens) =
        (GivenRoles::new(&layout, settings)?, Tokens::of(&outline, settings.unknown_label.clone()));
    Chooser { tokens: &mut tokens, given, has_template, warnings }.choose(&mut layout)?;
    layout.has_comments =
        Comments::detect((sample, &outline), Some(layout.label), &[], false).are_used;
    let [words, labels] =
        [layout.inputs()[0], layout.label].map(|at| Vec::from_iter(tokens.column(at)));
    Ok(SentenceSample::new(layout, &words, &labels))
}
