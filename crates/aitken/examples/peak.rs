//! Prints how many multiply-adds a second this CPU does at best, on the given number of threads.
//! The net's benchmark compares its own rate with this.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// Enough independent sums to hide the latency, and few enough to stay in registers.
const SUMS: usize = 12;
const ROUNDS: usize = 100_000_000;

/// Returns the multiply-adds done.
#[inline(always)]
fn spin<S: Simd>(simd: S) -> usize {
    let [factor, term] = black_box([0.5, 1.0]).map(|value| S::f32s::splat(simd, value));
    let mut sums = black_box([term; SUMS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    ROUNDS * SUMS * S::f32s::LEN
}

fn rate(threads: usize) -> f64 {
    let start = Instant::now();
    let done: usize = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| dispatch!(Level::new(), simd => spin(simd)));
        let workers: Vec<_> = (0..threads).map(spawn).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    done as f64 / start.elapsed().as_secs_f64()
}

fn main() {
    let threads = std::env::args().nth(1).map_or(1, |text| text.parse().expect("a thread count"));
    println!("{:e}", (0..5).map(|_| rate(threads)).fold(0.0, f64::max));
}
