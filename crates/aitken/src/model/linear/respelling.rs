//! The migration of the categories that models of formats 1 and 2 learned from data frames.
//!
//! Those were named as Python prints their values: `True`, a `Decimal` such as `1.50`, or a long
//! integer rounded to a float. A frame now gives `true`, `1.5` and all the digits.

use hashbrown::HashMap;

use crate::model::features::Vocabulary;
use crate::model::params::RowId;
use crate::model::records::levels::typed_value;
use crate::model::records::schema::{Role, Schema};

/// Gives each column of categories those of its learned values that are numbers or booleans.
pub(super) fn note_typed_categories(schema: &mut Schema, vocabulary: &Vocabulary) {
    let categories = schema.columns.iter_mut().filter(|column| column.role == Role::Category);
    let mut lists: HashMap<_, _> =
        categories.map(|own| (&*own.name, &mut own.typed_levels)).collect();
    if schema.tidy_cells || lists.is_empty() {
        return;
    }
    let names =
        (0..vocabulary.len() as RowId).filter_map(|row| str::from_utf8(vocabulary.name(row)).ok());
    for (column, level) in names.filter_map(|name| name.rsplit_once('=')) {
        if let Some(list) = lists.get_mut(column).filter(|_| typed_value(level).is_some()) {
            list.push(level.to_owned());
        }
    }
}
