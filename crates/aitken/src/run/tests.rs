//! Shares of files, and models that have had billions of examples.

use std::collections::HashMap;

use super::trainer::Trainer;
use crate::io::input::Input;
use crate::model::any::Model;
use crate::model::kind::Kind;
use crate::testing::{Random, options};

/// Each example has a label of its own or a word of its own, so the model tells which were read.
#[test]
fn the_shares_of_a_file_hold_each_example_once() {
    let count = 3000;
    let text = |line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let array =
        [&[0, 0, 8, 2], &(count as u32).to_be_bytes(), &[0, 0, 0, 64][..], &vec![7; 64 * count]];
    let cases = [
        (Kind::Crf, Input::memory("data", text(|n| format!("word{n} A\nand B\n\n")))),
        (
            Kind::Linear,
            Input::memory(
                "data",
                "x,note,y\n".to_owned() + &text(|n| format!("{n},\"a\nb\",c{n}\n")),
            ),
        ),
        (
            Kind::Linear,
            Input::memory("data", array.concat())
                .with_labels(Input::memory("y", text(|n| format!("c{n}\n")))),
        ),
    ];
    for (kind, input) in cases {
        let (mut examples, mut seen) = (0, HashMap::new());
        for share in [0.0, 0.01, 0.3, 0.35, 0.77, 1.0].windows(2) {
            let part = [input.clone().share([share[0], share[1]])];
            let (file, report) =
                Trainer::new(kind, options("optimizer=psa passes=1")).train(&part, drop).unwrap();
            assert!((report.examples as f64 / count as f64 - (share[1] - share[0])).abs() < 0.1);
            examples += report.examples;
            for label in Model::from_bytes(file.bytes()).unwrap().labels() {
                *seen.entry(label.clone()).or_insert(0) += 1;
            }
        }
        assert_eq!(examples, count as u64, "{kind}");
        assert!(
            kind == Kind::Crf || (seen.len() == count && seen.values().all(|&times| times == 1))
        );
    }
}

#[test]
fn a_model_of_a_trillion_examples_goes_on_learning() {
    let (mut random, old) = (Random::new(5), 1 << 28);
    let mut rows = |sign: f32, count| {
        let mut row = |_| [random.signed()].map(|x| format!("{} 1:{x}\n", x * sign > 0.0)).concat();
        [Input::memory("data", (0..count).map(&mut row).collect::<String>())]
    };
    for (flags, least) in [("drift=on", 0.98), ("average=off", 0.9)] {
        let (file, _) =
            Trainer::new(Kind::Linear, options(flags)).train(&rows(1.0, 5000), drop).unwrap();
        let mut model = Model::from_bytes(file.bytes()).unwrap();
        let crate::model::any::AnyModel::Linear(linear) = &mut model.0 else { unreachable!() };
        linear.age(old);
        let data = [rows(1.0, 5000), rows(-1.0, 100_000)].concat();
        let trainer = Trainer::new(Kind::Linear, options("shuffle=off")).resume(model);
        let model = Model::from_bytes(trainer.train(&data, drop).unwrap().0.bytes()).unwrap();
        assert_eq!(model.examples(), old * 5000 + 105_000);
        let accuracy = model.evaluate(&rows(-1.0, 1000), 1).unwrap().accuracy.unwrap();
        assert!(accuracy > least, "{flags}: {accuracy}");
    }
}
