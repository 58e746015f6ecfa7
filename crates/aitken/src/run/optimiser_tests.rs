//! Every optimiser on every model that it supports.
//!
//! Each data set has a few distinct inputs with noisy labels, and each model can fit their
//! frequencies exactly. So the least loss is known: it is the conditional entropy of the labels.

use std::collections::HashMap;

use super::trainer::Trainer;
use crate::io::input::Input;
use crate::io::print::PredictOptions;
use crate::learn::report::{Event, Report};
use crate::model::any::Model;
use crate::model::error::{ErrorKind, Result};
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::Stop;
use crate::testing::{Random, assert_close, options};

const EXAMPLES: usize = 6000;
const INPUTS: usize = 3;
const LABELS: usize = 4;

/// Each example's input and label.
fn cases() -> Vec<(usize, usize)> {
    let mut random = Random::new(9);
    let case = |_| {
        let input = random.below(INPUTS);
        (input, (input + random.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3])) % LABELS)
    };
    (0..EXAMPLES).map(case).collect()
}

/// For a CRF, a label is the two tags of a sentence, which its edges alone can fit.
fn data(kind: Kind, cases: &[(usize, usize)]) -> Input {
    let text = |line: fn(usize, usize) -> String| -> String {
        cases.iter().map(|&(input, label)| line(input, label)).collect()
    };
    match kind {
        Kind::Crf => {
            Input::memory("data", text(|x, y| format!("w{x} {}\nv{x} {}\n\n", y / 2, y % 2)))
        }
        Kind::Linear => Input::memory("data", text(|x, y| format!("{y} {}:1\n", x + 1))),
        Kind::Cnn => {
            let mut bytes = [0x803, cases.len() as u32, 6, 6].map(u32::to_be_bytes).concat();
            let lit = |input, pixel: u8| 200 * u8::from(usize::from(pixel / 12) == input);
            bytes
                .extend(cases.iter().flat_map(|case| (0..36).map(move |pixel| lit(case.0, pixel))));
            let labels = Input::memory("labels", text(|_, y| format!("{y}\n")));
            Input::memory("data", bytes).with_labels(labels)
        }
    }
}

fn train(
    kind: Kind,
    flags: &str,
    stop: Stop,
    observe: impl FnMut(Event),
) -> Result<(ModelFile, Report)> {
    let (mut options, data) = (options(flags), [data(kind, &cases())]);
    options.stop_on(stop);
    match kind {
        Kind::Crf => {
            options.set("margin", "0")?;
            let template = crate::Template::parse("template", "U0:%x[0,0]\nB1:%x[0,0]")?;
            Trainer::new(kind, options).template(template).train(&data, observe)
        }
        Kind::Linear => {
            options.set("loss", "logistic")?;
            Trainer::new(kind, options).train(&data, observe)
        }
        Kind::Cnn => {
            options.set("net", "conv 4 3x3, tanh, dense 8, tanh")?.set("smoothing", "0")?;
            Trainer::new(kind, options).train(&data, observe)
        }
    }
}

/// The mean loss of the saved model on the data.
fn loss(kind: Kind, file: &ModelFile) -> f64 {
    let (model, cases) = (Model::from_bytes(file.bytes()).unwrap(), cases());
    if kind != Kind::Crf {
        return model.evaluate(&[data(kind, &cases)], 1).unwrap().log_loss.unwrap();
    }
    let (options, mut out) =
        (PredictOptions { nbest: LABELS, json: true, ..Default::default() }, Vec::new());
    let inputs: Vec<_> = (0..INPUTS).map(|input| (input, 0)).collect();
    model.predict(&[data(kind, &inputs)], options, &mut out).unwrap();
    let answers = serde_json::Deserializer::from_slice(&out).into_iter::<serde_json::Value>();
    let answers: Vec<_> = answers.map(|answer| answer.unwrap()).collect();
    let of = |&(input, label): &(usize, usize)| {
        let tags = serde_json::json!([(label / 2).to_string(), (label % 2).to_string()]);
        let paths = answers[input]["nbest"].as_array().unwrap();
        -paths.iter().find(|path| path["labels"] == tags).unwrap()["probability"]
            .as_f64()
            .unwrap()
            .ln()
    };
    cases.iter().map(of).sum::<f64>() / EXAMPLES as f64
}

