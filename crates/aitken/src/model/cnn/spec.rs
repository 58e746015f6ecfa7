//! The description of a net, as `--net` gives it.

use std::fmt;

use crate::model::error::{Error, Result, quoted};
use crate::model::kernels::net::Activation;
use crate::model::records::shape::Shape;

const MAX_NUMBER: usize = 65_536;
const MAX_LAYERS: usize = 200;

/// The time to fit a whitening layer grows with the cube of its maps.
const MAX_WHITENED_MAPS: usize = 256;

const GRAMMAR: &str = "give auto, small, paper, or layers with commas between them: \
    `input HxWxC`, `conv MAPS HxW [stride N] [pad N]`, `whiten` with the same words, \
    `pool N [stride N]`, `norm`, `dense UNITS`, `relu`, `gelu`, `tanh`, `output`";

/// A sliding window. Each pair is (vertical, horizontal).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub pad: [usize; 2],
}

impl Window {
    /// The number of window positions on a map. `None` if the window is larger than the map.
    pub fn places(&self, sides: [usize; 2]) -> Option<[usize; 2]> {
        let along = |axis: usize| {
            let room = (sides[axis] + 2 * self.pad[axis]).checked_sub(self.size[axis])?;
            Some(room / self.stride[axis] + 1)
        };
        Some([along(0)?, along(1)?])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Item {
    /// The shape that pictures are resized to.
    Input(Shape),
    /// With `kernel_biases`, a map has a bias for each channel of its input.
    Conv {
        maps: usize,
        window: Window,
        kernel_biases: bool,
    },
    /// A convolution that is not learned. Its filters whiten the patches, and come in both signs.
    Whiten {
        maps: usize,
        window: Window,
    },
    Pool(Window),
    Norm,
    Dense(usize),
    Activation(Activation),
    /// This activation is not monotonic, and only a normalisation can apply it.
    Gelu,
    /// The dense layer with a unit for each class.
    Output,
}

/// The layers in order. One is the output layer, and only an activation may follow it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec(pub Vec<Item>);

/// An error in the layer at `index`.
pub(crate) fn wrong(index: usize, layer: impl fmt::Display, cause: &str) -> Error {
    let layer = quoted(layer.to_string().trim());
    Error::usage(format!("layer {} of the net, {layer}, {cause}", index + 1))
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let mut items: Vec<Item> = Vec::new();
        for (index, layer) in text.split(',').enumerate() {
            let item = parse_item(layer).and_then(|item| match (items.last(), item) {
                _ if index == MAX_LAYERS => Err("is one too many".into()),
                (Some(_), Item::Input(_)) => Err("must come first".into()),
                (None | Some(Item::Input(_)), Item::Whiten { .. }) => Ok(item),
                (_, Item::Whiten { .. }) => Err("must be the first layer after any input".into()),
                (
                    None | Some(Item::Input(_) | Item::Activation(_) | Item::Gelu),
                    Item::Activation(_),
                ) => Err("must follow a conv, whiten, pool, norm, dense or output layer".into()),
                (last, Item::Gelu) if last != Some(&Item::Norm) => {
                    Err("must follow a norm layer".into())
                }
                (_, Item::Activation(_)) => Ok(item),
                _ if items.contains(&Item::Output) => Err("comes after the output".into()),
                _ => Ok(item),
            });
            items.push(item.map_err(|cause| wrong(index, layer, &cause).remedy(GRAMMAR))?);
        }
        if !items.contains(&Item::Output) {
            items.push(Item::Output);
        }
        Ok(Self(items))
    }

    pub fn normalises(&self) -> bool {
        self.0.contains(&Item::Norm)
    }

    pub fn input(&self) -> Option<Shape> {
        if let Item::Input(shape) = self.0[0] { Some(shape) } else { None }
    }
}

fn parse_item(text: &str) -> std::result::Result<Item, String> {
    let mut words = text.split([' ', '\t', '\n', ':', '=']).filter(|word| !word.is_empty());
    let name = words.next().ok_or("is empty")?;
    let mut item = match name {
        "input" => {
            let [height, width, channels] = numbers(words.next(), "a shape such as 32x32x3", 1)?;
            Item::Input(Shape { height, width, channels })
        }
        "conv" | "whiten" => {
            let [maps] = numbers(words.next(), "a number of maps", 1)?;
            let size = numbers(words.next(), "a kernel size such as 3x3", 1)?;
            let window = Window { size, stride: [1, 1], pad: [0, 0] };
            match name {
                "conv" => Item::Conv { maps, window, kernel_biases: false },
                _ if maps.is_multiple_of(2) && maps <= MAX_WHITENED_MAPS => {
                    Item::Whiten { maps, window }
                }
                _ => return Err(format!("needs an even number of maps up to {MAX_WHITENED_MAPS}")),
            }
        }
        "pool" => {
            let size = numbers(words.next(), "a size such as 2", 1)?;
            Item::Pool(Window { size, stride: size, pad: [0, 0] })
        }
        "dense" => Item::Dense(numbers::<1>(words.next(), "a number of units", 1)?[0]),
        "norm" => Item::Norm,
        "gelu" => Item::Gelu,
        "relu" => Item::Activation(Activation::Relu),
        "tanh" => Item::Activation(Activation::Tanh),
        "output" => Item::Output,
        _ => return Err("is no known layer".into()),
    };
    while let Some(word) = words.next() {
        match (&mut item, word) {
            (
                Item::Conv { window, .. } | Item::Whiten { window, .. } | Item::Pool(window),
                "stride",
            ) => {
                window.stride = numbers(words.next(), "a stride", 1)?;
            }
            (Item::Conv { window, .. } | Item::Whiten { window, .. }, "pad") => {
                window.pad = numbers(words.next(), "a padding", 0)?;
            }
            (Item::Conv { kernel_biases, .. }, "kernel-biases") => *kernel_biases = true,
            _ => return Err(format!("does not take {}", quoted(word))),
        }
    }
    Ok(item)
}

/// Parses `N` numbers joined by `x`. A single number stands for both values of a pair.
fn numbers<const N: usize>(
    word: Option<&str>,
    what: &str,
    least: usize,
) -> std::result::Result<[usize; N], String> {
    let number = |text: &str| text.parse().ok().filter(|n| (least..=MAX_NUMBER).contains(n));
    let all: Option<Vec<usize>> = word.and_then(|word| word.split('x').map(number).collect());
    let all = all.map(|all| if N == 2 && all.len() == 1 { all.repeat(2) } else { all });
    all.and_then(|all| all.try_into().ok())
        .ok_or_else(|| format!("needs {what}, in whole numbers from {least} to {MAX_NUMBER}"))
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |name: &str, pair: [usize; 2], usual: [usize; 2]| match pair {
            _ if pair == usual => String::new(),
            [down, across] if down == across => format!(" {name} {down}"),
            [down, across] => format!(" {name} {down}x{across}"),
        };
        let filters = |maps: usize, Window { size, stride, pad }: Window| {
            let (stride, pad) = (pair("stride", stride, [1, 1]), pair("pad", pad, [0, 0]));
            format!("{maps} {}x{}{stride}{pad}", size[0], size[1])
        };
        match *self {
            Self::Input(shape) => write!(f, "input {shape}"),
            Self::Conv { maps, window, kernel_biases } => {
                let biases = if kernel_biases { " kernel-biases" } else { "" };
                write!(f, "conv {}{biases}", filters(maps, window))
            }
            Self::Whiten { maps, window } => write!(f, "whiten {}", filters(maps, window)),
            Self::Norm => f.write_str("norm"),
            Self::Gelu => f.write_str("gelu"),
            Self::Pool(Window { size, stride, .. }) => {
                write!(f, "pool {}x{}{}", size[0], size[1], pair("stride", stride, size))
            }
            Self::Dense(units) => write!(f, "dense {units}"),
            Self::Activation(Activation::Relu) => f.write_str("relu"),
            Self::Activation(Activation::Tanh) => f.write_str("tanh"),
            Self::Output => f.write_str("output"),
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Item::to_string).collect::<Vec<_>>().join(", "))
    }
}
