//! The labels of images: names of folders, and arrays.

use image::{DynamicImage, ImageBuffer, LumaA};

use super::drawing::{LABELS, draw, floats, folder, npy, picture, save};
use crate::support::Folder;

const TRAIN: &str = "train cnn -o m --net dense:4 --passes 1";

#[test]
fn the_parts_of_a_data_set_are_not_taken_for_classes() {
    let folder = Folder::new();
    for (at, part) in ["set/train", "set/seg_test", "alone/Training"].iter().enumerate() {
        for number in 3 * at..3 * at + 3 {
            save(&folder, &format!("{part}/{}/{number}.png", LABELS[number % 3]), &picture(number));
        }
    }
    folder.fails(&format!("{TRAIN} set"), 1, "and not classes: \"seg_test\", \"train\"");
    folder.fails(&format!("{TRAIN} alone"), 1, "such as alone/Training");
    folder.ok(&format!("{TRAIN} set/train --test set/seg_test"));
    folder.fails("eval m set", 1, "the parts of a data set");
    assert_eq!(folder.ok("predict m set").lines().count(), 6);
}

#[test]
fn folders_whose_names_differ_are_different_classes() {
    let folder = Folder::new();
    let names = ["01", "1", "freight_train", "nan", "train"];
    for (number, name) in names.iter().enumerate() {
        save(&folder, &format!("pictures/{name}/a.png"), &picture(number));
    }
    folder.ok(&format!("{TRAIN} pictures"));
    assert_eq!(folder.json("inspect m")["labels"], serde_json::json!(names));
}

#[test]
fn nan_is_no_class() {
    let folder = folder();
    let labels = (0..600).map(|row| if row == 6 { f32::NAN } else { (row % 3) as f32 });
    folder.write("array", npy("<f4", "600,", &floats(labels.clone())));
    folder
        .write("text", String::from_iter(labels.map(|label| format!("{label}\n").to_lowercase())));
    for (labels, flags) in [("array", "--passes 1"), ("text", "--passes 2")] {
        let train = format!("train cnn x --labels {labels} -o m --net dense:4 {flags}");
        folder.fails(&train, 1, "x: row 7: the label");
        assert_eq!(folder.json(&format!("{train} --skip-bad-lines"))["skipped"], 1);
        assert_eq!(folder.json("inspect m")["labels"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn an_array_of_booleans_has_the_classes_of_their_text_and_of_0_and_1() {
    let folder = folder();
    let truths = Vec::from_iter((0..600).map(|row| u8::from(row % 3 == 0)));
    folder.write("booleans", npy("|b1", "600,", &truths));
    folder.write("numbers", npy("|u1", "600,", &truths));
    folder.write(
        "text",
        String::from_iter(truths.iter().map(|&own| ["False\n", "True\n"][usize::from(own)])),
    );
    for labels in ["text", "numbers"] {
        folder.ok(&format!("{TRAIN} x --labels {labels}"));
        let accuracy =
            |labels| folder.json(&format!("eval m x --labels {labels}"))["accuracy"].clone();
        assert_eq!(accuracy("booleans"), accuracy(labels));
    }
    let rmse = |labels| {
        let flags = format!("--labels {labels} --test x --test-labels {labels} --loss squared");
        folder.json(&format!("train linear x -o m {flags}"))["test"]["rmse"].as_f64().unwrap()
    };
    assert_eq!(rmse("booleans"), rmse("numbers"));
}

#[test]
fn a_transparent_picture_keeps_its_16_bits() {
    let folder = folder();
    folder.ok(&format!("{TRAIN} x --labels y"));
    // Every value lies between two of 8 bits.
    let grey = Vec::from_iter(draw(1).into_iter().map(|value| u16::from(value) * 256 + 120));
    let with_alpha = |pixel: fn(u16) -> [u16; 2]| {
        let values = Vec::from_iter(grey.iter().copied().flat_map(pixel));
        DynamicImage::from(ImageBuffer::<LumaA<u16>, _>::from_raw(12, 12, values).unwrap())
    };
    save(&folder, "opaque.png", &with_alpha(|value| [value, u16::MAX]));
    save(&folder, "ink.png", &with_alpha(|value| [0, u16::MAX - value]));
    folder.write(
        "array",
        npy("<f4", "1, 12, 12", &floats(grey.iter().map(|&v| f32::from(v) / 257.0))),
    );
    let answer =
        |data| folder.json(&format!("predict m {data} --probabilities"))["probabilities"].clone();
    assert!(answer("array").is_object());
    assert_eq!([answer("opaque.png"), answer("ink.png")], [answer("array"), answer("array")]);
}
