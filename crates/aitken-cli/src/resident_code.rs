//! Keeps the program's own code from counting against `--max-memory`.
//!
//! Code that has run once stays in the resident set, together with its neighbours, although a run
//! needs only a small part of it at any time. That can be half of a small bound.

/// From now on, the pages of code that are not in use leave the process. The system keeps them in
/// its cache of files, from which a page comes back when it is needed.
pub fn release_regularly() {
    #[cfg(target_os = "linux")]
    linux::release_regularly();
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ops::Range;
    use std::time::Duration;

    /// Mapping the pages in use again after this long takes well under a hundredth of the time.
    const INTERVAL: Duration = Duration::from_millis(10);

    pub fn release_regularly() {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
        let ranges = unchanged_code(&maps, release_regularly as fn() as usize);
        release(&ranges);
        let _ = std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(INTERVAL);
                release(&ranges);
            }
        });
    }

    #[expect(unsafe_code, reason = "the standard library cannot unmap pages")]
    fn release(ranges: &[Range<usize>]) {
        for range in ranges {
            // SAFETY: these pages equal those of their file, so the next access reads the same bytes.
            unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) };
        }
    }

    struct Mapping<'a> {
        range: Range<usize>,
        inode: &'a str,
        is_unchanged: bool,
    }

    /// The read-only mappings, without a changed page, of the file that holds this address.
    fn unchanged_code(smaps: &str, address: usize) -> Vec<Range<usize>> {
        let (mut all, mut is_read_only) = (Vec::<Mapping>::new(), false);
        for line in smaps.lines() {
            let words = Vec::from_iter(line.split_whitespace());
            let hex = |text| usize::from_str_radix(text, 16).ok();
            let range = |text| str::split_once(text, '-').and_then(|(a, b)| Some(hex(a)?..hex(b)?));
            match (&words[..], all.last_mut()) {
                (["Anonymous:", size, ..], Some(last)) => {
                    last.is_unchanged = is_read_only && *size == "0"
                }
                (&[addresses, access, _, _, inode, ..], _) => {
                    if let Some(range) = range(addresses) {
                        is_read_only = !access.contains('w') && inode != "0";
                        all.push(Mapping { range, inode, is_unchanged: false });
                    }
                }
                _ => {}
            }
        }
        let own = all.iter().find(|mapping| mapping.range.contains(&address)).map(|own| own.inode);
        let unchanged = all.into_iter().filter(|each| each.is_unchanged && Some(each.inode) == own);
        unchanged.map(|mapping| mapping.range).collect()
    }

    #[test]
    fn only_unchanged_read_only_pages_of_the_program_are_released() {
        let mapping = |range, access, inode, changed| {
            format!("{range} {access} 0 fe:00 {inode} /a b\nRss: 8 kB\nAnonymous: {changed} kB\n")
        };
        let smaps = [
            mapping("10-20", "r--p", 7, 0),
            mapping("20-30", "r-xp", 7, 0),
            mapping("30-40", "r--p", 7, 4),
            mapping("40-50", "rw-p", 7, 0),
            mapping("50-60", "r-xp", 8, 0),
            mapping("60-70", "r-xp", 0, 0),
        ];
        assert_eq!(unchanged_code(&smaps.concat(), 0x28), [0x10..0x20, 0x20..0x30]);
        assert!(unchanged_code(&smaps.concat(), 0x68).is_empty());
    }
}
