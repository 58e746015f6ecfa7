//! Feature templates: CRF++'s language, with more functions than `%x`.

use super::functions::{Function, SYNOPSIS};
use crate::model::error::{Error, Result, counted, quoted};
use crate::model::key::Key;
use crate::model::records::layout::Layout;

/// How far a macro may look from its token. CRF++ stops at 8.
pub(super) const MAX_REACH: usize = 64;
const MAX_LENGTH: usize = 64;

/// Limits on a template: its bytes, and its total number of lines and macros.
pub(crate) const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const MAX_PARTS: usize = 10_000;

/// Feature templates in the CRF++ language, which `docs/templates.md` describes.
#[derive(Clone, Debug)]
pub struct Template {
    name: String,
    text: String,
    /// The distinct (column, function) pairs that macros ask for.
    pub(super) views: Vec<View>,
    pub(super) lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct View {
    pub column: usize,
    pub function: Function,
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
    pub view: usize,
    pub then: Literal,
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

impl Template {
    /// Parses the text of a template. `name` stands for it in messages.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let (name, text) = (name.to_owned(), text.to_owned());
        let mut template = Self { name, text: text.clone(), views: Vec::new(), lines: Vec::new() };
        let mut parts = 0;
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                parts += line.split('%').count();
                let line = match parts {
                    ..=MAX_PARTS => template.parse_line(number, line),
                    _ => Err(too_large()),
                };
                let line = line.map_err(|error| error.in_file(&template.name).at_line(number))?;
                template.lines.push(line);
            }
        }
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err(too_large().in_file(&template.name));
        }
        if template.lines.is_empty() {
            return Err(Error::data("the template has no U or B line")
                .in_file(&template.name)
                .remedy("add a line such as U00:%x[0,0], or leave the template out"));
        }
        Ok(template)
    }

    fn parse_line(&mut self, number: u64, text: &str) -> Result<Line> {
        if !text.starts_with(['U', 'B']) {
            return Err(Error::data(format!("{} is not a template line", quoted(text)))
                .remedy("start it with a capital U (token features), B (label pairs) or #"));
        }
        let mut pieces = text.split('%');
        let head = Literal::new(pieces.next().unwrap_or_default());
        let parts = pieces.map(|piece| self.parse_part(piece)).collect::<Result<Vec<_>>>()?;
        let edge = text.starts_with('B');
        let mut plurals =
            (0..parts.len()).filter(|&p| self.views[parts[p].view].function.is_plural());
        let plural = plurals.next();
        if plurals.next().is_some() || (edge && plural.is_some()) {
            return Err(Error::data("%ngrams can stand only in a U line, and only once")
                .remedy("give each %ngrams a U line of its own"));
        }
        Ok(Line { number, edge, head, parts, plural })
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
            return Err(Error::data(format!("%{name}[{arguments}] is out of range")).remedy(
                format!("rows go from -{MAX_REACH} to {MAX_REACH}, and lengths up to {MAX_LENGTH}"),
            ));
        }
        let wanted = View { column: column as usize, function };
        let view = self.views.iter().position(|view| *view == wanted).unwrap_or_else(|| {
            self.views.push(wanted);
            self.views.len() - 1
        });
        Ok(Macro { offset, view, then: Literal::new(then) })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Checks that every macro reads a column that the data has, and that is an input.
    pub(crate) fn check(&self, layout: &Layout) -> Result<()> {
        let Layout { columns, label, .. } = *layout;
        for line in &self.lines {
            for column in line.parts.iter().map(|part| self.views[part.view].column) {
                let cause = if column == label {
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
        self.text.lines().filter_map(move |line| {
            let (before, rest) = line.trim().split_once('%')?;
            let after = rest.split_once(']')?.1;
            (before.starts_with('U') && !after.contains('%'))
                .then(|| [before, value, after].concat())
        })
    }
}
