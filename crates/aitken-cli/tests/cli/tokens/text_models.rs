//! The models of Wapiti and CRF++, against the sum over every sequence of labels.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Folder, noise, number};

const LABELS: [&str; 3] = ["O", "I-X", "B-X"];

/// The second word is not in NFC, and the third would pass for a comment.
const TOKENS: [[&str; 2]; 4] = [["Ada", "N"], ["e\u{301}", "V"], ["#", "N"], ["Ada", "V"]];
const DATA: &str = "Ada N\ne\u{301} V\n# N\nAda V\n";

const WAPITI: [&str; 4] = ["u:%x[0,0]", "*:%X[-1,1]", "b", "b:%t[0,0,\"^\\u\"]"];
const CRFPP: [&str; 3] = ["U0:%x[0,0]", "B", "B1:%x[1,1]"];

fn wapiti_names(at: usize) -> Vec<String> {
    let before = at.checked_sub(1).map_or("_x-1".into(), |at| TOKENS[at][1].to_lowercase());
    let word = TOKENS[at][0];
    vec![format!("u:{word}"), format!("*:{before}"), "b".into(), format!("b:{}", word == "Ada")]
}

fn crfpp_names(at: usize) -> Vec<String> {
    let after = TOKENS.get(at + 1).map_or("_B+1", |token| token[1]);
    vec![format!("U0:{}", TOKENS[at][0]), "B".into(), format!("B1:{after}")]
}

/// Random weights for every attribute of the tokens, laid out as both tools have them.
struct Weights {
    names: fn(usize) -> Vec<String>,
    /// Where each attribute's weights start, in the order of the weights.
    starts: Vec<(String, usize)>,
    values: Vec<f64>,
}

/// How many weights an attribute has for single labels, and for pairs.
fn sizes(name: &str) -> (usize, usize) {
    (
        if name.starts_with(['b', 'B']) { 0 } else { 3 },
        if name.starts_with(['u', 'U']) { 0 } else { 9 },
    )
}

impl Weights {
    fn new(names: fn(usize) -> Vec<String>) -> Self {
        let (mut starts, mut values, mut draw) = (Vec::new(), Vec::new(), noise(5));
        for name in (0..TOKENS.len()).flat_map(names) {
            if starts.iter().all(|(own, _)| *own != name) {
                let (singles, pairs) = sizes(&name);
                starts.push((name, values.len()));
                // Cubes include weights small enough to be pruned.
                values.extend((0..singles + pairs).map(|_| 2.0 * draw().powi(3)));
            }
        }
        Self { names, starts, values }
    }

    fn for_wapiti(&self) -> String {
        let string = |text: &str| format!("{}:{text},\n", text.len());
        let (patterns, labels) = (WAPITI.map(string).concat(), LABELS.map(string).concat());
        let mut text = format!("#mdl#2#{}\n#rdr#4/1/0\n{patterns}", self.values.len());
        text += &format!("#qrk#3\n{labels}#qrk#{}\n", self.starts.len());
        text.extend(self.starts.iter().map(|(name, _)| string(name)));
        text.extend(self.values.iter().enumerate().map(|(at, value)| format!("{at}={value:e}\n")));
        text
    }

    fn for_crfpp(&self) -> String {
        let (count, labels, lines) = (self.values.len(), LABELS.join("\n"), CRFPP.join("\n"));
        let mut text = format!(
            "version: 100\ncost-factor: 2\nmaxid: {count}\nxsize: 2\n\n{labels}\n\n{lines}\n\n"
        );
        let sorted = BTreeMap::from_iter(self.starts.clone());
        text.extend(sorted.iter().map(|(name, start)| format!("{start} {name}\n")));
        text.push('\n');
        text.extend(self.values.iter().map(|value| format!("{:.16}\n", value / 2.0)));
        text
    }

