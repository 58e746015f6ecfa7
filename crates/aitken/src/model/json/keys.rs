//! Matches the keys of some records to the columns of a model's table.

use hashbrown::HashSet;

use super::fields::Renames;
use crate::model::error::{Error, Result, quoted};
use crate::model::records::block::Fields;
use crate::model::records::cells::ColumnUse;
use crate::model::records::names::Matched;
use crate::model::records::schema::Column;
use crate::model::records::syntax::Syntax;

/// Any key may be absent from a row, so without a match, other data would pass as rows whose values
/// are all missing.
#[derive(Default)]
pub(crate) struct KeyMatch {
    pub renames: Renames,
    /// What to say if the rows lack a column, and have a key that is none.
    pub doubt: Option<Error>,
    /// Whether there is a doubt, and no key is a column.
    pub is_foreign: bool,
}

impl KeyMatch {
    /// `columns` has the use of each column of the schema.
    pub fn new(rows: &[Fields], syntax: &Syntax, columns: &[ColumnUse]) -> Result<Self> {
        let mut seen = HashSet::new();
        let keys = rows.iter().flat_map(Fields::iter).map(|(key, _)| syntax.composed(key));
        let keys: Vec<String> =
            keys.filter(|key| seen.insert(key.clone())).map(Into::into).collect();
        let Some(matched) = Matched::by_name(columns, &keys, |_| false)? else {
            return Ok(Self::default());
        };
        let pairs = keys.iter().zip(&matched.uses).filter(|(key, used)| **key != used.name);
        let renames = pairs.map(|(key, used)| (key.clone(), used.name.clone())).collect();

        let found: HashSet<_> = matched.uses.iter().map(|used| &used.name).collect();
        let known: HashSet<_> = columns.iter().map(|column| &column.name).collect();
        let is_lacking =
            |own: &&Column| own.role.is_feature() && !own.is_optional && !found.contains(&own.name);
        let unknown = matched.uses.iter().find(|used| !known.contains(&used.name));
        let lacking = syntax.schema.columns.iter().find(is_lacking);
        let doubt = unknown.zip(lacking).map(|(unknown, lacking)| {
            let (unknown, lacking) = (quoted(&unknown.name), quoted(&lacking.name));
            Error::data(format!(
                "the first lines lack the key {lacking}, and have {unknown}, which is not a column of the model"
            ))
            .remedy("give the columns that the model was trained on, under their names")
        });
        let is_foreign = doubt.is_some() && found.is_disjoint(&known);
        // A model's only column of text also goes by the name that a text has for every model.
        let is_text = is_foreign && syntax.schema.reads_plain_text() && !syntax.labelled;
        if let Some(column) = lacking.filter(|_| is_text && keys.iter().any(|key| key == "text")) {
            let renames = Renames::from_iter([("text".to_owned(), column.name.clone())]);
            return Ok(Self { renames, ..Self::default() });
        }
        Ok(Self { renames, is_foreign, doubt })
    }
}
