//! Under PSA, an example of weight k is k copies, and one of weight 0 is none.

use crate::support::{Draws, Folder, number};

/// One record in 40 is `heavy`. At 117 times the weight of the others, those are 75% of all weight.
fn unequal(light: &str, heavy: &str) -> String {
    let mut records = [vec![heavy; 150], vec![light; 5850]].concat();
    let mut draws = Draws(0);
    (1..records.len()).for_each(|at| records.swap(at, draws.below(at + 1)));
    records.concat()
}

#[test]
fn a_linear_model_finds_the_weighted_share() {
    let folder = Folder::new();
    folder.write("weighted", unequal("-1 |f a\n", "1 117 |f a\n"));
    folder.write("plain", unequal("-1 |f a\n", "1 |f a\n"));
    folder.write("one", "|f a\n");
    for (data, share) in [
        ("weighted --passes 1", 0.75),
        ("weighted --passes 3", 0.75),
        ("weighted --passes 1 --loss logistic", 0.75),
        ("plain --passes 1 --class-weight 1=117", 0.75),
        ("plain --passes 1 --class-weight balanced", 0.5),
    ] {
        let summary = folder.json(&format!("train linear {data} -o m --optimizer psa"));
        assert_eq!(summary["examples"], 6000);
        let found = number(&folder.json("predict m one --probabilities")["probabilities"]["1"]);
        assert!((found - share).abs() < 0.02, "{data}: {found}");
    }
    // Without a shuffle the heavy rows are not split, and their few places leave more noise.
    for (order, tolerance) in [("auto", 0.02), ("off", 0.07)] {
        let flags = format!("--optimizer psa --passes 1 --loss squared --shuffle {order}");
        folder.ok(&format!("train linear weighted -o m {flags}"));
        let found: f64 = folder.ok("predict m one").trim().parse().unwrap();
        assert!((found - 0.5).abs() < tolerance, "{order}: {found}");
    }
}

#[test]
fn a_crf_finds_the_weighted_share() {
    let folder = Folder::new();
    folder.write("data", unequal("N\tf=a\n\n", "@weight:117\nP\tf=a\n\n"));
    folder.write("one", "N\tf=a\n\n");
    for (flags, tolerance) in
        [("--passes 1", 0.02), ("--passes 3", 0.02), ("--passes 1 --shuffle off", 0.04)]
    {
        let summary = folder.json(&format!("train crf data -o m --format crfsuite {flags}"));
        assert_eq!(summary["examples"], 6000);
        let found = number(&folder.json("predict m one --probabilities")["probabilities"][0]["P"]);
        assert!((found - 0.75).abs() < tolerance, "{flags}: {found}");
    }
}

/// Rows or sentences, each with its weight. Those of weight 0 have labels and words of their own.
fn records(kind: &str) -> Vec<(usize, String)> {
    let mut draws = Draws(1);
    let record = |at: usize| {
        let weight = if at < 2 { 0 } else { [0, 1, 1, 1, 9][draws.below(5)] };
        let label = draws.below(if weight == 0 { 5 } else { 3 });
        let (word, noise) = (label * 20 + draws.below(40), draws.below(500));
        match kind {
            "linear" => (weight, format!("{label} {weight} |f w{word} n{noise}\n")),
            _ => (weight, format!("@weight:{weight}\n{label}\tw={word}\n0\tn={noise}\n\n")),
        }
    };
    (0..1500).map(record).collect()
}

#[test]
fn an_example_of_weight_zero_is_only_counted_and_predicted() {
    for kind in ["linear", "crf"] {
        let (folder, all) = (Folder::new(), records(kind));
        let text =
            |least| all.iter().filter(|own| own.0 >= least).map(|own| &*own.1).collect::<String>();
        folder.write("all", text(0));
        folder.write("some", text(1));
        let train = |data: &str, flags: &str| {
            folder.ok(&format!("train {kind} {data} -o {data}.model --optimizer psa {flags}"));
            folder.ok(&format!("predict {data}.model all --probabilities"))
        };
        for flags in ["--passes 1", "--passes 2", "--passes 1 --batch-size 4 --l2 1 --shuffle off"]
        {
            assert!(train("all", flags) == train("some", flags), "{kind} {flags}");
            assert_eq!(folder.json("inspect all.model")["examples"], all.len());
        }
        assert!(train("all", "--predictions all.out") == train("some", "--predictions some.out"));
        let end = if kind == "crf" { "\n\n" } else { "\n" };
        let (of_all, of_some) = (folder.text("all.out"), folder.text("some.out"));
        assert_eq!(of_all.split_terminator(end).count(), all.len());
        let kept = of_all.split_terminator(end).zip(&all).filter(|pair| pair.1.0 > 0);
        assert!(kept.map(|pair| pair.0).eq(of_some.split_terminator(end)), "{kind}");
    }
}

#[test]
fn data_that_has_only_weights_of_zero_is_warned_of() {
    let folder = Folder::new();
    for (kind, text) in [("linear", "1 0 |f a\n"), ("crf", "@weight:0\nB-X\tf=a\n\n")] {
        folder.write("data", text.repeat(3));
        let outcome = folder.run(&format!("train {kind} data -o m --optimizer psa"));
        assert!(outcome.err.contains("has the weight 0"), "{}", outcome.err);
        folder.ok("predict m data");
    }
}

#[test]
fn a_checkpoint_among_the_copies_of_heavy_examples_changes_nothing() {
    for kind in ["linear", "crf"] {
        let folder = Folder::new();
        folder.write("data", records(kind).into_iter().map(|own| own.1).collect::<String>());
        let train = format!("train {kind} data --optimizer psa --passes 1 --batch-size 3");
        folder.ok(&format!("{train} -o plain"));
        folder.ok(&format!("{train} -o saved --checkpoint-every 200"));
        assert!(folder.bytes("saved").starts_with(&folder.bytes("plain")), "{kind}");
    }
}
