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

    fn difference(&mut self, a: usize, b: usize) -> usize {
        self.push(self.values[a] - self.values[b], vec![(a, 1.0), (b, -1.0)])
    }

    /// The mean of some values, and the factor that gives them a variance of 1.
    fn mean_and_factor(&mut self, all: &[usize]) -> (usize, usize) {
        let (count, sum) = (all.len() as f64, self.unit(&[], all));
        let mean = self.push(self.values[sum] / count, vec![(sum, 1.0 / count)]);
        let gaps: Vec<_> =
            all.iter().map(|&at| self.difference(at, mean)).map(|at| (at, at)).collect();
        let squares = self.unit(&gaps, &[]);
        let factor = (self.values[squares] / count + 1e-5).powf(-0.5);
        (mean, self.push(factor, vec![(squares, -0.5 * factor.powi(3) / count)]))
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
    /// The tape starts with the weights, and ends with the loss of a group of images.
    pub fn run(&self, weights: &[f64], images: &[f32], classes: &[u32]) -> Tape {
        let mut tape = Tape::default();
        weights.iter().for_each(|&weight| _ = tape.push(weight, Vec::new()));
        let mut maps: Vec<_> = images.iter().map(|&x| tape.push(x.into(), Vec::new())).collect();
        let (mut shape, mut first) = (self.shape, 0);
        for (index, &item) in self.spec.0.iter().enumerate() {
            let (mut next, channels) = (Vec::new(), shape.channels);
            let images = maps.chunks(shape.values());
            match item {
                Item::Input(_) => continue,
                Item::Conv { maps: count, window, .. } | Item::Whiten { maps: count, window } => {
                    let (sides, patches) = patches(window, shape);
                    let taps = patches[0].len() * channels;
                    let rows = taps + self.biases(index, channels);
                    for (image, patch) in images.flat_map(|i| patches.iter().map(move |p| (i, p))) {
                        for map in 0..count {
                            let weight = |row: usize| first + row * count + map;
                            let pair = |tap: usize| {
                                Some((
                                    image[patch[tap / channels]? * channels + tap % channels],
                                    weight(tap),
                                ))
                            };
                            let pairs: Vec<_> = (0..taps).filter_map(pair).collect();
                            next.push(
                                tape.unit(&pairs, &(taps..rows).map(weight).collect::<Vec<_>>()),
                            );
                        }
                    }
                    (shape, first) = (Shape::new(sides, count), first + rows * count);
                }
                Item::Pool(window) => {
                    let (sides, patches) = patches(window, shape);
                    for (image, patch) in images.flat_map(|i| patches.iter().map(move |p| (i, p))) {
                        next.extend((0..channels).filter_map(|c| {
                            let under =
                                patch.iter().flatten().map(|pixel| image[pixel * channels + c]);
                            under.max_by(|&a, &b| tape.values[a].total_cmp(&tape.values[b]))
                        }));
                    }
                    shape = Shape::new(sides, channels);
                }
                Item::Norm => {
                    let own = |c| maps[c..].iter().step_by(channels).copied().collect::<Vec<_>>();
                    let moments: Vec<_> =
                        (0..channels).map(|c| tape.mean_and_factor(&own(c))).collect();
                    for (&at, c) in maps.iter().zip((0..channels).cycle()) {
                        let (mean, factor) = moments[c];
                        let centred = tape.difference(at, mean);
                        next.push(tape.unit(&[(centred, factor)], &[first + c]));
                    }
                    first += channels;
                }
                Item::Dense(_) | Item::Output => {
                    let units = if let Item::Dense(units) = item { units } else { self.classes };
                    let width = shape.values() + 1;
                    for (image, unit) in images.flat_map(|i| (0..units).map(move |u| (i, u))) {
                        let start = first + unit * width;
                        let pairs: Vec<_> = image.iter().copied().zip(start..).collect();
                        next.push(tape.unit(&pairs, &[start + image.len()]));
                    }
                    (shape, first) = (Shape::new([1, 1], units), first + units * width);
                }
                Item::Gelu => next.extend(maps.iter().map(|&at| {
                    let x = tape.values[at];
                    let gate = 1.0 / (1.0 + (-1.702 * x).exp());
                    tape.push(x * gate, vec![(at, gate + 1.702 * x * gate * (1.0 - gate))])
                })),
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
        let scores = maps.chunks(self.classes).zip(classes);
        let losses: Vec<_> =
            scores.map(|(own, &class)| self.loss(&mut tape, own, class as usize)).collect();
        tape.unit(&[], &losses);
        tape
    }

    /// The rows of biases of the convolution at this index.
    fn biases(&self, index: usize, channels: usize) -> usize {
        let mut later =
            self.spec.0[index + 1..].iter().filter(|item| !matches!(item, Item::Pool(_)));
        match (self.spec.0[index], later.next()) {
            (Item::Whiten { .. }, _) | (_, Some(Item::Norm)) => 0,
            (Item::Conv { kernel_biases: true, .. }, _) => channels,
            _ => 1,
        }
    }

    fn loss(&self, tape: &mut Tape, scores: &[usize], class: usize) -> usize {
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
        tape.push(loss, slopes)
    }
}
