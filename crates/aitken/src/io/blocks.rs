//! The order in which the blocks of a large file are read.
//!
//! A shuffle buffer fixes the order only within its own length. Feeding it blocks from all over
//! the file fixes the rest (Xu et al. 2022, CorgiPile). Steps of about 0.618 of the file spread any
//! run of blocks evenly, where random ones would clump, and need no table.

/// A block has at most this many bytes or records, so that the shuffle buffer holds hundreds.
pub(crate) const BLOCK_BYTES: usize = 128 << 10;
pub(crate) const BLOCK_RECORDS: usize = 512;

/// A permutation of the block numbers below a count.
#[derive(Clone)]
pub(crate) struct BlockOrder {
    count: u64,
    stride: u64,
    next: u64,
    left: u64,
}

fn coprime(a: u64, b: u64) -> bool {
    if b == 0 { a == 1 } else { coprime(b, a % b) }
}

impl BlockOrder {
    /// Without a seed, the blocks come in their original order.
    pub fn new(count: u64, seed: Option<u64>) -> Self {
        let Some(seed) = seed.filter(|_| count > 0) else {
            return Self { count, stride: 1, next: 0, left: count };
        };
        let golden = (count as f64 * 0.618_033_988_749_895).round() as u64;
        let stride = (golden..).find(|&stride| coprime(count, stride)).unwrap_or(1);
        let next = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) % count;
        Self { count, stride, next, left: count }
    }

    /// Keeps only the blocks between two fractions of the order.
    pub fn share(self, share: Option<[f64; 2]>) -> Self {
        let Some(share) = share.filter(|_| self.count > 0) else { return self };
        let [from, to] =
            share.map(|share| ((share * self.count as f64).ceil() as u64).min(self.count));
        let next = (u128::from(self.next) + u128::from(from) * u128::from(self.stride))
            % u128::from(self.count);
        Self { next: next as u64, left: to.saturating_sub(from), ..self }
    }
}

impl Iterator for BlockOrder {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        let after = (self.next + self.stride) % self.count;
        Some(std::mem::replace(&mut self.next, after))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_comes_once_and_any_run_of_them_is_spread_out() {
        for count in (0..300).chain([5000, 8192, 30_030]) {
            let order: Vec<u64> = BlockOrder::new(count, Some(count)).collect();
            let mut sorted = order.clone();
            sorted.sort();
            assert_eq!(sorted, BlockOrder::new(count, None).collect::<Vec<_>>());
            assert_eq!(sorted, (0..count).collect::<Vec<_>>());
            for run in order.chunks_exact(256) {
                let low = run.iter().filter(|&&block| block < count / 4).count();
                assert!(low.abs_diff(64) <= 8, "{low} of 256 among {count}");
            }
        }
    }
}