    fn score(&self, path: &[usize]) -> f64 {
        let mut score = 0.0;
        for (at, &label) in path.iter().enumerate() {
            for name in (self.names)(at) {
                let start = self.starts.iter().find(|(own, _)| *own == name).unwrap().1;
                let (singles, pairs) = sizes(&name);
                if singles > 0 {
                    score += self.values[start + label];
                }
                if pairs > 0 && at > 0 {
                    score += self.values[start + singles + 3 * path[at - 1] + label];
                }
            }
        }
        score
    }

    #[track_caller]
    fn check(&self, answer: &Value) {
        let paths: Vec<_> = (0..81).map(|n| [n % 3, n / 3 % 3, n / 9 % 3, n / 27]).collect();
        let best = paths.iter().max_by(|a, b| self.score(*a).total_cmp(&self.score(*b))).unwrap();
        assert_eq!(answer["labels"], Value::from_iter(best.map(|label| LABELS[label])));
        let mass = |path: &[usize; 4]| self.score(path).exp();
        let total: f64 = paths.iter().map(mass).sum();
        for at in 0..TOKENS.len() {
            for (label, name) in LABELS.into_iter().enumerate() {
                let own: f64 = paths.iter().filter(|path| path[at] == label).map(mass).sum();
                let found = number(&answer["probabilities"][at][name]);
                assert!((found - own / total).abs() < 1e-5, "{at} {name}: {found}");
            }
        }
    }
}

/// A folder with the tokens as `data`, and the models as `wapiti` and `crfpp`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("data", DATA);
    folder.write("wapiti", Weights::new(wapiti_names).for_wapiti());
    folder.write("crfpp", Weights::new(crfpp_names).for_crfpp());
    folder
}

#[test]
fn labels_and_probabilities_are_exact_however_the_files_are_saved() {
    let folder = folder();
    folder.write("ragged", "Ada\tN 1 2\ne\u{301} V\n#  N\tO\nAda V x y z\n");
    for (model, weights) in
        [("wapiti", Weights::new(wapiti_names)), ("crfpp", Weights::new(crfpp_names))]
    {
        folder.write("windows", format!("\u{feff}{}", folder.text(model).replace('\n', "\r\n")));
        folder.ok(&format!("export {model} -o converted --to compact"));
        for model in [model, "windows", "converted"] {
            for data in ["data", "ragged"] {
                weights.check(&folder.json(&format!("predict {model} {data} --probabilities")));
            }
        }
    }
}

#[test]
fn the_last_cell_is_the_label_in_scoring_and_in_further_training() {
    let folder = folder();
    folder.write("ragged", "Ada N 1 2\ne\u{301} V\n# N O\nAda V x y z\n\n");
    folder.write("new", "Ada N more B-NEW\nBo V O\n\n".repeat(200));
    for (model, template) in
        [("wapiti", WAPITI.join("\n").replace("u:", "U:")), ("crfpp", CRFPP.join("\n"))]
    {
        folder.write("labelled", folder.ok(&format!("predict {model} ragged")));
        assert_eq!(folder.json(&format!("eval {model} labelled"))["accuracy"], 1.0);
        folder.fails(&format!("eval {model} data"), 1, "data:1: \"Ada N\" has 2 columns");
        folder.write("template", format!("# The original\n{template}"));
        folder
            .ok(&format!("train crf new --resume {model} --template template -o more --passes 5"));
        assert_eq!(folder.json("eval more new")["accuracy"], 1.0);
        assert_eq!(
            folder.ok("inspect more --template"),
            folder.ok(&format!("inspect {model} --template"))
        );
    }
}

