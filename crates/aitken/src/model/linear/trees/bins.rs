//! The columns that trees split on, and the bin that a row has in each.
//!
//! Columns know their features by name, so they stay valid when a model's features are renumbered.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::model::key::Key;
use crate::model::records::rows::DIRECT;
use crate::model::records::schema::Schema;

/// A bin is one byte. The first is for missing numbers, and for rare and unknown categories.
pub(crate) const BINS: usize = 256;
pub(crate) const MAX_COLUMNS: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Column {
    /// One feature, which is 0 in a row that lacks it.
    Number {
        feature: String,
        /// A value's bin is one more than the number of edges below it.
        edges: Vec<f64>,
        /// The bin of a missing value. If the first rows had none, it is that of their median.
        missing: u8,
        /// Values of the first rows, in order, at which the column's curve is shown.
        points: Vec<f64>,
    },
    /// Features named `name=…`, of which a row has at most one.
    Category {
        name: String,
        /// What follows the `=` in each feature's name, with its bin. The commonest come first.
        levels: Vec<(String, u8)>,
    },
}

impl Column {
    pub fn name(&self) -> &str {
        match self {
            Self::Number { feature: name, .. } | Self::Category { name, .. } => name,
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        match self {
            Self::Number { edges, .. } => edges.len() <= BINS - 2 && edges.is_sorted(),
            Self::Category { .. } => true,
        }
    }
}

/// What `Rows::hash` may give for the feature of this name.
fn keys(name: &str) -> impl Iterator<Item = u64> {
    let number = name.parse().ok().filter(|&number: &u32| number < DIRECT);
    number.map(u64::from).into_iter().chain([Key::of(name.as_bytes()).hash])
}

/// The edges of a column of numbers, in the form that parsed rows have, padded with infinities.
#[derive(Clone)]
struct Edges {
    column: usize,
    edges: Box<[f32; BINS]>,
    missing: u8,
}

impl Edges {
    fn new(column: usize, (edges, missing): (&[f64], u8), origin: f64) -> Self {
        let edge = |at| edges.get(at).map_or(f32::INFINITY, |edge: &f64| (edge - origin) as f32);
        Self { column, edges: Box::new(std::array::from_fn(edge)), missing }
    }

    #[inline(always)]
    fn bin(&self, value: f32) -> u8 {
        // A binary search of a fixed length has no branches, so those of several values overlap.
        let mut below = 0;
        for step in [128, 64, 32, 16, 8, 4, 2, 1] {
            let is_below = self.edges[(below + step - 1) % BINS] < value;
            below = std::hint::select_unpredictable(is_below, below + step, below);
        }
        if value.is_nan() { self.missing } else { below as u8 + 1 }
    }
}

/// What a sparse feature is to the columns.
#[derive(Clone, Copy)]
enum Sparse {
    /// A number, with its place in [`Binner::sparse_numbers`].
    Number(u16),
    /// A level, with its number from 1.
    Level { column: u16, bin: u8, number: u16 },
}

/// Finds the bins of rows that are read by one schema.
#[derive(Clone, Default)]
pub(crate) struct Binner {
    /// The columns that are dense features, each with that feature's index.
    dense: Vec<(usize, Edges)>,
    sparse_numbers: Vec<Edges>,
    sparse: HashMap<u64, Sparse>,
    /// Each column's bin in a row that has none of its features.
    absent: Vec<u8>,
    /// For each crossed column, where the two bytes of its level lie among the bins.
    level_places: Vec<Option<usize>>,
}

impl Binner {
    /// A row's bins are followed by the number of its level in each of the `crossed` columns.
    pub fn new(columns: &[Column], crossed: &[usize], schema: &Schema) -> Self {
        let dense: HashMap<_, _> =
            (0..schema.width()).map(|at| (schema.dense_name(at), at)).collect();
        let level_place = |at| Some(columns.len() + 2 * crossed.iter().position(|&own| own == at)?);
        let mut binner = Self {
            absent: vec![0; columns.len() + 2 * crossed.len()],
            level_places: (0..columns.len()).map(level_place).collect(),
            ..Self::default()
        };
        for (place, column) in columns.iter().enumerate() {
            match column {
                Column::Number { feature, edges, missing, .. } => {
                    if let Some(&at) = dense.get(feature) {
                        let edges = Edges::new(place, (edges, *missing), schema.origins[at]);
                        binner.dense.push((at, edges));
                    } else {
                        let edges = Edges::new(place, (edges, *missing), 0.0);
                        let number = Sparse::Number(binner.sparse_numbers.len() as u16);
                        binner.sparse.extend(keys(feature).map(|key| (key, number)));
                        binner.absent[place] = edges.bin(0.0);
                        binner.sparse_numbers.push(edges);
                    }
                }
                Column::Category { name, levels } => {
                    for (number, &(ref level, bin)) in (1..=u16::MAX).zip(levels) {
                        let key = Key::of(format!("{name}={level}").as_bytes()).hash;
                        binner
                            .sparse
                            .insert(key, Sparse::Level { column: place as u16, bin, number });
                    }
                }
            }
        }
        binner
    }

    /// The bytes of one row.
    pub fn width(&self) -> usize {
        self.absent.len()
    }

    /// Makes `bins` those of so many rows with no sparse features, one column after another.
    pub fn clear(&self, rows: usize, bins: &mut Vec<u8>) {
        bins.clear();
        bins.extend(self.absent.iter().flat_map(|&bin| std::iter::repeat_n(bin, rows)));
    }

    /// Writes a row's bins to every `stride`th byte of cleared `bins`. `dense` gives a dense
    /// feature's value, and `sparse` each sparse feature's hash and value.
    #[inline]
    pub fn fill(
        &self,
        dense: impl Fn(usize) -> f32,
        sparse: impl Iterator<Item = (u64, f32)>,
        (bins, stride): (&mut [u8], usize),
    ) {
        for (feature, edges) in &self.dense {
            bins[edges.column * stride] = edges.bin(dense(*feature));
        }
        if self.sparse.is_empty() {
            return;
        }
        for (key, value) in sparse {
            match self.sparse.get(&key) {
                Some(&Sparse::Level { column, bin, number }) => {
                    bins[usize::from(column) * stride] = bin;
                    if let Some(place) = self.level_places[usize::from(column)] {
                        [bins[place * stride], bins[(place + 1) * stride]] = number.to_le_bytes();
                    }
                }
                Some(&Sparse::Number(place)) => {
                    let edges = &self.sparse_numbers[usize::from(place)];
                    bins[edges.column * stride] = edges.bin(value);
                }
                None => {}
            }
        }
    }
}
