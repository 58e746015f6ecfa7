//! Matches a file with a model's layout. The file may leave out the columns that no feature reads.

use super::columns::ColumnParser;
use super::comments::Comments;
use super::crfsuite;
use super::foreign::{self, ONE_A_LINE};
use super::header::is_sentence_name;
use super::layout::detect_format;
use super::outline::{Outline, detect_table};
use super::sample::Sample;
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::metrics::is_tag;
use crate::model::options::Format;
use crate::model::records::layout::{Layout, Separator};

/// Fewer lines than this may all have labels that are new to the model.
const MANY_LINES: usize = 20;

/// Whether the data must have its labels.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gold {
    Required,
    /// The label column must be present, but some labels may be missing.
    Partial,
    Optional,
}

/// What a file must hold, to be read for a model.
#[derive(Clone, Copy)]
pub(super) struct Expected<'a> {
    pub layout: &'a Layout,
    pub gold: Gold,
    /// The model's labels, in all its columns of them. They distinguish `York LOC` from the token `New York`.
    pub known: &'a [String],
}

impl Expected<'_> {
    fn is_label(self, cell: &str) -> bool {
        self.known.iter().any(|label| label == cell)
    }

    fn mismatch(self, found: &str, sample: &Sample) -> Error {
        let may_be_raw = self.gold == Gold::Optional
            && self.layout.format != Format::Crfsuite
            && self.layout.inputs().len() == 1;
        let raw = if may_be_raw { "--raw if each line is a text, or else " } else { "" };
        Error::data(format!("the data has {found}, but the model reads {}", self.layout))
            .at_line(sample.first)
            .remedy(format!("give {raw}data in the form that the model was trained on"))
    }

    fn end_in_labels(self, lines: &[&str]) -> bool {
        let last = |line| str::split_ascii_whitespace(line).next_back();
        lines.iter().all(|line| last(line).is_some_and(|cell| self.is_label(cell)))
    }

    /// Checks a file of CRFsuite's attributes. Returns whether its lines start with a label.
    pub fn fit_attributes(self, sample: &Sample) -> Result<bool> {
        let lines = sample.lines();
        if lines.is_empty() {
            return Ok(true);
        }
        let spaced = |line: &&str| line.trim().contains(' ') && !line.contains('\t');
        let firsts = || lines.iter().filter_map(|line| line.split('\t').next());
        let no_label = !firsts().any(|first| self.is_label(first));
        if lines.iter().all(spaced) {
            return Err(self.mismatch("no tabs", sample));
        } else if detect_format(&lines) == Format::Conllu {
            return Err(self.mismatch("the fields of CoNLL-U", sample));
        } else if no_label && self.end_in_labels(&lines) && firsts().any(|first| first.len() > 1) {
            return Err(self.mismatch("its labels last", sample));
        }
        let attributes = firsts().filter(|first| crfsuite::looks_like_attribute(first)).count();
        Ok(!(self.gold == Gold::Optional && no_label && 2 * attributes > lines.len()))
    }

    /// The kind of table that a file is, if it is one. For a model of other files, a known label must
    /// confirm that, since tokens such as `1,000` hold commas too.
    pub fn table(self, sample: &Sample) -> Option<Separator> {
        let (lines, own) = (sample.lines(), self.layout.separator);
        if own.delimiter().is_some() {
            let is_own = lines.iter().take(2).all(|line| own.count(line) > 1);
            return detect_table(&lines)
                .or((is_own && own.usual_count(&lines).0 > 1).then_some(own));
        }
        detect_table(&lines).filter(|table| {
            let has_label = |line: &&str| table.cells(line).iter().any(|cell| self.is_label(cell));
            self.known.is_empty() || self.layout.sentence.is_some() || lines.iter().any(has_label)
        })
    }

    /// Works out how a file separates its columns, and which of the model's it has.
    pub fn fit_columns(self, sample: &Sample, table: Option<Separator>) -> Result<ColumnParser> {
        let layout = self.layout;
        if layout.is_ragged {
            return self.fit_ragged(sample, table);
        }
        let names: Vec<_> = layout.names.iter().map(String::as_str).collect();
        let mut outline = Outline::new(sample, table, &names);
        let lines = outline.lines();
        if outline.columns == 0 && lines.is_empty() {
            outline.columns = layout.columns;
        } else if table.is_none() && !lines.is_empty() {
            self.reconsider_tabs(&mut outline, &lines);
        }
        let present = match self.by_name(&outline) {
            Some(present) => present,
            None => {
                let present =
                    self.by_count(&outline).ok_or_else(|| self.misfit(sample, &outline))?;
                present.into_iter().map(Some).collect()
            }
        };
        let place = |column: usize| present.iter().position(|&own| own == Some(column));
        let label = place(layout.label);
        match label {
            Some(label) => {
                self.check_order(sample, &outline, label)?;
                self.check_labels(sample, &outline, label)?;
            }
            None => self.check_inputs(sample, &outline)?,
        }
        let is_in_place = present.iter().copied().eq((0..layout.columns).map(Some));
        let has_tab = lines.first().is_none_or(|line| line.trim_ascii().contains('\t'));
        Ok(ColumnParser {
            separator: outline.separator,
            uses_spaces: outline.columns > 1 && !has_tab,
            header: outline.header.map(str::to_owned),
            lone_header: self.has_lone_header(sample, &outline).then_some(sample.first),
            count: outline.columns,
            label,
            sentence: layout.sentence.and_then(place),
            places: if is_in_place { Vec::new() } else { (0..layout.columns).map(place).collect() },
            comments: Comments::detect((sample, &outline), label, self.known, layout.has_comments),
        })
    }

    /// Whether a list of bare tokens starts with the name that their column had in training. Only
    /// the very same spelling counts, since a text may start with `Word`.
    fn has_lone_header(self, sample: &Sample, outline: &Outline) -> bool {
        let name = self.layout.inputs().first().and_then(|&word| self.layout.names.get(word));
        let first = sample.paragraphs.first().map(|lines| lines[0].trim_ascii());
        outline.columns == 1 && name.is_some_and(|name| first == Some(name))
    }

    /// Checks a file for a model of Wapiti or CRF++. Nearly any line would pass for a token there, so
    /// this refuses the files that are clearly something else.
    fn fit_ragged(self, sample: &Sample, table: Option<Separator>) -> Result<ColumnParser> {
        let (lines, separator, inputs) = (sample.lines(), Separator::Blanks, self.layout.label);
        let (columns, agreeing) = separator.usual_count(&lines);
        let sentences = vec![lines.clone()];
        let outline =
            Outline { separator, header: None, names: Vec::new(), sentences, columns, agreeing };
        let has_label = |row: Vec<String>| {
            row.last().is_some_and(|last| self.is_label(last) || is_tag(last) || last == "?")
        };
        foreign::check_columns(&outline).map_err(|error| error.at_line(sample.first))?;
        if table.is_some_and(|table| table != Separator::Tsv) {
            return Err(self.mismatch("the form of a CSV file", sample));
        } else if columns == inputs {
            self.check_inputs(sample, &outline)?;
        } else if self.gold != Gold::Optional
            && agreeing >= MANY_LINES
            && !outline.rows().any(has_label)
        {
            return Err(self.mismatch("no known label in its last column", sample));
        }
        if inputs == 1 && columns > 1 {
            self.check_labels(sample, &outline, columns - 1)?;
        }
        let uses_spaces = columns > 1 && !lines[0].trim_ascii().contains('\t');
        let label = (columns > inputs).then(|| columns - 1);
        Ok(ColumnParser {
            separator,
            uses_spaces,
            count: columns,
            label,
            ..ColumnParser::default()
        })
    }

    /// Cells with spaces can mislead the detection on a few lines, or on a list of bare tokens.
    fn reconsider_tabs(self, outline: &mut Outline, lines: &[&str]) {
        let (layout, by_tabs) = (self.layout, Separator::Tabs.usual_count(lines));
        let is_full = outline.columns == layout.columns;
        let unlabelled = layout.columns - layout.label_count();
        let has_label = |line: &&str| {
            line.split_ascii_whitespace().nth(layout.label).is_some_and(|cell| self.is_label(cell))
        };
        let is_bare = (layout.separator == Separator::Tabs
            || layout.separator.delimiter().is_some())
            && self.gold == Gold::Optional
            && by_tabs.1 == lines.len()
            && [unlabelled, layout.inputs().len()].contains(&by_tabs.0)
            && !(is_full && lines.iter().any(has_label))
            && (by_tabs.0 == unlabelled || outline.agreeing < lines.len());
        let fits = is_full && outline.agreeing == lines.len();
        if is_bare
            || (layout.separator != Separator::Blanks && !fits && by_tabs.0 == layout.columns)
        {
            outline.separator = Separator::Tabs;
            (outline.columns, outline.agreeing) = by_tabs;
        }
    }

    /// The model's column for each of the file's, if its header names all that are needed. They may
    /// be in any order, and among others, unless one of those numbers the sentences.
    fn by_name(self, outline: &Outline) -> Option<Vec<Option<usize>>> {
        let (layout, names) = (self.layout, &outline.names);
        let present: Vec<_> = names.iter().map(|name| layout.named(name)).collect();
        let labels: Vec<_> =
            layout.label_columns().filter(|_| self.gold != Gold::Optional).collect();
        let has = |&column: &usize| present.contains(&Some(column));
        let is_missed =
            |(name, column): (&String, &Option<usize>)| column.is_none() && is_sentence_name(name);
        let fits = layout.inputs().iter().chain(&labels).all(has)
            && present.len() == outline.columns
            && !names.iter().zip(&present).any(is_missed);
        fits.then_some(present)
    }

    /// The model's column for each of the file's, in their order. The file may leave out the label,
    /// or all the other columns that no feature reads, or both.
    fn by_count(self, outline: &Outline) -> Option<Vec<usize>> {
        let layout = self.layout;
        let all: Vec<_> = (0..layout.columns).collect();
        let used: Vec<_> =
            (0..layout.columns).filter(|&at| layout.is_input(at) || layout.is_label(at)).collect();
        let has_label = |present: &[usize]| {
            let place = present.iter().position(|&column| column == layout.label).unwrap_or(0);
            outline.rows().any(|row| self.is_label(&row[place]) || row[place] == "?")
        };
        if outline.columns == all.len() {
            return Some(all);
        } else if outline.columns == used.len() && has_label(&used) {
            return Some(used);
        }
        let unlabelled = [all, used].map(|mut present| {
            present.retain(|&column| !layout.is_label(column));
            present
        });
        let fits = |present: &Vec<usize>| present.len() == outline.columns;
        unlabelled.into_iter().find(fits).filter(|_| self.gold == Gold::Optional)
    }

    fn misfit(self, sample: &Sample, outline: &Outline) -> Error {
        let found = match detect_format(&outline.lines()) {
            Format::Conllu => "the fields of CoNLL-U".into(),
            Format::Crfsuite => "CRFsuite attributes".into(),
            Format::Columns => counted(outline.columns, "column"),
        };
        self.mismatch(&found, sample)
    }

    /// Refuses a file that has the model's labels in the column of its words, and none in their own.
    fn check_order(self, sample: &Sample, outline: &Outline, label: usize) -> Result<()> {
        let word = self.layout.inputs()[0];
        let is_swapped = |row: Vec<String>| {
            let is_known_tag = |cell: &String| is_tag(cell) && self.is_label(cell);
            row.get(word).is_some_and(is_known_tag) && !self.is_label(&row[label])
        };
        if outline.names.is_empty() && outline.agreeing > 1 && outline.rows().all(is_swapped) {
            return Err(self.mismatch(&format!("its labels in column {}", word + 1), sample));
        }
        Ok(())
    }

    /// Refuses to take the words of running text for labels, which `predict` would not read. A
    /// placeholder is one value throughout, and the labels of other corpora are tags or capitals.
    fn check_labels(self, sample: &Sample, outline: &Outline, label: usize) -> Result<()> {
        let is_spaced = outline.separator.delimiter().is_none()
            && outline.sentences.iter().flatten().all(|line| !line.contains('\t'));
        if self.gold != Gold::Optional || !is_spaced {
            return Ok(());
        }
        let cells: Vec<_> = outline.rows().map(|mut row| row.swap_remove(label)).collect();
        let is_placeholder = cells.len() > 1 && cells.iter().all(|cell| *cell == cells[0]);
        let is_word = |cell: &&String| cell.chars().any(|c| c.is_alphabetic() && !c.is_uppercase());
        match cells.iter().find(is_word) {
            Some(word)
                if !is_placeholder
                    && !cells.iter().any(|cell| self.is_label(cell) || is_tag(cell)) =>
            {
                let (word, column) = (quoted(word), label + 1);
                let cause = format!(
                    "this looks like running text: column {column} would be the labels, \
                     but it holds words such as {word} and none of the model's labels"
                );
                let remedy = format!(
                    "give --raw, or {ONE_A_LINE}; a token with a space needs a tab and ? after it"
                );
                Err(Error::data(cause).at_line(sample.first).remedy(remedy))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a file that seems to lack its labels, but that has them and lacks an input.
    fn check_inputs(self, sample: &Sample, outline: &Outline) -> Result<()> {
        let is_last = self.layout.is_label(self.layout.columns - 1);
        let ends_in_label = |row: Vec<String>| row.last().is_some_and(|last| self.is_label(last));
        if outline.columns > 1
            && outline.agreeing > 0
            && is_last
            && outline.rows().all(ends_in_label)
        {
            let found =
                format!("{}, and the last holds labels", counted(outline.columns, "column"));
            return Err(self.mismatch(&found, sample).remedy(
                "add the input column that is missing; if none is, add a last column of ?",
            ));
        }
        Ok(())
    }
}
