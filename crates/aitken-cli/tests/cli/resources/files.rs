//! The files of vectors and of phrases.

use std::io::Write;

use super::words::{DIMENSIONS, WORDS, folder, vector, vector_lines, word};
use crate::support::{Folder, lines};

/// The bytes of a value that the type holds exactly.
fn encoded(value: f32, kind: &str) -> Vec<u8> {
    let bits = value.to_bits();
    match kind {
        "BF16" => bits.to_le_bytes()[2..].into(),
        "F16" if value == 0.0 => vec![0, 0],
        "F16" => {
            let size = ((bits & 0x7fff_ffff) - ((127 - 15) << 23)) >> 13;
            ((size | bits >> 31 << 15) as u16).to_le_bytes().into()
        }
        _ => bits.to_le_bytes().into(),
    }
}

/// Writes the folder `bert`, whose first piece is a special one.
fn write_transformer(folder: &Folder, kind: &str) {
    std::fs::create_dir_all(folder.path("bert")).unwrap();
    folder.write("bert/vocab.txt", format!("[PAD]\r\n{}", lines(0..WORDS, word)));
    let values = std::iter::once(vec![7.0; DIMENSIONS]).chain((0..WORDS).map(vector)).flatten();
    let data = Vec::from_iter(values.flat_map(|value| encoded(value, kind)));
    let header = serde_json::json!({
        "__metadata__": {"format": "pt"},
        "bert.embeddings.position_ids": {"dtype": "I64", "shape": [1], "data_offsets": [0, 8]},
        "bert.embeddings.word_embeddings.weight":
            {"dtype": kind, "shape": [WORDS + 1, DIMENSIONS], "data_offsets": [8, 8 + data.len()]},
    });
    let header = header.to_string().into_bytes();
    let length = (header.len() as u64).to_le_bytes();
    folder.write("bert/model.safetensors", [&length[..], &header, &[0; 8], &data].concat());
}

#[test]
fn every_form_of_the_same_vectors_gives_the_same_answers() {
    let (folder, text) = (folder(), vector_lines());
    let answers = |path: &str| {
        folder.ok(&format!("train crf tokens.train --passes 1 --vectors {path} -o m"));
        folder.ok("predict m tokens.test --probabilities")
    };
    let expected = answers("vectors");
    let (zeros, mut gzip) =
        (" 0".repeat(DIMENSIONS), flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    gzip.write_all(text.as_bytes()).unwrap();
    for bytes in [
        format!("\u{feff}{WORDS} {DIMENSIONS}\r\n{}\r\n", text.replace('\n', " \r\n")).into(),
        format!("{}. . .{zeros}\n{}{zeros}", text.replace(' ', "\t"), word(0)).into(),
        gzip.finish().unwrap(),
    ] {
        folder.write("form", bytes);
        assert!(answers("form") == expected);
    }
    for kind in ["F32", "F16", "BF16"] {
        write_transformer(&folder, kind);
        assert!(answers("bert") == expected, "{kind}");
    }
}

#[test]
fn only_the_first_words_are_kept_unless_they_are_in_alphabetical_order() {
    let folder = folder();
    let line = |word: usize| format!("w{word:06} {} {}", word % 7, word % 11);
    let words = lines(0..100_001, |at| line(at * 77_773 % 200_003));
    folder.write("many", format!("2000000 2\n{words}never read\n"));
    folder.ok("train crf tokens.train --passes 1 --vectors many -o m");
    assert!(folder.ok("inspect m").contains("100000 word vectors in 2 dimensions"));
    folder.write("many", lines(0..100_001, line));
    folder.fails("train crf tokens.train --vectors many -o m", 1, "alphabetical order");
}

#[test]
fn a_bad_file_is_refused_with_its_place() {
    let folder = folder();
    let fails = |flag: &str, cause| folder.fails(&format!("train crf train {flag} -o m"), 1, cause);
    for (text, cause) in [
        (&b"a 1 2\n\nb 1\n"[..], "bad:3: this word has 1 number, and the vectors have 2"),
        (b"a 1 2\nb 1 2 3\n", "bad:2: this word has 3 numbers"),
        (b"2 2\na 1 nan\n", "bad:2: \"nan\" is not a finite number"),
        (b"a,1,2\n", "bad:1: a vector must have 2 to 2048 numbers, not 0"),
        (b"9 99999999999\n", "bad:1: a vector must have"),
        (b"a 1 2\nb 1 2\n", "bad: the vectors are all the same"),
        (b"a 1 2\n\xe9 2 1\n", "bad:2: this line is not UTF-8"),
        (b"3 2\na 1 2\nb 2 1\n", "bad: the file is cut short: it lacks 1 word that"),
        (b"5 3\n", "bad: there are no vectors"),
    ] {
        folder.write("bad", text);
        fails("--vectors bad", cause);
    }
    folder.write("bad.bin", b"1 2\na \0\0\x80\x3f\0\0\0\x40\n");
    fails("--vectors bad.bin", "binary file");
    for (text, cause) in [
        ("Oslo\nRome\t12\n", "bad:2: this line has several columns"),
        (&"long ".repeat(200), "is longer than 512 bytes"),
        ("\n \n", "bad: the lexicon a has no phrase"),
    ] {
        folder.write("bad", text);
        fails("--lexicon a=bad", cause);
    }

    write_transformer(&folder, "I8");
    fails("--vectors bert", "the type \"I8\"");
    write_transformer(&folder, "F32");
    folder.write("bert/vocab.txt", lines(0..WORDS + 2, word));
    fails("--vectors bert", "601 rows, and vocab.txt has 602 lines");
    folder.write("bert/model.safetensors", &folder.bytes("bert/model.safetensors")[..999]);
    fails("--vectors bert", "model.safetensors: the file is cut short");
    folder.write("bert/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    fails("--vectors bert", "Git LFS pointer");
    folder.remove("bert/vocab.txt");
    fails("--vectors bert", "vocab.txt: cannot open it");
}

#[test]
fn a_lexicon_does_not_depend_on_how_it_was_saved() {
    let folder = folder();
    let phrases = folder.text("ones");
    let saved = phrases.lines().rev().map(|own| format!("\"{} {}\"\r\n\r\n", &own[..3], &own[3..]));
    folder.write("saved", format!("\u{feff}{}{phrases}", String::from_iter(saved).to_lowercase()));
    let model = |flags: &str| folder.model(&format!("tokens.train --passes 1 {flags}"));
    assert!(
        model("--lexicon a=ones --lexicon b=twos") == model("--lexicon b=twos --lexicon a=saved")
    );
}
