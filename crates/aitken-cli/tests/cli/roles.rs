//! What the columns of a table are taken for, with no flags.

use serde_json::Value;

use crate::support::{Draws, Folder, number};

/// Writes `train` and `test`, whose rows `row` makes from their number and from random draws.
fn tables(header: &str, rows: usize, row: impl Fn(usize, &mut Draws) -> String) -> Folder {
    let (folder, mut draws) = (Folder::new(), Draws(rows as u64));
    for (name, numbers) in [("train", 0..rows), ("test", rows..rows + rows / 4)] {
        let lines = numbers.map(|n| row(n, &mut draws) + "\n");
        folder.write(name, format!("{header}\n") + &String::from_iter(lines));
    }
    folder
}

fn train(folder: &Folder, options: &str) -> Value {
    folder.json(&format!("train linear train -o m --test test {options}"))
}

fn roles(summary: &Value) -> String {
    let columns = summary["columns"].as_array().unwrap().iter();
    columns.map(|column| column["role"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
}

fn score(summary: &Value, name: &str) -> f64 {
    number(&summary["test"][name])
}

fn warnings(folder: &Folder) -> String {
    folder.run("train linear train -o m -q").err
}

fn sign(value: f64) -> &'static str {
    if value > 0.0 { "yes" } else { "no" }
}

fn sentence(is_good: bool, draws: &mut Draws) -> String {
    let fillers = ["the", "room", "was", "we", "had", "a", "view", "and", "bed", "staff"];
    let mut words: Vec<_> = (0..7).map(|_| fillers[draws.below(10)]).collect();
    words[draws.below(7)] = if is_good { "superb" } else { "dreadful" };
    words.join(" ")
}

/// The day, the month and the year of a day that is counted from Monday, 2 January 2023.
fn date(day: usize) -> (usize, usize, usize) {
    let mut left = day + 1;
    for (year, month) in (2023..).flat_map(|year| (1..=12).map(move |month| (year, month))) {
        let days = [31, 28 + usize::from(year % 4 == 0), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        match left.checked_sub(days[month - 1]) {
            Some(rest) => left = rest,
            None => return (left + 1, month, year),
        }
    }
    unreachable!("the years do not end")
}

#[test]
fn sentences_are_text_and_the_answers_of_a_survey_are_categories() {
    let folder = tables("note,answer,y", 400, |n, draws| {
        let answer = ["Neither agree nor disagree", "Agree to some extent"][draws.below(2)];
        format!("{},{answer},{}", sentence(n % 2 == 0, draws), n % 2)
    });
    let summary = train(&folder, "");
    assert_eq!(roles(&summary), "text, category, label");
    assert_eq!(score(&summary, "accuracy"), 1.0);
    assert!(score(&train(&folder, "--categories note"), "accuracy") < 0.7);
}

#[test]
fn emoji_are_words() {
    let folder = tables("text,y", 100, |n, _| format!("so {},{}", ["🎉", "👎🏽"][n % 2], n % 2));
    assert_eq!(score(&train(&folder, "--text text"), "accuracy"), 1.0);
}

#[test]
fn a_date_gives_a_trend_and_weekdays_in_any_spelling() {
    let spellings: [fn(usize, usize, usize) -> String; 7] = [
        |d, m, y| format!("{y}-{m:02}-{d:02}"),
        |d, m, y| format!("{y}-{m:02}-{d:02}T00:00:00Z"),
        |d, m, y| format!("{d:02}.{m:02}.{y}"),
        |d, m, y| format!("{d}/{m}/{y}"),
        |d, m, y| format!("{m}/{d}/{}", y % 100),
        |d, m, y| format!("{y}{m:02}{d:02}"),
        |d, m, y| format!("{d}-{}-{y}", &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * m - 3..][..3]),
    ];
    let folders = spellings.map(|spell| {
        tables("when,sales", 800, |n, draws| {
            let ((d, m, y), weekend) = (date(n), f64::from(n % 7 >= 5));
            format!("{},{:.2}", spell(d, m, y), 0.1 * n as f64 + 20.0 * weekend + draws.normal())
        })
    });
    let first = train(&folders[0], "");
    assert_eq!(roles(&first), "time, label");
    assert!(score(&first, "rmse") < 1.2, "{first}");
    let expected = folders[0].ok("predict m test");
    for folder in &folders[1..] {
        train(folder, "");
        assert_eq!(folder.ok("predict m test"), expected, "{}", &folder.text("test")[..40]);
        folders[0].write("other", folder.text("test"));
        assert_eq!(folders[0].ok("predict m other"), expected);
    }
    folders[0].write("other", "when\n03/04/2025\n");
    folders[0].fails("predict m other", 1, "--dates");
    let in_april = folders[0].pipe("predict m -", "when\n2025-04-03\n").out;
    assert_eq!(folders[0].ok("predict m other --dates day-first"), in_april);
}

#[test]
fn the_hour_of_a_timestamp_counts_and_unix_times_take_a_flag() {
    let row =
        |time: String, n: usize| format!("{time},{}", sign(f64::from((9..17).contains(&(n % 24)))));
    let written = tables("at,open", 960, |n, _| {
        let (d, m, y) = date(n / 24);
        row(format!("{y}-{m:02}-{d:02} {:02}:30:00", n % 24), n)
    });
    assert_eq!(score(&train(&written, ""), "accuracy"), 1.0);
    let unix = tables("at,open", 960, |n, _| row((1_672_619_400 + 3600 * n).to_string(), n));
    assert_eq!(roles(&train(&unix, "--times at")), "time, label");
    assert_eq!(
        unix.ok("predict m test --probabilities"),
        written.ok("predict m test --probabilities")
    );
}

#[test]
fn an_order_of_day_and_month_that_is_in_doubt_is_said() {
    let folder =
        tables("month,y", 60, |n, _| format!("01/{:02}/{},{n}.5", n % 12 + 1, 2000 + n / 12));
    assert!(
        warnings(&folder)
            .contains("with the day first: if that is wrong, give a file --dates month-first")
    );
    assert_eq!(folder.run("train linear train -o m -q --dates day-first").err, "");
}

#[test]
fn amounts_with_a_currency_or_a_unit_are_their_numbers() {
    let with = |spell: fn([usize; 3]) -> String| {
        tables("price;rate;weight;total", 300, |_, draws| {
            spell([1000 + draws.below(9000), draws.below(100), draws.below(500)])
        })
    };
    let plain = with(|[a, b, c]| format!("{a};{};{c};{}", b as f64 / 100.0, a + 30 * b + c));
    let dressed = with(|[a, b, c]| {
        format!("${},{:03}.00;{b}%;{c} kg;{} €", a / 1000, a % 1000, a + 30 * b + c)
    });
    let (expected, found) = (train(&plain, ""), train(&dressed, ""));
    assert_eq!(roles(&found), "number, number, number, label");
    assert!(
        score(&found, "rmse") < 1.0
            && (score(&found, "rmse") - score(&expected, "rmse")).abs() < 0.01
    );
    dressed.write("respelled", "price;rate;weight\n$1.200.5;5%;12 kg\n");
    dressed.fails("predict m respelled", 1, "is not a number, as the others are");
    dressed.write("pounds", "price;rate;weight\n$5;5%;12 lb\n");
    dressed.fails("predict m pounds", 1, "is not in \"kg\"");
}

#[test]
fn many_whole_numbers_are_amounts_unless_their_order_means_nothing() {
    let counts = tables("x,rentals", 600, |_, draws| {
        let x = draws.normal();
        format!("{x:.3},{}", (40.0 + 8.0 * x + draws.normal()).round())
    });
    assert!(score(&train(&counts, ""), "rmse") < 1.3);
    assert!(train(&counts, "--task classification")["test"]["accuracy"].is_number());
    counts.fails("train linear train -o n --resume m --task regression", 2, "--task");

    counts.write("few", "area,price\n50,99000\n60,121000\n70,139000\n80,160500\n90,181000\n");
    assert!(counts.run("train linear few -o few.model").err.contains("for regression"));

    let codes = tables("a,b,c,kind", 1500, |_, draws| {
        let kind = draws.below(15).min(draws.below(15));
        let mut centre = Draws(kind as u64);
        let [a, b, c] = [(); 3].map(|()| 20.0 * centre.normal() + draws.normal());
        format!("{a:.2},{b:.2},{c:.2},{}", 100 + 7 * kind)
    });
    assert!(score(&train(&codes, ""), "accuracy") > 0.95);
    let numbered = tables("x,kind", 600, |n, draws| {
        format!("{:.2},{}", n as f64 % 20.0 + 0.1 * draws.normal(), n % 20 + 1)
    });
    assert!(train(&numbered, "")["test"]["accuracy"].is_number());
    numbered.write("train", String::from_iter((0..40).map(|n| format!("{n},{n}.5\n"))));
    numbered.fails("train linear train -o m --task classification", 1, "the labels are amounts");
}

#[test]
fn codes_are_not_amounts() {
    let with = |name: &str, spell: fn(usize) -> String| {
        let folder = tables(&format!("{name},y"), 3000, |_, draws| {
            let code = draws.below(40);
            format!("{},{}", spell(code), sign(Draws(code as u64).normal()))
        });
        let summary = train(&folder, "");
        assert!(score(&summary, "accuracy") > 0.99, "{name}: {summary}");
        assert!(score(&train(&folder, &format!("--numbers {name}")), "accuracy") < 0.8);
        roles(&summary)
    };
    assert_eq!(with("Zip", |code| (10_000 + code).to_string()), "category, label");
    assert_eq!(with("padded", |code| format!("{code:05}")), "number and category, label");
    assert_eq!(
        with("large", |code| (117_001 + 37 * code).to_string()),
        "number and category, label"
    );
    assert_eq!(with("small", |code| code.to_string()), "number and category, label");

    let amounts = tables("rooms,age,y", 3000, |_, draws| {
        let (rooms, age) = (draws.below(6) as f64, draws.below(50) as f64);
        format!("{rooms},{age},{}", sign(3.0 * rooms - 0.3 * age + draws.normal()))
    });
    assert_eq!(roles(&train(&amounts, "")), "number, number, label");
}

#[test]
fn counters_and_identifiers_are_left_out() {
    for name in ["Id", "Unnamed: 0", "", "n"] {
        let folder = tables(&format!("{name},key,x,y"), 1200, |n, draws| {
            let is_first = if n < 1200 { n < 600 } else { n % 2 == 0 };
            let x = draws.normal() + if is_first { 3.0 } else { -3.0 };
            format!("{n},k{:x},{x:.3},{}", draws.below(1 << 50), sign(f64::from(is_first)))
        });
        let summary = train(&folder, "");
        assert_eq!(roles(&summary), "identifier, identifier, number, label", "{name}");
        assert!(score(&summary, "accuracy") > 0.98, "{name}");
        assert_eq!(folder.pipe("predict m -", "x\n3\n-3\n").out, "yes\nno\n");
    }
    let series = tables("n,x,y", 200, |n, draws| {
        format!("{n},{:.2},{:.2}", draws.normal(), n as f64 + draws.normal())
    });
    assert!(score(&train(&series, ""), "rmse") < 1.5);
}

#[test]
fn padded_labels_are_classes_of_their_own() {
    let labels = ["0117", "117", "+117", "117.0"];
    let folder = tables("x,y", 80, |n, _| {
        format!("{},{}", ["a", "b"][usize::from(n % 4 > 0)], labels[n % 4])
    });
    assert_eq!(score(&train(&folder, ""), "accuracy"), 1.0);
    assert_eq!(folder.json("inspect m")["labels"], serde_json::json!(["0117", "117"]));
}

#[test]
fn labels_that_are_nearly_alike_and_a_copy_of_the_label_are_said() {
    for labels in [["Left", "left", "stayed"], ["stayed.", "stayed", "left"]] {
        let folder =
            tables("x,y", 60, |n, draws| format!("{:.2},{}", draws.normal(), labels[n % 3]));
        assert!(warnings(&folder).contains("are two classes"), "{labels:?}");
    }
    let folder = tables("x,kind_number,y", 60, |n, draws| {
        format!("{:.2},{},c{}", draws.normal(), n % 3, n % 3)
    });
    assert!(warnings(&folder).contains("column \"kind_number\" copies the label"));
    assert_eq!(folder.run("train linear train -o m -q --ignore kind_number").err, "");
}

#[test]
fn every_usual_mark_is_a_missing_value_wherever_it_first_occurs() {
    let with = |mark: &str, is_gap: fn(usize) -> bool| {
        let folder = tables("a,b,y", 6000, |n, draws| {
            let (a, b) = (draws.normal(), draws.normal());
            let cell = if is_gap(n) { mark.to_owned() } else { format!("{a:.3}") };
            format!("{cell},{b:.3},{}", sign(a + b))
        });
        assert_eq!(warnings(&folder), "", "{mark}");
        folder.ok("predict m test --probabilities")
    };
    let places: [fn(usize) -> bool; 3] =
        [|n| n < 4500, |n| n % 10 == 0, |n| n > 5000 && n % 3 == 0];
    for is_gap in places {
        let expected = with("", is_gap);
        for mark in ["-", ".", "nan", "<NA>", "#DIV/0!"] {
            assert!(with(mark, is_gap) == expected, "{mark}");
        }
    }
}

#[test]
fn doubts_about_many_columns_are_one_warning() {
    let header = String::from_iter((0..200).map(|at| format!("c{at},"))) + "y";
    let with = |mark: &'static str| {
        tables(&header, 60, move |n, draws| {
            let cell = |_| {
                if draws.below(4) == 0 {
                    format!("{mark},")
                } else {
                    format!("{},", draws.below(30))
                }
            };
            String::from_iter((0..200).map(cell)) + ["p", "q"][n % 2]
        })
    };
    assert_eq!(warnings(&with(".")), "");
    let said = warnings(&with("refused"));
    assert!(said.lines().count() == 1 && said.contains("more, is mostly numbers"), "{said}");
}

