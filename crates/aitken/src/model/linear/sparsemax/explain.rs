//! Splits a row's score into that of an empty row and a share for each word, run of words or column.
//!
//! A word has a dozen runs of characters, each with a small share. Those are added to the word's own,
//! and so is the part of the text's vector that comes from the word.

use hashbrown::HashMap;
use serde_json::Value;

use super::SparseWeights;
use super::inputs::{Dimension, Inputs, Source, with_name};
use crate::model::explanation::{Explanation, Share};
use crate::model::linear::feature_columns::FeatureColumns;
use crate::model::linear::model::Linear;
use crate::model::linear::shares::{cell_value, number};
use crate::model::params::{Feature, RowId};
use crate::model::records::ngrams::prepared_texts;
use crate::model::records::rows::Rows;
use crate::model::resources::Vectors;

/// The column of a text that is a whole row.
const PLAIN_TEXT: &str = "text";

impl Linear {
    /// What a value of 1 in a row of weights adds to the explained score of a class.
    fn effect(&self, weights: &SparseWeights, row: RowId, class: usize) -> f64 {
        let (mut own, mut all) = (0.0, 0.0);
        for entry in weights.rows.weights(row) {
            all += f64::from(entry.weight);
            own += if entry.label as usize == class { entry.weight.into() } else { 0.0 };
        }
        let factor = self.tracked.calibration.inverse_temperature;
        match self.labels().len() {
            _ if self.schema.multi_label => own,
            2 => factor * (own - (all - own)),
            classes => factor * (own - all / classes as f64),
        }
    }

    /// Explains a class's score for one good row.
    pub(crate) fn explain_sparse(
        &self,
        weights: &SparseWeights,
        (rows, index): (&Rows, usize),
        class: usize,
    ) -> Explanation {
        let (mut inputs, columns) = (Inputs::default(), FeatureColumns::new(&self.schema));
        let (row, texts) = (rows.row(index), rows.texts(index));
        inputs.fill_parsed(self, rows, index);
        let (mut base, mut shares, mut places) = (0.0, Vec::<Share>::new(), HashMap::new());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let column_of =
            |prefix: &[u8]| prefix.split_last().map_or(PLAIN_TEXT.into(), |own| text(own.1));
        // For each text, what a unit in each dimension of a word's vector adds to the score.
        let dimensions = self.schema.vectors.as_ref().map_or(0, Vectors::dimensions);
        let mut effects = vec![vec![0.0; dimensions]; prepared_texts(texts).count()];
        for (source, Feature { row: found, value: scaled }) in inputs.known_with_sources() {
            let amount = f64::from(scaled) * self.effect(weights, found, class);
            // Each share has a column, a value, and a key that tells it from others of its column.
            let (column, value, key) = match source {
                Source::Intercept => {
                    base = amount;
                    continue;
                }
                Source::Ngram(at) => {
                    let (prefix, words) = inputs.ngrams.owner(at, texts);
                    (column_of(prefix), Value::from(&*words), words)
                }
                Source::Vector(at) => {
                    let Dimension { text, index, factor, .. } = inputs.dimensions[at];
                    effects[text][index] = f64::from(factor) * self.effect(weights, found, class);
                    continue;
                }
                Source::Number(at) => {
                    let column = &columns.all[columns.of_dense[at]];
                    let value =
                        cell_value(Some(column.role), row.dense[at], self.schema.origins[at]);
                    (column.name.clone(), value, String::new())
                }
                Source::Named(at) => {
                    let name = with_name(rows, &row.sparse[at], text);
                    let (column, value) = match columns.of_sparse(&name) {
                        Some((column, "")) => (columns.all[column].name.clone(), Value::Null),
                        Some((column, rest)) => (columns.all[column].name.clone(), rest.into()),
                        None => (name.clone(), number(row.sparse[at].value, 0.0)),
                    };
                    (column, value, String::new())
                }
            };
            let place = *places.entry((column.clone(), key)).or_insert(shares.len());
            if place == shares.len() {
                shares.push(Share { column, value, absent: false, share: 0.0 });
            } else if !value.is_null() && matches!(source, Source::Number(_)) {
                shares[place].value = value;
            }
            shares[place].share += amount;
        }
        if let Some(vectors) = &self.schema.vectors {
            for ((prefix, words), effects) in prepared_texts(texts).zip(effects) {
                for word in words {
                    let mut vector = vec![0.0; dimensions];
                    if !vectors.add(word, &mut vector, &mut Vec::new()) {
                        continue;
                    }
                    let column = column_of(prefix);
                    let place =
                        *places.entry((column.clone(), word.into())).or_insert(shares.len());
                    if place == shares.len() {
                        shares.push(Share {
                            column,
                            value: word.into(),
                            absent: false,
                            share: 0.0,
                        });
                    }
                    let terms = vector.iter().zip(&effects).map(|(&own, by)| f64::from(own) * by);
                    shares[place].share += terms.sum::<f64>();
                }
            }
        }
        shares.sort_by(|a, b| b.share.abs().total_cmp(&a.share.abs()));
        let score = base + shares.iter().map(|own| own.share).sum::<f64>();
        Explanation {
            label: Some(self.labels()[class].clone()),
            score,
            prediction: None,
            base,
            shares,
        }
    }
}
