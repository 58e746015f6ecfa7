//! A net's description applied to an image shape and classes: each layer's shapes and buffers.

use super::conv::Conv;
use super::dense::Dense;
use super::norm::Norm;
use super::operation::Operation;
use super::pool::Pool;
use super::spec::{Item, Spec, Window, wrong};
use super::tiled::Tiled;
use crate::model::error::{Error, Result};
use crate::model::kernels::net::{Activation, Gate};
use crate::model::kernels::{LANES, padded};
use crate::model::records::shape::Shape;

/// This many images go through the layers together, which keeps their maps in a core's cache.
pub(crate) const GROUP: usize = 4;

/// In training, a net with normalisation takes its statistics from groups of this many.
pub(crate) const NORMALISED_GROUP: usize = 16;

/// Limits on the whole net: the values that it computes for a group of images, and its weights.
const MAX_VALUES: usize = GROUP << 25;
const MAX_WEIGHTS: usize = 1 << 27;

/// The pool that [`Tiled`] takes in.
const HALVING: Window = Window { size: [2, 2], stride: [2, 2], pad: [0, 0] };

pub(crate) struct Layer {
    pub operation: Box<dyn Operation>,
    pub activation: Option<Activation>,
    pub input: Shape,
    pub output: Shape,
}

/// The weights of one layer. A dense layer has a row for each unit, and the others one row.
#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub layer: usize,
    /// The part of the description that it belongs to.
    pub item: Item,
    pub rows: usize,
    /// A row has its weights, then its biases, and then zeros.
    pub weights: usize,
    pub biases: usize,
    pub width: usize,
    pub fan_in: usize,
    /// The offset of its gradient in a shard's sums, unless it is dense or frozen.
    pub gradient_at: usize,
    pub feeds_relu: bool,
}

impl Table {
    /// The number of values in a row, without the padding.
    pub fn used(&self) -> usize {
        self.weights + self.biases
    }

    /// Whether its weights come from the images' statistics, and take no steps.
    pub fn is_frozen(&self) -> bool {
        matches!(self.item, Item::Whiten { .. })
    }
}

pub(crate) struct Plan {
    pub input: Shape,
    pub classes: usize,
    /// The most images that go through the layers together.
    pub group: usize,
    pub layers: Vec<Layer>,
    pub tables: Vec<Table>,
    /// The numbers of the layers that normalise.
    pub norms: Vec<usize>,
    /// The width of a shard's sums: the gradients of convolutions and normalisations, side by side.
    pub sums_width: usize,
    /// An image's *record* has each dense layer's input and error, and then the scores.
    pub scores_at: usize,
    pub record_width: usize,
}

impl Plan {
    pub fn new(spec: &Spec, input: Shape, classes: usize) -> Result<Self> {
        let mut plan = Self {
            input,
            classes,
            group: if spec.normalises() { NORMALISED_GROUP } else { GROUP },
            layers: Vec::new(),
            tables: Vec::new(),
            norms: Vec::new(),
            sums_width: 0,
            scores_at: 0,
            record_width: 0,
        };
        let shapes = plan.measure(spec)?;
        let mut index = 0;
        while index < spec.0.len() {
            index += plan.add(&spec.0[index..], &shapes[index..]);
        }
        plan.record_width = plan.scores_at + padded(classes);
        Ok(plan)
    }

    /// The shape of the input and of each item's output. Refuses a net that does not fit.
    fn measure(&self, spec: &Spec) -> Result<Vec<Shape>> {
        let (mut shapes, mut weights) = (vec![self.input], 0_usize);
        let mut values = self.input.values();
        for (index, &item) in spec.0.iter().enumerate() {
            let from = shapes[index];
            let fails = |cause: &str, remedy: &str| wrong(index, item, cause).remedy(remedy);
            let too_large =
                || fails("makes the net too large", "use strides, pools or fewer units");
            if values > MAX_VALUES / self.group {
                return Err(too_large());
            }
            let (to, held, own) = measure(item, from, self.classes).ok_or_else(|| {
                let cause = format!("is larger than its input, {}x{}", from.height, from.width);
                fails(&cause, "make it smaller, pad it, or take a stride or a pool out before it")
            })?;
            (values, weights) = (values.saturating_add(held), weights.saturating_add(own));
            if values > MAX_VALUES / self.group || weights > MAX_WEIGHTS {
                return Err(too_large());
            }
            shapes.push(to);
        }
        Ok(shapes)
    }

