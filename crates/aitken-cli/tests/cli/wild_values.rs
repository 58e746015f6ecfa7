//! Sentinels, rows of totals and columns of any scale do not spoil a linear model.

use crate::support::{Folder, number};

/// Repeatable random numbers, from Knuth's linear congruential generator.
struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 11) as f64 + 0.5) / 2_f64.powi(53)
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

/// A table of `x`, some noise and a label. `row` gives the first and the last from a normal number.
fn table(rows: usize, mut row: impl FnMut(usize, f64) -> (f64, f64)) -> String {
    let mut random = Random(rows as u64);
    let line = |n| {
        let (x, label) = row(n, random.normal());
        format!("{x},{:.3},{label}\n", random.normal())
    };
    "x,noise,label\n".to_owned() + &(0..rows).map(line).collect::<String>()
}

fn class(z: f64) -> f64 {
    f64::from(z > 0.0)
}

/// Trains on `train`, and returns a score on `test` and the warnings.
#[track_caller]
fn score(folder: &Folder, flags: &str, key: &str) -> (f64, String) {
    let outcome = folder.run(&format!("train linear train -o m {flags}"));
    assert_eq!(outcome.code, Some(0), "{flags}: {}", outcome.err);
    let warnings = outcome.err.lines().filter(|line| line.starts_with("warning"));
    (number(&folder.json("eval m test")[key]), warnings.collect::<Vec<_>>().join("\n"))
}

#[test]
fn a_sentinel_is_missing_wherever_it_first_occurs() {
    let folder = Folder::new();
    let codes = ["-9999", "9999", "-999", "99999999", "2147483647", "1e30", "-12345", "999.9"];
    for (code, first) in codes.into_iter().flat_map(|code| [(code, 0), (code, 5000)]) {
        let row = |n: usize, z| {
            (if n >= first && n % 50 == 7 { code.parse().unwrap() } else { z }, class(z))
        };
        folder.write("train", table(6000, row));
        folder.write("test", table(7000, row));
        let (accuracy, said) = score(&folder, "", "accuracy");
        assert!(accuracy > 0.97, "{code} from row {first}: {accuracy}");
        assert!(said.contains(&format!(": {code} in column \"x\"")), "{said}");
        assert!(said.contains("--screening off") && said.lines().count() == 1, "{said}");
    }
}

#[test]
fn every_optimiser_and_format_gets_the_screened_rows() {
    let folder = Folder::new();
    let csv = table(4000, |n, z| (if n % 50 == 7 { -9999.0 } else { z }, class(z)));
    let convert = |form: fn(&[&str]) -> String| -> String {
        csv.lines().skip(1).map(|line| form(&line.split(',').collect::<Vec<_>>())).collect()
    };
    let libsvm = convert(|cells| format!("{} 1:{} 2:{}\n", cells[2], cells[0], cells[1]));
    let vw = convert(|cells| format!("{} |f x:{} noise:{}\n", cells[2], cells[0], cells[1]));
    for text in [&vw, &csv, &libsvm] {
        folder.write("train", text);
        folder.write("test", text);
        assert!(score(&folder, "--screening off", "accuracy").0 < 0.8);
        for optimizer in ["psa", "sgd", "adagrad", "smd", "2sgd", "gd", "lbfgs"] {
            let (accuracy, _) = score(&folder, &format!("--optimizer {optimizer}"), "accuracy");
            assert!(accuracy > 0.97, "{optimizer}: {accuracy}");
        }
    }
    folder.fails("export m -o out --to liblinear", 2, "the sentinel -9999 in column \"1\"");
    folder.fails("train linear train -o n --resume m --screening off", 2, "--screening differs");
}

#[test]
fn an_informative_code_keeps_its_information() {
    let folder = Folder::new();
    // Most rows have the code, which means the same as a high value.
    let row = |n: usize, z: f64| {
        if n % 10 < 9 { (999.0, 1.0) } else { ((10.0 + 4.0 * z).round(), class(z - 0.125)) }
    };
    folder.write("train", table(9000, row));
    folder.write("test", table(2000, row));
    assert!(score(&folder, "", "accuracy").0 > 0.99);
}

#[test]
fn a_sentinel_label_is_skipped() {
    let folder = Folder::new();
    folder.write("test", table(500, |_, z| (z, 3.0 * z)));
    for first in [0, 2000] {
        folder.write(
            "train",
            table(3000, |n, z| (z, if n >= first && n % 100 == 0 { -9999.0 } else { 3.0 * z })),
        );
        let (rmse, said) = score(&folder, "", "rmse");
        assert!(
            rmse < 0.05 && said.contains("the label -9999 in column \"label\""),
            "{rmse} {said}"
        );
        assert_eq!(folder.json("train linear train -o m")["skipped"], (3000 - first) / 100);
    }
}

#[test]
fn heavy_tails_zeros_and_counters_are_left_alone() {
    let folder = Folder::new();
    let columns: [fn(usize, f64) -> f64; 6] = [
        |_, z| (3.0 + 1.5 * z).exp().round(),
        |_, z| (100.0 * (2.5 * z).exp()).round() / 100.0,
        |n, z| if n % 20 == 0 { (5.0 + z).exp().round() } else { 0.0 },
        |n, z| if n % 2 == 0 { 100.0 + z } else { 0.0 },
        |n, _| n as f64,
        |n, _| n as f64 / 10.0,
    ];
    for (at, column) in columns.into_iter().enumerate() {
        folder.write("train", table(20_000, |n, z| (column(n, z), 2.0 * column(n, z) + z)));
        folder.ok("train linear train -o screened --loss squared");
        folder.ok("train linear train -o plain --loss squared --screening off");
        assert!(folder.ok("predict screened train") == folder.ok("predict plain train"), "{at}");
    }
}

