//! The nets that `--net` knows by name.

use crate::model::cnn::spec::{Item, Spec, Window};
use crate::model::error::Result;
use crate::model::kernels::net::Activation;
use crate::model::options::Method;
use crate::model::records::shape::Shape;

/// On 28×28 images the first layer reads 29×29 values, as the paper's does.
///
/// The net has the 134,066 weights that the paper gives. Its layers, its PSA settings, the layer
/// trick and the re-start are recalled from the full paper, and were not checked against it.
const PAPER: &str = "conv 6 5x5 stride 2 pad 1, tanh, conv 50 5x5 stride 2 kernel-biases, tanh, \
    dense 100, tanh, output, tanh";

/// The first layer strides so that its maps are at most this long.
const MAX_FIRST_SIDE: usize = 48;
/// Convolutions and pools are added until the last pool's input is at most this long.
const MAX_LAST_SIDE: usize = 12;

/// Muon's net does not halve a side that is shorter than this.
const LEAST_POOLED_SIDE: usize = 6;
/// Its last block has a map for each class, up to this many.
const MAX_LAST_MAPS: usize = 256;
/// Images with more channels than this are not whitened.
const MAX_WHITENED_CHANNELS: usize = 32;

/// What `--net` asks for.
#[derive(Clone)]
pub(crate) enum Choice {
    Fixed(Spec),
    /// A net that is sized to fit the data, after an `input` layer if there is one.
    Fitted {
        small: bool,
        input: Option<Shape>,
    },
}

impl Choice {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let text = text.unwrap_or("auto");
        let (head, name) = text.rsplit_once(',').unwrap_or(("", text));
        let input = match Spec::parse(head).as_ref().map(|spec| &spec.0[..]) {
            Ok(&[Item::Input(shape), Item::Output]) => Some(shape),
            _ if head.is_empty() => None,
            _ => return Spec::parse(text).map(Self::Fixed),
        };
        match name.trim() {
            "auto" => Ok(Self::Fitted { small: false, input }),
            "small" => Ok(Self::Fitted { small: true, input }),
            "paper" => Spec::parse(&text.replace("paper", PAPER)).map(Self::Fixed),
            _ => Spec::parse(text).map(Self::Fixed),
        }
    }

    pub fn input(&self) -> Option<Shape> {
        match self {
            Self::Fixed(spec) => spec.input(),
            Self::Fitted { input, .. } => *input,
        }
    }

    /// The layers for images of this shape, given the number of `classes` seen so far.
    pub fn fit(&self, shape: Shape, classes: usize, method: Method) -> Spec {
        match *self {
            Self::Fixed(ref spec) => spec.clone(),
            Self::Fitted { small, .. } if method == Method::Muon => {
                normalised(shape, classes, small)
            }
            Self::Fitted { small, .. } => plain(shape, classes, small),
        }
    }
}

/// Muon's net: whitening, three blocks of two normalised convolutions, and a pool over all places.
/// It is a narrow version of Jordan's "airbench" (2024).
fn normalised(shape: Shape, classes: usize, small: bool) -> Spec {
    let mut stack = Stack { items: Vec::new(), sides: shape.sides() };
    stack.whiten(shape.channels);
    let mut widths = if small { [16, 32, 48] } else { [32, 64, 64] };
    widths[2] = classes.next_power_of_two().clamp(widths[2], MAX_LAST_MAPS);
    for maps in widths {
        for is_first in [true, false] {
            let window = Window { size: [3, 3], stride: [1, 1], pad: [1, 1] };
            stack.slide(Item::Conv { maps, window, kernel_biases: false }, window);
            if is_first {
                stack.pool(stack.sides.map(|side| if side < LEAST_POOLED_SIDE { 1 } else { 2 }));
            }
            stack.items.extend([Item::Norm, Item::Gelu]);
        }
    }
    if stack.sides != [1, 1] {
        stack.items.push(Item::Pool(Window {
            size: stack.sides,
            stride: stack.sides,
            pad: [0, 0],
        }));
    }
    stack.items.push(Item::Output);
    Spec(stack.items)
}

/// The net of the other optimisers: a few convolutions, and a dense layer.
fn plain(shape: Shape, classes: usize, small: bool) -> Spec {
    let mut stack = Stack { items: Vec::new(), sides: shape.sides() };
    let (first, maps) = if small { (16, 32) } else { (32, 96) };
    stack.conv(first, 5, shape.sides().map(|side| side.div_ceil(MAX_FIRST_SIDE)));
    stack.halve();
    if !small {
        stack.conv(48, 3, [1, 1]);
    }
    stack.conv(maps, 3, [1, 1]);
    while stack.sides.iter().any(|&side| side > MAX_LAST_SIDE) {
        stack.halve();
        stack.conv(maps, 3, [1, 1]);
    }
    // Windows that overlap make the dense layer's input far less sensitive to shifts.
    stack.pool(stack.sides.map(|side| if side < 6 { 1 } else { (side / 2).min(4) }));
    let units = (2 * classes).next_power_of_two().clamp(128, 1024);
    stack.items.extend([Item::Dense(units), Item::Activation(Activation::Relu), Item::Output]);
    Spec(stack.items)
}

/// The layers so far, and the size of their last maps.
struct Stack {
    items: Vec<Item>,
    sides: [usize; 2],
}

impl Stack {
    /// A kernel covers its stride twice, and is padded where the map is too short to lose its edge.
    fn conv(&mut self, maps: usize, size: usize, stride: [usize; 2]) {
        let size = [0, 1].map(|axis| match self.sides[axis] {
            1 => 1,
            side if side < 3 * size => 3,
            _ => size.max(2 * stride[axis] - 1),
        });
        let pad = [0, 1].map(|axis| if self.sides[axis] < 10 { size[axis] / 2 } else { 0 });
        let window = Window { size, stride, pad };
        self.slide(Item::Conv { maps, window, kernel_biases: false }, window);
        self.items.push(Item::Activation(Activation::Relu));
    }

    /// The window covers its stride twice. It has at least 8 values, since the layer has 8 filters.
    fn whiten(&mut self, channels: usize) {
        let stride = self.sides.map(|side| side.div_ceil(MAX_FIRST_SIDE));
        let least = if channels == 1 { 3 } else { 2 };
        let size = [0, 1].map(|axis| (2 * stride[axis]).max(least).min(self.sides[axis]));
        let window = Window { size, stride, pad: size.map(|size| (size - 1) / 2) };
        let maps = (4 * channels).next_multiple_of(16);
        let item = match channels {
            ..=MAX_WHITENED_CHANNELS => Item::Whiten { maps, window },
            _ => Item::Conv { maps: 64, window, kernel_biases: false },
        };
        self.slide(item, window);
        self.items.push(Item::Activation(Activation::Relu));
    }

    fn halve(&mut self) {
        self.pool(self.sides.map(|side| if side < 8 { 1 } else { 2 }));
    }

    fn pool(&mut self, size: [usize; 2]) {
        let window = Window { size, stride: size.map(|size| size.min(2)), pad: [0, 0] };
        if size != [1, 1] {
            self.slide(Item::Pool(window), window);
        }
    }

    fn slide(&mut self, item: Item, window: Window) {
        self.sides = window.places(self.sides).expect("the window was chosen to fit");
        self.items.push(item);
    }
}
