//! The kernels of tiles and of normalisation against plain loops, on every instruction set that
//! this CPU has.

use fearless_simd::dispatch;

use super::winograd::*;
use super::*;
use crate::model::kernels::padded;
use crate::model::kernels::tests::levels;
use crate::testing::{Random, assert_close};

/// The tiles lie side by side, in maps of 4 lines.
const TILES: usize = 19;
const WIDTH: usize = 2 * TILES + 2;
const SLAB: usize = 4 * WIDTH * LANES;

fn values(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.signed()).collect()
}

fn assert_near(actual: &[f32], expected: &[f64]) {
    actual
        .iter()
        .zip(expected)
        .for_each(|(&actual, &expected)| assert_close(actual, expected, 1e-4));
}

/// Calls `visit` with the place of the output, of the input and of the weight of each product.
fn for_each_product([channels, maps]: [usize; 2], mut visit: impl FnMut(usize, usize, usize)) {
    for (y, x) in (0..2).flat_map(|y| (0..2 * TILES).map(move |x| (y, x))) {
        for weight in 0..9 * channels * maps {
            let (tap, channel) = (weight / maps / channels, weight / maps % channels);
            let pixel = (y + tap / 3) * WIDTH + x + tap % 3;
            let input = channel / LANES * SLAB + pixel * LANES + channel % LANES;
            visit((y * 2 * TILES + x) * maps + weight % maps, input, weight);
        }
    }
}

/// The plain gradients of the weights and of the input.
fn plain_gradients(sizes: [usize; 2], [input, weights, errors]: [&[f32]; 3]) -> [Vec<f64>; 2] {
    let (mut gradient, mut lower) = (vec![0.0; weights.len()], vec![0.0; input.len()]);
    for_each_product(sizes, |out, at, weight| {
        gradient[weight] += f64::from(errors[out] * input[at]);
        lower[at] += f64::from(errors[out] * weights[weight]);
    });
    [gradient, lower]
}

fn check_tiles<S: Simd>(simd: S, sizes @ [channels, maps]: [usize; 2], random: &mut Random) {
    let (size, rows) = (channels * maps, TILES.next_multiple_of(ROW_BLOCK));
    let (input, weights) = (values(random, 4 * WIDTH * channels), values(random, 9 * size));
    let tiles = |side: usize| -> Vec<_> {
        let tile = |x| Tile { input: 2 * x * LANES, output: side * x * maps, is_whole: [true; 2] };
        (0..TILES).map(tile).collect()
    };
    let (whole, halved) = (tiles(2), tiles(1));
    let below = Tiles { tiles: &whole, channels, line: WIDTH * LANES, slab: SLAB };
    let above = Tiles { tiles: &whole, channels: maps, line: 2 * TILES * maps, slab: 0 };
    let [mut v, mut m] = [below, above].map(|side| vec![0.0; rows * side.strides().row]);
    let (mut u, in_u) = (vec![0.0; PLANES * size], Strides { plane: size, row: maps, column: 1 });
    let (in_v, in_m) = (below.strides(), above.strides());
    transform_filters(simd, &weights, [size, size], &mut u);
    transform_inputs(simd, below, &input, &mut v);
    plane_products(simd, [rows, channels, maps], (&v, in_v), (&u, in_u), (&mut m, in_m), false);
    let (mut out, mut expected) = (vec![0.0; 4 * TILES * maps], vec![0.0; 4 * TILES * maps]);
    transform_outputs(simd, above, &m, &mut out, None);
    for_each_product(sizes, |out, at, weight| {
        expected[out] += f64::from(input[at] * weights[weight])
    });
    assert_near(&out, &expected);

    // Below a pool, each error goes to the largest of four outputs.
    let (mut largest, mut winners) = (vec![0.0; TILES * maps], vec![0.0; TILES * maps]);
    let pooled_tiles = Tiles { tiles: &halved, ..above };
    transform_outputs(simd, pooled_tiles, &m, &mut largest, Some(&mut winners));
    let (errors, mut spread) = (values(random, TILES * maps), vec![0.0; out.len()]);
    for (at, &error) in errors.iter().enumerate() {
        let first = at / maps * 2 * maps + at % maps;
        let places = [0, maps, above.line, above.line + maps].map(|offset| first + offset);
        let winner = places.into_iter().max_by(|&a, &b| out[a].total_cmp(&out[b])).unwrap();
        assert_eq!(largest[at], out[winner]);
        spread[winner] = error;
    }
    let [gradient, lower] = plain_gradients(sizes, [&input, &weights, &spread]);
    let place = |at: usize| {
        let (tap, channel) = (at % FILTER / LANES, at / FILTER / maps * LANES + at % LANES);
        (tap * channels + channel) * maps + at / FILTER % maps
    };
    let filters: Vec<_> = (0..9 * size).map(|at| weights[place(at)]).collect();
    let (mut sums, mut back) = (vec![0.0; 9 * size], vec![0.0; input.len()]);
    let pooled = Pooled { errors: &errors, winners: &winners, maps };
    add_winners_patches(simd, Tiles { tiles: &halved, ..below }, pooled, &input, &mut sums);
    add_winners_filters(simd, Tiles { tiles: &halved, ..below }, pooled, &filters, &mut back);
    assert_near(&sums, &Vec::from_iter((0..9 * size).map(|at| gradient[place(at)])));
    assert_near(&back, &lower);

    let errors = values(random, out.len());
    let [gradient, lower] = plain_gradients(sizes, [&input, &weights, &errors]);
    let (mut sums, mut back) = (vec![0.0; 9 * size], vec![0.0; input.len()]);
    let turn = |at: usize| u[at / size * size + at % channels * maps + at % size / channels];
    let turned: Vec<_> = (0..u.len()).map(turn).collect();
    transform_errors(simd, above, &errors, &mut m);
    u.fill(0.0);
    let transposed = (&v[..], in_v.transposed());
    plane_products(simd, [channels, TILES, maps], transposed, (&m, in_m), (&mut u, in_u), true);
    add_to_filters(simd, &u, [size, size], &mut sums);
    let turned = (&turned[..], Strides { row: channels, ..in_u });
    plane_products(simd, [rows, maps, channels], (&m, in_m), turned, (&mut v, in_v), false);
    add_to_inputs(simd, below, &v, &mut back);
    assert_near(&sums, &gradient);
    assert_near(&back, &lower);
}

