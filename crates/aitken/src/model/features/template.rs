//! Feature templates: CRF++'s language with more functions than `%x`, and Wapiti's patterns.

use super::dialect::Dialect;
use super::functions::{Function, SYNOPSIS};
use super::wapiti::{self, Call, Command};
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::key::Key;
use crate::model::records::layout::Layout;

/// How far a macro may look from its token. CRF++ stops at 8.
const MAX_REACH: usize = 64;
const MAX_LENGTH: usize = 64;

/// Limits on a template: its bytes, and its total number of lines and macros.
pub(crate) const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const MAX_PARTS: usize = 10_000;

/// Feature templates in the language of CRF++ or of Wapiti. `docs/reference/templates.md`
/// describes both.
#[derive(Clone, Debug)]
pub struct Template {
    name: String,
    text: String,
    pub(crate) dialect: Dialect,
    /// The distinct (column, reading) pairs that macros ask for.
    pub(super) views: Vec<View>,
    pub(super) lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct View {
    pub column: usize,
    pub reading: Reading,
}

/// What a macro makes of its cell.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reading {
    Function(Function),
    Command(Command),
}

impl Reading {
    pub const TEXT: Self = Self::Function(Function::Text);
}

#[derive(Clone, Debug)]
pub(super) struct Literal {
    pub text: String,
    pub key: Key,
}

/// A macro, and the plain text that follows it.
#[derive(Clone, Debug)]
pub(super) struct Macro {
    pub offset: isize,
    /// Whether the offset counts from 1 at the start of the sentence, and from −1 at its end.
    pub is_absolute: bool,
    pub view: usize,
    pub then: Literal,
}

impl Macro {
    /// The place of the token that the macro reads, which may be outside the sentence.
    #[inline(always)]
    pub fn place(&self, token: usize, tokens: usize) -> isize {
        match self.offset {
            _ if !self.is_absolute => token as isize + self.offset,
            ..0 => tokens as isize + self.offset,
            _ => self.offset - 1,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    number: u64,
    /// Whether this is a `B` line, whose attributes score pairs of labels.
    pub edge: bool,
    pub head: Literal,
    pub parts: Vec<Macro>,
    /// The index of the macro that gives several values, if there is one.
    pub plural: Option<usize>,
}

impl Literal {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned(), key: Key::of(text.as_bytes()) }
    }
}

fn too_large() -> Error {
    Error::data("a template may have 1 MiB, and 10,000 lines and macros in all")
        .remedy("check that this is the template, and leave out the lines that help least")
}

fn out_of_range(text: &str) -> Error {
    Error::data(format!("{text} is out of range"))
        .remedy(format!("rows go from -{MAX_REACH} to {MAX_REACH}, and lengths up to {MAX_LENGTH}"))
}

