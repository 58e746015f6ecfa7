//! A C library that predicts with a trained model. `scripts/c-header` turns this file into
//! `include/aitken.h`, so the comments of the public items are written for C.
#![allow(unsafe_code, reason = "C passes raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "each comment says what its pointers must be")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::ptr;

use aitken::{JsonPredictor, Model};

/// An open model. Any number of threads may predict with one at the same time.
pub struct AitkenModel(JsonPredictor);

// C shares a model among threads, which the compiler cannot see.
const _: () = is_shareable::<AitkenModel>();
const fn is_shareable<T: Send + Sync>() {}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Opens a model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR. Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aitken_open(path: *const c_char) -> *mut AitkenModel {
    or_null(|| {
        // SAFETY: the caller gives NULL or a C string.
        let path = as_path(unsafe { c_string(path, "path") }?)?;
        let model = Model::open(path).map_err(|error| error.to_string())?;
        Ok(Box::into_raw(Box::new(AitkenModel(JsonPredictor::new(model)))))
    })
}

/// Answers a record, which is one JSON value in UTF-8, with the line that `aitken predict --json`
/// prints for it, without the line end. Release it with `aitken_free`. Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aitken_predict(
    model: *const AitkenModel,
    record: *const c_char,
) -> *mut c_char {
    // SAFETY: the caller gives NULL or an open model, and NULL or a C string.
    unsafe { answer(model, record, JsonPredictor::predict) }
}

/// Like `aitken_predict`, with the probability of every label, as `--probabilities` adds them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aitken_predict_with_probabilities(
    model: *const AitkenModel,
    record: *const c_char,
) -> *mut c_char {
    // SAFETY: the caller gives NULL or an open model, and NULL or a C string.
    unsafe { answer(model, record, JsonPredictor::predict_with_probabilities) }
}

/// The message of this thread's last failure, or an empty string. It belongs to the library, and
/// lasts until this thread fails again or ends.
#[unsafe(no_mangle)]
pub extern "C" fn aitken_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"this thread is ending".as_ptr())
}

/// Releases an answer, which may be NULL. Its text must be as long as it was returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aitken_free(answer: *mut c_char) {
    if !answer.is_null() {
        // SAFETY: the pointer has come from `CString::into_raw`, and is released once.
        drop(unsafe { CString::from_raw(answer) });
    }
}

/// Releases a model, which may be NULL. No thread may be predicting with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aitken_close(model: *mut AitkenModel) {
    if !model.is_null() {
        // SAFETY: the pointer has come from `Box::into_raw`, and is released once.
        drop(unsafe { Box::from_raw(model) });
    }
}

/// Each pointer must be null or valid.
unsafe fn answer(
    model: *const AitkenModel,
    record: *const c_char,
    predict: fn(&JsonPredictor, &str) -> aitken::Result<String>,
) -> *mut c_char {
    or_null(|| {
        // SAFETY: both pointers are null or valid.
        let (model, record) = unsafe { (model.as_ref(), c_string(record, "record")) };
        let model = model.ok_or("the model is NULL")?;
        let record = record?.to_str().map_err(|error| {
            format!("this record is not UTF-8, at byte {}", error.valid_up_to() + 1)
        })?;
        let line = predict(&model.0, record).map_err(|error| error.to_string())?;
        Ok(CString::new(line).expect("JSON escapes NUL").into_raw())
    })
}

/// The pointer must be null, or point to a C string that outlives the result.
unsafe fn c_string<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr, String> {
    if pointer.is_null() {
        return Err(format!("the {name} is NULL"));
    }
    // SAFETY: the pointer is not null, so it is a C string.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

#[cfg(unix)]
fn as_path(path: &CStr) -> Result<&Path, String> {
    use std::os::unix::ffi::OsStrExt;
    Ok(std::ffi::OsStr::from_bytes(path.to_bytes()).as_ref())
}

#[cfg(not(unix))]
fn as_path(path: &CStr) -> Result<&Path, String> {
    path.to_str().map(Path::new).map_err(|_| "the path is not UTF-8".to_owned())
}

/// The result of some work. After an error or a panic, it is null, and this thread has the message.
fn or_null<T>(work: impl FnOnce() -> Result<*mut T, String>) -> *mut T {
    // A model never changes, and a panic drops the memory that its call was writing.
    let message = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(result)) => return result,
        Ok(Err(message)) => message,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            format!("this is a bug in aitken: {cause}")
        }
    };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending may have dropped its storage already.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    ptr::null_mut()
}

// All else is tested from C, by `tests/test_deployment.py`.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert!(or_null::<u8>(|| panic!("index {}\0", 7)).is_null());
        // SAFETY: the message lasts until this thread fails again.
        let message = unsafe { CStr::from_ptr(aitken_error()) };
        assert_eq!(message, c"this is a bug in aitken: index 7\\0");
    }
}
