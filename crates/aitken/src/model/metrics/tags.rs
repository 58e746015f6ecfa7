//! What a tag says about spans.
//!
//! | Scheme | A name of two tokens, and a token outside |
//! |---|---|
//! | Prefix: IOB1, IOB2, IOE, IOBES, BILOU and BMES alike | `B-PER I-PER O` |
//! | Suffix, with the same letters | `PER-B PER-I O` |
//! | GROBID's | `I-<author> <author> <other>` |
//! | Bare | `PER PER O` |

use crate::model::options::TagScheme;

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

    fn new(letter: u8, kind: &'a str) -> Option<Self> {
        let (continues, stays_open) = match letter {
            b'B' => (false, true),
            b'I' | b'M' => (true, true),
            b'E' | b'L' => (true, false),
            b'S' | b'U' => (false, false),
            _ => return None,
        };
        Some(Self { continues, stays_open, kind: if kind.is_empty() { "_" } else { kind } })
    }
}

impl TagScheme {
    /// Whether a label puts its token outside any span.
    pub fn is_outside(self, label: &str) -> bool {
        label == "O" || (self == Self::Grobid && matches!(label, "<other>" | "I-<other>"))
    }

    /// Parses a tag. Returns `None` for one that is outside, and for one that the scheme lacks.
    #[inline]
    pub fn parse(self, tag: &str) -> Option<SpanTag<'_>> {
        let (first, last) = (*tag.as_bytes().first()?, *tag.as_bytes().last()?);
        match self {
            Self::Prefix | Self::Suffix if tag.len() == 1 => SpanTag::new(first, ""),
            Self::Prefix => SpanTag::new(first, tag.get(1..)?.strip_prefix(['-', '_'])?),
            Self::Suffix => SpanTag::new(last, tag.get(..tag.len() - 1)?.strip_suffix(['-', '_'])?),
            Self::Grobid | Self::Bare if self.is_outside(tag) => None,
            Self::Grobid => {
                let (letter, kind) =
                    tag.strip_prefix("I-").map_or((b'I', tag), |kind| (b'B', kind));
                SpanTag::new(letter, kind).filter(|_| kind.starts_with('<') && last == b'>')
            }
            Self::Bare => SpanTag::new(b'I', tag),
            Self::Plain => None,
        }
    }

    /// The labels that are neither outside nor tags of this scheme.
    pub fn strays(self, labels: &[String]) -> impl Iterator<Item = &String> {
        labels.iter().filter(move |label| !self.is_outside(label) && self.parse(label).is_none())
    }

    /// Whether a set of labels is of this scheme, a typing error or a header row aside.
    pub fn fits(self, labels: &[String]) -> bool {
        let tags = || labels.iter().filter(|label| self.parse(label).is_some());
        let typed = tags().filter(|label| label.len() > 2).count();
        let (strays, has_outside) = (self.strays(labels).count(), labels.iter().any(|l| l == "O"));
        match self {
            Self::Prefix => {
                // Bare S, M and L could be clothing sizes, so at least one label must be unambiguous.
                let clear = typed > 0 || tags().any(|label| label.starts_with(['B', 'I']));
                (clear && strays == 0)
                    || (strays > 0 && typed >= strays)
                    || (clear && strays == 1 && has_outside)
            }
            // Tags of morphology end in letters too, such as N-S for a noun in the singular.
            Self::Suffix => {
                typed >= strays
                    && tags().any(|label| label.len() > 2 && label.ends_with(['B', 'I']))
            }
            // With B-<author>, it is I-<author> that continues a field.
            Self::Grobid => {
                let has = |start| labels.iter().any(|label| label.starts_with(start));
                typed >= strays && has("<") && has("I-<") && !has("B-<")
            }
            // Among other single letters, O is a part of speech or a blood group.
            Self::Bare => {
                let is_name = |label: &String| label.chars().count() > 1 && !is_tag(label);
                has_outside && tags().count() > 0 && tags().all(is_name)
            }
            Self::Plain => false,
        }
    }

    /// The scheme of a set of labels, if they mark spans.
    pub fn detect(labels: &[String]) -> Option<Self> {
        // Some labels, such as B-I and I-<title>, are tags of two schemes.
        let fitting = [Self::Prefix, Self::Suffix, Self::Grobid, Self::Bare].into_iter();
        let fitting: Vec<_> = fitting.filter(|scheme| scheme.fits(labels)).collect();
        fitting.into_iter().min_by_key(|scheme| scheme.strays(labels).count())
    }

    /// Each span as (first token, last token, type). As in conlleval, a tag that continues nothing
    /// starts a span.
    pub fn spans<'a>(self, labels: &[&'a str], out: &mut Vec<(usize, usize, &'a str)>) {
        out.clear();
        let mut previous = None;
        for (at, label) in labels.iter().enumerate() {
            let tag = self.parse(label);
            match (tag, out.last_mut()) {
                (Some(_), Some(span)) if joins(previous, tag) => span.1 = at,
                (Some(tag), _) => out.push((at, at, tag.kind)),
                (None, _) => {}
            }
            previous = tag;
        }
    }
}

