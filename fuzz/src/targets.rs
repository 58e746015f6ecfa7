//! What is done with the bytes of each parser and loader. Any error is fine, and no panic is.
//!
//! `fuzz/run` starts libFuzzer from the seeds of `fuzz/seed.py`. Whatever reads without an error is
//! trained on or predicted with, and model files get a right checksum after each mutation. An input
//! that panics, takes ten seconds or takes a gigabyte is saved.
//! `cargo test` runs this too, on the inputs in `fuzz/found`.

use std::collections::HashMap;
use std::sync::LazyLock;

use aitken::{ExportFormat, Input, Kind, Model, Options, PredictOptions, Template, Trainer};
use aitken::{JsonPredictor, Lexicon, Vectors};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use xxhash_rust::xxh3::xxh3_64;

/// Parts one input into several files or sections.
const DIVIDER: &[u8] = b"\n~~~\n";

const WORDS: &str = "Ada B-PER\nwrote O\nÉté O\n\nin O\n";

pub fn run(target: &str, bytes: &[u8]) {
    let (first, second) = match parts(bytes)[..] {
        [first, second, ..] => (first, second),
        _ => (bytes, bytes),
    };
    let (data, text) = (Input::memory("data", first), String::from_utf8_lossy(bytes));
    let told = |kind, format| {
        for flags in [vec![], vec![("format", format), ("skip-bad-lines", "on")]] {
            learn(trainer(kind, &flags), &data, Input::memory("new", second));
        }
    };
    match target {
        "columns" | "conllu" | "crfsuite" => told(Kind::Crf, target),
        "spans" => {
            told(Kind::Crf, "jsonl");
            learn(
                trainer(Kind::Crf, &[("format", "segmented")]),
                &data,
                Input::memory("new", second),
            );
        }
        "tokenizer" => {
            let flags = [("tokenizer", &*String::from_utf8_lossy(first)), ("passes", "1")];
            learn(
                trainer(Kind::Crf, &flags),
                &Input::memory("data", WORDS),
                Input::memory("new", second),
            );
        }
        "token-table" => {
            let roles =
                [("sentence", "1"), ("word", "2"), ("tags", "bare"), ("skip-bad-lines", "on")];
            for flags in [&[][..], &roles] {
                learn(trainer(Kind::Crf, flags), &data, Input::memory("new", second));
            }
        }
        "label-columns" => {
            for label in ["2,3", "upos,feats"] {
                let flags = [("label", label), ("skip-bad-lines", "on")];
                learn(trainer(Kind::Crf, &flags), &data, Input::memory("new", second));
            }
        }
        "libsvm" | "csv" | "jsonl" | "fasttext" => told(Kind::Linear, target),
        "label-sets" => {
            // Each line is the cell of a row's labels.
            let rows = String::from_iter(text.lines().map(|cell| format!("some words\t{cell}\n")));
            let data = Input::memory("data", "text\tlabels\n".to_owned() + &rows);
            let flags = [("multi-label", "on"), ("text", "1"), ("skip-bad-lines", "on")];
            learn(trainer(Kind::Linear, &flags), &data, data.clone());
        }
        "cells" => {
            // Each line is a cell, which is read as whatever it seems, as a time and as an amount.
            let row = |(cell, n): (&str, usize)| format!("{cell}\t{cell}\t{cell}\t{}\n", n % 2);
            let rows = String::from_iter(text.lines().zip(0..).map(row));
            let data = Input::memory("data", "any\ttime\tamount\tlabel\n".to_owned() + &rows);
            for role in [("times", "time"), ("numbers", "amount")] {
                learn(
                    trainer(Kind::Linear, &[role, ("skip-bad-lines", "on")]),
                    &data,
                    data.clone(),
                );
            }
        }
        "parquet" => learn(trainer(Kind::Linear, &[]), &data, Input::memory("new", second)),
        "vw" => {
            learn(trainer(Kind::Linear, &[("cross", "a:")]), &data, Input::memory("new", second))
        }
        "array" => {
            let data = data.with_labels(Input::memory("labels", second));
            learn(trainer(Kind::Linear, &[]), &data, data.clone());
            learn(trainer(Kind::Cnn, &[("net", "dense 2")]), &data, data.clone());
        }
        "template" | "wapiti-pattern" => {
            let words = Input::memory("data", WORDS);
            if let Ok(template) = Template::parse("template", &text) {
                learn(trainer(Kind::Crf, &[]).template(template), &words, words.clone());
            }
        }
        "vectors" => learn_with_vectors(&data),
        "embeddings" => {
            let folder = tempfile::tempdir().expect("there is room");
            for (name, bytes) in [("vocab.txt", first), ("model.safetensors", second)] {
                std::fs::write(folder.path().join(name), bytes).expect("there is room");
            }
            learn_with_vectors(&Input::file(folder.path()));
        }
        "lexicon" => {
            let (words, mut options) = (Input::memory("data", WORDS), Options::default());
            if Lexicon::read("list", &data).and_then(|own| options.add_lexicon(own)).is_ok() {
                learn(Trainer::new(Kind::Crf, options), &words, Input::memory("new", second));
            }
        }
        "record" => answer_record(&text),
        "net" if is_large(&text) => {}
        "net" => learn(trainer(Kind::Cnn, &[("net", &text)]), &images(), images()),
        "model" => open(&sealed(bytes).0),
        "checkpoint" => resume(bytes),
        "crfsuite-model" | "liblinear-model" | "wapiti-model" | "crfpp-model" => open(bytes),
        _ => panic!("there is no target {target}"),
    }
}

