//! The lists of typed records: which holds the labels, and how many places each has.

use hashbrown::HashMap;

use crate::learn::linear::inference::LABEL_NAMES;
use crate::model::records::names::same_name;
use crate::model::records::nested::{MAX_PLACES, SEPARATOR};

/// The number of places of each list, by its name. A list with none is one cell: a set of labels.
pub type ListWidths = std::collections::BTreeMap<String, usize>;

/// The name of the list that holds a new model's labels, if one does. `fields` has the name of each
/// top-level field, and whether it is a list of plain values. A list needs the name that `--label`
/// gives, or a usual name for labels, since any other may as well hold the tokens of a text.
pub(crate) fn label_list(fields: &[(&str, bool)], given: Option<&str>) -> Option<String> {
    let named = |name: &str| fields.iter().find(|field| same_name(field.0, name));
    let field = match given {
        Some(name) => named(name),
        None => LABEL_NAMES.iter().find_map(|name| named(name)).or(named("labels")),
    };
    field.filter(|field| field.1).map(|field| field.0.to_owned())
}

/// The lists that the names of some columns stand for.
pub fn list_widths<'a>(names: impl IntoIterator<Item = &'a str>) -> ListWidths {
    let mut widths = HashMap::<&str, usize>::new();
    for name in names {
        for (at, _) in name.match_indices(SEPARATOR) {
            let part = name[at + 1..].split(SEPARATOR).next().unwrap_or_default();
            if let Some(place) = part.parse::<usize>().ok().filter(|&place| place < MAX_PLACES) {
                let width = widths.entry(&name[..at]).or_default();
                *width = (*width).max(place + 1);
            }
        }
    }
    widths.into_iter().map(|(name, width)| (name.to_owned(), width)).collect()
}
