//! The state of `partial_fit` and `learn_one`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use aitken::binding::{self, Block, Cells, Wanted};
use aitken::{Event, Stop};
use numpy::PyArray1;
use pyo3::exceptions::{PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList};

use crate::data::Data;
use crate::errors::raise;
use crate::fields;
use crate::items::Rules;
use crate::labeller::{Tagger, interned};
use crate::model::{Model, to_python};
use crate::resources::Resources;
use crate::train::Setup;
use crate::watcher::{Watcher, tell};

#[pyclass(frozen, module = "aitken._native")]
pub struct Session {
    session: Mutex<binding::Session>,
    setup: Setup,
    /// Present while rows may come as dicts without the estimator's checks and locks.
    shortcut: Mutex<Option<Arc<Shortcut>>>,
    /// The thread that holds the session while it may run a signal handler or a warning's hook.
    caller: Mutex<Option<ThreadId>>,
}

/// The model's labels, the class of each, and the index of each class. A regressor has none.
struct Shortcut {
    labels: Arc<[String]>,
    classes: Py<PyList>,
    indices: Py<PyDict>,
}

/// A moment that a session can go back to.
#[pyclass(frozen, module = "aitken._native")]
pub struct RestorePoint(binding::RestorePoint);

fn unlearned() -> PyErr {
    PyValueError::new_err("nothing has been learned\nhelp: give at least one example first")
}

/// It keeps the GIL, since giving that up would take longer than learning from one row.
fn learn_row(
    mut session: MutexGuard<binding::Session>,
    row: Block,
    on_event: &Bound<PyAny>,
) -> PyResult<()> {
    let mut warnings = Vec::new();
    let mut observe = |event| warnings.extend(matches!(event, Event::Warning(_)).then_some(event));
    session.learn_one(row, &mut observe).map_err(raise)?;
    drop(session);
    warnings.into_iter().try_for_each(|warning| tell(on_event, warning))
}

