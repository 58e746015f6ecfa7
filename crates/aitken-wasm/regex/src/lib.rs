//! Runs a tokenizer's regular expression for the npm package. Few models have one, and the engine and
//! its Unicode tables are large, so they are a module of their own that is loaded on demand.
#![allow(unsafe_code, reason = "the exports keep their names")]

#[path = "../../src/buffer.rs"]
mod buffer;

use std::cell::OnceCell;

use regex::Regex;

use buffer::replace_buffer;

thread_local! {
    static PATTERN: OnceCell<Regex> = const { OnceCell::new() };
}

/// Compiles the expression in the buffer. Returns whether it could.
#[unsafe(no_mangle)]
pub extern "C" fn pattern_open() -> bool {
    replace_buffer(|bytes| {
        let pattern = Regex::new(&String::from_utf8_lossy(bytes));
        let pattern = pattern.map_err(|error| format!("the model is damaged: {error}"))?;
        PATTERN.with(|own| _ = own.set(pattern));
        Ok("")
    })
}

/// Replaces the text in the buffer with the start and the end of each match, in 32 bits each.
#[unsafe(no_mangle)]
pub extern "C" fn pattern_find_matches() -> bool {
    replace_buffer(|bytes| {
        let text = str::from_utf8(bytes).map_err(|_| "this text is not UTF-8")?;
        PATTERN.with(|own| {
            let matches = own.get().ok_or("no expression is open")?.find_iter(text);
            let offsets = matches.flat_map(|found| [found.start() as u32, found.end() as u32]);
            Ok(Vec::from_iter(offsets.flat_map(u32::to_le_bytes)))
        })
    })
}