    /// Adds the first of the items, whose input has the first of the shapes. Returns how many
    /// items that has covered.
    fn add(&mut self, items: &[Item], shapes: &[Shape]) -> usize {
        let (item, input, group) = (items[0], shapes[0], self.group);
        let (layer, table, gradient_at) = (self.layers.len(), self.tables.len(), self.sums_width);
        let (mut activation, mut covered) = (None, 1);
        let mut weigh = |rows, weights, biases, width, fan_in| {
            let feeds_relu = false;
            self.tables.push(Table {
                layer,
                item,
                rows,
                weights,
                biases,
                width,
                fan_in,
                gradient_at,
                feeds_relu,
            });
        };
        let operation: Box<dyn Operation> = match item {
            Item::Input(_) => return 1,
            Item::Activation(activation) => {
                self.activate(activation);
                return 1;
            }
            Item::Gelu => unreachable!("the normalisation before it has covered it"),
            Item::Conv { maps, window, .. } | Item::Whiten { maps, window } => {
                let after_pools = items[1..].iter().find(|item| !matches!(item, Item::Pool(_)));
                let biases = match item {
                    // A normalisation would take a bias out again.
                    Item::Conv { .. } if after_pools == Some(&Item::Norm) => 0,
                    Item::Conv { kernel_biases: true, .. } => input.channels,
                    Item::Conv { .. } => 1,
                    _ => 0,
                };
                let taps = Shape::new(window.size, input.channels).values();
                let width = Conv::width(taps + biases, maps);
                weigh(1, taps * maps, biases * maps, width, taps);
                self.sums_width += width;
                if biases == 0 && Tiled::suits(window, input.channels, maps) {
                    let is_pooled = items[1] == Item::Pool(HALVING);
                    covered += usize::from(is_pooled);
                    let (shapes, places) = ((input, shapes[covered]), (table, gradient_at));
                    Box::new(Tiled::new((window.pad, is_pooled), shapes, places, group))
                } else {
                    let places = (table, gradient_at);
                    let mut conv = Conv::new((window, biases), (input, shapes[1]), places, group);
                    let next = 1 + usize::from(matches!(items[1], Item::Activation(_)));
                    if let Item::Pool(_) = items[next] {
                        conv.precede_pool(shapes[next + 1]);
                    }
                    Box::new(conv)
                }
            }
            Item::Pool(window) => {
                // The activation moves after the pool, where there are fewer values to apply it to.
                activation = self.layers.last_mut().and_then(|layer| layer.activation.take());
                Box::new(Pool::new(window, (input, shapes[1]), group))
            }
            Item::Norm => {
                let gate = match items[1] {
                    Item::Activation(Activation::Relu) => Gate::Relu,
                    Item::Gelu => Gate::Gelu,
                    _ => Gate::Open,
                };
                covered += usize::from(gate != Gate::Open);
                weigh(1, 0, input.channels, Norm::width(input.channels), 1);
                self.sums_width += Norm::width(input.channels);
                self.norms.push(layer);
                Box::new(Norm {
                    table,
                    gradient_at,
                    index: self.norms.len() - 1,
                    shape: input,
                    gate,
                })
            }
            Item::Dense(_) | Item::Output => {
                let (inputs, units) = (input.values(), shapes[1].channels);
                let dense = Dense::new([inputs, units], (table, self.scores_at), group);
                weigh(units, inputs, 1, dense.width(), inputs);
                self.scores_at += dense.width() + padded(units);
                Box::new(dense)
            }
        };
        self.layers.push(Layer { operation, activation, input, output: shapes[covered] });
        covered
    }

    fn activate(&mut self, activation: Activation) {
        let last = self.layers.last().expect("an activation follows a layer");
        if last.activation.is_some() {
            // The last layer already has an activation, so this one needs an identity layer.
            let window = Window { size: [1, 1], stride: [1, 1], pad: [0, 0] };
            let (input, output) = (last.output, last.output);
            let operation = Box::new(Pool::new(window, (input, output), self.group));
            self.layers.push(Layer { operation, activation: None, input, output });
        }
        self.layers.iter_mut().rev().take(1).for_each(|last| last.activation = Some(activation));
        if let Some(table) = self.tables.last_mut() {
            table.feeds_relu |= activation == Activation::Relu;
        }
    }

    /// The number of the layer at which the backward pass ends.
    pub fn lowest_learned(&self) -> usize {
        self.tables[usize::from(self.tables[0].is_frozen())].layer
    }

    /// The number of channels of each normalisation.
    pub fn normalised_channels(&self) -> impl Iterator<Item = usize> {
        self.norms.iter().map(|&layer| self.layers[layer].input.channels)
    }

    /// Whether `--centre` applies to a table: its input is that of a ReLU, which is never
    /// negative, and its units have enough weights to spare one.
    ///
    /// Such inputs make the loss curve sharply along the sum of a unit's weights. So that sum starts
    /// at zero, and the mean is taken out of the gradient.
    pub fn is_centred(&self, table: usize) -> bool {
        table > 0 && self.tables[table - 1].feeds_relu && self.tables[table].fan_in >= 16
    }

    pub fn weights(&self) -> usize {
        self.tables.iter().map(|table| table.rows * table.used()).sum()
    }

    /// A bound on the bytes that one thread needs to train a net that normalises: a group's maps
    /// with their errors, and the transformed filters with their gradient.
    pub fn workspace_bytes(&self) -> usize {
        let maps: usize = self.layers.iter().map(|layer| layer.output.values()).sum();
        8 * self.group * maps + 22 * self.sums_width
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

/// The length of a buffer for the maps of some images, with the slack that kernels need.
pub(crate) fn room(shape: Shape, images: usize) -> usize {
    padded(images * shape.values()) + LANES
}

/// A layer's output shape, the values that it holds for one image, and its approximate number of
/// weights. `None` if its window does not fit.
fn measure(item: Item, from: Shape, classes: usize) -> Option<(Shape, usize, usize)> {
    let dense = |units| (Shape::new([1, 1], units), units, from.values().saturating_mul(units));
    Some(match item {
        Item::Input(_) | Item::Activation(_) | Item::Gelu => (from, 0, 0),
        Item::Conv { maps, window, .. } | Item::Whiten { maps, window } => {
            let to = Shape::new(window.places(from.sides())?, maps);
            let held = to.values().saturating_add(Conv::framed(window, from).values());
            (to, held, Shape::new(window.size, from.channels).values().saturating_mul(maps))
        }
        Item::Pool(window) => {
            let to = Shape::new(window.places(from.sides())?, from.channels);
            (to, to.values(), 0)
        }
        Item::Norm => (from, from.values(), from.channels),
        Item::Dense(units) => dense(units),
        Item::Output => dense(classes),
    })
}
