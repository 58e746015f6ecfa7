//! Notices that hardly any category of a column, or hardly any feature at all, is known.
//!
//! That is normal for a column in which nearly every row has a new value. So the share of known
//! values is compared with the share that were no longer new when training seen them (Good 1953).

use hashbrown::HashMap;

use super::LEAST_SAMPLE;
use crate::model::error::{Error, quoted};
use crate::model::key::Key;
use crate::model::linear::example::INTERCEPT;
use crate::model::linear::model::Linear;
use crate::model::options::Loss;
use crate::model::params::{NO_ROW, RowId};
use crate::model::records::crosses::is_cross;
use crate::model::records::ngrams::{is_word, prepared_words};
use crate::model::records::numbers::shown;
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::records::schema::Role;
use crate::model::resources::Vectors;
use crate::model::resources::text_vector::is_dimension;

/// Values are judged if at least this share of them should be known.
const LEAST_EXPECTED: f64 = 0.5;

/// Hardly any are known if they are below this part of what should be.
const HARDLY_ANY: f64 = 0.2;

/// The model's first features, which are its commonest, are counted one by one up to this number.
/// A sample of as many stands for the rest.
const COUNTED_FEATURES: usize = 2048;

/// The features of one column, or all features of data that has no columns.
#[derive(Default)]
struct Group<'a> {
    column: Option<&'a str>,
    prefix_length: usize,
    /// Whether it is a prepared text, of whose n-grams only the words are compared.
    is_prepared: bool,
    /// In a text, a word that has one of these vectors is known too.
    vectors: Option<&'a Vectors>,
    /// The number of sampled values, the weight of all of them, and that of the known ones.
    count: usize,
    all: f64,
    known: f64,
    unknown_example: Vec<u8>,
}

/// What the model has learned of a group: its features, their occurrences, and the first of them.
#[derive(Clone, Copy, Default)]
struct Learned<'a> {
    features: f64,
    occurrences: f64,
    example: Option<&'a [u8]>,
}

pub(super) struct KnownFeatures<'a> {
    model: &'a Linear,
    groups: Vec<Group<'a>>,
    /// In a table, the group for each prefix of the features' names.
    prefixes: HashMap<Vec<u8>, usize>,
    /// The weight of the sampled rows.
    rows: f64,
}

impl<'a> KnownFeatures<'a> {
    pub fn new(model: &'a Linear) -> Self {
        let (mut groups, mut prefixes) = (Vec::new(), HashMap::new());
        for column in &model.schema.columns {
            let prefix = match column.role {
                Role::Category => format!("{}=", column.name),
                Role::Text => format!("{}:", column.name),
                _ => continue,
            };
            let prefix_length = prefix.len();
            prefixes.insert(prefix.into_bytes(), groups.len());
            let is_prepared = column.role == Role::Text && model.schema.prepares_text;
            groups.push(Group {
                column: Some(&column.name),
                prefix_length,
                is_prepared,
                vectors: model.schema.vectors.as_ref().filter(|_| column.role == Role::Text),
                ..Group::default()
            });
        }
        let all = Group {
            is_prepared: model.schema.prepares_text,
            vectors: model.schema.vectors.as_ref(),
            ..Group::default()
        };
        groups.extend((!model.schema.is_table()).then_some(all));
        Self { model, groups, prefixes, rows: 0.0 }
    }

    /// The group of a feature. The one that marks a missing value has none, nor has a cross or a
    /// dimension of a vector.
    fn group_of(&self, name: &[u8]) -> Option<usize> {
        if self.model.schema.vectors.is_some() && is_dimension(name) {
            return None;
        } else if !self.model.schema.is_table() {
            return Some(0);
        } else if is_cross(&self.model.schema, name) {
            return None;
        }
        let marks = memchr::memchr2_iter(b'=', b':', name).filter(|at| at + 1 < name.len());
        marks.filter_map(|at| self.prefixes.get(&name[..=at])).next().copied()
    }

    pub fn add(&mut self, rows: &Rows, index: usize, weight: f64) {
        let row = rows.row(index);
        let Linear { names, schema, .. } = self.model;
        self.rows += weight;
        let mut digits = itoa::Buffer::new();
        for feature in row.sparse {
            let (name, found) = match feature.row.checked_sub(DIRECT).map(|at| at as usize) {
                Some(at) => (rows.name(at), names.vocabulary.find(rows.hashes[at])),
                None => (digits.format(feature.row).as_bytes(), names.row_of_index(feature.row)),
            };
            self.count(name, found, weight);
        }
        for name in prepared_words(rows.texts(index)).map(|parts| parts.concat()) {
            self.count(&name, names.vocabulary.find(Key::of(&name).hash), weight);
        }
        if !schema.is_table() && !row.sparse.is_empty() {
            let is_present = |&(&value, &origin): &(&f32, &f64)| value != -origin as f32;
            let dense = row.dense.iter().zip(&schema.origins).filter(is_present).count() as f64;
            self.groups[0].all += weight * dense;
            self.groups[0].known += weight * dense;
        }
    }

