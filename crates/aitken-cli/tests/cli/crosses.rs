//! Crosses of a table's columns.

use std::collections::BTreeSet;

use crate::support::{Draws, Folder, lines, number};

/// A table whose label rises with `temp` in one shop, and falls with it in the other.
fn shops(header: &str, rows: usize, seed: u64) -> String {
    let mut draws = Draws(seed);
    let row = |_| {
        let (shop, temp) = (draws.below(2), draws.uniform());
        let label = if shop == 0 { temp } else { 1.0 - temp };
        let day = 1 + draws.below(28);
        format!("{},{temp:.4},2024-03-{day:02},{label:.4}", ["north", "south"][shop])
    };
    format!("{header}\n{}", lines(0..rows, row))
}

const HEADER: &str = "shop,temp,day,label";

fn rmse(folder: &Folder, data: &str) -> f64 {
    number(&folder.json(&format!("eval m {data}"))["rmse"])
}

fn crossed_names(folder: &Folder) -> BTreeSet<String> {
    let features = folder.json("inspect m --top 1000")["features"].take();
    let names = features.as_array().unwrap().iter().map(|own| own["name"].as_str().unwrap());
    names.filter(|name| name.contains(" & ")).map(str::to_owned).collect()
}

#[test]
fn a_cross_learns_what_its_columns_cannot() {
    let folder = Folder::new();
    folder.write("data", shops(HEADER, 600, 1));
    folder.write("test", shops(HEADER, 200, 2));
    folder.ok("train linear data -o m");
    assert!(rmse(&folder, "test") > 0.25);
    for options in ["shop:temp", "2:1 --shuffle off", "all", "shop:temp --optimizer psa"] {
        folder.ok(&format!("train linear data -o m --cross {options}"));
        assert!(rmse(&folder, "test") < 0.06, "{options}");
    }
}

#[test]
fn each_row_gets_the_bin_that_its_name_shows() {
    let folder = Folder::new();
    let row = |at: usize| format!("{},a,{}.5", ["0.1", "0.3", "0.7", ""][at % 4], at % 4);
    folder.write("data", "x,c,label\n".to_owned() + &lines(0..80, row));
    folder.ok("train linear data -o m --cross x:c --l2 1");
    let expected = ["x ≤ 0.1", "x in (0.1, 0.3]", "x in (0.3, 0.7]", "x is missing"];
    assert_eq!(crossed_names(&folder), expected.map(|bin| format!("{bin} & c=a")).into());
    folder.write("more", "c,x,label\na,0.9,9\n");
    folder.ok("train linear more -o m --resume m");
    assert!(crossed_names(&folder).contains("x > 0.7 & c=a"));
}

#[test]
fn times_cross_by_their_calendar_and_names_may_hold_separators() {
    let folder = Folder::new();
    folder.write("data", shops("\"a:b\",\"c,d\",day,label", 200, 1));
    folder.ok("train linear data -o m --cross a:b:day,a:b:c,d:day");
    let names = crossed_names(&folder);
    assert!(names.contains("a:b=north & day:weekday=mon"), "{names:?}");
    let is_triple = |name: &String| name.contains("south & c,d in (") && name.ends_with("=mar");
    assert!(names.iter().any(is_triple), "{names:?}");
}

#[test]
fn shards_merge_only_if_they_have_the_same_bins() {
    let folder = Folder::new();
    (1..4).for_each(|seed| folder.write(&format!("part{seed}"), shops(HEADER, 300, seed)));
    folder.ok("train linear part1 -o base --cross shop:temp");
    folder.ok("train linear part2 -o apart --cross shop:temp");
    folder.fails("merge base apart -o m", 2, "--resume that on each shard");
    folder.ok("train linear part2 -o two --resume base --cross temp:shop");
    folder.ok("train linear part3 -o three --resume base");
    folder.ok("merge two three --base base -o m");
    assert!(rmse(&folder, "part1") < 0.05);
    folder.fails("train linear part2 -o m --resume base --cross shop:day", 2, "--cross differs");
}

#[test]
fn what_cannot_be_crossed_is_refused_with_the_cause() {
    let folder = Folder::new();
    folder.write("data", shops(HEADER, 50, 1));
    for (options, cause) in [
        ("shop:label", "holds the labels"),
        ("shop:temp --text shop", "holds text"),
        ("shop:temp --weight temp", "holds the weights"),
        ("shop:temp --ignore temp", "is ignored"),
        ("shop:price", "is not a column"),
        ("shop:", "is not a column"),
        ("shop,temp", "only one column"),
        ("shop:1", "a column twice"),
    ] {
        folder.fails(&format!("train linear data -o m --cross {options}"), 2, cause);
    }
    let mut draws = Draws(1);
    let mut row = |_| Vec::from_iter((0..25).map(|_| format!("{:.3}", draws.uniform()))).join(",");
    folder.write("wide", lines(0..300, &mut row));
    folder.fails("train linear wide -o m --cross all", 2, "276 features");
    folder.fails("train linear wide -o m --cross all --ignore 1 --max-memory 32M", 2, "M or more");
    folder.ok("train linear wide -o m --cross 1:2");
    folder.ok("export m --to onnx -o out");
}

#[test]
fn a_checkpoint_keeps_the_crosses_and_the_loss() {
    let folder = Folder::new();
    folder.write("first", shops(HEADER, 300, 1));
    folder.write("second", shops(HEADER, 300, 2));
    for loss in ["poisson", "quantile --quantile 0.7"] {
        for optimizer in ["newton", "psa"] {
            let options = format!("--loss {loss} --optimizer {optimizer} --cross shop:temp");
            let options = format!("{options} --shuffle off --checkpoint-every 200");
            folder.ok(&format!("train linear first -o m {options}"));
            let before = rmse(&folder, "second");
            folder.ok("train linear second -o m --resume m --checkpoint-every 200");
            let after = rmse(&folder, "second");
            assert!(after < before && after < 0.15, "{options}: {before}, {after}");
            folder.remove("m");
        }
    }
}

#[test]
fn codes_are_not_taken_for_missing_values_in_a_merge() {
    let (folder, mut draws) = (Folder::new(), Draws(5));
    // The shards have different mean codes, so a missing one stands for a different number in each.
    for (name, power) in [("low", 3.0), ("high", 0.3)] {
        let row = |at: usize| {
            let code = (6.0 * draws.uniform().powf(power)) as usize;
            let label = 10.0 * code as f64 + [0.0, 8.0][code % 2] + draws.normal();
            if at % 10 == 9 {
                format!(",{:.3}", draws.normal())
            } else {
                format!("{code},{label:.3}")
            }
        };
        folder.write(name, "size,label\n".to_owned() + &lines(0..1000, row));
        let summary = folder.json(&format!("train linear {name} -o {name}.model"));
        assert_eq!(summary["columns"][0]["role"], "number and category");
    }
    folder.ok("merge low.model high.model -o m");
    assert!(rmse(&folder, "low").max(rmse(&folder, "high")) < 1.1);
    // Only the slope speaks for a code that no shard has.
    let beyond: f64 = folder.pipe("predict m -", "size\n9\n").out.trim().parse().unwrap();
    assert!((beyond - 100.0).abs() < 10.0, "{beyond}");
}
