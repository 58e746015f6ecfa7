//! The WebAssembly module of the npm package. `npm/model.js` is its only caller.
//!
//! Each instance of the module holds one model, so a trap harms no other, and JavaScript's garbage
//! collector frees a model with its instance. Bytes go in and out through one buffer: the caller
//! reserves it, fills it, calls a function, and reads the answer or the error from it.
#![allow(unsafe_code, reason = "the exports keep their names")]

use std::cell::{OnceCell, RefCell};

use aitken::{JsonPredictor, Model};

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static PREDICTOR: OnceCell<JsonPredictor> = const { OnceCell::new() };
}

/// Gives the buffer this length, and returns its address, or null if there is no room.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_reserve(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.clear();
        if buffer.try_reserve_exact(length).is_err() {
            return std::ptr::null_mut();
        }
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// The address of the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_address() -> *const u8 {
    BUFFER.with_borrow(|buffer| buffer.as_ptr())
}

/// The length of the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_length() -> usize {
    BUFFER.with_borrow(Vec::len)
}

/// Opens the model in the buffer, and replaces it with its description. Returns whether it could.
#[unsafe(no_mangle)]
pub extern "C" fn model_open() -> bool {
    replace_buffer(|bytes| {
        let model = Model::from_bytes(bytes).map_err(|error| error.to_string())?;
        Ok(PREDICTOR.with(|own| own.get_or_init(|| JsonPredictor::new(model)).describe()))
    })
}

/// Replaces the record in the buffer with its answer. Returns whether it could.
#[unsafe(no_mangle)]
pub extern "C" fn model_predict(probabilities: bool) -> bool {
    replace_buffer(|bytes| {
        let record = str::from_utf8(bytes).map_err(|_| "this record is not UTF-8")?;
        PREDICTOR.with(|own| {
            let predictor = own.get().ok_or("no model is open")?;
            let answer = match probabilities {
                true => predictor.predict_with_probabilities(record),
                false => predictor.predict(record),
            };
            answer.map_err(|error| error.to_string())
        })
    })
}

/// Replaces the buffer with the result of some work on it, or with its error.
fn replace_buffer(work: impl FnOnce(&[u8]) -> Result<String, String>) -> bool {
    BUFFER.with_borrow_mut(|buffer| {
        let result = work(buffer);
        let has_succeeded = result.is_ok();
        *buffer = result.unwrap_or_else(|error| error).into_bytes();
        has_succeeded
    })
}
