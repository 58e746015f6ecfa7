//! The loss and gradient of whole batches, against the naive net and its finite differences.

use super::reference::Reference;
use crate::learn::cnn::initial::fill_weights;
use crate::learn::cnn::mini_batch::MiniBatch;
use crate::learn::cnn::objective::NetObjective;
use crate::learn::objective::Objective;
use crate::model::cnn::loss::Loss;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::spec::Spec;
use crate::model::cnn::weights;
use crate::model::kernels::LANES;
use crate::model::kind::Kind;
use crate::model::params::Gradient;
use crate::model::records::shape::Shape;
use crate::testing::{Random, assert_close, options};

/// The sinks' gradient, in the order of the model file. The padding must have none.
fn flatten(plan: &Plan, sinks: &[Gradient]) -> Vec<f64> {
    let mut all = Vec::new();
    for (table, sink) in plan.tables.iter().zip(sinks) {
        let mut rows = vec![vec![0.0; table.width]; table.rows];
        for (features, error) in sink.products() {
            for feature in features {
                let sums = rows[feature.row as usize].iter_mut().zip(error);
                sums.for_each(|(sum, &error)| *sum += f64::from(feature.value * error));
            }
        }
        assert!(rows.iter().flat_map(|row| &row[table.used()..]).all(|&value| value == 0.0));
        all.extend(rows.iter().flat_map(|row| &row[..table.used()]));
    }
    all
}

/// Takes out the mean of each unit's gradient in the second table and the third.
fn project(plan: &Plan, gradient: &mut [f64]) {
    let mut rest = &mut gradient[plan.tables[0].used()..];
    for table in plan.tables[1..3].iter().flat_map(|table| vec![table; table.rows]) {
        let (row, units) =
            (rest.split_off_mut(..table.used()).unwrap(), table.weights / table.fan_in);
        for unit in 0..units {
            let own = || (unit..table.weights).step_by(units);
            let mean = own().map(|at| row[at]).sum::<f64>() / table.fan_in as f64;
            own().for_each(|at| row[at] -= mean);
        }
    }
}

/// Runs batches of each size through one objective, so that stale buffers would show.
fn check(net: &str, shape: Shape, loss: &str, batches: &[usize], random: &mut Random) {
    let settings = options(&format!("centre=off {loss}")).resolve(Kind::Cnn, None).unwrap();
    let (spec, classes) = (Spec::parse(net).unwrap(), random.pick(&[2, 3, 17]));
    let plan = Plan::new(&spec, shape, classes).unwrap();
    let mut values = Vec::new();
    for table in &plan.tables {
        let size = 1.5 / (table.fan_in as f32).sqrt();
        values.extend((0..table.rows * table.used()).map(|_| size * random.signed()));
    }
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let mut tables = weights::unpack(&plan, &bytes, &vec![0; plan.tables.len()]).unwrap();
    let mut weights: Vec<f64> = values.into_iter().map(f64::from).collect();
    let reference = Reference { spec: &spec, shape, classes, loss: Loss::of(&settings) };
    let mut objective = NetObjective::new(spec.clone(), plan, &settings, 1);
    for &images in batches {
        let pixels = (0..images * shape.values() + LANES).map(|_| random.signed()).collect();
        let labels = (0..images).map(|_| random.below(classes) as u32).collect();
        let batch = MiniBatch {
            weights: vec![1.0; images],
            pixels,
            labels,
            classes,
            ..MiniBatch::default()
        };
        let mut sinks: Vec<_> = tables.iter().map(|_| Gradient::new(0.0)).collect();
        objective.prepare(&batch, &mut tables);
        let outcome = objective.gradient(&batch, &tables, &mut sinks);
        let actual = flatten(&objective.plan, &sinks);

        let naive = |weights: &[f64]| {
            let (mut loss, mut gradient) = (0.0, vec![0.0; weights.len()]);
            let group = if spec.normalises() { images.div_ceil(images.div_ceil(16)) } else { 1 };
            let pixels = batch.pixels[..images * shape.values()].chunks(group * shape.values());
            for (pixels, classes) in pixels.zip(batch.labels.chunks(group)) {
                let tape = reference.run(weights, pixels, classes);
                loss += tape.values.last().unwrap();
                gradient.iter_mut().zip(tape.gradient()).for_each(|(sum, term)| *sum += term);
            }
            (loss, gradient)
        };
        let (loss, mut expected) = naive(&weights);
        if settings.centre {
            project(&objective.plan, &mut expected);
        }
        let frozen = objective.plan.tables.iter().filter(|table| table.is_frozen());
        let mut start = frozen.map(|table| table.used()).sum();
        expected[..start].fill(0.0);
        assert_close(outcome.loss, loss, 1e-5);
        assert_eq!(actual.len(), expected.len());
        actual.iter().zip(expected).for_each(|(&a, e)| assert_close(a, e, 1e-4));

        // For each layer, the slope along a random direction in its weights.
        let learned = objective.plan.tables.iter().filter(|table| !table.is_frozen());
        for table in learned.filter(|_| images <= 5 && !settings.centre) {
            let own = start..start + table.rows * table.used();
            let direction: Vec<f64> = own.clone().map(|_| random.signed().into()).collect();
            let mut shift = |by: f64| {
                weights[own.clone()].iter_mut().zip(&direction).for_each(|(w, d)| *w += by * d);
                naive(&weights).0
            };
            let (above, below, _) = (shift(1e-8), shift(-2e-8), shift(1e-8));
            let slope: f64 = actual[own.clone()].iter().zip(&direction).map(|(g, d)| g * d).sum();
            assert_close(slope, (above - below) / 2e-8, 5e-4);
            start = own.end;
        }
    }
}

