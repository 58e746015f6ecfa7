//! Each of the net's kernels against its plain twin, on every instruction set that this CPU has.

use fearless_simd::dispatch;

use super::*;
use crate::model::kernels::padded;
use crate::model::kernels::tests::{assert_same, levels, row, wide};
use crate::testing::Random;

/// Overlapping rows are added to, and the gaps between others must keep their values.
fn check_product<S: Simd>(simd: S, random: &mut Random) {
    let (count, depth) = (1 + random.below(21), random.pick(&[1, 2, 25, 128, 129, 300]));
    let (width, kind) = (1 + random.below(150), random.below(3));
    let stride = if kind == 0 { 1 + random.below(2 * width) } else { width + random.below(20) };
    let (rows, columns) = (Offsets::grid(&[(count, 3)]), Offsets::grid(&[(depth, 2)]));
    let (targets, first) = (Offsets::grid(&[(count, stride)]), row(random, padded(width)));
    let left = row(random, 3 * count + 2 * depth);
    let right = row(random, depth * (width + 5) + LANES);
    let mut values = row(random, count * stride + padded(width));
    let a = Gathered { values: &left, rows: rows.all(), columns: columns.all() };
    let b = Rows { values: &right, count: depth, width, stride: width + 5 };
    let onto = [Onto::Itself, Onto::Zeros, Onto::Row(&first)][kind];
    let mut expected = wide(&values);
    plain::matrix_product(a, b, (&mut expected, targets.all()), onto);
    matrix_product(simd, a, b, Scattered { values: &mut values, rows: targets.all() }, onto);
    assert_same(&values, &expected);
}

fn check_sparse<S: Simd>(simd: S, random: &mut Random) {
    let (count, width, mut lists) =
        (1 + random.below(5), LANES * (1 + random.below(20)), Lists::default());
    lists.reset(count, 9);
    for value in row(random, 9) {
        lists.push(random.below(count), random.below(50), value);
    }
    let (b, targets) = (row(random, width + 50), Offsets::grid(&[(count, 21)]));
    let mut values = row(random, 21 * count + width);
    let mut expected = wide(&values);
    plain::sparse_product(&lists, &b, width, (&mut expected, targets.all()));
    sparse_product(simd, &lists, &b, width, Scattered { values: &mut values, rows: targets.all() });
    assert_same(&values, &expected);
}

fn check_dots<S: Simd>(simd: S, random: &mut Random) {
    let (width, counts) = (LANES * (1 + random.below(5)), [0; 2].map(|_| 1 + random.below(10)));
    let values = counts.map(|count| row(random, count * (width + 3)));
    let [a, b] =
        [0, 1].map(|i| Rows { values: &values[i], count: counts[i], width, stride: width + 3 });
    let (mut out, expected) = (vec![9.0; a.count * b.count], plain::dots(a, b));
    dots(simd, a, b, &mut out, b.count);
    assert_same(&out, &expected);
}

fn check_sweeps<S: Simd>(simd: S, random: &mut Random) {
    let (count, width) = (1 + random.below(40), 1 + random.below(40));
    let (values, mut sums) = (row(random, count * width + LANES), row(random, padded(width)));
    let (rows, mut expected) = (Rows::packed(&values, count, width), wide(&sums));
    plain::add_rows(rows, &mut expected);
    add_rows(simd, rows, &mut sums);
    assert_same(&sums, &expected);

    let mut flipped = vec![0.0; width * padded(count)];
    transpose(simd, rows, &mut flipped);
    for (at, column) in flipped.chunks(padded(count)).enumerate() {
        assert_same(&column[..count], &plain::column(rows, at));
    }

    for activation in [Activation::Relu, Activation::Tanh] {
        let mut inputs = row(random, 2 * LANES);
        inputs[..4].copy_from_slice(&[1e-6, -30.0, 500.0, 7.0]);
        let (mut outputs, mut errors) = (inputs.clone(), vec![0.5; inputs.len()]);
        activation.apply(simd, &mut outputs);
        activation.back(simd, &outputs, &mut errors);
        let plain = inputs.iter().map(|&x| plain::activate(activation, x.into()));
        let (values, slopes): (Vec<_>, Vec<_>) = plain.map(|(y, slope)| (y, slope / 2.0)).unzip();
        assert_same(&outputs, &values);
        assert_same(&errors, &slopes);
    }
}

fn check_pool<S: Simd>(simd: S, random: &mut Random) {
    let [count, size, stride, channels] = [9, 5, 4, 40].map(|most| 1 + random.below(most));
    let (windows, taps) =
        (Offsets::grid(&[(count, stride * channels)]), Offsets::grid(&[(size, channels)]));
    let layout = (windows.all(), taps.all(), channels);
    let input = row(random, (count * stride + size) * channels + LANES);
    let [mut out, mut chosen, errors] = [0; 3].map(|_| row(random, count * channels + LANES));
    pool(simd, layout, &input, &mut out, &mut chosen);
    let places = plain::pool(layout, &input);
    assert_eq!(out[..places.len()], places.iter().map(|&at| input[at]).collect::<Vec<_>>());
    let (mut spread, mut expected) = (input.clone(), wide(&input));
    unpool(simd, layout, &errors, &chosen, &mut spread);
    places.iter().zip(wide(&errors)).for_each(|(&at, error)| expected[at] += error);
    assert_same(&spread, &expected);
}

#[test]
fn vector_kernels_equal_plain_ones() {
    for level in levels() {
        let mut random = Random::new(1);
        for _ in 0..200 {
            dispatch!(level, simd => {
                            check_product(simd, &mut random);
                            check_sparse(simd, &mut random);
            check_dots(simd, &mut random);
                            check_sweeps(simd, &mut random);
                            check_pool(simd, &mut random);
                        });
        }
    }
}

#[test]
fn a_product_that_would_leave_a_buffer_is_refused() {
    let run = |[a, b, c]: [usize; 3]| {
        let (left, right, mut out) = (vec![0.0; a], vec![0.0; b], vec![0.0; c]);
        let steps = Offsets::grid(&[(2, 5)]);
        let a = Gathered { values: &left, rows: steps.all(), columns: steps.all() };
        let c = Scattered { values: &mut out, rows: steps.all() };
        dispatch!(levels()[0], simd => {
            matrix_product(simd, a, Rows::packed(&right, 2, 5), c, Onto::Zeros);
        });
    };
    run([11, 21, 21]);
    for short in [[10, 21, 21], [11, 20, 21], [11, 21, 20]] {
        assert!(std::panic::catch_unwind(|| run(short)).is_err(), "{short:?}");
    }
}
