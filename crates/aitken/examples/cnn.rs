//! Trains a convolutional net on an array of images, and labels new ones.

use aitken::{Input, Kind, Model, Options, Trainer};

fn main() -> aitken::Result<()> {
    // An IDX array of 2×2 images, each with its top or its left side lit.
    let header = |count: u8| [0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 2, 0, 0, 0, 2];
    let (top, left) = ([255, 255, 0, 0], [255, 0, 255, 0]);
    let images = [&header(200)[..], &[top, left].concat().repeat(100)].concat();
    let labels = Input::memory("labels", "top\nleft\n".repeat(100));
    let data = [Input::memory("images", images).with_labels(labels)];
    let (file, report) = Trainer::new(Kind::Cnn, Options::default()).train(&data, |_| {})?;
    assert_eq!(report.examples, 200);

    let net = Model::from_bytes(file.bytes())?;
    let new = Input::memory("new", [&header(2)[..], &left, &top].concat());
    let mut labelled = Vec::new();
    net.predict(&[new], Default::default(), &mut labelled)?;
    assert_eq!(labelled, b"left\ntop\n");
    Ok(())
}
