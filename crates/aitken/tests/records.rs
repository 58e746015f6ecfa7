//! Typed prediction and learning, against what files and printed predictions give.

use aitken::Value::{Number, Text};
use aitken::{
    Answer, Input, Kind, Learner, Model, Options, PredictOptions, Record, Target, Trainer,
};

fn options(flags: &str) -> Options {
    let mut options = Options::default();
    for (name, value) in flags.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        options.set(name, value).unwrap();
    }
    options
}

/// A number below `bound` that looks random.
fn draw(row: usize, column: usize, bound: usize) -> usize {
    let mixed = ((row * 64 + column + 1) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 33) as usize % bound
}

/// A document of counts, and its class.
fn document(row: usize, classes: usize) -> (Vec<(u32, f64)>, String) {
    let class = draw(row, 0, classes);
    let index = |at: usize| 1 + (at * 4000 + class * 3 % 3000 + draw(row, at + 1, 900)) as u32;
    ((0..8).map(|at| (index(at), (1 + draw(row, at + 9, 3)) as f64)).collect(), class.to_string())
}

fn sentence(row: usize) -> (Vec<String>, Vec<&'static str>) {
    let tag = |at| ["O", "B-X", "O", "B-Y"][draw(row, at, 4)];
    let tags: Vec<_> = (0..2 + draw(row, 20, 6)).map(tag).collect();
    (
        tags.iter()
            .enumerate()
            .map(|(at, tag)| format!("{tag}{}", draw(row, at + 30, 40)))
            .collect(),
        tags,
    )
}

fn train(kind: Kind, flags: &str, text: String) -> Model {
    let (file, _) =
        Trainer::new(kind, options(flags)).train(&[Input::memory("data", text)], drop).unwrap();
    Model::from_bytes(file.bytes()).unwrap()
}

fn printed(model: &Model, text: &str) -> serde_json::Value {
    let (mut options, mut out) = (PredictOptions::default(), Vec::new());
    (options.json, options.probabilities) = (true, !model.labels().is_empty());
    model.predict(&[Input::memory("new", text)], options, &mut out).unwrap();
    serde_json::from_slice(&out).unwrap()
}

fn snapshot(learner: &mut Learner) -> Model {
    Model::from_bytes(learner.snapshot().unwrap().bytes()).unwrap()
}

#[test]
fn a_typed_answer_is_what_predict_prints() {
    let row = |n| {
        format!(
            "{},{},{}\n",
            draw(n, 0, 50),
            ["u", "v", "w"][n % 3],
            ["a", "b", "c"][(n + draw(n, 0, 50) / 40) % 3]
        )
    };
    let table =
        train(Kind::Linear, "", "x,c,label\n".to_owned() + &String::from_iter((0..300).map(row)));
    let cases = [
        (&[("c", Text("v")), ("x", Number(45.0))][..], "45,v\n"),
        (&[("c", Text("w")), ("new", Number(1.0))], ",w\n"),
    ];
    for (fields, line) in cases {
        let Answer::Class { label, probabilities } = table.answer(Record::Fields(fields)).unwrap()
        else {
            panic!()
        };
        let expected = printed(&table, line);
        assert_eq!(label, expected["label"]);
        for (label, probability) in table.labels().iter().zip(probabilities) {
            assert_eq!(probability, expected["probabilities"][label].as_f64().unwrap() as f32);
        }
    }
    let amounts =
        (0..300).map(|n| format!("{} 1:{n} 3:{}\n", n as f64 * 0.37 + 5.0, n % 7)).collect();
    let regressor = train(Kind::Linear, "", amounts);
    let expected = printed(&regressor, "0 1:100 3:2\n")["label"].as_f64().unwrap();
    for record in [Record::Sparse(&[(1, 100.0), (3, 2.0)]), Record::Dense(&[100.0, 0.0, 2.0])] {
        let Answer::Number(value) = regressor.answer(record).unwrap() else { panic!() };
        assert!(
            (value - expected).abs() < 1e-4 && (value - 42.0).abs() < 1.0,
            "{value} {expected}"
        );
    }
    let crf = train(Kind::Crf, "", "Ada B-PER\nwrote O\n\nin O\nLondon B-LOC\n\n".repeat(20));
    assert_eq!(
        crf.answer(Record::Words(&["in", "London"])).unwrap(),
        Answer::Labels(vec!["O", "B-LOC"])
    );
    assert_eq!(crf.answer(Record::Words(&[])).unwrap(), Answer::Labels(vec![]));
}

#[test]
fn a_record_that_does_not_fit_is_refused_with_the_reason() {
    let table = train(Kind::Linear, "", "x,c,label\n1,u,a\n2,v,b\n".into());
    let crf = train(Kind::Crf, "", "Ada B-PER\nwrote O\n".into());
    for (model, record, cause) in [
        (&table, Record::Words(&["a"]), "only a CRF"),
        (&table, Record::Fields(&[("x", Text("many"))]), "is not a number"),
        (&table, Record::Fields(&[("x", Number(f64::INFINITY))]), "not a finite number"),
        (&table, Record::Sparse(&[(2, 1.0), (1, 1.0)]), "do not rise"),
        (&table, Record::Dense(&[1.0]), "1 column"),
        (&table, Record::Image { shape: &[2, 2], pixels: &[0.0] }, "do not fill"),
        (&crf, Record::Dense(&[1.0]), "a CRF reads sequences"),
        (&crf, Record::Attributes(&[&[("a", 1.0)]]), "the model reads words"),
        (&crf, Record::Columns(&[&["a", "b"]]), "2 columns"),
    ] {
        let error = model.answer(record).unwrap_err().to_string();
        assert!(error.contains(cause), "{record:?}: {error}");
    }
}

