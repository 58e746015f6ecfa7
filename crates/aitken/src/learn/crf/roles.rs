//! The options that give roles to the columns of tokens: `--label`, `--word`, `--sentence` and
//! `--ignore`.

use crate::model::error::{Error, Result};
use crate::model::options::{Settings, refuse_changes};
use crate::model::records::layout::{Corpus, Layout, MAX_LABEL_COLUMNS, TextLayout};

/// The value of `--sentence` and `--ignore` that turns their guess off.
const NONE: &str = "none";

/// Refuses the options that would make a resumed model read its data in another way.
pub(crate) fn check_unchanged_roles(layout: &Layout, settings: &Settings) -> Result<()> {
    let TextLayout { corpus, tokenizer, word_key, label_key, tag_names } = &layout.text;
    let differs = |given: &Option<String>, own: Option<String>| given.is_some() && *given != own;
    let tokenizer = tokenizer.clone().unwrap_or_default().to_string();
    refuse_changes(&[
        ("--tokenizer", differs(&settings.tokenizer, Some(tokenizer))),
        ("--tag-names", given_tag_names(settings).is_some_and(|given| given != *tag_names)),
    ])?;
    if *corpus == Corpus::Lines {
        return GivenRoles::new(layout, settings)?.check_unchanged(layout);
    }
    refuse_changes(&[
        ("--label", differs(&settings.label, label_key.clone())),
        ("--word", differs(&settings.word, word_key.clone())),
        ("--sentence", settings.sentence.is_some()),
        ("--ignore", settings.ignored_columns.is_some()),
    ])
}

/// The list of `--tag-names`.
pub(crate) fn given_tag_names(settings: &Settings) -> Option<Vec<String>> {
    Some(settings.tag_names.as_ref()?.split(',').map(|name| name.trim().to_owned()).collect())
}

/// The columns that the options name.
pub(crate) struct GivenRoles {
    /// The columns of labels. This is empty if `--label` is not given.
    pub labels: Vec<usize>,
    pub word: Option<usize>,
    /// `Some(None)` if the user has said that no column numbers the sentences.
    pub sentence: Option<Option<usize>>,
    pub ignored: Vec<usize>,
    /// Whether further columns may be left out.
    pub guesses_ignored: bool,
}

/// The columns that `--label` lists.
fn label_columns(layout: &Layout, list: &str) -> Result<Vec<usize>> {
    let single = layout.column("--label", list).map(|column| vec![column]);
    let columns = single.or_else(|_| layout.listed_columns("--label", list))?;
    let mut labelled = layout.clone();
    labelled.set_labels(&columns);
    if !labelled.has_valid_labels() {
        return Err(Error::usage("--label names a column twice, or too many")
            .remedy(format!("give up to {MAX_LABEL_COLUMNS} different columns")));
    }
    Ok(columns)
}

impl GivenRoles {
    /// Looks up the options in a layout that has its columns and their names.
    pub fn new(layout: &Layout, settings: &Settings) -> Result<Self> {
        let column =
            |flag, name: Option<&str>| name.map(|name| layout.column(flag, name)).transpose();
        let is_none = |name: &str| name.trim() == NONE && layout.named(NONE).is_none();
        let sentence =
            settings.sentence.as_deref().map(|name| Some(name).filter(|name| !is_none(name)));
        let listed: Vec<_> =
            settings.ignored_columns.iter().flat_map(|list| list.split(',')).collect();
        let named: Vec<_> = listed.iter().copied().filter(|name| !is_none(name)).collect();
        let roles = Self {
            labels: settings
                .label
                .as_ref()
                .map_or(Ok(Vec::new()), |list| label_columns(layout, list))?,
            word: column("--word", settings.word.as_deref())?,
            sentence: sentence.map(|name| column("--sentence", name)).transpose()?,
            ignored: match named[..] {
                [] => Vec::new(),
                _ => layout.listed_columns("--ignore", &named.join(","))?,
            },
            guesses_ignored: named.len() == listed.len(),
        };
        roles.check_apart(layout).map(|()| roles)
    }

    /// The names that the options give, which a header must have. Numbers are left out.
    pub fn names(settings: &Settings) -> Vec<&str> {
        let Settings { label, word, sentence, ignored_columns, .. } = settings;
        let lists = [label, word, sentence, ignored_columns].into_iter().flatten();
        let names = lists.flat_map(|list| list.split(',')).map(str::trim);
        names.filter(|&name| name != NONE && name.contains(char::is_alphabetic)).collect()
    }

    /// Each column that is named, with its flag.
    fn all(&self) -> impl Iterator<Item = (&str, usize)> {
        let single = [("--word", self.word), ("--sentence", self.sentence.flatten())];
        let single = single.into_iter().filter_map(|(flag, column)| Some((flag, column?)));
        let labels = self.labels.iter().map(|&column| ("--label", column));
        labels.chain(single).chain(self.ignored.iter().map(|&column| ("--ignore", column)))
    }

    /// Whether an option names this column.
    pub fn has(&self, column: usize) -> bool {
        self.all().any(|(_, own)| own == column)
    }

    fn check_apart(&self, layout: &Layout) -> Result<()> {
        for (flag, column) in self.all().filter(|&(flag, _)| flag != "--ignore") {
            if let Some((other, _)) =
                self.all().find(|&(other, own)| own == column && other != flag)
            {
                let column = layout.describe(column);
                return Err(Error::usage(format!("both {flag} and {other} name column {column}"))
                    .remedy("give each column one role"));
            }
        }
        Ok(())
    }

    /// Refuses any role that differs from that of a resumed model.
    pub fn check_unchanged(&self, layout: &Layout) -> Result<()> {
        let is_ignored = |column| layout.ignored.contains(column);
        let is_ignore_same = self.ignored.iter().all(is_ignored)
            && (self.guesses_ignored || layout.ignored.iter().all(|at| self.ignored.contains(at)));
        refuse_changes(&[
            ("--label", !self.labels.is_empty() && !layout.label_columns().eq(self.labels.clone())),
            ("--word", self.word.is_some_and(|word| Some(&word) != layout.inputs().first())),
            ("--sentence", self.sentence.is_some_and(|sentence| sentence != layout.sentence)),
            ("--ignore", !is_ignore_same),
        ])
    }
}
