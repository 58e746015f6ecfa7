//! Detects that a share ε of two classes' labels is flipped at random, and learns in spite of it.
//!
//! ```text
//! p(y) = ε + (1 − 2ε) σ(y s)
//! ```
//!
//! The logistic loss pays for a flipped label in proportion to its score, so such rows pull hardest
//! and blur the boundary. Under this loss their pull fades. It is not convex, so ε is fitted only on
//! rows that the weights have yet to learn from, together with a factor on the scores.

/// A score for the right class, and the row's weight.
pub(super) type Margin = (f64, f64);

/// Noise must explain this share of the log loss to be assumed, and the second share to stay so.
/// A boundary that is merely not straight gains a few percent.
const GAINS: (f64, f64) = (0.1, 0.02);

/// Fewer wrong rows than this are no evidence.
const LEAST_WRONG: usize = 100;

/// The range of ε. With more, rows of another kind are likelier than flipped labels.
const RATES: (f64, f64) = (1e-4, 0.25);

/// The range of the factor on the scores. Noise makes a logistic model too unsure, never too sure.
const FACTORS: (f64, f64) = (0.7, 2.0);

const ITERATIONS: usize = 8;

/// The chance of a flipped label, and the factor on the scores that goes with it.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub rate: f64,
    pub factor: f64,
}

impl Noise {
    /// Fisher scoring on the rate, unless that is 0, and on the logarithm of the factor. Returns
    /// the result, and the loss before the last step.
    fn fit(mut self, margins: &[Margin]) -> (Self, f64) {
        let mut loss = 0.0;
        for _ in 0..ITERATIONS {
            let (mut slopes, mut information) = ([0.0; 2], [1e-9, 0.0, 1e-9]);
            loss = 0.0;
            for &(margin, weight) in margins {
                let score = (self.factor * margin).clamp(-30.0, 30.0);
                let sure = (1.0 + (-score).exp()).recip();
                let chance = self.rate + (1.0 - 2.0 * self.rate) * sure;
                let by_factor = (1.0 - 2.0 * self.rate) * sure * (1.0 - sure) * score;
                let by_rate = if self.rate > 0.0 { 1.0 - 2.0 * sure } else { 0.0 };
                let precision = weight / (chance * (1.0 - chance));
                loss -= weight * chance.ln();
                slopes[0] += weight * by_factor / chance;
                slopes[1] += weight * by_rate / chance;
                information[0] += precision * by_factor * by_factor;
                information[1] += precision * by_factor * by_rate;
                information[2] += precision * by_rate * by_rate;
            }
            let [a, b, c] = information;
            let step = [c * slopes[0] - b * slopes[1], a * slopes[1] - b * slopes[0]];
            let step = step.map(|part| part / (a * c - b * b));
            self.factor *= step[0].clamp(-0.5, 0.5).exp();
            if self.rate > 0.0 {
                self.rate = (self.rate + step[1]).max(self.rate / 4.0).clamp(RATES.0, 0.4);
            }
        }
        (self, loss)
    }

    /// The noise that these rows show, given the present `rate`. `None` if there is none, and was
    /// none before.
    pub fn of(margins: &[Margin], rate: f64) -> Option<Self> {
        let start = Self { rate: rate.max(0.01), factor: 1.0 };
        let (noisy, noisy_loss) = start.fit(margins);
        let (plain, plain_loss) = Self { rate: 0.0, ..start }.fit(margins);
        let gain = 1.0 - noisy_loss / plain_loss;
        let is_noisy = noisy.rate <= RATES.1
            && match rate {
                0.0 => {
                    let wrong = margins.iter().filter(|row| row.0 < 0.0).count();
                    gain >= GAINS.0 && noisy.factor > 1.0 && wrong >= LEAST_WRONG
                }
                _ => gain >= GAINS.1,
            };
        match is_noisy {
            true => Some(Self { factor: noisy.factor.clamp(FACTORS.0, FACTORS.1), ..noisy }),
            false => Some(plain).filter(|plain| rate > 0.0 && plain.factor.is_finite()),
        }
    }
}
