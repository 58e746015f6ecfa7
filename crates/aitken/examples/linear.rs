//! Trains a linear classifier on a table, and labels new rows.

use aitken::{Input, Kind, Model, Options, Trainer};

fn main() -> aitken::Result<()> {
    let table =
        "size,colour,fruit\n".to_owned() + &"8,red,apple\n2,red,cherry\n7,green,apple\n".repeat(20);
    let (file, report) = Trainer::new(Kind::Linear, Options::default())
        .train(&[Input::memory("fruit", table)], |_| {})?;
    assert_eq!(report.examples, 60);

    let model = Model::from_bytes(file.bytes())?;
    let mut labels = Vec::new();
    model.predict(
        &[Input::memory("new", "1.5,red\n9,green\n")],
        Default::default(),
        &mut labels,
    )?;
    assert_eq!(labels, b"cherry\napple\n");
    Ok(())
}
