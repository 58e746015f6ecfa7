//! Infers a schema from the first rows of training data, whether they come from a file or from memory.

use hashbrown::{HashMap, HashSet};

use super::inference::role_rows;
use super::inference::task::{Labels, judge};
use super::record_schema::{Study, sample_rows, schema_of};
use super::roles::{parse_crosses, refuse_options};
use super::table_crosses::{binned, parse_sets};
use super::wild_values::infer_screen;
use crate::model::classes::MAX_CLASSES;
use crate::model::error::{Error, Result};
use crate::model::kernels::double::dot;
use crate::model::options::{RowFormat, Settings, Task};
use crate::model::records::block::{Cells, LONE, Records, Values};
use crate::model::records::convert::RowConverter;
use crate::model::records::indicators::count_indicators;
use crate::model::records::label_sets::{is_set, members};
use crate::model::records::numbers::{MAX_VALUE, exact};
use crate::model::records::rows::{DIRECT, Row, Rows};
use crate::model::records::schema::{Role, Schema, Screen};
use crate::model::records::sentinels::Fence;

/// This many features may take the dense path however few of them a row has.
const FEW_FEATURES: usize = 512;

/// A feature is out of scale if its values are this many times larger or smaller than most.
const DISPARITY: f32 = 30.0;

/// Origins and the screen come from this many rows, which a sample of a file and a sample of data in
/// memory both have.
const STUDIED_ROWS: usize = 255;

/// From this correlation on, a diagonal method falls clearly short of the optimum.
const CLOSE: f64 = 0.9;

/// A table with free text is learned as a table if it has this many other features to a text.
/// With more classes, Newton's method takes many times as long on the words, and gains nothing.
const COLUMNS_PER_TEXT: usize = 3;
const CLASSES_WITH_TEXT: usize = 4;

/// So is one with this many columns of numbers, which may correlate. Stochastic steps fit those badly.
const NUMBERS_WITH_TEXT: usize = 2;

/// From this many words to a row on, runs of words matter to a classifier.
const SENTENCE_WORDS: f64 = 6.0;

/// A sample with fewer classes than this says too little of how many more there are.
const MANY_SAMPLED_CLASSES: usize = 1000;

/// The facts that a new linear model takes from the first rows of training data.
pub(crate) struct RowSample {
    pub schema: Schema,
    /// Whether the labels are amounts, the constant that predicts them best, and the first of them.
    pub is_regression: bool,
    pub centre: f64,
    pub first_label: f64,
    /// Whether the rows are like a table's, with columns, and not like documents.
    pub is_tabular: bool,
    /// Whether they are a LIBSVM file of classes and indicators, with no closely correlated numbers.
    /// On those the SVM that its users expect is as accurate as Newton's method, and quicker.
    pub suits_svm: bool,
    /// Whether they are a table whose labels are a few sorted numbers, which says little of the task.
    pub has_sorted_labels: bool,
    /// Whether they have classes, and texts that are long enough for runs of words to matter.
    pub has_sentences: bool,
    /// Whether those texts have at least as many words as there are other columns, with no numbers.
    pub is_mostly_text: bool,
    /// Whether they have text beside two closely correlated numbers, which row-adagrad fits badly.
    pub has_close_numbers: bool,
    /// Whether all the data seems to have more classes than most methods can hold.
    pub has_many_classes: bool,
    /// Any doubts about how rows in memory are read.
    pub warnings: Vec<String>,
}

impl RowSample {
    /// Completes a schema whose format and columns are known. `parse` reads the first rows by a schema.
    pub fn new(
        schema: Schema,
        settings: &Settings,
        parse: impl FnMut(&Schema) -> Rows,
    ) -> Result<Self> {
        Self::with_classes(schema, settings, false, parse)
    }

