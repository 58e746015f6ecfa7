//! Prints what a CRF has found in a raw text.

use serde::Serialize;

use crate::model::crf::decoder::Decoded;
use crate::model::crf::spans::SpanTags;
use crate::model::records::sentence::Passage;

#[derive(Serialize)]
struct Line<'a> {
    text: &'a str,
    spans: Vec<Span<'a>>,
}

#[derive(Serialize)]
struct Span<'a> {
    start: usize,
    end: usize,
    label: &'a str,
    text: &'a str,
    /// Predictions in training have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<f32>,
}

/// Prints a line of JSON with the text and its spans.
pub(super) fn print_spans(
    (tags, labels): (&SpanTags, &[String]),
    (text, passage): (&str, &Passage),
    decoded: &Decoded,
    out: &mut Vec<u8>,
) {
    let spans =
        tags.in_text(labels, (text, passage), (&decoded.labels, &decoded.span_probabilities));
    let spans = spans.map(|span| Span {
        start: span.characters.start,
        end: span.characters.end,
        label: span.label,
        text: &text[span.bytes],
        probability: Some(span.probability).filter(|probability| !probability.is_nan()),
    });
    // Writing to a `Vec` cannot fail.
    let _ = serde_json::to_writer(&mut *out, &Line { text, spans: spans.collect() });
    out.push(b'\n');
}

/// Prints a segmenter's words, with a space between each two.
pub(super) fn print_words(
    tags: &SpanTags,
    (text, passage): (&str, &Passage),
    decoded: &Decoded,
    out: &mut Vec<u8>,
) {
    for (index, tokens) in tags.runs(&decoded.labels).enumerate() {
        out.extend((index > 0).then_some(b' '));
        out.extend_from_slice(&text.as_bytes()[passage.bytes_of(&tokens)]);
    }
    out.push(b'\n');
}