fn entropy() -> f64 {
    let (mut pairs, mut inputs) = (HashMap::new(), [0.0; INPUTS]);
    for case in cases() {
        *pairs.entry(case).or_insert(0.0) += 1.0;
        inputs[case.0] += 1.0;
    }
    let part =
        |(&(input, _), &count): (&(usize, usize), &f64)| -count * (count / inputs[input]).ln();
    pairs.iter().map(part).sum::<f64>() / EXAMPLES as f64
}

const ALL: &[Kind] = &Kind::ALL;

/// An optimiser, the models that it supports, and how near to the least loss it must come. At the
/// start the loss is 0.4 above that.
const TABLE: [(&str, &[Kind], f64); 11] = [
    ("psa", ALL, 0.01),
    ("psa passes=auto", ALL, 0.01),
    ("psa gamma=mean passes=2", ALL, 0.02),
    ("sgd eta0=0.03 passes=8", ALL, 0.03),
    ("adagrad", ALL, 0.01),
    ("smd", &[Kind::Crf, Kind::Linear], 0.01),
    ("2sgd", &[Kind::Linear], 0.002),
    ("tonga", &[Kind::Cnn], 0.01),
    ("muon passes=4 augment=off", &[Kind::Cnn], 0.01),
    ("gd l2=0 iterations=60", ALL, 0.002),
    ("lbfgs l2=0", ALL, 1e-4),
];

#[test]
fn every_optimiser_lowers_the_loss_to_near_the_optimum() {
    let mut misses = Vec::new();
    for (flags, kinds, slack) in TABLE {
        for &kind in kinds {
            let (flags, mut curve) = (format!("optimizer={flags}"), Vec::new());
            let (file, report) =
                train(kind, &format!("{flags} threads=1"), Stop::default(), |event| match event {
                    Event::Snapshot(snapshot) => curve.push(snapshot.loss),
                    Event::Iteration(iteration) => curve.push(iteration.objective),
                    _ => {}
                })
                .unwrap();
            assert_eq!(report.examples, EXAMPLES as u64, "{kind} {flags}");
            assert!(curve[curve.len() - 2] < curve[0], "{kind} {flags}: {curve:?}");
            let excess = loss(kind, &file) - entropy();
            misses
                .extend((!(-1e-5..slack).contains(&excess)).then(|| (kind, flags.clone(), excess)));
            if let Some(objective) = report.objective {
                assert_close(objective / EXAMPLES as f64, entropy() + excess, 1e-3);
            }
        }
    }
    assert_eq!(misses, []);
}

#[test]
fn no_optimiser_depends_on_the_threads_or_the_cache() {
    for (flags, kinds, _) in TABLE {
        // Any difference shows in the first iterations or passes.
        let flags = match flags.split(' ').next().unwrap() {
            name @ ("gd" | "lbfgs") => format!("{name} iterations=3"),
            _ => flags.replace("passes=8", "passes=2").replace("passes=4", "passes=2"),
        };
        for &kind in kinds {
            let [one, five] = ["threads=1", "threads=5 cache=0"].map(|how| {
                train(kind, &format!("optimizer={flags} {how}"), Stop::default(), drop).unwrap().0
            });
            assert!(one.bytes() == five.bytes(), "{kind} {flags}");
        }
    }
}

#[test]
fn every_other_pairing_is_refused_with_the_reason() {
    for (flags, kinds, _) in TABLE {
        for kind in Kind::ALL.into_iter().filter(|kind| !kinds.contains(kind)) {
            let name = flags.split(' ').next().unwrap();
            let error =
                train(kind, &format!("optimizer={name}"), Stop::default(), drop).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::Usage);
            assert!(error.to_string().contains(&format!("cannot train a {kind} model: it ")));
        }
    }
}

#[test]
fn a_request_to_stop_ends_any_run() {
    for flags in ["passes=1", "passes=1000000", "optimizer=gd tolerance=0"] {
        for kind in Kind::ALL {
            let stop = Stop::default();
            let ended = train(kind, flags, stop.clone(), |event| {
                if matches!(event, Event::Snapshot(_) | Event::Iteration(_)) {
                    stop.request();
                }
            });
            assert_eq!(ended.err().unwrap().kind(), ErrorKind::Interrupted);
        }
    }
}
