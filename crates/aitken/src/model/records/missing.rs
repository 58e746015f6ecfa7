//! The marks that stand for a missing value in a table.

/// In a column of numbers or times, these mean that the value is missing, in any letter case.
pub(crate) const MARKS: [&str; 33] = [
    "",
    "?",
    ".",
    "..",
    "-",
    "--",
    "---",
    "–",
    "—",
    "\\n",
    "na",
    "n/a",
    "n.a.",
    "<na>",
    "nan",
    "-nan",
    "nat",
    "null",
    "<null>",
    "(null)",
    "none",
    "nil",
    "missing",
    "unknown",
    "undefined",
    "#n/a",
    "#na",
    "#div/0!",
    "#null!",
    "#num!",
    "#ref!",
    "#value!",
    "0000-00-00",
];

/// Whether a cell says that a number or a time is missing.
pub(crate) fn is_missing(cell: &str) -> bool {
    MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// Whether a cell has one of the few marks that count in a schema without tidy cells.
pub(crate) fn is_basic_mark(cell: &str) -> bool {
    matches!(cell, "" | "?" | "NA" | "N/A" | "#N/A" | "n/a" | "null" | "NULL" | "None" | "\\N")
}

/// Whether a cell says that a category is missing. Only what programs write for a null does,
/// since `None`, `unknown` or `-` may well be a category.
pub(crate) fn is_null(cell: &str) -> bool {
    (is_basic_mark(cell) && cell != "None") || matches!(cell, "nan" | "NaN" | "<NA>" | "NaT")
}
