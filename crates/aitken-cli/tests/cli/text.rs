//! Text features, fastText's format and many classes.

use crate::support::{Draws, Folder, lines, number};

const TOPICS: [(&str, [&str; 4]); 3] = [
    ("food", ["bread", "kitchen", "cheese", "noodles"]),
    ("sport", ["football", "referee", "league", "stadium"]),
    ("money", ["invoice", "payment", "refund", "transfer"]),
];
const FILLERS: [&str; 8] = ["the", "a", "very", "today", "about", "with", "my", "some"];

/// A topic, and six fillers with two of its words among them.
fn message(draws: &mut Draws) -> (&'static str, String) {
    let (topic, own) = TOPICS[draws.below(3)];
    let mut words: Vec<_> = (0..6).map(|_| FILLERS[draws.below(8)]).collect();
    (0..2).for_each(|_| words.insert(draws.below(6), own[draws.below(4)]));
    (topic, words.join(" "))
}

fn messages(seed: u64, count: usize, line: impl Fn(&str, &str) -> String) -> String {
    let mut draws = Draws(seed);
    lines(0..count, |_| {
        let (topic, text) = message(&mut draws);
        line(topic, &text)
    })
}

fn fasttext(seed: u64, count: usize) -> String {
    messages(seed, count, |topic, text| format!("__label__{topic} {text}"))
}

fn trained() -> Folder {
    let folder = Folder::new();
    folder.write("train", fasttext(0, 120));
    folder.write("test", fasttext(1, 60));
    folder.is_quiet("train linear train -o m");
    folder
}

#[track_caller]
fn accuracy(folder: &Folder, model_and_data: &str) -> f64 {
    number(&folder.json(&format!("eval {model_and_data}"))["accuracy"])
}

#[test]
fn labels_may_stand_anywhere_and_every_line_gets_an_answer() {
    let folder = trained();
    let moved = |topic: &str, text: &str| text.replacen(' ', &format!("\t__label__{topic} "), 1);
    folder.write("moved", messages(0, 120, moved) + "\nno label | here\n");
    assert_eq!(folder.json("train linear moved -o other")["skipped"], 1);
    assert_eq!(folder.bytes("other"), folder.bytes("m"));
    let new = "BREAD!\n\n__label__food the referee\n{\"refund\": 1}\n";
    let answers = folder.pipe("predict m -", new).out;
    let answers: Vec<_> = answers.lines().collect();
    assert_eq!((answers.len(), answers[0], answers[2], answers[3]), (4, "food", "sport", "money"));
    folder.write("bad", "__label__a one\n__label__ b two\n");
    folder.fails("train linear bad -o m", 1, "bad:2: __label__ has no name");
}

#[test]
fn a_table_of_one_text_gives_the_answers_of_fasttexts_format() {
    let folder = trained();
    for (name, seed, count) in [("train.csv", 0, 120), ("test.csv", 1, 60)] {
        let rows = messages(seed, count, |topic, text| format!("{text},{topic}"));
        folder.write(name, format!("text,label\n{rows}"));
    }
    folder.ok("train linear train.csv -o table --threads 1");
    assert_eq!(
        folder.ok("predict table test.csv --probabilities"),
        folder.ok("predict m test --probabilities")
    );
}

#[test]
fn characters_mend_typing_errors_and_pairs_tell_the_order_of_words() {
    let folder = trained();
    folder.write("typos", "__label__food kitchn\n__label__sport footbal\n__label__money paymnet\n");
    assert_eq!(accuracy(&folder, "m typos"), 1.0);
    folder.ok("train linear train -o words --char-ngrams off");
    assert!(accuracy(&folder, "words typos") < 0.4);

    let pairs = "__label__news man bites dog\n__label__usual dog bites man\n";
    folder.write("order", pairs.repeat(20));
    folder
        .write("han", "__label__news 人咬狗\n__label__usual 狗咬人\n__label__news 🙂\n".repeat(20));
    for (data, flags, is_right) in [
        ("order", "", true),
        ("han", "", true),
        ("order", "--ngrams 1", false),
        ("order", "--loss logistic --ngrams 2", true),
        ("order", "--loss logistic", false),
    ] {
        folder.ok(&format!("train linear {data} -o m {flags}"));
        assert_eq!(accuracy(&folder, &format!("m {data}")) == 1.0, is_right, "{data} {flags}");
    }
}

