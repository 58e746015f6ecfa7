//! The size of an image, and how an array's dimensions give it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};

/// An array's first dimension is taken for channels if it is at most this, and the last is not.
const FEW_CHANNELS: usize = 4;

/// The values of an image or a feature map lie row by row, with a pixel's channels side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Shape {
    pub fn new([height, width]: [usize; 2], channels: usize) -> Self {
        Self { height, width, channels }
    }

    pub fn sides(self) -> [usize; 2] {
        [self.height, self.width]
    }

    pub fn pixels(self) -> usize {
        self.height.saturating_mul(self.width)
    }

    pub fn values(self) -> usize {
        self.pixels().saturating_mul(self.channels)
    }

    /// Returns an error unless this is the `wanted` shape, which the net takes.
    pub(crate) fn require(self, wanted: Self) -> Result<()> {
        if self == wanted {
            return Ok(());
        }
        Err(Error::data(format!("these images are {self}, and the net takes {wanted}")).remedy(
            "give arrays of one height, width and channels; only PNG and JPEG files are resized",
        ))
    }

    /// The shape of an array's rows, and whether each channel is a plane of its own.
    pub(crate) fn of_rows(dimensions: &[usize]) -> Result<(Self, bool)> {
        match *dimensions {
            [flat] if flat > 1 && flat.isqrt().pow(2) == flat => {
                Ok((Self::new([flat.isqrt(); 2], 1), false))
            }
            [height, width] => Ok((Self::new([height, width], 1), false)),
            [channels, height, width] if channels <= FEW_CHANNELS && width > FEW_CHANNELS => {
                Ok((Self::new([height, width], channels), channels > 1))
            }
            [height, width, channels] => Ok((Self::new([height, width], channels), false)),
            [] => Err(Error::data("this array has one value a row, like labels, and no images")
                .remedy("give the images as the data, and the labels with --labels")),
            _ => Err(Error::data(format!("rows of shape {dimensions:?} are not images")).remedy(
                "reshape the array to (images, height, width) or (images, height, width, channels)",
            )),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.height, self.width, self.channels)
    }
}
