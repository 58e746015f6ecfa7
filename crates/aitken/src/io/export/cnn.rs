//! A net as an ONNX graph. Our maps have their channels last, and ONNX's have them first.

use super::onnx::Attribute::{List, Number};
use super::onnx::{Element, Graph, Value};
use crate::model::cnn::model::Cnn;
use crate::model::cnn::norm::{EPSILON, Statistics};
use crate::model::cnn::spec::{Item, Window};
use crate::model::error::Result;
use crate::model::file::ModelFile;
use crate::model::kernels::net::{Activation, GELU_SLOPE, TANH_HEIGHT, TANH_SLOPE};
use crate::model::params::RowId;
use crate::model::records::shape::Shape;

/// The index of each value in our channels-last layout, listed in ONNX's channels-first order.
fn channels_first(shape: Shape) -> impl Iterator<Item = usize> {
    (0..shape.channels).flat_map(move |channel| (channel..shape.values()).step_by(shape.channels))
}

fn slide(graph: &mut Graph, operator: &str, inputs: &[&Value], window: Window) -> Value {
    let Window { size, stride, pad } = window;
    let pads = pad.repeat(2);
    let with = [("kernel_shape", List(&size)), ("strides", List(&stride)), ("pads", List(&pads))];
    graph.apply_with(operator, inputs, &with)
}

impl Cnn {
    pub(crate) fn to_onnx(&self) -> Result<ModelFile> {
        let Shape { height, width, channels } = self.plan.input;
        let mut graph = Graph::new();
        let images = graph.input("images", Element::Float, &[height, width, channels].map(Some));
        let (means, factors): (Vec<_>, Vec<_>) = self.scaling.by_channel().unzip();
        let centred = graph.combine("Sub", &images, &means);
        let scaled = graph.combine("Mul", &centred, &factors);
        let mut value = graph.apply_with("Transpose", &[&scaled], &[("perm", List(&[0, 3, 1, 2]))]);
        // The units of the last layer, if it was dense and so left no maps.
        let (mut table, mut flat) = (0, None);
        let mut statistics = self.statistics.iter();
        for &item in &self.spec.0 {
            if let Some(units) = flat.take_if(|_| matches!(item, Item::Conv { .. } | Item::Pool(_)))
            {
                let shape = graph.integers(&[-1, units as i64, 1, 1]);
                value = graph.apply("Reshape", &[&value, &shape]);
            }
            value = match item {
                Item::Input(_) => value,
                Item::Conv { maps, window, .. } | Item::Whiten { maps, window } => {
                    self.conv(&mut graph, &value, table, maps, window)
                }
                Item::Pool(window) => slide(&mut graph, "MaxPool", &[&value], window),
                Item::Dense(_) | Item::Output => {
                    if flat.replace(self.plan.tables[table].rows).is_none() {
                        value = graph.apply("Flatten", &[&value]);
                    }
                    self.dense(&mut graph, &value, table)
                }
                Item::Norm => {
                    let own = statistics.next().expect("each normalisation has statistics");
                    self.norm(&mut graph, &value, (table, own), flat.is_some())
                }
                Item::Gelu => {
                    let inner = graph.combine("Mul", &value, &[GELU_SLOPE]);
                    let gate = graph.apply("Sigmoid", &[&inner]);
                    graph.apply("Mul", &[&value, &gate])
                }
                Item::Activation(Activation::Relu) => graph.apply("Relu", &[&value]),
                Item::Activation(Activation::Tanh) => {
                    let inner = graph.combine("Mul", &value, &[TANH_SLOPE]);
                    let tanh = graph.apply("Tanh", &[&inner]);
                    graph.combine("Mul", &tanh, &[TANH_HEIGHT])
                }
            };
            table += usize::from(self.plan.tables.get(table).is_some_and(|next| next.item == item));
        }
        let logits = graph.combine("Mul", &value, &[self.calibration.inverse_temperature]);
        let probabilities = graph.apply("Softmax", &[&logits]);
        graph.classify(&value, &probabilities, self.labels());
        Ok(ModelFile::new(graph.finish()?, self.plan.weights() as u64))
    }

    fn conv(
        &self,
        graph: &mut Graph,
        input: &Value,
        at: usize,
        maps: usize,
        window: Window,
    ) -> Value {
        let (table, row) = (self.plan.tables[at], self.tables[at].row(0));
        let taps = Shape::new(window.size, self.plan.layers[table.layer].input.channels);
        let kernel = |map| channels_first(taps).map(move |tap| row[tap * maps + map]);
        let shape = [maps, taps.channels, taps.height, taps.width];
        let weights = graph.floats(&shape, (0..maps).flat_map(kernel));
        let bias = |map| row[table.weights..table.used()].iter().skip(map).step_by(maps).sum();
        let biases = graph.floats(&[maps], (0..maps).map(bias));
        slide(graph, "Conv", &[input, &weights, &biases], window)
    }

    /// A normalisation with fixed statistics is a factor and an offset for each channel.
    fn norm(
        &self,
        graph: &mut Graph,
        input: &Value,
        (at, own): (usize, &Statistics),
        is_flat: bool,
    ) -> Value {
        let shape = &[own.means.len(), 1, 1][..if is_flat { 1 } else { 3 }];
        let factors = || own.variances.iter().map(|variance| (variance + EPSILON).sqrt().recip());
        let terms = factors().zip(&own.means).zip(self.tables[at].row(0));
        let offsets = graph.floats(shape, terms.map(|((factor, mean), bias)| bias - factor * mean));
        let factors = graph.floats(shape, factors());
        let scaled = graph.apply("Mul", &[input, &factors]);
        graph.apply("Add", &[&scaled, &offsets])
    }

    fn dense(&self, graph: &mut Graph, input: &Value, at: usize) -> Value {
        let table = self.plan.tables[at];
        let shape = self.plan.layers[table.layer].input;
        let rows = || (0..table.rows as RowId).map(|unit| self.tables[at].row(unit));
        let weights = rows().flat_map(|row| channels_first(shape).map(|at| row[at]));
        let weights = graph.floats(&[table.rows, table.weights], weights);
        let biases = graph.floats(&[table.rows], rows().map(|row| row[table.weights]));
        graph.apply_with("Gemm", &[input, &weights, &biases], &[("transB", Number(1))])
    }
}
