use super::{sentences, train};
use crate::model::crf::decoder::{Decoded, Decoder, Wanted};
use crate::model::crf::model::Crf;
use crate::testing::{Random, assert_close};

/// Checks that the first sentence gets proper probabilities, and returns the share labelled right.
fn decode_finitely(crf: &Crf, text: &str) -> f64 {
    let (sentence, mut decoded) = (&sentences(crf, text)[0], Decoded::default());
    Decoder::new(crf).decode(
        (crf, None),
        sentence,
        &[],
        Wanted { marginals: true, nbest: 3, spans: false },
        &mut decoded,
    );
    for token in decoded.marginals.chunks(crf.labels().len()) {
        assert_close(token.iter().sum::<f32>(), 1.0, 1e-5);
    }
    assert!(decoded.nbest.iter().all(|entry| (0.0..=1.0).contains(&entry.1)));
    let right = |&token: &usize| {
        crf.labels()[usize::from(decoded.labels[token])] == sentence.cell(token, crf.layout.label)
    };
    (0..sentence.len()).filter(right).count() as f64 / sentence.len() as f64
}

#[test]
fn a_sentence_of_100_000_tokens_stays_finite() {
    let short = "the B-NP\ncat I-NP\nsat O\ndown O\n";
    let long = short.repeat(25_000);
    for settings in ["", "preset=paper"] {
        let crf = train(&format!("{short}{short}\n").repeat(30), Some("U:%x[0,0]\nB"), settings);
        assert_eq!(decode_finitely(&crf, &long), 1.0);
        let crf = train(&format!("{long}\n{long}\n{short}"), Some("U:%x[0,0]\nB"), settings);
        decode_finitely(&crf, &long);
    }
}

#[test]
fn feature_values_of_10_000_stay_finite_and_do_not_drown_the_others() {
    let mut random = Random::new(5);
    let mut corpus = |size: f32| -> String {
        let token = |at: usize| {
            let (label, end) =
                (random.pick(&["x", "y", "z"]), if at % 10 == 9 { "\n" } else { "" });
            format!("{label}\tw={label}\tnoise:{}\n{end}", size * random.signed())
        };
        (0..3000).map(token).collect()
    };
    let (small, large) = (corpus(1.0), corpus(10_000.0));
    assert_eq!(decode_finitely(&train(&large, None, ""), &large), 1.0);
    decode_finitely(&train(&small, None, ""), &large);
    decode_finitely(&train(&small, None, "span-states=on"), &large);
    decode_finitely(&train(&large, None, "preset=paper"), &large);
}

#[test]
fn no_change_to_a_model_with_a_valid_checksum_makes_it_panic() {
    let text = "B-X\tw=a\tv:7\nI-X\tw=b\nO\tw=c\n\n".repeat(3);
    let bytes = train(&text, None, "span-states=on").to_file().unwrap().bytes().to_vec();
    let (end, mut refused) = (bytes.len() - 8, 0);
    for (at, flip) in (0..end).flat_map(|at| [1, 2, 0x80].map(|flip| (at, flip))) {
        let mut changed = bytes.clone();
        changed[at] ^= flip;
        assert!(Crf::from_bytes(&changed).is_err());
        let checksum = xxhash_rust::xxh3::xxh3_64(&changed[..end]);
        changed[end..].copy_from_slice(&checksum.to_le_bytes());
        match Crf::from_bytes(&changed) {
            Ok(crf) => drop((crf.inspect(3), decode_finitely(&crf, &text))),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > end);
    assert!((0..bytes.len()).all(|length| Crf::from_bytes(&bytes[..length]).is_err()));
}
