//! Explains the predictions of a linear model, for the command, for Python and for the typed API.

use super::any::{Model, ModelRef};
use super::decision::named_class;
use super::error::{Error, Result};
use super::explanation::Explanation;
use super::linear::model::Linear;
use super::linear::shares::AverageRow;
use super::linear::sparsemax::SparseWeights;
use super::predictor::Record;
use super::records::block::Block;
use super::records::examples::Examples;
use super::view::{Scratch, View};

/// Says which columns or words decided a row. It takes time in proportion to the model to make one,
/// and any number of threads can share it.
pub struct Explainer<'a> {
    pub(crate) view: View<'a>,
    knows_averages: bool,
    method: Method<'a>,
}

enum Method<'a> {
    Average(AverageRow<'a>),
    Sparse(&'a Linear, &'a SparseWeights),
}

impl Model {
    /// The explainer of a linear model. Other kinds have none.
    pub fn explainer(&self) -> Result<Explainer<'_>> {
        Explainer::new(self.view())
    }
}

impl<'a> Explainer<'a> {
    /// The view must be that of a loaded model.
    pub(crate) fn new(view: View<'a>) -> Result<Self> {
        let ModelRef::Linear(linear) = view.model else {
            return Err(
                Error::usage("--explain applies only to a linear model").remedy("leave it out")
            );
        };
        let method = match &linear.sparse_weights {
            Some(weights) => Method::Sparse(linear, weights),
            None => Method::Average(AverageRow::of(linear)),
        };
        Ok(Self { view, method, knows_averages: linear.knows_averages() })
    }

    /// A warning if the model knows no average row, as one from LIBLINEAR does not.
    pub fn warning(&self) -> Option<&'static str> {
        (!self.knows_averages).then_some(
            "the model has no statistics of its training rows, so an explanation compares each \
             row with one of zeros, and not with an average one",
        )
    }

    /// Explains the score of a class for one record. Without a `class`, that is the predicted one.
    pub fn explain(&self, record: Record, class: Option<&str>) -> Result<Explanation> {
        let (class, mut all) = (self.find_class(class)?, Vec::new());
        self.explain_block(&record.to_block()?, class, &mut Scratch::default(), &mut all)?;
        Ok(all.swap_remove(0))
    }

    pub(crate) fn find_class(&self, name: Option<&str>) -> Result<Option<usize>> {
        let no_classes = || Error::usage("a regressor has no classes").remedy("name none");
        name.map(|name| named_class(self.view.model.classes().ok_or_else(no_classes)?, name))
            .transpose()
    }

    /// Explains a class's score for one good example, if that is a row. A regressor's class is 0.
    pub(crate) fn explain_row(
        &self,
        examples: Examples,
        index: usize,
        class: usize,
    ) -> Option<Explanation> {
        let Examples::Rows(rows) = examples else { return None };
        Some(match &self.method {
            Method::Average(average) => average.explain(rows, index, class),
            Method::Sparse(linear, weights) => linear.explain_sparse(weights, (rows, index), class),
        })
    }

    /// Appends an explanation for each row in memory to `out`.
    pub(crate) fn explain_block(
        &self,
        block: &Block,
        class: Option<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<Explanation>,
    ) -> Result<()> {
        let Scratch { converter, scorer, probabilities, .. } = scratch;
        let examples = converter.convert(self.view.model, block, false)?;
        let mut keep = |index, scores: &mut [f32]| {
            let class = class.unwrap_or_else(|| self.view.decide(scores, probabilities));
            out.extend(self.explain_row(examples, index, class));
        };
        self.view.score(examples, scorer, &mut keep).map_err(|(at, error)| block.locate(error, at))
    }
}
