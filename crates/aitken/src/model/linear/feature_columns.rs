//! Finds the column that each feature of a linear model comes from.

use hashbrown::HashMap;

use crate::model::records::crosses::Crosses;
use crate::model::records::schema::{Role, Schema};

/// A column that gives features. In data that is not a table, each dense feature is one.
/// Each cross of `--cross` counts as a column of categories.
pub(super) struct FeatureColumn<'a> {
    pub name: String,
    pub role: Role,
    pub unit: &'a str,
    /// The column's index among the dense features.
    pub dense: Option<usize>,
    pub is_cross: bool,
}

pub(super) struct FeatureColumns<'a> {
    pub all: Vec<FeatureColumn<'a>>,
    /// The column of each dense feature.
    pub of_dense: Vec<usize>,
    by_name: HashMap<String, usize>,
    is_table: bool,
    /// The crosses, which are the last of `all`.
    crosses: &'a Crosses,
}

impl<'a> FeatureColumns<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let mut places = 0..schema.width();
        let mut all = Vec::new();
        for column in schema.columns.iter().filter(|column| column.role.is_feature()) {
            let dense = if column.role.is_dense() { places.next() } else { None };
            let (name, role, unit) = (column.name.clone(), column.role, &column.unit);
            all.push(FeatureColumn { name, role, unit, dense, is_cross: false });
        }
        all.extend(places.map(|at| FeatureColumn {
            name: schema.dense_name(at),
            role: Role::Number,
            unit: "",
            dense: Some(at),
            is_cross: false,
        }));
        let by_name = all.iter().zip(0..).map(|(column, at)| (column.name.clone(), at)).collect();
        all.extend(schema.column_crosses.sets.iter().map(|set| FeatureColumn {
            name: set.join(" × "),
            role: Role::Category,
            unit: "",
            dense: None,
            is_cross: true,
        }));
        Self {
            of_dense: (0..all.len()).filter(|&at| all[at].dense.is_some()).collect(),
            by_name,
            crosses: &schema.column_crosses,
            is_table: schema.is_table(),
            all,
        }
    }

    pub fn named(&self, name: &str) -> Option<&FeatureColumn<'a>> {
        self.by_name.get(name).map(|&at| &self.all[at])
    }

    /// The column of a sparse feature such as `colour=red` or `note:cheap`, and the rest of its name.
    /// A column's name may hold these marks too, so the longest name that fits is taken.
    /// A cross keeps its whole name.
    pub fn of_sparse<'n>(&self, feature: &'n str) -> Option<(usize, &'n str)> {
        if let Some(cross) = self.crosses.find(feature.as_bytes()) {
            return Some((self.all.len() - self.crosses.sets.len() + cross, feature));
        }
        feature.rmatch_indices(['=', ':']).find_map(|(at, mark)| {
            let (column, rest) = (*self.by_name.get(&feature[..at])?, &feature[at + 1..]);
            let own_mark = match self.all[column].role {
                Role::Text => mark == ":",
                // A time has both the parts of its calendar and the marks for a missing value.
                Role::Time => true,
                _ => mark == "=",
            };
            // Outside a table, the only such features stand for sentinels.
            (own_mark && (self.is_table || rest.parse::<f64>().is_ok())).then_some((column, rest))
        })
    }
}
