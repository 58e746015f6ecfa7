//! The signals that make a run with checkpoints save and end.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use aitken::Stop;
use signal_hook::consts::signal;

#[cfg(unix)]
const SIGNALS: [c_int; 3] = [signal::SIGINT, signal::SIGTERM, signal::SIGHUP];
#[cfg(not(unix))]
const SIGNALS: [c_int; 3] = [signal::SIGINT, signal::SIGTERM, signal::SIGBREAK];

/// A stop that any of the signals requests. One that is ignored, as under `nohup`, stays so.
pub fn stop_on_signals() -> io::Result<Stop> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)) {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag.into())
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe library reads how a signal is handled")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills in the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