#[test]
fn data_of_another_shape_is_refused() {
    let folder = folder();
    for (command, text, cause) in [
        ("predict", "Ada N\nBo\n".to_owned(), "bad:2: \"Bo\" has 1 column, but the model reads 2"),
        ("predict", "Ada B-X\nwrote O\n".to_owned(), "the last holds labels"),
        ("predict", "Ada,N,B-X\nwrote,V,O\n".to_owned(), "CSV"),
        ("predict", (2..9).map(|words| "word ".repeat(words) + "\n").collect(), "running text"),
        ("eval", "Ada N 0\n".repeat(30), "no known label"),
        ("predict", folder.text("wapiti"), "this is a model of Wapiti, and not data"),
    ] {
        folder.write("bad", text);
        folder.fails(&format!("{command} wapiti bad"), 1, cause);
    }
}

#[test]
fn damaged_and_unsupported_models_name_their_line() {
    let folder = folder();
    for (model, old, new, cause) in [
        ("wapiti", "#mdl#2", "#mdl#1", "bad:1: this Wapiti model is of the type memm"),
        ("wapiti", "#rdr#4", "#rdr#0", "bad:2: this Wapiti model has no patterns"),
        ("wapiti", "%X[-1", "%Y[-1", "bad:4: \"%Y[-1,1]\" is not a macro"),
        ("wapiti", "1:b,", "2:b#,", "bad:5: the model is damaged"),
        ("wapiti", "3:I-X", "4:I-X", "bad:9: this Wapiti model is damaged"),
        ("wapiti", "3:I-X", "3:B-X", "twice"),
        ("wapiti", "3:*:v", "3:*:n", "twice"),
        ("wapiti", "\n1=", "\n0=", "out of order"),
        ("wapiti", "\n1=", "\n99999=", "too large"),
        ("wapiti", "#qrk#3", "#qrk#18446744073709551615", "bad:11: "),
        ("crfpp", "maxid: ", "maxid: 9", "its header says"),
        ("crfpp", "cost-factor: 2", "cost-factor: nan", "out of range"),
        ("crfpp", "\n3 B\n", "\n4 B\n", "bad:14: this CRF++ model is damaged"),
    ] {
        folder.write("bad", folder.text(model).replacen(old, new, 1));
        folder.fails("inspect bad", 1, cause);
    }
    for model in ["wapiti", "crfpp"] {
        let bytes = folder.bytes(model);
        folder.write("bad", &bytes[..bytes.len() - 3]);
        folder.fails("inspect bad", 1, "cut short");
        folder.write("bad", [&bytes[..], b"1\n"].concat());
        folder.fails("inspect bad", 1, "more weights");
        let latin = bytes.iter().map(|&byte| if byte == b'A' { 0xc4 } else { byte });
        folder.write("bad", Vec::from_iter(latin));
        folder.fails("inspect bad", 1, "is not UTF-8");
    }
    folder.write("bad", [100_u64.to_le_bytes(), 1_f64.to_le_bytes(), [0; 8]].concat());
    folder.fails("predict bad data", 1, "crf_learn -t");
}

/// The label alternates at each `x`, which only transitions that depend on the token can learn.
#[test]
fn a_pattern_file_trains_a_model_that_remembers_it() {
    let (folder, mut draw) = (Folder::new(), noise(3));
    let mut sentence = |_| {
        let mut is_on = false;
        let token = |_| {
            let word = if draw() > 0.0 { "Éx" } else { "Éy" };
            is_on ^= word == "Éx";
            format!("{word} {}\n", if is_on { "on" } else { "off" })
        };
        format!("start off\n{}\n", String::from_iter((0..8).map(token)))
    };
    folder.write("data", String::from_iter((0..300).map(&mut sentence)));
    folder.write("new", String::from_iter((0..30).map(&mut sentence)));
    folder.write("pattern", "*:%t[0,0,\"x$\"] # switches\r\nU:%m[0,0,\"^.\"]\r\n");
    folder.ok("train crf data --template pattern -o m");
    assert_eq!(folder.json("eval m new")["accuracy"], 1.0);
    folder.ok("train crf data --resume m -o more");
    folder.ok("merge m more -o merged");
    assert_eq!(folder.json("eval merged new")["accuracy"], 1.0);
}
