//! The examples at the end of `--help`.

/// The overview shows the first of each command.
const COMMANDS: [&[&str]; 9] = [
    &[
        "train crf train.txt -o tagger.model --test test.txt",
        "train crf train.conll.gz -o tagger.model --template features.template",
        "train crf treebank.conllu -o tagger.model --label xpos --passes auto",
    ],
    &[
        "train linear table.csv -o table.model --label churned --ignore id",
        "train linear table.csv -o table.model --folds 5 --report table.html",
        "train linear rows.libsvm -o rows.model --loss logistic",
        "train linear - -o live.model --shuffle off --checkpoint-every 1m --max-memory 1G",
    ],
    &[
        "train cnn photos/ -o photos.model",
        "train cnn images.npy --labels labels.npy -o images.model --net small",
    ],
    &[
        "predict tagger.model new.txt",
        "predict table.model - --probabilities --json",
        "predict table.model new.csv --keep id --class yes --explain",
    ],
    &[
        "eval tagger.model test.txt",
        "eval table.model test.csv --errors",
        "eval images.model test.npy --labels test-labels.npy",
    ],
    &["inspect tagger.model", "inspect tagger.model --template > features.template"],
    &[
        "export tagger.model -o small.model --to compact",
        "export rows.model -o rows.onnx --to onnx",
    ],
    &["merge first.model second.model -o both.model"],
    &[
        "completions bash > ~/.local/share/bash-completion/completions/aitken",
        "completions fish > ~/.config/fish/completions/aitken.fish",
    ],
];

fn listed<'a>(examples: impl Iterator<Item = &'a str>) -> String {
    examples.fold("Examples:".to_owned(), |text, example| text + "\n  aitken " + example)
}

pub fn overview() -> String {
    listed(COMMANDS.iter().map(|examples| examples[0]))
}

pub fn of(command: &str) -> String {
    listed(COMMANDS.concat().into_iter().filter(|example| example.starts_with(command)))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[test]
    fn every_example_is_a_command() {
        for example in super::COMMANDS.concat() {
            let words = example.split(' ').take_while(|&word| word != ">");
            let parsed = crate::Cli::try_parse_from(std::iter::once("aitken").chain(words));
            assert!(parsed.is_ok(), "{example}");
        }
    }
}