#[test]
fn the_region_na_is_not_a_gap() {
    let folder =
        tables("region,y", 60, |n, _| format!("{},c{}", ["NA", "", "Europe"][n % 3], n % 3));
    assert_eq!(score(&train(&folder, ""), "accuracy"), 1.0);
}

#[test]
fn the_spellings_of_a_category_are_one() {
    let folder =
        tables("kind;y", 90, |n, _| format!("{};c{}", ["New York", "1.5", "Aa"][n % 3], n % 3));
    train(&folder, "");
    let answers = folder.pipe("predict m - --probabilities", "kind;y\nNew York;\n1.5;\nAa;\n").out;
    let respelled = "kind;y\nNEW\u{a0}YORK;\n1,5;\nAA;\n";
    assert_eq!(folder.pipe("predict m - --probabilities", respelled).out, answers);
}

#[test]
fn a_column_that_only_a_later_file_has_is_learned() {
    let folder = tables("x,late,row_id,y", 600, |n, draws| {
        let (x, late) = (draws.normal(), 1000.0 + draws.normal());
        format!("{x:.3},{late:.3},{n},{:.3}", x + 5.0 * (late - 1000.0))
    });
    folder.write(
        "early",
        "x,y\n".to_owned() + &String::from_iter((0..20).map(|n| format!("{n}.5,{n}.5\n"))),
    );
    let summary = folder.json("train linear early train -o m --test test --numbers late");
    assert_eq!(roles(&summary), "number, label, number, identifier");
    assert!(score(&summary, "rmse") < 0.1, "{summary}");
    assert!(number(&folder.json("eval m early")["rmse"]) < 0.5);
    folder.ok("train linear early -o m");
    assert!(
        folder
            .run("train linear train -o m --resume m -q")
            .err
            .contains("column \"late\" and 1 more")
    );
}

