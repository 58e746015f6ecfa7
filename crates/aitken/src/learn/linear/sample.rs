//! Infers a schema from the first rows of training data, whether they come from a file or from memory.

use hashbrown::{HashMap, HashSet};

use super::roles::{choose_roles, parse_crosses, refuse_options, role_options, table_schema};
use super::wild_values::infer_screen;
use crate::model::error::{Error, Result};
use crate::model::kernels::double::dot;
use crate::model::options::{RowFormat, Settings};
use crate::model::params::Feature;
use crate::model::records::block::{Cells, Records, Value, Values};
use crate::model::records::convert::RowConverter;
use crate::model::records::numbers::{MAX_VALUE, exact, is_missing};
use crate::model::records::rows::{DIRECT, Row, Rows};
use crate::model::records::schema::{Column, Role, Schema};
use crate::model::records::syntax::Syntax;

/// This many features may take the dense path however few of them a row has.
const FEW_FEATURES: usize = 512;

/// A feature is out of scale if its values are this many times larger or smaller than most.
const DISPARITY: f32 = 30.0;

/// Origins and the screen come from this many rows, which a sample of a file and a sample of data in
/// memory both have.
const STUDIED_ROWS: usize = 255;

/// From this correlation on, a diagonal method falls clearly short of the optimum.
const CLOSE: f64 = 0.9;

/// Labels are measurements, and not classes, if they have more distinct fractions than this.
const MAX_FRACTIONAL_CLASSES: usize = 10;

/// Named fields are a table if those that nearly every row has make up this share of all. In
/// documents they are a few common words.
const TABLE_SHARE: f64 = 0.125;
const NEARLY_ALL: f64 = 0.9;

/// The facts that a new linear model takes from the first rows of training data.
pub(crate) struct RowSample {
    pub schema: Schema,
    /// Whether the labels look like measurements, their median, and the first of them.
    pub is_continuous: bool,
    pub median: f64,
    pub first_label: f64,
    /// Whether the rows are like a table's, with columns, and not like documents.
    pub is_tabular: bool,
    /// Whether they are a LIBSVM file of classes and indicators, with no closely correlated numbers.
    /// On those the SVM that its users expect is as accurate as Newton's method, and quicker.
    pub suits_svm: bool,
}

impl RowSample {
    /// Completes a schema whose format and columns are known. `parse` reads the first rows by a schema.
    pub fn new(
        mut schema: Schema,
        settings: &Settings,
        mut parse: impl FnMut(&Schema) -> Rows,
    ) -> Result<Self> {
        refuse_options(&schema, settings)?;
        schema.crosses =
            settings.cross.as_deref().map(parse_crosses).transpose()?.unwrap_or_default();
        let mut rows = parse(&schema);
        let mut is_tabular = !schema.has_documents() || schema.format == RowFormat::Array;
        if matches!(schema.format, RowFormat::Libsvm | RowFormat::Vw) {
            (schema.dense, is_tabular) = dense_features(&rows);
            schema.origins = vec![0.0; schema.dense.len()];
            rows = parse(&schema);
        }
        let labelled = |row: Row| Some((exact(row.label.as_bytes())?, f64::from(row.weight)));
        let mut numbers: Vec<(f64, f64)> = good_rows(&rows).filter_map(labelled).collect();
        let is_numeric = 2 * numbers.len() > good_rows(&rows).count();
        let mut fractions: Vec<_> =
            numbers.iter().map(|pair| pair.0).filter(|value| value.fract() != 0.0).collect();
        fractions.sort_by(f64::total_cmp);
        fractions.dedup();
        let is_continuous = is_numeric && fractions.len() > MAX_FRACTIONAL_CLASSES;
        let is_regression = settings.loss.map_or(is_continuous, |loss| loss.is_regression());
        // A regressor scales no row to a length, so few features suffice to treat it as a table.
        is_tabular |= is_regression && !schema.is_table() && has_few_features(&rows);
        schema.numeric_labels = (schema.format == RowFormat::Libsvm && is_numeric) || is_regression;

        let first: Vec<_> = good_rows(&rows).take(STUDIED_ROWS).collect();
        if settings.screening.unwrap_or(!settings.is_paper()) {
            let screen = infer_screen(&first, schema.width(), is_regression);
            if let Some(fence) = &screen.label {
                numbers
                    .retain(|label| (f64::from(fence.low)..=fence.high.into()).contains(&label.0));
            }
            schema.screen = (schema.width() > 0 || is_regression).then_some(screen);
        }
        if settings.is_centred() {
            schema.origins = (0..schema.width()).map(|at| origin(&first, &schema, at)).collect();
        }
        let first_label = numbers.first().map_or(0.0, |pair| pair.0);
        let median = weighted_median(numbers);
        let suits_svm = schema.format == RowFormat::Libsvm
            && is_tabular
            && !is_regression
            && !rows.features.is_empty()
            && !has_close_columns(&first);
        Ok(Self { schema, is_continuous, median, first_label, is_tabular, suits_svm })
    }

