use super::reference::{Case, all_paths, cases, encode, log_sum_exp, score};
use crate::model::crf::decoder::{Decoded, Decoder, LabelId, Wanted};
use crate::model::crf::model::Crf;
use crate::model::options::TagScheme;
use crate::model::records::sentence::Form;
use crate::testing::assert_close;

/// The spans of some labels, as `eval` reads them. Without a scheme, each token is one.
fn spans<'a>(crf: &'a Crf, labels: &[LabelId]) -> Vec<(usize, usize, &'a str)> {
    let names = Vec::from_iter(labels.iter().map(|&id| &*crf.labels()[usize::from(id)]));
    let tokens = names.iter().enumerate().filter(|(_, name)| !TagScheme::Bare.is_outside(name));
    let mut spans = Vec::from_iter(tokens.map(|(at, &name)| (at, at, name)));
    crf.tag_scheme().into_iter().for_each(|scheme| scheme.spans(&names, &mut spans));
    spans
}

#[test]
fn the_probability_of_a_span_is_that_of_all_paths_that_have_it() {
    let mut checked = 0;
    for (size, tolerance) in [(0.0, 1e-5), (2.0, 1e-5), (100.0, 1e-3)] {
        for Case { crf, sentences } in cases(size) {
            let (mut decoder, mut decoded) = (Decoder::new(&crf), Decoded::default());
            let weight =
                |row, state| f64::from(crf.inverse_temperature * crf.params.row(row)[state]);
            for mut sentence in sentences {
                let (sequence, paths) = (encode(&crf, &sentence), all_paths(&crf, sentence.len()));
                let scores =
                    Vec::from_iter(paths.iter().map(|(_, path)| score(&sequence, path, weight)));
                let log_z = log_sum_exp(&scores);
                sentence.form = Form::Text(Box::default());
                let wanted = Wanted { spans: true, ..Wanted::default() };
                decoder.decode((&crf, None), &sentence, &[], wanted, &mut decoded);
                let found = spans(&crf, &decoded.labels);
                assert_eq!(found.len(), decoded.span_probabilities.len());
                for (span, &probability) in found.iter().zip(&decoded.span_probabilities) {
                    let with_it = paths
                        .iter()
                        .zip(&scores)
                        .filter(|(path, _)| spans(&crf, &path.0).contains(span));
                    let expected = with_it.map(|(_, score)| (score - log_z).exp()).sum();
                    assert_close(probability, expected, tolerance);
                    checked += usize::from(span.1 > span.0);
                }
            }
        }
    }
    assert!(checked > 5, "only {checked} spans have several tokens");
}
