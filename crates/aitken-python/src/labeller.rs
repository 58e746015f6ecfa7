//! Labels Python's sequences with a CRF.

use std::sync::Mutex;

use aitken::binding::{self, Crf, Decoded, Tokens, Wanted};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};

use crate::errors::{about, raise};
use crate::items::{self, Rules};
use crate::model::Model;
use crate::sequences::BLOCK_SENTENCES;

/// A sentence, its known labels, and what came of it.
#[derive(Default)]
struct Job {
    tokens: Tokens,
    given: Vec<Option<u16>>,
    decoded: Decoded,
}

#[pyclass(frozen, module = "aitken._native")]
pub struct Labeller {
    model: Py<Model>,
    rules: Rules,
    labels: Vec<Py<PyString>>,
    /// Memory for as many calls as have run at once.
    spare: Mutex<Vec<(binding::Labeller, Vec<Job>)>>,
}

#[pymethods]
impl Labeller {
    #[new]
    #[pyo3(signature = (model, crfsuite = false))]
    fn new(py: Python, model: Py<Model>, crfsuite: bool) -> PyResult<Self> {
        let labels = model.get().crf()?.labels().iter();
        let labels = labels.map(|label| PyString::intern(py, label).unbind()).collect();
        let rules = if crfsuite { Rules::Crfsuite } else { model.get().rules() };
        Ok(Self { model, rules, labels, spare: Mutex::default() })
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
        let (py, crf, wanted) =
            (examples.py(), self.model.get().crf()?, Wanted { marginals, nbest });
        let (mut labeller, mut jobs) = self.memory(crf);
        let (results, mut examples) = (PyList::empty(py), examples.try_iter()?);
        let mut len = jobs.len();
        while len == jobs.len() {
            len = 0;
            for (job, example) in jobs.iter_mut().zip(&mut examples) {
                let (tokens, given) = example?.extract()?;
                let place = results.len() + len;
                let read = self.read(&tokens, given, job);
                read.map_err(|error| about(py, format_args!("X[{place}]"), error))?;
                len += 1;
            }
            py.detach(|| {
                for Job { tokens, given, decoded } in &mut jobs[..len] {
                    labeller.label(crf, tokens, given, wanted, decoded);
                }
            });
            for job in &jobs[..len] {
                results.append(self.result(py, &job.decoded, wanted)?)?;
            }
            py.check_signals()?;
        }
        drop(self.spare.lock().map(|mut spare| spare.push((labeller, jobs))));
        Ok(results)
    }

    fn log_probability(&self, tokens: &Bound<PyAny>, labels: Vec<Option<String>>) -> PyResult<f64> {
        let (crf, wanted) = (self.model.get().crf()?, Wanted { marginals: true, nbest: 0 });
        let (mut labeller, mut jobs) = self.memory(crf);
        self.read(tokens, Some(labels), &mut jobs[0])?;
        let Job { tokens: sentence, given, decoded } = &mut jobs[0];
        let [path, all] = tokens.py().detach(|| {
            [&given[..], &[]].map(|given| {
                labeller.label(crf, sentence, given, wanted, decoded);
                decoded.log_z
            })
        });
        drop(self.spare.lock().map(|mut spare| spare.push((labeller, jobs))));
        Ok((path - all).min(0.0))
    }
}

impl Labeller {
    fn memory(&self, crf: &Crf) -> (binding::Labeller, Vec<Job>) {
        self.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_else(|| {
            (binding::Labeller::new(crf), (0..BLOCK_SENTENCES).map(|_| Job::default()).collect())
        })
    }

    fn read(
        &self,
        tokens: &Bound<PyAny>,
        given: Option<Vec<Option<String>>>,
        job: &mut Job,
    ) -> PyResult<()> {
        let crf = self.model.get().crf()?;
        job.tokens.reset(0, 1.0);
        items::convert(tokens, None, self.rules, &mut job.tokens)?;
        binding::Labeller::prepare(crf, &mut job.tokens).map_err(raise)?;
        job.given.clear();
        if given.as_ref().is_some_and(|given| given.len() != job.tokens.count()) {
            return Err(PyValueError::new_err(
                "the numbers of tokens and given labels differ\nhelp: give None where one is unknown",
            ));
        }
        for (token, label) in given.into_iter().flatten().enumerate() {
            let place = |label: String| {
                let place = crf.labels().iter().position(|known| *known == label);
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