impl Session {
    fn lock(&self, py: Python) -> PyResult<MutexGuard<'_, binding::Session>> {
        if self.caller().is_some_and(|caller| caller == thread::current().id()) {
            return Err(PyRuntimeError::new_err(
                "the model is in the middle of a call\nhelp: set a flag, and use the model after the call",
            ));
        }
        let broken = |_| PyRuntimeError::new_err("an earlier call broke off\nhelp: call fit");
        self.session.lock_py_attached(py).map_err(broken)
    }

    fn caller(&self) -> MutexGuard<'_, Option<ThreadId>> {
        self.caller.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Holds the session for work that calls Python, so that a call from there fails and does not hang.
    fn hold<T>(
        &self,
        py: Python,
        work: impl FnOnce(&mut binding::Session) -> PyResult<T>,
    ) -> PyResult<T> {
        let mut session = self.lock(py)?;
        *self.caller() = Some(thread::current().id());
        let result = work(&mut session);
        *self.caller() = None;
        result
    }

    fn shortcut(&self) -> MutexGuard<'_, Option<Arc<Shortcut>>> {
        self.shortcut.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The session, if this shortcut is still open once its lock is held.
    fn lock_for(
        &self,
        py: Python,
        shortcut: &Arc<Shortcut>,
    ) -> PyResult<Option<MutexGuard<'_, binding::Session>>> {
        let session = self.lock(py)?;
        Ok(self
            .shortcut()
            .as_ref()
            .is_some_and(|open| Arc::ptr_eq(open, shortcut))
            .then_some(session))
    }

    fn rules(&self, session: &binding::Session) -> Rules {
        Rules::by_tokens(
            session.describe().map(|(_, reads_words)| reads_words),
            self.setup.template.is_some(),
        )
    }
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (kind, options, template, resume = None, resources = None))]
    fn new(
        py: Python,
        kind: &str,
        options: BTreeMap<String, String>,
        template: Option<String>,
        resume: Option<&Bound<Model>>,
        resources: Option<&Resources>,
    ) -> PyResult<Self> {
        let setup = Setup::new(kind, &options, template.as_deref(), resources)?;
        let bytes = resume.map(|model| model.get().bytes.as_bytes(py));
        let session = py.detach(|| setup.clone().session(bytes, true)).map_err(raise)?;
        let (shortcut, caller) = Default::default();
        Ok(Self { session: session.into(), setup, shortcut, caller })
    }

    fn restore_point(&self, py: Python) -> PyResult<RestorePoint> {
        let session = &mut *self.lock(py)?;
        py.detach(|| session.restore_point()).map(RestorePoint).map_err(raise)
    }

    fn restore(&self, py: Python, point: &RestorePoint) -> PyResult<()> {
        let session = &mut *self.lock(py)?;
        py.detach(|| session.restore(&point.0)).map_err(raise)
    }

    fn learn<'py>(
        &self,
        data: Data<'py>,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut watcher) = (on_event.py(), Watcher::new(on_event));
        let report = self.hold(py, |session| {
            session.begin_call(watcher.stop.clone()).map_err(raise)?;
            let rules = self.rules(session);
            let report = data.push(py, session, rules, &mut watcher).and_then(|()| {
                let ended = py.detach(|| session.end_call(&mut |event| watcher.observe(event)));
                watcher.check(ended)
            });
            session.stop_on(Stop::default());
            report
        });
        to_python(py, &report?)
    }

    fn learn_one(
        &self,
        x: &Bound<PyAny>,
        y: &Bound<PyAny>,
        weight: f64,
        on_event: &Bound<PyAny>,
    ) -> PyResult<()> {
        let row = fields::labelled(fields::row(x)?, fields::label(y)?, weight);
        learn_row(self.lock(x.py())?, row, on_event)
    }

    fn open_shortcut(&self, labels: Vec<String>, classes: Py<PyList>, indices: Py<PyDict>) {
        self.close_shortcut();
        *self.shortcut() = Some(Arc::new(Shortcut { labels: labels.into(), classes, indices }));
    }

    fn close_shortcut(&self) {
        // Dropping it may run Python code, so the lock is released first.
        let closed = self.shortcut().take();
        drop(closed);
    }

    fn try_learn_one(
        &self,
        x: &Bound<PyAny>,
        y: &Bound<PyAny>,
        weight: f64,
        on_event: &Bound<PyAny>,
    ) -> PyResult<bool> {
        let (py, shortcut) = (x.py(), self.shortcut().clone());
        let Some(shortcut) = shortcut else { return Ok(false) };
        let label = if shortcut.labels.is_empty() {
            let is_number = y.is_instance_of::<PyFloat>() || y.is_instance_of::<PyInt>();
            is_number.then(|| fields::label(y)).transpose()?
        } else {
            let index = shortcut.indices.bind(py).get_item(y).ok().flatten();
            let index = index.map(|index| index.extract()).transpose()?;
            index.map(|index| Cells::Words(vec![index], shortcut.labels.clone()))
        };
        let Some(label) = label else { return Ok(false) };
        let row = fields::labelled(fields::row(x)?, label, weight);
        let Some(session) = self.lock_for(py, &shortcut)? else { return Ok(false) };
        learn_row(session, row, on_event).map(|()| true)
    }

    fn try_answer_one<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        probabilities: bool,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, shortcut) = (x.py(), self.shortcut().clone());
        let Some(shortcut) = shortcut else { return Ok(None) };
        let row = Block::Records(fields::row(x)?);
        let Some(mut session) = self.lock_for(py, &shortcut)? else { return Ok(None) };
        let (view, scratch) = session.view().map_err(raise)?.ok_or_else(unlearned)?;
        fields::answer(view, scratch, &row, shortcut.classes.bind(py), probabilities).map(Some)
    }

    #[getter]
    fn labels(&self, py: Python) -> PyResult<Vec<String>> {
        let mut session = self.lock(py)?;
        Ok(session.view().map_err(raise)?.map_or_else(Vec::new, |(view, _)| view.labels().to_vec()))
    }

    fn answers<'py>(
        &self,
        data: Data<'py>,
        wanted: &str,
        threads: usize,
        on_event: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        self.hold(on_event.py(), |session| {
            let (view, _) = session.view().map_err(raise)?.ok_or_else(unlearned)?;
            data.answers(view, wanted, threads, on_event)
        })
    }

    fn answer_one<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        classes: &Bound<'py, PyList>,
        probabilities: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let row = Block::Records(fields::row(x)?);
        let mut session = self.lock(x.py())?;
        let (view, scratch) = session.view().map_err(raise)?.ok_or_else(unlearned)?;
        fields::answer(view, scratch, &row, classes, probabilities)
    }

    #[pyo3(signature = (examples, marginals = false, nbest = 0))]
    fn label<'py>(
        &self,
        examples: &Bound<'py, PyAny>,
        marginals: bool,
        nbest: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut session = self.lock(examples.py())?;
        let (view, scratch) = session.view().map_err(raise)?.ok_or_else(unlearned)?;
        let rules = Rules::by_tokens(Some(view.reads_words()), false);
        let tagger = Tagger { view, rules, labels: &interned(examples.py(), view.labels()) };
        tagger.label_all(
            examples,
            Wanted { marginals, nbest, spans: false },
            scratch,
            &mut Vec::new(),
        )
    }

    fn extract<'py>(&self, texts: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let mut session = self.lock(texts.py())?;
        let (view, scratch) = session.view().map_err(raise)?.ok_or_else(unlearned)?;
        crate::spans::extract(view, texts, scratch)
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let session = &mut *self.lock(py)?;
        Ok(PyBytes::new(py, py.detach(|| session.learner().snapshot()).map_err(raise)?.bytes()))
    }

    fn __getstate__(&self, py: Python) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let session = &mut *self.lock(py)?;
        let (file, state) = py.detach(|| session.learner().save_state()).map_err(raise)?;
        Ok((file.bytes().to_vec(), state))
    }

    fn __setstate__(&self, py: Python, saved: (Bound<PyBytes>, Bound<PyBytes>)) -> PyResult<()> {
        let (session, file, state) = (&mut *self.lock(py)?, saved.0.as_bytes(), saved.1.as_bytes());
        if py
            .detach(|| session.learner().load_state(aitken::Model::from_bytes(file)?, state))
            .is_err()
        {
            *session = self.setup.clone().session(Some(file), true).map_err(raise)?;
            let text = c"this pickle's training state is damaged or of a later release, \
                         so partial_fit goes on from its model alone";
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), text, 1)?;
        }
        Ok(())
    }
}
