//! Under PSA, a series in time order learns what its shuffled copy does.

use crate::support::{Draws, Folder, number};

/// Rows of a slowly moving value, labelled by whether it is high 12 steps later. `features` writes
/// the features of a value.
fn series(draws: &mut Draws, features: fn(f64, &mut Draws) -> String) -> String {
    let mut values = vec![0.0];
    for at in 0..20_000 {
        values.push(0.97 * values[at] + draws.normal());
    }
    let row =
        |span: &[f64]| format!("{} |f {}\n", u8::from(span[12] > 2.0), features(span[0], draws));
    values.windows(13).map(row).collect()
}

#[test]
fn runs_of_labels_do_not_turn_the_model_upside_down() {
    let (folder, mut draws) = (Folder::new(), Draws(5));
    let amounts =
        |value: f64, draws: &mut Draws| format!("x:{value:.3} noise:{:.3}", draws.normal());
    let words =
        |value: f64, draws: &mut Draws| format!("x{} w{}", value.round(), draws.below(2000));
    for features in [amounts, words] {
        folder.write("past", series(&mut draws, features));
        folder.write("future", series(&mut draws, features));
        let auc = |flags: &str| {
            let train = "train linear past -o m --test future --optimizer psa --passes 1";
            number(&folder.json(&format!("{train} {flags}"))["test"]["auc"])
        };
        let shuffled = auc("");
        assert!(shuffled > 0.75);
        for (flags, loss) in [("--shuffle off", 0.02), ("--shuffle off --drift", 0.04)] {
            assert!(auc(flags) > shuffled - loss, "{flags}: {} against {shuffled}", auc(flags));
        }
    }
}
