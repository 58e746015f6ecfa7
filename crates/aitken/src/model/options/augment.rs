//! The value of `--augment`.

use serde::{Deserialize, Serialize};

use super::value::Value;

/// The random changes that a net's training images get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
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

impl From<Augment> for &str {
    fn from(Augment { flip, shift }: Augment) -> Self {
        match (flip, shift) {
            (true, true) => "flip,shift",
            (true, false) => "flip",
            (false, true) => "shift",
            (false, false) => "off",
        }
    }
}

impl TryFrom<String> for Augment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("this is no value of --augment")
    }
}
