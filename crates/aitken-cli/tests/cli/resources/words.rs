//! Synthetic words of three kinds. Only their vectors, or a list, show the kind of a new one.

use crate::support::{Draws, Folder, lines};

pub const WORDS: usize = 600;
pub const DIMENSIONS: usize = 8;

/// Training sees the words below this number, and testing the others.
const SEEN: usize = 400;

pub fn word(number: usize) -> String {
    let mut draws = Draws(number as u64);
    (0..7).map(|_| char::from(b'a' + draws.below(26) as u8)).collect()
}

/// Its values are multiples of 1/16 below 8, which every type of float holds exactly.
pub fn vector(number: usize) -> Vec<f32> {
    let mut draws = Draws(!(number as u64));
    let value = |at| draws.below(17) as f32 / 16.0 - 0.5 + 3.0 * f32::from(at == number % 3);
    (0..DIMENSIONS).map(value).collect()
}

pub fn vector_lines() -> String {
    let values = |number| String::from_iter(vector(number).iter().map(|own| format!(" {own}")));
    lines(0..WORDS, |number| word(number) + &values(number))
}

/// A folder with `vectors`, the lists `ones` and `twos`, and a training and a test file of each of
/// `tokens`, `texts` and `amounts`.
pub fn folder() -> Folder {
    let (folder, mut draws) = (Folder::new(), Draws(7));
    folder.write("vectors", vector_lines());
    folder.write("ones", lines(0..WORDS / 3, |at| word(3 * at + 1).to_uppercase()));
    folder.write("twos", lines(0..WORDS / 3, |at| word(3 * at + 2)));
    for (part, first, count) in [("train", 0, SEEN), ("test", SEEN, WORDS - SEEN)] {
        let mut draw = || first + draws.below(count);
        let token = |own: usize| format!("{} {}\n", word(own), ["O", "B-X", "B-Y"][own % 3]);
        let sentences = lines(0..300, |_| String::from_iter((0..4).map(|_| token(draw()))));
        folder.write(&format!("tokens.{part}"), sentences);
        for (name, prefix) in [("texts", "kind"), ("amounts", "1.")] {
            let rows = lines(0..400, |_| {
                let own = draw();
                format!("about the {},{prefix}{}", word(own), own % 3)
            });
            folder.write(&format!("{name}.{part}"), format!("note,label\n{rows}"));
        }
    }
    folder
}
