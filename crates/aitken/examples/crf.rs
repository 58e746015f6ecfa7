//! Trains a CRF on words and their tags, and tags a new sentence.

use aitken::{Input, Kind, Model, Options, Trainer};

fn main() -> aitken::Result<()> {
    let text = "Ada B-PER\nLovelace I-PER\nwrote O\n\nin O\nLondon B-LOC\n\n".repeat(20);
    let data = [Input::memory("names", text)];
    let (file, report) = Trainer::new(Kind::Crf, Options::default()).train(&data, |_| {})?;
    assert_eq!(report.examples, 40);

    let crf = Model::from_bytes(file.bytes())?;
    let mut tagged = Vec::new();
    crf.predict(&[Input::memory("new", "in\nLondon\n")], Default::default(), &mut tagged)?;
    assert_eq!(tagged, b"in\tO\nLondon\tB-LOC\n");
    Ok(())
}
