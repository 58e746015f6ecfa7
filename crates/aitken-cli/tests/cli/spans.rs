//! Raw text: spans in and out, the exports of annotation tools, and word segmentation.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Draws, Folder, lines, number};

/// A folder with the sample of bookings as `train` and `test`, and their model as `m`.
fn bookings() -> Folder {
    let folder = Folder::new();
    for part in ["train", "test"] {
        folder.copy(&format!("../../examples/bookings.{part}.jsonl"), part);
    }
    folder.is_quiet("train crf train -o m --passes 3");
    folder
}

fn parsed(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn json_lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn spans(record: &Value) -> impl Iterator<Item = (usize, usize, &str)> {
    record["spans"].as_array().unwrap().iter().map(|span| {
        (
            number(&span["start"]) as usize,
            number(&span["end"]) as usize,
            span["label"].as_str().unwrap(),
        )
    })
}

fn covered(record: &Value, start: usize, end: usize) -> String {
    record["text"].as_str().unwrap().chars().take(end).skip(start).collect()
}

#[test]
fn offsets_count_the_code_points_of_each_text_as_it_was_given() {
    let folder = bookings();
    let texts =
        ["👩‍👩‍👧 My name is Zoe\u{308} Kalu and I'd like to cancel", "", " \t", "\"Hi\"! at 8pm"];
    let answers =
        parsed(&folder.pipe("predict m - --raw", format!("\u{feff}{}", texts.join("\r\n"))).out);
    assert_eq!(Vec::from_iter(answers.iter().map(|answer| &answer["text"])), texts);
    assert_eq!(Vec::from_iter(spans(&answers[0])), [(17, 26, "NAME")]);
    assert_eq!(answers[0]["spans"][0]["text"], "Zoe\u{308} Kalu");
    assert_eq!(spans(&answers[3]).last(), Some((9, 12, "TIME")));
    assert!((0.5..=1.0).contains(&number(&answers[0]["spans"][0]["probability"])));

    let record = json_lines([json!({"text": "Thanks!\r\n\r\nWe come at 8pm"})]);
    assert_eq!(
        Vec::from_iter(spans(&parsed(&folder.pipe("predict m -", record).out)[0])),
        [(22, 25, "TIME")]
    );
}

#[test]
fn eval_scores_against_the_spans_as_they_were_given() {
    let folder = bookings();
    let mut records = parsed(&folder.text("test"));
    // No sequence of tags can spell these.
    records.push(json!({"text": "at 8pm", "spans": [{"start": 3, "end": 4, "label": "TIME"}]}));
    records.push(json!({"text": "at noon", "spans": [
        {"start": 3, "end": 7, "label": "TIME"}, {"start": 0, "end": 7, "label": "DAY"}]}));
    folder.write("test", json_lines(records.clone()));
    let answers = parsed(&folder.ok("predict m test"));
    let all = |records| -> HashSet<_> {
        let numbered = <[Value]>::iter(records).enumerate();
        numbered.flat_map(|(at, record)| spans(record).map(move |span| (at, span))).collect()
    };
    let (truth, found) = (all(&records), all(&answers));
    let (right, scores) = (truth.intersection(&found).count() as f64, folder.json("eval m test"));
    assert_eq!(number(&scores["recall"]), right / truth.len() as f64);
    assert_eq!(number(&scores["precision"]), right / found.len() as f64);
    let errors = folder.json("eval m test --errors=100")["errors"].as_array().unwrap().clone();
    assert_eq!(errors.len(), truth.symmetric_difference(&found).count());
    assert!(errors.iter().any(|own| own["context"] == "at [8]pm" && own["label"] == "TIME"));
    assert!((0.9..1.0).contains(&number(&scores["f1"])), "{scores}");
}

#[test]
fn the_exports_of_annotation_tools_give_one_model() {
    let folder = bookings();
    let records = parsed(&folder.text("train"));
    let each = |form: &dyn Fn(&Value) -> Value| Vec::from_iter(records.iter().map(form));
    let triples = |record: &Value| json!(Vec::from_iter(spans(record)));
    let studio_spans = |record: &Value| {
        let in_utf16 = |offset| covered(record, 0, offset).encode_utf16().count();
        Vec::from_iter(spans(record).map(|(start, end, label)| {
            json!({"start": in_utf16(start), "end": in_utf16(end), "labels": [label], "text": covered(record, start, end)})
        }))
    };
    let wrong = json!([{"start": 0, "end": 5, "label": "WRONG"}]);
    let mut prodigy = each(&|own| match spans(own).next() {
        Some(_) => {
            json!({"text": own["text"], "tokens": [{"id": 0}], "spans": own["spans"], "answer": "accept"})
        }
        None => json!({"text": own["text"], "answer": "accept"}),
    });
    prodigy.insert(0, json!({"text": "wrong", "spans": wrong, "answer": "reject"}));
    prodigy.push(json!({"text": "wrong", "spans": wrong, "answer": "ignore"}));
    let mut studio = each(&|own| {
        let result =
            Vec::from_iter(studio_spans(own).into_iter().map(|span| json!({"value": span})));
        let cancelled = json!({"was_cancelled": true, "result": []});
        json!({"data": {"request": own["text"]}, "annotations": [{"result": result}, cancelled]})
    });
    studio.push(json!({"data": {"request": "not done yet"}, "annotations": []}));
    let doccano = |own: &Value| {
        let entity =
            |(start, end, label)| json!({"label": label, "start_offset": start, "end_offset": end});
        json!({"text": own["text"], "entities": Vec::from_iter(spans(own).map(entity)), "relations": []})
    };
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
    let exports = [
        json_lines(prodigy),
        json_lines(each(&|own| json!({"id": 1, "Text": own["text"], "Label": triples(own)})))
            .replace('\n', "\r\n\r\n"),
        json_lines(each(&doccano)),
        json_lines(each(&|own| json!([own["text"], {"entities": triples(own)}]))),
        format!("\u{feff}{}", pretty(&json!(studio))),
        json!(each(&|own| json!({"text": own["text"], "label": studio_spans(own)}))).to_string(),
        records.iter().map(pretty).collect(),
        pretty(&json!(each(&|own| json!([own["text"], {"entities": triples(own)}])))),
        json_lines(each(&|own| json!({"text": own["text"], "spans": own["spans"].to_string()}))),
        json_lines(each(
            &|own| json!({"text": own["text"], "ents": [], "spans": {"sc": own["spans"]}}),
        )),
    ];
    let (model, scores) = (folder.model("train --passes 1"), folder.json("eval m train"));
    for export in exports {
        folder.write("export", &export);
        assert!(folder.model("export --passes 1") == model, "{export:.200}");
        folder.pipe("train crf - -o piped --passes 1", &export);
        assert!(folder.bytes("piped") == model, "{export:.200}");
        assert_eq!(folder.json("eval m export"), scores);
    }
    folder.write("export", pretty(&json!(studio)));
    folder.warns_once("train crf export -o own --passes 1", "export: row 201: left out a task");
    assert_eq!(
        folder.json("train crf export -o own --passes 1 --test-last 0.25")["test"]["examples"],
        50
    );
}

#[test]
fn spans_that_tags_cannot_spell_are_counted() {
    let folder = Folder::new();
    let record =
        json!({"text": "at 8pm on May 1", "spans": [[3, 4, "T"], [10, 15, "D"], [14, 15, "N"]]});
    folder.write("data", json_lines(vec![record; 3]));
    let warnings = folder.warnings("train crf data -o m");
    assert!(
        warnings[0].starts_with("data:1: a span cuts a token") && warnings[0].contains("2 more")
    );
    assert!(warnings[1].starts_with("data:1: a span overlaps") && warnings[1].contains("2 more"));
    let found = |model| {
        let answer = folder.pipe(&format!("predict {model} - --raw"), "at 8pm on May 1").out;
        Vec::from_iter(spans(&parsed(&answer)[0]).map(|span| (span.0, span.1)))
    };
    assert_eq!(found("m"), [(3, 6), (10, 15)]);
    folder.ok(r"train crf data -o finer --tokenizer \d+|\p{L}+");
    assert_eq!(found("finer"), [(3, 4), (10, 15)]);
    folder.fails("train crf data --resume finer -o finer --tokenizer words", 2, "--tokenizer");
    folder.fails("merge m finer -o both", 2, "--tokenizer");

    // Where many spans lie inside words, the model reads characters.
    folder.write(
        "data",
        json_lines(vec![json!({"text": "unkindly", "spans": [[2, 6, "STEM"]]}); 20]),
    );
    assert!(folder.json("train crf data -o m")["input"].as_str().unwrap().ends_with("characters"));
}

#[test]
fn offsets_that_count_something_else_are_noticed() {
    let folder = Folder::new();
    let found = |record: Value| {
        folder.write("data", json_lines(vec![record; 20]));
        folder.is_quiet("train crf data -o m");
        parsed(&folder.pipe("predict m - --raw", "😀 Ada wrote").out)[0]["spans"][0]["text"].clone()
    };
    assert_eq!(found(json!({"text": "😀 Ada wrote", "label": [[3, 6, "P"]]})), "Ada");
    let (tokens, tags) = (["Ada", "wrote"], ["B-P", "O"]);
    let in_tokens =
        json!({"text": "Ada wrote", "tokens": tokens, "tags": tags, "entities": [[0, 1, "P"]]});
    folder.write("data", json_lines(vec![in_tokens; 20]));
    assert_eq!(folder.json("train crf data -o m")["input"], "lists of tokens and tags");
    folder
        .write("data", json_lines(vec![json!({"text": "Ada wrote", "spans": [[0, 2, "P"]]}); 20]));
    folder.fails("train crf data -o m", 1, "lacks its last letter, as \"Ad\" does");
    folder.write(
        "data",
        json_lines([json!({"text": "a b", "spans": [[0, 1, "P"]]}), json!({"text": "c"})]),
    );
    folder.warns_once("train crf data -o m", "data:2: a text has no key for its spans");
}

#[test]
fn columns_that_start_with_brackets_and_quotes_are_no_json() {
    let folder = Folder::trained();
    for tokens in ["{\n\"\na\n", "[\n[\n\"\n", "a\n{\"b\":1}\n"] {
        assert_eq!(folder.pipe("predict m -", tokens).out.lines().count(), tokens.lines().count());
    }
}

#[test]
fn lists_of_tokens_give_the_answers_of_columns() {
    let folder = Folder::new();
    let mut names: Vec<String> = Vec::new();
    let (mut with_tags, mut with_numbers) = (Vec::new(), Vec::new());
    for sentence in folder.text("test").split_terminator("\n\n") {
        let (tokens, tags): (Vec<_>, Vec<_>) =
            sentence.lines().filter_map(|line| line.split_once('\t')).unzip();
        let numbers = Vec::from_iter(tags.iter().map(|&tag| {
            names.extend((!names.iter().any(|name| name == tag)).then(|| tag.to_owned()));
            names.iter().position(|name| name == tag)
        }));
        with_tags.push(json!({"tokens": tokens, "labels": tags}));
        with_numbers.push(json!({"words": tokens, "pos_tags": [], "ner_tags": numbers}));
    }
    folder.write("tags", json_lines(with_tags));
    folder.write("numbers", json_lines(with_numbers));
    folder.ok("train crf test -o columns --passes 1");
    let expected = folder.ok("predict columns train --json");
    for data in ["tags".into(), format!("numbers --tag-names {}", names.join(","))] {
        folder.is_quiet(&format!("train crf {data} -o m --passes 1"));
        assert_eq!(folder.ok("predict m train --json"), expected);
    }
    assert_eq!(folder.json("eval m numbers"), folder.json("eval columns test"));
    assert_eq!(folder.ok("predict columns tags"), folder.ok("predict columns test --json"));
    folder.fails("eval columns numbers", 1, "numbers:1: token 1 has the tag 0, which has no name");
    folder.warns_once("train crf numbers -o m --passes 1", "--tag-names");
}

#[test]
fn a_segmenter_cuts_raw_text_into_words() {
    let folder = Folder::new();
    let (words, mut draws) =
        (["北京", "大学", "学生", "在", "的", "图书馆", "看", "书", "。"], Draws(1));
    let line = |_| Vec::from_iter((0..8).map(|_| words[draws.below(words.len())])).join("  ");
    folder.write("data", lines(0..200, line));
    folder.is_quiet("train crf data --format segmented -o m --passes 2");
    let raw = "学生在图书馆看书。\n\n北京 大学在New York\n";
    assert_eq!(
        folder.pipe("predict m - --raw", raw).out,
        "学生 在 图书馆 看 书 。\n\n北京 大学 在 New York\n"
    );
    let answer = parsed(&folder.pipe("predict m - --raw --json", "看 图书馆").out);
    assert_eq!(Vec::from_iter(spans(&answer[0])), [(0, 1, "word"), (2, 5, "word")]);

    // The blanks of segmented text are its labels, which the model must not see.
    folder.write("test", "图 书 馆\u{3000}大学\n");
    let scores = folder.json("eval m test");
    assert_eq!([number(&scores["precision"]), number(&scores["recall"])], [0.5, 0.25]);
    assert_eq!(folder.ok("predict m test"), "图书馆 大学\n");
    for (text, cause) in [("ผม|ชอบ|กิน|\n", "separated by |"), ("我/r 在/p\n", "parts of speech")]
    {
        folder.write("data", text);
        folder.fails("train crf data --format segmented -o m", 1, cause);
    }
}

#[test]
fn long_documents_are_learned_in_pieces() {
    let folder = bookings();
    let (mut text, mut all) = (String::new(), Vec::new());
    for record in parsed(&folder.text("train")) {
        let before = text.chars().count();
        all.extend(
            spans(&record).map(|(start, end, label)| json!([before + start, before + end, label])),
        );
        text = text + record["text"].as_str().unwrap() + "\n";
    }
    folder.write("document", json_lines([json!({"text": text, "spans": all})]));
    let summary = folder.json("train crf document -o m --test test");
    assert!(
        number(&summary["examples"]) > 30.0 && number(&summary["test"]["f1"]) > 0.85,
        "{summary}"
    );
    assert_eq!(folder.json("eval m document")["examples"], 1);
}

#[test]
fn a_checkpoint_of_a_live_pipe_holds_its_records() {
    let folder = bookings();
    let text = folder.text("train");
    let (first, second) = text.split_at(text.match_indices('\n').nth(59).unwrap().0 + 1);
    let flags = "--shuffle off --checkpoint-every 25";
    let printed = folder.pipe(&format!("train crf - -o live {flags} --predictions -"), first).out;
    assert_eq!(parsed(&printed).len(), 60);
    folder.pipe(&format!("train crf - -o live --resume live {flags}"), second);
    folder.ok("train crf train -o whole --shuffle off");
    assert_eq!(folder.ok("predict live test"), folder.ok("predict whole test"));
}

#[test]
fn bad_records_are_named_with_their_lines() {
    let folder = bookings();
    let long = json!({"text": "a ".repeat(100_001), "spans": []}).to_string();
    for (record, cause) in [
        (
            r#"{"text": "ab", "spans": [[0, 3, "X"]]}"#,
            "the span from 0 to 3 does not fit its text of 2",
        ),
        (r#"{"text": "ab", "spans": [[2, 1, "X"]]}"#, "ends before it starts"),
        (r#"{"text": "ab", "spans": [[-1, 1, "X"]]}"#, "is not a span"),
        (r#"{"text": "ab", "spans": [{"start": 0, "end": 1}]}"#, "is not a span"),
        (
            r#"{"text": "a b", "spans": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}"#,
            "should be \"b\"",
        ),
        (r#"{"tokens": ["a", "b"], "tags": ["O"]}"#, "has 2 tokens and 1 tag"),
        (r#"{"tokens": ["a"], "tags": [null]}"#, "token 1 has no tag"),
        (r#"{"tokens": ["a"]}"#, "has no list of tags"),
        (r#"{"body": "a", "spans": []}"#, "has no text"),
        (r#"{"text": "a", "spans": ["#, "ends in the middle"),
        ("12", "no object"),
        (r#"{"text": "a", "spans": "0 1 X"}"#, "is not a list of spans"),
        (&long, "more than 100,000 tokens"),
    ] {
        folder.write("data", format!("{}\n{record}\n", folder.text("test")));
        for command in ["train crf data -o own", "eval m data"] {
            folder.fails(command, 1, "data:52: ");
            folder.fails(command, 1, cause);
        }
        assert_eq!(folder.json("eval m data --skip-bad-lines")["malformed"], 1);
    }
    folder.write("data", "{\"text\": \"good\", \"label\": \"positive\"}\n");
    for command in ["train crf data -o own", "eval m data"] {
        folder.fails(command, 1, "data:1: this record has no list of tags or spans");
    }
    folder.write("data", "[{\"text\": \"a\", \"spans\": []},\n{\"text\" 1}]");
    folder.fails("train crf data -o own", 1, "data:2: this is not valid JSON");
    let answers = parsed(&folder.pipe("predict m - --raw --skip-bad-lines", b"a\n\xff\nb\n").out);
    assert!(answers.len() == 3 && answers[1]["error"].is_string());
    folder.fails("predict m test --raw --nbest 2", 2, "--nbest does not go with --raw");
}
