//! Flipped and shifted images, and the passes over few.

use super::drawing::{SIDE, draw, folder, idx};
use crate::support::{Folder, number};

const TRAIN: &str = "train cnn x --labels y -o m --net small --test tx --test-labels ty";

/// Slashes, of which every other one is mirrored and has another class.
fn slashes() -> Folder {
    let folder = Folder::new();
    for (prefix, numbers) in [("", 0..300), ("t", 300..400)] {
        let image = |number: usize| {
            let mut pixels = draw(3 * number + 2);
            pixels.chunks_mut(SIDE).filter(|_| number % 2 == 1).for_each(<[u8]>::reverse);
            pixels
        };
        folder.write(&format!("{prefix}x"), idx(&Vec::from_iter(numbers.clone().flat_map(image))));
        folder.write(&format!("{prefix}y"), "falling\nrising\n".repeat(numbers.len() / 2));
    }
    folder
}

#[test]
fn images_are_not_flipped_where_that_changes_their_class() {
    let folder = slashes();
    let test = folder.json(TRAIN)["test"].clone();
    assert!(number(&test["accuracy"]) == 1.0 && number(&test["log_loss"]) < 0.05, "{test}");
    let flipped = folder.json(&format!("{TRAIN} --augment flip --passes 4"));
    assert!(number(&flipped["test"]["log_loss"]) > 0.5, "{flipped}");
}

#[test]
fn one_pass_changes_its_images_only_on_request() {
    let folder = folder();
    let answers = ["auto", "off", "shift", "flip", "flip,shift"].map(|augment| {
        folder.ok(&format!("{TRAIN} --passes 1 --augment {augment}"));
        folder.ok("predict m tx --probabilities")
    });
    assert_eq!(answers[0], answers[1]);
    assert!((1..5).all(|at| !answers[at + 1..].contains(&answers[at])));
    folder.fails(&format!("{TRAIN} --augment turn"), 2, "--augment");
}