#[test]
fn options_that_cannot_hold_are_refused() {
    let folder = trained();
    folder.write("numbers", "1 1:1\n0 2:1\n");
    for (flags, cause) in [
        ("numbers --ngrams 2", "--ngrams needs text"),
        ("train --char-ngrams 5-2", "is not a value for --char-ngrams"),
        ("train --resume m --ngrams 3", "--ngrams differs"),
        ("train --resume m --optimizer psa", "another --optimizer"),
        ("train --loss sparsemax --l2 1", "a penalty"),
    ] {
        folder.fails(&format!("train linear {flags} -o new"), 2, cause);
    }
}

#[test]
fn inspect_and_explain_show_ngrams_as_text() {
    let folder = trained();
    let features = folder.json("inspect m --top 1000")["features"].to_string();
    assert!(["\"bread\"", "\"[ bre]\"", "\"very bread\""].iter().all(|own| features.contains(own)));
    folder.write("new", "about the Referee, today\n");
    let answer = folder.json("predict m new --explain --probabilities");
    let explanation = &answer["explanation"];
    assert_eq!(explanation["shares"][0]["value"], "referee");
    let logs = TOPICS.map(|(topic, _)| number(&answer["probabilities"][topic]).ln());
    let expected = logs[1] - logs.iter().sum::<f64>() / 3.0;
    assert!((number(&explanation["score"]) - expected).abs() < 1e-3, "{answer}");
}

#[test]
fn a_number_and_a_category_count_beside_a_text_and_survive_a_merge() {
    let folder = Folder::new();
    let table = |seed, count, shift: f64| {
        let mut draws = Draws(seed);
        let rows = lines(0..count, |_| {
            let (topic, text) = message(&mut draws);
            let (amount, is_north) = (draws.normal() + shift, draws.below(2) == 0);
            let amount = amount + amount.signum() / 2.0;
            let label = match topic {
                "money" if amount > 0.0 => "large",
                "sport" if is_north => "hockey",
                other => other,
            };
            let region = if is_north { "north" } else { "south" };
            format!("{text},{:.1},{region},{label}", 5000.0 + 100.0 * amount)
        });
        format!("text,amount,region,label\n{rows}")
    };
    folder.write("a", table(0, 300, -0.7));
    folder.write("b", table(1, 300, 0.7));
    folder.write("test", table(2, 100, 0.0));
    folder.ok("train linear a -o a.model");
    folder.ok("train linear b -o b.model");
    folder.ok("merge a.model b.model -o m");
    for model in ["a.model", "m"] {
        assert!(accuracy(&folder, &format!("{model} test")) > 0.92, "{model}");
    }
}

#[test]
fn resumed_merged_and_compact_models_know_all_that_they_were_given() {
    let folder = Folder::new();
    let all = fasttext(0, 150);
    let only = |has_food: bool| -> String {
        let kept =
            all.lines().filter(|line| !line.contains(if has_food { "money" } else { "food" }));
        kept.flat_map(|line| [line, "\n"]).collect()
    };
    folder.write("a", only(true));
    folder.write("b", only(false));
    folder.write("test", fasttext(1, 60));
    folder.ok("train linear a -o a.model");
    folder.ok("train linear b -o b.model");
    folder.ok("train linear b -o resumed --resume a.model");
    folder.ok("merge a.model b.model -o merged");
    folder.ok("export merged --to compact -o compact");
    assert!(accuracy(&folder, "a.model test") < 0.8);
    for (model, least) in [("resumed", 0.85), ("merged", 0.95), ("compact", 0.95)] {
        assert!(accuracy(&folder, &format!("{model} test")) > least, "{model}");
    }
    assert!(folder.bytes("compact").len() < folder.bytes("merged").len() / 2);
}

#[test]
fn a_checkpoint_goes_on_exactly() {
    let folder = Folder::new();
    folder.write("a", fasttext(0, 80));
    folder.write("b", fasttext(1, 80));
    folder.write("both", fasttext(0, 80) + &fasttext(1, 80));
    folder.ok("train linear both -o whole --shuffle off");
    folder.ok("train linear a -o part --checkpoint-every 50 --shuffle off");
    folder.ok("train linear b -o resumed --resume part");
    assert!(folder.bytes("resumed") == folder.bytes("whole"));
    // Each checkpoint saves the shuffle buffer and loads it again.
    folder.ok("train linear both -o whole --passes 1");
    folder.ok("train linear both -o saved --checkpoint-every 50");
    assert!(folder.bytes("saved").starts_with(&folder.bytes("whole")));
}

#[test]
fn a_bound_on_memory_drops_the_features_that_do_not_matter() {
    let folder = trained();
    let mut draws = Draws(7);
    let noisy = lines(0..1500, |_| {
        let (topic, text) = message(&mut draws);
        let noise: Vec<_> = (0..30).map(|_| format!("w{:x}", draws.below(1 << 40))).collect();
        // Some wrong labels keep the steps coming.
        let topic = if draws.below(10) == 0 { "food" } else { topic };
        format!("__label__{topic} {text} {}", noise.join(" "))
    });
    folder.write("noisy", noisy);
    let flags = "--max-memory 24M --char-ngrams off --ngrams 3 --passes 1";
    folder.warns_once(&format!("train linear noisy -o m {flags}"), "fills --max-memory");
    assert!(accuracy(&folder, "m test") > 0.9);
}

