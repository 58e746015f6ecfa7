//! Rows from NumPy's arrays, where they lie. Only the block in hand is copied, and with no GIL.

use std::sync::Arc;

use aitken::binding::{Block, Cells, Records, Values, data_error};
use numpy::ndarray::{ArrayView1, ArrayViewD, Axis, Ix2};
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrow::ArrowTable;

/// A block has about this many values, and at most this many rows.
const BLOCK_VALUES: usize = 1 << 15;
const BLOCK_ROWS: usize = 2048;

/// Copies the rows with these numbers.
pub type Gather<'a, T> = Box<dyn Fn(&[usize]) -> aitken::Result<T> + Sync + 'a>;

#[derive(FromPyObject)]
enum Numbers<'py> {
    F64(PyReadonlyArrayDyn<'py, f64>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    I64(PyReadonlyArrayDyn<'py, i64>),
    I32(PyReadonlyArrayDyn<'py, i32>),
    U8(PyReadonlyArrayDyn<'py, u8>),
}

/// Evaluates one expression for whichever type the numbers have.
macro_rules! any {
    ($numbers:expr, $array:ident => $body:expr) => {
        match $numbers {
            Numbers::F64($array) => $body,
            Numbers::F32($array) => $body,
            Numbers::I64($array) => $body,
            Numbers::I32($array) => $body,
            Numbers::U8($array) => $body,
        }
    };
}

trait Number: Copy + Sync {
    fn widen(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn widen(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(f64, f32, i64, i32, u8);

#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Words(PyReadonlyArray1<'py, i64>, Vec<String>),
    Categories { codes: PyReadonlyArray1<'py, i64>, words: Vec<String> },
    Times { seconds: PyReadonlyArray1<'py, f64> },
}

/// One column of a table, or an Arrow table, which stands for all of its columns.
#[derive(FromPyObject)]
enum Columns<'py> {
    One(Column<'py>),
    Arrow(Bound<'py, ArrowTable>),
}

#[derive(FromPyObject)]
enum Indices<'py> {
    I32(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>),
    I64(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

/// `aitken._data.Dense`, `Sparse`, `Table` or `Texts`.
#[derive(FromPyObject)]
enum Matrix<'py> {
    Dense { array: Numbers<'py> },
    Sparse { structure: Indices<'py>, data: Numbers<'py>, width: u32 },
    Table { names: Vec<String>, columns: Vec<Columns<'py>> },
    Texts { texts: Vec<PyBackedStr> },
}

/// `aitken._data.Rows`. Python has checked that its parts have one length.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    matrix: Matrix<'py>,
    pub size: usize,
    labels: Option<Column<'py>>,
    label_name: String,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    first_index: u32,
}

fn pick<T: Copy>(column: &ArrayView1<T>, numbers: &[usize]) -> Vec<T> {
    numbers.iter().map(|&number| column[number]).collect()
}

impl Column<'_> {
    fn gather(&self) -> Gather<'_, Cells> {
        match self {
            Self::Numbers(array) => {
                let view = array.as_array();
                Box::new(move |numbers| Ok(Cells::Numbers(pick(&view, numbers))))
            }
            Self::Times { seconds } => {
                let view = seconds.as_array();
                Box::new(move |numbers| Ok(Cells::Times(pick(&view, numbers))))
            }
            Self::Words(codes, words) | Self::Categories { codes, words } => {
                let (view, words) = (codes.as_array(), Arc::<[_]>::from(&words[..]));
                let cells =
                    if matches!(self, Self::Words(..)) { Cells::Words } else { Cells::Categories };
                Box::new(move |numbers| {
                    let codes = numbers.iter().map(|&number| view[number] as u32);
                    Ok(cells(codes.collect(), words.clone()))
                })
            }
        }
    }
}

impl Columns<'_> {
    fn gather(&self) -> Gather<'_, Vec<Cells>> {
        match self {
            Self::One(column) => {
                let gather = column.gather();
                Box::new(move |numbers| Ok(vec![gather(numbers)?]))
            }
            Self::Arrow(table) => {
                let table = &table.get().0;
                Box::new(move |numbers| Ok(table.cells(numbers)))
            }
        }
    }
}

fn dense<T: Number>(view: ArrayViewD<'_, T>) -> Gather<'_, Values> {
    let (shape, flat) = (view.shape()[1..].to_vec(), view.clone().into_dimensionality::<Ix2>());
    let width: usize = shape.iter().product();
    Box::new(move |numbers| {
        let mut values = Vec::with_capacity(numbers.len() * width);
        let widen = |value: &T| value.widen();
        for &row in numbers {
            match (view.as_slice(), &flat) {
                (Some(all), _) => values.extend(all[row * width..][..width].iter().map(widen)),
                (None, Ok(flat)) => values.extend(flat.row(row).iter().map(widen)),
                _ => values.extend(view.index_axis(Axis(0), row).iter().map(widen)),
            }
        }
        Ok(Values::Dense { shape: shape.clone(), values })
    })
}

fn sparse<'a, I: Copy + Sync + Into<i64>, T: Number>(
    (pointers, indices): (&'a [I], &'a [I]),
    data: &'a [T],
    width: u32,
) -> Gather<'a, Values> {
    let range = move |row: usize| pointers[row].into() as usize..pointers[row + 1].into() as usize;
    Box::new(move |numbers| {
        let room = numbers.iter().map(|&row| range(row).len().min(data.len())).sum();
        let (mut starts, mut columns, mut values) =
            (vec![0], Vec::with_capacity(room), Vec::with_capacity(room));
        for &row in numbers {
            let inside = |index: &I| (0..width.into()).contains(&(*index).into());
            let own = indices.get(range(row)).zip(data.get(range(row)));
            let own = own.filter(|own| own.0.iter().fold(true, |all, index| all & inside(index)));
            let Some((indices, data)) = own else {
                let cause = format!("X[{row}]: the sparse matrix's indices lie outside it");
                return Err(data_error(cause, "build it again"));
            };
            let start = columns.len();
            columns.extend(indices.iter().map(|&index| index.into() as u32));
            values.extend(data.iter().map(|value| value.widen()));
            let pairs = columns[start..].iter().zip(&columns[(start + 1).min(columns.len())..]);
            if !pairs.fold(true, |all, (a, b)| all & (a < b)) {
                sort_and_sum(start, &mut columns, &mut values);
            }
            starts.push(columns.len());
        }
        Ok(Values::Sparse { starts, columns, values })
    })
}

/// Puts the last row in order. In SciPy, the values of a column that comes twice add up.
fn sort_and_sum(start: usize, columns: &mut Vec<u32>, values: &mut Vec<f64>) {
    let mut pairs: Vec<_> = columns.drain(start..).zip(values.drain(start..)).collect();
    pairs.sort_by_key(|pair| pair.0);
    for same in pairs.chunk_by(|a, b| a.0 == b.0) {
        columns.push(same[0].0);
        values.push(same.iter().map(|pair| pair.1).sum());
    }
}

impl Matrix<'_> {
    fn values(&self, rows: usize) -> usize {
        match self {
            Self::Dense { array: data } | Self::Sparse { data, .. } => {
                any!(data, array => array.as_array().len())
            }
            Self::Table { names, .. } => names.len() * rows,
            Self::Texts { texts } => texts.iter().map(|text| text.len()).sum(),
        }
    }

    fn gather(&self) -> PyResult<Gather<'_, Values>> {
        Ok(match self {
            Self::Dense { array } => any!(array, array => dense(array.as_array())),
            Self::Sparse { structure, data, width } => any!(data, data => match structure {
                Indices::I32(a, b) => sparse((a.as_slice()?, b.as_slice()?), data.as_slice()?, *width),
                Indices::I64(a, b) => sparse((a.as_slice()?, b.as_slice()?), data.as_slice()?, *width),
            }),
            Self::Texts { texts } => Box::new(move |numbers| {
                let mut all = String::new();
                let end = |&number: &usize| {
                    all.push_str(&texts[number]);
                    all.len()
                };
                let ends = numbers.iter().map(end).collect();
                Ok(Values::Texts(Cells::Texts(all, ends)))
            }),
            Self::Table { names, columns } => {
                let names = Arc::<[_]>::from(&names[..]);
                let columns: Vec<_> = columns.iter().map(Columns::gather).collect();
                Box::new(move |numbers| {
                    let mut cells = Vec::with_capacity(names.len());
                    for gather in &columns {
                        cells.extend(gather(numbers)?);
                    }
                    Ok(Values::Table(names.clone(), cells))
                })
            }
        })
    }
}