#[test]
fn the_headers_of_pandas_and_r_are_headers() {
    let row = |draws: &mut Draws| {
        let (a, b) = (draws.normal(), draws.normal());
        format!("{a:.2},{b:.2},{}", u8::from(a > b))
    };
    let numbered = tables("0,1,2", 200, |_, draws| row(draws));
    let short =
        tables("\"a\",\"b\",\"y\"", 200, |n, draws| format!("\"{}\",{}", n + 1, row(draws)));
    let ended = tables("a,b,y", 200, |_, draws| row(draws) + ",");
    let expected = tables("a,b,y", 200, |_, draws| row(draws));
    train(&expected, "");
    for (folder, options) in [(&numbered, ""), (&short, ""), (&short, "--header on"), (&ended, "")]
    {
        assert_eq!(train(folder, options)["examples"], 200);
        assert_eq!(
            folder.ok("predict m test --probabilities"),
            expected.ok("predict m test --probabilities")
        );
    }
}

#[test]
fn labels_that_come_first_are_found() {
    let named = tables("class,x,colour", 100, |n, draws| {
        format!(
            "{},{:.2},{}",
            n % 2,
            (n % 2) as f64 + 0.1 * draws.normal(),
            ["red", "blue"][draws.below(2)]
        )
    });
    assert_eq!(roles(&train(&named, "")), "label, number, category");
    let bare = tables("", 100, |n, draws| {
        format!("{}\t{}", ["ham", "spam"][n % 2], sentence(n % 2 == 0, draws))
    });
    assert_eq!(score(&train(&bare, ""), "accuracy"), 1.0);
    assert!(warnings(&bare).contains("the labels are taken from column \"1\""));
}

