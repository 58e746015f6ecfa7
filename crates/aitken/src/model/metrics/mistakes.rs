//! The worst mistakes of a model, of which only a fixed number are ever held.

use serde::Serialize;
use serde_json::Value;

use crate::model::error::Error;

/// Only this many of the worst mistakes get a picture.
const MAX_PICTURES: usize = 100;

/// A wrong prediction, with its place in the data. Places are counted from 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mistake {
    /// The name of the input, or the path of a picture.
    pub file: String,
    /// In text, the line of the token, or the one on which the row starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// In Parquet or an array, the row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<u64>,
    /// For a CRF, the number of the sentence in its file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sentence: Option<u64>,
    /// For a CRF, the number of the token in its sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<u64>,
    /// For a CRF of words, the word in square brackets, among its neighbours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The true label: a string, a list for a set of labels, or in regression a number.
    pub label: Value,
    /// The model's answer, in the same form.
    pub predicted: Value,
    /// The probability that the model gave to its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f32>,
    /// The probability that the model gave to the true label. The lowest is the worst. Of a set, it is
    /// the lowest that any label was given of being present or absent, as it truly is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_probability: Option<f32>,
    /// In regression, the prediction less the label. The largest in size is the worst.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// For a net's first hundred mistakes in files, the image that it saw, as a PNG file.
    #[serde(skip)]
    pub picture: Option<Vec<u8>>,
}

impl Mistake {
    fn severity(&self) -> f64 {
        self.error.map_or(-f64::from(self.label_probability.unwrap_or(0.0)), f64::abs)
    }

    /// Takes the place that a reader has added to an error.
    pub(crate) fn take_place(&mut self, located: &Error) {
        let (file, line, row) = located.place();
        (self.file, self.line) = (file.unwrap_or_default().to_owned(), line);
        *(if self.token.is_some() { &mut self.sentence } else { &mut self.row }) = row;
    }

    /// The worst of some mistakes, in order. Among equals, the earlier comes first.
    pub(super) fn worst(mistakes: impl Iterator<Item = Self>, most: usize) -> Vec<Self> {
        let mut all: Vec<_> = mistakes.collect();
        all.sort_by(|a, b| b.severity().total_cmp(&a.severity()));
        all.truncate(most);
        all
    }
}

#[derive(Default)]
pub(crate) struct WorstMistakes {
    most: usize,
    /// Each with the index of its example in the current batch, until it has been given its place.
    list: Vec<(Mistake, Option<usize>)>,
    /// Once the list is full, the severity of its last mistake.
    floor: Option<f64>,
}

impl WorstMistakes {
    pub fn new(most: usize) -> Self {
        Self { most, ..Self::default() }
    }

    pub fn is_wanted(&self) -> bool {
        self.most > 0
    }

    /// Considers a mistake. `describe` adds its texts, and is called only if it may be kept.
    pub fn offer(
        &mut self,
        index: usize,
        mut mistake: Mistake,
        describe: impl FnOnce(&mut Mistake),
    ) {
        if self.is_wanted() && self.floor.is_none_or(|floor| mistake.severity() > floor) {
            describe(&mut mistake);
            self.list.push((mistake, Some(index)));
        }
    }

    /// Ends a batch. Finding a line is slow, so `locate` is called only for the mistakes that stay.
    pub fn settle(&mut self, locate: impl Fn(Error, usize) -> Error) {
        self.settle_with_pictures(locate, |_| None);
    }

    /// Like [`Self::settle`], and `draw` gives the picture of an example, if it has one.
    pub fn settle_with_pictures(
        &mut self,
        locate: impl Fn(Error, usize) -> Error,
        draw: impl Fn(usize) -> Option<Vec<u8>>,
    ) {
        if self.list.last().is_none_or(|(_, index)| index.is_none()) {
            return;
        }
        self.list.sort_by(|a, b| b.0.severity().total_cmp(&a.0.severity()));
        self.list.truncate(self.most);
        self.floor = self.list.get(self.most - 1).map(|(last, _)| last.severity());
        for (rank, (mistake, index)) in self.list.iter_mut().enumerate() {
            if let Some(index) = index.take() {
                mistake.take_place(&locate(Error::data(""), index));
                mistake.picture = (rank < MAX_PICTURES).then(|| draw(index)).flatten();
            }
        }
    }

    pub fn finish(self) -> Option<Vec<Mistake>> {
        self.is_wanted().then(|| self.list.into_iter().map(|(mistake, _)| mistake).collect())
    }
}
