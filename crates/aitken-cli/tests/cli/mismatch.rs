//! New data that cannot be what a model has learned from, and data that only looks so.

use crate::support::{Draws, Folder, lines};

/// Customers, whose age, gain and zip code are written by these functions.
fn customers(seed: u64, count: usize, scales: [f64; 3], zip: fn(usize) -> String) -> String {
    let mut draws = Draws(seed);
    let row = |_| {
        let (age, gain, income) =
            (40.0 + 9.0 * draws.normal(), draws.normal(), draws.normal().exp());
        let (area, is_high) = (draws.below(60), gain + (age - 40.0) / 9.0 > 0.0);
        let [age, gain, income] = [age * scales[0], gain * scales[1], income * scales[2]];
        format!(
            "{age:.4},{gain:.5},{income:.5},{},{}",
            zip(area),
            if is_high { "high" } else { "low" }
        )
    };
    "age,gain,income,zip,y\n".to_owned() + &lines(0..count, row)
}

fn zip(area: usize) -> String {
    format!("Z-{area:04}")
}

#[test]
fn other_units_and_unknown_categories_are_reported_and_ordinary_data_is_not() {
    let folder = Folder::new();
    folder.write("data", customers(1, 1500, [1.0; 3], zip));
    for optimizer in ["newton", "psa", "lbfgs"] {
        folder.ok(&format!("train linear data -o m --optimizer {optimizer}"));
        for (seed, count) in [(2, 1), (3, 20), (4, 25), (5, 3000)] {
            folder.write("new", customers(seed, count, [1.0; 3], zip));
            folder.is_quiet("predict m new");
        }
        for (column, name) in ["age", "gain", "income"].into_iter().enumerate() {
            for (factor, size) in [(100.0, "larger"), (0.01, "smaller")] {
                // A model that does not scale knows the size of a column only from its first rows.
                if optimizer == "lbfgs"
                    && matches!((name, size), ("gain", "smaller") | ("income", "larger"))
                {
                    continue;
                }
                let scales = [0, 1, 2].map(|at| if at == column { factor } else { 1.0 });
                folder.write("new", customers(6, 200, scales, zip));
                folder.warns_once(
                    "predict m new",
                    &format!("new: the numbers in column \"{name}\" are far {size}"),
                );
            }
        }
        folder.write("new", customers(7, 200, [1.0; 3], |area| format!("Z-{area}")));
        folder.warns_once("eval m new", r#"hardly any value in column "zip" is known"#);
    }
    folder.write("new", customers(8, 200, [100.0, 100.0, 1.0], zip));
    folder.warns_once("eval m new", r#"(1 more like this, as for "gain")"#);
    let piped = folder.pipe("predict m -", customers(9, 5000, [100.0, 1.0, 1.0], zip));
    assert_eq!(piped.err.matches("warning").count(), 1, "{}", piped.err);
}

#[test]
fn a_series_that_goes_on_a_sorted_file_and_ever_new_values_raise_no_alarm() {
    let (folder, mut draws) = (Folder::new(), Draws(1));
    let mut series = |numbers| {
        let row = |n: usize| {
            let (sales, rare) =
                (1.004_f64.powi(n as i32), u8::from(draws.below(200) == 0 || n >= 3000));
            let heavy = (2.0 * draws.normal()).exp();
            format!(
                "{n},{sales:.3},{heavy:.4},{rare},u{},k{}",
                draws.below(1 << 20),
                draws.below(2)
            )
        };
        "step,sales,heavy,rare,user,y\n".to_owned() + &lines(numbers, row)
    };
    folder.write("old", series(0..600));
    folder.write("later", series(600..9000));
    folder.ok("train linear old -o m --numbers step --categories user");
    folder.is_quiet("predict m later");

    let text = customers(1, 20_000, [1.0; 3], zip);
    let mut rows: Vec<_> = text.lines().collect();
    let income = |row: &str| row.split(',').nth(2).unwrap().parse::<f64>().unwrap();
    rows[1..].sort_by(|a, b| income(b).total_cmp(&income(a)));
    folder.write("mixed", &text);
    folder.write("sorted", rows.join("\n"));
    for [train, test] in [["mixed", "sorted"], ["sorted", "mixed"]] {
        folder.ok(&format!("train linear {train} -o m"));
        folder.is_quiet(&format!("eval m {test}"));
    }
}

/// Documents of ten words out of 3,000, some of which are far commoner than their neighbours.
fn documents(seed: u64, word: impl Fn(usize) -> String) -> impl FnMut(usize) -> String {
    let mut draws = Draws(seed);
    move |n| {
        let mut words: Vec<_> =
            (0..10).map(|_| 7 * 3000_f64.powf(draws.uniform()) as usize).collect();
        words.push(2 + n % 2);
        words.sort_unstable();
        words.dedup();
        format!("{}{}", n % 2, words.into_iter().map(&word).collect::<String>())
    }
}

#[test]
fn unknown_features_and_shifted_indices_are_reported() {
    let folder = Folder::new();
    let write = |name, seed, word: fn(usize) -> String| {
        folder.write(name, lines(0..2000, documents(seed, word)))
    };
    write("data", 1, |word| format!(" |text w{word}"));
    write("same", 2, |word| format!(" |text w{word}"));
    write("other", 2, |word| format!(" |body w{word}"));
    folder.ok("train linear data -o m");
    folder.is_quiet("predict m same");
    folder.warns_once(
        "predict m other",
        r#"hardly any feature of this data is known to the model: this data has "body^"#,
    );

    write("data", 1, |index| format!(" {index}:1"));
    write("same", 2, |index| format!(" {index}:1"));
    write("other", 2, |index| format!(" {}:1", index - 1));
    folder.ok("train linear data -o m");
    folder.is_quiet("predict m same");
    folder.warns_once("predict m other", "seem to start at 0, but the model's start at 1");

    let dense = |first: usize| {
        let mut draws = Draws(3);
        lines(0..200, |n| {
            format!("{} {first}:{:.3} {}:{:.3}", n % 2, draws.normal(), first + 1, draws.normal())
        })
    };
    folder.write("0", dense(0));
    folder.write("1", dense(1));
    for [own, other] in [[0, 1], [1, 0]] {
        folder.ok(&format!("train linear {own} -o m"));
        folder.is_quiet(&format!("eval m {own}"));
        folder.warns_once(&format!("eval m {other}"), &format!("seem to start at {other}"));
    }
}

#[test]
fn labels_that_the_model_does_not_know_are_reported() {
    let folder = Folder::trained();
    folder.is_quiet("eval m test");
    folder.write("renamed", folder.text("test").replace("B-", "B-x").replace("I-", "I-x"));
    folder.warns_once("eval m renamed", "renamed: no label of this data is known to the model");

    let text = customers(1, 200, [1.0; 3], zip);
    folder.write("data", &text);
    folder.write("dotted", text.replace("high", "high.").replace("low", "low."));
    folder.write("one-new", text.replacen("high", "middle", 1));
    folder.ok("train linear data -o m");
    folder.warns_once("eval m dotted", "no label of this data is known");
    folder.is_quiet("eval m one-new");
}

#[test]
fn latin_2_is_refused_in_prediction_until_it_is_named() {
    let folder = Folder::new();
    folder.write("data", "city,y\n".to_owned() + &"Łodzi,pl\n£odzi,uk\n".repeat(20));
    folder.write("new", b"city\n\xa3odzi\n");
    folder.ok("train linear data -o m");
    folder.fails("predict m new", 1, "--encoding");
    assert_eq!(folder.ok("predict m new --encoding latin2"), "pl\n");
}
