//! The features that stand for the sentinels and the codes that a model has seen in training.

use super::model::Linear;
use crate::model::error::quoted;
use crate::model::params::RowId;
use crate::model::records::schema::Role;
use crate::model::records::sentinels::spell;

/// The sparse feature `column=sentinel` or `column==code`.
#[derive(Clone, Copy)]
pub(crate) struct Indicator {
    pub row: RowId,
    /// The index of the column among the dense features.
    pub feature: usize,
    pub code: f64,
}

impl Linear {
    /// The features that take the place of a sentinel's value.
    pub(crate) fn indicators(&self) -> Vec<Indicator> {
        let may_have_some = self.schema.screen.is_some() && self.schema.width() > 0;
        if may_have_some { self.values_after("=") } else { Vec::new() }
    }

    /// The features that add to a number's own effect, where it is a category too.
    pub(crate) fn codes(&self) -> Vec<Indicator> {
        let has_some = self.schema.count(|role| role == Role::Coded) > 0;
        if has_some { self.values_after("==") } else { Vec::new() }
    }

    /// The features that are a dense feature's name, this mark and a number.
    fn values_after(&self, mark: &str) -> Vec<Indicator> {
        let (schema, vocabulary) = (&self.schema, &self.names.vocabulary);
        let features: hashbrown::HashMap<_, _> =
            (0..schema.width()).map(|at| (schema.dense_name(at), at)).collect();
        let indicator = |row| {
            let (column, code) = str::from_utf8(vocabulary.name(row)).ok()?.rsplit_once(mark)?;
            let code = code.parse().ok().filter(|code: &f64| code.is_finite())?;
            Some(Indicator { row, feature: *features.get(column)?, code })
        };
        (0..vocabulary.len() as RowId).filter_map(indicator).collect()
    }

    /// Describes the first sentinel or code that has a weight, for a message.
    pub(crate) fn describe_sentinel(&self) -> Option<String> {
        if let Some(Indicator { feature, .. }) = self.codes().first() {
            let column = quoted(&self.schema.dense_name(*feature));
            return Some(format!(
                "the weight of each value of column {column}, which --numbers would prevent"
            ));
        }
        let Indicator { feature, code, .. } = *self.indicators().first()?;
        let column = quoted(&self.schema.dense_name(feature));
        Some(format!("the weight of the sentinel {} in column {column}", spell(code)))
    }
}