impl Template {
    /// Parses the text of a template. `name` stands for it in messages.
    ///
    /// A text that is valid in CRF++'s language is read as that, and any other as Wapiti's patterns.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let parsed = Self::parse_as(Dialect::Crfpp, text).or_else(|crfpp_error| {
            Self::parse_as(Dialect::Wapiti, text).map_err(|error| {
                match (1..).zip(text.lines()).find(|(_, line)| wapiti::is_own_line(line)) {
                    Some((number, _)) if error.place().1 == Some(number) => error,
                    Some((number, _)) => {
                        error.noting(format!("line {number} makes this a pattern file of Wapiti"))
                    }
                    None => crfpp_error,
                }
            })
        });
        Ok(Self { name: name.to_owned(), ..parsed.map_err(|error| error.in_file(name))? })
    }

    /// Parses the template of a model, which knows its dialect.
    pub(crate) fn parse_as(dialect: Dialect, text: &str) -> Result<Self> {
        let (name, views, lines) = ("the model's template".to_owned(), Vec::new(), Vec::new());
        let mut template = Self { name, text: text.to_owned(), dialect, views, lines };
        let mut parts = 0;
        for (number, line) in (1..).zip(text.lines().map(|line| dialect.content(line))) {
            if !line.is_empty() {
                parts += line.split('%').count();
                let added = match dialect {
                    _ if parts > MAX_PARTS => Err(too_large()),
                    Dialect::Crfpp => template.add_line(number, line),
                    Dialect::Wapiti => template.add_pattern(number, line),
                };
                added.map_err(|error| error.at_line(number))?;
            }
        }
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err(too_large());
        }
        if template.lines.is_empty() {
            return Err(Error::data("the template has no U or B line")
                .remedy("add a line such as U00:%x[0,0], or leave the template out"));
        }
        Ok(template)
    }

    /// Adds a line of Wapiti's. One that starts with `*` is both a `U` line and a `B` line.
    fn add_pattern(&mut self, number: u64, text: &str) -> Result<()> {
        let edges: &[bool] = match text.as_bytes()[0].to_ascii_lowercase() {
            b'u' => &[false],
            b'b' => &[true],
            b'*' => &[false, true],
            _ => {
                return Err(Error::data(format!("{} is not a template line", quoted(text)))
                    .remedy("start it with u (token features), b (label pairs), * (both) or #"));
            }
        };
        let split_plain = |text| str::split_at(text, text.find('%').unwrap_or(text.len()));
        let (head, mut rest) = split_plain(text);
        let head = Literal::new(&(head[..1].to_ascii_lowercase() + &head[1..]));
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let Call { command, row, is_absolute, column, text } = Call::parse(rest)?;
            if row.unsigned_abs() > MAX_REACH {
                return Err(out_of_range(text));
            }
            let reading =
                if command.is_plain() { Reading::TEXT } else { Reading::Command(command) };
            let view = self.view(View { column, reading });
            let (then, after) = split_plain(&rest[text.len()..]);
            parts.push(Macro { offset: row, is_absolute, view, then: Literal::new(then) });
            rest = after;
        }
        let line =
            |&edge| Line { number, edge, head: head.clone(), parts: parts.clone(), plural: None };
        self.lines.extend(edges.iter().map(line));
        Ok(())
    }

    fn add_line(&mut self, number: u64, text: &str) -> Result<()> {
        if !text.starts_with(['U', 'B']) {
            return Err(Error::data(format!("{} is not a template line", quoted(text)))
                .remedy("start it with a capital U (token features), B (label pairs) or #"));
        }
        let mut pieces = text.split('%');
        let head = Literal::new(pieces.next().unwrap_or_default());
        let parts = pieces.map(|piece| self.parse_part(piece)).collect::<Result<Vec<_>>>()?;
        let edge = text.starts_with('B');
        let is_plural = |part: &Macro| match self.views[part.view].reading {
            Reading::Function(function) => function.is_plural(),
            Reading::Command(_) => false,
        };
        let mut plurals = (0..parts.len()).filter(|&at| is_plural(&parts[at]));
        let plural = plurals.next();
        if plurals.next().is_some() || (edge && plural.is_some()) {
            return Err(Error::data("%ngrams can stand only in a U line, and only once")
                .remedy("give each %ngrams a U line of its own"));
        }
        self.lines.push(Line { number, edge, head, parts, plural });
        Ok(())
    }

    /// Parses what follows a `%`.
    fn parse_part(&mut self, piece: &str) -> Result<Macro> {
        let malformed = || {
            Error::data(format!("{} is not a macro", quoted(&format!("%{piece}")))).remedy(SYNOPSIS)
        };
        let (name, rest) = piece.split_once('[').ok_or_else(malformed)?;
        let (arguments, then) = rest.split_once(']').ok_or_else(malformed)?;
        let numbers = arguments.split(',').map(|number| number.trim().parse::<isize>().ok());
        let (offset, column, length) = match numbers.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[offset, column @ (0..)]) => (offset, column, None),
            Some(&[offset, column @ (0..), length @ (1..)]) => {
                (offset, column, Some(length as usize))
            }
            _ => return Err(malformed()),
        };
        let function = Function::named(name, length).ok_or_else(malformed)?;
        if offset.unsigned_abs() > MAX_REACH || length > Some(MAX_LENGTH) {
            return Err(out_of_range(&format!("%{name}[{arguments}]")));
        }
        let view =
            self.view(View { column: column as usize, reading: Reading::Function(function) });
        Ok(Macro { offset, is_absolute: false, view, then: Literal::new(then) })
    }

    /// The index of a view, which is added if it is new.
    fn view(&mut self, wanted: View) -> usize {
        self.views.iter().position(|view| *view == wanted).unwrap_or_else(|| {
            self.views.push(wanted);
            self.views.len() - 1
        })
    }

    /// The number of columns up to the last that a macro reads.
    pub(crate) fn columns_read(&self) -> usize {
        self.views.iter().map(|view| view.column.saturating_add(1)).max().unwrap_or(0)
    }

    /// The starts of the lines whose attributes may hold a part of a character, and so not be UTF-8.
    pub(crate) fn heads_that_cut_bytes(&self) -> Vec<&str> {
        let cuts = |part: &Macro| match &self.views[part.view].reading {
            Reading::Command(command) => command.cuts_bytes(),
            Reading::Function(_) => false,
        };
        let cutting = self.lines.iter().filter(|line| line.parts.iter().any(cuts));
        cutting.map(|line| line.head.text.as_str()).collect()
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether another template has the same lines. A model of Wapiti or CRF++ holds its template
    /// without comments, and with the lines in another order or their first letters in lower case.
    #[cfg(feature = "train")]
    pub(crate) fn has_lines_of(&self, other: &Self) -> bool {
        let lines = |text: &str| {
            let lines = text.lines().map(|line| self.dialect.content(line).as_bytes().to_vec());
            let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
            if self.dialect == Dialect::Wapiti {
                lines.iter_mut().for_each(|line| line[0].make_ascii_lowercase());
            }
            lines.sort_unstable();
            lines
        };
        lines(&self.text) == lines(&other.text)
    }

    /// Checks that every macro reads a column that the data has, and that is an input.
    pub(crate) fn check(&self, layout: &Layout) -> Result<()> {
        let columns = layout.columns;
        for line in &self.lines {
            for column in line.parts.iter().map(|part| self.views[part.view].column) {
                let cause = if layout.is_label(column) {
                    format!("column {column} is the label, which a feature cannot read")
                } else if column >= columns {
                    format!(
                        "there is no column {column}: the data has {}",
                        counted(columns, "column")
                    )
                } else if !layout.is_input(column) {
                    format!("column {column} is left out by --ignore or --sentence")
                } else {
                    continue;
                };
                let error = Error::data(cause).in_file(&self.name).at_line(line.number);
                return Err(error.remedy("macros count columns from 0"));
            }
        }
        Ok(())
    }

    /// The `B` lines without macros, which are the same attribute at every token.
    pub(crate) fn fixed_edges(&self) -> impl Iterator<Item = &str> {
        let fixed = self.lines.iter().filter(|line| line.edge && line.parts.is_empty());
        fixed.map(|line| line.head.text.as_str())
    }

    /// The attributes that the `U` lines with a single macro would give for this value of it.
    pub(crate) fn attributes_of(&self, value: &str) -> impl Iterator<Item = String> {
        self.lines.iter().filter_map(move |line| match &line.parts[..] {
            [part] if !line.edge => Some([&line.head.text, value, &part.then.text].concat()),
            _ => None,
        })
    }
}