    fn count(&mut self, name: &[u8], found: RowId, weight: f64) {
        let Some(at) = self.group_of(name) else { return };
        let group = &mut self.groups[at];
        (group.count, group.all) = (group.count + 1, group.all + weight);
        let has_vector = |vectors: &Vectors| {
            let word = String::from_utf8_lossy(&name[group.prefix_length..]);
            vectors.add(&word, &mut [], &mut Vec::new())
        };
        if found != NO_ROW || group.vectors.is_some_and(has_vector) {
            group.known += weight;
        } else if group.unknown_example.is_empty() {
            group.unknown_example = name.to_vec();
        }
    }

    fn learned(&self) -> Vec<Learned<'a>> {
        let Linear { names, scaling, schema, .. } = self.model;
        let mut all = vec![Learned::default(); self.groups.len()];
        if !schema.is_table() {
            let features = schema.width() as f64;
            let occurrences = features * f64::from(scaling.sparse.counted_rows());
            all[0] = Learned {
                features,
                occurrences,
                example: schema.dense.first().map(String::as_bytes),
            };
        }
        let end = names.vocabulary.len();
        let step = end.div_ceil(COUNTED_FEATURES);
        let first = (INTERCEPT as usize + 1..end.min(COUNTED_FEATURES)).map(|row| (row, 1.0));
        let rest = (COUNTED_FEATURES..end).step_by(step).map(|row| (row, step as f64));
        for (row, weight) in first.chain(rest) {
            let name = names.vocabulary.name(row as RowId);
            let Some(at) = self.group_of(name) else { continue };
            let (learned, Group { prefix_length, is_prepared, .. }) =
                (&mut all[at], &self.groups[at]);
            if *is_prepared && !is_word(&name[*prefix_length..]) {
                continue;
            }
            learned.features += weight;
            learned.occurrences += weight * f64::from(scaling.sparse.count(row as RowId));
            learned.example.get_or_insert(name);
        }
        all
    }

    /// The share of a group's values that should be known, if the model can tell.
    fn expected(&self, group: &Group, learned: Learned) -> Option<f64> {
        let Linear { scaling, settings, totals, .. } = self.model;
        let per_row = group.all / self.rows;
        if let rows @ 1.. = scaling.sparse.counted_rows() {
            let values = learned.occurrences.max(per_row * f64::from(rows));
            return Some((learned.occurrences - learned.features) / values);
        }
        // Without counts, a model that has left features out looks like one that seen only few.
        let is_whole = settings.l1 == 0.0
            && settings.max_memory.is_none()
            && !matches!(settings.loss, Some(Loss::Hinge | Loss::SquaredHinge));
        is_whole.then(|| 1.0 - learned.features / (per_row * totals.learned() as f64))
    }

    pub fn warnings(&self) -> Vec<Error> {
        let is_suspect =
            |group: &Group| group.count >= LEAST_SAMPLE && group.known <= HARDLY_ANY * group.all;
        if !self.groups.iter().any(is_suspect) {
            return Vec::new();
        }
        let warning = |(group, learned): (&Group, Learned)| {
            let expected =
                self.expected(group, learned).filter(|&share| share >= LEAST_EXPECTED)?;
            // A column that had one value in training has taught the model nothing.
            if learned.features < 2.0 || group.known > HARDLY_ANY * expected * group.all {
                return None;
            }
            let what = match group.column {
                Some(name) => format!("value in column {}", quoted(name)),
                None => "feature of this data".to_owned(),
            };
            let [found, learned] = [&group.unknown_example, learned.example?]
                .map(|name| shown(&name[group.prefix_length..]));
            let cause = format!(
                "hardly any {what} is known to the model: this data has {found}, and training had {learned}"
            );
            Some(
                Error::data(cause)
                    .remedy("check that both are spelled alike, with any leading zeros"),
            )
        };
        let groups = self.groups.iter().zip(self.learned());
        groups.filter(|pair| is_suspect(pair.0)).filter_map(warning).collect()
    }
}
