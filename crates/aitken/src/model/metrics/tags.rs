//! What a tag says about spans, in IOB1, IOB2, IOE, IOBES, BILOU and BMES alike.

/// A tag that puts its token in a span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SpanTag<'a> {
    /// The span may have started before this token (I, M, E, L), and may go on after it (B, I, M).
    pub continues: bool,
    pub stays_open: bool,
    /// The span's type; `_` where the tag has none, as in seqeval.
    pub kind: &'a str,
}

impl<'a> SpanTag<'a> {
    /// The tag for `O`, where a run of `O` is treated as a span. No real tag has this type.
    pub const OUTSIDE: Self = Self { continues: true, stays_open: true, kind: "\n" };

    /// Parses a tag. Returns `None` for `O`, and for a tag that belongs to no scheme.
    pub fn parse(tag: &'a str) -> Option<Self> {
        let (continues, stays_open) = match tag.as_bytes().first()? {
            b'B' => (false, true),
            b'I' | b'M' => (true, true),
            b'E' | b'L' => (true, false),
            b'S' | b'U' => (false, false),
            _ => return None,
        };
        let kind = match &tag[1..] {
            "" | "-" | "_" => "_",
            rest => rest.strip_prefix(['-', '_'])?,
        };
        Some(Self { continues, stays_open, kind })
    }
}

/// Whether two neighbouring tokens are in one span.
pub(crate) fn joins(left: Option<SpanTag>, right: Option<SpanTag>) -> bool {
    left.zip(right).is_some_and(|(l, r)| l.stays_open && r.continues && l.kind == r.kind)
}

/// The labels that are neither `O` nor tags of a scheme.
pub(crate) fn strays(labels: &[String]) -> impl Iterator<Item = &String> {
    labels.iter().filter(|label| *label != "O" && SpanTag::parse(label).is_none())
}

/// Whether a set of labels is one of the schemes, a typing error or a header row aside.
pub(crate) fn marks_spans(labels: &[String]) -> bool {
    let tags = || labels.iter().filter(|label| SpanTag::parse(label).is_some());
    let typed = tags().filter(|label| label.len() > 2).count();
    // Bare S, M and L could be clothing sizes, so at least one label must be unambiguous.
    let clear = typed > 0 || tags().any(|label| label.starts_with(['B', 'I']));
    match strays(labels).count() {
        0 => clear,
        strays => typed >= strays || (clear && strays == 1 && labels.iter().any(|l| l == "O")),
    }
}

/// Each span as (first token, last token, type). As in conlleval, a tag that continues nothing
/// starts a span.
pub(crate) fn spans<'a>(labels: &[&'a str], out: &mut Vec<(usize, usize, &'a str)>) {
    out.clear();
    let mut previous = None;
    for (at, label) in labels.iter().enumerate() {
        let tag = SpanTag::parse(label);
        match (tag, out.last_mut()) {
            (Some(_), Some(span)) if joins(previous, tag) => span.1 = at,
            (Some(tag), _) => out.push((at, at, tag.kind)),
            (None, _) => {}
        }
        previous = tag;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scheme_spells_the_same_spans() {
        let schemes = [
            "I-A I-A I-A B-A O I-B-2 I-A",
            "B-A I-A I-A B-A O B-B-2 B-A",
            "I-A I-A E-A I-A O I-B-2 I-A",
            "B-A I-A E-A S-A O S-B-2 S-A",
            "B-A I-A L-A U-A O U-B-2 U-A",
            "B_A M_A E_A S_A O S_B-2 S_A",
        ];
        for scheme in schemes {
            let mut found = Vec::new();
            spans(&scheme.split(' ').collect::<Vec<_>>(), &mut found);
            assert_eq!(found, [(0, 2, "A"), (3, 3, "A"), (5, 5, "B-2"), (6, 6, "A")], "{scheme}");
        }
    }

    #[test]
    fn only_tag_schemes_mark_spans() {
        let cases = [
            ("B M E S", true),
            ("O I-PER", true),
            ("S M L", false),
            ("tag B-X I-X O", true),
            ("tag B I O", true),
            ("IN DT B-X O", false),
            ("A B", false),
            ("A B AB O", false),
            ("O", false),
        ];
        for (labels, expected) in cases {
            assert_eq!(
                marks_spans(&labels.split(' ').map(String::from).collect::<Vec<_>>()),
                expected,
                "{labels}"
            );
        }
    }
}
