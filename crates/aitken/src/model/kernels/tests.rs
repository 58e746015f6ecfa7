//! Each kernel against its plain twin, on every instruction set that this CPU has.

use fearless_simd::{Level, dispatch};

use super::matrix::Matrix;
use super::{LANES, Simd, plain, text, vector};
use crate::testing::{Random, assert_close};

pub(super) fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(best.as_avx2().map(Level::Avx2));
        levels.extend(best.as_sse4_2().map(Level::Sse4_2));
    }
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

pub(super) fn wide(row: &[f32]) -> Vec<f64> {
    row.iter().copied().map(f64::from).collect()
}

#[track_caller]
pub(super) fn assert_same(actual: &[f32], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).for_each(|(&a, &e)| assert_close(a, e, 1e-5));
}

/// Eighths, so that sums are exact, and ties and zeros are common.
pub(super) fn row(random: &mut Random, width: usize) -> Vec<f32> {
    (0..width).map(|_| (random.signed() * 16.0).round() / 8.0).collect()
}

#[inline(always)]
fn check_folds<S: Simd>(simd: S, random: &mut Random, width: usize) {
    let count = random.below(8);
    let (rows, xs) =
        ((0..count).map(|_| row(random, width)).collect::<Vec<_>>(), row(random, count));
    let pairs = rows.iter().map(Vec::as_slice).zip(xs.iter().copied());
    let (wide_rows, mut out) =
        (rows.iter().map(|row| wide(row)).collect::<Vec<_>>(), row(random, width));
    vector::weighted_sum(simd, pairs.clone(), &mut out);
    assert_same(&out, &plain::weighted_sum(&wide_rows, &wide(&xs), width));
    vector::max_plus(simd, pairs, &mut out);
    assert_same(&out, &plain::max_plus(&wide_rows, &wide(&xs), width));

    let (mut square, mut transposed) = (Matrix::default(), Matrix::default());
    square.reshape(width, width);
    square.values_mut().copy_from_slice(&row(random, width * width));
    vector::transpose(simd, &square, &mut transposed);
    assert_same(
        transposed.values(),
        &plain::transpose(&square.iter().map(wide).collect::<Vec<_>>()),
    );
}

#[inline(always)]
fn check_rows<S: Simd>(simd: S, random: &mut Random, width: usize) {
    let [a, b, c] = [(); 3].map(|()| row(random, width));
    let [wa, wb, wc] = [&a, &b, &c].map(|row| wide(row));
    assert_eq!(f64::from(vector::max_abs(simd, &a)), plain::max_abs(&wa));
    let mut above = Vec::new();
    vector::for_each_above(simd, &a, 1.0, |at, value| above.push((at, f64::from(value))));
    assert_eq!(above, plain::above(&wa, 1.0));
    assert_close(vector::dot::<_, false>(simd, &a, &b), plain::dot(&wa, &wb, 1), 1e-5);
    assert_close(vector::dot::<_, true>(simd, &a, &b), plain::dot(&wa, &wb, 2), 1e-5);

    let mut out = a.clone();
    if width > 1 {
        assert_eq!(f64::from(vector::max(simd, &a)), plain::max(&wa));
        assert_eq!(vector::argmax_of_sum(simd, &a, &b), plain::argmax_of_sum(&wa, &wb));
        let sum = vector::multiply(simd, &mut out, &b, 0.3);
        assert_same(&out, &plain::multiply(&wa, &wb, 0.3));
        assert_close(sum, wide(&out).iter().sum(), 1e-5);
        out.clone_from(&a);
        vector::add_multiple(simd, &mut out, &b, -0.2);
        assert_same(&out, &plain::blend(&wa, 1.0, &wb, -0.2));
    }
    out.clone_from(&a);
    vector::add_clipped(simd, &mut out, (Some(&b), &c, -0.5), 0.2);
    assert_same(&out, &plain::add_clipped(&wa, &wb, &wc, -0.5, 0.2));
    out.clone_from(&a);
    vector::add_clipped(simd, &mut out, (None, &c, -0.5), 0.2);
    assert_same(&out, &plain::add_clipped(&wa, &vec![1.0; width], &wc, -0.5, 0.2));
    out.clone_from(&a);
    let mut average = c.clone();
    vector::add_product_and_average(simd, &mut out, (&b, &c, -0.1), &mut average, 0.25);
    assert_same(&out, &plain::add_product(&wa, &wb, &wc, -0.1));
    assert_same(&average, &plain::blend(&wc, 0.75, &wide(&out), 0.25));
    out.clone_from(&a);
    vector::blend(simd, &mut out, 0.7, &b, -0.2);
    assert_same(&out, &plain::blend(&wa, 0.7, &wb, -0.2));
    out.clone_from(&a);
    vector::add_product(simd, &mut out, &b, &c, -0.1);
    assert_same(&out, &plain::add_product(&wa, &wb, &wc, -0.1));
    out.clone_from(&a);
    vector::scale_by_ratio(simd, &mut out, (&b, &c), 0.9, (0.7, 0.3));
    assert_same(&out, &plain::scale_by_ratio(&wa, (&wb, &wc), 0.9, (0.7, 0.3)));
    out.clone_from(&a);
    let rates: Vec<f32> = b.iter().map(|rate| rate.abs()).collect();
    vector::decay(simd, &mut out, &rates, 0.4);
    assert_same(&out, &plain::decay(&wa, &wide(&rates), 0.4));
}

