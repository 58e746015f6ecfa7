//! The forms that data comes in from Python. `aitken._data` builds them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;

use aitken::binding::{self, Block, Supply};
use aitken::{Event, Input, Stop};
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::errors::raise;
use crate::items::Rules;
use crate::matrices::Rows;
use crate::sequences::{BLOCK_SENTENCES, Sequences};
use crate::serve::{Server, Source};

#[derive(FromPyObject)]
pub enum Data<'py> {
    Rows(Rows<'py>),
    Sequences(Sequences<'py>),
    /// Each batch is `Rows`.
    Stream {
        batches: Bound<'py, PyIterator>,
    },
    /// Each with any file of its labels.
    Files {
        paths: Vec<(File, Option<File>)>,
        shares: Vec<Option<(f64, f64)>>,
    },
}

/// So few rows are not worth a thread.
const FEW_ROWS: usize = 64;

impl Data<'_> {
    /// A copy that can be read once and needs no server, if the data is a few rows.
    pub fn few(&self) -> PyResult<Option<Input>> {
        let Self::Rows(rows @ Rows { size: ..FEW_ROWS, .. }) = self else { return Ok(None) };
        let block = Mutex::new(Some(rows.gather(0)?(&Vec::from_iter(0..rows.size))?));
        let supply = Supply::new(None, 1, move |_| block.lock().ok()?.take());
        Ok(Some(binding::supplied("X", supply)))
    }

    /// Lets `work` read the data on another thread, without the GIL. See [`Server::run`].
    pub fn serve<T: Send>(
        &self,
        py: Python,
        rules: Rules,
        observe: &mut dyn FnMut(Event) -> PyResult<()>,
        work: impl FnOnce(&[Input], &Stop, &mut dyn FnMut(Event)) -> aitken::Result<T> + Send,
    ) -> PyResult<T> {
        let server = Server::new();
        let (inputs, source) = match self {
            Self::Rows(rows) => (
                vec![server.input(Some(rows.size), rows.block_len())],
                Source::Arrays(rows.gather(0)?),
            ),
            Self::Sequences(sequences) => (
                vec![server.input(sequences.len()?, BLOCK_SENTENCES)],
                Source::Objects(Box::new(sequences.reader(rules))),
            ),
            Self::Stream { batches } => {
                (vec![server.input(None, 1)], Source::Objects(Box::new(blocks(batches.clone()))))
            }
            Self::Files { paths, shares } => {
                let part = |(at, path)| match shares.get(at) {
                    Some(&Some((from, to))) => file(path).map(|own| binding::share(own, from, to)),
                    _ => file(path),
                };
                (paths.iter().enumerate().map(part).collect::<PyResult<_>>()?, Source::Nothing)
            }
        };
        server.run(py, source, observe, move |stop, observe| {
            let done = work(&inputs, stop, observe);
            inputs.iter().flat_map(Input::take_warnings).map(Event::Warning).for_each(observe);
            done
        })
    }
}

#[derive(FromPyObject)]
pub struct File {
    path: PathBuf,
    encoding: Option<String>,
    decimal: Option<String>,
}

impl File {
    pub fn input(&self) -> PyResult<Input> {
        let marked = |input: Input, mark| input.with_decimal_commas(mark == "comma");
        let input = self.decimal.iter().fold(Input::file(&self.path), marked);
        self.encoding.iter().try_fold(input, |own, name| own.with_encoding(name)).map_err(raise)
    }
}

fn file((data, labels): &(File, Option<File>)) -> PyResult<Input> {
    labels.iter().try_fold(data.input()?, |data, labels| Ok(data.with_labels(labels.input()?)))
}

/// Cuts each batch into blocks. It is copied whole, so a generator may reuse its arrays.
fn blocks(mut batches: Bound<PyIterator>) -> impl FnMut(&[usize]) -> PyResult<Option<Block>> {
    let (mut waiting, mut before) = (VecDeque::new(), 0);
    move |_| {
        while waiting.is_empty()
            && let Some(batch) = batches.next()
        {
            let rows: Rows = batch?.extract()?;
            let (gather, numbers) = (rows.gather(before)?, Vec::from_iter(0..rows.size));
            waiting = numbers.chunks(rows.block_len()).map(gather).collect::<PyResult<_>>()?;
            before += rows.size;
        }
        Ok(waiting.pop_front())
    }
}
