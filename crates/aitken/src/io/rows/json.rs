//! JSON lines: one object a line, whose keys name the columns of a table.

use hashbrown::HashSet;

use crate::io::breaks::{Breaks, records};
use crate::io::encoding::not_utf8;
use crate::io::line_ends::count_lines;
use crate::io::nested::label_list;
use crate::model::error::{Error, Result};
use crate::model::json::fields::{Flattener, Renames};
use crate::model::json::syntax::without_python_words;
use crate::model::records::block::{Fields, Value};
use crate::model::records::nested::SEPARATOR;

/// The format is detected from this many lines.
const DETECTION_LINES: usize = 100;

/// Whether the first line, or at least half of the first lines, look like JSON objects.
pub(crate) fn is_json_lines(text: &[u8]) -> bool {
    let lines = records(text, Breaks::Lines).take(DETECTION_LINES);
    let lines: Vec<_> = lines.map(|line| text[line].trim_ascii()).collect();
    let is_object = |line: &&&[u8]| {
        let inside = line.strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}"));
        inside.is_some_and(|inside| inside.trim_ascii().first().is_none_or(|&first| first == b'"'))
    };
    let are_most = 2 * lines.iter().filter(is_object).count() >= lines.len();
    lines.first().is_some_and(|first| is_object(&first) || are_most)
}

/// Refuses text that starts as one JSON document, and not as JSON lines.
pub(crate) fn refuse_document(text: &[u8]) -> Result<()> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let Some((&first, rest)) = text.split_first() else { return Ok(()) };
    let next = rest.trim_ascii_start();
    let has_line_end = rest[..rest.len() - next.len()].iter().any(|byte| b"\r\n".contains(byte));
    match (first, next.first()) {
        (b'[', Some(b'{')) => Err(Error::data("this is one JSON array, and not JSON lines").remedy(
            "write one object a line, as `jq -c '.[]'` does, or pandas' to_json(orient=\"records\", lines=True)",
        )),
        (b'[', Some(b'[')) => Err(Error::data("this is a JSON array of arrays, and not JSON lines")
            .remedy("write one object a line, with the names of the columns as its keys")),
        (b'{', Some(b'"')) if has_line_end => {
            Err(Error::data("this is JSON with objects of several lines, and not JSON lines")
                .remedy("write one object a line, as `jq -c .` does"))
        }
        _ => Ok(()),
    }
}

/// Refuses a file of one object that holds whole columns or a list of rows, as pandas writes by
/// default. It would be learned as one very wide row.
pub(crate) fn refuse_single_object(text: &[u8]) -> Result<()> {
    let mut lines = records(text, Breaks::Lines);
    let (Some(line), None) = (lines.next(), lines.next()) else { return Ok(()) };
    let object = serde_json::from_slice::<serde_json::Map<_, _>>(&text[line]).unwrap_or_default();
    if object.is_empty() || !object.values().all(|value| value.is_object() || value.is_array()) {
        return Ok(());
    }
    Err(Error::data("this is one JSON object that holds a whole table, and not JSON lines")
        .remedy("write one object a line, as pandas' to_json(orient=\"records\", lines=True) does"))
}

/// The rows of some whole lines of UTF-8.
pub(crate) struct JsonRows {
    /// A row for each line that is not blank, and the offset of that line in the text.
    pub rows: Vec<Fields>,
    pub offsets: Vec<usize>,
    /// The index and the error of each malformed row, which has no fields.
    pub faults: Vec<(usize, Error)>,
}

impl JsonRows {
    /// Parses at most `limit` rows. A list under the key `label_list` is a set of labels.
    pub fn parse(text: &[u8], limit: usize, renames: &Renames, label_list: Option<&str>) -> Self {
        let (mut rows, mut offsets, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        let mut flattener = Flattener::new(renames.clone(), label_list);
        for line in records(text, Breaks::Lines).take(limit) {
            offsets.push(line.start);
            let line = str::from_utf8(&text[line]).map_err(|_| not_utf8(0));
            let fields = line.and_then(|line| flattener.parse(line));
            rows.push(fields.unwrap_or_else(|error| {
                faults.push((rows.len(), error));
                Fields::default()
            }));
        }
        Self { rows, offsets, faults }
    }
}

/// The key whose lists hold the labels in the first `limit` lines, if any. `given` is `--label`.
pub(crate) fn find_label_list(text: &[u8], limit: usize, given: Option<&str>) -> Option<String> {
    let mut fields = serde_json::Map::new();
    for line in records(text, Breaks::Lines).take(limit).map(|line| &text[line]) {
        let line = String::from_utf8_lossy(line);
        if !fields.is_empty() && !line.contains('[') {
            continue;
        }
        let line = without_python_words(&line).map_or(line, Into::into);
        for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(&line).unwrap_or_default()
        {
            // A key's first list decides, since a later bad one is reported as such.
            let kept = fields.entry(key).or_insert(serde_json::Value::Null);
            if kept.as_array().is_none_or(Vec::is_empty) && value.is_array() {
                *kept = value;
            }
        }
    }
    let is_plain =
        |list: &Vec<serde_json::Value>| !list.iter().any(|own| own.is_array() || own.is_object());
    let fields =
        fields.iter().map(|(key, value)| (key.trim(), value.as_array().is_some_and(is_plain)));
    label_list(&Vec::from_iter(fields), given)
}

/// The number of the line that starts at an offset.
pub(crate) fn line_of(text: &[u8], offset: usize) -> u64 {
    count_lines(&text[..offset]) + 1
}

/// The rows without each null that stands for a whole object or list, which must not become a
/// column beside the parts that other rows have.
pub(crate) fn without_null_parents(rows: &[Fields]) -> Vec<Fields> {
    let names: HashSet<_> = rows.iter().flat_map(Fields::iter).map(|(name, _)| name).collect();
    let parents =
        names.iter().flat_map(|name| name.match_indices(SEPARATOR).map(|(at, _)| &name[..at]));
    let parents: HashSet<_> = parents.collect();
    let without = |row: &Fields| {
        let mut kept = Fields::default();
        for (name, value) in row.iter() {
            if !(parents.contains(name) && matches!(value, Value::Number(own) if own.is_nan())) {
                kept.push(name, value);
            }
        }
        kept
    };
    rows.iter().map(without).collect()
}
