//! Learns from records one at a time, and then answers new ones from two threads.

use aitken::Value::{Number, Text};
use aitken::{Answer, Kind, Learner, Model, Options, Record, Target};

fn main() -> aitken::Result<()> {
    let mut learner = Learner::new(Kind::Linear, Options::default())?;
    let fruit = [(8.0, "red", "apple"), (2.0, "red", "cherry"), (7.0, "green", "apple")];
    for &(size, colour, name) in fruit.iter().cycle().take(60) {
        let fields = [("size", Number(size)), ("colour", Text(colour))];
        learner.learn(Record::Fields(&fields), Target::Class(name))?;
    }
    let small = Record::Fields(&[("size", Number(1.5)), ("colour", Text("red"))]);
    assert!(matches!(learner.answer(small)?, Some(Answer::Class { label: "cherry", .. })));

    let model = Model::from_bytes(learner.snapshot()?.bytes())?;
    let large = Record::Fields(&[("size", Number(9.0)), ("colour", Text("green"))]);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| model.answer(large));
        assert!(matches!(model.answer(small)?, Answer::Class { label: "cherry", .. }));
        let answer = other.join().expect("the thread does not panic")?;
        assert!(matches!(answer, Answer::Class { label: "apple", .. }));
        Ok(())
    })
}
