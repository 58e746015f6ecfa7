//! The inputs of a table's graph, and the features that their cells give.

use serde_json::json;

use super::known::{KnownFeatures, number_in_name};
use super::lookup::{ABSENT, FIRST, OneHot, UNKNOWN};
use super::{calendar, spellings};
use crate::io::export::onnx::{Element, Graph, Value};
use crate::model::error::{Result, quoted};
use crate::model::exchange::ExportFormat;
use crate::model::linear::model::Linear;
use crate::model::records::cells::ColumnUse;
use crate::model::records::schema::{Column, Role};
use crate::model::records::syntax::Syntax;
use crate::model::records::times;

/// How a graph takes its rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inputs {
    /// One matrix of floats, for data that has only numbers.
    Matrix,
    /// A vector of doubles or of strings for each column.
    Columns,
}

/// The features of a batch of rows, before sentinels and crosses.
pub(super) struct Cells {
    /// The dense features less their origins, as a matrix of floats, if there are any.
    pub numbers: Option<Value>,
    /// The groups of features of each of the schema's columns.
    pub groups: Vec<Vec<OneHot>>,
    /// A vector with the integer 0 for each row.
    pub zeros: Value,
}

impl Cells {
    pub fn read(
        graph: &mut Graph,
        model: &Linear,
        known: &KnownFeatures,
        inputs: Inputs,
    ) -> Result<Self> {
        let schema = &model.schema;
        let matrix = (inputs == Inputs::Matrix).then(|| {
            let floats = graph.input("features", Element::Float, &[Some(schema.width())]);
            graph.cast(&floats, Element::Double)
        });
        let mut reader = Reader {
            graph,
            known,
            syntax: Syntax::new(schema.clone(), false, model.settings.normalize),
            factors: &model.scaling.dense.factors,
            matrix,
            numbers: Vec::new(),
            inputs: Vec::new(),
        };
        let mut groups = Vec::new();
        for (column, used) in schema.columns.iter().zip(ColumnUse::all(schema)) {
            groups.push(reader.read_column(column, &used)?);
        }
        if !schema.is_table() && inputs == Inputs::Columns {
            for at in 0..schema.width() {
                let values = reader.input(&schema.dense_name(at), Kind::Number);
                reader.numbers.push(values);
            }
        }
        let Reader { matrix, numbers, inputs: described, .. } = reader;
        let any_input = matrix.as_ref().unwrap_or_else(|| &described[0].name);
        let zeros = zeros_like(graph, any_input);
        match inputs {
            Inputs::Matrix if schema.is_table() => graph.note("features", &schema.dense[..]),
            Inputs::Matrix => {}
            Inputs::Columns => {
                graph.note("inputs", Vec::from_iter(described.iter().map(Input::to_json)))
            }
        }
        let numbers = (schema.width() > 0).then(|| {
            let matrix = matrix.unwrap_or_else(|| {
                let columns = Vec::from_iter(numbers.iter().map(|own| graph.as_column(own)));
                graph.join(&columns)
            });
            let centred = graph.combine_doubles("Sub", &matrix, &schema.origins);
            graph.cast(&centred, Element::Float)
        });
        Ok(Self { numbers, groups, zeros })
    }
}

fn zeros_like(graph: &mut Graph, input: &Value) -> Value {
    let shape = graph.apply("Shape", &[input]);
    let first_axis = graph.integers(&[0]);
    let batch = graph.apply("Gather", &[&shape, &first_axis]);
    let zero = graph.integer(0);
    graph.apply("Expand", &[&zero, &batch])
}

/// What an input holds.
#[derive(Clone, Copy)]
enum Kind {
    Number,
    /// Seconds since 1970.
    Time,
    Category,
    /// The cells that stand where a column of numbers or times has none.
    Word,
}

struct Input {
    name: Value,
    column: String,
    kind: Kind,
}

impl Input {
    fn to_json(&self) -> serde_json::Value {
        let kind = match self.kind {
            Kind::Number => "number",
            Kind::Time => "time",
            Kind::Category => "category",
            Kind::Word => "word",
        };
        json!({"name": self.name, "column": self.column, "kind": kind})
    }
}

struct Reader<'a> {
    graph: &'a mut Graph,
    known: &'a KnownFeatures<'a>,
    syntax: Syntax,
    /// The scaling factor of each dense feature, which is 0 if its values never varied.
    factors: &'a [f32],
    /// The one input as doubles, if the columns have none of their own.
    matrix: Option<Value>,
    /// A vector of doubles for each dense feature so far.
    numbers: Vec<Value>,
    inputs: Vec<Input>,
}

impl<'a> Reader<'a> {
    fn input(&mut self, column: &str, kind: Kind) -> Value {
        let name = match kind {
            Kind::Number | Kind::Time => self.graph.input(column, Element::Double, &[]),
            Kind::Category => self.graph.input(column, Element::Text, &[]),
            Kind::Word => self.graph.input(&format!("{column}.word"), Element::Text, &[]),
        };
        self.inputs.push(Input { name: name.clone(), column: column.to_owned(), kind });
        name
    }