/// Whether two neighbouring tokens are in one span.
pub(crate) fn joins(left: Option<SpanTag>, right: Option<SpanTag>) -> bool {
    left.zip(right).is_some_and(|(l, r)| l.stays_open && r.continues && l.kind == r.kind)
}

/// Whether a cell is a tag such as `B-PER`, which has a prefix and a type.
pub(crate) fn is_prefix_tag(cell: &str) -> bool {
    cell.len() > 2 && TagScheme::Prefix.parse(cell).is_some()
}

/// The type in a cell that is a tag by its form alone, in any scheme.
pub(crate) fn span_kind(cell: &str) -> Option<&str> {
    let schemes = [TagScheme::Prefix, TagScheme::Suffix, TagScheme::Grobid];
    let tag = schemes.into_iter().find_map(|scheme| scheme.parse(cell));
    tag.filter(|_| cell.len() > 2).map(|tag| tag.kind)
}

/// Whether a cell is `O` or a tag with a type, as hardly any word is.
pub(crate) fn is_tag(cell: &str) -> bool {
    TagScheme::Grobid.is_outside(cell) || span_kind(cell).is_some()
}

#[cfg(test)]
mod tests {
    use super::TagScheme::{self, Bare, Grobid, Prefix, Suffix};

    fn detect(labels: &str) -> Option<TagScheme> {
        TagScheme::detect(&labels.split(' ').map(String::from).collect::<Vec<_>>())
    }

    fn spans(labels: &str) -> Vec<(usize, usize, &str)> {
        let mut found = Vec::new();
        detect(labels).unwrap().spans(&labels.split(' ').collect::<Vec<_>>(), &mut found);
        found
    }

    #[test]
    fn every_scheme_spells_the_same_spans() {
        let schemes = [
            "I-A I-A I-A B-A O I-B-2 I-A",
            "B-A I-A I-A B-A O B-B-2 B-A",
            "I-A I-A E-A I-A O I-B-2 I-A",
            "B-A I-A E-A S-A O S-B-2 S-A",
            "B-A I-A L-A U-A O U-B-2 U-A",
            "B_A M_A E_A S_A O S_B-2 S_A",
            "A-B A-I A-I A-B O B-2-B A-B",
            "A_B A_M A_E A_S O B-2_S A_S",
        ];
        for scheme in schemes {
            let expected = [(0, 2, "A"), (3, 3, "A"), (5, 5, "B-2"), (6, 6, "A")];
            assert_eq!(spans(scheme), expected, "{scheme}");
        }
        assert_eq!(
            spans("I-<a> <a> I-<a> I-<other> <other> <b>"),
            [(0, 1, "<a>"), (2, 2, "<a>"), (5, 5, "<b>")]
        );
        assert_eq!(spans("PER PER O LOC PER"), [(0, 1, "PER"), (3, 3, "LOC"), (4, 4, "PER")]);
    }

    #[test]
    fn only_tag_schemes_mark_spans() {
        let cases = [
            ("B M E S", Some(Prefix)),
            ("O I-PER", Some(Prefix)),
            ("S M L", None),
            ("tag B-X I-X O", Some(Prefix)),
            ("tag B I O", Some(Prefix)),
            ("IN DT B-X O", None),
            ("A B", None),
            ("A B AB O", None),
            ("O", None),
            ("é-B é-I O", Some(Suffix)),
            ("N-S N-P V-S", None),
            ("I-<title> <title>", Some(Grobid)),
            ("B-<title> I-<title> O", Some(Prefix)),
            ("O PER LOC", Some(Bare)),
            ("author title", None),
        ];
        for (labels, expected) in cases {
            assert_eq!(detect(labels), expected, "{labels}");
        }
    }
}
