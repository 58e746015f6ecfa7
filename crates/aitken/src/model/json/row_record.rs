//! Reads one JSON record as a row of a linear model, or as an image.

use super::fields::{Flattener, Renames};
use super::keys::KeyMatch;
use super::numbers::read_array;
use crate::model::error::{Error, Result, quoted};
use crate::model::linear::model::Linear;
use crate::model::options::RowFormat;
use crate::model::records::block::{Cells, Fields, LONE, Records, Value, Values};
use crate::model::records::convert::RowConverter;
use crate::model::records::rows::Rows;
use crate::model::records::shape::Shape;

/// The memory that reading reuses. It serves only one model.
pub(super) struct RowReader {
    converter: RowConverter,
    flattener: Flattener,
    /// The keys of the last record that had any other than the model's columns, and their match.
    /// A program mostly sends the same keys again.
    keys: Vec<String>,
    matched: KeyMatch,
    records: Records,
    rows: Rows,
}

impl RowReader {
    pub fn new(model: &Linear) -> Self {
        Self {
            converter: RowConverter::new(&model.schema, false, model.settings.normalize),
            flattener: Flattener::new(Renames::new(), model.schema.label_list()),
            keys: Vec::new(),
            matched: KeyMatch::default(),
            records: Records { numbers: vec![LONE], ..Records::default() },
            rows: Rows::default(),
        }
    }

    /// A batch of the one row, which holds its error if a value does not suit its column.
    pub fn read(&mut self, model: &Linear, record: &str) -> Result<&Rows> {
        let format = model.schema.format;
        self.records.first_index = 0;
        self.records.values = if format == RowFormat::Array || record.starts_with('[') {
            let (shape, values) = read_array(record)?;
            self.records.first_index = model.first_index();
            Values::Dense { shape, values }
        } else {
            let fields = self.flattener.parse(record)?;
            match format {
                RowFormat::Libsvm => indexed(&fields)?,
                RowFormat::Fasttext => text(&fields).ok_or_else(|| Error::data(NO_TEXT))?,
                RowFormat::Vw => Values::Fields(vec![fields]),
                RowFormat::Csv
                | RowFormat::Tsv
                | RowFormat::Jsonl
                | RowFormat::Parquet
                | RowFormat::Array => self.columns(fields)?,
            }
        };
        self.rows.clear(model.schema.width());
        self.converter.convert(&self.records, 1, 0, &mut self.rows);
        Ok(&self.rows)
    }

    /// Gives the fields the names of their columns, as for a file that has only this record.
    fn columns(&mut self, fields: Fields) -> Result<Values> {
        let (converter, keys) = (&self.converter, || fields.iter().map(|(key, _)| key));
        if keys().all(|key| converter.has_column(key)) {
            return Ok(Values::Fields(vec![fields]));
        } else if !keys().eq(&self.keys) {
            let rows = std::slice::from_ref(&fields);
            self.matched = KeyMatch::new(rows, &converter.syntax, converter.columns())?;
            self.keys = keys().map(String::from).collect();
        }
        if self.matched.is_foreign {
            return Err(Error::data("no key of this record is a column"));
        } else if self.matched.renames.is_empty() {
            return Ok(Values::Fields(vec![fields]));
        }
        let mut renamed = Fields::with_capacity(self.keys.len());
        for (key, value) in fields.iter() {
            renamed.push(self.matched.renames.get(key).map_or(key, String::as_str), value);
        }
        Ok(Values::Fields(vec![renamed]))
    }
}

const NO_TEXT: &str = "this record has no text";

/// The string under the key `text`.
fn text(fields: &Fields) -> Option<Values> {
    fields.iter().find_map(|field| match field {
        ("text", Value::Text(text)) => {
            Some(Values::Texts(Cells::Texts(text.to_owned(), vec![text.len()])))
        }
        _ => None,
    })
}

/// The row of an object whose keys are LIBSVM's indices. A null is absent.
fn indexed(fields: &Fields) -> Result<Values> {
    let mut pairs = Vec::new();
    for (key, value) in fields.iter() {
        let index = key.parse::<u32>();
        let index = index.map_err(|_| Error::data(format!("{} is not an index", quoted(key))))?;
        match value {
            Value::Number(number) if number.is_nan() => {}
            Value::Number(number) => pairs.push((index, number)),
            Value::Text(_) | Value::Time(_) => {
                return Err(Error::data(format!("the value of index {index} is not a number")));
            }
        }
    }
    pairs.sort_unstable_by_key(|pair| pair.0);
    if let Some(twins) = pairs.windows(2).find(|own| own[0].0 == own[1].0) {
        return Err(Error::data(format!("the index {} comes twice", twins[0].0)));
    }
    let starts = vec![0, pairs.len()];
    let (columns, values) = pairs.into_iter().unzip();
    Ok(Values::Sparse { starts, columns, values })
}

/// The image of a record. A flat array of the right length has the shape that the net takes.
pub(super) fn read_image(record: &str, wanted: Shape) -> Result<Records> {
    let (mut shape, values) = read_array(record)?;
    if shape == [wanted.values()] {
        shape = vec![wanted.height, wanted.width, wanted.channels];
    }
    let values = Values::Dense { shape, values };
    Ok(Records { numbers: vec![LONE], values, ..Records::default() })
}
