//! What the folds of a cross-validation learn from. `tests/test_held_out.py` checks their scores.

use aitken::{Event, HoldOutOptions, Input, Kind, Model, Options, Trainer};

use crate::support::{Folder, lines};

#[test]
fn sentences_with_the_same_number_stay_apart_in_a_shuffled_fold() {
    const SENTENCES: usize = 1200;
    // Long words make each fold large enough to be read in shuffled blocks.
    let (folder, word) = (Folder::new(), "w".repeat(2000));
    let sentence = |at: usize| format!("{0},{word},B-X\r\n{0},{word},O\r", 1 + at % 2);
    folder.write("data", "sentence_id,word,tag\r\n".to_owned() + &lines(0..SENTENCES, sentence));
    let mut options = Options::default();
    options.set("passes", "1").unwrap();
    let (trainer, mut parts) = (Trainer::new(Kind::Crf, options), HoldOutOptions::default());
    parts.folds = Some(2);
    let held_out = trainer.hold_out(&[Input::file(folder.path("data"))], parts).unwrap();
    let (file, report) = trainer.train(&held_out.training(), drop).unwrap();
    assert_eq!(report.examples, SENTENCES as u64);
    let mut learned = 0;
    let observe = |event| {
        if let Event::Progress(progress) = event {
            learned = progress.examples.max(learned);
        }
    };
    held_out.cross_validate(Model::from_bytes(file.bytes()).unwrap(), observe).unwrap();
    assert_eq!(learned, SENTENCES as u64 / 2);
}
