//! The CRF against brute force: every label sequence is listed and scored in 64 bits.

mod decoding;
mod extremes;
mod gradients;
mod partial;
mod pruned;
mod reference;
mod spans;

use crate::io::input::Input;
use crate::io::sentences::file::Gold;
use crate::io::sentences::reader::SentenceReader;
use crate::model::crf::model::Crf;
use crate::model::features::Template;
use crate::model::kind::Kind;
use crate::model::records::sentence::Sentence;
use crate::run::trainer::Trainer;
use crate::testing::options;

fn train(text: &str, template: Option<&str>, settings: &str) -> Crf {
    let mut trainer = Trainer::new(Kind::Crf, options(settings));
    if let Some(template) = template {
        trainer = trainer.template(Template::parse("template", template).unwrap());
    }
    let (file, _) = trainer.train(&[Input::memory("data", text)], |_| {}).unwrap();
    Crf::from_bytes(file.bytes()).unwrap()
}

fn sentences(crf: &Crf, text: &str) -> Vec<Sentence> {
    let (mut reader, mut sentence) = (
        SentenceReader::for_model(crf, &[Input::memory("data", text)], Gold::Required, None),
        Sentence::default(),
    );
    std::iter::from_fn(|| reader.read_strictly(&mut sentence).unwrap().then(|| sentence.clone()))
        .collect()
}
