//! Finds the ends of lines, which are LF, CRLF or CR.

use memchr::memchr2;

pub(crate) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The offset after the line end at `at`.
pub(crate) fn past(bytes: &[u8], at: usize) -> usize {
    at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))
}

pub(crate) fn line_end(bytes: &[u8], from: usize) -> Option<usize> {
    memchr2(b'\n', b'\r', &bytes[from..]).map(|at| past(bytes, from + at))
}

/// The number of line ends.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone = |&at: &usize| bytes.get(at + 1) != Some(&b'\n');
    let count = memchr::memchr_iter(b'\n', bytes).count();
    (count + memchr::memchr_iter(b'\r', bytes).filter(lone).count()) as u64
}
