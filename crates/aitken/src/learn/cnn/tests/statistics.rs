//! What is learned in the stream besides the weights.

use crate::model::cnn::loss::{Calibration, softmax};
use crate::model::cnn::scaling::Scaling;
use crate::testing::{Random, assert_close};

#[test]
fn each_channel_is_brought_to_mean_0_and_variance_1() {
    let (mut random, mut scaling) = (Random::new(1), Scaling::new(2));
    let pixel = |at: usize| [1000.0 + 9.0 * random.signed(), at as f32 / 20.0 + random.signed()];
    let mut values: Vec<f32> = (0..600).flat_map(pixel).collect();
    values.chunks(12).for_each(|image| scaling.see(image));
    scaling.apply(&mut values);
    for channel in 0..2 {
        let own = || values[channel..].iter().step_by(2).map(|&value| f64::from(value));
        assert_close(own().sum::<f64>() / 600.0, 0.0, 1e-4);
        assert_close(own().map(|value| value * value).sum::<f64>() / 600.0, 1.0, 1e-4);
    }
}

#[test]
fn calibration_finds_the_sharpness_that_drew_the_labels() {
    let (mut random, mut calibration) = (Random::new(1), Calibration::new());
    for _ in 0..10_000 {
        let (scores, mut odds) = ([0; 4].map(|_| 2.0 * random.signed()), [0.0; 4]);
        softmax(&scores, 2.5, &mut odds);
        let mut left = random.signed().abs();
        let class = odds.iter().position(|p| {
            left -= p;
            left < 0.0
        });
        calibration.see(&scores, class.unwrap_or(3), 1.0, &mut odds);
    }
    assert_close(calibration.inverse_temperature, 2.5, 0.06);
}

#[test]
fn masks_of_zeros_and_ones_are_not_taken_for_arrays_on_a_unit_scale() {
    let mut scaling = Scaling::new(1);
    for _ in 0..2 {
        let mut mask = [0.0, 1.0];
        scaling.admit_picture(&mut mask).unwrap();
        scaling.see(&mask);
        assert_eq!(mask, [0.0, 1.0]);
    }
}

#[test]
fn a_wild_pixel_does_not_set_the_scale_and_other_scales_are_told() {
    let seen = |low: f32, high: f32| {
        let mut scaling = Scaling::new(1);
        (0..20).for_each(|n| scaling.see(&[low, if n == 9 { 1e6 * high } else { high }]));
        scaling
    };
    let (mut image, mut picture) = ([0.0, 1.0], [0.0, 255.0]);
    seen(0.0, 1.0).apply(&mut image);
    assert_eq!(image, [-1.0, 1.0]);
    assert!(seen(0.0, 1.0).check(&picture).is_err() && seen(0.0, 255.0).check(&picture).is_ok());
    assert!(
        seen(0.0, 255.0).check(&[0.0, 0.5]).is_err() && seen(0.0, 1.0).check(&[0.0, 0.5]).is_ok()
    );
    assert!(seen(-1.0, 1.0).adopt_picture(&mut picture).is_err());
    seen(0.0, 60_000.0).adopt_picture(&mut picture).unwrap();
    assert_eq!(picture, [0.0, 65_535.0]);
}