#[test]
fn the_summary_and_inspect_show_the_roles_with_their_flags() {
    let folder = tables("id,city,size,y", 60, |n, draws| {
        format!("{n},c{},{:.2},{}", n % 3, draws.normal(), n % 2)
    });
    let summary = folder.run("train linear train -o m").err;
    for text in [summary, folder.ok("inspect m")] {
        for line in [
            "label: y (--label",
            "number: size (--numbers)",
            "category: city (--cat",
            "identifier: id (left out",
        ] {
            assert!(text.contains(line), "{line}: {text}");
        }
    }
    assert_eq!(roles(&folder.json("inspect m")), "identifier, category, number, label");
}

#[test]
fn prediction_guesses_no_role_again() {
    let folder =
        tables("size,y", 90, |n, _| format!("{},c{}", ["7", "large", "small"][n % 3], n % 3));
    train(&folder, "");
    assert_eq!(
        folder.pipe("predict m -", "size\n".to_owned() + &"7\n".repeat(50)).out,
        "c0\n".repeat(50)
    );
}

#[test]
fn years_of_two_digits_get_their_century_and_their_place() {
    let with = |spell: fn(usize, usize, usize) -> String, years: (usize, usize)| {
        let folder = tables("born,y", 400, |_, draws| {
            let (d, m, y) =
                (1 + draws.below(28), 1 + draws.below(12), years.0 + draws.below(years.1));
            format!("{},{:.2}", spell(d, m, y), y as f64 + m as f64 / 12.0 + 0.1 * draws.normal())
        });
        score(&train(&folder, ""), "rmse")
    };
    assert!(with(|d, m, y| format!("{m:02}/{d:02}/{:02}", y % 100), (1935, 65)) < 0.2);
    assert!(with(|d, m, y| format!("{:02}-{m:02}-{d:02}", y % 100), (2019, 5)) < 0.2);
    assert!(with(|d, m, y| format!("{d:02}-{m:02}-{:02}", y % 100), (2019, 5)) < 0.2);
}

