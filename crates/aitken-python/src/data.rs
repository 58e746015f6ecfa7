//! The forms that data comes in from Python. `aitken._data` builds them.

use std::path::PathBuf;

use aitken::binding::{self, AnswerKind, Blocks, Evaluator, Session, View};
use aitken::{Event, Input, Stop};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};

use crate::errors::raise;
use crate::items::Rules;
use crate::matrices::Rows;
use crate::sequences::Sequences;
use crate::watcher::Watcher;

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
    JsonLines {
        lines: Bound<'py, PyBytes>,
    },
}

impl<'py> Data<'py> {
    /// The number of examples, if they are in memory. Those of weight 0 do not count.
    pub fn count(&self) -> PyResult<Option<usize>> {
        match (self.weighted()?, self) {
            (Some(numbers), _) => Ok(Some(numbers.len())),
            (None, Self::Rows(rows)) => Ok(Some(rows.size)),
            (None, Self::Sequences(sequences)) => sequences.len(),
            (None, Self::Stream { .. } | Self::Files { .. } | Self::JsonLines { .. }) => Ok(None),
        }
    }

    /// The numbers of the examples in memory whose weight is not 0, if only some are. The others
    /// must not take part in the shuffle.
    fn weighted(&self) -> PyResult<Option<Vec<usize>>> {
        match self {
            Self::Rows(rows) => Ok(rows.weighted()),
            Self::Sequences(sequences) => sequences.weighted(),
            Self::Stream { .. } | Self::Files { .. } | Self::JsonLines { .. } => Ok(None),
        }
    }

    /// The inputs, if the data is files. Their reading ends once a stop is requested.
    pub fn inputs(&self, stop: &Stop) -> PyResult<Option<Vec<Input>>> {
        if let Self::JsonLines { lines } = self {
            return Ok(Some(vec![binding::stop_on(binding::records("X", lines.as_bytes()), stop)]));
        }
        let Self::Files { paths, shares } = self else { return Ok(None) };
        let part = |(at, path)| match shares.get(at) {
            Some(&Some((from, to))) => file(path).map(|own| binding::share(own, from, to)),
            _ => file(path),
        };
        let stoppable = |entry| part(entry).map(|input| binding::stop_on(input, stop));
        paths.iter().enumerate().map(stoppable).collect::<PyResult<_>>().map(Some)
    }

    /// Hands `take` each batch of rows, with the number of rows before it. Only the calling thread
    /// touches Python's objects, so a generator runs where it was made, as a database cursor must.
    fn for_each_batch(&self, mut take: impl FnMut(&Rows, usize) -> PyResult<()>) -> PyResult<()> {
        match self {
            Self::Rows(rows) => take(rows, 0),
            Self::Stream { batches } => {
                let mut before = 0;
                for batch in batches.clone() {
                    let rows: Rows = batch?.extract()?;
                    take(&rows, before)?;
                    before += rows.size;
                }
                Ok(())
            }
            Self::Sequences(_) | Self::Files { .. } | Self::JsonLines { .. } => {
                Err(PyValueError::new_err("only a CRF reads sequences"))
            }
        }
    }

    /// Pushes all examples to a session, in the order that its options ask for.
    pub fn push(
        &self,
        py: Python,
        session: &mut Session,
        rules: Rules,
        watcher: &mut Watcher,
    ) -> PyResult<()> {
        if let Some(inputs) = self.inputs(&watcher.stop)? {
            return watcher.run(py, |observe| session.push_inputs(inputs, observe));
        }
        let columns = if let Self::Rows(rows) = self { rows.table_columns() } else { None };
        let mut order =
            self.count()?.map(|count| session.order(count, columns)).transpose().map_err(raise)?;
        if let Some(weighted) = self.weighted()? {
            order.iter_mut().flatten().for_each(|number| *number = weighted[*number]);
        }
        let mut push = |block, watcher: &mut Watcher| {
            session.push(block, &mut |event| watcher.observe(event)).and_then(|()| watcher.poll())
        };
        if let Self::Sequences(sequences) = self {
            return sequences.for_each_block(rules, order, |block| {
                let pushed = py.detach(|| push(block, watcher));
                watcher.check(pushed)
            });
        }
        self.for_each_batch(|rows, before| {
            let (gather, block_len) = (rows.gather(before)?, rows.block_len());
            let order = order.clone().unwrap_or_else(|| (0..rows.size).collect());
            let pushed = py.detach(|| {
                order.chunks(block_len).try_for_each(|numbers| push(gather(numbers)?, watcher))
            });
            watcher.check(pushed)
        })
    }

    /// Hands `work` the blocks of each batch of rows, without the GIL.
    fn score(
        &self,
        py: Python,
        view: View,
        watcher: &mut Watcher,
        mut work: impl FnMut(Blocks) -> aitken::Result<()> + Send,
    ) -> PyResult<()> {
        let mut is_checked = false;
        self.for_each_batch(|rows, before| {
            let (gather, block_len, size) = (rows.gather(before)?, rows.block_len(), rows.size);
            let get = |block: usize| {
                gather(&Vec::from_iter(block * block_len..size.min((block + 1) * block_len)))
            };
            let count = size.div_ceil(block_len);
            let worked =
                py.detach(|| work(Blocks { count, get: &get, stop: &mut || watcher.poll() }));
            let sample =
                binding::mismatch_sample(view, size).filter(|_| !is_checked && worked.is_ok());
            if let Some(sample) = sample.and_then(|numbers| gather(&numbers).ok()) {
                is_checked = true;
                let warnings = binding::mismatch_warnings(view, &sample);
                warnings.into_iter().for_each(|text| watcher.observe(aitken::Event::Warning(text)));
            }
            watcher.check(worked)
        })
    }