    /// What follows `column=` in a column's features. Those of a column with a longer name, such as
    /// `size=max` beside `size`, are left out.
    fn after(&self, column: &str) -> Vec<&'a str> {
        let prefix = format!("{column}=");
        let columns = self.syntax.schema.columns.iter();
        let longer = Vec::from_iter(columns.filter_map(|own| own.name.strip_prefix(&prefix)));
        let mut rests = self.known.after(&prefix);
        rests.retain(|rest| !longer.iter().any(|own| rest.starts_with(own)));
        rests
    }

    fn read_column(&mut self, column: &Column, used: &ColumnUse) -> Result<Vec<OneHot>> {
        let name = &column.name;
        if column.role == Role::Category {
            let input = self.input(name, Kind::Category);
            let levels = self.known.after(&format!("{name}="));
            return Ok(vec![spellings::group(self.graph, &input, &self.syntax, used, &levels)]);
        } else if !column.role.is_dense() {
            return Ok(Vec::new());
        } else if column.role == Role::Mixed && self.has_late_words(name) {
            let name = quoted(name);
            return Err(ExportFormat::Onnx
                .cannot_hold(format!("column {name}, which was taken for numbers but has words or times in later rows"))
                .remedy(format!("train with {name} in --categories, --times or --ignore, or export to compact")));
        }
        let input = match &self.matrix {
            Some(matrix) => self.graph.column(matrix, self.numbers.len()),
            None if column.role == Role::Time => self.input(name, Kind::Time),
            None => self.input(name, Kind::Number),
        };
        let mut values = input.clone();
        let mut groups = match column.role {
            Role::Time => {
                let (days, parts) = calendar::read(self.graph, name, &values);
                values = days;
                parts.into()
            }
            Role::Coded => vec![self.codes(column, &values)],
            _ => vec![OneHot { index: self.graph.integer(ABSENT), names: Vec::new() }],
        };
        let is_missing = self.graph.apply("IsNaN", &[&values]);
        let words = self.words(column, used, &input);
        groups[0].replace_where(self.graph, &is_missing, words);
        self.numbers.push(values);
        Ok(groups)
    }

    /// The cells that a column of numbers or times has had in place of those. A gap is the empty one.
    fn known_words(&self, column: &str) -> Vec<&'a str> {
        let mut words = self.after(column);
        words.retain(|word| number_in_name(word.strip_prefix('=').unwrap_or(word)).is_none());
        words
    }

    /// Whether the next dense column has had times among its numbers, or words and no amounts. Such
    /// words may come from texts, and nothing in the model tells those from whole cells.
    fn has_late_words(&self, column: &str) -> bool {
        let words = self.known_words(column);
        let has_amounts = self.factors[self.numbers.len()] != 0.0;
        times::part_names().any(|part| words.contains(&part.as_str()))
            || !has_amounts && words.iter().any(|word| !word.is_empty())
    }

    /// The features of the cells that hold no number. The column has a second input for those if the
    /// model has learned any besides a gap.
    fn words(&mut self, column: &Column, used: &ColumnUse, values: &Value) -> OneHot {
        let words = self.known_words(&column.name);
        if self.matrix.is_some() || words.iter().all(|word| word.is_empty()) {
            return OneHot::constant(self.graph, format!("{}=", column.name));
        }
        let input = self.input(&column.name, Kind::Word);
        let mut group = spellings::group(self.graph, &input, &self.syntax, used, &words);
        if column.role == Role::Time {
            // A time that is not real, such as the year 9999, is a gap whatever its word.
            let gap =
                words.iter().zip(FIRST..).find(|own| own.0.is_empty()).map_or(UNKNOWN, |own| own.1);
            let is_missing = self.graph.apply("IsNaN", &[values]);
            let is_given = self.graph.apply("Not", &[&is_missing]);
            group.index = self.graph.replace_where(&is_given, gap, &group.index);
        }
        group
    }

    /// The features `column==code`. A fraction is a code only if the column has a unit, and is then
    /// named by its first 32 bits.
    fn codes(&mut self, column: &Column, values: &Value) -> OneHot {
        let code = |text: &str| {
            // A cross names a code with one `=`.
            let text = text.strip_prefix('=').unwrap_or(text);
            let code = number_in_name(text)?;
            let is_exact = code.fract() == 0.0 && self.matrix.is_none();
            Some((
                if is_exact { code } else { f64::from(code as f32) },
                format!("{}=={text}", column.name),
            ))
        };
        let codes = self.after(&column.name).into_iter().filter_map(code).collect();
        let graph = &mut *self.graph;
        let floor = graph.apply("Floor", &[values]);
        let is_fraction = graph.apply("Less", &[&floor, values]);
        let floats = graph.cast(values, Element::Float);
        let rounded = graph.cast(&floats, Element::Double);
        let keys = graph.apply("Where", &[&is_fraction, &rounded, values]);
        let mut group = OneHot::of_numbers(graph, &keys, codes);
        if column.unit.is_empty() {
            group.index = graph.replace_where(&is_fraction, ABSENT, &group.index);
        }
        group
    }
}