#[test]
fn one_odd_date_does_not_change_how_the_others_are_read() {
    let folder = tables("day,y", 300, |n, _| {
        let (d, m, y) = date(n);
        format!("{d}/{m}/{y},{n}.5")
    });
    train(&folder, "");
    folder.write("odd", "day\n1/3/2023\n3/13/2023\n");
    let outcome = folder.run("predict m odd");
    assert!(outcome.out.starts_with("58.") && outcome.err.contains("odd:3:"), "{}", outcome.err);
    folder.write("other", "day\n3/1/2023\n3/13/2023\n3/14/2023\n3/15/2023\n");
    let outcome = folder.run("predict m other");
    assert!(outcome.out.starts_with("58.") && outcome.err.contains("in another order"));
}

#[test]
fn numbers_on_two_scales_are_not_mixed() {
    let euros = tables("price,y", 200, |_, draws| {
        let price = 1000 + draws.below(30_000);
        format!("{}.{:03} €,{price}", price / 1000, price % 1000)
    });
    train(&euros, "");
    assert!(
        (euros.pipe("predict m -", "price\n500 €\n").out.trim().parse::<f64>().unwrap() - 500.0)
            .abs()
            < 1.0
    );
    let views = tables("views,y", 200, |n, _| match n % 3 {
        0 => format!("{},p", 100 + n),
        _ => format!("{}.{}k,q", n / 10 + 1, n % 10),
    });
    assert!(warnings(&views).contains("read as categories"));
}

#[test]
fn what_keeps_coming_keeps_its_own_effect() {
    let spellings: [fn(usize) -> String; 4] = [
        |kind| format!("{}:{:02}", 8 + kind / 4, kind % 4 * 15),
        |kind| format!("{}%", 5 * kind),
        |kind| {
            format!(
                "{} big {} tin of beans",
                ["red", "blue", "tall", "flat", "odd"][kind % 5],
                kind / 5
            )
        },
        |kind| String::from_iter((0..5).map(|bit| ['a', 'A'][kind >> bit & 1])),
    ];
    for spell in spellings {
        let folder = tables("kind,y", 1500, |_, draws| {
            let kind = draws.below(25);
            format!("{},{}", spell(kind), sign(Draws(kind as u64).normal()))
        });
        assert_eq!(score(&train(&folder, ""), "accuracy"), 1.0, "{}", spell(7));
    }
}

#[test]
fn customers_who_come_again_after_the_sample_are_categories() {
    let folder = tables("wave,customer_id,y", 9000, |n, _| {
        format!("{},{},{:.3}", n / 4500, n % 4500, Draws(n as u64 % 4500).normal())
    });
    assert!(score(&train(&folder, ""), "rmse") < 0.1);
    let undated = tables("x,shop,y", 9000, |n, draws| {
        format!("{:.2},s{},{:.3}", draws.normal(), n % 4500, Draws(n as u64 % 4500).normal())
    });
    assert!(score(&train(&undated, ""), "rmse") < 0.1);
}

