use super::reference::{Case, all_paths, cases, encode, log_sum_exp, score};
use super::{sentences, train};
use crate::model::crf::decoder::{Decoded, Decoder, LabelId, Wanted};
use crate::model::crf::model::Crf;
use crate::model::records::sentence::Sentence;
use crate::testing::assert_close;

fn check(
    crf: &Crf,
    decoder: &mut Decoder,
    sentence: &Sentence,
    given: &[Option<LabelId>],
    tolerance: f64,
) {
    let sequence = encode(crf, sentence);
    let mut paths = all_paths(crf, sentence.len());
    paths.retain(|(labels, _)| {
        given.iter().zip(labels).all(|(given, label)| given.is_none_or(|g| g == *label))
    });
    let weight =
        |row, state| f64::from(crf.inverse_temperature) * f64::from(crf.params.row(row)[state]);
    let scores: Vec<f64> = paths.iter().map(|(_, path)| score(&sequence, path, weight)).collect();
    let log_z = log_sum_exp(&scores);
    let mut ranked: Vec<_> =
        paths.into_iter().zip(scores).map(|((labels, _), s)| (labels, s - log_z)).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

    let mut decoded = Decoded::default();
    decoder.decode(
        (crf, None),
        sentence,
        given,
        Wanted { marginals: true, nbest: 40, spans: false },
        &mut decoded,
    );
    assert_eq!(decoded.labels, decoded.nbest[0].0);
    assert_eq!(decoded.nbest.len(), ranked.len().min(40));
    for (rank, (labels, probability)) in decoded.nbest.iter().enumerate() {
        // Paths that tie may come in either order, so compare by score.
        let log_p = ranked.iter().find(|entry| entry.0 == *labels).unwrap().1;
        assert_close(log_p, ranked[rank].1, tolerance);
        assert_close(*probability, log_p.exp(), tolerance);
        assert!(decoded.nbest[..rank].iter().all(|earlier| earlier.0 != *labels));
    }
    let count = crf.labels().len();
    for (at, &marginal) in decoded.marginals.iter().enumerate() {
        let through = ranked.iter().filter(|entry| usize::from(entry.0[at / count]) == at % count);
        assert_close(marginal, through.map(|entry| entry.1.exp()).sum(), tolerance);
    }
    assert_eq!(decoded.marginals.len(), count * sentence.len());
}

#[test]
fn viterbi_marginals_and_nbest_equal_enumeration() {
    for (size, tolerance) in [(0.0, 1e-5), (2.0, 1e-5), (30.0, 1e-4), (100.0, 1e-3)] {
        for Case { crf, sentences } in cases(size) {
            let mut decoder = Decoder::new(&crf);
            for sentence in &sentences {
                check(&crf, &mut decoder, sentence, &[], tolerance);
                let gold = |token| crf.states.label_id(sentence.cell(token, crf.layout.label));
                let given: Vec<_> =
                    (0..sentence.len()).map(|t| gold(t).filter(|_| t % 3 == 1)).collect();
                check(&crf, &mut decoder, sentence, &given, tolerance);
            }
        }
    }
}

#[test]
fn given_labels_are_kept_even_where_they_break_the_scheme() {
    let text = "a B-X\nb I-X\nc O\n\nc O\na B-X\n\n".repeat(10);
    let crf = train(&text, None, "");
    let id = |label| crf.states.label_id(label);
    let (mut decoded, given) = (Decoded::default(), [id("O"), id("I-X"), None]);
    Decoder::new(&crf).decode(
        (&crf, None),
        &sentences(&crf, &text)[0],
        &given,
        Wanted { marginals: true, nbest: 9, spans: false },
        &mut decoded,
    );
    assert_eq!(decoded.labels, ["O", "I-X", "O"].map(|label| id(label).unwrap()));
    assert_close(decoded.nbest.iter().map(|entry| entry.1).sum::<f64>(), 1.0, 1e-2);
    assert_close(decoded.marginals.iter().sum::<f32>(), 3.0, 1e-5);
}