impl Rows<'_> {
    /// The number of rows in a block.
    pub fn block_len(&self) -> usize {
        (BLOCK_VALUES * self.size / self.matrix.values(self.size).max(1)).clamp(1, BLOCK_ROWS)
    }

    /// The number of columns, if the rows are a table or texts.
    pub fn table_columns(&self) -> Option<usize> {
        match &self.matrix {
            Matrix::Table { names, .. } => Some(names.len()),
            Matrix::Texts { .. } => Some(1),
            Matrix::Dense { .. } | Matrix::Sparse { .. } => None,
        }
    }

    /// The numbers of the rows whose weight is not 0, if only some are.
    pub fn weighted(&self) -> Option<Vec<usize>> {
        let weights = self.weights.as_ref()?.as_array();
        let rows: Vec<_> = (0..weights.len()).filter(|&row| weights[row] != 0.0).collect();
        (1..self.size).contains(&rows.len()).then_some(rows)
    }

    /// `before` rows of the data came before these.
    pub fn gather(&self, before: usize) -> PyResult<Gather<'_, Block>> {
        let (values, labels) = (self.matrix.gather()?, self.labels.as_ref().map(Column::gather));
        let weights = self.weights.as_ref().map(|weights| weights.as_array());
        let (first_index, name) = (self.first_index, Arc::<str>::from(&*self.label_name));
        Ok(Box::new(move |numbers| {
            let labels = labels.as_ref().map(|labels| labels(numbers)).transpose()?;
            Ok(Block::Records(Records {
                numbers: numbers.iter().map(|number| before + number).collect(),
                values: values(numbers)?,
                first_index,
                labels: labels.map(|labels| (labels, name.clone())),
                weights: weights.as_ref().map(|weights| pick(weights, numbers)),
            }))
        }))
    }
}
