//! Reading with no learning, which the benchmarks time as the limit of training.

use crate::data::{RowReader, Sentence, SentenceReader, check_inputs};
use crate::options::Settings;
use crate::train::{Intake, Position};
use crate::{Input, Result};

/// Parses training data, and returns the number of its sentences, or else of its rows.
pub fn read_alone(inputs: &[Input], sentences: bool, threads: usize) -> Result<usize> {
    check_inputs(inputs)?;
    let (settings, mut count) = (Settings { threads, ..Settings::default() }, 0);
    if sentences {
        let mut reader = SentenceReader::detect(inputs, &settings)?;
        let mut sentence = Sentence::default();
        while reader.read_strictly(&mut sentence)? {
            count += usize::from(sentence.len() > 0);
        }
        return Ok(count);
    }
    let reader = RowReader::detect(inputs, &settings)?.0;
    let mut intake = Intake::open(reader, inputs, &settings, Position::default())?;
    while let Some(row) = intake.advance()? {
        intake.parcel.check(row)?;
        count += 1;
    }
    Ok(count)
}
