//! The WebAssembly module of the npm package. `npm/model.js` is its only caller.
//!
//! Each instance of the module holds one model, so a trap harms no other, and JavaScript's garbage
//! collector frees a model with its instance.
#![allow(unsafe_code, reason = "the exports keep their names")]

mod buffer;

use std::cell::OnceCell;

use aitken::{JsonPredictor, Model};

use buffer::replace_buffer;

thread_local! {
    static PREDICTOR: OnceCell<JsonPredictor> = const { OnceCell::new() };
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