    /// Row after row: the `best` class or value, or all `scores` or `probabilities`.
    pub fn answers(
        &self,
        view: View,
        wanted: &str,
        threads: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let kind = match wanted {
            "best" => AnswerKind::Best,
            "scores" => AnswerKind::Scores,
            "probabilities" => AnswerKind::Probabilities,
            other => return Err(PyValueError::new_err(format!("there is no answer {other:?}"))),
        };
        let (py, mut watcher, mut all) = (on_event.py(), Watcher::new(on_event), Vec::new());
        match self.inputs(&watcher.stop)? {
            Some(inputs) => {
                all = read(py, &inputs, &mut watcher, || {
                    binding::answers(view, &inputs, kind, threads)
                })?
            }
            None => self.score(py, view, &mut watcher, |blocks| {
                blocks.answers(view, kind, threads, &mut all)
            })?,
        }
        Ok(all.into_pyarray(py))
    }

    /// An explanation of each row: of the named class's score, or of the predicted one's.
    pub fn explanations(
        &self,
        model: &aitken::Model,
        class: Option<&str>,
        threads: usize,
        on_event: &Bound<PyAny>,
    ) -> PyResult<Vec<aitken::Explanation>> {
        let (py, mut watcher, mut all) = (on_event.py(), Watcher::new(on_event), Vec::new());
        let explainer = py.detach(|| model.explainer()).map_err(raise)?;
        if let Some(text) = explainer.warning() {
            watcher.run(py, |observe| {
                observe(Event::Warning(text.into()));
                Ok(())
            })?;
        }
        if let Some(inputs) = self.inputs(&watcher.stop)? {
            let explain = || binding::explanations(&explainer, &inputs, class, threads);
            return read(py, &inputs, &mut watcher, explain);
        }
        self.score(py, binding::view(model), &mut watcher, |blocks| {
            blocks.explanations(&explainer, class, threads, &mut all)
        })?;
        Ok(all)
    }

    pub fn evaluate(
        &self,
        model: &aitken::Model,
        threads: usize,
        errors: usize,
        on_event: &Bound<PyAny>,
    ) -> PyResult<aitken::Evaluation> {
        let (py, mut watcher) = (on_event.py(), Watcher::new(on_event));
        if let Some(inputs) = self.inputs(&watcher.stop)? {
            let mut options = aitken::EvaluateOptions::default();
            (options.threads, options.errors) = (threads, errors);
            return read(py, &inputs, &mut watcher, || model.evaluate_with(&inputs, options));
        } else if errors > 0 {
            return Err(PyValueError::new_err(
                "`errors` lists places in files\nhelp: give paths, or compare `predict` with y",
            ));
        }
        let mut evaluator = Evaluator::new(model);
        match self {
            Self::Sequences(sequences) => {
                sequences.for_each_block(Rules::of(Some(model), false), None, |block| {
                    py.detach(|| evaluator.add_sentences(&block)).map_err(raise)?;
                    py.check_signals()
                })?
            }
            _ => self.score(py, binding::view(model), &mut watcher, |blocks| {
                blocks.evaluate(&mut evaluator, threads)
            })?,
        }
        let evaluation = evaluator.finish();
        if let Some(text) = binding::unknown_labels(model, &evaluation) {
            watcher.observe(aitken::Event::Warning(text));
        }
        watcher.check(Ok(evaluation))
    }
}

/// Lets `work` read some files without the GIL, and passes their warnings on.
pub fn read<T: Send>(
    py: Python,
    inputs: &[Input],
    watcher: &mut Watcher,
    work: impl FnOnce() -> aitken::Result<T> + Send,
) -> PyResult<T> {
    watcher.run(py, |observe| {
        let result = work();
        Input::take_all_warnings(inputs).into_iter().map(Event::Warning).for_each(observe);
        result
    })
}

#[derive(FromPyObject)]
pub struct File {
    path: PathBuf,
    encoding: Option<String>,
    decimal: Option<String>,
    dates: Option<String>,
    /// The folder of a table, if the file is one of its parts.
    #[pyo3(default)]
    folder: Option<PathBuf>,
}

impl File {
    pub fn input(&self) -> PyResult<Input> {
        let marked = |input: Input, mark| input.with_decimal_commas(mark == "comma");
        let input = self.decimal.iter().fold(Input::file(&self.path), marked);
        let in_folder = |input, folder: &PathBuf| binding::part(&input, folder, &self.path);
        let input = self.folder.iter().fold(input, in_folder);
        let ordered = |input: Input, order| input.with_day_first(order == "day-first");
        let input = self.dates.iter().fold(input, ordered);
        self.encoding.iter().try_fold(input, |own, name| own.with_encoding(name)).map_err(raise)
    }
}

fn file((data, labels): &(File, Option<File>)) -> PyResult<Input> {
    labels.iter().try_fold(data.input()?, |data, labels| Ok(data.with_labels(labels.input()?)))
}
