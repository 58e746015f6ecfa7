//! Tests whether a long stretch of rows is shuffled, by an analysis of variance: in shuffled data,
//! the means of chunks from all over it differ no more than the spread within them explains.

use xxhash_rust::xxh3::xxh3_64;

use crate::io::input::Input;
use crate::io::parcel::{Parcel, Reader};
use crate::io::rows::chunk::Chunk;
use crate::io::rows::reader::RowReader;
use crate::model::classes::number;
use crate::model::linear::model::Linear;
use crate::model::records::rows::{DIRECT, Rows};

/// One chunk in this many is parsed, so that the test costs little beside training.
const CHUNK_STRIDE: usize = 32;

/// Labels and sparse features are hashed to this many variables each.
const BUCKETS: usize = 256;

/// With fewer chunks than this, or fewer rows in a chunk on average, the test shows nothing.
const LEAST_SAMPLE: f64 = 4.0;

/// The F statistic is about 1 for shuffled rows. Over some dozens of chunks, chance does not take it
/// this high for any of thousands of variables.
const MAX_F: f64 = 3.0;

/// Whether the rows of an input seem shuffled. Its data may end in the middle of a row.
pub(crate) fn are_shuffled(model: &Linear, input: Input) -> bool {
    let mut reader = RowReader::for_model(model, &[input], true, None);
    let (mut chunk, mut test, mut index) = (Chunk::default(), Anova::default(), 0);
    while let Ok(true) = reader.read(&mut chunk) {
        if index % CHUNK_STRIDE == 0 {
            chunk.parse();
            test.add(&chunk.rows);
        }
        index += 1;
    }
    test.finds_no_order()
}

/// The sums of one variable.
#[derive(Clone, Copy, Default)]
struct Sums {
    values: f64,
    squares: f64,
    /// Σ over the chunks of the square of their sum, divided by their number of rows.
    chunk_squares: f64,
}

/// The variables are the label's bucket, the count of features in each bucket, the label as a
/// number, and each dense column.
#[derive(Default)]
pub(crate) struct Anova {
    variables: Vec<Sums>,
    rows: f64,
    chunks: f64,
    first_label: Option<String>,
    has_two_labels: bool,
}

impl Anova {
    pub fn add(&mut self, rows: &Rows) {
        let (mut values, mut sums, mut count) = (Vec::new(), Vec::new(), 0.0);
        for index in (0..rows.len()).filter(|&index| rows.heads[index].error.is_none()) {
            let row = rows.row(index);
            self.has_two_labels |=
                self.first_label.get_or_insert_with(|| row.label.into()) != row.label;
            values.clear();
            values.resize(2 * BUCKETS, 0.0);
            values[xxh3_64(row.label.as_bytes()) as usize % BUCKETS] = 1.0;
            for feature in row.sparse {
                let named = feature.row.checked_sub(DIRECT);
                let hash = named.map_or(feature.row.into(), |at| rows.hashes[at as usize]);
                values[BUCKETS + xxh3_64(&hash.to_le_bytes()) as usize % BUCKETS] +=
                    f64::from(feature.value);
            }
            values.push(number(row.label).unwrap_or(0.0));
            values.extend(row.dense.iter().map(|&value| f64::from(value)));
            self.variables.resize(values.len(), Sums::default());
            sums.resize(values.len(), 0.0);
            for ((variable, sum), &value) in self.variables.iter_mut().zip(&mut sums).zip(&values) {
                let value = if value.is_finite() { value } else { 0.0 };
                *sum += value;
                variable.squares += value * value;
            }
            count += 1.0;
        }
        for (variable, sum) in self.variables.iter_mut().zip(sums) {
            variable.values += sum;
            variable.chunk_squares += sum * sum / count;
        }
        self.rows += count;
        self.chunks += f64::from(count > 0.0);
    }

    /// A stretch with one label is the first run of sorted data, though nothing in it varies.
    pub fn finds_no_order(&self) -> bool {
        let is_even = |sums: &Sums| {
            let between = sums.chunk_squares - sums.values * sums.values / self.rows;
            let within = sums.squares - sums.chunk_squares;
            // For a constant, both are rounding errors.
            between <= 1e-12 * sums.squares
                || between / (self.chunks - 1.0) <= MAX_F * within / (self.rows - self.chunks)
        };
        self.chunks >= LEAST_SAMPLE
            && self.rows >= LEAST_SAMPLE * self.chunks
            && self.has_two_labels
            && self.variables.iter().all(is_even)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::shuffle::shuffled;
    use crate::model::any::Model;
    use crate::model::kind::Kind;
    use crate::model::options::Options;
    use crate::run::trainer::Trainer;

    /// A class, a store and an amount, which are independent.
    type Sale = (usize, usize, usize);

    fn table(sales: &[Sale]) -> Input {
        let line = |(class, store, amount): &Sale| format!("s{store},{amount},7,c{class}\n");
        let rows: String = sales.iter().map(line).collect();
        Input::memory("sales", format!("store,amount,constant,label\n{rows}"))
    }

    #[test]
    fn rows_sorted_by_any_column_are_told_from_shuffled_ones() {
        let sales = shuffled((0..1_500_000).map(|at| (at % 2, at % 3, at % 1001)), 0);
        let trainer = Trainer::new(Kind::Linear, Options::default());
        let (file, _) = trainer.train(&[table(&sales[..20_000])], drop).unwrap();
        let model = Model::from_bytes(file.bytes()).unwrap();
        let test = |sales: &[Sale]| are_shuffled(model.as_linear().unwrap(), table(sales));
        assert!(test(&sales));
        let keys: [fn(&Sale) -> usize; 3] = [|sale| sale.0, |sale| sale.1, |sale| sale.2];
        for key in keys {
            let mut sorted = sales.clone();
            sorted.sort_by_key(key);
            assert!(!test(&sorted));
        }
        assert!(!test(&Vec::from_iter(sales.iter().map(|sale| (0, sale.1, sale.2)))));
    }
}
