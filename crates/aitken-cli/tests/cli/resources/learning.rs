//! What models learn from vectors and lexicons, and that they keep them.

use super::words::{folder, vector_lines, word};
use crate::support::number;

const TAGGER: &str = "train crf tokens.train";
const LEXICONS: &str = "--lexicon one=ones --lexicon two=twos";

#[test]
fn new_words_get_their_labels_from_the_model_alone() {
    let folder = folder();
    folder.write("template", "U0:%x[0,0]\nU1:bias\nB\n");
    let (texts, amounts) = ("train linear texts.train --text note", "train linear amounts.train");
    let runs = [
        ("tokens", TAGGER.to_owned(), "--vectors vectors"),
        ("tokens", format!("{TAGGER} --template template --optimizer lbfgs"), "--vectors vectors"),
        ("tokens", format!("{TAGGER} --passes 2"), LEXICONS),
        ("texts", texts.to_owned(), "--vectors vectors"),
        ("texts", format!("{texts} --optimizer psa"), "--vectors vectors"),
        ("amounts", format!("{amounts} --text note --task regression"), "--vectors vectors"),
    ];
    for (at, (_, train, flags)) in runs.iter().enumerate() {
        folder.ok(&format!("{train} -o plain{at}"));
        folder.ok(&format!("{train} {flags} -o full{at}"));
    }
    ["vectors", "ones", "twos"].iter().for_each(|name| folder.remove(name));
    for (at, (data, train, _)) in runs.iter().enumerate() {
        folder.ok(&format!("export full{at} --to compact -o compact{at}"));
        let [plain, full, compact] = ["plain", "full", "compact"].map(|model| {
            let scores = folder.json(&format!("eval {model}{at} {data}.test"));
            number(&scores[if *data == "amounts" { "r2" } else { "accuracy" }])
        });
        assert!(plain < 0.5 && full > 0.9 && compact > 0.9, "{train}: {plain} {full} {compact}");
    }
}

#[test]
fn resuming_and_merging_need_no_files_and_refuse_others() {
    let folder = folder();
    folder.write("other", vector_lines().replacen(' ', " 1", 1).replacen("1-", "1", 1));
    for (kind, data, flags) in
        [("crf", "tokens", LEXICONS), ("linear", "texts", "--text note --max-memory 32M")]
    {
        let train = format!("train {kind} {data}.train {flags}");
        folder.ok(&format!(
            "{train} --vectors vectors --shuffle off --checkpoint-every 1000000 -o m"
        ));
        folder.ok(&format!("{train} --vectors other -o different"));
        let resume = format!("train {kind} {data}.test --resume m");
        folder.ok(&format!("{resume} -o bare"));
        folder.ok(&format!("{resume} {flags} --vectors vectors -o given"));
        assert!(folder.bytes("bare") == folder.bytes("given"));
        folder.fails(&format!("{resume} --vectors other -o x"), 2, "--vectors differs");

        folder.ok(&format!("{train} --vectors vectors --seed 1 -o twin"));
        folder.ok("merge m twin -o merged");
        assert!(number(&folder.json(&format!("eval merged {data}.test"))["accuracy"]) > 0.9);
        folder.fails("merge m different -o x", 2, "--vectors");
        folder.remove("m");
    }
}

#[test]
fn a_checkpoint_that_starts_over_keeps_the_vectors() {
    let folder = folder();
    let data = folder.text("tokens.train");
    let (first, rest) = data.split_at(data.match_indices("\n\n").nth(5).unwrap().0 + 2);
    let flags = "--shuffle off --checkpoint-every 1000000";
    let start = format!("train crf - {flags} --vectors vectors {LEXICONS}");
    assert_eq!(folder.pipe(&format!("{start} -o whole"), &data).code, Some(0));
    assert_eq!(folder.pipe(&format!("{start} -o m"), first).code, Some(0));
    assert_eq!(folder.pipe(&format!("train crf - {flags} --resume m -o m"), rest).code, Some(0));
    let answers = |model| folder.ok(&format!("predict {model} tokens.test --probabilities"));
    assert_eq!(answers("m"), answers("whole"));
}

#[test]
fn the_share_of_a_text_vector_goes_to_its_words() {
    let folder = folder();
    folder.ok("train linear texts.train --text note --vectors vectors --char-ngrams off -o m");
    folder.write("new", format!("note\nabout the {}\n", word(599)));
    let answer = folder.json("predict m new --explain --probabilities");
    let explanation = &answer["explanation"];
    assert_eq!(explanation["shares"][0]["value"], word(599));
    // A class's score is its log probability less the mean of all.
    let logs = ["kind0", "kind1", "kind2"].map(|own| number(&answer["probabilities"][own]).ln());
    let expected = logs[2] - logs.iter().sum::<f64>() / 3.0;
    assert!((number(&explanation["score"]) - expected).abs() < 0.01 * expected, "{answer}");
}

#[test]
fn what_cannot_be_used_is_refused_or_reported() {
    let folder = folder();
    folder.write("attributes", "A\tw=a\tb:2\nB\tw=b\n");
    folder.write("numbers", "1 1:2\n0 2:1\n");
    folder.write("foreign", "東 1 2\n京 2 1\n");
    for (arguments, cause) in [
        ("crf attributes --format crfsuite --vectors vectors", "--vectors needs words"),
        ("crf attributes --format crfsuite --lexicon a=ones", "--lexicon needs words"),
        ("linear numbers --vectors vectors", "--vectors needs text"),
        ("crf tokens.train --lexicon ones", "give a name and a file"),
        ("crf tokens.train --lexicon a=ones --lexicon a=twos", "two lexicons are named a"),
        ("crf - --lexicon a=-", "only once"),
    ] {
        folder.fails(&format!("train {arguments} -o m"), 2, cause);
    }
    assert_ne!(folder.run(&format!("{TAGGER} --vectors vectors -o vectors")).code, Some(0));
    assert_eq!(folder.text("vectors"), vector_lines());
    folder.warns_once(&format!("{TAGGER} --lexicon a=foreign -o m"), "no phrase of the lexicon a");
    folder.warns_once(&format!("{TAGGER} --vectors foreign -o m"), "no word of the data");
}
