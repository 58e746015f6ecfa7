//! The features of word vectors.

use hashbrown::HashMap;

use super::prefix::{Prefix, RowOfName};
use crate::model::params::{Feature, RowId};
use crate::model::resources::vectors::set_length;
use crate::model::resources::{Vectors, knob};

const CACHE_BYTES: usize = 16 << 20;
const WORD_BYTES: usize = 96;

struct View {
    offset: isize,
    dimensions: usize,
    length: f32,
    prefixes: Vec<Prefix>,
    rows: [Vec<RowId>; 2],
    by_case: bool,
}

pub(super) struct VectorFeatures {
    vectors: Vectors,
    views: Vec<View>,
    clusters: Vec<(isize, usize, Prefix, f32, bool)>,
    cache: HashMap<String, Option<usize>>,
    pub cache_bytes: usize,
    values: Vec<f32>,
    members: Vec<usize>,
    words: Vec<Option<usize>>,
    capitals: Vec<bool>,
    pieces: Vec<u32>,
    scores: Vec<f32>,
    power: f32,
}

impl VectorFeatures {
    pub fn new(vectors: Vectors) -> Self {
        let mut views = Vec::new();
        for spec in std::env::var("VIEWS").unwrap_or("0,64,4,0".into()).split_terminator('/') {
            let n: Vec<f32> = spec.split(',').map(|x| x.parse().unwrap()).collect();
            let id = views.len();
            views.push(View {
                offset: n[0] as isize,
                dimensions: (n[1] as usize).min(vectors.dimensions()),
                length: n[2],
                by_case: n[3] > 0.0,
                prefixes: (0..2).map(|c| Prefix::new(format!("vector[{id}]{c}:"))).collect(),
                rows: Default::default(),
            });
        }
        let mut clusters = Vec::new();
        for spec in std::env::var("CL").unwrap_or("".into()).split_terminator('/') {
            let n: Vec<f32> = spec.split(',').map(|x| x.parse().unwrap()).collect();
            let id = clusters.len();
            clusters.push((n[0] as isize, n[1] as usize, Prefix::new(format!("cluster{id}:")), n[2], n[3] > 0.0));
        }
        Self {
            vectors,
            views,
            clusters,
            cache: HashMap::new(),
            cache_bytes: CACHE_BYTES,
            values: Vec::new(),
            members: Vec::new(),
            words: Vec::new(),
            capitals: Vec::new(),
            pieces: Vec::new(),
            scores: Vec::new(),
            power: knob("NORM", 1.0),
        }
    }

    pub fn prepare<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        let dimensions = self.vectors.dimensions();
        if self.cache.len() * (WORD_BYTES + 4 * dimensions) > self.cache_bytes {
            self.cache.clear();
            self.values.clear();
            self.members.clear();
        }
        self.words.clear();
        self.capitals.clear();
        self.views.iter_mut().for_each(|view| view.rows.iter_mut().for_each(Vec::clear));
        for word in words {
            let place = self.cache.entry_ref(word).or_insert_with(|| {
                let start = self.values.len();
                self.values.resize(start + dimensions, 0.0);
                let vector = &mut self.values[start..];
                if !self.vectors.add(word, vector, &mut self.pieces) {
                    self.values.truncate(start);
                    return None;
                }
                let factor = set_length(vector, 1.0);
                set_length(vector, factor.powf(self.power - 1.0));
                let clusterings = self.vectors.clusterings().iter();
                self.members.extend(clusterings.map(|own| own.nearest(vector, &mut self.scores)));
                Some(start / dimensions)
            });
            self.words.push(*place);
            self.capitals.push(word.starts_with(char::is_uppercase));
        }
    }

    pub fn add(&mut self, token: usize, rows: &mut impl RowOfName, out: &mut Vec<Feature>) {
        let word = |offset| *self.words.get(token.checked_add_signed(offset)?)?;
        let mut digits = itoa::Buffer::new();
        for view in &mut self.views {
            let Some(word) = word(view.offset) else { continue };
            let case = usize::from(view.by_case && self.capitals[token]);
            if view.rows[case].is_empty() {
                let all = (1..=view.dimensions).map(|at| view.prefixes[case].row(digits.format(at), rows));
                view.rows[case].extend(all);
            }
            let values = &self.values[word * self.vectors.dimensions()..];
            out.extend(view.rows[case].iter().zip(values).map(|(&row, value)| Feature { row, value: view.length * value }));
        }
        for (offset, clustering, prefix, value, by_case) in &self.clusters {
            let Some(word) = word(*offset) else { continue };
            let cluster = self.members[word * self.vectors.clusterings().len() + clustering];
            let cluster = cluster * 2 + usize::from(*by_case && self.capitals[token]);
            out.push(Feature { row: prefix.row(digits.format(cluster), rows), value: *value });
        }
    }
}

