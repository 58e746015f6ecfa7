//! Vector arithmetic on padded rows, and the only `unsafe` in the library.
//!
//! A kernel is generic over the instruction set and always inlined. A caller enters
//! [`vectorised!`] once per example or step, which picks AVX-512, AVX2, SSE or NEON at run time;
//! every function between that macro and a kernel must be `#[inline(always)]`, or it is compiled
//! for the baseline CPU. A large function with several callers is compiled only once for each
//! instruction set if it wraps its body in `vectorised!(@ simd, ...)` instead.
//!
//! Each kernel has a scalar twin in `plain`, and tests compare the two.

#[cfg(feature = "train")]
pub(crate) mod double;
mod matrix;
pub(crate) mod net;
#[cfg(test)]
mod plain;
#[cfg(test)]
mod tests;
mod text;
mod vector;

pub(crate) use fearless_simd::Simd;
pub(crate) use matrix::Matrix;
pub(crate) use text::*;
pub(crate) use vector::*;

/// Floats per vector, and per cache line. Every row that a kernel sees is a multiple of this.
pub(crate) const LANES: usize = 16;

/// The row width that holds `count` values.
pub(crate) fn padded(count: usize) -> usize {
    count.max(1).next_multiple_of(LANES)
}

/// Evaluates an expression with `simd` bound to the best instruction set of this CPU.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
    (@ $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}

/// The x86-64 version. Each instruction set adds a third to the compile time, so SSE4.2 runs as
/// SSE2. Unit tests and the fuzzer also use SSE2; the command's tests cover the CPU's best set.
#[cfg(target_arch = "x86_64")]
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        match fearless_simd::Level::new() {
            #[cfg(not(any(test, fuzzing)))]
            fearless_simd::Level::Avx512($simd) => $crate::model::kernels::vectorised!(@ $simd, $body),
            level => match level.as_avx2() {
                #[cfg(not(any(test, fuzzing)))]
                Some($simd) => $crate::model::kernels::vectorised!(@ $simd, $body),
                _ => {
                    let $simd = level.as_sse2().expect("it is x86-64");
                    $crate::model::kernels::vectorised!(@ $simd, $body)
                }
            },
        }
    };
    (@ $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}
pub(crate) use vectorised;

/// Asks the CPU to start loading the cache line of `value`. It has no other effect.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_to::<T, true>(value);
}

/// Like [`prefetch`], but only into the L2 cache, which allows more loads in flight at once.
#[inline(always)]
pub(crate) fn prefetch_far<T>(value: &T) {
    prefetch_to::<T, false>(value);
}

/// Like [`prefetch`], for a line that is about to be written. Other cores give their copies up.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch_to_write<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: The instruction changes no memory, and x86-64 CPUs that lack it pass over it.
    unsafe {
        std::arch::asm!(
            "prefetchw [{}]",
            in(reg) std::ptr::from_ref(value),
            options(nostack, preserves_flags, readonly)
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

#[inline(always)]
#[allow(unsafe_code)]
fn prefetch_to<T, const NEAR: bool>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of every x86-64 CPU, and the pointer comes from a live reference.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match NEAR {
            true => _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(value).cast()),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Prefetches the start of a row; the hardware follows a longer one by itself.
#[inline(always)]
pub(crate) fn prefetch_row(row: &[f32]) {
    for line in 0..4 {
        if let Some(value) = row.get(line * LANES) {
            prefetch(value);
        }
    }
}
