//! A net's description applied to an image shape and classes: each layer's shapes and buffers.

use super::conv::Conv;
use super::dense::Dense;
use super::pool::Pool;
use super::spec::{Item, Spec, Window, wrong};
use crate::model::error::{Error, Result};
use crate::model::kernels::net::Activation;
use crate::model::kernels::{LANES, padded};
use crate::model::records::shape::Shape;

/// This many images go through the layers together, which keeps their maps in a core's cache.
pub(crate) const GROUP: usize = 4;

/// Limits on the whole net: the values that it computes for one image, and its weights.
const MAX_VALUES: usize = 1 << 25;
const MAX_WEIGHTS: usize = 1 << 27;

pub(crate) enum Operation {
    Conv(Conv),
    Pool(Pool),
    Dense(Dense),
}

pub(crate) struct Layer {
    pub operation: Operation,
    pub activation: Option<Activation>,
    pub input: Shape,
    pub output: Shape,
}

/// The weights of one layer. A convolution has one row, and a dense layer a row for each unit.
#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub layer: usize,
    pub rows: usize,
    /// A row has its weights, then its biases, and then zeros.
    pub weights: usize,
    pub biases: usize,
    pub width: usize,
    pub fan_in: usize,
    pub feeds_relu: bool,
}

impl Table {
    /// The number of values in a row, without the padding.
    pub fn used(&self) -> usize {
        self.weights + self.biases
    }
}

pub(crate) struct Plan {
    pub input: Shape,
    pub classes: usize,
    pub layers: Vec<Layer>,
    pub tables: Vec<Table>,
    /// The width of the gradients of all convolutions, side by side.
    pub conv_width: usize,
    /// An image's *record* has each dense layer's input and error, and then the scores.
    pub scores_at: usize,
    pub record_width: usize,
}

impl Plan {
    pub fn new(spec: &Spec, input: Shape, classes: usize) -> Result<Self> {
        let (layers, tables) = (Vec::new(), Vec::new());
        let mut plan =
            Self { input, classes, layers, tables, conv_width: 0, scores_at: 0, record_width: 0 };
        let mut values = input.values();
        for (index, &item) in spec.0.iter().enumerate() {
            let from = plan.layers.last().map_or(input, |layer| layer.output);
            let fails = |cause: &str, remedy: &str| wrong(index, item, cause).remedy(remedy);
            let too_large =
                || fails("makes the net too large", "use strides, pools or fewer units");
            if values > MAX_VALUES {
                return Err(too_large());
            }
            let (to, held, weights) = measure(item, from, classes).ok_or_else(|| {
                let cause = format!("is larger than its input, {}x{}", from.height, from.width);
                fails(&cause, "make it smaller, pad it, or take a stride or a pool out before it")
            })?;
            values = values.saturating_add(held);
            if values > MAX_VALUES || weights > MAX_WEIGHTS.saturating_sub(plan.weights()) {
                return Err(too_large());
            }
            plan.add(item, from, to);
        }
        plan.record_width = plan.scores_at + padded(classes);
        Ok(plan)
    }

    fn add(&mut self, item: Item, input: Shape, output: Shape) {
        let (layer, table) = (self.layers.len(), self.tables.len());
        let mut activation = None;
        let mut weigh = |rows, weights, biases, width, fan_in| {
            let feeds_relu = false;
            self.tables.push(Table { layer, rows, weights, biases, width, fan_in, feeds_relu });
        };
        let operation = match item {
            Item::Input(_) => return,
            Item::Activation(activation) => return self.activate(activation),
            Item::Conv { maps, window, kernel_biases } => {
                let biases = if kernel_biases { input.channels } else { 1 };
                let conv = Conv::new(window, biases, (input, output), (table, self.conv_width));
                weigh(1, conv.taps() * maps, biases * maps, conv.width(), conv.taps());
                self.conv_width += conv.width();
                Operation::Conv(conv)
            }
            Item::Pool(window) => {
                // The activation moves after the pool, where there are fewer values to apply it to.
                activation = self.layers.last_mut().and_then(|layer| layer.activation.take());
                if let Some(Layer { operation: Operation::Conv(conv), .. }) = self.layers.last_mut()
                {
                    conv.precede_pool(output);
                }
                Operation::Pool(Pool::new(window, input, output))
            }
            Item::Dense(_) | Item::Output => {
                let (inputs, units) = (input.values(), output.channels);
                let dense = Dense::new(inputs, units, table, self.scores_at);
                weigh(units, inputs, 1, dense.width(), inputs);
                self.scores_at += dense.width() + padded(units);
                Operation::Dense(dense)
            }
        };
        self.layers.push(Layer { operation, activation, input, output });
    }

    fn activate(&mut self, activation: Activation) {
        let last = self.layers.last().expect("an activation follows a layer");
        if last.activation.is_some() {
            // The last layer already has an activation, so this one needs an identity layer.
            let window = Window { size: [1, 1], stride: [1, 1], pad: [0, 0] };
            let (input, output) = (last.output, last.output);
            let operation = Operation::Pool(Pool::new(window, input, output));
            self.layers.push(Layer { operation, activation: None, input, output });
        }
        self.layers.iter_mut().rev().take(1).for_each(|last| last.activation = Some(activation));
        if let Some(table) = self.tables.last_mut() {
            table.feeds_relu |= activation == Activation::Relu;
        }
    }

    /// Whether `--centre` applies to a table: its input is that of a ReLU, which is never
    /// negative, and its units have enough weights to spare one.
    pub fn is_centred(&self, table: usize) -> bool {
        table > 0 && self.tables[table - 1].feeds_relu && self.tables[table].fan_in >= 16
    }

    pub fn weights(&self) -> usize {
        self.tables.iter().map(|table| table.rows * table.used()).sum()
    }

    /// Refuses a batch whose images and records would take gigabytes.
    pub fn check_batch(&self, images: usize) -> Result<()> {
        let most = ((1 << 28) / (self.input.values() + self.record_width)).max(1);
        if images <= most {
            return Ok(());
        }
        Err(Error::usage(format!("a batch of {images} such images takes too much memory"))
            .remedy(format!("give a --batch-size of at most {most}")))
    }
}

/// The length of a buffer for a group of maps, with the slack that kernels need.
pub(crate) fn room(shape: Shape) -> usize {
    padded(GROUP * shape.values()) + LANES
}

/// A layer's output shape, the values that it holds for one image, and its approximate number of
/// weights. `None` if its window does not fit.
fn measure(item: Item, from: Shape, classes: usize) -> Option<(Shape, usize, usize)> {
    let dense = |units| (Shape::new([1, 1], units), units, from.values().saturating_mul(units));
    Some(match item {
        Item::Input(_) | Item::Activation(_) => (from, 0, 0),
        Item::Conv { maps, window, .. } => {
            let to = Shape::new(window.places(from.sides())?, maps);
            let held = to.values().saturating_add(Conv::framed(window, from).values());
            (to, held, Shape::new(window.size, from.channels).values().saturating_mul(maps))
        }
        Item::Pool(window) => {
            let to = Shape::new(window.places(from.sides())?, from.channels);
            (to, to.values(), 0)
        }
        Item::Dense(units) => dense(units),
        Item::Output => dense(classes),
    })
}
