//! Some of an input's records, and the way back from them to their places in the whole.

use std::ops::Range;

use crate::model::error::Error;

/// Ranges of numbers, counted from 0, that ascend and do not overlap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges {
    ranges: Vec<Range<u64>>,
    /// For each range, how many numbers it and all earlier ones hold.
    totals: Vec<u64>,
}

impl Ranges {
    pub fn len(&self) -> u64 {
        self.totals.last().copied().unwrap_or(0)
    }

    pub fn contains(&self, number: u64) -> bool {
        let at = self.ranges.partition_point(|range| range.end <= number);
        self.ranges.get(at).is_some_and(|range| range.contains(&number))
    }

    /// Whether a gap follows the first `count` numbers.
    pub fn has_gap_after(&self, count: u64) -> bool {
        self.totals.binary_search(&count).is_ok()
    }

    /// The numbers that have these places, if all the ranges are laid end to end.
    pub fn at(&self, places: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.totals.partition_point(|&total| total <= places.start);
        let rest = self.ranges[first..].iter().zip(&self.totals[first..]);
        rest.map_while(move |(range, &total)| {
            let before = total - (range.end - range.start);
            let (from, to) = (places.start.max(before), places.end.min(total));
            (from < to).then(|| range.start + (from - before)..range.start + (to - before))
        })
    }

    /// The number that has this place, where both are counted from 1.
    fn nth(&self, place: u64) -> Option<u64> {
        self.at(place.saturating_sub(1)..place).next().map(|range| range.end)
    }
}

impl FromIterator<Range<u64>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut all = Self::default();
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let total = all.len() + (range.end - range.start);
            let mut start = range.start;
            if let Some(joined) = all.ranges.pop_if(|last| last.end == range.start) {
                start = joined.start;
                all.totals.pop();
            }
            all.ranges.push(start..range.end);
            all.totals.push(total);
        }
        all
    }
}

/// The part of an input that is read. Text and arrays become shorter files by it, and the readers
/// of Parquet and of folders pass over the other records themselves.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    /// The rows, sentences or pictures.
    pub records: Ranges,
    /// In text, the lines and the bytes of those records and of any header.
    pub lines: Ranges,
    pub bytes: Ranges,
}

impl Selection {
    /// Turns an error's place in the shorter file into its place in the whole.
    pub fn renumber(&self, error: Error) -> Error {
        error.map_line(|line| self.lines.nth(line)).map_row(|row| self.records.nth(row))
    }
}

/// The contents of a shorter file: some new bytes, and then pieces of the whole file.
#[derive(Debug)]
pub(crate) struct Excerpt {
    pub header: Vec<u8>,
    pub pieces: Ranges,
}

impl Excerpt {
    pub fn size(&self) -> u64 {
        self.header.len() as u64 + self.pieces.len()
    }

    /// Fills `out` from an offset. `read_whole` does the same for the whole file.
    pub fn read(
        &self,
        offset: u64,
        out: &mut [u8],
        read_whole: &dyn Fn(u64, &mut [u8]) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        let header = self.header.get(offset as usize..).unwrap_or_default();
        let (start, mut rest) = out.split_at_mut(header.len().min(out.len()));
        start.copy_from_slice(&header[..start.len()]);
        let from = offset.saturating_sub(self.header.len() as u64);
        for piece in self.pieces.at(from..from + rest.len() as u64) {
            let part;
            (part, rest) = rest.split_at_mut((piece.end - piece.start) as usize);
            read_whole(piece.start, part)?;
        }
        if rest.is_empty() { Ok(()) } else { Err(std::io::ErrorKind::UnexpectedEof.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_an_excerpt_reads_as_that_of_a_copy() {
        let (whole, copy) = (b"0123456789abcdef", b"HD1234789f");
        let pieces = [1..3, 3..5, 6..6, 7..10, 15..16].into_iter().collect();
        let excerpt = Excerpt { header: b"HD".to_vec(), pieces };
        let read_whole =
            |at, out: &mut [u8]| std::io::Read::read_exact(&mut &whole[at as usize..], out);
        for from in 0..=copy.len() {
            for to in from..=copy.len() {
                let mut out = vec![0; to - from];
                excerpt.read(from as u64, &mut out, &read_whole).unwrap();
                assert_eq!(out, copy[from..to]);
            }
        }
        assert!(excerpt.read(9, &mut [0; 2], &read_whole).is_err());
    }
}