    /// With `has_classes`, the labels are classes unless the loss is one for regression.
    fn with_classes(
        mut schema: Schema,
        settings: &Settings,
        has_classes: bool,
        mut parse: impl FnMut(&Schema) -> Rows,
    ) -> Result<Self> {
        refuse_options(&schema, settings)?;
        let mut crossed = Vec::new();
        match settings.cross.as_deref() {
            Some(list) if schema.is_table() => crossed = parse_sets(&schema, list)?,
            Some(list) => schema.crosses = parse_crosses(list)?,
            None => {}
        }
        schema.labels_are_counts = settings.predicts_counts();
        schema.multi_label = settings.multi_label;
        let mut rows = parse(&schema);
        if !schema.multi_label && good_rows(&rows).any(|row| is_set(row.label)) {
            schema.multi_label = true;
            rows = parse(&schema);
        }
        if schema.multi_label {
            let sets: Vec<_> = good_rows(&rows).map(|row| row.label).collect();
            schema.indicators = count_indicators(&sets, schema.is_table());
            if schema.indicators > 0 {
                rows = parse(&schema);
            }
        }
        let texts = schema.count(|role| role == Role::Text);
        let faint = schema.columns.iter().filter(|column| column.is_faint).count();
        let mut is_tabular =
            schema.count(Role::is_feature) - texts >= COLUMNS_PER_TEXT * (texts - faint);
        is_tabular &= schema.format != RowFormat::Fasttext;
        if matches!(schema.format, RowFormat::Libsvm | RowFormat::Vw) {
            (schema.dense, is_tabular) = dense_features(&rows);
            schema.origins = vec![0.0; schema.dense.len()];
            rows = parse(&schema);
        }
        let labelled = |row: Row| Some((exact(row.label.as_bytes())?, f64::from(row.weight)));
        let mut numbers: Vec<(f64, f64)> = good_rows(&rows).filter_map(labelled).collect();
        let is_numeric = 2 * numbers.len() > good_rows(&rows).count();
        let has_classes =
            has_classes || schema.format == RowFormat::Fasttext && settings.task.is_none();
        let is_regression = !(has_classes && settings.loss.is_none())
            && is_regression(&rows, settings, &schema, is_tabular)?;
        let classes = || good_rows(&rows).map(|row| row.label).collect::<HashSet<_>>().len();
        is_tabular |= texts > 0 && !is_regression && schema.width() >= NUMBERS_WITH_TEXT;
        is_tabular &= texts == 0 || is_regression || classes() <= CLASSES_WITH_TEXT;
        let words = mean_words(&rows, &schema);
        let has_sentences = !is_regression && words >= SENTENCE_WORDS;
        let is_mostly_text = has_sentences
            && schema.width() == 0
            && (schema.count(Role::is_feature) - texts) as f64 <= words;
        // A regressor scales no row to a length, so few features suffice to treat it as a table.
        is_tabular |=
            is_regression && !schema.is_table() && !schema.has_text() && has_few_features(&rows);
        schema.numeric_labels = (schema.format == RowFormat::Libsvm && is_numeric) || is_regression;

        let first: Vec<_> = good_rows(&rows).take(STUDIED_ROWS).collect();
        if settings.screening.unwrap_or(!settings.is_paper()) {
            let mut screen = infer_screen(&first, schema.width(), is_regression);
            exempt_columns(&mut screen, &schema);
            if let Some(fence) = &screen.label {
                numbers
                    .retain(|label| (f64::from(fence.low)..=fence.high.into()).contains(&label.0));
            }
            schema.screen = (schema.width() > 0 || is_regression).then_some(screen);
        }
        if settings.is_centred() {
            schema.origins = (0..schema.width()).map(|at| origin(&first, &schema, at)).collect();
        }
        if !crossed.is_empty() {
            let (rows, count) = (parse(&schema), role_rows(schema.columns.len() - 1));
            let rows: Vec<_> = good_rows(&rows).take(count).collect();
            schema.column_crosses = binned(crossed, &schema, &rows);
        }
        let labels = || numbers.iter().map(|pair| pair.0);
        let has_sorted_labels = schema.is_table()
            && is_numeric
            && !is_regression
            && (labels().is_sorted() || labels().rev().is_sorted());
        let first_label = numbers.first().map_or(0.0, |pair| pair.0);
        let centre = if settings.predicts_counts() {
            weighted_mean(&numbers)
        } else {
            weighted_quantile(&mut numbers, settings.predicted_quantile().unwrap_or(0.5))
        };
        let suits_svm = schema.format == RowFormat::Libsvm
            && is_tabular
            && !is_regression
            && !rows.features.is_empty()
            && !has_close_columns(&first);
        let has_close_numbers = texts > 0 && has_close_columns(&first);
        Ok(Self {
            schema,
            is_regression,
            centre,
            first_label,
            is_tabular,
            suits_svm,
            has_sorted_labels,
            has_sentences,
            is_mostly_text,
            has_close_numbers,
            has_many_classes: has_many_classes(&rows),
            warnings: Vec::new(),
        })
    }