#[test]
fn text_that_says_nothing_does_not_drown_the_numbers() {
    let folder = tables("a,b,note,y", 2000, |_, draws| {
        let (a, gap) = (draws.normal(), 0.2 * draws.normal());
        let words: Vec<_> = (0..12).map(|_| format!("w{}", draws.below(600))).collect();
        format!("{a:.3},{:.3},{},{}", a + gap, words.join(" "), sign(10.0 * gap + draws.normal()))
    });
    let (with, without) = (train(&folder, ""), train(&folder, "--ignore note"));
    assert_eq!(roles(&with), "number, number, text, label");
    assert!(score(&with, "accuracy") > score(&without, "accuracy") - 0.02, "{with} {without}");
}

#[test]
fn amounts_that_start_with_thousands_of_zeros_are_amounts() {
    let folder = tables("x,y", 10_000, |n, draws| {
        format!("{:.2},{}", n as f64 / 100.0 + draws.normal(), n.saturating_sub(5000) / 30)
    });
    assert!(train(&folder, "")["test"]["rmse"].is_number());
}

#[test]
fn sentences_that_start_after_the_sample_are_text() {
    let folder = tables("x,note,y", 6000, |n, draws| {
        let note = if n < 4500 { String::new() } else { sentence(n % 2 == 0, draws) };
        format!("{:.2},{note},{}", draws.normal(), n % 2)
    });
    assert!(score(&train(&folder, ""), "accuracy") > 0.99);
}

#[test]
fn labels_that_have_lost_their_zeros_are_scored_as_their_classes() {
    let folder = tables("x,y", 40, |n, _| format!("{},0{}", ["a", "b"][n % 2], n % 2 + 1));
    train(&folder, "");
    folder.write("stripped", "x,y\na,1\nb,2\n");
    assert_eq!(folder.json("eval m stripped")["accuracy"], 1.0);
    assert!(folder.run("train linear stripped -o m --resume m").err.contains("are two classes"));
}

#[test]
fn merging_compares_how_each_column_is_read() {
    let with = |unit: &'static str, users: usize| {
        let folder = tables("user_id,weight,y", 120, |n, draws| {
            format!("{},{} {unit},{}", n % users, draws.below(90), n % 2)
        });
        train(&folder, "");
        folder
    };
    let folder = with("kg", 1000);
    folder.write("repeats", with("kg", 30).bytes("m"));
    folder.write("pounds", with("lb", 1000).bytes("m"));
    folder.ok("merge m repeats -o all");
    assert_eq!(roles(&folder.json("inspect all")), "category, number, label");
    folder.fails("merge m pounds -o all", 2, "see \"weight\"");
}

#[test]
fn json_lines_are_read_with_the_same_options_and_warnings() {
    let folder = Folder::new();
    let lines =
        |line: &dyn Fn(usize) -> String| String::from_iter((0..5000).map(|n| line(n) + "\n"));
    let dates = |n: usize| format!("{:02}/{:02}/2024", n % 12 + 1, n / 12 % 12 + 1);
    folder.write(
        "train",
        lines(&|n| format!(r#"{{"day": "{}", "y": {}.5}}"#, dates(n), n / 12 % 12 * 30 + n % 12)),
    );
    assert!(warnings(&folder).contains("can be read in two ways"));
    folder.write("test", "day,y\n2024-03-02,61.5\n");
    assert!(score(&train(&folder, "--dates day-first"), "rmse") < 1.0);

    // The first line leaves a null out, and the answer leaks into a key that comes late.
    folder.write(
        "train",
        lines(&|n| match n {
            0 => r#"{"a": 1, "meta": {"by": "x"}, "y": 0}"#.into(),
            1..4500 => format!(r#"{{"a": 1, "b": {}, "y": {}}}"#, n % 7, n % 2),
            _ => format!(r#"{{"a": 1, "meta": {{"leak": {0}}}, "late": {0}, "y": {0}}}"#, n % 2),
        }),
    );
    folder.ok("train linear train -o m --ignore meta,late");
    let model = folder.json("inspect m");
    assert!(model["input"].as_str().unwrap().contains("labels in column y"));
    assert!(
        !model["features"].to_string().contains("\"late")
            && !model["features"].to_string().contains("leak")
    );
}