#[test]
fn a_model_holds_more_classes_than_dense_rows_could() {
    let (folder, classes) = (Folder::new(), 5000);
    let rows = |line: fn(usize) -> String| lines(0..2 * classes, |at| line(at % classes));
    folder.write("text", rows(|class| format!("__label__c{class} the w{class}")));
    folder.write("libsvm", rows(|class| format!("{class} 1:1 {}:1", class + 2)));
    for data in ["text", "libsvm"] {
        folder.ok(&format!("train linear {data} -o m --passes 1"));
        folder
            .write("test", String::from_iter(folder.text(data).split_inclusive('\n').step_by(250)));
        assert_eq!(accuracy(&folder, "m test"), 1.0);
        assert!(number(&folder.json("inspect m --top 0")["weights"]) < 10.0 * classes as f64);
    }
}

#[test]
fn correlated_numbers_beside_a_text_are_fitted_well() {
    let folder = trained();
    folder.warns_once("train linear train -o m --nonlinear", "--nonlinear does nothing");
    for (name, seed) in [("train", 0), ("test", 1)] {
        let mut draws = Draws(seed);
        let rows = lines(0..400, |_| {
            let (topic, text) = message(&mut draws);
            let (due, extra) = (50.0 + 15.0 * draws.normal(), 4.0 * draws.normal());
            let label = extra + if topic == "money" { 6.0 } else { 0.0 } > 3.0;
            format!("{text},{due:.1},{:.1},{label}", due + extra)
        });
        folder.write(name, format!("text,due,paid,label\n{rows}"));
    }
    folder.ok("train linear train -o m");
    assert!(accuracy(&folder, "m test") > 0.88);
}

#[test]
fn a_model_of_a_table_of_texts_reads_plain_lines_whole_and_still_knows_a_table_by_its_labels() {
    let folder = Folder::new();
    let rows = messages(0, 300, |topic, text| format!("{text},{topic}"));
    folder.write("train.csv", format!("message,topic\n{rows}"));
    folder.ok("train linear train.csv -o m --text message");
    let answers = |text: &str| {
        folder.write("new", text);
        folder.ok("predict m new --probabilities")
    };
    let texts = ["today, the referee", "bread", "a, very, \"late\" refund; today"];
    let table = texts.map(|text| format!("\"{}\"\n", text.replace('"', "\"\"")));
    assert!(answers(&format!("message\n{}", table[0])).starts_with("sport"));
    for count in 1..=texts.len() {
        let expected = answers(&format!("message\n{}", table[..count].concat()));
        assert_eq!(answers(&(texts[..count].join("\n") + "\n")), expected);
        assert_eq!(answers(&table[..count].concat()), expected);
    }
    let greetings = "today, the referee\n".repeat(9);
    assert_eq!(answers(&greetings), answers(&table[0].repeat(9)));
    for lines in [
        "the refund was 1,200",
        "today, sport",
        "bread,\nreferee",
        "\"Bread\" she said\nreferee",
        "today, the referee\n\"Bread?\" I asked",
        "Message, please\ntoday, the referee",
        "today, topic, the referee",
    ] {
        let quoted = lines.lines().map(|line| format!("\"{}\"\n", line.replace('"', "\"\"")));
        let expected = answers(&format!("message\n{}", String::from_iter(quoted)));
        assert_eq!(answers(&format!("{lines}\n")), expected, "{lines}");
    }
    assert_eq!(answers("{\"text\": \"bread\"}\n"), answers("bread\n"));
    assert_eq!(answers("bread,new\nreferee,newer\n"), answers("bread\nreferee\n"));
    assert_eq!(
        answers("id;message\n1;today, the referee\n2;bread\n"),
        answers(&table[..2].concat())
    );
    assert_eq!(answers("bread,sport\n"), answers("message\nbread\n"));
}

#[test]
fn a_model_of_fasttexts_format_reads_the_text_of_json_lines() {
    let folder = trained();
    folder.write("plain", "the referee\nbread\n");
    let records = [r#"{"note": "refund", "text": "the referee"}"#, r#"{"text": "bread"}"#];
    folder.write("records", records.join("\n") + "\n");
    let expected = folder.ok("predict m plain --probabilities");
    assert_eq!(folder.ok("predict m records --probabilities"), expected);
}