    /// The sample of the first rows in memory. It does not depend on where the blocks end.
    pub fn of_records(blocks: &[&Records], study: Study, settings: &Settings) -> Result<Self> {
        let first = blocks
            .first()
            .ok_or_else(|| Error::data("there are no rows").remedy("give at least one"))?;
        let (count, mut warnings) =
            (study.rows.min(sample_rows(first).unwrap_or(study.rows)), Vec::new());
        let schema = schema_of(blocks, Study { rows: count, ..study }, settings, &mut warnings)?;
        let parse = |schema: &Schema| {
            let (converter, mut rows) =
                (RowConverter::new(schema, true, settings.normalize), Rows::default());
            rows.clear(schema.width());
            blocks
                .iter()
                .for_each(|records| converter.convert(records, count - rows.len(), 0, &mut rows));
            rows
        };
        // An array of word counts is read as its sparse matrix would be.
        let sparse = Schema::new(RowFormat::Libsvm);
        let is_text = is_mostly_zeros(blocks, count) && !dense_features(&parse(&sparse)).1;
        // A program that gives words as labels means classes, however they look.
        let has_classes =
            matches!(first.labels, Some((Cells::Words(..) | Cells::Categories(..), _)));
        let mut schema = if is_text { sparse } else { schema };
        // A lone record gives its own indices, and a matrix has only the places of its columns.
        let is_matrix = schema.format == RowFormat::Libsvm && first.numbers != [LONE];
        schema.first_index = is_matrix.then_some(first.first_index);
        let sample = Self::with_classes(schema, settings, has_classes, parse)?;
        Ok(Self { suits_svm: false, warnings, ..sample })
    }
}

/// Whether the labels are amounts, by the options or else by the rows.
fn is_regression(
    rows: &Rows,
    settings: &Settings,
    schema: &Schema,
    is_tabular: bool,
) -> Result<bool> {
    let wanted = settings.task.map(|task| task == Task::Regression);
    if let Some(loss) = settings.loss {
        if wanted.is_some_and(|wanted| wanted != loss.is_regression()) {
            return Err(Error::usage("--loss and --task contradict each other").remedy(
                "squared, huber, poisson and quantile are for regression, and the others for classification",
            ));
        }
        return Ok(loss.is_regression());
    }
    Ok(match (wanted, judge(rows, &good_rows(rows).collect::<Vec<_>>())) {
        (Some(false), Labels::Fractions) => {
            return Err(Error::data("the labels are amounts, and not classes")
                .remedy("train a regressor; if each number is a class, give --loss logistic"));
        }
        (Some(wanted), _) => wanted,
        (None, Labels::Fractions) => true,
        (None, Labels::Classes) => false,
        // The tools that write other formats number their classes, so those need evidence.
        (None, Labels::Ordered) => schema.is_table() || is_tabular,
        (None, Labels::Spread) => schema.is_table(),
    })
}

/// The mean number of different words in a row, in the columns of text that tell of the labels.
fn mean_words(rows: &Rows, schema: &Schema) -> f64 {
    let texts = schema.columns.iter().filter(|own| own.role == Role::Text && !own.is_faint);
    let prefixes: Vec<_> = texts.map(|column| format!("{}:", column.name)).collect();
    let is_word =
        |&at: &usize| prefixes.iter().any(|own| rows.name(at).starts_with(own.as_bytes()));
    (0..rows.hashes.len()).filter(is_word).count() as f64 / rows.len().max(1) as f64
}

/// Estimates the classes of all the data by those that a sample has once or twice (Chao 1984).
fn has_many_classes(rows: &Rows) -> bool {
    let mut counts = HashMap::<&str, usize>::new();
    for label in good_rows(rows).flat_map(|row| members(row.label)) {
        *counts.entry(label).or_default() += 1;
    }
    let [once, twice] = [1, 2].map(|count| counts.values().filter(|&&own| own == count).count());
    counts.len() >= MANY_SAMPLED_CLASSES
        && counts.len() + once * once.saturating_sub(1) / (2 * (twice + 1)) > MAX_CLASSES
}

/// Takes the times out of the screen, since they are checked as they are read. Among codes, a far
/// value that repeats is just one more.
fn exempt_columns(screen: &mut Screen, schema: &Schema) {
    let roles = schema.columns.iter().map(|column| column.role);
    let roles: Vec<_> = roles.filter(|role| role.is_dense()).collect();
    for (fence, &role) in screen.fences.iter_mut().zip(&roles) {
        if role == Role::Time {
            *fence = Fence::open();
        } else if role == Role::Coded {
            fence.codes.clear();
        }
    }
    let is_time = |at: usize| roles.get(at) == Some(&Role::Time);
    screen.totals.summands.retain(|summand| !summand.feature.is_some_and(is_time));
}

/// Whether the blocks are wide arrays whose first `count` rows hold far more zeros than values.
fn is_mostly_zeros(blocks: &[&Records], count: usize) -> bool {
    let rows = blocks.iter().flat_map(|records| match &records.values {
        Values::Dense { shape, values } => values.chunks(shape.iter().product::<usize>().max(1)),
        _ => [].chunks(1),
    });
    let excess = |row: &[f64]| match row.len() {
        ..=FEW_FEATURES => 0,
        width => width as i64 - 8 * row.iter().filter(|&&value| value != 0.0).count() as i64,
    };
    rows.take(count).map(excess).sum::<i64>() > 0
}

