//! A CRF learns from real-valued attributes at any scale.

use crate::support::{Draws, Folder, number};

/// Sentences whose label says whether a value is in the lowest 30% of its range.
fn thresholds(draws: &mut Draws, (least, range): (f64, f64)) -> String {
    let mut token = || {
        let (share, word) = (draws.uniform(), draws.below(40));
        format!("{}\tw={word}\tv:{}\n", share < 0.3, least + range * share)
    };
    (0..1200).map(|_| token() + &token() + &token() + "\n").collect()
}

#[test]
fn values_far_from_zero_and_tiny_ones_are_learned() {
    let (folder, mut draws) = (Folder::new(), Draws(3));
    for range in [(1.7e9, 3e7), (1e9, 7e8), (-48.2, 0.3), (-1e-6, 2e-6)] {
        for name in ["a", "b", "new"] {
            folder.write(name, thresholds(&mut draws, range));
        }
        folder.ok("train crf a -o once --passes 1");
        folder.ok("train crf b -o twice --passes 2");
        folder.ok("train crf b -o resumed --resume once");
        folder.ok("merge once twice -o merged");
        folder.ok("export once -o compact --to compact");
        for model in ["once", "twice", "resumed", "merged", "compact"] {
            let accuracy = number(&folder.json(&format!("eval {model} new"))["accuracy"]);
            assert!(accuracy > 0.95, "{range:?} {model}: {accuracy}");
        }
        folder.remove("saved");
        folder.ok("train crf a -o saved --checkpoint-every 300");
        assert!(folder.bytes("saved").starts_with(&folder.bytes("once")), "{range:?}");
    }
}

#[test]
fn crfsuites_format_needs_attributes_that_are_not_centred() {
    let folder = Folder::new();
    folder.write("data", thresholds(&mut Draws(4), (1.7e9, 3e7)));
    folder.ok("train crf data -o m");
    let refused = folder.run("export m -o out --to crfsuite");
    assert!(refused.err.contains("--centre off"), "{}", refused.err);
    folder.ok("train crf data -o m --centre off");
    folder.ok("export m -o out --to crfsuite");
}
