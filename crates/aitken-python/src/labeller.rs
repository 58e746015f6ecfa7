//! Labels Python's sequences with a CRF.

use std::sync::Mutex;

use aitken::Kind;
use aitken::binding::{self, Decoded, Scratch, Tokens, View, Wanted};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};

use crate::errors::{about, raise};
use crate::items::{self, Rules};
use crate::model::Model;
use crate::sequences::BLOCK_SENTENCES;
use crate::spans::extract;

/// A sentence, its known labels, and what came of it.
#[derive(Default)]
pub struct Job {
    tokens: Tokens,
    given: Vec<Option<u16>>,
    decoded: Decoded,
}

/// A CRF, loaded or in training, with its labels as Python's strings.
pub struct Tagger<'a> {
    pub view: View<'a>,
    pub rules: Rules,
    pub labels: &'a [Py<PyString>],
}

pub fn interned(py: Python, labels: &[String]) -> Vec<Py<PyString>> {
    labels.iter().map(|label| PyString::intern(py, label).unbind()).collect()
}

#[pyclass(frozen, module = "aitken._native")]
pub struct Labeller {
    model: Py<Model>,
    rules: Rules,
    labels: Vec<Py<PyString>>,
    /// Memory for as many calls as have run at once.
    spare: Mutex<Vec<(Scratch, Vec<Job>)>>,
}

#[pymethods]
impl Labeller {
    #[new]
    #[pyo3(signature = (model, crfsuite = false))]
    fn new(py: Python, model: Py<Model>, crfsuite: bool) -> PyResult<Self> {
        let own = &model.get().model;
        if own.kind() != Kind::Crf {
            return Err(PyValueError::new_err(format!(
                "this is a {} model, not a CRF",
                own.kind()
            )));
        }
        let rules = if crfsuite { Rules::Crfsuite } else { Rules::of(Some(own), false) };
        Ok(Self { labels: interned(py, own.labels()), model, rules, spare: Mutex::default() })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Py<Model>, bool)) {
        (py.get_type::<Self>(), (self.model.clone_ref(py), self.rules == Rules::Crfsuite))
    }

    #[pyo3(signature = (examples, marginals = false, nbest = 0))]
    fn label<'py>(
        &self,
        examples: &Bound<'py, PyAny>,
        marginals: bool,
        nbest: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        self.with_memory(|tagger, scratch, jobs| {
            tagger.label_all(examples, Wanted { marginals, nbest, spans: false }, scratch, jobs)
        })
    }

    fn extract<'py>(&self, texts: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        self.with_memory(|tagger, scratch, _| extract(tagger.view, texts, scratch))
    }

    fn log_probability(&self, tokens: &Bound<PyAny>, labels: Vec<Option<String>>) -> PyResult<f64> {
        self.with_memory(|tagger, scratch, _| {
            let (mut job, wanted) =
                (Job::default(), Wanted { marginals: true, nbest: 0, spans: false });
            tagger.read(tokens, Some(labels), &mut job)?;
            let [path, all] = tokens.py().detach(|| {
                [&job.given[..], &[]].map(|given| {
                    let labelled =
                        tagger.view.label(&job.tokens, (given, wanted), scratch, &mut job.decoded);
                    labelled.map(|()| job.decoded.log_z).map_err(raise)
                })
            });
            Ok((path? - all?).min(0.0))
        })
    }
}

impl Labeller {
    fn with_memory<T>(&self, work: impl FnOnce(Tagger, &mut Scratch, &mut Vec<Job>) -> T) -> T {
        let (mut scratch, mut jobs) =
            self.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
        let tagger = Tagger {
            view: binding::view(&self.model.get().model),
            rules: self.rules,
            labels: &self.labels,
        };
        let result = work(tagger, &mut scratch, &mut jobs);
        drop(self.spare.lock().map(|mut spare| spare.push((scratch, jobs))));
        result
    }
}

impl Tagger<'_> {
    /// Each example is tokens and any known labels. Gives labels, marginals or ranked lists.
    pub fn label_all<'py>(
        &self,
        examples: &Bound<'py, PyAny>,
        wanted: Wanted,
        scratch: &mut Scratch,
        jobs: &mut Vec<Job>,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = examples.py();
        let (results, mut examples) = (PyList::empty(py), examples.try_iter()?);
        let located =
            |place: usize, error| about(py, format_args!("X[{}]", results.len() + place), error);
        jobs.resize_with(BLOCK_SENTENCES, Job::default);
        let mut len = jobs.len();
        while len == jobs.len() {
            len = 0;
            for (job, example) in jobs.iter_mut().zip(&mut examples) {
                let (tokens, given) = example?.extract()?;
                self.read(&tokens, given, job).map_err(|error| located(len, error))?;
                len += 1;
            }
            let labelled = py.detach(|| {
                jobs[..len].iter_mut().enumerate().try_for_each(
                    |(place, Job { tokens, given, decoded })| {
                        self.view
                            .label(tokens, (given, wanted), scratch, decoded)
                            .map_err(|error| (place, error))
                    },
                )
            });
            labelled.map_err(|(place, error)| located(place, raise(error)))?;
            for job in &jobs[..len] {
                results.append(self.result(py, &job.decoded, wanted)?)?;
            }
            py.check_signals()?;
        }
        Ok(results)
    }

    fn read(
        &self,
        tokens: &Bound<PyAny>,
        given: Option<Vec<Option<String>>>,
        job: &mut Job,
    ) -> PyResult<()> {
        job.tokens.reset(0, 1.0);
        items::convert(tokens, None, self.rules, &mut job.tokens)?;
        job.given.clear();
        if given.as_ref().is_some_and(|given| given.len() != job.tokens.count()) {
            return Err(PyValueError::new_err(
                "the numbers of tokens and given labels differ\nhelp: give None where one is unknown",
            ));
        }
        for (token, label) in given.into_iter().flatten().enumerate() {
            let place = |label: String| {
                let place = self.view.labels().iter().position(|known| *known == label);
                place.map(|place| place as u16).ok_or_else(|| {
                    PyValueError::new_err(format!(
                        "[{token}]: the model has no label {label:?}\nhelp: give one of classes_, or None"
                    ))
                })
            };
            job.given.push(label.map(place).transpose()?);
        }
        Ok(())
    }

    fn result<'py>(
        &self,
        py: Python<'py>,
        decoded: &Decoded,
        wanted: Wanted,
    ) -> PyResult<Bound<'py, PyList>> {
        let names =
            |ids: &[u16]| PyList::new(py, ids.iter().map(|&id| &self.labels[usize::from(id)]));
        let results = PyList::empty(py);
        if wanted.marginals {
            for probabilities in decoded.marginals.chunks(self.labels.len()) {
                let token = PyDict::new(py);
                self.labels
                    .iter()
                    .zip(probabilities)
                    .try_for_each(|(l, p)| token.set_item(l, p))?;
                results.append(token)?;
            }
        } else if wanted.nbest > 0 {
            decoded.nbest.iter().try_for_each(|(ids, p)| results.append((names(ids)?, p)))?;
        } else {
            return names(&decoded.labels);
        }
        Ok(results)
    }
}