fn good_rows(rows: &Rows) -> impl Iterator<Item = Row<'_>> {
    (0..rows.len())
        .filter(|&row| rows.heads[row].error.is_none())
        .map(|row| rows.row(row))
        .filter(|row| row.weight > 0.0)
}

fn median<T: Copy + PartialOrd + Default>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// The value that has half of the weight below it. Each value comes with its weight.
pub(super) fn weighted_median(mut values: Vec<(f64, f64)>) -> f64 {
    weighted_quantile(&mut values, 0.5)
}

fn weighted_mean(values: &[(f64, f64)]) -> f64 {
    let weight: f64 = values.iter().map(|pair| pair.1).sum();
    values.iter().map(|(value, own)| value * own / weight).sum()
}

/// Sorts the values, and returns the one that has this share of the weight below it.
pub(super) fn weighted_quantile(values: &mut [(f64, f64)], share: f64) -> f64 {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|pair| pair.1).sum::<f64>() * share;
    let is_past_share = |pair: &&(f64, f64)| {
        left -= pair.1;
        left < 0.0
    };
    values.iter().find(is_past_share).map_or(0.0, |pair| pair.0)
}

/// Whether two dense columns are closely correlated.
fn has_close_columns(rows: &[Row]) -> bool {
    let standardised = |at: usize| {
        let values = || rows.iter().map(move |row| f64::from(row.dense[at]));
        let mean = values().sum::<f64>() / rows.len() as f64;
        let length = values().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
        Vec::from_iter(values().map(|value| (value - mean) / length))
    };
    let width = rows.first().map_or(0, |row| row.dense.len().min(FEW_FEATURES));
    let columns: Vec<_> = (0..width).map(standardised).collect();
    let is_close =
        |own: usize| columns[..own].iter().any(|other| dot(&columns[own], other).abs() > CLOSE);
    (0..width).any(is_close)
}

fn has_few_features(rows: &Rows) -> bool {
    rows.features.iter().map(|own| rows.hash(own)).collect::<HashSet<_>>().len() <= FEW_FEATURES
}

/// The features of a sparse format that are really the columns of a table of measurements, and so
/// should be centred and scaled one by one. Also returns whether all the rows are like a table's.
fn dense_features(rows: &Rows) -> (Vec<String>, bool) {
    let (mut order, mut sizes) = (Vec::new(), HashMap::<Vec<u8>, Vec<f32>>::new());
    for feature in good_rows(rows).flat_map(|row| row.sparse) {
        let name = match feature.row.checked_sub(DIRECT) {
            Some(named) => rows.name(named as usize).to_vec(),
            None => feature.row.to_string().into_bytes(),
        };
        let values = sizes.entry(name).or_insert_with_key(|name| {
            order.push(name.clone());
            Vec::new()
        });
        values.push(feature.value.abs());
    }
    let count = good_rows(rows).count();
    let total: usize = sizes.values().map(Vec::len).sum();
    let once = sizes.values().filter(|values| values.len() == 1).count();
    order.retain(|name| sizes[name].iter().any(|&size| size != 1.0));
    let valued: usize = order.iter().map(|name| sizes[name].len()).sum();
    // Few features that came only once means that few are still to come (Good 1953).
    let has_few_indices =
        good_rows(rows).flat_map(|row| row.sparse).all(|own| own.row as usize <= FEW_FEATURES);
    let is_closed = has_few_indices || 50 * once <= total;
    let narrow = is_closed && order.len() <= FEW_FEATURES.max(8 * valued / count.max(1));
    if !narrow {
        let usual = median(sizes.values().flatten().copied().collect());
        order.retain(|name| {
            let ratio = || median(sizes[name].clone()) / usual;
            2 * sizes[name].len() > count.max(8)
                && !(1.0 / DISPARITY..=DISPARITY).contains(&ratio())
        });
    }
    // Many indicators and no numbers are the words of documents.
    let has_few = sizes.len() <= FEW_FEATURES.max(8 * total / count.max(1));
    let is_tabular = narrow && (has_few || valued >= count);
    (order.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect(), is_tabular)
}

/// The median of a dense feature in rows that were read with origins of zero, without its sentinels.
fn origin(rows: &[Row], schema: &Schema, at: usize) -> f64 {
    let fence = schema.screen.as_ref().map(|screen| &screen.fences[at]);
    let range = fence.map_or(f32::MIN..=f32::MAX, |fence| fence.low..=fence.high);
    let ordinary = rows.iter().filter(|row| range.contains(&row.dense[at]));
    let median =
        weighted_median(ordinary.map(|row| (row.dense[at].into(), row.weight.into())).collect());
    // The largest value is a little larger once it is held in 32 bits.
    median.clamp(-MAX_VALUE, MAX_VALUE)
}
