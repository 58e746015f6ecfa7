//! A small corpus of names, which the tests write in many layouts.

use crate::support::{Draws, Folder};

#[derive(Clone)]
pub struct Token {
    pub word: String,
    pub tag: String,
    /// The number of its sentence and its own, from 1, and its offset in the whole text.
    pub sentence: usize,
    pub number: usize,
    pub offset: usize,
}

pub type Corpus = Vec<Vec<Token>>;

pub fn corpus(sentences: usize) -> Corpus {
    let (mut draws, mut offset) = (Draws(15), 0);
    let sentence = |sentence| {
        // A token that starts a sentence as a comment would.
        let mut tagged = Vec::from_iter((sentence % 10 == 0).then(|| ("#".to_owned(), "O")));
        for _ in 0..3 + draws.below(3) {
            let word = |stem: &str, draws: &mut Draws| {
                format!("{stem}{}", char::from(b'a' + draws.below(26) as u8))
            };
            match draws.below(6) {
                0 => tagged.extend([
                    (word("Ad", &mut draws), "B-PER"),
                    (word("Lov", &mut draws), "I-PER"),
                ]),
                1 => tagged.push((word("Osl", &mut draws), "B-LOC")),
                2 => tagged.push(([",", "\"", "#", "1,5", ";"][draws.below(5)].to_owned(), "O")),
                _ => tagged.push((word("wrot", &mut draws), "O")),
            }
        }
        let token = |(number, (word, tag)): (usize, (String, &str))| {
            let own = offset;
            offset += word.len() + 1;
            Token { word, tag: tag.to_owned(), sentence, number, offset: own }
        };
        (1..).zip(tagged).map(token).collect()
    };
    (1..=sentences).map(sentence).collect()
}

/// A line for each token, and `end` after each sentence.
pub fn write(corpus: &Corpus, end: &str, line: impl Fn(&Token) -> String) -> String {
    let lines = |tokens: &Vec<_>| String::from_iter(tokens.iter().map(|token| line(token) + "\n"));
    corpus.iter().map(|tokens| lines(tokens) + end).collect()
}

pub fn plain(token: &Token) -> String {
    format!("{}\t{}", token.word, token.tag)
}

/// A corpus as `clean`, its words as `words`, and its model as `m`.
pub struct Reference {
    pub folder: Folder,
    pub corpus: Corpus,
    /// What the model predicts for the words, with all probabilities.
    pub answers: String,
}

impl Reference {
    pub fn new() -> Self {
        let (folder, corpus) = (Folder::new(), corpus(60));
        folder.write("clean", write(&corpus, "\n", plain));
        folder.write("words", write(&corpus, "\n", |token| token.word.clone()));
        folder.ok("train crf clean -o m --passes 1");
        let answers = folder.ok("predict m words --json --probabilities");
        Self { folder, corpus, answers }
    }

    /// Trains `own` on the text, as `saved`, and checks that it answers that text and the bare words
    /// exactly as the clean model does. Returns what training printed.
    #[track_caller]
    pub fn assert_learned_alike(&self, text: &str, flags: &str) -> String {
        self.folder.write("saved", text);
        let trained = self.folder.run(&format!("train crf saved -o own --passes 1 {flags}"));
        assert_eq!(trained.code, Some(0), "{}", trained.err);
        for data in ["saved", "words"] {
            let answers = self.folder.ok(&format!("predict own {data} --json --probabilities"));
            assert!(answers == self.answers, "{data}: {}\n{}", trained.err, &text[..200]);
        }
        trained.err
    }
}
