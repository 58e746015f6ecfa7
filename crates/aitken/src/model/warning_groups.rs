//! Groups the warnings of one kind, so that a fault in every row or column takes one line.

use std::fmt::Write;

/// A group names what this many of its further warnings are about.
const MAX_SUBJECTS: usize = 5;

/// The warnings of one kind that have yet to be shown.
#[derive(Debug, Default)]
struct Group {
    kind: String,
    /// The text of the first warning, and whether that has been shown.
    first: String,
    is_shown: bool,
    /// The number of further warnings, and the first quoted text of some, such as a column's name.
    more: u64,
    subjects: Vec<String>,
}

/// Warnings by kind. Two are of one kind if they differ only in their numbers and quoted texts.
#[derive(Debug, Default)]
pub(crate) struct WarningGroups(Vec<Group>);

/// A cause without its numbers and quoted texts, and the first of those texts.
fn kind_and_subject(cause: &str) -> (String, Option<&str>) {
    let (mut kind, mut subject) = (String::new(), None);
    let mut characters = cause.char_indices();
    while let Some((start, character)) = characters.next() {
        if character == '"' {
            let mut is_escaped = false;
            let close = characters.find(|&(_, own)| {
                let was_escaped = is_escaped;
                is_escaped = own == '\\' && !was_escaped;
                own == '"' && !was_escaped
            });
            subject = subject.or(close.map(|(end, _)| &cause[start..=end]));
        } else if character.is_alphabetic() {
            kind.push(character);
        }
    }
    (kind, subject)
}

impl Group {
    fn note_subject(&mut self, subject: &str) {
        let is_new =
            !self.first.contains(subject) && self.subjects.iter().all(|own| own != subject);
        if is_new && self.subjects.len() < MAX_SUBJECTS {
            self.subjects.push(subject.to_owned());
        }
    }

    /// The line for the warnings that have yet to be shown.
    fn take_line(&mut self) -> String {
        let (more, subjects) = (std::mem::take(&mut self.more), std::mem::take(&mut self.subjects));
        let mut count = format!("{more} more like this");
        if !subjects.is_empty() {
            // Writing to a `String` cannot fail.
            let _ = write!(count, ", as for {}", subjects.join(", "));
        }
        match std::mem::replace(&mut self.is_shown, true) {
            true => format!("{count}: {}", self.first),
            false if more == 0 => self.first.clone(),
            false => format!("{} ({count})", self.first),
        }
    }
}

impl WarningGroups {
    /// Adds a warning. `text` gives it in full. Finding its line can be slow, so that is called
    /// only for the first of a kind.
    pub fn add(&mut self, cause: &str, text: impl FnOnce() -> String) {
        let (kind, subject) = kind_and_subject(cause);
        match self.0.iter_mut().find(|group| group.kind == kind) {
            Some(group) => {
                group.more += 1;
                subject.into_iter().for_each(|subject| group.note_subject(subject));
            }
            None => self.0.push(Group { kind, first: text(), ..Group::default() }),
        }
    }

    /// Takes over all the warnings of another list.
    pub fn absorb(&mut self, other: Self) {
        for new in other.0 {
            let Some(group) = self.0.iter_mut().find(|group| group.kind == new.kind) else {
                self.0.push(new);
                continue;
            };
            group.more += new.more + u64::from(!new.is_shown);
            new.subjects.iter().for_each(|subject| group.note_subject(subject));
        }
    }

    pub fn has_new(&self) -> bool {
        self.0.iter().any(|group| !group.is_shown)
    }

    /// A line for each kind that is new. Later warnings of those kinds are counted.
    pub fn take_new(&mut self) -> Vec<String> {
        self.0.iter_mut().filter(|group| !group.is_shown).map(Group::take_line).collect()
    }

    /// A line for each kind that has warnings left to show.
    pub fn into_lines(mut self) -> Vec<String> {
        let groups = self.0.iter_mut().filter(|group| !group.is_shown || group.more > 0);
        groups.map(Group::take_line).collect()
    }
}

/// One line for each kind among these warnings.
pub(crate) fn grouped(warnings: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut groups = WarningGroups::default();
    warnings.into_iter().for_each(|warning| groups.add(&warning, || warning.clone()));
    groups.into_lines()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_that_differ_in_numbers_and_names_take_one_line() {
        let all =
            [r#"-9 in "a" is odd"#, "no header", r#"1.5 in "b\" c" is odd"#, r#"7 in "a" is odd"#];
        let expected = [r#"-9 in "a" is odd (2 more like this, as for "b\" c")"#, "no header"];
        assert_eq!(grouped(all.map(String::from)), expected);
    }

    #[test]
    fn a_kind_that_has_been_shown_is_counted_until_the_end() {
        let mut groups = WarningGroups::default();
        let mut shown = Vec::new();
        for line in 1..=4 {
            groups.add("odd", || format!("line {line}: odd"));
            shown.extend(groups.take_new());
        }
        assert_eq!(shown, ["line 1: odd"]);
        assert_eq!(groups.into_lines(), ["3 more like this: line 1: odd"]);
    }
}
