//! What `--net` takes, refuses and makes.

use crate::learn::cnn::named::Choice;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::spec::Spec;
use crate::model::error::Result;
use crate::model::options::Method;
use crate::model::records::shape::Shape;

const DIGIT: Shape = Shape { height: 28, width: 28, channels: 1 };

fn plan(net: &str, shape: Shape, classes: usize) -> Result<Plan> {
    plan_for(Method::Psa, net, shape, classes)
}

fn plan_for(method: Method, net: &str, shape: Shape, classes: usize) -> Result<Plan> {
    Plan::new(&Choice::parse(Some(net))?.fit(shape, classes, method), shape, classes)
}

#[test]
fn the_papers_net_has_its_weights() {
    let plan = plan("paper", DIGIT, 10).unwrap();
    let sizes: Vec<_> = plan.tables.iter().map(|table| table.rows * table.used()).collect();
    assert_eq!((sizes, plan.weights()), (vec![156, 7800, 125_100, 1010], 134_066));
}

#[test]
fn a_description_is_spelled_out_and_reads_back() {
    let spec = Spec::parse("input:9x8x3,conv:4:3:pad=1x0:stride=2,relu, pool 2 stride 1 ,dense 7");
    let text = "input 9x8x3, conv 4 3x3 stride 2 pad 1x0, relu, pool 2x2 stride 1, dense 7, output";
    assert_eq!(spec.as_ref().unwrap().to_string(), text);
    assert_eq!(Spec::parse(text).unwrap(), spec.unwrap());
    for name in ["auto", "small", "paper"] {
        let choice = Choice::parse(Some(&format!("input 28x28x1, {name}"))).unwrap();
        assert_eq!(choice.input(), Some(DIGIT));
    }
}

#[test]
fn a_wrong_layer_is_named_with_the_reason() {
    let cases = [
        (
            "conv 4 5, pool 4, conv 4 7",
            "3 of the net, \"conv 4 7x7\", is larger than its input, 6x6",
        ),
        ("dense 9, pool 2", "2 of the net, \"pool 2x2\", is larger than its input, 1x1"),
        ("conv 4 3, swish", "2 of the net, \"swish\", is no known layer"),
        ("conv 0 3", "needs a number of maps"),
        ("conv 4", "needs a kernel size"),
        ("conv 4 3 stride 0", "needs a stride"),
        ("pool 2 pad 1", "does not take \"pad\""),
        ("relu", "must follow a conv"),
        ("conv 4 3, gelu", "must follow a norm"),
        ("norm, whiten 4 2", "must be the first layer"),
        ("whiten 5 2", "needs an even number of maps"),
        ("dense 4,,", "is empty"),
        ("output, dense 4", "comes after the output"),
        ("dense 4, input 3x3x1", "must come first"),
        ("dense 4, auto", "is no known layer"),
        ("conv 65536 65536 pad 65536", "1 of the net, \"conv 65536 65536x65536 pad 65536\", makes"),
        ("dense 65536, dense 65536", "2 of the net, \"dense 65536\", makes the net too large"),
    ];
    for (net, cause) in cases {
        let message = plan(net, DIGIT, 10).err().unwrap().to_string();
        assert!(message.contains(cause) && message.contains("\nhelp: "), "{message}");
    }
}

#[test]
fn fitted_nets_suit_any_image_and_stay_modest() {
    let sides = [1, 2, 3, 5, 7, 8, 9, 13, 14, 15, 28, 32, 48, 49, 64, 100, 224, 1000];
    for (height, width) in sides.into_iter().flat_map(|height| sides.map(|width| (height, width))) {
        for (method, net) in
            [Method::Muon, Method::Psa].map(|m| [(m, "auto"), (m, "small")]).concat()
        {
            let weights =
                plan_for(method, net, Shape::new([height, width], 3), 10).unwrap().weights();
            assert!(weights < 1_000_000, "{net} has {weights} weights for {height}x{width}");
        }
    }
    for method in [Method::Muon, Method::Psa] {
        let hidden = |classes| {
            plan_for(method, "auto", DIGIT, classes).unwrap().tables.pop().unwrap().fan_in
        };
        assert!(hidden(300) > hidden(10));
    }
}