#[test]
fn a_learner_answers_exactly_as_its_snapshot_and_is_not_changed_by_that() {
    let all_flags = [
        "",
        "l1=0.5",
        "l2=3",
        "optimizer=adagrad",
        "preset=paper",
        "shuffle=auto",
        "max-memory=20M",
    ];
    for (flags, classes) in all_flags.into_iter().flat_map(|flags| [(flags, 2), (flags, 5)]) {
        let [mut asked, mut unasked] =
            [(); 2].map(|()| Learner::new(Kind::Linear, options(flags)).unwrap());
        assert_eq!(asked.answer(Record::Sparse(&[])).unwrap(), None);
        for row in 0..700 {
            let (features, class) = document(row, classes);
            if row % 97 == 9 {
                let model = snapshot(&mut asked);
                let expected = model.answer(Record::Sparse(&features)).unwrap();
                assert_eq!(
                    asked.answer(Record::Sparse(&features)).unwrap(),
                    Some(expected),
                    "{flags} {row}"
                );
            }
            asked.learn(Record::Sparse(&features), Target::Class(&class)).unwrap();
            unasked.learn(Record::Sparse(&features), Target::Class(&class)).unwrap();
        }
        assert!(
            asked.snapshot().unwrap().bytes() == unasked.snapshot().unwrap().bytes(),
            "{flags}"
        );
    }
}

#[test]
fn a_crf_learns_from_records_as_from_a_file_and_goes_on_from_its_state() {
    let (mut learner, mut text) = (Learner::new(Kind::Crf, options("")).unwrap(), String::new());
    for row in 0..400 {
        let (words, tags) = sentence(row);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        if row % 50 == 3 {
            let model = snapshot(&mut learner);
            assert_eq!(
                learner.answer(Record::Words(&words)).unwrap(),
                model.answer(Record::Words(&words)).ok()
            );
        } else if row == 300 {
            let (file, state) = learner.save_state().unwrap();
            learner = Learner::new(Kind::Crf, options("")).unwrap();
            learner.load_state(Model::from_bytes(file.bytes()).unwrap(), &state).unwrap();
        }
        learner.learn(Record::Words(&words), Target::Labels(&tags)).unwrap();
        text.extend(
            words
                .iter()
                .zip(tags)
                .map(|(word, tag)| format!("{word} {tag}\n"))
                .chain(["\n".into()]),
        );
    }
    let new = "B-X3\nO7\nB-Y39\nunknown\n";
    assert_eq!(
        printed(&snapshot(&mut learner), new),
        printed(&train(Kind::Crf, "shuffle=off", text), new)
    );
}

#[test]
fn a_refused_record_leaves_the_learner_as_it_was() {
    let [mut clean, mut troubled] =
        [(); 2].map(|()| Learner::new(Kind::Linear, options("")).unwrap());
    for row in 0..300 {
        let x = draw(row, 0, 100) as f64;
        for learner in [&mut clean, &mut troubled] {
            learner.learn(Record::Fields(&[("x", Number(x))]), Target::Number(2.0 * x)).unwrap();
        }
        if row % 40 == 0 {
            assert!(
                troubled
                    .learn(Record::Fields(&[("x", Number(1e99))]), Target::Number(1.0))
                    .is_err()
            );
            assert!(
                troubled
                    .learn(Record::Fields(&[("x", Number(1.0))]), Target::Class("word"))
                    .is_err()
            );
            assert!(troubled.learn(Record::Words(&["a"]), Target::Labels(&["O"])).is_err());
        }
    }
    assert!(clean.snapshot().unwrap().bytes() == troubled.snapshot().unwrap().bytes());
}

#[test]
fn a_net_learns_from_images_and_answers_them() {
    let image = |class: usize| Vec::from_iter((0..64).map(|pixel| f64::from(pixel / 32 == class)));
    let mut learner = Learner::new(Kind::Cnn, options("net=small batch-size=2")).unwrap();
    for row in 0..41 {
        let record = Record::Image { shape: &[8, 8], pixels: &image(row % 2) };
        learner.learn(record, Target::Class(["top", "bottom"][row % 2])).unwrap();
    }
    for (class, name) in ["top", "bottom"].into_iter().enumerate() {
        let answer =
            learner.answer(Record::Image { shape: &[8, 8], pixels: &image(class) }).unwrap();
        assert!(matches!(answer, Some(Answer::Class { label, .. }) if label == name), "{answer:?}");
    }
}

/// A loaded model of so many classes keeps its weights packed, and a learner has them in a table.
#[test]
fn packed_weights_give_the_answers_of_a_table() {
    let mut learner = Learner::new(Kind::Linear, options("loss=hinge")).unwrap();
    for (features, class) in (0..3000).map(|row| document(row, 600)) {
        learner.learn(Record::Sparse(&features), Target::Class(&class)).unwrap();
    }
    let file = learner.snapshot().unwrap();
    assert!(
        4 * file.weights() > 4 * file.bytes().len() as u64 + (17 << 20),
        "it is too small to stay packed"
    );
    let model = Model::from_bytes(file.bytes()).unwrap();
    let mut predictor = model.predictor();
    for (features, _) in (2990..3010).map(|row| document(row, 600)) {
        let record = Record::Sparse(&features);
        assert_eq!(learner.answer(record).unwrap(), predictor.answer(record).ok());
    }
}
