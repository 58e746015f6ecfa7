use crate::support::Folder;

#[test]
fn bad_data_exits_with_1_and_leaves_the_old_model() {
    let folder = Folder::trained();
    let (model, train) = (folder.bytes("m"), folder.text("train"));
    folder.write("ragged", format!("{train}one\ttwo\tthree\n"));
    folder.write("empty", "");
    folder.write("wide", "a b c O\n");
    folder.write("template", "U0:%x[0,0]\nU1:%x[0,1]\n");
    folder.write("ids", (0..5000).map(|id| format!("a {id}\n\n")).collect::<String>());
    folder.write("many", (0..9000).map(|id| format!("a {}\n\n", id / 2)).collect::<String>());
    folder.write("archive", b"PK\x03\x04");
    let ragged =
        format!("ragged:{}: \"one\\ttwo\\tthree\" has 3 columns", train.lines().count() + 1);
    let cases = [
        ("ragged", ragged.as_str()),
        ("ragged --shuffle off --threads 2", &ragged),
        ("empty", "empty: there are no tokens"),
        ("train empty", "empty: there are no tokens"),
        ("train absent", "absent: cannot open it"),
        (".", "this is a folder"),
        ("train wide", "wide:1: the data has 4 columns"),
        ("train --test wide", "wide:1: the data has 4 columns"),
        ("train --test ragged", &ragged),
        ("train --test absent", "absent: cannot open it"),
        ("train --template template", "template:2: column 1 is the label"),
        ("train --template empty", "empty: the template has no U or B line"),
        ("train --resume train", "train: this is not an aitken model"),
        ("ids", "ids:2047: 1,024 labels in a row are all new"),
        ("many", "many:16385: \"4096\" is one label too many"),
        ("archive", "archive: this is a zip archive"),
        ("absent\x1b", "absent\\u{1b}: cannot open it"),
        ("train --preset paper --alpha 2 --beta 2 --period 1 --eta0 1000", "training diverged"),
    ];
    let files = || std::fs::read_dir(folder.path("")).unwrap().count();
    let before = files();
    for (arguments, cause) in cases {
        folder.fails(&format!("train crf {arguments} -o m"), 1, cause);
        assert!(folder.bytes("m") == model && files() == before, "{arguments}");
    }
}

#[test]
fn a_bad_output_is_refused_before_any_data_is_read() {
    let folder = Folder::new();
    folder.fails(
        "train crf - -o absent/m",
        1,
        "absent/m: cannot save it: the folder absent does not exist",
    );
    folder.fails("train crf - -o .", 1, "this is a folder");
    folder.fails("train crf train -o ./train", 2, "would overwrite this input");
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::trained();
    folder.write("attributes", "A\tw=x\n");
    folder.write("template", "U:%x[0,0]\n");
    let cases = [
        ("train --passes 0", "give a whole number from 1"),
        ("train --l2 -1", "\"-1\" is not a value for --l2"),
        ("train --eta0 nan", "is not a value for --eta0"),
        ("train --optimizer adam", "give psa or newton or sgd"),
        ("train --l2 1 --lambda 1", "two ways to give one penalty"),
        ("train --label 3", "give a number from 1 to 2"),
        ("train --pases 2", "--passes"),
        ("- --test -", "can be read only once"),
        ("attributes --template template", "a template needs columns"),
        ("train --resume m --template template", "--template differs"),
        ("train --resume m --preset paper", "--preset differs"),
    ];
    for (arguments, cause) in cases {
        folder.fails(&format!("train crf {arguments} -o out"), 2, cause);
    }
}

#[test]
fn damaged_models_and_misfit_data_are_named() {
    let folder = Folder::trained();
    let mut bytes = folder.bytes("m");
    folder.write("short", &bytes[..100]);
    bytes[20_000] ^= 1;
    folder.write("flipped", bytes);
    folder.write("bare", "only\nwords\n");
    folder.fails("predict short test", 1, "short: the model is damaged");
    folder.fails("eval flipped test", 1, "flipped: the model is damaged");
    folder.fails("predict test m", 1, "the model comes before the data");
    folder.fails("eval m bare", 1, "bare:1: the data has 1 column, but the model reads 2 columns");
    folder.fails("predict m bare --given", 1, "bare:1:");
}

#[test]
fn each_limit_is_refused_with_its_usual_cause() {
    let folder = Folder::new();
    folder.write("unbroken", "a O\n".repeat(100_001));
    folder.write("late", "a O\n\n".repeat(20_000) + &"a O\n".repeat(2_000_000));
    folder.write("ids", (0..5000).map(|id| format!("1,id{id}\n")).collect::<String>());
    folder.write("tagged", folder.text("ids").replace(',', " ").replace('\n', "\n\n"));
    folder.write("template", "U:%x[0,0]\n".repeat(5001));
    folder.write(
        "long",
        format!("1 |a {}\n", String::from_iter((0..2000).map(|n| format!("f{n} ")))),
    );
    folder.write(
        "quote",
        "a,label\n".to_owned() + &"1,x\n".repeat(99) + "\"" + &"1,x\n".repeat(17 << 20),
    );
    folder.write("huge", [0, 0, 8, 3, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 0]);
    for (arguments, cause) in [
        ("crf unbroken", "unbroken:1: a sentence has more than 100,000 lines"),
        ("crf late", "a corpus with no breaks"),
        ("linear ids --header off", "not IDs"),
        ("linear ids --header off --shuffle off", "ids:1024: 1,024 labels in a row"),
        ("crf tagged --shuffle off", "a column of IDs"),
        ("crf ids", "aitken train linear"),
        ("crf train --template template", "template:5001: a template may have"),
        ("linear long --cross aa", "long:1: "),
        ("linear quote --shuffle off", "quote:101: the quoted cell"),
        ("cnn huge --labels ids", "huge: "),
    ] {
        folder.fails(&format!("train {arguments} -o m"), 1, cause);
    }
    folder.write("longest", "a O\nb B-X\n".repeat(50_000));
    assert_eq!(folder.json("train crf longest -o m")["tokens"], 100_000);
}

#[test]
fn a_mistyped_flag_gets_a_suggestion_and_a_shell_its_completions() {
    let folder = Folder::new();
    folder.fails("train crf train -o m --pases 2", 2, "--passes");
    folder.fails("predcit m test", 2, "predict");
    let completions = folder.ok("completions bash");
    assert!(completions.contains("--checkpoint-every") && completions.contains("psa newton sgd"));
    assert!(folder.ok("train cnn --help").contains("aitken train cnn photos/"));
}
