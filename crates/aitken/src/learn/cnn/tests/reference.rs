//! A net in 64 bits, one value at a time, straight from its description. It shares no code with
//! the layers, and reads the weights as the model file lays them out.

use crate::model::cnn::loss::Loss;
use crate::model::cnn::spec::{Item, Spec, Window};
use crate::model::kernels::net::Activation;
use crate::model::records::shape::Shape;

/// Every value worked out so far. Each has the slopes by which it depends on earlier ones.
#[derive(Default)]
pub struct Tape {
    pub values: Vec<f64>,
    slopes: Vec<Vec<(usize, f64)>>,
}

impl Tape {
    fn push(&mut self, value: f64, slopes: Vec<(usize, f64)>) -> usize {
        self.values.push(value);
        self.slopes.push(slopes);
        self.values.len() - 1
    }

    /// The sum of the products of the pairs, and of the biases.
    fn unit(&mut self, pairs: &[(usize, usize)], biases: &[usize]) -> usize {
        let values = &self.values;
        let sum = pairs.iter().map(|&(a, b)| values[a] * values[b]).sum::<f64>()
            + biases.iter().map(|&bias| values[bias]).sum::<f64>();
        let slopes = pairs.iter().flat_map(|&(a, b)| [(a, values[b]), (b, values[a])]);
        let slopes = slopes.chain(biases.iter().map(|&bias| (bias, 1.0))).collect();
        self.push(sum, slopes)
    }

    /// The derivative of the last value by each value.
    pub fn gradient(&self) -> Vec<f64> {
        let mut gradient = vec![0.0; self.values.len()];
        gradient[self.values.len() - 1] = 1.0;
        for (at, slopes) in self.slopes.iter().enumerate().rev() {
            slopes.iter().for_each(|&(from, slope)| gradient[from] += slope * gradient[at]);
        }
        gradient
    }
}

pub struct Reference<'a> {
    pub spec: &'a Spec,
    pub shape: Shape,
    pub classes: usize,
    pub loss: Loss,
}

/// For each place of the window, the pixel under each tap, or none in the padding.
fn patches(window: Window, from: Shape) -> ([usize; 2], Vec<Vec<Option<usize>>>) {
    let Window { size, stride, pad } = window;
    let starts =
        |axis: usize| (0..=from.sides()[axis] + 2 * pad[axis] - size[axis]).step_by(stride[axis]);
    let pixel = |y: usize, x: usize| {
        let (y, x) = (y.checked_sub(pad[0])?, x.checked_sub(pad[1])?);
        (y < from.height && x < from.width).then_some(y * from.width + x)
    };
    let patch =
        |y, x| (0..size[0] * size[1]).map(|t| pixel(y + t / size[1], x + t % size[1])).collect();
    let all = starts(0).flat_map(|y| starts(1).map(move |x| patch(y, x))).collect();
    ([starts(0).count(), starts(1).count()], all)
}

impl Reference<'_> {
    /// The tape starts with the weights, and ends with the image's loss.
    pub fn run(&self, weights: &[f64], image: &[f32], class: usize) -> Tape {
        let mut tape = Tape::default();
        weights.iter().for_each(|&weight| _ = tape.push(weight, Vec::new()));
        let mut maps: Vec<_> = image.iter().map(|&x| tape.push(x.into(), Vec::new())).collect();
        let (mut shape, mut first) = (self.shape, 0);
        for &item in &self.spec.0 {
            let (mut next, channels) = (Vec::new(), shape.channels);
            match item {
                Item::Input(_) => continue,
                Item::Conv { maps: count, window, kernel_biases } => {
                    let (sides, patches) = patches(window, shape);
                    let taps = patches[0].len() * channels;
                    let rows = taps + if kernel_biases { channels } else { 1 };
                    for (patch, map) in patches.iter().flat_map(|p| (0..count).map(move |m| (p, m)))
                    {
                        let weight = |row: usize| first + row * count + map;
                        let pair = |tap: usize| {
                            Some((
                                maps[patch[tap / channels]? * channels + tap % channels],
                                weight(tap),
                            ))
                        };
                        let pairs: Vec<_> = (0..taps).filter_map(pair).collect();
                        next.push(tape.unit(&pairs, &(taps..rows).map(weight).collect::<Vec<_>>()));
                    }
                    (shape, first) = (Shape::new(sides, count), first + rows * count);
                }
                Item::Pool(window) => {
                    let (sides, patches) = patches(window, shape);
                    for (patch, c) in
                        patches.iter().flat_map(|p| (0..channels).map(move |c| (p, c)))
                    {
                        let under = patch.iter().flatten().map(|pixel| maps[pixel * channels + c]);
                        next.extend(
                            under.max_by(|&a, &b| tape.values[a].total_cmp(&tape.values[b])),
                        );
                    }
                    shape = Shape::new(sides, channels);
                }
                Item::Dense(_) | Item::Output => {
                    let units = if let Item::Dense(units) = item { units } else { self.classes };
                    for _ in 0..units {
                        let pairs: Vec<_> = maps.iter().copied().zip(first..).collect();
                        next.push(tape.unit(&pairs, &[first + maps.len()]));
                        first += maps.len() + 1;
                    }
                    shape = Shape::new([1, 1], units);
                }
                Item::Activation(activation) => next.extend(maps.iter().map(|&at| {
                    let x = tape.values[at];
                    let t = (x / 1.5).tanh();
                    let (y, slope) = match activation {
                        Activation::Relu => (x.max(0.0), f64::from(x > 0.0)),
                        Activation::Tanh => (1.7159 * t, 1.7159 / 1.5 * (1.0 - t * t)),
                    };
                    tape.push(y, vec![(at, slope)])
                })),
            }
            maps = next;
        }
        assert_eq!(first, weights.len());
        self.finish(&mut tape, &maps, class);
        tape
    }

    fn finish(&self, tape: &mut Tape, scores: &[usize], class: usize) {
        let total: f64 = scores.iter().map(|&at| tape.values[at].exp()).sum();
        let (mut loss, mut slopes) = (0.0, Vec::new());
        for (k, &at) in scores.iter().enumerate() {
            let (score, right) = (tape.values[at], f64::from(k == class));
            let (term, slope) = match self.loss {
                Loss::Squared => {
                    ((score + 1.0 - 2.0 * right).powi(2) / 2.0, score + 1.0 - 2.0 * right)
                }
                Loss::CrossEntropy(smoothing) => {
                    let share = f64::from(smoothing);
                    let (target, p) =
                        (right * (1.0 - share) + share / scores.len() as f64, score.exp() / total);
                    (if target > 0.0 { target * (target / p).ln() } else { 0.0 }, p - target)
                }
            };
            loss += term;
            slopes.push((at, slope));
        }
        tape.push(loss, slopes);
    }
}
