//! Synthetic streams of each kind, which can be cut anywhere.

use std::ops::Range;

use crate::cnn::drawing;
use crate::support::Folder;

/// A number below `bound` that depends on nothing but the other two.
pub fn draw(number: usize, part: usize, bound: usize) -> usize {
    let mix = |state: u64| (state ^ state >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix(number as u64 + 1) + part as u64)) >> 20) as usize % bound
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Sentences,
    /// Three classes, with a feature in each row that no other has.
    Sparse,
    Table,
    Amounts,
    Array,
    Images,
}

impl Form {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Sentences => "crf",
            Self::Images => "cnn",
            _ => "linear",
        }
    }

    pub fn header(self) -> &'static str {
        if self == Self::Table { "size,colour,label\n" } else { "" }
    }

    pub fn record(self, n: usize) -> String {
        let word = |part| draw(n, part, 60);
        match self {
            Self::Sentences => {
                let name = ["PER", "LOC", "ORG"][word(0) % 3];
                format!("in O\nn{} B-{name}\nx{n} I-{name}\nw{} O\n\n", word(0), word(1))
            }
            Self::Sparse => {
                format!(
                    "{} {}:1 {}:1 {}:1\n",
                    word(0) % 3,
                    1 + word(0),
                    61 + word(1),
                    5_000_000 + n
                )
            }
            Self::Table => {
                let label = ["low", "high"][usize::from(word(0) + 10 * (word(1) % 3) > 40)];
                format!("{}.5,{},{label}\n", 1000 + word(0), ["red", "green", "blue"][word(1) % 3])
            }
            _ => format!("{}.{} |a x:{} w{}\n", 3 * word(0), word(2), word(0), word(1)),
        }
    }

    pub fn text(self, numbers: Range<usize>) -> String {
        self.header().to_owned() + &numbers.map(|n| self.record(n)).collect::<String>()
    }

    /// Writes these examples, and returns the arguments that name them.
    pub fn write(self, folder: &Folder, name: &str, numbers: Range<usize>) -> String {
        if !matches!(self, Self::Array | Self::Images) {
            folder.write(name, self.text(numbers));
            return name.to_owned();
        }
        folder.write(name, drawing::idx(&drawing::pixels(numbers.clone())));
        folder.write(&format!("{name}.y"), drawing::labels(numbers));
        format!("{name} --labels {name}.y")
    }
}

/// The plain model at the start of a checkpoint.
pub fn model_of(checkpoint: &[u8]) -> &[u8] {
    let (rest, trailer) = checkpoint.split_at(checkpoint.len() - 24);
    assert_eq!(&trailer[16..], b"aitkenCP");
    &rest[..rest.len() - u64::from_le_bytes(trailer[..8].try_into().unwrap()) as usize]
}