/// One column's outputs, in 64 bits, with the statistics of `sample`.
fn plain_norm(x: &[f64], sample: &[f64], bias: f64, gate: Gate) -> Vec<f64> {
    let mean = sample.iter().sum::<f64>() / x.len() as f64;
    let variance = sample.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    let activate = |z: f64| match gate {
        Gate::Open => z,
        Gate::Relu => z.max(0.0),
        Gate::Gelu => z / (1.0 + (-1.702 * z).exp()),
    };
    x.iter().map(|x| activate((x - mean) / variance.sqrt() + bias)).collect()
}

fn check_norm<S: Simd>(simd: S, width: usize, gate: Gate, are_fixed: bool, random: &mut Random) {
    let (count, room) = (7, 7 * width + LANES);
    let (x, errors, biases) =
        (values(random, room), values(random, room), values(random, padded(width)));
    let [mut means, mut variances, mut gradient] = [0; 3].map(|_| vec![0.0; padded(width)]);
    let (rows, mut out, mut lower) =
        (Rows::packed(&x, count, width), vec![0.0; room], vec![0.0; room]);
    moments(simd, rows, &mut means, &mut variances);
    let factors: Vec<_> = variances.iter().map(|variance| variance.sqrt().recip()).collect();
    let channels = Channels { means: &means, factors: &factors, biases: &biases, gate };
    normalise(simd, rows, channels, &mut out);
    normalise_back(simd, (rows, channels), are_fixed, &errors, &mut gradient, &mut lower);
    for column in 0..width {
        let own = |values: &[f32]| plain::column(Rows::packed(values, count, width), column);
        // The loss after a small change of one input, or with `count` of the bias.
        let loss = |row: usize, change: f64| {
            let mut all = [own(&x), vec![biases[column].into()]].concat();
            all[row] += change;
            let sample = if are_fixed { own(&x) } else { all[..count].to_vec() };
            let y = plain_norm(&all[..count], &sample, all[count], gate);
            y.iter().zip(own(&errors)).map(|(y, error)| y * error).sum::<f64>()
        };
        let slopes = [own(&lower), vec![gradient[column].into()]].concat();
        for (row, slope) in slopes.into_iter().enumerate() {
            assert_close(slope, (loss(row, 1e-7) - loss(row, -1e-7)) / 2e-7, 1e-4);
        }
        let expected = plain_norm(&own(&x), &own(&x), biases[column].into(), gate);
        own(&out).into_iter().zip(expected).for_each(|(a, e)| assert_close(a, e, 1e-5));
    }
}

#[test]
fn tiles_give_the_plain_convolution_and_its_gradients() {
    for level in levels() {
        for sizes in [[16, 32], [64, 16], [16, 80]] {
            dispatch!(level, simd => check_tiles(simd, sizes, &mut Random::new(1)));
        }
    }
}

#[test]
fn normalisation_gives_the_plain_values_and_their_finite_differences() {
    for level in levels() {
        for (width, gate) in [(3, Gate::Open), (32, Gate::Relu), (21, Gate::Gelu)] {
            for are_fixed in [false, true] {
                dispatch!(level, simd => check_norm(simd, width, gate, are_fixed, &mut Random::new(2)));
            }
        }
    }
}
