//! Writes an ONNX graph of the standard operators. The few messages of `onnx.proto` that it takes
//! are encoded here by their field numbers, which that file fixes for good.

use hashbrown::HashSet;

use crate::model::error::Result;
use crate::model::exchange::ExportFormat;
use crate::model::file::put_varint;

/// The IR and opset versions of ONNX 1.8 (2020), which every runtime in use can read.
const IR_VERSION: i64 = 7;
const OPERATOR_SET: i64 = 13;

/// The standard's second domain, which has lookup tables and trees, and its version in ONNX 1.8.
const ML_DOMAIN: &str = "ai.onnx.ml";
const ML_OPERATOR_SET: i64 = 2;
const ML_OPERATORS: [&str; 2] = ["LabelEncoder", "TreeEnsembleRegressor"];

/// No input may have the name of an output.
const OUTPUTS: [&str; 3] = ["label", "probabilities", "value"];

/// Protocol Buffers allow a message less than 2 GiB.
const MAX_BYTES: usize = i32::MAX as usize;

/// The type of a tensor's elements.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    Float = 1,
    Integer = 7,
    Text = 8,
    Boolean = 9,
    Double = 11,
}

/// An attribute of an operator.
#[derive(Clone, Copy)]
pub(crate) enum Attribute<'a> {
    Number(i64),
    List(&'a [usize]),
    Floats(&'a [f32]),
    Texts(&'a [&'a str]),
}

