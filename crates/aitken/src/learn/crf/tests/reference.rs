//! Small random models, and the definition of a CRF written out with no lattice.

use super::{sentences, train};
use crate::model::crf::decoder::LabelId;
use crate::model::crf::encoder::Names;
use crate::model::crf::model::Crf;
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::StateId;
use crate::model::params::{Feature, RowId};
use crate::model::records::sentence::Sentence;
use crate::testing::Random;

pub struct Case {
    pub crf: Crf,
    pub sentences: Vec<Sentence>,
}

fn corpus(random: &mut Random, labels: &[&str], longest: usize, attributes: bool) -> String {
    let mut text = String::new();
    for _ in 0..40 {
        for _ in 0..=random.below(longest) {
            let (word, label) = (random.pick(&["a", "b", "c"]), random.pick(labels));
            text += &match attributes {
                true => format!("{label}\tw={word}\tv:{}\n", 3.0 * random.signed()),
                false => format!("{word} {label}\n"),
            };
        }
        text.push('\n');
    }
    text
}

/// Models of each shape, with weights up to `size`, and some of their training sentences.
pub fn cases(size: f32) -> Vec<Case> {
    let (plain, varying) = ("U0:%x[0,0]\nU1:%x[-1,0]\nB", "U0:%x[0,0]\nB\nB1:%x[0,0]\nB2:%x[1,0]");
    let spans = ["O", "B-X", "I-X", "I-Y"];
    let many: Vec<String> = (0..19).map(|n| format!("t{n}")).collect();
    let many: Vec<&str> = many.iter().map(String::as_str).collect();
    let shapes: [(&[&str], usize, Option<&str>, &str); 7] = [
        (&spans, 5, Some(plain), ""),
        (&spans, 5, Some(varying), ""),
        (&spans, 5, Some("U0:%x[0,0]"), ""),
        (&spans, 5, Some(varying), "preset=paper"),
        (&["B", "M", "E", "S"], 5, Some(plain), ""),
        (&spans, 5, None, ""),
        (&many, 3, Some(plain), ""),
    ];
    let mut random = Random::new(4);
    let case = |(labels, longest, template, settings): (_, _, Option<_>, _)| {
        let text = corpus(&mut random, labels, longest, template.is_none());
        let mut crf = train(&text, template, settings);
        for row in 0..crf.vocabulary.len() as RowId {
            let slot = crf.params.claim(row);
            crf.params.row_mut(slot).weights[..crf.chain.states]
                .fill_with(|| size * random.signed());
        }
        let mut sentences = sentences(&crf, &text);
        sentences.truncate(8);
        Case { crf, sentences }
    };
    shapes.into_iter().map(case).collect()
}

pub fn encode(crf: &Crf, sentence: &Sentence) -> Sequence {
    let mut sequence = Sequence::default();
    crf.encoder().encode(
        sentence,
        (&crf.chain, &crf.centres),
        &mut Names::Frozen(&crf.vocabulary),
        &mut sequence,
    );
    let labels = (0..sentence.len()).map(|token| sentence.cell(token, crf.layout.label));
    crf.states.clone().encode(labels, &mut sequence.gold).unwrap();
    sequence
}

/// Every sequence of the user's labels that the model has the states for, with those states.
pub fn all_paths(crf: &Crf, tokens: usize) -> Vec<(Vec<LabelId>, Vec<StateId>)> {
    let (count, mut states) = (crf.labels().len(), crf.states.clone());
    let path = |number: usize| {
        let labels: Vec<_> =
            (0..tokens as u32).map(|t| (number / count.pow(t) % count) as LabelId).collect();
        let mut path = Vec::new();
        states
            .encode(labels.iter().map(|&id| crf.labels()[usize::from(id)].as_str()), &mut path)
            .unwrap();
        path.iter().all(|&state| usize::from(state) < crf.chain.states).then_some((labels, path))
    };
    (0..count.pow(tokens as u32)).filter_map(path).collect()
}

pub fn score(sequence: &Sequence, path: &[StateId], weight: impl Fn(RowId, usize) -> f64) -> f64 {
    let dot = |features: &[Feature], state: StateId| -> f64 {
        features.iter().map(|f| f64::from(f.value) * weight(f.row, state.into())).sum()
    };
    let nodes = (0..path.len()).map(|t| dot(sequence.features(t), path[t]));
    nodes.chain((1..path.len()).map(|t| dot(sequence.edges(t, path[t - 1].into()), path[t]))).sum()
}

pub fn log_sum_exp(scores: &[f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    top + scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln()
}