#[inline(always)]
fn check_exp<S: Simd>(simd: S, random: &mut Random, width: usize) {
    let mut scores: Vec<f32> = (0..width).map(|_| -90.0 * random.signed().abs()).collect();
    (scores[0], scores[1]) = (0.0, f32::NEG_INFINITY);
    let mut out = vec![1.0; width];
    assert_eq!(vector::exp_shifted(simd, &scores, &mut out), 0.0);
    for (actual, expected) in wide(&out).into_iter().zip(plain::exp_shifted(&wide(&scores))) {
        assert!((actual - expected).abs() <= 4e-7 * expected, "{actual} is not {expected}");
    }
}

#[inline(always)]
fn check_text<S: Simd>(simd: S, random: &mut Random) {
    let bytes = [(); 64].map(|()| random.pick(b"\0\t !:0\x80\xff"));
    assert_eq!(text::blanks(simd, &bytes), plain::blanks(&bytes));
    let start = &bytes[..random.below(8)];
    assert_eq!(text::as_ascii(start), str::from_utf8(start).ok().filter(|text| text.is_ascii()));
    let (mut other, differs) = (bytes, random.below(65));
    other.get_mut(differs).into_iter().for_each(|byte| *byte ^= 1);
    assert_eq!(text::common_prefix(simd, &bytes, &other), differs);

    let (start, mut fields) = (random.below(3), text::Fields::default());
    let letters: &[u8] = random.pick(&[&b","[..], b",a", b",abcdefghijklmnopqrstuvwxyz"]);
    let line = Vec::from_iter((0..start + random.below(200)).map(|_| random.pick(letters)));
    let padded = [&line[..], &[b','; text::TEXT_PADDING]].concat();
    fields.split(&padded, start..line.len(), |bytes| text::matches(simd, bytes, b','));
    let found = Vec::from_iter(fields.iter().map(|field| &line[field]));
    assert_eq!(found, plain::fields(&line[start..], b','));
}

/// A word that is nearly always a pair, in any of the ways of writing a number.
fn random_pair(random: &mut Random) -> String {
    let digits = |random: &mut Random, most: usize| -> String {
        (0..random.below(most + 1)).map(|_| char::from(random.pick(b"00123456789"))).collect()
    };
    let (sign, most) = (random.pick(&["", "", "-"]), random.pick(&[2, 8]));
    let mut word = format!("{}:{sign}{}", digits(random, 8), digits(random, most));
    if random.below(4) > 0 {
        let most = random.pick(&[8, 8, 24]);
        word = format!("{word}.{}", digits(random, most));
    }
    if random.below(4) == 0 {
        word = format!("{word}{}{:02}", random.pick(&["e-", "E-", "e+", "e"]), random.below(17));
    }
    if random.below(4) == 0 {
        let at = random.below(word.len());
        word.replace_range(at..=at, random.pick(&[":", ".", "-", "+", "e", "/", "x"]));
    }
    word
}

#[inline(always)]
fn check_pairs<S: Simd>(simd: S, random: &mut Random) {
    let (mut pairs, words) = (text::Pairs::default(), [(); 8].map(|()| random_pair(random)));
    for (lane, word) in words.iter().enumerate() {
        let padded = format!("{word} {}", random.pick(&["12345678", "e-05e-05"]).repeat(8));
        pairs.set(lane, text::window(padded.as_bytes(), 0), word.len());
    }
    let (indices, values) = pairs.read(simd);
    let (indices, values): ([u64; 8], [f64; 8]) = (indices.into(), values.into());
    for ((word, index), value) in words.iter().zip(indices).zip(values) {
        let Some(expected) = plain::pair(word) else {
            assert!(value.is_nan(), "{word}");
            continue;
        };
        let is_short = word.split_once('.').is_none_or(|(_, rest)| rest.len() <= 8);
        let slack = if is_short && !word.contains("e+") { 0.0 } else { 1e-15 * expected.1.abs() };
        assert!(index == expected.0 && (value - expected.1).abs() <= slack, "{word}: {value}");
    }
}

#[test]
fn vector_kernels_equal_plain_ones() {
    for level in levels() {
        let mut random = Random::new(1);
        for width in (1..=9).map(|blocks| blocks * LANES).cycle().take(90) {
            dispatch!(level, simd => {
                check_folds(simd, &mut random, width);
                for width in [1, width] {
                    check_rows(simd, &mut random, width);
                }
                for _ in 0..20 {
                    check_text(simd, &mut random);
                    check_pairs(simd, &mut random);
                }
                check_exp(simd, &mut random, width);
            });
        }
    }
}
