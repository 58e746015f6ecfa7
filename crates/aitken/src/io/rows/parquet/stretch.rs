//! The rows of a Parquet file that are to be read, by row group.

use std::ops::Range;

use crate::io::selection::Selection;

/// Some rows of one row group.
#[derive(Clone)]
pub(crate) struct Stretch {
    pub group: usize,
    /// The numbers of the rows in their file, from 0. The ranges ascend and do not overlap.
    pub ranges: Vec<Range<usize>>,
}

impl Stretch {
    pub fn rows(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }
}

/// The parts of whole row groups that lie in some ranges of rows, which must not overlap. With a
/// selection, the ranges count only its rows.
pub(crate) fn within(
    groups: &[Stretch],
    selection: Option<&Selection>,
    mut wanted: Vec<Range<usize>>,
) -> Vec<Stretch> {
    if let Some(selection) = selection {
        let rows =
            wanted.iter().flat_map(|own| selection.records.at(own.start as u64..own.end as u64));
        wanted = rows.map(|rows| rows.start as usize..rows.end as usize).collect();
    }
    wanted.sort_by_key(|range| range.start);
    let part = |group: &Stretch| {
        let Range { start, end } = group.ranges[0];
        let first = wanted.partition_point(|range| range.end <= start);
        let inside = wanted[first..].iter().take_while(|range| range.start < end);
        let ranges = inside.map(|range| range.start.max(start)..range.end.min(end));
        Stretch { group: group.group, ranges: ranges.collect() }
    };
    groups.iter().map(part).filter(|stretch| stretch.rows() > 0).collect()
}