/// Gives a JSON record to a model of each form of data.
fn answer_record(record: &str) {
    static PREDICTORS: LazyLock<Vec<JsonPredictor>> = LazyLock::new(|| {
        let flags = [("net", "dense 2"), ("passes", "1")];
        let new = |kind, flags: &[_], data| {
            let (file, _) = trainer(kind, flags).train(&[data], drop).expect("the sample is good");
            JsonPredictor::new(Model::from_bytes(file.bytes()).expect("a saved model opens"))
        };
        let texts = Input::memory("data", "__label__a Ada\n__label__b in été\n");
        let mut all = vec![new(Kind::Cnn, &flags, images()), new(Kind::Linear, &[], texts)];
        let rows = "1 |a x:2 y |b z\n0 |a x |b w\n";
        all.push(new(Kind::Linear, &[("cross", "ab")], Input::memory("data", rows)));
        for data in ["1 1:1 3:2\n0 2:1\n", "size,colour,label\n2,red,low\n3,blue,high\n"] {
            all.push(new(Kind::Linear, &[], Input::memory("data", data)));
        }
        all.extend(samples(Kind::Crf).into_iter().map(|data| new(Kind::Crf, &[], data)));
        all
    });
    for predictor in PREDICTORS.iter() {
        let _ = predictor.predict_with_probabilities(record);
    }
}

fn learn_with_vectors(input: &Input) {
    let Ok(vectors) = Vectors::read(input) else { return };
    let mut options = Options::default();
    options.set_vectors(vectors);
    for (kind, text) in [(Kind::Crf, WORDS), (Kind::Linear, "__label__a Ada\n__label__b in été\n")]
    {
        let data = Input::memory("data", text);
        learn(Trainer::new(kind, options.clone()), &data, data.clone());
    }
}

/// Whether a net may be within the limits and yet take a gigabyte, which is no fault.
fn is_large(net: &str) -> bool {
    let pads = net.split("pad").skip(1).filter_map(|rest| {
        rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse::<u8>().ok()
    });
    pads.map(usize::from).sum::<usize>() > 16
        || net.split(|c: char| !c.is_ascii_digit()).any(|run| matches!(run.len(), 3..=5))
}

fn parts(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = bytes.windows(DIVIDER.len()).position(|own| own == DIVIDER) {
        parts.push(&bytes[..at]);
        bytes = &bytes[at + DIVIDER.len()..];
    }
    [parts, vec![bytes]].concat()
}

fn images() -> Input {
    let header = [0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 12, 0, 0, 0, 12];
    let pixels = header.into_iter().chain((0..288).map(|at| (at * 7) as u8));
    Input::memory("images", Vec::from_iter(pixels)).with_labels(Input::memory("y", "down\nnew\n"))
}

fn trainer(kind: Kind, flags: &[(&str, &str)]) -> Trainer<'static> {
    let mut options = Options::default();
    for (name, value) in flags.iter().chain([&("threads", "1")]) {
        let _ = options.set(name, value);
    }
    Trainer::new(kind, options)
}