    /// The sample of the first `count` rows in memory. It does not depend on where the blocks end.
    pub fn of_records(blocks: &[&Records], count: usize, settings: &Settings) -> Result<Self> {
        if settings.row_format.is_some()
            || settings.header.is_some()
            || settings.label_column.is_some()
        {
            return Err(Error::usage("--format, --header and --label apply only to files")
                .remedy("leave them out"));
        }
        let first = blocks
            .first()
            .ok_or_else(|| Error::data("there are no rows").remedy("give at least one"))?;
        let table = |mut columns: Vec<Column>| {
            choose_roles(&mut columns, settings)?;
            let mut name = first.labels.as_ref().map_or("label", |labels| &labels.1).to_owned();
            while columns.iter().any(|column| column.name == name) {
                name.push('_');
            }
            columns.push(Column { name, role: Role::Label });
            table_schema(columns, true, b',')
        };
        let schema = match &first.values {
            Values::Sparse { .. } => Schema::new(RowFormat::Libsvm),
            Values::Dense { shape, .. } => Schema {
                origins: vec![0.0; shape.iter().product()],
                ..Schema::new(RowFormat::Array)
            },
            Values::Table(names, cells) => {
                let column = |(name, cells): (&String, &Cells)| Column {
                    name: name.clone(),
                    role: if matches!(cells, Cells::Numbers(_)) {
                        Role::Number
                    } else {
                        Role::Category
                    },
                };
                table(names.iter().zip(cells).map(column).collect())?
            }
            Values::Fields(_) if settings.cross.is_some() => {
                return Err(Error::usage("--cross applies only to Vowpal Wabbit text")
                    .remedy("leave it out"));
            }
            Values::Fields(_) => match field_columns(blocks, count, settings) {
                Some(columns) => table(columns)?,
                None => Schema::new(RowFormat::Vw),
            },
        };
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
        let mut sample = Self::new(if is_text { sparse } else { schema }, settings, parse)?;
        sample.suits_svm = false;
        // A program that gives words as labels means classes, however they look.
        let has_classes = matches!(first.labels, Some((Cells::Words(..), _)));
        if has_classes && sample.is_continuous && settings.loss.is_none() {
            (sample.is_continuous, sample.schema.numeric_labels) = (false, false);
            sample.schema.screen.iter_mut().for_each(|screen| screen.label = None);
        }
        Ok(sample)
    }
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

/// The fields that most of the first rows have, in the order seen, if the rows are like a table's.
fn field_columns(blocks: &[&Records], count: usize, settings: &Settings) -> Option<Vec<Column>> {
    let rows = blocks.iter().flat_map(|records| match &records.values {
        Values::Fields(rows) => &rows[..],
        _ => &[],
    });
    let rows: Vec<_> = rows.take(count).collect();
    // For each name: how many rows have it, how many have a number for it, and how many a text.
    let mut counts = HashMap::<&str, [usize; 3]>::new();
    let mut order = Vec::new();
    for (name, value) in rows.iter().flat_map(|row| row.iter()) {
        let [present, numbers, texts] = counts.entry(name).or_default();
        order.extend((*present == 0).then_some(name));
        *present += 1;
        *numbers += usize::from(matches!(value, Value::Number(number) if !number.is_nan()));
        *texts += usize::from(matches!(value, Value::Text(text) if !is_missing(text)));
    }
    let presences = || counts.values().map(|own| own[0] as f64);
    let common: f64 = presences().filter(|&own| own >= NEARLY_ALL * rows.len() as f64).sum();
    let is_table = common > 0.0 && common >= TABLE_SHARE * presences().sum::<f64>();
    let syntax = Syntax::new(Schema::new(RowFormat::Vw), false, settings.normalize);
    let column = |(name, &[_, numbers, texts]): (&&str, &[usize; 3])| {
        let role = match (numbers, texts) {
            (1.., 0) => Role::Number,
            (0, 1..) => Role::Category,
            _ => Role::Mixed,
        };
        Column { name: syntax.composed(name).into_owned(), role }
    };
    let columns = order
        .iter()
        .map(|name| (name, &counts[name]))
        .filter(|(_, own)| 2 * own[0] > rows.len())
        .map(column);
    (is_table || role_options(settings).next().is_some()).then(|| columns.collect())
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
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    let is_past_half = |pair: &&(f64, f64)| {
        left -= pair.1;
        left < 0.0
    };
    values.iter().find(is_past_half).map_or(0.0, |pair| pair.0)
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
    let name = |feature: &Feature| match feature.row.checked_sub(DIRECT) {
        Some(named) => rows.hashes[named as usize],
        None => feature.row.into(),
    };
    rows.features.iter().map(name).collect::<HashSet<_>>().len() <= FEW_FEATURES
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
