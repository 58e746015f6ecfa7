//! The features that stand for the sentinels that a model has seen in training.

use super::model::Linear;
use crate::model::error::quoted;
use crate::model::params::RowId;
use crate::model::records::sentinels::spell;

/// The sparse feature `column=sentinel`.
#[derive(Clone, Copy)]
pub(crate) struct Indicator {
    pub row: RowId,
    /// The index of the column among the dense features.
    pub feature: usize,
    pub code: f64,
}

impl Linear {
    pub(crate) fn indicators(&self) -> Vec<Indicator> {
        let (schema, vocabulary) = (&self.schema, &self.names.vocabulary);
        if schema.screen.is_none() || schema.width() == 0 {
            return Vec::new();
        }
        let features: hashbrown::HashMap<_, _> =
            (0..schema.width()).map(|at| (schema.dense_name(at), at)).collect();
        let indicator = |row| {
            let (column, code) = str::from_utf8(vocabulary.name(row)).ok()?.rsplit_once('=')?;
            let code = code.parse().ok().filter(|code: &f64| code.is_finite())?;
            Some(Indicator { row, feature: *features.get(column)?, code })
        };
        (0..vocabulary.len() as RowId).filter_map(indicator).collect()
    }

    /// Describes the first sentinel that has a weight, for a message.
    pub(crate) fn describe_sentinel(&self) -> Option<String> {
        let Indicator { feature, code, .. } = *self.indicators().first()?;
        let column = quoted(&self.schema.dense_name(feature));
        Some(format!("the weight of the sentinel {} in column {column}", spell(code)))
    }
}
