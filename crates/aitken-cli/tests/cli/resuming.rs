//! Many small updates of a plain model end where one run does.

use crate::support::{Draws, Folder, number};

/// A document or a sentence, whose words lean to its labels.
fn record(kind: &str, draws: &mut Draws) -> String {
    let word = |label: usize, draws: &mut Draws| match draws.below(2) {
        0 => 1000 * (label + 1) + (1000.0 * draws.uniform().powi(3)) as usize,
        _ => draws.below(300),
    };
    let mut line = |words: usize, before_word: &str| {
        let label = draws.below(6);
        let words: String =
            (0..words).map(|_| format!("{before_word}{}", word(label, draws))).collect();
        (label, words)
    };
    if kind == "linear" {
        let (label, words) = line(8, " w");
        return format!("{label} |f{words}\n");
    }
    (0..3)
        .map(|_| line(5, "\tw="))
        .map(|(label, words)| format!("{label}{words}\n"))
        .collect::<String>()
        + "\n"
}

#[test]
fn thirty_resumes_are_as_accurate_as_one_run() {
    for kind in ["linear", "crf"] {
        let (folder, mut draws) = (Folder::new(), Draws(2));
        let mut part = |count| (0..count).map(|_| record(kind, &mut draws)).collect::<String>();
        let parts: Vec<_> = (0..30).map(|_| part(100)).collect();
        folder.write("whole", parts.concat());
        folder.write("new", part(3000));
        let train = format!("train {kind} --optimizer psa --shuffle off --passes 1");
        folder.ok(&format!("{train} whole -o one"));
        for (at, part) in parts.iter().enumerate() {
            folder.write("part", part);
            folder
                .ok(&format!("{train} part -o many {}", if at > 0 { "--resume many" } else { "" }));
        }
        let accuracy = |model| number(&folder.json(&format!("eval {model} new"))["accuracy"]);
        let (one, many) = (accuracy("one"), accuracy("many"));
        assert!(many > one - 0.003, "{kind}: {many} against {one}");

        // A checkpoint in such a run holds what the plain model would.
        folder.ok(&format!("{train} part -o plain --resume many"));
        folder.ok(&format!("{train} part -o saved --resume many --checkpoint-every 30"));
        assert!(folder.bytes("saved").starts_with(&folder.bytes("plain")), "{kind}");
    }
}
