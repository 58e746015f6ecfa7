//! Writes CSV that a spreadsheet can open without running any cell as a formula.

/// A spreadsheet takes a cell that starts with one of these for a formula. Some read the full-width
/// forms alike.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Whether a cell is a sign alone, or one before digits as in `-5`, `-1,200.50 €` and `+44 20 7946`.
/// With no operator and no name, it can do no harm.
fn is_signed_number(cell: &str) -> bool {
    cell.strip_prefix(['+', '-']).is_some_and(|rest| {
        rest.chars().all(|c| c.is_ascii_digit() || " .,%$€£¥".contains(c))
            || cell.parse().is_ok_and(f64::is_finite)
    })
}

fn could_be_formula(cell: &str) -> bool {
    let text = cell.trim();
    cell.starts_with(['\t', '\r']) || (text.starts_with(FORMULA_STARTS) && !is_signed_number(text))
}

/// Appends one line. A cell that could be a formula gets an apostrophe before it.
pub(super) fn print_line(cells: impl Iterator<Item = impl AsRef<str>>, out: &mut Vec<u8>) {
    for (at, cell) in cells.enumerate() {
        let cell = cell.as_ref();
        // A spreadsheet may be set to split at semicolons and tabs too, and to drop outer blanks.
        let is_quoted = cell.contains([',', '"', '\n', '\r', ';', '\t']) || cell.trim() != cell;
        out.extend((at > 0).then_some(b','));
        out.extend(is_quoted.then_some(b'"'));
        out.extend(could_be_formula(cell).then_some(b'\''));
        out.extend_from_slice(cell.replace('"', "\"\"").as_bytes());
        out.extend(is_quoted.then_some(b'"'));
    }
    out.push(b'\n');
}