fn learn(trainer: Trainer, data: &Input, new: Input) {
    if let Ok((file, _)) = trainer.train(std::slice::from_ref(data), drop) {
        apply(&Model::from_bytes(file.bytes()).expect("a saved model opens"), new);
    }
}

fn apply(model: &Model, data: Input) {
    let (data, mut options) = ([data], PredictOptions::default());
    (options.threads, options.probabilities) = (1, true);
    let _ = model.predict(&data, options, &mut Vec::new());
    options.raw = true;
    let _ = model.predict(&data, options, &mut Vec::new());
    options.raw = false;
    (options.explain, options.skip_bad_lines) = (true, true);
    for keep in [None, Some("1-2")] {
        options.keep = keep;
        let _ = model.predict(&data, options, &mut Vec::new());
    }
    let _ = model.evaluate(&data, 1);
}

/// Data in the form that the fixtures of this kind read.
fn samples(kind: Kind) -> Vec<Input> {
    let texts = match kind {
        Kind::Crf => &[WORDS, "A\tw=a\tb:2\nB\tw=b\n"][..],
        Kind::Linear => {
            &["1 1:1 3:2 70:1\n0 2:1\n", "1 |a x:2 y\n", "size,colour,label\n2,red,low\n"]
        }
        _ => return vec![images()],
    };
    let fruit = "id,size,colour,note,fruit\n1,2,red,sweet,apple\n";
    let texts = texts.iter().copied().chain((kind == Kind::Linear).then_some(fruit));
    texts.map(|text| Input::memory("data", text)).collect()
}

fn open(bytes: &[u8]) {
    let again = || Model::from_bytes(bytes);
    let Ok(model) = again() else { return };
    model.inspect(2);
    for &format in ExportFormat::ALL.iter().filter(|&&own| own != ExportFormat::Compact) {
        let _ = model.export(format);
    }
    let _ = again().and_then(|twin| aitken::merge(&[twin], Some(&model)));
    // Stored settings may ask for a long run, which is no fault.
    let flags = [("passes", "1"), ("iterations", "2")];
    for data in samples(model.kind()) {
        apply(&model, data.clone());
        let resumed = trainer(model.kind(), &flags).resume(again().expect("it has opened"));
        learn(resumed, &data, data.clone());
    }
}

fn resume(bytes: &[u8]) {
    let (model, state) = sealed(bytes);
    let Ok(kind) = Model::from_bytes(&model).map(|model| model.kind()) else { return };
    let trailer = [(state.len() as u64).to_le_bytes(), xxh3_64(state).to_le_bytes(), *b"aitkenCP"];
    let file = tempfile::NamedTempFile::new().expect("there is room");
    std::fs::write(&file, [&model, state, trailer.as_flattened()].concat()).expect("there is room");
    for data in samples(kind) {
        // A state with a forged checksum may give a model that is refused in its turn.
        let resumed = trainer(kind, &[("passes", "1")]).resume_from(&file);
        let _ = resumed.and_then(|resumed| resumed.train(&[data], drop));
    }
}

/// A model file with the right lengths and checksum, which would otherwise stop every mutation, and
/// any state. The first part is the description, and each other starts with a line of its name.
fn sealed(bytes: &[u8]) -> (Vec<u8>, &[u8]) {
    let parts = parts(bytes);
    let named = parts[1..].iter().filter_map(|part| {
        let at = part.iter().position(|&byte| byte == b'\n')?;
        Some((str::from_utf8(&part[..at]).ok()?, &part[at + 1..]))
    });
    let mut sections: HashMap<_, _> = named.chain([("~checksum", &[0; 8][..])]).collect();
    let state = sections.remove("state").unwrap_or_default();
    let view = |bytes: _| TensorView::new(Dtype::U8, vec![<[u8]>::len(bytes)], bytes);
    let tensors = sections.into_iter().filter_map(|(name, bytes)| Some((name, view(bytes).ok()?)));
    let description = [("aitken".to_owned(), String::from_utf8_lossy(parts[0]).into_owned())];
    let mut model = safetensors::serialize(tensors, Some(description.into())).unwrap_or(vec![0; 8]);
    let end = model.len() - 8;
    let checksum = xxh3_64(&model[..end]);
    model[end..].copy_from_slice(&checksum.to_le_bytes());
    (model, state)
}
