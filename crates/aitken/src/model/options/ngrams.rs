//! The value of `--char-ngrams`.

use serde::{Deserialize, Serialize};

use super::value::Value;

/// The longest n-gram, of words or of characters.
pub(crate) const MAX_NGRAM: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CharNgrams {
    Off,
    /// The least and the most characters.
    Lengths(u32, u32),
}

impl CharNgrams {
    pub fn is_valid(self) -> bool {
        match self {
            Self::Off => true,
            Self::Lengths(least, most) => 1 <= least && least <= most && most <= MAX_NGRAM,
        }
    }
}

impl Value for CharNgrams {
    /// Python spells a pair of lengths with a comma.
    fn parse(text: &str) -> Option<Self> {
        if text == "off" {
            return Some(Self::Off);
        }
        let (least, most) = text.split_once(['-', ',']).unwrap_or((text, text));
        Some(Self::Lengths(least.parse().ok()?, most.parse().ok()?)).filter(|own| own.is_valid())
    }
}
