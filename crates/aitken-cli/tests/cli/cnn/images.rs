//! The forms that images come in, whole and damaged.

use std::io::Write;

use image::imageops::FilterType;
use image::{DynamicImage, GrayAlphaImage};

use super::drawing::{LABELS, draw, floats, folder, idx, labels, npy, picture, pixels, save};
use crate::support::{Folder, number};

fn model(folder: &Folder, data: &str) -> Vec<u8> {
    folder.ok(&format!("train cnn {data} --labels y -o m --net small"));
    folder.bytes("m")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn classes_are_the_same_with_decomposed_accents() {
    let folder = folder();
    let models = ["é", "e\u{301}"].map(|accent| {
        folder.write("y", format!("caf{accent}\nth{accent}\n").repeat(300));
        model(&folder, "x")
    });
    assert!(models[0] == models[1]);
}

#[test]
fn the_same_images_in_any_array_give_the_same_model() {
    let (folder, grey) = (folder(), pixels(0..600));
    let expected = model(&folder, "x");
    let files = [
        gzip(&folder.bytes("x")),
        npy("|u1", "600, 144", &grey),
        npy("|u1", "600, 1, 12, 12", &grey),
        npy("<f4", "600, 12, 12, 1", &floats(grey.iter().map(|&value| value.into()))),
    ];
    for file in files {
        folder.write("other", file);
        assert!(model(&folder, "other") == expected);
    }
    folder.pipe("train cnn - --labels y -o piped --net small", folder.bytes("x"));
    assert!(folder.bytes("piped") == expected);

    let colour = |value: u8| [value, 255 - value, 7];
    let plane = |image: &[u8], at: usize| image.iter().map(|&v| colour(v)[at]).collect::<Vec<_>>();
    let planes: Vec<u8> =
        grey.chunks(144).flat_map(|i| (0..3).flat_map(|at| plane(i, at))).collect();
    let mixed: Vec<u8> = grey.iter().copied().flat_map(colour).collect();
    folder.write("first", npy("|u1", "600, 3, 12, 12", &planes));
    folder.write("last", npy("|u1", "600, 12, 12, 3", &mixed));
    assert!(model(&folder, "first") == model(&folder, "last"));
    assert_eq!(folder.ok("predict m first"), folder.text("y"));
}

#[test]
fn pixels_on_any_scale_are_learned_and_pictures_follow_a_unit_scale() {
    let folder = folder();
    for (factor, offset) in [(1e6, -3e9), (1e-9, 0.0), (1.0 / 255.0, 0.0)] {
        let scaled =
            |numbers| floats(pixels(numbers).iter().map(|&v| f32::from(v) * factor + offset));
        folder.write("fx", npy("<f4", "600, 12, 12", &scaled(0..600)));
        folder.write("ftx", npy("<f4", "90, 12, 12", &scaled(600..690)));
        model(&folder, "fx");
        assert!(number(&folder.json("eval m ftx --labels ty")["accuracy"]) > 0.95, "{factor}");
    }
    save(&folder, "one.png", &picture(600));
    let [of_picture, of_array] = ["one.png", "ftx"].map(|data| {
        folder.ok(&format!("predict m {data} --probabilities"))[.."across\t0.9999".len()].to_owned()
    });
    assert_eq!(of_picture, of_array);
}

/// Grey and colour, PNG and JPEG, small and large.
fn write_pictures(folder: &Folder, root: &str, numbers: std::ops::Range<usize>) {
    for number in numbers {
        let large =
            |width, height| picture(number).resize_exact(width, height, FilterType::Nearest);
        let (name, picture) = match number % 5 {
            0 => ("a.JPG", large(60, 48).into_rgb8().into()),
            1 => ("deeper/b.png", large(24, 24).into_luma16().into()),
            _ => ("c.png", picture(number)),
        };
        let name = name.replace('.', &format!("{number}."));
        save(folder, &format!("{root}/{}/{name}", LABELS[number % 3]), &picture);
    }
}

#[test]
fn a_folder_of_mixed_pictures_is_shuffled_learned_and_labelled() {
    let folder = folder();
    write_pictures(&folder, "pictures", 0..600);
    write_pictures(&folder, "new", 600..630);
    folder.write("pictures/README", "not an image");
    folder.write("pictures/down/._c2.png", "not an image");
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", folder.path("pictures/down/loop")).unwrap();
    let summary = folder.json("train cnn pictures -o m --test new --shuffle off --passes 2");
    assert_eq!((&summary["examples"], &summary["test"]["accuracy"]), (&600.into(), &1.0.into()));
    assert_eq!(summary["input"], "images of 12x12 pixels in 3 channels, with 3 classes");
    assert_eq!(folder.ok("predict m new"), LABELS.map(|l| format!("{l}\n").repeat(10)).concat());
    assert_eq!(folder.ok("predict m new/slash/c602.png new/across/a600.JPG"), "slash\nacross\n");
    assert_eq!(folder.pipe("predict m -", folder.bytes("new/down/c604.png")).out, "down\n");
    let both = folder.json("train cnn pictures new -o m --net input:8x9x1,small");
    assert_eq!(both["examples"], 630);
    assert_eq!(both["input"], "images of 8x9 pixels in 1 channel, with 3 classes");
}

#[test]
fn a_picture_is_read_upright_and_on_white() {
    let folder = folder();
    model(&folder, "x");
    // Black, and transparent where the drawing is light.
    let ink = draw(601).into_iter().flat_map(|value| [0, 255 - value]).collect();
    save(&folder, "ink.png", &DynamicImage::from(GrayAlphaImage::from_raw(12, 12, ink).unwrap()));
    folder.write("row", idx(&draw(601)));
    let predict = |data: &str| folder.ok(&format!("predict m {data} --probabilities"));
    assert_eq!(predict("ink.png"), predict("row"));

    save(&folder, "side.jpg", &picture(601).rotate270());
    let jpeg = folder.bytes("side.jpg");
    let turn =
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    folder.write("turned.jpg", [&jpeg[..2], turn, &jpeg[2..]].concat());
    assert!(predict("turned.jpg").starts_with("down") && !predict("side.jpg").starts_with("down"));
}

#[test]
fn bad_images_are_named_or_skipped() {
    let folder = folder();
    write_pictures(&folder, "pictures", 0..30);
    folder.write("pictures/down/cut.png", &folder.bytes("pictures/down/c4.png")[..90]);
    let jpeg = folder.bytes("pictures/across/a0.JPG");
    folder.write("pictures/down/cut.jpg", &jpeg[..jpeg.len() - 100]);
    folder.fails("train cnn pictures -o m", 1, "g: this is not a readable PNG or JPEG");
    let summary = folder.json("train cnn pictures -o m --skip-bad-lines");
    assert_eq!((&summary["examples"], &summary["skipped"]), (&30.into(), &2.into()));
    let outcome = folder.run("predict m pictures/down/c4.png pictures/down/cut.png");
    assert_eq!((outcome.code, outcome.out.lines().count()), (Some(1), 1));
    assert!(outcome.err.contains("cut.png: this is not a readable"), "{}", outcome.err);

    let values = (0..600 * 144).map(|at| if at == 1000 { f32::NAN } else { 0.5 });
    folder.write("nan", npy("<f4", "600, 12, 12", &floats(values)));
    folder.fails("train cnn nan --labels y -o m", 1, "nan: row 7: a pixel is NaN");
    assert_eq!(folder.json("train cnn nan --labels y -o m --skip-bad-lines")["skipped"], 1);
}

#[test]
fn data_that_cannot_be_learned_from_is_refused_by_name() {
    let folder = folder();
    let whole = folder.bytes("x");
    folder.write("cut", &whole[..5000]);
    folder.write("cut.gz", &gzip(&whole)[..5000]);
    folder.write("none", idx(&[]));
    folder.write("nothing", "");
    folder.write("wide", npy("|u1", "90, 6, 24", &pixels(0..90)));
    folder.write("flat", npy("|u1", "600, 143", &[0; 600 * 143]));
    folder.write("ids", (0..5000).map(|id| format!("{id}\n")).collect::<String>());
    folder.write("dots", npy("|u1", "5000, 1, 1", &[0; 5000]));
    folder.write("short", labels(0..599));
    save(&folder, "loose/a.png", &picture(0));
    std::fs::create_dir(folder.path("empty")).unwrap();
    let cases = [
        ("x --labels short", 1, "short: it has 599 labels, but x has 600"),
        ("cut --labels y", 1, "cut: the file is cut short"),
        ("cut.gz --labels y", 1, "cut.gz: the compressed data is damaged"),
        ("none --labels nothing", 1, "none: there are no images"),
        ("y --labels x", 1, "y: this is not an IDX or .npy array"),
        ("flat --labels y", 1, "flat: rows of shape [143] are not images"),
        ("dots --labels ids", 1, "dots: row 4097: \"4096\" is class number 4097"),
        (
            "x wide --labels y --labels ty",
            1,
            "wide: these images are 6x24x1, and the net takes 12x12x1",
        ),
        ("x --labels y --test wide --test-labels ty", 1, "wide: these images are"),
        ("x --labels y --test tx", 2, "tx: an array of images holds no labels"),
        ("x", 2, "give them with --labels"),
        ("x --labels y --net conv:4:13", 2, "layer 1 of the net, \"conv 4 13x13\", is larger"),
        ("loose", 1, "a.png: this image has no label"),
        ("loose/a.png", 1, "a.png: this image has no label"),
        ("loose --labels y", 2, "loose: a file of labels goes only with"),
        ("empty", 1, "empty: this folder holds no"),
        ("missing", 1, "missing: cannot open"),
    ];
    for (arguments, code, cause) in cases {
        folder.fails(&format!("train cnn {arguments} -o m"), code, cause);
    }
    assert!(!folder.path("m").exists());
}
