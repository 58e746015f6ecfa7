//! The value of `--augment`.

use serde::{Deserialize, Serialize};

use super::value::Value;

/// The random changes that a net's training images get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Augment {
    pub flip: bool,
    pub shift: bool,
}

impl Value for Augment {
    fn parse(text: &str) -> Option<Self> {
        if text == "off" {
            return Some(Self::default());
        }
        text.split(',').try_fold(Self::default(), |so_far, word| match word.trim() {
            "flip" => Some(Self { flip: true, ..so_far }),
            "shift" => Some(Self { shift: true, ..so_far }),
            _ => None,
        })
    }
}