/// The name of a tensor in a graph.
pub(crate) type Value = String;

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u64, number: i64) -> Self {
        put_varint(&mut self.0, field << 3);
        put_varint(&mut self.0, number as u64);
        self
    }

    fn bytes(mut self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        self.push(field, bytes);
        self
    }

    fn push(&mut self, field: u64, bytes: impl AsRef<[u8]>) {
        put_varint(&mut self.0, field << 3 | 2);
        put_varint(&mut self.0, bytes.as_ref().len() as u64);
        self.0.extend_from_slice(bytes.as_ref());
    }

    fn float(mut self, field: u64, value: f32) -> Self {
        put_varint(&mut self.0, field << 3 | 5);
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    fn numbers(self, field: u64, numbers: &[usize]) -> Self {
        numbers.iter().fold(self, |message, &number| message.number(field, number as i64))
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A `ValueInfoProto` whose first axis is the batch. `None` stands for any length.
fn port(name: &str, element: Element, axes: &[Option<usize>]) -> Message {
    let mut shape = Message::default().bytes(1, Message::default().bytes(2, "batch"));
    for axis in axes {
        let any = || Message::default().bytes(2, "width");
        shape.push(1, axis.map_or_else(any, |size| Message::default().number(1, size as i64)));
    }
    let tensor = Message::default().number(1, element as i64).bytes(2, shape);
    Message::default().bytes(1, name).bytes(2, Message::default().bytes(1, tensor))
}

/// A graph under construction. Operators are added in the order that they run.
pub(crate) struct Graph {
    message: Message,
    /// The names of all tensors.
    names: HashSet<String>,
    metadata: Vec<Message>,
    uses_ml_domain: bool,
}

impl Graph {
    pub fn new() -> Self {
        Self {
            message: Message::default().bytes(2, "aitken"),
            names: OUTPUTS.into_iter().chain([""]).map(String::from).collect(),
            metadata: Vec::new(),
            uses_ml_domain: false,
        }
    }

    /// Adds an input. `axes` are its dimensions after the batch axis. A name that is empty or taken
    /// gets underscores at its end.
    pub fn input(&mut self, name: &str, element: Element, axes: &[Option<usize>]) -> Value {
        let name = self.unique(name.to_owned());
        self.message.push(11, port(&name, element, axes));
        name
    }

    fn unique(&mut self, mut name: String) -> Value {
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn new_value(&mut self, prefix: &str) -> Value {
        self.unique(format!("{prefix}_{}", self.names.len()))
    }

    fn constant(&mut self, element: Element, shape: &[usize], data: Message) -> Value {
        let name = self.new_value("constant");
        self.message.push(5, data.numbers(1, shape).number(2, element as i64).bytes(8, &name));
        name
    }

    fn raw(&mut self, element: Element, shape: &[usize], bytes: Vec<u8>) -> Value {
        self.constant(element, shape, Message::default().bytes(9, bytes))
    }

    pub fn floats(&mut self, shape: &[usize], values: impl IntoIterator<Item = f32>) -> Value {
        self.raw(Element::Float, shape, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    pub fn doubles(&mut self, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Value {
        self.raw(Element::Double, shape, values.into_iter().flat_map(f64::to_le_bytes).collect())
    }

    pub fn double(&mut self, value: f64) -> Value {
        self.doubles(&[], [value])
    }

    pub fn booleans(&mut self, values: &[bool]) -> Value {
        self.raw(Element::Boolean, &[values.len()], values.iter().map(|&own| own.into()).collect())
    }

    pub fn integer(&mut self, value: i64) -> Value {
        self.raw(Element::Integer, &[], value.to_le_bytes().to_vec())
    }

    pub fn integers(&mut self, values: &[i64]) -> Value {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.raw(Element::Integer, &[values.len()], bytes)
    }

    fn node(&mut self, operator: &str, inputs: &[&Value], with: &[(&str, Attribute)], out: &str) {
        let mut node = Message::default().bytes(2, out).bytes(4, operator);
        if ML_OPERATORS.contains(&operator) {
            node.push(7, ML_DOMAIN);
            self.uses_ml_domain = true;
        }
        inputs.iter().for_each(|input| node.push(1, input));
        for &(name, value) in with {
            let named = Message::default().bytes(1, name);
            let attribute = match value {
                Attribute::Number(number) => named.number(3, number).number(20, 2),
                Attribute::List(numbers) => named.numbers(8, numbers).number(20, 7),
                Attribute::Floats(values) => {
                    values.iter().fold(named, |own, &value| own.float(7, value)).number(20, 6)
                }
                Attribute::Texts(texts) => {
                    texts.iter().fold(named, |own, text| own.bytes(9, text)).number(20, 8)
                }
            };
            node.push(5, attribute);
        }
        self.message.push(1, node);
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&Value]) -> Value {
        self.apply_with(operator, inputs, &[])
    }

    pub fn apply_with(
        &mut self,
        name: &str,
        inputs: &[&Value],
        with: &[(&str, Attribute)],
    ) -> Value {
        let output = self.new_value(name);
        self.node(name, inputs, with, &output);
        output
    }

    /// Applies an operator to a tensor and floats: one per index of its last axis, or a scalar.
    pub fn combine(&mut self, operator: &str, value: &Value, floats: &[f32]) -> Value {
        let floats = self.floats(&[floats.len()], floats.iter().copied());
        self.apply(operator, &[value, &floats])
    }

    /// Like [`Self::combine`], for a tensor of doubles.
    pub fn combine_doubles(&mut self, operator: &str, value: &Value, doubles: &[f64]) -> Value {
        let doubles = self.doubles(&[doubles.len()], doubles.iter().copied());
        self.apply(operator, &[value, &doubles])
    }

    /// Applies an operator to a tensor of integers and a scalar.
    pub fn combine_integer(&mut self, operator: &str, value: &Value, integer: i64) -> Value {
        let integer = self.integer(integer);
        self.apply(operator, &[value, &integer])
    }

    pub fn cast(&mut self, value: &Value, to: Element) -> Value {
        self.apply_with("Cast", &[value], &[("to", Attribute::Number(to as i64))])
    }

    /// A tensor of integers, with `integer` in the places where the condition holds.
    pub fn replace_where(&mut self, condition: &Value, integer: i64, value: &Value) -> Value {
        let integer = self.integer(integer);
        self.apply("Where", &[condition, &integer, value])
    }

    /// One column of a matrix, as a vector.
    pub fn column(&mut self, matrix: &Value, at: usize) -> Value {
        let at = self.integer(at as i64);
        self.apply_with("Gather", &[matrix, &at], &[("axis", Attribute::Number(1))])
    }

    /// Some columns of a matrix, as a matrix.
    pub fn columns(&mut self, matrix: &Value, places: &[i64]) -> Value {
        let places = self.integers(places);
        self.apply_with("Gather", &[matrix, &places], &[("axis", Attribute::Number(1))])
    }

    /// A vector as a matrix of one column.
    pub fn as_column(&mut self, vector: &Value) -> Value {
        let axis = self.integers(&[1]);
        self.apply("Unsqueeze", &[vector, &axis])
    }

    /// Matrices side by side.
    pub fn join(&mut self, matrices: &[Value]) -> Value {
        self.apply_with("Concat", &Vec::from_iter(matrices), &[("axis", Attribute::Number(1))])
    }

    pub fn output(&mut self, name: &str, value: &Value, element: Element, axes: &[Option<usize>]) {
        self.node("Identity", &[value], &[], name);
        self.message.push(12, port(name, element, axes));
    }

    /// Stores a value as JSON among the model's metadata.
    pub fn note(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        let json = value.into().to_string();
        self.metadata.push(Message::default().bytes(1, key).bytes(2, json));
    }

    /// Gives the label with the highest score, and the probabilities.
    pub fn classify(&mut self, scores: &Value, probabilities: &Value, labels: &[String]) {
        let texts = labels.iter().fold(Message::default(), |data, label| data.bytes(6, label));
        let names = self.constant(Element::Text, &[labels.len()], texts);
        let along = [("axis", Attribute::Number(1)), ("keepdims", Attribute::Number(0))];
        let best = self.apply_with("ArgMax", &[scores], &along);
        let label = self.apply("Gather", &[&names, &best]);
        self.output("label", &label, Element::Text, &[]);
        self.output("probabilities", probabilities, Element::Float, &[Some(labels.len())]);
        self.note("labels", labels);
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let mut model = Message::default()
            .number(1, IR_VERSION)
            .bytes(2, "aitken")
            .bytes(7, self.message)
            .bytes(8, Message::default().number(2, OPERATOR_SET));
        if self.uses_ml_domain {
            model.push(8, Message::default().bytes(1, ML_DOMAIN).number(2, ML_OPERATOR_SET));
        }
        self.metadata.iter().for_each(|entry| model.push(14, entry));
        match model.0.len() {
            ..MAX_BYTES => Ok(model.0),
            _ => Err(ExportFormat::Onnx.cannot_hold("a model of 2 GiB or more")),
        }
    }
}

/// Whether a file that starts with these bytes is one that [`Graph::finish`] wrote.
pub(crate) fn is_ours(start: &[u8]) -> bool {
    matches!(start, [0x08, _, producer @ ..] if producer.starts_with(b"\x12\x06aitken"))
}