#[test]
fn shards_with_different_sentinels_merge() {
    let folder = Folder::new();
    let shard = |code: f64, mean: f64| {
        table(5000, |n, z| {
            (
                if n % 10 == 0 { code } else { mean + z },
                2.0 * mean + if n % 10 == 0 { 5.0 } else { 2.0 * z },
            )
        })
    };
    for (name, text) in [("a", shard(-9999.0, 0.0)), ("b", shard(-321.5, 3.0))] {
        folder.write(name, text);
        folder.ok(&format!("train linear {name} -o {name}.model --optimizer lbfgs --scaling on"));
    }
    folder.ok("merge a.model b.model -o m");
    for name in ["a", "b"] {
        assert!(number(&folder.json(&format!("eval m {name}"))["rmse"]) < 0.05);
    }
}

/// Sales that have a noise of deviation 1, and the sums of the three columns of numbers.
fn sales(rows: usize) -> (String, [f64; 3]) {
    let (mut random, mut sums) = (Random(rows as u64), [0.0; 3]);
    let line = |n: usize| {
        let (units, ads) = ((50.0 * random.uniform()).round(), (10.0 * random.uniform()).round());
        let sales = 180.0 + 2.0 * units + ads + random.normal();
        sums = [sums[0] + units, sums[1] + ads, sums[2] + sales];
        format!("{},{units},{ads},{sales:.2}\n", ["N", "S"][n % 2])
    };
    ((0..rows).map(line).collect(), sums)
}

#[test]
fn a_row_of_totals_is_skipped_and_said_but_still_answered() {
    let (folder, header) = (Folder::new(), "region,units,ads,sales\n");
    folder.write("test", header.to_owned() + &sales(1000).0);
    for rows in [200, 3000, 200_000] {
        let (body, [units, ads, sales]) = sales(rows);
        let forms = [
            format!("Total,,,{sales}\n"),
            format!(",,,{sales}\n"),
            format!("Insgesamt,{units},{ads},{sales}\n"),
            format!(",TOTAL:,,{sales}\n"),
        ];
        // The length of a file and the form of its total are separate matters.
        let forms = if rows > 3000 { &forms[2..3] } else { &forms[..] };
        for (total, is_first) in forms.iter().flat_map(|total| [(total, false), (total, true)]) {
            let (parts, line) = if is_first {
                ([header, total, &body], 2)
            } else {
                ([header, &body, total], rows + 2)
            };
            folder.write("train", parts.concat());
            let (rmse, said) = score(&folder, "--passes 1", "rmse");
            assert!(rmse < 1.1 || rows < 3000, "{rows} {total}: {rmse}");
            assert!(
                said.contains(&format!("train:{line}: this row seems")),
                "{rows} {total}{said}"
            );
            let piped = folder.pipe("train linear - -o m --json", parts.concat());
            assert!(piped.out.contains("\"skipped\":1,"), "{rows} {total}{}", piped.out);
            assert_eq!(folder.ok("predict m train").lines().count(), rows + 1);
        }
    }
}

#[test]
fn a_zero_among_unix_times_is_missing() {
    let folder = Folder::new();
    for step in [1.0, 86_400.0] {
        let row = |n: usize, _| {
            (if n % 100 == 3 { 0.0 } else { 1.5e9 + step * n as f64 }, f64::from(n > 1500))
        };
        folder.write("train", table(3000, row));
        folder.write("test", table(3000, row));
        let (accuracy, said) = score(&folder, "", "accuracy");
        assert!(accuracy > 0.97 && said.contains(": 0 in column \"x\""), "{accuracy} {said}");
    }
}

#[test]
fn batch_optimisers_learn_at_any_offset_and_scale() {
    let folder = Folder::new();
    let columns = [
        (1.7e9, 1e7, ""),
        (1.7e9, 100.0, "--l1 1"),
        (1.7e18, 1e16, ""),
        (0.0, 1e17, ""),
        (0.0, 1e-9, "--l2 0"),
    ];
    for (offset, scale, flags) in columns {
        let row = |_, z| (offset + scale * z, class(z - 0.5));
        folder.write("train", table(2000, row));
        folder.write("test", table(1000, row));
        for optimizer in ["lbfgs", "gd"] {
            let flags = format!("--optimizer {optimizer} --iterations 300 {flags}");
            let (accuracy, said) = score(&folder, &flags, "accuracy");
            assert!(accuracy > 0.98 && said.is_empty(), "{scale} {flags}: {accuracy} {said}");
        }
    }
}

#[test]
fn second_order_sgd_nears_the_optimum_despite_heavy_tails() {
    let (folder, mut random) = (Folder::new(), Random(1));
    let line = |_| {
        let (a, b, heavy) = (random.normal(), random.normal(), random.normal() / random.uniform());
        let class = if a + 0.05 * random.normal() < 0.8 { 0 } else { 1 + usize::from(b > 0.5) };
        format!("{a:.3},{b:.3},{heavy:.3},c{class}\n")
    };
    let text: String = (0..20_000).map(line).collect();
    folder.write("train", &text);
    folder.write("test", &text);
    let loss = |flags| score(&folder, flags, "log_loss").0;
    assert!(loss("--optimizer 2sgd") < 1.25 * loss("--optimizer lbfgs"));
}