#[test]
fn every_layer_over_odd_sizes_strides_and_channels() {
    let random = &mut Random::new(3);
    for _ in 0..40 {
        let shape = Shape::new([0; 2].map(|_| 7 + random.below(4)), random.pick(&[1, 3, 5]));
        let [below, maps] = [0; 2].map(|_| random.pick(&[1, 2, 7, 16, 19]));
        let mut pair =
            |least: usize| format!("{}x{}", least + random.below(3), least + random.below(3));
        let conv = format!("conv {maps} {} stride {} pad {}", pair(1), pair(1), pair(0));
        let pool = format!("pool {} stride {}", pair(1), pair(1));
        let layer = random.pick(&[&conv, &conv, &pool, &"dense 21".to_owned()]).clone();
        let activation = random.pick(&["", ", relu", ", tanh"]);
        let loss = random.pick(&["loss=squared", "smoothing=0", "smoothing=0.2"]);
        let net = format!("conv {below} 2x3, tanh, {layer}{activation}");
        check(&net, shape, loss, &[1 + random.below(5)], random);
    }
}

#[test]
fn whole_nets_over_groups_and_shards() {
    let nets = [
        "conv 5 3x3 pad 1, relu, pool 2, conv 18 2x2 pad 1, relu, pool 2 stride 1, dense 9, relu",
        "conv 3 3x3 stride 2 pad 1, tanh, conv 4 2x2 stride 2 kernel-biases, tanh, output, tanh",
        "pool 2, relu, conv 3 2x2, tanh, pool 2, relu, dense 5, conv 2 1x1",
        "conv 16 2x2, conv 32 2x3 stride 2x1 pad 1, relu, pool 3 stride 2, dense 4",
        "output",
    ];
    for (seed, net) in nets.into_iter().enumerate() {
        let random = &mut Random::new(seed as u64);
        check(net, Shape::new([9, 8], 2), "", &[7, 1, 70, 4], random);
    }
}

#[test]
fn normalised_nets_over_groups_and_shards() {
    let nets = [
        "whiten 16 2x2, relu, conv 16 3x3 pad 1, pool 2, norm, gelu, conv 16 3x3 pad 1, norm, relu, pool 2",
        "conv 16 1x1, conv 16 3x3 pad 0x2, norm, conv 16 3x3 pad 1, pool 2, norm, tanh",
        "norm, conv 5 2x2, pool 2 stride 1, norm, relu, pool 2, conv 19 1x1, norm, gelu, dense 3",
    ];
    for (seed, net) in nets.into_iter().enumerate() {
        check(net, Shape::new([6, 7], 2), "", &[3, 19, 1], &mut Random::new(seed as u64));
    }
    let dense = "dense 5, norm, relu, dense 4, norm";
    check(dense, Shape::new([2, 2], 1), "", &[5, 300], &mut Random::new(1));
}

#[test]
fn centring_projects_the_gradient_of_the_layers_above_a_relu() {
    let net = "conv 5 3x3, relu, conv 18 2x2, relu, pool 2, dense 19, tanh";
    check(net, Shape::new([9, 8], 2), "centre=on", &[7, 1], &mut Random::new(1));
}

#[test]
fn a_dense_layer_that_lies_in_several_blocks_of_memory() {
    let (shape, random) = (Shape::new([128, 128], 1), &mut Random::new(1));
    let plan = Plan::new(&Spec::parse("dense 130").unwrap(), shape, 2).unwrap();
    let mut tables = weights::empty(&plan);
    fill_weights(&plan, &mut tables, 0, false);
    assert!(tables[0].blocks(130).count() > 1);
    check("conv 1 1x1, dense 130, tanh", shape, "", &[6], random);
}
