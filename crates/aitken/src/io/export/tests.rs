//! Damaged files of every kind give an error or a model that works, and never a panic.

use xxhash_rust::xxh3::xxh3_64;

use crate::io::input::Input;
use crate::io::print::PredictOptions;
use crate::model::any::Model;
use crate::model::exchange::ExportFormat::{self, Compact, Crfsuite, Liblinear};
use crate::model::exchange::crfsuite::Contents;
use crate::testing::{Random, options};

const ATTRIBUTES: &str = "A\tw=a\tv:2\nB\tw=b\tv:-3\nC\tw=c\n\nB\tw=b\nA\tw=a\tv:0.5\n\n";
const ROWS: &str = "1 1:1 4:1\n2 2:1 4:1\n3 3:1 5:1\n";

fn exported(data: &str, format: ExportFormat) -> Vec<u8> {
    let inputs = [Input::memory("data", data.repeat(10))];
    let trained = match data {
        ROWS => crate::Trainer::new(crate::Kind::Linear, options("")).train(&inputs, |_| {}),
        _ => crate::Trainer::new(crate::Kind::Crf, options("")).train(&inputs, |_| {}),
    };
    let model = Model::from_bytes(trained.unwrap().0.bytes()).unwrap();
    model.export(format).unwrap().bytes
}

fn files() -> [(&'static str, ExportFormat, Vec<u8>); 4] {
    [(ATTRIBUTES, Crfsuite), (ATTRIBUTES, Compact), (ROWS, Liblinear), (ROWS, Compact)]
        .map(|(data, format)| (data, format, exported(data, format)))
}

/// Gives one of our own files the right checksum, so that the damage gets past it.
fn reseal(bytes: &mut [u8]) {
    let (body, checksum) = bytes.split_at_mut(bytes.len() - 8);
    checksum.copy_from_slice(&xxh3_64(body).to_le_bytes());
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    for (_, format, bytes) in files() {
        let whole =
            if format == Liblinear { bytes.trim_ascii_end().len() + 1 } else { bytes.len() };
        for length in 0..whole {
            assert!(Model::from_bytes(&bytes[..length]).is_err(), "{format} at {length}");
        }
    }
}

#[test]
fn changed_bytes_give_an_error_or_a_model_that_predicts() {
    let options = PredictOptions { probabilities: true, threads: 1, ..Default::default() };
    let words = [0, 1, 3, 0x7fff_ffff, u32::MAX, 0x7ff0_0000, u32::from_le_bytes(*b"9e99")];
    for (data, format, sound) in files() {
        let (mut random, mut refused) = (Random::new(3), 0);
        // The empty hash tables of CRFsuite's file are not worth changing.
        let near_data = |&at: &usize| sound[at..].iter().take(4).any(|&byte| byte != 0);
        let places: Vec<_> = (0..sound.len() - 4).filter(near_data).collect();
        for _ in 0..600 {
            let (mut bytes, at) = (sound.clone(), random.pick(&places));
            match random.below(4) {
                0 => bytes[at] ^= 1 << random.below(8),
                1 => bytes[at] = random.pick(b"0123456789 \n-\xff"),
                2 => bytes[at..at + 4].copy_from_slice(&random.pick(&words).to_le_bytes()),
                _ => bytes.copy_within(at..at + 4, random.pick(&places)),
            }
            if format == Compact {
                reseal(&mut bytes);
            }
            let Ok(model) = Model::from_bytes(&bytes) else {
                refused += 1;
                continue;
            };
            let mut out = Vec::new();
            model.predict(&[Input::memory("data", data)], options, &mut out).unwrap();
            assert!(!String::from_utf8_lossy(&out).contains("NaN"));
            model.inspect(3);
        }
        assert!((200..600).contains(&refused), "{format}: {refused}");
    }
}

#[test]
fn counts_that_the_file_cannot_back_are_refused() {
    let mut bytes = exported(ATTRIBUTES, Crfsuite);
    bytes[24..28].fill(0xff);
    let liblinear =
        "solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 99999999999\nbias -1\nw\n1\n";
    let header = serde_json::json!({"compact": 1_u64 << 40});
    let compact = crate::model::file::pack_as(
        crate::model::file::Version::First,
        crate::Kind::Crf,
        &header,
        &[("zstd", &[0; 100])],
    );
    for bytes in [&bytes, liblinear.as_bytes(), &compact] {
        let error = Model::from_bytes(bytes).err().unwrap().to_string();
        assert!(error.contains("damaged"), "{error}");
    }
}

/// python-crfsuite 0.9.12 wrote it, from 40 synthetic sentences.
#[test]
fn a_file_of_crfsuite_is_written_again_byte_for_byte() {
    let bytes = include_bytes!("attributes.crfsuite");
    assert_eq!(Contents::read(bytes).unwrap().write().unwrap(), bytes);
}
